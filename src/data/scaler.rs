//! Standardisation to mean 0 and variance 1: of each channel of images, or each column of features.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Inputs, Shape, View};
use crate::error::{Result, ensure_equal};
use crate::export::{Graph, Value};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scaler {
    shape: Shape,
    /// The channels' values, repeated along one row of pixels.
    #[serde(with = "crate::store::floats")]
    mean: Vec<f32>,
    #[serde(with = "crate::store::floats")]
    scale: Vec<f32>,
}

impl Scaler {
    /// A channel that is constant in these rows gets scale 0: nothing can be learned about it.
    pub fn fit(inputs: Inputs, rows: &[usize]) -> Self {
        let shape = inputs.shape();
        let (mean, scale): (Vec<f32>, Vec<f32>) = match inputs {
            Inputs::Images(images) => moments(images.pixels(), shape, rows),
            Inputs::Features(features) => moments(features.values(), shape, rows),
        }
        .map(|(mean, deviation)| {
            (
                mean as f32,
                Some((1.0 / deviation) as f32)
                    .filter(|scale| scale.is_finite())
                    .unwrap_or(0.0),
            )
        })
        .unzip();
        Self {
            shape,
            mean: mean.repeat(shape.width),
            scale: scale.repeat(shape.width),
        }
    }

    /// The same samples scaled by one factor and not centred, so that subspaces stay subspaces.
    pub fn uncentred(self) -> Self {
        let squares = self
            .mean
            .iter()
            .zip(self.deviations())
            .map(|(&mean, deviation)| f64::from(mean.hypot(deviation)).powi(2));
        let root = (squares.sum::<f64>() / self.shape.channels as f64).sqrt();
        let scale = Some(root.recip() as f32)
            .filter(|scale| scale.is_finite())
            .unwrap_or(0.0);
        Self {
            mean: vec![0.0; self.mean.len()],
            scale: vec![scale; self.mean.len()],
            ..self
        }
    }

    /// As if each variance were greater by this share of their mean. Faint channels then stay faint.
    pub fn softened(self, share: f32) -> Self {
        let deviations = self.deviations();
        let variance = deviations.iter().map(|x| x * x).sum::<f32>() / deviations.len() as f32;
        let softer = |scale: &f32| scale / (1.0 + share * variance * scale * scale).sqrt();
        Self {
            scale: self.scale.iter().map(softer).collect(),
            ..self
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Fails unless the samples have the size of those fitted on.
    pub fn check(&self, inputs: Inputs) -> Result<()> {
        ensure_equal("size of a sample", self.shape, inputs.shape())
    }

    /// Each channel's standard deviation.
    pub fn deviations(&self) -> Vec<f32> {
        let deviation = |&scale: &f32| if scale == 0.0 { 0.0 } else { scale.recip() };
        self.scale[..self.shape.channels]
            .iter()
            .map(deviation)
            .collect()
    }

    pub fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        let centred = graph.apply("Sub", rows, &self.mean.repeat(self.shape.height));
        graph.apply("Mul", centred, &self.scale.repeat(self.shape.height))
    }

    /// A black pixel, standardised.
    pub fn black(&self) -> impl Iterator<Item = f32> {
        self.mean
            .iter()
            .zip(&self.scale)
            .take(self.shape.channels)
            .map(|(mean, scale)| (0.0 - mean) * scale)
    }

    /// The listed rows, standardised. `views` is empty, or has a view of each image.
    pub fn apply(&self, inputs: Inputs, rows: &[usize], views: &[View]) -> Vec<f32> {
        let size = self.shape.size();
        let mut values = vec![0.0; rows.len() * size];
        let samples = values
            .par_chunks_mut(size)
            .zip(rows)
            .enumerate()
            .with_min_len((1 << 15) / size);
        samples.for_each_init(Vec::new, |rendered, (index, (to, row))| {
            match (inputs, views.get(index)) {
                (Inputs::Features(features), _) => self.write(&features.values()[row * size..], to),
                (Inputs::Images(images), None) => self.write(&images.pixels()[row * size..], to),
                (Inputs::Images(images), Some(view)) => {
                    rendered.resize(size, 0);
                    view.render(&images.pixels()[row * size..], self.shape, rendered);
                    self.write(rendered, to);
                }
            }
        });
        values
    }

    fn write<T: Copy + Into<f32>>(&self, from: &[T], to: &mut [f32]) {
        for (to, from) in to
            .chunks_mut(self.mean.len())
            .zip(from.chunks(self.mean.len()))
        {
            for (((to, &from), mean), scale) in
                to.iter_mut().zip(from).zip(&self.mean).zip(&self.scale)
            {
                *to = (from.into() - mean) * scale;
            }
        }
    }
}

/// Each channel's mean and standard deviation, summed about its first value so that offsets cancel.
fn moments<T: Copy + Into<f64>>(
    values: &[T],
    shape: Shape,
    rows: &[usize],
) -> std::vec::IntoIter<(f64, f64)> {
    let line = shape.width * shape.channels;
    let count = (rows.len() * shape.pixels()) as f64;
    let sample = |row: usize| &values[row * shape.size()..][..shape.size()];
    let pivot: Vec<f64> = (0..line)
        .map(|at| sample(rows[0])[at % shape.channels].into())
        .collect();
    let (mut sums, mut squares) = (vec![0.0; line], vec![0.0; line]);
    for values in rows.iter().flat_map(|&row| sample(row).chunks(line)) {
        for (((sum, square), &value), pivot) in
            sums.iter_mut().zip(&mut squares).zip(values).zip(&pivot)
        {
            let value = value.into() - pivot;
            *sum += value;
            *square += value * value;
        }
    }
    let channel = |channel: usize| {
        let [mean, square] = [&sums, &squares]
            .map(|sums| sums[channel..].iter().step_by(shape.channels).sum::<f64>() / count);
        (
            pivot[channel] + mean,
            (square - mean * mean).max(0.0).sqrt(),
        )
    };
    (0..shape.channels)
        .map(channel)
        .collect::<Vec<_>>()
        .into_iter()
}
