//! One OpenCL context with its three queues, safe to use from any thread.
//!
//! Handles are wrapped here because opencl3's own wrappers panic when a release fails.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use opencl3::command_queue::{create_command_queue, flush, release_command_queue};
use opencl3::context::context::{create_context, release_context, retain_context};
use opencl3::types::{cl_command_queue, cl_context, cl_event};
use parking_lot::{Mutex, MutexGuard};

use super::event::{Event, Watch};
use super::info::Info;
use super::slot::Slot;
use crate::Result;

/// What a raw OpenCL call returns.
pub(super) type Status<T> = std::result::Result<T, i32>;

/// One reference to an OpenCL object.
pub(super) struct Handle {
    raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Status<()>,
    process: u32,
}

// SAFETY: OpenCL objects may be used from any thread. The exception, setting a kernel's arguments,
// needs `&mut Kernel`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    ///
    /// `raw` is a reference that the caller gives up, and `release` is the call for its type.
    pub unsafe fn new(raw: *mut c_void, release: unsafe fn(*mut c_void) -> Status<()>) -> Self {
        Self { raw, release, process: std::process::id() }
    }

    pub fn raw(&self) -> *mut c_void {
        self.raw
    }

    /// After a fork the driver's threads are gone, and a call into it can hang.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: `new` took over this reference. If the release fails, it leaks.
            let _ = unsafe { (self.release)(self.raw) };
        }
    }
}

/// The in-order queues. On a discrete card all three run at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Upload,
    Compute,
    Download,
}

/// What every `clEnqueue` call takes.
pub(super) struct Order {
    pub queue: cl_command_queue,
    pub count: u32,
    pub after: *const cl_event,
}

pub(super) struct Driver {
    queues: [Handle; 3],
    pub watches: [Arc<Watch>; 3],
    pub context: Handle,
    pub info: Arc<Info>,
    /// Held around every enqueue, and every creation and release of a buffer. Intel's drivers from
    /// 21.44 to 23.17 search their table of mapped buffers without a lock of their own.
    lock: Mutex<()>,
}

impl Driver {
    pub fn open(info: Info) -> Result<Self> {
        if info.process != std::process::id() {
            return Err(info.forked());
        }
        let raw = create_context(&[info.device.id()], ptr::null(), None, ptr::null_mut())
            .map_err(|status| info.error("clCreateContext", status))?;
        // SAFETY: the call above gave us this reference.
        Self::with_queues(unsafe { Handle::new(raw, release_context) }, info)
    }

    /// # Safety
    ///
    /// `context` is valid and holds the device of `info`.
    pub unsafe fn adopt(context: cl_context, info: Info) -> Result<Self> {
        // SAFETY: the caller vouches for the context, and only the reference added here is released.
        let context = unsafe {
            retain_context(context).map_err(|status| info.error("clRetainContext", status))?;
            Handle::new(context, release_context)
        };
        Self::with_queues(context, info)
    }

    fn with_queues(context: Handle, info: Info) -> Result<Self> {
        // SAFETY: the device belongs to the context, and each new queue is ours.
        let queue = || unsafe {
            create_command_queue(context.raw(), info.device.id(), 0)
                .map(|raw| Handle::new(raw, release_command_queue))
                .map_err(|status| info.error("clCreateCommandQueue", status))
        };
        let queues = [queue()?, queue()?, queue()?];
        let info = Arc::new(info);
        let watches = [(); 3].map(|()| Watch::new(info.clone()));
        Ok(Self { queues, watches, context, info, lock: Mutex::new(()) })
    }

    pub fn set_deadline(&self, deadline: Duration) {
        self.watches.iter().for_each(|watch| *watch.deadline.lock() = deadline);
    }

    pub fn check<T>(&self, call: &str, status: Status<T>) -> Result<T> {
        status.map_err(|status| self.info.error(call, status))
    }

    pub fn check_process(&self) -> Result<()> {
        if self.context.is_inherited() { Err(self.info.forked()) } else { Ok(()) }
    }

    pub fn exclusive(&self) -> Result<MutexGuard<'_, ()>> {
        self.check_process()?;
        Ok(self.lock.lock())
    }

    /// Enqueues one command, after the commands on other lanes that touched its buffers, and
    /// records it on them so that the pool won't reuse them before it ends.
    pub fn submit(
        &self,
        lane: Lane,
        call: &'static str,
        [reads, writes]: [&[&Slot]; 2],
        enqueue: impl FnOnce(Order) -> Status<cl_event>,
    ) -> Result<Event> {
        self.check_process()?;
        let slots = || reads.iter().chain(writes);
        let writers = slots().filter_map(|slot| slot.writer());
        let causes = writers.map(Event::into_cause).collect::<Result<_>>()?;
        let _exclusive = self.lock.lock();
        let earlier: Vec<Event> = slots().flat_map(|slot| slot.events_before(lane)).collect();
        let raw: Vec<cl_event> = earlier.iter().map(Event::raw).collect();
        let queue = self.queues[lane as usize].raw();
        let after = if raw.is_empty() { ptr::null() } else { raw.as_ptr() };
        let event = self.check(call, enqueue(Order { queue, count: raw.len() as u32, after }))?;
        // Another queue, or the host, may wait for the event only once its queue is flushed. The
        // command can't be taken back, so a failure here is the event's.
        let flushed = flush(queue).or_else(|_| flush(queue));
        let watch = self.watches[lane as usize].clone();
        // SAFETY: the enqueue call gave us this reference.
        let event = unsafe { Event::new(event, call, watch, flushed, causes) };
        reads.iter().for_each(|slot| slot.record(lane, &event, false));
        writes.iter().for_each(|slot| slot.record(lane, &event, true));
        Ok(event)
    }
}
