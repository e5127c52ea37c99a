//! NumPy's `.npy` and `.npz`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};

use super::arrays::{Array, Values};
use super::{Parsed, count_values};

/// The longest header and the longest text. The crate would allocate whatever a file claims.
const MAX_HEADER: u32 = 1 << 12;
const MAX_ITEM: u64 = 1 << 10;
const TRUNCATED: &str = "it ends before its values do";

pub(super) fn read_file(path: &Path) -> Parsed<Array> {
    read(BufReader::new(File::open(path)?))
}

/// Each array by its name in lower case, or why it cannot be read.
pub(super) fn read_archive(path: &Path) -> Parsed<BTreeMap<String, Parsed<Array>>> {
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let members = archive.len();
    let member = |index| {
        let member = archive.by_index(index)?;
        let name = member
            .name()
            .to_lowercase()
            .trim_end_matches(".npy")
            .to_owned();
        let array =
            read(BufReader::new(member)).map_err(|cause| format!("array {name}: {cause}").into());
        Ok((name, array))
    };
    (0..members).map(member).collect()
}

fn read(mut file: impl Read) -> Parsed<Array> {
    let mut start = [0; 12];
    file.read_exact(&mut start)
        .map_err(|_| "it is too short for an .npy file")?;
    let [.., version, _, a, b, c, d] = start;
    if u32::from_le_bytes(if version == 1 {
        [a, b, 0, 0]
    } else {
        [a, b, c, d]
    }) > MAX_HEADER
    {
        return Err("expected an .npy file of one plain array".into());
    }
    let mut file = start.chain(file);
    let header = NpyHeader::from_reader(&mut file)?;
    let shape = Vec::from_iter(header.shape().iter().map(|&len| len as usize));
    let order = header.order();
    let count = count_values(&shape)?;
    let DType::Plain(kind) = header.dtype() else {
        return Err("expected a plain array, found records".into());
    };
    macro_rules! values {
        ($variant:ident, $type:ty, $convert:expr) => {{
            let mut values = vec![];
            for value in NpyFile::with_header(header, file).data::<$type>()? {
                values.push($convert(
                    value.map_err(|cause| format!("{TRUNCATED} ({cause})"))?,
                ));
            }
            Values::$variant(values)
        }};
    }
    macro_rules! numbers {
        ($type:ty) => {
            values!(Numbers, $type, |value| value as f32)
        };
    }
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Uint, 1) => {
            let mut bytes = vec![];
            if file.take(count as u64).read_to_end(&mut bytes)? < count {
                return Err(TRUNCATED.into());
            }
            Values::Bytes(bytes)
        }
        (TypeChar::Bool, _) => values!(Numbers, bool, f32::from),
        (TypeChar::Uint, 2) => numbers!(u16),
        (TypeChar::Uint, 4) => numbers!(u32),
        (TypeChar::Uint, 8) => numbers!(u64),
        (TypeChar::Int, 1) => numbers!(i8),
        (TypeChar::Int, 2) => numbers!(i16),
        (TypeChar::Int, 4) => numbers!(i32),
        (TypeChar::Int, 8) => numbers!(i64),
        (TypeChar::Float, 4) => values!(Numbers, f32, f32::from),
        (TypeChar::Float, 8) => numbers!(f64),
        (TypeChar::UnicodeStr, 1..=MAX_ITEM) if shape.len() == 1 => {
            values!(Texts, String, String::from)
        }
        _ => {
            return Err(format!(
                "expected integers, float32, float64 or a list of texts, found the type {kind}"
            )
            .into());
        }
    };
    Ok(match order {
        Order::C => Array { shape, values },
        Order::Fortran => {
            let axes = Vec::from_iter((0..shape.len()).rev());
            Array {
                shape: shape.into_iter().rev().collect(),
                values,
            }
            .permuted(&axes)
        }
    })
}
