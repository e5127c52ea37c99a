//! From arrays to samples and labels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Collection, Parsed, Reader, at, classes, numbered, picture};
use crate::data::{Features, Images, Labels, Shape, Table};

/// What archives call the samples and their labels.
const PAIRS: [(&str, &str); 6] = [
    ("images", "labels"),
    ("x", "y"),
    ("features", "labels"),
    ("data", "labels"),
    ("data", "target"),
    ("arr_0", "arr_1"),
];

pub(super) struct Array {
    pub shape: Vec<usize>,
    pub values: Values,
}

/// Row-major.
pub(super) enum Values {
    Bytes(Vec<u8>),
    Numbers(Vec<f32>),
    Texts(Vec<String>),
}

impl Array {
    /// The array whose i-th axis is this one's `axes[i]`.
    pub fn permuted(self, axes: &[usize]) -> Self {
        let shape = Vec::from_iter(axes.iter().map(|&axis| self.shape[axis]));
        let strides = Vec::from_iter(
            axes.iter()
                .map(|&axis| self.shape[axis + 1..].iter().product::<usize>()),
        );
        let source = |at: usize| {
            shape
                .iter()
                .zip(&strides)
                .rev()
                .fold((at, 0), |(rest, source), (len, stride)| {
                    (rest / len, source + rest % len * stride)
                })
                .1
        };
        let values = match self.values {
            Values::Bytes(values) => {
                Values::Bytes((0..values.len()).map(|at| values[source(at)]).collect())
            }
            Values::Numbers(values) => {
                Values::Numbers((0..values.len()).map(|at| values[source(at)]).collect())
            }
            texts => texts,
        };
        Self { shape, values }
    }

    fn numbers(self) -> Parsed<Vec<f32>> {
        match self.values {
            Values::Bytes(values) => Ok(values.into_iter().map(f32::from).collect()),
            Values::Numbers(values) => Ok(values),
            Values::Texts(_) => Err("expected numbers, found texts".into()),
        }
    }

    fn samples(self, reader: &Reader) -> Parsed<Table> {
        let shape = match self.shape[..] {
            [_, columns] => return Ok(Table::Features(Features::new(columns, self.numbers()?)?)),
            [_, height, width] => Shape::new(height, width, 1),
            [_, height, width, channels @ (1 | 3)] => Shape::new(height, width, channels),
            [_, 1 | 3, _, _] => return self.permuted(&[0, 2, 3, 1]).samples(reader),
            _ => return Err(format!(
                "expected [sample, feature], or images with 1 or 3 channels, found the shape {:?}",
                self.shape
            )
            .into()),
        };
        let pixels = match self.values {
            Values::Bytes(pixels) => pixels,
            _ => to_bytes(&self.numbers()?)?,
        };
        Ok(Table::Images(picture::conform(
            reader,
            Images::new(shape, pixels)?,
        )?))
    }

    /// A list of classes, or rows with one 1 each.
    fn labels(self) -> Parsed<Labels> {
        let texts = match (&self.values, &self.shape[..]) {
            (Values::Texts(texts), _) => texts.clone(),
            (_, [_] | [_, 1]) => {
                let whole = |(sample, value): (usize, f32)| match value.fract() == 0.0
                    && value.abs() < 16_777_216.0
                {
                    true => Ok((value as i32).to_string()),
                    false => Err(format!(
                        "the label of sample {sample} is {value}; expected a whole number under 2²⁴"
                    )),
                };
                self.numbers()?
                    .into_iter()
                    .enumerate()
                    .map(whole)
                    .collect::<Result<_, _>>()?
            }
            (_, &[_, classes @ (2..)]) => {
                let only = |(sample, row): (usize, &[f32])| {
                    let class = row
                        .iter()
                        .position(|&value| value == 1.0)
                        .filter(|_| row.iter().filter(|&&value| value != 0.0).count() == 1);
                    class
                        .map(|class| class.to_string())
                        .ok_or_else(|| format!("sample {sample} does not have exactly one label"))
                };
                self.numbers()?
                    .chunks(classes)
                    .enumerate()
                    .map(only)
                    .collect::<Result<_, _>>()?
            }
            (_, shape) => {
                return Err(format!("expected a list of labels, found the shape {shape:?}").into());
            }
        };
        classes::labels(texts.iter().map(String::as_str))
    }
}

/// Pixels from 0 to 1, or whole ones up to 255.
fn to_bytes(values: &[f32]) -> Parsed<Vec<u8>> {
    let scale = if values.iter().all(|value| (0.0..=1.0).contains(value)) {
        255.0
    } else {
        1.0
    };
    match values
        .iter()
        .find(|&value| scale == 1.0 && !((0.0..=255.0).contains(value) && value.fract() == 0.0))
    {
        Some(value) => Err(format!(
            "expected pixels from 0 to 1, or whole ones from 0 to 255, found {value}"
        )
        .into()),
        None => Ok(values
            .iter()
            .map(|value| (value * scale).round() as u8)
            .collect()),
    }
}

fn join(samples: Table, labels: Option<Labels>) -> Parsed<Collection> {
    let count = samples.inputs().len();
    labels
        .iter()
        .try_for_each(|labels| samples.inputs().check_labelled(labels.len()))?;
    Ok(Collection::new(samples, labels, numbered(count)))
}

/// One file of samples, and one of labels beside it.
pub(super) fn from_files(
    reader: &Reader,
    path: &Path,
    labelled: bool,
    read: fn(&Path) -> Parsed<Array>,
) -> Parsed<Collection> {
    let samples = read(path)?.samples(reader)?;
    if !labelled {
        return join(samples, None);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let guesses = PAIRS
        .iter()
        .chain(&[("X", "y"), ("X", "Y")])
        .map(|(samples, labels)| name.replacen(samples, labels, 1).replace("idx3", "idx1"));
    let guess = || {
        guesses
            .filter(|guess| *guess != name)
            .map(|guess| path.with_file_name(guess))
            .find(|path| path.exists())
    };
    // A test set's labels are not those that were named for the training set.
    let named = reader
        .label
        .as_ref()
        .filter(|_| reader.like.is_none())
        .map(PathBuf::from);
    let file = named.or_else(guess).ok_or("no file of labels lies beside it; call that `labels` where this is called `images`, or name it (--label)")?;
    join(
        samples,
        Some(at(&file, read(&file).and_then(Array::labels))?),
    )
}

/// Samples and labels under the usual names, perhaps in parts as in MedMNIST.
pub(super) fn from_archive(
    reader: &Reader,
    mut arrays: BTreeMap<String, Parsed<Array>>,
    labelled: bool,
) -> Parsed<Collection> {
    let names = Vec::from_iter(arrays.keys().cloned());
    let mut part = |reader: &Reader, part: &str| {
        let spellings = |name: &str| {
            [format!("{part}_{name}"), format!("{name}_{part}")]
                .map(|key| key.trim_matches('_').to_owned())
        };
        let key = |name| spellings(name).into_iter().find(|key| names.contains(key));
        let (samples, labels) = PAIRS.iter().find_map(|(samples, labels)| {
            Some((
                key(samples)?,
                if labelled { Some(key(labels)?) } else { None },
            ))
        })?;
        let samples = arrays.remove(&samples)?;
        let labels = labels.and_then(|key| arrays.remove(&key));
        Some(samples.and_then(|samples| {
            join(
                samples.samples(reader)?,
                labels.map(|labels| labels?.labels()).transpose()?,
            )
        }))
    };
    let order = if labelled && reader.like.is_none() {
        ["train", ""]
    } else {
        ["test", ""]
    };
    let found = order
        .into_iter()
        .find_map(|name| Some((name, part(reader, name)?)));
    let (name, collection) = found.ok_or_else(|| format!("expected arrays called images and labels, or x and y, perhaps with train and test; found {names:?}"))?;
    let mut collection = collection?;
    if name == "train" {
        let reader = reader.clone().like(&collection);
        collection.test = part(&reader, "test")
            .or_else(|| part(&reader, "val"))
            .transpose()?
            .map(Box::new);
    }
    collection.notes.extend((!arrays.is_empty()).then(|| {
        format!(
            "Arrays not used: {}.",
            Vec::from_iter(arrays.into_keys()).join(", ")
        )
    }));
    Ok(collection)
}
