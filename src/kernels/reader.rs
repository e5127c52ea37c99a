//! Reads a map through its bias, BatchNorm, activation and gate, and sends gradients back.

use std::ops::Range;

use super::frame::Frame;
use super::memory::Buffer;
use super::norm::Affine;
use super::program::Input;
use super::simd::{Cpu, Vector, for_lanes, kernel};

/// An [`Input`] with its values.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub input: &'a Input,
    pub affine: &'a Affine,
    pub values: &'a [f32],
    /// The values from one pixel to the next.
    pub pitch: usize,
    pub gate: Option<&'a [f32]>,
}

/// Where the gradient of what a [`Reader`] read goes.
pub(super) struct Gradient<'a> {
    /// The map's gradient, laid out like the map.
    pub map: &'a mut [f32],
    /// Whether an earlier reader has written `map`.
    pub add: bool,
    /// Gathers Σg and then Σg·(x − mean) for each channel, where g is the gradient before the scale.
    pub sums: &'a mut [f32],
    /// Gathers the gate's gradient.
    pub gate: Option<&'a mut [f32]>,
}

impl<'a> Reader<'a> {
    /// The values of one image in the map.
    pub fn image_size(&self) -> usize {
        self.input.shape.pixels() * self.pitch
    }

    /// The same reader, for some of the images.
    pub fn images(&self, images: Range<usize>) -> Self {
        let part = |values: &'a [f32], size: usize| &values[images.start * size..images.end * size];
        let gate = self.gate.map(|gate| part(gate, self.input.shape.channels));
        Self {
            values: part(self.values, self.image_size()),
            gate,
            ..*self
        }
    }

    fn len(&self) -> usize {
        self.values.len() / self.image_size()
    }

    /// Whether the map already is what reading it into `frame` would give.
    pub fn is_direct(&self, frame: &Frame) -> bool {
        self.input.is_plain() && !frame.has_border() && self.pitch == frame.outer.channels
    }

    /// The images in `frame`, which go through `scratch` if they have to.
    pub fn framed<'b>(&self, cpu: Cpu, frame: &Frame, scratch: &'b mut Buffer) -> &'b [f32]
    where
        'a: 'b,
    {
        if self.is_direct(frame) {
            return self.values;
        }
        let framed = scratch.resize(self.len() * frame.outer.size());
        frame.fill_border(framed);
        read(cpu, self, frame, framed, false);
        framed
    }
}

kernel! {
    /// Writes, or adds, the images to the inside of `frame`.
    pub(super) fn read<S>(simd, reader: &Reader, frame: &Frame, to: &mut [f32], add: bool) {
        let (channels, activation) = (reader.input.shape.channels, reader.input.activation);
        let (slope, cap) = (Vector::splat(simd, activation.slope), Vector::splat(simd, activation.cap));
        for run in frame.runs(reader.len(), reader.gate.is_some()) {
            let (from, to) = (&reader.values[run.pixel * reader.pitch..], &mut to[run.framed..]);
            for_lanes!(simd, channels, |lanes| {
                let (scale, shift) = (lanes.load(&reader.affine.scale), lanes.load(&reader.affine.shift));
                let gate = match reader.gate {
                    Some(gate) => lanes.load(&gate[run.image * channels..]),
                    None => Vector::splat(simd, 1.0),
                };
                let from = lanes.strip(from, reader.pitch, run.len);
                let mut to = lanes.strip_mut(to, frame.outer.channels, run.len);
                for pixel in 0..run.len {
                    let value = from.get(pixel).mul_add(scale, shift);
                    to.put(pixel, cap.min(value.max(value * slope)) * gate, add);
                }
            });
        }
    }
}

kernel! {
    /// The backward pass of [`read`], but for the terms of BatchNorm that need the whole batch.
    pub(super) fn read_backward<S>(simd, reader: &Reader, frame: &Frame, from: &[f32], to: Gradient) {
        let Gradient { map, add, sums, gate: mut gate_gradient } = to;
        let (channels, activation) = (reader.input.shape.channels, reader.input.activation);
        let (slope, cap) = (Vector::splat(simd, activation.slope), Vector::splat(simd, activation.cap));
        let zero = Vector::splat(simd, 0.0);
        for run in frame.runs(reader.len(), reader.gate.is_some()) {
            let start = run.pixel * reader.pitch;
            let (values, map, from) = (&reader.values[start..], &mut map[start..], &from[run.framed..]);
            for_lanes!(simd, channels, |lanes| {
                let (scale, shift) = (lanes.load(&reader.affine.scale), lanes.load(&reader.affine.shift));
                let mean = lanes.load(&reader.affine.mean);
                let gate = match reader.gate {
                    Some(gate) => lanes.load(&gate[run.image * channels..]),
                    None => Vector::splat(simd, 1.0),
                };
                let values = lanes.strip(values, reader.pitch, run.len);
                let from = lanes.strip(from, frame.outer.channels, run.len);
                let mut map = lanes.strip_mut(map, reader.pitch, run.len);
                let (mut sum, mut moment, mut gated) = (zero, zero, zero);
                for pixel in 0..run.len {
                    let (raw, outer) = (values.get(pixel), from.get(pixel));
                    let value = raw.mul_add(scale, shift);
                    gated = outer.mul_add(cap.min(value.max(value * slope)), gated);
                    let inner = outer * gate;
                    let inner = value.if_above(zero, cap.if_above(value, inner, zero), inner * slope);
                    sum = sum + inner;
                    moment = inner.mul_add(raw - mean, moment);
                    map.put(pixel, inner * scale, add);
                }
                lanes.add_to(sums, sum);
                lanes.add_to(&mut sums[channels..], moment);
                if let Some(gradient) = &mut gate_gradient {
                    lanes.add_to(&mut gradient[run.image * channels..], gated);
                }
            });
        }
    }
}
