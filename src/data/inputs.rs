//! What classifiers take: images or features.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Features, Images, Shape};
use crate::error::{Result, ensure_equal, ensure_some};

/// Images or features. `&images` and `&features` convert to it.
///
/// ```
/// # use sublearn::*;
/// let table = Features::new(2, vec![0.0; 6])?;
/// assert_eq!(Inputs::from(&table).shape(), Shape::flat(2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Inputs<'a> {
    Images(&'a Images),
    Features(&'a Features),
}

/// Images or features that are owned, as a file or a front end gives them.
///
/// ```
/// # use sublearn::*;
/// let table = Table::Images(Images::new(Shape::new(1, 2, 1), vec![0, 255])?);
/// assert_eq!(table.features().values(), [0.0, 1.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Table {
    Images(Images),
    Features(Features),
}

impl Table {
    /// The samples, borrowed.
    pub fn inputs(&self) -> Inputs<'_> {
        match self {
            Self::Images(images) => images.into(),
            Self::Features(features) => features.into(),
        }
    }

    /// The features, or the images' pixel values.
    pub fn features(&self) -> Cow<'_, Features> {
        match self {
            Self::Images(images) => Cow::Owned(images.to_features()),
            Self::Features(features) => Cow::Borrowed(features),
        }
    }
}

impl<'a> Inputs<'a> {
    /// The listed samples, in that order.
    pub fn select(self, samples: &[usize]) -> Result<Table> {
        match self {
            Self::Images(images) => images.select(samples).map(Table::Images),
            Self::Features(features) => features.select(samples).map(Table::Features),
        }
    }

    /// Whether there are no samples.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The number of samples.
    pub fn len(self) -> usize {
        match self {
            Self::Images(images) => images.len(),
            Self::Features(features) => features.rows(),
        }
    }

    /// All values as they lie in memory, sample after sample.
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Images(images) => images.pixels(),
            Self::Features(features) => bytemuck::cast_slice(features.values()),
        }
    }

    /// `0..len`.
    pub(crate) fn rows(self) -> Vec<usize> {
        (0..self.len()).collect()
    }

    /// Fails unless there are samples, and as many labels.
    pub(crate) fn check_labelled(self, labels: usize) -> Result<()> {
        ensure_equal("number of labels", self.len(), labels)?;
        ensure_some("number of training samples", self.len())
    }

    /// The size of a sample. A row of features counts as one pixel.
    pub fn shape(self) -> Shape {
        match self {
            Self::Images(images) => images.shape(),
            Self::Features(features) => Shape::flat(features.columns()),
        }
    }
}

impl<'a> From<&'a Images> for Inputs<'a> {
    fn from(images: &'a Images) -> Self {
        Self::Images(images)
    }
}

impl<'a> From<&'a Features> for Inputs<'a> {
    fn from(features: &'a Features) -> Self {
        Self::Features(features)
    }
}
