//! Checks a list of layers against an input, lays out its weights, counts its cost, and compiles it
//! for the CPU kernels.

use std::ops::Range;
use std::sync::Arc;

use super::Layer;
use super::muon::Kernel;
use crate::cost::Cost;
use crate::data::Shape;
use crate::error::{Result, ensure, ensure_share, ensure_some};
use crate::kernels::{Activation, CHUNK, Input, Map, Norm, Operation, Program, Step, Window};

/// The most values in one map of one image, and in the weights. The kernels' offsets are 32-bit.
const LARGEST_MAP: usize = 1 << 24;
const LARGEST_WEIGHTS: usize = 1 << 31;

/// How a parameter starts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    Constant(f32),
    /// Uniform between ± this bound.
    Uniform(f32),
}

/// One weight matrix or vector, within a network's flat weights.
#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub range: Range<usize>,
    pub start: Start,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub layers: Vec<Layer>,
    pub input: Shape,
    pub output: Shape,
    /// In the order in which the layers use them.
    pub parameters: Vec<Parameter>,
    /// Those of them that belong to a [`Layer::Conv`].
    pub kernels: Vec<Kernel>,
    /// The channels of each BatchNorm, and the size of each dropout layer's input, in that order too.
    pub norms: Vec<usize>,
    pub dropouts: Vec<usize>,
    pub cost: Cost,
    pub program: Arc<Program>,
}

impl Plan {
    pub fn new(layers: Vec<Layer>, input: Shape) -> Result<Self> {
        let mut compiler = Compiler::default();
        let start = Input::plain(compiler.map(input)?, input);
        let mut end = compiler.layers(&layers, start)?;
        if !end.is_plain() || end.map == 0 {
            end = compiler.store(end)?;
        }
        let Compiler {
            mut program,
            parameters,
            kernels,
            norms,
            dropouts,
            cost,
        } = compiler;
        program.output = end.map;
        Ok(Self {
            layers,
            input,
            output: end.shape,
            parameters,
            kernels,
            norms,
            dropouts,
            cost,
            program: Arc::new(program),
        })
    }
}

#[derive(Default)]
struct Compiler {
    program: Program,
    parameters: Vec<Parameter>,
    kernels: Vec<Kernel>,
    norms: Vec<usize>,
    dropouts: Vec<usize>,
    cost: Cost,
}

impl Compiler {
    fn layers(&mut self, layers: &[Layer], input: Input) -> Result<Input> {
        layers
            .iter()
            .try_fold(input, |input, layer| self.layer(layer, input))
    }

    fn layer(&mut self, layer: &Layer, input: Input) -> Result<Input> {
        let shape = input.shape;
        match *layer {
            Layer::Conv {
                channels,
                size,
                stride,
                padding,
            } => {
                let window = Window::square(size, stride, padding);
                let first = self.cost.params as usize;
                let output = self.conv(input, window, channels, he(window, channels))?;
                self.kernels.push(Kernel {
                    range: first..self.cost.params as usize,
                    outputs: channels,
                });
                Ok(output)
            }
            Layer::Depthwise { stride } => {
                ensure(
                    stride == 1 || stride == 2,
                    "a depthwise stride",
                    "1 or 2",
                    stride,
                )?;
                let window = Window::square(3, stride, 1);
                let output = slide(window, shape, shape.channels)?;
                let weights = self.parameter(9 * shape.channels, he(window, shape.channels))?;
                self.cost.macs += (output.pixels() * weights.len()) as u64;
                self.step(input, Operation::Depthwise { stride }, weights, output)
            }
            Layer::Bias => self.bias(input, Start::Constant(0.0)),
            Layer::Linear(outputs) => self.linear(input, outputs),
            Layer::Norm => self.norm(input),
            Layer::Relu => self.activate(input, 0.0, f32::INFINITY),
            Layer::Relu6 => self.activate(input, 0.0, 6.0),
            Layer::LeakyRelu(slope) => {
                ensure_share("leaky ReLU's slope", slope)?;
                self.activate(input, slope, f32::INFINITY)
            }
            Layer::MaxPool {
                size,
                stride,
                padding,
            } => {
                ensure(
                    padding <= size / 2,
                    "max-pooling's padding",
                    "at most half its size",
                    padding,
                )?;
                self.pool(
                    input,
                    Operation::MaxPool,
                    Window::square(size, stride, padding),
                )
            }
            Layer::MeanPool { size, stride } => {
                self.pool(input, Operation::MeanPool, Window::square(size, stride, 0))
            }
            Layer::GlobalPool if shape.pixels() == 1 => Ok(input),
            Layer::GlobalPool => {
                // Rows first, where the kernels do better to take the map in bands.
                let rows = Window {
                    height: 1,
                    ..Window::whole(shape)
                };
                let input = if shape.size() > CHUNK {
                    self.pool(input, Operation::MeanPool, rows)?
                } else {
                    input
                };
                self.pool(input, Operation::MeanPool, Window::whole(input.shape))
            }
            Layer::Dropout(rate) => {
                ensure_share("dropout", rate)?;
                self.dropouts.push(shape.size());
                self.step(
                    input,
                    Operation::Dropout {
                        rate,
                        index: self.dropouts.len() - 1,
                    },
                    0..0,
                    shape,
                )
            }
            Layer::SqueezeExcite(hidden) => {
                let input = if input.gate.is_some() {
                    self.store(input)?
                } else {
                    input
                };
                let excite = Layer::excitation(hidden, shape.channels);
                let logits = self.layers(&excite, input)?;
                let gate = self.step(logits, Operation::Sigmoid, 0..0, logits.shape)?;
                Ok(Input {
                    gate: Some(gate.map),
                    ..input
                })
            }
            Layer::Residual {
                ref body,
                ref shortcut,
            } => {
                let (body, shortcut) = (self.layers(body, input)?, self.layers(shortcut, input)?);
                let fits = same_pixels(body.shape, shortcut.shape)
                    && shortcut.shape.channels <= body.shape.channels;
                ensure(
                    fits,
                    "a residual's shortcut",
                    format_args!("{} or fewer channels", body.shape),
                    shortcut.shape,
                )?;
                self.step(
                    body,
                    Operation::Sum {
                        other: Some(shortcut),
                        first: 0,
                    },
                    0..0,
                    body.shape,
                )
            }
            Layer::Repeat(copies) => {
                let whole = self.map(Shape {
                    channels: shape.channels.saturating_mul(copies),
                    ..shape
                })?;
                for first in (0..copies).map(|copy| copy * shape.channels) {
                    self.push(input, Operation::Sum { other: None, first }, 0..0, whole);
                }
                Ok(Input::plain(whole, self.program.maps[whole].shape))
            }
            Layer::Dense(ref members) => self.dense(members, input),
        }
    }

    fn conv(
        &mut self,
        input: Input,
        window: Window,
        channels: usize,
        start: Start,
    ) -> Result<Input> {
        let output = slide(window, input.shape, channels)?;
        let weights = self.parameter(
            (window.taps() * input.shape.channels).saturating_mul(channels),
            start,
        )?;
        self.cost.macs += (output.pixels() * weights.len()) as u64;
        self.step(input, Operation::Conv(window), weights, output)
    }

    fn linear(&mut self, input: Input, outputs: usize) -> Result<Input> {
        let start = Start::Uniform((input.shape.size() as f32).sqrt().recip());
        let product = self.conv(input, Window::whole(input.shape), outputs, start)?;
        self.bias(product, start)
    }

    fn bias(&mut self, input: Input, start: Start) -> Result<Input> {
        let input = if input.is_plain() {
            input
        } else {
            self.store(input)?
        };
        self.cost.bias_adds += input.shape.size() as u64;
        Ok(Input {
            bias: Some(self.parameter(input.shape.channels, start)?.start),
            ..input
        })
    }

    fn norm(&mut self, input: Input) -> Result<Input> {
        // Statistics are gathered by the step that writes a map, and no step writes map 0.
        let ready = input.is_linear() && input.norm.is_none() && input.map != 0;
        let input = if ready { input } else { self.store(input)? };
        let channels = input.shape.channels;
        let weights = self.parameter(channels, Start::Constant(1.0))?.start;
        self.parameter(channels, Start::Constant(0.0))?;
        let norm = Norm {
            weights,
            statistics: self.program.statistics,
        };
        self.program.statistics += 2 * channels;
        self.program.maps[input.map].normalised = true;
        self.norms.push(channels);
        Ok(Input {
            norm: Some(norm),
            ..input
        })
    }

    fn activate(&mut self, input: Input, slope: f32, cap: f32) -> Result<Input> {
        let input = if input.is_linear() {
            input
        } else {
            self.store(input)?
        };
        Ok(Input {
            activation: Activation { slope, cap },
            ..input
        })
    }

    fn pool(
        &mut self,
        input: Input,
        operation: fn(Window) -> Operation,
        window: Window,
    ) -> Result<Input> {
        self.step(
            input,
            operation(window),
            0..0,
            slide(window, input.shape, input.shape.channels)?,
        )
    }

    /// All members write into one map, so that nothing is concatenated.
    fn dense(&mut self, members: &[Vec<Layer>], input: Input) -> Result<Input> {
        let mut whole = self.store(input)?;
        for member in members {
            let part = self.layers(member, whole)?;
            // A step cannot read the map that it writes.
            let part = if part.map == whole.map {
                self.store(part)?
            } else {
                part
            };
            let expected = format_args!("{}×{} pixels", whole.shape.height, whole.shape.width);
            ensure(
                same_pixels(part.shape, whole.shape),
                "a dense block's member",
                expected,
                part.shape,
            )?;
            self.push(
                part,
                Operation::Sum {
                    other: None,
                    first: whole.shape.channels,
                },
                0..0,
                whole.map,
            );
            whole.shape.channels += part.shape.channels;
            self.program.maps[whole.map].shape = whole.shape;
        }
        Ok(whole)
    }

    /// Writes out what reading an input gives.
    fn store(&mut self, input: Input) -> Result<Input> {
        self.step(
            input,
            Operation::Sum {
                other: None,
                first: 0,
            },
            0..0,
            input.shape,
        )
    }

    fn step(
        &mut self,
        input: Input,
        operation: Operation,
        weights: Range<usize>,
        shape: Shape,
    ) -> Result<Input> {
        let output = self.map(shape)?;
        self.push(input, operation, weights, output);
        Ok(Input::plain(output, shape))
    }

    fn push(&mut self, input: Input, operation: Operation, weights: Range<usize>, output: usize) {
        self.program.steps.push(Step {
            input,
            operation,
            weights,
            output,
            finish: None,
        });
    }

    fn map(&mut self, shape: Shape) -> Result<usize> {
        let size = shape.pixels().saturating_mul(shape.channels);
        ensure(
            (1..=LARGEST_MAP).contains(&size),
            "a layer's output",
            format_args!("1 to {LARGEST_MAP} values"),
            shape,
        )?;
        self.program.maps.push(Map {
            shape,
            normalised: false,
            last_use: 0,
        });
        Ok(self.program.maps.len() - 1)
    }

    fn parameter(&mut self, len: usize, start: Start) -> Result<Range<usize>> {
        let range = self.cost.params as usize..len.saturating_add(self.cost.params as usize);
        ensure(
            range.end <= LARGEST_WEIGHTS,
            "a network's weights",
            format_args!("at most {LARGEST_WEIGHTS}"),
            range.end,
        )?;
        self.cost.params = range.end as u64;
        self.parameters.push(Parameter {
            range: range.clone(),
            start,
        });
        Ok(range)
    }
}

/// He's initialisation by fan-out: variance 2 / (taps · output channels).
fn he(window: Window, channels: usize) -> Start {
    Start::Uniform((6.0 / (window.height as f32 * window.width as f32 * channels as f32)).sqrt())
}

/// The size of a window's output.
fn slide(window: Window, input: Shape, channels: usize) -> Result<Shape> {
    ensure_some("a window's size", window.height)?;
    ensure(
        (1..LARGEST_MAP).contains(&window.stride),
        "a window's stride",
        "at least 1",
        window.stride,
    )?;
    ensure(
        window.padding <= 1024,
        "a window's padding",
        "at most 1024",
        window.padding,
    )?;
    let height = input.height + 2 * window.padding;
    let width = input.width + 2 * window.padding;
    let what = format_args!("the input of a {}×{} window", window.height, window.width);
    ensure(
        height >= window.height && width >= window.width,
        what,
        "a map at least that large",
        input,
    )?;
    Ok(Shape::new(
        (height - window.height) / window.stride + 1,
        (width - window.width) / window.stride + 1,
        channels,
    ))
}

fn same_pixels(a: Shape, b: Shape) -> bool {
    (a.height, a.width) == (b.height, b.width)
}
