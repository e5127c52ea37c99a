//! The support vector machine with a Gaussian kernel, one class against another as in LIBSVM.

mod gram;
mod solver;

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cost::Cost;
use crate::data::{Inputs, Labels, Predictions, Scaler};
use crate::error::{Result, ensure_positive};
use crate::export::{Graph, Value};
use crate::kernels::product;
use crate::progress::Progress;
use gram::{BLOCK, Points};
use solver::Problem;

/// The settings of an [`Svm`]. The defaults are those of LIBSVM.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let svm = Svm::params().penalty(10.0).sharpness(2.0).fit(&points, &labels)?;
/// assert!(svm.support_vectors() < 50);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SvmParams {
    penalty: f64,
    sharpness: f32,
    tolerance: f64,
    #[serde(skip)]
    progress: Progress,
}

impl Default for SvmParams {
    fn default() -> Self {
        Self {
            penalty: 1.0,
            sharpness: 1.0,
            tolerance: 1e-3,
            progress: Progress::default(),
        }
    }
}

impl SvmParams {
    setters! {
        /// C, the cost of a margin violation. Default: 1.
        penalty: f64;
        /// The kernel's γ times the number of features. Default: 1.
        sharpness: f32;
        /// The largest violation of the optimality conditions that may remain. Default: 0.001.
        tolerance: f64;
        /// Hears of each pair of classes.
        progress: Progress;
    }

    /// Fits on standardised inputs. It needs memory for about two copies of them, and 4 MB a thread
    /// for the kernel matrix. The result does not depend on the number of threads.
    pub fn fit<'a>(&self, inputs: impl Into<Inputs<'a>>, labels: &Labels) -> Result<Svm> {
        let inputs = inputs.into();
        ensure_positive("penalty", self.penalty)?;
        ensure_positive("sharpness", self.sharpness)?;
        ensure_positive("tolerance", self.tolerance)?;
        inputs.check_labelled(labels.len())?;
        let (width, classes, members) = (inputs.shape().size(), labels.classes(), labels.members());
        let scaler = Scaler::fit(inputs, &inputs.rows());
        let gamma = self.sharpness / width as f32;
        let present = || (0..classes).filter(|&class| !members[class].is_empty());
        let pairs: Vec<_> = present()
            .flat_map(|a| present().filter(move |&b| a < b).map(move |b| (a, b)))
            .collect();

        let solve = |&(a, b): &(usize, usize)| {
            let points = &Points::new(
                scaler.apply(inputs, &[&members[a][..], &members[b]].concat(), &[]),
                width,
            );
            let Self {
                penalty, tolerance, ..
            } = *self;
            Problem {
                points,
                positives: members[a].len(),
                penalty,
                gamma,
                tolerance,
            }
            .solve()
        };
        let progress = self.progress.of_labelled(self, inputs, labels)?;
        let mut file = progress.stage();
        let mut solved: Solved = file.load().unwrap_or_default();
        for some in pairs[solved.rhos.len()..].chunks(2 * rayon::current_num_threads()) {
            let solutions = some.par_iter().with_max_len(1).map(solve);
            for (betas, rho) in solutions.collect::<Result<Vec<_>>>()? {
                solved.betas.extend(betas.iter().map(|&beta| beta as f32));
                solved.rhos.push(rho as f32);
            }
            progress.report("SVM pairs", solved.rhos.len(), pairs.len(), "");
            file.keep(&solved)?;
        }
        file.finish(&solved)?;

        let (mut weights, mut offsets) = (vec![vec![0.0; classes]; labels.len()], vec![]);
        let mut betas = solved.betas.into_iter();
        for (&(a, b), rho) in pairs.iter().zip(solved.rhos) {
            let rows = members[a]
                .iter()
                .map(|&row| (row, b))
                .chain(members[b].iter().map(|&row| (row, a)));
            rows.zip(&mut betas)
                .for_each(|((row, rival), beta)| weights[row][rival] = beta);
            offsets.push((a, b, rho));
        }
        let support = |rows: &Vec<usize>| {
            let rows: Vec<_> = rows
                .iter()
                .copied()
                .filter(|&row| weights[row].iter().any(|&beta| beta != 0.0))
                .collect();
            Support {
                vectors: scaler.apply(inputs, &rows, &[]),
                weights: rows
                    .iter()
                    .flat_map(|&row| weights[row].iter().copied())
                    .collect(),
            }
        };
        let supports = members.iter().map(support).collect();
        Ok(Svm {
            supports,
            offsets,
            gamma,
            first: labels.indices()[0] as usize,
            scaler,
            names: labels.names().to_vec(),
        })
    }
}

/// The pairs of classes solved so far, one after another.
#[derive(Default, Serialize, Deserialize)]
struct Solved {
    #[serde(with = "crate::store::floats")]
    betas: Vec<f32>,
    #[serde(with = "crate::store::floats")]
    rhos: Vec<f32>,
}

/// One class's support vectors, and their β against each other class as `[vector, class]`.
#[derive(Clone, Serialize, Deserialize)]
struct Support {
    #[serde(with = "crate::store::floats")]
    vectors: Vec<f32>,
    #[serde(with = "crate::store::floats")]
    weights: Vec<f32>,
}

/// A multi-class SVM with a Gaussian (RBF) kernel.
///
/// ```
/// use sublearn::{Dataset, Svm};
///
/// let Dataset { train, test, .. } = Dataset::sample()?;
/// let svm = Svm::params().penalty(10.0).fit(&train.images, &train.labels)?;
/// assert!(svm.predict(&test.images)?.accuracy(&test.labels)? > 80.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Svm {
    supports: Vec<Support>,
    /// Each pair of classes, with its ρ.
    offsets: Vec<(usize, usize, f32)>,
    gamma: f32,
    /// The answer where only one class has samples.
    first: usize,
    scaler: Scaler,
    names: Vec<String>,
}

impl Svm {
    /// The default settings.
    pub fn params() -> SvmParams {
        SvmParams::default()
    }

    /// Each class's share of the pairs' votes. These are no calibrated probabilities.
    pub fn predict<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Predictions> {
        let shares = self.decide(inputs.into(), |decisions| self.shares(&decisions))?;
        Predictions::new(shares, &self.names)
    }

    /// The decision values as `[sample, pair]`, positive for a pair's first class. Pairs are of the
    /// classes that had samples, in the order (0, 1), (0, 2), … (1, 2), ….
    pub fn decisions<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Vec<f32>> {
        self.decide(inputs.into(), |decisions| decisions)
    }

    fn shares(&self, decisions: &[f32]) -> Vec<f32> {
        let mut votes = vec![0.0; self.names.len()];
        for (&(a, b, _), &decision) in self.offsets.iter().zip(decisions) {
            votes[if decision > 0.0 { a } else { b }] +=
                if decision.is_nan() { decision } else { 1.0 };
        }
        votes[self.first] += f32::from(decisions.is_empty());
        let pairs = decisions.len().max(1) as f32;
        votes.into_iter().map(|vote| vote / pairs).collect()
    }

    /// What `keep` makes of each sample's decision values. With many classes, all of those would not fit in memory.
    fn decide(
        &self,
        inputs: Inputs,
        keep: impl Fn(Vec<f32>) -> Vec<f32> + Sync,
    ) -> Result<Vec<f32>> {
        self.scaler.check(inputs)?;
        let (width, classes) = (self.scaler.shape().size(), self.names.len());
        let vectors: Vec<_> = self
            .supports
            .iter()
            .map(|support| Points::new(support.vectors.clone(), width))
            .collect();
        let of_block = |rows: &[usize]| {
            let points = Points::new(self.scaler.apply(inputs, rows, &[]), width);
            let sums = |(vectors, support): (&Points, &Support)| match vectors.len() {
                0 => vec![0.0; rows.len() * classes],
                len => product(
                    &points.kernel(0..rows.len(), vectors, self.gamma),
                    &support.weights,
                    len,
                ),
            };
            let sums: Vec<_> = vectors.iter().zip(&self.supports).map(sums).collect();
            let of_sample = |sample: usize| {
                let decision = |&(a, b, rho): &(usize, usize, f32)| {
                    sums[a][sample * classes + b] + sums[b][sample * classes + a] - rho
                };
                keep(self.offsets.iter().map(decision).collect())
            };
            (0..rows.len()).flat_map(of_sample).collect::<Vec<_>>()
        };
        let rows = inputs.rows();
        Ok(rows.par_chunks(2 * BLOCK).flat_map_iter(of_block).collect())
    }

    /// The shares of the votes, in ONNX.
    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Result<Value> {
        crate::error::ensure_some(
            "the pairs of classes of an SVM to export",
            self.offsets.len(),
        )?;
        let width = self.scaler.shape().size();
        let classes = self.names.len();
        let pairs = self.offsets.len();
        let rows = self.scaler.export(graph, rows);
        let norms = graph.op_with("ReduceSumSquare", &[rows], &[("axes", &[1])]);
        let sums = |support: &Support| {
            // A class with no vectors gets one of no weight.
            let [vectors, weights] = [(&support.vectors, width), (&support.weights, classes)]
                .map(|(values, len)| [&values[..], &vec![0.0; len]].concat());
            let dots = graph.dots(rows, &vectors, width);
            let distances = graph.apply("Mul", dots, &[-2.0]);
            let distances = graph.apply("Add", distances, &Points::new(vectors, width).norms);
            let distances = graph.op("Add", &[distances, norms]);
            let exponents = graph.apply("Mul", distances, &[-self.gamma]);
            let kernel = graph.op("Exp", &[exponents]);
            graph.product(kernel, &weights, classes)
        };
        let sums = Vec::from_iter(self.supports.iter().map(sums));
        let sums = graph.join(&sums);
        let places: (Vec<_>, Vec<_>) = self
            .offsets
            .iter()
            .map(|&(a, b, _)| (a * classes + b, b * classes + a))
            .unzip();
        let terms = [places.0, places.1].map(|places| graph.pick(sums, 1, &places));
        let decisions = graph.op("Add", &terms);
        let wins = graph.apply(
            "Greater",
            decisions,
            &Vec::from_iter(self.offsets.iter().map(|pair| pair.2)),
        );
        // Each pair's vote starts with its second class, and a win moves it to the first.
        let (mut moves, mut votes) = (vec![0.0; pairs * classes], vec![0.0; classes]);
        for (&(a, b, _), row) in self.offsets.iter().zip(moves.chunks_mut(classes)) {
            (row[a], row[b], votes[b]) = (1.0, -1.0, votes[b] + 1.0);
        }
        let wins = graph.floats_of(wins);
        let moved = graph.product(wins, &moves, classes);
        let votes = graph.apply("Add", moved, &votes);
        Ok(graph.apply("Div", votes, &[pairs as f32]))
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of support vectors.
    pub fn support_vectors(&self) -> usize {
        self.supports
            .iter()
            .map(|support| support.weights.len() / self.names.len())
            .sum()
    }

    /// A support vector stores its features and a weight against each other class, and uses each once.
    pub fn cost(&self) -> Cost {
        let numbers =
            (self.support_vectors() * (self.scaler.shape().size() + self.names.len() - 1)) as u64;
        let pairs = self.offsets.len() as u64;
        Cost {
            params: numbers + pairs,
            macs: numbers,
            bias_adds: pairs,
        }
    }
}

impl fmt::Debug for Svm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "Svm({} support vectors, {} classes)",
            self.support_vectors(),
            self.names.len()
        )
    }
}
