//! Running one layer on a batch.

use super::layer::Layer;
use crate::kernels::Cpu;
use crate::kernels::hop::Stack;
use crate::kernels::hop_filter::{Sweep, convolve, convolve_and_pool};
use crate::kernels::hop_winograd::{PointFilter, filter_and_pool};

/// A layer with the tables that running it needs.
pub(super) struct Step<'a> {
    layer: &'a Layer,
    sweep: Sweep,
    biases: Vec<f32>,
    /// The filters in Winograd's form, if the layer suits it.
    winograd: Option<Vec<PointFilter>>,
}

impl<'a> Step<'a> {
    pub fn new(layer: &'a Layer) -> Self {
        let window = layer.window;
        let biases: Vec<f32> = layer
            .channels
            .iter()
            .map(|channel| channel.bias as f32)
            .collect();
        let suits = layer
            .pool()
            .is_some_and(|pool| PointFilter::suits(window.kernel, window.input.channels, pool));
        let filters = layer.weights.chunks(window.taps()).zip(&biases);
        let winograd = suits.then(|| {
            filters
                .map(|(weights, &bias)| PointFilter::new(weights, bias))
                .collect()
        });
        Self {
            layer,
            sweep: window.sweep(),
            biases,
            winograd,
        }
    }

    /// Fills `output`, channel by channel. `spare` is working memory.
    pub fn run(&self, cpu: Cpu, input: &[Stack], output: &mut [Stack], spare: &mut Vec<Stack>) {
        let Layer {
            window,
            channels,
            weights,
            ..
        } = self.layer;
        let size = window.input.size();
        let taps = window.taps();
        let pixels = self.layer.output().pixels();
        let (pool, mut first) = (self.layer.pool(), 0);
        for siblings in channels.chunk_by(|a, b| a.source == b.source) {
            let map = &input[siblings[0].source * size..][..size];
            let end = first + siblings.len();
            let (weights, biases) = (&weights[first * taps..end * taps], &self.biases[first..end]);
            let output = &mut output[first * pixels..end * pixels];
            match (pool, &self.winograd) {
                (None, _) => convolve(cpu, map, &self.sweep, weights, biases, output),
                (Some(pool), None) => {
                    convolve_and_pool(cpu, map, &self.sweep, weights, biases, pool, output, spare)
                }
                (Some(pool), Some(filters)) => {
                    filter_and_pool(cpu, map, &filters[first..end], pool, output, spare)
                }
            }
            first = end;
        }
    }
}
