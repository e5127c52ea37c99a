//! Dense convolution as matrix products that read the image in place. Linear layers are a case of it.

use super::epilogue::rework;
use super::frame::Frame;
use super::gemm::{Axis, Matrix, PARALLEL_WORK, Product, transpose};
use super::memory::{Buffer, LINE};
use super::operator::{Context, Direction, Gradients, Operator, Setup};
use super::panels::{pack_panels, packed_len};
use super::program::Window;
use super::schedule::{Schedule, for_parts};
use super::simd::kernel;
use crate::data::Shape;

/// One product: some taps of the window, at the output pixels where they fall inside the frame.
struct Part {
    /// The first row of the weights.
    first: usize,
    /// Each pixel's offset in the input and in the output, image after image.
    sources: Vec<u32>,
    targets: Vec<u32>,
    /// The pixels in one image.
    pixels: usize,
    /// Whether those are all of the output's pixels, in order.
    is_whole: bool,
}

pub(super) struct Conv {
    frame: Frame,
    outputs: usize,
    parts: Vec<Part>,
    /// The offsets of a patch's values from its corner, for the taps of one part.
    patch: Vec<u32>,
    /// How many of those lie next to each other.
    run: usize,
    /// Whether the patches tile the frame exactly.
    tiles: bool,
    /// The transposed weights, where many chunks will use them. Otherwise empty.
    transposed: Buffer,
}

impl Conv {
    pub fn new(
        setup: &Setup,
        window: Window,
        shapes: [Shape; 2],
        weights: &[f32],
        usage: (&Schedule, Direction),
    ) -> Self {
        let ([input, output], (schedule, direction)) = (shapes, usage);
        // On a small map much of the window is padding, which a product for each tap skips.
        let is_small = window.padding > 0 && input.channels >= 32 && input.pixels() <= 64;
        // Those products must be long enough to share among threads, or else skip whole taps.
        let tap = schedule.chunk * output.size() * input.channels;
        let by_taps = is_small
            && schedule.bands == 1
            && (tap >= 4 * PARALLEL_WORK || !schedule.leaves_threads() || output.pixels() == 1);
        let (frame, taps) = match by_taps {
            true => (
                Frame::tight(input),
                Window {
                    height: 1,
                    width: 1,
                    ..window
                },
            ),
            false => (
                Frame::padded(input, window.padding),
                Window {
                    padding: 0,
                    ..window
                },
            ),
        };
        let run = taps.width * input.channels;
        let patch = frame.patch(taps.height, run);
        // Adding to memory that was just written at another alignment stalls the processor. Such
        // patches are taken column by column, so that those of one tile do not overlap.
        let straddles =
            taps.width > window.stride && output.width > 1 && !input.channels.is_multiple_of(LINE);
        let part = |index: usize| {
            let inside = |at: usize, tap: usize, len: usize| {
                (at * window.stride + tap)
                    .checked_sub(taps.padding)
                    .filter(|&at| at < len)
            };
            let mut pairs = Vec::with_capacity(output.pixels());
            for row in 0..output.height {
                for column in 0..output.width {
                    let top = inside(row, index / window.width, frame.outer.height);
                    let left = inside(column, index % window.width, frame.outer.width);
                    let target = (row * output.width + column) * output.channels;
                    pairs.extend(
                        top.zip(left)
                            .map(|(top, left)| [frame.at(0, top, left), target]),
                    );
                }
            }
            if direction == Direction::Backward(true) && straddles {
                pairs.sort_by_key(|pair| pair[0] % frame.row());
            }
            let table = |side: usize, size: usize| {
                let mut table = Vec::with_capacity(schedule.chunk * pairs.len());
                for image in 0..schedule.chunk {
                    table.extend(pairs.iter().map(|pair| (image * size + pair[side]) as u32));
                }
                table
            };
            let (sources, targets) = (table(0, frame.outer.size()), table(1, output.size()));
            Part {
                first: index * patch.len(),
                sources,
                targets,
                pixels: pairs.len(),
                is_whole: pairs.len() == output.pixels() && pairs.is_sorted_by_key(|pair| pair[1]),
            }
        };
        let mut parts: Vec<Part> = (0..window.taps() / taps.taps()).map(part).collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.pixels));
        if direction == Direction::Inference {
            parts.retain(|part| part.pixels > 0);
        }
        let mut transposed = Buffer::default();
        if direction == Direction::Backward(true) && schedule.is_cut() {
            transposed = setup.workspace.take(weights.len());
            transpose_matrix(setup.cpu, weights, output.channels, &mut transposed);
        }
        let covers = !by_taps && output.pixels() * patch.len() == frame.outer.size();
        let tiles =
            covers && (output.pixels() == 1 || window.stride >= window.height.max(window.width));
        Self {
            frame,
            outputs: output.channels,
            parts,
            patch,
            run,
            tiles,
            transposed,
        }
    }

    fn patches<'a>(&'a self, input: &'a [f32], part: &'a Part) -> Matrix<'a> {
        Matrix {
            values: input,
            rows: Axis::Table(&part.sources),
            columns: Axis::Table(&self.patch),
        }
    }

    fn factor<'a>(&self, weights: &'a [f32], part: &Part) -> Matrix<'a> {
        Matrix::new(
            &weights[part.first * self.outputs..],
            Axis::Stride(self.outputs),
        )
    }

    /// The rows of a part in the output or its gradient.
    fn targets<'a>(&self, part: &'a Part) -> Axis<'a> {
        match part.is_whole {
            true => Axis::Stride(self.outputs),
            false => Axis::Table(&part.targets),
        }
    }

    /// The transpose of the weights from row `first` on.
    fn weights_transposed<'a>(&'a self, weights: &'a [f32], first: usize) -> Matrix<'a> {
        match self.transposed.is_empty() {
            true => Matrix::new(&weights[first * self.outputs..], Axis::Stride(self.outputs))
                .transpose(),
            false => Matrix::new(
                &self.transposed[first..],
                Axis::Stride(weights.len() / self.outputs),
            ),
        }
    }
}

impl Operator for Conv {
    fn frame(&self) -> Frame {
        self.frame
    }

    fn forward(&self, context: &mut Context, input: &[f32], output: &mut [f32]) {
        let images = context.images.len();
        let mut add = !self.parts.first().is_some_and(|part| part.is_whole);
        let at_once = context.epilogue.filter(|_| self.parts.len() == 1 && !add);
        if add {
            output.fill(0.0);
        }
        for (index, part) in self.parts.iter().enumerate() {
            let right = self.factor(context.weights, part);
            let size = [part.pixels * images, self.patch.len(), self.outputs];
            let rows = self.targets(part);
            let product = Product {
                left: self.patches(input, part),
                right,
                size,
                add,
            };
            context.weigh(product, index, output, rows, at_once);
            add = true;
        }
        if let (Some(epilogue), None) = (context.epilogue, at_once) {
            rework(context.cpu, epilogue, self.outputs, output);
        }
    }

    fn factors(&self) -> [usize; 3] {
        [self.parts.len(), self.patch.len(), self.outputs]
    }

    fn pack(&self, setup: &Setup, weights: &[f32], panels: &mut [f32]) {
        let [_, k, n] = self.factors();
        for (part, to) in self.parts.iter().zip(panels.chunks_mut(packed_len(k, n))) {
            pack_panels(setup.cpu, self.factor(weights, part), k, n, to);
        }
    }

    fn backward(
        &self,
        context: &mut Context,
        input: &[f32],
        output_gradient: &[f32],
        mut to: Gradients,
    ) {
        let images = context.images.len();
        if let Some(gradient) = to.input.as_deref_mut().filter(|_| !self.tiles) {
            for_parts(context.parallel, gradient, 1 << 16, |_, part| {
                part.fill(0.0)
            });
        }
        for part in &self.parts {
            let rows = part.pixels * images;
            let outer = Matrix::new(output_gradient, self.targets(part));
            let left = self.patches(input, part).transpose();
            let product = Product {
                left,
                right: outer,
                size: [self.patch.len(), rows, self.outputs],
                add: to.add,
            };
            context.multiply(
                product,
                &mut to.weights[part.first * self.outputs..],
                Axis::Stride(self.outputs),
            );
            let Some(gradient) = to.input.as_deref_mut() else {
                continue;
            };
            for first in (0..self.patch.len()).step_by(self.run) {
                let right = self.weights_transposed(context.weights, part.first + first);
                let product = Product {
                    left: outer,
                    right,
                    size: [rows, self.outputs, self.run],
                    add: !self.tiles,
                };
                context.multiply(
                    product,
                    &mut gradient[self.patch[first] as usize..],
                    Axis::Table(&part.sources),
                );
            }
        }
    }

    fn release(&mut self) -> Buffer {
        std::mem::take(&mut self.transposed)
    }
}

kernel! {
    /// Transposes a tight matrix.
    pub(super) fn transpose_matrix<S>(simd, from: &[f32], columns: usize, to: &mut [f32]) {
        let rows = from.len() / columns;
        // Narrow bands keep the rows being written in cache.
        for first in (0..columns).step_by(64) {
            let size = [rows, 64.min(columns - first)];
            transpose(simd, from, |row| row * columns + first, size, &mut to[first * rows..], rows);
        }
    }
}
