//! A backbone with its head, and its loss.

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use serde::{Deserialize, Serialize};

use super::Head;
use super::head::SubspaceHead;
use crate::cost::Cost;
use crate::data::Shape;
use crate::error::Result;
use crate::export::{Graph, Value};
use crate::nn::{Backend, Batch, Layer, Model, Network, Outcome, Pass};
use crate::random::Generator;

/// It has a network, a subspace head or both.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Net {
    /// The backbone. A linear head is its last layer, which lets the kernels fuse the two.
    pub(super) network: Option<Network>,
    pub(super) head: Option<SubspaceHead>,
}

impl Net {
    /// `layers` end in the linear head if that is the one chosen. A backbone's weights do not depend on the head.
    pub fn new(
        layers: Vec<Layer>,
        head: &Head,
        input: Shape,
        classes: usize,
        backend: &Backend,
        generator: &mut Generator,
    ) -> Result<Self> {
        let network = (!layers.is_empty())
            .then(|| Network::new(layers, input, backend, generator))
            .transpose()?;
        let features = network.as_ref().map_or(input, Network::output).size();
        Ok(Self {
            network,
            head: SubspaceHead::new(head, features, classes, backend, generator)?,
        })
    }

    /// `[sample, class]`.
    pub fn logits(&self, pass: &mut Pass, input: Tensor<2>, classes: usize) -> Tensor<2> {
        let features = self
            .network
            .iter()
            .fold(input, |input, network| pass.run(network, input));
        match &self.head {
            Some(head) => head.logits(pass, features),
            // ImageNet's VGG-16 has 1,000 outputs, whatever the classes.
            None if features.dims()[1] > classes => features.narrow(1, 0, classes),
            None => features,
        }
    }

    /// The cross-entropy and what the head adds to it, as `[sample, 1]`.
    pub fn losses(&self, logits: &Tensor<2>, targets: &Tensor<2>) -> Tensor<2> {
        let penalty = self
            .head
            .as_ref()
            .and_then(|head| head.penalty(logits, targets));
        penalty
            .into_iter()
            .fold(cross_entropy(logits, targets), |sum, penalty| sum + penalty)
    }

    pub fn outcome(&self, pass: &mut Pass, batch: &Batch) -> Outcome {
        let logits = self.logits(pass, batch.inputs.clone(), batch.targets.dims()[1]);
        Outcome {
            losses: self.losses(&logits, &batch.targets),
            scores: Some(logits),
        }
    }

    /// The network up to the head, unless nothing is left of it.
    pub fn backbone(&self) -> Result<Option<Network>> {
        let Some(network) = &self.network else {
            return Ok(None);
        };
        let layers = &network.layers()[..network.layers().len() - usize::from(self.head.is_none())];
        (!layers.is_empty())
            .then(|| network.with_layers(layers.into()))
            .transpose()
    }

    /// The logits in ONNX.
    pub fn export(&self, graph: &mut Graph, rows: Value, classes: usize) -> Result<Value> {
        let features = self
            .network
            .iter()
            .try_fold(rows, |rows, network| network.export(graph, rows))?;
        match &self.head {
            Some(head) => head.export(graph, features),
            None => Ok(graph.pick(features, 1, &Vec::from_iter(0..classes))),
        }
    }

    pub fn backend(&self) -> &Backend {
        let first = self
            .network
            .iter()
            .chain(self.head.iter().flat_map(|head| &head.matrices))
            .next();
        first.expect("there is a network or a head").backend()
    }

    pub fn cost(&self) -> Cost {
        self.network
            .iter()
            .map(Network::cost)
            .chain(self.head.iter().map(SubspaceHead::cost))
            .sum()
    }

    /// The head's subspaces, unless it is linear.
    pub fn subspaces(&self, names: &[String]) -> Result<Option<super::Subspaces>> {
        self.head
            .as_ref()
            .map(|head| Ok(super::Subspaces::new(head.maps()?, names, head.columns())))
            .transpose()
    }
}

impl Model for Net {
    fn networks(&mut self) -> Vec<&mut Network> {
        self.network
            .iter_mut()
            .chain(self.head.iter_mut().flat_map(|head| &mut head.matrices))
            .collect()
    }
}

/// As `[sample, 1]`.
pub(super) fn cross_entropy(logits: &Tensor<2>, targets: &Tensor<2>) -> Tensor<2> {
    -(log_softmax(logits.clone(), 1) * targets.clone()).sum_dim(1)
}

/// Each row's largest score as a target, with no gradient. Ties share it.
pub(super) fn likeliest(scores: Tensor<2>) -> Tensor<2> {
    let scores = scores.detach();
    let marks = (scores.clone() - scores.max_dim(1))
        .greater_equal_elem(0.0)
        .float();
    marks.clone() / marks.sum_dim(1)
}
