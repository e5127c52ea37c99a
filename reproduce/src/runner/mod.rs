//! Trains and scores a job, and keeps its records.

mod data;
mod features;
mod job;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::{Result, anyhow};
use data_fetch::Store;
use sublearn::{Device, Pipeline};

pub use data::Data;
pub use job::Job;

use crate::archive::RUNS;
use crate::budget::Budget;
use crate::cell::Cell;
use crate::files::{self, digest};
use crate::machine::Machine;
use crate::mistakes::Mistakes;
use crate::record::{self, Experiment, Measurement, Outcome, Record, Scoring};
use crate::terminal;
use features::Features;

/// What the runs of one command share.
pub struct Runner<'a> {
    pub out: &'a Path,
    pub store: Store,
    pub device: Device,
    pub machine: Machine,
    pub scoring: Scoring,
}

/// One job at one seed.
pub struct Run<'a> {
    runner: &'a Runner<'a>,
    job: &'a Job<'a>,
    seed: u64,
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
            code_version: sublearn::CODE_VERSION.into(),
            device: runner.device.to_string(),
        };
        let folder = match runner.scoring {
            Scoring::Test => runner.out.join(RUNS),
            // Tuning goes back and forth between recipes, so each keeps its own results.
            Scoring::Validation => runner
                .out
                .join("validation")
                .join(&digest([serde_json::to_vec(&experiment)?])[..16]),
        };
        Ok(Self {
            runner,
            job,
            seed,
            experiment,
            folder,
        })
    }

    /// The records of the job's cells, if this very run has finished here before.
    pub fn cached(&self) -> Option<Vec<Record>> {
        let read = |cell| {
            let record =
                Record::parse(&std::fs::read_to_string(self.record_path(cell)).ok()?).ok()?;
            (record.experiment == self.experiment && record.seed == self.seed).then_some(record)
        };
        let has_model = self.model_path().is_none_or(|path| path.exists());
        self.job
            .cells()
            .map(read)
            .collect::<Option<_>>()
            .filter(|_| has_model)
    }

    /// Trains, scores and saves. A failure is an outcome like any other, so that other runs go on.
    pub fn execute(&self, data: Result<&Data>) -> Vec<Record> {
        let attempt = catch_unwind(AssertUnwindSafe(|| self.train_and_save(data?)));
        let error = match attempt {
            Ok(Ok(records)) => return records,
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
        self.job.cells().map(failure).collect()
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

    /// Removes what earlier attempts at this cell, budget and seed recorded as they failed.
    pub fn clear_failures(&self) -> Result<()> {
        self.job
            .cells()
            .try_for_each(|cell| files::remove(&self.failure_path(cell)))
    }

    fn train_and_save(&self, data: &Data) -> Result<Vec<Record>> {
        // A folder that cannot be made should show before the training, not after it.
        files::make_parent(&self.record_path(&self.job.cell))?;
        let (pipeline, measurements) = self.train(data)?;
        let finished =
            |(cell, measurement)| self.record(cell, Outcome::Finished(Box::new(measurement)));
        let records: Vec<_> = self.job.cells().zip(measurements).map(finished).collect();
        // In this order, a model never lies beside another run's record.
        self.model_path()
            .map(|path| files::remove(&path))
            .transpose()?;
        for record in &records {
            files::write(&self.record_path(&record.cell), &record.to_json()?)?;
        }
        self.model_path()
            .map(|path| pipeline.save(path))
            .transpose()?;
        self.clear_failures()?;
        Ok(records)
    }

    /// The fitted model, and a measurement for each of the job's cells.
    fn train(&self, data: &Data) -> Result<(Pipeline, Vec<Measurement>)> {
        let params = self.experiment.config.params()?;
        let data = data.reduced(params.train_images, params.test_images)?;
        let (overlap, Data { train, scored }) = (data.overlap(), data);
        let params = Pipeline::params(params.front, params.classifier);
        let params = params
            .seed(self.seed)
            .device(self.runner.device)
            .progress(terminal::progress());
        let features = Features::get(
            &self.runner.out.join("features"),
            &params,
            &self.experiment,
            &train,
        )?;
        let start = Instant::now();
        let pipeline = params
            .fit_prepared(&features.prepared)?
            .with_columns(&train.columns)?;
        let fit_seconds = features.seconds + start.elapsed().as_secs_f64();
        let score = |model: &Pipeline| -> Result<Measurement> {
            let start = Instant::now();
            let predictions = model.predict(scored.samples.inputs())?;
            Ok(Measurement {
                accuracy: predictions.accuracy(scored.labels()?)?,
                train_images: train.items.len(),
                scored_images: scored.items.len(),
                seconds: fit_seconds + start.elapsed().as_secs_f64(),
                feature_seconds: features.seconds,
                features_cached: features.cached,
                cost: model.cost(),
                classes: train.labels()?.names().to_vec(),
                history: None,
                tree: None,
                overlap,
                mistakes: self
                    .job
                    .setting
                    .own
                    .as_ref()
                    .map(|_| Mistakes::find(&predictions, &scored))
                    .transpose()?,
            })
        };
        // A hard tree can have thousands of leaves.
        let tree = pipeline
            .classifier()
            .outline()
            .filter(|tree| tree.leaves() <= 64);
        let mut measurements = vec![Measurement {
            history: pipeline.history().cloned(),
            tree,
            ..score(&pipeline)?
        }];
        for &(_, inference) in &self.job.views {
            measurements.push(score(&pipeline.with_inference(inference))?);
        }
        Ok((pipeline, measurements))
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

    fn record_path(&self, cell: &Cell) -> PathBuf {
        self.folder
            .join(record::path(cell, self.job.budget, self.seed))
    }

    /// A failure has a file of its own, so that it destroys no earlier result.
    fn failure_path(&self, cell: &Cell) -> PathBuf {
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
