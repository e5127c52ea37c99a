//! The layers as ONNX operators.

use super::{Layer, Network};
use crate::data::Shape;
use crate::error::Result;
use crate::export::{Graph, Value};
use crate::kernels::EPSILON;

impl Network {
    /// From rows to rows.
    pub fn export(&self, graph: &mut Graph, rows: Value) -> Result<Value> {
        let saved = self.saved()?;
        let maps = graph.maps_of(rows, self.input());
        let (maps, _) = Exporter {
            graph,
            weights: &saved.weights,
            statistics: &saved.statistics,
        }
        .layers(self.layers(), (maps, self.input()))?;
        Ok(graph.rows_of(maps))
    }
}

type Maps = (Value, Shape);

/// Walks the layers, using up weights in the order in which the plan laid them out.
struct Exporter<'a> {
    graph: &'a mut Graph,
    weights: &'a [f32],
    statistics: &'a [f32],
}

impl Exporter<'_> {
    fn weights(&mut self, dimensions: &[usize]) -> Value {
        let values = self
            .weights
            .split_off(..dimensions.iter().product::<usize>())
            .unwrap_or_default();
        self.graph.floats(dimensions, values)
    }

    fn layers(&mut self, layers: &[Layer], input: Maps) -> Result<Maps> {
        layers.iter().try_fold(input, |input, layer| {
            Ok((
                self.layer(layer, input)?,
                super::output(vec![layer.clone()], input.1)?,
            ))
        })
    }

    fn conv(&mut self, x: Value, weights: [usize; 4], window: [usize; 3], groups: usize) -> Value {
        let weights = self.weights(&weights);
        let weights = self
            .graph
            .op_with("Transpose", &[weights], &[("perm", &[3, 2, 0, 1])]);
        self.graph
            .slide("Conv", &[x, weights], window, &[("group", &[groups])])
    }

    fn layer(&mut self, layer: &Layer, (x, shape): Maps) -> Result<Value> {
        let inputs = shape.channels;
        Ok(match *layer {
            Layer::Conv {
                channels,
                size,
                stride,
                padding,
            } => self.conv(
                x,
                [size, size, inputs, channels],
                [size, stride, padding],
                1,
            ),
            Layer::Depthwise { stride } => self.conv(x, [3, 3, 1, inputs], [3, stride, 1], inputs),
            Layer::Bias => {
                let biases = self.weights(&[inputs, 1, 1]);
                self.graph.op("Add", &[x, biases])
            }
            Layer::Linear(outputs) => {
                let terms = [
                    self.graph.rows_of(x),
                    self.weights(&[shape.size(), outputs]),
                    self.weights(&[outputs]),
                ];
                let rows = self.graph.op("Gemm", &terms);
                self.graph.reshape(rows, &[outputs, 1, 1])
            }
            Layer::Norm => {
                // That is the operator's default.
                const { assert!(EPSILON == 1e-5) };
                let [scale, shift] = [(); 2].map(|()| self.weights(&[inputs]));
                let [mean, variance] = [(); 2].map(|()| {
                    self.graph.floats(
                        &[inputs],
                        self.statistics.split_off(..inputs).unwrap_or_default(),
                    )
                });
                self.graph
                    .op("BatchNormalization", &[x, scale, shift, mean, variance])
            }
            Layer::Relu => self.graph.op("Relu", &[x]),
            Layer::Relu6 => {
                let [low, high] = [0.0, 6.0].map(|bound| self.graph.floats(&[], &[bound]));
                self.graph.op("Clip", &[x, low, high])
            }
            Layer::LeakyRelu(slope) => self.graph.apply("PRelu", x, &[slope]),
            Layer::MaxPool {
                size,
                stride,
                padding,
            } => self
                .graph
                .slide("MaxPool", &[x], [size, stride, padding], &[]),
            Layer::MeanPool { size, stride } => {
                self.graph
                    .slide("AveragePool", &[x], [size, stride, 0], &[])
            }
            Layer::GlobalPool => self.graph.op("GlobalAveragePool", &[x]),
            Layer::Dropout(_) => x,
            Layer::SqueezeExcite(hidden) => {
                let (logits, _) = self.layers(&Layer::excitation(hidden, inputs), (x, shape))?;
                let gate = self.graph.op("Sigmoid", &[logits]);
                self.graph.op("Mul", &[x, gate])
            }
            Layer::Residual {
                ref body,
                ref shortcut,
            } => {
                let body = self.layers(body, (x, shape))?;
                let shortcut = self.layers(shortcut, (x, shape))?;
                let shortcut = self.graph.pad(
                    shortcut.0,
                    [0; 3],
                    [body.1.channels - shortcut.1.channels, 0, 0],
                );
                self.graph.op("Add", &[body.0, shortcut])
            }
            Layer::Repeat(copies) => self.graph.join(&vec![x; copies]),
            Layer::Dense(ref members) => {
                let append = |(x, shape): Maps, member: &Vec<Layer>| -> Result<Maps> {
                    let (part, added) = self.layers(member, (x, shape))?;
                    Ok((
                        self.graph.join(&[x, part]),
                        Shape {
                            channels: shape.channels + added.channels,
                            ..shape
                        },
                    ))
                };
                members.iter().try_fold((x, shape), append)?.0
            }
        })
    }
}
