//! Everything that `--out` gets besides records and models.

mod csv;
mod figures;
mod page;
mod provenance;
mod section;
pub mod text;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::catalogue::Catalogue;
use crate::files;
use crate::sheet::Sheet;
use figures::Figures;

/// Writes the page, `results.csv`, and each table and figure. Returns the page's path.
pub fn write(catalogue: &Catalogue, sheets: &[Sheet], out: &Path) -> Result<PathBuf> {
    files::write(&out.join("results.csv"), &csv::results(sheets)?)?;
    let mut sections = Vec::new();
    for sheet in sheets {
        let name = &sheet.table.name;
        files::write(&out.join(format!("{name}.md")), &text::markdown(sheet))?;
        files::write(&out.join(format!("{name}.tex")), &text::latex(sheet))?;
        let figures = Figures::draw(sheet)?;
        for drawing in figures.all() {
            files::write(
                &out.join(format!("{}.svg", drawing.name)),
                drawing.figure.svg(),
            )?;
        }
        sections.push(section::section(sheet, &figures));
    }
    let path = out.join("index.html");
    files::write(
        &path,
        &page::page(catalogue, sheets, &sections).into_string(),
    )?;
    Ok(path)
}
