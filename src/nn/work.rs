//! A model of a network's time and memory, from the sizes of its layers.
//!
//! Its times are those of two AVX-512 cores of an AMD Zen 5, fitted to `benches/networks.rs`.

use super::muon::Kernel;
use super::plan::Plan;
use super::{Layer, Optimiser, Training};
use crate::data::Shape;
use crate::error::Result;
use crate::kernels::{Operation, Step};

/// Nanoseconds in training: for a multiply-accumulate, for one in a wide 3×3 layer, and for a value in a map.
const MAC: f64 = 0.012;
const WINOGRAD_MAC: f64 = 0.0065;
const VALUE: f64 = 0.8;
/// Nanoseconds of each training step: for a weight, and for a step of the program.
const WEIGHT: f64 = 1.2;
const OPERATION: f64 = 12e3;
/// Nanoseconds for a multiply-accumulate of Muon's. This one is a guess.
const MUON_MAC: f64 = 0.02;
/// The share of a training pass that inference takes.
const INFERENCE: f64 = 0.3;

/// What one or more networks ask of a machine.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    /// The seconds for one sample in training, and those of each step whatever its batch.
    sample: f64,
    step: f64,
    /// The seconds that Muon adds to a step.
    muon: f64,
    values: f64,
    weights: f64,
}

impl Work {
    /// The work of `layers`, and the size of their output.
    pub fn of(layers: Vec<Layer>, input: Shape) -> Result<(Self, Shape)> {
        let Plan {
            program,
            kernels,
            cost,
            output,
            ..
        } = Plan::new(layers, input)?;
        let products = |step: &Step| {
            let (input, output) = (step.input.shape, program.maps[step.output].shape);
            let rate = match step.operation {
                Operation::Conv(window)
                    if (window.height, window.stride) == (3, 1)
                        && input.channels.min(input.pixels()) >= 16 =>
                {
                    WINOGRAD_MAC
                }
                _ => MAC,
            };
            // Vectors hold 16 channels, however few there are.
            rate * (step.weights.len() / output.channels
                * output.channels.next_multiple_of(16)
                * output.pixels()) as f64
        };
        let products = program.steps.iter().map(products).sum::<f64>();
        let weights = cost.params as f64;
        let touched = program
            .steps
            .iter()
            .map(|step| step.input.shape.size())
            .sum::<usize>() as f64;
        let work = Self {
            sample: 1e-9 * (products + VALUE * touched),
            step: 1e-9 * (WEIGHT * weights + OPERATION * program.steps.len() as f64),
            muon: 1e-9 * MUON_MAC * kernels.iter().map(Kernel::macs).sum::<usize>() as f64,
            values: program
                .maps
                .iter()
                .map(|map| map.shape.size())
                .sum::<usize>() as f64,
            weights,
        };
        Ok((work, output))
    }

    /// This work and `count` times another.
    pub fn plus(self, count: f64, other: Self) -> Self {
        Self {
            sample: self.sample + count * other.sample,
            step: self.step + count * other.step,
            muon: self.muon + count * other.muon,
            values: self.values + count * other.values,
            weights: self.weights + count * other.weights,
        }
    }

    /// The seconds of a whole training, in which each sample brings `passes` through the networks.
    pub fn training(self, training: &Training, samples: f64, passes: f64) -> f64 {
        let batches = (samples / training.batch as f64).ceil().max(1.0);
        let steps = (batches * training.epochs as f64).min(
            training
                .max_steps
                .map_or(f64::INFINITY, |steps| steps as f64),
        );
        let muon = if training.optimiser == Optimiser::Muon {
            self.muon
        } else {
            0.0
        };
        steps * (self.step + muon + passes * self.sample * samples / batches)
    }

    pub fn inference(self, samples: f64) -> f64 {
        INFERENCE * self.sample * samples
    }

    /// Maps for a batch, and weights with their gradient, their moments and a checkpoint of them.
    pub fn bytes(self, batch: f64) -> f64 {
        5.0 * self.values * batch + 40.0 * self.weights
    }
}
