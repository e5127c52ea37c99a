//! One step of the training loop, as a method sees it.

use std::sync::Arc;

use burn::tensor::Tensor;
use rand::SeedableRng;

use super::optimiser::Memory;
use super::{Network, Pass, Schedule, Training};
use crate::kernels::Workspace;
use crate::random::Generator;

/// The means to run networks in training and to change them.
pub(crate) struct Step<'a> {
    /// Counted from 0, of `steps` in all.
    pub number: usize,
    pub steps: usize,
    pub training: &'a Training,
    /// All of this step's random choices.
    pub generator: Generator,
    pub(super) epoch: usize,
    pub(super) workspace: &'a Arc<Workspace>,
    /// One for each of the model's networks.
    pub(super) memories: &'a mut [Memory],
}

impl Step<'_> {
    pub fn pass(&mut self) -> Pass {
        Pass::training(Generator::from_rng(&mut self.generator), self.workspace)
    }

    /// The learning rate that a schedule gives now.
    pub fn rate(&self, schedule: &Schedule) -> f32 {
        self.training.rate * schedule.factor(self.number, self.steps, self.epoch)
    }

    /// Moves the networks that ran in `pass` down the gradient of `loss`, and returns its value.
    /// They are the model's networks from its `first` on.
    pub fn descend(
        &mut self,
        networks: Vec<&mut Network>,
        first: usize,
        mut pass: Pass,
        loss: Tensor<1>,
        rate: f32,
    ) -> Tensor<1> {
        let (mut gradients, loss) = (loss.backward(), loss.inner());
        for (network, memory) in networks.into_iter().zip(&mut self.memories[first..]) {
            if let Some(lesson) = pass.lesson(network, &mut gradients) {
                memory.step(network, lesson, self.training, rate, self.workspace);
            }
        }
        loss
    }
}
