//! The means and maxima of rectified responses, over the cells of a grid.

use super::simd::{Vector, for_lanes, kernel};

/// Overlapping windows along one side of a map.
#[derive(Clone, Copy)]
pub(crate) struct Cells {
    pub count: usize,
    pub size: usize,
    pub stride: usize,
}

impl Cells {
    /// At most `count` windows that cover `len` places. Neighbours share about a third of theirs.
    pub fn new(len: usize, count: usize) -> Self {
        let count = count.min(len);
        let stride = (2 * len / (2 * count + 1)).max(1);
        Self {
            count,
            size: len - (count - 1) * stride,
            stride,
        }
    }

    fn len(self) -> usize {
        self.size + (self.count - 1) * self.stride
    }
}

kernel! {
    /// From responses `[row, column, channel]` to `[cell, summary, channel]`. The summaries are the
    /// means of (x − t)₊ and of (−x − t)₊, and then their maxima.
    pub(crate) fn summarise<S>(simd, map: &[f32], grid: [Cells; 2], threshold: f32, to: &mut [f32]) {
        let [down, across] = grid;
        let channels = map.len() / down.len() / across.len();
        let (zero, threshold) = (Vector::splat(simd, 0.0), Vector::splat(simd, threshold));
        let share = Vector::splat(simd, 1.0 / (down.size * across.size) as f32);
        for (cell, to) in to.chunks_exact_mut(4 * channels).enumerate() {
            let (top, left) = (cell / across.count * down.stride, cell % across.count * across.stride);
            for_lanes!(simd, channels, |lanes| {
                let [mut above, mut below, mut highest, mut lowest] = [zero; 4];
                for row in top..top + down.size {
                    let start = (row * across.len() + left) * channels;
                    let strip = lanes.strip(&map[start..], channels, across.size);
                    for column in 0..across.size {
                        let x = strip.get(column);
                        let (up, under) = ((x - threshold).max(zero), (x + threshold).min(zero));
                        (above, below) = (above + up, below - under);
                        (highest, lowest) = (highest.max(up), lowest.min(under));
                    }
                }
                let mut summaries = lanes.strip_mut(to, channels, 4);
                summaries.set(0, above * share);
                summaries.set(1, below * share);
                summaries.set(2, highest);
                summaries.set(3, zero - lowest);
            });
        }
    }
}
