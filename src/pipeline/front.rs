//! From images to what a classifier reads: resizing, padding, Saab features and their selection.

use serde::{Deserialize, Serialize};

use crate::cost::Cost;
use crate::data::{Augmentation, Features, Images, Inputs, Labels, Shape, Table};
use crate::dft::DftParams;
use crate::error::{Error, Result, ensure, ensure_equal};
use crate::export::{Graph, Value};
use crate::progress::Progress;
use crate::saab::{
    Lag, LagParams, PixelHop, PixelHopParams, PixelHopPlusPlus, PixelHopPlusPlusParams, WideHop,
    WideHopParams,
};

/// The steps before a classifier. The default passes the inputs on as they are.
///
/// ```
/// # use sublearn::*;
/// let train = Dataset::sample()?.train;
/// let front = FrontEndParams { resize: Some(8), ..Default::default() };
/// let params = Pipeline::params(front, ClassifierParams::Svm(Svm::params()));
/// assert_eq!(params.fit(&train.images, &train.labels)?.input(), Shape::new(28, 28, 1));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FrontEndParams {
    /// Keeps the labels of only this many training samples, equally many of each class. All
    /// training samples are then the pool for semi-supervised training.
    pub labelled: Option<usize>,
    /// Holds out at least this share of the samples, even for a classifier that has no use for them.
    pub validation: f32,
    /// Stretches each image to a square of this side.
    pub resize: Option<usize>,
    /// Centres each image on a black square of this side.
    pub pad: Option<usize>,
    /// Turns images into PixelHop++ features.
    pub hops: Option<PixelHopPlusPlusParams>,
    /// Keeps the most discriminant of those features.
    pub dft: Option<DftParams>,
    /// Turns images into PixelHop features instead.
    pub pixelhop: Option<PixelHopParams>,
    /// Passes each of PixelHop's hops through a LAG unit.
    pub lag: Option<LagParams>,
    /// Turns images into the features of a wide hop instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wide: Option<WideHopParams>,
    /// Augmented copies of the training images that the classifier sees beside them.
    pub copies: usize,
    /// How those copies differ. With `flip`, the first, third and so on are mirrored.
    pub augment: Augmentation,
}

impl FrontEndParams {
    pub(super) fn check(&self) -> Result<()> {
        ensure(
            self.dft.is_none() || self.hops.is_some(),
            "dft",
            "hops to select from",
            "none",
        )?;
        ensure(
            self.lag.is_none() || self.pixelhop.is_some(),
            "lag",
            "a pixelhop to follow",
            "none",
        )?;
        ensure(
            self.transforms() <= 1,
            "hops, pixelhop and wide",
            "one of them",
            self.transforms(),
        )?;
        ensure(
            self.copies > 0 || self.augment.is_none(),
            "copies, since the front end augments",
            "at least 1",
            self.copies,
        )?;
        ensure(
            self.copies == 0 || !self.augment.is_none(),
            "the front end's augment, since it makes copies",
            "a shift, a flip or strong",
            "none",
        )
    }

    /// Whether it computes features, and not only pixels.
    pub fn has_features(&self) -> bool {
        self.transforms() > 0
    }

    fn transforms(&self) -> usize {
        usize::from(self.hops.is_some())
            + usize::from(self.pixelhop.is_some())
            + usize::from(self.wide.is_some())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FrontEnd {
    pub input: Shape,
    pub resize: Option<usize>,
    pub pad: Option<usize>,
    /// Pruned to the selected features.
    pub hops: Option<PixelHopPlusPlus>,
    pub pixelhop: Option<PixelHop>,
    /// One for each hop of `pixelhop`, or none.
    pub lags: Vec<Lag>,
    pub wide: Option<WideHop>,
}

impl FrontEnd {
    /// Learns the features from images that are [`Self::sized`].
    pub fn fit(
        &mut self,
        params: &FrontEndParams,
        images: &Images,
        labels: &Labels,
        seed: u64,
        progress: &Progress,
    ) -> Result<()> {
        if let Some(hops) = params.hops.clone() {
            let hops = hops.progress(progress.clone()).fit(images)?;
            let dft = params
                .dft
                .as_ref()
                .map(|dft| dft.fit(&hops.transform(images)?, labels))
                .transpose()?;
            self.hops = Some(if let Some(dft) = dft {
                hops.keep(dft.selected())?
            } else {
                hops
            });
        }
        self.pixelhop = params
            .pixelhop
            .as_ref()
            .map(|hops| hops.fit(images))
            .transpose()?;
        if let Some((hops, lag)) = self.pixelhop.as_ref().zip(params.lag.clone()) {
            let (features, lag) = (hops.transform(images)?, lag.seed(seed));
            self.lags = by_hop(hops, &features)
                .map(|part| lag.fit(&part, labels))
                .collect::<Result<_>>()?;
        }
        if let Some(wide) = params.wide.clone() {
            self.wide = Some(wide.seed(seed).fit(images)?);
        }
        Ok(())
    }

    pub fn transform(&self, inputs: Inputs) -> Result<Table> {
        ensure_equal("size of a sample", self.input, inputs.shape())?;
        match inputs {
            Inputs::Images(images) => self.features(self.sized(images.clone())?),
            Inputs::Features(features) => Ok(Table::Features(features.clone())),
        }
    }

    pub fn sized(&self, images: Images) -> Result<Images> {
        let images = if let Some(side) = self.resize {
            images.resized(side)?
        } else {
            images
        };
        if let Some(side) = self.pad {
            images.padded(side)
        } else {
            Ok(images)
        }
    }

    pub fn features(&self, images: Images) -> Result<Table> {
        if let Some(wide) = &self.wide {
            return Ok(Table::Features(wide.transform(&images)?));
        }
        Ok(match (&self.hops, &self.pixelhop) {
            (Some(hops), _) => Table::Features(hops.transform(&images)?),
            (_, Some(hops)) if self.lags.is_empty() => Table::Features(hops.transform(&images)?),
            (_, Some(hops)) => {
                let features = hops.transform(&images)?;
                let parts = by_hop(hops, &features)
                    .zip(&self.lags)
                    .map(|(part, lag)| lag.transform(&part));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                let rows = (0..images.len())
                    .flat_map(|row| parts.iter().flat_map(move |part| part.row(row)));
                Table::Features(Features::new(
                    parts.iter().map(Features::columns).sum(),
                    rows.copied().collect(),
                )?)
            }
            _ => Table::Images(images),
        })
    }

    /// Starts an ONNX graph, and gives the classifier's input. The graph takes images that are resized already.
    pub fn export(&self) -> (Graph, Value) {
        let square = |side| Shape {
            height: side,
            width: side,
            ..self.input
        };
        let input = self.resize.map_or(self.input, square);
        let (mut graph, mut rows) = Graph::new(input);
        if let Some(side) = self.pad {
            let maps = graph.maps_of(rows, input);
            let maps = graph.centre(maps, input, square(side));
            rows = graph.rows_of(maps);
        }
        if let Some(hops) = &self.hops {
            rows = hops.export(&mut graph, rows);
        }
        if let Some(hops) = &self.pixelhop {
            let mut parts = hops.export(&mut graph, rows);
            parts
                .iter_mut()
                .zip(&self.lags)
                .for_each(|(part, lag)| *part = lag.export(&mut graph, *part));
            rows = graph.join(&parts);
        }
        if let Some(wide) = &self.wide {
            rows = wide.export(&mut graph, rows);
        }
        (graph, rows)
    }

    /// Whether its output is still images.
    pub fn gives_images(&self) -> bool {
        self.input.pixels() > 1
            && self.hops.is_none()
            && self.pixelhop.is_none()
            && self.wide.is_none()
    }

    pub fn cost(&self) -> Cost {
        let hops = self.hops.iter().map(PixelHopPlusPlus::cost);
        hops.chain(self.pixelhop.iter().map(PixelHop::cost))
            .chain(self.lags.iter().map(Lag::cost))
            .chain(self.wide.iter().map(WideHop::cost))
            .sum()
    }
}

/// Each hop's columns.
fn by_hop(hops: &PixelHop, features: &Features) -> impl Iterator<Item = Features> {
    hops.groups().into_iter().scan(0, |end, columns| {
        *end += columns;
        Some(features.pick(&Vec::from_iter(*end - columns..*end)))
    })
}

/// The error for a table that is given to steps for images.
pub(super) fn needs_images() -> Error {
    Error::invalid(
        "the input of a front end that resizes, pads, augments or has hops",
        "images",
        "features",
    )
}
