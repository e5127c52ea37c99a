//! A table as plain rows, as Markdown and as LaTeX.

use std::ops::Range;

use crate::escape;
use crate::reported::Metric;
use crate::sheet::{Entry, Sheet};
use crate::summary::{Source, Spread, Summary};
use crate::units::{counted, short};
use crate::verdict::Verdict;

pub const HEADING: [&str; 9] = [
    "Method",
    "Paper",
    "Measured",
    "Params, paper",
    "Params",
    "FLOPs, paper",
    "MACs",
    "Verdict",
    "Run",
];
/// The columns that hold numbers.
const NUMBERS: Range<usize> = 1..7;

/// An entry's texts under [`HEADING`].
pub fn row(entry: &Entry) -> [String; 9] {
    let result = entry.result();
    let [score, params, flops] =
        [entry.score, Metric::Params, Metric::Flops].map(|metric| entry.compare(metric, result));
    let count = |spread: Spread| short(spread.mean);
    [
        Some(entry.full_title()),
        score.reported.map(|percent| format!("{percent:.2}")),
        score.measured.map(Spread::percent),
        params.reported.map(short),
        params.measured.map(count),
        flops.reported.map(short),
        flops.measured.map(count),
        score.verdict.map(Verdict::name).map(String::from),
        result.map(describe_run),
    ]
    .map(|text| text.unwrap_or("–".into()))
}

/// `quick, 3 seeds, 41.0 s, reference`.
pub fn describe_run(result: &Summary) -> String {
    let mut parts = vec![
        result.budget().to_string(),
        counted(result.records.len(), "seed", "seeds"),
    ];
    parts.push(result.time().unwrap_or("failed".into()));
    match result.source {
        Source::Reference => parts.push("reference".into()),
        Source::Run if !result.current => parts.push("out of date".into()),
        Source::Run => {}
    }
    parts.join(", ")
}

pub fn markdown(sheet: &Sheet) -> String {
    let table = escape::markdown_table(
        &HEADING.map(String::from),
        NUMBERS,
        sheet.entries.iter().map(row),
    );
    let notes: String = departures(sheet)
        .map(|note| format!("- {}\n", escape::markdown(&note)))
        .collect();
    let text = format!("{}\n\n{table}\n{notes}", escape::markdown(&caption(sheet)));
    format!("{}\n", text.trim_end())
}

/// A `table` that needs the packages booktabs and graphicx.
pub fn latex(sheet: &Sheet) -> String {
    let line =
        |row: [String; 9]| format!("{} \\\\", row.map(|text| escape::latex(&text)).join(" & "));
    let columns: String = (0..HEADING.len())
        .map(|at| if NUMBERS.contains(&at) { 'r' } else { 'l' })
        .collect();
    let notes: String = departures(sheet)
        .map(|note| escape::latex(&note) + "\\par\n")
        .collect();
    format!(
        r"% Needs \usepackage{{booktabs,graphicx}}.
\begin{{table}}
\caption{{{caption}}}
\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{{columns}}}
\toprule
{heading}
\midrule
{rows}
\bottomrule
\end{{tabular}}}}

\smallskip\footnotesize
{notes}\end{{table}}
",
        caption = escape::latex(&caption(sheet)),
        heading = line(HEADING.map(String::from)),
        rows = sheet
            .entries
            .iter()
            .map(row)
            .map(line)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn caption(sheet: &Sheet) -> String {
    let (citation, title, score) = (&sheet.citation, &sheet.table.title, sheet.score.name());
    format!(
        "{citation}: {title}. Test {score} in percent, and the multiply-accumulates (MACs) for one image."
    )
}

fn departures(sheet: &Sheet) -> impl Iterator<Item = String> {
    sheet.entries.iter().filter_map(|entry| {
        let mut notes = entry.result()?.first().departures.clone();
        if entry.method.model_of.is_some() {
            // They stand with the method whose model it scores.
            notes.clear();
        }
        notes.extend(
            entry
                .paired_difference(entry.result()?)
                .map(|difference| format!("Paired difference: {difference}.")),
        );
        (!notes.is_empty()).then(|| format!("{}: {}", entry.full_title(), notes.join(" ")))
    })
}
