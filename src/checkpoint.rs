//! How a long fit keeps its state, and finds it again.
//!
//! A fit is a sequence of stages, each with one file. A repeated fit walks the same stages, and
//! takes each one's state from its file. So a grown tree needs no record of its own: growth makes
//! the same choices from the same trained candidates.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::data::{Inputs, Labels};
use crate::error::{Error, Result};
use crate::progress::Progress;

/// A stage that took less than this share of the interval is not saved at its end, but done again.
const SHORT_STAGE: u32 = 40;

/// Where and how often a fit saves its state. Give it to [`Progress::saving`].
///
/// The same fit then resumes, to the same bits. A fit with other settings, data or code does not
/// see those files. They stay until you delete the folder.
///
/// ```
/// use sublearn::{Checkpoints, Error, Progress, Slm};
///
/// let (folder, (points, labels)) = (tempfile::tempdir()?, sublearn::two_moons(100, 0.2, 0)?);
/// let checkpoints = Checkpoints::new(folder.path());
/// checkpoints.stop.store(true, std::sync::atomic::Ordering::Relaxed);
/// let fit = |checkpoints| Slm::boost().progress(Progress::default().saving(checkpoints)).fit(&points, &labels);
/// assert!(matches!(fit(checkpoints), Err(Error::Interrupted)));
/// assert!(fit(Checkpoints::new(folder.path())).is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// The folder of the files.
    pub folder: PathBuf,
    /// The work between two saves. Default: 40 seconds.
    pub interval: Duration,
    /// Once this is set, the fit saves and fails with [`Error::Interrupted`].
    pub stop: Arc<AtomicBool>,
    stages: Arc<AtomicUsize>,
}

impl Checkpoints {
    /// The default settings, with this folder.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            interval: Duration::from_secs(40),
            stop: Arc::default(),
            stages: Arc::default(),
        }
    }
}

impl Progress {
    /// The progress of one fit. Its checkpoints get a folder that is named by all that decides the result.
    pub(crate) fn of_fit(&self, settings: &impl Serialize, inputs: &[Inputs]) -> Result<Self> {
        let Some(checkpoints) = &self.checkpoints else {
            return Ok(self.clone());
        };
        let settings = serde_json::to_vec(settings)
            .map_err(|cause| Error::failed("naming a checkpoint", cause))?;
        let mut hash = Sha256::new_with_prefix(crate::CODE_VERSION).chain_update(settings);
        for inputs in inputs {
            hash.update(format!("{inputs:?}"));
            hash.update(inputs.bytes());
        }
        let folder = checkpoints.folder.join(&hex::encode(hash.finalize())[..24]);
        Ok(self.clone().saving(Checkpoints {
            folder,
            stages: Arc::default(),
            ..checkpoints.clone()
        }))
    }

    /// [`Self::of_fit`] for labelled samples.
    pub(crate) fn of_labelled(
        &self,
        settings: &impl Serialize,
        inputs: Inputs,
        labels: &Labels,
    ) -> Result<Self> {
        self.of_fit(&(settings, labels), &[inputs])
    }

    /// The file of the fit's next stage.
    pub(crate) fn stage(&self) -> StageFile<'_> {
        let file = |checkpoints: &Checkpoints| {
            checkpoints.folder.join(format!(
                "{}.safetensors",
                checkpoints.stages.fetch_add(1, Ordering::Relaxed)
            ))
        };
        StageFile {
            place: self
                .checkpoints
                .as_ref()
                .map(|checkpoints| (checkpoints, file(checkpoints))),
            progress: self,
            saved: Instant::now(),
            is_current: false,
        }
    }
}

/// Without checkpoints, it does nothing.
pub(crate) struct StageFile<'a> {
    place: Option<(&'a Checkpoints, PathBuf)>,
    progress: &'a Progress,
    saved: Instant,
    /// Whether the file holds the state as it is now.
    is_current: bool,
}

impl StageFile<'_> {
    /// The saved state. A damaged one is reported, and the stage starts over.
    pub fn load<T: DeserializeOwned>(&mut self) -> Option<T> {
        let (_, path) = self.place.as_ref().filter(|(_, path)| path.exists())?;
        let state = crate::load(path).map_err(|error| {
            self.progress.report(
                Progress::WARNING,
                0,
                0,
                format_args!("{error}; that stage starts over"),
            )
        });
        (self.saved, self.is_current) = (Instant::now(), state.is_ok());
        state.ok()
    }

    pub fn is_due(&self) -> bool {
        self.place.as_ref().is_some_and(|(checkpoints, _)| {
            checkpoints.stop.load(Ordering::Relaxed) || self.saved.elapsed() >= checkpoints.interval
        })
    }

    /// To be called after each piece of work. Saves the state if that is due.
    pub fn keep(&mut self, state: &impl Serialize) -> Result<()> {
        self.is_current = false;
        if self.is_due() {
            self.save(state)
        } else {
            Ok(())
        }
    }

    /// Saves the stage's last state, unless that is not worth it.
    pub fn finish(&mut self, state: &impl Serialize) -> Result<()> {
        let is_long = self.place.as_ref().is_some_and(|(checkpoints, _)| {
            self.saved.elapsed() >= checkpoints.interval / SHORT_STAGE
        });
        if is_long && !self.is_current {
            self.save(state)
        } else {
            Ok(())
        }
    }

    fn save(&mut self, state: &impl Serialize) -> Result<()> {
        let Some((checkpoints, path)) = &self.place else {
            return Ok(());
        };
        std::fs::create_dir_all(&checkpoints.folder).map_err(|cause| Error::Io {
            path: checkpoints.folder.clone(),
            cause,
        })?;
        crate::save(state, path)?;
        (self.saved, self.is_current) = (Instant::now(), true);
        if checkpoints.stop.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }
}
