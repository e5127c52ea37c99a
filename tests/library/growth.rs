//! How a soft tree grows, and when it stops.

use sublearn::*;

use crate::assert_fails;

/// A 24×24 grid of points, with the class that `rule` gives each.
fn grid(rule: fn(f32, f32) -> bool) -> (Features, Labels) {
    let points: Vec<f32> = (0..576)
        .flat_map(|at| [(at % 24) as f32 - 11.5, (at / 24) as f32 - 11.5])
        .collect();
    let classes = points
        .chunks(2)
        .map(|point| rule(point[0], point[1]).into())
        .collect();
    (
        Features::new(2, points).unwrap(),
        Labels::numbered(classes, 2).unwrap(),
    )
}

fn exclusive_or() -> (Features, Labels) {
    grid(|x, y| x * y > 0.0)
}

fn params() -> SoftTreeParams {
    let training = Training {
        batch: 32,
        rate: 0.05,
        ..Training::default()
    };
    SoftTree::params()
        .router(Layer::hidden(&[16], 0.0))
        .validation(0.2)
        .grow(training.clone())
        .refine(training)
}

fn stages(tree: &SoftTree) -> Vec<(&str, bool)> {
    tree.history()
        .stages
        .iter()
        .map(|stage| (stage.name.as_str(), stage.kept))
        .collect()
}

#[test]
fn a_leaf_is_split_only_where_that_gains_enough() -> Result<()> {
    let (features, labels) = grid(|x, _| x > 0.0);
    let tree = params().min_gain(0.1).fit(&features, &labels)?;
    assert_eq!(
        stages(&tree),
        [("root", true), ("split", false), ("refine", true)]
    );

    let (features, labels) = exclusive_or();
    for (loss, inherit) in [
        (TreeLoss::Mixture, false),
        (TreeLoss::Mixture, true),
        (TreeLoss::ExpectedCrossEntropy, false),
    ] {
        let tree = params()
            .min_gain(0.1)
            .loss(loss)
            .inherit(inherit)
            .fit(&features, &labels)?;
        assert_eq!(stages(&tree)[1], ("split", true));
        assert!(
            tree.predict(&features)?.accuracy(&labels)? > 95.0,
            "{loss:?}"
        );
    }
    Ok(())
}

#[test]
fn an_edge_is_extended_where_that_beats_a_split() -> Result<()> {
    let (features, labels) = exclusive_or();
    // This router sees one number, and forgets it nearly always.
    let blind = vec![Layer::Linear(1), Layer::Dropout(0.9999)];
    let tree = params()
        .router(blind)
        .edge(Layer::hidden(&[16], 0.0))
        .max_depth(1)
        .fit(&features, &labels)?;
    assert_eq!(
        stages(&tree),
        [
            ("root", true),
            ("split", false),
            ("extend", true),
            ("refine", true)
        ]
    );
    assert_eq!((tree.outline().edges, tree.outline().leaves()), (1, 1));
    Ok(())
}

#[test]
fn growth_is_breadth_first_and_obeys_depth_and_size() -> Result<()> {
    let (features, labels) = exclusive_or();
    let full = params().min_depth(2).max_depth(2).fit(&features, &labels)?;
    let names: Vec<_> = stages(&full).into_iter().map(|stage| stage.0).collect();
    assert_eq!(names, ["root", "split", "split L", "split R", "refine"]);
    assert_eq!((full.outline().leaves(), full.outline().depth()), (4, 2));
    let shares: f32 = full
        .outline()
        .children
        .iter()
        .flat_map(|side| &side.children)
        .map(|leaf| leaf.share)
        .sum();
    assert!((shares - 1.0).abs() < 1e-5);

    let (router, leaf) = (2 * 16 + 16, 2 * 2);
    assert_eq!(full.cost().macs, 2 * router + leaf);
    assert_eq!(
        full.with_inference(Inference::FullPath).cost().macs,
        3 * router + 4 * leaf
    );

    assert_eq!(
        params()
            .max_depth(0)
            .fit(&features, &labels)?
            .outline()
            .leaves(),
        1
    );
    assert_eq!(
        stages(&params().min_samples(1000).fit(&features, &labels)?).len(),
        2
    );
    Ok(())
}

#[test]
fn patience_ends_a_stage_that_no_longer_improves() -> Result<()> {
    let (features, labels) = exclusive_or();
    let patient = Training {
        epochs: 500,
        rate: 0.05,
        patience: Some(3),
        keep_best: true,
        ..Training::default()
    };
    let tree = params()
        .max_depth(0)
        .grow(patient)
        .fit(&features, &labels)?;
    let losses: Vec<f32> = tree.history().stages[0]
        .epochs
        .iter()
        .map(|epoch| epoch.validation.unwrap().loss)
        .collect();
    assert_eq!(
        losses.windows(2).filter(|pair| pair[1] >= pair[0]).count(),
        3
    );
    Ok(())
}

#[test]
fn a_convolutional_tree_grows_on_augmented_images() -> Result<()> {
    let Dataset { train, test, .. } = Dataset::sample()?;
    let training = Training {
        epochs: 3,
        batch: 32,
        rate: 0.01,
        augment: Augmentation {
            shift: 1,
            flip: true,
            strong: false,
        },
        ..Training::default()
    };
    let stem = vec![
        Layer::conv(8, 3, 2),
        Layer::Norm,
        Layer::Relu,
        Layer::max_pool(2),
    ];
    let params = SoftTree::params()
        .root(stem)
        .edge(vec![slab_block(8)])
        .router(vec![Layer::GlobalPool])
        .min_depth(1)
        .max_depth(2);
    let tree = params
        .grow(Training {
            epochs: 1,
            ..training.clone()
        })
        .refine(training)
        .fit(&train.images, &train.labels)?;
    assert!(stages(&tree).iter().any(|stage| stage.0 == "extend L"));
    assert!(tree.predict(&test.images)?.accuracy(&test.labels)? > 65.0);
    Ok(())
}

#[test]
fn bad_settings_are_named() {
    let (features, labels) = exclusive_or();
    let wild = Training {
        rate: 1e30,
        optimiser: Optimiser::Sgd {
            momentum: 0.9,
            nesterov: false,
        },
        ..Training::default()
    };
    for (params, words) in [
        (params().validation(0.0), "held-out samples"),
        (params().min_depth(6), "min_depth"),
        (params().min_gain(f32::NAN), "min_gain"),
        (params().min_reach(1.5), "min_reach"),
        (params().router(vec![Layer::max_pool(2)]), "2×2 window"),
        (
            params().refine(Training {
                epochs: 0,
                ..Training::default()
            }),
            "epochs",
        ),
        (params().grow(wild), "diverged"),
    ] {
        assert_fails(params.fit(&features, &labels), words);
    }
}
