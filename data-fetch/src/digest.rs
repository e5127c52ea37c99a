//! A file's size and SHA-256.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use sha2::{Digest as _, Sha256};

/// What a file is compared by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Digest {
    pub bytes: u64,
    pub sha256: String,
}

impl Digest {
    pub fn of(data: &[u8]) -> Self {
        Self {
            bytes: data.len() as u64,
            sha256: hex::encode(Sha256::digest(data)),
        }
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut hasher = Hasher::default();
        let bytes = io::copy(
            &mut BufReader::with_capacity(1 << 16, File::open(path)?),
            &mut hasher,
        )?;
        Ok(Self {
            bytes,
            sha256: hex::encode(hasher.0.finalize()),
        })
    }

    /// Says how this differs from `expected`, if it does.
    pub fn check(&self, expected: &Self) -> Result<(), String> {
        if self.bytes > expected.bytes {
            Err(format!(
                "too long: more than the expected {} bytes",
                expected.bytes
            ))
        } else if self.bytes < expected.bytes {
            Err(format!(
                "too short: {} of {} bytes",
                self.bytes, expected.bytes
            ))
        } else if self.sha256 != expected.sha256 {
            Err(format!(
                "wrong SHA-256: found {}, expected {}",
                self.sha256, expected.sha256
            ))
        } else {
            Ok(())
        }
    }
}

#[derive(Default)]
struct Hasher(Sha256);

impl Write for Hasher {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.update(data);
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads up to one byte more than `expected`: enough to tell that a source is too long, however
/// long it is.
pub(crate) fn read_bounded(source: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    source
        .take(expected.saturating_add(1))
        .read_to_end(&mut data)?;
    Ok(data)
}
