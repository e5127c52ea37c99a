//! The innermost loop of the matrix products: a part of the output that fits in registers.

use std::ops::Range;

use pulp::Simd;

use super::epilogue::Epilogue;
use super::gemm::{Axis, Matrix};
use super::lookahead::Cursor;
use super::memory::LINE;
use super::simd::{Lanes, Vector};

/// The most columns in a tile.
#[inline(always)]
pub(super) fn widest<S: Simd>() -> usize {
    S::F32_LANES * if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// The most rows in a tile of so many columns.
#[inline(always)]
pub(super) fn tallest<S: Simd>(columns: usize) -> usize {
    if 9 * columns.div_ceil(S::F32_LANES) < S::REGISTER_COUNT {
        8
    } else {
        6
    }
}

/// The values that such a tile prefetches at each step: about a cache line for each twelve cycles,
/// which is what memory can deliver.
#[inline(always)]
pub(super) fn pace<S: Simd>(columns: usize) -> usize {
    if columns > S::F32_LANES {
        LINE
    } else {
        LINE / 2
    }
}

/// The output of a product, which threads write in disjoint parts.
pub(super) struct Output<'a> {
    values: *mut f32,
    rows: Axis<'a>,
    epilogue: Option<Epilogue<'a>>,
}

// SAFETY: products give threads disjoint blocks of rows that do not overlap.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    /// Checks the bounds on which the tiles of a product of size `[m, k, n]` rely.
    pub fn new(
        values: &'a mut [f32],
        rows: Axis<'a>,
        left: Matrix,
        [m, k, n]: [usize; 3],
        epilogue: Option<Epilogue<'a>>,
    ) -> Self {
        assert!(left.holds(m, k) && Matrix::new(values, rows).holds(m, n));
        if let Some(Epilogue {
            affine, residual, ..
        }) = epilogue
        {
            assert!(affine.scale.len().min(affine.shift.len()) >= n);
            assert!(residual.is_none_or(|residual| residual.len() >= values.len()));
        }
        Self {
            values: values.as_mut_ptr(),
            rows,
            epilogue,
        }
    }

    #[inline(always)]
    pub fn epilogue(&self) -> Option<&Epilogue<'a>> {
        self.epilogue.as_ref()
    }
}

/// Its rows, columns and offsets lie within the sizes that [`Output::new`] checked.
pub(super) struct Tile<'a> {
    pub left: &'a Matrix<'a>,
    /// Where the columns of `left` are that this pass covers.
    pub offsets: &'a [usize],
    /// The matching rows of the right matrix, `stride` apart and padded to whole vectors.
    pub right: &'a [f32],
    pub stride: usize,
    pub output: &'a Output<'a>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub add: bool,
    /// The output's own, in the last pass.
    pub epilogue: Option<&'a Epilogue<'a>>,
    /// Takes a step with each column of `left`.
    pub ahead: Cursor,
}

impl Tile<'_> {
    #[inline(always)]
    pub fn compute<S: Simd>(&self, simd: S) {
        let wide = S::REGISTER_COUNT >= 32;
        match self.columns.len().div_ceil(S::F32_LANES) {
            4 if wide => self.with_width::<S, 4>(simd),
            3 if wide => self.with_width::<S, 3>(simd),
            2 => self.with_width::<S, 2>(simd),
            _ => self.with_width::<S, 1>(simd),
        }
    }

    #[inline(always)]
    fn with_width<S: Simd, const WIDTH: usize>(&self, simd: S) {
        match self.rows.len() {
            1 => self.with_size::<S, 1, WIDTH>(simd),
            2..=4 => self.with_size::<S, 4, WIDTH>(simd),
            7.. if 9 * WIDTH < S::REGISTER_COUNT => self.with_size::<S, 8, WIDTH>(simd),
            _ => self.with_size::<S, 6, WIDTH>(simd),
        }
    }

    /// Spare rows repeat the last one and are not stored.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn with_size<S: Simd, const HEIGHT: usize, const WIDTH: usize>(&self, simd: S) {
        let lanes = S::F32_LANES;
        assert!((self.offsets.len() - 1) * self.stride + WIDTH * lanes <= self.right.len());
        let whole = Lanes::new(simd, 0, lanes);
        let mut left = [self.left.values.as_ptr(); HEIGHT];
        for row in 0..HEIGHT {
            let index = (self.rows.start + row).min(self.rows.end - 1);
            left[row] = left[row].wrapping_add(self.left.rows.at(index));
        }
        let zero = Vector::splat(simd, 0.0);
        let mut sums = [[zero; WIDTH]; HEIGHT];
        let (mut right, mut ahead) = (self.right.as_ptr(), self.ahead);
        for &offset in self.offsets {
            ahead.step();
            let mut factors = [zero; WIDTH];
            for column in 0..WIDTH {
                // SAFETY: the assertion above covers the last of these rows.
                factors[column] = unsafe { whole.read(right.add(column * lanes)) };
            }
            for row in 0..HEIGHT {
                // SAFETY: `Output::new` checked the largest row and column offsets.
                let value = Vector::splat(simd, unsafe { *left[row].add(offset) });
                for column in 0..WIDTH {
                    sums[row][column] = value.mul_add(factors[column], sums[row][column]);
                }
            }
            right = right.wrapping_add(self.stride);
        }
        let last = Lanes::new(simd, 0, self.columns.len() - (WIDTH - 1) * lanes);
        // Written out, because a loop here would keep the sums in memory rather than in registers.
        macro_rules! store {
            ($epilogue:expr; $($row:literal)*) => {$(
                if $row < HEIGHT && $row < self.rows.len() {
                    self.store([whole, last], $row, sums[$row % HEIGHT], $epilogue);
                }
            )*};
        }
        if let Some(&epilogue) = self.epilogue {
            store!(Some(epilogue); 0 1 2 3 4 5 6 7);
        } else {
            store!(None; 0 1 2 3 4 5 6 7);
        }
    }

    #[inline(always)]
    fn store<S: Simd, const WIDTH: usize>(
        &self,
        [whole, last]: [Lanes<S>; 2],
        row: usize,
        sums: [Vector<S>; WIDTH],
        epilogue: Option<Epilogue>,
    ) {
        let start = self.output.rows.at(self.rows.start + row) + self.columns.start;
        for (column, mut sum) in sums.into_iter().enumerate() {
            let part = if column + 1 == WIDTH { last } else { whole };
            let channel = self.columns.start + column * S::F32_LANES;
            let at = start + column * S::F32_LANES;
            // SAFETY: `Output::new` checked the bounds of the output and the epilogue, and this tile is ours.
            unsafe {
                let to = self.output.values.add(at);
                if self.add {
                    sum = sum + part.read(to);
                }
                if let Some(Epilogue {
                    affine,
                    activation,
                    residual,
                }) = epilogue
                {
                    let scale = part.read(affine.scale.as_ptr().add(channel));
                    sum = sum.mul_add(scale, part.read(affine.shift.as_ptr().add(channel)));
                    if let Some(residual) = residual {
                        sum = sum + part.read(residual.as_ptr().add(at));
                    }
                    sum = activation.apply(sum);
                }
                part.write(to, sum);
            }
        }
    }
}
