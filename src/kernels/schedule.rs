//! How a batch is shared among threads, and cut into pieces that fit a cache.

use std::ops::Range;

use rayon::prelude::*;

use super::gemm::PARALLEL_WORK;
use super::program::Window;
use crate::data::Shape;

/// The values in a chunk's input and output together. Their copies then fit the L2 cache.
pub(crate) const CHUNK: usize = 48 << 10;
/// Steps on fewer values are not worth waking a thread for.
const PARALLEL_VALUES: usize = 16 << 10;

/// How a batch is cut: into a share for each thread, and each share into chunks.
///
/// The cuts depend only on sizes and the thread count, so sums are always taken in the same order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    images: usize,
    threads: usize,
    pub share: usize,
    pub chunk: usize,
    /// Each image is cut into this many bands of rows, and the other fields count a band as an image.
    pub bands: usize,
}

impl Schedule {
    pub fn by_images([images, threads]: [usize; 2], values: usize, least: usize) -> Self {
        let share = images.div_ceil(threads.min(images * values / PARALLEL_VALUES).max(1));
        let chunks = share.div_ceil((CHUNK / values).max(least));
        Self {
            images,
            threads,
            share,
            chunk: share.div_ceil(chunks),
            bands: 1,
        }
    }

    /// Where the weights outweigh a thread's images, threads share the weights instead.
    pub fn of_product(batch: [usize; 2], values: usize, weights: usize, least: usize) -> Self {
        let schedule = Self::by_images(batch, values, least);
        match weights > CHUNK && weights > schedule.share * values {
            true => Self {
                share: schedule.images,
                chunk: schedule.images,
                ..schedule
            },
            false => schedule,
        }
    }

    /// Cuts images that are too large for a chunk into bands of at least `least` output pixels, if
    /// the rows of windows cover each input row exactly once.
    pub fn in_bands(self, window: Window, shapes: [Shape; 2], least: usize) -> Self {
        let [input, shape] = shapes.map(|shape| self.band(shape));
        if window.padding > 0
            || window.stride != window.height
            || input.height != shape.height * window.height
        {
            return self;
        }
        let values = input.size() + shape.size();
        let cuts = (1..=shape.height).filter(|&bands| shape.height.is_multiple_of(bands));
        let cuts =
            cuts.take_while(|bands| shape.pixels() / bands >= least && 2 * values / bands >= CHUNK);
        match cuts.last() {
            Some(bands) if self.chunk == 1 && !self.leaves_threads() => Self {
                images: self.images * bands,
                share: self.share * bands,
                bands: self.bands * bands,
                ..self
            },
            _ => self,
        }
    }

    /// Gives each thread a band of a lone image, if the step's `work` in multiplications pays for it.
    /// A band has a multiple of `unit` rows and at least `least` pixels of the output.
    ///
    /// Windows may reach into the next band, which only a forward pass can provide for.
    pub fn in_shared_bands(
        self,
        stride: usize,
        [input, output]: [Shape; 2],
        work: usize,
        [unit, least]: [usize; 2],
    ) -> Self {
        let fits = |&bands: &usize| {
            output.height.is_multiple_of(bands * unit)
                && output.pixels() / bands >= least
                && 2 * work / bands >= PARALLEL_WORK
        };
        match (2..=self.threads).rfind(fits) {
            Some(bands) if self.images == 1 && input.height == output.height * stride => Self {
                images: bands,
                bands,
                ..self
            },
            _ => self,
        }
    }

    /// The same cuts, for a batch that may be smaller.
    pub fn up_to(self, images: usize) -> Self {
        Self {
            images: images * self.bands,
            ..self
        }
    }

    /// The size of one band of a map.
    pub fn band(&self, shape: Shape) -> Shape {
        Shape {
            height: shape.height / self.bands,
            ..shape
        }
    }

    /// Whether there is more than one chunk.
    pub fn is_cut(&self) -> bool {
        self.chunk < self.images
    }

    /// Whether one caller takes the whole batch, which leaves the other threads to its operator.
    pub fn leaves_threads(&self) -> bool {
        self.threads > 1 && self.share == self.images
    }

    pub fn shares(&self) -> usize {
        self.images.div_ceil(self.share)
    }

    /// The images that the thread of this chunk takes next, which may be none.
    pub fn after(&self, chunk: &Range<usize>) -> Range<usize> {
        chunk.end
            ..(chunk.end + self.chunk)
                .min(chunk.end.next_multiple_of(self.share))
                .min(self.images)
    }

    /// The chunks of a share, each as its images within the share and within the batch.
    pub fn chunks(&self, share: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let (first, chunk) = (share * self.share, self.chunk);
        let len = self.share.min(self.images - first);
        (0..len).step_by(chunk).map(move |start| {
            let end = len.min(start + chunk);
            (start..end, first + start..first + end)
        })
    }
}

/// The fewest rows of a product for which a thread does well to read all of so many weights.
pub(super) fn least_rows(weights: usize) -> usize {
    if weights > CHUNK { 32 } else { 8 }
}

/// Calls `work` on the numbered parts of `values`, on all threads if `parallel`.
pub(super) fn for_parts(
    parallel: bool,
    values: &mut [f32],
    len: usize,
    work: impl Fn(usize, &mut [f32]) + Sync,
) {
    if parallel && values.len() >= PARALLEL_VALUES {
        values
            .par_chunks_mut(len)
            .enumerate()
            .for_each(|(index, part)| work(index, part));
    } else {
        values
            .chunks_mut(len)
            .enumerate()
            .for_each(|(index, part)| work(index, part));
    }
}

/// The values of some images of `shape`.
pub(super) fn span(images: &Range<usize>, shape: Shape) -> Range<usize> {
    images.start * shape.size()..images.end * shape.size()
}
