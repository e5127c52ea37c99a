//! A network as the kernels see it: a list of steps between numbered feature maps.
//!
//! Bias, BatchNorm, activation and gating are not steps. They belong to the [`Input`] of the step
//! that follows, which applies them while it reads, so their results never travel to memory.

use std::ops::Range;

use crate::data::Shape;

/// The function `min(max(x, slope·x), cap)`, which covers every activation in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Activation {
    pub slope: f32,
    pub cap: f32,
}

impl Activation {
    pub const NONE: Self = Self {
        slope: 1.0,
        cap: f32::INFINITY,
    };
}

/// Where a BatchNorm keeps its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Norm {
    /// The offset of the scales in the weights. The shifts follow them.
    pub weights: usize,
    /// The offset of the means in the statistics. The variances follow them.
    pub statistics: usize,
}

/// A map as a step reads it: `activation(norm(map + bias)) · gate`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Input {
    pub map: usize,
    /// The map's size, with the number of its leading channels that are read.
    pub shape: Shape,
    /// The offset of the bias in the weights.
    pub bias: Option<usize>,
    pub norm: Option<Norm>,
    pub activation: Activation,
    /// A map of one pixel that scales each image's channels.
    pub gate: Option<usize>,
}

impl Input {
    pub fn plain(map: usize, shape: Shape) -> Self {
        Self {
            map,
            shape,
            bias: None,
            norm: None,
            activation: Activation::NONE,
            gate: None,
        }
    }

    /// Whether reading leaves the values as they are.
    pub fn is_plain(&self) -> bool {
        self.is_linear() && self.bias.is_none() && self.norm.is_none()
    }

    pub fn is_linear(&self) -> bool {
        self.activation == Activation::NONE && self.gate.is_none()
    }
}

/// A sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub height: usize,
    pub width: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    pub fn square(side: usize, stride: usize, padding: usize) -> Self {
        Self {
            height: side,
            width: side,
            stride,
            padding,
        }
    }

    /// The window that covers a map in one position.
    pub fn whole(shape: Shape) -> Self {
        Self {
            height: shape.height,
            width: shape.width,
            stride: 1,
            padding: 0,
        }
    }

    pub fn taps(self) -> usize {
        self.height * self.width
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    /// Weights are `[window row, window column, input channel, output channel]`.
    Conv(Window),
    /// 3×3 with padding 1. Weights are `[window row, window column, channel]`.
    Depthwise {
        stride: usize,
    },
    MaxPool(Window),
    MeanPool(Window),
    Sigmoid,
    /// `index` counts the network's dropout layers.
    Dropout {
        rate: f32,
        index: usize,
    },
    /// Writes the input, plus `other` on its leading channels, to the output from channel `first` on.
    Sum {
        other: Option<Input>,
        first: usize,
    },
}

/// What a step does to its result in inference, before it writes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finish {
    /// The bias, BatchNorm and activation.
    pub own: Input,
    /// A map that is added before the activation.
    pub residual: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub input: Input,
    pub operation: Operation,
    pub weights: Range<usize>,
    pub output: usize,
    pub finish: Option<Finish>,
}

impl Step {
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        let other = match &self.operation {
            Operation::Sum { other, .. } => other.as_ref(),
            _ => None,
        };
        std::iter::once(&self.input).chain(other)
    }

    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Input> {
        let other = match &mut self.operation {
            Operation::Sum { other, .. } => other.as_mut(),
            _ => None,
        };
        std::iter::once(&mut self.input).chain(other)
    }

    pub fn maps_read(&self) -> impl Iterator<Item = usize> {
        self.inputs()
            .flat_map(|input| [Some(input.map), input.gate])
            .chain([self.finish.and_then(|finish| finish.residual)])
            .flatten()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Map {
    pub shape: Shape,
    /// Whether a BatchNorm reads it, so that its writer must gather statistics.
    pub normalised: bool,
    /// The last step that reads it, once the program is folded for inference.
    pub last_use: usize,
}

/// Map 0 is the network's input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub maps: Vec<Map>,
    pub steps: Vec<Step>,
    pub output: usize,
    pub statistics: usize,
}

impl Program {
    /// The channels of its output map that a step writes.
    pub fn written(&self, step: &Step) -> Range<usize> {
        match step.operation {
            Operation::Sum { first, .. } => first..first + step.input.shape.channels,
            _ => 0..self.maps[step.output].shape.channels,
        }
    }
}
