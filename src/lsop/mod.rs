//! LSOP (Li, Zhang and Huang): subspace heads for any backbone, and training with few labels.

mod capsule;
mod head;
mod meta;
mod net;
mod projection;
mod pseudo;
mod subspaces;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use capsule::{CapProNet, Inverse};
pub use head::Head;
pub use meta::MetaPseudoLabels;
pub use projection::{Lsop, LsopLayers};
pub use pseudo::PseudoLabels;
pub use subspaces::{Subspaces, SubspacesParams};

pub(crate) use net::Net;

/// A way to learn from unlabelled samples too.
///
/// ```
/// # use sublearn::*;
/// let Dataset { train, test, .. } = Dataset::sample()?;
/// let few = train.select(&train.labels.balanced(50, 0)?)?;
/// let training = Training { epochs: 3, ..Default::default() };
/// let semi = Semi::PseudoLabels(PseudoLabels::default());
/// let params = NeuralNet::params().training(training).semi(semi);
/// let network = params.fit_semi(&few.images, &few.labels, &test.images)?;
/// assert_eq!(network.history().stages[0].epochs.len(), 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Semi {
    PseudoLabels(PseudoLabels),
    MetaPseudoLabels(MetaPseudoLabels),
}
