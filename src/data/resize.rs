//! Images at another size.

use image::imageops::{FilterType, resize};
use image::{GrayImage, Luma};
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
        let (from, to) = (self.shape(), Shape::new(side, side, self.shape().channels));
        let mut pixels = vec![0; self.len() * to.size()];
        let images = pixels
            .par_chunks_mut(to.size())
            .zip(self.pixels().par_chunks(from.size()));
        images.for_each(|(resized, image)| {
            for channel in 0..from.channels {
                let value = |x: u32, y: u32| {
                    Luma([image[(y as usize * from.width + x as usize) * from.channels + channel]])
                };
                let plane = GrayImage::from_fn(from.width as u32, from.height as u32, value);
                let plane = resize(&plane, side as u32, side as u32, FilterType::Triangle);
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
