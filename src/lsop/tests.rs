//! Holds the heads and Meta Pseudo Labels to PyTorch. `tests/oracles/heads.py` has the equations.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::meta::School;
use super::*;
use crate::data::{Features, Labels, Shape};
use crate::nn::*;
use crate::oracle::{assert_close, numbers, targets};
use crate::random::generator;

fn oracle(backend: &Backend) -> (Value, Batch<'static>) {
    let oracle: Value = include_str!("../../tests/fixtures/heads.json")
        .parse()
        .unwrap();
    let batch = Batch {
        rows: &[],
        inputs: backend.matrix(numbers(&oracle["inputs"]), 4),
        targets: targets(&oracle["labels"], backend),
    };
    (oracle, batch)
}

fn net(head: &Value, weights: &[Value], backend: &Backend) -> Net {
    let layers = vec![Layer::Linear(6), Layer::Norm, Layer::LeakyRelu(0.1)];
    let mut net = Net::new(
        layers,
        &Head::deserialize(head).unwrap(),
        Shape::flat(4),
        3,
        backend,
        &mut generator(0, "", 0),
    )
    .unwrap();
    for (network, weights) in net.networks().into_iter().zip(weights) {
        network.change_weights(|_| backend.vector(numbers(weights)));
    }
    net
}

#[test]
fn every_heads_loss_and_gradients_agree_with_pytorch() {
    for device in [Device::Cpu, Device::Flex] {
        let backend = device.open().unwrap();
        let (oracle, batch) = oracle(&backend);
        for case in oracle["heads"].as_array().unwrap() {
            let mut net = net(&case["head"], case["weights"].as_array().unwrap(), &backend);
            // The second pass starts an iterative inverse from the first one's.
            for _ in 0..2 {
                let mut pass = Pass::training(generator(0, "", 0), &Arc::default());
                let loss = net.outcome(&mut pass, &batch).losses.mean();
                let mut gradients = loss.backward();
                assert_close(&download(loss).unwrap(), &numbers(&case["loss"]), 1e-4);
                let found = net.networks().into_iter().flat_map(|network| {
                    download(pass.lesson(network, &mut gradients).unwrap().gradient).unwrap()
                });
                assert_close(&Vec::from_iter(found), &numbers(&case["gradients"]), 2e-4);
            }
        }
    }
}

#[test]
fn steps_of_meta_pseudo_labels_agree_with_pytorch() {
    let backend = Backend::default();
    let (oracle, mut batch) = oracle(&backend);
    batch.targets = batch.targets * 0.85 + 0.05;
    let case = &oracle["meta"];
    let views = ["weak", "strong"].map(|name| backend.matrix(numbers(&oracle[name]), 4));
    let [teacher, student] = [0, 3].map(|first| {
        net(
            &case["head"],
            &case["start"].as_array().unwrap()[first..],
            &backend,
        )
    });
    let method = MetaPseudoLabels::deserialize(&case["params"]).unwrap();
    let optimiser = Optimiser::Sgd {
        momentum: 0.0,
        nesterov: false,
    };
    let training = &Training {
        epochs: 3,
        optimiser,
        rate: 0.125,
        schedule: Schedule::Constant,
        weight_decay: 0.0,
        label_smoothing: 0.15,
        ..Training::default()
    };
    let unused = Features::new(1, vec![0.0]).unwrap();
    let label = Labels::numbered(vec![0], 1).unwrap();
    let (train, validation) =
        &Samples::split((&unused).into(), &label, (vec![0], vec![]), &backend).unwrap();
    let step = |school: &mut School, step: &mut Step, _: &Batch| {
        method.step(school, step, &batch, views.clone())
    };
    let task = Task {
        name: "",
        training,
        train,
        validation,
        objective: &|_, _, _| unreachable!(),
        step: Some(&step),
        seed: 0,
        progress: &Default::default(),
    };
    let (mut school, _) = task
        .fit(School {
            teacher,
            average: student.clone(),
            student,
        })
        .unwrap();
    let found = school
        .networks()
        .into_iter()
        .flat_map(|network| download(network.weights()).unwrap());
    assert_close(&Vec::from_iter(found), &numbers(&case["end"]), 5e-4);
}
