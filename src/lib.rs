//! Subspace learning on images.

mod cost;
mod data;
mod error;
mod progress;
mod random;
mod store;
mod threads;

pub use cost::Cost;
pub use data::{Features, Images, Labels, Predictions, Shape};
pub use error::{Error, Result};
pub use progress::{Progress, Update};
pub use store::{load, save};
pub use threads::with_threads;
