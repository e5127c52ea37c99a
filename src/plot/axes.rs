//! Axes with round ticks, and the frame of a chart.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::style::{Canvas, Drawn, GRID, MARGIN, MUTED, RULE, font, printable};

pub(super) type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// A linear or logarithmic axis.
#[derive(Clone)]
pub(super) struct Axis {
    range: Range<f64>,
    logarithmic: bool,
    ticks: Vec<f64>,
}

impl Axis {
    /// A linear axis with some room around `values`, which are finite.
    pub fn linear(values: impl IntoIterator<Item = f64>) -> Self {
        let range = padded(values, 0.5);
        let ticks = RangedCoordf64::from(range.clone()).key_points(5);
        Self {
            range,
            logarithmic: false,
            ticks,
        }
    }

    /// A linear axis for steps 1 to `end`, with ticks at whole numbers.
    pub fn steps(end: usize) -> Self {
        let range = 0.5..end.max(1) as f64 + 0.5;
        let mut ticks = RangedCoordf64::from(range.clone()).key_points(8);
        ticks.retain(|tick| (tick - tick.round()).abs() < 1e-6);
        Self {
            range,
            logarithmic: false,
            ticks,
        }
    }

    /// A logarithmic axis with some room around `values`, which are finite and positive.
    pub fn logarithmic(values: impl IntoIterator<Item = f64>) -> Self {
        let powers = padded(values.into_iter().map(f64::log10), 0.3);
        let range = 10f64.powf(powers.start)..10f64.powf(powers.end);
        let ticks_at = |multiples: &[f64]| -> Vec<f64> {
            let decades =
                (powers.start.floor() as i32..=powers.end as i32).map(|power| 10f64.powi(power));
            let ticks =
                decades.flat_map(|decade| multiples.iter().map(move |multiple| multiple * decade));
            ticks.filter(|tick| range.contains(tick)).collect()
        };
        let ticks = match powers.end - powers.start {
            ..0.8 => RangedCoordf64::from(range.clone()).key_points(6),
            ..2.4 => ticks_at(&[1.0, 2.0, 5.0]),
            ..3.5 => ticks_at(&[1.0, 3.0]),
            decades => ticks_at(&[1.0])
                .into_iter()
                .step_by(decades as usize / 7 + 1)
                .collect(),
        };
        Self {
            range,
            logarithmic: true,
            ticks,
        }
    }

    /// Drops the ticks above `limit`, such as percentages above 100.
    pub fn up_to(mut self, limit: f64) -> Self {
        self.ticks.retain(|&tick| tick <= limit + 1e-9);
        self
    }
}

/// The span of `values` with a margin, or `alone` on each side of a single value.
fn padded(values: impl IntoIterator<Item = f64>, alone: f64) -> Range<f64> {
    let (low, high) = (values.into_iter().map(|value| (value, value)))
        .reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
        .unwrap_or((0.0, 1.0));
    let margin = if high - low > 1e-6 * high.abs().max(1.0) {
        0.08 * (high - low)
    } else {
        alone.max(0.01 * high.abs())
    };
    low - margin..high + margin
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let share = (scale(*value) - scale(self.range.start))
            / (scale(self.range.end) - scale(self.range.start));
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.clone()
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        if self.logarithmic && *value < 1e-5 {
            return format!("{:e}", *value as f32);
        }
        let units = [(1e9, "G"), (1e6, "M"), (1e3, "K")];
        let unit = units
            .into_iter()
            .find(|&(size, _)| self.logarithmic && *value >= size);
        let (size, suffix) = unit.unwrap_or((1.0, ""));
        let digits = format!("{:.6}", value / size + 0.0);
        format!(
            "{}{suffix}",
            digits.trim_end_matches('0').trim_end_matches('.')
        )
    }
}

/// An empty chart that fills `canvas`, with its grid, ticks and axis titles.
pub(super) fn chart<'a, 'b>(
    canvas: &'a Canvas<'b>,
    x: (Axis, &str),
    y: (Axis, &str),
) -> Drawn<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(canvas)
        .margin_left(MARGIN - 4)
        .margin_right(MARGIN + 6)
        .margin_top(4)
        .x_label_area_size(if x.1.is_empty() { 24 } else { 42 })
        .y_label_area_size(58)
        .build_cartesian_2d(x.0, y.0)?;
    (chart.configure_mesh())
        .x_desc(printable(x.1))
        .y_desc(printable(y.1))
        .label_style(font(12.5, MUTED))
        .axis_desc_style(font(13.0, MUTED))
        .bold_line_style(GRID)
        .axis_style(RULE)
        .set_all_tick_mark_size(4)
        .draw()?;
    Ok(chart)
}
