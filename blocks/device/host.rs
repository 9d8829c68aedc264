//! Pool memory that the host writes or reads in place, so that samples need no further copy.

use std::ops::Range;
use std::ptr::NonNull;

use opencl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use opencl3::memory::{CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
use opencl3::types::CL_NON_BLOCKING;
use parking_lot::{Mutex, MutexGuard};

use super::buffer::unreachable_memory;
use super::driver::{Lane, Order};
use super::event::Event;
use super::pool::Lease;
use super::slot::{Placement, Slot};
use super::{Buffer, Chunk, Device, Transfer};
use crate::Result;

/// Memory to be filled once and then sent to its device.
pub struct HostBuffer {
    device: Device,
    /// The device's buffer itself, mapped, or else staging for one.
    lease: Lease,
    bytes: usize,
}

impl HostBuffer {
    /// Leases `bytes`, at least one, with any contents.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let placement = if device.stages() { Placement::Staging } else { device.placement() };
        let mut lease = device.context.pool.lease(placement, bytes)?;
        if placement == Placement::Shared {
            let old = device.context.opencl()?.info.is_before_1_2();
            let flags = if old { CL_MAP_WRITE } else { CL_MAP_WRITE_INVALIDATE_REGION };
            lease.map(Lane::Upload, flags, 0, bytes)?.wait()?;
        }
        lease.host_mut().get(..bytes).ok_or_else(unreachable_memory)?;
        Ok(Self { device: device.clone(), lease, bytes })
    }

    /// The memory, aligned for any sample.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let bytes = self.bytes;
        self.lease.host_mut().get_mut(..bytes).unwrap_or_default()
    }

    /// Starts the first `bytes`, at least one, on their way, and counts them as samples.
    pub(crate) fn upload(self, bytes: usize) -> Result<Chunk> {
        self.device.context.pool.statistics.lock().uploaded_bytes += bytes as u64;
        self.send(bytes)
    }

    pub(super) fn send(mut self, bytes: usize) -> Result<Chunk> {
        assert!(bytes <= self.bytes, "what is sent lies within its buffer");
        if self.lease.placement == Placement::Staging {
            return Ok(self.device.write_from(&self.lease, 0..bytes)?.0);
        }
        self.lease.unmap(Lane::Upload)?;
        Ok(Buffer::new(self.lease, bytes).freeze())
    }
}

/// Memory that stays with the host, and that a discrete card reads and writes directly.
pub struct Pinned {
    device: Device,
    lease: Lease,
    memory: NonNull<[u8]>,
    /// Held while transfers are in flight, so that no two threads' can overlap.
    busy: Mutex<()>,
}

// SAFETY: the memory belongs to the lease, and safe code reaches it only through `&mut self`.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

/// The right to transfer to or from part of a [`Pinned`]. Its drop waits for the transfers.
pub(crate) struct Loan<'a> {
    pinned: &'a Pinned,
    /// What is left of the part.
    range: Range<usize>,
    last: Option<Event>,
    _busy: MutexGuard<'a, ()>,
}

impl Pinned {
    /// Leases `bytes` of zeros.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let placement = if device.stages() { Placement::Staging } else { Placement::Host };
        let mut lease = device.context.pool.lease(placement, bytes)?;
        let memory = lease.host_mut().get_mut(..bytes).ok_or_else(unreachable_memory)?;
        memory.fill(0);
        Ok(Self {
            device: device.clone(),
            memory: NonNull::from(memory),
            lease,
            busy: Mutex::new(()),
        })
    }

    /// The memory, which lasts as long as `self` does.
    pub fn memory(&self) -> NonNull<[u8]> {
        self.memory
    }

    /// The memory, for its owner.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: no loan, and so no transfer, outlives a borrow of `self`.
        unsafe { self.memory.as_mut() }
    }

    /// `None` unless `part` lies in this memory, and `device` can transfer it directly now.
    pub(crate) fn lend(&self, part: &[u8], device: &Device) -> Option<Loan<'_>> {
        let start = part.as_ptr().addr().checked_sub(self.memory.addr().get())?;
        let direct =
            self.device.stages() && device.stages() && self.device.shares_memory_with(device);
        let busy =
            self.busy.try_lock().filter(|_| direct && start + part.len() <= self.memory.len())?;
        Some(Loan { pinned: self, range: start..start + part.len(), last: None, _busy: busy })
    }
}

impl Loan<'_> {
    fn next(&mut self, bytes: usize) -> Range<usize> {
        assert!(bytes <= self.range.len(), "a transfer lies within its loan");
        self.range.start += bytes;
        self.range.start - bytes..self.range.start
    }

    /// Starts the next `bytes` on their way to the device.
    pub fn upload(&mut self, bytes: usize) -> Result<Chunk> {
        let (range, device) = (self.next(bytes), &self.pinned.device);
        let (chunk, event) = device.write_from(&self.pinned.lease, range)?;
        self.last = Some(event);
        device.context.pool.statistics.lock().uploaded_bytes += bytes as u64;
        Ok(chunk)
    }

    /// Starts a chunk on its way into the next bytes.
    pub fn download(&mut self, chunk: &Chunk) -> Result<()> {
        let (start, device) = (self.next(chunk.bytes()).start, &self.pinned.device);
        // SAFETY: the range lies in the memory, which the loan's holder leaves alone until its end.
        let target = unsafe { self.pinned.memory.cast::<u8>().add(start) };
        // SAFETY: as above.
        self.last = Some(unsafe { device.read_into(chunk, &self.pinned.lease, target.as_ptr()) }?);
        device.context.pool.statistics.lock().downloaded_bytes += chunk.bytes() as u64;
        Ok(())
    }

    /// Waits for the transfers.
    pub fn end(mut self) -> Result<()> {
        self.last.take().map_or(Ok(()), |event| event.wait())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // Only after another error, which is the one to report.
        let _ = self.last.take().map(|event| event.wait());
    }
}

impl Device {
    fn stages(&self) -> bool {
        self.context.driver.is_some() && self.transfer == Transfer::Staged
    }

    fn write_from(&self, staging: &Slot, range: Range<usize>) -> Result<(Chunk, Event)> {
        let (buffer, bytes) = (self.lease(range.len())?, range.len());
        let source = staging.host().get(range).ok_or_else(unreachable_memory)?.as_ptr().cast();
        let (raw, slots) = (buffer.lease.raw(), [&*buffer.lease, staging]);
        // SAFETY: the source is pool memory, which is kept from others until this command has ended.
        let write = |order: Order| unsafe {
            enqueue_write_buffer(
                order.queue,
                raw,
                CL_NON_BLOCKING,
                0,
                bytes,
                source,
                order.count,
                order.after,
            )
        };
        let event =
            self.context.opencl()?.submit(Lane::Upload, "clEnqueueWriteBuffer", &slots, write)?;
        Ok((buffer.freeze(), event))
    }

    /// # Safety
    ///
    /// `target` has room for the chunk within `staging`, and nobody uses it before the event ends.
    pub(super) unsafe fn read_into(
        &self,
        chunk: &Chunk,
        staging: &Slot,
        target: *mut u8,
    ) -> Result<Event> {
        let (raw, offset, bytes) = (chunk.lease.raw(), chunk.range.start, chunk.bytes());
        // SAFETY: the caller's promise.
        let read = |order: Order| unsafe {
            enqueue_read_buffer(
                order.queue,
                raw,
                CL_NON_BLOCKING,
                offset,
                bytes,
                target.cast(),
                order.count,
                order.after,
            )
        };
        self.context.opencl()?.submit(
            Lane::Download,
            "clEnqueueReadBuffer",
            &[&chunk.lease, staging],
            read,
        )
    }
}
