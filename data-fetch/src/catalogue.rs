//! What each data set is made of and where it is published.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use crate::digest::Digest;
use crate::error::{Error, Result, at};

/// The labelled parts of a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    /// The training images.
    Train,
    /// The images that results are reported on. For Tiny-ImageNet this is `val`.
    Test,
}

/// A list of data sets. The default holds the six that are built in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    #[serde(rename = "set")]
    sets: Vec<DataSet>,
}

/// One entry of a [`Catalogue`].
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSet {
    /// The name in commands, and of its folder in a store or on a mirror.
    pub name: String,
    /// Whom to credit, and the licence.
    #[serde(default)]
    pub terms: String,
    /// Height, width and channels of each image.
    pub shape: [usize; 3],
    /// The number of training images.
    pub train: usize,
    /// The number of test images.
    pub test: usize,
    /// The names of the classes, in label order.
    pub classes: Vec<String>,
    pub(crate) format: Format,
    pub(crate) mirrors: Vec<String>,
    #[serde(rename = "archive")]
    pub(crate) archives: Vec<Archive>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Format {
    Idx,
    Cifar10,
    Cifar100,
    Stl,
    TinyImagenet,
}

/// A file as it is published.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Archive {
    pub file: String,
    bytes: u64,
    sha256: String,
    #[serde(rename = "member")]
    pub members: Vec<Member>,
}

/// A file as it is stored.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Member {
    pub file: String,
    /// None if both parts need it.
    part: Option<Part>,
    /// Makes this member a bundle of all the files with such names.
    pub bundle: Option<Pattern>,
    bytes: u64,
    sha256: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pattern {
    pub prefix: String,
    pub suffix: String,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self::parse(include_str!("../catalogue.toml")).expect("the built-in catalogue is valid")
    }
}

impl Catalogue {
    /// Reads a catalogue from TOML text.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause| Error::Catalogue { cause };
        let catalogue: Self = toml::from_str(text).map_err(|cause| invalid(cause.to_string()))?;
        check_names(catalogue.sets.iter().map(|set| &set.name)).map_err(invalid)?;
        for set in &catalogue.sets {
            set.check()
                .map_err(|cause| invalid(format!("{}: {cause}", set.name)))?;
        }
        Ok(catalogue)
    }

    /// Reads a catalogue from a TOML file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(&std::fs::read_to_string(path).map_err(at(path))?)
    }

    /// Every data set.
    pub fn sets(&self) -> &[DataSet] {
        &self.sets
    }

    /// The data set called `name`.
    pub fn get(&self, name: &str) -> Result<&DataSet> {
        self.sets
            .iter()
            .find(|set| set.name == name)
            .ok_or_else(|| Error::Unknown {
                name: name.into(),
                known: self.sets.iter().map(|set| set.name.clone()).collect(),
            })
    }
}

impl DataSet {
    /// A SHA-256 that identifies the contents, however they were obtained. It reads no file.
    pub fn content_hash(&self) -> String {
        let hashes: String = self
            .members()
            .map(|member| member.sha256.as_str())
            .collect();
        Digest::of(hashes.as_bytes()).sha256
    }

    /// The size of the download.
    pub fn download_bytes(&self) -> u64 {
        self.archives.iter().map(|archive| archive.bytes).sum()
    }

    /// The number of images in a part.
    pub fn samples(&self, part: Part) -> usize {
        match part {
            Part::Train => self.train,
            Part::Test => self.test,
        }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &Member> {
        self.archives.iter().flat_map(|archive| &archive.members)
    }

    pub(crate) fn members_of(&self, part: Part) -> impl Iterator<Item = &Member> {
        self.members()
            .filter(move |member| member.part.is_none_or(|own| own == part))
    }

    fn check(&self) -> std::result::Result<(), String> {
        check_names(self.archives.iter().map(|archive| &archive.file))?;
        check_names(self.members().map(|member| &member.file))?;
        if self.shape.iter().any(|side| !(1..=1 << 16).contains(side)) {
            return Err(format!(
                "shape {:?} has a side outside 1 to 65536",
                self.shape
            ));
        }
        if self.mirrors.is_empty() || self.classes.is_empty() || self.members().next().is_none() {
            return Err("it needs at least one mirror, one class and one member".into());
        }
        Ok(())
    }
}

impl Archive {
    pub fn digest(&self) -> Digest {
        Digest {
            bytes: self.bytes,
            sha256: self.sha256.to_lowercase(),
        }
    }
}

impl Member {
    pub fn digest(&self) -> Digest {
        Digest {
            bytes: self.bytes,
            sha256: self.sha256.to_lowercase(),
        }
    }

    /// Whether a file called `name` is this member, or goes into it.
    pub fn takes(&self, name: &str) -> bool {
        match &self.bundle {
            Some(Pattern { prefix, suffix }) => name.starts_with(prefix) && name.ends_with(suffix),
            None => undotted(name) == undotted(&self.file),
        }
    }
}

/// Some tools unpack `train-images-idx3-ubyte.gz` as `train-images.idx3-ubyte`.
pub(crate) fn undotted(name: &str) -> String {
    name.replace('.', "-")
}

/// Every path in a store is made of these names, so they must be distinct and stay in the folder.
fn check_names<'a>(names: impl Iterator<Item = &'a String>) -> std::result::Result<(), String> {
    let mut seen = HashSet::new();
    for name in names {
        let plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !plain || !name.starts_with(char::is_alphanumeric) {
            return Err(format!("{name:?} is not a plain file name"));
        }
        if !seen.insert(name) {
            return Err(format!("{name:?} is listed twice"));
        }
    }
    Ok(())
}
