//! Launches a program's steps, forward and backward.

use std::sync::Arc;

use super::memory::{Buffer, Gpu, Pixels};
use super::norm::Numbers;
use super::product::Product;
use super::reader::{Reader, Target};
use super::slide::Geometry;
use crate::data::Shape;
use crate::kernels::{Input, Operation, Program, Step, Window};

/// A program, ready for a batch of one size.
pub(super) struct Walk {
    pub gpu: Gpu,
    pub program: Arc<Program>,
    pub images: usize,
    pub numbers: Numbers,
    /// Each dropout layer's keys, in training.
    pub dropout: Vec<Buffer>,
}

/// What a step's backward pass needs.
pub(super) struct Trace {
    readers: Vec<Reader>,
    /// What its operator read, and max-pooling's winners.
    read: Option<Buffer>,
    winners: Option<Buffer>,
}

impl Walk {
    /// The output, and in training each step's trace.
    pub fn forward(&self, input: &Buffer) -> (Buffer, Vec<Trace>) {
        let program = &self.program;
        let mut maps = vec![None; program.maps.len()];
        maps[0] = Some(input.clone());
        let mut traces = vec![];
        for (index, step) in program.steps.iter().enumerate() {
            let readers = step.inputs().map(|input| self.reader(input, &maps));
            let readers = readers.collect();
            let output = maps[step.output].get_or_insert_with(|| self.take(step.output));
            let trace = self.step(step, readers, output);
            traces.extend(self.numbers.is_training.then_some(trace));
            for map in step.maps_read() {
                maps[map].take_if(|_| program.maps[map].last_use == index && map != program.output);
            }
        }
        let output = maps.swap_remove(program.output);
        (output.expect("some step writes the output"), traces)
    }

    /// The gradients of the weights and, if `wants_input`, of the input.
    pub fn backward(
        &self,
        traces: Vec<Trace>,
        outer: &Buffer,
        wants_input: bool,
    ) -> (Buffer, Option<Buffer>) {
        let (gpu, program) = (&self.gpu, &self.program);
        let (weights, wanted) = (
            gpu.zeros(self.numbers.weights.len()),
            program.wanted(wants_input),
        );
        let mut gradients = vec![None; program.maps.len()];
        gradients[program.output] = Some(outer.clone());
        for (step, trace) in program.steps.iter().zip(traces).rev() {
            let Some(outer) = gradients[step.output].clone() else {
                continue;
            };
            // Of the steps that fill a map, the one with its first channel runs first.
            let first = program.written(step).start;
            gradients[step.output].take_if(|_| first == 0);
            let Some(outer) =
                self.step_backward(step, &trace, outer, &weights, step.input.is_wanted(&wanted))
            else {
                continue;
            };
            for reader in trace
                .readers
                .iter()
                .filter(|reader| reader.input.is_wanted(&wanted))
            {
                let Input {
                    map, gate, shape, ..
                } = reader.input;
                if trace.read.is_some() && reader.is_direct() && gradients[map].is_none() {
                    gradients[map] = Some(outer.values.clone());
                    continue;
                }
                let gate = gate.map(|gate| self.open(&mut gradients, gate, true));
                let is_whole = shape == program.maps[map].shape;
                let map = wanted[map].then(|| self.open(&mut gradients, map, is_whole));
                reader.backward(gpu, &outer, &weights, gate, map);
            }
        }
        (weights, gradients.swap_remove(0))
    }

    fn take(&self, map: usize) -> Buffer {
        self.gpu
            .take(self.images * self.program.maps[map].shape.size())
    }

    /// A map's gradient, for a reader that covers all its channels or not.
    fn open(&self, gradients: &mut [Option<Buffer>], map: usize, is_whole: bool) -> Target {
        let add = gradients[map].is_some() || !is_whole;
        let buffer = gradients[map].get_or_insert_with(|| match is_whole {
            true => self.take(map),
            false => self
                .gpu
                .zeros(self.images * self.program.maps[map].shape.size()),
        });
        (buffer.clone(), add)
    }

    fn reader(&self, input: &Input, maps: &[Option<Buffer>]) -> Reader {
        let get = |map: usize| {
            maps[map]
                .clone()
                .expect("a map is written before it is read")
        };
        let map = Pixels::of(
            &get(input.map),
            self.program.maps[input.map].shape.channels,
            0,
        );
        let count = self.images * input.shape.pixels();
        Reader {
            input: *input,
            images: self.images,
            affine: self.gpu.affine(input, &map, count, &self.numbers),
            map,
            gate: input.gate.map(get),
        }
    }

    /// The channels of a map, or of its gradient, from the first that a step writes.
    fn written(&self, step: &Step, map: &Buffer) -> Pixels {
        let pitch = self.program.maps[step.output].shape.channels;
        Pixels::of(map, pitch, self.program.written(step).start)
    }

    fn step(&self, step: &Step, readers: Vec<Reader>, output: &Buffer) -> Trace {
        let (gpu, shape) = (&self.gpu, step.input.shape);
        let (mut read, mut winners) = (None, None);
        if let Operation::Sum { .. } = step.operation {
            for (index, reader) in readers.iter().enumerate() {
                reader.read(gpu, &self.written(step, output), index > 0);
            }
            return Trace {
                readers,
                read,
                winners,
            };
        }
        let input = read.insert(readers[0].map.values.clone());
        if !readers[0].is_direct() {
            *input = gpu.take(self.images * shape.size());
            readers[0].read(gpu, &Pixels::of(input, shape.channels, 0), false);
        }
        if let Operation::MaxPool(_) = step.operation {
            winners = Some(gpu.take(output.len()));
        }
        let trace = Trace {
            readers,
            read,
            winners,
        };
        self.operate(step, &trace, Product::Output, None, output);
        trace
    }

    /// Writes the gradient of a step's weights, and gives that of what it read, if it is wanted.
    fn step_backward(
        &self,
        step: &Step,
        trace: &Trace,
        outer: Buffer,
        weights: &Buffer,
        is_wanted: bool,
    ) -> Option<Pixels> {
        let Some(read) = &trace.read else {
            return Some(self.written(step, &outer));
        };
        if !step.weights.is_empty() {
            let own = weights.part(step.weights.start, step.weights.len());
            self.operate(step, trace, Product::WeightGradient, Some(&outer), &own);
        }
        let inner = is_wanted.then(|| self.gpu.take(read.len()))?;
        self.operate(step, trace, Product::InputGradient, Some(&outer), &inner);
        Some(Pixels::of(&inner, step.input.shape.channels, 0))
    }

    /// Runs a step's operator. `outer` is its output's gradient, for the products that need it.
    fn operate(
        &self,
        step: &Step,
        trace: &Trace,
        product: Product,
        outer: Option<&Buffer>,
        to: &Buffer,
    ) {
        let Some(read) = &trace.read else { return };
        let weights = self
            .numbers
            .weights
            .part(step.weights.start, step.weights.len());
        let factors = match (product, outer) {
            (Product::WeightGradient, Some(outer)) => [read, outer],
            _ => [outer.unwrap_or(read), &weights],
        };
        let (gpu, from, shape) = (&self.gpu, factors[0], step.input.shape);
        let geometry = |window, input| Geometry {
            window,
            images: self.images,
            input,
            output: self.program.maps[step.output].shape,
        };
        match step.operation {
            // A dense layer needs no taps.
            Operation::Conv(window) if window == Window::whole(shape) => {
                let flat = geometry(Window::square(1, 1, 0), Shape::flat(shape.size()));
                gpu.convolve(product, flat, factors, to);
            }
            Operation::Conv(window) => gpu.convolve(product, geometry(window, shape), factors, to),
            Operation::Depthwise { stride } => {
                gpu.depthwise(
                    product,
                    geometry(Window::square(3, stride, 1), shape),
                    factors,
                    to,
                );
            }
            Operation::MaxPool(window) | Operation::MeanPool(window) => {
                gpu.pool(
                    geometry(window, shape),
                    outer.is_some(),
                    from,
                    trace.winners.as_ref(),
                    to,
                );
            }
            Operation::Sigmoid => gpu.sigmoid(read, outer, to),
            Operation::Dropout { rate, index } if self.numbers.is_training => {
                gpu.dropout(rate, &self.dropout[index], self.images, from, to);
            }
            Operation::Dropout { .. } | Operation::Sum { .. } => gpu.total(from, to),
        }
    }
}
