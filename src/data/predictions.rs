//! What a classifier returns.

use std::fmt;

use super::Labels;
use crate::error::{Error, Result, ensure_some};

/// Class probabilities, one row a sample.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let predictions = Svm::params().fit(&points, &labels)?.predict(&points)?;
/// assert!(predictions.accuracy(&labels)? > 85.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Predictions {
    probabilities: Vec<f32>,
    names: Vec<String>,
}

impl Predictions {
    /// Fails on NaN, which inputs far outside the training range can cause by overflow.
    pub(crate) fn new(probabilities: Vec<f32>, names: &[String]) -> Result<Self> {
        if let Some(at) = probabilities.iter().position(|p| p.is_nan()) {
            return Err(Error::invalid(
                format_args!("sample {}", at / names.len()),
                "values like the training data's",
                "values so large that the model overflows",
            ));
        }
        Ok(Self {
            probabilities,
            names: names.to_vec(),
        })
    }

    /// The probabilities, as `[sample, class]`.
    pub fn probabilities(&self) -> &[f32] {
        &self.probabilities
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each sample's most probable class. Ties go to the lowest index.
    pub fn classes(&self) -> Vec<u32> {
        self.probabilities
            .chunks(self.names.len())
            .map(|row| argmax(row) as u32)
            .collect()
    }

    /// The percentage of samples whose most probable class has the name of their label.
    pub fn accuracy(&self, labels: &Labels) -> Result<f64> {
        let wrong = self.mistakes(labels)?.len();
        ensure_some("number of samples", labels.len())?;
        Ok(100.0 * (labels.len() - wrong) as f64 / labels.len() as f64)
    }

    /// One sample's most probable class, and its probability.
    ///
    /// # Panics
    /// If there is no such sample.
    pub fn best(&self, sample: usize) -> (&str, f32) {
        let row = &self.probabilities[sample * self.names.len()..][..self.names.len()];
        (&self.names[argmax(row)], row[argmax(row)])
    }

    pub(crate) fn len(&self) -> usize {
        self.probabilities.len() / self.names.len()
    }
}

/// The index of the first largest value.
pub(crate) fn argmax(values: &[f32]) -> usize {
    (0..values.len()).fold(
        0,
        |best, at| if values[at] > values[best] { at } else { best },
    )
}

/// Turns logits into probabilities.
pub(crate) fn softmax(row: &mut [f32]) {
    let largest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    row.iter_mut()
        .for_each(|value| *value = (*value - largest).exp());
    let sum: f32 = row.iter().sum();
    row.iter_mut().for_each(|value| *value /= sum);
}

impl fmt::Debug for Predictions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let classes = self.names.len();
        write!(f, "Predictions({} in {classes} classes)", self.len())
    }
}
