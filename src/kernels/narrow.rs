//! Convolution with so few output channels that they would leave most of a vector idle, for inference.
//!
//! Several neighbouring pixels count as one with more channels. Their windows merge into a wider
//! one, whose weights are 0 where a pixel does not reach.

use super::frame::Frame;
use super::gemm::{Axis, DEPTH, Matrix};
use super::memory::LINE;
use super::operator::{Context, Gradients, Operator, Setup};
use super::panels::{PanelProduct, pack_panels};
use super::program::Window;
use crate::data::Shape;

/// Storing a vector costs about as much as so many multiplications by one.
const STORE: usize = 8;

pub(super) struct Narrow {
    frame: Frame,
    window: Window,
    output: Shape,
    /// The pixels that count as one.
    abreast: usize,
    /// The offsets of the wide window's values from its corner.
    patch: Vec<u32>,
    /// Each wide pixel's offset in the input and in the output, image after image.
    sources: Vec<u32>,
    targets: Vec<u32>,
}

impl Narrow {
    /// There is none unless it saves work.
    pub fn new(window: Window, [input, output]: [Shape; 2], images: usize) -> Option<Self> {
        let abreast =
            Some(output.width.min(LINE / output.channels)).filter(|&pixels| pixels > 1)?;
        let run = (window.width + (abreast - 1) * window.stride) * input.channels;
        let (across, depth) = (output.width.div_ceil(abreast), window.height * run);
        let saves =
            across * (depth + STORE) < output.width * (window.taps() * input.channels + STORE);
        // The last wide pixel of a row may overlap the one before, so each must be written just once.
        if !saves || depth > DEPTH {
            return None;
        }
        let frame = Frame::padded(input, window.padding);
        let place = |at: usize| {
            let line = at / across;
            let column = (at % across * abreast).min(output.width - abreast);
            let (image, row) = (line / output.height, line % output.height);
            let source = frame.at(image, row * window.stride, column * window.stride);
            (
                source as u32,
                ((line * output.width + column) * output.channels) as u32,
            )
        };
        let (sources, targets) = (0..images * output.height * across).map(place).unzip();
        Some(Self {
            frame,
            window,
            output,
            abreast,
            patch: frame.patch(window.height, run),
            sources,
            targets,
        })
    }
}

impl Operator for Narrow {
    fn frame(&self) -> Frame {
        self.frame
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        let ([_, k, n], across) = (self.factors(), self.output.width.div_ceil(self.abreast));
        let product = PanelProduct {
            left: Matrix {
                values: input,
                rows: Axis::Table(&self.sources),
                columns: Axis::Table(&self.patch),
            },
            panels: context.panels.expect("inference has panels"),
            size: [context.images.len() * self.output.height * across, k, n],
            add: false,
            epilogue: context.epilogue,
        };
        product.write(context, output, Axis::Table(&self.targets));
    }

    fn backward(&self, _: &mut Context, _: &[f32], _: &[f32], _: Gradients) {
        unreachable!("only inference uses this operator")
    }

    fn factors(&self) -> [usize; 3] {
        [1, self.patch.len(), self.abreast * self.output.channels]
    }

    fn pack(&self, setup: &Setup, weights: &[f32], panels: &mut [f32]) {
        let [_, k, n] = self.factors();
        let inputs = self.frame.shape.channels;
        let outputs = self.output.channels;
        let (narrow, wide) = (self.window.width * inputs, k / self.window.height);
        let mut widened = vec![0.0; k * n];
        for (at, weights) in weights.chunks(outputs).enumerate() {
            for pixel in 0..self.abreast {
                let row = at / narrow * wide + at % narrow + pixel * self.window.stride * inputs;
                widened[row * n + pixel * outputs..][..outputs].copy_from_slice(weights);
            }
        }
        pack_panels(
            setup.cpu,
            Matrix::new(&widened, Axis::Stride(n)),
            k,
            n,
            panels,
        );
    }
}
