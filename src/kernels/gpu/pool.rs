//! Max and mean pooling.

use cubecl::prelude::*;

use super::memory::{Buffer, Gpu, width};
use super::slide::{Geometry, Slide};
use super::spread::{Grid, Spread, spread};

/// Averages a window's taps. Backward, that spreads the gradient.
#[cube(launch_unchecked)]
fn mean<N: Size>(
    spread: Spread,
    slide: Slide,
    taps: usize,
    map: &[Vector<f32, N>],
    output: &mut [Vector<f32, N>],
) {
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let mut sum = Vector::new(0.0f32);
        for tap in 0..taps {
            sum += slide.get(map, &spread, pixel, slide.tap(tap));
        }
        output[pixel * spread.vectors + spread.column()] = sum / Vector::cast_from(taps);
    }
}

/// Writes a window's largest value, and the first tap that has it.
#[cube(launch_unchecked)]
fn largest<N: Size>(
    spread: Spread,
    slide: Slide,
    taps: usize,
    map: &[Vector<f32, N>],
    output: &mut [Vector<f32, N>],
    winners: &mut [Vector<u32, N>],
) {
    let column = spread.column();
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let mut best = Vector::<f32, N>::new(f32::min_value());
        let mut winner = Vector::<u32, N>::new(0u32);
        for tap in 0..taps {
            let (source, exists) = slide.source(pixel, slide.tap(tap));
            if exists {
                let value = map[source * spread.vectors + column];
                winner = select_many(value.greater_than(&best), Vector::cast_from(tap), winner);
                best = max(best, value);
            }
        }
        output[pixel * spread.vectors + column] = best;
        winners[pixel * spread.vectors + column] = winner;
    }
}

/// Gives each pixel the gradients of the windows that it won.
#[cube(launch_unchecked)]
fn reward<N: Size>(
    spread: Spread,
    slide: Slide,
    taps: usize,
    outer: &[Vector<f32, N>],
    winners: &[Vector<u32, N>],
    inner: &mut [Vector<f32, N>],
) {
    let column = spread.column();
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let mut sum = Vector::new(0.0f32);
        for tap in 0..taps {
            let (source, exists) = slide.source(pixel, slide.tap(tap));
            if exists {
                let at = source * spread.vectors + column;
                sum = select_many(
                    winners[at].equal(&Vector::cast_from(tap)),
                    sum + outer[at],
                    sum,
                );
            }
        }
        inner[pixel * spread.vectors + column] = sum;
    }
}

impl Gpu {
    /// Pools a map, or `backward` its output's gradient. Max-pooling has `winners`, which it writes forward.
    pub fn pool(
        &self,
        geometry: Geometry,
        backward: bool,
        from: &Buffer,
        winners: Option<&Buffer>,
        to: &Buffer,
    ) {
        let (own, _) = geometry.ends(backward);
        let width = width([from, to], &[own.channels]);
        let grid = Grid::new(self, geometry.images * own.pixels(), own.channels, width);
        let (slide, taps) = (geometry.arg(backward), geometry.window.taps());
        match winners {
            None => spread!(mean, self, grid, slide, taps, from.arg(), to.arg()),
            Some(winners) if backward => spread!(
                reward,
                self,
                grid,
                slide,
                taps,
                from.arg(),
                winners.arg(),
                to.arg()
            ),
            Some(winners) => spread!(
                largest,
                self,
                grid,
                slide,
                taps,
                from.arg(),
                to.arg(),
                winners.arg()
            ),
        }
    }
}
