//! A set of 8-bit images of one size.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Features, ensure_whole, gather};
use crate::error::Result;

/// The size of one image or feature map. Values are stored row by row, channels last.
///
/// ```
/// # use sublearn::*;
/// assert_eq!(Shape::new(32, 32, 3).size(), 3072);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Shape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Shape {
    /// A map of `height` × `width` pixels with `channels` values each.
    pub const fn new(height: usize, width: usize, channels: usize) -> Self {
        Self {
            height,
            width,
            channels,
        }
    }

    /// A plain vector, as a map of one pixel.
    pub const fn flat(channels: usize) -> Self {
        Self::new(1, 1, channels)
    }

    /// Height × width.
    pub const fn pixels(self) -> usize {
        self.height * self.width
    }

    /// Height × width × channels.
    pub const fn size(self) -> usize {
        self.pixels() * self.channels
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}×{}×{}", self.height, self.width, self.channels)
    }
}

/// 8-bit images of one [`Shape`].
///
/// ```
/// # use sublearn::*;
/// let images = Images::new(Shape::new(2, 2, 1), vec![0; 12])?;
/// assert_eq!((images.len(), images.padded(4)?.shape().height), (3, 4));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    shape: Shape,
    #[serde(with = "crate::store::bytes")]
    pixels: Vec<u8>,
}

impl Images {
    /// Takes `pixels` as `[image, row, column, channel]`.
    pub fn new(shape: Shape, pixels: Vec<u8>) -> Result<Self> {
        ensure_whole("number of pixel values", pixels.len(), shape.size())?;
        Ok(Self { shape, pixels })
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.pixels.len() / self.shape.size()
    }

    /// Whether there are no images.
    pub fn is_empty(&self) -> bool {
        self.pixels.is_empty()
    }

    /// The size of each image.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// All values, as `[image, row, column, channel]`.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// One row for each image: its values, scaled to `[0, 1]`.
    pub fn to_features(&self) -> Features {
        Features::from_finite(
            self.shape.size(),
            self.pixels
                .iter()
                .map(|&value| f32::from(value) / 255.0)
                .collect(),
        )
    }

    /// At most `count` of the images, evenly spaced.
    pub fn spaced(&self, count: usize) -> Result<Self> {
        self.select(&super::spaced(self.len(), count))
    }

    /// The listed images, in that order.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        Self::new(
            self.shape,
            gather(&self.pixels, self.shape.size(), indices)?,
        )
    }
}

impl fmt::Debug for Images {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Images({} of {})", self.len(), self.shape)
    }
}
