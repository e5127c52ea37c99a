//! How a result stands against the accepted one.

use crate::record::Measurement;
use crate::sheet::Entry;
use crate::summary::{Spread, Summary};
use crate::verdict::{Verdict, tolerance};

/// A score this many allowances above the accepted one is suspect.
const SUSPECT_RISE: f64 = 3.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    Holds,
    /// It holds, but says nothing about today's code.
    OutOfDate,
    NotAccepted,
    Missing,
    Failed,
    Fell,
    LostThePaper,
    FitsWorse,
    TooHigh,
    Leaked,
}

impl Finding {
    pub fn of(entry: &Entry, result: &Summary, accepted: Option<&Summary>) -> Self {
        let Some((accuracy, run)) = result.accuracy().zip(result.example()) else {
            return Self::Failed;
        };
        // Real data sets have a few duplicates, and the accepted run has counted them.
        let duplicates = accepted
            .and_then(Summary::example)
            .map_or(run.scored_images / 100, |accepted| accepted.overlap);
        if run.overlap > duplicates {
            return Self::Leaked;
        }
        let Some((before, allowed)) = accepted.and_then(baseline) else {
            return Self::NotAccepted;
        };
        let meets_paper = |result| {
            entry
                .compare(entry.score, result)
                .verdict
                .is_some_and(Verdict::meets_paper)
        };
        match accuracy.mean - before.mean {
            change if change < -allowed => Self::Fell,
            change if change > SUSPECT_RISE * allowed => Self::TooHigh,
            _ if meets_paper(accepted) && !meets_paper(Some(result)) => Self::LostThePaper,
            _ if accepted.is_some_and(|accepted| fits_worse(result, accepted)) => Self::FitsWorse,
            _ if result.current => Self::Holds,
            _ => Self::OutOfDate,
        }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Holds | Self::OutOfDate | Self::NotAccepted)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Holds => "ok",
            Self::OutOfDate => "not checked: the recipe or code has changed since this run",
            Self::NotAccepted => "not checked: no accepted result at this budget",
            Self::Missing => "REGRESSION: it was asked for, but has no up-to-date result",
            Self::Failed => "REGRESSION: the run failed",
            Self::Fell => "REGRESSION: below the accepted result",
            Self::LostThePaper => "REGRESSION: no longer meets the paper",
            Self::FitsWorse => "REGRESSION: the training loss is above the accepted one",
            Self::TooHigh => "REGRESSION: implausibly high; look for a leak before you accept it",
            Self::Leaked => "REGRESSION: test images are in the training set",
        }
    }
}

/// Whether the last training loss has risen by over 15% and 0.02, and by over three deviations.
///
/// This sees faults that a network learns its way around, such as a logit of the wrong sign.
fn fits_worse(result: &Summary, accepted: &Summary) -> bool {
    let last = |run: &Measurement| Some(run.history.as_ref()?.stages.last()?.epochs.last()?.loss);
    let [now, before] =
        [result, accepted].map(|result| result.spread(|run| last(run).map_or(0.0, f64::from)));
    let is_same_recipe = result.first().experiment.config == accepted.first().experiment.config;
    now.zip(before).is_some_and(|(now, before)| {
        is_same_recipe
            && now.mean - before.mean
                > (0.15 * before.mean + 0.02).max(3.0 * before.std.unwrap_or(0.0))
    })
}

/// An accepted accuracy, and how far below it a run may be: three standard deviations over its
/// seeds. Few seeds say little about that, so it is at least two binomial standard errors.
pub fn baseline(accepted: &Summary) -> Option<(Spread, f64)> {
    let accuracy = accepted.accuracy()?;
    let least = tolerance(accuracy.mean, accepted.example()?.scored_images);
    Some((accuracy, least.max(3.0 * accuracy.std.unwrap_or(0.0))))
}
