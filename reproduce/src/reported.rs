//! The numbers that the papers print. They reach verdicts and reports, and never a run.

use serde::Deserialize;

/// What a number measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// The percentage of test images that are classified rightly.
    Accuracy,
    /// The percentage of test images that are classified wrongly.
    Error,
    /// Learned numbers.
    Params,
    /// Operations for one image.
    Flops,
}

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::Error => "error",
            Self::Params => "params",
            Self::Flops => "flops",
        }
    }

    /// Turns an accuracy into this metric's percentage, and that percentage back into an accuracy.
    pub fn orient(self, percent: f64) -> f64 {
        if self == Self::Error {
            100.0 - percent
        } else {
            percent
        }
    }

    pub fn is_cost(self) -> bool {
        matches!(self, Self::Params | Self::Flops)
    }
}

/// One printed number.
#[derive(Debug, Deserialize)]
pub struct Reported {
    pub table: String,
    pub setting: String,
    pub method: String,
    pub metric: Metric,
    pub reported: f64,
}
