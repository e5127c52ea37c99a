//! Labelled samples on their way to a device, batch by batch.

use std::sync::Arc;

use burn::tensor::Tensor;
use rand::RngExt;

use super::Training;
use super::device::Backend;
use crate::data::{Augmentation, Inputs, Labels, Scaler, Shape, View};
use crate::error::{Result, ensure, ensure_some};
use crate::random::Generator;

/// The input values in one batch of inference.
const INFERENCE_VALUES: usize = 1 << 19;

/// How many samples inference takes at a time.
pub(crate) fn inference_batch(shape: Shape) -> usize {
    (INFERENCE_VALUES / shape.size()).clamp(1, 256)
}

pub(crate) struct Batch<'a> {
    /// The samples' rows in the inputs that they came from.
    pub rows: &'a [usize],
    /// Standardised.
    pub inputs: Tensor<2>,
    /// A distribution over the classes for each sample.
    pub targets: Tensor<2>,
}

/// Some rows of labelled inputs.
#[derive(Clone)]
pub(crate) struct Samples<'a> {
    pub inputs: Inputs<'a>,
    pub labels: &'a Labels,
    pub rows: Vec<usize>,
    pub scaler: Arc<Scaler>,
    pub backend: Backend,
    /// Off our CPU kernels, all standardised pixels stay on the device, with one black pixel last.
    resident: Option<Tensor<2>>,
}

impl<'a> Samples<'a> {
    /// The (training, validation) rows. Standardisation is fitted on the first.
    pub fn split(
        inputs: Inputs<'a>,
        labels: &'a Labels,
        rows: (Vec<usize>, Vec<usize>),
        backend: &Backend,
    ) -> Result<(Self, Self)> {
        Self::split_with(inputs, labels, rows, backend, |scaler| scaler)
    }

    /// The same, with a change to the fitted standardisation.
    pub fn split_with(
        inputs: Inputs<'a>,
        labels: &'a Labels,
        rows: (Vec<usize>, Vec<usize>),
        backend: &Backend,
        adapt: impl FnOnce(Scaler) -> Scaler,
    ) -> Result<(Self, Self)> {
        inputs.check_labelled(labels.len())?;
        let scaler = Arc::new(adapt(Scaler::fit(inputs, &rows.0)));
        let shape = inputs.shape();
        let mut resident = None;
        if backend.kernels.is_none() {
            let pixels = inputs.len() * shape.pixels();
            ensure(
                pixels < 1 << 30,
                "pixels kept on the device",
                "under 2³⁰",
                pixels,
            )?;
            let mut values = scaler.apply(inputs, &Vec::from_iter(0..inputs.len()), &[]);
            values.extend(scaler.black());
            resident = Some(backend.matrix(values, shape.channels));
        }
        let train = Self {
            inputs,
            labels,
            rows: rows.0,
            scaler,
            backend: backend.clone(),
            resident,
        };
        let validation = train.subset(rows.1);
        Ok((train, validation))
    }

    pub fn subset(&self, rows: Vec<usize>) -> Self {
        Self {
            rows,
            scaler: self.scaler.clone(),
            backend: self.backend.clone(),
            resident: self.resident.clone(),
            ..*self
        }
    }

    pub fn shape(&self) -> Shape {
        self.inputs.shape()
    }

    /// Fails if the settings are wrong, or wrong for these samples.
    pub fn check(&self, training: &Training) -> Result<()> {
        training.check()?;
        let augment = training.augment;
        match self.inputs {
            Inputs::Images(images) => augment.check(images.shape()),
            Inputs::Features(_) => ensure(
                augment.is_none(),
                "the input of augmentation",
                "images",
                "features",
            ),
        }
    }

    /// All samples in order, as they are.
    pub fn batches(&self, smoothing: f32) -> impl Iterator<Item = Batch<'_>> {
        self.rows
            .chunks(inference_batch(self.shape()))
            .map(move |rows| self.viewed(rows, &[], smoothing))
    }

    /// A batch for a training step.
    pub fn batch<'b>(
        &self,
        rows: &'b [usize],
        training: &Training,
        generator: &mut Generator,
    ) -> Batch<'b> {
        let batch = self.viewed(
            rows,
            &training.augment.views(rows.len(), generator),
            training.label_smoothing,
        );
        if training.mixup == 0.0 {
            return batch;
        }
        let shares = self.backend.matrix(
            rows.iter()
                .map(|_| training.mixup * generator.random::<f32>())
                .collect(),
            1,
        );
        let others = self
            .backend
            .integers((1..=rows.len()).map(|next| next % rows.len()));
        let blend = |own: Tensor<2>| {
            (own.clone().select(0, others.clone()) - own.clone()) * shares.clone() + own
        };
        Batch {
            rows,
            inputs: blend(batch.inputs),
            targets: blend(batch.targets),
        }
    }

    pub fn viewed<'b>(&self, rows: &'b [usize], views: &[View], smoothing: f32) -> Batch<'b> {
        let inputs = match &self.resident {
            Some(pixels) if views.iter().all(|view| view.distortion.is_none()) => {
                self.gather(pixels.clone(), rows, views)
            }
            _ => self.backend.matrix(
                self.scaler.apply(self.inputs, rows, views),
                self.shape().size(),
            ),
        };
        let classes = self.labels.classes();
        let mut targets = vec![smoothing / classes as f32; rows.len() * classes];
        for (target, &row) in targets.chunks_mut(classes).zip(rows) {
            target[self.labels.indices()[row] as usize] += 1.0 - smoothing;
        }
        Batch {
            rows,
            inputs,
            targets: self.backend.matrix(targets, classes),
        }
    }

    /// Picks a batch's pixels on the device, from a source for each row and each column.
    fn gather(&self, pixels: Tensor<2>, rows: &[usize], views: &[View]) -> Tensor<2> {
        let (shape, images) = (self.shape(), rows.len());
        if shape.pixels() == 1 {
            return pixels.select(0, self.backend.integers(rows.iter().copied()));
        }
        let black = pixels.dims()[0] - 1;
        let views = || (0..images).map(|image| views.get(image).copied().unwrap_or_default());
        let down = views().zip(rows).flat_map(|(view, row)| {
            (0..shape.height).map(move |y| {
                view.row(y, shape)
                    .map_or(black, |y| (row * shape.height + y) * shape.width)
            })
        });
        let across = views()
            .flat_map(|view| (0..shape.width).map(move |x| view.column(x, shape).unwrap_or(black)));
        let sources = self
            .backend
            .integers(down)
            .reshape([images, shape.height, 1])
            + self
                .backend
                .integers(across)
                .reshape([images, 1, shape.width]);
        let sources = sources
            .clamp_max(black as i32)
            .reshape([images * shape.pixels()]);
        pixels.select(0, sources).reshape([images, shape.size()])
    }
}

/// Samples that have no labels, standardised like those that do.
pub(crate) struct Unlabelled<'a> {
    inputs: Inputs<'a>,
    scaler: &'a Scaler,
    backend: &'a Backend,
}

impl<'a> Unlabelled<'a> {
    pub fn new(inputs: Inputs<'a>, like: &'a Samples) -> Result<Self> {
        ensure_some("number of unlabelled samples", inputs.len())?;
        like.scaler.check(inputs)?;
        let is_alike = std::mem::discriminant(&inputs) == std::mem::discriminant(&like.inputs);
        ensure(
            is_alike,
            "unlabelled samples",
            "the kind of the labelled ones",
            "another",
        )?;
        Ok(Self {
            inputs,
            scaler: &like.scaler,
            backend: &like.backend,
        })
    }

    /// Random rows, with replacement.
    pub fn draw(&self, count: usize, generator: &mut Generator) -> Vec<usize> {
        (0..count)
            .map(|_| generator.random_range(0..self.inputs.len()))
            .collect()
    }

    pub fn view(
        &self,
        rows: &[usize],
        augment: Augmentation,
        generator: &mut Generator,
    ) -> Tensor<2> {
        let values = self
            .scaler
            .apply(self.inputs, rows, &augment.views(rows.len(), generator));
        self.backend.matrix(values, self.inputs.shape().size())
    }
}
