//! What every estimator promises. Pipelines of images are in `classifiers`.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sublearn::*;

use crate::{assert_close, assert_fails};

const SIDE: usize = 4;

/// Rows of 16 values from 0 to 255, which also serve as 4×4 images.
fn table(rows: usize, columns: usize) -> Features {
    let value = |at: usize| ((at * at * 7 + at / columns % 3 * 90) % 256) as f32;
    Features::new(columns, (0..rows * columns).map(value).collect()).unwrap()
}

fn images(table: &Features) -> Result<Images> {
    let side = if table.columns() == SIDE * SIDE {
        SIDE
    } else {
        1
    };
    Images::new(
        Shape::new(side, table.columns() / side, 1),
        table.values().iter().map(|&value| value as u8).collect(),
    )
}

fn labels(rows: usize, class: impl Fn(usize) -> u32, classes: usize) -> Labels {
    Labels::numbered((0..rows).map(class).collect(), classes).unwrap()
}

fn numbers(labels: &Labels) -> Vec<f32> {
    labels.indices().iter().map(|&class| class as f32).collect()
}

fn conforms<M>(
    fit: impl Fn(&Features, &Labels) -> Result<M>,
    apply: impl Fn(&M, &Features) -> Result<Vec<f32>>,
) where
    M: Serialize + DeserializeOwned + Debug + Clone + Send + Sync + 'static,
{
    let (usual, thirds) = (table(60, 16), |rows| labels(rows, |row| row as u32 % 3, 3));
    let model = fit(&usual, &thirds(60)).unwrap();
    let whole = apply(&model, &usual).unwrap();
    assert_eq!(
        apply(&fit(&usual, &thirds(60)).unwrap(), &usual).unwrap(),
        whole,
        "the same seed twice: {model:?}"
    );
    let parts = [0..1, 1..23, 23..60]
        .map(|rows| apply(&model, &usual.select(&Vec::from_iter(rows)).unwrap()).unwrap());
    assert_close(&parts.concat(), &whole, 1e-3);
    let file = tempfile::NamedTempFile::new().unwrap();
    save(&model, file.path()).unwrap();
    assert_eq!(
        apply(&load(file.path()).unwrap(), &usual).unwrap(),
        whole,
        "saved and loaded: {model:?}"
    );
    assert_eq!(apply(&model, &table(0, 16)).unwrap(), [0.0; 0]);
    assert_fails(apply(&model, &table(5, 15)), "expected");
    assert_fails(fit(&table(0, 16), &thirds(0)), "at least 1");

    let constant = Features::new(16, vec![7.0; 60 * 16]).unwrap();
    for (case, table, labels, may_refuse) in [
        ("one row", table(1, 16), thirds(1), true),
        ("one column", table(60, 1), thirds(60), true),
        ("one class", usual.clone(), labels(60, |_| 0, 1), false),
        (
            "a class of one sample",
            usual.clone(),
            labels(60, |row| if row == 0 { 2 } else { row as u32 % 2 }, 3),
            false,
        ),
        (
            "a class of no sample",
            usual.clone(),
            labels(60, |row| 1 + row as u32 % 2, 3),
            false,
        ),
        ("constant features", constant, thirds(60), false),
    ] {
        match fit(&table, &labels).and_then(|model| apply(&model, &table)) {
            Ok(values) => assert!(
                !values.is_empty() && values.iter().all(|value| value.is_finite()),
                "{case}: {model:?}"
            ),
            Err(error) => assert!(
                may_refuse && error.to_string().contains("expected"),
                "{case}: {model:?}: {error}"
            ),
        }
    }
}

fn chances(predictions: Result<Predictions>) -> Result<Vec<f32>> {
    let predictions = predictions?;
    let sums = predictions
        .probabilities()
        .chunks(predictions.names().len())
        .map(|row| row.iter().sum::<f32>());
    sums.for_each(|sum| assert!((sum - 1.0).abs() < 1e-4));
    Ok(predictions.probabilities().into())
}

#[test]
fn nan_is_refused_before_any_estimator_sees_it() {
    assert_fails(
        Features::new(2, vec![0.0, 1.0, 2.0, f32::NAN]),
        "row 1, column 1",
    );
    assert_fails(
        Slm::params().fit_regression(&table(1, 2), &[f32::NAN]),
        "target of row 0",
    );
}

#[test]
fn transforms_conform() {
    conforms(
        |x, _| Saab::params().fit_rows(x),
        |model, x| Ok(model.transform_rows(x)?.into_values()),
    );
    conforms(
        |x, _| Saab::params().kernel(3).fit(&images(x)?),
        |model, x| Ok(model.transform(&images(x)?)?.into_values()),
    );
    conforms(
        |x, _| PixelHopPlusPlus::params().fit(&images(x)?),
        |model, x| Ok(model.transform(&images(x)?)?.into_values()),
    );
    conforms(
        |x, _| PixelHop::params().energy(0.6).fit(&images(x)?),
        |model, x| Ok(model.transform(&images(x)?)?.into_values()),
    );
    conforms(
        |x, _| {
            WideHop::params()
                .saab(Saab::params().kernel(3))
                .atoms(8)
                .fit(&images(x)?)
        },
        |model, x| Ok(model.transform(&images(x)?)?.into_values()),
    );
    conforms(
        |x, y| Lag::params().fit(x, y),
        |model, x| Ok(model.transform(x)?.into_values()),
    );
    conforms(
        |x, y| Dft::params().fit(x, y),
        |model, x| Ok(model.transform(x)?.into_values()),
    );
    conforms(
        |x, y| Rft::params().fit(x, &numbers(y)),
        |model, x| Ok(model.transform(x)?.into_values()),
    );
}

#[test]
fn classifiers_and_regressors_conform() {
    let training = Training {
        epochs: 2,
        ..Training::default()
    };
    let boost = Ensemble::Boost {
        rounds: 3,
        rate: 0.3,
        lambda: 1.0,
    };
    for params in [
        Slm::params(),
        Slm::params().search(Search::Swarm {
            particles: 5,
            steps: 5,
        }),
        Slm::forest(),
        Slm::boost().ensemble(boost),
    ] {
        conforms(
            |x, y| params.fit(x, y),
            |model, x| chances(model.predict(x)),
        );
        conforms(|x, y| params.fit_regression(x, &numbers(y)), Slr::predict);
    }
    for head in [Head::Linear, Head::lsop(), Head::cappronet(), Head::mccp()] {
        for hidden in [vec![], vec![32]]
            .into_iter()
            .skip(usize::from(head == Head::mccp()))
        {
            let params = NeuralNet::params()
                .architecture(Architecture::Mlp {
                    hidden,
                    dropout: 0.1,
                })
                .head(head.clone())
                .training(training.clone());
            conforms(
                |x, y| params.fit(x, y),
                |model, x| chances(model.predict(x)),
            );
        }
    }
    let tree = SoftTree::params()
        .min_depth(1)
        .max_depth(2)
        .grow(training.clone())
        .refine(training);
    conforms(
        |x, y| tree.clone().specialise(2.0).fit(x, y),
        |model, x| chances(model.predict(x)),
    );
    for slab in [
        Slab::Written {
            kernels: 4,
            channels: 4,
        },
        Slab::Counted(SlabTrunk::new(0.25, 2)),
        Slab::Staged(SlabStages::default()),
    ] {
        conforms(
            |x, y| tree.clone().slab(slab.clone()).fit(&images(x)?, y),
            |model, x| chances(model.predict(&images(x)?)),
        );
    }
    conforms(
        |x, y| Svm::params().fit(x, y),
        |model, x| chances(model.predict(x)),
    );
    conforms(
        |x, y| BoostedTrees::params().rounds(3).fit(x, y),
        |model, x| chances(model.predict(x)),
    );
    conforms(
        |x, y| Subspaces::params().fit(x, y),
        |model, x| chances(model.predict(x)),
    );
    let pipeline = Pipeline::params(
        FrontEndParams::default(),
        ClassifierParams::Svm(Svm::params()),
    );
    conforms(
        |x, y| pipeline.fit(x, y),
        |model, x| chances(model.predict(x)),
    );
}
