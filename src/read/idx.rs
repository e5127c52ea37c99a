//! IDX, the format of MNIST's files.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::arrays::{Array, Values};
use super::{Parsed, count_values};

/// A file of unsigned bytes, perhaps gzipped.
pub(super) fn read(path: &Path) -> Parsed<Array> {
    let mut file = BufReader::new(std::fs::File::open(path)?);
    let mut file: Box<dyn Read> = if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut word = || {
        let mut bytes = [0; 4];
        file.read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(|cause| format!("its header cannot be read ({cause})"))
    };
    let [0, 0, 8, rank @ 1..=4] = word()? else {
        return Err("expected an IDX file of unsigned bytes with one to four dimensions".into());
    };
    let shape = (0..rank)
        .map(|_| word().map(|bytes| u32::from_be_bytes(bytes) as usize))
        .collect::<Result<Vec<_>, _>>()?;
    let (count, mut values) = (count_values(&shape)?, vec![]);
    file.take(count as u64 + 1).read_to_end(&mut values)?;
    if values.len() != count {
        return Err(format!(
            "its header promises {count} values, but it holds {}",
            if values.len() > count {
                "more"
            } else {
                "fewer"
            }
        )
        .into());
    }
    Ok(Array {
        shape,
        values: Values::Bytes(values),
    })
}
