//! Muon (Jordan and others, 2024): each kernel moves along its momentum, made nearly orthogonal.

use std::ops::Range;

use burn::tensor::Tensor;

/// An odd polynomial's coefficients. Five rounds of it carry all but the least singular values near 1.
const POLYNOMIAL: [f32; 3] = [3.4445, -4.775, 2.0315];
const ROUNDS: usize = 5;
/// The typical size of one weight's step under Adam, at a rate of 1. Matching it lets both share a rate.
const ADAM_STEP: f32 = 0.2;

/// A convolution's weights, as a matrix within a network's flat weights.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    pub range: Range<usize>,
    pub outputs: usize,
}

impl Kernel {
    /// This kernel's part of a vector that has a value for each of the network's weights.
    pub fn of(&self, all: &Tensor<1>) -> Tensor<1> {
        all.clone().slice(self.range.clone())
    }

    /// The multiply-accumulates of one step.
    pub fn macs(&self) -> usize {
        let side = self.outputs.min(self.range.len() / self.outputs);
        ROUNDS * side * (2 * self.range.len() + side * side)
    }

    /// The step at a rate of 1, for this kernel's momentum.
    pub fn step(&self, momentum: Tensor<1>) -> Tensor<1> {
        let (len, inputs) = (self.range.len(), self.range.len() / self.outputs);
        let matrix = orthogonal(momentum.reshape([inputs, self.outputs]));
        matrix.reshape([len]) * (ADAM_STEP * (inputs.max(self.outputs) as f32).sqrt())
    }
}

/// The matrix with the same singular vectors, and singular values near 1 (Newton–Schulz).
fn orthogonal(matrix: Tensor<2>) -> Tensor<2> {
    let ([a, b, c], [rows, columns]) = (POLYNOMIAL, matrix.dims());
    let norm = (matrix.clone() * matrix.clone()).sum().sqrt() + 1e-12;
    (0..ROUNDS).fold(matrix / norm.reshape([1, 1]), |matrix, _| {
        // Either Gram matrix gives the same result, so take the smaller.
        let turned = matrix.clone().transpose();
        let factor = |gram: Tensor<2>| gram.clone().matmul(gram.clone()) * c + gram * b;
        let change = if rows <= columns {
            factor(matrix.clone().matmul(turned)).matmul(matrix.clone())
        } else {
            matrix.clone().matmul(factor(turned.matmul(matrix.clone())))
        };
        matrix * a + change
    })
}
