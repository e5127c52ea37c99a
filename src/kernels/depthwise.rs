//! 3×3 depthwise convolution, with stride 1 or 2. It needs no padded copy of its input.

use pulp::Simd;

use super::epilogue::{Epilogue, Terms};
use super::frame::Frame;
use super::operator::{Context, Gradients, Operator};
use super::schedule::for_parts;
use super::simd::{Lanes, Strip, Vector, for_lanes, kernel};
use crate::data::Shape;

pub(super) struct Depthwise {
    stride: usize,
    input: Shape,
    output: Shape,
    /// One pixel, which stands for the rows above and below a map.
    zeros: Vec<f32>,
}

impl Depthwise {
    pub fn new(stride: usize, input: Shape, output: Shape) -> Self {
        Self {
            stride,
            input,
            output,
            zeros: vec![0.0; input.channels],
        }
    }

    /// Some channels of the rows above, at and below `row` in one image.
    #[inline(always)]
    fn rows<'a, S: Simd>(
        &'a self,
        lanes: Lanes<S>,
        image: &'a [f32],
        shape: Shape,
        row: usize,
    ) -> [Strip<S, &'a [f32]>; 3] {
        let mut rows = [lanes.strip(&self.zeros, 0, shape.width); 3];
        for (index, strip) in rows.iter_mut().enumerate() {
            if (1..=shape.height).contains(&(row + index)) {
                *strip = lanes.strip(
                    &image[(row + index - 1) * shape.width * shape.channels..],
                    shape.channels,
                    shape.width,
                );
            }
        }
        rows
    }
}

impl Operator for Depthwise {
    fn frame(&self) -> Frame {
        Frame::tight(self.input)
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        let Context {
            cpu,
            weights,
            epilogue,
            ..
        } = *context;
        let row = self.output.width * self.output.channels;
        let threads = if context.parallel {
            rayon::current_num_threads()
        } else {
            1
        };
        let rows = (output.len() / row).div_ceil(threads);
        for_parts(
            context.parallel,
            output,
            rows * row,
            |part, output| match epilogue {
                Some(epilogue) => {
                    convolve_and_finish(cpu, self, [weights, input], part * rows, output, epilogue)
                }
                None => convolve(cpu, self, [weights, input], part * rows, output),
            },
        );
    }

    fn backward(
        &self,
        context: &mut Context,
        input: &[f32],
        output_gradient: &[f32],
        to: Gradients,
    ) {
        if !to.add {
            to.weights.fill(0.0);
        }
        let inner = to
            .input
            .unwrap_or_else(|| context.scratch.input_tiles.resize(input.len()));
        convolve_backward(
            context.cpu,
            self,
            context.weights,
            [input, output_gradient],
            [inner, to.weights],
        );
    }
}

/// Three columns of three vectors each.
type Square<S> = [[Vector<S>; 3]; 3];

#[inline(always)]
fn taps<S: Simd>(lanes: Lanes<S>, weights: &[f32]) -> Square<S> {
    let strip = lanes.strip(weights, weights.len() / 9, 9);
    let mut taps = [[strip.get(0); 3]; 3];
    for tap in 0..9 {
        taps[tap % 3][tap / 3] = strip.get(tap);
    }
    taps
}

/// One column of three rows, or zeros past their end.
#[inline(always)]
fn column<S: Simd>(rows: &[Strip<S, &[f32]>; 3], at: usize, zero: Vector<S>) -> [Vector<S>; 3] {
    if at < rows[0].len() {
        [rows[0].get(at), rows[1].get(at), rows[2].get(at)]
    } else {
        [zero; 3]
    }
}

kernel! {
    fn convolve<S>(simd, layer: &Depthwise, from: [&[f32]; 2], first: usize, output: &mut [f32]) {
        convolve_rows(simd, layer, from, first, output, None);
    }
}

kernel! {
    fn convolve_and_finish<S>(simd, layer: &Depthwise, from: [&[f32]; 2], first: usize, output: &mut [f32], epilogue: Epilogue) {
        convolve_rows(simd, layer, from, first, output, Some(epilogue));
    }
}

/// Computes the output from row `first` on, counting through all images.
#[inline(always)]
fn convolve_rows<S: Simd>(
    simd: S,
    layer: &Depthwise,
    [weights, input]: [&[f32]; 2],
    first: usize,
    output: &mut [f32],
    epilogue: Option<Epilogue>,
) {
    let Shape {
        height,
        width,
        channels,
    } = layer.output;
    let zero = Vector::splat(simd, 0.0);
    for (line, output) in (first..).zip(output.chunks_mut(width * channels)) {
        let (image, row) = (&input[line / height * layer.input.size()..], line % height);
        let epilogue = epilogue.map(|epilogue| epilogue.skip(line * width * channels));
        for_lanes!(simd, channels, |lanes| {
            let taps = taps(lanes, weights);
            let rows = layer.rows(lanes, image, layer.input, row * layer.stride);
            let terms = Terms::new(epilogue, lanes, channels, width);
            let mut output = lanes.strip_mut(output, channels, width);
            let mut window = [
                [zero; 3],
                [zero; 3],
                if layer.stride == 1 {
                    column(&rows, 0, zero)
                } else {
                    [zero; 3]
                },
            ];
            for at in 0..width {
                window = match layer.stride {
                    1 => [window[1], window[2], column(&rows, at + 1, zero)],
                    _ => [
                        window[2],
                        column(&rows, 2 * at, zero),
                        column(&rows, 2 * at + 1, zero),
                    ],
                };
                let mut sums = [zero; 3];
                for tap in 0..9 {
                    sums[tap % 3] =
                        window[tap / 3][tap % 3].mul_add(taps[tap / 3][tap % 3], sums[tap % 3]);
                }
                output.prefetch(at + width);
                output.set(at, terms.apply(at, sums[0] + sums[1] + sums[2]));
            }
        });
    }
}

kernel! {
    /// From `[input, output gradient]` to `[input gradient, weight gradient]`, in one pass.
    fn convolve_backward<S>(simd, layer: &Depthwise, weights: &[f32], from: [&[f32]; 2], to: [&mut [f32]; 2]) {
        let ([input, outer], [inner, gradient]) = (from, to);
        let (Shape { height, width, channels }, zero) = (layer.input, Vector::splat(simd, 0.0));
        for (line, (input, inner)) in input.chunks(width * channels).zip(inner.chunks_mut(width * channels)).enumerate() {
            let (outer, row) = (&outer[line / height * layer.output.size()..], line % height);
            for_lanes!(simd, channels, |lanes| {
                let mut pass = RowPass {
                    taps: taps(lanes, weights),
                    sums: [[zero; 3]; 3],
                    outer: layer.rows(lanes, outer, layer.output, row / layer.stride),
                    input: lanes.strip(input, channels, width),
                    inner: lanes.strip_mut(inner, channels, width),
                    zero,
                };
                match (layer.stride, row % 2) {
                    (1, _) => pass.at_stride_1(),
                    (_, 0) => pass.at_stride_2(&[(1, 1)]),
                    _ => pass.at_stride_2(&[(2, 1), (0, 2)]),
                }
                let mut gradient = lanes.strip_mut(gradient, channels, 9);
                for tap in 0..9 {
                    gradient.add(tap, pass.sums[tap % 3][tap / 3]);
                }
            });
        }
    }
}

/// The backward pass of some channels along one input row.
struct RowPass<'a, S: Simd> {
    taps: Square<S>,
    /// The gradients of the taps.
    sums: Square<S>,
    /// The output's gradient, in the rows around this one.
    outer: [Strip<S, &'a [f32]>; 3],
    input: Strip<S, &'a [f32]>,
    inner: Strip<S, &'a mut [f32]>,
    zero: Vector<S>,
}

impl<S: Simd> RowPass<'_, S> {
    /// Sends back one column of the output's gradient through one column of taps. `links` pairs
    /// each row of taps with its row of the gradient.
    #[inline(always)]
    fn send(
        &mut self,
        value: Vector<S>,
        outer: [Vector<S>; 3],
        tap: usize,
        links: &[(usize, usize)],
    ) -> Vector<S> {
        let mut inner = Vector::splat(value.0, -0.0);
        for &(row, source) in links {
            inner = outer[source].mul_add(self.taps[tap][row], inner);
            self.sums[tap][row] = outer[source].mul_add(value, self.sums[tap][row]);
        }
        inner
    }

    #[inline(always)]
    fn at_stride_1(&mut self) {
        const LINKS: &[(usize, usize)] = &[(2, 0), (1, 1), (0, 2)];
        let (mut left, mut middle) = ([self.zero; 3], column(&self.outer, 0, self.zero));
        for at in 0..self.input.len() {
            let (value, right) = (self.input.get(at), column(&self.outer, at + 1, self.zero));
            let inner = self.send(value, left, 2, LINKS)
                + self.send(value, middle, 1, LINKS)
                + self.send(value, right, 0, LINKS);
            self.inner.set(at, inner);
            (left, middle) = (middle, right);
        }
    }

    /// An even column lies under the middle of one window, and an odd one under the edges of two.
    #[inline(always)]
    fn at_stride_2(&mut self, links: &[(usize, usize)]) {
        let mut outer = column(&self.outer, 0, self.zero);
        for at in (0..self.input.len()).step_by(2) {
            let inner = self.send(self.input.get(at), outer, 1, links);
            self.inner.set(at, inner);
            if at + 1 < self.input.len() {
                let value = self.input.get(at + 1);
                let next = column(&self.outer, at / 2 + 1, self.zero);
                let inner = self.send(value, outer, 2, links) + self.send(value, next, 0, links);
                self.inner.set(at + 1, inner);
                outer = next;
            }
        }
    }
}
