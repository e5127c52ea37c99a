//! BatchNorm, spread over the steps around it so that it needs no pass of its own.
//!
//! The step that writes a map gathers its [`Moments`]. A step that reads it applies an [`Affine`]
//! map. Backward, the reader leaves the terms that depend on the whole batch in a [`Correction`],
//! which the writer applies as it loads the gradient.

use std::ops::Range;

use super::frame::{Frame, fold};
use super::program::Input;
use super::simd::{Cpu, Vector, for_lanes, kernel};
use crate::data::Shape;

/// Added to a variance before its root is taken.
pub(crate) const EPSILON: f32 = 1e-5;

/// One thread's sums of each channel, taken about its first pixel so that large means cancel.
#[derive(Default)]
pub(super) struct Sums {
    pixels: usize,
    pivot: Vec<f32>,
    sum: Vec<f32>,
    squares: Vec<f32>,
}

impl Sums {
    /// Adds the given channels of pixels that lie `pitch` values apart.
    pub fn add(&mut self, cpu: Cpu, values: &[f32], pitch: usize, channels: Range<usize>) {
        if self.pixels == 0 {
            self.pivot = values[channels.clone()].to_vec();
            (self.sum, self.squares) = (vec![0.0; channels.len()], vec![0.0; channels.len()]);
        }
        self.pixels += values.len() / pitch;
        gather(
            cpu,
            self,
            &values[channels.start..],
            pitch,
            values.len() / pitch,
        );
    }
}

kernel! {
    fn gather<S>(simd, sums: &mut Sums, values: &[f32], pitch: usize, pixels: usize) {
        let zero = Vector::splat(simd, 0.0);
        let longest = (4096 / pitch).clamp(8, 64);
        for first in (0..pixels).step_by(longest) {
            let len = longest.min(pixels - first);
            for_lanes!(simd, sums.pivot.len(), |lanes| {
                let (values, pivot) = (lanes.strip(&values[first * pitch..], pitch, len), lanes.load(&sums.pivot));
                let (mut sum, mut squares) = (zero, zero);
                for pixel in 0..len {
                    let value = values.get(pixel) - pivot;
                    (sum, squares) = (sum + value, squares + value * value);
                }
                lanes.add_to(&mut sums.sum, sum);
                lanes.add_to(&mut sums.squares, squares);
            });
        }
    }
}

/// The mean and biased variance of each channel of a map, over a batch.
#[derive(Clone, Debug, Default)]
pub(super) struct Moments {
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

impl Moments {
    /// Appends the channels that the threads of one step have summed.
    pub fn extend(&mut self, parts: &[Sums]) {
        let pixels = parts.iter().map(|part| part.pixels).sum::<usize>() as f64;
        for channel in 0..parts[0].pivot.len() {
            let origin = f64::from(parts[0].pivot[channel]);
            let (mut sum, mut squares) = (0.0, 0.0);
            for part in parts {
                let (offset, count) = (f64::from(part.pivot[channel]) - origin, part.pixels as f64);
                let part_sum = f64::from(part.sum[channel]);
                sum += part_sum + count * offset;
                squares +=
                    f64::from(part.squares[channel]) + offset * (2.0 * part_sum + count * offset);
            }
            let mean = sum / pixels;
            self.mean.push((origin + mean) as f32);
            self.variance
                .push((squares / pixels - mean * mean).max(0.0) as f32);
        }
    }
}

/// The factor from a biased variance over `count` values to the unbiased one.
pub(crate) fn unbias(count: usize) -> f32 {
    count as f32 / (count.max(2) - 1) as f32
}

/// Where BatchNorm takes its means and variances from.
#[derive(Clone, Copy)]
pub(super) enum Statistics<'a> {
    /// The batch's, of the map before its bias.
    Batch(&'a Moments),
    /// The network's running averages.
    Running(&'a [f32]),
}

/// An input's bias and BatchNorm, as `x · scale + shift`. The public vectors repeat for [`fold`] pixels.
#[derive(Debug)]
pub(super) struct Affine {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    /// The mean of x that BatchNorm subtracts.
    pub mean: Vec<f32>,
    /// 1 / √(variance + ε).
    precision: Vec<f32>,
}

impl Affine {
    pub fn new(input: &Input, weights: &[f32], statistics: Statistics) -> Self {
        let (channels, fold) = (input.shape.channels, fold(input.shape.channels));
        let bias = input.bias.map_or_else(
            || vec![0.0; channels],
            |at| weights[at..][..channels].to_vec(),
        );
        let Some(norm) = input.norm else {
            return Self {
                scale: vec![1.0; fold * channels],
                shift: bias.repeat(fold),
                mean: vec![0.0; fold * channels],
                precision: vec![],
            };
        };
        let (mean, variance): (Vec<f32>, _) = match statistics {
            Statistics::Batch(moments) => (
                moments.mean[..channels].to_vec(),
                &moments.variance[..channels],
            ),
            Statistics::Running(all) => {
                let (mean, variance) = all[norm.statistics..][..2 * channels].split_at(channels);
                (
                    mean.iter()
                        .zip(&bias)
                        .map(|(mean, bias)| mean - bias)
                        .collect(),
                    variance,
                )
            }
        };
        let (gamma, beta) = weights[norm.weights..][..2 * channels].split_at(channels);
        let precision: Vec<f32> = variance
            .iter()
            .map(|variance| 1.0 / (variance + EPSILON).sqrt())
            .collect();
        let scale: Vec<f32> = gamma
            .iter()
            .zip(&precision)
            .map(|(gamma, precision)| gamma * precision)
            .collect();
        let shift: Vec<f32> = (0..channels)
            .map(|channel| beta[channel] - mean[channel] * scale[channel])
            .collect();
        Self {
            scale: scale.repeat(fold),
            shift: shift.repeat(fold),
            mean: mean.repeat(fold),
            precision,
        }
    }

    /// Turns a reader's sums over `count` pixels into the gradients of its bias or BatchNorm.
    pub fn backward(
        &self,
        input: &Input,
        sums: &[f32],
        count: usize,
        gradient: &mut [f32],
        correction: &mut Correction,
    ) {
        let channels = input.shape.channels;
        let (sum, moment) = sums.split_at(self.scale.len());
        let (sum, moment) = (unfold(sum, channels), unfold(moment, channels));
        match (input.norm, input.bias) {
            // The batch's mean absorbs a bias before BatchNorm, so that bias has no gradient.
            (Some(norm), _) => {
                let (gamma, beta) = gradient[norm.weights..][..2 * channels].split_at_mut(channels);
                correction.cover(channels);
                for channel in 0..channels {
                    let precision = self.precision[channel];
                    let share = self.scale[channel] / count as f32;
                    gamma[channel] += moment[channel] * precision;
                    beta[channel] += sum[channel];
                    let slope = -share * moment[channel] * precision * precision;
                    correction.slope[channel] += slope;
                    correction.offset[channel] -= share * sum[channel] + slope * self.mean[channel];
                }
            }
            (None, Some(bias)) => gradient[bias..]
                .iter_mut()
                .zip(sum)
                .for_each(|(total, sum)| *total += sum),
            (None, None) => {}
        }
    }
}

/// The totals, channel by channel, of sums that were taken over folded pixels.
fn unfold(sums: &[f32], channels: usize) -> Vec<f32> {
    let mut totals = sums[..channels].to_vec();
    for part in sums[channels..].chunks(channels) {
        totals
            .iter_mut()
            .zip(part)
            .for_each(|(total, part)| *total += part);
    }
    totals
}

/// What a map's gradient still lacks: `offset + slope · x` in each channel.
#[derive(Clone, Default)]
pub(super) struct Correction {
    offset: Vec<f32>,
    slope: Vec<f32>,
}

impl Correction {
    pub fn is_empty(&self) -> bool {
        self.offset.is_empty()
    }

    pub fn cover(&mut self, channels: usize) {
        let channels = channels.max(self.offset.len());
        self.offset.resize(channels, 0.0);
        self.slope.resize(channels, 0.0);
    }
}

kernel! {
    /// Writes the whole gradient of some channels of a map, given as `[values, gradient]`, tightly.
    pub(super) fn correct<S>(
        simd, correction: &Correction, map: [&[f32]; 2], pitch: usize, channels: Range<usize>, to: &mut [f32],
    ) {
        let (first, width) = (channels.start, channels.len());
        let runs = Frame::tight(Shape::flat(width)).runs(to.len() / width, false, pitch == width);
        let (fold, lead) = (runs.fold, runs.lead);
        let [offset, slope] = [&correction.offset, &correction.slope].map(|terms| terms[channels.clone()].repeat(fold));
        for run in runs {
            let start = run.pixel * pitch + first;
            let (values, gradient, to) = (&map[0][start..], &map[1][start..], &mut to[run.framed..]);
            for_lanes!(simd, fold * width, |lanes| {
                let (offset, slope) = (lanes.load(&offset), lanes.load(&slope));
                let (values, gradient) = (lanes.strip(values, fold * pitch, run.len), lanes.strip(gradient, fold * pitch, run.len));
                let mut to = lanes.strip_mut(to, fold * width, run.len);
                for pixel in 0..run.len {
                    values.prefetch(pixel + lead);
                    gradient.prefetch(pixel + lead);
                    to.set(pixel, values.get(pixel).mul_add(slope, offset) + gradient.get(pixel));
                }
            });
        }
    }
}
