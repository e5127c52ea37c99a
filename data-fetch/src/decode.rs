//! The data sets' file formats.

use std::collections::BTreeMap;
use std::fmt;

use image::ImageFormat;
use rayon::prelude::*;

use crate::bundle;
use crate::catalogue::{DataSet, Format, Part};

/// One part of a data set, in memory.
#[derive(Clone, PartialEq, Eq)]
pub struct Samples {
    /// Height, width and channels of each image.
    pub shape: [usize; 3],
    /// The values, as `[image, row, column, channel]`.
    pub pixels: Vec<u8>,
    /// Each image's class, as an index into `classes`.
    pub labels: Vec<u32>,
    /// The names of the classes.
    pub classes: Vec<String>,
}

impl fmt::Debug for Samples {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Samples({} of {:?})", self.labels.len(), self.shape)
    }
}

type Shape = [usize; 3];
/// Pixels and labels, or what is wrong with the files.
type Decoded = Result<(Vec<u8>, Vec<u32>), String>;

/// Decodes the members of one part, given in the catalogue's order.
pub(crate) fn decode(set: &DataSet, part: Part, files: &[Vec<u8>]) -> Result<Samples, String> {
    let shape = set.shape;
    let (pixels, labels) = match (set.format, files) {
        (Format::Idx, [images, labels]) => idx(shape, images, labels),
        (Format::Cifar10, batches) => cifar(shape, 1, batches),
        (Format::Cifar100, batches) => cifar(shape, 2, batches),
        (Format::Stl, [images, labels]) => stl(shape, images, labels),
        (Format::TinyImagenet, [ids, images]) => tiny_imagenet(shape, ids, images, None),
        (Format::TinyImagenet, [ids, images, table]) => {
            tiny_imagenet(shape, ids, images, Some(table))
        }
        _ => Err(format!(
            "its format does not have {} files to a part",
            files.len()
        )),
    }?;
    let count = set.samples(part);
    if labels.len() != count || pixels.len() != count * size(shape) {
        let (labels, values) = (labels.len(), pixels.len());
        return Err(format!(
            "expected {count} images of {shape:?}, found {labels} labels and {values} values"
        ));
    }
    if let Some(label) = labels
        .iter()
        .find(|&&label| label as usize >= set.classes.len())
    {
        return Err(format!(
            "it has {} classes but a label {label}",
            set.classes.len()
        ));
    }
    Ok(Samples {
        shape,
        pixels,
        labels,
        classes: set.classes.clone(),
    })
}

fn size(shape: Shape) -> usize {
    shape.iter().product()
}

/// MNIST's format: big-endian headers, then row-major bytes.
fn idx([height, width, _]: Shape, images: &[u8], labels: &[u8]) -> Decoded {
    let header = |fields: &[usize]| -> Vec<u8> {
        fields
            .iter()
            .flat_map(|&field| (field as u32).to_be_bytes())
            .collect()
    };
    let count = labels.len().saturating_sub(8);
    let labels = labels
        .strip_prefix(&header(&[2049, count])[..])
        .ok_or("its labels are not an IDX file")?;
    let pixels = images
        .strip_prefix(&header(&[2051, count, height, width])[..])
        .ok_or(format!(
            "its images are not an IDX file of {count} × {height} × {width}"
        ))?;
    Ok((
        pixels.to_vec(),
        labels.iter().map(|&label| label.into()).collect(),
    ))
}

/// Records of label bytes, of which the last is the finest, and row-major colour planes.
fn cifar(shape: Shape, label_bytes: usize, batches: &[Vec<u8>]) -> Decoded {
    let (mut pixels, mut labels) = (Vec::new(), Vec::new());
    for record in batches
        .iter()
        .flat_map(|batch| batch.chunks_exact(label_bytes + size(shape)))
    {
        labels.push(record[label_bytes - 1].into());
        interleave(
            shape,
            &record[label_bytes..],
            |row, column| row * shape[1] + column,
            &mut pixels,
        );
    }
    Ok((pixels, labels))
}

/// Column-major colour planes, and labels that count from 1.
fn stl(shape: Shape, images: &[u8], labels: &[u8]) -> Decoded {
    let mut pixels = Vec::with_capacity(images.len());
    for planes in images.chunks_exact(size(shape)) {
        interleave(
            shape,
            planes,
            |row, column| column * shape[0] + row,
            &mut pixels,
        );
    }
    let labels: Option<_> = labels
        .iter()
        .map(|&label| u32::from(label).checked_sub(1))
        .collect();
    Ok((
        pixels,
        labels.ok_or("it has a label 0, and this format counts from 1")?,
    ))
}

/// Appends an image, channels last. `offset` finds a row and column in one of its planes.
fn interleave(
    shape: Shape,
    planes: &[u8],
    offset: impl Fn(usize, usize) -> usize,
    out: &mut Vec<u8>,
) {
    let [height, width, channels] = shape;
    let start = out.len();
    out.resize(start + planes.len(), 0);
    for (channel, plane) in planes.chunks_exact(height * width).enumerate() {
        for (row, values) in out[start..].chunks_exact_mut(width * channels).enumerate() {
            for (column, pixel) in values.chunks_exact_mut(channels).enumerate() {
                pixel[channel] = plane[offset(row, column)];
            }
        }
    }
}

/// JPEG files whose classes are WordNet ids, numbered in sorted order in both parts. A training
/// image's id starts its name, and a validation image's id is in a table.
fn tiny_imagenet(shape: Shape, ids: &[u8], images: &[u8], table: Option<&[u8]>) -> Decoded {
    let text =
        |bytes| str::from_utf8(bytes).map_err(|cause| format!("a list is not text: {cause}"));
    let mut ids: Vec<&str> = text(ids)?.split_whitespace().collect();
    ids.sort_unstable();
    let images = bundle::decode(images).ok_or("its images are not a bundle")?;
    let rows: Vec<(&str, &str)> = match table {
        Some(table) => text(table)?
            .lines()
            .map(annotation)
            .collect::<Result<_, _>>()?,
        None => images
            .keys()
            .map(|&name| (name, name.split_once('_').map_or(name, |(id, _)| id)))
            .collect(),
    };
    let label = |(name, id): &(&str, &str)| match ids.binary_search(id) {
        Ok(label) => Ok(label as u32),
        Err(_) => Err(format!("{name} has the unknown class {id:?}")),
    };
    let labels = rows.iter().map(label).collect::<Result<_, _>>()?;
    let mut pixels = vec![0; rows.len() * size(shape)];
    pixels
        .par_chunks_mut(size(shape))
        .zip(&rows)
        .try_for_each(|(out, (name, _))| {
            jpeg(shape, &images, name, out).map_err(|cause| format!("{name}: {cause}"))
        })?;
    Ok((pixels, labels))
}

/// The file and class in a line of `val_annotations.txt`.
fn annotation(line: &str) -> Result<(&str, &str), String> {
    let mut fields = line.split('\t');
    (fields.next().zip(fields.next())).ok_or_else(|| format!("the annotation {line:?} has no tab"))
}

/// Grey images become three equal channels.
fn jpeg(
    shape: Shape,
    images: &BTreeMap<&str, &[u8]>,
    name: &str,
    out: &mut [u8],
) -> Result<(), String> {
    let file = images.get(name).ok_or("there is no such image")?;
    let image = image::load_from_memory_with_format(file, ImageFormat::Jpeg);
    let image = image.map_err(|cause| cause.to_string())?.into_rgb8();
    let found = [image.height() as usize, image.width() as usize, 3];
    if found != shape {
        return Err(format!("expected the shape {shape:?}, found {found:?}"));
    }
    out.copy_from_slice(&image);
    Ok(())
}
