//! Hard trees whose outputs add up: one tree, a forest or a boosted sum.

use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::tree::Node;
use super::{Ensemble, SlmParams};
use crate::cost::Cost;
use crate::data::{Features, Inputs, Scaler, softmax};
use crate::dft::Target;
use crate::error::Result;
use crate::random::generator;

/// What is to be predicted.
#[derive(Clone, Copy, Serialize)]
pub(super) enum Goal<'a> {
    /// Each sample's class, and the number of classes.
    Classes(&'a [u32], usize),
    /// Numbers of mean 0 and variance 1.
    Numbers(&'a [f32]),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trees {
    scaler: Scaler,
    outputs: usize,
    /// The factor on each tree's values.
    weight: f32,
    /// Each tree, with the first output that it adds to.
    pub members: Vec<(usize, Node)>,
}

impl Trees {
    pub fn fit(params: &SlmParams, features: &Features, goal: Goal) -> Result<Self> {
        params.check()?;
        let inputs = Inputs::from(features);
        let rows = inputs.rows();
        let outputs = if let Goal::Classes(_, classes) = goal {
            classes
        } else {
            1
        };
        let scaler = Scaler::fit(inputs, &rows);
        let table = Features::new(features.columns(), scaler.apply(inputs, &rows, &[]))?;
        let grow = |target: Target, tree: usize| {
            Node::grow(
                params,
                &table,
                target,
                &rows,
                0,
                generator(params.seed, "tree", tree).random(),
            )
        };
        let (rounds, weight, lambda) = match params.ensemble {
            Ensemble::Tree => (1, 1.0, 0.0),
            Ensemble::Forest { trees } => (trees, 1.0 / trees as f32, 0.0),
            Ensemble::Boost {
                rounds,
                rate,
                lambda,
            } => (rounds, rate, lambda),
        };
        let is_boosted = matches!(params.ensemble, Ensemble::Boost { .. });
        let progress = params
            .progress
            .of_fit(&(params, params.seed, goal), &[inputs])?;
        let (mut file, mut scores) = (progress.stage(), vec![0.0; rows.len() * outputs]);
        let (first, mut members): (usize, Vec<_>) = file.load().unwrap_or_default();
        if is_boosted {
            add(&members, weight, &table, &mut scores);
        }
        crate::threads::on_worker(|| {
            for round in first..rounds {
                let new: Vec<_> = match goal {
                    Goal::Classes(indices, classes) if !is_boosted => {
                        vec![(0, grow(Target::Classes { indices, classes }, round))]
                    }
                    _ => {
                        let trees = slopes(goal, &scores).into_par_iter().enumerate();
                        let of_output =
                            |(output, [gradients, hessians]): (usize, [Vec<f32>; 2])| {
                                let target = Target::Slopes {
                                    gradients: &gradients,
                                    hessians: &hessians,
                                    lambda,
                                };
                                (output, grow(target, round * outputs + output))
                            };
                        trees.map(of_output).collect()
                    }
                };
                if is_boosted {
                    add(&new, weight, &table, &mut scores);
                }
                members.extend(new);
                params.progress.report("SLM trees", round + 1, rounds, "");
                file.keep(&(round + 1, &members))?;
            }
            file.finish(&(rounds, &members))
        })?;
        Ok(Self {
            scaler,
            outputs,
            weight,
            members,
        })
    }

    /// The sums, as `[sample, output]`.
    pub fn predict(&self, features: &Features) -> Result<Vec<f32>> {
        let inputs = Inputs::from(features);
        self.scaler.check(inputs)?;
        let table = Features::new(
            features.columns(),
            self.scaler.apply(inputs, &inputs.rows(), &[]),
        )?;
        let mut scores = vec![0.0; table.rows() * self.outputs];
        add(&self.members, self.weight, &table, &mut scores);
        Ok(scores)
    }

    pub fn cost(&self) -> Cost {
        self.members.iter().map(|member| member.1.cost()).sum()
    }
}

fn add(members: &[(usize, Node)], weight: f32, table: &Features, scores: &mut [f32]) {
    let outputs = (scores.len() / table.rows().max(1)).max(1);
    scores
        .par_chunks_mut(outputs)
        .enumerate()
        .with_min_len(64)
        .for_each(|(row, scores)| {
            for (first, tree) in members {
                let values = tree.predict(table.row(row));
                scores[*first..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(score, value)| *score += weight * value);
            }
        });
}

/// For each output, the loss's first and second derivatives at `scores`: of half the squared error,
/// or of the softmax loss with XGBoost's bound 2p(1 − p) on its curvature.
fn slopes(goal: Goal, scores: &[f32]) -> Vec<[Vec<f32>; 2]> {
    match goal {
        Goal::Numbers(numbers) => {
            vec![[
                scores
                    .iter()
                    .zip(numbers)
                    .map(|(score, number)| score - number)
                    .collect(),
                vec![1.0; numbers.len()],
            ]]
        }
        Goal::Classes(indices, classes) => {
            let mut probabilities = scores.to_vec();
            probabilities.chunks_mut(classes).for_each(softmax);
            let of_class = |class: usize| {
                let samples = probabilities
                    .iter()
                    .skip(class)
                    .step_by(classes)
                    .zip(indices);
                samples
                    .map(|(p, &label)| {
                        (p - f32::from(label as usize == class), 2.0 * p * (1.0 - p))
                    })
                    .unzip()
                    .into()
            };
            (0..classes).map(of_class).collect()
        }
    }
}
