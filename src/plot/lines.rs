//! Lines on shared axes.

use plotters::prelude::*;

use super::Figure;
use super::axes::{Axis, chart};
use super::style::{self, Legend, MARGIN, TITLE, WIDTH, colour};
use crate::error::{Result, ensure, ensure_some};

const CHART_HEIGHT: i32 = 270;
/// Lines of up to this many points get a dot for each.
const DOTTED: usize = 12;

/// A chart of named lines.
///
/// ```
/// let figure = sublearn::Lines::new("Squares", "x", "y").line("x²", [(1.0, 1.0), (2.0, 4.0)]).plot()?;
/// assert!(figure.svg().contains("x²"));
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lines {
    /// The title, and the names of the axes.
    words: [String; 3],
    logarithmic: bool,
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Lines {
    /// An empty chart.
    pub fn new(title: &str, x: &str, y: &str) -> Self {
        Self {
            words: [title, x, y].map(String::from),
            logarithmic: false,
            lines: vec![],
        }
    }

    /// Makes both axes logarithmic.
    #[must_use]
    pub fn logarithmic(self) -> Self {
        Self {
            logarithmic: true,
            ..self
        }
    }

    /// Adds a line through these points.
    #[must_use]
    pub fn line(mut self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.lines.push((name.into(), points.into_iter().collect()));
        self
    }

    /// Draws the chart. It needs a point, and finite values.
    pub fn plot(&self) -> Result<Figure> {
        let points = || self.lines.iter().flat_map(|line| &line.1);
        ensure_some("number of points", points().count())?;
        for value in points().flat_map(|&(x, y)| [x, y]) {
            let fits = value.is_finite() && (value > 0.0 || !self.logarithmic);
            ensure(
                fits,
                "a point",
                "finite, and positive on logarithmic axes",
                value,
            )?;
        }
        let axis = |values: Vec<f64>| {
            if self.logarithmic {
                Axis::logarithmic(values)
            } else {
                Axis::linear(values)
            }
        };
        let (xs, ys) = points().copied().unzip();
        let legend = Legend::new(self.lines.iter().map(|line| &line.0), WIDTH);
        let top = TITLE + CHART_HEIGHT + 6;
        Figure::draw((WIDTH, top + legend.height() + MARGIN / 2), |canvas| {
            style::title(canvas, &self.words[0])?;
            let area = canvas.clone().shrink((0, TITLE), (WIDTH, CHART_HEIGHT));
            let mut chart = chart(
                &area,
                (axis(xs), &self.words[1]),
                (axis(ys), &self.words[2]),
            )?;
            for (index, (_, points)) in self.lines.iter().enumerate() {
                let line = LineSeries::new(
                    points.iter().copied(),
                    colour(index).filled().stroke_width(2),
                );
                chart.draw_series(line.point_size(match points.len() {
                    1 => 5,
                    ..=DOTTED => 3,
                    _ => 0,
                }))?;
            }
            legend.draw_lines(canvas, top, colour)
        })
    }
}
