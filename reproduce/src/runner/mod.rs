//! Trains and scores a job, and keeps its records.

mod cache;
mod data;
mod features;
mod job;
mod train;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use data_fetch::Store;
use sublearn::Device;

pub use cache::PLANNED;
pub use data::Data;
pub use job::Job;

use crate::archive::RUNS;
use crate::cell::Cell;
use crate::files::{self, digest};
use crate::machine::Machine;
use crate::record::{Experiment, Outcome, Record, Scoring};
use crate::terminal;

/// What the runs of one command share.
pub struct Runner<'a> {
    pub out: &'a Path,
    pub store: Store,
    pub device: Device,
    pub machine: Machine,
    pub scoring: Scoring,
    pub checkpoint_interval: Duration,
    /// The most bytes of cached features.
    pub cache_limit: u64,
    /// Set by Ctrl-C.
    pub stop: Arc<AtomicBool>,
}

/// A hash of the code that decides results: the library's, and this crate's choice and scoring of samples.
pub fn code_version() -> String {
    let own = [include_str!("data.rs"), include_str!("train.rs")]
        .into_iter()
        .flat_map(str::lines);
    digest(
        own.map(str::trim)
            .filter(|line| !line.starts_with("//"))
            .chain([sublearn::CODE_VERSION]),
    )[..16]
        .into()
}

/// One job at one seed.
pub struct Run<'a> {
    runner: &'a Runner<'a>,
    pub job: &'a Job<'a>,
    pub seed: u64,
    experiment: Experiment,
    /// The folder of records.
    folder: PathBuf,
}

impl<'a> Run<'a> {
    pub fn new(runner: &'a Runner, job: &'a Job, seed: u64) -> Result<Self> {
        let experiment = Experiment {
            config: job.recipe.config.clone(),
            scored_on: runner.scoring,
            data_hash: data::hash(job.setting, &runner.store)?,
            code_version: code_version(),
            device: runner.device.to_string(),
        };
        let folder = match runner.scoring {
            Scoring::Test => runner.out.join(RUNS),
            // Tuning goes back and forth between recipes, so each keeps its own results.
            Scoring::Validation => runner.out.join("validation").join(experiment.key()),
        };
        Ok(Self {
            runner,
            job,
            seed,
            experiment,
            folder,
        })
    }

    /// Trains, scores and saves. A failure is an outcome like any other, so that other runs go on.
    /// Only an interruption is an error.
    pub fn execute(&self, data: Result<&Data>) -> Result<Vec<Record>> {
        let attempt = || -> Result<_> {
            let (pipeline, measurements) = self.train(data?)?;
            let finished =
                |(cell, measurement)| self.record(cell, Outcome::Finished(Box::new(measurement)));
            let records = Vec::from_iter(self.job.cells().zip(measurements).map(finished));
            self.save(&pipeline, &records).map(|()| records)
        };
        let error = match catch_unwind(AssertUnwindSafe(attempt)) {
            Ok(Ok(records)) => return Ok(records),
            Ok(Err(error))
                if matches!(error.downcast_ref(), Some(sublearn::Error::Interrupted)) =>
            {
                return Err(error);
            }
            Ok(Err(error)) => error,
            Err(panic) => {
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref().copied());
                anyhow!("it panicked: {}", message.unwrap_or("no message"))
            }
        };
        let failure = |cell| {
            let record = self.record(cell, Outcome::Failed(format!("{error:#}")));
            if let Err(error) = record
                .to_json()
                .and_then(|json| files::write(&self.failure_path(cell), &json))
            {
                terminal::note(format_args!(
                    "warning: the failure is not recorded: {error:#}"
                ));
            }
            record
        };
        Ok(self.job.cells().map(failure).collect())
    }

    fn record(&self, cell: &Cell, outcome: Outcome) -> Record {
        Record {
            cell: cell.clone(),
            budget: self.job.budget,
            seed: self.seed,
            experiment: self.experiment.clone(),
            departures: self.job.recipe.departures.clone(),
            substitute: self.job.recipe.substitute,
            machine: self.runner.machine.clone(),
            date: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            outcome,
        }
    }
}
