//! The one rule that compares a measurement with a paper's figure.

use crate::budget::Budget;
use crate::units::unit_of;

/// How a measurement stands against the paper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Reproduced,
    Reached,
    Short,
    Inconclusive,
    Failed,
    NotRun,
    Matches,
    Differs,
}

impl Verdict {
    pub const ALL: [Self; 8] = [
        Self::Reproduced,
        Self::Reached,
        Self::Short,
        Self::Inconclusive,
        Self::Failed,
        Self::NotRun,
        Self::Matches,
        Self::Differs,
    ];

    /// Judges an accuracy. `test_images` is the size of the paper's test set, and `comparable` says
    /// that the run used all of it, with the paper's model.
    pub fn of_accuracy(
        measured: f64,
        reported: f64,
        test_images: usize,
        budget: Budget,
        comparable: bool,
    ) -> Self {
        let meets = measured >= reported - tolerance(reported, test_images);
        match (comparable, meets, budget) {
            (true, true, Budget::Paper) => Self::Reproduced,
            (true, true, _) => Self::Reached,
            (true, false, Budget::Paper) => Self::Short,
            _ => Self::Inconclusive,
        }
    }

    /// Judges a count at the printed precision: hundredths of the unit (K, M or G), or thousandths
    /// where the paper prints them. The papers both round and cut off, so either one matches.
    pub fn of_count(measured: f64, reported: f64) -> Self {
        let hundredth = unit_of(reported).0 / 100.0;
        let step = if reported % hundredth == 0.0 {
            hundredth
        } else {
            hundredth / 10.0
        };
        if (-0.5..1.0).contains(&((measured - reported) / step)) {
            Self::Matches
        } else {
            Self::Differs
        }
    }

    pub fn meets_paper(self) -> bool {
        matches!(self, Self::Reproduced | Self::Reached)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::Reached => "reached",
            Self::Short => "short",
            Self::Inconclusive => "inconclusive",
            Self::Failed => "failed",
            Self::NotRun => "not-run",
            Self::Matches => "matches",
            Self::Differs => "differs",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Reproduced => "Within tolerance or better, with the paper’s protocol.",
            Self::Reached => {
                "Within tolerance or better, with the same model and our own shorter recipe."
            }
            Self::Short => "Below the tolerance, with the paper’s protocol as we read it.",
            Self::Inconclusive => {
                "Below the tolerance at a smaller budget; or, whatever the score, a substitute model or part of the test set."
            }
            Self::Failed => "The run stopped with an error, so there is no figure.",
            Self::NotRun => "There is no result yet.",
            Self::Matches => {
                "A size or cost equals the paper’s at the printed precision, counted the paper’s way."
            }
            Self::Differs => "A size or cost does not.",
        }
    }
}

/// Two binomial standard errors of a percentage that was measured on `images` images, in points.
pub fn tolerance(percent: f64, images: usize) -> f64 {
    2.0 * (percent * (100.0 - percent) / images as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    #[test]
    fn tolerance_is_two_binomial_standard_errors() {
        assert!((tolerance(50.0, 10_000) - 1.0).abs() < 1e-12);
        assert!((tolerance(99.30, 10_000) - 0.1667).abs() < 1e-4);
    }

    #[test]
    fn accuracy_is_judged_by_tolerance_budget_and_comparability() {
        let judge = |measured, budget, comparable| {
            Verdict::of_accuracy(measured, 99.30, 10_000, budget, comparable)
        };
        assert_eq!(judge(99.14, Budget::Paper, true), Reproduced);
        assert_eq!(judge(99.13, Budget::Paper, true), Short);
        assert_eq!(judge(99.90, Budget::Quick, true), Reached);
        assert_eq!(judge(99.13, Budget::Quick, true), Inconclusive);
        assert_eq!(judge(100.0, Budget::Smoke, false), Inconclusive);
        assert_eq!(judge(10.00, Budget::Paper, false), Inconclusive);
    }

    #[test]
    fn counts_are_compared_at_the_printed_precision() {
        assert_eq!(Verdict::of_count(61_706.0, 61_710.0), Matches);
        assert_eq!(Verdict::of_count(61_704.0, 61_710.0), Differs);
        assert_eq!(Verdict::of_count(3_581_308.0, 3_580_000.0), Matches);
        assert_eq!(Verdict::of_count(14_748_796.0, 14_740_000.0), Matches);
        assert_eq!(Verdict::of_count(14_750_000.0, 14_740_000.0), Differs);
        assert_eq!(Verdict::of_count(3_130_000.0, 3_128_000.0), Differs);
    }
}
