//! Small tables and pictures of the accepted results, for the project's own pages.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use sublearn::Figure;

use super::figures::Figures;
use super::plates;
use crate::archive::Archive;
use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cell::{self, Cell};
use crate::sheet::{Entry, Sheet};
use crate::summary::{Source, Spread, Summary};
use crate::units::{counted, duration, grouped, short, signed};
use crate::verdict::Verdict;
use crate::{escape, plan};

pub struct Excerpt {
    /// Markdown.
    pub text: String,
    /// The name and the contents of a file that the text refers to.
    pub picture: Option<(String, String)>,
}

pub struct Excerpts<'a> {
    catalogue: &'a Catalogue,
    archive: &'a Archive,
    /// The papers' tables.
    sheets: Vec<Sheet<'a>>,
}

/// Some methods in some settings, at one budget.
struct Grid<'a> {
    budget: Budget,
    settings: Vec<&'a str>,
    methods: Vec<&'a str>,
}

impl<'a> Excerpts<'a> {
    pub fn new(catalogue: &'a Catalogue, archive: &'a Archive) -> Self {
        let mut sheets = Sheet::all(catalogue, archive);
        sheets.retain(|sheet| sheet.table.source.is_some());
        Self {
            catalogue,
            archive,
            sheets,
        }
    }

    /// `docs/reproduce.md` lists the requests.
    pub fn answer(&self, request: &str) -> Result<Excerpt> {
        let text = match Vec::from_iter(request.split_whitespace())[..] {
            ["verdicts"] => self.verdicts(),
            ["estimates"] => self.estimates()?,
            ["scores", budget, cells] => self.scores(&self.grid(budget, cells)?),
            ["sizes", budget, cells] => self.sizes(&self.grid(budget, cells)?),
            ["gains", budget, cells] => self.gains(&self.grid(budget, cells)?)?,
            ["picture", file, ref names @ ..] => return self.picture(file, names),
            _ => bail!("there is no such request"),
        };
        Ok(Excerpt {
            text,
            picture: None,
        })
    }

    fn grid<'b>(&self, budget: &str, cells: &'b str) -> Result<Grid<'b>> {
        let (settings, methods) = cell::grid(cells)?;
        let grid = Grid {
            budget: Budget::from_str(budget, false).map_err(|cause| anyhow!(cause))?,
            settings,
            methods,
        };
        let settings = grid
            .settings
            .iter()
            .filter(|&&name| !self.catalogue.settings.contains_key(name));
        let methods = grid
            .methods
            .iter()
            .filter(|&&name| !self.catalogue.methods.contains_key(name));
        match settings.chain(methods).next() {
            Some(name) => bail!("there is no setting or method {name}"),
            None => Ok(grid),
        }
    }

    fn entry(&self, setting: &str, method: &str) -> Option<&Entry<'a>> {
        let mut entries = self.sheets.iter().flat_map(|sheet| &sheet.entries);
        entries.find(|entry| *entry.cell == Cell::new(setting, method))
    }

    fn result(&self, grid: &Grid, setting: &str, method: &str) -> Option<&Summary> {
        self.archive
            .find(Source::Reference, &Cell::new(setting, method), grid.budget)
    }

    /// The titles of a grid's settings, after that of the first column.
    fn heading(&self, grid: &Grid, first: String) -> Vec<String> {
        let titles = grid
            .settings
            .iter()
            .map(|&setting| self.catalogue.settings[setting].title.clone());
        [first].into_iter().chain(titles).collect()
    }

    /// How many of each paper's cells have each verdict. A cell in two tables counts once.
    fn verdicts(&self) -> String {
        let shown = &Verdict::ALL[..6];
        let row = |(name, paper): (&String, &crate::catalogue::Paper)| {
            let is_own = |sheet: &&Sheet| {
                sheet
                    .table
                    .source
                    .as_ref()
                    .is_some_and(|source| source.paper == *name)
            };
            let entries = self
                .sheets
                .iter()
                .filter(is_own)
                .flat_map(|sheet| &sheet.entries);
            let verdicts: BTreeMap<_, _> = entries
                .filter_map(|entry| {
                    Some((
                        entry.cell,
                        entry.compare(entry.score, entry.result()).verdict?,
                    ))
                })
                .collect();
            let count = |verdict| {
                verdicts
                    .values()
                    .filter(|&found| found == verdict)
                    .count()
                    .to_string()
            };
            [paper.name.clone()]
                .into_iter()
                .chain(shown.iter().map(count))
                .collect()
        };
        let heading = ["Cells"]
            .into_iter()
            .chain(shown.iter().map(|verdict| verdict.name()));
        table(
            heading.map(String::from).collect(),
            self.catalogue.papers.iter().rev().map(row),
        )
    }

    /// The time that each table's missing cells would take at `paper`.
    fn estimates(&self) -> Result<String> {
        let row = |sheet: &Sheet| {
            let is_missing =
                |entry: &&Entry| entry.is_reported() && !entry.has_result_at(Budget::Paper);
            let seconds = |entry: &Entry| {
                Ok(plan::modelled(self.catalogue, entry.cell, Budget::Paper)?.seconds)
            };
            let times: Vec<f64> = sheet
                .entries
                .iter()
                .filter(is_missing)
                .map(seconds)
                .collect::<Result<_>>()?;
            let total = duration(times.iter().fold(0.0, |sum, seconds| sum + seconds));
            Ok(vec![
                format!("{}: {}", sheet.table.name, sheet.table.title),
                times.len().to_string(),
                total,
            ])
        };
        let rows: Vec<_> = self.sheets.iter().map(row).collect::<Result<_>>()?;
        Ok(table(
            ["Not run at paper", "Cells", "Estimated time"]
                .map(String::from)
                .into(),
            rows,
        ))
    }

    /// Accuracies, each with the paper's in brackets.
    fn scores(&self, grid: &Grid) -> String {
        let score = |setting, method| {
            let entry = self.entry(setting, method)?;
            let result = self.result(grid, setting, method);
            let measured = result
                .and_then(Summary::accuracy)
                .map_or("–".into(), Spread::percent);
            let reported = entry.compare(entry.score, None).reported;
            let reported = reported.map(|percent| format!(" ({:.2})", entry.score.orient(percent)));
            Some(measured + mark(result) + &reported.unwrap_or_default())
        };
        let row = |&method: &_| {
            let scores = grid
                .settings
                .iter()
                .map(|&setting| score(setting, method).unwrap_or_default());
            [self.catalogue.methods[method].title.clone()]
                .into_iter()
                .chain(scores)
                .collect()
        };
        let heading = self.heading(grid, format!("Accuracy at {} (reported)", grid.budget));
        table(heading, grid.methods.iter().map(row))
    }

    /// What each model scores and costs.
    fn sizes(&self, grid: &Grid) -> String {
        let row = |(setting, method): (&str, &str)| {
            let result = self.result(grid, setting, method)?;
            let run = result.example()?;
            Some(vec![
                format!(
                    "{}: {}",
                    self.catalogue.settings[setting].title, self.catalogue.methods[method].title
                ),
                result.accuracy()?.percent(),
                grouped(run.train_images as u64),
                run.tree
                    .as_ref()
                    .map(|tree| tree.leaves().to_string())
                    .unwrap_or_default(),
                short(run.cost.params as f64),
                short(run.cost.macs as f64),
                result.time()?,
            ])
        };
        let cells = (grid.settings.iter())
            .flat_map(|&setting| grid.methods.iter().map(move |&method| (setting, method)));
        let heading = [
            &format!("At {}", grid.budget),
            "Accuracy",
            "Images",
            "Leaves",
            "Parameters",
            "MACs",
            "Time",
        ];
        table(heading.map(String::from).into(), cells.filter_map(row))
    }

    /// Each method's accuracy minus that of its partner, and the mean of all such pairs.
    fn gains(&self, grid: &Grid) -> Result<String> {
        let row = |&name: &&str| {
            let method = &self.catalogue.methods[name];
            let partner =
                (method.partner()).with_context(|| format!("{name} is paired with no method"))?;
            let pairs = |&setting: &&str| {
                let results = self
                    .result(grid, setting, name)
                    .zip(self.result(grid, setting, partner));
                results
                    .map(|(own, other)| own.gains_over(other))
                    .unwrap_or_default()
            };
            let gains: Vec<Vec<f64>> = grid.settings.iter().map(pairs).collect();
            let all = gains.concat();
            let mean = |gains: &Vec<f64>| {
                if gains.is_empty() {
                    "–".into()
                } else {
                    signed(Spread::of(gains).mean)
                }
            };
            let error = (Spread::of(&all).std)
                .map(|std| format!(" ± {:.2}", std / (all.len() as f64).sqrt()));
            let total = format!(
                "{}{}, {}",
                mean(&all),
                error.unwrap_or_default(),
                counted(all.len(), "pair", "pairs")
            );
            let title = format!(
                "{} minus {}{}",
                method.title,
                self.catalogue.methods[partner].title,
                mark((grid.settings.iter()).filter_map(|setting| self.result(grid, setting, name)))
            );
            Ok([title]
                .into_iter()
                .chain(gains.iter().map(mean))
                .chain([total])
                .collect())
        };
        let mut heading = self.heading(grid, format!("Points at {}", grid.budget));
        heading.push("Mean ± standard error".into());
        Ok(table(
            heading,
            grid.methods.iter().map(row).collect::<Result<Vec<_>>>()?,
        ))
    }

    /// Figures of the report, side by side.
    fn picture(&self, file: &str, names: &[&str]) -> Result<Excerpt> {
        let mut known = BTreeMap::new();
        for sheet in &self.sheets {
            for drawing in Figures::draw(sheet)?.all() {
                known.insert(
                    drawing.name.clone(),
                    (drawing.title.clone(), drawing.figure.clone()),
                );
            }
        }
        for plate in &self.catalogue.figures {
            let drawn = plates::draw(self.catalogue, self.archive, plate)?;
            known.extend(
                drawn.map(|drawn| (plate.name.clone(), (plate.title.clone(), drawn.figure))),
            );
        }
        let find = |&name: &&str| {
            known
                .remove(name)
                .with_context(|| format!("the report has no figure {name}"))
        };
        let (titles, figures): (Vec<_>, Vec<_>) = names.iter().map(find).collect::<Result<_>>()?;
        Ok(Excerpt {
            text: format!("![{}]({file})\n", escape::markdown(&titles.join(". "))),
            picture: Some((file.into(), Figure::beside(&figures).svg().into())),
        })
    }
}

/// The sign of a substitute model.
fn mark<'a>(results: impl IntoIterator<Item = &'a Summary>) -> &'static str {
    if results.into_iter().any(Summary::is_substitute) {
        "†"
    } else {
        ""
    }
}

/// A Markdown table whose columns, but for the first, align to the right.
fn table(heading: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    escape::markdown_table(&heading, 1..heading.len(), rows)
}
