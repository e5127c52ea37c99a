//! A table of finite numbers, one row a sample.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ensure_whole, gather};
use crate::error::{Error, Result};

/// A row-major table of finite `f32`, one row a sample.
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

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Features({} × {})", self.rows(), self.columns)
    }
}
