//! The linear maps of Winograd's F(4×4, 3×3), with the matrices of Lavin and Gray (2016), and their adjoints.

use pulp::Simd;

use super::epilogue::{Epilogue, Terms};
use super::frame::Frame;
use super::gemm::{Axis, Matrix};
use super::memory::LINE;
use super::simd::{Cpu, Vector, for_lanes, kernel};

const B_T: [[f32; 6]; 6] = [
    [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
    [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
    [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
    [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
    [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
];
const G: [[f32; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];
const A_T: [[f32; 6]; 4] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
    [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
    [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
];
/// The points of a transformed tile.
pub(super) const POINTS: usize = 36;

/// Transformed tiles or filters, as `[tile, point, channel]`.
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    pub channels: usize,
}

impl Tiles {
    /// Each point's channels start on a cache line.
    pub fn point(self) -> usize {
        self.channels.next_multiple_of(LINE)
    }

    /// An odd number of lines, so that one point of many tiles spreads over all cache sets.
    pub fn pitch(self) -> usize {
        POINTS * self.point() + LINE
    }

    fn grid(self) -> Grid {
        Grid {
            row: 6 * self.point(),
            column: self.point(),
            rows: 6,
            columns: 6,
        }
    }

    /// The matrix of one point, a row a tile.
    pub fn matrix(self, values: &[f32], point: usize) -> Matrix<'_> {
        let values = values.get(point * self.point()..).unwrap_or_default();
        Matrix::new(values, Axis::Stride(self.pitch()))
    }
}

/// A transform of all tiles of one image.
pub(super) type Transform = fn(Cpu, &Frame, &[f32], &mut [f32]);

/// The steps between the vectors of a square, and how much of the square exists.
#[derive(Clone, Copy)]
struct Grid {
    row: usize,
    column: usize,
    rows: usize,
    columns: usize,
}

/// For each tile of an image: its offset among the tiles and in the frame, and its grid there.
#[inline(always)]
fn places(frame: &Frame, side: usize) -> impl Iterator<Item = (usize, usize, Grid)> {
    let across = frame.shape.width.div_ceil(4);
    let pitch = Tiles {
        channels: frame.shape.channels,
    }
    .pitch();
    (0..frame.shape.height.div_ceil(4)).flat_map(move |down| {
        (0..across).map(move |along| {
            let (top, left) = (4 * down, 4 * along);
            let rows = side.min(frame.outer.height - top);
            let columns = side.min(frame.outer.width - left);
            let grid = Grid {
                row: frame.row(),
                column: frame.outer.channels,
                rows,
                columns,
            };
            (
                (down * across + along) * pitch,
                frame.at(0, top, left),
                grid,
            )
        })
    })
}

kernel! {
    pub(super) fn input_forward<S>(simd, frame: &Frame, image: &[f32], tiles: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 6) {
            let grid = Grid { rows: 6, columns: 6, ..grid };
            transform(simd, &B_T, layout.channels, (&image[pixel..], grid), (&mut tiles[tile..], layout.grid()), Store::Set);
        }
    }
}

kernel! {
    pub(super) fn input_backward<S>(simd, frame: &Frame, tiles: &[f32], image: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        image.fill(0.0);
        for (tile, pixel, grid) in places(frame, 6) {
            let grid = Grid { rows: 6, columns: 6, ..grid };
            transform(simd, &const { turn(B_T) }, layout.channels, (&tiles[tile..], layout.grid()), (&mut image[pixel..], grid), Store::Add);
        }
    }
}

kernel! {
    pub(super) fn output_forward<S>(simd, frame: &Frame, tiles: &[f32], image: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 4) {
            transform(simd, &A_T, layout.channels, (&tiles[tile..], layout.grid()), (&mut image[pixel..], grid), Store::Set);
        }
    }
}

kernel! {
    pub(super) fn output_finished<S>(simd, frame: &Frame, tiles: &[f32], image: &mut [f32], epilogue: Epilogue) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 4) {
            let store = Store::Finish(epilogue.skip(pixel));
            transform(simd, &A_T, layout.channels, (&tiles[tile..], layout.grid()), (&mut image[pixel..], grid), store);
        }
    }
}

kernel! {
    pub(super) fn output_backward<S>(simd, frame: &Frame, image: &[f32], tiles: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 4) {
            transform(simd, &const { turn(A_T) }, layout.channels, (&image[pixel..], grid), (&mut tiles[tile..], layout.grid()), Store::Set);
        }
    }
}

kernel! {
    /// Transforms one row of filters, whose taps lie `tap` values apart.
    pub(super) fn filter_forward<S>(simd, weights: &[f32], tap: usize, layout: Tiles, to: &mut [f32]) {
        let grid = Grid { row: 3 * tap, column: tap, rows: 3, columns: 3 };
        transform(simd, &G, layout.channels, (weights, grid), (to, layout.grid()), Store::Set);
    }
}

kernel! {
    pub(super) fn filter_backward<S>(simd, from: &[f32], layout: Tiles, taps: [&mut [f32]; 9]) {
        let grid = Grid { row: 3 * LINE, column: LINE, rows: 3, columns: 3 };
        let mut square = [0.0; 9 * LINE];
        let mut taps = taps;
        for first in (0..layout.channels).step_by(LINE) {
            transform(simd, &const { turn(G) }, LINE, (&from[first..], layout.grid()), (&mut square, grid), Store::Set);
            for (tap, line) in taps.iter_mut().zip(square.as_chunks::<LINE>().0) {
                match tap[first..].first_chunk_mut() {
                    Some(whole) => *whole = *line,
                    None => tap[first..].copy_from_slice(&line[..layout.channels - first]),
                }
            }
        }
    }
}

/// How a transform's results are written.
#[derive(Clone, Copy)]
enum Store<'a> {
    Set,
    Add,
    Finish(Epilogue<'a>),
}

/// Computes `M X Mᵀ` for each channel. What a grid lacks is read as 0, or not written.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn transform<S: Simd, const I: usize, const O: usize>(
    simd: S,
    matrix: &[[f32; I]; O],
    channels: usize,
    (from, source): (&[f32], Grid),
    (to, target): (&mut [f32], Grid),
    store: Store,
) {
    let zero = Vector::splat(simd, 0.0);
    for_lanes!(simd, channels, |lanes| {
        let mut half = [[zero; I]; O];
        for column in 0..I {
            if column < source.columns {
                let strip = lanes.strip(&from[column * source.column..], source.row, source.rows);
                let mut values = [zero; I];
                for row in 0..I {
                    if row < source.rows {
                        values[row] = strip.get(row);
                    }
                }
                let values = multiply(matrix, values);
                for row in 0..O {
                    half[row][column] = values[row];
                }
            }
        }
        for row in 0..O {
            if row < target.rows {
                let mut strip =
                    lanes.strip_mut(&mut to[row * target.row..], target.column, target.columns);
                let epilogue = match store {
                    Store::Finish(epilogue) => Some(epilogue.skip(row * target.row)),
                    _ => None,
                };
                let terms = Terms::new(epilogue, lanes, target.column, target.columns);
                let values = multiply(matrix, half[row]);
                for column in 0..O {
                    if column < target.columns {
                        strip.put(
                            column,
                            terms.apply(column, values[column]),
                            matches!(store, Store::Add),
                        );
                    }
                }
            }
        }
    });
}

/// A constant matrix times a vector. Unrolled, the tests on the entries compile away.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn multiply<S: Simd, const I: usize, const O: usize>(
    matrix: &[[f32; I]; O],
    values: [Vector<S>; I],
) -> [Vector<S>; O] {
    let simd = values[0].0;
    let mut result = [values[0]; O];
    for row in 0..O {
        // −0 is the one start that the compiler may drop from a sum.
        result[row] = Vector::splat(simd, -0.0);
        for column in (0..I).rev() {
            if matrix[row][column] != 0.0 {
                result[row] =
                    values[column].mul_add(Vector::splat(simd, matrix[row][column]), result[row]);
            }
        }
    }
    result
}

/// The transpose of a constant matrix.
const fn turn<const I: usize, const O: usize>(matrix: [[f32; I]; O]) -> [[f32; O]; I] {
    let (mut turned, mut at) = ([[0.0; O]; I], 0);
    while at < I * O {
        turned[at % I][at / I] = matrix[at / I][at % I];
        at += 1;
    }
    turned
}
