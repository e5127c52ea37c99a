//! A tree's shape without its weights.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::node::Node;
use crate::error::Result;
use crate::nn::{Pass, Samples, download};

/// A node of a grown tree, with the training samples that reach it (the paper's Figure 5).
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = SoftTree::params().router(vec![]).min_depth(1).max_depth(1);
/// let root: Outline = params.fit(&points, &labels)?.outline().clone();
/// assert!((root.children[0].share + root.children[1].share - 1.0).abs() < 1e-5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The modules on the edge into this node.
    pub edges: usize,
    /// For each class, the mean probability that one of its training samples reaches this node.
    pub classes: Vec<f32>,
    /// The mean probability that any training sample does.
    pub share: f32,
    /// Left and right, or none for a leaf.
    pub children: Vec<Outline>,
}

impl Outline {
    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.children.iter().map(Self::leaves).sum::<usize>().max(1)
    }

    /// The most routers on a path.
    pub fn depth(&self) -> usize {
        self.children
            .iter()
            .map(|child| child.depth() + 1)
            .max()
            .unwrap_or(0)
    }

    pub(super) fn measure(tree: &Node, samples: &Samples) -> Result<Self> {
        let classes = samples.labels.classes();
        let mut masses = vec![vec![0.0; classes]; tree.ways().len()];
        for batch in samples.batches(0.0) {
            let reach = download(
                tree.leaves(&mut Pass::inference(), batch.inputs)
                    .reach
                    .exp(),
            )?;
            for (reach, &row) in reach.chunks(masses.len()).zip(batch.rows) {
                let class = samples.labels.indices()[row] as usize;
                masses
                    .iter_mut()
                    .zip(reach)
                    .for_each(|(mass, &reach)| mass[class] += f64::from(reach));
            }
        }
        Ok(Self::of(tree, &masses, &total(&masses)))
    }

    /// For one sample: each node's probability, and the classes that the leaves below it predict.
    pub(super) fn trace(tree: &Node, input: Tensor<2>) -> Result<Self> {
        let leaves = tree.leaves(&mut Pass::inference(), input);
        let classes = leaves.classes.dims()[2];
        let joint = download((leaves.classes + leaves.reach.unsqueeze_dim(2)).exp())?;
        let masses = Vec::from_iter(
            joint
                .chunks(classes)
                .map(|leaf| leaf.iter().copied().map(f64::from).collect()),
        );
        let mut outline = Self::of(tree, &masses, &vec![1.0; classes]);
        outline.condition();
        Ok(outline)
    }

    /// Turns each node's joint probabilities into its share, and a distribution given that it is reached.
    fn condition(&mut self) {
        self.share = self.classes.iter().sum();
        self.classes
            .iter_mut()
            .for_each(|class| *class /= self.share.max(f32::MIN_POSITIVE));
        self.children.iter_mut().for_each(Self::condition);
    }

    /// `masses` is `[leaf, class]` for the node's leaves, and `counts` the size of each class.
    fn of(node: &Node, masses: &[Vec<f64>], counts: &[f64]) -> Self {
        let mass = total(masses);
        let sides = masses.split_at(node.children.first().map_or(0, |left| left.ways().len()));
        Self {
            edges: node.edges.len(),
            classes: mass
                .iter()
                .zip(counts)
                .map(|(mass, count)| (mass / count.max(0.5)) as f32)
                .collect(),
            share: (mass.iter().sum::<f64>() / counts.iter().sum::<f64>()) as f32,
            children: node
                .children
                .iter()
                .zip([sides.0, sides.1])
                .map(|(child, side)| Self::of(child, side, counts))
                .collect(),
        }
    }
}

fn total(masses: &[Vec<f64>]) -> Vec<f64> {
    (0..masses[0].len())
        .map(|class| masses.iter().map(|mass| mass[class]).sum())
        .collect()
}
