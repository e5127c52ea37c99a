//! A finished drawing.

use std::fmt;
use std::path::Path;

use plotters::prelude::*;

use super::style::{Canvas, Drawn};
use crate::error::{Error, Result};

/// An SVG image. As a notebook cell's last expression, it shows itself.
///
/// ```
/// # use sublearn::*;
/// let one = Lines::new("Rise", "x", "y").line("y = x", [(0.0, 0.0), (1.0, 1.0)]).plot()?;
/// assert!(Figure::beside(&[one.clone(), one.clone()]).size().0 > one.size().0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Figure {
    svg: String,
    size: (u32, u32),
}

impl Figure {
    /// What `draw` puts on a white canvas of this width and height.
    pub(super) fn draw(size: (i32, i32), draw: impl FnOnce(&Canvas) -> Drawn) -> Result<Self> {
        let size = (size.0.unsigned_abs(), size.1.unsigned_abs());
        let mut svg = String::new();
        let paint = |canvas: Canvas| {
            canvas.fill(&WHITE)?;
            draw(&canvas)?;
            canvas.present()
        };
        paint(SVGBackend::with_string(&mut svg, size).into_drawing_area())
            .map_err(|cause| Error::failed("drawing a figure", cause))?;
        Ok(Self { svg, size })
    }

    /// The SVG document. It refers to nothing outside itself, and can be placed in an HTML page.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// The width and height, in pixels.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Writes the SVG document to `path`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::store::write_whole(path.as_ref(), |file| file.write_all(self.svg.as_bytes()))
    }

    /// Figures side by side as one, since a notebook cell shows only one.
    pub fn beside(figures: &[Self]) -> Self {
        Self::arrange(figures, true)
    }

    /// Figures one under another as one.
    pub fn stack(figures: &[Self]) -> Self {
        Self::arrange(figures, false)
    }

    fn arrange(figures: &[Self], in_a_row: bool) -> Self {
        let (mut body, mut size) = (String::new(), (1, 1));
        for figure in figures {
            let (x, y) = if in_a_row {
                (size.0 - 1, 0)
            } else {
                (0, size.1 - 1)
            };
            body += &format!("<g transform=\"translate({x} {y})\">{}</g>\n", figure.svg);
            size = (size.0.max(x + figure.size.0), size.1.max(y + figure.size.1));
        }
        let (width, height) = size;
        let start = format!(
            r#"<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">"#
        );
        Self {
            svg: format!(
                "{start}\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
            ),
            size,
        }
    }

    /// Puts an element on the background, which is the first element, and under all others.
    pub(super) fn under(mut self, element: &str) -> Self {
        self.svg
            .insert_str(self.svg.find("/>").map_or(0, |end| end + 2), element);
        self
    }
}

impl fmt::Debug for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Figure({}×{})", self.size.0, self.size.1)
    }
}
