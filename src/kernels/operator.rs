//! What every step's operator offers, and how a batch is shared among threads.

use std::ops::Range;

use rayon::prelude::*;

use super::conv::Conv;
use super::depthwise::Depthwise;
use super::elementwise::{Dropout, DropoutKeys, Sigmoid};
use super::frame::Frame;
use super::gemm::{Axis, Product};
use super::memory::{Buffer, OperatorScratch, Workspace};
use super::pool::Pool;
use super::program::{Operation, Program, Step};
use super::simd::Cpu;
use super::winograd::Winograd;
use crate::data::Shape;

/// The values in a chunk's input and output together. Their copies then fit the L2 cache.
const CHUNK: usize = 48 << 10;
/// Steps on fewer values are not worth waking a thread for.
const PARALLEL_VALUES: usize = 16 << 10;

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
        product.write(
            self.cpu,
            self.parallel,
            values,
            rows,
            &mut self.scratch.packed,
        );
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
                    schedule = Schedule::of_product(
                        self.images,
                        values,
                        4 * weights.len(),
                        rows.div_ceil(Winograd::tiles(input)),
                    );
                    Box::new(Winograd::new(self, [input, output], weights, direction))
                } else {
                    schedule = Schedule::of_product(
                        self.images,
                        values,
                        weights.len(),
                        (2 * rows).div_ceil(output.pixels()),
                    );
                    Box::new(Conv::new(
                        self,
                        window,
                        [input, output],
                        weights,
                        (&schedule, direction),
                    ))
                }
            }
            Operation::Depthwise { stride } => Box::new(Depthwise::new(stride, input, output)),
            Operation::MaxPool(window) => Box::new(Pool::max(window, input, output)),
            Operation::MeanPool(window) => Box::new(Pool::mean(window, input, output)),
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

/// How a batch is cut: into a share for each thread, and each share into chunks.
///
/// The cuts depend only on sizes and the thread count, so sums are always taken in the same order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    images: usize,
    pub share: usize,
    pub chunk: usize,
}

impl Schedule {
    fn by_images(images: usize, values: usize, least: usize) -> Self {
        let threads = rayon::current_num_threads()
            .min(images * values / PARALLEL_VALUES)
            .max(1);
        let share = images.div_ceil(threads);
        let chunks = share.div_ceil((CHUNK / values).max(least));
        Self {
            images,
            share,
            chunk: share.div_ceil(chunks),
        }
    }

    /// Where the weights outweigh a thread's images, threads share the weights instead.
    fn of_product(images: usize, values: usize, weights: usize, least: usize) -> Self {
        let schedule = Self::by_images(images, values, least);
        match weights > CHUNK && weights > schedule.share * values {
            true => Self {
                images,
                share: images,
                chunk: images,
            },
            false => schedule,
        }
    }

    /// Whether one caller takes the whole batch, which leaves the other threads to its operator.
    pub fn is_single(&self) -> bool {
        self.share == self.images
    }

    pub fn shares(&self) -> usize {
        self.images.div_ceil(self.share)
    }

    /// The chunks of a share, each as its images within the share and within the batch.
    pub fn chunks(&self, share: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let (first, chunk) = (share * self.share, self.chunk);
        let len = self.share.min(self.images - first);
        (0..len).step_by(chunk).map(move |start| {
            let end = len.min(start + chunk);
            (start..end, first + start..first + end)
        })
    }
}

/// Calls `work` on the numbered parts of `values`, on all threads if `parallel`.
pub(super) fn for_parts(
    parallel: bool,
    values: &mut [f32],
    len: usize,
    work: impl Fn(usize, &mut [f32]) + Sync,
) {
    if parallel && values.len() >= PARALLEL_VALUES {
        values
            .par_chunks_mut(len)
            .enumerate()
            .for_each(|(index, part)| work(index, part));
    } else {
        values
            .chunks_mut(len)
            .enumerate()
            .for_each(|(index, part)| work(index, part));
    }
}

/// The values of some images of `shape`.
pub(super) fn span(images: &Range<usize>, shape: Shape) -> Range<usize> {
    images.start * shape.size()..images.end * shape.size()
}
