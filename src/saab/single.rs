//! One Saab transform, on image patches or on the rows of a table.

use std::fmt;

use nalgebra::DVector;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::basis::{self, Kernel, MIN_ENERGY};
use super::cascade::Cascade;
use super::layer::{Filter, Layer, Window};
use super::moments::{Moments, ROW_BLOCK, as_columns};
use crate::cost::Cost;
use crate::data::{Features, Images, Shape};
use crate::error::{Error, Result, ensure, ensure_equal, ensure_share, ensure_some};
use crate::export::{Graph, Value};
use crate::kernels::zeroed_table;

/// The settings of a [`Saab`] transform.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let saab = Saab::params().kernel(3).padding(1).keep(4).fit(&images)?;
/// assert_eq!(saab.shape(), Shape::new(28, 28, 4));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SaabParams {
    kernel: usize,
    padding: usize,
    channel_wise: bool,
    keep: Option<usize>,
    min_energy: f64,
}

impl Default for SaabParams {
    fn default() -> Self {
        Self {
            kernel: 5,
            padding: 0,
            channel_wise: false,
            keep: None,
            min_energy: MIN_ENERGY,
        }
    }
}

impl SaabParams {
    setters! {
        /// The side of a patch. The default is 5.
        kernel: usize;
        /// The zeros added on each side of an image. The default is 0.
        padding: usize;
        /// Whether each image channel gets a transform of its own. By default one spans them all.
        channel_wise: bool;
        /// The share of a transform's variance that an AC kernel must exceed. The default is 1e-6.
        min_energy: f64;
    }

    /// The most kernels of a transform, DC included. By default there is no limit.
    #[must_use]
    pub fn keep(self, kernels: usize) -> Self {
        Self {
            keep: Some(kernels),
            ..self
        }
    }

    /// Fits on every patch of `images`, with pixel values scaled to `[0, 1]`.
    pub fn fit(&self, images: &Images) -> Result<Saab> {
        self.check()?;
        let (image, border) = (images.shape(), self.padding.saturating_mul(2));
        let mut cascade = Cascade::new(
            images,
            image.height.saturating_add(border),
            image.width.saturating_add(border),
        )?;
        let channels = if self.channel_wise { 1 } else { image.channels };
        let window = Window::new(
            Shape {
                channels,
                ..cascade.canvas
            },
            self.kernel,
            "the padded image",
        )?;

        let moments = cascade.moments(images, window);
        let variances: Vec<f64> = moments
            .iter()
            .map(|moments| moments.scatter.trace().max(0.0))
            .collect();
        let total: f64 = variances.iter().sum();
        let mut layer = Layer::new(window, None);
        for (source, moments) in moments.iter().enumerate() {
            let share = if total > 0.0 {
                variances[source] / total
            } else {
                1.0 / variances.len() as f64
            };
            let path: &[usize] = if self.channel_wise { &[source] } else { &[] };
            layer.add(source, path, share, self.kernels(moments)?);
        }
        cascade.layers.push(layer);
        Ok(Saab {
            cascade,
            of_images: true,
        })
    }

    /// Fits on the rows of a table. The kernel size, padding and `channel_wise` play no part.
    pub fn fit_rows(&self, table: &Features) -> Result<Saab> {
        self.check()?;
        let row = Shape::flat(table.columns());
        let mut layer = Layer::new(Window::new(row, 1, "a row")?, None);
        let moments = Moments::of_rows(table)
            .ok_or_else(|| Error::invalid("rows to fit on", "at least 1", 0))?;
        layer.add(0, &[], 1.0, self.kernels(&moments)?);
        Ok(Saab {
            cascade: Cascade {
                image: row,
                canvas: row,
                layers: vec![layer],
            },
            of_images: false,
        })
    }

    fn kernels(&self, moments: &Moments) -> Result<Vec<Kernel>> {
        let mut kernels = basis::saab(moments, self.min_energy)?;
        kernels.truncate(self.keep.unwrap_or(usize::MAX));
        Ok(kernels)
    }

    fn check(&self) -> Result<()> {
        ensure_some("kernels to keep", self.keep.unwrap_or(1))?;
        ensure_share("min_energy", self.min_energy)
    }
}

/// The Saab transform (Kuo et al. 2019): a constant DC kernel, and AC kernels from a PCA of the rest.
///
/// ```
/// use sublearn::{Features, Saab};
///
/// let table = Features::new(2, vec![10001.0, 10000.0, 10000.0, 10001.0])?;
/// let saab = Saab::params().fit_rows(&table)?;
/// assert!((saab.energies()[1] - 1.0).abs() < 1e-9); // All the variance is in x₀ − x₁.
/// assert_eq!(saab.transform_rows(&table)?.columns(), 2);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Saab {
    cascade: Cascade,
    of_images: bool,
}

impl Saab {
    /// The default settings.
    pub fn params() -> SaabParams {
        SaabParams::default()
    }

    /// One row for each image: its response map of [`shape`](Self::shape), channels last.
    pub fn transform(&self, images: &Images) -> Result<Features> {
        self.check(images)?;
        self.cascade.transform(images, &self.slots())
    }

    /// Fails unless it can transform these images.
    pub(super) fn check(&self, images: &Images) -> Result<()> {
        ensure(
            self.of_images,
            "input of a Saab fitted on rows",
            "a table, in `transform_rows`",
            "images",
        )?;
        ensure_equal("image size", self.cascade.image, images.shape())
    }

    pub(super) fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        self.cascade.export(graph, rows, &self.slots())
    }

    fn slots(&self) -> Vec<usize> {
        let (shape, start) = (self.shape(), self.cascade.start(0));
        let slot =
            |column| start + column % shape.channels * shape.pixels() + column / shape.channels;
        (0..shape.size()).map(slot).collect()
    }

    /// Each row's response to each kernel, for a transform from [`SaabParams::fit_rows`].
    pub fn transform_rows(&self, table: &Features) -> Result<Features> {
        ensure(
            !self.of_images,
            "input of a Saab fitted on images",
            "images, in `transform`",
            "a table",
        )?;
        let layer = self.layer();
        let inputs = self.cascade.image.size();
        let outputs = self.shape().size();
        ensure_equal("number of columns", inputs, table.columns())?;
        let weights = as_columns(&layer.weights, inputs).transpose();
        let biases =
            DVector::from_iterator(outputs, layer.channels.iter().map(|channel| channel.bias));
        let mut values = zeroed_table(table.rows(), outputs)?;
        let blocks = table.values().par_chunks(ROW_BLOCK * inputs);
        blocks
            .zip(values.par_chunks_mut(ROW_BLOCK * outputs))
            .for_each(|(block, rows)| {
                let responses = &weights * as_columns(block, inputs);
                for ((value, response), bias) in
                    rows.iter_mut().zip(&responses).zip(biases.iter().cycle())
                {
                    *value = (response + bias) as f32;
                }
            });
        Features::new(outputs, values)
    }

    /// A transform with only these output channels, in their present order.
    pub fn keep(&self, channels: &[usize]) -> Result<Self> {
        ensure_some("channels to keep", channels.len())?;
        let all = &self.layer().channels;
        let path = |&channel: &usize| {
            let outside =
                || Error::invalid("channel", format_args!("under {}", all.len()), channel);
            Ok(all.get(channel).ok_or_else(outside)?.path.as_slice())
        };
        let paths = channels.iter().map(path).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            cascade: self.cascade.pruned(paths),
            ..*self
        })
    }

    /// The size of one sample's output, with a channel for each kernel.
    pub fn shape(&self) -> Shape {
        self.cascade.output()
    }

    /// The kernels, in the order of the output channels.
    pub fn filters(&self) -> Vec<Filter> {
        self.layer().filters()
    }

    /// Each kernel's share of the input's variance.
    pub fn energies(&self) -> Vec<f64> {
        self.layer()
            .channels
            .iter()
            .map(|channel| channel.energy)
            .collect()
    }

    /// The size of the transform and its work on one sample.
    pub fn cost(&self) -> Cost {
        self.cascade.cost()
    }

    fn layer(&self) -> &Layer {
        &self.cascade.layers[0]
    }
}

impl fmt::Debug for Saab {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Saab({} → {})", self.cascade.image, self.shape())
    }
}
