//! PixelHop: hops of 3×3 Saab transforms that each span all channels.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::basis::{self, MIN_ENERGY};
use super::moments::Moments;
use crate::cost::Cost;
use crate::data::{Features, Images, Shape};
use crate::error::{Result, ensure, ensure_equal, ensure_some, ensure_within};
use crate::export::{Graph, Value};
use crate::kernels::dots;

/// The pixels of the images that one job takes through all hops.
const JOB_PIXELS: usize = 1 << 13;
/// The pixels of the images whose patches are held at a time while a hop is fitted.
const FIT_PIXELS: usize = 1 << 19;

/// The settings of [`PixelHop`]. The defaults are those of Chen and Kuo (2020) for colour images.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let hops = PixelHop::params().grids(vec![2]).max_channels(3).fit(&images)?;
/// assert_eq!(hops.groups(), [2 * 2 * 3]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PixelHopParams {
    grids: Vec<usize>,
    energy: f64,
    max_channels: usize,
    extremes: bool,
    max_images: usize,
}

impl Default for PixelHopParams {
    fn default() -> Self {
        Self {
            grids: vec![4, 4, 2, 2],
            energy: 0.98,
            max_channels: 400,
            extremes: false,
            max_images: 5000,
        }
    }
}

impl PixelHopParams {
    setters! {
        /// For each hop, the blocks along a side over which its pooled maps are summed. Default: 4, 4, 2, 2.
        grids: Vec<usize>;
        /// The share of a hop's AC energy that its kernels must cover. Default: 0.98.
        energy: f64;
        /// The most channels of a hop. Default: 400.
        max_channels: usize;
        /// Whether each block also gives its greatest and least value, as in PixelHop+. Default: no.
        extremes: bool;
        /// Fits on at most this many images, evenly spaced through the set. Default: 5,000.
        max_images: usize;
    }

    /// Fits hop after hop. Pixel values are scaled to `[0, 1]`, and a map's border is mirrored.
    pub fn fit(&self, images: &Images) -> Result<PixelHop> {
        ensure_some("images to fit on", images.len())?;
        ensure_some("max_images", self.max_images)?;
        ensure_within("max_channels", self.max_channels, 1..=450)?;
        ensure_some("the number of grids", self.grids.len())?;
        self.grids
            .iter()
            .try_for_each(|&grid| ensure_some("a grid", grid))?;
        ensure(
            self.energy > 0.0 && self.energy <= 1.0,
            "energy",
            "over 0 and at most 1",
            self.energy,
        )?;
        let (image, images) = (images.shape(), images.spaced(self.max_images)?);
        let mut fitted = PixelHop {
            image,
            hops: vec![],
            extremes: self.extremes,
        };
        for &grid in &self.grids {
            let input = fitted.hops.last().map_or(image, Hop::output);
            let moments = |pixels: &[u8]| {
                let jobs = pixels.par_chunks(fitted.job() * image.size());
                let rows =
                    jobs.flat_map_iter(|pixels| patches(&fitted.run(pixels, |_, _| ()), input));
                Moments::of_rows(&Features::from_finite(9 * input.channels, rows.collect()))
            };
            let parts = images
                .pixels()
                .chunks(FIT_PIXELS.div_ceil(image.pixels()) * image.size());
            let moments = parts
                .filter_map(moments)
                .reduce(Moments::merge)
                .expect("there is an image");
            let mut kernels = basis::saab(&moments, MIN_ENERGY)?;
            let mut wanted =
                self.energy * kernels[1..].iter().map(|kernel| kernel.energy).sum::<f64>();
            let count = kernels[1..].iter().take_while(|kernel| {
                let short = wanted > 0.0;
                wanted -= kernel.energy;
                short
            });
            kernels.truncate(self.max_channels.min(1 + count.count()));
            let biases = kernels.iter().map(|kernel| kernel.bias as f32).collect();
            let weights = kernels
                .into_iter()
                .flat_map(|kernel| kernel.weights)
                .collect();
            fitted.hops.push(Hop {
                input,
                grid,
                weights,
                biases,
            });
        }
        Ok(fitted)
    }
}

/// A 3×3 Saab transform and 2×2 max-pooling.
#[derive(Clone, Serialize, Deserialize)]
struct Hop {
    input: Shape,
    grid: usize,
    /// `[channel, tap]`.
    #[serde(with = "crate::store::floats")]
    weights: Vec<f32>,
    #[serde(with = "crate::store::floats")]
    biases: Vec<f32>,
}

impl Hop {
    fn output(&self) -> Shape {
        Shape::new(
            self.input.height.div_ceil(2),
            self.input.width.div_ceil(2),
            self.biases.len(),
        )
    }

    fn blocks(&self) -> Shape {
        let output = self.output();
        Shape::new(
            output.height.min(self.grid),
            output.width.min(self.grid),
            output.channels,
        )
    }

    fn apply(&self, maps: &[f32]) -> Vec<f32> {
        let responses = dots(
            &patches(maps, self.input),
            &self.weights,
            9 * self.input.channels,
        );
        let shape = Shape {
            channels: self.biases.len(),
            ..self.input
        };
        let mut pooled = reduce(&responses, shape, self.output(), f32::max);
        for pixel in pooled.chunks_mut(shape.channels) {
            pixel
                .iter_mut()
                .zip(&self.biases)
                .for_each(|(value, bias)| *value += bias);
        }
        pooled
    }
}

/// A row or column and its neighbours, mirrored at the border.
fn around(at: usize, len: usize) -> [usize; 3] {
    let after = if at + 1 < len {
        at + 1
    } else {
        at.saturating_sub(1)
    };
    [at.checked_sub(1).unwrap_or(after), at, after]
}

/// The rows or columns of a block.
fn span(block: usize, blocks: usize, len: usize) -> std::ops::Range<usize> {
    block * len / blocks..(block + 1) * len / blocks
}

/// [`reduce`] in ONNX, by `Sum`, `Max` or `Min`.
fn export_reduce(graph: &mut Graph, maps: Value, from: Shape, to: Shape, join: &str) -> Value {
    [(2, from.height, to.height), (3, from.width, to.width)]
        .into_iter()
        .fold(maps, |maps, (axis, len, blocks)| {
            let block = |block| {
                let lines = Vec::from_iter(
                    span(block, blocks, len).map(|line| graph.pick(maps, axis, &[line])),
                );
                graph.op(join, &lines)
            };
            let blocks = Vec::from_iter((0..blocks).map(block));
            graph.op_with("Concat", &blocks, &[("axis", &[axis])])
        })
}

/// Every 3×3 patch of channels-last maps, as a row.
fn patches(maps: &[f32], shape: Shape) -> Vec<f32> {
    let mut rows = Vec::with_capacity(9 * maps.len());
    for map in maps.chunks(shape.size()) {
        for pixel in 0..shape.pixels() {
            for y in around(pixel / shape.width, shape.height) {
                for x in around(pixel % shape.width, shape.width) {
                    rows.extend_from_slice(
                        &map[(y * shape.width + x) * shape.channels..][..shape.channels],
                    );
                }
            }
        }
    }
    rows
}

/// Joins the pixels of each block, where a map of `from` is cut into the blocks of `to`.
fn reduce(maps: &[f32], from: Shape, to: Shape, join: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    let mut reduced: Vec<f32> = Vec::with_capacity(maps.len() / from.size() * to.size());
    for map in maps.chunks(from.size()) {
        for block in 0..to.pixels() {
            let start = reduced.len();
            for y in span(block / to.width, to.height, from.height) {
                for x in span(block % to.width, to.width, from.width) {
                    let pixel = &map[(y * from.width + x) * from.channels..][..from.channels];
                    if reduced.len() == start {
                        reduced.extend_from_slice(pixel);
                    } else {
                        reduced[start..]
                            .iter_mut()
                            .zip(pixel)
                            .for_each(|(all, &value)| *all = join(*all, value));
                    }
                }
            }
        }
    }
    reduced
}

/// PixelHop (Chen and Kuo, 2020). Its columns go hop by hop, and are sums over blocks of each map.
///
/// ```
/// use sublearn::{Dataset, PixelHop};
///
/// let images = Dataset::sample()?.test.images;
/// let hops = PixelHop::params().energy(0.8).fit(&images)?;
/// assert_eq!(hops.transform(&images)?.columns(), hops.groups().iter().sum::<usize>());
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct PixelHop {
    image: Shape,
    hops: Vec<Hop>,
    extremes: bool,
}

impl PixelHop {
    /// The default settings.
    pub fn params() -> PixelHopParams {
        PixelHopParams::default()
    }

    /// One row of features for each image.
    pub fn transform(&self, images: &Images) -> Result<Features> {
        ensure_equal("image size", self.image, images.shape())?;
        let joins: [fn(f32, f32) -> f32; 3] = [|a, b| a + b, f32::max, f32::min];
        let of_job = |pixels: &[u8]| {
            let mut rows = vec![vec![]; pixels.len() / self.image.size()];
            self.run(pixels, |hop, maps| {
                for join in &joins[..self.summaries()] {
                    let blocks = reduce(maps, hop.output(), hop.blocks(), join);
                    rows.iter_mut()
                        .zip(blocks.chunks(hop.blocks().size()))
                        .for_each(|(row, part)| row.extend_from_slice(part));
                }
            });
            rows.concat()
        };
        let jobs = images.pixels().par_chunks(self.job() * self.image.size());
        Features::new(
            self.groups().iter().sum(),
            jobs.flat_map_iter(of_job).collect(),
        )
    }

    /// The number of columns from each hop.
    pub fn groups(&self) -> Vec<usize> {
        self.hops
            .iter()
            .map(|hop| hop.blocks().size() * self.summaries())
            .collect()
    }

    /// The size of the transform and its work on one image.
    pub fn cost(&self) -> Cost {
        let cost =
            |hop: &Hop| Cost::of_filters(hop.weights.len(), hop.biases.len(), hop.input.pixels());
        self.hops.iter().map(cost).sum()
    }

    /// Each hop's columns in ONNX, from rows of pixel values.
    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Vec<Value> {
        let scaled = graph.apply("Div", rows, &[255.0]);
        let mut maps = graph.maps_of(scaled, self.image);
        let of_hop = |hop: &Hop| {
            for (axis, len) in [(2, hop.input.height), (3, hop.input.width)] {
                let lines = [around(0, len)[0]]
                    .into_iter()
                    .chain(0..len)
                    .chain([around(len - 1, len)[2]]);
                maps = graph.pick(maps, axis, &Vec::from_iter(lines));
            }
            let responses = graph.filter(maps, 3, &hop.weights, &hop.biases, 1);
            maps = export_reduce(graph, responses, hop.input, hop.output(), "Max");
            let summary = |join: &&str| {
                let blocks = export_reduce(graph, maps, hop.output(), hop.blocks(), join);
                graph.rows_of(blocks)
            };
            let summaries = Vec::from_iter(
                ["Sum", "Max", "Min"][..self.summaries()]
                    .iter()
                    .map(summary),
            );
            graph.join(&summaries)
        };
        self.hops.iter().map(of_hop).collect()
    }

    fn summaries(&self) -> usize {
        if self.extremes { 3 } else { 1 }
    }

    fn job(&self) -> usize {
        JOB_PIXELS.div_ceil(self.image.pixels())
    }

    /// The last hop's maps of some images. `visit` sees those of every hop.
    fn run(&self, pixels: &[u8], mut visit: impl FnMut(&Hop, &[f32])) -> Vec<f32> {
        let maps = pixels
            .iter()
            .map(|&value| f32::from(value) / 255.0)
            .collect();
        self.hops.iter().fold(maps, |maps, hop| {
            let maps = hop.apply(&maps);
            visit(hop, &maps);
            maps
        })
    }
}

impl fmt::Debug for PixelHop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PixelHop({}", self.image)?;
        self.hops
            .iter()
            .try_for_each(|hop| write!(f, " → {}", hop.output()))?;
        write!(f, ")")
    }
}
