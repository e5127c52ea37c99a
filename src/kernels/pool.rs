//! Max and mean pooling.

use pulp::Simd;

use super::frame::Frame;
use super::operator::{Context, Gradients, Operator};
use super::program::Window;
use super::simd::{Lanes, Vector, for_lanes, kernel};
use crate::data::Shape;

pub(super) struct Pool {
    max: bool,
    window: Window,
    input: Frame,
    output: Shape,
}

impl Pool {
    pub fn max(window: Window, input: Shape, output: Shape) -> Self {
        let input = Frame {
            fill: f32::NEG_INFINITY,
            ..Frame::padded(input, window.padding)
        };
        Self {
            max: true,
            window,
            input,
            output,
        }
    }

    pub fn mean(window: Window, input: Shape, output: Shape) -> Self {
        Self {
            max: false,
            window,
            input: Frame::padded(input, window.padding),
            output,
        }
    }

    /// Calls `visit` with each window's offset in the input and its pixel's in the output.
    #[inline(always)]
    fn for_windows(&self, len: usize, mut visit: impl FnMut(usize, usize)) {
        let mut target = 0;
        for image in 0..len / self.output.size() {
            for row in 0..self.output.height {
                for column in 0..self.output.width {
                    visit(
                        self.input
                            .at(image, row * self.window.stride, column * self.window.stride),
                        target,
                    );
                    target += self.output.channels;
                }
            }
        }
    }

    /// A window's largest value and the number of the first tap that has it.
    #[inline(always)]
    fn largest<S: Simd>(&self, simd: S, lanes: Lanes<S>, input: &[f32]) -> (Vector<S>, Vector<S>) {
        let (zero, one) = (Vector::splat(simd, 0.0), Vector::splat(simd, 1.0));
        let (mut best, mut place, mut tap) = (lanes.load(input), zero, zero);
        for row in 0..self.window.height {
            let values = lanes.strip(
                &input[row * self.input.row()..],
                self.output.channels,
                self.window.width,
            );
            for column in 0..self.window.width {
                let value = values.get(column);
                (best, place, tap) = (best.max(value), value.if_above(best, tap, place), tap + one);
            }
        }
        (best, place)
    }
}

impl Operator for Pool {
    fn frame(&self) -> Frame {
        self.input
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        pool(context.cpu, self, input, output);
    }

    fn backward(
        &self,
        context: &mut Context,
        input: &[f32],
        output_gradient: &[f32],
        to: Gradients,
    ) {
        if let Some(gradient) = to.input {
            spread(context.cpu, self, input, output_gradient, gradient);
        }
    }

    fn needs_input(&self) -> bool {
        self.max
    }
}

kernel! {
    fn pool<S>(simd, layer: &Pool, input: &[f32], output: &mut [f32]) {
        let (window, channels) = (layer.window, layer.output.channels);
        let share = Vector::splat(simd, 1.0 / window.taps() as f32);
        layer.for_windows(output.len(), #[inline(always)] |source, target| {
            let (input, output) = (&input[source..], &mut output[target..]);
            if layer.max {
                return for_lanes!(simd, channels, |lanes| { lanes.store(output, layer.largest(simd, lanes, input).0) });
            }
            for row in 0..window.height {
                for_lanes!(simd, channels, |lanes| {
                    let values = lanes.strip(&input[row * layer.input.row()..], channels, window.width);
                    let mut sum = values.get(0);
                    for column in 1..window.width {
                        sum = sum + values.get(column);
                    }
                    lanes.strip_mut(output, 0, 1).put(0, sum * share, row > 0);
                });
            }
        });
    }
}

kernel! {
    fn spread<S>(simd, layer: &Pool, input: &[f32], outer: &[f32], gradient: &mut [f32]) {
        let (window, channels) = (layer.window, layer.output.channels);
        let (zero, one) = (Vector::splat(simd, 0.0), Vector::splat(simd, 1.0));
        let share = Vector::splat(simd, 1.0 / window.taps() as f32);
        let overlaps = layer.output.pixels() > 1 && window.stride < window.height.max(window.width);
        if overlaps || layer.output.pixels() * window.taps() < layer.input.outer.pixels() {
            gradient.fill(0.0);
        }
        layer.for_windows(outer.len(), #[inline(always)] |source, target| {
            for_lanes!(simd, channels, |lanes| {
                let outer = lanes.load(&outer[target..]);
                let place = if layer.max { layer.largest(simd, lanes, &input[source..]).1 } else { zero };
                let mut tap = zero;
                for row in 0..window.height {
                    let mut to = lanes.strip_mut(&mut gradient[source + row * layer.input.row()..], channels, window.width);
                    for column in 0..window.width {
                        to.put(column, if layer.max { tap.if_equal(place, outer, zero) } else { outer * share }, overlaps);
                        tap = tap + one;
                    }
                }
            });
        });
    }
}
