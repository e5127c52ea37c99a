//! Accuracy against cost.

use plotters::prelude::*;

use super::Figure;
use super::axes::{Axis, chart};
use super::style::{self, COLOURS, Canvas, Drawn, Legend, MARGIN, MUTED, TITLE, WIDTH, colour};
use crate::error::{Result, ensure_positive, ensure_some, ensure_within};

const CHART_HEIGHT: i32 = 270;

/// A chart of accuracy against cost, on which each method can have a measured point and a
/// reference point to compare it with.
///
/// ```
/// let figure = sublearn::TradeOff::new("Accuracy against size", "Parameters")
///     .method("Small", Some((6e4, 98.9)), Some((6e4, 99.0)))
///     .method("Large", Some((1e6, 99.3)), None)
///     .plot()?;
/// assert!(figure.svg().starts_with("<svg"));
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TradeOff {
    title: String,
    cost: String,
    sources: [String; 2],
    methods: Vec<Method>,
}

#[derive(Clone, Debug)]
struct Method {
    name: String,
    measured: Option<(f64, f64)>,
    reference: Option<(f64, f64)>,
}

impl TradeOff {
    /// An empty chart. `cost` names its horizontal axis, which is logarithmic.
    pub fn new(title: impl Into<String>, cost: impl Into<String>) -> Self {
        let sources = ["measured".into(), "reference".into()];
        Self {
            title: title.into(),
            cost: cost.into(),
            sources,
            methods: Vec::new(),
        }
    }

    /// What the legend calls the filled and the hollow markers.
    pub fn sources(mut self, measured: impl Into<String>, reference: impl Into<String>) -> Self {
        self.sources = [measured.into(), reference.into()];
        self
    }

    /// Adds a method. Each point is a cost and an accuracy in percent.
    pub fn method(
        mut self,
        name: impl Into<String>,
        measured: Option<(f64, f64)>,
        reference: Option<(f64, f64)>,
    ) -> Self {
        self.methods.push(Method {
            name: name.into(),
            measured,
            reference,
        });
        self
    }

    /// Draws the chart. It needs a point, and costs above zero.
    pub fn plot(&self) -> Result<Figure> {
        ensure_some("number of points", self.points().count())?;
        for (cost, accuracy) in self.points() {
            ensure_positive("cost", cost)?;
            ensure_within("accuracy", accuracy, 0.0..=100.0)?;
        }
        let drawn = || {
            self.methods
                .iter()
                .enumerate()
                .filter(|(_, method)| method.points().count() > 0)
        };
        let (indices, names): (Vec<_>, Vec<_>) =
            drawn().map(|(index, method)| (index, &method.name)).unzip();
        let methods = Legend::new(names, WIDTH);
        let compared = self.methods.iter().any(|method| method.reference.is_some());
        let sources = Legend::new(self.sources.iter().filter(|_| compared), WIDTH);
        let top = TITLE + CHART_HEIGHT + 6;
        Figure::draw(
            (
                WIDTH,
                top + methods.height() + sources.height() + MARGIN / 2,
            ),
            |canvas| {
                style::title(canvas, &self.title)?;
                self.draw_points(canvas)?;
                methods.draw(canvas, top, |entry, at| {
                    marker(canvas, at, indices[entry], colour(indices[entry]), true)
                })?;
                sources.draw(canvas, top + methods.height(), |entry, at| {
                    marker(canvas, at, 0, MUTED, entry == 0)
                })
            },
        )
    }

    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.methods.iter().flat_map(Method::points)
    }

    fn draw_points(&self, canvas: &Canvas) -> Drawn {
        let area = canvas.clone().shrink((0, TITLE), (WIDTH, CHART_HEIGHT));
        let costs = Axis::logarithmic(self.points().map(|point| point.0));
        let accuracies = Axis::linear(self.points().map(|point| point.1)).up_to(100.0);
        let mut chart = chart(&area, (costs, &self.cost), (accuracies, "Accuracy (%)"))?;
        for (index, method) in self.methods.iter().enumerate() {
            chart.draw_series(LineSeries::new(method.points(), colour(index).mix(0.5)))?;
            for (point, filled) in [(method.reference, false), (method.measured, true)] {
                if let Some(point) = point {
                    marker(
                        canvas,
                        chart.backend_coord(&point),
                        index,
                        colour(index),
                        filled,
                    )?;
                }
            }
        }
        Ok(())
    }
}

impl Method {
    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.measured.into_iter().chain(self.reference)
    }
}

/// One of five shapes. When the colours begin again, each gets another shape.
fn shape(method: usize) -> usize {
    (method + method / COLOURS) % 5
}

/// A marker whose shape, like its colour, tells the methods apart. A hollow one is larger, so that
/// it still shows when a filled one lies on it.
fn marker(
    canvas: &Canvas,
    (x, y): (i32, i32),
    method: usize,
    colour: RGBColor,
    filled: bool,
) -> Drawn {
    let r = if filled { 5 } else { 7 };
    let fill = if filled {
        colour.mix(0.9)
    } else {
        WHITE.to_rgba()
    }
    .filled();
    let outline = colour.stroke_width(if filled { 1 } else { 2 });
    let corners = match shape(method) {
        0 => {
            return [fill, outline]
                .iter()
                .try_for_each(|&style| canvas.draw(&Circle::new((x, y), r, style)));
        }
        1 => vec![
            (1 - r, 1 - r),
            (r - 1, 1 - r),
            (r - 1, r - 1),
            (1 - r, r - 1),
        ],
        2 => vec![(0, -r - 1), (r + 1, 0), (0, r + 1), (-r - 1, 0)],
        3 => vec![(0, -r), (r, r - 1), (-r, r - 1)],
        _ => vec![(0, r), (r, 1 - r), (-r, 1 - r)],
    };
    let corners: Vec<_> = corners
        .into_iter()
        .map(|(dx, dy)| (x + dx, y + dy))
        .collect();
    canvas.draw(&Polygon::new(corners.clone(), fill))?;
    canvas.draw(&PathElement::new(
        [&corners[..], &corners[..2]].concat(),
        outline,
    ))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn fifty_methods_have_markers_of_their_own() {
        let markers = (0..50).map(|method| (shape(method), colour(method).rgb()));
        assert_eq!(BTreeSet::from_iter(markers).len(), 50);
    }
}
