//! Class labels with their names, and stratified splits.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::gather;
use crate::error::{Result, ensure, ensure_share};
use crate::random::{generator, permutation};

/// One class a sample, as an index into the class names.
///
/// ```
/// # use sublearn::*;
/// let labels = Labels::new(vec![1, 0, 1], vec!["cat".into(), "dog".into()])?;
/// assert_eq!((labels.name(0), labels.classes()), ("dog", 2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    indices: Vec<u32>,
    names: Vec<String>,
}

impl Labels {
    /// Labels whose classes are called `names`.
    pub fn new(indices: Vec<u32>, names: Vec<String>) -> Result<Self> {
        if let Some(&largest) = indices.iter().max() {
            let expected = format_args!("under {}, the number of class names", names.len());
            ensure((largest as usize) < names.len(), "label", expected, largest)?;
        }
        Ok(Self { indices, names })
    }

    /// Labels of `classes` classes that are called `0`, `1` and so on.
    pub fn numbered(indices: Vec<u32>, classes: usize) -> Result<Self> {
        Self::new(
            indices,
            (0..classes).map(|class| class.to_string()).collect(),
        )
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The number of classes, whether or not each has a sample.
    pub fn classes(&self) -> usize {
        self.names.len()
    }

    /// Each sample's class.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// Each class's name.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The name of one sample's class.
    ///
    /// # Panics
    /// If there is no such sample.
    pub fn name(&self, sample: usize) -> &str {
        &self.names[self.indices[sample] as usize]
    }

    /// The samples of each class.
    pub fn members(&self) -> Vec<Vec<usize>> {
        members(&self.indices, self.classes())
    }

    /// The labels of the listed samples, in that order.
    pub fn select(&self, samples: &[usize]) -> Result<Self> {
        Ok(Self {
            indices: gather(&self.indices, 1, samples)?,
            names: self.names.clone(),
        })
    }

    /// `count` random samples, equally many of each class, in ascending order.
    pub fn balanced(&self, count: usize, seed: u64) -> Result<Vec<usize>> {
        let classes = self.classes();
        let expected = format_args!("a positive multiple of the {classes} classes");
        ensure(
            count > 0 && count.is_multiple_of(classes),
            "number of labelled samples",
            expected,
            count,
        )?;
        let chosen = self
            .draw(vec![count / classes; classes], seed, "balanced")
            .1;
        let expected = format_args!("at least {} of each", count / classes);
        ensure(
            chosen.len() == count,
            "samples of the classes",
            expected,
            "fewer",
        )?;
        Ok(chosen)
    }

    /// Splits the samples at random into (kept, held out), each in ascending order.
    ///
    /// `share` of every class is held out, rounded, but never a class's last sample.
    pub fn hold_out(&self, share: f32, seed: u64) -> Result<(Vec<usize>, Vec<usize>)> {
        ensure_share("held-out share", share)?;
        let quota = |rows: &Vec<usize>| {
            ((rows.len() as f32 * share).round() as usize).min(rows.len().saturating_sub(1))
        };
        Ok(self.draw(self.members().iter().map(quota).collect(), seed, "hold out"))
    }

    /// The samples that are (left, drawn) once each class's quota is filled in a random order.
    fn draw(&self, mut quotas: Vec<usize>, seed: u64, purpose: &str) -> (Vec<usize>, Vec<usize>) {
        let mut held = vec![false; self.len()];
        for sample in permutation(self.len(), &mut generator(seed, purpose, 0)) {
            let quota = &mut quotas[self.indices[sample] as usize];
            held[sample] = *quota > 0;
            *quota = quota.saturating_sub(1);
        }
        (0..self.len()).partition(|&sample| !held[sample])
    }
}

/// The samples of each class.
pub(crate) fn members(indices: &[u32], classes: usize) -> Vec<Vec<usize>> {
    let mut members = vec![vec![]; classes];
    indices
        .iter()
        .enumerate()
        .for_each(|(sample, &class)| members[class as usize].push(sample));
    members
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Labels({} in {} classes)", self.len(), self.classes())
    }
}
