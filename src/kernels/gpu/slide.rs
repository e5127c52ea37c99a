//! Which pixels a sliding window joins.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::spread::Spread;
use crate::data::Shape;
use crate::kernels::Window;

/// A window over a batch of maps.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub window: Window,
    pub images: usize,
    pub input: Shape,
    pub output: Shape,
}

impl Geometry {
    /// The map that a pass writes, and the one that it reads.
    pub fn ends(self, backward: bool) -> (Shape, Shape) {
        if backward {
            (self.input, self.output)
        } else {
            (self.output, self.input)
        }
    }

    pub fn arg(self, backward: bool) -> SlideLaunch {
        let ((own, other), window) = (self.ends(backward), self.window);
        SlideLaunch::new(
            own.height,
            own.width,
            other.height,
            other.width,
            window.width,
            window.stride,
            window.stride,
            window.padding,
            backward,
        )
    }
}

/// Leads from a pixel of the output to those of the input, or `backward` the other way.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Slide {
    rows: FastDivmod<usize>,
    columns: FastDivmod<usize>,
    height: usize,
    width: usize,
    taps: FastDivmod<usize>,
    divisor: FastDivmod<usize>,
    stride: usize,
    padding: usize,
    #[cube(comptime)]
    backward: bool,
}

#[cube]
impl Slide {
    /// A numbered tap's row and column. Not for constants: CubeCL 0.11 folds this division of 1 wrongly.
    pub fn tap(&self, number: usize) -> (usize, usize) {
        self.taps.div_mod(number)
    }

    /// The pixel that a tap joins to this one, and whether there is any. Pixels count through the batch.
    pub fn source(&self, pixel: usize, tap: (usize, usize)) -> (usize, bool) {
        let (line, column) = self.columns.div_mod(pixel);
        let (image, row) = self.rows.div_mod(line);
        let (down, across) = tap;
        let (row, has_row) = self.along(row, down, self.height);
        let (column, has_column) = self.along(column, across, self.width);
        (
            (image * self.height + row) * self.width + column,
            has_row && has_column,
        )
    }

    /// This thread's channels of the pixel that a tap joins to `pixel`, or 0.
    pub fn get<N: Size>(
        &self,
        map: &[Vector<f32, N>],
        spread: &Spread,
        pixel: usize,
        tap: (usize, usize),
    ) -> Vector<f32, N> {
        let (source, exists) = self.source(pixel, tap);
        let mut value = Vector::new(0.0f32);
        if exists {
            value = map[source * spread.vectors + spread.column()];
        }
        value
    }

    fn along(&self, place: usize, tap: usize, len: usize) -> (usize, bool) {
        if comptime![self.backward] {
            let reach = place + self.padding;
            let (source, rest) = self.divisor.div_mod(reach - min(tap, reach));
            (source, tap <= reach && rest == 0 && source < len)
        } else {
            let reach = place * self.stride + tap;
            let source = reach - min(self.padding, reach);
            (source, self.padding <= reach && source < len)
        }
    }
}
