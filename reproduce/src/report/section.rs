//! One table's part of the page.

use maud::{Markup, PreEscaped, html};
use sublearn::Figure;

use super::figures::{Drawing, Figures};
use super::provenance;
use super::text::describe_run;
use crate::budget::Budget;
use crate::catalogue::{Catalogue, Convention};
use crate::reported::Metric;
use crate::sheet::{Entry, Sheet};
use crate::summary::{Spread, Summary};
use crate::units::{grouped, short, signed};
use crate::verdict::Verdict;

pub fn section(catalogue: &Catalogue, sheet: &Sheet, figures: &Figures) -> Markup {
    let is_paper = sheet.table.source.is_some();
    html! {
        section id=(sheet.table.name) {
            p.eyebrow { (sheet.citation) }
            h2 { (sheet.table.title) }
            @if !sheet.table.notes.is_empty() { p.notice { (sheet.table.notes.join(" ")) } }
            @if sheet.results().any(|result| result.budget() == Budget::Smoke) {
                p.notice {
                    strong { "Smoke runs. " }
                    "A result at the smoke budget comes from a few steps on a few images. It shows only that the cell runs."
                }
            }
            (scores(sheet, is_paper))
            @if sheet.is_about_cost() && sheet.results().next().is_some() {
                h3 { "Size and cost" }
                div.pair { (costs(sheet, Metric::Params, is_paper)) (costs(sheet, Metric::Flops, is_paper)) }
                @if is_paper { (cost_notes(sheet)) }
            }
            (gallery("Accuracy against cost", &figures.trade_offs, "pair", if is_paper {
                "Filled markers are ours and hollow ones the paper’s. Our operations are counted the paper’s way where we know it, and are MACs elsewhere."
            } else {
                "Operations are MACs, except for a method whose FLOPs the paper counts in a known way, as the table shows."
            }))
            (gallery("Confusion matrices", &figures.confusions, "pair", "The test samples of each true and predicted class."))
            (worst_mistakes(sheet, figures))
            (gallery("Learning curves", &figures.curves, "pair",
                "Validation images are held out of the training set; the test set plays no part. A soft tree trains its root, then each candidate split (L and R spell the way to its leaf), and last refines the whole tree."))
            (gallery("Grown trees", &figures.trees, "wide",
                "Each node shows the share of the training images that reaches it, and a bar for the share of each class."))
            (folded(if is_paper { "Recipes, and where they depart from the paper" } else { "Recipes" }, sheet.entries.len(), html! {
                @for entry in &sheet.entries { (provenance::cell(catalogue, sheet.table, entry)) }
            }))
        }
    }
}

pub fn badge(verdict: Verdict) -> Markup {
    html! { span class={ "badge " (verdict.name()) } { (verdict.name()) } }
}

fn scores(sheet: &Sheet, is_paper: bool) -> Markup {
    html! {
        div.scroll { table.scores {
            caption { "Test " (sheet.score.name()) ", in percent" }
            thead { tr {
                th { "Method" }
                @if is_paper { th.number { "Paper" } }
                th.number { "Measured" }
                @if is_paper { th.number.optional { "Difference" } th { "Verdict" } }
            } }
            @for (at, entry) in sheet.entries.iter().enumerate() {
                @if entry.full_title() != entry.title() && (at == 0 || sheet.entries[at - 1].cell.setting != entry.cell.setting) {
                    tbody.setting { tr { th colspan="5" scope="rowgroup" { (entry.setting.title) } } }
                }
                tbody {
                    (score_row(entry, entry.result(), true, is_paper))
                    @for other in entry.results.iter().skip(1).filter(|other| other.budget() > Budget::Smoke) {
                        (score_row(entry, Some(other), false, is_paper))
                    }
                }
            }
        } }
    }
}

/// The row of a cell's result, or the lesser row of one of its other results.
fn score_row(entry: &Entry, result: Option<&Summary>, is_first: bool, is_paper: bool) -> Markup {
    let score = entry.compare(entry.score, result);
    html! {
        tr.other[!is_first] {
            th scope="row" {
                @if is_first { (entry.title()) }
                @if let Some(result) = result { small { @if !is_first { "also " } (describe_run(result)) } }
            }
            @if is_paper {
                td.number {
                    @if let Some((reported, tolerance)) = score.reported.zip(entry.tolerance()).filter(|_| is_first) {
                        (format!("{reported:.2}"))
                        small { abbr title="tolerance" { "tol." } (format!(" {tolerance:.2}")) }
                    }
                }
            }
            td.number.measured {
                (score.measured.map_or("–".into(), Spread::percent))
                @if let Some(difference) = result.and_then(|result| entry.paired_difference(result)) { small { (difference) } }
            }
            @if is_paper {
                td.number.optional {
                    @if let Some((measured, reported)) = score.comparable.zip(score.reported) {
                        (signed(measured - reported))
                    }
                }
                td {
                    @if let Some(verdict) = score.verdict { (badge(verdict)) }
                    @else if is_first { span.muted { (entry.role()) } }
                }
            }
        }
    }
}

fn costs(sheet: &Sheet, metric: Metric, is_paper: bool) -> Markup {
    let is_flops = metric == Metric::Flops;
    html! {
        div.scroll { table.costs {
            caption { @if is_flops { "Operations for one image" } @else { "Parameters" } }
            thead { tr {
                th { "Method" }
                @if is_paper { th.number { @if is_flops { "Paper, FLOPs" } @else { "Paper" } } }
                th.number { @if is_flops { "Measured, MACs" } @else { "Measured" } }
                @if is_paper { th { "Verdict" } }
            } }
            @for entry in &sheet.entries {
                @let cost = entry.compare(metric, entry.result());
                tbody { tr {
                    th scope="row" { (entry.title()) }
                    @if is_paper { td.number { (cost.reported.map(short).unwrap_or_default()) } }
                    td.number {
                        (cost.measured.map_or("–".into(), |count| grouped(count.mean.round() as u64)))
                        @if let Some(flops) = cost.comparable.filter(|_| is_flops && entry.method.flops != Convention::default()) {
                            small { (short(flops)) " FLOPs" }
                        }
                    }
                    @if is_paper { td { @if let Some(verdict) = cost.verdict { (badge(verdict)) } } }
                } }
            }
        } }
    }
}

fn cost_notes(sheet: &Sheet) -> Markup {
    html! {
        ul.notes {
            @for entry in sheet.entries.iter().filter(|entry| entry.is_reported()) {
                @if let Some(note) = &entry.method.cost_note { li { strong { (entry.title()) ". " } (note) } }
            }
        }
    }
}

fn worst_mistakes(sheet: &Sheet, figures: &Figures) -> Markup {
    let mistakes = |entry: &Entry| {
        Some((
            entry.title(),
            entry.result()?.example()?.mistakes.as_ref()?.worst.clone(),
        ))
    };
    let lists = Vec::from_iter(
        sheet
            .entries
            .iter()
            .filter_map(mistakes)
            .filter(|list| !list.1.is_empty()),
    );
    html! {
        (gallery("Worst mistakes", &figures.mistakes, "wide", "The wrong answers of highest probability, each with its true class above the predicted one."))
        @if !lists.is_empty() {
            details.part open[figures.mistakes.is_empty()] {
                summary { h3 { "Worst mistakes, by name" } }
                @for (title, list) in lists {
                    div.scroll { table {
                        caption { (title) }
                        thead { tr { th { "Item" } th { "True class" } th { "Predicted" } th.number { "Probability" } } }
                        tbody { @for mistake in list {
                            tr { td { (mistake.item) } td { (mistake.truth) } td { (mistake.predicted) } td.number { (format!("{:.2}", mistake.probability)) } }
                        } }
                    } }
                }
            }
        }
    }
}

fn gallery(heading: &str, drawings: &[Drawing], layout: &str, explanation: &str) -> Markup {
    html! {
        @if !drawings.is_empty() {
            (folded(heading, drawings.len(), html! {
                p.muted { (explanation) }
                div class=(layout) {
                    @for drawing in drawings { (picture(&format!("{heading}. {}", drawing.title), &drawing.figure)) }
                }
            }))
        }
    }
}

/// Contents under a heading. With many items, they start closed.
fn folded(heading: &str, items: usize, contents: Markup) -> Markup {
    html! { details.part open[items <= 6] { summary { h3 { (heading) } } (contents) } }
}

pub fn picture(label: &str, figure: &Figure) -> Markup {
    html! {
        figure role="img" aria-label=(label) style={ "--width: " (figure.size().0) "px" } { (PreEscaped(figure.svg())) }
    }
}
