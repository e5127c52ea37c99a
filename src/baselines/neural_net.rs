//! A network with a linear classifier, trained by cross-entropy.

use std::fmt;

use burn::tensor::activation::log_softmax;
use serde::{Deserialize, Serialize};

use super::Architecture;
use crate::cost::Cost;
use crate::data::{Inputs, Labels, Predictions, Scaler};
use crate::error::Result;
use crate::nn::{
    Batch, Device, History, Network, Outcome, Pass, Samples, Task, Training, classify, download,
};
use crate::progress::Progress;
use crate::random::generator;

/// The settings of a [`NeuralNet`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NeuralNetParams {
    architecture: Architecture,
    training: Training,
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

    /// Trains the network on images or features.
    pub fn fit<'a>(&self, inputs: impl Into<Inputs<'a>>, labels: &Labels) -> Result<NeuralNet> {
        self.fit_rows(
            inputs.into(),
            labels,
            labels.hold_out(self.validation, self.seed)?,
        )
    }

    /// With the (training, validation) rows given.
    pub(crate) fn fit_rows(
        &self,
        inputs: Inputs,
        labels: &Labels,
        rows: (Vec<usize>, Vec<usize>),
    ) -> Result<NeuralNet> {
        let (train, validation) = &Samples::split(inputs, labels, rows, &self.device.open()?)?;
        let layers = self.architecture.classifier(labels.classes())?;
        let network = Network::new(
            layers,
            inputs.shape(),
            &train.backend,
            &mut generator(self.seed, "weights", 0),
        )?;
        let (training, seed, progress) = (&self.training, self.seed, &self.progress);
        let task = Task {
            name: "train",
            training,
            train,
            validation,
            objective: &cross_entropy,
            seed,
            progress,
        };
        let (mut network, stage) = task.fit(network)?;
        network.free_buffers();
        let (scaler, names) = ((*train.scaler).clone(), labels.names().to_vec());
        Ok(NeuralNet {
            network,
            scaler,
            names,
            history: History {
                stages: vec![stage],
            },
        })
    }
}

pub(crate) fn cross_entropy(network: &Network, pass: &mut Pass, batch: &Batch) -> Outcome {
    let scores = log_softmax(pass.run(network, batch.inputs.clone()), 1);
    Outcome {
        losses: -(scores.clone() * batch.targets.clone()).sum_dim(1),
        scores: Some(scores),
    }
}

/// A trained network. It standardises each channel of images, or each column of features, itself.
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
    network: Network,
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
            self.network.backend(),
            &self.names,
            |input| download(self.network.predict(input)),
        )
    }

    /// The same network on another device. A loaded network starts on the CPU.
    pub fn on(&self, device: Device) -> Result<Self> {
        Ok(Self {
            network: self.network.on(&device.open()?)?,
            ..self.clone()
        })
    }

    /// Its parameters, and the work for one sample.
    pub fn cost(&self) -> Cost {
        self.network.cost()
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
            self.network.input(),
            self.names.len(),
            self.cost().params
        )
    }
}
