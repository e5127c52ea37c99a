//! The figures of one table.

use anyhow::Result;
use sublearn::{Figure, Gallery, TradeOff};

use crate::reported::Metric;
use crate::sheet::{Entry, Sheet};
use crate::summary::Summary;

pub struct Drawing {
    /// The file's name, without `.svg`.
    pub name: String,
    pub title: String,
    pub figure: Figure,
}

/// Curves and trees are those of each cell's lowest seed.
#[derive(Default)]
pub struct Figures {
    pub trade_offs: Vec<Drawing>,
    pub curves: Vec<Drawing>,
    pub trees: Vec<Drawing>,
    pub confusions: Vec<Drawing>,
    pub mistakes: Vec<Drawing>,
}

impl Figures {
    pub fn draw(sheet: &Sheet) -> Result<Self> {
        let mut figures = Self::default();
        for entries in sheet
            .entries
            .chunk_by(|one, next| one.cell.setting == next.cell.setting)
        {
            let prefix = format!("{}-{}", sheet.table.name, entries[0].cell.setting);
            for metric in [Metric::Params, Metric::Flops]
                .into_iter()
                .filter(|_| sheet.is_about_cost())
            {
                figures
                    .trade_offs
                    .extend(trade_off(&prefix, entries, metric)?);
            }
            entries
                .iter()
                .try_for_each(|entry| figures.add_model(&prefix, entry))?;
        }
        Ok(figures)
    }

    fn add_model(&mut self, prefix: &str, entry: &Entry) -> Result<()> {
        let Some((result, run)) = entry
            .result()
            .and_then(|result| Some((result, result.example()?)))
        else {
            return Ok(());
        };
        let title = format!(
            "{}: {}, {}",
            entry.title(),
            entry.setting.title,
            result.budget()
        );
        let drawing = |kind, figure| Drawing {
            name: format!("{prefix}-{}-{kind}", entry.cell.file_name()),
            title: title.clone(),
            figure,
        };
        if let Some(history) = &run.history {
            self.curves.push(drawing("curves", history.plot(&title)?));
        }
        if let Some(mistakes) = &run.mistakes {
            // With hundreds of classes, the cells would be smaller than a pixel.
            self.confusions.extend(
                mistakes
                    .confusion
                    .plot(&title)
                    .ok()
                    .map(|figure| drawing("confusion", figure)),
            );
            if let Some(images) = mistakes.images.clone().filter(|images| !images.is_empty()) {
                let captions = mistakes
                    .worst
                    .iter()
                    .map(|mistake| format!("{}\n→ {}", mistake.truth, mistake.predicted))
                    .collect();
                self.mistakes.push(drawing(
                    "mistakes",
                    Gallery { images, captions }.plot(&title)?,
                ));
            }
        }
        if let Some(tree) = &run.tree {
            self.trees
                .push(drawing("tree", tree.plot(&title, &run.classes)?));
        }
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &Drawing> {
        [
            &self.trade_offs,
            &self.curves,
            &self.trees,
            &self.confusions,
            &self.mistakes,
        ]
        .into_iter()
        .flatten()
    }
}

/// Accuracy against one cost, for the entries of one setting. There is none without a measurement.
fn trade_off(prefix: &str, entries: &[Entry], metric: Metric) -> Result<Option<Drawing>> {
    let (noun, axis) = match metric {
        Metric::Params => ("size", "Parameters"),
        _ => ("operations", "Operations for one image"),
    };
    let mut budgets: Vec<_> = entries
        .iter()
        .filter_map(|entry| Some(entry.result()?.budget()))
        .collect();
    budgets.sort();
    budgets.dedup();
    let budgets = budgets
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(" and ");
    let title = format!(
        "Accuracy against {noun}: {}, {budgets}",
        entries[0].setting.title
    );
    let mut chart = TradeOff::new(&title, axis).sources("measured", "the paper");
    let mut has_measurement = false;
    for entry in entries {
        let [score, cost] =
            [entry.score, metric].map(|metric| entry.compare(metric, entry.result()));
        let point = |cost: Option<f64>, score: Option<f64>| {
            Some((cost.filter(|&cost| cost > 0.0)?, entry.score.orient(score?)))
        };
        let measured = point(cost.comparable, score.comparable);
        has_measurement |= measured.is_some();
        let name = match entry.result().is_some_and(Summary::is_substitute) {
            true => format!("{} (ours is a substitute)", entry.title()),
            false => entry.title(),
        };
        chart = chart.method(name, measured, point(cost.reported, score.reported));
    }
    let name = format!("{prefix}-{}", metric.name());
    Ok(has_measurement
        .then(|| chart.plot())
        .transpose()?
        .map(|figure| Drawing {
            name,
            title,
            figure,
        }))
}
