//! Fits that are broken off and taken up again.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use sublearn::*;

use crate::assert_fails;
use crate::classifiers::{pipelines, small_sample};

/// Progress that stops the fit at its `count`th update, and collects its warnings.
fn stopping(folder: &Path, count: usize, warnings: &Arc<Mutex<Vec<String>>>) -> Progress {
    let mut checkpoints = Checkpoints::new(folder);
    let updates = AtomicUsize::new(0);
    let warnings = warnings.clone();
    checkpoints.interval = std::time::Duration::from_millis(2);
    let stop = checkpoints.stop.clone();
    let listener = move |update: &Update| {
        stop.store(
            updates.fetch_add(1, Ordering::Relaxed) + 1 >= count,
            Ordering::Relaxed,
        );
        warnings
            .lock()
            .unwrap()
            .extend((update.stage == Progress::WARNING).then(|| update.note.clone()));
    };
    Progress::new(listener).saving(checkpoints)
}

#[test]
fn every_classifier_resumes_to_the_bits_of_an_unbroken_fit() -> Result<()> {
    let train = small_sample()?.0;
    for params in pipelines() {
        let folder = tempfile::tempdir().unwrap();
        let prepared = params.prepare(&train.images, &train.labels)?;
        let attempt = || {
            params
                .clone()
                .progress(stopping(folder.path(), 2, &Arc::default()))
                .fit_prepared(&prepared)
        };
        let (breaks, resumed) = (0..200)
            .map(|breaks| (breaks, attempt()))
            .find(|(_, fit)| !matches!(fit, Err(Error::Interrupted)))
            .unwrap();
        let [resumed, unbroken] = [resumed?, params.fit_prepared(&prepared)?]
            .map(|model| serde_json::to_string(&model).unwrap());
        assert!(
            breaks > 0 && resumed == unbroken,
            "{breaks} breaks of {params:?}"
        );
    }
    Ok(())
}

#[test]
fn a_regression_forest_resumes_to_the_bits_of_an_unbroken_fit() -> Result<()> {
    let (folder, points) = (tempfile::tempdir().unwrap(), two_moons(100, 0.2, 0)?.0);
    let targets = Vec::from_iter(points.iter().map(|point| point[0] * point[1]));
    let fit = |count| {
        Slm::forest()
            .progress(stopping(folder.path(), count, &Arc::default()))
            .fit_regression(&points, &targets)
    };
    assert_fails(fit(3), "interrupted");
    let [resumed, unbroken] = [
        fit(usize::MAX)?,
        Slm::forest().fit_regression(&points, &targets)?,
    ];
    assert_eq!(resumed.predict(&points)?, unbroken.predict(&points)?);
    Ok(())
}

#[test]
fn another_fits_checkpoint_is_not_used_and_a_damaged_one_is_reported() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let warnings = Arc::default();
    let (points, labels) = two_moons(100, 0.2, 0)?;
    let params = NeuralNet::params().architecture(Architecture::Mlp {
        hidden: vec![8],
        dropout: 0.1,
    });
    let fit = |points, count| {
        params
            .clone()
            .progress(stopping(folder.path(), count, &warnings))
            .fit(points, &labels)
    };
    assert_fails(fit(&points, 5), "interrupted");
    let file = fs::read_dir(folder.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("0.safetensors");
    let others = two_moons(100, 0.2, 1)?.0;
    assert_eq!(
        fit(&others, usize::MAX)?.history(),
        params.fit(&others, &labels)?.history()
    );
    fs::write(file, "torn").unwrap();
    assert_eq!(
        fit(&points, usize::MAX)?.history(),
        params.fit(&points, &labels)?.history()
    );
    assert!(
        warnings
            .lock()
            .unwrap()
            .concat()
            .contains("0.safetensors cannot be opened")
    );
    Ok(())
}

#[test]
fn a_failed_write_gives_its_cause_and_keeps_the_previous_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    save(&1, file.path()).unwrap();
    let full = |file: &mut dyn std::io::Write| {
        file.write_all(b"half")
            .and(Err(std::io::ErrorKind::StorageFull.into()))
    };
    assert_fails(write_whole(file.path(), full), "no storage space");
    assert_eq!(load::<u8>(file.path()).unwrap(), 1);
    let (points, labels) = two_moons(100, 0.2, 0).unwrap();
    let progress = stopping(&file.path().join("below a file"), 1, &Arc::default());
    assert_fails(
        Slm::forest().progress(progress).fit(&points, &labels),
        "below a file",
    );
}
