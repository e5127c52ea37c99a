//! Rewrites a program for inference, where BatchNorm's statistics are known in advance.
//!
//! What all readers of a map would do to it moves into the [`Finish`] of the step that writes it,
//! and so does a sum that follows. Most steps can then read their input where it lies.

use super::program::{Activation, Finish, Input, Operation, Program, Window};

pub(super) fn fold(program: &Program) -> Program {
    let mut program = program.clone();
    for step in &mut program.steps {
        step.operation = match step.operation {
            Operation::Dropout { .. } => Operation::Sum {
                other: None,
                first: 0,
            },
            // With one channel it is a dense convolution, which can take several pixels at a time.
            Operation::Depthwise { stride } if step.input.shape.channels == 1 => {
                Operation::Conv(Window::square(3, stride, 1))
            }
            operation => operation,
        };
    }
    let mut at = 0;
    while at < program.steps.len() {
        program.absorb_reading(at);
        if program.absorb_sum(at).is_none() {
            at += 1;
        }
    }
    for (index, step) in program.steps.iter().enumerate() {
        for map in step.maps_read() {
            program.maps[map].last_use = index;
        }
    }
    program
}

impl Program {
    /// Whether one step writes all of a map.
    fn has_one_writer(&self, map: usize) -> bool {
        self.steps.iter().filter(|step| step.output == map).count() == 1
    }

    /// How often steps read a map. The caller reads the output.
    fn uses(&self, map: usize) -> usize {
        let reads = self.steps.iter().flat_map(|step| step.maps_read());
        reads.filter(|&read| read == map).count() + usize::from(map == self.output)
    }

    /// What a step does last, which may be nothing.
    fn finish(&self, at: usize) -> Finish {
        let step = &self.steps[at];
        step.finish.unwrap_or(Finish {
            own: Input::plain(step.output, self.maps[step.output].shape),
            residual: None,
        })
    }

    /// Gives a step the bias, BatchNorm and activation that all readers of its output agree on.
    fn absorb_reading(&mut self, at: usize) -> Option<()> {
        let (step, mut finish) = (&self.steps[at], self.finish(at));
        let map = step.output;
        let inputs = self.steps.iter().flat_map(|step| step.inputs());
        let readings: Vec<Input> = (inputs.filter(|input| input.map == map))
            .map(|input| Input {
                gate: None,
                ..*input
            })
            .collect();
        let reading = *readings.first()?;
        let is_agreed = readings.len() == self.uses(map)
            && readings.iter().all(|other| *other == reading)
            && self.has_one_writer(map);
        let only_activates = reading.bias.is_none() && reading.norm.is_none();
        let can_finish = match step.operation {
            Operation::Conv(_) | Operation::Depthwise { .. } => true,
            // At the cost of a pass, so that the next block's shortcut is plain.
            Operation::Sum { other, .. } => other.is_some() && only_activates,
            _ => false,
        };
        if !is_agreed || !can_finish || reading.is_plain() {
            return None;
        }
        match step.finish {
            None => finish.own = reading,
            Some(_) if only_activates && finish.own.activation == Activation::NONE => {
                finish.own.activation = reading.activation;
            }
            Some(_) => return None,
        }
        self.steps[at].finish = Some(finish);
        for input in self.steps.iter_mut().flat_map(|step| step.inputs_mut()) {
            if input.map == map {
                *input = Input {
                    gate: input.gate,
                    ..Input::plain(map, input.shape)
                };
            }
        }
        Some(())
    }

    /// Lets a convolution write the result of the sum, or the copy, that comes right after it.
    fn absorb_sum(&mut self, at: usize) -> Option<()> {
        let (step, sum, mut finish) = (&self.steps[at], self.steps.get(at + 1)?, self.finish(at));
        let shape = self.maps[step.output].shape;
        let is_plain = |input: &Input| {
            input.is_plain() && input.shape == shape && self.maps[input.map].shape == shape
        };
        let fits = matches!(
            (step.operation, sum.operation),
            (
                Operation::Conv(_) | Operation::Depthwise { .. },
                Operation::Sum { first: 0, .. }
            )
        ) && sum.inputs().all(is_plain)
            && sum.maps_read().any(|map| map == step.output)
            && self.uses(step.output) == 1
            && self.has_one_writer(sum.output);
        if !fits {
            return None;
        }
        let residual = sum.maps_read().find(|&map| map != step.output);
        if residual.is_some() {
            if finish.residual.is_some() || finish.own.activation != Activation::NONE {
                return None;
            }
            finish.residual = residual;
            self.steps[at].finish = Some(finish);
        }
        self.steps[at].output = self.steps.remove(at + 1).output;
        Some(())
    }
}
