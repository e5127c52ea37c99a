//! What the commands print: results on standard output, and progress on standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use sublearn::Progress;

/// How often progress is printed where a line cannot be redrawn, as in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Prints a result. A reader that has gone, as `head` does, stops no run.
pub fn print(line: impl Display) {
    let _ = writeln!(stdout(), "{line}");
}

/// Prints a remark in one write, so that it stays whole in a log that several processes share.
pub fn note(line: impl Display) {
    let _ = stderr().write_all(format!("{line}\n").as_bytes());
}

/// Prints rows under a heading, in aligned columns.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = [heading.map(String::from)]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| row[at].chars().count())
            .max()
            .unwrap_or(0)
    });
    for row in rows {
        let padded: String = row
            .iter()
            .zip(widths)
            .map(|(text, width)| format!("{text:width$}  "))
            .collect();
        print(padded.trim_end());
    }
}

/// Shows a fit's updates until the last clone is dropped. `tick` is called every few seconds.
pub fn progress(tick: impl Fn() + Send + Sync + 'static) -> Progress {
    let spinner = stderr()
        .is_terminal()
        .then(|| ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
    spinner
        .iter()
        .for_each(|spinner| spinner.enable_steady_tick(Duration::from_millis(200)));
    let printed = Mutex::new(Instant::now());
    Progress::new(move |update| {
        if update.stage == Progress::WARNING {
            return note(format_args!("warning: {}", update.note));
        }
        spinner
            .iter()
            .for_each(|spinner| spinner.set_message(update.to_string()));
        if let Some(mut printed) = printed
            .lock()
            .ok()
            .filter(|printed| printed.elapsed() > LOG_INTERVAL)
        {
            *printed = Instant::now();
            tick();
            if spinner.is_none() {
                note(format_args!("    {update}"));
            }
        }
    })
}
