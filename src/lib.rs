//! Subspace learning on images.

mod baselines;
mod cost;
mod data;
mod error;
mod progress;
mod random;
mod store;
mod threads;

pub use baselines::{BoostedTrees, BoostedTreesParams};
pub use cost::Cost;
pub use data::{Dataset, Features, Images, Labels, Predictions, Shape, Split};
pub use data_fetch;
pub use error::{Error, Result};
pub use progress::{Progress, Update};
pub use store::{load, save};
pub use threads::with_threads;
