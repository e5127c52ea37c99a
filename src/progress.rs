//! How long fits report where they are.

use std::fmt;
use std::sync::Arc;

use crate::checkpoint::Checkpoints;

/// One step of a fit.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let progress = Progress::new(|update: &Update| assert!(update.done <= update.total));
/// Slm::forest().progress(progress).fit(&points, &labels)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    /// What is being fitted, such as `refine` or `hop 2`.
    pub stage: String,
    /// The units of this stage that are finished.
    pub done: usize,
    /// The most units that this stage takes.
    pub total: usize,
    /// The latest measurements, in words. May be empty.
    pub note: String,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} {}/{} {}",
            self.stage, self.done, self.total, self.note
        )
    }
}

type Listener = dyn Fn(&Update) + Send + Sync;

/// Receives the [`Update`]s of a fit, and may save its state. The default does neither.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// Slm::forest().progress(Progress::print()).fit(&points, &labels)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Progress {
    listener: Option<Arc<Listener>>,
    pub(crate) checkpoints: Option<Checkpoints>,
}

impl Progress {
    /// The stage of an update that reports trouble which the fit has overcome.
    pub const WARNING: &str = "warning";

    /// Calls `listener` with each update.
    pub fn new(listener: impl Fn(&Update) + Send + Sync + 'static) -> Self {
        Self {
            listener: Some(Arc::new(listener)),
            checkpoints: None,
        }
    }

    /// Prints each update as a line, which suits notebooks and logs.
    pub fn print() -> Self {
        Self::new(|update| println!("{update}"))
    }

    /// Also saves the state of a network, a soft tree, an SVM or an ensemble as it is fitted.
    #[must_use]
    pub fn saving(self, checkpoints: Checkpoints) -> Self {
        Self {
            checkpoints: Some(checkpoints),
            ..self
        }
    }

    pub(crate) fn report(&self, stage: &str, done: usize, total: usize, note: impl fmt::Display) {
        if let Some(listener) = &self.listener {
            listener(&Update {
                stage: stage.into(),
                done,
                total,
                note: note.to_string(),
            });
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Progress")
    }
}
