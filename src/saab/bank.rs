//! A wide hop's filter bank: each patch meets every atom, and the responses are rectified and pooled.

use serde::{Deserialize, Serialize};

use super::Saab;
use super::dictionary::Whitening;
use crate::data::{Features, Images, Shape};
use crate::error::Result;
use crate::export::{Graph, Value};
use crate::kernels::hop_summary::{Cells, summarise};
use crate::kernels::{Cpu, dots};

/// The atoms whose responses to one image are held at a time, in the L2 cache.
const ATOMS: usize = 64;
/// Added to a pooled value under the root, whose slope at 0 would magnify rounding errors.
const ROOT_OFFSET: f32 = 1e-4;

/// From images to each cell's pooled responses.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Bank {
    pub saab: Saab,
    pub whitening: Whitening,
    /// `[atom, coefficient]`.
    #[serde(with = "crate::store::floats")]
    pub atoms: Vec<f32>,
    pub threshold: f32,
    pub grid: usize,
    /// Those of [`summarise`] that are kept.
    pub summaries: Vec<usize>,
}

impl Bank {
    fn cells(&self) -> [Cells; 2] {
        let map = self.saab.shape();
        [map.height, map.width].map(|len| Cells::new(len, self.grid))
    }

    fn count(&self) -> usize {
        self.atoms.len() / self.saab.shape().channels
    }

    pub fn output(&self) -> Shape {
        let [down, across] = self.cells();
        let channels = self.summaries.len() * self.count();
        Shape::new(down.count, across.count, channels)
    }

    /// A row for each cell of each image, as `[summary, atom]`.
    pub fn transform(&self, images: &Images) -> Result<Features> {
        let (map, output, count) = (self.saab.shape(), self.output(), self.count());
        let width = map.channels;
        let patches = Features::from_finite(width, self.saab.transform(images)?.into_values());
        let white = self.whitening.apply(&patches);
        let mut values = vec![0.0; images.len() * output.size()];
        let mut buffer = vec![0.0; output.pixels() * 4 * ATOMS];
        for (to, patches) in (values.chunks_mut(output.size())).zip(white.chunks(map.size())) {
            for (group, atoms) in self.atoms.chunks(ATOMS * width).enumerate() {
                let (len, responses) = (atoms.len() / width, dots(patches, atoms, width));
                let found = &mut buffer[..output.pixels() * 4 * len];
                summarise(Cpu::best(), &responses, self.cells(), self.threshold, found);
                for (to, found) in to.chunks_mut(output.channels).zip(found.chunks(4 * len)) {
                    for (to, summary) in to.chunks_mut(count).zip(&self.summaries) {
                        let pairs =
                            (to[group * ATOMS..].iter_mut()).zip(&found[summary * len..][..len]);
                        pairs.for_each(|(to, pooled)| *to = (pooled + ROOT_OFFSET).sqrt());
                    }
                }
            }
        }
        Ok(Features::from_finite(output.channels, values))
    }

    /// From rows of pixel values to `[sample, cell, channel]`.
    pub fn export(&self, graph: &mut Graph, rows: Value) -> Value {
        let (map, channels) = (self.saab.shape(), self.count());
        let rows = self.saab.export(graph, rows);
        let patches = graph.reshape(rows, &[map.pixels(), map.channels]);
        let white = self.whitening.export(graph, patches, map.pixels());
        let atoms = graph.floats(&[channels, map.channels], &self.atoms);
        let atoms = graph.op("Transpose", &[atoms]);
        let responses = graph.op("MatMul", &[white, atoms]);
        let maps = graph.maps_of(responses, Shape { channels, ..map });
        let sizes = self.cells().map(|cells| cells.size);
        let strides = self.cells().map(|cells| cells.stride);
        let window = [("kernel_shape", &sizes[..]), ("strides", &strides)];
        let pooled = Vec::from_iter(self.summaries.iter().map(|summary| {
            let signed = graph.apply("Mul", maps, &[[1.0, -1.0][summary % 2]]);
            let excess = graph.apply("Sub", signed, &[self.threshold]);
            let rectified = graph.op("Relu", &[excess]);
            let pool = ["AveragePool", "MaxPool"][summary / 2];
            graph.op_with(pool, &[rectified], &window)
        }));
        let pooled = graph.join(&pooled);
        let pooled = graph.apply("Add", pooled, &[ROOT_OFFSET]);
        let roots = graph.op("Sqrt", &[pooled]);
        let rows = graph.rows_of(roots);
        graph.reshape(rows, &[self.output().pixels(), self.output().channels])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::assert_close;
    use crate::{Dataset, WideHop};

    /// The definition, one value at a time and in `f64`.
    #[test]
    fn the_bank_agrees_with_plain_loops() -> Result<()> {
        let pixels = Dataset::sample()?.test.images.spaced(20)?.pixels().to_vec();
        let images = Images::new(Shape::new(14, 28, 2), pixels)?;
        let params = WideHop::params().atoms(ATOMS + 5).grid(3).channels(2);
        let bank = params.rounds(1).fit(&images)?.bank;
        let image = images.select(&[19])?;
        let width = bank.saab.shape().channels;
        let patches = Features::new(width, bank.saab.transform(&image)?.into_values())?;
        let white = bank.whitening.apply(&patches);
        let mut expected = vec![];
        // The map is 10×24, and so its windows are 6×12 at strides of 2 and 6.
        for (top, left) in (0..9).map(|cell| (cell / 3 * 2, cell % 3 * 6)) {
            for (sign, is_mean) in [(1.0, true), (-1.0, true), (1.0, false), (-1.0, false)] {
                for atom in bank.atoms.chunks(width) {
                    let rectified = (0..72).map(|at| {
                        let patch = &white[((top + at / 12) * 24 + left + at % 12) * width..];
                        let dot: f64 = atom.iter().zip(patch).map(|(a, b)| f64::from(a * b)).sum();
                        (sign * dot - f64::from(bank.threshold)).max(0.0)
                    });
                    let pooled = match is_mean {
                        true => rectified.sum::<f64>() / 72.0,
                        false => rectified.fold(0.0, f64::max),
                    };
                    expected.push((pooled as f32 + ROOT_OFFSET).sqrt());
                }
            }
        }
        assert_close(bank.transform(&image)?.values(), &expected, 1e-4);
        Ok(())
    }
}
