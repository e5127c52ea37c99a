//! `reproduce list`.

use anyhow::Result;
use data_fetch::Store;
use indicatif::DecimalBytes;
use sublearn::{Calibration, Device};

use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cli::Folders;
use crate::sheet::{Entry, Sheet};
use crate::summary::Source;
use crate::units::duration;
use crate::{plan, terminal};

pub fn list(catalogue: &Catalogue, folders: &Folders) -> Result<()> {
    let archive = folders.archive(catalogue)?;
    let store = Store::locate()?;
    let calibration = Calibration::measure(Device::Cpu)?;
    let mut rows = vec![];
    for sheet in Sheet::all(catalogue, &archive) {
        for entry in &sheet.entries {
            let cost = |budget| {
                let estimate =
                    plan::estimate_cell(catalogue, entry.cell, budget, &store, calibration).ok()?;
                Some(format!(
                    "{}, {}",
                    duration(estimate.seconds),
                    DecimalBytes(estimate.bytes as u64)
                ))
            };
            let download = Some(plan::download(entry.setting, &store)?).filter(|&bytes| bytes > 0);
            let texts = [
                Some(format!("{}/{}", sheet.table.name, entry.cell)),
                entry
                    .compare(entry.score, None)
                    .reported
                    .map(|percent| format!("{percent:.2}")),
                Some(state(entry)),
                cost(Budget::Quick),
                cost(Budget::Paper),
                download.map(|bytes| DecimalBytes(bytes).to_string()),
            ];
            rows.push(texts.map(Option::unwrap_or_default));
        }
    }
    terminal::table(
        [
            "Cell",
            "Reported",
            "Result",
            "Cost at quick",
            "Cost at paper",
            "To download",
        ],
        rows,
    );
    terminal::print(
        "\nA cost is the estimated time and memory of one seed here. A `reference` was not run in this folder.\n",
    );
    terminal::table(
        ["Figure", "Title"],
        catalogue
            .figures
            .iter()
            .map(|plate| [plate.name.clone(), plate.title.clone()]),
    );
    Ok(())
}

fn state(entry: &Entry) -> String {
    let Some(result) = entry.result() else {
        return "not-run".into();
    };
    let mark = match (result.source, result.current) {
        (Source::Reference, _) => ", reference",
        (Source::Run, false) => ", out of date",
        (Source::Run, true) => "",
    };
    let score = entry.compare(entry.score, Some(result)).measured;
    format!(
        "{} at {}{mark}",
        score.map_or("failed".into(), |score| score.percent()),
        result.budget()
    )
}
