//! The papers' own figures.

use anyhow::Result;
use maud::{Markup, html};
use sublearn::{Figure, Lines};

use super::section::picture;
use super::text::describe_run;
use crate::archive::Archive;
use crate::catalogue::{Catalogue, Plate, Shows};
use crate::timing::{BATCH, CLASSES, REPEATS, Sweep};
use crate::units::grouped;

/// A figure with the words that say where it comes from.
pub struct Drawn {
    pub figure: Figure,
    notes: Vec<String>,
}

/// There is none while there are no results to draw.
pub fn draw(catalogue: &Catalogue, archive: &Archive, plate: &Plate) -> Result<Option<Drawn>> {
    if let Shows::Timing(sweep) = &plate.shows {
        return timings(archive, plate, sweep);
    }
    let results = plate.cells.iter().filter_map(|cell| {
        let result = *archive.results(cell).first()?;
        Some((
            &catalogue.settings[&cell.setting].title,
            result,
            result.example()?,
        ))
    });
    let results: Vec<_> = results.collect();
    let Some(&(_, first, run)) = results.first() else {
        return Ok(None);
    };
    let title = format!("{}, {}", plate.title, first.budget());
    let figure = match (&plate.shows, &run.tree) {
        (Shows::Tree, Some(tree)) => tree.plot(&title, &run.classes)?,
        _ => {
            let chart = results.iter().fold(
                Lines::new(&title, "Epochs", "Training loss"),
                |chart, (setting, result, run)| {
                    let epochs = run
                        .history
                        .iter()
                        .flat_map(|history| &history.stages)
                        .flat_map(|stage| &stage.epochs);
                    chart.line(
                        &format!("{setting}, {}", result.budget()),
                        (1..)
                            .map(f64::from)
                            .zip(epochs.map(|epoch| epoch.loss.into())),
                    )
                },
            );
            chart.plot()?
        }
    };
    let note = |(setting, result, _): &(&String, &crate::summary::Summary, _)| {
        format!(
            "{setting}: {}. {}",
            describe_run(result),
            result.first().departures.join(" ")
        )
    };
    Ok(Some(Drawn {
        figure,
        notes: results.iter().map(note).collect(),
    }))
}

fn timings(archive: &Archive, plate: &Plate, sweep: &Sweep) -> Result<Option<Drawn>> {
    let Some((source, budget, rows)) = archive.timings(&plate.name) else {
        return Ok(None);
    };
    let (by_features, first) = (sweep.features.len() > 1, &rows[0]);
    let (axis, fixed) = match by_features {
        true => (
            "Features",
            format!("subspaces of dimension {}", first.dimension),
        ),
        false => ("Subspace dimension", format!("{} features", first.features)),
    };
    let mut chart = Lines::new(
        &format!("{}, {budget}", plate.title),
        axis,
        "Seconds for an epoch",
    )
    .logarithmic();
    for head in rows
        .iter()
        .take_while(|row| (row.features, row.dimension) == (first.features, first.dimension))
    {
        let own = rows.iter().filter(|row| row.head == head.head);
        chart = chart.line(
            &head.head,
            own.map(|row| {
                (
                    if by_features {
                        row.features
                    } else {
                        row.dimension
                    } as f64,
                    row.seconds,
                )
            }),
        );
    }
    let note = format!(
        "Each head alone, with {fixed}, on {} random samples of {CLASSES} classes at batch {BATCH}; the fastest of {REPEATS} epochs. Measured on {} ({}).",
        grouped(first.samples as u64),
        first.machine,
        source.name()
    );
    Ok(Some(Drawn {
        figure: chart.plot()?,
        notes: vec![note],
    }))
}

pub fn section(catalogue: &Catalogue, plate: &Plate, drawn: Option<&Drawn>) -> Markup {
    html! {
        section id=(plate.name) {
            p.eyebrow { (catalogue.papers[&plate.source.paper].name) ", Figure " (plate.source.number) }
            h2 { (plate.title) }
            @if let Some(drawn) = drawn {
                div.wide { (picture(&plate.title, &drawn.figure)) }
                ul.notes { @for note in &drawn.notes { li { (note) } } }
            } @else {
                p.muted { "There is no result yet." }
            }
            pre { "reproduce run " (plate.name) }
        }
    }
}
