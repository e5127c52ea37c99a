//! The commands, run as a user runs them, on the bundled sample.

mod basics;
mod long_runs;

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// A few seconds of the demo's LeNet-5.
const SHORT: &str = "run demo/*/lenet5 --set epochs=2";

/// An empty working folder, with an empty data folder and no accepted results.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("accepted")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_reproduce"));
        command
            .current_dir(self.0.path())
            .env("SUBLEARN_DATA", self.path("data"))
            .args(arguments.split(' '));
        command
            .args(arguments.starts_with("run").then_some("--offline"))
            .args(["--reference", "accepted"]);
        command
    }

    /// Runs `reproduce`, checks whether it succeeds, and returns all that it prints.
    #[track_caller]
    fn run(&self, arguments: &str, succeeds: bool) -> String {
        let output = self.command(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.success() == succeeds && !text.contains("panicked"),
            "{text}"
        );
        text
    }

    /// The rows of `results.csv` with this table and metric.
    fn rows(&self, table: &str, metric: &str) -> Vec<HashMap<String, String>> {
        let rows = csv::Reader::from_path(self.path("results/results.csv"))
            .unwrap()
            .into_deserialize();
        rows.map(Result::unwrap)
            .filter(|row: &HashMap<String, String>| {
                row["table"] == table && row["metric"] == metric
            })
            .collect()
    }

    /// The record of the only trained cell under `folder`.
    fn record(&self, folder: &str) -> PathBuf {
        let cells = fs::read_dir(self.path(folder).join("sample"))
            .unwrap()
            .map(|cell| cell.unwrap().path());
        cells
            .min_by_key(|path| path.as_os_str().len())
            .unwrap()
            .join("quick-seed0.json")
    }
}
