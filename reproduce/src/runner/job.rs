//! The models that have to be trained for a selection of cells.

use anyhow::Result;
use sublearn::Inference;

use crate::budget::Budget;
use crate::catalogue::{Catalogue, Setting};
use crate::cell::Cell;
use crate::recipe::Recipe;

/// One model, and every cell that is scored with it.
pub struct Job<'a> {
    pub setting: &'a Setting,
    pub budget: Budget,
    pub recipe: Recipe,
    /// The cell that is trained.
    pub cell: Cell,
    /// The cells that score the same model with another kind of inference.
    pub views: Vec<(Cell, Inference)>,
}

impl<'a> Job<'a> {
    /// One job for each model that `cells` need. A bad recipe or change fails here, before any training.
    pub fn plan(
        catalogue: &'a Catalogue,
        cells: &[&Cell],
        budget: Budget,
        changes: &[String],
    ) -> Result<Vec<Self>> {
        let mut jobs: Vec<Self> = Vec::new();
        for cell in cells {
            let cell = Cell {
                changes: changes.to_vec(),
                ..Cell::new(&cell.setting, catalogue.trained(&cell.method))
            };
            if !jobs.iter().any(|job| job.cell.is_variant_of(&cell)) {
                jobs.push(Self::new(catalogue, cell, budget)?);
            }
        }
        Ok(jobs)
    }

    fn new(catalogue: &'a Catalogue, cell: Cell, budget: Budget) -> Result<Self> {
        let recipe = Recipe::new(catalogue, &cell, budget)?;
        let cell = Cell {
            changes: recipe.changes.clone(),
            ..cell
        };
        let views = catalogue.methods.iter().filter_map(|(name, method)| {
            let view = method
                .model_of
                .as_ref()
                .filter(|view| view.method == cell.method)?;
            Some((
                Cell {
                    method: name.clone(),
                    ..cell.clone()
                },
                view.inference,
            ))
        });
        Ok(Self {
            setting: &catalogue.settings[&cell.setting],
            budget,
            recipe,
            views: views.collect(),
            cell,
        })
    }

    /// The trained cell, and then its views.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        [&self.cell]
            .into_iter()
            .chain(self.views.iter().map(|(cell, _)| cell))
    }
}
