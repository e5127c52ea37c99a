//! The sigmoid of squeeze-excite, and dropout.

use cubecl::prelude::*;

use super::memory::{Buffer, Gpu};
use super::spread::{Grid, Spread, spread};
use crate::kernels::DropoutKeys;

const MODULUS: u32 = DropoutKeys::MODULUS;

#[cube(launch_unchecked)]
fn sigmoid<N: Size>(
    spread: Spread,
    input: &[Vector<f32, N>],
    outer: ComptimeOption<&[Vector<f32, N>]>,
    output: &mut [Vector<f32, N>],
) {
    if spread.leads() {
        let (at, one) = (spread.column(), Vector::new(1.0f32));
        let mut value = one / (one + (-input[at]).exp());
        #[comptime]
        if let ComptimeOption::Some(outer) = outer {
            value *= (one - value) * outer[at];
        }
        output[at] = value;
    }
}

#[cube(launch_unchecked)]
fn mask<N: Size>(
    spread: Spread,
    keys: &[u32],
    threshold: u32,
    scale: f32,
    input: &[Vector<f32, N>],
    output: &mut [Vector<f32, N>],
) {
    let (column, size) = (spread.column(), spread.vectors);
    for image in range_stepped(spread.first(), spread.rows, spread.step()) {
        let draw = keys[2 * size + image] * keys[column] + keys[size + column];
        let factor = select(draw % MODULUS >= threshold, scale, 0.0);
        output[image * size + column] = input[image * size + column] * Vector::new(factor);
    }
}

/// The keys as [`Gpu::dropout`] reads them.
pub(super) fn join(keys: &DropoutKeys) -> Vec<u32> {
    [&keys.factors[..], &keys.offsets, &keys.images].concat()
}

impl Gpu {
    /// Writes the sigmoid, or with the gradient of that, the input's.
    pub fn sigmoid(&self, input: &Buffer, outer: Option<&Buffer>, output: &Buffer) {
        let (grid, outer) = (Grid::new(self, 1, input.len(), 1), outer.map(Buffer::arg));
        spread!(sigmoid, self, grid, input.arg(), outer.into(), output.arg());
    }

    /// The same forward and backward.
    pub fn dropout(&self, rate: f32, keys: &Buffer, images: usize, from: &Buffer, to: &Buffer) {
        let grid = Grid::new(self, images, from.len() / images, 1);
        let (threshold, scale) = (DropoutKeys::threshold(rate), 1.0 / (1.0 - rate));
        spread!(
            mask,
            self,
            grid,
            keys.arg(),
            threshold,
            scale,
            from.arg(),
            to.arg()
        );
    }
}
