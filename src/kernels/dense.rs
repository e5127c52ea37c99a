//! Plain matrix products and the Gaussian kernel, on the calling thread, for methods that are no networks.

use std::cell::RefCell;

use super::gemm::{Axis, Matrix, Product};
use super::memory::OperatorScratch;
use super::simd::{Cpu, kernel};

thread_local!(static SCRATCH: RefCell<OperatorScratch> = RefCell::default());

/// `left · right`, where `left` has `inner` columns and `right` as many rows. All are row-major.
pub(crate) fn product(left: &[f32], right: &[f32], inner: usize) -> Vec<f32> {
    let columns = right.len() / inner;
    multiply(
        left,
        Matrix::new(right, Axis::Stride(columns)),
        inner,
        columns,
    )
}

/// The dot product of each row of `left` with each row of `right`, as `[left, right]`.
pub(crate) fn dots(left: &[f32], right: &[f32], width: usize) -> Vec<f32> {
    let matrix = Matrix::new(right, Axis::Stride(width)).transpose();
    multiply(left, matrix, width, right.len() / width)
}

fn multiply(left: &[f32], right: Matrix, inner: usize, columns: usize) -> Vec<f32> {
    let size = [left.len() / inner, inner, columns];
    let left = Matrix::new(left, Axis::Stride(inner));
    let mut values = vec![0.0; size[0] * columns];
    SCRATCH.with_borrow_mut(|scratch| {
        Product {
            left,
            right,
            size,
            add: false,
        }
        .write(
            Cpu::best(),
            false,
            &mut values,
            Axis::Stride(columns),
            scratch,
        )
    });
    values
}

kernel! {
    /// Turns dot products `[left, right]` into exp(−γ‖a − b‖²), given the rows' squared norms.
    pub(crate) fn gaussian<S>(_simd, dots: &mut [f32], left: &[f32], right: &[f32], gamma: f32) {
        for (row, a) in dots.chunks_exact_mut(right.len()).zip(left) {
            for (dot, b) in row.iter_mut().zip(right) {
                *dot = exp(gamma * (2.0 * *dot - a - b));
            }
        }
    }
}

/// eˣ for x ≤ 0, to a relative error of 4e-6. Unlike the standard library's, it is vectorised.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 0.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let rest = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let series = [120.0, 24.0, 6.0, 2.0, 1.0, 1.0]
        .iter()
        .fold(1.0 / 720.0, |sum, factorial| sum * rest + 1.0 / factorial);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for x in (0..6000).map(|step| step as f32 / -100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 4e-6, "{x}");
        }
    }

    #[test]
    fn both_products_agree_with_a_hand_calculation() {
        let left = [1.0, 2.0, 3.0, 4.0];
        assert_eq!(
            product(&left, &[1.0, 0.0, 2.0, 0.0, 1.0, 3.0], 2),
            [1.0, 2.0, 8.0, 3.0, 4.0, 18.0]
        );
        assert_eq!(dots(&left, &[1.0, 0.0, 2.0, 3.0], 2), [1.0, 8.0, 3.0, 18.0]);
    }
}
