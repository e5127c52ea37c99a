//! The losses of the two tests.
//!
//! A split with an empty side scores as no split at all, so a constant column gets the loss of
//! the whole set.

use super::splits::{Splits, lowest_losses};
use crate::data::{Features, Labels};

/// The DFT loss: the least (N_L·H_L + N_R·H_R)/N, with H the entropy of a side's labels.
///
/// N·H = N log N − Σₖ nₖ log nₖ, so the classes can be counted one after another.
pub(super) fn entropy(table: &Features, labels: &Labels, bins: usize) -> Vec<f32> {
    let total = labels.len();
    let n_log_n: Vec<f64> = (0..=total)
        .map(|n| n as f64 * (n.max(1) as f64).log2())
        .collect();
    let both_sides = |all: usize, right: usize| n_log_n[all - right] + n_log_n[right];
    let mut classes = vec![Vec::new(); labels.classes()];
    for (row, &class) in labels.indices().iter().enumerate() {
        classes[class as usize].push(row);
    }
    let losses = |splits: &Splits| {
        let mut sums = vec![(0, 0.0); splits.len()];
        for rows in classes.iter().filter(|rows| !rows.is_empty()) {
            for ((right, by_class), count) in sums.iter_mut().zip(splits.right_sums(rows, |_| 1.0))
            {
                *right += count as usize;
                *by_class += both_sides(rows.len(), count as usize);
            }
        }
        sums.into_iter()
            .map(|(right, by_class)| (both_sides(total, right) - by_class) / total as f64)
            .collect()
    };
    lowest_losses(table, bins, losses)
        .into_iter()
        .map(|loss| loss.max(0.0) as f32)
        .collect()
}

/// The RFT loss: the least √((SSE_L + SSE_R)/N).
///
/// For targets of mean 0 and variance 1, (SSE_L + SSE_R)/N = 1 − S_R²/(N_L·N_R), where S_R is the
/// sum of the targets on the right.
pub(super) fn root_mean_square(table: &Features, targets: &[f32], bins: usize) -> Vec<f32> {
    let total = targets.len() as f64;
    let mean = targets.iter().map(|&target| f64::from(target)).sum::<f64>() / total;
    let centred = |row: usize| f64::from(targets[row]) - mean;
    let rows: Vec<usize> = (0..targets.len()).collect();
    let deviation = (rows.iter().map(|&row| centred(row).powi(2)).sum::<f64>() / total).sqrt();
    let standard = |row| (centred(row) / deviation.max(f64::MIN_POSITIVE)) as f32;
    let losses = |splits: &Splits| {
        let sides = splits
            .right_sums(&rows, |_| 1.0)
            .into_iter()
            .zip(splits.right_sums(&rows, standard));
        sides
            .map(|(right, sum)| 1.0 - sum * sum / (right * (total - right)).max(1.0))
            .collect()
    };
    lowest_losses(table, bins, losses)
        .into_iter()
        .map(|loss| (deviation * loss.max(0.0).sqrt()) as f32)
        .collect()
}
