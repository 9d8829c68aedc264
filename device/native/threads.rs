//! The host's worker threads, for the native engine and for large copies.

use std::cell::RefCell;
use std::num::NonZero;
use std::sync::LazyLock;

use bytemuck::Pod;
use num_complex::Complex32;
use parking_lot::Mutex;

/// Work below this, in rough multiply-adds, costs less than waking a thread.
const WORTH_A_THREAD: usize = 1 << 20;
/// One thread copies several times slower than a PCIe link carries, but a few fill the memory bus.
const COPY_THREADS: usize = 8;
const SMALLEST_COPY: usize = 512 << 10;
/// A copy this large has left a core's cache before anyone reads it.
pub const PAST_THE_CACHE: usize = 3 << 20;
const PARTS_PER_THREAD: usize = 4;

struct Workers {
    pool: rayon::ThreadPool,
    process: u32,
}

// A pool of our own, so that an application's rayon tasks never hold samples up.
static WORKERS: LazyLock<Option<Workers>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    // The calling thread works too.
    let helpers = NonZero::new(cores.min(16) - 1)?;
    let builder = rayon::ThreadPoolBuilder::new().num_threads(helpers.get());
    let pool = builder.thread_name(|index| format!("clradio-{index}")).build().ok()?;
    Some(Workers { pool, process: std::process::id() })
});

/// The workers, unless there is one core, or they could not start or were left behind by a fork.
fn workers() -> Option<&'static rayon::ThreadPool> {
    WORKERS
        .as_ref()
        .filter(|workers| workers.process == std::process::id())
        .map(|workers| &workers.pool)
}

/// The threads that share the native engine's work, the caller's included.
pub fn count() -> usize {
    workers().map_or(0, rayon::ThreadPool::current_num_threads) + 1
}

/// Whether there are enough cores for one thread to spin without slowing the others.
pub fn has_spare_cores() -> bool {
    count() >= 4
}

fn in_parts<T: Send>(
    output: &mut [T],
    unit: usize,
    threads: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let units = output.len().div_ceil(unit);
    let Some(pool) = (threads.min(units) > 1).then(workers).flatten() else {
        return work(0, output);
    };
    // A thread can take long to wake, so the caller starts at once, and each takes the next small part.
    let helpers = (threads.min(units) - 1).min(pool.current_num_threads());
    let length = units.div_ceil(PARTS_PER_THREAD * (helpers + 1)) * unit;
    let parts = Mutex::new(output.chunks_mut(length).zip((0..).step_by(length)));
    let take_parts =
        || std::iter::from_fn(|| parts.lock().next()).for_each(|(part, start)| work(start, part));
    pool.in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| take_parts()));
        take_parts();
    });
}

/// Calls `work` with parts of `output` and where each starts, on as many threads as pay. Parts start
/// at multiples of `unit`, and one value takes about `cost` multiply-adds.
pub fn split<T: Send>(
    output: &mut [T],
    unit: usize,
    cost: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    in_parts(output, unit, worthwhile(output.len(), cost), work);
}

/// The threads that pay for so many values, each of which takes about `cost` multiply-adds.
pub fn worthwhile(values: usize, cost: usize) -> usize {
    match values.saturating_mul(cost) / WORTH_A_THREAD {
        ..=1 => 1,
        threads => threads.min(count()),
    }
}

/// Copies, on several threads if that pays.
pub fn copy(source: &[u8], target: &mut [u8]) {
    let copy = if source.len() >= PAST_THE_CACHE { stream } else { <[u8]>::copy_from_slice };
    in_parts(target, 4096, copy_threads(source.len()), |start, part| {
        copy(part, &source[start..start + part.len()]);
    });
}

/// Copies with non-temporal stores, which don't read the target into the cache. The C library does
/// so too, but only for copies larger than one thread's part.
fn stream(target: &mut [u8], source: &[u8]) {
    let (head, rest) = target.split_at_mut(target.as_ptr().align_offset(64).min(source.len()));
    let ((body, tail), from) = (rest.as_chunks_mut::<64>(), source[head.len()..].as_chunks());
    head.copy_from_slice(&source[..head.len()]);
    tail.copy_from_slice(from.1);
    with_streaming_stores(|stores| {
        // SAFETY: each line is stored once, and `body` is not used again.
        body.iter_mut().zip(from.0).for_each(|(to, from)| unsafe { stores.store(to, *from) })
    });
}

/// Makes stores that bypass the cache, and waits for them when it is dropped.
pub struct StreamingStores(());

/// Calls `work`, and then waits until its streaming stores have reached memory.
#[inline(always)]
pub fn with_streaming_stores(work: impl FnOnce(&StreamingStores)) {
    work(&StreamingStores(()));
}

impl Drop for StreamingStores {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has this instruction.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

impl StreamingStores {
    /// `place` should be a whole cache line.
    ///
    /// # Safety
    ///
    /// Nothing reads, writes or frees `place` until [`with_streaming_stores`] has returned.
    #[inline(always)]
    pub unsafe fn store<T: Pod>(&self, place: &mut T, value: T) {
        #[cfg(target_arch = "x86_64")]
        if let Ok(parts) = bytemuck::try_cast_slice_mut(std::slice::from_mut(place)) {
            for (to, from) in parts.iter_mut().zip(bytemuck::bytes_of(&value).as_chunks::<16>().0) {
                // SAFETY: the place is aligned, and the caller leaves it alone until the fence.
                unsafe { std::arch::x86_64::_mm_stream_si128(to, bytemuck::cast(*from)) };
            }
            return;
        }
        *place = value;
    }
}

/// Starts to bring memory into the cache.
#[inline(always)]
pub fn prefetch(_bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for byte in _bytes.iter().step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has this instruction, and it changes nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast()) };
    }
}

/// Prefetches two slices in turn, a few cache lines at a time. A core can have only about twenty
/// requests outstanding, and stalls if it makes more.
#[derive(Default)]
pub struct Prefetcher<'a>(pub [&'a [u8]; 2]);

impl Prefetcher<'_> {
    /// Prefetches the next `lines` cache lines, or moves on to the second slice if fewer are left.
    #[inline(always)]
    pub fn fetch(&mut self, lines: usize) {
        match self.0[0].split_off(..64 * lines) {
            Some(bytes) => prefetch(bytes),
            None => self.0 = [self.0[1], &[]],
        }
    }
}

/// Calls `copy` for each job, on several threads if that pays. `bytes` is the jobs' total size. It
/// is for copies that are each too small to split.
pub fn copy_each<T: Send>(jobs: &mut [T], bytes: usize, copy: impl Fn(&mut T) + Sync) {
    let threads = if jobs.len() < COPY_THREADS { 1 } else { copy_threads(bytes) };
    in_parts(jobs, 1, threads, |_, part| part.iter_mut().for_each(&copy));
}

fn copy_threads(bytes: usize) -> usize {
    (bytes / SMALLEST_COPY).min(COPY_THREADS)
}

/// Calls `work` with this thread's scratch memory, whose contents are arbitrary. It starts on a
/// cache line, since a load across two lines takes twice as long.
pub fn with_scratch<R>(length: usize, work: impl FnOnce(&mut [Complex32]) -> R) -> R {
    const LONGEST_KEPT: usize = 1 << 24;
    thread_local!(static SCRATCH: RefCell<Vec<Vec<Complex32>>> = const { RefCell::new(Vec::new()) });
    let mut scratch = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
    scratch.resize(scratch.len().max(length + 8), Complex32::ZERO);
    let start = scratch.as_ptr().align_offset(64).min(8);
    let result = work(&mut scratch[start..][..length]);
    if scratch.len() <= LONGEST_KEPT {
        SCRATCH.with_borrow_mut(|spare| spare.push(scratch));
    }
    result
}
