//! The training data, split and passed through a fitted front end.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::front::{FrontEnd, FrontEndParams, needs_images};
use crate::data::{Features, Images, Inputs, Labels, Table};
use crate::error::Result;
use crate::progress::Progress;

/// All that a [`Prepared`] depends on, apart from the data. Its JSON serves as a cache key.
///
/// ```
/// # use sublearn::*;
/// let key = |classifier| {
///     serde_json::json!(Pipeline::params(FrontEndParams::default(), classifier).preparation())
/// };
/// assert_eq!(key(ClassifierParams::Svm(Svm::params())), key(ClassifierParams::Slm(Slm::params())));
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Preparation {
    pub(super) front: FrontEndParams,
    pub(super) seed: u64,
}

/// A fitted front end with its output on the training samples. Several classifiers can share it,
/// and [`save`](crate::save) can store it.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let svm = ClassifierParams::Svm(Svm::params());
/// let params = Pipeline::params(FrontEndParams::default(), svm);
/// let prepared: Prepared = params.prepare(&points, &labels)?;
/// assert_eq!(params.fit_prepared(&prepared)?.cost(), params.fit(&points, &labels)?.cost());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub(super) front: FrontEnd,
    /// The training samples, their copies, and last the validation samples.
    pub(super) output: Table,
    pub(super) labels: Labels,
    held_out: usize,
    /// Where only some labels are kept: every sample that is not held out, with no label.
    pub(super) pool: Option<Table>,
}

impl Preparation {
    /// The validation samples are set aside first, so that no fit and no copy comes from them.
    pub(super) fn run(
        &self,
        inputs: Inputs,
        labels: &Labels,
        progress: &Progress,
    ) -> Result<Prepared> {
        let FrontEndParams {
            labelled,
            validation,
            resize,
            pad,
            copies,
            augment,
            ..
        } = self.front;
        self.front.check()?;
        inputs.check_labelled(labels.len())?;
        let known = labelled.map_or_else(
            || Ok(inputs.rows()),
            |count| labels.balanced(count, self.seed),
        )?;
        let [kept, held_out] =
            <[_; 2]>::from(labels.select(&known)?.hold_out(validation, self.seed)?)
                .map(|part| Vec::from_iter(part.into_iter().map(|at| known[at])));
        let mut front = FrontEnd {
            input: inputs.shape(),
            resize,
            pad,
            ..FrontEnd::default()
        };
        let output = match inputs {
            Inputs::Features(_)
                if self.front.has_features() || resize.or(pad).is_some() || copies > 0 =>
            {
                return Err(needs_images());
            }
            Inputs::Features(features) => {
                Table::Features(features.select(&[&kept[..], &held_out].concat())?)
            }
            Inputs::Images(images) => {
                let train = front.sized(images.select(&kept)?)?;
                front.fit(
                    &self.front,
                    &train,
                    &labels.select(&kept)?,
                    self.seed,
                    progress,
                )?;
                let mut pixels = train.pixels().to_vec();
                for copy in 1..=copies {
                    pixels.extend(train.augmented(augment, copy, self.seed)?.pixels());
                }
                pixels.extend(front.sized(images.select(&held_out)?)?.pixels());
                front.features(Images::new(train.shape(), pixels)?)?
            }
        };
        let rest =
            Vec::from_iter((0..inputs.len()).filter(|row| held_out.binary_search(row).is_err()));
        let pool = labelled
            .map(|_| front.transform(inputs.select(&rest)?.inputs()))
            .transpose()?;
        let labels = labels.select(&[&kept.repeat(copies + 1)[..], &held_out].concat())?;
        Ok(Prepared {
            front,
            output,
            labels,
            held_out: held_out.len(),
            pool,
        })
    }
}

impl Prepared {
    /// The (training, validation) rows of the output.
    pub(super) fn rows(&self) -> (Vec<usize>, Vec<usize>) {
        (0..self.labels.len()).partition(|row| row + self.held_out < self.labels.len())
    }

    /// The training rows alone. Images become their pixel values.
    pub(super) fn table(&self) -> Result<(Cow<'_, Features>, Labels)> {
        let (rows, table) = (self.rows().0, self.output.features());
        let table = if self.held_out == 0 {
            table
        } else {
            Cow::Owned(table.select(&rows)?)
        };
        Ok((table, self.labels.select(&rows)?))
    }
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Prepared({:?}, {} held out)", self.output, self.held_out)
    }
}
