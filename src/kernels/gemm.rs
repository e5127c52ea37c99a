//! The matrix product under every convolution.
//!
//! Rows and columns are found through strides or offset tables. With tables, the left matrix can be
//! the patches of an image without a copy of them.

use std::ops::Range;

use pulp::Simd;
use rayon::prelude::*;

use super::lookahead::Lookahead;
use super::memory::{LINE, OperatorScratch};
use super::simd::{Cpu, Lanes, kernel};
use super::tile::{Output, Tile, pace, tallest, widest};

/// The rows of the right matrix that one pass covers.
pub(super) const DEPTH: usize = 256;
/// The values of the right matrix that one pass covers: a quarter of a megabyte, for the L2 cache.
pub(super) const BLOCK: usize = 64 << 10;
/// Products with fewer multiplications are not worth waking a thread for.
pub(super) const PARALLEL_WORK: usize = 200_000;

/// Where the rows, or the columns, of a matrix start.
#[derive(Clone, Copy)]
pub(super) enum Axis<'a> {
    Stride(usize),
    Table(&'a [u32]),
}

impl Axis<'_> {
    #[inline(always)]
    pub fn at(self, index: usize) -> usize {
        match self {
            Self::Stride(stride) => index * stride,
            Self::Table(table) => table[index] as usize,
        }
    }

    /// The largest offset among the first `len`.
    fn reach(self, len: usize) -> usize {
        match self {
            Self::Stride(stride) => (len - 1).saturating_mul(stride),
            Self::Table(table) => table[..len].iter().fold(0, |most, &at| most.max(at)) as usize,
        }
    }

    /// Whether `len` rows of `width` values are certain not to overlap.
    pub fn is_disjoint(self, len: usize, width: usize) -> bool {
        (1..len).all(|row| self.at(row) >= self.at(row - 1) + width)
    }
}

/// The matrix whose entry (i, j) is `values[rows(i) + columns(j)]`.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub values: &'a [f32],
    pub rows: Axis<'a>,
    pub columns: Axis<'a>,
}

impl<'a> Matrix<'a> {
    /// A matrix whose rows are contiguous.
    pub fn new(values: &'a [f32], rows: Axis<'a>) -> Self {
        Self {
            values,
            rows,
            columns: Axis::Stride(1),
        }
    }

    pub fn transpose(self) -> Self {
        Self {
            values: self.values,
            rows: self.columns,
            columns: self.rows,
        }
    }

    /// Where some columns start, written to the front of `to`.
    #[inline(always)]
    pub fn offsets(self, columns: Range<usize>, to: &mut [usize]) -> &[usize] {
        let to = &mut to[..columns.len()];
        for (offset, column) in to.iter_mut().zip(columns) {
            *offset = self.columns.at(column);
        }
        to
    }

    pub fn holds(self, rows: usize, columns: usize) -> bool {
        self.rows
            .reach(rows)
            .saturating_add(self.columns.reach(columns))
            < self.values.len()
    }
}

/// The product of an m×k and a k×n matrix.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub left: Matrix<'a>,
    pub right: Matrix<'a>,
    /// `[m, k, n]`.
    pub size: [usize; 3],
    /// Whether to add to the output. Only then may its rows overlap.
    pub add: bool,
}

impl Product<'_> {
    /// Computes the product into the `rows` of `values`, on all threads if `parallel`.
    pub fn write(
        &self,
        cpu: Cpu,
        parallel: bool,
        values: &mut [f32],
        rows: Axis,
        scratch: &mut OperatorScratch,
    ) {
        let [m, k, n] = self.size;
        if k == 0 && !self.add {
            (0..m).for_each(|row| values[rows.at(row)..][..n].fill(0.0));
        }
        if m == 0 || k == 0 || n == 0 {
            return;
        }
        let output = &Output::new(values, rows, self.left, self.size, None);
        let threads = rayon::current_num_threads();
        if !(parallel && threads > 1 && m * k * n >= PARALLEL_WORK && rows.is_disjoint(m, n)) {
            return block(
                cpu,
                self,
                output,
                [0..m, 0..n],
                scratch.packed.resize(BLOCK),
                &mut scratch.lookahead,
            );
        }
        // Splitting the columns first lets each thread pack a different part of the right matrix.
        let width = n.div_ceil(threads).next_multiple_of(4 * LINE);
        let parts = shares([m, n], width);
        let packed = scratch.packed.resize(BLOCK * parts.len());
        parts
            .zip(packed.par_chunks_mut(BLOCK))
            .for_each(|(part, packed)| {
                block(cpu, self, output, part, packed, &mut Lookahead::default());
            });
    }

    /// The right matrix's row stride, if the tiles can read it where it is.
    fn stride_in_place(&self, rows: usize, lanes: usize) -> Option<usize> {
        let (Axis::Stride(stride), Axis::Stride(1)) = (self.right.rows, self.right.columns) else {
            return None;
        };
        let aligned = ((self.right.values.as_ptr().addr() / 4) | stride).is_multiple_of(lanes);
        let stays_cached =
            aligned && self.size[2] <= 4 * LINE && (stride <= 4 * LINE || stride / LINE % 2 == 1);
        (self.size[2].is_multiple_of(lanes) && (rows <= 8 || stays_cached)).then_some(stride)
    }
}

/// Each thread's rows and columns of an m×n output, where a thread takes `width` columns.
pub(super) fn shares(
    [m, n]: [usize; 2],
    width: usize,
) -> impl IndexedParallelIterator<Item = [Range<usize>; 2]> {
    let across = n.div_ceil(width);
    let height = m.div_ceil(rayon::current_num_threads() / across);
    let share = move |index: usize| {
        let (top, left) = (index / across * height, index % across * width);
        [top..m.min(top + height), left..n.min(left + width)]
    };
    (0..across * m.div_ceil(height)).into_par_iter().map(share)
}

kernel! {
    /// Computes the given rows and columns of a product.
    fn block<S>(simd, product: &Product, output: &Output, part: [Range<usize>; 2], packed: &mut [f32], lookahead: &mut Lookahead) {
        let [rows, columns] = part;
        let k = product.size[1];
        let panel = widest::<S>();
        let in_place = product.stride_in_place(rows.len(), S::F32_LANES);
        // A right matrix that is read just once streams best a few whole rows at a time.
        let streams = in_place.is_some() && rows.len() <= 8 && columns.len() > panel;
        let depth = k.div_ceil(k.div_ceil(if streams { 32 } else { DEPTH }));
        let span = if in_place.is_some() { columns.len() } else { BLOCK / depth / panel * panel };
        let (tallest, pace) = (tallest::<S>(columns.len().min(panel)), pace::<S>(columns.len()));
        let mut offsets = [0; DEPTH];
        for top in (0..k).step_by(depth) {
            let inner = top..k.min(top + depth);
            let offsets = product.left.offsets(inner.clone(), &mut offsets);
            for left in columns.clone().step_by(span) {
                let end = columns.end.min(left + span);
                if in_place.is_none() {
                    for (first, to) in (left..end).step_by(panel).zip(packed.chunks_mut(depth * panel)) {
                        pack(simd, product.right, inner.clone(), first..end.min(first + panel), to);
                    }
                }
                let mut row = rows.start;
                while row < rows.end {
                    let height = tallest.min(rows.end - row);
                    let mut first = left;
                    while first < end {
                        let width = panel.min(end - first);
                        let (right, stride) = match in_place {
                            Some(stride) => (&product.right.values[top * stride + first..], stride),
                            None => (&packed[(first - left) * depth..], width.next_multiple_of(S::F32_LANES)),
                        };
                        let tile = Tile {
                            left: &product.left,
                            offsets,
                            right,
                            stride,
                            output,
                            rows: row..row + height,
                            columns: first..first + width,
                            add: product.add || top > 0,
                            epilogue: None,
                            ahead: lookahead.take(inner.len(), pace),
                        };
                        tile.compute(simd);
                        first += panel;
                    }
                    row += height;
                }
            }
        }
    }
}

/// Copies part of a matrix into rows of whole vectors.
#[inline(always)]
pub(super) fn pack<S: Simd>(
    simd: S,
    from: Matrix,
    rows: Range<usize>,
    columns: Range<usize>,
    to: &mut [f32],
) {
    let stride = columns.len().next_multiple_of(S::F32_LANES);
    if let Axis::Stride(1) = from.columns {
        let (whole, rest) = (columns.len() / S::F32_LANES, columns.len() % S::F32_LANES);
        let last = Lanes::new(simd, whole * S::F32_LANES, rest);
        for (row, to) in rows.zip(to.chunks_exact_mut(stride)) {
            let values = &from.values[from.rows.at(row) + columns.start..][..columns.len()];
            let (from, to) = (S::as_simd_f32s(values).0, S::as_mut_simd_f32s(to).0);
            for index in 0..4 {
                if index < whole {
                    to[index] = from[index];
                }
            }
            if rest > 0 {
                to[whole] = last.load(values).1;
            }
        }
    } else {
        let Axis::Stride(1) = from.rows else {
            unreachable!("one axis of a right matrix is contiguous")
        };
        if stride > columns.len() {
            to[..rows.len() * stride].fill(0.0);
        }
        let starts = |column| from.columns.at(columns.start + column) + rows.start;
        transpose(
            simd,
            from.values,
            starts,
            [columns.len(), rows.len()],
            to,
            stride,
        );
    }
}

/// Writes the transpose of the `size[0]` rows of `size[1]` values that begin at `starts(row)`.
#[inline(always)]
pub(super) fn transpose<S: Simd>(
    _: S,
    from: &[f32],
    starts: impl Fn(usize) -> usize,
    size: [usize; 2],
    to: &mut [f32],
    stride: usize,
) {
    const SIDE: usize = 8;
    let [rows, columns] = size;
    for top in (0..rows).step_by(SIDE) {
        let mut done = 0;
        if top + SIDE <= rows {
            let lines: [&[[f32; SIDE]]; SIDE] =
                std::array::from_fn(|row| from[starts(top + row)..][..columns].as_chunks().0);
            for square in 0..columns / SIDE {
                let values: [[f32; SIDE]; SIDE] = std::array::from_fn(|row| lines[row][square]);
                for column in 0..SIDE {
                    let turned: [f32; SIDE] = std::array::from_fn(|row| values[row][column]);
                    to[(square * SIDE + column) * stride + top..][..SIDE].copy_from_slice(&turned);
                }
            }
            done = columns / SIDE * SIDE;
        }
        for row in top..rows.min(top + SIDE) {
            for column in done..columns {
                to[column * stride + row] = from[starts(row) + column];
            }
        }
    }
}
