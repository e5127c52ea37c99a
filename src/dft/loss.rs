//! The losses by which a cut is judged.
//!
//! A cut with an empty side scores as no cut at all, so a constant column gets the loss of the
//! whole set.

use super::splits::{Cut, Splits, best_cuts};
use crate::data::{Features, members};

/// What a table's rows are to tell.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// The loss is the DFT's: (N_L·H_L + N_R·H_R)/N, with H the entropy of a side's labels in bits.
    Classes { indices: &'a [u32], classes: usize },
    /// The loss is second-order boosting's: −Σ G²/(H + λ)/N over the sides. With unit Hessians and
    /// λ = 0, it is the change in the mean squared error.
    Slopes {
        gradients: &'a [f32],
        hessians: &'a [f32],
        lambda: f32,
    },
}

impl Target<'_> {
    /// Each column's best cut.
    pub fn cuts(self, table: &Features, bins: usize) -> Vec<Cut> {
        match self {
            Self::Classes { indices, classes } => {
                entropy_cuts(table, &members(indices, classes), bins)
            }
            Self::Slopes {
                gradients,
                hessians,
                lambda,
            } => {
                let rows = Vec::from_iter(0..gradients.len());
                let all = (sum(gradients), sum(hessians));
                best_cuts(table, bins, |splits| {
                    let sums =
                        |values: &[f32]| splits.right_sums(&rows, |row| values[row]).into_iter();
                    let loss = |(g, h)| {
                        -(gain(g, h, lambda) + gain(all.0 - g, all.1 - h, lambda))
                            / rows.len() as f64
                    };
                    sums(gradients).zip(sums(hessians)).map(loss).collect()
                })
            }
        }
    }

    /// The loss with no cut.
    pub fn loss(self) -> f64 {
        match self {
            Self::Classes { indices, classes } => {
                let by_class: f64 = members(indices, classes)
                    .iter()
                    .map(|rows| n_log_n(rows.len()))
                    .sum();
                (n_log_n(indices.len()) - by_class) / indices.len() as f64
            }
            Self::Slopes {
                gradients,
                hessians,
                lambda,
            } => -gain(sum(gradients), sum(hessians), lambda) / gradients.len() as f64,
        }
    }

    /// The best constant prediction: the class frequencies, or −G/(H + λ).
    pub fn value(self) -> Vec<f32> {
        match self {
            Self::Classes { indices, classes } => members(indices, classes)
                .iter()
                .map(|rows| rows.len() as f32 / indices.len() as f32)
                .collect(),
            Self::Slopes {
                gradients,
                hessians,
                lambda,
            } => vec![(-sum(gradients) / (sum(hessians) + f64::from(lambda))) as f32],
        }
    }

    /// The target of some rows, held in one of the two buffers.
    pub fn select<'b>(
        self,
        rows: &[usize],
        labels: &'b mut Vec<u32>,
        slopes: &'b mut [Vec<f32>; 2],
    ) -> Target<'b> {
        match self {
            Self::Classes { indices, classes } => {
                *labels = rows.iter().map(|&row| indices[row]).collect();
                Target::Classes {
                    indices: labels,
                    classes,
                }
            }
            Self::Slopes {
                gradients,
                hessians,
                lambda,
            } => {
                *slopes = [gradients, hessians]
                    .map(|values| rows.iter().map(|&row| values[row]).collect());
                Target::Slopes {
                    gradients: &slopes[0],
                    hessians: &slopes[1],
                    lambda,
                }
            }
        }
    }
}

/// N·H = N log N − Σₖ nₖ log nₖ, so the classes can be counted one after another.
fn entropy_cuts(table: &Features, classes: &[Vec<usize>], bins: usize) -> Vec<Cut> {
    let total = table.rows();
    let n_log_n: Vec<f64> = (0..=total).map(n_log_n).collect();
    let both_sides = |all: usize, right: usize| n_log_n[all - right] + n_log_n[right];
    let losses = |splits: &Splits| {
        let mut sums = vec![(0, 0.0); splits.len()];
        for rows in classes.iter().filter(|rows| !rows.is_empty()) {
            for ((right, by_class), count) in sums.iter_mut().zip(splits.right_sums(rows, |_| 1.0))
            {
                *right += count as usize;
                *by_class += both_sides(rows.len(), count as usize);
            }
        }
        sums.into_iter()
            .map(|(right, by_class)| (both_sides(total, right) - by_class) / total as f64)
            .collect()
    };
    best_cuts(table, bins, losses)
}

fn n_log_n(n: usize) -> f64 {
    n as f64 * (n.max(1) as f64).log2()
}

/// G²/(H + λ). An empty side's G is only rounding, which the floor keeps small.
fn gain(gradient: f64, hessian: f64, lambda: f32) -> f64 {
    gradient * gradient / (hessian + f64::from(lambda)).max(1e-3)
}

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}
