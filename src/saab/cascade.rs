//! Layers in sequence, run on images a batch at a time.
//!
//! A batch has one image in each SIMD lane. All its maps lie in one buffer: the padded image, then
//! each layer's output, channel by channel. A *slot* is an index into that buffer.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::layer::{Layer, Window};
use super::moments::Moments;
use super::patches::{PatchSums, Plan};
use super::step::Step;
use crate::cost::Cost;
use crate::data::{Features, Images, Shape};
use crate::error::{Result, ensure, ensure_equal, ensure_some};
use crate::export::{Graph, Value};
use crate::kernels::hop::{self, BATCH, Stack};
use crate::kernels::{Cpu, zeroed_table};

/// A pass over the images is cut into at most this many parts, each of at least `MIN_PART` images.
/// The cut does not depend on the threads, and so neither does any bit of the result.
const MAX_PARTS: usize = 32;
const MIN_PART: usize = 16 * BATCH;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cascade {
    pub image: Shape,
    /// The image once it is centred in zeros.
    pub canvas: Shape,
    pub layers: Vec<Layer>,
}

impl Cascade {
    /// A cascade with no layers, which pads `images` to `height` × `width`.
    pub fn new(images: &Images, height: usize, width: usize) -> Result<Self> {
        ensure_some("images to fit on", images.len())?;
        let image = images.shape();
        let size = height.saturating_mul(width).saturating_mul(image.channels);
        let found = format_args!("{height}×{width}×{}", image.channels);
        ensure(
            size <= 1 << 24,
            "padded image",
            "at most 2^24 values",
            found,
        )?;
        Ok(Self {
            image,
            canvas: Shape::new(height, width, image.channels),
            layers: Vec::new(),
        })
    }

    /// The size of the last maps.
    pub fn output(&self) -> Shape {
        self.layers.last().map_or(self.canvas, Layer::output)
    }

    /// The first slot of a layer's output. Past the last layer, it is the size of the buffer.
    pub fn start(&self, layer: usize) -> usize {
        self.canvas.size()
            + self.layers[..layer]
                .iter()
                .map(|layer| layer.output().size())
                .sum::<usize>()
    }

    pub fn cost(&self) -> Cost {
        self.layers.iter().map(Layer::cost).sum()
    }

    /// Only the channels with these paths, and those that they are computed from.
    pub fn pruned<'a>(&self, paths: impl IntoIterator<Item = &'a [usize]>) -> Self {
        let lineage = |path: &'a [usize]| (1..=path.len()).map(move |len| &path[..len]);
        let wanted: BTreeSet<&[usize]> = paths.into_iter().flat_map(lineage).collect();
        let mut layers: Vec<Layer> = Vec::new();
        for mut layer in self.layers.iter().cloned() {
            layer.retain(|channel| wanted.contains(channel.path.as_slice()));
            if let Some(previous) = layers.last() {
                for channel in &mut layer.channels {
                    channel.source = previous.position(&channel.path[..channel.path.len() - 1]);
                }
            }
            layers.push(layer);
        }
        Self { layers, ..*self }
    }

    /// The patch moments of each of the last maps, taking `window`'s channels to a map.
    pub fn moments(&self, images: &Images, window: Window) -> Vec<Moments> {
        let (runner, plan) = (Runner::new(self), Plan::new(window));
        let maps = self.output().channels / window.input.channels;
        let first = self.start(self.layers.len()) - self.output().size();
        let of_part = |pixels: &[u8]| -> Vec<Moments> {
            let (mut memory, mut spare) = (runner.memory(), Vec::new());
            let mut sums: Vec<PatchSums> = (0..maps).map(|_| PatchSums::new(&plan)).collect();
            for batch in pixels.chunks(BATCH * self.image.size()) {
                let slots = runner.run(batch, &mut memory);
                for (sums, map) in sums
                    .iter_mut()
                    .zip(slots[first..].chunks(window.input.size()))
                {
                    sums.add(map, batch.len() / self.image.size(), &mut spare);
                }
            }
            sums.into_iter().map(PatchSums::finish).collect()
        };
        let part = images
            .len()
            .div_ceil(MAX_PARTS)
            .next_multiple_of(BATCH)
            .max(MIN_PART);
        (images
            .pixels()
            .par_chunks(part * self.image.size())
            .with_max_len(1))
        .map(of_part)
        .reduce_with(|a, b| a.into_iter().zip(b).map(|(a, b)| a.merge(b)).collect())
        .unwrap_or_default()
    }

    /// [`Self::transform`] in ONNX, from rows of pixel values.
    pub fn export(&self, graph: &mut Graph, rows: Value, slots: &[usize]) -> Value {
        let scaled = graph.apply("Div", rows, &[255.0]);
        let maps = graph.maps_of(scaled, self.image);
        let mut maps = vec![graph.centre(maps, self.image, self.canvas)];
        for layer in self
            .layers
            .iter()
            .filter(|layer| !layer.channels.is_empty())
        {
            maps.push(layer.export(graph, maps[maps.len() - 1]));
        }
        let all = Vec::from_iter(maps.into_iter().map(|maps| graph.op("Flatten", &[maps])));
        let all = graph.join(&all);
        graph.pick(all, 1, slots)
    }

    /// A table with a row for each image and a column for each of `slots`.
    pub fn transform(&self, images: &Images, slots: &[usize]) -> Result<Features> {
        ensure_equal("image size", self.image, images.shape())?;
        let runner = Runner::new(self);
        let mut values = zeroed_table(images.len(), slots.len())?;
        let batches = images.pixels().par_chunks(BATCH * self.image.size());
        (batches
            .zip(values.par_chunks_mut(BATCH * slots.len()))
            .with_min_len(8))
        .for_each_init(
            || runner.memory(),
            |memory, (batch, rows)| {
                hop::write_rows(Cpu::best(), runner.run(batch, memory), slots, rows)
            },
        );
        Ok(Features::from_finite(slots.len(), values))
    }
}

/// A cascade with the tables that running it needs.
struct Runner<'a> {
    cascade: &'a Cascade,
    /// The slot of each of an image's values.
    targets: Vec<usize>,
    steps: Vec<Step<'a>>,
}

/// What one thread needs to run batches.
struct Memory {
    slots: Vec<Stack>,
    spare: Vec<Stack>,
}

impl<'a> Runner<'a> {
    fn new(cascade: &'a Cascade) -> Self {
        let Cascade { image, canvas, .. } = *cascade;
        let top = (canvas.height - image.height) / 2;
        let left = (canvas.width - image.width) / 2;
        let target = |value: usize| {
            let (pixel, channel) = (value / image.channels, value % image.channels);
            (channel * canvas.height + top + pixel / image.width) * canvas.width
                + left
                + pixel % image.width
        };
        let steps = cascade.layers.iter().map(Step::new).collect();
        Self {
            cascade,
            targets: (0..image.size()).map(target).collect(),
            steps,
        }
    }

    fn memory(&self) -> Memory {
        Memory {
            slots: vec![Stack::default(); self.cascade.start(self.steps.len())],
            spare: Vec::new(),
        }
    }

    /// Computes every slot for up to [`BATCH`] images.
    fn run<'m>(&self, pixels: &[u8], memory: &'m mut Memory) -> &'m [Stack] {
        let (mut input, mut rest) = memory.slots.split_at_mut(self.cascade.canvas.size());
        hop::read_images(Cpu::best(), pixels, &self.targets, input);
        for (step, layer) in self.steps.iter().zip(&self.cascade.layers) {
            let output;
            (output, rest) = rest.split_at_mut(layer.output().size());
            step.run(Cpu::best(), input, output, &mut memory.spare);
            input = output;
        }
        &memory.slots
    }
}
