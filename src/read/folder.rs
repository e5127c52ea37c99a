//! Folders of images, with a folder for each class and perhaps for each part.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Collection, Parsed, Reader, classes, picture};
use crate::data::Table;

const TRAIN: [&str; 2] = ["train", "training"];
const TEST: [&str; 2] = ["test", "testing"];
const VALIDATION: [&str; 3] = ["val", "valid", "validation"];

/// An image, with the names of the folders that lead to it and its own.
struct File {
    path: PathBuf,
    steps: Vec<String>,
}

impl File {
    fn is_in(&self, parts: &[&str]) -> bool {
        self.steps.len() > 2 && parts.contains(&self.steps[0].to_lowercase().as_str())
    }
}

pub(super) fn read(reader: &Reader, root: &Path, labelled: bool) -> Parsed<Collection> {
    let (files, mut skipped) = find(root)?;
    if !labelled {
        return Ok(Collection {
            notes: note(&skipped),
            ..collect(reader, &files, None)?
        });
    }
    let has = |parts: &[&str]| files.iter().any(|file| file.is_in(parts));
    let has_parts = has(&TRAIN);
    if !has_parts && (has(&TEST) || has(&VALIDATION)) {
        return Err("it has a folder of test or validation classes, but none called train".into());
    }
    let (held_out, joined): (&[&str], &[&str]) = if has(&TEST) {
        (&TEST, &VALIDATION)
    } else {
        (&VALIDATION, &[])
    };
    let (mut train, mut test, mut notes) = (vec![], vec![], vec![]);
    notes.extend(has(joined).then(|| "The validation folder is read as training data.".into()));
    for file in files {
        match has_parts {
            true if file.is_in(held_out) => test.push(file),
            true if file.is_in(&TRAIN) || file.is_in(joined) => train.push(file),
            false if file.steps.len() > 1 => train.push(file),
            _ => skipped.push(file.steps.join("/")),
        }
    }
    if reader.like.is_some() && !test.is_empty() {
        train = std::mem::take(&mut test);
        notes = vec!["Only the test part of the test folder is read.".into()];
    }
    let mut train = collect(reader, &train, Some(has_parts.into()))?;
    if let [only] = train.labels()?.names()
        && reader.like.is_none()
    {
        return Err(format!(
            "its only class is {only:?}; name the folder that holds a folder for each class"
        )
        .into());
    }
    if !test.is_empty() {
        train.test = Some(collect(&reader.clone().like(&train), &test, Some(1))?.into());
    }
    Ok(Collection {
        notes: [notes, note(&skipped)].concat(),
        ..train
    })
}

/// The images at any depth in order of name, and the hidden or foreign files.
fn find(root: &Path) -> Parsed<(Vec<File>, Vec<String>)> {
    let (mut files, mut skipped) = (vec![], vec![]);
    let mut entries = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = entries.next().transpose()? {
        let steps = entry.path().iter().rev().take(entry.depth().max(1));
        let mut steps = Vec::from_iter(steps.map(|step| step.to_string_lossy().into_owned()));
        steps.reverse();
        let name = entry.file_name().to_string_lossy();
        let is_hidden = entry.depth() > 0
            && (name.starts_with('.') || matches!(&*name, "__MACOSX" | "@eaDir" | "__pycache__"));
        match entry.file_type().is_dir() {
            true if !is_hidden => continue,
            true => entries.skip_current_dir(),
            false if !is_hidden && picture::is_image(entry.path()) => {
                files.push(File {
                    path: entry.into_path(),
                    steps,
                });
                continue;
            }
            false => {}
        }
        skipped.push(steps.join("/"));
    }
    Ok((files, skipped))
}

/// A file's class is its folder at `level`.
fn collect(reader: &Reader, files: &[File], level: Option<usize>) -> Parsed<Collection> {
    if files.is_empty() {
        let place = if level.is_some() {
            " in a folder for each class"
        } else {
            ""
        };
        return Err(
            format!("expected PNG, JPEG, BMP, TIFF or WebP images{place}, found none").into(),
        );
    }
    let labels = level
        .map(|level| classes::labels(files.iter().map(|file| file.steps[level].as_str())))
        .transpose()?;
    let images = picture::read(
        reader,
        &Vec::from_iter(files.iter().map(|file| file.path.clone())),
    )?;
    Ok(Collection::new(
        Table::Images(images),
        labels,
        files.iter().map(|file| file.steps.join("/")).collect(),
    ))
}

fn note(skipped: &[String]) -> Vec<String> {
    let examples = skipped[..skipped.len().min(3)].join(", ");
    Vec::from_iter((!skipped.is_empty()).then(|| {
        format!(
            "Hidden or stray entries skipped: {}, such as {examples}.",
            skipped.len()
        )
    }))
}
