//! Moving bytes to, from and within a device.
//!
//! The caller's memory is only ever read or written by a copy on the CPU. Intel's driver aborts the
//! process when two transfers cover overlapping pages, as two readers of one ring do.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use opencl3::command_queue::{enqueue_copy_buffer, enqueue_read_buffer, enqueue_write_buffer};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
use opencl3::types::CL_NON_BLOCKING;

use super::buffer::unreachable_memory;
use super::driver::Lane;
use super::event::Event;
use super::pool::Lease;
use super::slot::{Placement, Slot};
use super::{Chunk, Device, Target, threads};
use crate::Result;

impl Device {
    /// Copies samples to the device, without waiting for them to arrive.
    pub(crate) fn upload(&self, samples: &[u8]) -> Result<Chunk> {
        let chunk = self.table(samples)?;
        self.context.pool.statistics.lock().uploaded_bytes += samples.len() as u64;
        Ok(chunk)
    }

    /// Copies taps, a window or the like to the device.
    pub(crate) fn table<T: Pod>(&self, values: &[T]) -> Result<Chunk> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.produce(bytes.len(), |memory| threads::copy(bytes, memory))
    }

    pub(crate) fn zeros(&self, bytes: usize) -> Result<Chunk> {
        self.produce(bytes, |memory| memory.fill(0))
    }

    /// Makes a chunk of what `fill` writes into pool memory.
    fn produce(&self, bytes: usize, fill: impl FnOnce(&mut [u8])) -> Result<Chunk> {
        let fill_in = |slot: &mut Slot| {
            slot.host_mut().get_mut(..bytes).map(fill).ok_or_else(unreachable_memory)
        };
        let mut buffer = self.lease(bytes)?;
        let slot = &mut *buffer.lease;
        match &self.context.driver {
            _ if bytes == 0 => {}
            None => fill_in(slot)?,
            Some(driver) if slot.placement == Placement::Shared => {
                let old = driver.info.is_before_1_2();
                let flags = if old { CL_MAP_WRITE } else { CL_MAP_WRITE_INVALIDATE_REGION };
                slot.map(Lane::Upload, flags, 0, bytes)?.wait()?;
                fill_in(slot)?;
                slot.unmap(Lane::Upload)?;
            }
            Some(driver) => {
                let mut staging = self.context.pool.lease(Placement::Staging, bytes)?;
                fill_in(&mut staging)?;
                let (raw, source) = (slot.raw(), staging.host().as_ptr().cast());
                driver.submit(
                    Lane::Upload,
                    "clEnqueueWriteBuffer",
                    &[slot, &staging],
                    // SAFETY: the source is `bytes` of pool memory, which the pool keeps from
                    // everyone until this command has ended.
                    |order| unsafe {
                        let queue = order.queue;
                        enqueue_write_buffer(
                            queue,
                            raw,
                            CL_NON_BLOCKING,
                            0,
                            bytes,
                            source,
                            order.count,
                            order.after,
                        )
                    },
                )?;
            }
        }
        Ok(buffer.freeze())
    }

    /// Copies within the device.
    pub(crate) fn copy(&self, source: &Chunk, mut target: Target<'_>) -> Result<()> {
        assert_eq!(source.bytes(), target.range.len(), "a copy keeps its size");
        match &self.context.driver {
            _ if source.bytes() == 0 => {}
            None => threads::copy(source.host()?, target.host()?),
            Some(driver) => {
                let (from, to): (&Slot, &Slot) = (&source.lease, target.lease);
                let (start, end, bytes) = (source.range.start, target.range.start, source.bytes());
                driver.submit(
                    Lane::Compute,
                    "clEnqueueCopyBuffer",
                    &[from, to],
                    // SAFETY: both are pool buffers, and the driver checks the ranges.
                    |order| unsafe {
                        let queue = order.queue;
                        enqueue_copy_buffer(
                            queue,
                            from.raw(),
                            to.raw(),
                            start,
                            end,
                            bytes,
                            order.count,
                            order.after,
                        )
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Starts to bring samples, at least one, to the host.
    pub(crate) fn download(&self, chunk: Chunk) -> Result<Download> {
        let download = self.fetch(chunk)?;
        self.context.pool.statistics.lock().downloaded_bytes += download.bytes() as u64;
        Ok(download)
    }

    pub(super) fn fetch(&self, chunk: Chunk) -> Result<Download> {
        match chunk.lease.placement {
            Placement::Host => {
                Ok(Download { lease: chunk.lease, range: chunk.range, arrival: None })
            }
            Placement::Shared => self.download_mapped(chunk),
            Placement::Device | Placement::Staging => self.download_staged(&chunk),
        }
    }

    fn download_mapped(&self, chunk: Chunk) -> Result<Download> {
        let bytes = chunk.bytes();
        let (mut lease, offset) = match Arc::try_unwrap(chunk.lease) {
            Ok(lease) => (lease, chunk.range.start),
            // Another reader's kernel may still want the buffer, and must not find it mapped.
            Err(lease) => {
                let mut own = self.context.pool.lease(Placement::Shared, bytes)?;
                self.copy(
                    &Chunk { lease, range: chunk.range },
                    Target { lease: &mut own, range: 0..bytes },
                )?;
                (own, 0)
            }
        };
        let arrival = lease.map(Lane::Download, CL_MAP_READ, offset, bytes)?;
        Ok(Download { lease: Arc::new(lease), range: 0..bytes, arrival: Some(arrival) })
    }

    fn download_staged(&self, chunk: &Chunk) -> Result<Download> {
        let (raw, offset, bytes) = (chunk.lease.raw(), chunk.range.start, chunk.bytes());
        let mut staging = self.context.pool.lease(Placement::Staging, bytes)?;
        let target =
            staging.host_mut().get_mut(..bytes).ok_or_else(unreachable_memory)?.as_mut_ptr().cast();
        let slots: [&Slot; 2] = [&chunk.lease, &staging];
        // SAFETY: the target is `bytes` of pool memory, which nobody reads before the command ends.
        let arrival = self.context.opencl()?.submit(
            Lane::Download,
            "clEnqueueReadBuffer",
            &slots,
            |order| unsafe {
                enqueue_read_buffer(
                    order.queue,
                    raw,
                    CL_NON_BLOCKING,
                    offset,
                    bytes,
                    target,
                    order.count,
                    order.after,
                )
            },
        )?;
        Ok(Download { lease: Arc::new(staging), range: 0..bytes, arrival: Some(arrival) })
    }
}

/// Bytes on their way to the host.
pub(crate) struct Download {
    lease: Arc<Lease>,
    range: Range<usize>,
    arrival: Option<Event>,
}

impl Download {
    pub fn bytes(&self) -> usize {
        self.range.len()
    }

    pub fn slice(&self, offset: usize, bytes: usize) -> Self {
        let start = self.range.start + offset;
        Self {
            lease: self.lease.clone(),
            range: start..start + bytes,
            arrival: self.arrival.clone(),
        }
    }

    pub fn has_arrived(&self) -> Result<bool> {
        self.arrival.as_ref().map_or(Ok(true), Event::is_done)
    }

    /// Sleeps until the bytes have arrived, or for `limit`, and tells which.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        self.arrival.as_ref().map_or(Ok(true), |arrival| arrival.wait_for(limit))
    }

    /// Waits for the bytes.
    pub fn wait(&self) -> Result<&[u8]> {
        self.wait_for(Duration::MAX)?;
        self.lease.host().get(self.range.clone()).ok_or_else(unreachable_memory)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some(lease) =
            Arc::get_mut(&mut self.lease).filter(|lease| lease.placement == Placement::Shared)
        {
            // If this fails the slot stays mapped, and the pool discards it.
            let _ = lease.unmap(Lane::Download);
        }
    }
}
