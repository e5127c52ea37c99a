//! Networks for every device, and the one loop that trains them.

mod device;
mod history;
mod layer;
mod network;
mod optimiser;
mod pass;
mod plan;
mod samples;
mod stock;
#[cfg(test)]
mod tests;
mod trainer;
mod training;

pub use device::Device;
pub use history::{Epoch, History, Score, Stage};
pub use layer::Layer;
pub use training::{Optimiser, Schedule, Training};

pub(crate) use device::{Backend, download};
pub(crate) use network::Network;
pub(crate) use pass::Pass;
pub(crate) use samples::{Batch, Samples};
pub(crate) use trainer::{Model, Objective, Outcome, Task};

use burn::tensor::Tensor;

use crate::cost::Cost;
use crate::data::{Inputs, Predictions, Scaler, Shape};
use crate::error::{Result, ensure_equal};

/// The cost of `layers` on one sample of `input`, or why they do not fit it.
pub(crate) fn cost(layers: Vec<Layer>, input: Shape) -> Result<Cost> {
    Ok(plan::Plan::new(layers, input)?.cost)
}

/// Standardises `inputs` and passes them, a batch at a time, to a function that gives their logits.
pub(crate) fn classify(
    inputs: Inputs,
    scaler: &Scaler,
    backend: &Backend,
    names: &[String],
    logits: impl Fn(Tensor<2>) -> Result<Vec<f32>> + Sync,
) -> Result<Predictions> {
    let shape = scaler.shape();
    ensure_equal("size of a sample", shape, inputs.shape())?;
    let rows = Vec::from_iter(0..inputs.len());
    let batches = rows.chunks(samples::inference_batch(shape));
    let batches = batches.map(|rows| {
        backend.attended(|| logits(backend.matrix(scaler.apply(inputs, rows, &[]), shape.size())))
    });
    let mut values = crate::threads::on_worker(|| batches.collect::<Result<Vec<_>>>())?.concat();
    for row in values.chunks_mut(names.len()) {
        let largest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        row.iter_mut()
            .for_each(|value| *value = (*value - largest).exp());
        let sum: f32 = row.iter().sum();
        row.iter_mut().for_each(|value| *value /= sum);
    }
    Predictions::new(values, names)
}
