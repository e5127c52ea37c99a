//! What classifiers take: images or features.

use super::{Features, Images, Shape};

/// Images or features. `&images` and `&features` convert to it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Inputs<'a> {
    Images(&'a Images),
    Features(&'a Features),
}

impl Inputs<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Images(images) => images.len(),
            Self::Features(features) => features.rows(),
        }
    }

    /// A row of features counts as one pixel.
    pub(crate) fn shape(self) -> Shape {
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
