//! The cells that a list of selectors picks.

use anyhow::{Result, ensure};

use crate::catalogue::{Catalogue, Plate};
use crate::cell::Cell;
use crate::selector::Selector;

pub struct Selection<'a> {
    /// Each once and in the tables' order, with those that the figures are drawn from.
    pub cells: Vec<&'a Cell>,
    pub figures: Vec<&'a Plate>,
}

impl<'a> Selection<'a> {
    /// With no selectors, everything in the papers. Each selector must pick something.
    pub fn new(catalogue: &'a Catalogue, selectors: &[Selector]) -> Result<Self> {
        for selector in selectors {
            let Self { cells, figures } = Self::pick(catalogue, std::slice::from_ref(selector));
            ensure!(
                cells.len() + figures.len() > 0,
                "`{selector}` matches no cell or figure; `reproduce list` shows them"
            );
        }
        Ok(Self::pick(catalogue, selectors))
    }

    fn pick(catalogue: &'a Catalogue, selectors: &[Selector]) -> Self {
        let named = |table: &str, setting: &str, method: &str| {
            selectors
                .iter()
                .any(|selector| selector.matches(table, setting, method))
        };
        let figures = catalogue
            .figures
            .iter()
            .filter(|plate| selectors.is_empty() || named(&plate.name, "", ""));
        let (figures, mut cells) = (Vec::from_iter(figures), vec![]);
        for table in &catalogue.tables {
            for cell in &table.cells {
                let is_picked = named(&table.name, &cell.setting, &cell.method)
                    || (selectors.is_empty() && table.source.is_some())
                    || figures.iter().any(|plate| plate.cells.contains(cell));
                if is_picked && !cells.contains(&cell) {
                    cells.push(cell);
                }
            }
        }
        Self { cells, figures }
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
            select(&["slmsp-table4/*/gl2", "*/*mnist/gl2"]).unwrap(),
            ["mnist/gl2", "fashion-mnist/gl2"]
        );
        assert_eq!(
            select(&[]).unwrap(),
            select(&["slmsp-*", "lsop-*"]).unwrap()
        );
        assert_eq!(select(&["demo/*/gl3-*l*p"]).unwrap(), ["sample/gl3-mlp"]);
        assert_eq!(select(&["slmsp-figure5"]).unwrap(), ["mnist/slab-tiny"]);
    }

    #[test]
    fn a_selector_that_picks_nothing_says_so() {
        let error = select(&["slmsp-table3", "slmsp-table3/cifar10"]).unwrap_err();
        assert!(
            error
                .to_string()
                .contains("`slmsp-table3/cifar10` matches no cell")
        );
    }
}
