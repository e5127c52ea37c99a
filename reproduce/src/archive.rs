//! The results in a results folder, and the accepted ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use include_dir::{Dir, include_dir};

use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cell::Cell;
use crate::files::{Folder, from_csv};
use crate::recipe::Recipe;
use crate::record::{Record, Scoring};
use crate::runner::Data;
use crate::summary::{Source, Summary};
use crate::terminal;
use crate::timing::{self, Timing};

static REFERENCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/reference");

/// The folder of test results, under `--out`.
pub const RUNS: &str = "runs";

/// Test results: at most one summary for each source, cell and budget.
#[derive(Default)]
pub struct Archive {
    summaries: Vec<Summary>,
    /// Each timed figure's name, with its rows.
    timings: Vec<(String, Source, Budget, Vec<Timing>)>,
    /// The number of files that had to be left out.
    pub unreadable: usize,
}

impl Archive {
    /// Reads the runs under `out`, and the accepted results in `reference` or else those built in.
    pub fn load(catalogue: &Catalogue, out: &Path, reference: Option<&Path>) -> Result<Self> {
        let mut archive = Self::accepted(catalogue, reference)?;
        archive.read(catalogue, Folder::Disk(&out.join(RUNS)), Source::Run)?;
        Ok(archive)
    }

    /// The accepted results alone.
    pub fn accepted(catalogue: &Catalogue, reference: Option<&Path>) -> Result<Self> {
        let mut archive = Self::default();
        archive.read(
            catalogue,
            Folder::or_embedded(reference, &REFERENCE)?,
            Source::Reference,
        )?;
        Ok(archive)
    }

    fn read(&mut self, catalogue: &Catalogue, folder: Folder, source: Source) -> Result<()> {
        let mut groups: BTreeMap<_, Vec<Record>> = BTreeMap::new();
        // Results on other data of the user's may lie in the same folder.
        let own = catalogue
            .settings
            .values()
            .find_map(|setting| setting.own.as_ref().map(Data::hash));
        for path in folder.list("json")? {
            match folder.parse(path, parse_test_record) {
                Ok(record)
                    if own
                        .as_ref()
                        .is_some_and(|hash| *hash != record.experiment.data_hash) => {}
                Ok(record) => groups
                    .entry((record.cell.clone(), record.budget))
                    .or_default()
                    .push(record),
                Err(error) => {
                    terminal::note(format_args!("warning: {error:#}; it is left out"));
                    self.unreadable += 1;
                }
            }
        }
        let tables = folder.list("csv")?;
        for (plate, budget) in catalogue
            .figures
            .iter()
            .flat_map(|plate| Budget::ALL.map(|budget| (plate, budget)))
        {
            let path = timing::path(&plate.name, budget);
            if tables.contains(&path) {
                self.timings.push((
                    plate.name.clone(),
                    source,
                    budget,
                    folder.parse(path, from_csv)?,
                ));
            }
        }
        let known = |cell: &Cell| {
            catalogue
                .tables
                .iter()
                .flat_map(|table| &table.cells)
                .any(|known| cell.is_variant_of(known))
        };
        for ((cell, budget), records) in groups.into_iter().filter(|((cell, _), _)| known(cell)) {
            // An old ablation may name a key that is gone, and is then simply out of date.
            self.summaries.push(summarise(
                records,
                Recipe::new(catalogue, &cell, budget).ok(),
                source,
            ));
        }
        Ok(())
    }

    /// A figure's timings, preferred in the order of [`Self::results`].
    pub fn timings(&self, figure: &str) -> Option<(Source, Budget, &[Timing])> {
        let own = self
            .timings
            .iter()
            .filter(|(name, .., rows)| name == figure && !rows.is_empty());
        own.map(|(_, source, budget, rows)| (*source, *budget, &rows[..]))
            .max_by_key(|&(source, budget, _)| (source == Source::Run, budget))
    }

    pub fn from(&self, source: Source) -> impl Iterator<Item = &Summary> {
        self.summaries
            .iter()
            .filter(move |summary| summary.source == source)
    }

    pub fn find(&self, source: Source, cell: &Cell, budget: Budget) -> Option<&Summary> {
        self.from(source)
            .find(|summary| summary.first().cell == *cell && summary.budget() == budget)
    }

    /// A cell's results, with the one to show first: this folder's before the accepted ones, and
    /// the greater budget before the lesser. A failure hides none of this folder's results above `smoke`.
    pub fn results(&self, cell: &Cell) -> Vec<&Summary> {
        let mut results: Vec<_> = self
            .summaries
            .iter()
            .filter(|summary| summary.first().cell == *cell)
            .collect();
        results.sort_by_key(|summary| {
            let is_evidence = summary.failure().is_none() && summary.budget() > Budget::Smoke;
            Reverse((summary.source == Source::Run, is_evidence, summary.budget()))
        });
        results
    }

    /// `cell`, and then each of its ablations that has a result.
    pub fn variants<'a>(&'a self, cell: &'a Cell) -> Vec<&'a Cell> {
        let mut variants = vec![cell];
        variants.extend(
            self.summaries
                .iter()
                .map(|summary| &summary.first().cell)
                .filter(|other| other.is_variant_of(cell)),
        );
        variants.sort();
        variants.dedup();
        variants
    }
}

fn parse_test_record(text: &str) -> Result<Record> {
    let record = Record::parse(text)?;
    ensure!(
        record.experiment.scored_on == Scoring::Test,
        "it is a validation result, not a test result"
    );
    Ok(record)
}

/// Keeps the seeds of one experiment: today's if it has been run, and else the latest.
fn summarise(mut records: Vec<Record>, today: Option<Recipe>, source: Source) -> Summary {
    let version = crate::runner::code_version();
    let is_current = |record: &Record| {
        let experiment = &record.experiment;
        experiment.code_version == version
            && today
                .as_ref()
                .is_some_and(|recipe| recipe.config == experiment.config)
    };
    records.sort_by_cached_key(|record| Reverse((is_current(record), record.date.clone())));
    let (experiment, current) = (records[0].experiment.clone(), is_current(&records[0]));
    records.retain(|record| record.experiment == experiment);
    records.sort_by_key(|record| record.seed);
    records.dedup_by_key(|record| record.seed);
    // Rewording a departure, or marking a substitute, does not take a new run.
    if let Some(recipe) = today.filter(|recipe| recipe.config == experiment.config) {
        for record in &mut records {
            record.departures.clone_from(&recipe.departures);
            record.substitute = recipe.substitute;
        }
    }
    Summary {
        records,
        source,
        current,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_accepted_record_is_a_finished_test_result_in_its_place() {
        let folder = Folder::Embedded(&REFERENCE);
        for path in folder.list("json").unwrap() {
            let record = folder.parse(&path, parse_test_record).unwrap();
            assert_eq!((record.failure(), record.path()), (None, path));
        }
    }
}
