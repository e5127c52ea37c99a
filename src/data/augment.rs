//! Shifted, mirrored and padded copies of images.

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::{Images, Shape};
use crate::error::{Result, ensure};
use crate::random::{Generator, generator};

/// Random changes that keep an image's class. The default changes nothing.
///
/// ```
/// # use sublearn::*;
/// let images = Images::new(Shape::new(1, 3, 1), vec![1, 2, 3])?;
/// let mirror = Augmentation { flip: true, ..Default::default() };
/// assert_eq!(images.augmented(mirror, 1, 0)?.pixels(), [3, 2, 1]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// Moves the image by up to this many pixels along each axis, over a black background.
    pub shift: usize,
    /// Mirrors half of the images from left to right.
    pub flip: bool,
    /// Then applies two random operations of RandAugment, and covers a square with grey.
    pub strong: bool,
}

impl Augmentation {
    pub(crate) fn is_none(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn check(self, shape: Shape) -> Result<()> {
        let side = shape.height.min(shape.width);
        ensure(
            self.shift < side,
            "shift",
            format_args!("under the images' side of {side}"),
            self.shift,
        )
    }

    /// A view for each of `count` images, or none if nothing changes.
    pub(crate) fn views(self, count: usize, generator: &mut Generator) -> Vec<View> {
        (0..if self.is_none() { 0 } else { count })
            .map(|_| self.draw(generator))
            .collect()
    }

    pub(crate) fn draw(self, generator: &mut Generator) -> View {
        let mut shift =
            || generator.random_range(-(self.shift as i64)..=self.shift as i64) as isize;
        View {
            down: shift(),
            right: shift(),
            flip: self.flip && generator.random(),
            distortion: self.strong.then(|| generator.random()),
        }
    }
}

/// One way to look at an image: moved, and then perhaps mirrored.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct View {
    down: isize,
    right: isize,
    flip: bool,
    /// The seed of a strong distortion, which only [`Self::render`] applies.
    pub distortion: Option<u64>,
}

impl View {
    /// The row of the image that shows in a row of the view.
    pub fn row(self, row: usize, shape: Shape) -> Option<usize> {
        row.checked_add_signed(-self.down)
            .filter(|&row| row < shape.height)
    }

    pub fn column(self, column: usize, shape: Shape) -> Option<usize> {
        let column = if self.flip {
            shape.width - 1 - column
        } else {
            column
        };
        column
            .checked_add_signed(-self.right)
            .filter(|&column| column < shape.width)
    }

    pub fn render(self, image: &[u8], shape: Shape, to: &mut [u8]) {
        let line = shape.width * shape.channels;
        let moved = self.right.unsigned_abs() * shape.channels;
        let (from_left, to_left) = if self.right < 0 {
            (moved, 0)
        } else {
            (0, moved)
        };
        to.fill(0);
        for (row, to) in to.chunks_mut(line).enumerate() {
            let Some(row) = self.row(row, shape) else {
                continue;
            };
            to[to_left..][..line - moved]
                .copy_from_slice(&image[row * line + from_left..][..line - moved]);
            if self.flip {
                to.reverse();
                if shape.channels > 1 {
                    to.chunks_mut(shape.channels).for_each(<[u8]>::reverse);
                }
            }
        }
        if let Some(seed) = self.distortion {
            super::strong::distort(to, shape, &mut Generator::seed_from_u64(seed));
        }
    }
}

impl Images {
    /// The images centred on a black square. Images of that size already are unchanged.
    pub fn padded(&self, side: usize) -> Result<Self> {
        let shape = self.shape();
        let fits = shape.height.max(shape.width) <= side && side <= 4096;
        ensure(
            fits,
            format_args!("the side to pad {shape} images to"),
            "at least their own and at most 4096",
            side,
        )?;
        let padded = Shape::new(side, side, shape.channels);
        let line = shape.width * shape.channels;
        let corner = ((side - shape.height) / 2 * side + (side - shape.width) / 2) * shape.channels;
        let mut pixels = vec![0; self.len() * padded.size()];
        for (to, from) in pixels
            .chunks_mut(padded.size())
            .zip(self.pixels().chunks(shape.size()))
        {
            for (to, from) in to[corner..]
                .chunks_mut(side * shape.channels)
                .zip(from.chunks(line))
            {
                to[..line].copy_from_slice(from);
            }
        }
        Self::new(padded, pixels)
    }

    /// The `copy`th augmented copy of the images, counting from 1. With `flip`, odd copies are
    /// mirrored and even ones are not, so that a few copies cover both evenly.
    pub fn augmented(&self, augment: Augmentation, copy: usize, seed: u64) -> Result<Self> {
        let shape = self.shape();
        augment.check(shape)?;
        let mut generator = generator(seed, "augmented copy", copy);
        let mut pixels = vec![0; self.pixels().len()];
        for (to, from) in pixels
            .chunks_mut(shape.size())
            .zip(self.pixels().chunks(shape.size()))
        {
            View {
                flip: augment.flip && copy % 2 == 1,
                ..augment.draw(&mut generator)
            }
            .render(from, shape, to);
        }
        Self::new(shape, pixels)
    }
}
