//! The mean and covariance of a stream of vectors.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::data::Features;

/// The rows that are converted to `f64` at a time.
pub(super) const ROW_BLOCK: usize = 512;

/// The first two moments of a set of vectors. They are centred, so an offset costs no precision.
pub(super) struct Moments {
    pub count: f64,
    pub mean: DVector<f64>,
    /// Σ (x − mean)(x − mean)ᵀ.
    pub scatter: DMatrix<f64>,
}

impl Moments {
    /// The moments of a table's rows, or `None` if it has none.
    pub fn of_rows(table: &Features) -> Option<Self> {
        let blocks = table.values().par_chunks(ROW_BLOCK * table.columns());
        // With one block a job, the order of the merges does not depend on the threads.
        (blocks.with_max_len(1))
            .map(|block| Self::of_columns(as_columns(block, table.columns())))
            .reduce_with(Self::merge)
    }

    fn of_columns(mut samples: DMatrix<f64>) -> Self {
        let count = samples.ncols() as f64;
        let mean = samples.column_sum() / count;
        samples
            .column_iter_mut()
            .for_each(|mut sample| sample -= &mean);
        Self {
            count,
            mean,
            scatter: &samples * samples.transpose(),
        }
    }

    /// The moments of the union of two sets, by the pairwise update of Chan, Golub and LeVeque.
    pub fn merge(mut self, other: Self) -> Self {
        let count = self.count + other.count;
        let step = other.mean - &self.mean;
        self.scatter += other.scatter;
        self.scatter
            .ger(self.count * other.count / count, &step, &step, 1.0);
        self.mean += step * (other.count / count);
        Self { count, ..self }
    }

    /// The covariance, with divisor N − 1. It is zero for one vector.
    pub fn covariance(&self) -> DMatrix<f64> {
        &self.scatter / (self.count - 1.0).max(1.0)
    }
}

/// Rows of `width` values as the columns of a matrix.
pub(super) fn as_columns(rows: &[f32], width: usize) -> DMatrix<f64> {
    DMatrix::from_iterator(
        width,
        rows.len() / width,
        rows.iter().map(|&value| value.into()),
    )
}
