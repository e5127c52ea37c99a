//! Hard SLM: trees that cut along discriminant projections (Fu, Yang, Mishra and Kuo, 2022).

mod ensemble;
mod params;
mod search;
mod stored;
mod swarm;
mod tree;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use params::{Ensemble, Search, SlmParams};

use crate::cost::Cost;
use crate::data::{Features, Inputs, Labels, Predictions, check_targets, softmax, standardised};
use crate::error::Result;
use crate::sp::Outline;
use ensemble::{Goal, Trees};

impl SlmParams {
    /// Fits a classifier on standardised features. The result does not depend on the number of threads.
    pub fn fit(&self, features: &Features, labels: &Labels) -> Result<Slm> {
        Inputs::from(features).check_labelled(labels.len())?;
        Ok(Slm {
            trees: Trees::fit(
                self,
                features,
                Goal::Classes(labels.indices(), labels.classes()),
            )?,
            ensemble: self.ensemble,
            names: labels.names().to_vec(),
        })
    }

    /// Fits a regressor, with the squared error as its loss.
    pub fn fit_regression(&self, features: &Features, targets: &[f32]) -> Result<Slr> {
        check_targets(features, targets)?;
        let (standard, mean, deviation) = standardised(targets);
        let trees = Trees::fit(self, features, Goal::Numbers(&standard))?;
        Ok(Slr {
            trees,
            mean,
            deviation,
        })
    }
}

/// The subspace learning machine: a tree, SLM Forest or SLM Boost.
///
/// ```
/// use sublearn::{Features, Labels, Slm};
///
/// // One slanted cut separates these classes.
/// let points = (0..400).flat_map(|at| [(at % 20) as f32, (at / 20) as f32]);
/// let features = Features::new(2, points.collect())?;
/// let labels = Labels::numbered(features.iter().map(|p| u32::from(p[0] + p[1] > 19.5)).collect(), 2)?;
/// let tree = Slm::params().planes(1).bins(64).fit(&features, &labels)?;
/// assert_eq!(tree.predict(&features)?.accuracy(&labels)?, 100.0);
/// assert_eq!(tree.outline().map(|outline| outline.leaves()), Some(2));
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Slm {
    trees: Trees,
    ensemble: Ensemble,
    names: Vec<String>,
}

impl Slm {
    /// The default settings of one tree.
    pub fn params() -> SlmParams {
        SlmParams::default()
    }

    /// The default settings of SLM Forest: 100 binary trees that stop under 10 samples. A node has
    /// only 20 random candidates, since with many the trees would all find the same cuts.
    pub fn forest() -> SlmParams {
        let few = Self::params().search(Search::Probabilistic { candidates: 20 });
        few.ensemble(Ensemble::Forest { trees: 100 })
            .planes(1)
            .min_samples(10)
    }

    /// The default settings of SLM Boost: 100 rounds of depth 2, at a rate of 0.3.
    pub fn boost() -> SlmParams {
        Self::params()
            .ensemble(Ensemble::Boost {
                rounds: 100,
                rate: 0.3,
                lambda: 1.0,
            })
            .max_depth(2)
    }

    /// Class probabilities: the leaves' mean class frequencies, or the softmax of the boosted sums.
    pub fn predict(&self, features: &Features) -> Result<Predictions> {
        let mut scores = self.trees.predict(features)?;
        if matches!(self.ensemble, Ensemble::Boost { .. }) {
            scores.chunks_mut(self.names.len()).for_each(softmax);
        }
        Predictions::new(scores, &self.names)
    }

    /// The shape of the tree, or of a forest's first. Boosted trees hold no classes, and have none.
    pub fn outline(&self) -> Option<Outline> {
        let (_, root) = self
            .trees
            .members
            .first()
            .filter(|_| !matches!(self.ensemble, Ensemble::Boost { .. }))?;
        Some(root.outline(root))
    }

    /// The stored numbers, and the MACs of each tree's costliest path.
    pub fn cost(&self) -> Cost {
        self.trees.cost()
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}

impl fmt::Debug for Slm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "Slm({:?}, {} parameters)",
            self.ensemble,
            self.cost().params
        )
    }
}

/// The subspace learning regressor, from [`SlmParams::fit_regression`].
///
/// ```
/// use sublearn::{Features, Slm};
///
/// let features = Features::new(1, vec![0.0, 1.0, 2.0, 3.0])?;
/// let slr = Slm::params().fit_regression(&features, &[5.0, 5.0, 9.0, 9.0])?;
/// assert_eq!(slr.predict(&features)?, [5.0, 5.0, 9.0, 9.0]);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Slr {
    trees: Trees,
    mean: f64,
    deviation: f64,
}

impl Slr {
    /// One number for each row.
    pub fn predict(&self, features: &Features) -> Result<Vec<f32>> {
        let scores = self.trees.predict(features)?.into_iter();
        Ok(scores
            .map(|score| (self.mean + self.deviation * f64::from(score)) as f32)
            .collect())
    }

    /// The stored numbers, and the MACs of each tree's costliest path.
    pub fn cost(&self) -> Cost {
        self.trees.cost()
    }
}

impl fmt::Debug for Slr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "Slr({} trees, {} parameters)",
            self.trees.members.len(),
            self.cost().params
        )
    }
}
