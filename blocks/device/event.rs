//! Waiting for a command to end.
//!
//! `clWaitForEvents` has no deadline, and spins on NVIDIA's driver. Here the driver's callback
//! closes a channel, on which any number of threads can sleep.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_QUEUED, get_event_info, release_event,
    set_event_callback,
};
use opencl3::types::cl_event;

use super::driver::Handle;
use super::info::Info;
use crate::Result;

/// How long a command may take. CPU drivers compile a kernel during its first launch.
const DEADLINE: Duration = Duration::from_secs(120);
/// Some drivers call back late, or never for a failed command, so a sleeper also looks for itself,
/// at intervals that double between these two.
const FIRST_LOOK: Duration = Duration::from_micros(200);
const LAST_LOOK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Event(Arc<Inner>);

struct Inner {
    handle: Handle,
    call: &'static str,
    info: Arc<Info>,
    /// Microseconds slept for it. Unlike a clock, this stands still while the process is suspended.
    waited: AtomicU64,
    /// The last status known. It only falls: to zero on success, and below on failure.
    status: Arc<AtomicI32>,
    ended: OnceLock<Result<Receiver<()>>>,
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
    pub unsafe fn new(raw: cl_event, call: &'static str, info: Arc<Info>) -> Self {
        Self(Arc::new(Inner {
            // SAFETY: the caller's promise.
            handle: unsafe { Handle::new(raw, release_event) },
            call,
            info,
            waited: AtomicU64::new(0),
            status: Arc::new(AtomicI32::new(CL_QUEUED)),
            ended: OnceLock::new(),
        }))
    }

    pub fn raw(&self) -> cl_event {
        self.0.handle.raw()
    }

    /// Whether the command is known to have ended, well or badly, without asking the driver.
    pub fn has_ended(&self) -> bool {
        self.0.status.load(Ordering::Acquire) <= CL_COMPLETE
    }

    /// Whether the command has ended well. One that failed or is overdue is an error.
    pub fn is_done(&self) -> Result<bool> {
        let Inner { call, info, status, .. } = &*self.0;
        if !self.has_ended() {
            if self.0.handle.is_inherited() {
                return Err(info.forked());
            }
            let now = get_event_info(self.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS)
                .map_err(|status| info.error("clGetEventInfo", status))?;
            status.fetch_min(now.into(), Ordering::AcqRel);
        }
        match status.load(Ordering::Acquire) {
            CL_COMPLETE => Ok(true),
            failed @ ..CL_COMPLETE => Err(info.error(&format!("the command from {call}"), failed)),
            _ if Duration::from_micros(self.0.waited.load(Ordering::Relaxed)) < DEADLINE => {
                Ok(false)
            }
            _ => Err(info.fault(&format!("the command from {call} did not end in {DEADLINE:?}"))),
        }
    }

    /// Sleeps until the command is done, or for `limit`, and tells which.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        let start = Instant::now();
        let mut pause = FIRST_LOOK;
        while !self.is_done()? {
            let Some(left) = limit.checked_sub(start.elapsed()) else { return Ok(false) };
            let ended =
                self.0.ended.get_or_init(|| self.subscribe()).as_ref().map_err(Clone::clone)?;
            let sleep = pause.min(left);
            let _ = ended.recv_timeout(sleep);
            self.0.waited.fetch_add(sleep.as_micros() as u64, Ordering::Relaxed);
            pause = (pause * 2).min(LAST_LOOK);
        }
        Ok(true)
    }

    pub fn wait(&self) -> Result<()> {
        self.wait_for(Duration::MAX).map(drop)
    }

    fn subscribe(&self) -> Result<Receiver<()>> {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        let signal = Box::new(Signal { status: self.0.status.clone(), _closes_on_drop: sender });
        // After a failure the box leaks, since a faulty driver might call back all the same.
        set_event_callback(self.raw(), CL_COMPLETE, on_end, Box::into_raw(signal).cast())
            .map_err(|status| self.0.info.error("clSetEventCallback", status))?;
        Ok(receiver)
    }
}
