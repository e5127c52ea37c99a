//! SLAB, the block that the SLM/SP paper puts on a tree's edges, and the trunk behind its sizes.

mod preset;
mod stages;

use serde::{Deserialize, Serialize};

use crate::nn::Layer::{self, Depthwise, Norm, Relu6};

pub(crate) use preset::Modules;
pub use preset::Slab;
pub use stages::SlabStages;

/// The SLAB block as the paper's §4.2.2 describes it, on a map of `channels` channels.
///
/// It expands sixfold, convolves depthwise, applies squeeze-excite with a ratio of 1/16, projects
/// back linearly and adds its input.
pub fn slab_block(channels: usize) -> Layer {
    Layer::residual(slab_body(6 * channels, channels, 1))
}

fn slab_body(hidden: usize, outputs: usize, stride: usize) -> Vec<Layer> {
    let mut body = inverted_bottleneck(hidden, outputs, stride);
    body.insert(body.len() - 2, Layer::SqueezeExcite((hidden / 16).max(1)));
    body
}

/// MobileNetV2's block without its shortcut: expand, convolve depthwise, project linearly.
pub(crate) fn inverted_bottleneck(hidden: usize, outputs: usize, stride: usize) -> Vec<Layer> {
    vec![
        Layer::conv(hidden, 1, 1),
        Norm,
        Relu6,
        Depthwise { stride },
        Norm,
        Relu6,
        Layer::conv(outputs, 1, 1),
        Norm,
    ]
}

/// Stages of inverted residual blocks on `inputs` channels. Each is `[expansion, channels, blocks,
/// first stride]`, and `block` makes a body from its hidden channels, outputs and stride.
pub(crate) fn inverted_residuals(
    mut inputs: usize,
    stages: impl IntoIterator<Item = [usize; 4]>,
    block: impl Fn(usize, usize, usize) -> Vec<Layer>,
) -> Vec<Layer> {
    let mut layers = vec![];
    for [expansion, outputs, blocks, first_stride] in stages {
        for stride in (0..blocks).map(|index| if index == 0 { first_stride } else { 1 }) {
            let body = block(expansion * inputs, outputs, stride);
            layers.extend(if stride == 1 && inputs == outputs {
                vec![Layer::residual(body)]
            } else {
                body
            });
            inputs = outputs;
        }
    }
    layers
}

/// The MobileNetV2-style trunk whose size matches the paper's SLAB rows. It has no squeeze-excite.
///
/// ```
/// # use sublearn::*;
/// let tiny = Architecture::Slab(SlabTrunk::new(0.25, 2));
/// assert_eq!(tiny.cost(Shape::new(28, 28, 1), 10)?.params, 13_689);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlabTrunk {
    /// The factor on each stage's channels, which are then rounded up to a multiple of 8.
    pub width: f32,
    /// The factor from a block's input channels to its hidden ones.
    pub expansion: usize,
    /// Whether a 3×3 convolution of stride 2 comes first.
    pub stem: bool,
    /// Each stage's channels, blocks and first stride.
    pub stages: Vec<[usize; 3]>,
}

impl SlabTrunk {
    /// The four-stage trunk with a stem: (0.25, 2) is MNIST's tiny model, and (1.4, 8) CIFAR-10's small one.
    pub fn new(width: f32, expansion: usize) -> Self {
        Self {
            width,
            expansion,
            stem: true,
            stages: vec![[32, 2, 2], [64, 2, 2], [96, 2, 2], [160, 1, 2]],
        }
    }

    /// The trunk's layers.
    pub fn layers(&self) -> Vec<Layer> {
        let stem = self
            .stem
            .then(|| [Layer::conv(self.channels(16), 3, 2), Norm, Relu6])
            .into_iter()
            .flatten();
        let entry = [
            Depthwise { stride: 1 },
            Norm,
            Relu6,
            Layer::conv(16, 1, 1),
            Norm,
        ];
        let stages = self.stages.iter().map(|&[channels, blocks, stride]| {
            [self.expansion, self.channels(channels), blocks, stride]
        });
        stem.chain(entry)
            .chain(inverted_residuals(16, stages, inverted_bottleneck))
            .collect()
    }

    /// A leaf's layers before its classifier: a mean-pool, and a hidden layer about half as wide.
    pub fn leaf(&self) -> Vec<Layer> {
        let channels = self
            .stages
            .last()
            .map_or(16, |stage| self.channels(stage[0]));
        vec![
            Layer::GlobalPool,
            Layer::Linear(channels / 2 + 1),
            Layer::Relu,
        ]
    }

    fn channels(&self, unscaled: usize) -> usize {
        8 * (self.width * unscaled as f32 / 8.0).ceil() as usize
    }
}
