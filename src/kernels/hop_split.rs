//! The two passes of DFT and RFT over a table: the range of each column, and sums at its thresholds.
//!
//! Comparing a vector of columns with each threshold is exact at ties, and at the usual 16 bins it
//! is quicker than finding each value's bin and counting it there.

use super::simd::{Vector, for_lanes, kernel, prefetch};

/// The rows that are compared with a threshold while it is in a register.
const ROWS: usize = 8;

kernel! {
    /// Widens `lowest` and `highest`, column by column, to take in `rows`.
    pub(crate) fn widen_ranges<S>(simd, rows: &[&[f32]], lowest: &mut [f32], highest: &mut [f32]) {
        for (at, row) in rows.iter().enumerate() {
            let mut ahead = rows.get(at + 1).unwrap_or(row).as_ptr();
            for_lanes!(simd, lowest.len(), |lanes| {
                prefetch::<false>(ahead);
                ahead = ahead.wrapping_add(S::F32_LANES);
                let values = lanes.load(row);
                lanes.store(lowest, lanes.load(lowest).min(values));
                lanes.store(highest, lanes.load(highest).max(values));
            });
        }
    }
}

kernel! {
    /// Adds to each of `sums` the weights of the rows that exceed that threshold in its column.
    /// `thresholds` and `sums` are `[threshold, column]`.
    pub(crate) fn add_above<S>(simd, rows: &[&[f32]], weights: &[f32], thresholds: &[f32], sums: &mut [f32]) {
        let zero = Vector::splat(simd, 0.0);
        let next = rows.chunks(ROWS).skip(1).chain([&[][..]]);
        for ((rows, weights), next) in rows.chunks(ROWS).zip(weights.chunks(ROWS)).zip(next) {
            let (columns, count) = (rows[0].len(), thresholds.len() / rows[0].len());
            // A short block is made up with rows of no weight.
            let (mut block, mut block_weights) = ([rows[0]; ROWS], [zero; ROWS]);
            for (at, (row, &weight)) in rows.iter().zip(weights).enumerate() {
                (block[at], block_weights[at]) = (row, Vector::splat(simd, weight));
            }
            for_lanes!(simd, columns, |lanes| {
                for row in next {
                    lanes.strip(row, 0, 1).prefetch(0);
                }
                let mut values = [zero; ROWS];
                for (value, row) in values.iter_mut().zip(block) {
                    *value = lanes.load(row);
                }
                let (thresholds, mut sums) = (lanes.strip(thresholds, columns, count), lanes.strip_mut(sums, columns, count));
                for at in 0..count {
                    let (threshold, mut sum) = (thresholds.get(at), sums.get(at));
                    for (value, weight) in values.into_iter().zip(block_weights) {
                        sum = value.if_above(threshold, sum + weight, sum);
                    }
                    sums.set(at, sum);
                }
            });
        }
    }
}
