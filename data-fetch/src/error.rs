//! The crate's one error type.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, and where there is one, the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The catalogue has no such data set.
    #[error("there is no data set called {name:?}; choose from {}", known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    /// A catalogue cannot be used.
    #[error("the catalogue is not valid: {cause}")]
    Catalogue { cause: String },
    /// The user has no cache folder.
    #[error("there is no home folder to keep data in; set SUBLEARN_DATA to a folder")]
    NoFolder,
    /// A mirror's address cannot be used.
    #[error("the mirror {url:?} is not an http:// or https:// address; import reads local folders")]
    Mirror { url: String },
    /// A data set is not in the store and could not be downloaded.
    #[error(
        "cannot get {name}:\n  {}\nTo add it by hand, put {} in a folder DIR, packed or unpacked, \
         and run `data-fetch import DIR`, with `--data` or SUBLEARN_DATA set to {}.\n\
         The files are published under {source_url}/",
        causes.join("\n  "), archives.join(", "), folder.display()
    )]
    Unavailable {
        name: String,
        causes: Vec<String>,
        archives: Vec<String>,
        source_url: String,
        folder: PathBuf,
    },
    /// Files have the catalogue's hashes but not the contents that it describes.
    #[error("{name} is not as the catalogue describes it: {cause}")]
    Contents { name: String, cause: String },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

/// For `map_err`: names the file in an I/O error.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io {
        path: path.into(),
        cause,
    }
}
