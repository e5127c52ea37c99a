//! Times the SVM, hard SLM, the subspace heads and augmentation through the public API.

mod harness;

use std::sync::Once;

use harness::{Options, Outcome, repeat, time_epochs};
use rand::{RngExt, SeedableRng};
use sublearn::*;

/// `svm-N` and `slm-N` fit on N images of Fashion-MNIST and predict a fifth as many. `HEAD-CxK` is a
/// training step of a head alone, for C classes and K features. `augment-*` is for 64 images.
const CASES: [&str; 10] = [
    "svm-1000",
    "svm-10000",
    "slm-1000",
    "slm-20000",
    "lsop-10x64",
    "lsop-100x512",
    "cappronet-10x64",
    "cappronet-100x512",
    "augment-weak",
    "augment-strong",
];
const BATCH: usize = 64;

fn time_classifier(
    case: &str,
    count: usize,
    run: impl Fn(&Features, &Labels, &Features) -> Result<Predictions>,
) -> Outcome<f64> {
    let Dataset { train, test, .. } = Dataset::load("fashion-mnist")?;
    let train = train.select(&Vec::from_iter(0..count))?;
    let test = test.select(&Vec::from_iter(0..count / 5))?;
    let known = train.images.to_features();
    let unknown = test.images.to_features();
    let once = Once::new();
    repeat(|| {
        let accuracy = run(&known, &train.labels, &unknown)?.accuracy(&test.labels)?;
        once.call_once(|| eprintln!("{case}: sublearn scores {accuracy:.2}%"));
        Ok(())
    })
}

fn time_head(head: Head, classes: usize, features: usize, device: Device) -> Outcome<f64> {
    const STEPS: usize = 100;
    let values = rand::rngs::ChaCha8Rng::seed_from_u64(0)
        .random_iter()
        .take(STEPS * BATCH * features);
    let table = Features::new(features, values.collect())?;
    let labels = Labels::numbered(
        (0..STEPS * BATCH).map(|at| (at % classes) as u32).collect(),
        classes,
    )?;
    let params = NeuralNet::params()
        .architecture(Architecture::Layers(vec![]))
        .head(head)
        .device(device);
    let params = params.training(Training {
        epochs: 13,
        batch: BATCH,
        rate: 1e-3,
        ..Training::default()
    });
    Ok(time_epochs(|progress| params.progress(progress).fit(&table, &labels))? / STEPS as f64)
}

fn time(case: &str, options: &Options) -> Outcome<f64> {
    match case.split_once('-').unwrap_or_default() {
        ("svm", count) => time_classifier(case, count.parse()?, |train, labels, test| {
            Svm::params().fit(train, labels)?.predict(test)
        }),
        ("slm", count) => time_classifier(case, count.parse()?, |train, labels, test| {
            Slm::params()
                .planes(1)
                .max_depth(6)
                .fit(train, labels)?
                .predict(test)
        }),
        ("augment", kind) => {
            let images = Split::load(
                &data_fetch::Store::locate()?,
                "cifar10",
                data_fetch::Part::Test,
            )?
            .images
            .select(&Vec::from_iter(0..10 * BATCH))?;
            Ok(repeat(|| {
                images.augmented(
                    Augmentation {
                        shift: 4,
                        flip: true,
                        strong: kind == "strong",
                    },
                    1,
                    0,
                )
            })? / 10.0)
        }
        (name, size) => {
            let (classes, features) = size.split_once('x').unwrap_or_default();
            time_head(
                if name == "lsop" {
                    Head::lsop()
                } else {
                    Head::cappronet()
                },
                classes.parse()?,
                features.parse()?,
                options.device,
            )
        }
    }
}

fn main() -> Outcome<()> {
    harness::main(CASES.map(String::from).into(), |case, options| {
        Ok((time(case, options)?, None))
    })
}
