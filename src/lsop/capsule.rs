//! The CapProNet head (Zhang, Edraki and Qi, 2018), and its matrix form MCCP.

use std::sync::{Arc, Mutex};

use burn::tensor::{Tensor, TensorData};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::head::{Map, check_dimension, gram, project};
use crate::error::{Result, ensure};
use crate::kernels::{Inverter, lock};
use crate::nn::download;

/// Added to the diagonal of W·Wᵀ.
const RIDGE: f64 = 1e-4;

/// How CapProNet finds Σ = (WWᵀ + εI)⁻¹ in training. Inference always inverts exactly.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let network = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).head(Head::CapProNet(CapProNet { inverse: Inverse::Iterative, ..Default::default() })).fit(&points, &labels)?;
/// assert!(network.subspaces()?.defects(0)?[1] < 0.01);
/// # Ok::<(), Error>(())
/// ```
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
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let network = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).head(Head::CapProNet(CapProNet { dimension: 2, ..Default::default() })).fit(&points, &labels)?;
/// assert!(network.subspaces()?.defects(0)?[0] < 0.01);
/// # Ok::<(), Error>(())
/// ```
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
#[derive(Default, Serialize, Deserialize)]
pub(super) struct WarmStart(Arc<Mutex<Vec<Vec<f64>>>>);

impl Clone for WarmStart {
    fn clone(&self) -> Self {
        Self(Arc::new(lock(&self.0).clone().into()))
    }
}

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
        check_dimension(self.dimension, width)?;
        Ok(vec![(width, width)])
    }

    /// The terms of zᵀΣz with z = Wf, as `[class, dimension, sample]`. A logit is the root of their sum.
    pub(super) fn terms(bases: Tensor<3>, features: Tensor<2>, inverter: &Inverter) -> Tensor<3> {
        let (codes, grams) = (project(bases.clone(), features), gram(bases));
        let dims @ [classes, d, _] = grams.dims();
        // A device that has failed gives NaN, which the training loop reports.
        let values =
            download(grams.clone().detach()).unwrap_or_else(|_| vec![f32::NAN; classes * d * d]);
        let found = Vec::from_iter(
            values
                .chunks(d * d)
                .enumerate()
                .map(|(class, gram)| inverter(class, gram)),
        );
        let [inverses, starts] = [0, 1].map(|part| {
            let values = Vec::from_iter(found.iter().flat_map(|class| class[part].iter().copied()));
            Tensor::<3>::from_data(TensorData::new(values, dims), &grams.device())
        });
        // The second term is zero, and brings the inverse's gradient.
        let inverses = inverses
            - starts
                .clone()
                .matmul(grams.clone() - grams.detach())
                .matmul(starts);
        inverses.matmul(codes.clone()) * codes
    }

    /// From a class's G = WWᵀ, gives Σ₁ = 2Σ₀ − Σ₀(G + εI)Σ₀ and Σ₀. Σ₁'s gradient is −Σ₀·dG·Σ₀.
    /// Σ₀ is the exact inverse, and so then is Σ₁, unless it is the last Σ₁ from `start`.
    pub(super) fn inverter(self, start: Option<&WarmStart>) -> Box<Inverter> {
        let d = self.dimension;
        let last = start
            .filter(|_| self.inverse == Inverse::Iterative)
            .map(|start| start.0.clone());
        Box::new(move |class, gram| {
            let gram = DMatrix::from_column_slice(d, d, gram).cast::<f64>();
            let rounded = |matrix: &DMatrix<f64>| Vec::from_iter(matrix.iter().map(|&x| x as f32));
            let Some(last) = &last else {
                let exact = rounded(&inverse(gram));
                return [exact.clone(), exact];
            };
            let earlier = lock(last)
                .get(class)
                .filter(|last| !last.is_empty())
                .map(|last| DMatrix::from_column_slice(d, d, last));
            let stepped = earlier.and_then(|start| {
                let error = DMatrix::identity(d, d) - &start * &gram - &start * RIDGE;
                (error.norm() < 1.0).then(|| [&start + error * &start, start])
            });
            let pair = stepped.unwrap_or_else(|| [(); 2].map(|()| inverse(gram.clone())));
            let mut last = lock(last);
            let classes = last.len().max(class + 1);
            last.resize(classes, vec![]);
            last[class] = pair[0].as_slice().into();
            pair.each_ref().map(rounded)
        })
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
