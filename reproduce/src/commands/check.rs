//! `reproduce check`: the regression gate.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use maud::html;

use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cell::Cell;
use crate::cli::Folders;
use crate::files::{self, Folder};
use crate::gate::{Finding, baseline};
use crate::runner::PLANNED;
use crate::selection::Selection;
use crate::selector::Selector;
use crate::sheet::{Entry, Sheet};
use crate::summary::{Source, Spread, Summary};
use crate::units::counted;
use crate::verdict::Verdict;
use crate::{escape, terminal};

/// The first three after the budget's are about the paper, and the last three about drift.
const HEADING: [&str; 8] = [
    "Cell",
    "Budget",
    "Measured",
    "Paper",
    "Against the paper",
    "Accepted",
    "May fall by",
    "Against the accepted result",
];

type Row = ([String; 8], Finding);

pub fn check(catalogue: &Catalogue, folders: &Folders, selectors: &[Selector]) -> Result<()> {
    let archive = folders.archive(catalogue)?;
    let selection = Selection::new(catalogue, selectors)?;
    ensure!(
        archive.unreadable == 0,
        "{} cannot be read",
        counted(archive.unreadable, "record", "records")
    );
    let planned = folders.out.join(PLANNED);
    let planned = Folder::Disk(&planned);
    let parse = |path| {
        planned.parse(path, |text| {
            Ok(serde_json::from_str::<(Cell, Budget, u64)>(text)?)
        })
    };
    let mut missing = planned
        .list("json")?
        .into_iter()
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    missing.retain(|(cell, budget, seed)| {
        !archive
            .find(Source::Run, cell, *budget)
            .is_some_and(|result| result.records.iter().any(|record| record.seed == *seed))
    });

    let (sheets, mut rows, mut seen) = (Sheet::all(catalogue, &archive), vec![], BTreeSet::new());
    for (sheet, entry) in sheets
        .iter()
        .flat_map(|sheet| sheet.entries.iter().map(move |entry| (sheet, entry)))
    {
        if !(selectors.is_empty() || selection.contains(entry.cell)) || !seen.insert(entry.cell) {
            continue;
        }
        let results = Vec::from_iter(
            entry
                .results
                .iter()
                .copied()
                .filter(|result| result.source == Source::Run),
        );
        for &result in &results {
            let accepted = archive.find(Source::Reference, entry.cell, result.budget());
            rows.push(row(
                sheet,
                entry,
                Some(result),
                accepted,
                Finding::of(entry, result, accepted),
            ));
        }
        let is_demanded = !selectors.is_empty()
            && entry.cell.changes.is_empty()
            && !results.iter().any(|result| result.current)
            && !missing.iter().any(|(cell, ..)| cell == entry.cell);
        let planned = missing
            .extract_if(.., |(cell, ..)| cell.is_variant_of(entry.cell))
            .map(|(cell, budget, seed)| (cell, format!("{budget}, seed {seed}")));
        for (cell, budget) in
            planned.chain(is_demanded.then(|| (entry.cell.clone(), String::new())))
        {
            let (mut texts, finding) = row(sheet, entry, None, None, Finding::Missing);
            (texts[0], texts[1]) = (format!("{}/{cell}", sheet.table.name), budget);
            rows.push((texts, finding));
        }
    }
    let out = folders.out.display();
    ensure!(
        !rows.is_empty(),
        "nothing to check: {out} holds no test runs; `reproduce run` makes them"
    );
    terminal::table(HEADING, rows.iter().map(|row| row.0.clone()));
    files::write(&folders.out.join("check.xml"), &junit(&rows))?;
    files::write(&folders.out.join("check.md"), &markdown(&rows))?;
    ensure!(
        failures(&rows) == 0,
        "{}",
        counted(failures(&rows), "regression", "regressions")
    );
    let held = rows.iter().filter(|row| row.1 == Finding::Holds).count();
    ensure!(
        held > 0,
        "nothing to check: no up-to-date run in {out} has an accepted result at its budget"
    );
    terminal::print(format_args!(
        "\nNo regression in {}.",
        counted(held, "result", "results")
    ));
    Ok(())
}

fn row(
    sheet: &Sheet,
    entry: &Entry,
    result: Option<&Summary>,
    accepted: Option<&Summary>,
    finding: Finding,
) -> Row {
    let [now, before] = [result, accepted].map(|result| entry.compare(entry.score, result));
    let number = |value: Option<f64>| value.map(|value| format!("{value:.2}")).unwrap_or_default();
    let texts = [
        format!("{}/{}", sheet.table.name, entry.cell),
        result
            .map(|result| result.budget().to_string())
            .unwrap_or_default(),
        now.measured.map(Spread::percent).unwrap_or_default(),
        number(now.reported),
        now.verdict.map_or("", Verdict::name).into(),
        before.measured.map(Spread::percent).unwrap_or_default(),
        number(accepted.and_then(baseline).map(|(_, allowed)| allowed)),
        finding.words().into(),
    ];
    (texts, finding)
}

fn failures(rows: &[Row]) -> usize {
    rows.iter().filter(|row| row.1.is_failure()).count()
}

fn junit(rows: &[Row]) -> String {
    let suite = html! {
        testsuite name="reproduce check" tests=(rows.len()) failures=(failures(rows)) {
            @for ([cell, budget, measured, .., accepted, _, words], finding) in rows {
                testcase classname=(cell) name=(budget) {
                    @if finding.is_failure() { failure message=(words) { "measured " (measured) ", accepted " (accepted) } }
                    @else if *finding != Finding::Holds { skipped message=(words) {} }
                }
            }
        }
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n",
        suite.into_string()
    )
}

fn markdown(rows: &[Row]) -> String {
    format!(
        "**{}**\n\n{}",
        counted(failures(rows), "regression", "regressions"),
        escape::markdown_table(
            &HEADING.map(String::from),
            0..0,
            rows.iter().map(|row| &row.0)
        )
    )
}
