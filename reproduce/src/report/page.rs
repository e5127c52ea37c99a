//! `index.html`: one file that needs no network and no script.

use clap::ValueEnum;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::section::badge;
use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::sheet::Sheet;
use crate::verdict::Verdict;

const TITLE: &str = "Subspace learning on images: a reproduction";

/// The page, around one section for each sheet.
pub fn page(catalogue: &Catalogue, sheets: &[Sheet], sections: &[Markup]) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (TITLE) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                @if catalogue.is_own() { header { p.eyebrow { "sublearn" } h1 { "Subspace learning on your data" } } } @else { (header(sheets)) }
                main {
                    @for section in sections { (section) }
                    @if !catalogue.is_own() { (legend()) }
                    (papers(catalogue))
                }
                footer {
                    "Written by sublearn " (env!("CARGO_PKG_VERSION")) ", code version " code { (crate::runner::code_version()) } ". "
                    "The same folder holds " code { "results.csv" } ", each table as Markdown and LaTeX, and each figure as SVG."
                }
            }
        }
    }
}

fn header(sheets: &[Sheet]) -> Markup {
    html! {
        header {
            p.eyebrow { "sublearn" }
            h1 { (TITLE) }
            p.lead {
                "What an independent implementation measures, beside what " a href="#papers" { "the papers" } " report. "
                "Each score gets its " a href="#verdicts" { "verdict" } " by one rule."
            }
            nav { @for sheet in sheets { (card(sheet)) } }
        }
    }
}

/// A link to a table, with the number of its scores that have each verdict.
fn card(sheet: &Sheet) -> Markup {
    let verdicts: Vec<_> = sheet
        .entries
        .iter()
        .filter_map(|entry| entry.compare(entry.score, entry.result()).verdict)
        .collect();
    html! {
        a href={ "#" (sheet.table.name) } {
            span.eyebrow { (sheet.citation) }
            strong { (sheet.table.title) }
            span.tally {
                @for verdict in Verdict::ALL.into_iter().filter(|verdict| verdicts.contains(verdict)) {
                    span { (verdicts.iter().filter(|&&other| other == verdict).count()) " " (badge(verdict)) }
                }
                @if verdicts.is_empty() { span.muted { "No verdicts" } }
            }
        }
    }
}

fn legend() -> Markup {
    html! {
        section #verdicts {
            h2 { "How to read the verdicts" }
            p {
                "The tolerance (tol.) is two binomial standard errors of the paper’s figure on that test set. "
                "With several seeds, a result is their mean ± standard deviation, and a time is that of one seed. "
                "Each model is scored on the test set once, after training. Controls, ablations and the sublearn presets are ours, and get no verdict."
            }
            dl.legend {
                @for verdict in Verdict::ALL { dt { (badge(verdict)) } dd { (verdict.meaning()) } }
            }
            h3 { "Budgets and sources" }
            dl.legend {
                @for budget in Budget::ALL.iter().filter_map(Budget::to_possible_value) {
                    dt { code { (budget.get_name()) } }
                    dd { @if let Some(help) = budget.get_help() { (help) "." } }
                }
                dt { code { "reference" } }
                dd { "A result that the project has run and accepted. It was not computed in this folder." }
            }
        }
    }
}

fn papers(catalogue: &Catalogue) -> Markup {
    html! {
        section #papers {
            h2 { "The papers" }
            dl.legend {
                @for paper in catalogue.papers.values().rev() {
                    dt { strong { (paper.name) } }
                    dd {
                        (paper.authors) ". " cite { (paper.title) } "."
                        @if let Some(venue) = &paper.venue { " " (venue) "." }
                        @if let Some(doi) = &paper.doi { " " a href={ "https://doi.org/" (doi) } { "doi:" (doi) } }
                    }
                }
            }
            p {
                "The methods and the reported figures are their authors’ work, and we thank them for it. They had no part in this "
                "implementation. A paper cannot state every detail, so a result that falls short here may well reflect our reading "
                "of it, or a mistake of ours."
            }
        }
    }
}
