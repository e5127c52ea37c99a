//! The settings of a soft tree.

use serde::{Deserialize, Serialize};

use crate::data::Shape;
use crate::error::{Result, ensure_some};
use crate::nn::{Device, Layer, Training};
use crate::progress::Progress;
use crate::slab::{Modules, Slab};

/// How the leaves' predictions make one loss.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = SoftTree::params().router(vec![]).min_depth(1).max_depth(1);
/// assert_eq!(params.loss(TreeLoss::ExpectedCrossEntropy).fit(&points, &labels)?.outline().leaves(), 2);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TreeLoss {
    /// −log Σₗ Pₗ(x)·qₗ(y|x), the negative log-likelihood of the mixture.
    #[default]
    Mixture,
    /// −Σₗ Pₗ(x)·log qₗ(y|x): the paper's Eq. 9, with each sample's label as its target.
    ExpectedCrossEntropy,
}

/// How a tree predicts.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = SoftTree::params().router(vec![]).min_depth(1).max_depth(1);
/// let tree = params.fit(&points, &labels)?;
/// assert!(tree.cost().macs < tree.with_inference(Inference::FullPath).cost().macs);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inference {
    /// Follows each router's likelier side to one leaf, and computes nothing else (Eq. 11).
    #[default]
    SinglePath,
    /// Mixes all leaves by their path probabilities (Eq. 10).
    FullPath,
}

/// The settings of a [`SoftTree`](super::SoftTree). The default modules are those of GL-3.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = SoftTree::params().router(vec![]).min_depth(1).max_depth(1);
/// assert_eq!(params.fit(&points, &labels)?.cost().params, 3 + 2 * 6);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SoftTreeParams {
    pub(super) root: Vec<Layer>,
    pub(super) edge: Vec<Layer>,
    pub(super) router: Vec<Layer>,
    pub(super) leaf: Vec<Layer>,
    pub(super) slab: Option<Slab>,
    pub(super) min_depth: usize,
    pub(super) max_depth: usize,
    pub(super) max_leaves: usize,
    pub(super) min_samples: usize,
    pub(super) min_gain: f32,
    pub(super) min_reach: f32,
    pub(super) inherit: bool,
    pub(super) specialise: f32,
    pub(super) loss: TreeLoss,
    pub(crate) validation: f32,
    pub(super) grow: Training,
    pub(super) refine: Training,
    pub(super) cache_mb: usize,
    #[serde(skip)]
    pub(super) seed: u64,
    #[serde(skip)]
    pub(super) device: Device,
    #[serde(skip)]
    pub(super) progress: Progress,
}

impl Default for SoftTreeParams {
    fn default() -> Self {
        Self {
            root: vec![],
            edge: vec![],
            router: Layer::hidden(&[512, 256], 0.0),
            leaf: vec![],
            slab: None,
            min_depth: 0,
            max_depth: 5,
            max_leaves: 1024,
            min_samples: 50,
            min_gain: 1e-3,
            min_reach: 1e-3,
            inherit: false,
            specialise: 0.0,
            loss: TreeLoss::default(),
            validation: 0.1,
            grow: Training {
                epochs: 5,
                ..Training::default()
            },
            refine: Training::default(),
            cache_mb: 2048,
            seed: 0,
            device: Device::default(),
            progress: Progress::default(),
        }
    }
}

impl SoftTreeParams {
    setters! {
        /// The module on the edge into the root. A module has no layers, or some with weights. Default: none.
        root: Vec<Layer>;
        /// The module by which growth may extend an edge. Default: none, so that growth only splits.
        edge: Vec<Layer>;
        /// A router's layers before its one linear output. Default: 512 and 256 units with ReLU.
        router: Vec<Layer>;
        /// A leaf's layers before its linear classifier. Default: none.
        leaf: Vec<Layer>;
        /// Leaves above this depth are split whatever the gain. Default: 0.
        min_depth: usize;
        /// The most splits and extensions on a path. Default: 5.
        max_depth: usize;
        /// Growth splits no more once the tree has this many leaves. Default: 1,024.
        max_leaves: usize;
        /// A leaf grows only if its path probabilities sum to this many training samples. Default: 50.
        min_samples: usize;
        /// The fall in validation loss that a split or an extension must exceed. Default: 0.001.
        min_gain: f32;
        /// A candidate trains only on samples that reach its leaf with this probability. Default: 0.001.
        min_reach: f32;
        /// Whether a split's leaves start as copies of the leaf that they replace. Default: no, at random.
        inherit: bool;
        /// How far apart a split's leaves start: each lowers its logits by this much for the half of the
        /// classes that the other is to take. The router then learns that division. Default: 0.
        specialise: f32;
        /// Default: [`TreeLoss::Mixture`].
        loss: TreeLoss;
        /// The share of each class that is held out to judge growth. Default: 0.1.
        validation: f32;
        /// The training of the root and of each candidate. Default: 5 epochs.
        grow: Training;
        /// The training of the whole grown tree. Default: 20 epochs.
        refine: Training;
        /// The megabytes in which growth may keep what frozen edges make of unaugmented samples. Default: 2,048.
        cache_mb: usize;
        /// Decides the held-out samples, initial weights, data order, augmentation and dropout. Default: 0.
        seed: u64;
        /// Default: [`Device::Cpu`].
        device: Device;
        /// Hears of each epoch.
        progress: Progress;
    }

    /// Takes the root, edge, router and leaf from a SLAB preset.
    #[must_use]
    pub fn slab(self, slab: Slab) -> Self {
        Self {
            slab: Some(slab),
            ..self
        }
    }

    pub(super) fn layers(&self, input: Shape) -> Result<Modules> {
        ensure_some("max_leaves", self.max_leaves)?;
        let Self {
            root,
            edge,
            router,
            leaf,
            slab,
            ..
        } = self.clone();
        slab.map_or(
            Ok(Modules {
                stem: vec![],
                root,
                edge,
                router,
                leaf,
            }),
            |slab| slab.modules(input),
        )
    }
}
