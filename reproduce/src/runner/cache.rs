//! A run's files: its records and model, its lock, and the reasons to run it again.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result};
use sublearn::Pipeline;

use super::Run;
use crate::budget::Budget;
use crate::cell::Cell;
use crate::files;
use crate::record::{self, Record, Scoring};

/// The folder, under `--out`, that names each run that has been asked for.
pub const PLANNED: &str = "planned";

impl Run<'_> {
    /// The records of the job's cells if this very run has finished here, and else why it must run.
    /// With `thorough`, the model is opened too.
    pub fn cached(&self, thorough: bool) -> Result<Vec<Record>, String> {
        let read = |cell| {
            let text = std::fs::read(self.record_path(cell)).map_err(|_| {
                if self.checkpoints().exists() {
                    "it resumes from a checkpoint"
                } else {
                    "it has no result here"
                }
            })?;
            let record = Record::parse(&String::from_utf8_lossy(&text))
                .map_err(|error| format!("its record is damaged: {error}"))?;
            let (then, now) = (&record.experiment, &self.experiment);
            let changed = Vec::from_iter(
                now.config
                    .lines()
                    .into_iter()
                    .filter(|line| !then.config.lines().contains(line)),
            );
            match () {
                () if then.config != now.config => Err(format!(
                    "the recipe now has {}",
                    changed[..changed.len().min(3)].join(", ")
                )),
                () if then.data_hash != now.data_hash => Err("the data has changed".into()),
                () if then.code_version != now.code_version => Err("the code has changed".into()),
                () if then != now || (record.seed, &record.cell) != (self.seed, cell) => {
                    Err(format!("its result is of another run, on {}", then.device))
                }
                () => Ok(record),
            }
        };
        let records = self.job.cells().map(read).collect::<Result<_, String>>()?;
        match self.model_path() {
            Some(path) if !path.exists() => Err("its model is missing".into()),
            Some(path) if thorough => Pipeline::load(path)
                .map(|_| records)
                .map_err(|error| error.to_string()),
            _ => Ok(records),
        }
    }

    /// Whether another cell's run trains and scores the very same model.
    pub fn is_twin_of(&self, other: &Run) -> bool {
        let views = |run: &Run| Vec::from_iter(run.job.views.iter().map(|view| view.1));
        self.job.cell != other.job.cell
            && (self.seed, &self.experiment) == (other.seed, &other.experiment)
            && views(other).starts_with(&views(self))
            && other.model_path().is_some()
    }

    /// Takes the model and the measurements of a twin, if that has finished.
    pub fn adopt(&self, twin: &Run) -> Option<Vec<Record>> {
        let twins = self.job.cells().zip(twin.cached(false).ok()?);
        let records = Vec::from_iter(twins.map(|(cell, twin)| Record {
            machine: twin.machine,
            ..self.record(cell, twin.outcome)
        }));
        let pipeline = Pipeline::load(twin.model_path()?).ok()?;
        self.save(&pipeline, &records).ok().map(|()| records)
    }

    /// Notes that the run has been asked for, so that `check` misses it if it never finishes.
    pub fn announce(&self) -> Result<()> {
        let announce = |cell: &Cell| {
            let path =
                self.runner
                    .out
                    .join(PLANNED)
                    .join(record::path(cell, self.job.budget, self.seed));
            if path.exists() {
                Ok(())
            } else {
                files::write(
                    &path,
                    &serde_json::to_string(&(cell, self.job.budget, self.seed))?,
                )
            }
        };
        self.job
            .cells()
            .filter(|_| self.runner.scoring == Scoring::Test && self.job.setting.own.is_none())
            .try_for_each(announce)
    }

    /// Keeps other processes from this run while the file is open. There is none if another process has it.
    pub fn lock(&self) -> Result<Option<File>> {
        let path = self.record_path(&self.job.cell).with_extension("lock");
        files::make_parent(&path)?;
        let context = || format!("cannot lock {}", path.display());
        let file = File::create(&path).with_context(context)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(file)).with_context(context),
        }
    }

    /// Stores a finished run. Whatever fails, a model never lies beside another run's record.
    pub(super) fn save(&self, pipeline: &Pipeline, records: &[Record]) -> Result<()> {
        let model = self
            .model_path()
            .map(|path| (path.with_extension("new"), path));
        if let Some((new, path)) = &model {
            pipeline.save(new)?;
            files::remove(path)?;
        }
        for record in records {
            files::write(&self.record_path(&record.cell), &record.to_json()?)?;
        }
        if let Some((new, path)) = &model {
            std::fs::rename(new, path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        self.tidy()
    }

    /// Removes the checkpoints of this cell, budget and seed, and what attempts at it recorded as they failed.
    pub fn tidy(&self) -> Result<()> {
        files::remove(
            &self
                .record_path(&self.job.cell)
                .with_extension("checkpoints"),
        )?;
        self.job
            .cells()
            .try_for_each(|cell| files::remove(&self.failure_path(cell)))
    }

    /// Puts the model of a user's own data where `compare` promises it. A failed run leaves none there.
    pub fn publish(&self, has_finished: bool) -> Result<()> {
        let Some(model) = self.model_path().filter(|_| self.job.setting.own.is_some()) else {
            return Ok(());
        };
        let path = self
            .runner
            .out
            .join("models")
            .join(format!("{}.safetensors", self.job.cell.method));
        if !has_finished {
            return files::remove(&path);
        }
        files::make_parent(&path)?;
        Ok(sublearn::write_whole(&path, |file| {
            file.write_all(&std::fs::read(model)?)
        })?)
    }

    pub(super) fn checkpoints(&self) -> PathBuf {
        self.record_path(&self.job.cell)
            .with_extension("checkpoints")
            .join(self.experiment.key())
    }

    fn record_path(&self, cell: &Cell) -> PathBuf {
        self.folder
            .join(record::path(cell, self.job.budget, self.seed))
    }

    /// A failure has a file of its own, so that it destroys no earlier result.
    pub(super) fn failure_path(&self, cell: &Cell) -> PathBuf {
        self.record_path(cell).with_extension("failed.json")
    }

    /// Smoke and validation runs of the papers' cells save no model.
    fn model_path(&self) -> Option<PathBuf> {
        let is_saved = self.job.setting.own.is_some()
            || (self.job.budget > Budget::Smoke && self.runner.scoring == Scoring::Test);
        is_saved.then(|| {
            self.record_path(&self.job.cell)
                .with_extension("safetensors")
        })
    }
}
