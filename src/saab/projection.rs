//! A linear map of standardised features, and the one onto their leading principal axes.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::basis::{self, MIN_ENERGY, rounded};
use super::moments::{Moments, as_columns};
use crate::cost::Cost;
use crate::data::{Features, Inputs, Scaler};
use crate::error::{Result, ensure_equal};
use crate::export::{Graph, Value};
use crate::kernels::{dots, product};
use crate::random::{Generator, normal};

/// The rows that are multiplied at a time.
const ROWS: usize = 1024;
/// Subspace iteration follows this many more axes than it is asked for, for so many rounds.
const SPARE_AXES: usize = 16;
const ROUNDS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Projection {
    scaler: Scaler,
    /// `[input, output]`.
    #[serde(with = "crate::store::floats")]
    weights: Vec<f32>,
    #[serde(with = "crate::store::floats")]
    biases: Vec<f32>,
}

impl Projection {
    /// `weights` has a row for each output.
    pub fn new(scaler: Scaler, weights: &DMatrix<f64>, biases: &DVector<f64>) -> Self {
        Self {
            scaler,
            weights: rounded(weights.as_slice()),
            biases: rounded(biases.as_slice()),
        }
    }

    /// Onto at most `count` leading principal axes of a table, which `scaler` centres.
    ///
    /// Subspace iteration (Halko, Martinsson and Tropp, 2011) finds them without the covariance,
    /// whose eigenvectors would take minutes for thousands of columns.
    pub fn principal(
        table: &Features,
        scaler: Scaler,
        count: usize,
        generator: &mut Generator,
    ) -> Result<Self> {
        let (inputs, width) = (Inputs::from(table), table.columns());
        let values = scaler.apply(inputs, &inputs.rows(), &[]);
        let followed = count.saturating_add(SPARE_AXES).min(width);
        let mut axes = DMatrix::from_fn(width, followed, |_, _| f64::from(normal(generator)));
        for _ in 0..ROUNDS {
            let rows = rounded(axes.as_slice());
            let of_block = |block: &[f32]| {
                let scattered = product(&dots(&rows, block, width), block, block.len() / width);
                as_columns(&scattered, width)
            };
            // With one block a job, the order of the sums does not depend on the threads.
            let blocks = values.par_chunks(ROWS * width).with_max_len(1);
            let sum = blocks.map(of_block).reduce_with(|a, b| a + b);
            axes = sum.unwrap_or(axes).qr().q();
        }
        let within = dots(&values, &rounded(axes.as_slice()), width);
        let moments = Moments::of_rows(&Features::new(followed, within)?).expect("there is a row");
        let mut kernels = basis::pca(&moments, MIN_ENERGY)?;
        kernels.truncate(count);
        let turns = Vec::from_iter(kernels.iter().flat_map(|kernel| kernel.weights.clone()));
        let weights = (axes * as_columns(&turns, followed)).transpose();
        Ok(Self::new(scaler, &weights, &DVector::zeros(kernels.len())))
    }

    pub fn inputs(&self) -> usize {
        self.scaler.shape().size()
    }

    pub fn outputs(&self) -> usize {
        self.biases.len()
    }

    pub fn transform(&self, features: &Features) -> Result<Features> {
        let (inputs, width) = (Inputs::from(features), self.inputs());
        ensure_equal("number of features", width, features.columns())?;
        let of_block = |rows: &[usize]| {
            let outputs = product(&self.scaler.apply(inputs, rows, &[]), &self.weights, width);
            outputs
                .into_iter()
                .zip(self.biases.iter().cycle())
                .map(|(value, bias)| value + bias)
        };
        let rows = inputs.rows();
        let values = rows.par_chunks(ROWS).flat_map_iter(of_block).collect();
        Features::new(self.outputs(), values)
    }

    /// Along the last axis.
    pub fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        let rows = self.scaler.export(graph, rows);
        let outputs = graph.product(rows, &self.weights, self.outputs());
        graph.apply("Add", outputs, &self.biases)
    }

    /// For so many rows.
    pub fn cost(&self, rows: usize) -> Cost {
        Cost::of_filters(self.weights.len(), self.outputs(), rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::generator;

    #[test]
    fn subspace_iteration_finds_the_axes_of_the_whole_covariance() -> Result<()> {
        let mut generator = generator(0, "table", 0);
        let mut random = |len| Vec::from_iter((0..len).map(|_| normal(&mut generator)));
        let (rows, width, rank) = (1500, 60, 4);
        let signal = product(&random(rows * rank), &random(rank * width), rank);
        let noisy = signal.iter().zip(random(rows * width)).map(|(a, b)| a + b);
        let table = Features::new(width, noisy.collect())?;
        let inputs = Inputs::from(&table);
        let scaler = Scaler::fit(inputs, &inputs.rows());
        let standard = Features::new(width, scaler.apply(inputs, &inputs.rows(), &[]))?;
        let exact = basis::pca(&Moments::of_rows(&standard).unwrap(), MIN_ENERGY)?;
        let found = Projection::principal(&table, scaler, rank, &mut generator)?;
        assert_eq!(found.outputs(), rank);
        for (axis, exact) in exact[..rank].iter().enumerate() {
            let own = found.weights[axis..].iter().step_by(rank);
            let cosine: f32 = own.zip(&exact.weights).map(|(a, b)| a * b).sum();
            assert!(cosine.abs() > 0.999, "axis {axis}: {cosine}");
        }
        Ok(())
    }
}
