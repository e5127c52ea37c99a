//! Runs a step forward, and a whole program in training.

use rayon::prelude::*;

use super::epilogue::{Epilogue, rework};
use super::frame::Frame;
use super::memory::{Buffer, Scratch, Workspace};
use super::norm::{Affine, Moments, Statistics, Sums, unbias};
use super::operator::{Context, Direction, Operator, Setup};
use super::program::{Input, Program, Step};
use super::reader::{Reader, read};
use super::schedule::{Schedule, span};

/// The values of a program's maps for one batch.
pub(super) struct Maps<'a> {
    program: &'a Program,
    input: &'a [f32],
    pub buffers: Vec<Buffer>,
}

impl<'a> Maps<'a> {
    pub fn new(program: &'a Program, input: &'a [f32], mut buffers: Vec<Buffer>) -> Self {
        buffers.resize_with(program.maps.len(), Buffer::default);
        Self {
            program,
            input,
            buffers,
        }
    }

    pub fn get(&self, map: usize) -> &[f32] {
        if map == 0 {
            self.input
        } else {
            &self.buffers[map]
        }
    }

    pub fn reader<'b>(
        &'b self,
        input: &Input,
        affine: &'b Affine,
        schedule: &Schedule,
    ) -> Reader<'b> {
        let pitch = self.program.maps[input.map].shape.channels;
        Reader {
            input: Input {
                shape: schedule.band(input.shape),
                ..*input
            },
            bands: schedule.bands,
            first_band: 0,
            affine,
            values: self.get(input.map),
            pitch,
            gate: input.gate.map(|gate| self.get(gate)),
        }
    }

    pub fn release(&mut self, map: usize, workspace: &Workspace) {
        workspace.give(std::mem::take(&mut self.buffers[map]));
    }
}

/// A step that is ready to run: its operator, and an affine map for each input.
pub(super) struct Ready {
    pub operator: Option<Box<dyn Operator>>,
    schedule: Schedule,
    affines: Vec<Affine>,
    /// That of the step's own result, if it has a finish.
    finish: Option<Affine>,
}

impl Ready {
    pub fn new<'a>(
        setup: &Setup,
        step: &Step,
        direction: Direction,
        statistics: impl Fn(&Input) -> Statistics<'a>,
    ) -> Self {
        let (operator, schedule) = setup.operator(step, direction);
        let affine = |input: &Input| Affine::new(input, setup.weights, statistics(input));
        Self {
            operator,
            schedule,
            affines: step.inputs().map(affine).collect(),
            finish: step.finish.map(|finish| affine(&finish.own)),
        }
    }

    /// Writes the step's output. Inference brings the step's `panels`. Training gets each thread's
    /// sums of the output, if a BatchNorm reads it.
    pub fn run(
        &self,
        setup: &Setup,
        step: &Step,
        maps: &mut Maps,
        scratch: &mut [Scratch],
        panels: Option<&[f32]>,
    ) -> Vec<Sums> {
        let cpu = setup.cpu;
        let shape = setup.program.maps[step.output].shape;
        let written = setup.program.written(step);
        let mut output = std::mem::take(&mut maps.buffers[step.output]);
        if output.is_empty() {
            output = setup.workspace.take(setup.images * shape.size());
        }
        let schedule = self.schedule.up_to(setup.images);
        let shape = schedule.band(shape);
        let measure = panels.is_none() && setup.program.maps[step.output].normalised;
        let epilogue = (step.finish.zip(self.finish.as_ref())).map(|(finish, affine)| Epilogue {
            affine,
            activation: finish.own.activation,
            residual: finish.residual.map(|map| maps.get(map)),
        });
        let readers: Vec<Reader> = step
            .inputs()
            .zip(&self.affines)
            .map(|(input, affine)| maps.reader(input, affine, &schedule))
            .collect();
        let work = |(share, (output, scratch)): (usize, (&mut [f32], &mut Scratch))| {
            let mut sums = Sums::default();
            for (local, images) in schedule.chunks(share) {
                let (output, later) =
                    output[span(&local, shape).start..].split_at_mut(local.len() * shape.size());
                let epilogue = epilogue.map(|epilogue| epilogue.skip(span(&images, shape).start));
                if let Some(operator) = &self.operator {
                    let next = schedule.after(&images);
                    let upcoming = [
                        readers[0].upcoming(&next),
                        &later[..next.len() * shape.size()],
                    ];
                    scratch.operator.lookahead.plan(upcoming);
                    let (frame, buffer) = (operator.frame(), &mut scratch.input);
                    let input = match schedule.bands > 1 && frame.padding > 0 {
                        true => readers[0].framed_band(cpu, images.start, &frame, buffer),
                        false => readers[0]
                            .images(images.clone())
                            .framed(cpu, &frame, buffer),
                    };
                    let mut context = Context {
                        cpu,
                        parallel: schedule.leaves_threads(),
                        images,
                        weights: &setup.weights[step.weights.clone()],
                        panels,
                        epilogue,
                        scratch: &mut scratch.operator,
                    };
                    operator.forward(&mut context, input, output);
                } else {
                    for (index, reader) in readers.iter().enumerate() {
                        let frame = Frame {
                            outer: shape,
                            ..Frame::tight(reader.input.shape)
                        };
                        read(
                            cpu,
                            &reader.images(images.clone()),
                            &frame,
                            &mut output[written.start..],
                            index > 0,
                        );
                    }
                    if let Some(epilogue) = epilogue {
                        rework(cpu, epilogue, shape.channels, output);
                    }
                }
                if measure {
                    sums.add(cpu, output, shape.channels, written.clone());
                }
            }
            sums
        };
        let sums = output
            .par_chunks_mut(schedule.share * shape.size())
            .zip(scratch)
            .enumerate()
            .map(work)
            .collect();
        maps.buffers[step.output] = output;
        sums
    }
}

/// What a forward pass in training keeps for the backward pass.
#[derive(Debug)]
pub(super) struct Tape {
    pub buffers: Vec<Buffer>,
    /// For each step, the affine map of each input.
    pub affines: Vec<Vec<Affine>>,
}

/// Runs with the batch's statistics. Returns the output, those statistics and the tape.
pub(super) fn train(setup: &Setup, input: &[f32]) -> (Vec<f32>, Vec<f32>, Tape) {
    let program = setup.program;
    let mut maps = Maps::new(program, input, vec![]);
    let mut moments = vec![Moments::default(); program.maps.len()];
    let affines = setup.workspace.with_scratch(|scratch| {
        let run = |step: &Step| {
            let ready = Ready::new(setup, step, Direction::Forward, |input| {
                Statistics::Batch(&moments[input.map])
            });
            let sums = ready.run(setup, step, &mut maps, scratch, None);
            moments[step.output].extend(&sums);
            setup.release(ready.operator);
            ready.affines
        };
        program.steps.iter().map(run).collect()
    });
    let output = maps.get(program.output).to_vec();
    (
        output,
        batch_statistics(setup, &moments),
        Tape {
            buffers: maps.buffers,
            affines,
        },
    )
}

/// Each BatchNorm's means and unbiased variances, laid out like the running ones.
fn batch_statistics(setup: &Setup, moments: &[Moments]) -> Vec<f32> {
    let mut statistics = vec![0.0; setup.program.statistics];
    for input in setup.program.steps.iter().flat_map(Step::inputs) {
        let Some(norm) = input.norm else { continue };
        let (channels, moments) = (input.shape.channels, &moments[input.map]);
        let (mean, variance) = statistics[norm.statistics..][..2 * channels].split_at_mut(channels);
        let factor = unbias(setup.images * input.shape.pixels());
        for channel in 0..channels {
            mean[channel] = moments.mean[channel]
                + input.bias.map_or(0.0, |bias| setup.weights[bias + channel]);
            variance[channel] = moments.variance[channel] * factor;
        }
    }
    statistics
}
