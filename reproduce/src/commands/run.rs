//! `reproduce run`, and the demo.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use data_fetch::Store;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::archive::RUNS;
use crate::catalogue::{Catalogue, Plate, Shows};
use crate::cell::Cell;
use crate::cli::{Folders, RunArgs};
use crate::machine::Machine;
use crate::plan::{self, Planned};
use crate::queue::{self, tree_size};
use crate::record::{Record, Scoring};
use crate::runner::{Job, Runner};
use crate::selection::Selection;
use crate::summary::{Source, Summary};
use crate::units::{counted, grouped, short};
use crate::verdict::tolerance;
use crate::{files, report, slurm, terminal, timing};

/// The least time between two redrawings of the report while runs go on.
const REDRAW_INTERVAL: Duration = Duration::from_secs(15);

pub fn run(catalogue: &Catalogue, folders: &Folders, arguments: &RunArgs) -> Result<()> {
    let selection = Selection::new(catalogue, &arguments.selectors)?;
    let compute = &arguments.compute;
    let jobs = Job::plan(
        catalogue,
        &selection.cells,
        compute.budget,
        &arguments.changes,
    )?;
    let seeds = compute.seed
        ..=compute
            .seed
            .checked_add(compute.seeds - 1)
            .context("--seed is too large")?;
    let runner = &runner(folders, arguments)?;
    folders.archive(catalogue)?;
    let planned =
        &sublearn::with_threads(runner.machine.threads, || plan::plan(runner, &jobs, seeds))??;
    if arguments.dry_run {
        plan::print(planned);
        if let [job] = &jobs[..] {
            terminal::print(format_args!("\n{}", job.recipe.config.lines().join("\n")));
        }
        terminal::print(format_args!("\n{}", plan::summary(planned, &runner.store)?));
        return Ok(());
    }
    if !arguments.slurm {
        runner.device.check()?;
    }
    terminal::note(plan::summary(planned, &runner.store)?);
    planned
        .iter()
        .try_for_each(|planned| planned.run.announce())?;
    let timings = Vec::from_iter(
        selection
            .figures
            .into_iter()
            .filter(|plate| matches!(plate.shows, Shows::Timing(_)) && !arguments.validation),
    );
    let records = if arguments.slurm {
        let missing = timings.into_iter().filter(|plate| {
            !runner
                .out
                .join(RUNS)
                .join(timing::path(&plate.name, compute.budget))
                .exists()
        });
        slurm::submit(
            runner,
            planned,
            &Vec::from_iter(missing),
            folders,
            arguments,
        )?;
        planned
            .iter()
            .filter_map(|planned| planned.run.cached(false).ok())
            .flatten()
            .collect()
    } else {
        sublearn::with_threads(runner.machine.threads, || {
            run_here(catalogue, folders, arguments, runner, planned, &timings)
        })??
    };
    if arguments.validation {
        print_validation(&jobs, &records);
    } else {
        super::report(catalogue, folders, |cell| {
            records.iter().any(|record| record.cell == *cell)
        })?;
    }
    let has_result = |Planned { run, .. }: &Planned| {
        records.iter().any(|record| {
            (&record.cell, record.seed) == (&run.job.cell, run.seed) && record.failure().is_none()
        })
    };
    let failed = Vec::from_iter(
        planned
            .iter()
            .filter(|planned| !has_result(planned))
            .map(|Planned { run, .. }| format!("{} (seed {})", run.job.cell, run.seed)),
    );
    ensure!(
        failed.is_empty(),
        "{} no result: {}. The same command tries only those again",
        counted(failed.len(), "run has", "runs have"),
        failed.join(", ")
    );
    Ok(())
}

fn run_here(
    catalogue: &Catalogue,
    folders: &Folders,
    arguments: &RunArgs,
    runner: &Runner,
    planned: &[Planned],
    timings: &[&Plate],
) -> Result<Vec<Record>> {
    for signal in [SIGINT, SIGTERM] {
        // The first signal asks for a checkpoint, and a second ends the process at once.
        signal_hook::flag::register_conditional_shutdown(signal, 130, runner.stop.clone())?;
        signal_hook::flag::register(signal, runner.stop.clone())?;
    }
    let mut drawn = Instant::now();
    let records = queue::work(runner, planned, || {
        if !arguments.validation && drawn.elapsed() > REDRAW_INTERVAL {
            // If this fails, so does the last redrawing, which reports it.
            drop(report::write(catalogue, folders));
            drawn = Instant::now();
        }
    })?;
    // Timings have nothing to save, so the first signal may end them.
    runner
        .stop
        .store(true, std::sync::atomic::Ordering::Relaxed);
    for plate in timings {
        if let Shows::Timing(sweep) = &plate.shows {
            terminal::note(format_args!("{}: timing the heads", plate.name));
            let path = runner
                .out
                .join(RUNS)
                .join(timing::path(&plate.name, arguments.compute.budget));
            files::write(
                &path,
                &sweep.measure(arguments.compute.budget, runner.device, &runner.machine)?,
            )?;
        }
    }
    Ok(records)
}

fn runner<'a>(folders: &'a Folders, arguments: &RunArgs) -> Result<Runner<'a>> {
    let store = arguments
        .data
        .as_ref()
        .map_or_else(Store::locate, |folder| Ok(Store::new(folder)))?;
    let store = arguments
        .mirror
        .iter()
        .fold(store, Store::mirror)
        .offline(arguments.offline)
        .progress_bar();
    let threads = arguments
        .compute
        .threads
        .map_or_else(std::thread::available_parallelism, Ok)?;
    Ok(Runner {
        out: &folders.out,
        checkpoint_interval: Duration::try_from_secs_f32(arguments.checkpoint_seconds)
            .context("--checkpoint-seconds must be 0 or more")?,
        cache_limit: (arguments.cache_gb * 1e9) as u64,
        stop: Arc::default(),
        store,
        device: arguments.compute.device,
        machine: Machine::this(arguments.compute.device, threads.get()),
        scoring: if arguments.validation {
            Scoring::Validation
        } else {
            Scoring::Test
        },
    })
}

fn print_validation(jobs: &[Job], records: &[Record]) {
    let row = |cell: &Cell| {
        let records = Vec::from_iter(
            records
                .iter()
                .filter(|record| record.cell == *cell)
                .cloned(),
        );
        if records.is_empty() {
            return None;
        }
        let result = Summary {
            records,
            source: Source::Run,
            current: true,
        };
        let (run, accuracy) = (result.example()?, result.accuracy()?);
        let trees: Vec<_> = result
            .records
            .iter()
            .filter_map(Record::measurement)
            .map(tree_size)
            .filter(|size| !size.is_empty())
            .collect();
        Some([
            accuracy.percent(),
            format!("{:.2}", tolerance(accuracy.mean, run.scored_images) / 2.0),
            grouped(run.scored_images as u64),
            result.time()?,
            short(result.spread(|run| run.cost.params as f64)?.mean),
            trees.join("; "),
            cell.to_string(),
        ])
    };
    terminal::print(
        "\nScores on held-out training images. They are not test results, and are in no report.",
    );
    let heading = [
        "Validation accuracy",
        "Standard error",
        "Images",
        "Time",
        "Parameters",
        "Tree",
        "Cell",
    ];
    terminal::table(heading, jobs.iter().flat_map(Job::cells).filter_map(row));
}
