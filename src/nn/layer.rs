//! Layers, as plain data. A list of them describes a network for every device.

use serde::{Deserialize, Serialize};

/// One layer of a network. Input sizes follow from the layers before it.
///
/// ```
/// # use sublearn::*;
/// let layers = vec![Layer::conv(8, 3, 1), Layer::Norm, Layer::Relu, Layer::GlobalPool];
/// assert_eq!(Architecture::Layers(layers).cost(Shape::new(8, 8, 1), 2)?.params, 72 + 16 + 18);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Layer {
    /// A dense convolution with no bias.
    Conv {
        channels: usize,
        size: usize,
        stride: usize,
        padding: usize,
    },
    /// A 3×3 convolution of each channel alone, with padding 1, stride 1 or 2, and no bias.
    Depthwise {
        stride: usize,
    },
    /// Adds a learned number to each channel.
    Bias,
    /// Flattens the map and applies a dense layer, with bias, that has this many outputs.
    Linear(usize),
    /// BatchNorm.
    Norm,
    Relu,
    /// ReLU capped at 6.
    Relu6,
    /// ReLU with this slope below 0.
    LeakyRelu(f32),
    MaxPool {
        size: usize,
        stride: usize,
        padding: usize,
    },
    MeanPool {
        size: usize,
        stride: usize,
    },
    /// The mean of each channel over the whole map.
    GlobalPool,
    /// In training, zeroes this share of the values and scales up the rest.
    Dropout(f32),
    /// Scales each channel by a gate computed from all channels' means, through this many units.
    SqueezeExcite(usize),
    /// The sum of two branches. A shortcut with fewer channels is padded with zeros.
    Residual {
        body: Vec<Layer>,
        shortcut: Vec<Layer>,
    },
    /// This many copies of the channels, side by side.
    Repeat(usize),
    /// Each member reads the input and the outputs of all members before it, and appends its own.
    Dense(Vec<Vec<Layer>>),
}

impl Layer {
    /// A convolution padded so that stride 1 keeps the map's size.
    pub fn conv(channels: usize, size: usize, stride: usize) -> Self {
        Self::Conv {
            channels,
            size,
            stride,
            padding: size / 2,
        }
    }

    /// Max-pooling over squares that do not overlap.
    pub fn max_pool(size: usize) -> Self {
        Self::MaxPool {
            size,
            stride: size,
            padding: 0,
        }
    }

    /// `body` plus its input.
    pub fn residual(body: Vec<Layer>) -> Self {
        Self::Residual {
            body,
            shortcut: vec![],
        }
    }

    /// The layers that give the logits of squeeze-excite's gate.
    pub(super) fn excitation(hidden: usize, channels: usize) -> [Self; 4] {
        [
            Self::GlobalPool,
            Self::Linear(hidden),
            Self::Relu,
            Self::Linear(channels),
        ]
    }

    /// Hidden layers of these widths, each with ReLU and then, unless it is 0, dropout.
    pub fn hidden(widths: &[usize], dropout: f32) -> Vec<Self> {
        let dropout = (dropout != 0.0).then_some(Self::Dropout(dropout));
        widths
            .iter()
            .flat_map(|&width| {
                [Self::Linear(width), Self::Relu]
                    .into_iter()
                    .chain(dropout.clone())
            })
            .collect()
    }
}
