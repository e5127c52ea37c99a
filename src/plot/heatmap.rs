//! A table of numbers as shaded cells.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Figure;
use super::style::{self, INK, MARGIN, MUTED, TITLE, WIDTH, colour, font, shortened, text_width};
use crate::data::Features;
use crate::error::{Result, ensure, ensure_equal};

const TYPE: f64 = 11.5;
/// With more rows or columns than this, there is no room for names and numbers.
const LABELLED: usize = 24;

/// Draws `values` with a name for each row. `about` says what the rows and columns are. In a square
/// table, the columns follow the order of the rows.
pub fn heatmap(title: &str, about: &str, names: &[String], values: &Features) -> Result<Figure> {
    let (rows, columns) = (values.rows(), values.columns());
    ensure_equal("number of names", rows, names.len())?;
    ensure(
        (1..=1 << 16).contains(&(rows * columns)),
        "cells to draw",
        "from 1 to 65,536",
        rows * columns,
    )?;
    let is_labelled = rows.max(columns) <= LABELLED;
    let are_short = rows == columns && names.iter().all(|name| name.chars().count() <= 4);
    let head = |at: usize| {
        if are_short {
            names[at].clone()
        } else {
            (at + 1).to_string()
        }
    };
    let name = |(at, name): (usize, &String)| {
        if are_short {
            name.clone()
        } else {
            format!("{} · {}", shortened(name, 130, TYPE), at + 1)
        }
    };
    let names = Vec::from_iter(names.iter().enumerate().map(name));
    let left = MARGIN
        + if is_labelled {
            names
                .iter()
                .map(|name| text_width(name, TYPE))
                .max()
                .unwrap_or(0)
                + 6
        } else {
            0
        };
    let (across, down) = if is_labelled {
        (34, 24)
    } else {
        (
            (440 / columns as i32).max(1),
            (440 / rows as i32).clamp(1, 24),
        )
    };
    let (top, (low, high)) = (
        TITLE + 34,
        values
            .values()
            .iter()
            .fold((f32::MAX, f32::MIN), |(low, high), &value| {
                (low.min(value), high.max(value))
            }),
    );
    let is_whole = values.values().iter().all(|value| value.fract() == 0.0);
    Figure::draw(
        (
            WIDTH.max(left + columns as i32 * across + MARGIN),
            top + rows as i32 * down + MARGIN,
        ),
        |canvas| {
            style::title(canvas, title)?;
            style::write(
                canvas,
                about,
                font(12.0, MUTED),
                HPos::Left,
                (MARGIN, TITLE + 4),
            )?;
            for (at, &value) in values.values().iter().enumerate() {
                let (row, column) = (at / columns, at % columns);
                let (x, y, share) = (
                    left + column as i32 * across,
                    top + row as i32 * down,
                    f64::from((value - low) / (high - low).max(f32::MIN_POSITIVE)),
                );
                if share > 0.0 {
                    canvas.draw(&Rectangle::new(
                        [
                            (x, y),
                            (
                                x + across - i32::from(is_labelled),
                                y + down - i32::from(is_labelled),
                            ),
                        ],
                        colour(0).mix(0.06 + 0.94 * share).filled(),
                    ))?;
                }
                if !is_labelled {
                    continue;
                }
                let text = format!(
                    "{value:.*}",
                    if is_whole || value.abs() >= 9.95 {
                        0
                    } else {
                        1
                    }
                );
                let ink = if share > 0.65 {
                    WHITE
                } else if value == 0.0 {
                    style::RULE
                } else {
                    INK
                };
                style::write(
                    canvas,
                    &text,
                    font(TYPE, ink),
                    HPos::Center,
                    (x + across / 2, y + down / 2),
                )?;
                if row == 0 {
                    style::write(
                        canvas,
                        &head(column),
                        font(TYPE, MUTED),
                        HPos::Center,
                        (x + across / 2, top - 9),
                    )?;
                }
                if column == 0 {
                    style::write(
                        canvas,
                        &names[row],
                        font(TYPE, INK),
                        HPos::Right,
                        (left - 6, y + down / 2),
                    )?;
                }
            }
            Ok(())
        },
    )
}
