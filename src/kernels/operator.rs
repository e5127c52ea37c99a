//! What every step's operator offers.

use std::ops::Range;

use super::conv::Conv;
use super::depthwise::Depthwise;
use super::elementwise::{Dropout, DropoutKeys, Sigmoid};
use super::epilogue::Epilogue;
use super::frame::Frame;
use super::gemm::{Axis, Product};
use super::memory::{Buffer, OperatorScratch, Workspace};
use super::narrow::Narrow;
use super::panels::{PanelProduct, packed_len};
use super::pool::Pool;
use super::program::{Operation, Program, Step};
use super::schedule::{Schedule, least_rows};
use super::simd::Cpu;
use super::winograd::Winograd;

/// Computes one step on a chunk of images. The input is in [`Self::frame`]; the output is tight.
pub(super) trait Operator: Send + Sync {
    fn frame(&self) -> Frame;

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]);

    fn backward(
        &self,
        context: &mut Context,
        input: &[f32],
        output_gradient: &[f32],
        to: Gradients,
    );

    /// Whether `backward` looks at the input.
    fn needs_input(&self) -> bool {
        true
    }

    /// The length of [`Gradients::weights`], if the operator gathers them in a form of its own.
    fn gathered(&self) -> Option<usize> {
        None
    }

    /// Turns that form into the gradient of the weights.
    fn finish(&self, _: Cpu, _gathered: &[f32], _gradient: &mut [f32]) {}

    /// `[count, k, n]`: the k×n matrices of weights that `forward` multiplies by.
    fn factors(&self) -> [usize; 3] {
        [0; 3]
    }

    /// Writes those matrices as panels, for inference.
    fn pack(&self, _: &Setup, _weights: &[f32], _panels: &mut [f32]) {}

    /// Gives up the buffer that holds the operator's rearranged weights.
    fn release(&mut self) -> Buffer {
        Buffer::default()
    }
}

/// What an operator's backward pass writes.
pub(super) struct Gradients<'a> {
    /// In the operator's frame, if it is wanted. To be overwritten.
    pub input: Option<&'a mut [f32]>,
    pub weights: &'a mut [f32],
    /// Whether an earlier chunk has written `weights`.
    pub add: bool,
}

/// What an operator has at hand for one chunk.
pub(super) struct Context<'a> {
    pub cpu: Cpu,
    /// Whether the operator has all threads to itself.
    pub parallel: bool,
    /// The chunk's place in the batch.
    pub images: Range<usize>,
    pub weights: &'a [f32],
    /// In inference, what [`Operator::pack`] wrote.
    pub panels: Option<&'a [f32]>,
    /// In inference, what a convolution does to its results.
    pub epilogue: Option<Epilogue<'a>>,
    pub scratch: &'a mut OperatorScratch,
}

impl Context<'_> {
    pub fn multiply(&mut self, product: Product, values: &mut [f32], rows: Axis) {
        product.write(self.cpu, self.parallel, values, rows, self.scratch);
    }

    /// The same, where the right matrix is the operator's factor of this number.
    pub fn weigh(
        &mut self,
        product: Product,
        factor: usize,
        values: &mut [f32],
        rows: Axis,
        epilogue: Option<Epilogue>,
    ) {
        let Some(panels) = self.panels else {
            return self.multiply(product, values, rows);
        };
        let Product {
            left, size, add, ..
        } = product;
        let panels = &panels[factor * packed_len(size[1], size[2])..];
        PanelProduct {
            left,
            panels,
            size,
            add,
            epilogue,
        }
        .write(self, values, rows);
    }
}

/// What operators are built from.
#[derive(Clone, Copy)]
pub(super) struct Setup<'a> {
    pub cpu: Cpu,
    pub program: &'a Program,
    pub weights: &'a [f32],
    /// One for each dropout layer in training, and none in inference.
    pub dropout: &'a [DropoutKeys],
    pub images: usize,
    pub threads: usize,
    pub workspace: &'a Workspace,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Inference,
    Forward,
    /// With whether the input's gradient is wanted.
    Backward(bool),
}

impl Setup<'_> {
    /// Gives an operator's buffer back to the workspace.
    pub fn release(&self, operator: Option<Box<dyn Operator>>) {
        if let Some(mut operator) = operator {
            self.workspace.give(operator.release());
        }
    }

    /// The operator of a step, which a plain sum does without, and how to run it.
    pub fn operator(
        &self,
        step: &Step,
        direction: Direction,
    ) -> (Option<Box<dyn Operator>>, Schedule) {
        let (input, output) = (step.input.shape, self.program.maps[step.output].shape);
        let values = input.size() + output.pixels() * self.program.written(step).len();
        let weights = &self.weights[step.weights.clone()];
        let (batch, shapes) = ([self.images, self.threads], [input, output]);
        let shared = |schedule: Schedule, stride, work, least| match direction {
            Direction::Inference => schedule.in_shared_bands(stride, shapes, work, least),
            _ => schedule,
        };
        // Moving a value costs about as much as this many multiplications.
        let moving = 8 * values;
        let mut schedule = Schedule::by_images(batch, values, 1);
        let operator: Box<dyn Operator> = match step.operation {
            Operation::Conv(window) => {
                // Enough rows in each product to pay for reading the weights.
                let rows = input.channels.midpoint(output.channels).min(128);
                let work = output.pixels() * weights.len();
                if Winograd::suits(window, input, output, self.images) {
                    let least = rows.div_ceil(Winograd::tiles(input));
                    let filters = 4 * weights.len();
                    schedule = Schedule::of_product(batch, values, filters, least);
                    schedule = shared(schedule, 1, work, [4, 16 * least_rows(filters)]);
                    let shapes = shapes.map(|shape| schedule.band(shape));
                    Box::new(Winograd::new(self, shapes, weights, direction))
                } else {
                    let least = (2 * rows).div_ceil(output.pixels());
                    schedule = Schedule::of_product(batch, values, weights.len(), least);
                    schedule = shared(
                        schedule,
                        window.stride,
                        work,
                        [1, least_rows(weights.len())],
                    );
                    schedule = schedule.in_bands(window, shapes, rows / 2);
                    let shapes = shapes.map(|shape| schedule.band(shape));
                    match (direction == Direction::Inference)
                        .then(|| Narrow::new(window, shapes, schedule.chunk))
                    {
                        Some(Some(narrow)) => Box::new(narrow),
                        _ => Box::new(Conv::new(
                            self,
                            window,
                            shapes,
                            weights,
                            (&schedule, direction),
                        )),
                    }
                }
            }
            Operation::Depthwise { stride } => Box::new(Depthwise::new(stride, input, output)),
            Operation::MaxPool(window) | Operation::MeanPool(window) => {
                schedule =
                    shared(schedule, window.stride, moving, [1, 1]).in_bands(window, shapes, 1);
                let pool = if matches!(step.operation, Operation::MaxPool(_)) {
                    Pool::max
                } else {
                    Pool::mean
                };
                Box::new(pool(window, schedule.band(input), schedule.band(output)))
            }
            Operation::Sigmoid => Box::new(Sigmoid(input)),
            Operation::Dropout { rate, index } => {
                Box::new(Dropout::new(input, rate, self.dropout[index].clone()))
            }
            Operation::Sum { .. } => return (None, shared(schedule, 1, moving, [1, 1])),
        };
        (Some(operator), schedule)
    }
}
