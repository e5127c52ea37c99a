//! One linear map for each class: the closed-form classifier, and a trained head's diagnostics.

use std::fmt;

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::head::{Map, check_dimension};
use crate::data::{Features, Inputs, Labels, Predictions, softmax};
use crate::error::{Result, ensure, ensure_equal};
use crate::kernels::dots;

/// The settings of the closed-form [`Subspaces`] classifier.
///
/// ```
/// # use sublearn::*;
/// let train = Dataset::sample()?.train;
/// let pixels = train.images.resized(8)?.to_features();
/// let subspaces = Subspaces::params().dimension(6).fit(&pixels, &train.labels)?;
/// assert!(subspaces.predict(&pixels)?.accuracy(&train.labels)? > 60.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubspacesParams {
    dimension: usize,
}

impl Default for SubspacesParams {
    fn default() -> Self {
        Self { dimension: 8 }
    }
}

impl SubspacesParams {
    setters! {
        /// The most dimensions of a class's subspace. Default: 8.
        dimension: usize;
    }

    /// The LSOP paper's Eq. 4, P = S(SᵀS)⁻¹Sᵀ. Many samples would span the whole space, so S holds
    /// a class's leading singular vectors. The features are neither centred nor scaled.
    pub fn fit(&self, features: &Features, labels: &Labels) -> Result<Subspaces> {
        Inputs::from(features).check_labelled(labels.len())?;
        let width = features.columns();
        check_dimension(self.dimension, width)?;
        let of_class = |rows: Vec<usize>| {
            let mut scatter = DMatrix::zeros(width, width);
            for rows in rows.chunks(512) {
                let samples = DMatrix::from_fn(width, rows.len(), |column, at| {
                    f64::from(features.row(rows[at])[column])
                });
                scatter += &samples * samples.transpose();
            }
            let basis = leading(scatter, self.dimension);
            (basis.transpose(), basis)
        };
        Ok(Subspaces::new(
            labels.members().into_par_iter().map(of_class).collect(),
            labels.names(),
            1,
        ))
    }
}

/// The `count` leading eigenvectors as columns. Those beyond the matrix's rank are zero.
fn leading(scatter: DMatrix<f64>, count: usize) -> DMatrix<f64> {
    let (floor, eigen) = (1e-12 * scatter.trace(), scatter.symmetric_eigen());
    let mut order = Vec::from_iter(0..eigen.eigenvalues.len());
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let entry = |row, at: usize| {
        if eigen.eigenvalues[order[at]] > floor {
            eigen.eigenvectors[(row, order[at])]
        } else {
            0.0
        }
    };
    DMatrix::from_fn(order.len(), count, entry)
}

/// A map P = D·E for each class. A sample belongs to the class whose map moves it least.
///
/// ```
/// use sublearn::{Features, Labels, Subspaces};
///
/// let features = Features::new(2, vec![1.0, 0.0, -2.0, 0.0, 3.0, 3.0])?;
/// let labels = Labels::numbered(vec![0, 0, 1], 2)?;
/// let lines = Subspaces::params().dimension(1).fit(&features, &labels)?;
/// assert_eq!(lines.predict(&features)?.classes(), [0, 0, 1]);
/// assert!((lines.angles(0, 1)?[0] - 45.0).abs() < 1e-3);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Subspaces {
    dimension: usize,
    /// `[class, dimension, feature]`.
    #[serde(with = "crate::store::floats")]
    encoders: Vec<f32>,
    /// `[class, feature, dimension]`.
    #[serde(with = "crate::store::floats")]
    decoders: Vec<f32>,
    names: Vec<String>,
    /// The equal parts of a row to which each map applies. A file may leave it open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parts: Option<usize>,
}

impl Subspaces {
    /// The default settings of the closed-form classifier.
    pub fn params() -> SubspacesParams {
        SubspacesParams::default()
    }

    pub(super) fn new(maps: Vec<Map>, names: &[String], parts: usize) -> Self {
        let rows =
            |matrix: &DMatrix<f64>| Vec::from_iter(matrix.transpose().iter().map(|&x| x as f32));
        Self {
            dimension: maps[0].0.nrows(),
            encoders: maps.iter().flat_map(|map| rows(&map.0)).collect(),
            decoders: maps.iter().flat_map(|map| rows(&map.1)).collect(),
            names: names.into(),
            parts: Some(parts),
        }
    }

    /// ‖f − Pf‖, with a column for each class. An MCCP head's maps apply to each part of a row.
    pub fn distances(&self, features: &Features) -> Result<Features> {
        let (width, size) = (self.width(), self.width() * self.dimension);
        let parts = self.parts.unwrap_or(features.columns().div_ceil(width));
        ensure_equal(
            "number of features",
            parts.saturating_mul(width),
            features.columns(),
        )?;
        let of_block = |block: &[f32]| {
            let mut distances = vec![0.0; block.len() / features.columns() * self.names.len()];
            for (class, (encoder, decoder)) in self
                .encoders
                .chunks(size)
                .zip(self.decoders.chunks(size))
                .enumerate()
            {
                let images = dots(&dots(block, encoder, width), decoder, self.dimension);
                for (sample, (row, image)) in block
                    .chunks(features.columns())
                    .zip(images.chunks(features.columns()))
                    .enumerate()
                {
                    distances[sample * self.names.len() + class] = row
                        .iter()
                        .zip(image)
                        .map(|(a, b)| (a - b) * (a - b))
                        .sum::<f32>()
                        .sqrt();
                }
            }
            distances
        };
        Features::new(
            self.names.len(),
            features
                .values()
                .par_chunks(256 * features.columns())
                .flat_map_iter(of_block)
                .collect(),
        )
    }

    /// The softmax of minus the distances.
    pub fn predict(&self, features: &Features) -> Result<Predictions> {
        let mut scores = Vec::from_iter(
            self.distances(features)?
                .values()
                .iter()
                .map(|distance| -distance),
        );
        scores.chunks_mut(self.names.len()).for_each(softmax);
        Predictions::new(scores, &self.names)
    }

    /// The mean distance of each class's samples (rows) from each class's subspace (columns).
    pub fn residuals(&self, features: &Features, labels: &Labels) -> Result<Features> {
        Inputs::from(features).check_labelled(labels.len())?;
        ensure_equal("number of classes", self.names.len(), labels.classes())?;
        let distances = self.distances(features)?;
        let mean = |rows: &[usize], class: usize| {
            rows.iter()
                .map(|&row| distances.row(row)[class])
                .sum::<f32>()
                / rows.len().max(1) as f32
        };
        let members = labels.members();
        Features::new(
            self.names.len(),
            members
                .iter()
                .flat_map(|rows| (0..self.names.len()).map(|class| mean(rows, class)))
                .collect(),
        )
    }

    /// The principal angles between two classes' subspaces, in degrees, from the smallest up.
    pub fn angles(&self, first: usize, second: usize) -> Result<Vec<f64>> {
        let basis = |class| {
            let decoder = self.map(class)?.1;
            let axes = &decoder * leading(decoder.transpose() * &decoder, self.dimension);
            Ok::<_, crate::Error>(DMatrix::from_columns(&Vec::from_iter(
                axes.column_iter()
                    .map(|axis| axis / axis.norm().max(f64::MIN_POSITIVE)),
            )))
        };
        let cosines = (basis(first)?.transpose() * basis(second)?).singular_values();
        Ok(cosines
            .iter()
            .map(|cosine| cosine.min(1.0).acos().to_degrees())
            .collect())
    }

    /// How far a class's map is from an orthogonal projection: ‖P² − P‖ and ‖P − Pᵀ‖, each over
    /// ‖P‖, in the Frobenius norm. Both are 0 for a true one.
    pub fn defects(&self, class: usize) -> Result<[f64; 2]> {
        let (encoder, decoder) = self.map(class)?;
        let map = &decoder * &encoder;
        let square = &decoder * (&encoder * &decoder) * &encoder;
        Ok([square, map.transpose()]
            .map(|other| (other - &map).norm() / map.norm().max(f64::MIN_POSITIVE)))
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    fn width(&self) -> usize {
        self.encoders.len() / self.names.len() / self.dimension
    }

    fn map(&self, class: usize) -> Result<Map> {
        ensure(
            class < self.names.len(),
            "class",
            format_args!("under {}", self.names.len()),
            class,
        )?;
        let (width, size) = (self.width(), self.width() * self.dimension);
        let matrix = |values: &[f32], rows| {
            DMatrix::from_row_slice(rows, size / rows, &values[class * size..][..size]).cast()
        };
        Ok((
            matrix(&self.encoders, self.dimension),
            matrix(&self.decoders, width),
        ))
    }
}

impl fmt::Debug for Subspaces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "Subspaces({} of dimension {} in {} features)",
            self.names.len(),
            self.dimension,
            self.width()
        )
    }
}
