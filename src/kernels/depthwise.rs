//! 3×3 depthwise convolution.

use super::frame::Frame;
use super::operator::{Context, Gradients, Operator};
use super::simd::{Vector, for_lanes, kernel};
use crate::data::Shape;

pub(super) struct Depthwise {
    stride: usize,
    input: Frame,
    output: Shape,
}

impl Depthwise {
    pub fn new(stride: usize, input: Shape, output: Shape) -> Self {
        Self {
            stride,
            input: Frame::padded(input, 1),
            output,
        }
    }

    /// Where each output row's windows start in the input.
    #[inline(always)]
    fn rows(&self, images: usize) -> impl Iterator<Item = usize> {
        (0..images).flat_map(move |image| {
            (0..self.output.height).map(move |row| self.input.at(image, row * self.stride, 0))
        })
    }
}

impl Operator for Depthwise {
    fn frame(&self) -> Frame {
        self.input
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        convolve(context.cpu, self, context.weights, input, output);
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
        weight_gradient(context.cpu, self, input, output_gradient, to.weights);
        if let Some(gradient) = to.input {
            input_gradient(
                context.cpu,
                self,
                context.weights,
                output_gradient,
                gradient,
            );
        }
    }
}

/// Runs a body for each window along a row, with its nine vectors. At stride 1, six of them stay in
/// registers from the window before.
macro_rules! for_windows {
    ($layer:expr, $lanes:expr, $input:expr, |$column:ident, $window:ident| $body:block) => {{
        let (frame, stride) = (&$layer.input, $layer.stride);
        let (step, len) = (frame.outer.channels, frame.outer.width);
        let rows = [
            $lanes.strip($input, step, len),
            $lanes.strip(&$input[frame.row()..], step, len),
            $lanes.strip(&$input[2 * frame.row()..], step, len),
        ];
        let mut $window = [rows[0].get(0); 9];
        for row in 0..3 {
            ($window[3 * row + 1], $window[3 * row + 2]) = (rows[row].get(0), rows[row].get(1));
        }
        for $column in 0..$layer.output.width {
            let left = $column * stride;
            for row in 0..3 {
                ($window[3 * row], $window[3 * row + 1]) = match stride {
                    1 => ($window[3 * row + 1], $window[3 * row + 2]),
                    _ => (rows[row].get(left), rows[row].get(left + 1)),
                };
                $window[3 * row + 2] = rows[row].get(left + 2);
            }
            $body
        }
    }};
}

/// The nine taps of some channels.
macro_rules! taps {
    ($lanes:expr, $weights:expr, $channels:expr) => {{
        let strip = $lanes.strip($weights, $channels, 9);
        let mut taps = [strip.get(0); 9];
        for (index, tap) in taps.iter_mut().enumerate() {
            *tap = strip.get(index);
        }
        taps
    }};
}

kernel! {
    fn convolve<S>(simd, layer: &Depthwise, weights: &[f32], input: &[f32], output: &mut [f32]) {
        let Shape { width, channels, .. } = layer.output;
        for (start, output) in layer.rows(output.len() / layer.output.size()).zip(output.chunks_mut(width * channels)) {
            let input = &input[start..];
            for_lanes!(simd, channels, |lanes| {
                let taps = taps!(lanes, weights, channels);
                let mut output = lanes.strip_mut(output, channels, width);
                for_windows!(layer, lanes, input, |column, window| {
                    let mut sums = [window[0] * taps[0], window[1] * taps[1], window[2] * taps[2]];
                    for tap in 3..9 {
                        sums[tap % 3] = window[tap].mul_add(taps[tap], sums[tap % 3]);
                    }
                    output.set(column, sums[0] + sums[1] + sums[2]);
                });
            });
        }
    }
}

kernel! {
    fn weight_gradient<S>(simd, layer: &Depthwise, input: &[f32], outer: &[f32], gradient: &mut [f32]) {
        let Shape { width, channels, .. } = layer.output;
        for (start, outer) in layer.rows(outer.len() / layer.output.size()).zip(outer.chunks(width * channels)) {
            let input = &input[start..];
            for_lanes!(simd, channels, |lanes| {
                let outer = lanes.strip(outer, channels, width);
                let mut sums = [Vector::splat(simd, 0.0); 9];
                for_windows!(layer, lanes, input, |column, window| {
                    let outer = outer.get(column);
                    for tap in 0..9 {
                        sums[tap] = window[tap].mul_add(outer, sums[tap]);
                    }
                });
                let mut gradient = lanes.strip_mut(gradient, channels, 9);
                for (tap, sum) in sums.into_iter().enumerate() {
                    gradient.add(tap, sum);
                }
            });
        }
    }
}

kernel! {
    /// Fills each input row from the output rows whose windows cover it.
    fn input_gradient<S>(simd, layer: &Depthwise, weights: &[f32], outer: &[f32], gradient: &mut [f32]) {
        let Shape { width, channels, .. } = layer.output;
        let (frame, stride, zero) = (&layer.input, layer.stride, Vector::splat(simd, 0.0));
        let mut cleared = 0;
        for (start, outer) in layer.rows(outer.len() / layer.output.size()).zip(outer.chunks(width * channels)) {
            // Rows are cleared just before their first use, while they can stay in cache.
            gradient[cleared..start + 3 * frame.row()].fill(0.0);
            cleared = start + 3 * frame.row();
            for_lanes!(simd, channels, |lanes| {
                let (taps, outer) = (taps!(lanes, weights, channels), lanes.strip(outer, channels, width));
                for row in 0..3 {
                    let mut to = lanes.strip_mut(&mut gradient[start + row * frame.row()..], channels, frame.outer.width);
                    let (left, middle, right) = (taps[3 * row], taps[3 * row + 1], taps[3 * row + 2]);
                    if stride == 1 {
                        let (mut next, mut after) = (zero, zero);
                        for column in 0..width {
                            let outer = outer.get(column);
                            to.add(column, outer.mul_add(left, next));
                            (next, after) = (outer.mul_add(middle, after), outer * right);
                        }
                        to.add(width, next);
                    } else {
                        for column in 0..width {
                            let outer = outer.get(column);
                            to.add(column * stride, outer * left);
                            to.add(column * stride + 1, outer * middle);
                            to.add(column * stride + 2, outer * right);
                        }
                    }
                }
            });
        }
        gradient[cleared..].fill(0.0);
    }
}
