//! A backbone with a head, trained by cross-entropy.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Architecture;
use crate::cost::{Cost, Estimate};
use crate::data::{Features, Inputs, Labels, Predictions, Scaler, Shape};
use crate::error::{Error, Result};
use crate::export::{Graph, Value};
use crate::lsop::{Head, Net, Semi, Subspaces};
use crate::nn::{
    Device, History, Layer, Model, Pass, Samples, Task, Training, Unlabelled, Work, classify,
    download, infer,
};
use crate::progress::Progress;
use crate::random::generator;

/// The settings of a [`NeuralNet`].
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).validation(0.2);
/// let network = params.fit(&points, &labels)?;
/// assert_eq!(network.embed(&points)?.columns(), 16);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NeuralNetParams {
    architecture: Architecture,
    head: Head,
    training: Training,
    semi: Option<Semi>,
    pub(crate) validation: f32,
    #[serde(skip)]
    seed: u64,
    #[serde(skip)]
    device: Device,
    #[serde(skip)]
    progress: Progress,
}

impl NeuralNetParams {
    setters! {
        /// Default: LeNet-5 as it is for MNIST.
        architecture: Architecture;
        /// Default: [`Head::Linear`].
        head: Head;
        /// Default: [`Training::default`].
        training: Training;
        /// The share of each class that is held out and scored after each epoch. Default: 0.
        validation: f32;
        /// Decides the held-out samples, initial weights, data order, augmentation and dropout. Default: 0.
        seed: u64;
        /// Default: [`Device::Cpu`].
        device: Device;
        /// Hears of each epoch.
        progress: Progress;
    }

    /// How [`Self::fit_semi`] learns from unlabelled samples.
    #[must_use]
    pub fn semi(self, semi: Semi) -> Self {
        Self {
            semi: Some(semi),
            ..self
        }
    }

    /// Trains the network on images or features.
    pub fn fit<'a>(&self, inputs: impl Into<Inputs<'a>>, labels: &Labels) -> Result<NeuralNet> {
        self.fit_rows(
            inputs.into(),
            labels,
            labels.hold_out(self.validation, self.seed)?,
            None,
        )
    }

    /// Trains on labelled and unlabelled samples, with pseudo-labels unless [`Self::semi`] says otherwise.
    pub fn fit_semi<'a>(
        &self,
        inputs: impl Into<Inputs<'a>>,
        labels: &Labels,
        unlabelled: impl Into<Inputs<'a>>,
    ) -> Result<NeuralNet> {
        let params = self.clone().semi(
            self.semi
                .clone()
                .unwrap_or(Semi::PseudoLabels(Default::default())),
        );
        params.fit_rows(
            inputs.into(),
            labels,
            labels.hold_out(self.validation, self.seed)?,
            Some(unlabelled.into()),
        )
    }

    fn layers(&self, classes: usize) -> Result<Vec<Layer>> {
        match self.head {
            Head::Linear => self.architecture.classifier(classes),
            _ => self.architecture.layers(),
        }
    }

    /// For so many training, validation and test samples.
    pub(crate) fn estimate(
        &self,
        input: Shape,
        classes: usize,
        [train, validation, test]: [f64; 3],
    ) -> Result<Estimate> {
        let (work, training) = (Work::of(self.layers(classes)?, input)?.0, &self.training);
        let (passes, more) = match &self.semi {
            None => (1.0, 0.0),
            Some(Semi::PseudoLabels(method)) => (
                1.0 + method.ratio as f64 * f64::from(1.0 - method.ramp[0]),
                0.0,
            ),
            Some(Semi::MetaPseudoLabels(method)) => (
                2.3 + 3.0 * method.ratio as f64,
                method
                    .fine_tune
                    .as_ref()
                    .map_or(0.0, |last| work.training(last, train, 1.0)),
            ),
        };
        let scored = validation
            * training
                .epochs
                .min(training.max_steps.unwrap_or(usize::MAX)) as f64
            + test;
        Ok(Estimate {
            seconds: work.training(training, train, passes) + more + work.inference(scored),
            bytes: work.bytes(passes * training.batch as f64),
        })
    }

    /// With the (training, validation) rows given.
    pub(crate) fn fit_rows(
        &self,
        inputs: Inputs,
        labels: &Labels,
        rows: (Vec<usize>, Vec<usize>),
        pool: Option<Inputs>,
    ) -> Result<NeuralNet> {
        let settings = (self, self.seed, self.device.to_string(), labels, &rows);
        let progress = &self.progress.of_fit(
            &settings,
            &[inputs, pool.unwrap_or(inputs)][..1 + usize::from(pool.is_some())],
        )?;
        let layers = self.layers(labels.classes())?;
        let adapt = |scaler: Scaler| {
            if layers.is_empty() {
                scaler.uncentred()
            } else {
                scaler
            }
        };
        let (train, validation) =
            &Samples::split_with(inputs, labels, rows, &self.device.open()?, adapt)?;
        let untrained = |index| {
            let generator = &mut generator(self.seed, "weights", index);
            Net::new(
                layers.clone(),
                &self.head,
                inputs.shape(),
                labels.classes(),
                &train.backend,
                generator,
            )
        };
        let (training, seed) = (&self.training, self.seed);
        let task = Task {
            name: "train",
            training,
            train,
            validation,
            objective: &Net::outcome,
            step: None,
            seed,
            progress,
        };
        let pool = || {
            let missing = || {
                Error::invalid(
                    "semi-supervised training",
                    "unlabelled samples, from fit_semi or a front end's `labelled`",
                    "none",
                )
            };
            Unlabelled::new(pool.ok_or_else(missing)?, train)
        };
        let (mut net, stages) = match &self.semi {
            None => task
                .fit(untrained(0)?)
                .map(|(net, stage)| (net, vec![stage]))?,
            Some(Semi::PseudoLabels(method)) => method.fit(task, untrained(0)?, &pool()?)?,
            Some(Semi::MetaPseudoLabels(method)) => {
                method.fit(task, untrained(0)?, untrained(1)?, &pool()?)?
            }
        };
        net.free_buffers();
        Ok(NeuralNet {
            net,
            scaler: (*train.scaler).clone(),
            names: labels.names().to_vec(),
            history: History { stages },
        })
    }
}

/// A trained network. It standardises each channel of images, or each column of features, itself.
/// For a subspace head with no backbone, features are only scaled, all by one factor.
///
/// ```
/// use sublearn::{Dataset, NeuralNet, Training};
///
/// let sample = Dataset::sample()?;
/// let training = Training { epochs: 5, batch: 32, ..Default::default() };
/// let lenet = NeuralNet::params().training(training).fit(&sample.train.images, &sample.train.labels)?;
/// assert!(lenet.predict(&sample.test.images)?.accuracy(&sample.test.labels)? > 70.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct NeuralNet {
    #[serde(flatten)]
    net: Net,
    scaler: Scaler,
    names: Vec<String>,
    history: History,
}

impl NeuralNet {
    /// The default settings.
    pub fn params() -> NeuralNetParams {
        NeuralNetParams::default()
    }

    /// Class probabilities.
    pub fn predict<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Predictions> {
        classify(
            inputs.into(),
            &self.scaler,
            self.net.backend(),
            &self.names,
            |input| {
                download(
                    self.net
                        .logits(&mut Pass::inference(), input, self.names.len()),
                )
            },
        )
    }

    /// The features that the head reads, one row a sample.
    pub fn embed<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Features> {
        let backbone = self.net.backbone()?;
        let width = backbone
            .as_ref()
            .map_or(self.scaler.shape(), |backbone| backbone.output())
            .size();
        let features = |input| {
            download(
                backbone
                    .iter()
                    .fold(input, |input, backbone| backbone.predict(input)),
            )
        };
        Features::new(
            width,
            infer(inputs.into(), &self.scaler, self.net.backend(), features)?,
        )
    }

    /// The subspaces that an LSOP or CapProNet head has learned, in the space of [`Self::embed`].
    pub fn subspaces(&self) -> Result<Subspaces> {
        self.net
            .subspaces(&self.names)?
            .ok_or_else(|| Error::invalid("the head", "LSOP or CapProNet", "a linear one"))
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The same network on another device. A loaded network starts on the CPU.
    pub fn on(&self, device: Device) -> Result<Self> {
        Ok(Self {
            net: self.net.on(&device.open()?)?,
            ..self.clone()
        })
    }

    /// Its parameters, and the work for one sample.
    pub fn cost(&self) -> Cost {
        self.net.cost()
    }

    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Result<Value> {
        let rows = self.scaler.export(graph, rows);
        let logits = self.net.export(graph, rows, self.names.len())?;
        Ok(graph.op("Softmax", &[logits]))
    }

    /// The learning curve.
    pub fn history(&self) -> &History {
        &self.history
    }
}

impl fmt::Debug for NeuralNet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "NeuralNet({} to {} classes, {} parameters)",
            self.scaler.shape(),
            self.names.len(),
            self.cost().params
        )
    }
}
