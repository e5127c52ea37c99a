//! The GPU kernels, in CubeCL. They run the same [`Program`](super::Program) as the CPU's.
//!
//! `walk` launches a program's steps, forward and backward. In training, a `session` records those
//! launches once and replays them. No kernel adds atomically, so a run gives the same bits each time.
//!
//! # Safety
//!
//! Kernels are launched without bounds checks. Each is given the sizes that its buffers were taken
//! for, and guards every access by them. [`suits`] keeps those sizes within 32-bit offsets.

mod depthwise;
mod driver;
mod elementwise;
mod extension;
mod memory;
mod norm;
mod pool;
mod product;
mod reader;
mod session;
mod slide;
mod spread;
mod walk;

pub(crate) use driver::find_cuda;
pub(crate) use extension::{predict, suits, train};
pub(super) use session::Session;
