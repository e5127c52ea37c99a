//! The learning curves of a fit.

use serde::{Deserialize, Serialize};

/// Every run of the training loop in one fit, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// A network has one stage. A soft tree has its root, each candidate, and its refinement.
    pub stages: Vec<Stage>,
}

/// One run of the training loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// `train`, `root` or `refine`; or `split` or `extend` with the way to the leaf, as in `split LR`.
    pub name: String,
    /// False for a candidate that growth turned down.
    pub kept: bool,
    /// The measurements after each epoch.
    pub epochs: Vec<Epoch>,
}

/// The measurements after one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The mean loss of the epoch's batches.
    pub loss: f32,
    /// The score on held-out training samples, if there are any.
    pub validation: Option<Score>,
}

/// How a model does on some samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The mean loss, with no label smoothing.
    pub loss: f32,
    /// In percent; a tree's is by full-path inference. `None` for a growth candidate, which is
    /// judged by its loss alone.
    pub accuracy: Option<f32>,
}
