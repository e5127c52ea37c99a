//! One cell's result at one budget, over its seeds.

use crate::budget::Budget;
use crate::record::{Measurement, Record};

/// Where a result comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The results folder.
    Run,
    /// The accepted results.
    Reference,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Reference => "reference",
        }
    }
}

/// A mean over seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub mean: f64,
    /// The sample standard deviation, which takes two seeds.
    pub std: Option<f64>,
}

impl Spread {
    pub fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            std: (values.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
        }
    }

    /// `99.31`, or `99.31 ± 0.04`.
    pub fn percent(self) -> String {
        format!(
            "{:.2}{}",
            self.mean,
            self.std
                .map(|std| format!(" ± {std:.2}"))
                .unwrap_or_default()
        )
    }
}

/// Records that differ only in their seeds.
pub struct Summary {
    /// At least one, in the order of their seeds.
    pub records: Vec<Record>,
    pub source: Source,
    /// Whether today's code and recipe made them.
    pub current: bool,
}

impl Summary {
    /// The record of the lowest seed.
    pub fn first(&self) -> &Record {
        &self.records[0]
    }

    /// Whether another model stands in for the paper's.
    pub fn is_substitute(&self) -> bool {
        self.first().substitute
    }

    pub fn budget(&self) -> Budget {
        self.first().budget
    }

    /// Why a seed failed, if one did. The summary then has no figures: a mean of the others would flatter it.
    pub fn failure(&self) -> Option<&str> {
        self.records.iter().find_map(Record::failure)
    }

    /// The lowest seed's measurement.
    pub fn example(&self) -> Option<&Measurement> {
        self.first()
            .measurement()
            .filter(|_| self.failure().is_none())
    }

    pub fn spread(&self, read: impl Fn(&Measurement) -> f64) -> Option<Spread> {
        let values: Option<Vec<_>> = self
            .records
            .iter()
            .map(|record| record.measurement().map(&read))
            .collect();
        Some(Spread::of(&values?))
    }

    pub fn accuracy(&self) -> Option<Spread> {
        self.spread(|measurement| measurement.accuracy)
    }

    /// The accuracy minus another result's, for each seed that both ran.
    ///
    /// A tree of one leaf is its own control and has only one path, so it makes no pair with those.
    pub fn gains_over(&self, other: &Self) -> Vec<f64> {
        let gain = |own: &Record| {
            let twin = other.records.iter().find(|twin| twin.seed == own.seed)?;
            let (ours, theirs) = (own.measurement()?, twin.measurement()?);
            let is_same = own.experiment.config == twin.experiment.config
                && theirs.tree.as_ref().is_some_and(|tree| tree.leaves() == 1);
            (!is_same).then_some(ours.accuracy - theirs.accuracy)
        };
        self.records.iter().filter_map(gain).collect()
    }

    /// The mean time of one seed.
    pub fn seconds(&self) -> Option<f64> {
        Some(self.spread(|measurement| measurement.seconds)?.mean)
    }

    /// The same in words: `41.0 s`, or `41.0 s on a GPU`.
    pub fn time(&self) -> Option<String> {
        let place = (self.first().machine.gpu.as_ref()).map_or("", |_| " on a GPU");
        Some(crate::units::duration(self.seconds()?) + place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spread_is_the_sample_standard_deviation() {
        assert_eq!(Spread::of(&[90.0, 92.0, 94.0]).percent(), "92.00 ± 2.00");
        assert_eq!(
            Spread::of(&[90.0]),
            Spread {
                mean: 90.0,
                std: None
            }
        );
    }
}
