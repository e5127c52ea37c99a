//! The networks that the papers compare with or build on.

use serde::{Deserialize, Serialize};

use crate::cost::Cost;
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::nn::Layer::{self, Bias, GlobalPool, Norm, Relu, Relu6};
use crate::slab::{SlabTrunk, inverted_bottleneck, inverted_residuals};

/// A network up to, but without, its last linear layer.
///
/// ```
/// # use sublearn::*;
/// let resnet = Architecture::ResNet { depth: 110 };
/// assert_eq!(resnet.cost(Shape::new(32, 32, 3), 10)?.params, 1_727_962);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Architecture {
    /// Two unpadded 5×5 convolutions with max-pooling, and two hidden layers.
    LeNet5 {
        channels: [usize; 2],
        hidden: [usize; 2],
    },
    /// Hidden layers with ReLU and dropout.
    Mlp { hidden: Vec<usize>, dropout: f32 },
    /// The CIFAR ResNet of depth 6n + 2, whose shortcuts have no weights.
    ResNet { depth: usize },
    /// The ImageNet layout, with its 7×7 stem and max-pooling.
    ResNet18,
    /// WRN-depth-width, of depth 6n + 4.
    WideResNet { depth: usize, width: usize },
    /// The same with leaky ReLU of slope 0.1, and dropout of 0.2 at the end, as Meta Pseudo Labels has it.
    LeakyWideResNet { depth: usize, width: usize },
    /// DenseNet-BC of depth 6n + 4.
    DenseNet { depth: usize, growth: usize },
    /// With two hidden layers of 4,096, and no BatchNorm or dropout.
    Vgg16,
    /// VGG-16 for 32×32 images with ImageNet's classifier: the last map is repeated to 7×7, and
    /// there are at least 1,000 outputs, of which those beyond the classes are unused.
    Vgg16ImageNet,
    /// VGG-16's convolutions with BatchNorm and this many channels in the first, and no hidden layers.
    SlimVgg { channels: usize },
    /// The CIFAR variant: a padded 1×1 stem, fewer strides, and biases throughout.
    MobileNetV2,
    /// A trunk with one leaf.
    Slab(SlabTrunk),
    /// Any other network. For a subspace head or `embed`, it has no layers, or some with weights.
    Layers(Vec<Layer>),
}

impl Default for Architecture {
    fn default() -> Self {
        Self::LeNet5 {
            channels: [6, 16],
            hidden: [120, 84],
        }
    }
}

impl Architecture {
    /// The layers, which end in the features that a classifier reads.
    pub fn layers(&self) -> Result<Vec<Layer>> {
        Ok(match *self {
            Self::LeNet5 { channels, hidden } => lenet5(channels, hidden),
            Self::Mlp {
                ref hidden,
                dropout,
            } => Layer::hidden(hidden, dropout),
            Self::ResNet { depth } => resnet(blocks(depth, 2)?),
            Self::ResNet18 => resnet18(),
            Self::WideResNet { depth, width } => wide_resnet(blocks(depth, 4)?, width, &Relu),
            Self::LeakyWideResNet { depth, width } => [
                wide_resnet(blocks(depth, 4)?, width, &Layer::LeakyRelu(0.1)),
                vec![Layer::Dropout(0.2)],
            ]
            .concat(),
            Self::DenseNet { depth, growth } => densenet(blocks(depth, 4)?, growth),
            Self::Vgg16 => [vgg16(64, Bias), Layer::hidden(&[4096, 4096], 0.0)].concat(),
            Self::Vgg16ImageNet => [
                vgg16(64, Bias),
                vec![GlobalPool, Layer::Repeat(49)],
                Layer::hidden(&[4096, 4096], 0.0),
            ]
            .concat(),
            Self::SlimVgg { channels } => vgg16(channels, Norm),
            Self::MobileNetV2 => mobilenet_v2(),
            Self::Slab(ref trunk) => [trunk.layers(), trunk.leaf()].concat(),
            Self::Layers(ref layers) => layers.clone(),
        })
    }

    /// The cost with a linear classifier of `classes` classes, on one sample of `input`.
    ///
    /// ```
    /// use sublearn::{Architecture, Shape};
    /// assert_eq!(Architecture::default().cost(Shape::new(32, 32, 1), 10)?.params, 61_706);
    /// # Ok::<(), sublearn::Error>(())
    /// ```
    pub fn cost(&self, input: Shape, classes: usize) -> Result<Cost> {
        crate::nn::cost(self.classifier(classes)?, input)
    }

    pub(crate) fn classifier(&self, classes: usize) -> Result<Vec<Layer>> {
        let outputs = if *self == Self::Vgg16ImageNet {
            classes.max(1000)
        } else {
            classes
        };
        Ok([self.layers()?, vec![Layer::Linear(outputs)]].concat())
    }
}

/// The n of a depth 6n + `rest`.
fn blocks(depth: usize, rest: usize) -> Result<usize> {
    ensure(
        (6..10_000).contains(&depth) && depth % 6 == rest,
        "depth",
        format_args!("6n + {rest} for some n ≥ 1"),
        depth,
    )?;
    Ok(depth / 6)
}

/// Each block's channels and stride. The first block of every stage but the first halves the map.
fn stages(widths: &[usize], blocks: usize) -> impl Iterator<Item = (usize, usize)> {
    let block = move |index: usize| {
        (
            widths[index / blocks],
            if index > 0 && index.is_multiple_of(blocks) {
                2
            } else {
                1
            },
        )
    };
    (0..widths.len() * blocks).map(block)
}

fn lenet5(channels: [usize; 2], hidden: [usize; 2]) -> Vec<Layer> {
    let stage = |channels| {
        vec![
            Layer::Conv {
                channels,
                size: 5,
                stride: 1,
                padding: 0,
            },
            Bias,
            Relu,
            Layer::max_pool(2),
        ]
    };
    [
        stage(channels[0]),
        stage(channels[1]),
        Layer::hidden(&hidden, 0.0),
    ]
    .concat()
}

fn basic_blocks(
    widths: &[usize],
    blocks: usize,
    downsample: impl Fn(usize) -> Vec<Layer>,
) -> Vec<Layer> {
    let block = |(channels, stride)| {
        let body = vec![
            Layer::conv(channels, 3, stride),
            Norm,
            Relu,
            Layer::conv(channels, 3, 1),
            Norm,
        ];
        [
            Layer::Residual {
                body,
                shortcut: if stride == 1 {
                    vec![]
                } else {
                    downsample(channels)
                },
            },
            Relu,
        ]
    };
    stages(widths, blocks)
        .flat_map(block)
        .chain([GlobalPool])
        .collect()
}

fn resnet(blocks: usize) -> Vec<Layer> {
    let every_second_pixel = |_| vec![Layer::MeanPool { size: 1, stride: 2 }];
    [
        vec![Layer::conv(16, 3, 1), Norm, Relu],
        basic_blocks(&[16, 32, 64], blocks, every_second_pixel),
    ]
    .concat()
}

fn resnet18() -> Vec<Layer> {
    let stem = vec![
        Layer::conv(64, 7, 2),
        Norm,
        Relu,
        Layer::MaxPool {
            size: 3,
            stride: 2,
            padding: 1,
        },
    ];
    [
        stem,
        basic_blocks(&[64, 128, 256, 512], 2, |channels| {
            vec![Layer::conv(channels, 1, 2), Norm]
        }),
    ]
    .concat()
}

fn wide_resnet(blocks: usize, width: usize, activation: &Layer) -> Vec<Layer> {
    let (mut layers, mut inputs) = (vec![Layer::conv(16, 3, 1)], 16);
    for (channels, stride) in stages(&[16 * width, 32 * width, 64 * width], blocks) {
        let body = vec![
            Layer::conv(channels, 3, stride),
            Norm,
            activation.clone(),
            Layer::conv(channels, 3, 1),
        ];
        if channels == inputs {
            layers.push(Layer::residual(
                [vec![Norm, activation.clone()], body].concat(),
            ));
        } else {
            layers.extend([
                Norm,
                activation.clone(),
                Layer::Residual {
                    body,
                    shortcut: vec![Layer::conv(channels, 1, stride)],
                },
            ]);
        }
        inputs = channels;
    }
    [layers, vec![Norm, activation.clone(), GlobalPool]].concat()
}

fn densenet(members: usize, growth: usize) -> Vec<Layer> {
    let member = vec![
        Norm,
        Relu,
        Layer::conv(4 * growth, 1, 1),
        Norm,
        Relu,
        Layer::conv(growth, 3, 1),
    ];
    let block = [Layer::Dense(vec![member; members]), Norm, Relu];
    let (mut layers, mut channels) = (vec![Layer::conv(2 * growth, 3, 1)], 2 * growth);
    for _ in 0..2 {
        channels = (channels + members * growth) / 2;
        layers.extend(block.clone());
        layers.extend([
            Layer::conv(channels, 1, 1),
            Layer::MeanPool { size: 2, stride: 2 },
        ]);
    }
    [layers, block.to_vec(), vec![GlobalPool]].concat()
}

fn vgg16(width: usize, offset: Layer) -> Vec<Layer> {
    let stage = |(factor, convolutions): (usize, usize)| {
        [
            vec![vec![Layer::conv(factor * width, 3, 1), offset.clone(), Relu]; convolutions]
                .concat(),
            vec![Layer::max_pool(2)],
        ]
        .concat()
    };
    [(1, 2), (2, 2), (4, 3), (8, 3), (8, 3)].map(stage).concat()
}

fn mobilenet_v2() -> Vec<Layer> {
    const STAGES: [[usize; 4]; 7] = [
        [1, 16, 1, 1],
        [6, 24, 2, 2],
        [6, 32, 3, 2],
        [6, 64, 4, 2],
        [6, 96, 3, 1],
        [6, 160, 3, 1],
        [6, 320, 1, 1],
    ];
    let biased = |layers: Vec<Layer>| -> Vec<Layer> {
        layers
            .into_iter()
            .flat_map(|layer| {
                if layer == Norm {
                    vec![Bias, Norm]
                } else {
                    vec![layer]
                }
            })
            .collect()
    };
    let stem = biased(vec![
        Layer::Conv {
            channels: 32,
            size: 1,
            stride: 1,
            padding: 1,
        },
        Norm,
        Relu6,
    ]);
    let body = inverted_residuals(32, STAGES, |hidden, outputs, stride| {
        biased(inverted_bottleneck(hidden, outputs, stride))
    });
    [
        stem,
        body,
        biased(vec![Layer::conv(1280, 1, 1), Norm, Relu6, GlobalPool]),
    ]
    .concat()
}
