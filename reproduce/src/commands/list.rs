//! `reproduce list`.

use anyhow::Result;

use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cli::Folders;
use crate::sheet::{Entry, Sheet};
use crate::summary::Source;
use crate::terminal;
use crate::units::duration;

pub fn list(catalogue: &Catalogue, folders: &Folders) -> Result<()> {
    let archive = folders.archive(catalogue)?;
    let sheets = Sheet::all(catalogue, &archive);
    let rows = sheets.iter().flat_map(|sheet| {
        sheet.entries.iter().map(|entry| {
            let reported = entry.compare(entry.score, None).reported;
            let [smoke, quick, paper] = Budget::ALL.map(|budget| state(entry, budget));
            let reported = reported
                .map(|percent| format!("{percent:.2}"))
                .unwrap_or_default();
            [
                format!("{}/{}", sheet.table.name, entry.cell),
                reported,
                smoke,
                quick,
                paper,
            ]
        })
    });
    terminal::table(
        ["Cell", "Reported", "At smoke", "At quick", "At paper"],
        rows,
    );
    terminal::print(
        "\nA time is that of one seed. A result marked `reference` was not run in this folder.\n",
    );
    let figures = catalogue
        .figures
        .iter()
        .map(|plate| [plate.name.clone(), plate.title.clone()]);
    terminal::table(["Figure", "Title"], figures);
    Ok(())
}

fn state(entry: &Entry, budget: Budget) -> String {
    let Some(result) = entry
        .results
        .iter()
        .find(|result| result.budget() == budget)
    else {
        return "not-run".into();
    };
    let score = entry.compare(entry.score, Some(result)).measured;
    let Some((score, seconds)) = score.zip(result.seconds()) else {
        return "failed".into();
    };
    let mark = match (result.source, result.current) {
        (Source::Reference, _) => ", reference",
        (Source::Run, false) => ", out of date",
        (Source::Run, true) => "",
    };
    format!("{} in {}{mark}", score.percent(), duration(seconds))
}
