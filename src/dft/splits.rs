//! The candidate splits of a strip of columns, and sums over the rows on their right.

use std::ops::Range;

use rayon::prelude::*;

use crate::data::Features;
use crate::kernels::Cpu;
use crate::kernels::hop_split::{add_above, widen_ranges};

/// The most bins of all of a strip's columns together. Its thresholds and sums stay in cache.
const STRIP_BINS: usize = 1 << 15;
/// The rows of one job, and so the most weights that are summed in `f32`.
const JOB_ROWS: usize = 1024;

/// A column's threshold of lowest loss. A row goes right if it exceeds it.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub loss: f64,
    pub threshold: f32,
}

/// Each column's best cut. `losses` gives the loss of each split of a strip.
pub(super) fn best_cuts(
    table: &Features,
    bins: usize,
    losses: impl Fn(&Splits) -> Vec<f64> + Sync,
) -> Vec<Cut> {
    let width = STRIP_BINS / bins;
    let of_strip = |strip: usize| {
        let columns = strip * width..table.columns().min((strip + 1) * width);
        let mut cuts = vec![
            Cut {
                loss: f64::INFINITY,
                threshold: 0.0
            };
            columns.len()
        ];
        let splits = Splits::new(table, columns, bins);
        for (losses, thresholds) in losses(&splits)
            .chunks(cuts.len())
            .zip(splits.thresholds.chunks(cuts.len()))
        {
            for ((cut, &loss), &threshold) in cuts.iter_mut().zip(losses).zip(thresholds) {
                if loss < cut.loss {
                    *cut = Cut { loss, threshold };
                }
            }
        }
        cuts
    };
    (0..table.columns().div_ceil(width))
        .into_par_iter()
        .flat_map_iter(of_strip)
        .collect()
}

/// The splits of neighbouring columns, as `[threshold, column]`. A row goes right if it exceeds
/// the threshold.
pub(super) struct Splits<'a> {
    table: &'a Features,
    columns: Range<usize>,
    thresholds: Vec<f32>,
}

impl<'a> Splits<'a> {
    /// The thresholds are t_b = min + b·(max − min)/B, for b = 1 … B − 1.
    fn new(table: &'a Features, columns: Range<usize>, bins: usize) -> Self {
        let mut splits = Self {
            table,
            columns,
            thresholds: Vec::new(),
        };
        let (lowest, highest) = splits.ranges();
        for bin in 1..bins {
            splits
                .thresholds
                .extend(lowest.iter().zip(&highest).map(|(&low, &high)| {
                    let exact = f64::from(low)
                        + bin as f64 * (f64::from(high) - f64::from(low)) / bins as f64;
                    // Rounding down leaves every `f32` on the side that it was on.
                    let nearest = exact as f32;
                    if f64::from(nearest) > exact {
                        nearest.next_down()
                    } else {
                        nearest
                    }
                }));
        }
        splits
    }

    pub fn len(&self) -> usize {
        self.thresholds.len()
    }

    /// For each split, the total weight of those of `rows` that go right. `rows` is not empty.
    pub fn right_sums(&self, rows: &[usize], weight: impl Fn(usize) -> f32 + Sync) -> Vec<f64> {
        let of_job = |rows: &[usize]| {
            let (values, weights): (Vec<_>, Vec<_>) =
                rows.iter().map(|&row| (self.row(row), weight(row))).unzip();
            let mut sums = vec![0.0; self.len()];
            add_above(Cpu::best(), &values, &weights, &self.thresholds, &mut sums);
            sums.into_iter().map(f64::from).collect::<Vec<_>>()
        };
        // With one chunk a job, the order of the additions does not depend on the threads.
        (rows.par_chunks(JOB_ROWS).with_max_len(1).map(of_job))
            .reduce_with(|a, b| zip_with(a, b, |a, b| a + b))
            .unwrap_or_default()
    }

    /// Each column's least and greatest value.
    fn ranges(&self) -> (Vec<f32>, Vec<f32>) {
        let of_job = |rows: Vec<usize>| {
            let rows: Vec<_> = rows.into_iter().map(|row| self.row(row)).collect();
            let (mut lowest, mut highest) = (rows[0].to_vec(), rows[0].to_vec());
            widen_ranges(Cpu::best(), &rows, &mut lowest, &mut highest);
            (lowest, highest)
        };
        ((0..self.table.rows())
            .into_par_iter()
            .chunks(JOB_ROWS)
            .map(of_job))
        .reduce_with(|a, b| (zip_with(a.0, b.0, f32::min), zip_with(a.1, b.1, f32::max)))
        .unwrap_or_default()
    }

    fn row(&self, row: usize) -> &[f32] {
        &self.table.values()[row * self.table.columns()..][self.columns.clone()]
    }
}

fn zip_with<T>(a: Vec<T>, b: Vec<T>, join: impl Fn(T, T) -> T) -> Vec<T> {
    a.into_iter().zip(b).map(|(a, b)| join(a, b)).collect()
}
