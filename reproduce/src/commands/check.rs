//! `reproduce check`: the regression gate.

use anyhow::{Result, ensure};

use crate::catalogue::Catalogue;
use crate::cli::Folders;
use crate::sheet::{Entry, Sheet};
use crate::summary::{Source, Spread, Summary};
use crate::terminal;
use crate::units::counted;
use crate::verdict::{Verdict, tolerance};

/// How one result stands against the accepted one of the same budget.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Holds,
    /// It holds, but says nothing about today's code.
    OutOfDate,
    NotAccepted,
    Failed,
    Fell,
    LostThePaper,
}

impl Finding {
    fn is_regression(self) -> bool {
        matches!(self, Self::Failed | Self::Fell | Self::LostThePaper)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Holds => "ok",
            Self::OutOfDate => "not checked: the recipe or code has changed since this run",
            Self::NotAccepted => "not checked: no accepted result at this budget",
            Self::Failed => "REGRESSION: the run failed",
            Self::Fell => "REGRESSION: below the accepted result",
            Self::LostThePaper => "REGRESSION: no longer meets the paper",
        }
    }
}

pub fn check(catalogue: &Catalogue, folders: &Folders) -> Result<()> {
    let archive = folders.archive(catalogue)?;
    let (mut findings, mut rows) = (Vec::new(), Vec::new());
    for sheet in Sheet::all(catalogue, &archive) {
        for entry in &sheet.entries {
            for result in entry
                .results
                .iter()
                .filter(|result| result.source == Source::Run)
            {
                let accepted = archive.find(Source::Reference, entry.cell, result.budget());
                let finding = judge(entry, result, accepted);
                findings.push(finding);
                rows.push(row(&sheet, entry, result, accepted, finding));
            }
        }
    }
    let out = folders.out.display();
    ensure!(
        archive.unreadable == 0,
        "{} cannot be read",
        counted(archive.unreadable, "record", "records")
    );
    ensure!(
        !rows.is_empty(),
        "nothing to check: {out} holds no test runs; `reproduce run` makes them"
    );
    terminal::table(
        [
            "Cell",
            "Budget",
            "Measured",
            "Paper",
            "Verdict",
            "Accepted",
            "May fall by",
            "Finding",
        ],
        rows,
    );
    let regressions = findings
        .iter()
        .filter(|finding| finding.is_regression())
        .count();
    ensure!(
        regressions == 0,
        "{}",
        counted(regressions, "regression", "regressions")
    );
    let held = findings
        .iter()
        .filter(|&&finding| finding == Finding::Holds)
        .count();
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

fn judge(entry: &Entry, result: &Summary, accepted: Option<&Summary>) -> Finding {
    let Some(accuracy) = result.accuracy() else {
        return Finding::Failed;
    };
    let Some((before, allowed)) = accepted.and_then(baseline) else {
        return Finding::NotAccepted;
    };
    let meets_paper = |result| {
        entry
            .compare(entry.score, result)
            .verdict
            .is_some_and(Verdict::meets_paper)
    };
    if accuracy.mean < before.mean - allowed {
        Finding::Fell
    } else if meets_paper(accepted) && !meets_paper(Some(result)) {
        Finding::LostThePaper
    } else if result.current {
        Finding::Holds
    } else {
        Finding::OutOfDate
    }
}

/// An accepted accuracy, and how far below it a run may be: three standard deviations over its
/// seeds. Few seeds say little about that, so it is at least two binomial standard errors.
fn baseline(accepted: &Summary) -> Option<(Spread, f64)> {
    let accuracy = accepted.accuracy()?;
    let least = tolerance(accuracy.mean, accepted.example()?.scored_images);
    Some((accuracy, least.max(3.0 * accuracy.std.unwrap_or(0.0))))
}

fn row(
    sheet: &Sheet,
    entry: &Entry,
    result: &Summary,
    accepted: Option<&Summary>,
    finding: Finding,
) -> [String; 8] {
    let [now, before] = [Some(result), accepted].map(|result| entry.compare(entry.score, result));
    let number = |value: Option<f64>| value.map(|value| format!("{value:.2}")).unwrap_or_default();
    [
        format!("{}/{}", sheet.table.name, entry.cell),
        result.budget().to_string(),
        now.measured.map(Spread::percent).unwrap_or_default(),
        number(now.reported),
        now.verdict.map_or("", Verdict::name).into(),
        before.measured.map(Spread::percent).unwrap_or_default(),
        number(accepted.and_then(baseline).map(|(_, allowed)| allowed)),
        finding.words().into(),
    ]
}
