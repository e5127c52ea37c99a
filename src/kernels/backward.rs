//! Runs a program backward.

use std::ops::Range;

use rayon::prelude::*;

use super::forward::{Maps, Tape};
use super::frame::Frame;
use super::memory::{Buffer, Scratch};
use super::norm::{Affine, Correction, correct};
use super::operator::{Context, Direction, Gradients, Operator, Setup};
use super::program::{Input, Step};
use super::reader::{Gradient, Reader, read_backward};
use super::schedule::{Schedule, for_parts, span};
use super::simd::Cpu;
use crate::data::Shape;

/// The gradients of the weights and, if `wants_input`, of the input.
pub(super) fn backward(
    setup: &Setup,
    input: &[f32],
    tape: Tape,
    output_gradient: &[f32],
    wants_input: bool,
) -> (Vec<f32>, Option<Vec<f32>>) {
    let (program, workspace) = (setup.program, setup.workspace);
    let mut pass = Pass {
        setup,
        maps: Maps::new(program, input, tape.buffers),
        gradients: program.maps.iter().map(|_| Buffer::default()).collect(),
        corrections: vec![Correction::default(); program.maps.len()],
        wanted: wanted(setup, wants_input),
        weights: workspace.take_gradient(setup.weights.len()),
    };
    for input in program.steps.iter().flat_map(Step::inputs) {
        let channels = input.shape.channels;
        input
            .bias
            .inspect(|&bias| pass.weights[bias..][..channels].fill(0.0));
        input
            .norm
            .inspect(|norm| pass.weights[norm.weights..][..2 * channels].fill(0.0));
    }
    pass.gradients[program.output] = workspace.take(output_gradient.len());
    pass.gradients[program.output].copy_from_slice(output_gradient);
    workspace.with_scratch(|scratch| {
        for (step, affines) in program.steps.iter().zip(&tape.affines).rev() {
            for (input, affine) in step.inputs().zip(affines) {
                pass.step(step, input, affine, scratch);
            }
            // Of the steps that fill a map, the one with its first channel runs first.
            if program.written(step).start == 0 {
                pass.maps.release(step.output, workspace);
                workspace.give(std::mem::take(&mut pass.gradients[step.output]));
            }
        }
    });
    let input_gradient = wants_input.then(|| pass.gradients[0].to_vec());
    pass.gradients
        .into_iter()
        .for_each(|buffer| workspace.give(buffer));
    (pass.weights, input_gradient)
}

/// For each map, whether some weight or the wanted input lies before it.
fn wanted(setup: &Setup, wants_input: bool) -> Vec<bool> {
    let mut wanted = vec![false; setup.program.maps.len()];
    wanted[0] = wants_input;
    for step in &setup.program.steps {
        wanted[step.output] |=
            !step.weights.is_empty() || step.inputs().any(|input| is_wanted(&wanted, input));
    }
    wanted
}

fn is_wanted(wanted: &[bool], input: &Input) -> bool {
    wanted[input.map] || input.bias.is_some() || input.norm.is_some() || input.gate.is_some()
}

struct Pass<'a> {
    setup: &'a Setup<'a>,
    maps: Maps<'a>,
    /// Each map's gradient so far, but for its correction. Empty until a reader has written it.
    gradients: Vec<Buffer>,
    corrections: Vec<Correction>,
    wanted: Vec<bool>,
    weights: Vec<f32>,
}

impl Pass<'_> {
    /// Takes a map's gradient out, with whether it holds anything yet.
    fn open(&mut self, map: usize, overwritten: bool) -> (Buffer, bool) {
        let buffer = std::mem::take(&mut self.gradients[map]);
        if !buffer.is_empty() {
            return (buffer, true);
        }
        let mut buffer = self.setup.workspace.take(self.maps.get(map).len());
        if !overwritten {
            buffer.fill(0.0);
        }
        (buffer, false)
    }

    /// Sends the gradient of a step's output to its weights and one of its inputs.
    fn step(&mut self, step: &Step, input: &Input, affine: &Affine, scratch: &mut [Scratch]) {
        let (setup, wanted) = (self.setup, is_wanted(&self.wanted, input));
        if !wanted && step.weights.is_empty() {
            return;
        }
        let (operator, schedule) = setup.operator(step, Direction::Backward(wanted));
        let source = setup.program.maps[input.map].shape;
        let shape = setup.program.maps[step.output].shape;
        let (mut map, add) = if wanted {
            self.open(input.map, input.shape == source)
        } else {
            Default::default()
        };
        let mut gate = input
            .gate
            .map(|gate| self.open(gate, false).0)
            .unwrap_or_default();
        let first = setup.program.written(step).start;
        let channels = if operator.is_some() {
            0..shape.channels
        } else {
            first..first + input.shape.channels
        };
        if channels.len() < shape.channels || !self.corrections[step.output].is_empty() {
            self.corrections[step.output].cover(shape.channels);
        }
        let task = Task {
            cpu: setup.cpu,
            operator: operator.as_deref(),
            schedule,
            weights: &setup.weights[step.weights.clone()],
            reader: self.maps.reader(input, affine, &schedule),
            output: self.maps.get(step.output),
            outer: &self.gradients[step.output],
            correction: &self.corrections[step.output],
            shape: schedule.band(shape),
            channels,
            add,
        };
        let sums = task.run(
            scratch,
            &mut map,
            &mut gate,
            &mut self.weights[step.weights.clone()],
        );
        let count = setup.images * input.shape.pixels();
        affine.backward(
            input,
            &sums,
            count,
            &mut self.weights,
            &mut self.corrections[input.map],
        );
        self.gradients[input.map] = map;
        if let Some(index) = input.gate {
            self.gradients[index] = gate;
        }
        setup.release(operator);
    }
}

/// The backward pass of one step to one input.
struct Task<'a> {
    cpu: Cpu,
    operator: Option<&'a dyn Operator>,
    schedule: Schedule,
    weights: &'a [f32],
    reader: Reader<'a>,
    /// The output map's values and gradient.
    output: &'a [f32],
    outer: &'a [f32],
    correction: &'a Correction,
    /// The output's shape, and the channels that this input reached.
    shape: Shape,
    channels: Range<usize>,
    /// Whether the input map's gradient holds anything yet.
    add: bool,
}

/// What one thread writes. The gradients that are not wanted are `None`.
struct Share<'a> {
    map: Option<&'a mut [f32]>,
    gate: Option<&'a mut [f32]>,
    /// The weights' gradient itself, or else the thread gathers in its scratch.
    weights: Option<&'a mut [f32]>,
    scratch: &'a mut Scratch,
}

impl Task<'_> {
    /// Writes the gradients of the map, gate and weights, and returns the reader's sums.
    fn run(
        &self,
        scratch: &mut [Scratch],
        map: &mut [f32],
        gate: &mut [f32],
        weights: &mut [f32],
    ) -> Vec<f32> {
        let scratch = &mut scratch[..self.schedule.shares()];
        let gatherer = self
            .operator
            .filter(|operator| operator.gathered().is_some());
        let mut maps = map.chunks_mut(self.schedule.share * self.reader.image_size());
        let mut gates = gate.chunks_mut(
            self.schedule.share / self.schedule.bands * self.reader.input.shape.channels,
        );
        let mut direct = gatherer.is_none().then_some(&mut *weights);
        let shares: Vec<Share> = (scratch.iter_mut())
            .map(|scratch| Share {
                map: maps.next(),
                gate: gates.next(),
                weights: direct.take(),
                scratch,
            })
            .collect();
        let mut sums: Vec<Vec<f32>> = shares
            .into_par_iter()
            .enumerate()
            .map(|(index, share)| self.share(index, share))
            .collect();

        let (first, others) = scratch.split_at_mut(1);
        let total = if gatherer.is_some() {
            &mut first[0].weight_gradient[..]
        } else {
            &mut *weights
        };
        let others: Vec<&[f32]> = others
            .iter()
            .map(|scratch| &scratch.weight_gradient[..])
            .collect();
        add_up(total, &others);
        if let Some(operator) = gatherer {
            operator.finish(self.cpu, &first[0].weight_gradient, weights);
        }
        let mut total = sums.remove(0);
        add_up(
            &mut total,
            &sums.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        );
        total
    }

    fn share(&self, index: usize, share: Share) -> Vec<f32> {
        let Share {
            mut map,
            mut gate,
            weights,
            scratch,
        } = share;
        let gathered = self
            .operator
            .and_then(Operator::gathered)
            .unwrap_or(self.weights.len());
        let weights = weights.unwrap_or_else(|| scratch.weight_gradient.resize(gathered));
        let (cpu, shape) = (self.cpu, self.reader.input.shape);
        let frame = self.operator.map_or(Frame::tight(shape), Operator::frame);
        let mut sums = vec![0.0; 2 * self.reader.affine.scale.len()];
        for (local, images) in self.schedule.chunks(index) {
            let reader = self.reader.images(images.clone());
            let parts = map.as_deref_mut().map(|map| {
                map[local.start * reader.image_size()..].split_at_mut(reader.values.len())
            });
            let (mut map, later) = parts.unzip();
            let mut gradient = self.output_gradient(&images, &mut scratch.output_gradient);
            if let Some(operator) = self.operator {
                let next = self.schedule.after(&images);
                let outer = &self.outer[span(&next, self.shape)];
                let values = if self.correction.is_empty() {
                    &[]
                } else {
                    &self.output[span(&next, self.shape)]
                };
                let input = self.reader.upcoming(&next);
                let inner = later.map_or(&[][..], |later| &later[..input.len()]);
                scratch
                    .operator
                    .lookahead
                    .plan([outer, values, input, inner]);
                let input = if operator.needs_input() {
                    reader.framed(cpu, &frame, &mut scratch.input)
                } else {
                    &[]
                };
                let to = match map.take_if(|_| reader.is_direct(&frame) && !self.add) {
                    None if map.is_some() => Some(
                        scratch
                            .input_gradient
                            .resize(images.len() * frame.outer.size()),
                    ),
                    direct => direct,
                };
                let mut context = Context {
                    cpu,
                    parallel: self.schedule.leaves_threads(),
                    images,
                    weights: self.weights,
                    panels: None,
                    epilogue: None,
                    scratch: &mut scratch.operator,
                };
                operator.backward(
                    &mut context,
                    input,
                    gradient,
                    Gradients {
                        input: to,
                        weights,
                        add: local.start > 0,
                    },
                );
                gradient = &scratch.input_gradient;
            }
            if let Some(map) = map {
                let gate = gate
                    .as_deref_mut()
                    .map(|gate| &mut gate[local.start / self.schedule.bands * shape.channels..]);
                read_backward(
                    cpu,
                    &reader,
                    &frame,
                    gradient,
                    Gradient {
                        map,
                        add: self.add,
                        sums: &mut sums,
                        gate,
                    },
                );
            }
        }
        sums
    }

    /// The whole gradient of the output for some images, tightly.
    fn output_gradient<'a>(&'a self, images: &Range<usize>, scratch: &'a mut Buffer) -> &'a [f32] {
        let map = [self.output, self.outer].map(|values| &values[span(images, self.shape)]);
        if self.correction.is_empty() {
            return map[1];
        }
        let gradient = scratch.resize(images.len() * self.shape.pixels() * self.channels.len());
        correct(
            self.cpu,
            self.correction,
            map,
            self.shape.channels,
            self.channels.clone(),
            gradient,
        );
        gradient
    }
}

fn add_up(total: &mut [f32], parts: &[&[f32]]) {
    const LEN: usize = 1 << 14;
    for_parts(!parts.is_empty(), total, LEN, |index, total| {
        for part in parts {
            total
                .iter_mut()
                .zip(&part[index * LEN..])
                .for_each(|(total, part)| *total += part);
        }
    });
}
