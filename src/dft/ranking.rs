//! From losses to selected columns.

use serde::{Deserialize, Serialize};

use crate::data::Features;
use crate::error::{Result, ensure_equal};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ranking {
    #[serde(with = "crate::store::floats")]
    pub losses: Vec<f32>,
    pub selected: Vec<usize>,
}

impl Ranking {
    /// Selects the `keep` columns of lowest loss, or those up to the elbow.
    pub fn new(losses: Vec<f32>, keep: Option<usize>) -> Self {
        let mut selected: Vec<usize> = (0..losses.len()).collect();
        selected.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        let sorted: Vec<f64> = selected
            .iter()
            .map(|&column| losses[column].into())
            .collect();
        selected.truncate(keep.unwrap_or_else(|| elbow(&sorted)));
        Self { losses, selected }
    }

    pub fn transform(&self, table: &Features) -> Result<Features> {
        ensure_equal("number of columns", self.losses.len(), table.columns())?;
        Ok(table.pick(&self.selected))
    }
}

/// How many of the rising losses come before the bend: the point farthest from their chord.
///
/// A point under the chord ends a run of low losses and is kept. One above it starts the plateau of
/// high losses and is not. A straight line has no bend, and all of it is kept.
pub(crate) fn elbow(sorted: &[f64]) -> usize {
    let last = sorted.len() - 1;
    // Proportional to the distance from the chord, however the axes are scaled.
    let height =
        |at: usize| (sorted[at] - sorted[0]) * last as f64 - (sorted[last] - sorted[0]) * at as f64;
    match (1..last)
        .rev()
        .max_by(|&a, &b| height(a).abs().total_cmp(&height(b).abs()))
    {
        Some(at) if height(at) > 0.0 => at,
        Some(at) if height(at) < 0.0 => at + 1,
        _ => sorted.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::elbow;

    #[test]
    fn the_elbow_separates_low_losses_from_high() {
        assert_eq!(elbow(&[0.1, 0.2, 0.97, 0.98, 0.99, 1.0, 1.0]), 2);
        assert_eq!(elbow(&[0.1, 0.1, 0.1, 0.11, 0.12, 1.0]), 5);
        assert_eq!(elbow(&[0.5; 4]), 4);
        assert_eq!(elbow(&[0.0, 1.0]), 2);
        assert_eq!(elbow(&[0.5]), 1);
    }
}
