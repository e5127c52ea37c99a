//! The two readings of SLM-SLAB and a design of our own, as the modules of a soft tree.

use serde::{Deserialize, Serialize};

use super::{SlabStages, SlabTrunk, slab_block};
use crate::data::{Images, Inputs, Labels, Shape};
use crate::dft::Dft;
use crate::error::{Error, Result, ensure_some};
use crate::nn::Layer::{self, GlobalPool, Norm};
use crate::nn::{Network, Samples};
use crate::saab::Saab;

/// The most pixels from which the stem is learned.
const STEM_PIXELS: usize = 1 << 23;
const STEM_KERNEL: usize = 5;

/// A soft tree with SLAB edges. The paper's text and its reported sizes describe different models.
///
/// ```
/// use sublearn::{Dataset, Slab, SlabTrunk, SoftTree, Training};
///
/// let train = Dataset::sample()?.train;
/// let training = Training { max_steps: Some(2), ..Default::default() };
/// let params = SoftTree::params().slab(Slab::Counted(SlabTrunk::new(0.25, 2))).min_depth(1).max_depth(1);
/// let tiny = params.grow(training.clone()).refine(training).fit(&train.images, &train.labels)?;
/// assert_eq!(tiny.cost().params, 15_653);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Slab {
    /// As the paper's §4.2 describes it: a fixed 5×5 Saab stem and [`slab_block`]s, which growth may
    /// add to any edge. Routers and leaves read each channel's mean.
    Written {
        /// The Saab kernels to keep: those of the lowest mean DFT loss over all positions.
        kernels: usize,
        /// The blocks' width. A 1×1 convolution leads from the stem to it.
        channels: usize,
    },
    /// As its sizes show it: one trunk on the pixels, and no edges below. Routers read the whole
    /// map, and leaves have a hidden layer.
    Counted(SlabTrunk),
    /// Our own: a fixed Saab stem and stages of SLAB blocks, with no edges below. Routers and
    /// leaves read each channel's mean.
    Staged(SlabStages),
}

/// What a soft tree is made of.
pub(crate) struct Modules {
    /// The layers of [`Slab::stem`], at their largest.
    pub stem: Vec<Layer>,
    pub root: Vec<Layer>,
    pub edge: Vec<Layer>,
    pub router: Vec<Layer>,
    pub leaf: Vec<Layer>,
}

impl Slab {
    /// The frozen network before the root edge, if there is one.
    pub(crate) fn stem(&self, train: &Samples) -> Option<Result<Network>> {
        match *self {
            Self::Written { kernels, .. } => Some(stem(train, kernels, STEM_KERNEL, 1)),
            Self::Staged(ref own) => Some(stem(train, own.kernels, own.kernel, own.stride)),
            Self::Counted(_) => None,
        }
    }

    pub(crate) fn modules(&self, input: Shape) -> Result<Modules> {
        Ok(match *self {
            Self::Written { kernels, channels } => Modules {
                stem: vec![Layer::conv(kernels, STEM_KERNEL, 1)],
                root: vec![Layer::conv(channels, 1, 1), Norm, slab_block(channels)],
                edge: vec![slab_block(channels)],
                router: [
                    vec![GlobalPool],
                    Layer::hidden(&[channels.div_ceil(2)], 0.0),
                ]
                .concat(),
                leaf: vec![GlobalPool],
            },
            Self::Staged(ref own) => Modules {
                stem: vec![Layer::conv(own.kernels, own.kernel, own.stride)],
                root: own.layers(),
                edge: vec![],
                router: vec![],
                leaf: vec![],
            },
            Self::Counted(ref trunk) => {
                let width = crate::nn::output(trunk.layers(), input)?.size();
                let router = Layer::hidden(&[width / 2 + 1], 0.0);
                Modules {
                    stem: vec![],
                    root: trunk.layers(),
                    edge: vec![],
                    router,
                    leaf: trunk.leaf(),
                }
            }
        })
    }
}

/// The most discriminant Saab kernels, as a convolution of the standardised image.
///
/// It has no bias, which the BatchNorm after it would remove, and so it pads with the mean colour.
fn stem(train: &Samples, kernels: usize, side: usize, stride: usize) -> Result<Network> {
    ensure_some("kernels", kernels)?;
    let Inputs::Images(images) = train.inputs else {
        return Err(Error::invalid(
            "the input of a Saab stem",
            "images",
            "features",
        ));
    };
    let shape = images.shape();
    let rows = crate::data::spaced(train.rows.len(), STEM_PIXELS.div_ceil(shape.pixels()));
    let rows = Vec::from_iter(rows.into_iter().map(|at| train.rows[at]));
    let filters = discriminant(
        &images.select(&rows)?,
        &train.labels.select(&rows)?,
        kernels,
        side,
    )?
    .filters();
    let deviations = train.scaler.deviations();
    let tap = |tap: usize| {
        let scale = deviations[tap % shape.channels] / 255.0;
        filters
            .iter()
            .map(move |filter| filter.weights[tap] * scale)
    };
    let weights = (0..side * side * shape.channels).flat_map(tap).collect();
    let network = Network::with_weights(
        vec![Layer::conv(filters.len(), side, stride)],
        shape,
        &train.backend,
        weights,
    )?;
    Ok(network.frozen())
}

fn discriminant(images: &Images, labels: &Labels, kernels: usize, side: usize) -> Result<Saab> {
    let saab = Saab::params().kernel(side).padding(side / 2).fit(images)?;
    let loss = |channel| {
        let dft = Dft::params().fit(&saab.keep(&[channel])?.transform(images)?, labels)?;
        Ok((dft.losses().iter().sum::<f32>(), channel))
    };
    let mut losses = (0..saab.shape().channels)
        .map(loss)
        .collect::<Result<Vec<_>>>()?;
    losses.sort_by(|a, b| a.0.total_cmp(&b.0));
    saab.keep(&Vec::from_iter(
        losses.iter().take(kernels).map(|loss| loss.1),
    ))
}
