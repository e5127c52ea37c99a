//! Folders of text files, embedded or on disk, and writes that are whole or absent.

use std::fs::{self};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry};
use sha2::{Digest, Sha256};

/// A folder to read.
#[derive(Clone, Copy)]
pub enum Folder<'a> {
    Embedded(&'static Dir<'static>),
    Disk(&'a Path),
}

impl<'a> Folder<'a> {
    /// The folder that the user named, which must exist, or else the embedded one.
    pub fn or_embedded(path: Option<&'a Path>, embedded: &'static Dir<'static>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::Embedded(embedded));
        };
        fs::read_dir(path).with_context(|| format!("cannot read the folder {}", path.display()))?;
        Ok(Self::Disk(path))
    }

    /// The paths of all files with this extension, at any depth, in order. A missing folder has none.
    pub fn list(self, extension: &str) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        match self {
            Self::Embedded(dir) => list_embedded(dir, &mut paths),
            Self::Disk(root) => list_disk(root, Path::new(""), &mut paths)?,
        }
        paths.retain(|path| path.extension().is_some_and(|found| found == extension));
        paths.sort();
        Ok(paths)
    }

    /// Reads a file and parses it. Any error names the file.
    pub fn parse<T>(
        self,
        path: impl AsRef<Path>,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        let path = path.as_ref();
        let (root, text) = match self {
            Self::Embedded(dir) => {
                let text = dir.get_file(path).and_then(|file| file.contents_utf8());
                (
                    Path::new("(built in)"),
                    text.map(String::from).context("no such file"),
                )
            }
            Self::Disk(root) => (
                root,
                fs::read_to_string(root.join(path)).map_err(Into::into),
            ),
        };
        (text.and_then(|text| parse(&text)))
            .with_context(|| format!("cannot read {}", root.join(path).display()))
    }
}

fn list_embedded(dir: &Dir, paths: &mut Vec<PathBuf>) {
    for entry in dir.entries() {
        match entry {
            DirEntry::Dir(dir) => list_embedded(dir, paths),
            DirEntry::File(file) => paths.push(file.path().into()),
        }
    }
}

fn list_disk(root: &Path, below: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    let folder = root.join(below);
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => {
            entries.with_context(|| format!("cannot read the folder {}", folder.display()))?
        }
    };
    for entry in entries {
        let entry = entry?;
        let path = below.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            list_disk(root, &path, paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}

/// Parses CSV with a heading.
pub fn from_csv<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    Ok(csv::Reader::from_reader(text.as_bytes())
        .deserialize()
        .collect::<Result<_, _>>()?)
}

/// Makes the folder that will hold `path`.
pub fn make_parent(path: &Path) -> Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))
}

/// Writes a file. An older one is replaced only once the new one is whole.
pub fn write(path: &Path, text: &str) -> Result<()> {
    make_parent(path)?;
    sublearn::write_whole(path, |file| file.write_all(text.as_bytes()))
        .context("cannot write a file")
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// The SHA-256 of `parts`, one after another, in hexadecimal.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    hex::encode(
        parts
            .into_iter()
            .fold(Sha256::new(), Digest::chain_update)
            .finalize(),
    )
}
