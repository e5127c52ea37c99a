//! Images at another size.

use image::GrayImage;
use image::imageops::{FilterType, resize};
use rayon::prelude::*;

use super::{Images, Shape};
use crate::error::{Result, ensure};

impl Images {
    /// The images stretched to a square, with a triangle filter that widens when they shrink.
    pub fn resized(&self, side: usize) -> Result<Self> {
        ensure(
            (1..=4096).contains(&side),
            "the side to resize to",
            "from 1 to 4096",
            side,
        )?;
        self.stretched(side, side)
    }

    pub(crate) fn stretched(&self, height: usize, width: usize) -> Result<Self> {
        let (from, to) = (
            self.shape(),
            Shape::new(height, width, self.shape().channels),
        );
        if from == to {
            return Ok(self.clone());
        }
        let mut pixels = vec![0; self.len() * to.size()];
        let images = pixels
            .par_chunks_mut(to.size())
            .zip(self.pixels().par_chunks(from.size()));
        images.for_each(|(resized, image)| {
            for channel in 0..from.channels {
                let plane = image[channel..]
                    .iter()
                    .step_by(from.channels)
                    .copied()
                    .collect();
                let plane = GrayImage::from_raw(from.width as u32, from.height as u32, plane)
                    .unwrap_or_default();
                let plane = resize(&plane, width as u32, height as u32, FilterType::Triangle);
                resized[channel..]
                    .iter_mut()
                    .step_by(to.channels)
                    .zip(plane.iter())
                    .for_each(|(to, from)| *to = *from);
            }
        });
        Self::new(to, pixels)
    }
}
