//! A table of finite numbers, one row a sample.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ensure_whole, gather};
use crate::error::{Error, Result, ensure, ensure_equal, ensure_some};

/// A row-major table of finite `f32`, one row a sample.
///
/// ```
/// # use sublearn::*;
/// let table = Features::new(2, vec![1.0, 2.0, 3.0, 4.0])?;
/// assert_eq!(table.select(&[1])?.values(), [3.0, 4.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Features {
    columns: usize,
    #[serde(with = "crate::store::floats")]
    values: Vec<f32>,
}

impl Features {
    /// Takes `values` as rows of `columns` numbers. NaN and infinity are errors.
    pub fn new(columns: usize, values: Vec<f32>) -> Result<Self> {
        ensure_whole("number of values", values.len(), columns)?;
        // A fold, unlike `all`, has no early exit and so is vectorised.
        let finite = |part: &[f32]| part.iter().fold(true, |all, value| all & value.is_finite());
        if !values.par_chunks(1 << 16).all(finite) {
            let at = values.iter().take_while(|value| value.is_finite()).count();
            return Err(Error::NotFinite {
                row: at / columns,
                column: at % columns,
                value: values[at],
            });
        }
        Ok(Self { columns, values })
    }

    /// For values that are finite by construction.
    pub(crate) fn from_finite(columns: usize, values: Vec<f32>) -> Self {
        Self { columns, values }
    }

    /// The number of samples.
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    /// The number of features.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All values, row by row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(self.columns)
    }

    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// The listed columns, which exist and are at least one, in that order.
    pub(crate) fn pick(&self, columns: &[usize]) -> Self {
        let mut values = vec![0.0; self.rows() * columns.len()];
        let rows = values
            .par_chunks_mut(columns.len())
            .zip(self.values.par_chunks(self.columns));
        rows.with_min_len((1 << 15) / columns.len())
            .for_each(|(to, from)| {
                to.iter_mut()
                    .zip(columns)
                    .for_each(|(to, &column)| *to = from[column]);
            });
        Self::from_finite(columns.len(), values)
    }

    /// Gives up the values, row by row.
    pub fn into_values(self) -> Vec<f32> {
        self.values
    }

    /// The listed rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        Ok(Self::from_finite(
            self.columns,
            gather(&self.values, self.columns, rows)?,
        ))
    }
}

/// Fails unless a table has rows, and each has one finite target.
pub(crate) fn check_targets(table: &Features, targets: &[f32]) -> Result<()> {
    ensure_some("rows to fit on", table.rows())?;
    ensure_equal("number of targets", table.rows(), targets.len())?;
    targets.iter().enumerate().try_for_each(|(row, target)| {
        ensure(
            target.is_finite(),
            format_args!("target of row {row}"),
            "a finite number",
            target,
        )
    })
}

/// The values at mean 0 and variance 1, with the mean and the deviation that they had.
pub(crate) fn standardised(values: &[f32]) -> (Vec<f32>, f64, f64) {
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        values.iter().map(|&value| term(value.into())).sum::<f64>() / values.len() as f64
    };
    let mean = mean_of(&|value| value);
    let deviation = mean_of(&|value| (value - mean).powi(2)).sqrt();
    let standard =
        |&value: &f32| ((f64::from(value) - mean) / deviation.max(f64::MIN_POSITIVE)) as f32;
    (values.iter().map(standard).collect(), mean, deviation)
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Features({} × {})", self.rows(), self.columns)
    }
}
