//! What bias and BatchNorm do to each channel, and what their gradients are.

use cubecl::prelude::*;

use super::memory::{Buffer, Gpu, Pixels, width};
use super::spread::{Grid, Spread, spread, zeros};
use crate::kernels::{EPSILON, Input, unbias};

/// The rows of an affine map, which is `(x − mean) · scale + shift`.
pub(super) const MEAN: usize = 0;
pub(super) const SCALE: usize = 1;
pub(super) const SHIFT: usize = 2;
/// 1 / √(variance + ε).
const PRECISION: usize = 3;

/// Sums each channel and its square, about the first pixel so that large means cancel.
#[cube(launch_unchecked)]
fn gather<N: Size>(
    spread: Spread,
    map: &[Vector<f32, N>],
    pitch: usize,
    parts: &mut [Vector<f32, N>],
) {
    let column = spread.column();
    let mut sums = zeros::<N>(2usize);
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let value = map[pixel * pitch + column] - map[column];
        sums[0] += value;
        sums[1] += value * value;
    }
    spread.write_part(&mut sums, parts, 2usize);
}

/// What [`gather`] has found.
#[derive(CubeType, CubeLaunch)]
struct Batch<N: Size> {
    parts: Box<[Vector<f32, N>]>,
    pivot: Box<[Vector<f32, N>]>,
    count: f32,
    unbias: f32,
}

/// Writes an affine map. With a batch it also writes `statistics`, and without one it reads them.
#[cube(launch_unchecked)]
fn prepare<N: Size>(
    spread: Spread,
    batch: ComptimeOption<Batch<N>>,
    bias: ComptimeOption<&[Vector<f32, N>]>,
    norm: ComptimeOption<&[Vector<f32, N>]>,
    statistics: &mut [Vector<f32, N>],
    affine: &mut [Vector<f32, N>],
) {
    let (column, row) = (spread.column(), spread.vectors);
    let mut sums = zeros::<N>(2usize);
    #[comptime]
    if let ComptimeOption::Some(batch) = &batch {
        spread.total(&batch.parts, &mut sums, 2usize);
    }
    if spread.leads() {
        let zero = Vector::new(0.0f32);
        let (mut mean, mut scale, mut shift) = (zero, Vector::new(1.0f32), zero);
        #[comptime]
        if let ComptimeOption::Some(bias) = bias {
            shift = bias[column];
        }
        #[comptime]
        if let ComptimeOption::Some(norm) = norm {
            let mut variance = statistics[row + column];
            mean = statistics[column] - shift;
            #[comptime]
            if let ComptimeOption::Some(batch) = &batch {
                let count = Vector::new(batch.count);
                let offset = sums[0] / count;
                variance = max(sums[1] / count - offset * offset, zero);
                mean = batch.pivot[column] + offset;
                statistics[column] = mean + shift;
                statistics[row + column] = variance * Vector::new(batch.unbias);
            }
            let precision = scale / (variance + Vector::new(EPSILON)).sqrt();
            affine[PRECISION * row + column] = precision;
            scale = norm[column] * precision;
            shift = norm[row + column];
        }
        affine[MEAN * row + column] = mean;
        affine[SCALE * row + column] = scale;
        affine[SHIFT * row + column] = shift;
    }
}

/// Adds to the gradient of a bias, or of a BatchNorm if it is to write a correction.
#[cube(launch_unchecked)]
fn learn<N: Size>(
    spread: Spread,
    parts: &[Vector<f32, N>],
    affine: &[Vector<f32, N>],
    count: f32,
    gradient: &mut [Vector<f32, N>],
    correction: ComptimeOption<&mut [Vector<f32, N>]>,
) {
    let (column, row) = (spread.column(), spread.vectors);
    let mut sums = zeros::<N>(2usize);
    spread.total(parts, &mut sums, 2usize);
    if spread.leads() {
        #[comptime]
        match correction {
            ComptimeOption::Some(correction) => {
                let (precision, count) = (affine[PRECISION * row + column], Vector::new(count));
                gradient[column] += sums[1] * precision;
                gradient[row + column] += sums[0];
                correction[column] = sums[0] / count;
                correction[row + column] = sums[1] * precision * precision / count;
            }
            ComptimeOption::None => gradient[column] += sums[0],
        }
    }
}

/// A network's numbers on the GPU. Training writes the batch's statistics, and inference reads the running ones.
pub(super) struct Numbers {
    pub weights: Buffer,
    pub statistics: Buffer,
    pub is_training: bool,
}

impl Gpu {
    /// The affine map of an input over `count` pixels, if it has a bias or a BatchNorm.
    pub fn affine(
        &self,
        input: &Input,
        map: &Pixels,
        count: usize,
        numbers: &Numbers,
    ) -> Option<Buffer> {
        let (channels, weights) = (input.shape.channels, &numbers.weights);
        let bias = input.bias.map(|at| weights.part(at, channels));
        let norm = (input.norm).map(|norm| weights.part(norm.weights, 2 * channels));
        bias.as_ref().or(norm.as_ref())?;
        let statistics = (input.norm).map_or(numbers.statistics.part(0, 0), |norm| {
            numbers.statistics.part(norm.statistics, 2 * channels)
        });
        let parts = (norm.is_some() && numbers.is_training).then(|| {
            let grid = Grid::new(self, count, channels, width([], &[channels, map.pitch]));
            let parts = self.take(grid.parts * 2 * channels);
            spread!(
                gather,
                self,
                grid,
                map.values.arg(),
                map.pitch / grid.width,
                parts.arg()
            );
            parts
        });
        let rows = parts
            .as_ref()
            .map_or(1, |parts| parts.len() / (2 * channels));
        let batch = (parts.as_ref()).map(|parts| {
            BatchLaunch::new(parts.arg(), map.values.arg(), count as f32, unbias(count))
        });
        let [bias, norm] = [&bias, &norm].map(|part| part.as_ref().map(Buffer::arg));
        let (grid, affine) = (Grid::narrow(self, rows, channels), self.take(4 * channels));
        spread!(
            prepare,
            self,
            grid,
            batch.into(),
            bias.into(),
            norm.into(),
            statistics.arg(),
            affine.arg()
        );
        Some(affine)
    }

    /// Turns the parts of Σg and Σg·(x − mean) into the weights' gradient. A BatchNorm gives the rows `a` and
    /// `b` for which x's gradient is `(g − a − b·(x − mean)) · scale`. Its mean absorbs a bias, which has none.
    pub fn learn(
        &self,
        input: &Input,
        affine: &Buffer,
        parts: &Buffer,
        count: usize,
        gradient: &Buffer,
    ) -> Option<Buffer> {
        let channels = input.shape.channels;
        let correction = input.norm.map(|_| self.take(2 * channels));
        let own = match input.norm {
            Some(norm) => gradient.part(norm.weights, 2 * channels),
            None => gradient.part(input.bias?, channels),
        };
        let grid = Grid::narrow(self, parts.len() / (2 * channels), channels);
        let written = correction.as_ref().map(Buffer::arg);
        spread!(
            learn,
            self,
            grid,
            parts.arg(),
            affine.arg(),
            count as f32,
            own.arg(),
            written.into()
        );
        correction
    }
}
