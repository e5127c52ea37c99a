//! Reading the files inside an archive as streams.
//!
//! Nothing here writes. Only the last component of an entry's path is passed on, and links are
//! skipped, so an archive has no say in where anything is stored.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

/// How a file is packed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Plain,
    Gzip,
    Tar,
    TarGzip,
    Zip,
}

impl Packing {
    /// The packing that a file's name declares, and the name without that extension.
    pub fn of(name: &str) -> (Self, &str) {
        let extensions = [
            (".tar.gz", Self::TarGzip),
            (".tgz", Self::TarGzip),
            (".tar", Self::Tar),
            (".zip", Self::Zip),
            (".gz", Self::Gzip),
        ];
        (extensions.into_iter())
            .find_map(|(extension, packing)| Some((packing, name.strip_suffix(extension)?)))
            .unwrap_or((Self::Plain, name))
    }
}

/// Takes a file's name and contents. What it leaves unread is skipped.
pub(crate) type Visitor<'a> = dyn FnMut(&str, &mut dyn Read) -> io::Result<()> + 'a;

/// Visits each file packed in `path`, whose own name is taken to be `name`.
pub(crate) fn each_file(path: &Path, name: &str, visit: &mut Visitor) -> io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    match Packing::of(name) {
        (Packing::Plain, name) => visit(name, &mut file),
        (Packing::Gzip, name) => visit(name, &mut MultiGzDecoder::new(file)),
        (Packing::Tar, _) => each_in_tar(file, visit),
        (Packing::TarGzip, _) => each_in_tar(MultiGzDecoder::new(file), visit),
        (Packing::Zip, _) => each_in_zip(file, visit),
    }
}

fn each_in_tar(stream: impl Read, visit: &mut Visitor) -> io::Result<()> {
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            visit(last_component(&path), &mut entry)?;
        }
    }
    Ok(())
}

fn each_in_zip(file: BufReader<File>, visit: &mut Visitor) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        if entry.is_file() {
            let path = entry.name().to_owned();
            visit(last_component(&path), &mut entry)?;
        }
    }
    Ok(())
}

fn last_component(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
