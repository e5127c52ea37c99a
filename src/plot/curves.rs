//! Learning curves.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Figure;
use super::axes::{Axis, Chart, chart};
use super::style::{
    self, Canvas, Drawn, Legend, MARGIN, MUTED, RULE, TITLE, WIDTH, colour, font, text_width,
};
use crate::error::{Result, ensure_some};
use crate::nn::{Epoch, History, Stage};

/// The line above the panels that names the stages.
const NAMES_HEIGHT: i32 = 14;
const NAMES_TYPE: f64 = 11.5;
const PANELS_HEIGHT: i32 = 300;
const LOSS_HEIGHT: i32 = 170;
/// Stages of up to this many epochs get a dot for each.
const DOTTED: usize = 3;

/// One of an epoch's measurements, and the index of its colour.
type Series = (fn(&Epoch) -> Option<f32>, usize);

const TRAINING_LOSS: Series = (|epoch| Some(epoch.loss), 0);
const VALIDATION_LOSS: Series = (|epoch| Some(epoch.validation?.loss), 1);
const VALIDATION_ACCURACY: Series = (|epoch| epoch.validation?.accuracy, 1);

impl History {
    /// Draws the losses, and any validation accuracy, against the epochs of all stages in a row.
    ///
    /// Candidates that growth turned down are grey.
    pub fn plot(&self, title: &str) -> Result<Figure> {
        ensure_some("epochs to plot", self.values(TRAINING_LOSS).count())?;
        let keys = [
            ("training", colour(0), true),
            (
                "validation",
                colour(1),
                self.values(VALIDATION_LOSS).count() > 0,
            ),
            (
                "candidate turned down",
                RULE,
                self.stages.iter().any(|stage| !stage.kept),
            ),
        ];
        let keys: Vec<_> = keys.into_iter().filter(|&(.., used)| used).collect();
        let legend = Legend::new(keys.iter().map(|key| key.0), WIDTH);
        let bottom = TITLE + NAMES_HEIGHT + PANELS_HEIGHT + 4;
        Figure::draw((WIDTH, bottom + legend.height() + MARGIN / 2), |canvas| {
            style::title(canvas, title)?;
            self.draw_panels(canvas)?;
            legend.draw_lines(canvas, bottom, |key| keys[key].1)
        })
    }

    fn draw_panels(&self, canvas: &Canvas) -> Drawn {
        let epochs = Axis::steps(self.stages.iter().map(|stage| stage.epochs.len()).sum());
        let label = if self.stages.len() > 1 {
            "Epochs, stage after stage"
        } else {
            "Epochs"
        };
        let has_accuracy = self.values(VALIDATION_ACCURACY).count() > 0;
        let panels = canvas
            .clone()
            .shrink((0, TITLE + NAMES_HEIGHT), (WIDTH, PANELS_HEIGHT));
        let (upper, lower) = panels.split_vertically(if has_accuracy {
            LOSS_HEIGHT
        } else {
            PANELS_HEIGHT
        });

        let losses = || {
            self.values(TRAINING_LOSS)
                .chain(self.values(VALIDATION_LOSS))
        };
        let axis = if losses().all(|loss| loss > 0.0) {
            Axis::logarithmic(losses())
        } else {
            Axis::linear(losses())
        };
        let mut top = chart(
            &upper,
            (epochs.clone(), if has_accuracy { "" } else { label }),
            (axis, "Loss"),
        )?;
        self.draw_series(&mut top, &[TRAINING_LOSS, VALIDATION_LOSS])?;
        if has_accuracy {
            let axis = Axis::linear(self.values(VALIDATION_ACCURACY)).up_to(100.0);
            let mut bottom = chart(&lower, (epochs, label), (axis, "Accuracy (%)"))?;
            self.draw_series(&mut bottom, &[VALIDATION_ACCURACY])?;
        }
        self.name_stages(canvas, &top)
    }

    fn draw_series(&self, chart: &mut Chart, series: &[Series]) -> Drawn {
        let range = chart.y_range();
        for (index, (start, stage)) in self.starts().enumerate() {
            if index % 2 == 1 {
                let corners = [
                    (start as f64 + 0.5, range.end),
                    ((start + stage.epochs.len()) as f64 + 0.5, range.start),
                ];
                chart.draw_series([Rectangle::new(corners, MUTED.mix(0.08).filled())])?;
            }
            for &series in series {
                let line = if stage.kept { colour(series.1) } else { RULE };
                let points =
                    points(stage, series).map(|(epoch, value)| ((start + epoch) as f64, value));
                let dot = if stage.epochs.len() <= DOTTED { 2 } else { 0 };
                chart.draw_series(
                    LineSeries::new(points, line.filled().stroke_width(2)).point_size(dot),
                )?;
            }
        }
        Ok(())
    }

    /// Names each stage that is wide enough for its name.
    fn name_stages(&self, canvas: &Canvas, chart: &Chart) -> Drawn {
        let x = |epoch: usize| {
            chart
                .backend_coord(&(epoch as f64 + 0.5, chart.y_range().end))
                .0
        };
        for (start, stage) in self.starts().filter(|_| self.stages.len() > 1) {
            let (left, right) = (x(start), x(start + stage.epochs.len()));
            if text_width(&stage.name, NAMES_TYPE) <= right - left {
                let at = ((left + right) / 2, TITLE + NAMES_HEIGHT / 2);
                style::write(
                    canvas,
                    &stage.name,
                    font(NAMES_TYPE, MUTED),
                    HPos::Center,
                    at,
                )?;
            }
        }
        Ok(())
    }

    /// Each stage, with the number of epochs before it.
    fn starts(&self) -> impl Iterator<Item = (usize, &Stage)> {
        self.stages.iter().scan(0, |end, stage| {
            Some((std::mem::replace(end, *end + stage.epochs.len()), stage))
        })
    }

    fn values(&self, series: Series) -> impl Iterator<Item = f64> {
        self.stages
            .iter()
            .flat_map(move |stage| points(stage, series))
            .map(|(_, value)| value)
    }
}

/// A stage's finite values of one series, with their epochs counted from 1.
fn points(stage: &Stage, (read, _): Series) -> impl Iterator<Item = (usize, f64)> {
    let values = (1..)
        .zip(&stage.epochs)
        .filter_map(move |(number, epoch)| Some((number, f64::from(read(epoch)?))));
    values.filter(|(_, value)| value.is_finite())
}
