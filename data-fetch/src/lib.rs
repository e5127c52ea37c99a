//! Downloads, verifies and decodes six image classification data sets.
//!
//! A [`Store`] is a data folder. It holds each data set's files, unpacked, and checks them against
//! the SHA-256 hashes of its [`Catalogue`] whenever it writes or reads them.
//!
//! ```no_run
//! use data_fetch::{Part, Store};
//!
//! let train = Store::locate()?.load("mnist", Part::Train)?;
//! assert_eq!((train.labels.len(), train.shape), (60_000, [28, 28, 1]));
//! # Ok::<(), data_fetch::Error>(())
//! ```
//!
//! Without the feature `download` there is no network code, and every store is offline.

mod bundle;
mod catalogue;
mod decode;
mod digest;
#[cfg(feature = "download")]
mod download;
mod error;
mod event;
#[cfg(feature = "download")]
mod http;
mod import;
mod store;
mod unpack;

pub use catalogue::{Catalogue, DataSet, Part};
pub use decode::Samples;
pub use error::{Error, Result};
pub use event::Event;
pub use import::{Finding, Import};
pub use store::{State, Store};
