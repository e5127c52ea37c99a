//! Images at another size.

use image::imageops::{FilterType, resize};
use image::{ImageBuffer, Luma, Pixel, Rgb};
use rayon::prelude::*;

use super::{Images, Shape};
use crate::error::{Result, ensure_within};

impl Images {
    /// The images stretched to a square, with a triangle filter that widens when they shrink.
    pub fn resized(&self, side: usize) -> Result<Self> {
        ensure_within("the side to resize to", side, 1..=4096)?;
        self.stretched(side, side)
    }

    pub(crate) fn stretched(&self, height: usize, width: usize) -> Result<Self> {
        let from = self.shape();
        let to = Shape::new(height, width, self.shape().channels);
        if from == to {
            return Ok(self.clone());
        }
        let mut pixels = vec![0; self.len() * to.size()];
        let images = pixels
            .par_chunks_mut(to.size())
            .zip(self.pixels().par_chunks(from.size()));
        images.for_each(|(resized, image)| {
            // Three channels together take no longer than one alone.
            if from.channels == 3 {
                return resized.copy_from_slice(&stretch::<Rgb<u8>>(image, from, to));
            }
            for channel in 0..from.channels {
                let plane = Vec::from_iter(image[channel..].iter().step_by(from.channels).copied());
                let targets = resized[channel..].iter_mut().step_by(to.channels);
                for (target, value) in targets.zip(stretch::<Luma<u8>>(&plane, from, to)) {
                    *target = value;
                }
            }
        });
        Self::new(to, pixels)
    }
}

fn stretch<P: Pixel<Subpixel = u8> + 'static>(image: &[u8], from: Shape, to: Shape) -> Vec<u8> {
    let image = ImageBuffer::<P, _>::from_raw(from.width as u32, from.height as u32, image)
        .expect("the image has that shape");
    resize(
        &image,
        to.width as u32,
        to.height as u32,
        FilterType::Triangle,
    )
    .into_raw()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_resized_as_it_would_be_alone() -> Result<()> {
        let pixels = Vec::from_iter((0..13 * 7 * 3u32).map(|at| (at * at % 251) as u8));
        let green = |pixels: &[u8]| Vec::from_iter(pixels[1..].iter().step_by(3).copied());
        let alone = Images::new(Shape::new(13, 7, 1), green(&pixels))?.resized(9)?;
        let all = Images::new(Shape::new(13, 7, 3), pixels)?.resized(9)?;
        assert_eq!(green(all.pixels()), alone.pixels());
        Ok(())
    }
}
