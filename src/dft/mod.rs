//! Supervised feature selection: the discriminant and relevant feature tests (Yang et al. 2022).
//!
//! [`splits`] cuts each column at evenly spaced thresholds, [`loss`] scores the best cut, and
//! [`ranking`] chooses the columns.

mod loss;
mod ranking;
mod splits;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::{Features, Inputs, Labels, check_targets, standardised};
use crate::error::{Result, ensure_some, ensure_within};
pub(crate) use loss::Target;
use ranking::Ranking;
pub(crate) use ranking::elbow;
pub(crate) use splits::Cut;

/// Defines a test's settings and fitted type. The two tests differ only in `fit`.
macro_rules! feature_test {
    ($params:ident, $(#[$doc:meta])* $test:ident) => {
        #[doc = concat!("The settings of [`", stringify!($test), "`].")]
        ///
        /// ```
        #[doc = concat!("let params = sublearn::", stringify!($test), "::params().bins(32).keep(512);")]
        /// assert_eq!(serde_json::json!(params), serde_json::json!({ "bins": 32, "keep": 512 }));
        /// ```
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $params {
            bins: usize,
            pub(crate) keep: Option<usize>,
        }

        impl Default for $params {
            fn default() -> Self {
                Self { bins: 16, keep: None }
            }
        }

        impl $params {
            setters! {
                /// A column's range is cut into this many equal bins, from 2 to 1,024. The default is 16.
                bins: usize;
            }

            /// Selects this many columns, or all if there are fewer. The default is to stop at the
            /// elbow of the sorted losses.
            #[must_use]
            pub fn keep(self, columns: usize) -> Self {
                Self { keep: Some(columns), ..self }
            }
        }

        $(#[$doc])*
        #[derive(Clone, Serialize, Deserialize)]
        pub struct $test(Ranking);

        impl $test {
            /// The default settings.
            pub fn params() -> $params {
                $params::default()
            }

            /// The loss of every column that was fitted on. Lower is better.
            pub fn losses(&self) -> &[f32] {
                &self.0.losses
            }

            /// The selected columns, by rising loss. Ties go to the lowest index.
            pub fn selected(&self) -> &[usize] {
                &self.0.selected
            }

            /// The selected columns of `table`, in that order.
            pub fn transform(&self, table: &Features) -> Result<Features> {
                self.0.transform(table)
            }
        }

        impl fmt::Debug for $test {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{}({} of {} columns)", stringify!($test), self.selected().len(), self.losses().len())
            }
        }
    };
}

feature_test!(
    DftParams,
    /// The discriminant feature test. A column's loss is the entropy of the labels, in bits, that
    /// remains after its best split.
    ///
    /// ```
    /// use sublearn::{Dft, Features, Labels};
    ///
    /// let table = Features::new(2, vec![0.0, 1.0, 1.0, 2.0, 0.0, 8.0, 1.0, 9.0])?;
    /// let dft = Dft::params().keep(1).fit(&table, &Labels::numbered(vec![0, 0, 1, 1], 2)?)?;
    /// assert_eq!(dft.losses(), [1.0, 0.0]);
    /// assert_eq!(dft.transform(&table)?.values(), [1.0, 2.0, 8.0, 9.0]);
    /// # Ok::<(), sublearn::Error>(())
    /// ```
    Dft
);

feature_test!(
    RftParams,
    /// The relevant feature test: [`Dft`] for regression. A column's loss is the root mean squared
    /// error of predicting each side of its best split by that side's mean target.
    ///
    /// ```
    /// # use sublearn::*;
    /// let table = Features::new(1, vec![0.0, 1.0, 8.0, 9.0])?;
    /// assert_eq!(Rft::params().fit(&table, &[1.0, 3.0, 5.0, 7.0])?.losses()[0].round(), 1.0);
    /// # Ok::<(), Error>(())
    /// ```
    Rft
);

impl DftParams {
    /// Ranks the columns of `table`, which has a row for each label.
    pub fn fit(&self, table: &Features, labels: &Labels) -> Result<Dft> {
        check(self.bins, self.keep)?;
        Inputs::from(table).check_labelled(labels.len())?;
        let cuts = Target::Classes {
            indices: labels.indices(),
            classes: labels.classes(),
        }
        .cuts(table, self.bins);
        Ok(Dft(Ranking::new(
            cuts.iter().map(|cut| cut.loss.max(0.0) as f32).collect(),
            self.keep,
        )))
    }
}

impl RftParams {
    /// Ranks the columns of `table`, which has a row for each target.
    pub fn fit(&self, table: &Features, targets: &[f32]) -> Result<Rft> {
        check(self.bins, self.keep)?;
        check_targets(table, targets)?;
        let (standard, _, deviation) = standardised(targets);
        let (gradients, hessians) = (&standard, &vec![1.0; targets.len()]);
        let cuts = Target::Slopes {
            gradients,
            hessians,
            lambda: 0.0,
        }
        .cuts(table, self.bins);
        let losses = cuts
            .iter()
            .map(|cut| (deviation * (1.0 + cut.loss).max(0.0).sqrt()) as f32);
        Ok(Rft(Ranking::new(losses.collect(), self.keep)))
    }
}

pub(crate) fn check_bins(bins: usize) -> Result<()> {
    ensure_within("bins", bins, 2..=1024)
}

fn check(bins: usize, keep: Option<usize>) -> Result<()> {
    check_bins(bins)?;
    ensure_some("columns to keep", keep.unwrap_or(1))
}
