//! Which classes a classifier mistakes for which.

use serde::{Deserialize, Serialize};

use super::{Labels, Predictions};
use crate::error::{Result, ensure_equal};

/// A confusion matrix. Classes are matched by name.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let confusion = Slm::params().fit(&points, &labels)?.predict(&points)?.confusion(&labels)?;
/// assert_eq!(confusion.counts, [50, 0, 0, 50]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confusion {
    /// The model's classes, and then any that only the labels have.
    pub names: Vec<String>,
    /// `[true class, predicted class]`.
    pub counts: Vec<u32>,
}

impl Predictions {
    /// Counts the samples of each true and predicted class.
    pub fn confusion(&self, labels: &Labels) -> Result<Confusion> {
        let (classes, mut names) = (self.classes(), self.names().to_vec());
        ensure_equal("number of labels", classes.len(), labels.len())?;
        names.extend(
            labels
                .names()
                .iter()
                .filter(|name| !self.names().contains(name))
                .cloned(),
        );
        let rows = Vec::from_iter(
            labels
                .names()
                .iter()
                .filter_map(|name| names.iter().position(|other| other == name)),
        );
        let mut counts = vec![0; names.len() * names.len()];
        classes
            .iter()
            .zip(labels.indices())
            .for_each(|(&found, &label)| {
                counts[rows[label as usize] * names.len() + found as usize] += 1
            });
        Ok(Confusion { names, counts })
    }

    /// The samples that are classified wrongly, the most confident first.
    pub fn mistakes(&self, labels: &Labels) -> Result<Vec<usize>> {
        ensure_equal("number of labels", self.len(), labels.len())?;
        let mut wrong = Vec::from_iter(
            (0..labels.len()).filter(|&sample| self.best(sample).0 != labels.name(sample)),
        );
        wrong.sort_by(|&a, &b| self.best(b).1.total_cmp(&self.best(a).1));
        Ok(wrong)
    }
}
