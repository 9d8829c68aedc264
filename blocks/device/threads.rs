//! The host's worker threads, for the native engine and for large copies.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::LazyLock;

use num_complex::Complex32;
use rayon::prelude::*;

/// Work below this, in rough multiply-adds, costs less than waking a thread.
const WORTH_A_THREAD: usize = 1 << 20;
/// One thread copies several times slower than a PCIe link carries, but a few fill the memory bus.
const COPY_THREADS: usize = 8;
const SMALLEST_COPY: usize = 512 << 10;

struct Workers {
    pool: rayon::ThreadPool,
    process: u32,
}

// A pool of our own, so that an application's rayon tasks never hold samples up.
static WORKERS: LazyLock<Option<Workers>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(cores.min(16));
    let pool = builder.thread_name(|index| format!("clradio-{index}")).build().ok()?;
    Some(Workers { pool, process: std::process::id() })
});

/// The workers, unless they could not start or were left behind by a fork.
fn workers() -> Option<&'static rayon::ThreadPool> {
    WORKERS
        .as_ref()
        .filter(|workers| workers.process == std::process::id())
        .map(|workers| &workers.pool)
}

fn in_parts<T: Send>(
    output: &mut [T],
    unit: usize,
    parts: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let units = output.len().div_ceil(unit);
    match (parts.min(units) > 1).then(workers).flatten() {
        Some(pool) if pool.current_num_threads() > 1 => {
            let length = units.div_ceil(parts.min(pool.current_num_threads())) * unit;
            pool.install(|| {
                output
                    .par_chunks_mut(length)
                    .enumerate()
                    .for_each(|(index, part)| work(index * length, part));
            });
        }
        _ => work(0, output),
    }
}

/// Calls `work` with parts of `output` and where each starts, on as many threads as pay. Parts start
/// at multiples of `unit`, and one value takes about `cost` multiply-adds.
pub(crate) fn split<T: Send>(
    output: &mut [T],
    unit: usize,
    cost: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    in_parts(output, unit, output.len().saturating_mul(cost) / WORTH_A_THREAD, work);
}

/// Copies, on several threads if that pays.
pub fn copy(source: &[u8], target: &mut [u8]) {
    let parts = source.len() / SMALLEST_COPY;
    // On a small machine the other cores are busy making and using these samples.
    let spare =
        (parts > 1).then(workers).flatten().map_or(1, |pool| pool.current_num_threads() / 2);
    in_parts(target, 4096, parts.min(spare).min(COPY_THREADS), |start, part| {
        part.copy_from_slice(&source[start..start + part.len()]);
    });
}

/// Lends this thread's scratch memory, with any contents.
pub(crate) fn with_scratch<R>(length: usize, work: impl FnOnce(&mut [Complex32]) -> R) -> R {
    thread_local!(static SCRATCH: Cell<Vec<Complex32>> = const { Cell::new(Vec::new()) });
    let mut scratch = SCRATCH.take();
    if scratch.len() < length {
        scratch.resize(length, Complex32::ZERO);
    }
    let result = work(&mut scratch[..length]);
    SCRATCH.set(scratch);
    result
}
