//! Runs a program forward, in training or for inference.

use rayon::prelude::*;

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
struct Ready {
    operator: Option<Box<dyn Operator>>,
    schedule: Schedule,
    affines: Vec<Affine>,
}

impl Ready {
    fn new<'a>(setup: &Setup, step: &Step, statistics: impl Fn(&Input) -> Statistics<'a>) -> Self {
        let (operator, schedule) = setup.operator(step, Direction::Forward);
        let affines = step
            .inputs()
            .map(|input| Affine::new(input, setup.weights, statistics(input)))
            .collect();
        Self {
            operator,
            schedule,
            affines,
        }
    }

    /// Writes the step's output, and returns each thread's sums of it if `measure`.
    fn run(
        &self,
        setup: &Setup,
        step: &Step,
        maps: &mut Maps,
        scratch: &mut [Scratch],
        measure: bool,
    ) -> Vec<Sums> {
        let (cpu, shape, written) = (
            setup.cpu,
            setup.program.maps[step.output].shape,
            setup.program.written(step),
        );
        let mut output = std::mem::take(&mut maps.buffers[step.output]);
        if output.is_empty() {
            output = setup.workspace.take(setup.images * shape.size());
        }
        let shape = self.schedule.band(shape);
        let readers: Vec<Reader> = step
            .inputs()
            .zip(&self.affines)
            .map(|(input, affine)| maps.reader(input, affine, &self.schedule))
            .collect();
        let work = |(share, (output, scratch)): (usize, (&mut [f32], &mut Scratch))| {
            let mut sums = Sums::default();
            for (local, images) in self.schedule.chunks(share) {
                let (output, later) =
                    output[span(&local, shape).start..].split_at_mut(local.len() * shape.size());
                if let Some(operator) = &self.operator {
                    let next = self.schedule.after(&images);
                    let upcoming = [
                        readers[0].upcoming(&next),
                        &later[..next.len() * shape.size()],
                    ];
                    scratch.operator.lookahead.plan(upcoming);
                    let input = readers[0].images(images.clone()).framed(
                        cpu,
                        &operator.frame(),
                        &mut scratch.input,
                    );
                    let (parallel, weights) = (
                        self.schedule.is_single(),
                        &setup.weights[step.weights.clone()],
                    );
                    let mut context = Context {
                        cpu,
                        parallel,
                        images,
                        weights,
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
                }
                if measure {
                    sums.add(cpu, output, shape.channels, written.clone());
                }
            }
            sums
        };
        let sums = output
            .par_chunks_mut(self.schedule.share * shape.size())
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
            let ready = Ready::new(setup, step, |input| Statistics::Batch(&moments[input.map]));
            let measure = program.maps[step.output].normalised;
            let sums = ready.run(setup, step, &mut maps, scratch, measure);
            moments[step.output].extend(&sums);
            setup.workspace.give(
                ready
                    .operator
                    .map(|mut operator| operator.release())
                    .unwrap_or_default(),
            );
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

/// A program made ready for inference on batches of one size, with its weights transformed and its
/// BatchNorms folded.
pub(super) struct Inference {
    images: usize,
    threads: usize,
    steps: Vec<Ready>,
}

impl Inference {
    pub fn new(setup: &Setup, statistics: &[f32]) -> Self {
        let steps = setup
            .program
            .steps
            .iter()
            .map(|step| Ready::new(setup, step, |_| Statistics::Running(statistics)));
        Self {
            images: setup.images,
            threads: rayon::current_num_threads(),
            steps: steps.collect(),
        }
    }

    pub fn suits(&self, images: usize) -> bool {
        (self.images, self.threads) == (images, rayon::current_num_threads())
    }

    /// Hands the transformed weights' buffers on to a successor.
    pub fn release(self, workspace: &Workspace) {
        self.steps
            .into_iter()
            .filter_map(|step| step.operator)
            .for_each(|mut operator| workspace.give(operator.release()));
    }

    pub fn run(&self, setup: &Setup, input: &[f32]) -> Vec<f32> {
        let program = setup.program;
        let mut maps = Maps::new(program, input, vec![]);
        setup.workspace.with_scratch(|scratch| {
            for (index, (step, ready)) in program.steps.iter().zip(&self.steps).enumerate() {
                ready.run(setup, step, &mut maps, scratch, false);
                for map in step
                    .maps_read()
                    .filter(|&map| program.maps[map].last_use == index && map != program.output)
                {
                    maps.release(map, setup.workspace);
                }
            }
        });
        let output = maps.get(program.output).to_vec();
        maps.release(program.output, setup.workspace);
        output
    }
}
