//! The CPU kernels. All of the library's `unsafe` is here.
//!
//! A network is compiled to a [`Program`]. Each of its steps takes a batch a few images at a time:
//! `reader` applies bias, BatchNorm, activation and gate on the way into a cache-sized buffer, an
//! operator works on that buffer, and `norm` gathers statistics from the result while it is hot.
//! The `hop` modules serve Saab and DFT, and `dense` the other methods.

#![allow(unsafe_code)]

mod backward;
mod conv;
#[cfg(feature = "cuda")]
mod cuda;
mod dense;
mod depthwise;
mod elementwise;
mod epilogue;
mod extension;
mod fold;
mod forward;
mod frame;
mod gemm;
pub(crate) mod hop;
pub(crate) mod hop_filter;
pub(crate) mod hop_products;
pub(crate) mod hop_split;
pub(crate) mod hop_summary;
pub(crate) mod hop_winograd;
mod inference;
mod lookahead;
mod memory;
mod narrow;
mod norm;
mod operator;
mod panels;
mod pool;
mod program;
mod quadratic;
mod reader;
mod schedule;
pub(crate) mod simd;
mod tile;
mod update;
mod winograd;
mod winograd_transforms;

#[cfg(feature = "cuda")]
pub(crate) use cuda::find_cuda;
pub(crate) use dense::{dots, gaussian, product};
pub(crate) use elementwise::DropoutKeys;
pub(crate) use extension::{Training, call, update};
pub(crate) use inference::Predictor;
pub(crate) use memory::{Workspace, lock, zeroed_table};
pub(crate) use norm::{EPSILON, unbias};
pub(crate) use program::{Activation, Input, Map, Norm, Operation, Program, Step, Window};
pub(crate) use quadratic::{Inverter, Quadratic};
pub(crate) use schedule::CHUNK;
pub(crate) use simd::Cpu;
pub(crate) use update::Update;
