//! Readers for users' own files.

mod arrays;
mod classes;
mod folder;
mod idx;
mod numbers;
mod numpy;
mod picture;
mod sheet;

use std::fmt;
use std::path::Path;

use crate::data::{Labels, Shape, Table};
use crate::error::{Error, Result, ensure_within};
use crate::pipeline::Pipeline;

/// The most values, of pixels or features, in one set of samples.
const MAX_VALUES: usize = 1 << 31;

/// Why a file cannot be read. [`at`] adds its name.
type Cause = Box<dyn std::error::Error + Send + Sync>;
type Parsed<T> = std::result::Result<T, Cause>;

fn at<T>(path: &Path, result: Parsed<T>) -> Result<T> {
    result.map_err(
        |cause| match cause.downcast::<Error>().map(|error| *error) {
            Ok(error @ Error::Format { .. }) => error,
            Ok(error) => Error::Format {
                path: path.into(),
                cause: error.to_string(),
            },
            Err(cause) => Error::Format {
                path: path.into(),
                cause: cause.to_string(),
            },
        },
    )
}

/// The number of values in an array of these dimensions, if that is within the limit.
fn count_values(dimensions: &[usize]) -> Parsed<usize> {
    let count = dimensions
        .iter()
        .try_fold(1usize, |count, &len| count.checked_mul(len.max(1)));
    count.filter(|&count| count <= MAX_VALUES).ok_or_else(|| {
        format!("its size of {dimensions:?} is over the limit of {MAX_VALUES} values")
    })?;
    Ok(dimensions.iter().product())
}

/// Samples from a user's files.
///
/// ```
/// # use sublearn::*;
/// let samples = Collection::from(Dataset::sample()?.test);
/// assert_eq!(samples.select(&[7])?.items, ["7"]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Collection {
    /// The images or features.
    pub samples: Table,
    /// Each sample's class. Samples that are read for a model have none.
    pub labels: Option<Labels>,
    /// Each sample's name: its file, its id, or its row.
    pub items: Vec<String>,
    /// The features' names, if they have any.
    pub columns: Vec<String>,
    /// The test part, if the files have one.
    pub test: Option<Box<Collection>>,
    /// What was skipped or assumed, in words.
    pub notes: Vec<String>,
}

impl Collection {
    fn new(samples: Table, labels: Option<Labels>, items: Vec<String>) -> Self {
        Self {
            samples,
            labels,
            items,
            columns: vec![],
            test: None,
            notes: vec![],
        }
    }

    /// The labels, or an error if there are none.
    pub fn labels(&self) -> Result<&Labels> {
        self.labels
            .as_ref()
            .ok_or_else(|| Error::invalid("the samples", "labels", "none"))
    }

    /// At most `count` of the samples, evenly spaced.
    pub fn spaced(&self, count: usize) -> Result<Self> {
        self.select(&crate::data::spaced(self.items.len(), count))
    }

    /// The listed samples, in that order, with no test part.
    pub fn select(&self, samples: &[usize]) -> Result<Self> {
        let table = self.samples.inputs().select(samples)?;
        let labels = self
            .labels
            .as_ref()
            .map(|labels| labels.select(samples))
            .transpose()?;
        let items = samples
            .iter()
            .map(|&sample| self.items[sample].clone())
            .collect();
        Ok(Self {
            columns: self.columns.clone(),
            ..Self::new(table, labels, items)
        })
    }
}

impl From<crate::Split> for Collection {
    fn from(split: crate::Split) -> Self {
        let items = numbered(split.images.len());
        Self::new(Table::Images(split.images), Some(split.labels), items)
    }
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|at| at.to_string()).collect()
}

impl fmt::Debug for Collection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut tuple = f.debug_tuple("Collection");
        tuple.field(&self.samples);
        self.labels
            .iter()
            .fold(&mut tuple, |tuple, labels| tuple.field(labels));
        self.test
            .iter()
            .fold(&mut tuple, |tuple, test| tuple.field(test))
            .finish()
    }
}

/// Reads image folders, CSV and TSV tables, `.npy`, `.npz` and IDX files.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("flowers.csv");
/// std::fs::write(&path, "length;width;Class\n5,1;3,5;setosa\n7;3,25;versicolor\n")?;
/// let flowers = sublearn::Reader::new().read(&path)?;
/// assert_eq!(flowers.samples.features().values(), [5.1, 3.5, 7.0, 3.25]);
/// assert_eq!(flowers.labels()?.names(), ["setosa", "versicolor"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reader {
    label: Option<String>,
    side: usize,
    /// The size that samples must have, and the names of their columns.
    like: Option<(Shape, Vec<String>)>,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            label: None,
            side: 32,
            like: None,
        }
    }
}

impl Reader {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Images of one size that fit a square of this side stay as they are. Others are stretched to it. Default: 32.
        side: usize;
    }

    /// The label column of a table, or the file of labels beside an `.npy` or IDX file. The default
    /// is the column named label, class or target, or the file with `labels` in its name for `images`.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self {
            label: Some(label.into()),
            ..self
        }
    }

    /// Reads samples as another collection has them, as for a test set: the same image size, or the same columns.
    #[must_use]
    pub fn like(self, other: &Collection) -> Self {
        Self {
            like: Some((other.samples.inputs().shape(), other.columns.clone())),
            ..self
        }
    }

    /// Reads labelled samples.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Collection> {
        self.open(path.as_ref(), true)
    }

    /// Reads samples for a model to predict, with no labels: an image, a folder tree, a table or an array.
    pub fn read_for(model: &Pipeline, path: impl AsRef<Path>) -> Result<Collection> {
        Self {
            like: Some((model.input(), model.columns().into())),
            ..Self::default()
        }
        .open(path.as_ref(), false)
    }

    fn open(&self, path: &Path, labelled: bool) -> Result<Collection> {
        ensure_within("side", self.side, 1..=4096)?;
        let kind = std::fs::metadata(path).map_err(|cause| Error::Io {
            path: path.into(),
            cause,
        })?;
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let read = match name.rsplit('.').next().unwrap_or_default() {
            _ if kind.is_dir() || picture::is_image(path) => folder::read(self, path, labelled),
            "csv" | "tsv" | "tab" | "txt" => sheet::read(self, path, labelled),
            "npz" => numpy::read_archive(path).and_then(|arrays| arrays::from_archive(self, arrays, labelled)),
            "npy" => arrays::from_files(self, path, labelled, numpy::read_file),
            _ if name.contains("idx") || name.contains("ubyte") => arrays::from_files(self, path, labelled, idx::read),
            _ => Err("expected a folder of images, or a PNG, JPEG, BMP, TIFF, WebP, CSV, TSV, .npy, .npz or IDX file".into()),
        };
        let collection = at(path, read)?;
        let found = collection.samples.inputs().shape();
        match self.like {
            Some((shape, _)) if shape != found => at(
                path,
                Err(format!("its samples have the size {found}, not {shape}").into()),
            ),
            _ if collection.items.is_empty() => at(path, Err("it holds no samples".into())),
            _ => Ok(collection),
        }
    }
}
