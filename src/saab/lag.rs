//! Label-assisted regression (LAG): a linear map from features to their nearness to class centres.

use std::fmt;

use nalgebra::DMatrix;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::moments::Moments;
use super::projection::Projection;
use crate::cost::Cost;
use crate::data::{Features, Inputs, Labels, Scaler, argmax};
use crate::error::{Error, Result, ensure_positive, ensure_some};
use crate::export::{Graph, Value};
use crate::kernels::dots;
use crate::random::{Generator, generator};

const MAX_ITERATIONS: usize = 50;
/// Added to the standardised features' variances, so that dependent features have a solution.
const RIDGE: f64 = 1e-6;
/// The rows that are regressed at a time.
const ROWS: usize = 4096;

/// The settings of [`Lag`].
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let lag = Lag::params().centres(3).fit(&points, &labels)?;
/// assert_eq!(lag.transform(&points)?.columns(), 2 * 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LagParams {
    centres: usize,
    alpha: f32,
    #[serde(skip)]
    seed: u64,
}

impl Default for LagParams {
    fn default() -> Self {
        Self {
            centres: 5,
            alpha: 5.0,
            seed: 0,
        }
    }
}

impl LagParams {
    setters! {
        /// The k-means centres of each class. Default: 5.
        centres: usize;
        /// How sharply a target falls with the distance from a centre. Default: 5.
        alpha: f32;
        /// Decides where k-means starts. Default: 0.
        seed: u64;
    }

    /// Finds each class's centres, and regresses the samples' targets on their standardised features.
    pub fn fit(&self, features: &Features, labels: &Labels) -> Result<Lag> {
        let (inputs, width) = (Inputs::from(features), features.columns());
        inputs.check_labelled(labels.len())?;
        ensure_some("centres", self.centres)?;
        ensure_positive("alpha", self.alpha)?;
        let scaler = Scaler::fit(inputs, &inputs.rows());
        let outputs = self.centres * labels.classes();
        let of_class = |(class, rows): (usize, &Vec<usize>)| {
            let points = scaler.apply(inputs, rows, &[]);
            let distances = k_means(
                &points,
                width,
                self.centres,
                &mut generator(self.seed, "k-means", class),
            );
            let blocks = points
                .chunks(ROWS * width)
                .zip(distances.chunks(ROWS * self.centres));
            let moments = blocks.filter_map(|(points, distances)| {
                let mut table = vec![0.0; points.len() / width * (width + outputs)];
                let samples = points.chunks(width).zip(distances.chunks(self.centres));
                for (row, (point, distances)) in table.chunks_mut(width + outputs).zip(samples) {
                    row[..width].copy_from_slice(point);
                    self.target(
                        distances,
                        &mut row[width + class * self.centres..][..self.centres],
                    );
                }
                Moments::of_rows(&Features::from_finite(width + outputs, table))
            });
            moments.reduce(Moments::merge)
        };
        let members = labels.members();
        let classes = members
            .iter()
            .enumerate()
            .filter(|(_, rows)| !rows.is_empty());
        let moments = classes
            .filter_map(of_class)
            .reduce(Moments::merge)
            .expect("there is a sample");
        let covariance = moments.covariance();
        let own = covariance.view((0, 0), (width, width)) + DMatrix::identity(width, width) * RIDGE;
        let factors = own
            .cholesky()
            .ok_or_else(|| Error::failed("fitting LAG", "the covariance is singular"))?;
        let weights = factors
            .solve(&covariance.view((0, width), (width, outputs)))
            .transpose();
        let biases = moments.mean.rows(width, outputs) - &weights * moments.mean.rows(0, width);
        Ok(Lag(Projection::new(scaler, &weights, &biases)))
    }

    /// Proportional to exp(−α·dⱼ/(min d + 10⁻⁵)) over the class's own centres, with a sum of 1.
    fn target(&self, squared: &[f32], target: &mut [f32]) {
        let nearest = squared.iter().copied().fold(f32::INFINITY, f32::min).sqrt();
        for (value, squared) in target.iter_mut().zip(squared) {
            *value = -self.alpha * squared.sqrt() / (nearest + 1e-5);
        }
        crate::data::softmax(target);
    }
}

/// Lloyd's algorithm from k-means++. Returns the squared distances, as `[point, centre]`.
fn k_means(points: &[f32], width: usize, count: usize, generator: &mut Generator) -> Vec<f32> {
    let norms = |rows: &[f32]| {
        Vec::from_iter(
            rows.chunks(width)
                .map(|row| row.iter().map(|x| x * x).sum::<f32>()),
        )
    };
    let own = norms(points);
    let distances = |centres: &[f32]| {
        let (mut table, others) = (dots(points, centres, width), norms(centres));
        for (row, a) in table.chunks_mut(others.len()).zip(&own) {
            row.iter_mut()
                .zip(&others)
                .for_each(|(dot, b)| *dot = (a + b - 2.0 * *dot).max(0.0));
        }
        table
    };
    let (mut centres, mut nearest) = (vec![], vec![f32::MAX; own.len()]);
    for _ in 0..count {
        // The largest weight over an exponential draw is a draw in proportion to the weights.
        let draws = nearest
            .iter()
            .map(|distance| distance.min(1e30) / -(1.0 - generator.random::<f32>()).ln());
        let centre = &points[argmax(&Vec::from_iter(draws)) * width..][..width];
        nearest
            .iter_mut()
            .zip(distances(centre))
            .for_each(|(nearest, new)| *nearest = nearest.min(new));
        centres.extend_from_slice(centre);
    }
    let mut owners = vec![];
    for _ in 0..MAX_ITERATIONS {
        let negated = Vec::from_iter(distances(&centres).into_iter().map(|distance| -distance));
        let found: Vec<_> = negated.chunks(count).map(argmax).collect();
        if found == owners {
            break;
        }
        owners = found;
        let mut sizes = vec![0.0; count];
        for (point, &owner) in points.chunks(width).zip(&owners) {
            sizes[owner] += 1.0;
            let share = 1.0 / sizes[owner];
            centres[owner * width..]
                .iter_mut()
                .zip(point)
                .for_each(|(mean, value)| *mean += (value - *mean) * share);
        }
    }
    distances(&centres)
}

/// A LAG unit (Chen and Kuo, 2020). It has one output for each centre of each class.
///
/// ```
/// use sublearn::{Features, Labels, Lag};
///
/// let features = Features::new(1, vec![0.0, 0.0, 8.0, 8.0])?;
/// let lag = Lag::params().centres(1).fit(&features, &Labels::numbered(vec![0, 0, 1, 1], 2)?)?;
/// let outputs = lag.transform(&features)?;
/// assert!((outputs.values()[0] - 1.0).abs() < 1e-4 && outputs.values()[1].abs() < 1e-4);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Lag(Projection);

impl Lag {
    /// The default settings.
    pub fn params() -> LagParams {
        LagParams::default()
    }

    /// Each row's predicted nearness to every centre, class by class.
    pub fn transform(&self, features: &Features) -> Result<Features> {
        self.0.transform(features)
    }

    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        self.0.export(graph, rows)
    }

    /// The size of the map and its work on one row.
    pub fn cost(&self) -> Cost {
        self.0.cost(1)
    }
}

impl fmt::Debug for Lag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Lag({} → {})", self.0.inputs(), self.0.outputs())
    }
}
