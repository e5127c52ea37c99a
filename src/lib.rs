//! Subspace learning on images: Saab features, DFT selection, hard and soft SLM trees, and LSOP heads.
//!
//! Every method has the same shape: `X::params()`, setters, `fit`, and an owned fitted value that
//! [`save`] can store. A [`Pipeline`] joins features and a classifier, and a [`Reader`] opens your own files.
//!
//! ```
//! use sublearn::*;
//!
//! let Dataset { train, test, .. } = Dataset::sample()?;
//! let hops = PixelHopPlusPlus::params().outputs(&[3]).fit(&train.images)?;
//! let svm = Svm::params().fit(&hops.transform(&train.images)?, &train.labels)?;
//! assert!(svm.predict(&hops.transform(&test.images)?)?.accuracy(&test.labels)? > 80.0);
//! # Ok::<(), Error>(())
//! ```

#[macro_use]
mod setters;

mod baselines;
mod checkpoint;
mod cost;
mod data;
mod dft;
mod error;
mod export;
mod kernels;
mod lsop;
mod nn;
#[cfg(test)]
mod oracle;
mod pipeline;
mod plot;
mod progress;
mod random;
mod read;
mod saab;
mod slab;
mod slm;
mod sp;
mod store;
mod threads;

pub use baselines::{
    Architecture, BoostedTrees, BoostedTreesParams, NeuralNet, NeuralNetParams, Svm, SvmParams,
};
pub use checkpoint::Checkpoints;
pub use cost::{Cost, Estimate};
pub use data::{
    Augmentation, Confusion, Dataset, Features, Images, Inputs, Labels, Predictions, Shape, Split,
    Table, two_moons,
};
pub use data_fetch;
pub use dft::{Dft, DftParams, Rft, RftParams};
pub use error::{Error, Result};
pub use lsop::{
    CapProNet, Head, Inverse, Lsop, LsopLayers, MetaPseudoLabels, PseudoLabels, Semi, Subspaces,
    SubspacesParams,
};
pub use nn::{Device, Epoch, History, Layer, Optimiser, Schedule, Score, Stage, Training};
pub use pipeline::{
    Calibration, Classifier, ClassifierParams, FrontEndParams, Pipeline, PipelineParams,
    Preparation, Prepared, Workload,
};
pub use plot::{Figure, Gallery, Lines, TextTable, TradeOff, heatmap, regions};
pub use progress::{Progress, Update};
pub use read::{Collection, Reader};
pub use saab::{
    Filter, HopColumn, HopPooling, HopWindow, Lag, LagParams, PixelHop, PixelHopParams,
    PixelHopPlusPlus, PixelHopPlusPlusParams, Saab, SaabParams, WideHop, WideHopParams,
};
pub use slab::{Slab, SlabStages, SlabTrunk, slab_block};
pub use slm::{Ensemble, Search, Slm, SlmParams, Slr};
pub use sp::{Inference, Outline, SoftTree, SoftTreeParams, TreeLoss};
pub use store::{load, save, write_whole};
pub use threads::with_threads;

/// A hash of the library's code, without its comments, plots, readers and exports. Results are cached under it.
pub const CODE_VERSION: &str = env!("SUBLEARN_CODE_VERSION");

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
