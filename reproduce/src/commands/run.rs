//! `reproduce run`, and the demo.

use std::cell::LazyCell;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, anyhow, ensure};
use data_fetch::Store;

use crate::archive::{Archive, RUNS};
use crate::catalogue::{Catalogue, Shows};
use crate::cell::Cell;
use crate::cli::{Folders, RunArgs};
use crate::machine::Machine;
use crate::record::{Measurement, Outcome, Record, Scoring};
use crate::runner::{Data, Job, Run, Runner};
use crate::selection::Selection;
use crate::summary::{Source, Summary};
use crate::units::{counted, duration, grouped, short};
use crate::verdict::tolerance;
use crate::{files, terminal, timing};

type Seeds = RangeInclusive<u64>;

pub fn run(catalogue: &Catalogue, folders: &Folders, arguments: &RunArgs) -> Result<()> {
    let selection = Selection::new(catalogue, &arguments.selectors)?;
    let jobs = Job::plan(
        catalogue,
        &selection.cells,
        arguments.compute.budget,
        &arguments.changes,
    )?;
    let seeds = arguments.compute.seed
        ..=arguments
            .compute
            .seed
            .checked_add(arguments.compute.seeds - 1)
            .context("--seed is too large")?;
    let runner = runner(folders, arguments)?;
    let archive = folders.archive(catalogue)?;
    if arguments.dry_run {
        return print_plan(&runner, &jobs, seeds, &archive);
    }
    runner.device.check()?;
    let records =
        sublearn::with_threads(runner.machine.threads, || execute(&runner, &jobs, seeds))??;
    for plate in selection.figures.iter().filter(|_| !arguments.validation) {
        if let Shows::Timing(sweep) = &plate.shows {
            terminal::note(format_args!("{}: timing the heads", plate.name));
            let measure =
                || sweep.measure(arguments.compute.budget, runner.device, &runner.machine);
            let path = runner
                .out
                .join(RUNS)
                .join(timing::path(&plate.name, arguments.compute.budget));
            files::write(
                &path,
                &sublearn::with_threads(runner.machine.threads, measure)??,
            )?;
        }
    }
    let failed: Vec<_> = records
        .iter()
        .filter(|record| record.failure().is_some())
        .collect();
    let failed: Vec<_> = failed
        .iter()
        .map(|record| format!("{} (seed {})", record.cell, record.seed))
        .collect();
    if arguments.validation {
        print_validation(&jobs, &records);
    } else {
        super::report(catalogue, folders, |cell| {
            records.iter().any(|record| record.cell == *cell)
        })?;
    }
    ensure!(
        failed.is_empty(),
        "{} failed: {}",
        counted(failed.len(), "run", "runs"),
        failed.join(", ")
    );
    Ok(())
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

fn execute(runner: &Runner, jobs: &[Job], seeds: Seeds) -> Result<Vec<Record>> {
    let (mut records, mut started, total) = (Vec::new(), 0, jobs.len() * seeds.clone().count());
    for jobs in jobs.chunk_by(|one, next| one.cell.setting == next.cell.setting) {
        let data = LazyCell::new(|| Data::load(jobs[0].setting, &runner.store, runner.scoring));
        for (job, seed) in jobs
            .iter()
            .flat_map(|job| seeds.clone().map(move |seed| (job, seed)))
        {
            let run = Run::new(runner, job, seed)?;
            let cached = run.cached();
            started += 1;
            let state = if cached.is_some() { ": cached" } else { "" };
            terminal::note(format_args!(
                "[{started}/{total}] {} at {}, seed {seed}{state}",
                job.cell, job.budget
            ));
            let finished = match cached {
                Some(finished) => run.clear_failures().map(|()| finished)?,
                None => run.execute(data.as_ref().map_err(|error| anyhow!("{error:#}"))),
            };
            terminal::note(
                match &finished[0].outcome {
                    Outcome::Finished(run) => format!(
                        "    {:.2}% in {}  {}",
                        run.accuracy,
                        duration(run.seconds),
                        tree_size(run)
                    ),
                    Outcome::Failed(cause) => format!("    failed: {cause}"),
                }
                .trim_end(),
            );
            if seed == *seeds.start() {
                run.publish(finished[0].failure().is_none())?;
            }
            records.extend(finished);
        }
    }
    Ok(records)
}

fn tree_size(run: &Measurement) -> String {
    let size = run.tree.as_ref().map(|tree| {
        format!(
            "{}, depth {}",
            counted(tree.leaves(), "leaf", "leaves"),
            tree.depth()
        )
    });
    size.unwrap_or_default()
}

fn print_plan(runner: &Runner, jobs: &[Job], seeds: Seeds, archive: &Archive) -> Result<()> {
    let mut rows = Vec::new();
    for job in jobs {
        let mut to_run = 0;
        for seed in seeds.clone() {
            to_run += usize::from(Run::new(runner, job, seed)?.cached().is_none());
        }
        let data = match &job.setting.data {
            Some(name) if runner.store.contains(name)? => "here".into(),
            Some(name) => format!(
                "{} to download",
                indicatif::DecimalBytes(runner.store.catalogue().get(name)?.download_bytes())
            ),
            None => "built in".into(),
        };
        let earlier = [Source::Run, Source::Reference]
            .into_iter()
            .filter_map(|source| archive.find(source, &job.cell, job.budget));
        let mut times = earlier.filter_map(|result| {
            Some(format!(
                "{} on {}",
                duration(result.seconds()?),
                result.first().machine
            ))
        });
        let cells = job
            .cells()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        let runs = format!("{to_run} of {}", seeds.clone().count());
        rows.push([
            cells,
            job.budget.to_string(),
            runs,
            data,
            times.next().unwrap_or("not measured yet".into()),
        ]);
    }
    terminal::table(
        ["Cells", "Budget", "Seeds to run", "Data", "Time a seed"],
        rows,
    );
    if let [job] = jobs {
        terminal::print(format_args!("\n{}", job.recipe.config.lines().join("\n")));
    }
    Ok(())
}

fn print_validation(jobs: &[Job], records: &[Record]) {
    let row = |cell: &Cell| {
        let records = records
            .iter()
            .filter(|record| record.cell == *cell)
            .cloned()
            .collect();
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
            duration(result.seconds()?),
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
