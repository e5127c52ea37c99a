//! Blocks of the Gaussian kernel's matrix.

use crate::kernels::{Cpu, dots, gaussian};

/// The rows on the left of one block.
pub(super) const BLOCK: usize = 96;

/// Standardised samples with their squared norms.
pub(super) struct Points {
    pub values: Vec<f32>,
    pub width: usize,
    pub norms: Vec<f32>,
}

impl Points {
    pub fn new(values: Vec<f32>, width: usize) -> Self {
        let norms = values
            .chunks(width)
            .map(|row| row.iter().map(|value| value * value).sum())
            .collect();
        Self {
            values,
            width,
            norms,
        }
    }

    pub fn len(&self) -> usize {
        self.norms.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let values = rows
            .iter()
            .map(|row| &self.values[row * self.width..][..self.width]);
        Self {
            values: values.collect::<Vec<_>>().concat(),
            width: self.width,
            norms: rows.iter().map(|&row| self.norms[row]).collect(),
        }
    }

    /// The kernel's whole matrix.
    pub fn gram(&self, gamma: f32) -> Vec<f32> {
        self.kernel(0..self.len(), self, gamma)
    }

    /// exp(−γ‖a − b‖²) for `rows` of these points against all of `others`, which are not empty.
    pub fn kernel(&self, rows: std::ops::Range<usize>, others: &Self, gamma: f32) -> Vec<f32> {
        let left = &self.values[rows.start * self.width..rows.end * self.width];
        let mut block = dots(left, &others.values, self.width);
        gaussian(
            Cpu::best(),
            &mut block,
            &self.norms[rows],
            &others.norms,
            gamma,
        );
        block
    }
}
