//! The settings of hard SLM.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure, ensure_positive, ensure_some, ensure_within};
use crate::progress::Progress;

/// How a node looks for projections.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = Slm::params().search(Search::Swarm { particles: 10, steps: 10 });
/// assert!(params.fit(&points, &labels)?.predict(&points)?.accuracy(&labels)? > 95.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Search {
    /// Draws integer vectors that favour the best features, or lists them all if they are fewer.
    Probabilistic { candidates: usize },
    /// Adaptive particle swarm optimisation (APSO) over integer vectors.
    Swarm { particles: usize, steps: usize },
}

/// How many trees there are, and how they are joined.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let params = Slm::boost().ensemble(Ensemble::Boost { rounds: 20, rate: 0.3, lambda: 1.0 });
/// assert!(params.fit(&points, &labels)?.predict(&points)?.accuracy(&labels)? > 95.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Ensemble {
    /// One tree.
    Tree,
    /// The mean of trees that each see all samples and features, and differ only in their projections.
    Forest { trees: usize },
    /// Second-order boosting with one tree a class and round. `lambda` penalises the leaves' values.
    Boost {
        rounds: usize,
        rate: f32,
        lambda: f32,
    },
}

/// The settings of [`Slm`](super::Slm) and [`Slr`](super::Slr).
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let stump = Slm::params().planes(1).max_depth(1).fit(&points, &labels)?;
/// assert_eq!(stump.outline().map(|tree| tree.leaves()), Some(2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlmParams {
    pub(super) ensemble: Ensemble,
    pub(super) search: Search,
    pub(super) subspace: usize,
    pub(super) terms: usize,
    pub(super) amplitude: f32,
    pub(super) amplitude_decay: f32,
    pub(super) choice_decay: f32,
    pub(super) planes: usize,
    pub(super) max_cosine: f32,
    pub(super) bins: usize,
    pub(super) max_depth: usize,
    pub(super) min_samples: usize,
    pub(super) min_loss: f64,
    #[serde(skip)]
    pub(super) seed: u64,
    #[serde(skip)]
    pub(super) progress: Progress,
}

impl Default for SlmParams {
    fn default() -> Self {
        Self {
            ensemble: Ensemble::Tree,
            search: Search::Probabilistic { candidates: 1000 },
            subspace: 32,
            terms: 5,
            amplitude: 10.0,
            amplitude_decay: 0.2,
            choice_decay: 0.2,
            planes: 2,
            max_cosine: 0.5,
            bins: 16,
            max_depth: 16,
            min_samples: 2,
            min_loss: 0.0,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

impl SlmParams {
    setters! {
        /// Default: one tree.
        ensemble: Ensemble;
        /// Default: 1,000 probabilistic candidates.
        search: Search;
        /// D₀: a node projects only this many features, its best by DFT. Default: 32.
        subspace: usize;
        /// R: the most features in a probabilistic candidate. Default: 5.
        terms: usize;
        /// α₀: the d-th best feature's coefficient is at most α₀·exp(−αd), and a particle's α₀. Default: 10.
        amplitude: f32;
        /// α. Default: 0.2.
        amplitude_decay: f32;
        /// β: the d-th best feature is chosen in proportion to exp(−βd). Default: 0.2.
        choice_decay: f32;
        /// q: the most hyperplanes of a node, which then has up to 2^q children. Default: 2.
        planes: usize;
        /// θ: the largest |cosine| between a node's hyperplanes. Default: 0.5.
        max_cosine: f32;
        /// The DFT's bins. Default: 16.
        bins: usize;
        /// The most splitting nodes on a path. Default: 16.
        max_depth: usize;
        /// A node with fewer samples is a leaf. Default: 2.
        min_samples: usize;
        /// A node of a classification tree with at most this entropy, in bits, is a leaf. Default: 0.
        min_loss: f64;
        /// Decides the projections. Default: 0.
        seed: u64;
        /// Hears of each tree or round.
        progress: Progress;
    }

    /// The modelled time of a fit.
    pub(crate) fn seconds(&self, rows: f64, columns: f64, classes: f64) -> f64 {
        let trees = match self.ensemble {
            Ensemble::Tree => 1.0,
            Ensemble::Forest { trees } => trees as f64,
            Ensemble::Boost { rounds, .. } => rounds as f64 * classes,
        };
        let candidates = match self.search {
            Search::Probabilistic { candidates } => candidates as f64,
            Search::Swarm { particles, steps } => particles as f64 * steps as f64,
        };
        1.1e-9
            * trees
            * rows
            * (columns + candidates + 100.0)
            * (self.max_depth as f64).min(rows.log2() / self.planes as f64)
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.ensemble {
            Ensemble::Tree => {}
            Ensemble::Forest { trees } => ensure_some("trees", trees)?,
            Ensemble::Boost {
                rounds,
                rate,
                lambda,
            } => {
                ensure_some("rounds", rounds)?;
                ensure_positive("rate", rate)?;
                ensure_positive("lambda", lambda)?;
            }
        }
        match self.search {
            Search::Probabilistic { candidates } => ensure_some("candidates", candidates)?,
            Search::Swarm { particles, .. } => {
                ensure(particles > 1, "particles", "at least 2", particles)?
            }
        }
        ensure_some("subspace", self.subspace)?;
        ensure_some("terms", self.terms)?;
        ensure_within("amplitude", self.amplitude, 1.0..=1e6)?;
        for (name, value) in [
            ("amplitude_decay", self.amplitude_decay),
            ("choice_decay", self.choice_decay),
            ("max_cosine", self.max_cosine),
        ] {
            ensure_within(name, value, 0.0..=1.0)?;
        }
        ensure_within("planes", self.planes, 1..=8)?;
        ensure(
            self.max_depth <= 48,
            "max_depth",
            "at most 48",
            self.max_depth,
        )?;
        crate::dft::check_bins(self.bins)
    }
}
