//! Runs that are killed, interrupted, damaged or shared.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};

use crate::{Folder, SHORT};

const TREE: &str = "run demo/*/slab-tiny --set grow.epochs=5 --set refine.epochs=4 --set max_leaves=4 --checkpoint-seconds 0.02";

impl Folder {
    /// Starts a command, and returns once it has begun its first run.
    fn start(&self, arguments: &str) -> Child {
        let mut child = self
            .command(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().starts_with("[1/")));
        child
    }

    fn model(&self) -> Vec<u8> {
        fs::read(self.record("results/runs").with_extension("safetensors")).unwrap()
    }
}

#[test]
fn a_run_that_is_killed_twenty_times_ends_with_the_same_bits() {
    let unbroken = Folder::new();
    let broken = Folder::new();
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(0);
    unbroken.run(TREE, true);
    // The kills are spread over about as long as the run takes.
    let seconds: f64 = unbroken.rows("demo", "accuracy")[0]["seconds"]
        .parse()
        .unwrap();
    for _ in 0..20 {
        let mut child = broken.start(TREE);
        std::thread::sleep(Duration::from_secs_f64(
            seconds * random.random_range(0.02..0.2),
        ));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    broken.run(TREE, true);
    assert!(broken.model() == unbroken.model());
    assert!(
        !broken
            .record("results/runs")
            .with_extension("checkpoints")
            .exists()
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_the_gate_misses_the_run() {
    let (folder, endless) = (Folder::new(), "run demo/*/lenet5 --set epochs=1000000");
    let mut child = folder.start(endless);
    assert!(
        std::process::Command::new("kill")
            .args(["-INT", &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        folder
            .run(&format!("{endless} --dry-run"), true)
            .contains("resumes from a checkpoint")
    );
    assert!(
        folder
            .run("check", false)
            .contains("has no up-to-date result")
    );
}

#[test]
fn damaged_records_models_and_features_are_named_and_made_again() {
    let (folder, run) = (Folder::new(), "run demo/*/gl2 --set rounds=2");
    folder.run(run, true);
    let (record, model) = (folder.record("results/runs"), folder.model());
    let features = || {
        Vec::from_iter(
            fs::read_dir(folder.path("results/features"))
                .unwrap()
                .map(|entry| entry.unwrap().path()),
        )
    };
    fs::write(
        &record,
        fs::read_to_string(&record)
            .unwrap()
            .replace("\"train_images\": 3000", "\"train_images\": 3001"),
    )
    .unwrap();
    fs::write(&features()[0], "torn").unwrap();
    let text = folder.run(run, true);
    assert!(
        text.contains("its record is damaged") && text.contains("computing the features again"),
        "{text}"
    );
    fs::write(record.with_extension("safetensors"), &model[..100]).unwrap();
    assert!(folder.run(run, true).contains("it is truncated") && folder.model() == model);
    folder.run(&format!("{run} --seed 1 --cache-gb 0.025"), true);
    assert_eq!(features().len(), 1);
}

#[test]
fn two_processes_share_the_work_and_a_smoke_run_replaces_nothing() {
    let (folder, run) = (Folder::new(), format!("{SHORT} --seeds 4"));
    let texts = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| folder.run(&run, true)))
            .map(|text| text.join().unwrap())
    });
    assert_eq!(
        texts.concat().matches("it has no result here").count(),
        4,
        "{texts:?}"
    );
    folder.run(&format!("{SHORT} --budget smoke"), true);
    let row = &folder.rows("demo", "accuracy")[0];
    assert_eq!([&row["budget"], &row["seeds"]], ["quick", "4"]);
}

#[test]
fn a_run_that_cannot_fit_in_memory_is_refused() {
    assert!(
        Folder::new()
            .run("run demo/*/gl2 --set copies=100000000", false)
            .contains("it is refused: it needs about")
    );
}
