//! The methods that the papers compare with.

mod architecture;
mod boosted;
mod neural_net;
mod svm;

pub use architecture::Architecture;
pub use boosted::{BoostedTrees, BoostedTreesParams};
pub use neural_net::{NeuralNet, NeuralNetParams};
pub use svm::{Svm, SvmParams};
