//! How much compute a run may use.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// A run's size. A greater budget is better evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    /// A few steps on a few images: proves that a cell runs
    Smoke,
    /// A short, tuned schedule
    Quick,
    /// The paper's protocol, unreduced
    Paper,
}

impl Budget {
    pub const ALL: [Self; 3] = [Self::Smoke, Self::Quick, Self::Paper];

    pub fn name(self) -> &'static str {
        match self {
            Self::Smoke => "smoke",
            Self::Quick => "quick",
            Self::Paper => "paper",
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
