//! A table's results beside the paper's numbers. Every output format draws on this.

use crate::archive::Archive;
use crate::budget::Budget;
use crate::catalogue::{Catalogue, Method, Setting, Table};
use crate::cell::Cell;
use crate::reported::{Metric, Reported};
use crate::summary::{Source, Spread, Summary};
use crate::units::signed;
use crate::verdict::{Verdict, tolerance};

pub struct Sheet<'a> {
    pub table: &'a Table,
    /// `SLM/SP, Table 3`.
    pub citation: String,
    /// The metric of its scores: accuracy or error.
    pub score: Metric,
    pub entries: Vec<Entry<'a>>,
}

/// One cell of a table.
pub struct Entry<'a> {
    pub cell: &'a Cell,
    pub setting: &'a Setting,
    pub method: &'a Method,
    /// The metric of the table's scores: accuracy or error.
    pub score: Metric,
    /// Empty for controls and ablations.
    numbers: Vec<&'a Reported>,
    /// The first is the cell's result. The others are of other budgets or the other source.
    pub results: Vec<&'a Summary>,
    /// The method that this one is paired with, and its results.
    partner: Option<(&'a Method, Vec<&'a Summary>)>,
    /// Whether its table has other settings too.
    is_among_settings: bool,
}

/// One number of a result, beside the paper's.
pub struct Comparison {
    pub reported: Option<f64>,
    pub measured: Option<Spread>,
    /// `measured` as the paper counts it.
    pub comparable: Option<f64>,
    /// There is none without a reported number.
    pub verdict: Option<Verdict>,
}

impl<'a> Sheet<'a> {
    pub fn all(catalogue: &'a Catalogue, archive: &'a Archive) -> Vec<Self> {
        catalogue
            .tables
            .iter()
            .map(|table| Self::new(catalogue, table, archive))
            .collect()
    }

    /// What a report shows: no controls without results, and the demo only where it has been run.
    pub fn for_report(catalogue: &'a Catalogue, archive: &'a Archive) -> Vec<Self> {
        let mut sheets = Self::all(catalogue, archive);
        sheets.iter_mut().for_each(|sheet| {
            sheet
                .entries
                .retain(|entry| entry.is_reported() || entry.result().is_some())
        });
        sheets.retain(|sheet| {
            sheet.table.source.is_some()
                || sheet.results().any(|result| result.source == Source::Run)
        });
        sheets
    }

    fn new(catalogue: &'a Catalogue, table: &'a Table, archive: &'a Archive) -> Self {
        let score = catalogue
            .numbers(table)
            .map(|number| number.metric)
            .find(|metric| !metric.is_cost())
            .unwrap_or(Metric::Accuracy);
        let entry = |cell: &'a Cell| Entry {
            cell,
            setting: &catalogue.settings[&cell.setting],
            method: &catalogue.methods[&cell.method],
            score,
            numbers: catalogue
                .numbers(table)
                .filter(|number| Cell::new(&number.setting, &number.method) == *cell)
                .collect(),
            results: archive.results(cell),
            partner: catalogue.methods[&cell.method].partner().map(|other| {
                (
                    &catalogue.methods[other],
                    archive.results(&Cell {
                        method: other.into(),
                        ..cell.clone()
                    }),
                )
            }),
            is_among_settings: table
                .cells
                .iter()
                .any(|other| other.setting != cell.setting),
        };
        let entries = table
            .cells
            .iter()
            .flat_map(|cell| archive.variants(cell))
            .map(entry)
            .collect();
        Self {
            table,
            citation: catalogue.cite(table),
            score,
            entries,
        }
    }

    /// Whether sizes and costs are part of what the table shows.
    pub fn is_about_cost(&self) -> bool {
        self.table.source.is_none()
            || self
                .entries
                .iter()
                .any(|entry| entry.reported(Metric::Params).is_some())
    }

    /// The result of each entry that has one.
    pub fn results(&self) -> impl Iterator<Item = &'a Summary> {
        self.entries.iter().filter_map(Entry::result)
    }
}

impl<'a> Entry<'a> {
    pub fn result(&self) -> Option<&'a Summary> {
        self.results.first().copied()
    }

    pub fn has_result_at(&self, budget: Budget) -> bool {
        self.results.iter().any(|result| result.budget() == budget)
    }

    /// Whether the paper has this cell.
    pub fn is_reported(&self) -> bool {
        !self.numbers.is_empty()
    }

    /// What a cell that the paper lacks is there for.
    pub fn role(&self) -> &'static str {
        match (self.cell.changes.is_empty(), self.method.is_ours) {
            (false, _) => "ablation",
            (true, true) => "our preset",
            (true, false) => "control",
        }
    }

    /// The method's title, with an ablation's changes.
    pub fn title(&self) -> String {
        match &self.cell.changes[..] {
            [] => self.method.title.clone(),
            changes => format!("{} with {}", self.method.title, changes.join(", ")),
        }
    }

    /// The title, with the setting's where the table has several.
    pub fn full_title(&self) -> String {
        match self.is_among_settings {
            true => format!("{}: {}", self.setting.title, self.title()),
            false => self.title(),
        }
    }

    /// The score minus the partner's, over the seeds that both ran at this budget: `+0.31 ± 0.12 against …`.
    /// The partner's result is from the same source, if it has one there.
    pub fn paired_difference(&self, result: &Summary) -> Option<String> {
        let (method, results) = self.partner.as_ref()?;
        let other = results
            .iter()
            .filter(|other| other.budget() == result.budget())
            .max_by_key(|other| other.source == result.source)?;
        let gains = result.gains_over(other);
        let Spread { mean, std } = (!gains.is_empty()).then(|| Spread::of(&gains))?;
        let difference = signed(self.score.orient(mean) - self.score.orient(0.0));
        let spread = std.map(|std| format!(" ± {std:.2}")).unwrap_or_default();
        Some(format!("{difference}{spread} against {}", method.title))
    }

    /// How far the score may fall short of the paper's, in points.
    pub fn tolerance(&self) -> Option<f64> {
        Some(tolerance(
            self.reported(self.score)?,
            self.setting.test_images,
        ))
    }

    fn reported(&self, metric: Metric) -> Option<f64> {
        self.numbers
            .iter()
            .find(|number| number.metric == metric)
            .map(|number| number.reported)
    }

    /// Compares one of this cell's results, or the lack of one, with the paper.
    pub fn compare(&self, metric: Metric, result: Option<&Summary>) -> Comparison {
        let measured = result.and_then(|result| {
            result.spread(|run| match metric {
                Metric::Accuracy | Metric::Error => metric.orient(run.accuracy),
                Metric::Params => run.cost.params as f64,
                Metric::Flops => run.cost.macs as f64,
            })
        });
        let rule = self.method.flops;
        let comparable = match result.filter(|_| metric == Metric::Flops) {
            Some(result) => result.spread(|run| {
                (rule.per_mac * run.cost.macs + rule.per_bias_add * run.cost.bias_adds) as f64
            }),
            None => measured,
        };
        let (reported, comparable) = (self.reported(metric), comparable.map(|spread| spread.mean));
        let verdict = reported.map(|reported| match (result, comparable) {
            (None, _) => Verdict::NotRun,
            (Some(_), None) => Verdict::Failed,
            (Some(_), Some(count)) if metric.is_cost() => Verdict::of_count(count, reported),
            (Some(result), Some(score)) => {
                let images = self.setting.test_images;
                let is_fair = !result.is_substitute()
                    && result
                        .example()
                        .is_some_and(|run| run.scored_images == images);
                Verdict::of_accuracy(
                    metric.orient(score),
                    metric.orient(reported),
                    images,
                    result.budget(),
                    is_fair,
                )
            }
        });
        Comparison {
            reported,
            measured,
            comparable,
            verdict,
        }
    }
}
