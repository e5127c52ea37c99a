//! The dual problem of two classes, by SMO on one working set after another (Joachims, 1999).
//!
//! With βᵢ = yᵢαᵢ and the errors fᵢ = Σⱼ βⱼKᵢⱼ − yᵢ, the optimum is reached when no sample whose β
//! can fall has a greater error than one whose β can rise.

use rayon::prelude::*;

use super::gram::{BLOCK, Points};
use crate::error::{Error, Result};

/// The samples that join the working set in a round. As many again stay from the round before.
const NEWCOMERS: usize = 256;
/// With at most this many samples, the kernel's matrix is computed once and the problem solved whole.
const WHOLE: usize = 1024;
/// The most rounds, in passes over all samples.
const MAX_PASSES: usize = 500;

pub(super) struct Problem<'a> {
    pub points: &'a Points,
    /// The points before this one have y = 1, and the others y = −1.
    pub positives: usize,
    pub penalty: f64,
    pub gamma: f32,
    pub tolerance: f64,
}

#[derive(Clone, Copy)]
struct Variable {
    beta: f64,
    error: f64,
    lowest: f64,
    highest: f64,
}

impl Variable {
    fn can_rise(&self) -> bool {
        self.beta < self.highest
    }

    fn can_fall(&self) -> bool {
        self.beta > self.lowest
    }
}

impl Problem<'_> {
    /// β and ρ of the decision Σⱼ βⱼK(xⱼ, x) − ρ.
    pub fn solve(&self) -> Result<(Vec<f64>, f64)> {
        let variable = |at| {
            let y = if at < self.positives { 1.0 } else { -1.0 };
            let bound: f64 = y * self.penalty;
            Variable {
                beta: 0.0,
                error: -y,
                lowest: bound.min(0.0),
                highest: bound.max(0.0),
            }
        };
        let mut variables: Vec<_> = (0..self.points.len()).map(variable).collect();
        let mut working = vec![];
        for _ in 0..MAX_PASSES * variables.len().div_ceil(NEWCOMERS) {
            let (_, low, high) = extremes(&variables);
            if high - low < self.tolerance {
                let free = variables.iter().filter(|v| v.can_rise() && v.can_fall());
                let (count, sum) =
                    free.fold((0, 0.0), |(count, sum), v| (count + 1, sum + v.error));
                let rho = if count > 0 {
                    sum / f64::from(count)
                } else {
                    (low + high) / 2.0
                };
                return Ok((variables.iter().map(|v| v.beta).collect(), rho));
            }
            let finest = 0.9 * self.tolerance;
            if variables.len() <= WHOLE {
                optimise(&mut variables, &self.points.gram(self.gamma), finest);
            } else {
                working = next_working_set(&variables, &working);
                self.improve(&mut variables, &working, finest.max(0.1 * (high - low)));
            }
        }
        Err(Error::failed(
            "fitting the SVM",
            "it did not converge; lower the penalty or raise the tolerance",
        ))
    }

    /// Optimises the working set's β, and brings every error up to date.
    fn improve(&self, variables: &mut [Variable], working: &[usize], tolerance: f64) {
        let gram = self.points.select(working).gram(self.gamma);
        let mut local: Vec<_> = working.iter().map(|&at| variables[at]).collect();
        optimise(&mut local, &gram, tolerance);
        let (mut moved, mut steps) = (vec![], vec![]);
        for (&at, new) in working.iter().zip(local) {
            let old = std::mem::replace(&mut variables[at].beta, new.beta);
            if old != new.beta {
                moved.push(at);
                steps.push(new.beta - old);
            }
        }
        if moved.is_empty() {
            return;
        }
        let moved = self.points.select(&moved);
        variables
            .par_chunks_mut(4 * BLOCK)
            .enumerate()
            .for_each(|(block, variables)| {
                let first = block * 4 * BLOCK;
                let kernel = self
                    .points
                    .kernel(first..first + variables.len(), &moved, self.gamma);
                for (variable, row) in variables.iter_mut().zip(kernel.chunks(steps.len())) {
                    variable.error += weighted_sum(row, &steps);
                }
            });
    }
}

/// In eight partial sums, so that it is vectorised.
fn weighted_sum(values: &[f32], weights: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    let (value_blocks, values) = values.as_chunks::<8>();
    let (weight_blocks, weights) = weights.as_chunks::<8>();
    let mut add = |values: &[f32], weights: &[f64]| {
        for ((sum, &value), weight) in sums.iter_mut().zip(values).zip(weights) {
            *sum += f64::from(value) * weight;
        }
    };
    value_blocks
        .iter()
        .zip(weight_blocks)
        .for_each(|(values, weights)| add(values, weights));
    add(values, weights);
    sums.iter().sum()
}

/// The variable of least error that can rise, that error, and the greatest error of one that can fall.
fn extremes(variables: &[Variable]) -> (usize, f64, f64) {
    let (mut first, mut low, mut high) = (0, f64::INFINITY, f64::NEG_INFINITY);
    for (at, variable) in variables.iter().enumerate() {
        if variable.error < low && variable.can_rise() {
            (first, low) = (at, variable.error);
        }
        if variable.error > high && variable.can_fall() {
            high = variable.error;
        }
    }
    (first, low, high)
}

/// The worst violators on both sides, and then the newest of the previous set.
fn next_working_set(variables: &[Variable], previous: &[usize]) -> Vec<usize> {
    let worst = |allowed: fn(&Variable) -> bool, sign: f64| {
        let mut found: Vec<_> = (0..variables.len())
            .filter(|&at| allowed(&variables[at]))
            .collect();
        if found.len() > NEWCOMERS / 2 {
            found.select_nth_unstable_by(NEWCOMERS / 2, |&a, &b| {
                (sign * variables[a].error).total_cmp(&(sign * variables[b].error))
            });
            found.truncate(NEWCOMERS / 2);
        }
        found
    };
    let mut taken = vec![false; variables.len()];
    let mut working = [
        &worst(Variable::can_rise, 1.0),
        &worst(Variable::can_fall, -1.0),
        previous,
    ]
    .concat();
    working.retain(|&at| !std::mem::replace(&mut taken[at], true));
    working.truncate(2 * NEWCOMERS);
    working
}

/// SMO, with the second-order choice of pairs of Fan, Chen and Lin (2005).
fn optimise(variables: &mut [Variable], kernel: &[f32], tolerance: f64) {
    let len = variables.len();
    let row = |at: usize| &kernel[at * len..][..len];
    for _ in 0..100 * len {
        let (rising, low, high) = extremes(variables);
        if high - low < tolerance {
            return;
        }
        let curvature = |at: usize| (2.0 - 2.0 * f64::from(row(rising)[at])).max(1e-12);
        let (mut falling, mut best) = (0, 0.0);
        for (at, variable) in variables.iter().enumerate() {
            let gap = variable.error - low;
            if gap > 0.0 && gap * gap > best * curvature(at) && variable.can_fall() {
                (falling, best) = (at, gap * gap / curvature(at));
            }
        }
        let (up, down) = (variables[rising], variables[falling]);
        let (room_up, room_down) = (up.highest - up.beta, down.beta - down.lowest);
        let step = ((down.error - low) / curvature(falling))
            .min(room_up)
            .min(room_down);
        // A variable that meets its bound must equal it exactly.
        variables[rising].beta = if step == room_up {
            up.highest
        } else {
            up.beta + step
        };
        variables[falling].beta = if step == room_down {
            down.lowest
        } else {
            down.beta - step
        };
        for ((variable, &a), &b) in variables.iter_mut().zip(row(rising)).zip(row(falling)) {
            variable.error += step * (f64::from(a) - f64::from(b));
        }
    }
}
