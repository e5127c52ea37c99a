//! 5×5 filters and the pooling after them in one pass, by Winograd's F(2, 5) down the columns.
//!
//! Two rows of responses take 30 products a column, not 50. Two such columns make a 2×2 block,
//! which is pooled while it is in registers, so the response map is never stored.

use pulp::Simd;

use super::hop::Stack;
use super::hop_filter::Pool;
use super::simd::{Vector, kernel};

const SIDE: usize = 5;
/// The interpolation points are 0, 1, −1, 2, −2 and ∞.
const POINTS: usize = 6;

/// One column of a band of six rows, at each point.
type Column = [Stack; POINTS];

/// A 5×5 filter, with each of its columns evaluated at each point.
pub(crate) struct PointFilter {
    weights: [[f32; SIDE]; POINTS],
    bias: f32,
}

impl PointFilter {
    /// Whether filters of this size, with this pooling, can take this path.
    pub fn suits(kernel: usize, channels: usize, pool: Pool) -> bool {
        (kernel, channels) == (SIDE, 1)
            && pool.height.is_multiple_of(2)
            && pool.width.is_multiple_of(2)
    }

    pub fn new(weights: &[f32], bias: f32) -> Self {
        let at = |point: f64, divisor: f64| {
            std::array::from_fn(|column| {
                let taps = weights[column..].iter().step_by(SIDE).rev();
                (taps.fold(0.0, |sum, &tap| sum * point + f64::from(tap)) / divisor) as f32
            })
        };
        let last_row = std::array::from_fn(|column| weights[(SIDE - 1) * SIDE + column]);
        Self {
            weights: [
                at(0.0, 4.0),
                at(1.0, -6.0),
                at(-1.0, -6.0),
                at(2.0, 24.0),
                at(-2.0, 24.0),
                last_row,
            ],
            bias,
        }
    }
}

kernel! {
    /// Fills `output` as `[filter, row, column]` with the pooled responses to one channel.
    pub(crate) fn filter_and_pool<S>(simd, map: &[Stack], filters: &[PointFilter], pool: Pool, output: &mut [Stack], spare: &mut Vec<Stack>) {
        let (stride, (height, width)) = (pool.width + SIDE - 1, pool.output());
        spare.resize(spare.len().max(stride * POINTS), Stack::default());
        let band = spare[..stride * POINTS].as_chunks_mut().0;
        for row in 0..height {
            transform(simd, &map[2 * row * stride..][..POINTS * stride], band);
            for (filters, output) in filters.chunks(2).zip(output.chunks_mut(2 * height * width)) {
                for part in 0..Stack::parts::<S>() {
                    match filters {
                        [a, b] => pool_row(simd, band, [a, b], pool, row, part, output),
                        _ => pool_row(simd, band, [&filters[0]], pool, row, part, output),
                    }
                }
            }
        }
    }
}

/// Winograd's input transform Bᵀd of each column of six rows.
#[inline(always)]
fn transform<S: Simd>(simd: S, rows: &[Stack], band: &mut [Column]) {
    let stride = band.len();
    let [two, four, five] = [
        Vector::splat(simd, 2.0),
        Vector::splat(simd, 4.0),
        Vector::splat(simd, 5.0),
    ];
    for (column, points) in band.iter_mut().enumerate() {
        for part in 0..Stack::parts::<S>() {
            let mut d = [two; POINTS];
            for (row, value) in d.iter_mut().enumerate() {
                *value = rows[row * stride + column].get(simd, part);
            }
            let (even_1, odd_1) = (d[4] - four * d[2], d[3] - four * d[1]);
            let (even_2, odd_2) = (d[4] - d[2], two * (d[3] - d[1]));
            let first = four.mul_add(d[0], d[4] - five * d[2]);
            let last = four.mul_add(d[1], d[5] - five * d[3]);
            let values = [
                first,
                even_1 + odd_1,
                even_1 - odd_1,
                even_2 + odd_2,
                even_2 - odd_2,
                last,
            ];
            for (point, value) in points.iter_mut().zip(values) {
                point.set(part, value);
            }
        }
    }
}

/// Pools one row of blocks. With 3×3 windows, it leaves the maxima of the blocks' lower halves in
/// the next row of `output`, where that row's turn finds them.
#[inline(always)]
fn pool_row<S: Simd, const F: usize>(
    simd: S,
    band: &[Column],
    filters: [&PointFilter; F],
    pool: Pool,
    row: usize,
    part: usize,
    output: &mut [Stack],
) {
    let (zero, (height, width)) = (Vector::splat(simd, 0.0), pool.output());
    let mut lefts = [[zero; 2]; F];
    for column in 0..width {
        let blocks = respond(simd, &band[2 * column..][..SIDE + 1], filters, part);
        for (filter, (mut block, left)) in blocks.into_iter().zip(&mut lefts).enumerate() {
            if pool.absolute {
                for value in block.as_flattened_mut() {
                    value.1 = simd.abs_f32s(value.1);
                }
            }
            let at = (filter * height + row) * width + column;
            let mut upper = block[0][0].max(block[1][0]);
            let mut lower = block[0][1].max(block[1][1]);
            if pool.overlapping {
                let above = if row > 0 {
                    output[at].get(simd, part)
                } else {
                    zero
                };
                (upper, lower) = (upper.max(left[0].max(above)), lower.max(left[1]));
                *left = block[1];
                if row + 1 < height {
                    output[at + width].set(part, lower);
                }
            }
            output[at].set(part, upper.max(lower));
        }
    }
}

/// Each filter's 2×2 block of responses to six columns, as `[filter, column, row]`.
#[inline(always)]
fn respond<S: Simd, const F: usize>(
    simd: S,
    columns: &[Column],
    filters: [&PointFilter; F],
    part: usize,
) -> [[[Vector<S>; 2]; 2]; F] {
    let (zero, two) = (Vector::splat(simd, 0.0), Vector::splat(simd, 2.0));
    let mut sums = [[[zero; POINTS]; 2]; F];
    for (sums, filter) in sums.iter_mut().zip(filters) {
        // Point 1 goes into both rows with weight 1.
        let bias = Vector::splat(simd, filter.bias);
        (sums[0][1], sums[1][1]) = (bias, bias);
    }
    for tap in 0..SIDE {
        for point in 0..POINTS {
            let values = [
                columns[tap][point].get(simd, part),
                columns[tap + 1][point].get(simd, part),
            ];
            for (sums, filter) in sums.iter_mut().zip(filters) {
                let weight = Vector::splat(simd, filter.weights[point][tap]);
                for (sums, value) in sums.iter_mut().zip(values) {
                    sums[point] = value.mul_add(weight, sums[point]);
                }
            }
        }
    }
    let mut blocks = [[[zero; 2]; 2]; F];
    for (rows, m) in blocks
        .as_flattened_mut()
        .iter_mut()
        .zip(sums.as_flattened())
    {
        // Winograd's output transform Aᵀm.
        *rows = [
            (m[0] + (m[1] + m[2])) + (m[3] + m[4]),
            two.mul_add(m[3] - m[4], (m[1] - m[2]) + m[5]),
        ];
    }
    blocks
}
