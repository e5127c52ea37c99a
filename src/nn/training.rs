//! The settings of the training loop.

use std::f32::consts::PI;

use serde::{Deserialize, Serialize};

use crate::data::Augmentation;
use crate::error::{Result, ensure_not_negative, ensure_positive, ensure_share, ensure_some};

/// How a network or a soft tree is trained.
///
/// ```
/// let training = sublearn::Training { epochs: 5, rate: 1e-3, ..Default::default() };
/// assert_eq!(training.batch, 128);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    /// Passes over the training samples.
    pub epochs: usize,
    /// The most samples in one step. An epoch is cut into batches of nearly equal size.
    pub batch: usize,
    /// Ends training after this many steps, if the epochs have not.
    pub max_steps: Option<usize>,
    /// The rule that changes the weights.
    pub optimiser: Optimiser,
    /// The learning rate at the schedule's peak.
    pub rate: f32,
    /// How the rate changes over the run.
    pub schedule: Schedule,
    /// Weight decay, on all parameters.
    pub weight_decay: f32,
    /// The share of each target that is spread evenly over the classes.
    pub label_smoothing: f32,
    /// Blends each sample, and its target, with up to this share of another in its batch (mixup).
    pub mixup: f32,
    /// The share of a batch's statistics in BatchNorm's running ones.
    pub norm_momentum: f32,
    /// Random changes to each image, drawn anew at each step.
    pub augment: Augmentation,
    /// Ends with the weights of the epoch whose validation loss was lowest, not the last epoch's.
    pub keep_best: bool,
    /// Stops once this many epochs in all have failed to beat the validation loss of the one before.
    pub patience: Option<usize>,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            epochs: 20,
            batch: 128,
            max_steps: None,
            optimiser: Optimiser::AdamW,
            rate: 3e-3,
            schedule: Schedule::OneCycle,
            weight_decay: 0.01,
            label_smoothing: 0.0,
            mixup: 0.0,
            norm_momentum: 0.1,
            augment: Augmentation::default(),
            keep_best: false,
            patience: None,
        }
    }
}

impl Training {
    /// Whether a sample looks the same at every step.
    pub(crate) fn is_plain(&self) -> bool {
        self.augment.is_none() && self.mixup == 0.0
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_some("epochs", self.epochs)?;
        ensure_some("batch", self.batch)?;
        ensure_some("max_steps", self.max_steps.unwrap_or(1))?;
        ensure_some("patience", self.patience.unwrap_or(1))?;
        ensure_positive("rate", self.rate)?;
        ensure_not_negative("weight_decay", self.weight_decay)?;
        if let Optimiser::Sgd { momentum, .. } = self.optimiser {
            ensure_share("momentum", momentum)?;
        }
        ensure_share("mixup", self.mixup)?;
        ensure_share("norm_momentum", self.norm_momentum)?;
        ensure_share("label_smoothing", self.label_smoothing)
    }
}

/// The rule that changes the weights. Both Adams have β = (0.9, 0.999) and ε = 10⁻⁸.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let training = Training { optimiser: Optimiser::Sgd { momentum: 0.9, nesterov: true }, ..Default::default() };
/// let params = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 });
/// let network = params.training(training).fit(&points, &labels)?;
/// let epochs = &network.history().stages[0].epochs;
/// assert!(epochs[19].loss < epochs[0].loss);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Optimiser {
    /// Adam, with weight decay added to the gradient.
    Adam,
    /// Adam with decoupled weight decay.
    AdamW,
    /// AdamW, except that each [`Layer::Conv`](super::Layer::Conv) steps along its Nesterov momentum made nearly
    /// orthogonal. The steps are scaled to Adam's size, so the same rate and weight decay suit both.
    Muon,
    /// Stochastic gradient descent.
    Sgd {
        /// The share of the last step that carries over.
        momentum: f32,
        /// Whether the momentum is Nesterov's.
        nesterov: bool,
    },
}

/// How the learning rate changes over a run.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let training = Training { schedule: Schedule::Cuts(vec![10, 15]), ..Default::default() };
/// let params = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 });
/// let network = params.training(training).fit(&points, &labels)?;
/// let epochs = &network.history().stages[0].epochs;
/// assert!(epochs[19].loss < epochs[0].loss);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// The rate stays as it is.
    Constant,
    /// A linear rise over the first 15% of the steps, then a half cosine down to 0.
    OneCycle,
    /// A linear rise from 0 over this many steps, then a half cosine down to 0.
    Cosine(usize),
    /// The rate is cut tenfold after each of these numbers of epochs.
    Cuts(Vec<usize>),
}

impl Schedule {
    /// The factor on the rate at a step, of `steps` in all, that falls in `epoch`.
    pub(super) fn factor(&self, step: usize, steps: usize, epoch: usize) -> f32 {
        const RISE: f32 = 0.15;
        let progress = (step as f32 + 0.5) / steps as f32;
        match self {
            Self::Constant => 1.0,
            Self::OneCycle if progress < RISE => progress / RISE,
            Self::OneCycle => 0.5 + 0.5 * (PI * (progress - RISE) / (1.0 - RISE)).cos(),
            &Self::Cosine(rise) if step < rise => step as f32 / rise as f32,
            &Self::Cosine(rise) => {
                0.5 + 0.5 * (PI * (step - rise) as f32 / (steps - rise) as f32).cos()
            }
            Self::Cuts(epochs) => {
                0.1f32.powi(epochs.iter().filter(|&&cut| epoch >= cut).count() as i32)
            }
        }
    }
}
