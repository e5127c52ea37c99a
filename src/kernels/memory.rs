//! Buffers that are reused from step to step, so that speed does not depend on the allocator.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

use super::lookahead::Lookahead;
use crate::error::{Error, Result};

/// The `f32` in a cache line, which is also the widest vector.
pub(crate) const LINE: usize = 16;

/// Aligned floats with arbitrary contents, on huge pages where the system offers them.
#[derive(Debug, Default)]
pub(crate) struct Buffer {
    pages: Option<MmapMut>,
    len: usize,
}

impl Buffer {
    fn capacity(&self) -> usize {
        self.pages.as_ref().map_or(0, |pages| pages.len() / 4)
    }

    /// The first `len` values. Growing discards the contents.
    pub fn resize(&mut self, len: usize) -> &mut [f32] {
        if len > self.capacity() {
            self.pages = None;
            let layout =
                std::alloc::Layout::array::<f32>(len).expect("a buffer fits the address space");
            let pages = MmapMut::map_anon(layout.size())
                .unwrap_or_else(|_| std::alloc::handle_alloc_error(layout));
            // Only a hint: a refusal costs a little speed.
            #[cfg(target_os = "linux")]
            let _ = pages.advise(memmap2::Advice::HugePage);
            self.pages = Some(pages);
        }
        self.len = len;
        self
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.pages
            .as_ref()
            .map_or(&[], |pages| bytemuck::cast_slice(&pages[..self.len * 4]))
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        self.pages.as_mut().map_or(&mut [], |pages| {
            bytemuck::cast_slice_mut(&mut pages[..self.len * 4])
        })
    }
}

/// What an operator may use while it works on one chunk.
#[derive(Debug, Default)]
pub(super) struct OperatorScratch {
    pub packed: Buffer,
    pub lookahead: Lookahead,
    pub input_tiles: Buffer,
    pub output_tiles: Buffer,
}

/// One thread's buffers. They hold a chunk of images, and so stay in its cache.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub input: Buffer,
    pub input_gradient: Buffer,
    pub output_gradient: Buffer,
    pub weight_gradient: Buffer,
    pub operator: OperatorScratch,
}

/// The memory that runs of networks share and hand on to the next step.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    buffers: Mutex<Vec<Buffer>>,
    scratch: Mutex<Vec<Scratch>>,
    gradients: Mutex<Vec<Vec<f32>>>,
    /// The lengths of the gradients that have been taken and not given back.
    lent: Mutex<Vec<usize>>,
}

/// Locks a mutex whose contents stay valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Workspace {
    /// The smallest free buffer that fits; among equals the latest, which is likeliest in cache.
    pub(super) fn take(&self, len: usize) -> Buffer {
        let mut free = lock(&self.buffers);
        let fitting = (0..free.len())
            .rev()
            .filter(|&at| free[at].capacity() >= len);
        let best = fitting.min_by_key(|&at| free[at].capacity());
        let mut buffer = best.map(|at| free.remove(at)).unwrap_or_default();
        buffer.resize(len);
        buffer
    }

    pub(super) fn give(&self, buffer: Buffer) {
        if buffer.capacity() > 0 {
            lock(&self.buffers).push(buffer);
        }
    }

    /// Lends one [`Scratch`] for each thread.
    pub(super) fn with_scratch<T>(&self, work: impl FnOnce(&mut [Scratch]) -> T) -> T {
        let mut scratch = std::mem::take(&mut *lock(&self.scratch));
        scratch.resize_with(rayon::current_num_threads(), Scratch::default);
        let result = work(&mut scratch);
        *lock(&self.scratch) = scratch;
        result
    }

    /// A vector for a network's gradient, with arbitrary contents.
    pub(super) fn take_gradient(&self, len: usize) -> Vec<f32> {
        lock(&self.lent).push(len);
        let mut free = lock(&self.gradients);
        let found = free.iter().rposition(|gradient| gradient.len() == len);
        found.map_or_else(|| vec![0.0; len], |at| free.remove(at))
    }

    /// Gradients that burn's own operations made come here too, and must not pile up.
    pub(super) fn give_gradient(&self, gradient: Vec<f32>) {
        let at = lock(&self.lent)
            .iter()
            .position(|&len| len == gradient.len());
        if let Some(at) = at {
            lock(&self.lent).swap_remove(at);
            lock(&self.gradients).push(gradient);
        }
    }
}

/// Zeros that no page backs yet, so that the threads that fill the table also share its page faults.
pub(crate) fn zeroed_table(rows: usize, columns: usize) -> Result<Vec<f32>> {
    let table: Vec<f32> = bytemuck::allocation::try_zeroed_vec(rows.saturating_mul(columns))
        .map_err(|()| {
            Error::failed(
                format_args!("making a table of {rows} × {columns}"),
                "there is not enough memory",
            )
        })?;
    #[cfg(target_os = "linux")]
    {
        #[repr(align(2097152))]
        struct HugePage(#[expect(dead_code)] [u8; 1 << 21]);
        // SAFETY: any bytes are a `HugePage`. The advice covers only the table and changes no value.
        unsafe {
            let pages = table.align_to::<HugePage>().1;
            libc::madvise(
                pages.as_ptr().cast_mut().cast(),
                size_of_val(pages),
                libc::MADV_HUGEPAGE,
            );
        }
    }
    Ok(table)
}
