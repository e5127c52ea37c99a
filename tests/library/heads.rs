//! Subspace heads, their diagnostics, and training with few labels.

use sublearn::*;

use crate::classifiers::small_sample;
use crate::{assert_close, assert_fails};

fn mlp(head: Head) -> NeuralNetParams {
    let training = Training {
        epochs: 10,
        batch: 32,
        ..Training::default()
    };
    NeuralNet::params()
        .architecture(Architecture::Mlp {
            hidden: vec![32],
            dropout: 0.1,
        })
        .head(head)
        .training(training)
}

#[test]
fn a_heads_subspaces_decide_as_it_does_and_only_cappronets_are_projections() -> Result<()> {
    let (train, test) = small_sample()?;
    let iterative = Head::CapProNet(CapProNet {
        inverse: Inverse::Iterative,
        ..CapProNet::default()
    });
    for head in [Head::lsop(), Head::cappronet(), iterative, Head::mccp()] {
        let network = mlp(head.clone()).fit(&train.images, &train.labels)?;
        let predictions = network.predict(&test.images)?;
        let subspaces = network.subspaces()?;
        let features = network.embed(&test.images)?;
        assert!(predictions.accuracy(&test.labels)? > 60.0, "{head:?}");
        assert_eq!(
            subspaces.predict(&features)?.classes(),
            predictions.classes()
        );
        assert_eq!(
            subspaces.defects(3)?.iter().all(|&defect| defect < 0.01),
            head != Head::lsop()
        );
        assert!(
            subspaces.angles(2, 2)?.iter().all(|&angle| angle < 0.1)
                && subspaces.angles(1, 2)?.is_sorted()
        );
        let residuals = subspaces.residuals(&features, &test.labels)?;
        assert!(
            residuals.values()[11] < residuals.values()[19],
            "trousers lie nearer their own subspace than the boots'"
        );
    }
    let linear = mlp(Head::Linear).fit(&train.images, &train.labels)?;
    assert_eq!(linear.embed(&test.images)?.columns(), 32);
    assert_fails(linear.subspaces(), "a linear one");
    Ok(())
}

#[test]
fn the_closed_form_projects_orthogonally_even_with_too_few_samples() -> Result<()> {
    let train = Features::new(3, vec![1.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 5.0])?;
    let subspaces = Subspaces::params()
        .dimension(2)
        .fit(&train, &Labels::numbered(vec![0, 0, 1], 2)?)?;
    assert_close(
        subspaces
            .distances(&Features::new(3, vec![3.0, 4.0, 12.0])?)?
            .values(),
        &[12.0, 5.0],
        1e-5,
    );
    assert!(subspaces.defects(1)?.iter().all(|&defect| defect < 1e-6));
    assert_fails(
        subspaces.predict(&Features::new(6, vec![1.0; 6])?),
        "number of features",
    );
    Ok(())
}

#[test]
fn muon_leaves_a_subspace_head_to_adamw() -> Result<()> {
    let train = small_sample()?.0;
    let pixels = train.images.resized(4)?.to_features();
    let [adam, muon] = [Optimiser::AdamW, Optimiser::Muon].map(|optimiser| {
        NeuralNet::params()
            .architecture(Architecture::Layers(vec![]))
            .head(Head::lsop())
            .training(Training {
                optimiser,
                epochs: 1,
                ..Training::default()
            })
            .fit(&pixels, &train.labels)?
            .predict(&pixels)
    });
    assert_eq!(adam?, muon?);
    Ok(())
}

#[test]
fn unlabelled_images_change_the_model_and_their_true_labels_do_not() -> Result<()> {
    let (train, test) = small_sample()?;
    let known = train.labels.balanced(50, 0)?;
    // The choice of the labelled images reads labels, so only changes that leave it alone are made.
    let mut forged = train.labels.clone();
    for image in (0..400).filter(|image| !known.contains(image)) {
        let mut indices = forged.indices().to_vec();
        indices[image] = (indices[image] + 3) % 10;
        let labels = Labels::new(indices, forged.names().to_vec())?;
        forged = if labels.balanced(50, 0)? == known {
            labels
        } else {
            forged
        };
    }
    assert!(
        forged
            .indices()
            .iter()
            .zip(train.labels.indices())
            .filter(|(a, b)| a != b)
            .count()
            > 300
    );

    let predict = |params: NeuralNetParams, labels| {
        let front = FrontEndParams {
            labelled: Some(50),
            ..FrontEndParams::default()
        };
        Pipeline::params(front, ClassifierParams::NeuralNet(params))
            .fit(&train.images, labels)?
            .predict(&test.images)
    };
    let alone = predict(mlp(Head::lsop()), &train.labels)?;
    let meta = MetaPseudoLabels {
        ratio: 2,
        warm_up: 2,
        student_wait: 1,
        average: 0.5,
        fine_tune: Some(Training::default()),
        ..Default::default()
    };
    for semi in [
        Semi::PseudoLabels(PseudoLabels::default()),
        Semi::MetaPseudoLabels(meta),
    ] {
        let params = mlp(Head::lsop()).semi(semi);
        let predictions = predict(params.clone(), &train.labels)?;
        assert!(predictions != alone && predictions.accuracy(&test.labels)? > 35.0);
        assert_eq!(predictions, predict(params.clone(), &forged)?);
        assert_fails(
            params.fit(&train.images, &train.labels),
            "unlabelled samples",
        );
    }
    let waiting = Semi::MetaPseudoLabels(MetaPseudoLabels::default());
    assert_fails(
        predict(mlp(Head::Linear).semi(waiting), &train.labels),
        "never learns",
    );
    assert_fails(train.labels.balanced(55, 0), "multiple of the 10 classes");
    Ok(())
}
