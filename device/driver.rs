//! One OpenCL context with its queues, safe to use from any thread.

use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opencl3::command_queue::flush;
use opencl3::context::context::{create_context, release_context, retain_context};
use opencl3::types::{cl_command_queue, cl_context, cl_event};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockWriteGuard};

use super::event::Event;
use super::handle::{Handle, Status};
use super::info::{Info, Maker};
use super::os;
use super::queue::{Queue, QueueShared};
use super::slot::Slot;
use crate::Result;

/// A stream may be slow to check its commands. So after a queue has been idle this long, its next
/// user checks whether the last command failed and invalidated it.
const PAUSE: Duration = Duration::from_millis(1);

/// The four in-order queues. On a discrete card they run concurrently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum QueueKind {
    Upload,
    Compute,
    Download,
    /// Maps and unmaps. On Intel's integrated GPUs these calls block, with no deadline, until all
    /// earlier commands have ended. So they have their own queue, and are made only once the
    /// buffer's commands have ended.
    Map,
}

pub(super) const QUEUE_KINDS: usize = 4;

/// The queue and the event wait list, which every `clEnqueue` call takes.
pub(super) struct EnqueueArgs {
    pub queue: cl_command_queue,
    pub count: u32,
    pub after: *const cl_event,
}

/// The current queue of one kind, and its last command.
struct ActiveQueue {
    queue: Arc<Queue>,
    last: Option<(Event, Instant)>,
}

pub(super) struct Driver {
    /// Each is locked from an enqueue until the buffers have recorded its event, so that those
    /// records follow the queue's order.
    queues: [Mutex<ActiveQueue>; QUEUE_KINDS],
    pub shared: Arc<QueueShared>,
    pub context: Handle,
    pub info: Arc<Info>,
    /// Intel's drivers from 21.44 to 23.17 search their table of mapped buffers without a lock.
    /// Transfers hold this lock shared, and creations, maps and releases hold it exclusively.
    table: Option<RwLock<()>>,
}

impl Driver {
    pub fn open(info: Info) -> Result<Self> {
        if info.process != std::process::id() {
            return Err(info.forked());
        }
        let create = || create_context(&[info.device.id()], ptr::null(), None, ptr::null_mut());
        let raw =
            os::keeping_handlers(create).map_err(|status| info.error("clCreateContext", status))?;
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
        let info = Arc::new(info);
        let shared = QueueShared::new(info.clone());
        let active =
            || Ok(Mutex::new(ActiveQueue { queue: Queue::new(&context, &shared)?, last: None }));
        let queues = [active()?, active()?, active()?, active()?];
        let table = (info.maker == Some(Maker::Intel)).then(RwLock::default);
        Ok(Self { queues, shared, context, info, table })
    }

    pub fn set_deadline(&self, deadline: Duration) {
        *self.shared.deadline.lock() = deadline;
    }

    pub fn check<T>(&self, call: &str, status: Status<T>) -> Result<T> {
        status.map_err(|status| self.info.error(call, status))
    }

    pub fn check_process(&self) -> Result<()> {
        if self.context.is_inherited() { Err(self.info.forked()) } else { Ok(()) }
    }

    /// Waits for the kernels that have been launched.
    pub fn wait_for_kernels(&self) -> Result<()> {
        let last = self.queues[QueueKind::Compute as usize].lock().last.clone();
        last.map_or(Ok(()), |(event, _)| event.wait())
    }

    /// To be held while a buffer is made or released.
    pub fn exclusive(&self) -> Result<Option<RwLockWriteGuard<'_, ()>>> {
        self.check_process()?;
        Ok(self.table.as_ref().map(RwLock::write))
    }

    /// Enqueues a command after the earlier commands on its buffers, and records its event on those
    /// buffers so that the pool won't reuse them before it ends.
    pub fn submit(
        &self,
        kind: QueueKind,
        call: &'static str,
        [reads, writes]: [&[&Slot]; 2],
        enqueue: impl FnOnce(EnqueueArgs) -> Status<cl_event>,
    ) -> Result<Event> {
        self.check_process()?;
        let slots = || reads.iter().chain(writes).copied();
        let writers = slots().filter_map(Slot::writer);
        let dependencies: Vec<_> = writers.map(Event::into_dependency).collect::<Result<_>>()?;
        let (mut active, earlier) = self.lock_queue(kind, slots())?;
        dependencies.iter().try_for_each(Event::check)?;
        let raw: Vec<cl_event> = earlier.iter().map(Event::raw).collect();
        let queue = active.queue.handle.raw();
        let after = if raw.is_empty() { ptr::null() } else { raw.as_ptr() };
        let event = {
            let table = self.table.as_ref().filter(|_| kind != QueueKind::Compute);
            let _exclusive = table.filter(|_| kind == QueueKind::Map).map(RwLock::write);
            let _shared = table.filter(|_| kind != QueueKind::Map).map(RwLock::read);
            self.check(call, enqueue(EnqueueArgs { queue, count: raw.len() as u32, after }))?
        };
        // Another queue, or the host, may wait for the event only once its queue is flushed. The
        // command can't be taken back, so a failed flush is reported through the event.
        let flushed = flush(queue).or_else(|_| flush(queue));
        // SAFETY: the enqueue call gave us this reference.
        let event = unsafe { Event::new(event, call, active.queue.clone(), flushed, dependencies) };
        reads.iter().for_each(|slot| slot.record(kind, &event, false));
        writes.iter().for_each(|slot| slot.record(kind, &event, true));
        active.last = Some((event.clone(), Instant::now()));
        Ok(event)
    }

    /// Locks a valid queue, and returns the wait list for a command on these slots. Events that
    /// can't go on that list are waited for here, with no lock held.
    fn lock_queue<'a>(
        &self,
        kind: QueueKind,
        slots: impl Iterator<Item = &'a Slot> + Clone,
    ) -> Result<(MutexGuard<'_, ActiveQueue>, Vec<Event>)> {
        loop {
            let mut active = self.queues[kind as usize].lock();
            if let Some((last, _)) = active.last.take_if(|(_, then)| then.elapsed() > PAUSE) {
                // A failure is reported to the command's own stream.
                let _ = last.poll();
            }
            if active.queue.is_invalid() {
                *active =
                    ActiveQueue { queue: Queue::new(&self.context, &self.shared)?, last: None };
            }
            let (mut listed, mut first) = (Vec::new(), Vec::new());
            for (other, event) in slots.clone().flat_map(Slot::unfinished) {
                if kind == QueueKind::Map || event.generation() != active.queue.generation {
                    first.push(event);
                // Downloads only read, as does any command that follows one.
                } else if other != kind && other != QueueKind::Download {
                    listed.push(event);
                }
            }
            if first.is_empty() {
                return Ok((active, listed));
            }
            drop(active);
            first.iter().try_for_each(Event::end)?;
        }
    }
}
