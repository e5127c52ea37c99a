//! Builds an ONNX graph, operator by operator. Each method adds its own part.

use prost::Message;

use super::proto::{self, Attribute, Dimension, Node, Port, Tensor};
use crate::data::Shape;

/// A tensor in the graph.
#[derive(Clone, Copy)]
pub(crate) struct Value(usize);

impl Value {
    fn name(self) -> String {
        if self.0 == 0 {
            "input".into()
        } else {
            format!("v{}", self.0)
        }
    }
}

/// "Rows" are `[sample, value]` with channels last, and "maps" are `[sample, channel, row, column]`.
#[derive(Default)]
pub(crate) struct Graph {
    graph: proto::Graph,
    values: usize,
}

impl Graph {
    /// A graph, and its input as rows. Images come as bytes `[sample, row, column, channel]`.
    pub fn new(shape: Shape) -> (Self, Value) {
        let mut graph = Self::default();
        graph.graph.input = match shape.pixels() {
            1 => port("input", proto::FLOAT, &[shape.channels]),
            _ => port(
                "input",
                proto::UINT8,
                &[shape.height, shape.width, shape.channels],
            ),
        };
        let floats = graph.floats_of(Value(0));
        let rows = graph.reshape(floats, &[shape.size()]);
        (graph, rows)
    }

    /// The model's bytes.
    pub fn finish(mut self, probabilities: Value, names: &[String], columns: &[String]) -> Vec<u8> {
        let last = Node {
            inputs: vec![probabilities.name()],
            output: "probabilities".into(),
            operator: "Identity".into(),
            attributes: vec![],
        };
        self.graph.output = port(&last.output, proto::FLOAT, &[names.len()]);
        self.graph.nodes.push(last);
        let entry = |(key, texts): (&str, &[String])| proto::Entry {
            key: key.into(),
            value: serde_json::json!(texts).to_string(),
        };
        let model = proto::Model {
            ir_version: 8,
            producer: "sublearn".into(),
            graph: proto::Graph {
                name: "pipeline".into(),
                ..self.graph
            },
            opsets: vec![proto::Opset {
                domain: String::new(),
                version: 17,
            }],
            metadata: [("classes", names), ("columns", columns)].map(entry).into(),
        };
        model.encode_to_vec()
    }

    fn next(&mut self) -> Value {
        self.values += 1;
        Value(self.values)
    }

    fn constant(&mut self, dimensions: &[usize], tensor: Tensor) -> Value {
        let value = self.next();
        self.graph.constants.push(Tensor {
            name: value.name(),
            dimensions: signed(dimensions),
            ..tensor
        });
        value
    }

    pub fn floats(&mut self, dimensions: &[usize], values: &[f32]) -> Value {
        self.constant(
            dimensions,
            Tensor {
                element: proto::FLOAT,
                floats: values.into(),
                ..Tensor::default()
            },
        )
    }

    pub fn integers(&mut self, dimensions: &[usize], integers: Vec<i64>) -> Value {
        self.constant(
            dimensions,
            Tensor {
                element: proto::INT64,
                integers,
                ..Tensor::default()
            },
        )
    }

    pub fn op(&mut self, operator: &str, inputs: &[Value]) -> Value {
        self.op_with(operator, inputs, &[])
    }

    /// An attribute of one number is a list only if ONNX has it so.
    pub fn op_with(
        &mut self,
        operator: &str,
        inputs: &[Value],
        attributes: &[(&str, &[usize])],
    ) -> Value {
        let attribute = |&(name, values): &(&str, &[usize])| match values {
            &[value] if name != "axes" => Attribute {
                name: name.into(),
                kind: 2,
                integer: Some(value as i64),
                ..Attribute::default()
            },
            _ => Attribute {
                name: name.into(),
                kind: 7,
                integers: signed(values),
                ..Attribute::default()
            },
        };
        let output = self.next();
        let inputs = inputs.iter().map(|input| input.name()).collect();
        self.graph.nodes.push(Node {
            inputs,
            output: output.name(),
            operator: operator.into(),
            attributes: attributes.iter().map(attribute).collect(),
        });
        output
    }

    /// An element-wise operator with a constant, which runs along the last axis.
    pub fn apply(&mut self, operator: &str, x: Value, constant: &[f32]) -> Value {
        let constant = self.floats(&[constant.len()], constant);
        self.op(operator, &[x, constant])
    }

    /// `x · matrix`, for a row-major matrix with this many columns.
    pub fn product(&mut self, x: Value, matrix: &[f32], columns: usize) -> Value {
        let matrix = self.floats(&[matrix.len() / columns, columns], matrix);
        self.op("MatMul", &[x, matrix])
    }

    /// `x · matrixᵀ`, for a matrix whose rows have this width.
    pub fn dots(&mut self, rows: Value, matrix: &[f32], width: usize) -> Value {
        let matrix = self.floats(&[matrix.len() / width, width], matrix);
        self.op_with("Gemm", &[rows, matrix], &[("transB", &[1])])
    }

    pub fn floats_of(&mut self, x: Value) -> Value {
        self.op_with("Cast", &[x], &[("to", &[proto::FLOAT as usize])])
    }

    /// Gives each sample these dimensions.
    pub fn reshape(&mut self, x: Value, dimensions: &[usize]) -> Value {
        let shape = self.integers(
            &[dimensions.len() + 1],
            [vec![0], signed(dimensions)].concat(),
        );
        self.op("Reshape", &[x, shape])
    }

    pub fn maps_of(&mut self, rows: Value, shape: Shape) -> Value {
        let images = self.reshape(rows, &[shape.height, shape.width, shape.channels]);
        self.op_with("Transpose", &[images], &[("perm", &[0, 3, 1, 2])])
    }

    pub fn rows_of(&mut self, maps: Value) -> Value {
        let images = self.op_with("Transpose", &[maps], &[("perm", &[0, 2, 3, 1])]);
        self.op("Flatten", &[images])
    }

    /// The listed places along an axis.
    pub fn pick(&mut self, x: Value, axis: usize, places: &[usize]) -> Value {
        let places = self.integers(&[places.len()], signed(places));
        self.op_with("Gather", &[x, places], &[("axis", &[axis])])
    }

    /// Along axis 1.
    pub fn join(&mut self, parts: &[Value]) -> Value {
        self.op_with("Concat", parts, &[("axis", &[1])])
    }

    /// Along an axis, which goes.
    pub fn sum(&mut self, x: Value, axis: usize) -> Value {
        let axes = self.integers(&[1], vec![axis as i64]);
        self.op_with("ReduceSum", &[x, axes], &[("keepdims", &[0])])
    }

    /// Adds zeros to maps: so many channels, rows and columns before and after.
    pub fn pad(&mut self, maps: Value, before: [usize; 3], after: [usize; 3]) -> Value {
        let pads = self.integers(
            &[8],
            signed(&[&[0], &before[..], &[0], &after[..]].concat()),
        );
        self.op("Pad", &[maps, pads])
    }

    /// Centres maps of `from` in zeros.
    pub fn centre(&mut self, maps: Value, from: Shape, to: Shape) -> Value {
        let extra = [0, to.height - from.height, to.width - from.width];
        self.pad(
            maps,
            extra.map(|extra| extra / 2),
            extra.map(|extra| extra - extra / 2),
        )
    }

    /// A square window's operator.
    pub fn slide(
        &mut self,
        operator: &str,
        inputs: &[Value],
        [size, stride, padding]: [usize; 3],
        more: &[(&str, &[usize])],
    ) -> Value {
        self.op_with(
            operator,
            inputs,
            &[
                &[
                    ("kernel_shape", &[size; 2][..]),
                    ("strides", &[stride; 2]),
                    ("pads", &[padding; 4]),
                ],
                more,
            ]
            .concat(),
        )
    }

    /// Unpadded filters `[filter, row, column, channel]` with biases, in this many groups.
    pub fn filter(
        &mut self,
        maps: Value,
        size: usize,
        weights: &[f32],
        biases: &[f32],
        groups: usize,
    ) -> Value {
        let weights = self.floats(
            &[
                biases.len(),
                size,
                size,
                weights.len() / biases.len() / size / size,
            ],
            weights,
        );
        let inputs = [
            maps,
            self.op_with("Transpose", &[weights], &[("perm", &[0, 3, 1, 2])]),
            self.floats(&[biases.len()], biases),
        ];
        self.slide("Conv", &inputs, [size, 1, 0], &[("group", &[groups])])
    }
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

fn port(name: &str, element: i32, dimensions: &[usize]) -> Port {
    let mut port = Port {
        name: name.into(),
        ..Port::default()
    };
    let samples = Dimension {
        value: 0,
        name: "samples".into(),
    };
    port.kind.tensor.element = element;
    port.kind.tensor.shape.dimensions = [samples]
        .into_iter()
        .chain(signed(dimensions).into_iter().map(|value| Dimension {
            value,
            name: String::new(),
        }))
        .collect();
    port
}
