//! The methods that the papers compare with.

mod boosted;

pub use boosted::{BoostedTrees, BoostedTreesParams};
