//! The 3×3 convolution of each channel alone.

use cubecl::prelude::*;

use super::memory::{Buffer, Gpu, width};
use super::product::Product;
use super::slide::{Geometry, Slide};
use super::spread::{Grid, Spread, spread, zeros};

const TAPS: usize = 9;

/// A tap's row and column.
#[cube]
fn place(tap: usize) -> (usize, usize) {
    (tap / 3, tap % 3)
}

#[cube(launch_unchecked)]
fn filter<N: Size>(
    spread: Spread,
    slide: Slide,
    map: &[Vector<f32, N>],
    weights: &[Vector<f32, N>],
    output: &mut [Vector<f32, N>],
) {
    let column = spread.column();
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let mut sum = Vector::new(0.0f32);
        #[unroll]
        for tap in 0..TAPS {
            let value = slide.get(map, &spread, pixel, place(tap));
            sum += value * weights[tap * spread.vectors + column];
        }
        output[pixel * spread.vectors + column] = sum;
    }
}

#[cube(launch_unchecked)]
fn correlate<N: Size>(
    spread: Spread,
    slide: Slide,
    map: &[Vector<f32, N>],
    outer: &[Vector<f32, N>],
    parts: &mut [Vector<f32, N>],
) {
    let mut sums = zeros::<N>(TAPS);
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let gradient = outer[pixel * spread.vectors + spread.column()];
        #[unroll]
        for tap in 0..TAPS {
            sums[tap] += slide.get(map, &spread, pixel, place(tap)) * gradient;
        }
    }
    spread.write_part(&mut sums, parts, TAPS);
}

impl Gpu {
    /// [`Self::convolve`] for a depthwise layer.
    pub fn depthwise(
        &self,
        product: Product,
        geometry: Geometry,
        [left, right]: [&Buffer; 2],
        output: &Buffer,
    ) {
        let backward = product == Product::InputGradient;
        let (own, _) = geometry.ends(backward);
        let width = width([left, right, output], &[own.channels]);
        let grid = Grid::new(self, geometry.images * own.pixels(), own.channels, width);
        let slide = geometry.arg(backward);
        if product == Product::WeightGradient {
            let parts = self.take(grid.parts * output.len());
            spread!(
                correlate,
                self,
                grid,
                slide,
                left.arg(),
                right.arg(),
                parts.arg()
            );
            self.total(&parts, output);
        } else {
            spread!(
                filter,
                self,
                grid,
                slide,
                left.arg(),
                right.arg(),
                output.arg()
            );
        }
    }
}
