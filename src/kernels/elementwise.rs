//! The sigmoid of squeeze-excite, and dropout.

use rand::RngExt;

use super::frame::Frame;
use super::operator::{Context, Gradients, Operator};
use super::simd::kernel;
use crate::data::Shape;
use crate::random::Generator;

pub(super) struct Sigmoid(pub Shape);

fn sigmoid(value: f32) -> f32 {
    1.0 / (1.0 + (-value).exp())
}

impl Operator for Sigmoid {
    fn frame(&self) -> Frame {
        Frame::tight(self.0)
    }

    fn forward(&self, _: &mut Context, input: &[f32], output: &mut [f32]) {
        output
            .iter_mut()
            .zip(input)
            .for_each(|(output, &input)| *output = sigmoid(input));
    }

    fn backward(&self, _: &mut Context, input: &[f32], output_gradient: &[f32], to: Gradients) {
        for ((gradient, &input), outer) in to
            .input
            .into_iter()
            .flatten()
            .zip(input)
            .zip(output_gradient)
        {
            let value = sigmoid(input);
            *gradient = outer * value * (1.0 - value);
        }
    }
}

/// A dropout mask in a few numbers, from which every device computes the same mask.
///
/// Value j of image i is kept if `(images[i] · factors[j] + offsets[j]) mod MODULUS` is at least the
/// threshold. The values of one image are dropped independently, and so are any two images.
#[derive(Clone, Debug)]
pub(crate) struct DropoutKeys {
    pub images: Vec<u32>,
    pub factors: Vec<u32>,
    pub offsets: Vec<u32>,
}

impl DropoutKeys {
    /// A prime whose square fits an `i32`.
    pub const MODULUS: u32 = 32749;

    pub fn draw(generator: &mut Generator, images: usize, values: usize) -> Self {
        let mut draw = |len| {
            (0..len)
                .map(|_| generator.random_range(0..Self::MODULUS))
                .collect()
        };
        Self {
            images: draw(images),
            factors: draw(values),
            offsets: draw(values),
        }
    }

    pub fn threshold(rate: f32) -> u32 {
        (rate * Self::MODULUS as f32).round() as u32
    }
}

pub(super) struct Dropout {
    shape: Shape,
    rate: f32,
    keys: DropoutKeys,
}

impl Dropout {
    pub fn new(shape: Shape, rate: f32, keys: DropoutKeys) -> Self {
        Self { shape, rate, keys }
    }
}

impl Operator for Dropout {
    fn frame(&self) -> Frame {
        Frame::tight(self.shape)
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        mask(context.cpu, self, context.images.start, input, output);
    }

    fn backward(&self, context: &mut Context, _: &[f32], output_gradient: &[f32], to: Gradients) {
        if let Some(gradient) = to.input {
            self.forward(context, output_gradient, gradient);
        }
    }

    fn needs_input(&self) -> bool {
        false
    }
}

kernel! {
    fn mask<S>(_simd, layer: &Dropout, first: usize, from: &[f32], to: &mut [f32]) {
        let (keys, size) = (&layer.keys, layer.shape.size());
        let (threshold, scale) = (DropoutKeys::threshold(layer.rate), 1.0 / (1.0 - layer.rate));
        for ((to, from), image) in to.chunks_mut(size).zip(from.chunks(size)).zip(&keys.images[first..]) {
            for (((to, from), factor), offset) in to.iter_mut().zip(from).zip(&keys.factors).zip(&keys.offsets) {
                let kept = (image * factor + offset) % DropoutKeys::MODULUS >= threshold;
                *to = from * if kept { scale } else { 0.0 };
            }
        }
    }
}
