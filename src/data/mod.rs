//! Images, features and labels in memory.

mod augment;
mod confusion;
mod dataset;
mod features;
mod images;
mod inputs;
mod labels;
mod moons;
mod predictions;
mod resize;
mod sample;
mod scaler;
mod strong;

pub use augment::Augmentation;
pub use confusion::Confusion;
pub use dataset::{Dataset, Split};
pub use features::Features;
pub use images::{Images, Shape};
pub use inputs::{Inputs, Table};
pub use labels::Labels;
pub use moons::two_moons;
pub use predictions::Predictions;

pub(crate) use augment::View;
pub(crate) use features::{check_targets, standardised};
pub(crate) use labels::members;
pub(crate) use predictions::{argmax, softmax};
pub(crate) use scaler::Scaler;

use crate::error::{Result, ensure};

/// The listed rows of a row-major table.
fn gather<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Result<Vec<T>> {
    let len = values.len() / width;
    let mut gathered = Vec::with_capacity(rows.len() * width);
    for &row in rows {
        ensure(row < len, "index", format_args!("under {len}"), row)?;
        gathered.extend_from_slice(&values[row * width..][..width]);
    }
    Ok(gathered)
}

/// At most `count` indices, evenly spaced through `0..len`.
pub(crate) fn spaced(len: usize, count: usize) -> Vec<usize> {
    let count = count.min(len);
    (0..count).map(|at| at * len / count).collect()
}

/// Fails unless `len` values make whole samples of `width` values.
fn ensure_whole(what: &str, len: usize, width: usize) -> Result<()> {
    ensure(width > 0, "values per sample", "at least 1", width)?;
    ensure(
        len.is_multiple_of(width),
        what,
        format_args!("a multiple of {width}"),
        len,
    )
}
