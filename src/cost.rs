//! The size of a model, the work of one prediction, and the time and memory of a fit.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// What a model costs to store, and to apply to one sample.
///
/// ```
/// # use sublearn::*;
/// let cost: Cost = Architecture::default().cost(Shape::new(32, 32, 1), 10)?;
/// assert_eq!((cost.params, cost.macs), (61_706, 416_520));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// Learned numbers. Running statistics are not counted.
    pub params: u64,
    /// Multiply-accumulates in convolutions and linear layers.
    pub macs: u64,
    /// Bias additions in those layers, which some conventions count as operations.
    pub bias_adds: u64,
}

impl Cost {
    /// Filters with a bias each, applied at this many positions.
    pub(crate) fn of_filters(weights: usize, biases: usize, positions: usize) -> Self {
        let [weights, biases, positions] = [weights, biases, positions].map(|count| count as u64);
        Self {
            params: weights + biases,
            macs: weights * positions,
            bias_adds: biases * positions,
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            params: self.params + other.params,
            macs: self.macs + other.macs,
            bias_adds: self.bias_adds + other.bias_adds,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// What a fit and its predictions are expected to take.
///
/// ```
/// # use sublearn::*;
/// let lenet = ClassifierParams::NeuralNet(NeuralNet::params());
/// let params = Pipeline::params(FrontEndParams::default(), lenet);
/// let workload = Workload { shape: Shape::new(32, 32, 1), classes: 10, train: 60_000, test: 10_000 };
/// let estimate = params.estimate(workload, Calibration::measure(Device::Cpu)?)?;
/// assert!(estimate.seconds > 0.0 && estimate.bytes > 6e7);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// For a tree that grows to its limits, and a training that does not stop early.
    pub seconds: f64,
    /// The most memory at any one time.
    pub bytes: f64,
}
