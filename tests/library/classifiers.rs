//! What every pipeline promises, whichever classifier ends it.

use sublearn::*;

use crate::assert_fails;

/// A small pipeline for each kind of classifier.
pub fn pipelines() -> [PipelineParams; 9] {
    let training = Training {
        epochs: 8,
        batch: 16,
        rate: 0.01,
        ..Training::default()
    };
    let front = FrontEndParams {
        hops: Some(
            PixelHopPlusPlus::params()
                .expand_energy(0.02)
                .keep_energy(1e-3),
        ),
        dft: Some(Dft::params().keep(64)),
        copies: 1,
        augment: Augmentation {
            shift: 1,
            flip: true,
            strong: false,
        },
        ..FrontEndParams::default()
    };
    let tree = SoftTree::params()
        .router(Layer::hidden(&[4], 0.0))
        .min_depth(1)
        .max_depth(1)
        .grow(training.clone())
        .refine(training.clone());
    let layers = vec![
        Layer::conv(4, 3, 2),
        Layer::Norm,
        Layer::Relu,
        Layer::max_pool(4),
    ];
    let network = NeuralNet::params()
        .architecture(Architecture::Layers(layers))
        .training(training.clone());
    let gl1 = FrontEndParams {
        resize: Some(16),
        pixelhop: Some(PixelHop::params().grids(vec![4, 2]).energy(0.6)),
        lag: Some(Lag::params().centres(1)),
        ..FrontEndParams::default()
    };
    let boost = Slm::boost()
        .ensemble(Ensemble::Boost {
            rounds: 4,
            rate: 0.5,
            lambda: 1.0,
        })
        .search(Search::Probabilistic { candidates: 20 });
    let head = Head::CapProNet(CapProNet {
        dimension: 2,
        inverse: Inverse::Iterative,
        columns: 1,
    });
    let meta = MetaPseudoLabels {
        ratio: 1,
        warm_up: 2,
        student_wait: 2,
        average: 0.5,
        fine_tune: Some(training.clone()),
        ..Default::default()
    };
    let taught = network
        .clone()
        .head(head)
        .semi(Semi::MetaPseudoLabels(meta));
    let small = FrontEndParams {
        resize: Some(8),
        ..FrontEndParams::default()
    };
    let slab = SoftTree::params()
        .slab(Slab::Written {
            kernels: 8,
            channels: 12,
        })
        .max_depth(1)
        .grow(training.clone())
        .refine(training);
    let staged = slab.clone().slab(Slab::Staged(SlabStages {
        kernels: 8,
        width: 8,
        stages: vec![[2, 8, 2, 2]],
        features: 24,
        ..SlabStages::default()
    }));
    let wide = FrontEndParams {
        wide: Some(WideHop::params().atoms(8).rounds(1).grid(3).channels(8)),
        ..small.clone()
    };
    [
        Pipeline::params(front.clone(), ClassifierParams::SoftTree(tree.clone())),
        Pipeline::params(
            FrontEndParams {
                pad: Some(32),
                ..FrontEndParams::default()
            },
            ClassifierParams::NeuralNet(network),
        ),
        Pipeline::params(
            front.clone(),
            ClassifierParams::BoostedTrees(BoostedTrees::params().rounds(4).column_share(0.5)),
        ),
        Pipeline::params(gl1, ClassifierParams::Svm(Svm::params())),
        Pipeline::params(front, ClassifierParams::Slm(boost)),
        Pipeline::params(
            FrontEndParams {
                labelled: Some(200),
                ..FrontEndParams::default()
            },
            ClassifierParams::NeuralNet(taught),
        ),
        Pipeline::params(small.clone(), ClassifierParams::SoftTree(slab)),
        Pipeline::params(wide, ClassifierParams::SoftTree(tree)),
        Pipeline::params(small, ClassifierParams::SoftTree(staged)),
    ]
}

pub fn small_sample() -> Result<(Split, Split)> {
    let Dataset { train, test, .. } = Dataset::sample()?;
    Ok((
        train.select(&Vec::from_iter(0..400))?,
        test.select(&Vec::from_iter(0..200))?,
    ))
}

#[test]
fn a_pipeline_learns_and_predicts_the_same_alone_in_a_batch_and_from_its_file() -> Result<()> {
    let ((train, test), folder) = (small_sample()?, tempfile::tempdir().unwrap());
    for params in pipelines() {
        let pipeline = params.fit(&train.images, &train.labels)?;
        let all = pipeline.predict(&test.images)?;
        assert!(all.accuracy(&test.labels)? > 50.0, "{pipeline:?}");
        assert_eq!(all.names(), train.labels.names());
        assert!(
            all.probabilities()
                .chunks(10)
                .all(|row| (row.iter().sum::<f32>() - 1.0).abs() < 1e-4)
        );

        let one = pipeline.predict(&test.images.select(&[7])?)?;
        assert!(
            one.probabilities()
                .iter()
                .zip(&all.probabilities()[70..])
                .all(|(a, b)| (a - b).abs() < 1e-4)
        );
        assert_eq!(
            pipeline.predict(&test.images.select(&[])?)?.classes().len(),
            0
        );

        let path = folder.path().join("model.safetensors");
        pipeline.save(&path)?;
        let loaded = Pipeline::load(&path)?;
        assert_eq!(
            (
                loaded.predict(&test.images)?,
                loaded.cost(),
                loaded.history()
            ),
            (all, pipeline.cost(), pipeline.history())
        );
    }
    Ok(())
}

#[test]
fn the_seed_alone_decides_the_bits_even_in_concurrent_fits() -> Result<()> {
    let (train, test) = small_sample()?;
    for params in pipelines() {
        let run = |seed| {
            params
                .clone()
                .seed(seed)
                .fit(&train.images, &train.labels)?
                .predict(&test.images)
        };
        let together = std::thread::scope(|scope| {
            [1, 2]
                .map(|seed| scope.spawn(move || run(seed)))
                .map(|fit| fit.join().unwrap())
        });
        let [first, second] = together;
        let is_random = !matches!(params.classifier, ClassifierParams::Svm(_));
        assert!(first? == run(1)? && (second? != run(1)?) == is_random);
    }
    Ok(())
}

#[test]
fn held_out_images_reach_no_part_of_the_front_end() -> Result<()> {
    let ((train, _), [params, ..]) = (small_sample()?, pipelines());
    let (kept, held_out) = train.labels.hold_out(0.1, 0)?;
    let mut pixels = train.images.pixels().to_vec();
    held_out
        .iter()
        .for_each(|image| pixels[image * 784..][..784].reverse());
    let features = |images: &Images| {
        params
            .fit(images, &train.labels)?
            .hops()
            .unwrap()
            .transform(&train.images.select(&kept)?)
    };
    assert_eq!(
        features(&train.images)?,
        features(&Images::new(train.images.shape(), pixels)?)?
    );
    Ok(())
}

#[test]
fn one_class_and_blank_images_are_no_trouble() -> Result<()> {
    let (train, test) = small_sample()?;
    let one_class = Labels::numbered(vec![0; 400], 1)?;
    let blank = Images::new(train.images.shape(), vec![9; 400 * 784])?;
    for params in pipelines() {
        assert_eq!(
            params
                .fit(&train.images, &one_class)?
                .predict(&test.images)?
                .classes(),
            [0; 200]
        );
        assert_eq!(
            params
                .fit(&blank, &train.labels)?
                .predict(&test.images)?
                .classes()
                .len(),
            200
        );
    }
    Ok(())
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let (train, test) = small_sample()?;
    let none = train.select(&[])?;
    for params in pipelines() {
        assert_fails(params.fit(&none.images, &none.labels), "at least 1");
        assert_fails(
            params.fit(&train.images, &test.labels),
            "number of labels: expected 400, found 200",
        );
        let pipeline = params.fit(&train.images, &train.labels)?;
        assert_fails(
            pipeline.predict(&test.images.padded(30)?),
            "expected 28×28×1, found 30×30×1",
        );
    }
    Ok(())
}

#[test]
fn a_device_that_is_not_there_says_why() {
    for (device, built) in [
        (Device::NdArray, cfg!(feature = "ndarray")),
        (Device::Cuda, cfg!(feature = "cuda")),
    ] {
        let message = device.check().err().map(|error| error.to_string());

        assert_eq!(
            message.is_some_and(|message| message.contains(&format!("--features {device}"))),
            !built
        );
    }
    assert_fails(
        "gpu".parse::<Device>(),
        "expected cpu, avx2, flex, ndarray, cuda, found gpu",
    );
}
