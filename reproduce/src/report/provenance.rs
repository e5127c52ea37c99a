//! The part of the page that says how a result was made, and how to make it again.

use indicatif::DecimalBytes;
use maud::{Markup, html};

use super::text::describe_run;
use crate::budget::Budget;
use crate::catalogue::{Catalogue, Table};
use crate::escape::shell;
use crate::plan;
use crate::sheet::Entry;
use crate::summary::{Source, Summary};
use crate::units::{duration, grouped};

/// A cell's description and departures, and the command and details of each of its results.
pub fn cell(catalogue: &Catalogue, table: &Table, entry: &Entry) -> Markup {
    let (is_paper, table) = (table.source.is_some(), &table.name);
    html! {
        article.cell {
            div {
                h4 { (entry.full_title()) }
                p.muted { (entry.method.about) }
            }
            div {
                @if let Some(result) = entry.result() {
                    @if entry.method.model_of.is_none() { (departures(result)) }
                    @if entry.setting.own.is_none() { (command(table, result)) }
                    details {
                        summary { "Provenance and full recipe" }
                        (facts(result))
                    }
                } @else {
                    pre { "reproduce run " (shell(&format!("{table}/{}", entry.cell))) }
                }
                @for other in entry.results.iter().skip(1) {
                    details {
                        summary { "Another result: " (describe_run(other)) }
                        (departures(other))
                        @if entry.setting.own.is_none() { (command(table, other)) }
                        (facts(other))
                    }
                }
                @if is_paper { (full_protocol(catalogue, table, entry)) }
            }
        }
    }
}

/// The cost and the command of the paper's protocol, for a cell that has not been run with it.
fn full_protocol(catalogue: &Catalogue, table: &str, entry: &Entry) -> Markup {
    let is_run = entry.has_result_at(Budget::Paper);
    let is_wanted = !is_run && entry.cell.changes.is_empty() && entry.method.model_of.is_none();
    html! {
        @if let Some(Ok(cost)) = is_wanted.then(|| plan::modelled(catalogue, entry.cell, Budget::Paper)) {
            p.muted {
                "Not run with the paper’s protocol, which would take up to about " (duration(cost.seconds))
                " on two cores of an AMD Zen 5, and " (DecimalBytes(cost.bytes as u64)) ":"
            }
            pre { "reproduce run " (shell(&format!("{table}/{}", entry.cell))) " --budget paper" }
        }
    }
}

fn departures(result: &Summary) -> Markup {
    html! {
        @if let Some(cause) = result.failure() { p.notice.failure { strong { "The run failed: " } (cause) } }
        ul { @for sentence in &result.first().departures { li { (sentence) } } }
    }
}

/// One command for each run of consecutive seeds.
fn command(table: &str, result: &Summary) -> Markup {
    let record = result.first();
    let cell = &record.cell;
    let mut words = vec![
        "reproduce run".into(),
        shell(&format!("{table}/{}/{}", cell.setting, cell.method)),
    ];
    words.push(format!("--budget {}", record.budget));
    words.extend(
        cell.changes
            .iter()
            .map(|change| format!("--set {}", shell(change))),
    );
    if record.experiment.device != sublearn::Device::default().to_string() {
        words.push(format!("--device {}", shell(&record.experiment.device)));
    }
    html! {
        @for seeds in result.records.chunk_by(|one, next| one.seed + 1 == next.seed) {
            pre {
                (words.join(" "))
                @if seeds[0].seed > 0 { " --seed " (seeds[0].seed) }
                @if seeds.len() > 1 { " --seeds " (seeds.len()) }
            }
        }
    }
}

fn facts(result: &Summary) -> Markup {
    let (record, experiment) = (result.first(), &result.first().experiment);
    html! {
        dl.facts {
            dt { "Source" }
            dd {
                @match result.source {
                    Source::Run => "Run in this folder",
                    Source::Reference => "The project’s accepted results; not run in this folder",
                }
                ", on " (record.date.get(..10).unwrap_or_default()) "."
                @if !result.current { " The recipe or the code has changed since." }
            }
            @if let Some(run) = result.example() {
                dt { "Samples" }
                dd { (grouped(run.train_images as u64)) " for training and validation, " (grouped(run.scored_images as u64)) " for the test" }
            }
            @for record in &result.records {
                @if let Some(run) = record.measurement() {
                    dt { "Seed " (record.seed) }
                    dd {
                        (format!("{:.2}", run.accuracy)) "% in " (duration(run.seconds))
                        ", of which " (duration(run.feature_seconds)) " for the front end"
                        @if run.features_cached { " (timed in an earlier run, and read from the cache)" }
                    }
                }
            }
            dt { "Hardware" }
            dd { (record.machine) ", " (record.machine.system) "; device " code { (experiment.device) } }
            dt { "Code version" }
            dd { code { (experiment.code_version) } }
            dt { "Data SHA-256" }
            dd { code { (experiment.data_hash) } }
        }
        pre { (experiment.config.lines().join("\n")) }
    }
}
