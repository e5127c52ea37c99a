//! 3×3 convolution by Winograd's F(4×4, 3×3), which needs a quarter of the multiplications.
//!
//! A 4×4 output tile is `Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A`.
//! Summed over channels, the ⊙ becomes 36 matrix products. The backward pass is the adjoint of each
//! of these linear maps, in reverse order.

use rayon::prelude::*;

use super::conv::transpose_matrix;
use super::frame::Frame;
use super::gemm::{Axis, Product};
use super::memory::{Buffer, OperatorScratch};
use super::operator::{Context, Direction, Gradients, Operator, Setup};
use super::panels::{pack_panels, packed_len};
use super::program::Window;
use super::schedule::for_parts;
use super::simd::Cpu;
use super::winograd_transforms::{
    POINTS, Tiles, Transform, filter_backward, filter_forward, input_backward, input_forward,
    output_backward, output_finished, output_forward,
};
use crate::data::Shape;

pub(super) struct Winograd {
    input: Frame,
    output: Frame,
    /// A row for each input channel going forward, and for each output channel going backward.
    /// Empty in inference, which has panels instead.
    filters: Buffer,
}

impl Winograd {
    /// The tiles in one image.
    pub fn tiles(shape: Shape) -> usize {
        shape.height.div_ceil(4) * shape.width.div_ceil(4)
    }

    /// Whether the saved multiplications pay for the transforms and the fourfold weights.
    pub fn suits(window: Window, input: Shape, output: Shape, images: usize) -> bool {
        window == Window::square(3, 1, 1)
            && input.channels.min(output.channels) >= 8
            && 2 * input.pixels() > 16 * Self::tiles(input)
            && images * Self::tiles(input) >= 16
    }

    pub fn new(
        setup: &Setup,
        [input, output]: [Shape; 2],
        weights: &[f32],
        direction: Direction,
    ) -> Self {
        let outer = Shape::new(
            input.height.next_multiple_of(4) + 2,
            input.width.next_multiple_of(4) + 2,
            input.channels,
        );
        let filters = match direction {
            Direction::Forward => filters(setup, weights, input.channels, output.channels),
            Direction::Inference | Direction::Backward(false) => Buffer::default(),
            Direction::Backward(true) => {
                let mut transposed = setup.workspace.take(weights.len());
                let tap = weights.len() / 9;
                for_parts(
                    weights.len() > 1 << 16,
                    &mut transposed,
                    tap,
                    |index, to| {
                        transpose_matrix(
                            setup.cpu,
                            &weights[index * tap..][..tap],
                            output.channels,
                            to,
                        );
                    },
                );
                let filters = filters(setup, &transposed, output.channels, input.channels);
                setup.workspace.give(transposed);
                filters
            }
        };
        Self {
            input: Frame {
                outer,
                ..Frame::padded(input, 1)
            },
            output: Frame::tight(output),
            filters,
        }
    }

    fn layouts(&self) -> [Tiles; 2] {
        [self.input, self.output].map(|frame| Tiles {
            channels: frame.shape.channels,
        })
    }
}

/// The transformed weights of a layer of `rows` inputs and `columns` outputs.
fn filters(setup: &Setup, weights: &[f32], rows: usize, columns: usize) -> Buffer {
    let tiles = Tiles { channels: columns };
    let mut filters = setup.workspace.take(rows * tiles.pitch());
    for_parts(
        weights.len() > 1 << 16,
        &mut filters,
        tiles.pitch(),
        |row, to| {
            filter_forward(
                setup.cpu,
                &weights[row * columns..],
                rows * columns,
                tiles,
                to,
            );
        },
    );
    filters
}

/// Transforms the images of a chunk to tiles.
fn to_tiles<'a>(
    context: &Context,
    kernel: Transform,
    frame: &Frame,
    from: &[f32],
    to: &'a mut Buffer,
) -> &'a mut [f32] {
    let size = Winograd::tiles(frame.shape)
        * Tiles {
            channels: frame.shape.channels,
        }
        .pitch();
    let (cpu, to) = (context.cpu, to.resize(context.images.len() * size));
    for_parts(context.parallel, to, size, |image, to| {
        kernel(cpu, frame, &from[image * frame.outer.size()..], to)
    });
    to
}

/// Transforms the tiles of a chunk to images. `transform` gets each image's number too.
fn to_images(
    context: &Context,
    frame: &Frame,
    from: &[f32],
    to: &mut [f32],
    transform: impl Fn(usize, &[f32], &mut [f32]) + Sync,
) {
    let size = from.len() / context.images.len();
    for_parts(context.parallel, to, frame.outer.size(), |image, to| {
        transform(image, &from[image * size..], to)
    });
}

/// Runs `work` with the two tile buffers taken out of the context.
fn with_tiles(context: &mut Context, work: impl FnOnce(&mut Context, &mut Buffer, &mut Buffer)) {
    let OperatorScratch {
        input_tiles,
        output_tiles,
        ..
    } = context.scratch;
    let (mut input, mut output) = (std::mem::take(input_tiles), std::mem::take(output_tiles));
    work(context, &mut input, &mut output);
    (context.scratch.input_tiles, context.scratch.output_tiles) = (input, output);
}

impl Operator for Winograd {
    fn frame(&self) -> Frame {
        self.input
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        let [ins, outs] = self.layouts();
        let tiles = context.images.len() * Self::tiles(self.input.shape);
        with_tiles(context, |context, input_tiles, output_tiles| {
            let input = to_tiles(context, input_forward, &self.input, input, input_tiles);
            let products = output_tiles.resize(tiles * outs.pitch());
            for point in 0..POINTS {
                let (left, right) = (ins.matrix(input, point), outs.matrix(&self.filters, point));
                let product = Product {
                    left,
                    right,
                    size: [tiles, ins.channels, outs.channels],
                    add: false,
                };
                context.weigh(
                    product,
                    point,
                    &mut products[point * outs.point()..],
                    Axis::Stride(outs.pitch()),
                    None,
                );
            }
            let (cpu, frame, epilogue) = (context.cpu, &self.output, context.epilogue);
            let transform = |image: usize, tiles: &[f32], to: &mut [f32]| match epilogue {
                Some(epilogue) => {
                    output_finished(cpu, frame, tiles, to, epilogue.skip(image * to.len()))
                }
                None => output_forward(cpu, frame, tiles, to),
            };
            to_images(context, frame, products, output, transform);
        });
    }

    fn backward(
        &self,
        context: &mut Context,
        input: &[f32],
        output_gradient: &[f32],
        to: Gradients,
    ) {
        let [ins, outs] = self.layouts();
        let tiles = context.images.len() * Self::tiles(self.input.shape);
        with_tiles(context, |context, input_tiles, output_tiles| {
            let input = to_tiles(context, input_forward, &self.input, input, input_tiles);
            let outer = to_tiles(
                context,
                output_backward,
                &self.output,
                output_gradient,
                output_tiles,
            );
            for point in 0..POINTS {
                let left = ins.matrix(input, point).transpose();
                let outer = outs.matrix(outer, point);
                let product = Product {
                    left,
                    right: outer,
                    size: [ins.channels, tiles, outs.channels],
                    add: to.add,
                };
                context.multiply(
                    product,
                    &mut to.weights[point * outs.point()..],
                    Axis::Stride(outs.pitch()),
                );
                if to.input.is_some() {
                    // This point of the input is finished with, so its gradient takes its place.
                    let right = ins.matrix(&self.filters, point);
                    let product = Product {
                        left: outer,
                        right,
                        size: [tiles, outs.channels, ins.channels],
                        add: false,
                    };
                    context.multiply(
                        product,
                        &mut input[point * ins.point()..],
                        Axis::Stride(ins.pitch()),
                    );
                }
            }
            if let Some(gradient) = to.input {
                let cpu = context.cpu;
                to_images(context, &self.input, input, gradient, |_, tiles, to| {
                    input_backward(cpu, &self.input, tiles, to)
                });
            }
        });
    }

    fn factors(&self) -> [usize; 3] {
        [
            POINTS,
            self.input.shape.channels,
            self.output.shape.channels,
        ]
    }

    fn pack(&self, setup: &Setup, weights: &[f32], panels: &mut [f32]) {
        let ([_, k, n], [_, outs]) = (self.factors(), self.layouts());
        let filters = filters(setup, weights, k, n);
        for (point, to) in panels.chunks_mut(packed_len(k, n)).enumerate() {
            pack_panels(setup.cpu, outs.matrix(&filters, point), k, n, to);
        }
        setup.workspace.give(filters);
    }

    fn gathered(&self) -> Option<usize> {
        let [ins, outs] = self.layouts();
        Some(ins.channels * outs.pitch())
    }

    fn finish(&self, cpu: Cpu, gathered: &[f32], gradient: &mut [f32]) {
        let [ins, outs] = self.layouts();
        let mut taps: Vec<_> = gradient
            .chunks_mut(gradient.len() / 9)
            .map(|tap| tap.chunks_mut(outs.channels))
            .collect();
        let rows: Vec<[&mut [f32]; 9]> = (0..ins.channels)
            .map(|_| std::array::from_fn(|tap| taps[tap].next().unwrap_or_default()))
            .collect();
        (rows.into_par_iter().zip(gathered.par_chunks(outs.pitch())))
            .with_min_len((1 << 13) / outs.channels)
            .for_each(|(to, from)| filter_backward(cpu, from, outs, to));
    }

    fn release(&mut self) -> Buffer {
        std::mem::take(&mut self.filters)
    }
}
