//! `reproduce predict` and `reproduce export`: uses of a saved model.

use std::io::{ErrorKind, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sublearn::{Pipeline, Reader};

use crate::escape::spreadsheet;
use crate::terminal;

pub fn predict(model: &Path, path: &Path) -> Result<()> {
    let model = Pipeline::load(model)?;
    let samples = Reader::read_for(&model, path)?;
    samples.notes.iter().for_each(terminal::note);
    let predictions = model.predict(samples.samples.inputs())?;
    let mut writer = csv::Writer::from_writer(vec![]);
    writer.write_record(["item", "label", "probability"])?;
    for (sample, item) in samples.items.iter().enumerate() {
        let (label, probability) = predictions.best(sample);
        writer.write_record([
            spreadsheet(item),
            spreadsheet(label),
            format!("{probability:.6}"),
        ])?;
    }
    match std::io::Write::write_all(&mut stdout(), &writer.into_inner()?) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the predictions"),
    }
}

pub fn export(model: &Path, onnx: &Path) -> Result<()> {
    ensure!(
        onnx.extension()
            .is_some_and(|extension| extension == "onnx"),
        "the file to write must end in .onnx: {}",
        onnx.display()
    );
    Ok(Pipeline::load(model)?.save_onnx(onnx)?)
}
