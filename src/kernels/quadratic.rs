//! The quadratic forms of all classes of a subspace head, forward and backward.
//!
//! With z = Ef and u = Df for a class, its form is zᵀMz − 2u·z, where M is made from G = DDᵀ.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::extension::Function;
use super::gemm::{Axis, Matrix, Product};
use super::memory::{Workspace, lock};
use super::simd::{Cpu, Vector, for_lanes, kernel};

/// The least work of a parallel job, in values of a matrix.
const JOB_VALUES: usize = 1 << 15;

/// M, and an S for which dM = −S·dG·S.
pub(crate) type Inverter = dyn Fn(usize, &[f32]) -> [Vec<f32>; 2] + Send + Sync;

/// Its inputs are the features `[sample, width]`, and E and D as `[class, dimension, width]`. Its
/// output is `[sample, class]`.
pub(crate) struct Quadratic {
    pub cpu: Cpu,
    pub workspace: Arc<Workspace>,
    pub classes: usize,
    pub dimension: usize,
    /// Whether there is no third input, because D is E.
    pub is_tied: bool,
    /// With this, the form is zᵀMz alone. Without it, M is G.
    pub inverter: Option<Box<Inverter>>,
    pub tape: Mutex<Tape>,
}

/// z and Mz − u as `[class, dimension, sample]`, and each class's S.
#[derive(Default)]
pub(crate) struct Tape {
    codes: Vec<f32>,
    slopes: Vec<f32>,
    factors: Vec<Vec<f32>>,
}

fn rows(values: &[f32], width: usize) -> Matrix<'_> {
    Matrix::new(values, Axis::Stride(width))
}

impl Quadratic {
    fn multiply(&self, left: Matrix, right: Matrix, size: [usize; 3], to: &mut [f32], add: bool) {
        let product = Product {
            left,
            right,
            size,
            add,
        };
        self.workspace.with_scratch(|scratch| {
            product.write(
                self.cpu,
                true,
                to,
                Axis::Stride(size[2]),
                &mut scratch[0].operator,
            )
        });
    }

    /// The number of samples, the width, and D.
    fn sizes<'a>(
        &self,
        [features, encoders, decoders]: [&'a [f32]; 3],
    ) -> (usize, usize, &'a [f32]) {
        let width = encoders.len() / self.classes / self.dimension;
        (
            features.len() / width,
            width,
            if self.is_tied { encoders } else { decoders },
        )
    }
}

impl Function for Quadratic {
    fn forward(&self, inputs @ [features, encoders, _]: [&[f32]; 3], _: usize) -> Vec<f32> {
        let ((samples, width, decoders), d) = (self.sizes(inputs), self.dimension);
        let project = |matrices| {
            let mut codes = vec![0.0; self.classes * d * samples];
            self.multiply(
                rows(matrices, width),
                rows(features, width).transpose(),
                [self.classes * d, width, samples],
                &mut codes,
                false,
            );
            codes
        };
        let codes = project(encoders);
        let mut slopes = match self.inverter {
            Some(_) => vec![0.0; codes.len()],
            None if self.is_tied => codes.clone(),
            None => project(decoders),
        };
        let of_class = |(class, slopes): (usize, &mut [f32])| {
            let decoder = &decoders[class * d * width..][..d * width];
            let gram = row_dots(self.cpu, decoder, decoder, width);
            let [form, factor] = self
                .inverter
                .as_ref()
                .map_or_else(|| [gram.clone(), vec![]], |invert| invert(class, &gram));
            (
                evaluate(
                    self.cpu,
                    &form,
                    &codes[class * d * samples..][..d * samples],
                    slopes,
                    samples,
                ),
                factor,
            )
        };
        let classes = slopes
            .par_chunks_mut(d * samples)
            .enumerate()
            .with_min_len(JOB_VALUES / (d * width));
        let (forms, factors): (Vec<_>, Vec<_>) = classes.map(of_class).unzip();
        *lock(&self.tape) = Tape {
            codes,
            slopes,
            factors,
        };
        (0..samples)
            .flat_map(|sample| forms.iter().map(move |form| form[sample]))
            .collect()
    }

    fn backward(
        &self,
        inputs @ [features, encoders, _]: [&[f32]; 3],
        _: usize,
        outer: &[f32],
        wants_input: bool,
    ) -> [Option<Vec<f32>>; 3] {
        let ((samples, width, decoders), d) = (self.sizes(inputs), self.dimension);
        // These two turn into the gradients of u and z.
        let Tape {
            mut codes,
            mut slopes,
            factors,
        } = std::mem::take(&mut *lock(&self.tape));
        let mut of_decoders = self.workspace.take_gradient(decoders.len());
        let classes = of_decoders.par_chunks_mut(d * width).zip(
            codes
                .par_chunks_mut(d * samples)
                .zip(slopes.par_chunks_mut(d * samples)),
        );
        classes
            .enumerate()
            .with_min_len(JOB_VALUES / (d * width))
            .for_each(|(class, (gradient, (codes, slopes)))| {
                let twice = Vec::from_iter(
                    outer[class..]
                        .iter()
                        .step_by(self.classes)
                        .map(|outer| 2.0 * outer),
                );
                let scale = |rows: &mut [f32], sign: f32| {
                    rows.chunks_mut(samples).for_each(|row| {
                        row.iter_mut()
                            .zip(&twice)
                            .for_each(|(x, twice)| *x *= sign * twice)
                    })
                };
                let plain = codes.to_vec();
                scale(codes, -1.0);
                scale(slopes, 1.0);
                // −2·dM, and then 2·dG.
                let mut change = row_dots(self.cpu, codes, &plain, samples);
                match &factors[class][..] {
                    [] => change.iter_mut().for_each(|x| *x = -*x),
                    factor => {
                        change =
                            row_dots(self.cpu, factor, &row_dots(self.cpu, factor, &change, d), d)
                    }
                }
                combine(
                    self.cpu,
                    &change,
                    &decoders[class * d * width..][..d * width],
                    gradient,
                    width,
                );
                if self.is_tied && self.inverter.is_none() {
                    slopes
                        .iter_mut()
                        .zip(&*codes)
                        .for_each(|(slope, code)| *slope += code);
                }
            });
        let size = [self.classes * d, samples, width];
        let mut of_features = wants_input.then(|| vec![0.0; features.len()]);
        let mut spread = |slopes: &[f32], matrices: &[f32], gradient: &mut [f32], add| {
            self.multiply(
                rows(slopes, samples),
                rows(features, width),
                size,
                gradient,
                add,
            );
            if let Some(of_features) = &mut of_features {
                self.multiply(
                    rows(slopes, samples).transpose(),
                    rows(matrices, width),
                    [samples, size[0], width],
                    of_features,
                    true,
                );
            }
        };
        if self.is_tied {
            spread(&slopes, encoders, &mut of_decoders, true);
            return [of_features, Some(of_decoders), None];
        }
        let mut of_encoders = self.workspace.take_gradient(encoders.len());
        spread(&slopes, encoders, &mut of_encoders, false);
        spread(&codes, decoders, &mut of_decoders, true);
        [of_features, Some(of_encoders), Some(of_decoders)]
    }
}

kernel! {
    /// left·rightᵀ, for a few rows each.
    fn row_dots<S>(simd, left: &[f32], right: &[f32], width: usize) -> Vec<f32> {
        const AT_ONCE: usize = 4;
        let (count, mut dots) = (right.len() / width, Vec::with_capacity(left.len() / width * (right.len() / width)));
        for row in left.chunks(width) {
            for first in (0..count).step_by(AT_ONCE) {
                let others: [&[f32]; AT_ONCE] = std::array::from_fn(|at| &right[(first + at).min(count - 1) * width..][..width]);
                let mut sums = [Vector::splat(simd, 0.0); AT_ONCE];
                for_lanes!(simd, width, |lanes| {
                    let values = lanes.load(row);
                    for (sum, other) in sums.iter_mut().zip(others) {
                        *sum = values.mul_add(lanes.load(other), *sum);
                    }
                });
                for sum in sums.into_iter().take(count - first) {
                    dots.push(simd.reduce_sum_f32s(sum.1));
                }
            }
        }
        dots
    }
}

kernel! {
    /// Writes square·rows.
    fn combine<S>(simd, square: &[f32], rows: &[f32], to: &mut [f32], width: usize) {
        let count = rows.len() / width;
        for_lanes!(simd, width, |lanes| {
            let (rows, mut to) = (lanes.strip(rows, width, count), lanes.strip_mut(to, width, count));
            for (row, factors) in square.chunks(count).enumerate() {
                let mut sum = Vector::splat(simd, 0.0);
                for (other, &factor) in factors.iter().enumerate() {
                    sum = rows.get(other).mul_add(Vector::splat(simd, factor), sum);
                }
                to.set(row, sum);
            }
        });
    }
}

/// Each sample's zᵀMz − 2u·z. `overlaps` comes as u, and leaves as Mz − u.
fn evaluate(
    cpu: Cpu,
    form: &[f32],
    codes: &[f32],
    overlaps: &mut [f32],
    samples: usize,
) -> Vec<f32> {
    let (mut formed, mut sums) = (vec![0.0; codes.len()], vec![0.0; samples]);
    combine(cpu, form, codes, &mut formed, samples);
    for ((codes, formed), overlaps) in codes
        .chunks(samples)
        .zip(formed.chunks(samples))
        .zip(overlaps.chunks_mut(samples))
    {
        for (((sum, code), formed), overlap) in sums.iter_mut().zip(codes).zip(formed).zip(overlaps)
        {
            *sum += code * (formed - 2.0 * *overlap);
            *overlap = formed - *overlap;
        }
    }
    sums
}
