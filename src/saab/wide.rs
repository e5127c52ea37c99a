//! One wide hop: whitened Saab coefficients meet a dictionary, and are rectified, pooled and reduced.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bank::Bank;
use super::dictionary::{self, Whitening};
use super::projection::Projection;
use super::{Saab, SaabParams};
use crate::cost::Cost;
use crate::data::{Features, Images, Inputs, Scaler, Shape};
use crate::error::{Result, ensure_some, ensure_within};
use crate::export::{Graph, Value};
use crate::kernels::hop::BATCH;
use crate::kernels::zeroed_table;
use crate::random::{generator, permutation};

/// The Saab kernels and the atoms are learned from this many images, the atoms from so many patches.
const IMAGES: usize = 2048;
const PATCHES: usize = 100_000;
/// The reduction is learned from about this many cells.
const CELLS: usize = 16_000;
/// Keeps the reduction from magnifying channels that hardly ever respond.
const CHANNEL_RIDGE: f32 = 0.1;

/// The settings of a [`WideHop`].
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let hop = WideHop::params().atoms(16).grid(3).channels(8).fit(&images)?;
/// assert_eq!(hop.shape(), Shape::new(3, 3, 8));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WideHopParams {
    saab: SaabParams,
    ridge: f32,
    floor: f32,
    atoms: usize,
    rounds: usize,
    threshold: f32,
    both_signs: bool,
    maxima: bool,
    grid: usize,
    channels: usize,
    #[serde(skip)]
    seed: u64,
}

impl Default for WideHopParams {
    fn default() -> Self {
        Self {
            saab: Saab::params().keep(48),
            ridge: 0.01,
            floor: 0.1,
            atoms: 512,
            rounds: 10,
            threshold: 0.5,
            both_signs: true,
            maxima: true,
            grid: 4,
            channels: 128,
            seed: 0,
        }
    }
}

impl WideHopParams {
    setters! {
        /// The transform of the patches. Default: 5×5, with at most 48 kernels.
        saab: SaabParams;
        /// Whitening adds this share of the mean variance to each coefficient's. Default: 0.01.
        ridge: f32;
        /// A patch is divided by √(its squared length + this share of the mean one). Default: 0.1.
        floor: f32;
        /// The size of the dictionary. Default: 512.
        atoms: usize;
        /// The rounds of k-means. With none, the atoms are random patches. Default: 10.
        rounds: usize;
        /// What rectifying subtracts, in root mean squares of a whitened coefficient. Default: 0.5.
        threshold: f32;
        /// Whether negative responses are rectified too, as channels of their own. Default: yes.
        both_signs: bool;
        /// Whether a cell has each channel's maximum beside its mean. Default: yes.
        maxima: bool;
        /// The most cells along a side. Default: 4.
        grid: usize;
        /// The most principal components that a cell keeps. Default: 128.
        channels: usize;
        /// Decides the sampled patches and where the iterations start. Default: 0.
        seed: u64;
    }

    /// Learns from an evenly spaced sample of `images`.
    pub fn fit(&self, images: &Images) -> Result<WideHop> {
        self.check()?;
        let mut generator = generator(self.seed, "wide hop", 0);
        let sample = images.spaced(IMAGES)?;
        let saab = self.saab.fit(&sample)?;
        let (positions, width) = (saab.shape().pixels(), saab.shape().channels);
        let mut patches = vec![];
        for batch in sample.pixels().chunks(BATCH * sample.shape().size()) {
            let batch = Images::new(sample.shape(), batch.into())?;
            for map in saab.transform(&batch)?.iter() {
                let places = permutation(positions, &mut generator).into_iter();
                (places.take(PATCHES / sample.len()))
                    .for_each(|at| patches.extend(&map[at * width..][..width]));
            }
        }
        let patches = Features::new(width, patches)?;
        let whitening = Whitening::fit(&patches, self.ridge, self.floor);
        let white = whitening.apply(&patches);
        let wanted = [
            true,
            self.both_signs,
            self.maxima,
            self.both_signs && self.maxima,
        ];
        let bank = Bank {
            saab,
            whitening,
            atoms: dictionary::atoms(&white, width, self.atoms, self.rounds, &mut generator),
            threshold: self.threshold * dictionary::mean_square(&white).sqrt(),
            grid: self.grid,
            summaries: (0..4).filter(|&summary| wanted[summary]).collect(),
        };
        let sample = images.spaced(CELLS.div_ceil(bank.output().pixels()))?;
        let cells = in_batches(&sample, bank.output(), |batch| bank.transform(batch))?;
        let cells = Features::new(bank.output().channels, cells)?;
        let inputs = Inputs::from(&cells);
        let scaler = Scaler::fit(inputs, &inputs.rows()).softened(CHANNEL_RIDGE);
        let reduction = Projection::principal(&cells, scaler, self.channels, &mut generator)?;
        Ok(WideHop { bank, reduction })
    }

    fn check(&self) -> Result<()> {
        ensure_within("atoms", self.atoms, 1..=8192)?;
        ensure_some("grid", self.grid)?;
        ensure_some("channels", self.channels)?;
        let shares = [
            ("ridge", self.ridge),
            ("floor", self.floor),
            ("threshold", self.threshold),
        ];
        shares
            .into_iter()
            .try_for_each(|(name, value)| ensure_within(name, value, 0.0..=1e6))
    }

    /// About the columns that it gives, and the multiply-accumulates for one image.
    pub(crate) fn size(&self, image: Shape) -> (usize, f64) {
        let cells = self.grid.min(image.height) * self.grid.min(image.width);
        let channels = self.channels.min(self.atoms.saturating_mul(4));
        let of_atom = image.pixels() * (25 * image.channels).min(48) + 4 * cells * channels;
        (cells * channels, of_atom as f64 * self.atoms as f64)
    }
}

/// Joins what `step` makes of each batch of images, which is a map of `output` for each.
fn in_batches(
    images: &Images,
    output: Shape,
    step: impl Fn(&Images) -> Result<Features> + Sync,
) -> Result<Vec<f32>> {
    let mut values = zeroed_table(images.len(), output.size())?;
    let batches = images.pixels().par_chunks(BATCH * images.shape().size());
    (batches.zip(values.par_chunks_mut(BATCH * output.size()))).try_for_each(|(batch, to)| {
        step(&Images::new(images.shape(), batch.into())?)
            .map(|found| to.copy_from_slice(found.values()))
    })?;
    Ok(values)
}

/// One hop with far more filters than a patch has values, learned with no labels or gradients.
///
/// Each patch's [`Saab`] coefficients are whitened and compared with a dictionary of atoms. The
/// responses are rectified and pooled over a grid, and each cell keeps the principal components of
/// their square roots.
///
/// ```
/// use sublearn::{Dataset, Svm, WideHop};
///
/// let Dataset { train, test, .. } = Dataset::sample()?;
/// let hop = WideHop::params().atoms(32).channels(16).fit(&train.images)?;
/// let svm = Svm::params().fit(&hop.transform(&train.images)?, &train.labels)?;
/// assert!(svm.predict(&hop.transform(&test.images)?)?.accuracy(&test.labels)? > 80.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct WideHop {
    pub(super) bank: Bank,
    reduction: Projection,
}

impl WideHop {
    /// The default settings.
    pub fn params() -> WideHopParams {
        WideHopParams::default()
    }

    /// One row for each image: its map of [`shape`](Self::shape), channels last.
    pub fn transform(&self, images: &Images) -> Result<Features> {
        self.bank.saab.check(images)?;
        let step = |batch: &Images| self.reduction.transform(&self.bank.transform(batch)?);
        let values = in_batches(images, self.shape(), step)?;
        Ok(Features::from_finite(self.shape().size(), values))
    }

    /// The grid's cells, and the channels of each.
    pub fn shape(&self) -> Shape {
        Shape {
            channels: self.reduction.outputs(),
            ..self.bank.output()
        }
    }

    /// The size of the transform and its work on one image.
    pub fn cost(&self) -> Cost {
        let Bank { saab, atoms, .. } = &self.bank;
        let dictionary = Cost::of_filters(atoms.len(), 0, saab.shape().pixels());
        saab.cost() + dictionary + self.reduction.cost(self.shape().pixels())
    }

    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        let cells = self.bank.export(graph, rows);
        let reduced = self.reduction.export(graph, cells);
        graph.op("Flatten", &[reduced])
    }
}

impl fmt::Debug for WideHop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (patches, cells) = (self.bank.saab.shape(), self.bank.output());
        write!(f, "WideHop({patches} → {cells} → {})", self.shape())
    }
}
