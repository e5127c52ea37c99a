//! The optimisers' steps, each in one pass over a network's weights.

use rayon::prelude::*;

use super::simd::{Cpu, kernel};

const PART: usize = 1 << 15;

/// One step of an optimiser, with its schedule applied.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Update {
    /// `m ← β₁m + (1−β₁)g`, `v ← β₂v + (1−β₂)g²`, `w ← shrink·w − rate·m/(√v + ε)`, where
    /// `g` is the gradient plus `decay·w`.
    Adam {
        rate: f32,
        betas: [f32; 2],
        epsilon: f32,
        decay: f32,
        shrink: f32,
    },
    /// `m ← momentum·m + g`, `w ← w − rate·m`, or with Nesterov `w − rate·(g + momentum·m)`.
    Sgd {
        rate: f32,
        momentum: f32,
        nesterov: bool,
        decay: f32,
    },
}

/// Applies an update. `moments` holds m and, for Adam, v.
pub(super) fn apply(
    cpu: Cpu,
    update: Update,
    weights: &mut [f32],
    gradient: &[f32],
    moments: Vec<&mut [f32]>,
) {
    let mut moments: Vec<_> = moments
        .into_iter()
        .map(|moment| moment.chunks_mut(PART))
        .collect();
    let mut next = |index: usize| {
        moments
            .get_mut(index)
            .and_then(Iterator::next)
            .unwrap_or_default()
    };
    let parts: Vec<_> = weights
        .chunks_mut(PART)
        .map(|weights| (weights, next(0), next(1)))
        .collect();
    (parts.into_par_iter().zip(gradient.par_chunks(PART))).for_each(
        |((weights, first, second), gradient)| step(cpu, update, weights, gradient, first, second),
    );
}

/// A moment whose gradient stays 0 would decay into subnormal numbers, which are very slow.
#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}

kernel! {
    fn step<S>(_simd, update: Update, weights: &mut [f32], gradient: &[f32], first: &mut [f32], second: &mut [f32]) {
        let values = weights.iter_mut().zip(gradient).zip(first);
        match update {
            Update::Adam { rate, betas, epsilon, decay, shrink } => {
                for (((weight, gradient), mean), square) in values.zip(second) {
                    let gradient = gradient + decay * *weight;
                    *mean = flush(betas[0] * *mean + (1.0 - betas[0]) * gradient);
                    *square = flush(betas[1] * *square + (1.0 - betas[1]) * gradient * gradient);
                    *weight = flush(shrink * *weight - rate * *mean / (square.sqrt() + epsilon));
                }
            }
            Update::Sgd { rate, momentum, nesterov, decay } => {
                for ((weight, gradient), velocity) in values {
                    let gradient = gradient + decay * *weight;
                    *velocity = flush(momentum * *velocity + gradient);
                    *weight -= rate * if nesterov { gradient + momentum * *velocity } else { *velocity };
                }
            }
        }
    }
}
