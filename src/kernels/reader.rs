//! Reads a map through its bias, BatchNorm, activation and gate, and sends gradients back.

use std::ops::Range;

use super::frame::{Frame, Runs};
use super::memory::Buffer;
use super::norm::Affine;
use super::program::Input;
use super::simd::{Cpu, Vector, for_lanes, kernel};
use crate::data::Shape;

/// An [`Input`] with its values.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    /// With the shape of one band, which counts as an image here.
    pub input: Input,
    /// The bands in an image, and which of them `values` starts with.
    pub bands: usize,
    pub first_band: usize,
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
    /// Gathers Σg and then Σg·(x − mean) for each entry of the affine map, where g is the gradient
    /// before the scale.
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
        let (first, size) = (self.first_band + images.start, self.image_size());
        Self {
            values: &self.values[images.start * size..images.end * size],
            gate: self
                .gate
                .map(|gate| &gate[first / self.bands * self.input.shape.channels..]),
            first_band: first % self.bands,
            ..*self
        }
    }

    /// The part of the map to prefetch for some images: none, if much of it would not be read.
    pub fn upcoming(&self, images: &Range<usize>) -> &'a [f32] {
        if 3 * self.input.shape.channels > 2 * self.pitch {
            self.images(images.clone()).values
        } else {
            &[]
        }
    }

    fn len(&self) -> usize {
        self.values.len() / self.image_size()
    }

    /// Where the gates of one of the images start.
    #[inline(always)]
    fn gates(&self, image: usize) -> usize {
        (self.first_band + image) / self.bands * self.input.shape.channels
    }

    /// The runs of `frame`, with their channels and their pitches in the map and the frame.
    #[inline(always)]
    fn runs(&self, frame: &Frame) -> (Runs, usize, [usize; 2]) {
        let channels = self.input.shape.channels;
        let is_tight = self.gate.is_none() && self.pitch == channels;
        let runs = frame.runs(self.len(), self.gate.is_some(), is_tight);
        let fold = runs.fold;
        (
            runs,
            fold * channels,
            [fold * self.pitch, fold * frame.outer.channels],
        )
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

    /// One band of a lone image in `frame`, whose border above and below holds the neighbouring rows.
    pub fn framed_band<'b>(
        &self,
        cpu: Cpu,
        band: usize,
        frame: &Frame,
        scratch: &'b mut Buffer,
    ) -> &'b [f32]
    where
        'a: 'b,
    {
        let shape = self.input.shape;
        let (start, row) = (band * shape.height, shape.width * self.pitch);
        let first = start.saturating_sub(frame.top);
        let end = (start + frame.outer.height - frame.top).min(self.bands * shape.height);
        let shape = Shape {
            height: end - first,
            ..shape
        };
        let rows = Self {
            input: Input {
                shape,
                ..self.input
            },
            values: &self.values[first * row..end * row],
            ..*self
        };
        let top = frame.top - (start - first);
        rows.framed(
            cpu,
            &Frame {
                shape,
                top,
                ..*frame
            },
            scratch,
        )
    }
}

kernel! {
    /// Writes, or adds, the images to the inside of `frame`.
    pub(super) fn read<S>(simd, reader: &Reader, frame: &Frame, to: &mut [f32], add: bool) {
        let ((runs, channels, [pitch, step]), activation) = (reader.runs(frame), reader.input.activation);
        let lead = runs.lead;
        for run in runs {
            let (from, to) = (&reader.values[run.pixel * reader.pitch..], &mut to[run.framed..]);
            let gates = reader.gate.map_or(0, |_| reader.gates(run.image));
            for_lanes!(simd, channels, |lanes| {
                let (scale, shift) = (lanes.load(&reader.affine.scale), lanes.load(&reader.affine.shift));
                let gate = match reader.gate {
                    Some(gate) => lanes.load(&gate[gates..]),
                    None => Vector::splat(simd, 1.0),
                };
                let from = lanes.strip(from, pitch, run.len);
                let mut to = lanes.strip_mut(to, step, run.len);
                for pixel in 0..run.len {
                    from.prefetch(pixel + lead);
                    to.prefetch(pixel + lead);
                    let value = from.get(pixel).mul_add(scale, shift);
                    to.put(pixel, activation.apply(value) * gate, add);
                }
            });
        }
    }
}

kernel! {
    /// The backward pass of [`read`], but for the terms of BatchNorm that need the whole batch.
    pub(super) fn read_backward<S>(simd, reader: &Reader, frame: &Frame, from: &[f32], to: Gradient) {
        let Gradient { map, add, sums, gate: mut gate_gradient } = to;
        let ((runs, channels, [pitch, step]), activation) = (reader.runs(frame), reader.input.activation);
        let (slope, cap) = (Vector::splat(simd, activation.slope), Vector::splat(simd, activation.cap));
        let (zero, lead) = (Vector::splat(simd, 0.0), runs.lead);
        for run in runs {
            let start = run.pixel * reader.pitch;
            let (values, map, from) = (&reader.values[start..], &mut map[start..], &from[run.framed..]);
            let gates = reader.gate.map_or(0, |_| reader.gates(run.image));
            for_lanes!(simd, channels, |lanes| {
                let (scale, shift) = (lanes.load(&reader.affine.scale), lanes.load(&reader.affine.shift));
                let mean = lanes.load(&reader.affine.mean);
                let gate = reader.gate.map(#[inline(always)] |gate| lanes.load(&gate[gates..]));
                let values = lanes.strip(values, pitch, run.len);
                let from = lanes.strip(from, step, run.len);
                let mut map = lanes.strip_mut(map, pitch, run.len);
                let (mut sum, mut moment, mut gated) = (zero, zero, zero);
                for pixel in 0..run.len {
                    values.prefetch(pixel + lead);
                    from.prefetch(pixel + lead);
                    map.prefetch(pixel + lead);
                    let (raw, outer) = (values.get(pixel), from.get(pixel));
                    let value = raw.mul_add(scale, shift);
                    let mut inner = outer;
                    if let Some(gate) = gate {
                        gated = outer.mul_add(activation.apply(value), gated);
                        inner = outer * gate;
                    }
                    let inner = value.if_above(zero, cap.if_above(value, inner, zero), inner * slope);
                    sum = sum + inner;
                    moment = inner.mul_add(raw - mean, moment);
                    map.put(pixel, inner * scale, add);
                }
                lanes.add_to(sums, sum);
                lanes.add_to(&mut sums[reader.affine.scale.len()..], moment);
                if let Some(gradient) = &mut gate_gradient {
                    lanes.add_to(&mut gradient[gates..], gated);
                }
            });
        }
    }
}
