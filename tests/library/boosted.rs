use std::sync::{Arc, Mutex};

use serde::Deserialize;
use sublearn::{BoostedTrees, BoostedTreesParams, Features, Labels, Progress, with_threads};

use crate::assert_close;

/// Written by tests/oracles/boosted.py.
#[derive(Deserialize)]
struct Fixture {
    params: BoostedTreesParams,
    columns: usize,
    classes: usize,
    train: Vec<f32>,
    labels: Vec<u32>,
    test: Vec<f32>,
    probabilities: Vec<f32>,
    splits: u64,
    leaves: u64,
}

fn fixture() -> (Fixture, Features, Labels) {
    let fixture: Fixture = serde_json::from_str(include_str!("../fixtures/boosted.json")).unwrap();
    let features = Features::new(fixture.columns, fixture.train.clone()).unwrap();
    let labels = Labels::numbered(fixture.labels.clone(), fixture.classes).unwrap();
    (fixture, features, labels)
}

#[test]
fn probabilities_and_size_are_xgboosts() {
    let (fixture, features, labels) = fixture();
    let trees = fixture.params.fit(&features, &labels).unwrap();
    let test = Features::new(fixture.columns, fixture.test).unwrap();
    assert_close(
        trees.predict(&test).unwrap().probabilities(),
        &fixture.probabilities,
        1e-5,
    );
    assert_eq!(
        trees.cost().params,
        2 * fixture.splits + fixture.leaves + fixture.classes as u64
    );
    assert_eq!(trees.cost().macs, 0);
}

#[test]
fn sampling_follows_the_seed_and_not_the_threads() {
    let (_, features, labels) = fixture();
    let params = BoostedTrees::params().rounds(5);
    for params in [params.clone().row_share(0.5), params.column_share(0.5)] {
        let predict = |seed, threads| {
            let fit = || params.clone().seed(seed).fit(&features, &labels).unwrap();
            with_threads(threads, fit)
                .unwrap()
                .predict(&features)
                .unwrap()
        };
        assert_eq!(predict(1, 1), predict(1, 3));
        assert_ne!(predict(1, 1), predict(2, 1));
    }
}

#[test]
fn a_saved_model_predicts_the_same_bits() {
    let (fixture, features, labels) = fixture();
    let trees = fixture.params.fit(&features, &labels).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trees.safetensors");
    sublearn::save(&trees, &path).unwrap();
    let loaded: BoostedTrees = sublearn::load(&path).unwrap();
    assert_eq!(
        loaded.predict(&features).unwrap(),
        trees.predict(&features).unwrap()
    );
    assert_eq!(loaded.cost(), trees.cost());
}

#[test]
fn every_round_is_reported() {
    let (_, features, labels) = fixture();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let progress =
        Progress::new(move |update| log.lock().unwrap().push((update.done, update.total)));
    BoostedTrees::params()
        .rounds(3)
        .progress(progress)
        .fit(&features, &labels)
        .unwrap();
    assert_eq!(*seen.lock().unwrap(), [(1, 3), (2, 3), (3, 3)]);
}

#[test]
fn data_with_nothing_to_learn_gives_the_class_shares() {
    let shares = |labels: &[u32], classes, lambda| {
        let constant = Features::new(2, vec![7.0; 2 * labels.len()]).unwrap();
        let labels = Labels::numbered(labels.to_vec(), classes).unwrap();
        let params = BoostedTrees::params().column_share(0.01).lambda(lambda);
        let trees = params.fit(&constant, &labels).unwrap();
        trees.predict(&constant).unwrap().probabilities()[..classes].to_vec()
    };
    for lambda in [0.0, 1.0] {
        assert_close(
            &shares(&[0, 1, 1, 1].repeat(5), 2, lambda),
            &[0.25, 0.75],
            1e-4,
        );
        assert_close(&shares(&[0, 0, 0], 1, lambda), &[1.0], 0.0);
        assert_close(&shares(&[2], 3, lambda), &[0.0, 0.0, 1.0], 1e-4);
    }
}

#[test]
fn the_largest_finite_values_can_be_split() {
    let features = Features::new(1, [f32::MIN, f32::MAX].repeat(10)).unwrap();
    let labels = Labels::numbered([0, 1].repeat(10), 2).unwrap();
    let trees = BoostedTrees::params()
        .rounds(2)
        .fit(&features, &labels)
        .unwrap();
    assert_eq!(
        trees.predict(&features).unwrap().classes(),
        labels.indices()
    );
}

#[test]
fn bad_input_is_named() {
    let (_, features, labels) = fixture();
    let params = || BoostedTrees::params().rounds(1);
    let none = features.select(&[]).unwrap();
    for (what, result) in [
        ("rounds", params().rounds(0).fit(&features, &labels)),
        ("max_depth", params().max_depth(0).fit(&features, &labels)),
        ("bins", params().bins(1).fit(&features, &labels)),
        (
            "learning_rate",
            params().learning_rate(f64::NAN).fit(&features, &labels),
        ),
        ("row_share", params().row_share(0.0).fit(&features, &labels)),
        (
            "column_share",
            params().column_share(10.0).fit(&features, &labels),
        ),
        ("lambda", params().lambda(-1.0).fit(&features, &labels)),
        (
            "number of labels",
            params().fit(&features, &labels.select(&[0]).unwrap()),
        ),
        (
            "number of training samples",
            params().fit(&none, &labels.select(&[]).unwrap()),
        ),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(what), "{message}");
    }
    let trees = params().fit(&features, &labels).unwrap();
    let error = trees
        .predict(&Features::new(1, vec![0.0; 5]).unwrap())
        .unwrap_err();
    assert_eq!(error.to_string(), "number of features: expected 5, found 1");
    assert!(trees.predict(&none).unwrap().classes().is_empty());
}
