//! The part of ONNX's schema that an export uses, with its field numbers.

use prost::Message;

pub const FLOAT: i32 = 1;
pub const UINT8: i32 = 2;
pub const INT64: i32 = 7;

/// Defines messages whose fields are `number name: kind Type`.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: [$($kind:tt)*] $type:ty,)* })*) => {$(
        #[derive(Clone, Message)]
        pub struct $name { $(#[prost($($kind)*, tag = $tag)] pub $field: $type,)* }
    )*};
}

messages! {
    Model {
        "1" ir_version: [int64] i64,
        "2" producer: [string] String,
        "7" graph: [message, required] Graph,
        "8" opsets: [message, repeated] Vec<Opset>,
        "14" metadata: [message, repeated] Vec<Entry>,
    }
    Opset {
        "1" domain: [string] String,
        "2" version: [int64] i64,
    }
    Entry {
        "1" key: [string] String,
        "2" value: [string] String,
    }
    Graph {
        "1" nodes: [message, repeated] Vec<Node>,
        "2" name: [string] String,
        "5" constants: [message, repeated] Vec<Tensor>,
        "11" input: [message, required] Port,
        "12" output: [message, required] Port,
    }
    Node {
        "1" inputs: [string, repeated] Vec<String>,
        "2" output: [string] String,
        "4" operator: [string] String,
        "5" attributes: [message, repeated] Vec<Attribute>,
    }
    Attribute {
        "1" name: [string] String,
        "3" integer: [int64, optional] Option<i64>,
        "8" integers: [int64, repeated] Vec<i64>,
        "20" kind: [int32] i32,
    }
    Tensor {
        "1" dimensions: [int64, repeated] Vec<i64>,
        "2" element: [int32] i32,
        "4" floats: [float, repeated] Vec<f32>,
        "7" integers: [int64, repeated] Vec<i64>,
        "8" name: [string] String,
    }
    Port {
        "1" name: [string] String,
        "2" kind: [message, required] Kind,
    }
    Kind {
        "1" tensor: [message, required] TensorKind,
    }
    TensorKind {
        "1" element: [int32] i32,
        "2" shape: [message, required] Shape,
    }
    Shape {
        "1" dimensions: [message, repeated] Vec<Dimension>,
    }
    Dimension {
        "1" value: [int64] i64,
        "2" name: [string] String,
    }
}
