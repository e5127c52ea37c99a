//! `reproduce compare`: the papers' methods on a user's own images or table.

use anyhow::{Result, ensure};
use sublearn::{Reader, Table as Samples};

use crate::catalogue::{Catalogue, Setting, Table};
use crate::cell::Cell;
use crate::cli::{CompareArgs, Folders, RunArgs};
use crate::runner::Data;
use crate::terminal;
use crate::units::counted;

const IMAGE_METHODS: [&str; 8] = [
    "lenet5",
    "gl1",
    "gl2",
    "gl3",
    "slab",
    "lsop",
    "sublearn-gl",
    "sublearn-slab",
];
const TABLE_METHODS: [&str; 5] = ["slm", "slm-forest", "slm-boost", "slm-sp", "lsop"];
const TEST_SHARE: f32 = 0.2;

pub fn compare(folders: &Folders, arguments: CompareArgs) -> Result<()> {
    let (data, notes) = read(&arguments)?;
    notes.iter().for_each(terminal::note);
    let (kind, known) = match data.train.samples {
        Samples::Images(_) => ("images", &IMAGE_METHODS[..]),
        Samples::Features(_) => ("table", &TABLE_METHODS[..]),
    };
    for method in &arguments.methods {
        ensure!(
            known.contains(&method.as_str()),
            "there is no method `{method}` for this data; choose from {}",
            known.join(", ")
        );
    }
    let methods = known.iter().filter(|&&method| {
        arguments.methods.is_empty() || arguments.methods.iter().any(|named| named == method)
    });
    let name = std::path::absolute(&arguments.path)?
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let table = Table {
        name: "compare".into(),
        title: format!("The methods on {name}"),
        source: None,
        cells: methods.map(|method| Cell::new(kind, method)).collect(),
        notes,
    };
    let setting = Setting {
        title: name,
        data: None,
        test_images: data.scored.items.len(),
        own: Some(data),
    };
    let catalogue = Catalogue::of_presets(folders.cells.as_deref(), table, (kind, setting))?;
    super::run(
        &catalogue,
        folders,
        &RunArgs {
            compute: arguments.compute,
            ..RunArgs::offline("compare")
        },
    )
}

/// The data, and what the report must say about it.
fn read(
    CompareArgs {
        path,
        test,
        label,
        compute,
        ..
    }: &CompareArgs,
) -> Result<(Data, Vec<String>)> {
    let reader = label.iter().fold(Reader::new(), Reader::label);
    let mut all = reader.read(path)?;
    let named = test
        .as_ref()
        .map(|path| reader.like(&all).read(path))
        .transpose()?;
    let mut notes = [
        &all.notes[..],
        named.as_ref().map_or(&[], |test| &test.notes),
    ]
    .concat();
    let data = match named.or(all.test.take().map(|test| *test)) {
        Some(scored) => Data { train: all, scored },
        None => {
            notes.push(format!(
                "The test set is a random fifth of each class, drawn with seed {}.",
                compute.seed
            ));
            Data::split(&all, TEST_SHARE, compute.seed)?
        }
    };
    let (known, tested) = (data.train.labels()?, data.scored.labels()?);
    ensure!(
        known.classes() > 1,
        "{} has only the class {:?}; at least two are needed",
        path.display(),
        known.names()[0]
    );
    let unknown = Vec::from_iter(
        tested
            .names()
            .iter()
            .filter(|name| !known.names().contains(name)),
    );
    ensure!(
        unknown.len() < tested.classes(),
        "none of the test set's classes, such as {:?}, is in the training set",
        unknown[0]
    );
    notes
        .extend((!unknown.is_empty()).then(|| {
            format!("The test set has classes that the training set lacks: {unknown:?}.")
        }));
    let classes = known.names().iter().zip(known.members());
    let lone = Vec::from_iter(classes.filter_map(|(name, rows)| (rows.len() == 1).then_some(name)));
    notes.extend((!lone.is_empty()).then(|| {
        format!("These classes have one training sample, and may be misspelt: {lone:?}.")
    }));
    let overlap = data.overlap();
    notes.extend((overlap > 0).then(|| format!("Test samples with an exact copy in the training set: {overlap}. They flatter the scores.")));
    let shape = data.train.samples.inputs().shape();
    let samples = |count| counted(count, "sample", "samples");
    let size = if shape.pixels() == 1 {
        counted(shape.channels, "feature", "features")
    } else {
        format!("size {shape}")
    };
    notes.insert(
        0,
        format!(
            "{} for training and {} for the test, of {size}, in {} classes.",
            samples(known.len()),
            samples(tested.len()),
            known.classes()
        ),
    );
    Ok((data, notes))
}
