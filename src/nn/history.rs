//! The learning curves of a fit.

use serde::{Deserialize, Serialize};

/// Every run of the training loop in one fit, in order.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).validation(0.2);
/// let network = params.fit(&points, &labels)?;
/// assert_eq!(network.history().stages.len(), 1);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// A network has one stage, and a second if it is fine-tuned. A soft tree has its root, each candidate, and its refinement.
    pub stages: Vec<Stage>,
}

/// One run of the training loop.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = SoftTree::params().router(vec![]).min_depth(1).max_depth(1);
/// let tree = params.fit(&points, &labels)?;
/// let names: Vec<_> = tree.history().stages.iter().map(|stage| &stage.name).collect();
/// assert_eq!(names, ["root", "split", "refine"]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// `train`, `fine-tune`, `root` or `refine`; or `split` or `extend` with the way to the leaf, as in `split LR`.
    pub name: String,
    /// False for a candidate that growth turned down.
    pub kept: bool,
    /// The measurements after each epoch.
    pub epochs: Vec<Epoch>,
}

/// The measurements after one epoch.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).validation(0.2);
/// let network = params.fit(&points, &labels)?;
/// let epochs: &[Epoch] = &network.history().stages[0].epochs;
/// assert!(epochs[19].loss < epochs[0].loss);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The mean loss of the epoch's batches.
    pub loss: f32,
    /// The score on held-out training samples, if there are any.
    pub validation: Option<Score>,
}

/// How a model does on some samples.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = NeuralNet::params().architecture(Architecture::Mlp { hidden: vec![16], dropout: 0.0 }).validation(0.2);
/// let network = params.fit(&points, &labels)?;
/// let last: Option<Score> = network.history().stages[0].epochs[19].validation;
/// assert!(last.is_some_and(|score| score.accuracy.is_some()));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The mean loss, with no label smoothing.
    pub loss: f32,
    /// In percent; a tree's is by full-path inference. `None` for a growth candidate, which is
    /// judged by its loss alone.
    pub accuracy: Option<f32>,
}
