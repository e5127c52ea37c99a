//! Labelled images, and the standard data sets.

use data_fetch::{Part, Store};

use super::{Images, Labels, Shape};
use crate::error::{Result, ensure_equal};

/// Images with one label each.
///
/// ```
/// # use sublearn::*;
/// let train: Split = Dataset::sample()?.train;
/// assert_eq!(train.select(&[0, 1])?.labels.len(), 2);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Split {
    pub images: Images,
    pub labels: Labels,
}

impl Split {
    /// Fails unless there are as many labels as images.
    pub fn new(images: Images, labels: Labels) -> Result<Self> {
        ensure_equal("number of labels", images.len(), labels.len())?;
        Ok(Self { images, labels })
    }

    /// One part of a standard data set. It does not load the other part.
    pub fn load(store: &Store, name: &str, part: Part) -> Result<Self> {
        let samples = store.load(name, part)?;
        let [height, width, channels] = samples.shape;
        let images = Images::new(Shape::new(height, width, channels), samples.pixels)?;
        Self::new(images, Labels::new(samples.labels, samples.classes)?)
    }

    /// The listed samples, in that order.
    pub fn select(&self, samples: &[usize]) -> Result<Self> {
        Self::new(self.images.select(samples)?, self.labels.select(samples)?)
    }
}

/// A data set's training and test parts.
///
/// ```
/// let fashion = sublearn::Dataset::sample()?;
/// let (kept, held_out) = fashion.train.labels.hold_out(0.1, 0)?;
/// assert_eq!(fashion.train.select(&kept)?.images.len(), 2700);
/// assert_eq!(fashion.train.select(&held_out)?.images.len(), 300);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Dataset {
    pub name: String,
    pub train: Split,
    pub test: Split,
}

impl Dataset {
    /// Loads `mnist`, `fashion-mnist`, `cifar10`, `cifar100`, `stl10` or `tiny-imagenet`.
    ///
    /// The files are kept in `SUBLEARN_DATA`, or else in the user's cache folder. The first use
    /// downloads them, and every use verifies them.
    pub fn load(name: &str) -> Result<Self> {
        Self::load_from(&Store::locate()?, name)
    }

    /// Like [`Self::load`], with a choice of folder, mirror and progress reports.
    pub fn load_from(store: &Store, name: &str) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            train: Split::load(store, name, Part::Train)?,
            test: Split::load(store, name, Part::Test)?,
        })
    }
}
