//! Works through a plan in this process, beside any others that share the results folder.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow};
use indicatif::DecimalBytes;

use crate::machine;
use crate::plan::Planned;
use crate::record::{Measurement, Outcome, Record};
use crate::runner::{Data, Runner};
use crate::terminal;
use crate::units::{counted, duration};

/// Gives every run's records. `on_result` is called after each run that was not cached.
pub fn work(
    runner: &Runner,
    planned: &[Planned],
    mut on_result: impl FnMut(),
) -> Result<Vec<Record>> {
    let (mut queue, mut records, mut passed_over) = (VecDeque::from_iter(planned), vec![], 0);
    let first_seed = planned.iter().map(|planned| planned.run.seed).min();
    // Settings that name the same data set share its one copy in memory.
    let mut loaded: Option<(&Option<String>, Result<Data>)> = None;
    while let Some(next @ Planned { run, estimate, .. }) = queue.pop_front() {
        if runner.stop.load(Ordering::Relaxed) {
            return Err(sublearn::Error::Interrupted.into());
        }
        let Some(_lock) = run.lock()? else {
            queue.push_back(next);
            passed_over += 1;
            if passed_over == queue.len() {
                terminal::note(format_args!(
                    "Waiting for {} that another process has.",
                    counted(queue.len(), "run", "runs")
                ));
            }
            std::thread::sleep(Duration::from_millis(if passed_over < queue.len() {
                0
            } else {
                200
            }));
            continue;
        };
        passed_over = 0;
        let cached = run.cached(true);
        let left = queue
            .iter()
            .fold(next.seconds(), |left, planned| left + planned.seconds());
        let state = cached.as_ref().map_or_else(
            |reason| format!("{reason}; about {} left in all", duration(left)),
            |_| "cached".into(),
        );
        terminal::note(format_args!(
            "[{}/{}] {} at {}, seed {}: {state}",
            planned.len() - queue.len(),
            planned.len(),
            run.job.cell,
            run.job.budget,
            run.seed
        ));
        let twins = planned.iter().map(|other| &other.run);
        let mut twins = twins.filter(|other| cached.is_err() && run.is_twin_of(other));
        let adopted = twins.find_map(|twin| Some((&twin.job.cell, run.adopt(twin)?)));
        let finished = match (&cached, adopted) {
            (Ok(finished), _) => run.tidy().map(|()| finished.clone())?,
            (_, Some((twin, finished))) => {
                terminal::note(format_args!(
                    "    its recipe is that of {twin}, whose model it shares"
                ));
                finished
            }
            _ if estimate.bytes > machine::memory() as f64 => {
                let [needed, there] = [estimate.bytes as u64, machine::memory()].map(DecimalBytes);
                run.execute(Err(anyhow!(
                    "it is refused: it needs about {needed} of memory, and this machine has {there}"
                )))?
            }
            _ => {
                loaded.take_if(|(name, _)| **name != run.job.setting.data);
                let (_, data) = loaded.get_or_insert_with(|| {
                    (
                        &run.job.setting.data,
                        Data::load(run.job.setting, &runner.store, runner.scoring),
                    )
                });
                run.execute(data.as_ref().map_err(|error| anyhow!("{error:#}")))?
            }
        };
        terminal::note(match &finished[0].outcome {
            Outcome::Finished(run) => format!(
                "    {:.2}% in {}  {}",
                run.accuracy,
                duration(run.seconds),
                tree_size(run)
            )
            .trim_end()
            .into(),
            Outcome::Failed(cause) => format!("    failed: {cause}"),
        });
        if Some(run.seed) == first_seed {
            run.publish(finished[0].failure().is_none())?;
        }
        if cached.is_err() {
            on_result();
        }
        records.extend(finished);
    }
    Ok(records)
}

pub fn tree_size(run: &Measurement) -> String {
    let size = run.tree.as_ref().map(|tree| {
        format!(
            "{}, depth {}",
            counted(tree.leaves(), "leaf", "leaves"),
            tree.depth()
        )
    });
    size.unwrap_or_default()
}
