//! What every step's operator offers.

use std::ops::Range;

use super::conv::Conv;
use super::depthwise::Depthwise;
use super::elementwise::{Dropout, DropoutKeys, Sigmoid};
use super::frame::Frame;
use super::gemm::{Axis, Product};
use super::memory::{Buffer, OperatorScratch, Workspace};
use super::pool::Pool;
use super::program::{Operation, Program, Step};
use super::schedule::Schedule;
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
    pub scratch: &'a mut OperatorScratch,
}

impl Context<'_> {
    pub fn multiply(&mut self, product: Product, values: &mut [f32], rows: Axis) {
        product.write(self.cpu, self.parallel, values, rows, self.scratch);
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
    pub workspace: &'a Workspace,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    /// With whether the input's gradient is wanted.
    Backward(bool),
}

impl Setup<'_> {
    /// The operator of a step, which a plain sum does without, and how to run it.
    pub fn operator(
        &self,
        step: &Step,
        direction: Direction,
    ) -> (Option<Box<dyn Operator>>, Schedule) {
        let (input, output) = (step.input.shape, self.program.maps[step.output].shape);
        let values = input.size() + output.pixels() * self.program.written(step).len();
        let weights = &self.weights[step.weights.clone()];
        let mut schedule = Schedule::by_images(self.images, values, 1);
        let operator: Box<dyn Operator> = match step.operation {
            Operation::Conv(window) => {
                // Enough rows in each product to pay for reading the weights.
                let rows = input.channels.midpoint(output.channels).min(128);
                if Winograd::suits(window, input, output, self.images) {
                    let least = rows.div_ceil(Winograd::tiles(input));
                    schedule = Schedule::of_product(self.images, values, 4 * weights.len(), least);
                    Box::new(Winograd::new(self, [input, output], weights, direction))
                } else {
                    let least = (2 * rows).div_ceil(output.pixels());
                    schedule = Schedule::of_product(self.images, values, weights.len(), least);
                    schedule = schedule.in_bands(window, [input, output], rows / 2);
                    let shapes = [input, output].map(|shape| schedule.band(shape));
                    Box::new(Conv::new(
                        self,
                        window,
                        shapes,
                        weights,
                        (&schedule, direction),
                    ))
                }
            }
            Operation::Depthwise { stride } => Box::new(Depthwise::new(stride, input, output)),
            Operation::MaxPool(window) | Operation::MeanPool(window) => {
                schedule = schedule.in_bands(window, [input, output], 1);
                let pool = if matches!(step.operation, Operation::MaxPool(_)) {
                    Pool::max
                } else {
                    Pool::mean
                };
                Box::new(pool(window, schedule.band(input), schedule.band(output)))
            }
            Operation::Sigmoid => Box::new(Sigmoid(input)),
            Operation::Dropout { rate, index } => match self.dropout.get(index) {
                Some(keys) => Box::new(Dropout::new(input, rate, keys.clone())),
                None => return (None, schedule),
            },
            Operation::Sum { .. } => return (None, schedule),
        };
        (Some(operator), schedule)
    }
}
