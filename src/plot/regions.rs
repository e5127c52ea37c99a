//! What a classifier of two features decides, all over the plane.

use plotters::prelude::*;

use super::axes::{Axis, chart};
use super::style::{self, Legend, MARGIN, TITLE, WIDTH, colour};
use super::{Figure, raster};
use crate::data::{Features, Inputs, Labels, Predictions, Shape, spaced};
use crate::error::{Result, ensure_equal};

const CHART_HEIGHT: i32 = 340;
/// The points along each side at which the classifier is asked.
const GRID: usize = 160;
const MAX_POINTS: usize = 1000;

/// Draws samples of two features over the regions that `predict` gives each class, paler where it is unsure.
pub fn regions(
    title: &str,
    samples: &Features,
    labels: &Labels,
    predict: impl Fn(&Features) -> Result<Predictions>,
) -> Result<Figure> {
    ensure_equal("number of features", 2, samples.columns())?;
    Inputs::from(samples).check_labelled(labels.len())?;
    let [x, y] = [0, 1].map(|axis| Axis::linear(samples.iter().map(|row| row[axis].into())));
    let along = |axis: &Axis, step: usize| {
        (axis.range().start
            + (step as f64 + 0.5) / GRID as f64 * (axis.range().end - axis.range().start))
            as f32
    };
    let predictions = predict(&Features::new(
        2,
        (0..GRID * GRID)
            .flat_map(|at| [along(&x, at % GRID), along(&y, GRID - 1 - at / GRID)])
            .collect(),
    )?)?;
    // The dots' classes may be fewer than the model's, or in another order.
    let colours = Vec::from_iter(predictions.names().iter().enumerate().map(|(class, name)| {
        let among_dots = labels.names().iter().position(|other| other == name);
        colour(among_dots.unwrap_or(labels.classes() + class))
    }));
    let shade = |(class, row): (u32, &[f32])| {
        let RGBColor(red, green, blue) = colours[class as usize];
        [red, green, blue]
            .map(|value| 255 - (f32::from(255 - value) * 0.35 * row[class as usize].powi(2)) as u8)
    };
    let pixels = Vec::from_iter(
        predictions
            .classes()
            .into_iter()
            .zip(
                predictions
                    .probabilities()
                    .chunks(predictions.names().len()),
            )
            .flat_map(shade),
    );
    ensure_equal("number of predictions", 3 * GRID * GRID, pixels.len())?;
    let legend = Legend::new(labels.names(), WIDTH);
    let top = TITLE + CHART_HEIGHT + 6;
    let mut area = (0..0, 0..0);
    let figure = Figure::draw((WIDTH, top + legend.height() + MARGIN / 2), |canvas| {
        style::title(canvas, title)?;
        let panel = canvas.clone().shrink((0, TITLE), (WIDTH, CHART_HEIGHT));
        let mut chart = chart(&panel, (x, "First feature"), (y, "Second feature"))?;
        area = chart.plotting_area().get_pixel_range();
        let dot = |row: usize| {
            Circle::new(
                (samples.row(row)[0].into(), samples.row(row)[1].into()),
                2,
                colour(labels.indices()[row] as usize).filled(),
            )
        };
        chart.draw_series(spaced(labels.len(), MAX_POINTS).into_iter().map(dot))?;
        legend.draw_lines(canvas, top, colour)
    })?;
    Ok(figure.under(&raster::element(
        &pixels,
        Shape::new(GRID, GRID, 3),
        (area.0.start, area.1.start),
        (area.0.len() as i32, area.1.len() as i32),
    )?))
}
