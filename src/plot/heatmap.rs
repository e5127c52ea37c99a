//! A table of numbers as shaded cells.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Figure;
use super::style::{
    self, Canvas, Drawn, INK, MARGIN, MUTED, TITLE, WIDTH, colour, font, shortened, text_width,
};
use crate::data::{Confusion, Features};
use crate::error::{Result, ensure_equal, ensure_within};
use crate::lsop::Subspaces;

const TYPE: f64 = 11.5;
const TOP: i32 = TITLE + 34;
/// With more rows or columns than this, there is no room for names and numbers.
const LABELLED: usize = 24;

/// Draws `values` with a name for each row. `about` says what the rows and columns are. In a square
/// table, the columns follow the order of the rows.
pub fn heatmap(title: &str, about: &str, names: &[String], values: &Features) -> Result<Figure> {
    let (rows, columns) = (values.rows(), values.columns());
    ensure_equal("number of names", rows, names.len())?;
    ensure_within("cells to draw", rows * columns, 1..=1 << 16)?;
    let grid = Grid::new(names, values);
    let (right, bottom) = grid.corner(rows, columns);
    Figure::draw((WIDTH.max(right + MARGIN), bottom + MARGIN), |canvas| {
        style::title(canvas, title)?;
        let at = (MARGIN, TITLE + 4);
        style::write(canvas, about, font(12.0, MUTED), HPos::Left, at)?;
        grid.draw_names(canvas)?;
        grid.draw_cells(canvas)
    })
}

struct Grid<'a> {
    values: &'a Features,
    /// The names of the rows and of the columns. Both are empty where there is no room.
    rows: Vec<String>,
    columns: Vec<String>,
    left: i32,
    /// A cell's width and height.
    cell: (i32, i32),
}

impl<'a> Grid<'a> {
    fn new(names: &[String], values: &'a Features) -> Self {
        let (height, width) = (values.rows(), values.columns());
        if height.max(width) > LABELLED {
            return Self {
                values,
                rows: vec![],
                columns: vec![],
                left: MARGIN,
                cell: (
                    (440 / width as i32).max(1),
                    (440 / height as i32).clamp(1, 24),
                ),
            };
        }
        let are_short = height == width && names.iter().all(|name| name.chars().count() <= 4);
        let numbered =
            |(name, number): (&String, usize)| format!("{} · {number}", shortened(name, 130, TYPE));
        let (rows, columns): (Vec<_>, _) = if are_short {
            (names.into(), names.into())
        } else {
            let numbers = (1..=width).map(|number| number.to_string());
            (
                names.iter().zip(1..).map(numbered).collect(),
                numbers.collect(),
            )
        };
        let widest = rows.iter().map(|name| text_width(name, TYPE)).max();
        Self {
            values,
            left: MARGIN + widest.unwrap_or(0) + 6,
            cell: (34, 24),
            rows,
            columns,
        }
    }

    fn corner(&self, row: usize, column: usize) -> (i32, i32) {
        let x = self.left + column as i32 * self.cell.0;
        (x, TOP + row as i32 * self.cell.1)
    }

    fn centre(&self, row: usize, column: usize) -> (i32, i32) {
        let (x, y) = self.corner(row, column);
        (x + self.cell.0 / 2, y + self.cell.1 / 2)
    }

    fn draw_names(&self, canvas: &Canvas) -> Drawn {
        for (column, name) in self.columns.iter().enumerate() {
            let at = (self.centre(0, column).0, TOP - 9);
            style::write(canvas, name, font(TYPE, MUTED), HPos::Center, at)?;
        }
        for (row, name) in self.rows.iter().enumerate() {
            let at = (self.left - 6, self.centre(row, 0).1);
            style::write(canvas, name, font(TYPE, INK), HPos::Right, at)?;
        }
        Ok(())
    }

    fn draw_cells(&self, canvas: &Canvas) -> Drawn {
        let values = self.values.values();
        let low = values.iter().copied().fold(f32::MAX, f32::min);
        let high = values.iter().copied().fold(f32::MIN, f32::max);
        let are_whole = values.iter().all(|value| value.fract() == 0.0);
        let is_labelled = !self.rows.is_empty();
        for (at, &value) in values.iter().enumerate() {
            let (row, column) = (at / self.values.columns(), at % self.values.columns());
            let share = f64::from((value - low) / (high - low).max(f32::MIN_POSITIVE));
            if share > 0.0 {
                let ((x, y), gap) = (self.corner(row + 1, column + 1), i32::from(is_labelled));
                let corners = [self.corner(row, column), (x - gap, y - gap)];
                let shade = colour(0).mix(0.06 + 0.94 * share);
                canvas.draw(&Rectangle::new(corners, shade.filled()))?;
            }
            if is_labelled {
                let decimals = usize::from(!are_whole && value.abs() < 9.95);
                let ink = match (share > 0.65, value == 0.0) {
                    (true, _) => WHITE,
                    (false, true) => style::RULE,
                    (false, false) => INK,
                };
                let (text, at) = (format!("{value:.decimals$}"), self.centre(row, column));
                style::write(canvas, &text, font(TYPE, ink), HPos::Center, at)?;
            }
        }
        Ok(())
    }
}

impl Confusion {
    /// Draws the counts.
    pub fn plot(&self, title: &str) -> Result<Figure> {
        let counts = Features::new(
            self.names.len(),
            self.counts.iter().map(|&count| count as f32).collect(),
        )?;
        heatmap(
            title,
            "Rows are true classes, and columns predicted ones.",
            &self.names,
            &counts,
        )
    }
}

impl Subspaces {
    /// Draws the smallest principal angle between each two classes' subspaces.
    pub fn plot(&self) -> Result<Figure> {
        let classes = self.names().len();
        let angles = (0..classes * classes)
            .map(|at| Ok(self.angles(at / classes, at % classes)?[0].round() as f32));
        heatmap(
            &format!("{self:?}"),
            "The smallest angle between two subspaces, in degrees.",
            self.names(),
            &Features::new(classes, angles.collect::<Result<_>>()?)?,
        )
    }
}
