//! Convolution and both of its gradients, as one matrix product on the tensor cores, in TF32.
//!
//! The left factor has a row for each pixel, with the channels of each of its taps side by side. It is
//! never written out: a block gathers its tiles from the map.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::memory::{Buffer, Gpu, width};
use super::slide::{Geometry, Slide};

/// The threads in a block: four warps, which share the rows of its tile.
const UNITS: usize = 128;
/// The terms of each sum that a block takes in one round.
const DEPTH: usize = 32;
/// The tensor cores multiply `SIDE × STEP` by `STEP × SIDE`.
pub(super) const SIDE: usize = 16;
pub(super) const STEP: usize = 8;
/// The rows and columns of the output that a block may take, from the most to the fewest.
const TILES: [(usize, usize); 4] = [(128, 64), (64, 64), (64, 32), (64, 16)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Product {
    /// Of the input and the weights.
    Output,
    /// Of the output's gradient and the weights.
    InputGradient,
    /// Of the input and the output's gradient.
    WeightGradient,
}

/// A tile of a factor, laid out like the factor itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Panel {
    /// Whether the terms of a sum lie along a line.
    is_deep: bool,
    lines: usize,
    len: usize,
    /// The padding keeps a warp's reads in different banks.
    pitch: usize,
}

impl Panel {
    fn new(breadth: usize, is_deep: bool) -> Self {
        let (lines, len, padding) = if is_deep {
            (breadth, DEPTH, 4)
        } else {
            (DEPTH, breadth, 8)
        };
        Self {
            is_deep,
            lines,
            len,
            pitch: len + padding,
        }
    }

    fn layout(self, is_left: bool) -> MatrixLayout {
        if self.is_deep == is_left {
            MatrixLayout::RowMajor
        } else {
            MatrixLayout::ColMajor
        }
    }
}

/// A factor's tile, on its way through the threads' registers to the block's shared memory.
#[derive(CubeType)]
struct Stage<N: Size> {
    held: Array<Vector<f32, N>>,
    shared: Shared<[Vector<tf32, N>]>,
    #[cube(comptime)]
    panel: Panel,
}

/// How many vectors each thread moves, of a tile of `values`.
#[cube]
fn turns<N: Size>(#[comptime] values: usize) -> comptime_type!(usize) {
    let width = N::value();
    comptime![values / width / UNITS]
}

/// The line and the place in it of the vector that this thread moves in a turn.
#[cube]
fn spot<N: Size>(turn: usize, #[comptime] len: usize) -> (usize, usize) {
    let width = N::value();
    let at = UNIT_POS as usize * width;
    (at / len + turn * comptime![UNITS * width / len], at % len)
}

#[cube]
impl<N: Size> Stage<N> {
    fn new(#[comptime] panel: Panel) -> Stage<N> {
        let width = N::value();
        Stage::<N> {
            held: Array::new(turns::<N>(comptime![panel.lines * panel.len])),
            shared: Shared::new_aligned_slice(
                comptime![panel.lines * panel.pitch / width],
                32usize,
            ),
            panel,
        }
    }

    /// Reads the tile that has the output's row or column `first`, and the terms from `term` on.
    fn fetch(&mut self, factor: &Factor<N>, first: usize, term: usize) {
        let panel = comptime![self.panel];
        let (top, left) = if comptime![panel.is_deep] {
            (first, term)
        } else {
            (term, first)
        };
        #[unroll]
        for turn in 0..turns::<N>(comptime![panel.lines * panel.len]) {
            let (line, place) = spot::<N>(turn, panel.len);
            self.held[turn] = factor.get(top + line, left + place);
        }
    }

    fn share(&mut self) {
        let panel = comptime![self.panel];
        #[unroll]
        for turn in 0..turns::<N>(comptime![panel.lines * panel.len]) {
            let (line, place) = spot::<N>(turn, panel.len);
            self.shared[(line * panel.pitch + place) / N::value()] =
                Vector::cast_from(self.held[turn]);
        }
    }

    fn fragment(&self, first: usize, term: usize, #[comptime] is_left: bool) -> Matrix<tf32> {
        let panel = comptime![self.panel];
        let at = if comptime![panel.is_deep] {
            first * panel.pitch + term
        } else {
            term * panel.pitch + first
        };
        let ident = comptime![if is_left {
            MatrixIdent::A
        } else {
            MatrixIdent::B
        }];
        let layout = comptime![panel.layout(is_left)];
        // SAFETY: it is loaded before it is read.
        let mut fragment =
            unsafe { Matrix::<tf32>::uninitialized(ident, SIDE, SIDE, STEP, layout) };
        let values = &self.shared[at / N::value()..self.shared.len()];
        cmma::load(&mut fragment, values, comptime![panel.pitch as u32]);
        fragment
    }
}

/// A matrix whose lines are cut into runs of `channels`, one for each tap. It is 0 beyond its edges.
#[derive(CubeType, CubeLaunch)]
struct Factor<N: Size> {
    values: Box<[Vector<f32, N>]>,
    lines: usize,
    len: usize,
    channels: usize,
    divisor: FastDivmod<usize>,
    /// Finds a line's run for a tap. Without it, all lines' runs for one tap lie together.
    slide: ComptimeOption<Slide>,
}

#[cube]
impl<N: Size> Factor<N> {
    fn run(&self, line: usize, tap: usize) -> (usize, bool) {
        #[comptime]
        match &self.slide {
            ComptimeOption::Some(slide) => slide.source(line, slide.tap(tap)),
            ComptimeOption::None => (tap * self.lines + line, true.runtime()),
        }
    }

    fn get(&self, line: usize, place: usize) -> Vector<f32, N> {
        let (tap, channel) = self.divisor.div_mod(place);
        let (run, exists) = self.run(line, tap);
        let mut value = Vector::new(0.0f32);
        if exists && line < self.lines && place < self.len {
            value = self.values[(run * self.channels + channel) / N::value()];
        }
        value
    }
}

/// The output's size, and the rounds of each sum: in all, and for one block.
#[derive(CubeType, CubeLaunch)]
struct Extent {
    rows: usize,
    columns: usize,
    rounds: usize,
    share: usize,
}

/// Each block writes one tile of one part of the sums.
#[cube(launch_unchecked)]
fn multiply<N: Size>(
    left: Factor<N>,
    right: Factor<N>,
    parts: &mut [Vector<f32, N>],
    extent: Extent,
    #[comptime] product: Product,
    #[comptime] tile: (usize, usize),
) {
    let (height, breadth) = tile;
    let (down, across) = comptime![(height / (4 * SIDE), breadth / SIDE)];
    let mut lefts = Stage::<N>::new(comptime![Panel::new(
        height,
        product != Product::WeightGradient
    )]);
    let mut rights = Stage::<N>::new(comptime![Panel::new(
        breadth,
        product == Product::InputGradient
    )]);
    let mut sums = Sequence::<Matrix<f32>>::new();
    #[unroll]
    for _ in 0..comptime![down * across] {
        let (ident, layout) = comptime![(MatrixIdent::Accumulator, MatrixLayout::Undefined)];
        sums.push(Matrix::<f32>::from_value(
            ident, SIDE, SIDE, STEP, layout, 0.0,
        ));
    }

    let (block, part) = (CUBE_POS_X as usize, CUBE_POS_Y as usize);
    let tiles = (extent.columns + breadth - 1) / breadth;
    let (top, first) = (block / tiles * height, block % tiles * breadth);
    let own = UNIT_POS as usize / 32 * SIDE;
    let start = part * extent.share;
    let end = min(start + extent.share, extent.rounds);
    // A round's tiles are on their way while those of the round before are multiplied.
    for round in start..end + 1 {
        if round < end {
            lefts.fetch(&left, top, round * DEPTH);
            rights.fetch(&right, first, round * DEPTH);
        }
        if round > start {
            #[unroll]
            for step in 0..comptime![DEPTH / STEP] {
                let mut rows = Sequence::<Matrix<tf32>>::new();
                #[unroll]
                for y in 0..down {
                    rows.push(lefts.fragment(own + y * 4 * SIDE, step * STEP, true));
                }
                #[unroll]
                for x in 0..across {
                    let column = rights.fragment(x * SIDE, step * STEP, false);
                    #[unroll]
                    for y in 0..down {
                        let sum = &sums[y * across + x];
                        cmma::execute(&rows[y], &column, sum, sum);
                    }
                }
            }
        }
        sync_cube();
        lefts.share();
        rights.share();
        sync_cube();
    }

    // The tensor cores write whole fragments, so the tile leaves through shared memory.
    let width = N::value();
    let pitch = comptime![breadth + 4];
    let len = comptime![4 * SIDE * pitch / width];
    let mut shared = Shared::<[Vector<f32, N>]>::new_aligned_slice(len, 32usize);
    #[unroll]
    for y in 0..down {
        #[unroll]
        for x in 0..across {
            let to = &mut shared[(own * pitch + x * SIDE) / width..len];
            cmma::store(
                to,
                &sums[y * across + x],
                comptime![pitch as u32],
                MatrixLayout::RowMajor,
            );
        }
        sync_cube();
        #[unroll]
        for turn in 0..turns::<N>(comptime![4 * SIDE * breadth]) {
            let (line, place) = spot::<N>(turn, breadth);
            let (row, column) = (top + y * 4 * SIDE + line, first + place);
            if row < extent.rows && column < extent.columns {
                parts[((part * extent.rows + row) * extent.columns + column) / width] =
                    shared[(line * pitch + place) / width];
            }
        }
        sync_cube();
    }
}

impl Gpu {
    /// Writes a product of two factors, which are in the order in which [`Product`] names them.
    pub fn convolve(
        &self,
        product: Product,
        geometry: Geometry,
        factors: [&Buffer; 2],
        output: &Buffer,
    ) {
        let backward = product == Product::InputGradient;
        let (own, other) = geometry.ends(backward);
        let pixels = geometry.images * own.pixels();
        let (gathered, columns) = (geometry.window.taps() * other.channels, own.channels);
        let (rows, terms, least) = match product {
            Product::WeightGradient => (gathered, pixels, 8),
            _ => (pixels, gathered, 16),
        };
        // Small outputs occupy the GPU with smaller tiles, and by cutting their sums into parts.
        let rounds = terms.div_ceil(DEPTH);
        let most = (rounds / least).max(1);
        let blocks = |(height, breadth)| rows.div_ceil(height) * columns.div_ceil(breadth);
        let suits = |&tile: &(usize, usize)| {
            tile.0 < 2 * rows.max(64)
                && tile.1 < 2 * columns
                && blocks(tile) * most >= 2 * self.processors()
        };
        let tile = TILES.into_iter().find(suits).unwrap_or(TILES[3]);
        let share = rounds.div_ceil((4 * self.processors() / blocks(tile)).clamp(1, most));
        let count = rounds.div_ceil(share);
        let parts = (count > 1).then(|| self.take(count * output.len()));

        let [left, right] = factors;
        let factor = |values: &Buffer, lines, len, channels, slide: Option<_>| {
            FactorLaunch::new(values.arg(), lines, len, channels, channels, slide.into())
        };
        // SAFETY: see the module `gpu`.
        unsafe {
            multiply::launch_unchecked(
                &self.client,
                CubeCount::new_2d(blocks(tile) as u32, count as u32),
                CubeDim::new_1d(UNITS as u32),
                width([left, right, output], &[own.channels, other.channels]),
                factor(
                    left,
                    pixels,
                    gathered,
                    other.channels,
                    Some(geometry.arg(backward)),
                ),
                if backward {
                    factor(right, columns, terms, other.channels, None)
                } else {
                    factor(right, terms, columns, columns, None)
                },
                parts.as_ref().unwrap_or(output).arg(),
                ExtentLaunch::new(rows, columns, rounds, share),
                product,
                tile,
            );
        }
        if let Some(parts) = parts {
            self.total(&parts, output);
        }
    }
}
