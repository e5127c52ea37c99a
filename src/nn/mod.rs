//! Networks for every device, and the one loop that trains them.

mod device;
mod history;
mod layer;
mod muon;
mod network;
mod onnx;
mod optimiser;
mod pass;
mod plan;
mod samples;
mod step;
mod stock;
#[cfg(test)]
mod tests;
mod trainer;
mod training;
mod work;

pub use device::Device;
pub use history::{Epoch, History, Score, Stage};
pub use layer::Layer;
pub use training::{Optimiser, Schedule, Training};

pub(crate) use device::{Backend, download};
pub(crate) use network::Network;
pub(crate) use pass::Pass;
pub(crate) use samples::{Batch, Samples, Unlabelled};
pub(crate) use step::Step;
pub(crate) use trainer::{Model, Objective, Outcome, Task};
pub(crate) use work::Work;

use burn::tensor::Tensor;

use crate::cost::Cost;
use crate::data::{Inputs, Predictions, Scaler, Shape, softmax};
use crate::error::Result;

/// The cost of `layers` on one sample of `input`, or why they do not fit it.
pub(crate) fn cost(layers: Vec<Layer>, input: Shape) -> Result<Cost> {
    Ok(plan::Plan::new(layers, input)?.cost)
}

/// What `layers` make of one sample of `input`.
pub(crate) fn output(layers: Vec<Layer>, input: Shape) -> Result<Shape> {
    Ok(plan::Plan::new(layers, input)?.output)
}

/// Standardises `inputs`, passes them to a function a batch at a time, and joins what it gives.
pub(crate) fn infer(
    inputs: Inputs,
    scaler: &Scaler,
    backend: &Backend,
    apply: impl Fn(Tensor<2>) -> Result<Vec<f32>> + Sync,
) -> Result<Vec<f32>> {
    scaler.check(inputs)?;
    let (shape, rows) = (scaler.shape(), inputs.rows());
    let batches = rows.chunks(samples::inference_batch(shape));
    let batches = batches.map(|rows| {
        backend.attended(|| apply(backend.matrix(scaler.apply(inputs, rows, &[]), shape.size())))
    });
    Ok(crate::threads::on_worker(|| batches.collect::<Result<Vec<_>>>())?.concat())
}

/// [`infer`] with a function that gives logits.
pub(crate) fn classify(
    inputs: Inputs,
    scaler: &Scaler,
    backend: &Backend,
    names: &[String],
    logits: impl Fn(Tensor<2>) -> Result<Vec<f32>> + Sync,
) -> Result<Predictions> {
    let mut values = infer(inputs, scaler, backend, logits)?;
    values.chunks_mut(names.len()).for_each(softmax);
    Predictions::new(values, names)
}
