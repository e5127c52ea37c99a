//! The runs that a command asks for, with what each will cost.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use data_fetch::{Part, Store};
use indicatif::DecimalBytes;
use sublearn::{Calibration, Device, Estimate, Pipeline, Shape, Workload};

use crate::budget::Budget;
use crate::catalogue::{Catalogue, Setting};
use crate::cell::Cell;
use crate::record::Scoring;
use crate::runner::{Data, Job, Run, Runner};
use crate::terminal;
use crate::units::{counted, duration};

/// For less work than so many seconds, measuring the machine would add much of the wait.
const WORTH_CALIBRATING: f64 = 20.0;

pub struct Planned<'a> {
    pub run: Run<'a>,
    pub estimate: Estimate,
    /// Why it must run, unless it is cached.
    pub reason: Option<String>,
}

/// The cheap runs come first.
pub fn plan<'a>(
    runner: &'a Runner,
    jobs: &'a [Job],
    seeds: RangeInclusive<u64>,
) -> Result<Vec<Planned<'a>>> {
    let mut planned = vec![];
    for job in jobs {
        for seed in seeds.clone() {
            let run = Run::new(runner, job, seed)?;
            planned.push(Planned {
                reason: run.cached(false).err(),
                run,
                estimate: Estimate::default(),
            });
        }
    }
    if fill_estimates(&mut planned, &runner.store, Calibration::MODELLED) > WORTH_CALIBRATING {
        // A plan can be made for a device that only the cluster has.
        let device = runner
            .device
            .check()
            .map_or(Device::Cpu, |()| runner.device);
        fill_estimates(&mut planned, &runner.store, Calibration::measure(device)?);
    }
    planned.sort_by(|a, b| a.seconds().total_cmp(&b.seconds()));
    for at in 0..planned.len() {
        if planned[..at]
            .iter()
            .any(|earlier| earlier.run.is_twin_of(&planned[at].run))
        {
            planned[at].estimate.seconds = 0.0;
        }
    }
    Ok(planned)
}

/// Estimates each run, and gives the time that is still to be spent on all.
fn fill_estimates(planned: &mut [Planned], store: &Store, calibration: Calibration) -> f64 {
    for seeds in planned.chunk_by_mut(|one, next| one.run.job.cell == next.run.job.cell) {
        // A recipe that cannot be estimated fails with a better message when it runs.
        let estimate = estimate(seeds[0].run.job, store, calibration).unwrap_or_default();
        seeds.iter_mut().for_each(|seed| seed.estimate = estimate);
    }
    planned.iter().map(Planned::seconds).sum()
}

impl Planned<'_> {
    /// The time that is still to be spent on it.
    pub fn seconds(&self) -> f64 {
        if self.reason.is_some() {
            self.estimate.seconds
        } else {
            0.0
        }
    }
}

/// One seed of a job.
fn estimate(job: &Job, store: &Store, calibration: Calibration) -> Result<Estimate> {
    let (params, mut workload) = (job.recipe.config.params()?, workload(job.setting, store)?);
    workload.train = workload
        .train
        .min(params.train_images.unwrap_or(usize::MAX));
    workload.test = workload.test.min(params.test_images.unwrap_or(usize::MAX));
    Ok(Pipeline::params(params.front, params.classifier).estimate(workload, calibration)?)
}

/// One seed of a cell on the machine for which times are modelled, so that it is the same everywhere.
pub fn modelled(catalogue: &Catalogue, cell: &Cell, budget: Budget) -> Result<Estimate> {
    // Only the store's list of data sets is read.
    estimate_cell(
        catalogue,
        cell,
        budget,
        &Store::new(""),
        Calibration::MODELLED,
    )
}

/// One seed of a cell, with its changes.
pub fn estimate_cell(
    catalogue: &Catalogue,
    cell: &Cell,
    budget: Budget,
    store: &Store,
    calibration: Calibration,
) -> Result<Estimate> {
    let jobs = Job::plan(catalogue, &[cell], budget, &cell.changes)?;
    estimate(&jobs[0], store, calibration)
}

fn workload(setting: &Setting, store: &Store) -> Result<Workload> {
    if let Some(name) = &setting.data {
        let set = store.catalogue().get(name)?;
        let [height, width, channels] = set.shape;
        return Ok(Workload {
            shape: Shape::new(height, width, channels),
            classes: set.classes.len(),
            train: set.samples(Part::Train),
            test: set.samples(Part::Test),
        });
    }
    let Data { train, scored } = Data::load(setting, store, Scoring::Test)?;
    Ok(Workload {
        shape: train.samples.inputs().shape(),
        classes: train.labels()?.classes(),
        train: train.items.len(),
        test: scored.items.len(),
    })
}

/// The bytes that a setting's data set needs downloaded.
pub fn download(setting: &Setting, store: &Store) -> Result<u64> {
    match &setting.data {
        Some(name) if !store.contains(name)? => Ok(store.catalogue().get(name)?.download_bytes()),
        _ => Ok(0),
    }
}

/// A line for each run.
pub fn print(planned: &[Planned]) {
    let row = |Planned {
                   run,
                   estimate,
                   reason,
               }: &Planned| {
        [
            run.job.cell.to_string(),
            run.job.budget.to_string(),
            run.seed.to_string(),
            duration(estimate.seconds),
            DecimalBytes(estimate.bytes as u64).to_string(),
            reason.as_deref().unwrap_or("cached").into(),
        ]
    };
    terminal::table(
        ["Cell", "Budget", "Seed", "Time", "Memory", "State"],
        planned.iter().map(row),
    );
}

/// The totals, in a sentence.
pub fn summary(planned: &[Planned], store: &Store) -> Result<String> {
    let to_run = || planned.iter().filter(|planned| planned.reason.is_some());
    let sets = to_run().map(|planned| {
        Ok((
            &planned.run.job.setting.data,
            download(planned.run.job.setting, store)?,
        ))
    });
    let bytes = sets
        .collect::<Result<BTreeSet<_>>>()?
        .iter()
        .map(|set| set.1)
        .sum();
    Ok(format!(
        "Plan: {} of {} to do, in about {}, with up to {} of memory and {} to download.",
        to_run().count(),
        counted(planned.len(), "run", "runs"),
        duration(to_run().fold(0.0, |sum, planned| sum + planned.seconds())),
        DecimalBytes(
            to_run()
                .map(|planned| planned.estimate.bytes as u64)
                .max()
                .unwrap_or(0)
        ),
        DecimalBytes(bytes),
    ))
}
