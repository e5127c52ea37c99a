//! What the benchmark programs share. `benches/compare` drives them.
//!
//! Their arguments are `CASE... [--threads N] [--device D] [--dump DIR]`, or `--list`. They print
//! `case,sublearn,ms,peak_mb`.

#![allow(dead_code)]

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use sublearn::{Device, Progress, with_threads};

pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Default)]
pub struct Options {
    pub device: Device,
    pub dump: Option<PathBuf>,
}

/// Runs the cases that the command line names. `time` gives a case's seconds, and its megabytes
/// if they are not the growth of the process's peak.
pub fn main(
    names: Vec<String>,
    time: impl Fn(&str, &Options) -> Outcome<(f64, Option<f64>)> + Sync,
) -> Outcome<()> {
    let mut cases = vec![];
    let mut threads = rayon::current_num_threads();
    let mut options = Options::default();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--threads" => threads = arguments.next().unwrap_or_default().parse()?,
            "--device" => options.device = arguments.next().unwrap_or_default().parse()?,
            "--dump" => options.dump = arguments.next().map(PathBuf::from),
            "--list" => names.iter().for_each(|name| println!("{name}")),
            "--bench" => {}
            _ if names.contains(&argument) => cases.push(argument),
            _ => return Err(format!("no case is called {argument}; see --list").into()),
        }
    }
    let before = peak_mb();
    for case in cases {
        let (seconds, megabytes) = with_threads(threads, || time(&case, &options))??;
        let name = if options.device == Device::Flex {
            "burn-flex"
        } else {
            "sublearn"
        };
        println!(
            "{case},{name},{:.4},{:.0}",
            1e3 * seconds,
            megabytes.unwrap_or(peak_mb() - before)
        );
    }
    Ok(())
}

/// The process's peak resident memory, where Linux tells it.
pub fn peak_mb() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kb = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse()
            .ok()
    });
    kb.unwrap_or(f64::NAN) / 1024.0
}

/// The median time of `work` after a warm-up, over a second or three runs, whichever is longer.
pub fn repeat<T>(work: impl Fn() -> sublearn::Result<T>) -> Outcome<f64> {
    work()?;
    let mut times = vec![];
    while times.len() < 3 || times.iter().sum::<f64>() < 1.0 {
        let start = Instant::now();
        std::hint::black_box(work()?);
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(median(times))
}

/// The median time of the epochs that `fit` reports, without the first two.
pub fn time_epochs<T>(fit: impl FnOnce(Progress) -> sublearn::Result<T>) -> Outcome<f64> {
    let ends = Arc::new(Mutex::new(vec![]));
    let log = ends.clone();
    fit(Progress::new(move |update| {
        if matches!(update.stage.as_str(), "train" | "refine") && update.note.starts_with("loss") {
            log.lock().unwrap().push(Instant::now());
        }
    }))?;
    let ends = ends.lock().unwrap();
    Ok(median(
        ends[1..]
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).as_secs_f64())
            .collect(),
    ))
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
