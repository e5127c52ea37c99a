//! From images to what a classifier reads: padding, PixelHop++ and DFT selection.

use serde::{Deserialize, Serialize};

use crate::cost::Cost;
use crate::data::{Augmentation, Features, Images, Inputs, Labels, Shape};
use crate::dft::DftParams;
use crate::error::{Result, ensure, ensure_equal, ensure_some};
use crate::progress::Progress;
use crate::saab::{PixelHopPlusPlus, PixelHopPlusPlusParams};

/// The steps before a classifier. The default passes the images on as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FrontEndParams {
    /// Centres each image on a black square of this side.
    pub pad: Option<usize>,
    /// Turns images into features.
    pub hops: Option<PixelHopPlusPlusParams>,
    /// Keeps the most discriminant of those features.
    pub dft: Option<DftParams>,
    /// Augmented copies of the training images that the classifier sees beside them.
    pub copies: usize,
    /// How those copies differ. With `flip`, the first, third and so on are mirrored.
    pub augment: Augmentation,
}

/// All that a [`Prepared`] depends on, apart from the data. Its JSON serves as a cache key.
#[derive(Clone, Debug, Serialize)]
pub struct Preparation {
    pub(super) front: FrontEndParams,
    pub(super) validation: f32,
    pub(super) seed: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FrontEnd {
    input: Shape,
    pad: Option<usize>,
    /// Pruned to the selected features.
    pub hops: Option<PixelHopPlusPlus>,
}

/// What a front end gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Output {
    Images(Images),
    Features(Features),
}

/// A fitted front end with its output on the training images. Several classifiers can share it,
/// and [`save`](crate::save) can store it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub(super) front: FrontEnd,
    /// The training images, their copies, and last the validation images.
    pub(super) output: Output,
    pub(super) labels: Labels,
    held_out: usize,
}

impl Preparation {
    /// The validation images are set aside first, so that no fit and no copy comes from them.
    pub(super) fn run(
        &self,
        images: &Images,
        labels: &Labels,
        progress: &Progress,
    ) -> Result<Prepared> {
        let FrontEndParams {
            pad,
            ref hops,
            ref dft,
            copies,
            augment,
        } = self.front;
        ensure_equal("number of labels", images.len(), labels.len())?;
        ensure_some("number of training images", images.len())?;
        ensure(
            dft.is_none() || hops.is_some(),
            "dft",
            "hops to select from",
            "none",
        )?;
        ensure(
            copies > 0 || augment.is_none(),
            "copies, since the front end augments",
            "at least 1",
            copies,
        )?;
        ensure(
            copies == 0 || !augment.is_none(),
            "the front end's augment, since it makes copies",
            "a shift or a flip",
            "neither",
        )?;
        let (kept, held_out) = labels.hold_out(self.validation, self.seed)?;
        let mut front = FrontEnd {
            input: images.shape(),
            pad,
            hops: None,
        };
        let (train, validation) = (
            front.padded(images.select(&kept)?)?,
            front.padded(images.select(&held_out)?)?,
        );
        front.hops = hops
            .clone()
            .map(|hops| hops.progress(progress.clone()).fit(&train))
            .transpose()?;
        if let Some((hops, dft)) = front.hops.as_mut().zip(dft.as_ref()) {
            let dft = dft.fit(&hops.transform(&train)?, &labels.select(&kept)?)?;
            *hops = hops.keep(dft.selected())?;
        }
        let mut pixels = train.pixels().to_vec();
        for copy in 1..=copies {
            pixels.extend(train.augmented(augment, copy, self.seed)?.pixels());
        }
        pixels.extend(validation.pixels());
        let output = front.features(Images::new(train.shape(), pixels)?)?;
        let labels = labels.select(&[kept.repeat(copies + 1), held_out].concat())?;
        Ok(Prepared {
            front,
            output,
            labels,
            held_out: validation.len(),
        })
    }
}

impl FrontEnd {
    pub fn transform(&self, images: &Images) -> Result<Output> {
        ensure_equal("size of an image", self.input, images.shape())?;
        self.features(self.padded(images.clone())?)
    }

    fn padded(&self, images: Images) -> Result<Images> {
        if let Some(side) = self.pad {
            images.padded(side)
        } else {
            Ok(images)
        }
    }

    fn features(&self, images: Images) -> Result<Output> {
        match &self.hops {
            Some(hops) => hops.transform(&images).map(Output::Features),
            None => Ok(Output::Images(images)),
        }
    }

    pub fn cost(&self) -> Cost {
        self.hops
            .as_ref()
            .map(PixelHopPlusPlus::cost)
            .unwrap_or_default()
    }
}

impl Output {
    pub fn inputs(&self) -> Inputs<'_> {
        match self {
            Self::Images(images) => images.into(),
            Self::Features(features) => features.into(),
        }
    }

    pub fn features(&self) -> Result<&Features> {
        match self {
            Self::Features(features) => Ok(features),
            Self::Images(_) => Err(crate::Error::invalid(
                "the input of boosted trees",
                "features, from hops",
                "images",
            )),
        }
    }
}

impl Prepared {
    /// The (training, validation) rows of the output.
    pub(super) fn rows(&self) -> (Vec<usize>, Vec<usize>) {
        (0..self.labels.len()).partition(|row| row + self.held_out < self.labels.len())
    }
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Prepared({:?}, {} held out)", self.output, self.held_out)
    }
}
