//! How long fits report where they are.

use std::fmt;
use std::sync::Arc;

/// One step of a fit.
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

/// Receives the [`Update`]s of a fit. The default discards them.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    /// Calls `listener` with each update.
    pub fn new(listener: impl Fn(&Update) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// Prints each update as a line, which suits notebooks and logs.
    pub fn print() -> Self {
        Self::new(|update| println!("{update}"))
    }

    pub(crate) fn report(&self, stage: &str, done: usize, total: usize, note: impl fmt::Display) {
        if let Some(listener) = &self.0 {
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
