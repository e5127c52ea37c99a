//! Image files of any size and kind, brought to one size.

use std::path::{Path, PathBuf};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use rayon::prelude::*;

use super::{Parsed, Reader, at, count_values};
use crate::data::{Images, Shape};
use crate::error::Result;

/// The most pixels in one file.
const MAX_PIXELS: u64 = 1 << 28;

pub(super) fn is_image(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// A file's decoder, whatever its extension claims, with the turn that makes it upright.
fn open(path: &Path) -> Parsed<(impl ImageDecoder, Orientation)> {
    let mut reader = ImageReader::open(path)?.with_guessed_format()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(8 * MAX_PIXELS);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let ((width, height), orientation) = (decoder.dimensions(), decoder.orientation()?);
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(
            format!("it has {width}×{height} pixels, and the limit is {MAX_PIXELS}").into(),
        );
    }
    Ok((decoder, orientation))
}

/// A file's upright size in colour, from its header.
fn size(path: &Path) -> Parsed<Shape> {
    use Orientation::*;
    let (decoder, orientation) = open(path)?;
    let (width, height) = decoder.dimensions();
    let is_turned = matches!(
        orientation,
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH
    );
    let (width, height) = if is_turned {
        (height, width)
    } else {
        (width, height)
    };
    Ok(Shape::new(height as usize, width as usize, 3))
}

/// A file in 8-bit colour, over white, at the size of `shape`.
fn decode(path: &Path, shape: Shape) -> Parsed<Vec<u8>> {
    let (decoder, orientation) = open(path)?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let own = Shape::new(image.height() as usize, image.width() as usize, 3);
    let pixels = if image.color().has_alpha() {
        let over_white = |value: u8, alpha: u8| {
            255 - ((u32::from(255 - value) * u32::from(alpha) + 127) / 255) as u8
        };
        image
            .into_rgba8()
            .pixels()
            .flat_map(|pixel| [0, 1, 2].map(|channel| over_white(pixel[channel], pixel[3])))
            .collect()
    } else {
        image.into_rgb8().into_raw()
    };
    Ok(Images::new(own, pixels)?
        .stretched(shape.height, shape.width)?
        .pixels()
        .into())
}

pub(super) fn read(reader: &Reader, files: &[PathBuf]) -> Parsed<Images> {
    let shape = match wanted(reader)? {
        Some(shape) => shape,
        None => common_size(
            reader,
            &files
                .par_iter()
                .map(|path| at(path, size(path)))
                .collect::<Result<Vec<_>>>()?,
        ),
    };
    count_values(&[files.len(), shape.pixels(), 3])?;
    let pixels = files
        .par_iter()
        .map(|path| at(path, decode(path, shape)))
        .collect::<Result<Vec<_>>>()?
        .concat();
    conform(
        reader,
        Images::new(
            Shape {
                channels: 3,
                ..shape
            },
            pixels,
        )?,
    )
}

/// The shape that the reader asks for, if any.
fn wanted(reader: &Reader) -> Parsed<Option<Shape>> {
    match reader.like {
        Some((shape, _)) if shape.pixels() == 1 => {
            Err("it holds images, where a table is needed".into())
        }
        Some((shape, _)) => Ok(Some(shape)),
        None => Ok(None),
    }
}

fn common_size(reader: &Reader, sizes: &[Shape]) -> Shape {
    match sizes {
        [first, ..]
            if sizes.iter().all(|size| size == first)
                && first.height.max(first.width) <= reader.side =>
        {
            *first
        }
        _ => Shape::new(reader.side, reader.side, 3),
    }
}

/// The images at the size that the reader asks for. Left to choose, it makes colourless images grey.
pub(super) fn conform(reader: &Reader, images: Images) -> Parsed<Images> {
    let own = images.shape();
    let is_grey = || {
        own.channels == 3
            && images
                .pixels()
                .chunks(3)
                .all(|pixel| pixel[0] == pixel[1] && pixel[1] == pixel[2])
    };
    let shape = wanted(reader)?.unwrap_or_else(|| Shape {
        channels: if is_grey() { 1 } else { own.channels },
        ..common_size(reader, &[own])
    });
    let images = images.stretched(shape.height, shape.width)?;
    let luma = |pixel: &[u8]| {
        ((299 * u32::from(pixel[0]) + 587 * u32::from(pixel[1]) + 114 * u32::from(pixel[2]) + 500)
            / 1000) as u8
    };
    Ok(match (own.channels, shape.channels) {
        (3, 1) => Images::new(shape, images.pixels().chunks(3).map(luma).collect())?,
        (1, 3) => Images::new(
            shape,
            images.pixels().iter().flat_map(|&grey| [grey; 3]).collect(),
        )?,
        _ => images,
    })
}
