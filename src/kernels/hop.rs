//! The layout of the Saab kernels, and the way into and out of it.
//!
//! Each image of a batch has a SIMD lane of its own, so every loop over a map has the shape of
//! scalar code, whatever the map's size.

use pulp::Simd;

use super::simd::{Vector, kernel};

/// The images in a batch.
pub(crate) const BATCH: usize = 16;

/// One value of each image in a batch. It fills a cache line, and one or more vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub(crate) struct Stack(pub [f32; BATCH]);

impl Stack {
    /// The number of vectors in a stack.
    #[inline(always)]
    pub const fn parts<S: Simd>() -> usize {
        BATCH / S::F32_LANES
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, part: usize) -> Vector<S> {
        Vector(simd, S::as_simd_f32s(&self.0).0[part])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, part: usize, vector: Vector<S>) {
        S::as_mut_simd_f32s(&mut self.0).0[part] = vector.1;
    }
}

kernel! {
    /// Puts each image's `i`th value, scaled to `[0, 1]`, in its lane of `stacks[targets[i]]`.
    /// Lanes past the last image repeat it.
    pub(crate) fn read_images<S>(_simd, pixels: &[u8], targets: &[usize], stacks: &mut [Stack]) {
        let size = targets.len();
        let last = pixels.len() / size - 1;
        for (block, targets) in targets.chunks(BATCH).enumerate() {
            let mut square = [Stack::default(); BATCH];
            for (image, row) in square.iter_mut().enumerate() {
                let mut bytes = [0; BATCH];
                copy_prefix(&pixels[image.min(last) * size + block * BATCH..], &mut bytes, targets.len());
                for (value, byte) in row.0.iter_mut().zip(bytes) {
                    *value = f32::from(byte) * (1.0 / 255.0);
                }
            }
            for (&target, stack) in targets.iter().zip(&transposed(&square)) {
                stacks[target] = *stack;
            }
        }
    }
}

kernel! {
    /// Fills column `i` of up to [`BATCH`] rows from the lanes of `stacks[slots[i]]`.
    pub(crate) fn write_rows<S>(_simd, stacks: &[Stack], slots: &[usize], rows: &mut [f32]) {
        let columns = slots.len();
        let count = rows.len() / columns;
        for (block, slots) in slots.chunks(BATCH).enumerate() {
            let mut square = [Stack::default(); BATCH];
            for (stack, &slot) in square.iter_mut().zip(slots) {
                *stack = stacks[slot];
            }
            for (row, values) in transposed(&square).iter().take(count).enumerate() {
                copy_prefix(&values.0, &mut rows[row * columns + block * BATCH..], slots.len());
            }
        }
    }
}

/// Copies `len` values. The usual length is a constant, so that it takes one move and no call.
#[inline(always)]
fn copy_prefix<T: Copy>(from: &[T], to: &mut [T], len: usize) {
    match len {
        BATCH => to[..BATCH].copy_from_slice(&from[..BATCH]),
        _ => to
            .iter_mut()
            .zip(from)
            .take(len)
            .for_each(|(to, from)| *to = *from),
    }
}

/// Four perfect shuffles transpose 16×16 values, and the compiler turns each into vector permutes.
#[inline(always)]
fn transposed(square: &[Stack; BATCH]) -> [Stack; BATCH] {
    let mut values = *square;
    for _ in 0..BATCH.ilog2() {
        let mut next = [Stack::default(); BATCH];
        for row in 0..BATCH / 2 {
            let (upper, lower) = (values[row].0, values[row + BATCH / 2].0);
            for half in 0..2 {
                for at in 0..BATCH / 2 {
                    next[2 * row + half].0[2 * at] = upper[half * BATCH / 2 + at];
                    next[2 * row + half].0[2 * at + 1] = lower[half * BATCH / 2 + at];
                }
            }
        }
        values = next;
    }
    values
}
