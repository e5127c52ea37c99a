//! The model file.

use std::fs;
use std::path::Path;

use sublearn::*;

use crate::assert_fails;
use crate::classifiers::{pipelines, small_sample};

/// One pipeline of each kind, each with its probabilities for the first test images.
type Stored = Vec<(Pipeline, Vec<f32>)>;

fn fixture(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{name}.safetensors"))
}

fn answers(pipeline: &Pipeline) -> Result<Vec<f32>> {
    Ok(pipeline
        .predict(&small_sample()?.1.images.select(&[0, 1, 2, 3])?)?
        .probabilities()
        .to_vec())
}

#[test]
fn models_of_every_format_open_and_give_the_answers_that_they_gave() -> Result<()> {
    let files = ["1", "1-more", "2", "3"].map(|name| load::<Stored>(fixture(name)));
    let stored = files.into_iter().collect::<Result<Vec<_>>>()?.concat();
    assert_eq!(stored.len(), 10);
    for (pipeline, expected) in stored {
        let found = answers(&pipeline)?;
        assert!(
            found.len() == 40
                && found
                    .iter()
                    .zip(expected)
                    .all(|(a, b)| (a - b).abs() < 1e-4),
            "{pipeline:?}"
        );
    }
    Ok(())
}

#[test]
fn boosted_trees_stay_out_of_the_header_whose_size_is_limited() -> Result<()> {
    let (points, labels) = two_moons(200, 0.3, 0)?;
    let file = tempfile::NamedTempFile::new().unwrap();
    let header = |rounds| {
        save(
            &BoostedTrees::params()
                .rounds(rounds)
                .fit(&points, &labels)?,
            file.path(),
        )?;
        let bytes = fs::read(file.path()).unwrap();
        Ok::<_, Error>(u64::from_le_bytes(*bytes.first_chunk().unwrap()))
    };
    assert!(header(50)? <= header(1)? + 16);
    Ok(())
}

#[test]
#[ignore = "writes the fixture of a new format version; a released one must never be rewritten"]
fn write_the_fixture() -> Result<()> {
    let ((train, _), path) = (small_sample()?, fixture("3"));
    assert!(!path.exists(), "{} exists", path.display());
    let fit = |params: &PipelineParams| {
        params
            .fit(&train.images, &train.labels)
            .and_then(|pipeline| Ok((pipeline.clone(), answers(&pipeline)?)))
    };
    save(
        &pipelines()[7..]
            .iter()
            .map(fit)
            .collect::<Result<Stored>>()?,
        path,
    )
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused_with_the_cause() -> Result<()> {
    let good = fs::read(fixture("1")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let replaced = |old: &str, new: &str| {
        let at = good
            .windows(old.len())
            .position(|text| text == old.as_bytes())
            .unwrap();
        [&good[..at], new.as_bytes(), &good[at + old.len()..]].concat()
    };
    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let path = folder.path().join("model.safetensors");
    assert_fails(Pipeline::load(&path), "model.safetensors");
    for (bytes, words) in [
        (vec![], "truncated"),
        (good[..good.len() / 2].to_vec(), "truncated"),
        (flipped, "checksum"),
        (replaced("Trouser", "Trousor"), "checksum"),
        (
            replaced("\"sublearn\"", "\"somebody\""),
            "sublearn did not write it",
        ),
        (
            replaced(r#"version\":1"#, r#"version\":9"#),
            "upgrade sublearn",
        ),
        (good.clone(), "another kind of value"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_fails(Pipeline::load(&path), words);
    }
    assert_fails(
        save(&1, folder.path().join("missing/model.safetensors")),
        "missing",
    );
    Ok(())
}
