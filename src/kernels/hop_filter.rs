//! Sliding Saab filters over a batch's map, and max-pooling the responses.

use pulp::Simd;

use super::hop::Stack;
use super::simd::{Cpu, Vector, kernel};

/// The filters of a tile. With `POSITIONS` their sums fill 25 of 32 vector registers.
const FILTERS: usize = 5;
const POSITIONS: usize = 5;

/// The patches of a map: tap `t` of patch `p` is at `origins[p] + taps[t]`.
pub(crate) struct Sweep {
    origins: Vec<usize>,
    taps: Vec<usize>,
    /// More than any such sum.
    reach: usize,
}

impl Sweep {
    pub fn new(origins: Vec<usize>, taps: Vec<usize>) -> Self {
        let largest = |offsets: &[usize]| offsets.iter().copied().max().unwrap_or(0);
        let reach = largest(&origins)
            .saturating_add(largest(&taps))
            .saturating_add(1);
        Self {
            origins,
            taps,
            reach,
        }
    }
}

kernel! {
    /// Fills `output` as `[filter, patch]`, for filters given as `[filter, tap]`.
    pub(crate) fn convolve<S>(simd, map: &[Stack], sweep: &Sweep, weights: &[f32], biases: &[f32], output: &mut [Stack]) {
        // Sixteen registers hold the sums of two filters only.
        let step = if S::REGISTER_COUNT >= 32 { FILTERS } else { 2 };
        let filters = weights.chunks(step * sweep.taps.len()).zip(biases.chunks(step));
        for ((weights, biases), output) in filters.zip(output.chunks_mut(step * sweep.origins.len())) {
            match biases.len().min(step) {
                1 => slide::<S, 1>(simd, map, sweep, weights, biases, output),
                2 => slide::<S, 2>(simd, map, sweep, weights, biases, output),
                3 => slide::<S, 3>(simd, map, sweep, weights, biases, output),
                4 => slide::<S, 4>(simd, map, sweep, weights, biases, output),
                _ => slide::<S, FILTERS>(simd, map, sweep, weights, biases, output),
            }
        }
    }
}

#[inline(always)]
fn slide<S: Simd, const F: usize>(
    simd: S,
    map: &[Stack],
    sweep: &Sweep,
    weights: &[f32],
    biases: &[f32],
    output: &mut [Stack],
) {
    let patches = sweep.origins.len();
    if patches < POSITIONS {
        for first in 0..patches {
            tile::<S, F, 1>(simd, map, sweep, first, weights, biases, output);
        }
    } else {
        // The last tile overlaps the one before it.
        for first in (0..patches).step_by(POSITIONS) {
            tile::<S, F, POSITIONS>(
                simd,
                map,
                sweep,
                first.min(patches - POSITIONS),
                weights,
                biases,
                output,
            );
        }
    }
}

/// The responses of `F` filters to the `P` patches from `first` on.
#[inline(always)]
fn tile<S: Simd, const F: usize, const P: usize>(
    simd: S,
    map: &[Stack],
    sweep: &Sweep,
    first: usize,
    weights: &[f32],
    biases: &[f32],
    output: &mut [Stack],
) {
    let (taps, patches) = (sweep.taps.len(), sweep.origins.len());
    assert!(sweep.reach <= map.len() && weights.len() == F * taps);
    let origins = &sweep.origins[first..][..P];
    for part in 0..Stack::parts::<S>() {
        let mut sums = [[Vector::splat(simd, 0.0); P]; F];
        for filter in 0..F {
            sums[filter] = [Vector::splat(simd, biases[filter]); P];
        }
        for (tap, &offset) in sweep.taps.iter().enumerate() {
            let mut values = [Vector::splat(simd, 0.0); P];
            for (value, origin) in values.iter_mut().zip(origins) {
                // SAFETY: `Sweep::new` made `reach` exceed every origin plus tap.
                *value = unsafe { &*map.as_ptr().add(*origin).add(offset) }.get(simd, part);
            }
            for (filter, sums) in sums.iter_mut().enumerate() {
                // SAFETY: there are `taps` weights for each filter.
                let weight =
                    Vector::splat(simd, unsafe { *weights.get_unchecked(filter * taps + tap) });
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = value.mul_add(weight, *sum);
                }
            }
        }
        for (filter, sums) in sums.into_iter().enumerate() {
            for (stack, sum) in output[filter * patches + first..][..P].iter_mut().zip(sums) {
                stack.set(part, sum);
            }
        }
    }
}

/// Max-pooling, with stride 2, of a map of `height` × `width`.
#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pub height: usize,
    pub width: usize,
    /// 3×3 over a border of zeros, rather than 2×2.
    pub overlapping: bool,
    pub absolute: bool,
}

impl Pool {
    /// The height and width of the result.
    pub fn output(self) -> (usize, usize) {
        let border = usize::from(self.overlapping);
        ((self.height + border) / 2, (self.width + border) / 2)
    }
}

/// [`convolve`] into `spare`, then pools each response map into `output`.
#[expect(clippy::too_many_arguments)]
pub(crate) fn convolve_and_pool(
    cpu: Cpu,
    map: &[Stack],
    sweep: &Sweep,
    weights: &[f32],
    biases: &[f32],
    pool: Pool,
    output: &mut [Stack],
    spare: &mut Vec<Stack>,
) {
    let (patches, (height, width)) = (sweep.origins.len(), pool.output());
    spare.resize(spare.len().max(FILTERS * patches), Stack::default());
    let filters = weights
        .chunks(FILTERS * sweep.taps.len())
        .zip(biases.chunks(FILTERS));
    for ((weights, biases), output) in filters.zip(output.chunks_mut(FILTERS * height * width)) {
        let responses = &mut spare[..biases.len() * patches];
        convolve(cpu, map, sweep, weights, biases, responses);
        max_pool(cpu, responses, pool, output);
    }
}

kernel! {
    fn max_pool<S>(simd, maps: &[Stack], pool: Pool, output: &mut [Stack]) {
        let (height, width) = pool.output();
        for (map, output) in maps.chunks(pool.height * pool.width).zip(output.chunks_mut(height * width)) {
            for (row, output) in output.chunks_mut(width).enumerate() {
                for part in 0..Stack::parts::<S>() {
                    match pool.absolute {
                        true => pool_row::<S, true>(simd, map, pool, row, part, output),
                        false => pool_row::<S, false>(simd, map, pool, row, part, output),
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn pool_row<S: Simd, const ABSOLUTE: bool>(
    simd: S,
    map: &[Stack],
    pool: Pool,
    row: usize,
    part: usize,
    output: &mut [Stack],
) {
    let (zero, lowest) = (Vector::splat(simd, 0.0), Vector::splat(simd, f32::MIN));
    // A row outside the map is replaced by a repeat of its neighbour, and a floor of zero.
    let top = (2 * row).saturating_sub(pool.overlapping.into());
    let bottom = (2 * row + 1).min(pool.height - 1);
    let floor = if pool.overlapping && bottom - top < 2 {
        zero
    } else {
        lowest
    };
    let rows = [top, 2 * row, bottom].map(|row| &map[row * pool.width..][..pool.width]);
    let mut left = if pool.overlapping { zero } else { lowest };
    for (column, stack) in output.iter_mut().enumerate() {
        let middle = column_max::<S, ABSOLUTE>(simd, rows, 2 * column, part);
        let right = match 2 * column + 1 < pool.width {
            true => column_max::<S, ABSOLUTE>(simd, rows, 2 * column + 1, part),
            false => zero,
        };
        stack.set(part, left.max(floor).max(middle.max(right)));
        left = if pool.overlapping { right } else { lowest };
    }
}

#[inline(always)]
fn column_max<S: Simd, const ABSOLUTE: bool>(
    simd: S,
    rows: [&[Stack]; 3],
    column: usize,
    part: usize,
) -> Vector<S> {
    let mut values = [Vector::splat(simd, 0.0); 3];
    for (value, row) in values.iter_mut().zip(rows) {
        *value = row[column].get(simd, part);
        if ABSOLUTE {
            value.1 = simd.abs_f32s(value.1);
        }
    }
    values[0].max(values[1]).max(values[2])
}
