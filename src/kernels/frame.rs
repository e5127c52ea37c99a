//! How a chunk of images lies in a buffer, padding included.

use super::memory::LINE;
use crate::data::Shape;

/// Images of `shape`, each set into a larger rectangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Frame {
    pub shape: Shape,
    /// The rectangle. Its `channels` are the values from one pixel to the next.
    pub outer: Shape,
    /// The border to the left of the image.
    pub padding: usize,
    /// The border above it.
    pub top: usize,
    /// The value of the border.
    pub fill: f32,
}

impl Frame {
    pub fn tight(shape: Shape) -> Self {
        Self::padded(shape, 0)
    }

    pub fn padded(shape: Shape, padding: usize) -> Self {
        let outer = Shape::new(
            shape.height + 2 * padding,
            shape.width + 2 * padding,
            shape.channels,
        );
        Self {
            shape,
            outer,
            padding,
            top: padding,
            fill: 0.0,
        }
    }

    pub fn has_border(&self) -> bool {
        self.outer.pixels() > self.shape.pixels()
    }

    /// The values from one row to the next.
    pub fn row(&self) -> usize {
        self.outer.width * self.outer.channels
    }

    /// The offset of a pixel of the rectangle.
    #[inline(always)]
    pub fn at(&self, image: usize, row: usize, column: usize) -> usize {
        ((image * self.outer.height + row) * self.outer.width + column) * self.outer.channels
    }

    /// The offsets from a patch's corner of its `rows` rows of `run` values.
    pub fn patch(&self, rows: usize, run: usize) -> Vec<u32> {
        let row = |row: usize| (0..run).map(move |at| (row * self.row() + at) as u32);
        (0..rows).flat_map(row).collect()
    }

    /// Fills everything but the images themselves.
    pub fn fill_border(&self, values: &mut [f32]) {
        if !self.has_border() {
            return;
        }
        let mut from = 0;
        for image in 0..values.len() / self.outer.size() {
            for row in 0..self.shape.height {
                let start = self.at(image, row + self.top, self.padding);
                values[from..start].fill(self.fill);
                from = start + self.shape.width * self.outer.channels;
            }
        }
        values[from..].fill(self.fill);
    }

    /// Cuts `images` images into short runs of pixels that are evenly spaced in the frame.
    ///
    /// With `by_image`, no run spans two images. With `may_fold`, a run may count [`fold`] pixels as one.
    #[inline(always)]
    pub fn runs(&self, images: usize, by_image: bool, may_fold: bool) -> Runs {
        let (total, channels) = (images * self.shape.pixels(), self.shape.channels);
        let (line, lines) = match (self.has_border(), by_image) {
            (true, _) => (self.shape.width, self.shape.height),
            (false, true) => (self.shape.pixels(), 1),
            (false, false) => (total, 1),
        };
        let most = if may_fold && self.outer.channels == channels {
            fold(channels)
        } else {
            1
        };
        let fold = most.min(1 << line.trailing_zeros());
        let lead = (1024 / (fold * channels)).max(4);
        Runs {
            frame: *self,
            total,
            line,
            lines,
            fold,
            lead,
            pixel: 0,
            image: 0,
            row: 0,
            column: 0,
        }
    }
}

/// How many pixels of few channels to treat as one, so that they fill whole vectors: a power of two.
pub(super) fn fold(channels: usize) -> usize {
    if channels < 4 * LINE {
        LINE >> channels.trailing_zeros().min(LINE.ilog2())
    } else {
        1
    }
}

pub(super) struct Run {
    pub image: usize,
    /// The number of the first pixel, counting through all images.
    pub pixel: usize,
    /// Its offset in the frame.
    pub framed: usize,
    /// In folded pixels.
    pub len: usize,
}

pub(super) struct Runs {
    frame: Frame,
    total: usize,
    line: usize,
    lines: usize,
    pub fold: usize,
    /// The longest run, and so how far ahead to prefetch. A kernel takes a run channel group by
    /// channel group, which the processor's own prefetcher does not follow.
    pub lead: usize,
    pixel: usize,
    image: usize,
    row: usize,
    column: usize,
}

impl Iterator for Runs {
    type Item = Run;

    #[inline(always)]
    fn next(&mut self) -> Option<Run> {
        if self.pixel == self.total {
            return None;
        }
        let len = (self.lead * self.fold).min(self.line - self.column);
        let framed = self.frame.at(
            self.image,
            self.row + self.frame.top,
            self.column + self.frame.padding,
        );
        let run = Run {
            image: self.image,
            pixel: self.pixel,
            framed,
            len: len >> self.fold.ilog2(),
        };
        self.pixel += len;
        self.column += len;
        if self.column == self.line {
            (self.row, self.column) = (self.row + 1, 0);
            if self.row == self.lines {
                (self.image, self.row) = (self.image + 1, 0);
            }
        }
        Some(run)
    }
}
