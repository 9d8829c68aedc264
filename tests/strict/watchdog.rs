//! Windows and Linux's i915 reset a GPU whose kernel runs for too long.

use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl_sys::*;

use crate::{Raw, below, broken};

/// In milliseconds.
static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
    Some(std::env::var("STRICT_WATCHDOG").ok()?.parse().expect("a time is a number"))
});
static LONGEST: AtomicU64 = AtomicU64::new(0);

/// What a queue needs for it.
pub fn queue_properties() -> u64 {
    LIMIT.map_or(0, |_| CL_QUEUE_PROFILING_ENABLE)
}

/// Waits for a launch. The driver's clock leaves out the time in which it compiles the kernel.
pub unsafe fn time(launch: Raw) {
    let Some(limit) = *LIMIT else { return };
    below!(clWaitForEvents(1, &launch));
    let [start, end] = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(|name| {
        let mut time = 0_u64;
        below!(clGetEventProfilingInfo(launch, name, 8, (&raw mut time).cast(), null_mut()));
        time / 1_000_000
    });
    if end - start > LONGEST.fetch_max(end - start, Ordering::Relaxed) {
        eprintln!("the longest launch so far took {} ms", end - start);
    }
    if end - start > limit {
        broken("a launch would have reset the device");
    }
}
