//! Tables of text.

use std::fmt;
use std::path::Path;

use maud::html;

use crate::error::{Error, Result, ensure};

/// Rows of text under a heading. In a notebook it shows as a table, in the colours of the theme.
///
/// ```
/// let table = sublearn::TextTable::new(&["Method", "Accuracy"]).row(&[&"<b>", &91.5]);
/// assert!(table.html().contains("<td>&lt;b&gt;</td><td>91.5</td>"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextTable {
    /// The columns' names.
    pub heading: Vec<String>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

impl TextTable {
    /// A table with no rows.
    pub fn new(heading: &[&str]) -> Self {
        Self {
            heading: heading.iter().map(|&name| name.into()).collect(),
            rows: vec![],
        }
    }

    /// Adds a row.
    #[must_use]
    pub fn row(mut self, cells: &[&dyn fmt::Display]) -> Self {
        self.rows
            .push(cells.iter().map(ToString::to_string).collect());
        self
    }

    /// The named columns of a CSV file, such as `results.csv`.
    pub fn read_csv(path: impl AsRef<Path>, columns: &[&str]) -> Result<Self> {
        let read = |path| {
            csv::Reader::from_path(path)?
                .deserialize()
                .collect::<csv::Result<Vec<std::collections::HashMap<String, String>>>>()
        };
        let rows = read(path.as_ref()).map_err(|cause| Error::Format {
            path: path.as_ref().into(),
            cause: cause.to_string(),
        })?;
        for &name in columns {
            ensure(
                rows.iter().all(|row| row.contains_key(name)),
                "column",
                "one of the file's",
                name,
            )?;
        }
        Ok(Self {
            rows: rows
                .iter()
                .map(|row| columns.iter().map(|&name| row[name].clone()).collect())
                .collect(),
            ..Self::new(columns)
        })
    }

    /// The table as HTML.
    pub fn html(&self) -> String {
        // Jupyter would read the text between two dollar signs as mathematics.
        let table = html! { table.tex2jax_ignore.mathjax_ignore {
            thead { tr { @for name in &self.heading { th { (name) } } } }
            tbody { @for row in &self.rows { tr { @for cell in row { td { (super::style::printable(cell)) } } } } }
        } };
        table.into_string()
    }
}
