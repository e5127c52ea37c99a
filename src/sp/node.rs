//! The tree's topology, and the probabilities that it defines.

use burn::tensor::Tensor;
use burn::tensor::activation::{log_sigmoid, log_softmax};
use serde::{Deserialize, Serialize};

use super::{Inference, TreeLoss};
use crate::cost::Cost;
use crate::error::Result;
use crate::export::{Graph, Value};
use crate::nn::{Batch, Model, Network, Outcome, Pass, download};

/// A subtree, with the edge that leads into it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Node {
    pub edges: Vec<Network>,
    /// An inner node's router, whose output is the logit of going left, or a leaf's classifier.
    pub head: Network,
    /// Left and right, or none.
    pub children: Vec<Node>,
}

/// What each leaf of a subtree says about a batch. Leaves count from left to right.
pub(super) struct Leaves {
    /// log Pₗ(x), as `[sample, leaf]`.
    pub reach: Tensor<2>,
    /// log qₗ(k|x), as `[sample, leaf, class]`.
    pub classes: Tensor<3>,
}

/// The outputs of a subtree's heads, and each leaf's turns as (router, side).
#[derive(Default)]
struct Heads {
    routers: Vec<Tensor<2>>,
    leaves: Vec<Tensor<2>>,
    turns: Vec<Vec<(usize, usize)>>,
}

impl Node {
    pub fn leaf(edges: Vec<Network>, head: Network) -> Self {
        Self {
            edges,
            head,
            children: vec![],
        }
    }

    /// The way to each leaf, as the side taken at each router.
    pub fn ways(&self) -> Vec<Vec<usize>> {
        if self.children.is_empty() {
            return vec![vec![]];
        }
        let below = |side: usize| {
            self.children[side]
                .ways()
                .into_iter()
                .map(move |way| [vec![side], way].concat())
        };
        below(0).chain(below(1)).collect()
    }

    pub fn at(&self, way: &[usize]) -> &Self {
        way.iter().fold(self, |node, &side| &node.children[side])
    }

    /// Puts a subtree in the place of a leaf's classifier.
    pub fn graft(&mut self, way: &[usize], subtree: Self) {
        let leaf = way
            .iter()
            .fold(self, |node, &side| &mut node.children[side]);
        leaf.edges.extend(subtree.edges);
        (leaf.head, leaf.children) = (subtree.head, subtree.children);
    }

    /// What the head at the end of a way receives.
    pub fn representation(&self, way: &[usize], input: Tensor<2>) -> Tensor<2> {
        (0..=way.len()).fold(input, |input, depth| {
            self.at(&way[..depth])
                .through_edges(&mut Pass::inference(), input)
        })
    }

    fn through_edges(&self, pass: &mut Pass, input: Tensor<2>) -> Tensor<2> {
        self.edges
            .iter()
            .fold(input, |input, edge| pass.run(edge, input))
    }

    fn collect(
        &self,
        pass: &mut Pass,
        input: Tensor<2>,
        turns: Vec<(usize, usize)>,
        heads: &mut Heads,
    ) {
        let input = self.through_edges(pass, input);
        let output = pass.run(&self.head, input.clone());
        if self.children.is_empty() {
            heads.leaves.push(output);
            return heads.turns.push(turns);
        }
        let router = heads.routers.len();
        heads.routers.push(output);
        for (side, child) in self.children.iter().enumerate() {
            child.collect(
                pass,
                input.clone(),
                [&turns[..], &[(router, side)]].concat(),
                heads,
            );
        }
    }

    /// Eq. 5–7 in log space: a path's probability is the product of its routers' sigmoids.
    pub fn leaves(&self, pass: &mut Pass, input: Tensor<2>) -> Leaves {
        let samples = input.dims()[0];
        let backend = self.head.backend();
        let mut heads = Heads::default();
        self.collect(pass, input, vec![], &mut heads);
        let (routers, leaves) = (heads.routers.len(), heads.leaves.len());
        let classes = log_softmax(Tensor::stack(heads.leaves, 1), 2);
        if routers == 0 {
            return Leaves {
                reach: Tensor::zeros([samples, 1], &backend.burn),
                classes,
            };
        }
        let mut on_path = vec![0.0; 2 * routers * leaves];
        for (leaf, turns) in heads.turns.iter().enumerate() {
            turns.iter().for_each(|(router, side)| {
                on_path[(side * routers + router) * leaves + leaf] = 1.0
            });
        }
        let left = Tensor::cat(heads.routers, 1);
        let sides = log_sigmoid(Tensor::cat(vec![left.clone(), -left], 1));
        Leaves {
            reach: sides.matmul(backend.matrix(on_path, leaves)),
            classes,
        }
    }

    /// The loss of the whole tree, and its full-path prediction.
    pub fn outcome(&self, loss: TreeLoss, pass: &mut Pass, batch: &Batch) -> Outcome {
        let leaves = self.leaves(pass, batch.inputs.clone());
        let expected = (loss == TreeLoss::ExpectedCrossEntropy)
            .then(|| loss.total(leaves.reach.clone(), leaves.fit(&batch.targets), None));
        // The mixture as a whole meets the target, so that a soft target is the routers' concern too.
        let scores = leaves.mixture();
        Outcome {
            losses: -expected
                .unwrap_or_else(|| (scores.clone() * batch.targets.clone()).sum_dim(1)),
            scores: Some(scores),
        }
    }

    /// Eq. 11: each sample's logits at its own leaf. A node computes only the samples that reach it.
    pub fn single_path(&self, input: Tensor<2>) -> Result<Vec<f32>> {
        let input = self.through_edges(&mut Pass::inference(), input);
        let output = download(self.head.predict(input.clone()))?;
        let mut logits = vec![];
        for (side, child) in self.children.iter().enumerate() {
            let rows: Vec<usize> = (0..output.len())
                .filter(|&row| usize::from(output[row] < 0.0) == side)
                .collect();
            if rows.len() == output.len() {
                return child.single_path(input);
            } else if !rows.is_empty() {
                let part = child.single_path(
                    input
                        .clone()
                        .select(0, self.head.backend().integers(rows.iter().copied())),
                )?;
                let classes = part.len() / rows.len();
                logits.resize(output.len() * classes, 0.0);
                for (row, values) in rows.iter().zip(part.chunks(classes)) {
                    logits[row * classes..][..classes].copy_from_slice(values);
                }
            }
        }
        Ok(if self.children.is_empty() {
            output
        } else {
            logits
        })
    }

    /// The class probabilities in ONNX. The graph computes all paths, also to choose one.
    pub fn export(&self, graph: &mut Graph, rows: Value, inference: Inference) -> Result<Value> {
        let rows = self
            .edges
            .iter()
            .try_fold(rows, |rows, edge| edge.export(graph, rows))?;
        let output = self.head.export(graph, rows)?;
        let [left, right] = &self.children[..] else {
            return Ok(graph.op("Softmax", &[output]));
        };
        let left = left.export(graph, rows, inference)?;
        let right = right.export(graph, rows, inference)?;
        if inference == Inference::SinglePath {
            let goes_right = graph.apply("Less", output, &[0.0]);
            return Ok(graph.op("Where", &[goes_right, right, left]));
        }
        let factors = [
            graph.op("Sigmoid", &[output]),
            graph.op("Sub", &[left, right]),
        ];
        let change = graph.op("Mul", &factors);
        Ok(graph.op("Add", &[right, change]))
    }

    /// All parameters, with the work of the costliest path or of all paths.
    pub fn cost(&self, inference: Inference) -> Cost {
        let own: Cost = self
            .edges
            .iter()
            .chain([&self.head])
            .map(Network::cost)
            .sum();
        let children = || self.children.iter().map(|child| child.cost(inference));
        let all: Cost = children().sum();
        own + match inference {
            Inference::FullPath => all,
            Inference::SinglePath => Cost {
                params: all.params,
                ..children().max_by_key(|cost| cost.macs).unwrap_or_default()
            },
        }
    }
}

impl Model for Node {
    fn networks(&mut self) -> Vec<&mut Network> {
        let own = self.edges.iter_mut().chain([&mut self.head]);
        own.chain(self.children.iter_mut().flat_map(Model::networks))
            .collect()
    }
}

impl Leaves {
    /// Σₖ Tₖ·log qₗ(k|x) for target distributions T, as `[sample, leaf]`.
    pub fn fit(&self, targets: &Tensor<2>) -> Tensor<2> {
        (self.classes.clone() * targets.clone().unsqueeze_dim(1))
            .sum_dim(2)
            .squeeze_dim(2)
    }

    /// Eq. 10: log Σₗ Pₗ(x)·qₗ(k|x), as `[sample, class]`.
    pub fn mixture(self) -> Tensor<2> {
        log_sum_exp(self.classes + self.reach.unsqueeze_dim(2)).squeeze_dim(1)
    }
}

impl TreeLoss {
    /// The log-likelihood that some leaves contribute, joined to that of `others`, as `[sample, 1]`.
    pub(super) fn total(
        self,
        reach: Tensor<2>,
        fit: Tensor<2>,
        others: Option<Tensor<2>>,
    ) -> Tensor<2> {
        let join = |terms| {
            if let Some(others) = others {
                Tensor::cat(vec![terms, others], 1)
            } else {
                terms
            }
        };
        match self {
            Self::Mixture => log_sum_exp(join(reach + fit)),
            Self::ExpectedCrossEntropy => join(reach.exp() * fit).sum_dim(1),
        }
    }
}

/// Over axis 1.
fn log_sum_exp<const D: usize>(terms: Tensor<D>) -> Tensor<D> {
    let largest = terms.clone().detach().max_dim(1);
    (terms - largest.clone()).exp().sum_dim(1).log() + largest
}
