//! Looks for CUDA before burn does, because burn panics on another thread where it is missing.

use cudarc::{driver, nvrtc};

pub(crate) fn find_cuda() -> Result<(), &'static str> {
    // SAFETY: these load NVIDIA's libraries, as burn is about to, and call nothing in them.
    let (driver, compiler) = unsafe {
        (
            driver::sys::is_culib_present(),
            nvrtc::sys::is_culib_present(),
        )
    };
    if !driver {
        return Err("no NVIDIA driver was found; install one, or use the device cpu");
    }
    if !driver::CudaContext::device_count().is_ok_and(|count| count > 0) {
        return Err("the NVIDIA driver sees no GPU; use the device cpu");
    }
    if !compiler {
        return Err(
            "libnvrtc was not found; install the CUDA toolkit and put its libraries on the library path",
        );
    }
    Ok(())
}
