//! The CapProNet head (Zhang, Edraki and Qi, 2018), and its matrix form MCCP.

use std::sync::{Arc, Mutex};

use burn::tensor::{Tensor, TensorData};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::head::{Map, gram, length, project};
use crate::error::{Result, ensure};
use crate::kernels::lock;
use crate::nn::download;

/// Added to the diagonal of W·Wᵀ.
const RIDGE: f64 = 1e-4;

/// How CapProNet finds Σ = (WWᵀ + εI)⁻¹ in training. Inference always inverts exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inverse {
    /// By a Cholesky factorisation at every step.
    #[default]
    Exact,
    /// By one step of Σ ← 2Σ − ΣAΣ from the last Σ, or exactly where that would diverge.
    Iterative,
}

/// The settings of a CapProNet head.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CapProNet {
    /// d, the dimension of each subspace. Default: 8.
    pub dimension: usize,
    /// Default: [`Inverse::Exact`].
    pub inverse: Inverse,
    /// The features are cut into this many columns, which share each class's subspace. More than 1 is MCCP.
    pub columns: usize,
}

impl Default for CapProNet {
    fn default() -> Self {
        Self {
            dimension: 8,
            inverse: Inverse::default(),
            columns: 1,
        }
    }
}

/// Each class's Σ from the last training step.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct WarmStart(Arc<Mutex<Vec<Vec<f64>>>>);

impl CapProNet {
    /// The width and the fan-in of W.
    pub(super) fn matrices(self, features: usize) -> Result<Vec<(usize, usize)>> {
        ensure(
            features.is_multiple_of(self.columns),
            "columns",
            format_args!("a divisor of the {features} features"),
            self.columns,
        )?;
        let width = features / self.columns;
        ensure(
            (1..width).contains(&self.dimension),
            "the subspaces' dimension",
            format_args!("at least 1, and under the {width} features"),
            self.dimension,
        )?;
        Ok(vec![(width, width)])
    }

    /// √(zᵀΣz) with z = Wf for each class, the squares being summed over the columns.
    pub(super) fn logits(
        self,
        bases: Tensor<3>,
        features: Tensor<2>,
        start: Option<&WarmStart>,
    ) -> Tensor<2> {
        let ([classes, _, width], samples) = (bases.dims(), features.dims()[0]);
        let codes = project(
            bases.clone(),
            features.reshape([samples * self.columns, width]),
        );
        let inverses = self.invert(
            gram(bases),
            start.filter(|_| self.inverse == Inverse::Iterative),
        );
        let squares = (inverses.matmul(codes.clone()) * codes).sum_dim(1);
        length(
            squares
                .reshape([classes, samples, self.columns])
                .sum_dim(2)
                .squeeze_dim::<2>(2)
                .transpose(),
        )
    }

    /// Σ₁ = 2Σ₀ − Σ₀(G + εI)Σ₀, with Σ₀ held constant. Where Σ₀ is the inverse, so is Σ₁, and its
    /// gradient −Σ₀·dG·Σ₀ is the inverse's.
    fn invert(self, grams: Tensor<3>, start: Option<&WarmStart>) -> Tensor<3> {
        let (d, dims) = (self.dimension, grams.dims());
        // A device that has failed gives NaN, which the training loop reports.
        let values =
            download(grams.clone().detach()).unwrap_or_else(|_| vec![f32::NAN; dims[0] * d * d]);
        let mut last = start.map(|start| lock(&start.0));
        let (mut starts, mut rests, mut next) = (vec![], vec![], vec![]);
        for (class, gram) in values.chunks(d * d).enumerate() {
            let (gram, identity) = (
                DMatrix::from_column_slice(d, d, gram).cast::<f64>(),
                DMatrix::identity(d, d),
            );
            let earlier = last
                .as_ref()
                .and_then(|last| last.get(class))
                .map(|last| DMatrix::from_column_slice(d, d, last));
            let error = |sigma: &DMatrix<f64>| &identity - sigma * (&gram + &identity * RIDGE);
            let sigma = earlier
                .filter(|sigma| error(sigma).norm() < 1.0)
                .unwrap_or_else(|| inverse(gram.clone()));
            starts.extend(sigma.iter().map(|&x| x as f32));
            rests.extend(
                (&sigma * 2.0 - &sigma * &sigma * RIDGE)
                    .iter()
                    .map(|&x| x as f32),
            );
            if last.is_some() {
                next.push((&sigma + error(&sigma) * &sigma).as_slice().to_vec());
            }
        }
        if let Some(last) = &mut last {
            **last = next;
        }
        let [starts, rests] = [starts, rests]
            .map(|values| Tensor::<3>::from_data(TensorData::new(values, dims), &grams.device()));
        rests - starts.clone().matmul(grams).matmul(starts)
    }

    pub(super) fn map(basis: &DMatrix<f64>) -> Map {
        (
            inverse(basis * basis.transpose()) * basis,
            basis.transpose(),
        )
    }
}

/// (G + εI)⁻¹, or NaN if G is not finite.
fn inverse(mut gram: DMatrix<f64>) -> DMatrix<f64> {
    let d = gram.nrows();
    (0..d).for_each(|at| gram[(at, at)] += RIDGE);
    gram.cholesky().map_or_else(
        || DMatrix::repeat(d, d, f64::NAN),
        |factors| factors.inverse(),
    )
}
