//! One optimiser step on one network.

use std::ops::Range;

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::device::{Backend, stored};
use super::muon::Kernel;
use super::pass::Lesson;
use super::{Network, Optimiser, Training};
use crate::kernels::{self, Update, Workspace};

const BETAS: [f32; 2] = [0.9, 0.999];

#[derive(Clone, Serialize, Deserialize)]
struct Moment(#[serde(with = "stored")] Tensor<1>);

/// What an optimiser remembers about one network.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    steps: usize,
    moments: Vec<Moment>,
}

impl Memory {
    /// Changes the network's weights and running statistics. `rate` is the scheduled one.
    pub fn step(
        &mut self,
        network: &mut Network,
        lesson: Lesson,
        training: &Training,
        rate: f32,
        workspace: &Workspace,
    ) {
        self.steps += 1;
        let update = self.update(training, rate);
        let Backend { burn, kernels } = network.backend.clone();
        let count = if matches!(update, Update::Adam { .. }) {
            2
        } else {
            1
        };
        self.moments
            .resize_with(count, || Moment(lesson.gradient.zeros_like()));
        let turned = match (training.optimiser, update) {
            (Optimiser::Muon, Update::Adam { shrink, .. }) if lesson.has_run => {
                self.muon(network, &lesson.gradient, shrink, rate)
            }
            _ => vec![],
        };
        network.change_weights(|weights| {
            let moments = self
                .moments
                .drain(..)
                .map(|moment| moment.0.to_device(&burn));
            let state = std::iter::once(weights).chain(moments).collect();
            let mut state = match kernels {
                Some(cpu) => kernels::update(cpu, update, state, lesson.gradient, workspace),
                None => stock_update(update, state, lesson.gradient),
            };
            self.moments.extend(state.drain(1..).map(Moment));
            let assign =
                |weights: Tensor<1>, (range, kernel)| weights.slice_assign([range], kernel);
            turned.into_iter().fold(state.remove(0), assign)
        });
        // The first batches are averaged evenly, so that a short run keeps nothing of the initial values.
        let share = training.norm_momentum.max(1.0 / self.steps as f32);
        let pair = network.statistics.take().zip(lesson.statistics);
        network.statistics = pair.map(|(running, batch)| running * (1.0 - share) + batch * share);
    }

    /// Each convolution's next weights, which take the place of AdamW's.
    fn muon(
        &self,
        network: &Network,
        gradient: &Tensor<1>,
        shrink: f32,
        rate: f32,
    ) -> Vec<(Range<usize>, Tensor<1>)> {
        let weights = network.weights();
        let mean = self.moments[0].0.clone().to_device(&network.backend.burn);
        // Nesterov's momentum takes this gradient into the running mean twice.
        let kept = BETAS[0] * BETAS[0];
        let next = |kernel: &Kernel| {
            let step = kernel.step(kernel.of(&mean) * kept + kernel.of(gradient) * (1.0 - kept));
            (
                kernel.range.clone(),
                kernel.of(&weights) * shrink - step * rate,
            )
        };
        network.plan.kernels.iter().map(next).collect()
    }

    fn update(&self, training: &Training, rate: f32) -> Update {
        let decay = training.weight_decay;
        let adam = |decay, shrink| {
            // Adam's correction for moments that start at 0, folded into the rate and ε.
            let [first, second] = BETAS.map(|beta: f32| 1.0 - beta.powf(self.steps as f32));
            Update::Adam {
                rate: rate * second.sqrt() / first,
                betas: BETAS,
                epsilon: 1e-8 * second.sqrt(),
                decay,
                shrink,
            }
        };
        match training.optimiser {
            Optimiser::Adam => adam(decay, 1.0),
            Optimiser::AdamW | Optimiser::Muon => adam(0.0, 1.0 - rate * decay),
            Optimiser::Sgd { momentum, nesterov } => Update::Sgd {
                rate,
                momentum,
                nesterov,
                decay,
            },
        }
    }
}

/// [`Update`] on `[weights, moments..]`, in burn's stock operations.
fn stock_update(update: Update, mut state: Vec<Tensor<1>>, gradient: Tensor<1>) -> Vec<Tensor<1>> {
    let (weights, first) = (state.remove(0), state.remove(0));
    match update {
        Update::Adam {
            rate,
            betas,
            epsilon,
            decay,
            shrink,
        } => {
            let gradient = gradient + weights.clone() * decay;
            let mean = first * betas[0] + gradient.clone() * (1.0 - betas[0]);
            let square =
                state.remove(0) * betas[1] + gradient.clone() * gradient * (1.0 - betas[1]);
            vec![
                weights * shrink - mean.clone() * rate / (square.clone().sqrt() + epsilon),
                mean,
                square,
            ]
        }
        Update::Sgd {
            rate,
            momentum,
            nesterov,
            decay,
        } => {
            let gradient = gradient + weights.clone() * decay;
            let velocity = first * momentum + gradient.clone();
            let direction = if nesterov {
                gradient + velocity.clone() * momentum
            } else {
                velocity.clone()
            };
            vec![weights - direction * rate, velocity]
        }
    }
}
