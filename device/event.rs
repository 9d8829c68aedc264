//! Waiting for a command to end.
//!
//! `clWaitForEvents` has no deadline, and spins on NVIDIA's driver. Here the driver's callback
//! closes a channel, on which any number of threads can sleep. Where a callback would make the
//! driver spin, the waiting thread only polls, and sleeps in between.
//!
//! A driver may go on after a failed command as if nothing had happened. So an event tracks its
//! dependencies, the commands that wrote its inputs, and succeeds only if they have.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_QUEUED, get_event_info, release_event,
    set_event_callback,
};
use opencl3::types::cl_event;
use parking_lot::Mutex;

use super::handle::{Handle, Status};
use super::queue::{Queue, QueueShared};
use crate::Result;

/// The deadline for commands queued behind an overdue one, until the queue moves again.
const STALLED_DEADLINE: Duration = Duration::from_secs(1);
/// Some drivers call back late, or never for a failed command. So a waiting thread also polls, at
/// intervals within these two limits.
const SHORTEST_POLL: Duration = Duration::from_micros(80);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// The lower limit where there is no callback. Each poll wakes a thread.
const SHORTEST_ONLY_POLL: Duration = Duration::from_micros(250);
/// Dependencies are checked and dropped recursively, so a longer chain is first waited for.
const LONGEST_CHAIN: usize = 256;

thread_local! {
    /// About how long the command took for which this thread last slept.
    static LAST_WAIT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The time until the next poll. A stream's waits are much alike, so the polls are few at first,
/// and close together around the time at which the `last` one ended.
fn poll_interval(waited: Duration, last: Duration, shortest: Duration) -> Duration {
    let longest = waited / if waited < last / 2 { 2 } else { 4 };
    let interval = (waited.abs_diff(last) / 2).clamp(waited / 32, longest);
    interval.clamp(shortest, LONGEST_POLL)
}

/// How long a thread sleeps before its next poll, or `None` if it polls at once. It spins for `busy`
/// at the start of a wait. If the `last` wait was so short that one sleep would add a tenth to it,
/// the thread also spins for that long around the time at which that wait ended.
fn next_sleep(
    waited: Duration,
    last: Duration,
    busy: Duration,
    shortest: Duration,
) -> Option<Duration> {
    let spins_again = (last < 10 * busy).then(|| last.saturating_sub(busy / 2));
    match spins_again {
        _ if waited < busy => None,
        Some(from) if waited < from => {
            Some(poll_interval(waited, last, shortest).min(from - waited))
        }
        Some(from) if waited < from + busy => None,
        _ => Some(poll_interval(waited, last, shortest)),
    }
}

#[derive(Clone)]
pub(super) struct Event(Arc<Inner>);

struct Inner {
    handle: Handle,
    call: &'static str,
    queue: Arc<Queue>,
    /// Without a flush, the command may or may not run.
    flushed: Status<()>,
    /// Emptied once all are known to have succeeded.
    dependencies: Mutex<Vec<Event>>,
    /// The length of the longest chain of dependencies that is not known to have succeeded.
    chain: AtomicUsize,
    /// Microseconds spent waiting. Unlike a clock, this stands still while the process is
    /// suspended.
    waited: AtomicU64,
    /// The last status known. It only falls: to zero on success, and below on failure.
    status: Arc<AtomicI32>,
    ended: OnceLock<Receiver<()>>,
}

struct Signal {
    status: Arc<AtomicI32>,
    _closes_on_drop: Sender<()>,
}

extern "C" fn on_end(_event: cl_event, status: i32, signal: *mut c_void) {
    // SAFETY: `subscribe` gave the driver this box, and the driver calls back once.
    let signal = unsafe { Box::from_raw(signal.cast::<Signal>()) };
    signal.status.fetch_min(status.min(CL_COMPLETE), Ordering::AcqRel);
}

impl Event {
    /// # Safety
    ///
    /// `raw` is a reference to an event, which the caller gives up.
    pub unsafe fn new(
        raw: cl_event,
        call: &'static str,
        queue: Arc<Queue>,
        flushed: Status<()>,
        dependencies: Vec<Self>,
    ) -> Self {
        let chain =
            dependencies.iter().map(|dependency| dependency.0.chain.load(Ordering::Relaxed)).max();
        Self(Arc::new(Inner {
            // SAFETY: the caller's promise.
            handle: unsafe { Handle::new(raw, release_event) },
            call,
            queue,
            flushed,
            dependencies: Mutex::new(dependencies),
            chain: AtomicUsize::new(chain.unwrap_or(0) + 1),
            waited: AtomicU64::new(0),
            status: Arc::new(AtomicI32::new(CL_QUEUED)),
            ended: OnceLock::new(),
        }))
    }

    pub fn raw(&self) -> cl_event {
        self.0.handle.raw()
    }

    /// The generation of the event's queue.
    pub fn generation(&self) -> u64 {
        self.0.queue.generation
    }

    /// Whether the command is known to have completed or failed. The driver is not asked.
    pub fn has_ended(&self) -> bool {
        self.0.known_status() <= CL_COMPLETE
    }

    /// An error if the command is known to have failed. The driver is not asked.
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// Asks the driver for the command's status. An error if the command has failed.
    pub fn poll(&self) -> Result<()> {
        self.0.poll()
    }

    /// Prepares the event to be a dependency, by waiting for it if its own chain is too long.
    pub fn into_dependency(self) -> Result<Self> {
        if self.0.chain.load(Ordering::Relaxed) >= LONGEST_CHAIN {
            self.wait()?;
        }
        Ok(self)
    }

    /// Whether the command and its dependencies have succeeded. A failed or overdue one is an
    /// error.
    pub fn is_done(&self) -> Result<bool> {
        Ok(self.unfinished()?.is_none())
    }

    /// Sleeps until the command is done, but at most for `limit`. Returns whether it is done.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        let (start, mut last) = (Instant::now(), LAST_WAIT.get());
        let (expected, mut is_new) = (last, None);
        while let Some(Self(unfinished)) = self.unfinished()? {
            let Some(left) = limit.checked_sub(start.elapsed()) else { return Ok(false) };
            let info = &unfinished.queue.shared.info;
            let (only_polls, waited) = (info.spins_for_callbacks(), start.elapsed());
            let shortest = if only_polls { SHORTEST_ONLY_POLL } else { SHORTEST_POLL };
            // A command that has been slept for in an earlier wait gets no spinning.
            let is_new = *is_new.get_or_insert(unfinished.waited.load(Ordering::Relaxed) == 0);
            let busy = info.busy_wait() * u32::from(is_new);
            let Some(sleep) = next_sleep(waited, expected, busy, shortest) else {
                last = if waited < busy { last } else { waited };
                std::thread::yield_now();
                continue;
            };
            let sleep = sleep.min(left);
            last = waited + sleep / 2;
            if only_polls {
                std::thread::sleep(sleep);
            } else {
                let _ = unfinished.ended.get_or_init(|| unfinished.subscribe()).recv_timeout(sleep);
            }
            unfinished.waited.fetch_add(sleep.as_micros() as u64, Ordering::Relaxed);
        }
        LAST_WAIT.set(last);
        Ok(true)
    }

    pub fn wait(&self) -> Result<()> {
        self.wait_for(Duration::MAX).map(drop)
    }

    /// Waits for the command to end. A failure of the command itself is no error here.
    pub fn end(&self) -> Result<()> {
        self.wait().or_else(|error| if self.has_ended() { Ok(()) } else { Err(error) })
    }

    /// Like [`Self::end`], with one retry. Returns whether the command is known to have ended.
    pub fn confirm_end(&self) -> bool {
        // The first error may have come from the status query, not from the command.
        (0..2).any(|_| self.end().is_ok())
    }

    /// This event or one of its dependencies, if any has not ended.
    fn unfinished(&self) -> Result<Option<Self>> {
        if !self.0.has_succeeded()? {
            return Ok(Some(self.clone()));
        }
        let dependencies = self.0.dependencies.lock().clone();
        for dependency in &dependencies {
            if let Some(unfinished) = dependency.unfinished()? {
                return Ok(Some(unfinished));
            }
        }
        self.0.dependencies.lock().clear();
        self.0.chain.store(0, Ordering::Relaxed);
        Ok(None)
    }
}

impl Inner {
    fn known_status(&self) -> i32 {
        let status = self.status.load(Ordering::Acquire);
        if status < CL_COMPLETE {
            self.queue.invalidate();
        }
        status
    }

    fn check(&self) -> Result<()> {
        match self.known_status() {
            failed @ ..CL_COMPLETE => Err(self
                .queue
                .shared
                .info
                .error(&format!("the command from {}", self.call), failed)),
            _ => Ok(()),
        }
    }

    fn poll(&self) -> Result<()> {
        let info = &self.queue.shared.info;
        self.flushed.map_err(|status| info.error("clFlush", status))?;
        if self.known_status() > CL_COMPLETE {
            if self.handle.is_inherited() {
                return Err(info.forked());
            }
            let now = get_event_info(self.handle.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS)
                .map_err(|status| info.error("clGetEventInfo", status))?;
            self.status.fetch_min(now.into(), Ordering::AcqRel);
        }
        self.check()
    }

    fn has_succeeded(&self) -> Result<bool> {
        let (call, stalled) = (self.call, &self.queue.stalled);
        let QueueShared { info, deadline, .. } = &*self.queue.shared;
        self.poll()?;
        match self.known_status() {
            CL_COMPLETE => {
                stalled.fetch_and(self.chain.load(Ordering::Relaxed) == 0, Ordering::Relaxed);
                Ok(true)
            }
            ..CL_COMPLETE => self.check().map(|()| false),
            _ => {
                let waited = Duration::from_micros(self.waited.load(Ordering::Relaxed));
                let deadline = *deadline.lock();
                if waited < deadline
                    && (waited < STALLED_DEADLINE || !stalled.load(Ordering::Relaxed))
                {
                    return Ok(false);
                }
                // An event stays overdue, but marks its queue as stalled only the first time.
                let first = self.waited.swap(u64::MAX / 2, Ordering::Relaxed) < u64::MAX / 2;
                stalled.fetch_or(first, Ordering::Relaxed);
                Err(info.fault(&format!(
                    "the queue passed its deadline of {deadline:?} before the command from {call} ended"
                )))
            }
        }
    }

    fn subscribe(&self) -> Receiver<()> {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        let signal = Box::new(Signal { status: self.status.clone(), _closes_on_drop: sender });
        // If this fails, waiting threads just poll. The box then leaks, since a faulty driver might
        // call back all the same.
        let _ = set_event_callback(
            self.handle.raw(),
            CL_COMPLETE,
            on_end,
            Box::into_raw(signal).cast(),
        );
        receiver
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When a wait for a command ends, the time to expect next, and the polls.
    fn wait(command: Duration, last: Duration) -> (Duration, Duration, usize) {
        let (mut waited, mut sleep, mut polls) = (Duration::ZERO, Duration::ZERO, 0);
        while waited < command {
            sleep = poll_interval(waited, last, SHORTEST_ONLY_POLL);
            (waited, polls) = (waited + sleep, polls + 1);
        }
        (waited, waited - sleep / 2, polls)
    }

    #[test]
    fn polls_find_the_end_of_a_repeated_command_soon_and_are_few() {
        for command in (8..200).map(Duration::from_millis) {
            let (first, mut last, plain) = wait(command, Duration::ZERO);
            assert!(first <= command * 5 / 4);
            last = wait(command, last).1;
            let (third, _, polls) = wait(command, last);
            assert!(third <= command * 26 / 25 && polls <= plain + 1, "{command:?}: {third:?}");
        }
    }

    #[test]
    fn a_wait_spins_at_its_start_and_around_the_end_of_a_short_command_only() {
        let (micros, busy) = (Duration::from_micros, Duration::from_micros(250));
        let sleep = |waited, last| next_sleep(micros(waited), micros(last), busy, busy);
        for last in (0..6000).step_by(50) {
            let spins = (0..20_000).filter(|waited| sleep(*waited, last).is_none()).count();
            assert!(sleep(0, last).is_none() && spins <= if last < 2500 { 500 } else { 250 });
            assert_eq!(sleep(last, last).is_none(), last < 2500, "{last}");
        }
        assert_eq!(sleep(800, 1000), Some(micros(75)), "a sleep ends where the spinning starts");
        let never = |waited| next_sleep(micros(waited), micros(1000), Duration::ZERO, busy);
        assert!((0..3000).all(|waited| never(waited).is_some()));
    }
}
