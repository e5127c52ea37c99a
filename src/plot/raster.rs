//! Images with captions.

use image::ImageEncoder;
use image::codecs::png::PngEncoder;
use plotters::style::text_anchor::HPos;
use serde::{Deserialize, Serialize};

use super::Figure;
use super::style::{self, INK, MARGIN, TITLE, WIDTH, font, shortened};
use crate::data::{Images, Shape};
use crate::error::{Error, Result, ensure, ensure_some};

const GAP: i32 = 8;
const LINE: i32 = 13;
const TYPE: f64 = 11.0;

/// A grid of images, each with a caption of any number of lines.
///
/// ```
/// let images = sublearn::Dataset::sample()?.test.images.select(&[0, 1])?;
/// let figure = sublearn::Gallery { images, captions: vec!["one".into(), "two\nlines".into()] }.plot("Two")?;
/// assert_eq!(figure.svg().matches("<image").count(), 2);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gallery {
    /// Of three channels all show, and of any other number the first.
    pub images: Images,
    /// Images beyond the captions have none.
    pub captions: Vec<String>,
}

impl Gallery {
    /// Draws the grid. It takes up to 200 images.
    pub fn plot(&self, title: &str) -> Result<Figure> {
        let (shape, count) = (self.images.shape(), self.images.len());
        ensure_some("images to draw", count)?;
        ensure(count <= 200, "images to draw", "at most 200", count)?;
        let longest = self
            .captions
            .iter()
            .flat_map(|caption| caption.lines())
            .map(|line| style::text_width(line, TYPE))
            .max()
            .unwrap_or(0);
        let side = if count > 3 { 64 } else { 136 };
        let lines = self
            .captions
            .iter()
            .map(|caption| caption.lines().count())
            .max()
            .unwrap_or(0) as i32;
        let pitch = longest.clamp(side, 136) + GAP;
        let drop = side + lines * LINE + GAP + 2;
        let columns = (800 / pitch).min(count as i32);
        let corner = |index: usize| {
            (
                MARGIN + index as i32 % columns * pitch,
                TITLE + index as i32 / columns * drop,
            )
        };
        let figure = Figure::draw(
            (
                WIDTH.max(2 * MARGIN + columns * pitch - GAP),
                corner(count - 1).1 + drop + 2,
            ),
            |canvas| {
                style::title(canvas, title)?;
                for (index, caption) in self.captions.iter().take(count).enumerate() {
                    let (x, y) = corner(index);
                    for (line, text) in (0..).zip(caption.lines()) {
                        style::write(
                            canvas,
                            &shortened(text, pitch - GAP, TYPE),
                            font(TYPE, INK),
                            HPos::Left,
                            (x, y + side + 9 + line * LINE),
                        )?;
                    }
                }
                Ok(())
            },
        )?;
        let scaled =
            |len: usize| (side as usize * len / shape.height.max(shape.width)).max(1) as i32;
        let mut images = self.images.pixels().chunks(shape.size()).enumerate();
        images.try_fold(figure, |figure, (index, image)| {
            Ok(figure.under(&element(
                image,
                shape,
                corner(index),
                (scaled(shape.width), scaled(shape.height)),
            )?))
        })
    }
}

/// An SVG element that shows one image with sharp pixels.
pub(super) fn element(
    image: &[u8],
    shape: Shape,
    (x, y): (i32, i32),
    (width, height): (i32, i32),
) -> Result<String> {
    let colours = image
        .chunks(shape.channels)
        .flat_map(|pixel| <[u8; 3]>::try_from(pixel).unwrap_or([pixel[0]; 3]));
    let mut png = vec![];
    let written = PngEncoder::new(&mut png).write_image(
        &Vec::from_iter(colours),
        shape.width as u32,
        shape.height as u32,
        image::ExtendedColorType::Rgb8,
    );
    written.map_err(|cause| Error::failed("drawing an image", cause))?;
    let data = base64_simd::STANDARD.encode_to_string(png);
    Ok(format!(
        r#"<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio="none" style="image-rendering:pixelated" href="data:image/png;base64,{data}"/>"#
    ))
}
