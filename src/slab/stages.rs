//! A trunk of SLAB blocks that can be shaped to a budget.

use serde::{Deserialize, Serialize};

use super::{inverted_residuals, slab_body};
use crate::nn::Layer::{self, GlobalPool, Norm, Relu6};

/// The trunk of [`Slab::Staged`](super::Slab::Staged). The default has under 18,500 parameters on MNIST.
///
/// ```
/// use sublearn::{Dataset, Slab, SlabStages, SoftTree, Training};
///
/// let train = Dataset::sample()?.train;
/// let training = Training { max_steps: Some(2), ..Default::default() };
/// let params = SoftTree::params().slab(Slab::Staged(SlabStages::default())).min_depth(1).max_depth(1);
/// let tiny = params.grow(training.clone()).refine(training).fit(&train.images, &train.labels)?;
/// assert!(tiny.cost().params <= 18_500);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlabStages {
    /// The side of the stem's Saab kernels.
    pub kernel: usize,
    /// How many of them to keep: those of the lowest mean DFT loss.
    pub kernels: usize,
    /// The stem's stride.
    pub stride: usize,
    /// The channels of the 1×1 convolution after the stem.
    pub width: usize,
    /// Each stage's expansion, channels, blocks and first stride. A block that keeps its map's size has a shortcut.
    pub stages: Vec<[usize; 4]>,
    /// The channels of the last 1×1 convolution, whose means the routers and leaves read.
    pub features: usize,
}

impl Default for SlabStages {
    fn default() -> Self {
        Self {
            kernel: 5,
            kernels: 16,
            stride: 2,
            width: 16,
            stages: vec![[2, 16, 1, 1], [3, 24, 1, 2], [2, 24, 2, 1], [2, 32, 1, 2]],
            features: 48,
        }
    }
}

impl SlabStages {
    /// The layers after the stem. The first whitens its responses, which are uncorrelated.
    pub(super) fn layers(&self) -> Vec<Layer> {
        let pointwise = |channels| vec![Layer::conv(channels, 1, 1), Norm, Relu6];
        [
            vec![Norm],
            pointwise(self.width),
            inverted_residuals(self.width, self.stages.clone(), slab_body),
            pointwise(self.features),
            vec![GlobalPool],
        ]
        .concat()
    }
}
