//! The matrix product of inference, whose weights are packed once, in the order in which it reads them.

use std::ops::Range;

use pulp::Simd;
use rayon::prelude::*;

use super::epilogue::Epilogue;
use super::gemm::{Axis, BLOCK, DEPTH, Matrix, PARALLEL_WORK, pack, shares};
use super::lookahead::Lookahead;
use super::memory::LINE;
use super::operator::Context;
use super::schedule::least_rows;
use super::simd::kernel;
use super::tile::{Output, Tile, pace, tallest, widest};

/// The values that a k×n matrix takes up as panels.
pub(super) fn packed_len(k: usize, n: usize) -> usize {
    k * n.next_multiple_of(LINE)
}

/// The columns in a panel: as many as a tile takes, but evenly shared.
#[inline(always)]
fn panel<S: Simd>(n: usize) -> usize {
    n.div_ceil(n.div_ceil(widest::<S>()))
        .next_multiple_of(S::F32_LANES)
}

kernel! {
    /// Cuts a k×n matrix into panels of columns, and writes one after another.
    pub(super) fn pack_panels<S>(simd, from: Matrix, k: usize, n: usize, to: &mut [f32]) {
        let panel = panel::<S>(n);
        for first in (0..n).step_by(panel) {
            pack(simd, from, 0..k, first..n.min(first + panel), &mut to[first * k..]);
        }
    }
}

/// The product of an m×k matrix and k×n weights in panels.
pub(super) struct PanelProduct<'a> {
    pub left: Matrix<'a>,
    /// The panels, and behind them those of the products that come next.
    pub panels: &'a [f32],
    /// `[m, k, n]`.
    pub size: [usize; 3],
    pub add: bool,
    pub epilogue: Option<Epilogue<'a>>,
}

impl PanelProduct<'_> {
    /// Computes the product into the `rows` of `values`.
    pub fn write(&self, context: &mut Context, values: &mut [f32], rows: Axis) {
        let (cpu, [m, k, n]) = (context.cpu, self.size);
        let output = &Output::new(values, rows, self.left, self.size, self.epilogue);
        // Reading the weights takes as long as multiplying a few rows by them.
        let is_large = m.max(4) * packed_len(k, n) >= PARALLEL_WORK;
        if !(context.parallel && is_large && rows.is_disjoint(m, n)) {
            return block(
                cpu,
                self,
                output,
                [0..m, 0..n],
                &mut context.scratch.lookahead,
            );
        }
        let threads = rayon::current_num_threads();
        let width = match m / threads >= least_rows(k * n) {
            true => n,
            false => n.div_ceil(threads).next_multiple_of(LINE),
        };
        shares([m, n], width)
            .for_each(|part| block(cpu, self, output, part, &mut Lookahead::default()));
    }
}

kernel! {
    /// Computes the given rows, and columns that start on a cache line.
    fn block<S>(simd, product: &PanelProduct, output: &Output, part: [Range<usize>; 2], lookahead: &mut Lookahead) {
        let ([rows, columns], [_, k, n]) = (part, product.size);
        let (panel, depth) = (panel::<S>(n), k.div_ceil(k.div_ceil(DEPTH)));
        let (tallest, pace) = (tallest::<S>(panel), pace::<S>(panel));
        // Weights that outweigh the rows are read once, from front to back, and fetched ahead.
        let streams = k * n > BLOCK.min(rows.len() * (k + n));
        let (start, mut offsets) = (columns.start / panel * panel, [0; DEPTH]);
        let span = if streams { panel } else { n };
        for left in (start..columns.end).step_by(span) {
            let end = columns.end.min(left + span);
            for top in (0..k).step_by(depth) {
                let offsets = product.left.offsets(top..k.min(top + depth), &mut offsets);
                if streams {
                    let next = product.panels.get(left * k + (top + offsets.len()) * panel..).unwrap_or_default();
                    lookahead.plan([&next[..next.len().min(DEPTH * panel)]]);
                }
                let mut row = rows.start;
                while row < rows.end {
                    let mut first = left;
                    while first < end {
                        let stride = panel.min(n - first).next_multiple_of(S::F32_LANES);
                        let columns = first.max(columns.start)..end.min(first + panel);
                        let tile = Tile {
                            left: &product.left,
                            offsets,
                            right: &product.panels[first * k + top * stride + columns.start - first..],
                            stride,
                            output,
                            rows: row..rows.end.min(row + tallest),
                            columns,
                            add: product.add || top > 0,
                            epilogue: output.epilogue().filter(|_| top + depth >= k),
                            ahead: lookahead.take(offsets.len(), pace),
                        };
                        tile.compute(simd);
                        first += panel;
                    }
                    row += tallest;
                }
            }
        }
    }
}
