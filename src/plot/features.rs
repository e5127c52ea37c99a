//! Figures of filters, their energies, and DFT losses.

use plotters::prelude::*;

use super::axes::{Axis, chart};
use super::style::{self, MARGIN, TITLE, WIDTH, colour};
use super::{Figure, Gallery, Lines};
use crate::data::{Images, spaced};
use crate::dft::{Dft, Rft};
use crate::error::{Result, ensure_some};
use crate::saab::{Filter, PixelHopPlusPlus, Saab};

const MAX_FILTERS: usize = 33;
/// Energies under this are drawn at it.
const FLOOR: f64 = 1e-9;

/// The first filters, with grey for a weight of 0.
fn filters(title: &str, filters: &[Filter]) -> Result<Figure> {
    ensure_some("filters to draw", filters.len())?;
    let shown = &filters[..filters.len().min(MAX_FILTERS)];
    let shades = |filter: &Filter| {
        let largest = filter
            .weights
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, weight| {
                largest.max(weight.abs())
            });
        Vec::from_iter(
            filter
                .weights
                .iter()
                .map(|weight| (127.5 + 110.0 * weight / largest) as u8),
        )
    };
    let captions = shown
        .iter()
        .map(|filter| format!("{:.2}%", 100.0 * filter.energy))
        .collect();
    Gallery {
        images: Images::new(shown[0].shape, shown.iter().flat_map(shades).collect())?,
        captions,
    }
    .plot(title)
}

impl Saab {
    /// Draws the first filters, each with its share of the energy.
    pub fn plot(&self) -> Result<Figure> {
        filters(&format!("{self:?}: filters and energies"), &self.filters())
    }
}

impl PixelHopPlusPlus {
    /// Draws the first hop's filters, and the energy tree: a line from each channel to its children.
    pub fn plot(&self) -> Result<Figure> {
        let hops = Vec::from_iter((1..=self.shapes().len()).map(|hop| self.filters(hop)));
        let energies =
            Axis::logarithmic(hops.iter().flatten().map(|filter| filter.energy.max(FLOOR)));
        let tree = Figure::draw((WIDTH, TITLE + 300 + MARGIN), |canvas| {
            style::title(
                canvas,
                &format!(
                    "Energy tree of {} channels",
                    hops.iter().map(Vec::len).sum::<usize>()
                ),
            )?;
            let panel = canvas.clone().shrink((0, TITLE), (WIDTH, 300));
            let mut chart = chart(
                &panel,
                (Axis::steps(hops.len()), "Hop"),
                (energies, "Share of the energy"),
            )?;
            for (hop, pair) in (1..).map(f64::from).zip(hops.windows(2)) {
                for child in spaced(pair[1].len(), 600)
                    .into_iter()
                    .map(|at| &pair[1][at])
                {
                    let parents = pair[0]
                        .iter()
                        .filter(|parent| child.path.starts_with(&parent.path));
                    let family = hops[0]
                        .iter()
                        .position(|root| child.path.starts_with(&root.path))
                        .unwrap_or(0);
                    let line = |parent: &Filter| {
                        PathElement::new(
                            [
                                (hop, parent.energy.max(FLOOR)),
                                (hop + 1.0, child.energy.max(FLOOR)),
                            ],
                            colour(family).mix(0.35),
                        )
                    };
                    chart.draw_series(parents.map(line))?;
                }
            }
            let dot = |(family, root): (usize, &Filter)| {
                Circle::new((1.0, root.energy.max(FLOOR)), 3, colour(family).filled())
            };
            chart
                .draw_series(hops[0].iter().enumerate().map(dot))
                .map(drop)
        })?;
        Ok(Figure::stack(&[
            filters(&format!("{self:?}: hop 1"), &hops[0])?,
            tree,
        ]))
    }
}

/// The sorted losses, with the selected ones and the elbow marked.
fn ranking(title: &str, unit: &str, losses: &[f32], selected: usize) -> Result<Figure> {
    let mut sorted = Vec::from_iter(losses.iter().copied().map(f64::from));
    sorted.sort_by(f64::total_cmp);
    let part = |first: usize, end: usize| {
        let ranks = spaced(end - first, 300)
            .into_iter()
            .map(|at| first + at)
            .chain((end > first).then(|| end - 1));
        Vec::from_iter(ranks.map(|rank| (rank as f64 + 1.0, sorted[rank])))
    };
    let elbow = crate::dft::elbow(&sorted);
    let chart = Lines::new(title, "Rank of the feature", unit)
        .line("selected", part(0, selected))
        .line("left out", part(selected, sorted.len()));
    chart
        .line(
            &format!("elbow at {elbow}"),
            [(elbow as f64, sorted[elbow - 1])],
        )
        .plot()
}

impl Dft {
    /// Draws the sorted losses with their elbow.
    pub fn plot(&self) -> Result<Figure> {
        ranking(
            &format!("{self:?}"),
            "Entropy after the best cut (bits)",
            self.losses(),
            self.selected().len(),
        )
    }
}

impl Rft {
    /// Draws the sorted losses with their elbow.
    pub fn plot(&self) -> Result<Figure> {
        ranking(
            &format!("{self:?}"),
            "RMS error after the best cut",
            self.losses(),
            self.selected().len(),
        )
    }
}
