//! A network's training passes, recorded once as CUDA graphs and then replayed.

use std::sync::Arc;

use burn::backend::StreamId;
use cubecl::bytes::Bytes;
use cubecl::client::{Client, Graph};

use super::elementwise::join;
use super::memory::{Buffer, Gpu};
use super::norm::Numbers;
use super::walk::{Trace, Walk};
use crate::kernels::{DropoutKeys, Program};

/// What a batch asks of a session.
pub(super) struct Request {
    pub program: Arc<Program>,
    pub images: usize,
    pub wants_input: bool,
    pub dropout: Vec<DropoutKeys>,
}

/// The gradients of the weights and, if it is wanted, of the input.
type Gradients = (Buffer, Option<Buffer>);

/// One program on batches of one size. A recording needs fixed buffers, so a batch is copied in and out.
pub(crate) struct Session {
    walk: Walk,
    wants_input: bool,
    /// A recording replays on the stream of the thread that made it.
    stream: StreamId,
    input: Buffer,
    outer: Buffer,
    traces: Vec<Trace>,
    /// Whether both passes have run, which compiles their kernels and allocates their buffers.
    is_due: bool,
    /// `Some(None)` if the driver refused, and then each pass goes on being launched.
    recording: Option<Option<Recording>>,
}

struct Recording {
    forward: (Graph, Buffer),
    backward: (Graph, Gradients),
}

impl Session {
    pub(super) fn new(client: Client, request: &Request, weights: usize) -> Self {
        let (gpu, program) = (Gpu::new(client, true), request.program.clone());
        let [input, outer] = [0, program.output]
            .map(|map| gpu.take(request.images * program.maps[map].shape.size()));
        let walk = Walk {
            images: request.images,
            numbers: Numbers {
                weights: gpu.take(weights),
                statistics: gpu.take(program.statistics),
                is_training: true,
            },
            dropout: request
                .dropout
                .iter()
                .map(|keys| gpu.take(join(keys).len()))
                .collect(),
            program,
            gpu,
        };
        Self {
            walk,
            wants_input: request.wants_input,
            stream: StreamId::current(),
            input,
            outer,
            traces: vec![],
            is_due: false,
            recording: None,
        }
    }

    pub(super) fn serves(&self, request: &Request) -> bool {
        Arc::ptr_eq(&self.walk.program, &request.program)
            && (self.walk.images, self.wants_input) == (request.images, request.wants_input)
            && self.stream == StreamId::current()
    }

    /// The output and the batch's statistics. They hold until the next pass.
    pub(super) fn forward(
        &mut self,
        request: &Request,
        input: &Buffer,
        weights: &Buffer,
    ) -> [Buffer; 2] {
        self.traces.clear();
        if self.is_due && self.recording.is_none() {
            self.recording = Some(self.record());
        }
        let Walk {
            gpu,
            numbers,
            dropout,
            ..
        } = &self.walk;
        gpu.total(input, &self.input);
        gpu.total(weights, &numbers.weights);
        for (buffer, keys) in dropout.iter().zip(&request.dropout) {
            gpu.client
                .write(&buffer.handle(), Bytes::from_elems(join(keys)));
        }
        let output = if let Some(Some(recording)) = &self.recording {
            replay(&recording.forward)
        } else {
            let output;
            (output, self.traces) = self.walk.forward(&self.input);
            output
        };
        [output, numbers.statistics.clone()]
    }

    pub(super) fn backward(&mut self, outer: &Buffer) -> Gradients {
        self.is_due = true;
        self.walk.gpu.total(outer, &self.outer);
        match &self.recording {
            Some(Some(recording)) => replay(&recording.backward),
            _ => (self.walk).backward(
                std::mem::take(&mut self.traces),
                &self.outer,
                self.wants_input,
            ),
        }
    }

    fn record(&self) -> Option<Recording> {
        let (walk, client) = (&self.walk, &self.walk.gpu.client);
        let both = || {
            let (graph, (output, traces)) = record(client, || walk.forward(&self.input))?;
            // The output has been copied by the time of the backward pass, which may then use its buffer.
            let output = Buffer::new(output.into_handle(), self.outer.len());
            Some(Recording {
                forward: (graph, output),
                backward: record(client, || {
                    walk.backward(traces, &self.outer, self.wants_input)
                })?,
            })
        };
        // While CUDA records, it forbids other threads to allocate.
        client.exclusive(|| self.stream.executes(both)).ok()?
    }
}

fn record<T>(client: &Client, launches: impl FnOnce() -> T) -> Option<(Graph, T)> {
    client.graph_prepare().ok()?;
    client.start_capture().ok()?;
    let results = launches();
    Some((client.stop_capture().ok()?, results))
}

fn replay<T: Clone>((graph, results): &(Graph, T)) -> T {
    // SAFETY: the session keeps the graph's buffers, and uses them on its own stream alone.
    // A failure stays with the results, and is reported by whatever reads them.
    let _ = unsafe { graph.replay() };
    results.clone()
}
