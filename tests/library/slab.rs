//! Soft trees with SLAB edges.

use sublearn::*;

use crate::assert_close;
use crate::classifiers::small_sample;

fn short(slab: Slab, steps: usize) -> SoftTreeParams {
    let training = Training {
        max_steps: Some(steps),
        batch: 16,
        rate: 0.01,
        ..Training::default()
    };
    SoftTree::params()
        .slab(slab)
        .grow(training.clone())
        .refine(training)
}

#[test]
fn the_counted_presets_have_the_audited_sizes() -> Result<()> {
    let large = SlabTrunk {
        stem: false,
        ..SlabTrunk::new(0.5, 4)
    };
    let (grey, colour) = (Shape::new(28, 28, 1), Shape::new(32, 32, 3));
    for (trunk, shape, classes, leaves, params, macs) in [
        (SlabTrunk::new(0.25, 2), grey, 10, 2, 15_653, 0.266),
        (SlabTrunk::new(0.25, 4), grey, 10, 2, 27_653, 0.476),
        (large, grey, 10, 2, 139_352, 3.35),
        (SlabTrunk::new(1.4, 8), colour, 10, 3, 1_307_221, 11.96),
        (SlabTrunk::new(1.4, 8), colour, 100, 3, 1_338_001, 11.97),
    ] {
        let images = Images::new(
            shape,
            (0..20 * shape.size()).map(|at| (at % 251) as u8).collect(),
        )?;
        let tree = short(Slab::Counted(trunk), 1)
            .min_depth(2)
            .max_depth(2)
            .max_leaves(leaves);
        let cost = tree
            .fit(
                &images,
                &Labels::numbered((0..20).map(|at| at % 2).collect(), classes)?,
            )?
            .cost();
        assert_eq!(cost.params, params);
        assert!(
            (cost.macs as f64 / 1e6 / macs - 1.0).abs() < 2e-3,
            "{cost:?}"
        );
    }
    Ok(())
}

#[test]
fn slab_as_written_grows_the_same_with_and_without_kept_activations() -> Result<()> {
    let (train, test) = small_sample()?;
    let params = short(
        Slab::Written {
            kernels: 6,
            channels: 4,
        },
        20,
    )
    .max_depth(2)
    .min_gain(0.0);
    let [kept, computed] = [2048, 0].map(|megabytes| {
        params
            .clone()
            .cache_mb(megabytes)
            .fit(&train.images, &train.labels)
            .unwrap()
    });
    let names = Vec::from_iter(
        kept.history()
            .stages
            .iter()
            .map(|stage| stage.name.as_str()),
    );
    assert_eq!(names[..3], ["root", "split", "extend"]);
    assert!(kept.cost().macs > 28 * 28 * 25 * 6 && kept.cost() == computed.cost());
    assert_close(
        kept.predict(&test.images)?.probabilities(),
        computed.predict(&test.images)?.probabilities(),
        0.02,
    );
    Ok(())
}
