//! The LSOP head: a small linear autoencoder for each class.

use burn::tensor::Tensor;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::head::{Map, check_dimension, gram, length, project};
use super::net::likeliest;
use crate::error::{Result, ensure_not_negative};

/// The readings of the paper's "three layers", for k features and subspaces of dimension d.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let network = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).head(Head::Lsop(Lsop { layers: LsopLayers::Tied, ..Default::default() })).fit(&points, &labels)?;
/// assert_eq!(network.cost().params, 48 + 2 * 16 * 8);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LsopLayers {
    /// k → d → k.
    #[default]
    Untied,
    /// k → d → k, with the encoder's transpose as the decoder. It has the paper's c·k·d parameters.
    Tied,
    /// k → d → d → k, like S(SᵀS)⁻¹Sᵀ.
    Middle,
}

/// The settings of an LSOP head.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let network = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).head(Head::Lsop(Lsop { dimension: 2, ..Default::default() })).fit(&points, &labels)?;
/// assert_eq!(network.subspaces()?.angles(0, 1)?.len(), 2);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lsop {
    /// d, the dimension of each subspace. Default: 8.
    pub dimension: usize,
    /// Default: [`LsopLayers::Untied`].
    pub layers: LsopLayers,
    /// Whether a logit is minus the squared distance, not minus the distance. Default: no.
    pub squared: bool,
    /// μ, the weight of the true class's squared reconstruction error. Default: 0.1.
    pub reconstruction: f32,
    /// Whether that error is summed over the features, not averaged. Default: no.
    pub summed: bool,
}

impl Default for Lsop {
    fn default() -> Self {
        Self {
            dimension: 8,
            layers: LsopLayers::default(),
            squared: false,
            reconstruction: 0.1,
            summed: false,
        }
    }
}

impl Lsop {
    /// The width and the fan-in of the encoder, the transposed decoder and the middle layer, as far as they exist.
    pub(super) fn matrices(self, features: usize) -> Result<Vec<(usize, usize)>> {
        let d = self.dimension;
        check_dimension(d, features)?;
        ensure_not_negative("reconstruction", self.reconstruction)?;
        let count = match self.layers {
            LsopLayers::Tied => 1,
            LsopLayers::Untied => 2,
            LsopLayers::Middle => 3,
        };
        Ok([(features, features), (features, d), (d, d)][..count].into())
    }

    /// The terms of zᵀ(DᵀD)z − 2(Dᵀf)·z with z = Ef, as `[class, dimension, sample]`. That is
    /// ‖f − Dz‖² − ‖f‖², with nothing reconstructed.
    pub(super) fn terms(matrices: &[Tensor<3>], features: Tensor<2>) -> Tensor<3> {
        let mut codes = project(matrices[0].clone(), features.clone());
        let (decoders, overlaps) = match matrices.get(1) {
            Some(decoders) => (decoders, project(decoders.clone(), features.clone())),
            None => (&matrices[0], codes.clone()),
        };
        if let Some(middle) = matrices.get(2) {
            codes = middle.clone().matmul(codes);
        }
        (gram(decoders.clone()).matmul(codes.clone()) - overlaps * 2.0) * codes
    }

    /// Eq. 9, with its sign turned so that the nearest subspace wins: −‖f − DEf‖ for each class.
    /// `changes` are the sums of [`Self::terms`].
    pub(super) fn logits(self, changes: Tensor<2>, features: Tensor<2>) -> Tensor<2> {
        let squares = changes + (features.clone() * features).sum_dim(1);
        -if self.squared {
            squares
        } else {
            length(squares)
        }
    }

    /// The reconstruction term of Eq. 11, for each sample's own class.
    pub(super) fn penalty(
        self,
        logits: &Tensor<2>,
        targets: &Tensor<2>,
        features: usize,
    ) -> Tensor<2> {
        let own = (logits.clone() * likeliest(targets.clone())).sum_dim(1);
        let squares = if self.squared {
            -own
        } else {
            own.clone() * own
        };
        squares * (self.reconstruction / if self.summed { 1.0 } else { features as f32 })
    }

    pub(super) fn map(matrices: &[DMatrix<f64>]) -> Map {
        let encoder = matrices
            .get(2)
            .map_or(matrices[0].clone(), |middle| middle * &matrices[0]);
        (encoder, matrices.get(1).unwrap_or(&matrices[0]).transpose())
    }
}
