//! Hands the runs that have no result to Slurm, as job arrays.

use std::path::{Path, absolute};
use std::process::Command;

use anyhow::{Context, Result};

use crate::catalogue::Plate;
use crate::cli::{Folders, RunArgs};
use crate::escape::shell;
use crate::plan::Planned;
use crate::runner::Runner;
use crate::units::counted;
use crate::{files, terminal};

/// Slurm's default `MaxArraySize` allows this many tasks.
const ARRAY_SIZE: usize = 1000;

/// Fetches the data, submits a task for each missing run and each of `timings`, and waits for them all.
pub fn submit(
    runner: &Runner,
    planned: &[Planned],
    timings: &[&Plate],
    folders: &Folders,
    arguments: &RunArgs,
) -> Result<()> {
    let mut tasks = Vec::from_iter(timings.iter().map(|plate| shell(&plate.name)));
    for Planned { run, .. } in planned
        .iter()
        .filter(|planned| planned.run.cached(true).is_err())
    {
        run.job
            .setting
            .data
            .iter()
            .try_for_each(|name| runner.store.get(name).map(drop))?;
        let cell = &run.job.cell;
        let changes: String = cell
            .changes
            .iter()
            .map(|change| format!(" --set {}", shell(change)))
            .collect();
        tasks.push(format!(
            "{} --seed {}{changes}",
            shell(&format!("*/{}/{}", cell.setting, cell.method)),
            run.seed
        ));
    }
    let common = common(runner, folders, arguments)?;
    let folder = absolute(runner.out)?.join("slurm");
    let mut arrays = vec![];
    for tasks in tasks.chunks(ARRAY_SIZE) {
        let cases: String = tasks
            .iter()
            .enumerate()
            .map(|(index, task)| format!("{index}) set -- {task} ;;\n"))
            .collect();
        let script =
            format!("#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n{cases}esac\nexec {common} \"$@\"\n");
        let path = folder.join(format!("{}.sh", &files::digest([&script])[..12]));
        files::write(&path, &script)?;
        terminal::note(format_args!(
            "Submitting {} from {}, with logs beside it.",
            counted(tasks.len(), "task", "tasks"),
            path.display()
        ));
        let log = format!("--output={}/%A_%a.log", text(&folder)?.replace('%', "%%"));
        let mut sbatch = Command::new("sbatch");
        sbatch
            .args(["--job-name=sublearn", &log])
            .args(&arguments.sbatch)
            .args(["--wait", &format!("--array=0-{}", tasks.len() - 1)]);
        arrays.push(
            sbatch
                .arg(path)
                .spawn()
                .context("cannot run sbatch; is Slurm installed here?")?,
        );
    }
    // What is missing afterwards shows in the results, whatever sbatch says.
    arrays
        .iter_mut()
        .try_for_each(|array| array.wait().map(drop))
        .context("cannot wait for sbatch")
}

/// The start of every task's command.
fn common(runner: &Runner, folders: &Folders, arguments: &RunArgs) -> Result<String> {
    let mut words = vec![
        text(&std::env::current_exe()?)?,
        "run".into(),
        "--offline".into(),
    ];
    let places = [
        ("out", Some(runner.out)),
        ("data", Some(runner.store.folder())),
        ("cells", folders.cells.as_deref()),
        ("reference", folders.reference.as_deref()),
    ];
    for (flag, path) in places
        .into_iter()
        .filter_map(|(flag, path)| Some((flag, path?)))
    {
        words.push(format!("--{flag}={}", text(&absolute(path)?)?));
    }
    words.extend([
        format!("--budget={}", arguments.compute.budget),
        format!("--device={}", runner.device),
        format!("--checkpoint-seconds={}", arguments.checkpoint_seconds),
        format!("--cache-gb={}", arguments.cache_gb),
    ]);
    words.extend(
        arguments
            .compute
            .threads
            .map(|threads| format!("--threads={threads}")),
    );
    words.extend(arguments.validation.then(|| "--validation".into()));
    Ok(Vec::from_iter(words.iter().map(|word| shell(word))).join(" "))
}

fn text(path: &Path) -> Result<String> {
    path.to_str()
        .map(String::from)
        .with_context(|| format!("the path {} is not UTF-8", path.display()))
}
