//! `results.csv`. Other tools rely on its columns.

use anyhow::Result;

use crate::catalogue::Convention;
use crate::escape::spreadsheet;
use crate::reported::Metric;
use crate::sheet::{Entry, Sheet};
use crate::units::grouped;
use crate::verdict::Verdict;

const COLUMNS: [&str; 13] = [
    "table",
    "setting",
    "method",
    "metric",
    "reported",
    "measured",
    "std",
    "seeds",
    "budget",
    "verdict",
    "seconds",
    "source",
    "departures",
];

pub fn results(sheets: &[Sheet]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for sheet in sheets {
        for entry in &sheet.entries {
            for metric in [entry.score, Metric::Flops, Metric::Params] {
                writer.write_record(
                    row(&sheet.table.name, entry, metric)
                        .map(|field| spreadsheet(&field.unwrap_or_default())),
                )?;
            }
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn row(table: &str, entry: &Entry, metric: Metric) -> [Option<String>; 13] {
    let result = entry.result();
    let comparison = entry.compare(metric, result);
    let number = |value: f64| format!("{value:.*}", if metric.is_cost() { 0 } else { 2 });
    let mut departures = result
        .map(|result| result.first().departures.clone())
        .unwrap_or_default();
    if let Some(count) = comparison
        .comparable
        .filter(|_| metric == Metric::Flops && entry.method.flops != Convention::default())
    {
        departures.push(format!(
            "Measured in MACs; counted the paper's way, it is {}.",
            grouped(count as u64)
        ));
    }
    [
        Some(table.into()),
        Some(entry.cell.setting.clone()),
        Some(entry.cell.row_name()),
        Some(metric.name().into()),
        comparison.reported.map(number),
        comparison.measured.map(|spread| number(spread.mean)),
        comparison
            .measured
            .and_then(|spread| spread.std)
            .map(number),
        result.map(|result| result.records.len().to_string()),
        result.map(|result| result.budget().to_string()),
        comparison.verdict.map(Verdict::name).map(String::from),
        result
            .and_then(|result| result.seconds())
            .map(|seconds| format!("{seconds:.2}")),
        result.map(|result| result.source.name().into()),
        Some(departures.join(" ")),
    ]
}
