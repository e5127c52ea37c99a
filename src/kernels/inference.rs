//! Runs a program for inference.

use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;

use super::fold::fold;
use super::forward::{Maps, Ready};
use super::memory::{Buffer, Workspace, lock};
use super::norm::Statistics;
use super::operator::{Direction, Setup};
use super::panels::packed_len;
use super::program::{Operation, Program, Window};
use super::simd::Cpu;

/// Runs one set of weights for inference, and keeps what it prepared for the next batch.
#[derive(Default)]
pub(crate) struct Predictor {
    /// The folded program, and the images in a group.
    folded: OnceLock<(Program, usize)>,
    prepared: Mutex<Option<Arc<Prepared>>>,
    /// One for each thread that has run a group, so that its maps stay in that thread's cache.
    workspaces: Mutex<Vec<Workspace>>,
}

impl Predictor {
    /// Maps `[image, value]` to `[image, value]`. Every call must bring the same network.
    pub(super) fn predict(
        &self,
        cpu: Cpu,
        program: &Program,
        [input, weights, statistics]: [&[f32]; 3],
    ) -> Vec<f32> {
        let (program, group) = self.folded.get_or_init(|| (fold(program), group(program)));
        let [ins, outs] = [0, program.output].map(|map| program.maps[map].shape.size());
        let (images, threads) = (input.len() / ins, rayon::current_num_threads());
        // Each thread takes groups of images through the whole network. Where the batch is too
        // small for that, the threads share each step.
        let (images, threads, workers) = match images >= group * threads {
            true => (
                images.div_ceil(images.div_ceil(group * threads) * threads),
                1,
                threads,
            ),
            false => (images, threads, 1),
        };
        let setup = Setup {
            cpu,
            program,
            weights,
            dropout: &[],
            images,
            threads,
            workspace: &Workspace::default(),
        };
        let prepared = self.prepare(&setup, statistics);
        let mut output = vec![0.0; input.len() / ins * outs];
        let groups = Mutex::new(
            input
                .chunks(images * ins)
                .zip(output.chunks_mut(images * outs)),
        );
        (0..workers).into_par_iter().for_each(|_| {
            let workspace = lock(&self.workspaces).pop().unwrap_or_default();
            for (input, output) in std::iter::from_fn(|| lock(&groups).next()) {
                let setup = Setup {
                    images: input.len() / ins,
                    workspace: &workspace,
                    ..setup
                };
                prepared.run(&setup, input, output);
            }
            lock(&self.workspaces).push(workspace);
        });
        output
    }

    /// No lock is held meanwhile, since a thread that waits in rayon may enter here again.
    fn prepare(&self, setup: &Setup, statistics: &[f32]) -> Arc<Prepared> {
        let last = lock(&self.prepared).clone();
        match last {
            Some(last) if last.size == [setup.images, setup.threads] => last,
            _ => {
                let prepared = Arc::new(Prepared::new(setup, statistics, last.as_deref()));
                *lock(&self.prepared) = Some(prepared.clone());
                prepared
            }
        }
    }
}

/// The images that a thread takes at a time: enough to pay for reading the weights and for starting
/// each step, and otherwise few, so that their maps stay in its cache.
fn group(program: &Program) -> usize {
    /// The values of the maps and of the weights that stay in a cache.
    const CACHED: [usize; 2] = [128 << 10, 4 << 20];
    /// How often a weight should be used once it has been read.
    const USES: usize = 64;
    let (mut weights, mut work, mut largest) = (0, 1, 1);
    for step in &program.steps {
        let shape = program.maps[step.output].shape;
        largest = largest.max(shape.size());
        if let Operation::Conv(window) = step.operation {
            // Winograd's filters are four times as large.
            weights += step.weights.len()
                * if window == Window::square(3, 1, 1) {
                    4
                } else {
                    1
                };
            work += step.weights.len() * shape.pixels();
        }
    }
    match weights > CACHED[1] {
        true => USES / 2,
        false => (USES * weights)
            .div_ceil(work)
            .max(CACHED[0] / largest)
            .clamp(1, USES),
    }
}

/// A folded program, made ready for up to so many images on so many threads.
struct Prepared {
    size: [usize; 2],
    steps: Vec<Ready>,
    weights: Arc<Packed>,
}

/// The weights of all products, as panels.
struct Packed {
    /// The count and size of each step's matrices, which decide the layout.
    factors: Vec<[usize; 3]>,
    starts: Vec<usize>,
    panels: Buffer,
}

impl Prepared {
    fn new(setup: &Setup, statistics: &[f32], last: Option<&Self>) -> Self {
        let running = |_: &_| Statistics::Running(statistics);
        let steps: Vec<Ready> = (setup.program.steps.iter())
            .map(|step| Ready::new(setup, step, Direction::Inference, running))
            .collect();
        let factors =
            Vec::from_iter(steps.iter().map(|ready| {
                (ready.operator.as_ref()).map_or([0; 3], |operator| operator.factors())
            }));
        let weights = match last {
            Some(last) if last.weights.factors == factors => last.weights.clone(),
            _ => Arc::new(Packed::new(setup, &steps, factors)),
        };
        Self {
            size: [setup.images, setup.threads],
            steps,
            weights,
        }
    }

    fn run(&self, setup: &Setup, input: &[f32], output: &mut [f32]) {
        let program = setup.program;
        let mut maps = Maps::new(program, input, vec![]);
        setup.workspace.with_scratch(|scratch| {
            for (index, (step, ready)) in program.steps.iter().zip(&self.steps).enumerate() {
                let panels = &self.weights.panels[self.weights.starts[index]..];
                ready.run(setup, step, &mut maps, scratch, Some(panels));
                for map in step.maps_read() {
                    if program.maps[map].last_use == index && map != program.output {
                        maps.release(map, setup.workspace);
                    }
                }
            }
        });
        output.copy_from_slice(maps.get(program.output));
        maps.release(program.output, setup.workspace);
    }
}

impl Packed {
    fn new(setup: &Setup, steps: &[Ready], factors: Vec<[usize; 3]>) -> Self {
        let (mut starts, mut panels) = (vec![0], Buffer::default());
        for &[count, k, n] in &factors {
            starts.push(starts[starts.len() - 1] + count * packed_len(k, n));
        }
        let mut rest = panels.resize(starts[steps.len()]);
        let parts = Vec::from_iter(starts.windows(2).map(|pair| {
            (rest.split_off_mut(..pair[1] - pair[0])).expect("the parts add up to the buffer")
        }));
        (steps, &setup.program.steps, parts)
            .into_par_iter()
            .for_each(|(ready, step, to)| {
                if let Some(operator) = &ready.operator {
                    operator.pack(setup, &setup.weights[step.weights.clone()], to);
                }
            });
        Self {
            factors,
            starts,
            panels,
        }
    }
}
