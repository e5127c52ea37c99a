//! The GPU's buffers.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use cubecl::prelude::*;
use cubecl::server::Handle;

use crate::kernels::lock;

/// Some 32-bit values on the GPU.
#[derive(Clone)]
pub(super) struct Buffer {
    memory: Arc<Handle>,
    range: Range<usize>,
}

impl Buffer {
    pub fn new(memory: Handle, len: usize) -> Self {
        Self {
            memory: Arc::new(memory),
            range: 0..len,
        }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn part(&self, first: usize, len: usize) -> Self {
        assert!(first + len <= self.len());
        let start = self.range.start + first;
        Self {
            memory: self.memory.clone(),
            range: start..start + len,
        }
    }

    pub fn handle(&self) -> Handle {
        Handle::clone(&self.memory).offset_start(4 * self.range.start as u64)
    }

    /// Lets the buffer be taken again, but keeps the way to its memory.
    pub fn into_handle(self) -> Handle {
        self.handle()
    }

    pub fn arg(&self) -> BufferArg {
        // SAFETY: the range lies within the memory.
        unsafe { BufferArg::from_raw_parts(self.handle(), self.len()) }
    }
}

/// The leading channels of pixels that lie `pitch` values apart.
#[derive(Clone)]
pub(super) struct Pixels {
    pub values: Buffer,
    pub pitch: usize,
}

impl Pixels {
    /// The channels of a map from `first` on.
    pub fn of(map: &Buffer, pitch: usize, first: usize) -> Self {
        Self {
            values: map.part(first, map.len() - first),
            pitch,
        }
    }
}

/// The values in a vector: 4 if these buffers start, and these counts end, on a whole one, or else 1.
pub(super) fn width<'a>(buffers: impl IntoIterator<Item = &'a Buffer>, counts: &[usize]) -> usize {
    let starts = buffers.into_iter().map(|buffer| &buffer.range.start);
    if starts.chain(counts).all(|count| count % 4 == 0) {
        4
    } else {
        1
    }
}

/// A GPU, with the buffers that one network has taken on it.
pub(super) struct Gpu {
    pub client: Client,
    buffers: Mutex<Vec<Buffer>>,
    /// A recorded launch pins the whole allocation that it uses, so such buffers do not share one.
    is_recorded: bool,
}

impl Gpu {
    pub fn new(client: Client, is_recorded: bool) -> Self {
        Self {
            client,
            buffers: Mutex::default(),
            is_recorded,
        }
    }

    /// The first idle buffer that fits, with arbitrary contents. So a pass that is repeated gets the
    /// same buffers and allocates nothing, as recording requires.
    pub fn take(&self, len: usize) -> Buffer {
        let mut buffers = lock(&self.buffers);
        let fits = |buffer: &Buffer| {
            Arc::strong_count(&buffer.memory) == 1 && (len..=2 * len).contains(&buffer.len())
        };
        let at = buffers.iter().position(fits).unwrap_or_else(|| {
            let allocate = |()| self.client.empty(4 * len.max(1));
            let memory = if self.is_recorded {
                self.client.memory_dedicated_allocation((), allocate)
            } else {
                allocate(())
            };
            buffers.push(Buffer::new(memory, len));
            buffers.len() - 1
        });
        buffers[at].part(0, len)
    }

    pub fn processors(&self) -> usize {
        let hardware = &self.client.properties().hardware;
        hardware.num_streaming_multiprocessors.unwrap_or(1) as usize
    }
}
