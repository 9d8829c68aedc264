//! The thread that runs a region. It starts once the scheduler has called every member, and stops
//! with the first member that stops.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use clradio_device::native::threads;
use clradio_device::{Error, ErrorKind, Result};
use parking_lot::{Condvar, Mutex};

use super::assembly::Region;
use super::service::Serviced;
use super::step::Next;
use crate::abi::Listen;

/// The longest that the worker waits for the device, so that it can be stopped.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// How long a block's thread spins for a reader to consume more, and the longest that it services
/// its ports before it handles messages.
const AWAKE: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(2));

pub(super) struct Worker {
    region: Region,
    /// Whether each block's thread has made its first call. Until all have, no ring may fill, since
    /// the scheduler does not call a block whose output is full.
    called: Vec<AtomicBool>,
    not_called: AtomicUsize,
    running: AtomicUsize,
    /// Whether the scheduler is stopping its threads.
    halted: AtomicBool,
    ended: AtomicBool,
    notified: Mutex<bool>,
    wakeup: Condvar,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Worker {
    pub fn begin(region: Region) {
        let blocks = region.places.len();
        let worker = Arc::new(Self {
            region,
            called: (0..blocks).map(|_| false.into()).collect(),
            not_called: blocks.into(),
            running: blocks.into(),
            halted: false.into(),
            ended: false.into(),
            notified: Mutex::new(false),
            wakeup: Condvar::new(),
            thread: Mutex::new(None),
        });
        for (index, place) in worker.region.places.iter().enumerate() {
            let mut state = place.member.state.lock();
            (state.worker, state.record) =
                (Some((worker.clone(), index)), Some(worker.region.record.clone()));
        }
    }

    pub fn serve(self: &Arc<Self>, index: usize) -> (Listen, Duration) {
        if !self.called[index].swap(true, Ordering::SeqCst)
            && self.not_called.fetch_sub(1, Ordering::SeqCst) == 1
        {
            let (worker, mut handle) = (self.clone(), self.thread.lock());
            let thread = std::thread::Builder::new().name("clradio-region".into());
            match thread.spawn(move || worker.work()) {
                Ok(thread) => *handle = Some(thread),
                Err(error) => self.fail(
                    index,
                    Error::new(ErrorKind::Memory, format!("no thread can be started: {error}")),
                ),
            }
        }
        if self.ended.load(Ordering::SeqCst) {
            return (Listen::Ended, Duration::ZERO);
        }
        // A block that reported its end now would stay ended after `unlock()`.
        if self.halted.load(Ordering::SeqCst) {
            return (Listen::Outputs, Duration::ZERO);
        }
        guarded(|| self.service(index)).unwrap_or_else(|error| {
            self.fail(index, error);
            (Listen::Ended, Duration::ZERO)
        })
    }

    /// A reader empties a small ring faster than its writer can wake. So with a backlog and spare
    /// cores, the thread spins for as long as the reader keeps consuming.
    fn service(&self, index: usize) -> Result<(Listen, Duration)> {
        let (start, mut moved) = (Instant::now(), None);
        loop {
            let now = Instant::now();
            let Serviced { listen, poll, wake_worker, backed_up } =
                self.region.service(index, now)?;
            wake_worker.then(|| self.notify());
            let is_recent = |moved: Instant| threads::has_spare_cores() && now - moved < AWAKE.0;
            match backed_up {
                _ if now - start > AWAKE.1 => return Ok((listen, poll)),
                Some(true) => moved = Some(Instant::now()),
                Some(false) if moved.is_some_and(is_recent) => {
                    (0..64).for_each(|_| std::hint::spin_loop())
                }
                _ => return Ok((listen, poll)),
            }
        }
    }

    /// Called as each member stops. The last call runs the staged input and returns the nodes.
    pub fn leave(&self) {
        let is_last = self.running.fetch_sub(1, Ordering::SeqCst) == 1;
        self.halt(is_last);
        if !is_last {
            return;
        }
        if !self.ended.load(Ordering::SeqCst)
            && let Err(error) = guarded(|| self.region.pause())
        {
            self.fail(self.region.latest(), error);
        }
        self.region.return_nodes();
    }

    /// Tells the worker thread to stop, and with `wait` joins it.
    pub fn halt(&self, wait: bool) {
        self.halted.store(true, Ordering::SeqCst);
        self.notify();
        wait.then(|| self.thread.lock().take().map(JoinHandle::join));
    }

    /// Has the runner run the input that waits in it, although no more has come.
    pub fn resubmit(&self) {
        self.region.must_resubmit.store(true, Ordering::SeqCst);
        self.notify();
    }

    fn notify(&self) {
        *self.notified.lock() = true;
        self.wakeup.notify_one();
    }

    fn work(&self) {
        match guarded(|| self.take_steps()) {
            Ok(true) => self.end(),
            Ok(false) => {}
            Err(error) => self.fail(self.region.latest(), error),
        }
    }

    /// Runs the region. Returns `true` if its streams have ended, and `false` if it was stopped.
    fn take_steps(&self) -> Result<bool> {
        while !self.halted.load(Ordering::SeqCst) && !self.ended.load(Ordering::SeqCst) {
            *self.notified.lock() = false;
            match self.region.step(Instant::now())? {
                Next::End => return Ok(true),
                Next::Nothing => {}
                Next::Wait(Some(download), time) => {
                    let left = time.map(|time| time.saturating_duration_since(Instant::now()));
                    if !*self.notified.lock() {
                        download.wait_for(left.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT))?;
                    }
                }
                Next::Wait(None, time) => {
                    let (mut notified, quiet) =
                        (self.notified.lock(), |notified: &mut bool| !*notified);
                    // A halt may have come before `notified` was cleared.
                    match time {
                        _ if self.halted.load(Ordering::SeqCst) => {}
                        Some(time) => _ = self.wakeup.wait_while_until(&mut notified, quiet, time),
                        None => self.wakeup.wait_while(&mut notified, quiet),
                    }
                }
            }
        }
        Ok(false)
    }

    fn fail(&self, index: usize, error: Error) {
        // Only the first error is kept: other threads may hit the same fault, or its effects.
        if !self.ended.swap(true, Ordering::SeqCst) {
            self.region.places[index].member.fail(error);
        }
        self.region.exits.iter().for_each(|exit| exit.lock().close());
        self.end();
    }

    fn end(&self) {
        self.ended.store(true, Ordering::SeqCst);
        self.region.places.iter().for_each(|place| place.rings.wake());
    }
}

impl Region {
    /// The index of the block that ran last, which is blamed for an error.
    fn latest(&self) -> usize {
        let vertex = self.state.lock().runner.latest();
        self.places.iter().position(|place| place.vertex == vertex).unwrap_or(0)
    }
}

/// Turns a panic into an error, so that a bug in clradio ends the flowgraph and not the process.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let fault = |_| Err(Error::new(ErrorKind::Driver, "clradio met an internal error"));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(fault)
}
