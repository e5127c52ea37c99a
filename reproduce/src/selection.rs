//! The cells that a list of selectors picks.

use anyhow::{Result, bail};

use crate::catalogue::{Catalogue, Table};
use crate::cell::Cell;
use crate::selector::Selector;

/// Cells with recipes, each once and in the tables' order.
pub struct Selection<'a> {
    pub cells: Vec<&'a Cell>,
    /// The tables and figures that were also picked, but are not built yet.
    pub skipped: Vec<&'a str>,
}

impl<'a> Selection<'a> {
    /// With no selectors, everything in the papers. Each selector must pick a cell that has a recipe.
    pub fn new(catalogue: &'a Catalogue, selectors: &[Selector]) -> Result<Self> {
        for selector in selectors {
            let Self { cells, skipped } = Self::pick(catalogue, std::slice::from_ref(selector));
            if cells.is_empty() {
                let built = catalogue
                    .tables
                    .iter()
                    .filter(|table| !table.cells.is_empty());
                let built = built
                    .map(|table| table.name.as_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                let advice = format!(
                    "The tables with recipes are {built}; `reproduce list` shows their cells"
                );
                match &skipped[..] {
                    [] => bail!("`{selector}` matches no cell. {advice}"),
                    names => bail!(
                        "there are no recipes yet for {}. {advice}",
                        names.join(", ")
                    ),
                }
            }
        }
        Ok(Self::pick(catalogue, selectors))
    }

    fn pick(catalogue: &'a Catalogue, selectors: &[Selector]) -> Self {
        let named = |table: &str, setting: &str, method: &str| {
            selectors
                .iter()
                .any(|selector| selector.matches(table, setting, method))
        };
        let picks = |table: &Table, setting, method| {
            named(&table.name, setting, method) || (selectors.is_empty() && table.source.is_some())
        };
        let mut cells = Vec::new();
        for table in &catalogue.tables {
            for cell in table
                .cells
                .iter()
                .filter(|cell| picks(table, &cell.setting, &cell.method))
            {
                if !cells.contains(&cell) {
                    cells.push(cell);
                }
            }
        }
        let tables = catalogue.unbuilt().filter(|table| {
            catalogue
                .numbers(table)
                .any(|number| picks(table, &number.setting, &number.method))
        });
        let figures = catalogue
            .figures
            .keys()
            .filter(|name| selectors.is_empty() || named(name, "", ""));
        Self {
            cells,
            skipped: tables
                .map(|table| &table.name)
                .chain(figures)
                .map(String::as_str)
                .collect(),
        }
    }

    /// Whether `cell`, or the cell that it is an ablation of, is picked.
    pub fn contains(&self, cell: &Cell) -> bool {
        self.cells.iter().any(|picked| cell.is_variant_of(picked))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(selectors: &[&str]) -> Result<Vec<String>> {
        let catalogue = Catalogue::load(None)?;
        let selectors: Vec<_> = selectors.iter().map(|text| text.parse().unwrap()).collect();
        Ok(Selection::new(&catalogue, &selectors)?
            .cells
            .iter()
            .map(|cell| cell.to_string())
            .collect())
    }

    #[test]
    fn cells_are_picked_once_in_order_and_the_demo_only_on_request() {
        assert_eq!(
            select(&["slmsp-table4/*/gl2", "slmsp-*/*/gl2"]).unwrap(),
            ["mnist/gl2", "fashion-mnist/gl2"]
        );
        assert_eq!(select(&[]).unwrap(), select(&["slmsp-*"]).unwrap());
        assert_eq!(
            select(&["demo/*/gl3-*"]).unwrap(),
            ["sample/gl3-full", "sample/gl3-mlp"]
        );
    }

    #[test]
    fn a_selector_that_picks_nothing_to_run_says_why() {
        let error = |selector| select(&["slmsp-table3", selector]).unwrap_err().to_string();
        assert!(
            error("lsop-table1/cifar10+").starts_with("there are no recipes yet for lsop-table1.")
        );
        assert!(error("slmsp-figure5").starts_with("there are no recipes yet for slmsp-figure5."));
        assert!(error("slmsp-table3/cifar10").contains("matches no cell"));
    }
}
