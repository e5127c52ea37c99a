//! Holds the tree's probabilities and gradients to PyTorch's. `tests/oracles/tree.py` draws the tree.

use std::sync::Arc;

use burn::tensor::Tensor;
use serde_json::Value;

use super::TreeLoss;
use super::frozen::Scores;
use super::node::Node;
use crate::data::Shape;
use crate::nn::{Backend, Batch, Device, Layer, Model, Network, Pass, download};
use crate::oracle::{numbers, targets};
use crate::random::generator;

/// In the order of [`Model::networks`].
const NETWORKS: [&str; 6] = [
    "root_edge",
    "root_router",
    "left_leaf",
    "right_router",
    "right_left_leaf",
    "right_right_leaf",
];
const LOSSES: [(TreeLoss, &str); 2] = [
    (TreeLoss::Mixture, "mixture"),
    (TreeLoss::ExpectedCrossEntropy, "expected_cross_entropy"),
];

fn assert_close(found: &[f32], expected: &[f32]) {
    crate::oracle::assert_close(found, expected, 1e-5);
}

fn oracle(device: Device) -> (Value, Node, Batch<'static>) {
    let oracle: Value =
        serde_json::from_str(include_str!("../../tests/fixtures/tree.json")).unwrap();
    let backend: Backend = device.open().unwrap();
    let router = vec![Layer::Linear(3), Layer::Relu, Layer::Linear(1)];
    let leaf = vec![Layer::Linear(3)];
    let network = |name: &str, layers: &[Layer], inputs| {
        let mut network = Network::new(
            layers.to_vec(),
            Shape::flat(inputs),
            &backend,
            &mut generator(0, "", 0),
        )
        .unwrap();
        network.change_weights(|_| backend.vector(numbers(&oracle["weights"][name])));
        network
    };
    let leaf = |name| Node::leaf(vec![], network(name, &leaf, 4));
    let right = Node {
        edges: vec![],
        head: network("right_router", &router, 4),
        children: vec![leaf("right_left_leaf"), leaf("right_right_leaf")],
    };
    let tree = Node {
        edges: vec![network("root_edge", &Layer::hidden(&[4], 0.0), 5)],
        head: network("root_router", &router, 4),
        children: vec![leaf("left_leaf"), right],
    };
    let batch = Batch {
        rows: &[],
        inputs: backend.matrix(numbers(&oracle["inputs"]), 5),
        targets: targets(&oracle["labels"], &backend),
    };
    (oracle, tree, batch)
}

/// Checks the mean of `losses`, and its gradient for each of the named networks of `tree`.
fn assert_gradients(
    tree: &mut Node,
    names: &[&str],
    expected: &Value,
    losses: impl Fn(&Node, &mut Pass) -> Tensor<2>,
) {
    let mut pass = Pass::training(generator(0, "", 0), &Arc::default());
    let loss = losses(tree, &mut pass).mean();
    let mut gradients = loss.backward();
    assert_close(&download(loss).unwrap(), &numbers(&expected["loss"]));
    assert_eq!(tree.networks().len(), names.len());
    for (network, name) in tree.networks().into_iter().zip(names) {
        let gradient = pass.lesson(network, &mut gradients).unwrap().gradient;
        assert_close(
            &download(gradient).unwrap(),
            &numbers(&expected["gradients"][name]),
        );
    }
}

#[test]
fn both_losses_and_their_gradients_agree_with_pytorch() {
    for device in [Device::Cpu, Device::Flex] {
        let (oracle, mut tree, batch) = oracle(device);
        for (loss, name) in LOSSES {
            assert_gradients(&mut tree, &NETWORKS, &oracle[name], |tree, pass| {
                tree.outcome(loss, pass, &batch).losses
            });
        }
    }
}

#[test]
fn a_candidate_in_a_frozen_tree_gets_the_whole_trees_loss_and_gradients() {
    let (oracle, mut tree, batch) = oracle(Device::Cpu);
    let mut candidate = tree.children[1].clone();
    tree.children[1] = tree.children[0].clone();
    for (loss, name) in LOSSES {
        assert_gradients(
            &mut candidate,
            &NETWORKS[3..],
            &oracle[name],
            |candidate, pass| {
                let around =
                    Scores::of(&tree, batch.inputs.clone(), &batch.targets).around(1, loss);
                around
                    .outcome(
                        candidate,
                        loss,
                        pass,
                        tree.representation(&[1], batch.inputs.clone()),
                        &batch.targets,
                    )
                    .losses
            },
        );
    }
}

#[test]
fn both_kinds_of_inference_agree_with_pytorch() {
    let (oracle, tree, batch) = oracle(Device::Cpu);
    let leaves = tree.leaves(&mut Pass::inference(), batch.inputs.clone());
    assert_close(
        &download(leaves.reach.clone().exp()).unwrap(),
        &numbers(&oracle["reach"]),
    );
    assert_close(
        &download(leaves.mixture().exp()).unwrap(),
        &numbers(&oracle["full_path"]),
    );
    let logits = Backend::default().matrix(tree.single_path(batch.inputs).unwrap(), 3);
    assert_close(
        &download(burn::tensor::activation::softmax(logits, 1)).unwrap(),
        &numbers(&oracle["single_path"]),
    );
}

#[test]
fn single_path_inference_never_runs_the_other_side() {
    let (oracle, mut tree, batch) = oracle(Device::Cpu);
    let row = numbers(&oracle["single_path_leaf"])
        .iter()
        .position(|&leaf| leaf == 0.0)
        .unwrap();
    let input = batch.inputs.narrow(0, row, 1);
    let expected = tree.single_path(input.clone()).unwrap();
    // This router reads more values than it is given, so running it would panic.
    let broken = Network::new(
        vec![Layer::Linear(1)],
        Shape::flat(1000),
        &Backend::default(),
        &mut generator(0, "", 0),
    );
    tree.children[1].head = broken.unwrap();
    assert_eq!(tree.single_path(input).unwrap(), expected);
}

#[test]
fn saturated_routers_and_leaves_leave_the_loss_and_its_gradients_finite() {
    let (_, mut tree, batch) = oracle(Device::Cpu);
    let batch = Batch {
        inputs: batch.inputs * 1e4,
        ..batch
    };
    for (loss, _) in LOSSES {
        let mut pass = Pass::training(generator(0, "", 0), &Arc::default());
        let total = tree.outcome(loss, &mut pass, &batch).losses.mean();
        let mut gradients = total.backward();
        let mut values = download(total).unwrap();
        for network in tree.networks() {
            values
                .extend(download(pass.lesson(network, &mut gradients).unwrap().gradient).unwrap());
        }
        assert!(
            values[0] > 100.0 && values.iter().all(|value| value.is_finite()),
            "{values:?}"
        );
    }
}
