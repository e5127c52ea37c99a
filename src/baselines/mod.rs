//! The methods that the papers compare with.

mod architecture;
mod boosted;
mod neural_net;

pub use architecture::Architecture;
pub use boosted::{BoostedTrees, BoostedTreesParams};
#[cfg(test)]
pub(crate) use neural_net::cross_entropy;
pub use neural_net::{NeuralNet, NeuralNetParams};
