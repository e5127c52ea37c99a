//! A finished drawing.

use std::fmt;
use std::path::Path;

use plotters::prelude::*;

use super::style::{Canvas, Drawn};
use crate::error::{Error, Result};

/// An SVG image. As a notebook cell's last expression, it shows itself.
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
        let path = path.as_ref();
        std::fs::write(path, &self.svg).map_err(|cause| Error::Io {
            path: path.into(),
            cause,
        })
    }

    /// Shows the figure in an evcxr notebook.
    pub fn evcxr_display(&self) {
        println!(
            "EVCXR_BEGIN_CONTENT image/svg+xml\n{}\nEVCXR_END_CONTENT",
            self.svg.trim_end()
        );
    }
}

impl fmt::Debug for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Figure({}×{})", self.size.0, self.size.1)
    }
}
