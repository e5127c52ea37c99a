//! The size of a model and the work of one prediction.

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
