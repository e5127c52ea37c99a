//! Everything that `--out` gets besides records and models.

mod csv;
pub mod excerpt;
mod figures;
mod page;
mod plates;
mod provenance;
mod section;
pub mod text;

use std::path::PathBuf;

use anyhow::Result;

use crate::archive::Archive;
use crate::catalogue::Catalogue;
use crate::cli::Folders;
use crate::files;
use crate::sheet::Sheet;
use figures::Figures;

/// Writes the page, `results.csv`, and each table and figure. Returns the results and the page's path.
pub fn write(catalogue: &Catalogue, folders: &Folders) -> Result<(Archive, PathBuf)> {
    let (archive, out) = (folders.archive(catalogue)?, &folders.out);
    let sheets = &Sheet::for_report(catalogue, &archive);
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
        sections.push(section::section(catalogue, sheet, &figures));
    }
    for plate in &catalogue.figures {
        let drawn = plates::draw(catalogue, &archive, plate)?;
        if let Some(drawn) = &drawn {
            files::write(&out.join(format!("{}.svg", plate.name)), drawn.figure.svg())?;
        }
        sections.push(plates::section(catalogue, plate, drawn.as_ref()));
    }
    let path = out.join("index.html");
    files::write(
        &path,
        &page::page(catalogue, sheets, &sections).into_string(),
    )?;
    Ok((archive, path))
}
