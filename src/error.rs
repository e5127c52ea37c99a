//! The library's one error type.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// The result of anything in this library that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, with the values that show it.
///
/// ```
/// # use sublearn::*;
/// let error = Features::new(1, vec![f32::NAN]).unwrap_err();
/// assert!(matches!(error, Error::NotFinite { row: 0, .. }));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// A setting or an input is not what the method needs.
    #[error("{what}: expected {expected}, found {found}")]
    Invalid {
        what: String,
        expected: String,
        found: String,
    },
    /// A feature is NaN or infinite. Rows and columns count from 0.
    #[error("the value at row {row}, column {column} is {value}; every value must be finite")]
    NotFinite {
        row: usize,
        column: usize,
        value: f32,
    },
    /// The loss stopped being a number.
    #[error("training diverged in epoch {epoch} of {stage}; lower the learning rate")]
    Diverged { stage: String, epoch: usize },
    /// The fit was told to stop, and has saved its state.
    #[error("the work was interrupted; it is saved, and resumes when it is started again")]
    Interrupted,
    /// A device cannot be used.
    #[error("cannot use the device {device}: {cause}")]
    Device { device: String, cause: String },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },
    /// A file is damaged, foreign or from a newer release.
    #[error("{} cannot be opened: {cause}", path.display())]
    Format { path: PathBuf, cause: String },
    /// A standard data set could not be downloaded, verified or decoded.
    #[error(transparent)]
    Data(#[from] data_fetch::Error),
    /// A library that this one builds on refused the work.
    #[error("{what}: {cause}")]
    Failed { what: String, cause: String },
}

impl Error {
    pub(crate) fn invalid(what: impl Display, expected: impl Display, found: impl Display) -> Self {
        Self::Invalid {
            what: what.to_string(),
            expected: expected.to_string(),
            found: found.to_string(),
        }
    }

    pub(crate) fn failed(what: impl Display, cause: impl Display) -> Self {
        Self::Failed {
            what: what.to_string(),
            cause: cause.to_string(),
        }
    }
}

/// Fails with [`Error::Invalid`] unless `holds`.
pub(crate) fn ensure(
    holds: bool,
    what: impl Display,
    expected: impl Display,
    found: impl Display,
) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::invalid(what, expected, found))
    }
}

/// Fails unless `found` equals `expected`.
pub(crate) fn ensure_equal<T: PartialEq + Display>(
    what: &str,
    expected: T,
    found: T,
) -> Result<()> {
    ensure(expected == found, what, &expected, &found)
}

/// Fails if a count is zero.
pub(crate) fn ensure_some(what: &str, count: usize) -> Result<()> {
    ensure(count > 0, what, "at least 1", count)
}

/// Fails unless `value` is in `range`.
pub(crate) fn ensure_within<T: PartialOrd + Display>(
    what: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    let expected = format_args!("from {} to {}", range.start(), range.end());
    ensure(range.contains(&value), what, expected, &value)
}

/// Fails unless `value` is finite and at least 0.
pub(crate) fn ensure_not_negative(
    what: &str,
    value: impl Into<f64> + Display + Copy,
) -> Result<()> {
    ensure(
        (0.0..f64::INFINITY).contains(&value.into()),
        what,
        "0 or more",
        value,
    )
}

/// Fails unless `value` is in `[0, 1)`.
pub(crate) fn ensure_share(what: &str, value: impl Into<f64> + Display + Copy) -> Result<()> {
    ensure(
        (0.0..1.0).contains(&value.into()),
        what,
        "at least 0 and under 1",
        value,
    )
}

/// Fails unless `value` is finite and above 0.
pub(crate) fn ensure_positive(what: &str, value: impl Into<f64> + Display + Copy) -> Result<()> {
    ensure(
        value.into() > 0.0 && value.into().is_finite(),
        what,
        "a positive number",
        value,
    )
}
