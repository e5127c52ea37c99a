//! How many threads the library uses.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::Yield;

use crate::error::{Error, Result, ensure_some};

/// Runs `work` with every fit and prediction inside it on `threads` threads.
///
/// Outside such a call the library uses all cores. The same seed and thread count give the same
/// bits on the same machine.
///
/// ```
/// assert_eq!(sublearn::with_threads(3, rayon::current_num_threads)?, 3);
/// # Ok::<(), sublearn::Error>(())
/// ```
pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    ensure_some("threads", threads)?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|cause| Error::failed("starting threads", cause))?;
    Ok(pool.install(work))
}

/// Runs `work` on one of rayon's own threads, from which many short jobs are far cheaper to share.
pub(crate) fn on_worker<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

/// Runs `work`, which shares out many short jobs, while the other threads stay awake to take them.
///
/// rayon's threads sleep after some microseconds without a job, and waking one takes longer than
/// many of those jobs do.
pub(crate) fn attended<T>(work: impl FnOnce() -> T) -> T {
    /// How long a thread waits for a job before it may sleep after all.
    const PATIENCE: Duration = Duration::from_millis(1);
    let (running, caller) = (Arc::new(()), std::thread::current().id());
    for _ in 1..rayon::current_num_threads() {
        let running = Arc::downgrade(&running);
        rayon::spawn(move || {
            let mut last_job = Instant::now();
            while std::thread::current().id() != caller
                && running.strong_count() > 0
                && last_job.elapsed() < PATIENCE
            {
                match rayon::yield_now() {
                    Some(Yield::Executed) => last_job = Instant::now(),
                    _ => std::thread::yield_now(),
                }
            }
        });
    }
    work()
}
