//! Many small files as one, so that one hash covers them and they use one inode.
//!
//! A bundle holds the files in order of name. Each is its name and then its contents, both
//! preceded by their length as a little-endian `u64`.

use std::collections::BTreeMap;

/// The files of a bundle, collected in any order.
#[derive(Default)]
pub(crate) struct Bundle {
    files: BTreeMap<String, Vec<u8>>,
    bytes: u64,
}

impl Bundle {
    /// Adds a file, unless it holds one of that name.
    pub fn add(&mut self, name: &str, contents: Vec<u8>) {
        self.files.entry(name.into()).or_insert_with(|| {
            self.bytes += (2 * size_of::<u64>() + name.len() + contents.len()) as u64;
            contents
        });
    }

    pub fn files(&self) -> usize {
        self.files.len()
    }

    /// The length of [`Self::encode`]'s result.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn encode(self) -> Vec<u8> {
        let mut encoded = Vec::with_capacity(self.bytes as usize);
        for (name, contents) in self.files {
            for field in [name.as_bytes(), &contents] {
                encoded.extend((field.len() as u64).to_le_bytes());
                encoded.extend(field);
            }
        }
        encoded
    }
}

/// The names and contents in an encoded bundle, or none if it is not one.
pub(crate) fn decode(mut encoded: &[u8]) -> Option<BTreeMap<&str, &[u8]>> {
    let mut files = BTreeMap::new();
    while !encoded.is_empty() {
        files.insert(
            str::from_utf8(field(&mut encoded)?).ok()?,
            field(&mut encoded)?,
        );
    }
    Some(files)
}

fn field<'a>(encoded: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = encoded.split_first_chunk()?;
    *encoded = rest;
    encoded.split_off(..usize::try_from(u64::from_le_bytes(*length)).ok()?)
}
