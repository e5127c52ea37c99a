//! How many threads the library uses.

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
