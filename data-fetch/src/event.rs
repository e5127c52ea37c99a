//! How a store reports what it is doing.

use std::fmt;

/// One step of getting a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event<'a> {
    /// Another process is downloading this data set.
    Waiting { name: &'a str },
    /// `done` of a file's `total` bytes are on disk.
    Downloading { url: &'a str, done: u64, total: u64 },
    /// An attempt to download failed. Others may follow.
    Failed { url: &'a str, cause: &'a str },
    /// An archive is being read.
    Unpacking { file: &'a str },
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Waiting { name } => write!(f, "waiting for another download of {name}"),
            Self::Downloading { url, done, total } => write!(f, "{url}: {done} of {total} bytes"),
            Self::Failed { url, cause } => write!(f, "{url}: {cause}"),
            Self::Unpacking { file } => write!(f, "unpacking {file}"),
        }
    }
}

#[cfg(feature = "cli")]
impl crate::Store {
    /// Reports on standard error, with a bar for each download if that is a terminal.
    pub fn progress_bar(self) -> Self {
        use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

        let style =
            ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")
                .expect("the template is valid");
        let current = std::sync::Mutex::new(None);
        self.progress(move |event| {
            let Ok(mut bar) = current.lock() else { return };
            if let Event::Downloading { url, done, total } = event {
                let start = || {
                    say(format_args!("downloading {url}"));
                    let bar = ProgressBar::new(total)
                        .with_style(style.clone())
                        .with_position(done);
                    bar.reset_eta();
                    bar.with_finish(ProgressFinish::AndClear)
                };
                bar.get_or_insert_with(start).set_position(done);
            } else {
                *bar = None;
                say(event);
            }
        })
    }
}

/// Prints a line in one write, so that it stays whole in a log that several processes share.
#[cfg(feature = "cli")]
fn say(line: impl fmt::Display) {
    use std::io::Write;

    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
