//! From moments to orthonormal kernels: the Saab transform and plain PCA.

use nalgebra::{DMatrix, DVector};

use super::moments::Moments;
use crate::error::{Error, Result};

/// The default energy under which a component counts as absent. Patch products are summed in `f32`
/// over short runs, which leaves noise of up to about 1e-7 of the total variance.
pub(super) const MIN_ENERGY: f64 = 1e-6;
/// The energy under which an eigenvalue is lost in the rounding of `f64`.
const ROUNDING_ENERGY: f64 = 1e-12;

/// One output of a transform: y = weights · x + bias.
pub(super) struct Kernel {
    pub weights: Vec<f32>,
    pub bias: f64,
    /// The output's share of the variance of x.
    pub energy: f64,
}

/// The Saab transform (Kuo et al. 2019): the DC kernel, then the AC kernels by falling energy.
///
/// The DC kernel is a₀ = (1, …, 1)/√d. The AC kernels are the principal components of what is left
/// of x once its DC part is removed. The original's common bias is left out: it changes neither the
/// next hop's kernels nor the DFT loss.
pub(super) fn saab(moments: &Moments, min_energy: f64) -> Result<Vec<Kernel>> {
    let mut covariance = moments.covariance();
    let size = covariance.nrows();
    let total = covariance.trace();
    let dc = DVector::repeat(size, (size as f64).sqrt().recip());

    let with_dc = &covariance * &dc;
    let dc_variance = with_dc.dot(&dc);
    // (I − a₀a₀ᵀ) C (I − a₀a₀ᵀ), as two updates of rank one.
    covariance.ger(-1.0, &with_dc, &dc, 1.0);
    covariance.ger(-1.0, &dc, &(with_dc - &dc * dc_variance), 1.0);

    let energy = if total > 0.0 {
        (dc_variance / total).clamp(0.0, 1.0)
    } else {
        1.0
    };
    let mut kernels = vec![Kernel {
        weights: rounded(dc.as_slice()),
        bias: 0.0,
        energy,
    }];
    kernels.extend(principal(covariance, &moments.mean, total, min_energy)?);
    Ok(kernels)
}

/// Principal components by falling energy. Data that never varies gets the DC kernel alone.
pub(super) fn pca(moments: &Moments, min_energy: f64) -> Result<Vec<Kernel>> {
    let covariance = moments.covariance();
    let total = covariance.trace();
    let kernels = principal(covariance, &moments.mean, total, min_energy)?;
    if kernels.is_empty() {
        saab(moments, min_energy)
    } else {
        Ok(kernels)
    }
}

/// The eigenvectors that hold more than `min_energy` of `total`, as kernels that centre their input.
fn principal(
    covariance: DMatrix<f64>,
    mean: &DVector<f64>,
    total: f64,
    min_energy: f64,
) -> Result<Vec<Kernel>> {
    let sweeps = 100 * covariance.nrows();
    let eigen = (covariance.try_symmetric_eigen(f64::EPSILON, sweeps))
        .ok_or_else(|| Error::failed("finding eigenvectors", "the iteration did not converge"))?;
    let floor = total.max(0.0) * min_energy.max(ROUNDING_ENERGY);
    let mut kernels = Vec::new();
    for (&variance, direction) in eigen
        .eigenvalues
        .iter()
        .zip(eigen.eigenvectors.column_iter())
    {
        // Storing x as `f32` adds variance of its own, which grows with the offset.
        let rounding = (direction.component_mul(mean) * f64::from(f32::EPSILON)).norm_squared();
        if total > 0.0 && variance > floor.max(rounding) {
            let weights = rounded((direction * sign(direction.as_slice())).as_slice());
            let bias = -weights
                .iter()
                .zip(mean)
                .map(|(&weight, mean)| f64::from(weight) * mean)
                .sum::<f64>();
            kernels.push(Kernel {
                weights,
                bias,
                energy: variance / total,
            });
        }
    }
    kernels.sort_by(|a, b| b.energy.total_cmp(&a.energy));
    Ok(kernels)
}

/// The sign of the entry of largest magnitude. The first of entries equal up to rounding decides.
fn sign(direction: &[f64]) -> f64 {
    let largest = direction
        .iter()
        .fold(0.0, |largest, entry| entry.abs().max(largest));
    let leading = direction
        .iter()
        .find(|entry| entry.abs() >= largest * (1.0 - 1e-6));
    leading.map_or(1.0, |entry| entry.signum())
}

pub(super) fn rounded(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}
