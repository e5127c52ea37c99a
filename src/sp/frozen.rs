//! What the frozen part of a growing tree says about each sample, kept so that it runs only once.

use burn::tensor::{Int, Tensor};

use super::TreeLoss;
use super::node::Node;
use crate::error::Result;
use crate::nn::{Batch, Outcome, Pass, Samples, download};

/// Each leaf's log path probability and fit, as `[sample, leaf]`.
#[derive(Clone)]
pub(super) struct Scores {
    reach: Tensor<2>,
    fit: Tensor<2>,
}

/// The [`Scores`] of a set of samples, as they are without augmentation.
pub(super) struct Ledger<'a> {
    pub samples: &'a Samples<'a>,
    smoothing: f32,
    scores: Scores,
}

/// A leaf's place in the frozen tree, as `[sample, 1]` each.
#[derive(Clone)]
pub(super) struct Surroundings {
    reach: Tensor<2>,
    /// The other leaves' part of the log-likelihood, if there are any.
    others: Option<Tensor<2>>,
}

impl Scores {
    pub fn of(subtree: &Node, input: Tensor<2>, targets: &Tensor<2>) -> Self {
        let leaves = subtree.leaves(&mut Pass::inference(), input);
        Self {
            fit: leaves.fit(targets),
            reach: leaves.reach,
        }
    }

    pub fn around(&self, leaf: usize, loss: TreeLoss) -> Surroundings {
        let others = |scores| replace_column(scores, leaf, None);
        let others = (self.reach.dims()[1] > 1)
            .then(|| loss.total(others(&self.reach), others(&self.fit), None));
        Surroundings {
            reach: self.reach.clone().narrow(1, leaf, 1),
            others,
        }
    }
}

impl<'a> Ledger<'a> {
    /// The ledger of a tree of one leaf that is still to be [replaced](Self::replace).
    pub fn new(samples: &'a Samples<'a>, smoothing: f32) -> Self {
        let zeros = Tensor::zeros([samples.rows.len(), 1], &samples.backend.burn);
        Self {
            samples,
            smoothing,
            scores: Scores {
                reach: zeros.clone(),
                fit: zeros,
            },
        }
    }

    /// Puts the leaves of a subtree, which reads what `input` gives, in the place of a leaf.
    pub fn replace(&mut self, leaf: usize, subtree: &Node, input: impl Fn(Tensor<2>) -> Tensor<2>) {
        let parts = self
            .samples
            .batches(self.smoothing)
            .map(|batch| Scores::of(subtree, input(batch.inputs), &batch.targets));
        let (reach, fit): (Vec<_>, Vec<_>) = parts.map(|part| (part.reach, part.fit)).unzip();
        let reach = Tensor::cat(reach, 0) + self.scores.reach.clone().narrow(1, leaf, 1);
        self.scores = Scores {
            reach: replace_column(&self.scores.reach, leaf, Some(reach)),
            fit: replace_column(&self.scores.fit, leaf, Some(Tensor::cat(fit, 0))),
        };
    }

    pub fn around(&self, leaf: usize, loss: TreeLoss) -> Surroundings {
        self.scores.around(leaf, loss)
    }

    /// Each sample's probability of reaching a leaf.
    pub fn reach(&self, leaf: usize) -> Result<Vec<f32>> {
        download(self.scores.reach.clone().narrow(1, leaf, 1).exp())
    }

    /// The tree's mean loss.
    pub fn loss(&self, loss: TreeLoss) -> Result<f32> {
        let totals =
            download(loss.total(self.scores.reach.clone(), self.scores.fit.clone(), None))?;
        Ok((-totals.iter().copied().map(f64::from).sum::<f64>() / totals.len() as f64) as f32)
    }

    /// What `input` makes of every sample.
    pub fn compute(&self, input: impl Fn(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        Tensor::cat(
            self.samples
                .batches(0.0)
                .map(|batch| input(batch.inputs))
                .collect(),
            0,
        )
    }

    /// Where a batch's samples are in this ledger.
    pub fn places(&self, batch: &Batch) -> Tensor<1, Int> {
        let places = batch
            .rows
            .iter()
            .map(|row| self.samples.rows.partition_point(|other| other < row));
        self.samples.backend.integers(places)
    }
}

impl Surroundings {
    pub fn select(&self, places: &Tensor<1, Int>) -> Self {
        let select = |column: &Tensor<2>| column.clone().select(0, places.clone());
        Self {
            reach: select(&self.reach),
            others: self.others.as_ref().map(select),
        }
    }
    /// The whole tree's loss with `candidate` in the leaf's place. Only the candidate learns.
    pub fn outcome(
        self,
        candidate: &Node,
        loss: TreeLoss,
        pass: &mut Pass,
        input: Tensor<2>,
        targets: &Tensor<2>,
    ) -> Outcome {
        let leaves = candidate.leaves(pass, input);
        let fit = leaves.fit(targets);
        Outcome {
            losses: -loss.total(leaves.reach + self.reach, fit, self.others),
            scores: None,
        }
    }
}

fn replace_column(matrix: &Tensor<2>, column: usize, new: Option<Tensor<2>>) -> Tensor<2> {
    let part = |first, len| (len > 0).then(|| matrix.clone().narrow(1, first, len));
    let parts = [
        part(0, column),
        new,
        part(column + 1, matrix.dims()[1] - column - 1),
    ];
    Tensor::cat(parts.into_iter().flatten().collect(), 1)
}
