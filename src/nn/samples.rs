//! Labelled samples on their way to a device, batch by batch.

use std::sync::Arc;

use burn::tensor::Tensor;

use super::Training;
use super::device::Backend;
use crate::data::{Augmentation, Inputs, Labels, Scaler, Shape, View};
use crate::error::{Result, ensure, ensure_equal, ensure_some};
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
    inputs: Inputs<'a>,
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
        ensure_equal("number of labels", inputs.len(), labels.len())?;
        ensure_some("number of training samples", rows.0.len())?;
        let (scaler, shape) = (Arc::new(Scaler::fit(inputs, &rows.0)), inputs.shape());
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
        augment: Augmentation,
        smoothing: f32,
        generator: &mut Generator,
    ) -> Batch<'b> {
        let count = if augment.is_none() { 0 } else { rows.len() };
        let views: Vec<View> = (0..count).map(|_| augment.draw(generator)).collect();
        self.viewed(rows, &views, smoothing)
    }

    pub fn viewed<'b>(&self, rows: &'b [usize], views: &[View], smoothing: f32) -> Batch<'b> {
        let inputs = match &self.resident {
            Some(pixels) => self.gather(pixels.clone(), rows, views),
            None => self.backend.matrix(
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
