//! `reproduce report`, with which `run` ends too.

use anyhow::Result;

use crate::catalogue::Catalogue;
use crate::cell::Cell;
use crate::cli::Folders;
use crate::report::{self, text};
use crate::sheet::Sheet;
use crate::terminal;

/// Writes the whole report, and prints the rows of the cells that `is_shown` picks.
pub fn report(
    catalogue: &Catalogue,
    folders: &Folders,
    is_shown: impl Fn(&Cell) -> bool,
) -> Result<()> {
    let (archive, page) = report::write(catalogue, folders)?;
    let sheets = Sheet::for_report(catalogue, &archive);

    for sheet in &sheets {
        let rows: Vec<_> = sheet
            .entries
            .iter()
            .filter(|entry| is_shown(entry.cell))
            .map(text::row)
            .collect();
        if !rows.is_empty() {
            terminal::print(format_args!("\n{}: {}", sheet.citation, sheet.table.title));
            terminal::table(text::HEADING, rows);
        }
    }
    terminal::print(format_args!("\nThe report is {}", page.display()));
    Ok(())
}
