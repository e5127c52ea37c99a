//! PixelHop++: a tree of channel-wise Saab transforms, pruned by energy.

use std::fmt;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::basis::{self, MIN_ENERGY};
use super::cascade::Cascade;
use super::layer::{Channel, Filter, HopPooling, HopWindow, Layer, Window};
use crate::cost::Cost;
use crate::data::{Features, Images, Shape};
use crate::error::{Error, Result, ensure, ensure_some, ensure_within};
use crate::export::{Graph, Value};
use crate::progress::Progress;

/// The settings of [`PixelHopPlusPlus`]. The defaults are the front end of the SLM/SP paper's author.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let hops = PixelHopPlusPlus::params().hops(2).kernel(3).fit(&images)?;
/// assert_eq!(hops.shapes().len(), 2);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PixelHopPlusPlusParams {
    colour_pca: bool,
    pad_to: usize,
    hops: usize,
    kernel: usize,
    expand_energy: f64,
    keep_energy: f64,
    pooling: HopPooling,
    window: HopWindow,
    pub(crate) outputs: Option<Vec<usize>>,
    max_images: Option<usize>,
    #[serde(skip)]
    progress: Progress,
}

impl Default for PixelHopPlusPlusParams {
    fn default() -> Self {
        Self {
            colour_pca: true,
            pad_to: 32,
            hops: 3,
            kernel: 5,
            expand_energy: 1e-4,
            keep_energy: 5e-5,
            pooling: HopPooling::default(),
            window: HopWindow::default(),
            outputs: None,
            max_images: None,
            progress: Progress::default(),
        }
    }
}

impl PixelHopPlusPlusParams {
    setters! {
        /// Whether a PCA of the colours comes first, as it does by default. Without it, hop 1 is one
        /// Saab transform across all colours. Grey images never get one.
        colour_pca: bool;
        /// A shorter side of an image is centred in zeros up to this length. The default is 32.
        pad_to: usize;
        /// The number of hops. All but the last are pooled. The default is 3.
        hops: usize;
        /// The side of a patch, in every hop. The default is 5.
        kernel: usize;
        /// TH1: the energy from which a kept channel feeds the next hop. The default is 1e-4.
        expand_energy: f64;
        /// TH2: the energy under which a channel is dropped. The default is 5e-5.
        keep_energy: f64;
        /// Whether pooling takes the largest value, as by default, or the largest absolute value.
        pooling: HopPooling;
        /// The pooling window. The default is 3×3.
        window: HopWindow;
        /// Hears of each hop once it is fitted.
        progress: Progress;
    }

    /// The hops whose maps are output, in rising order and counted from 1. The default is every hop
    /// after the first, or the first if it is the only one.
    #[must_use]
    pub fn outputs(self, hops: &[usize]) -> Self {
        Self {
            outputs: Some(hops.into()),
            ..self
        }
    }

    /// Fits on at most this many images, evenly spaced through the set. The default is all.
    #[must_use]
    pub fn max_images(self, max_images: usize) -> Self {
        Self {
            max_images: Some(max_images),
            ..self
        }
    }

    /// Fits hop after hop, with one pass over `images` for each. Pixel values are scaled to `[0, 1]`.
    pub fn fit(&self, images: &Images) -> Result<PixelHopPlusPlus> {
        self.check()?;
        if let Some(cap) = self.max_images.filter(|&cap| cap < images.len()) {
            return self.fit(&images.spaced(cap)?);
        }
        let image = images.shape();
        let mut cascade = Cascade::new(
            images,
            image.height.max(self.pad_to),
            image.width.max(self.pad_to),
        )?;
        let outputs = self
            .outputs
            .clone()
            .unwrap_or_else(|| (self.hops.min(2)..=self.hops).collect());
        let colour_pca = self.colour_pca && image.channels > 1;
        let layers = self.empty_layers(cascade.canvas, colour_pca, outputs[outputs.len() - 1])?;
        if colour_pca {
            cascade.layers.push(fit_colours(&cascade, images)?);
        }
        let total = layers.len();
        for (hop, layer) in (1..).zip(layers) {
            let layer = self.fit_hop(&cascade, images, layer)?;
            let what = format_args!("channels of hop {hop}");
            let expected = "at least 1 (lower expand_energy and keep_energy)";
            ensure(!layer.channels.is_empty(), what, expected, 0)?;
            self.progress
                .report("Saab hops", hop, total, layer.output());
            cascade.layers.push(layer);
        }
        Ok(PixelHopPlusPlus::of_hops(cascade, colour_pca, &outputs))
    }

    /// The geometry of hops 1 to `last`, so that too small an image fails before any work.
    fn empty_layers(&self, canvas: Shape, colour_pca: bool, last: usize) -> Result<Vec<Layer>> {
        let mut input = if colour_pca {
            Shape {
                channels: 1,
                ..canvas
            }
        } else {
            canvas
        };
        let layer = |hop| {
            let name =
                format!("the maps that reach hop {hop} (raise pad_to, or lower hops or kernel)");
            let pooling = (hop < self.hops).then_some((self.pooling, self.window));
            let layer = Layer::new(Window::new(input, self.kernel, &name)?, pooling);
            input = Shape {
                channels: 1,
                ..layer.output()
            };
            let what = format_args!("pooled maps of hop {hop}");
            ensure(
                input.size() > 0,
                what,
                "at least 1×1 (raise pad_to)",
                format_args!("{}×{}", input.height, input.width),
            )?;
            Ok(layer)
        };
        (1..=last).map(layer).collect()
    }

    /// Channel-wise Saab (Chen et al. 2020): each channel from TH1 up gets its own transform. A
    /// child's energy is its share of that transform times its parent's, and must reach TH2.
    fn fit_hop(&self, cascade: &Cascade, images: &Images, mut layer: Layer) -> Result<Layer> {
        let image = [Channel {
            source: 0,
            path: Vec::new(),
            energy: 1.0,
            bias: 0.0,
        }];
        let inputs = cascade
            .layers
            .last()
            .map_or(&image[..], |previous| &previous.channels);
        let parents: Vec<_> = inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| input.energy >= self.expand_energy)
            .collect();
        let feeding = cascade.pruned(parents.iter().map(|(_, parent)| parent.path.as_slice()));
        let moments = feeding.moments(images, layer.window);
        let bases: Result<Vec<_>> = moments
            .par_iter()
            .map(|moments| basis::saab(moments, MIN_ENERGY))
            .collect();
        for ((source, parent), kernels) in parents.into_iter().zip(bases?) {
            layer.add(source, &parent.path, parent.energy, kernels);
        }
        layer.retain(|channel| channel.energy >= self.keep_energy);
        Ok(layer)
    }

    fn check(&self) -> Result<()> {
        ensure_within("hops", self.hops, 1..=64)?;
        ensure_some("max_images", self.max_images.unwrap_or(1))?;
        for (name, energy) in [
            ("expand_energy", self.expand_energy),
            ("keep_energy", self.keep_energy),
        ] {
            ensure_within(name, energy, 0.0..=1.0)?;
        }
        let Some(outputs) = &self.outputs else {
            return Ok(());
        };
        let in_range = outputs.iter().all(|hop| (1..=self.hops).contains(hop));
        let valid = in_range && !outputs.is_empty() && outputs.is_sorted_by(|a, b| a < b);
        ensure(
            valid,
            "outputs",
            format_args!("one or more rising hops from 1 to {}", self.hops),
            format_args!("{outputs:?}"),
        )
    }
}

/// The PCA of single pixels, as a layer.
fn fit_colours(cascade: &Cascade, images: &Images) -> Result<Layer> {
    let mut layer = Layer::new(Window::new(cascade.canvas, 1, "the image")?, None);
    layer.add(
        0,
        &[],
        1.0,
        basis::pca(&cascade.moments(images, layer.window)[0], MIN_ENERGY)?,
    );
    Ok(layer)
}

/// Where an output column of [`PixelHopPlusPlus`] comes from.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let first: HopColumn = PixelHopPlusPlus::params().fit(&images)?.column(0)?;
/// assert_eq!((first.hop, first.position), (2, (0, 0)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HopColumn {
    /// The hop, counted from 1.
    pub hop: usize,
    /// The [`Filter::path`] of its channel: the colour component, if any, then a kernel for each hop.
    pub path: Vec<usize>,
    /// Its row and column in that channel's map, after pooling.
    pub position: (usize, usize),
}

/// PixelHop++ (Chen et al. 2020): hops of channel-wise Saab transforms, with max-pooling between.
///
/// The columns of its output go hop by hop, then channel by channel, then row by row.
///
/// ```
/// use sublearn::{Images, PixelHopPlusPlus, Shape};
///
/// let pixels = (0..20 * 784u32).map(|at| (at * at % 251) as u8).collect();
/// let images = Images::new(Shape::new(28, 28, 1), pixels)?;
/// let hops = PixelHopPlusPlus::params().fit(&images)?;
/// assert_eq!(hops.transform(&images)?.columns(), hops.columns());
///
/// let two = hops.keep(&[30, 0])?;
/// assert_eq!(two.column(0)?, hops.column(30)?);
/// assert!(two.cost().macs < hops.cost().macs);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct PixelHopPlusPlus {
    cascade: Cascade,
    /// Whether the first layer is a colour PCA, which counts as hop 0.
    colour_pca: bool,
    /// The cascade's slots that are output.
    runs: Vec<Range<usize>>,
}

impl PixelHopPlusPlus {
    /// The default settings.
    pub fn params() -> PixelHopPlusPlusParams {
        PixelHopPlusPlusParams::default()
    }

    /// Outputs the whole of some hops, and drops the channels that lead to none of them.
    fn of_hops(cascade: Cascade, colour_pca: bool, hops: &[usize]) -> Self {
        let layers = hops.iter().map(|hop| hop + usize::from(colour_pca) - 1);
        let channels = layers
            .clone()
            .flat_map(|layer| &cascade.layers[layer].channels);
        let cascade = cascade.pruned(channels.map(|channel| channel.path.as_slice()));
        let runs = layers
            .map(|layer| cascade.start(layer)..cascade.start(layer + 1))
            .collect();
        Self {
            cascade,
            colour_pca,
            runs,
        }
    }

    /// One row of features for each image. The images must have the size of those fitted on.
    pub fn transform(&self, images: &Images) -> Result<Features> {
        self.cascade
            .transform(images, &self.slots().collect::<Vec<_>>())
    }

    /// A transform that returns only these columns, in this order and with the same values.
    ///
    /// It computes only their channels and those channels' ancestors, each as a whole map.
    pub fn keep(&self, columns: &[usize]) -> Result<Self> {
        ensure_some("columns to keep", columns.len())?;
        let columns = columns
            .iter()
            .map(|&column| self.column(column))
            .collect::<Result<Vec<_>>>()?;
        let cascade = self
            .cascade
            .pruned(columns.iter().map(|column| column.path.as_slice()));
        let run = |HopColumn { path, position, .. }: &HopColumn| {
            let layer = &cascade.layers[path.len() - 1];
            let Shape { height, width, .. } = layer.output();
            let slot = cascade.start(path.len() - 1)
                + (layer.position(path) * height + position.0) * width
                + position.1;
            slot..slot + 1
        };
        Ok(Self {
            runs: columns.iter().map(run).collect(),
            cascade,
            ..*self
        })
    }

    /// The number of output columns.
    pub fn columns(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// Where an output column comes from.
    pub fn column(&self, column: usize) -> Result<HopColumn> {
        let outside = || Error::invalid("column", format_args!("under {}", self.columns()), column);
        let slot = self.slots().nth(column).ok_or_else(outside)?;
        let layer = (1..self.cascade.layers.len())
            .take_while(|&layer| self.cascade.start(layer) <= slot)
            .count();
        let at = slot - self.cascade.start(layer);
        let shape = self.cascade.layers[layer].output();
        Ok(HopColumn {
            hop: layer + 1 - usize::from(self.colour_pca),
            path: self.cascade.layers[layer].channels[at / shape.pixels()]
                .path
                .clone(),
            position: (at / shape.width % shape.height, at % shape.width),
        })
    }

    /// The size of each hop's maps after pooling, from hop 1 on.
    pub fn shapes(&self) -> Vec<Shape> {
        self.cascade.layers[self.colour_pca.into()..]
            .iter()
            .map(Layer::output)
            .collect()
    }

    /// A hop's filters and their energies, in order of path. Hop 0 is the colour PCA. A hop that
    /// does not exist has none.
    pub fn filters(&self, hop: usize) -> Vec<Filter> {
        let layer = hop
            .checked_sub((!self.colour_pca).into())
            .and_then(|layer| self.cascade.layers.get(layer));
        layer.map(Layer::filters).unwrap_or_default()
    }

    /// The size of the transform and its work on one image.
    pub fn cost(&self) -> Cost {
        self.cascade.cost()
    }

    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        self.cascade
            .export(graph, rows, &Vec::from_iter(self.slots()))
    }

    fn slots(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }
}

impl fmt::Debug for PixelHopPlusPlus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PixelHopPlusPlus({}", self.cascade.image)?;
        self.shapes()
            .iter()
            .try_for_each(|shape| write!(f, " → {shape}"))?;
        write!(f, ", {} columns)", self.columns())
    }
}
