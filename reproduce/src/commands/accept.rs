//! `reproduce accept`.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::archive::{Archive, RUNS};
use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cli::Folders;
use crate::files::{self, Folder};
use crate::selection::Selection;
use crate::selector::Selector;
use crate::summary::{Source, Summary};
use crate::units::counted;
use crate::{terminal, timing};

/// Where the accepted results are, seen from the repository's root.
const REFERENCE: &str = "reproduce/reference";

/// The folder of accepted results on disk.
pub fn reference(folders: &Folders) -> Result<&Path> {
    let reference = folders.reference.as_deref().unwrap_or(Path::new(REFERENCE));
    let is_there = folders.reference.is_some() || reference.is_dir();
    ensure!(
        is_there,
        "there is no folder {REFERENCE} here; run this from the repository's root, or give --reference DIR"
    );
    Ok(reference)
}

pub fn accept(catalogue: &Catalogue, folders: &Folders, selectors: &[Selector]) -> Result<()> {
    let (selection, reference) = (Selection::new(catalogue, selectors)?, reference(folders)?);
    let archive = Archive::load(catalogue, &folders.out, None)?;
    let mut accepted = 0;
    for result in archive
        .from(Source::Run)
        .filter(|result| selection.contains(&result.first().cell))
    {
        let name = format!("{} at {}", result.first().cell, result.budget());
        let Some(accuracy) = result.accuracy() else {
            terminal::note(format_args!("warning: {name} failed, and is not accepted"));
            continue;
        };
        copy(result, reference)?;
        let age = if result.current {
            ""
        } else {
            ", from an earlier recipe or code version"
        };
        let seeds = counted(result.records.len(), "seed", "seeds");
        terminal::print(format_args!(
            "accepted {name}: {}%, {seeds}{age}",
            accuracy.percent()
        ));
        accepted += 1;
    }
    for (plate, budget) in selection
        .figures
        .iter()
        .flat_map(|plate| Budget::ALL.map(|budget| (plate, budget)))
    {
        let path = timing::path(&plate.name, budget);
        if let Ok(text) = std::fs::read_to_string(folders.out.join(RUNS).join(&path)) {
            files::write(&reference.join(path), &text)?;
            terminal::print(format_args!("accepted {} at {budget}", plate.name));
            accepted += 1;
        }
    }
    ensure!(
        accepted > 0,
        "nothing to accept: {} holds no finished test run of these cells",
        folders.out.display()
    );
    if folders.reference.is_none() {
        terminal::print(format_args!(
            "Run `reproduce publish`, and commit {REFERENCE}. The next build embeds it."
        ));
    }
    Ok(())
}

/// Replaces the accepted seeds of this cell and budget. Other budgets stay.
fn copy(result: &Summary, reference: &Path) -> Result<()> {
    for record in &result.records {
        files::write(&reference.join(record.path()), &record.to_json()?)?;
    }
    let folder = result.first().cell.folder();
    for name in Folder::Disk(&reference.join(&folder)).list("json")? {
        let is_of_budget = name
            .to_string_lossy()
            .starts_with(&format!("{}-seed", result.budget()));
        let path = folder.join(name);
        if is_of_budget && result.records.iter().all(|record| record.path() != path) {
            files::remove(&reference.join(path))?;
        }
    }
    Ok(())
}
