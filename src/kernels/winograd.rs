//! 3×3 convolution by Winograd's F(4×4, 3×3), which needs a quarter of the multiplications.
//!
//! With the matrices of Lavin and Gray (2016), a 4×4 output tile is `Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A`.
//! Summed over channels, the ⊙ becomes 36 matrix products. The backward pass is the adjoint of each
//! of these linear maps, in reverse order.

use pulp::Simd;

use super::conv::transpose_matrix;
use super::epilogue::{Epilogue, Terms};
use super::frame::Frame;
use super::gemm::{Axis, Matrix, Product};
use super::memory::{Buffer, LINE, OperatorScratch};
use super::operator::{Context, Direction, Gradients, Operator, Setup};
use super::panels::{pack_panels, packed_len};
use super::program::Window;
use super::schedule::for_parts;
use super::simd::{Cpu, Vector, for_lanes, kernel};
use crate::data::Shape;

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
const POINTS: usize = 36;

/// Transformed tiles or filters, as `[tile, point, channel]`.
#[derive(Clone, Copy)]
struct Tiles {
    channels: usize,
}

impl Tiles {
    /// Each point's channels start on a cache line.
    fn point(self) -> usize {
        self.channels.next_multiple_of(LINE)
    }

    /// An odd number of lines, so that one point of many tiles spreads over all cache sets.
    fn pitch(self) -> usize {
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
    fn matrix(self, values: &[f32], point: usize) -> Matrix<'_> {
        let values = values.get(point * self.point()..).unwrap_or_default();
        Matrix::new(values, Axis::Stride(self.pitch()))
    }
}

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
                let (mut transposed, tap) =
                    (setup.workspace.take(weights.len()), weights.len() / 9);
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

/// Transforms the tiles of a chunk to images.
fn to_images(context: &Context, kernel: Transform, frame: &Frame, from: &[f32], to: &mut [f32]) {
    let (cpu, size, epilogue) = (
        context.cpu,
        from.len() / context.images.len(),
        context.epilogue,
    );
    for_parts(context.parallel, to, frame.outer.size(), |image, to| {
        let tiles = &from[image * size..];
        match epilogue {
            Some(epilogue) => {
                output_finished(cpu, frame, tiles, to, epilogue.skip(image * to.len()))
            }
            None => kernel(cpu, frame, tiles, to),
        }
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
            to_images(context, output_forward, &self.output, products, output);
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
                let (left, outer) = (
                    ins.matrix(input, point).transpose(),
                    outs.matrix(outer, point),
                );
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
                to_images(context, input_backward, &self.input, input, gradient);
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
        use rayon::prelude::*;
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

/// A transform of all tiles of one image.
type Transform = fn(Cpu, &Frame, &[f32], &mut [f32]);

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
    let (across, pitch) = (
        frame.shape.width.div_ceil(4),
        Tiles {
            channels: frame.shape.channels,
        }
        .pitch(),
    );
    (0..frame.shape.height.div_ceil(4)).flat_map(move |down| {
        (0..across).map(move |along| {
            let (top, left) = (4 * down, 4 * along);
            let (rows, columns) = (
                side.min(frame.outer.height - top),
                side.min(frame.outer.width - left),
            );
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
    fn input_forward<S>(simd, frame: &Frame, image: &[f32], tiles: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 6) {
            let grid = Grid { rows: 6, columns: 6, ..grid };
            transform(simd, &B_T, layout.channels, (&image[pixel..], grid), (&mut tiles[tile..], layout.grid()), Store::Set);
        }
    }
}

kernel! {
    fn input_backward<S>(simd, frame: &Frame, tiles: &[f32], image: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        image.fill(0.0);
        for (tile, pixel, grid) in places(frame, 6) {
            let grid = Grid { rows: 6, columns: 6, ..grid };
            transform(simd, &const { turn(B_T) }, layout.channels, (&tiles[tile..], layout.grid()), (&mut image[pixel..], grid), Store::Add);
        }
    }
}

kernel! {
    fn output_forward<S>(simd, frame: &Frame, tiles: &[f32], image: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 4) {
            transform(simd, &A_T, layout.channels, (&tiles[tile..], layout.grid()), (&mut image[pixel..], grid), Store::Set);
        }
    }
}

kernel! {
    fn output_finished<S>(simd, frame: &Frame, tiles: &[f32], image: &mut [f32], epilogue: Epilogue) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 4) {
            let store = Store::Finish(epilogue.skip(pixel));
            transform(simd, &A_T, layout.channels, (&tiles[tile..], layout.grid()), (&mut image[pixel..], grid), store);
        }
    }
}

kernel! {
    fn output_backward<S>(simd, frame: &Frame, image: &[f32], tiles: &mut [f32]) {
        let layout = Tiles { channels: frame.shape.channels };
        for (tile, pixel, grid) in places(frame, 4) {
            transform(simd, &const { turn(A_T) }, layout.channels, (&image[pixel..], grid), (&mut tiles[tile..], layout.grid()), Store::Set);
        }
    }
}

kernel! {
    /// Transforms one row of filters, whose taps lie `tap` values apart.
    fn filter_forward<S>(simd, weights: &[f32], tap: usize, layout: Tiles, to: &mut [f32]) {
        let grid = Grid { row: 3 * tap, column: tap, rows: 3, columns: 3 };
        transform(simd, &G, layout.channels, (weights, grid), (to, layout.grid()), Store::Set);
    }
}

kernel! {
    fn filter_backward<S>(simd, from: &[f32], layout: Tiles, taps: [&mut [f32]; 9]) {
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
