//! Moving bytes to, from and within a device.
//!
//! The caller's memory is only ever read or written by a copy on the CPU. Intel's driver aborts the
//! process when two transfers cover overlapping pages, as two readers of one ring do.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use opencl3::command_queue::enqueue_copy_buffer;
use opencl3::memory::CL_MAP_READ;
use sha2::{Digest, Sha256};

use super::buffer::unreachable_memory;
use super::driver::QueueKind;
use super::event::Event;
use super::pool::{Lease, Table};
use super::slot::{Placement, Slot};
use super::{Buffer, Chunk, Device, HostBuffer, MIB, Target, merge};
use crate::Result;
use crate::native::threads;

/// The largest table that siblings share. A block with a larger one is worth a launch of its own.
const LARGEST_SHARED: usize = MIB;
/// The largest table that is copied for each merged launch whose siblings have different ones.
const LARGEST_PACKED: usize = 32 << 10;

#[doc(hidden)]
impl Device {
    /// Copies samples to the device, without waiting for them to arrive.
    pub fn upload(&self, samples: &[u8]) -> Result<Chunk> {
        let chunk = self.unshared_table(samples)?;
        self.context.pool.statistics.lock().uploaded_bytes += samples.len() as u64;
        Ok(chunk)
    }

    /// Copies taps, a window or the like to the device.
    pub fn table<T: Pod>(&self, values: &[T]) -> Result<Chunk> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let chunk = self.unshared_table(bytes)?;
        if !self.is_native() && bytes.len() <= LARGEST_SHARED {
            let content = (bytes.len() <= LARGEST_PACKED).then(|| bytes.into());
            let table = Table { digest: Sha256::digest(bytes).into(), content };
            chunk.lease.table.get_or_init(|| Box::new(table));
        }
        Ok(chunk)
    }

    /// Like [`Self::table`], without the hash by which siblings share equal tables.
    pub fn unshared_table<T: Pod>(&self, values: &[T]) -> Result<Chunk> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.produce(bytes.len(), |memory| threads::copy(bytes, memory))
    }

    /// A chunk of `bytes` zero bytes.
    pub fn zeros(&self, bytes: usize) -> Result<Chunk> {
        if self.is_native() || bytes > LARGEST_SHARED {
            return self.produce(bytes, |memory| memory.fill(0));
        }
        self.table(&vec![0_u8; bytes])
    }

    /// Makes a chunk of what `fill` writes into pool memory.
    fn produce(&self, bytes: usize, fill: impl FnOnce(&mut [u8])) -> Result<Chunk> {
        if bytes == 0 {
            return Ok(self.lease_alone(0)?.freeze());
        }
        let mut buffer = HostBuffer::new(self, bytes)?;
        fill(buffer.bytes_mut());
        buffer.send(bytes)
    }

    /// Copies within the device.
    pub fn copy(&self, source: &Chunk, mut target: Target<'_>) -> Result<()> {
        assert_eq!(source.bytes(), target.range.len(), "a copy keeps its size");
        match &self.context.driver {
            _ if source.bytes() == 0 => {}
            None => threads::copy(source.host()?, target.host()?),
            Some(_) if merge::is_recording(&self.context) => merge::copy(self, source, &target)?,
            Some(driver) => {
                let (from, to): (&Slot, &Slot) = (&source.lease, target.lease);
                let (start, end, bytes) = (source.range.start, target.range.start, source.bytes());
                driver.submit(
                    QueueKind::Compute,
                    "clEnqueueCopyBuffer",
                    [&[from], &[to]],
                    // SAFETY: both are pool buffers, and the driver checks the ranges.
                    |args| unsafe {
                        let queue = args.queue;
                        enqueue_copy_buffer(
                            queue,
                            from.raw(),
                            to.raw(),
                            start,
                            end,
                            bytes,
                            args.count,
                            args.after,
                        )
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Prepares a chunk to be held for long. On the native engine, a small part of a large buffer
    /// is copied, so that the buffer can be used again while it is still in the cache.
    pub fn keep(&self, chunk: Chunk) -> Result<Chunk> {
        let fills = chunk.lease.bytes < (16 * chunk.bytes()).max(MIB) && !chunk.lease.is_lent();
        if self.context.driver.is_some() || fills {
            return Ok(chunk);
        }
        self.table(chunk.host::<u8>()?)
    }

    /// Starts downloading a chunk of samples, which must not be empty.
    pub fn download(&self, chunk: Chunk) -> Result<Download> {
        let download = self.fetch(chunk)?;
        self.count_download(download.bytes());
        Ok(download)
    }

    /// Adds `bytes` to the downloaded samples in the statistics.
    pub fn count_download(&self, bytes: usize) {
        self.context.pool.statistics.lock().downloaded_bytes += bytes as u64;
    }

    /// Like [`Self::download`], without counting the bytes as samples in the statistics.
    pub fn fetch(&self, chunk: Chunk) -> Result<Download> {
        merge::flush()?;
        match chunk.lease.placement {
            Placement::Host => {
                Ok(Download { lease: chunk.lease, range: chunk.range, arrival: None, to_map: None })
            }
            Placement::Shared => self.download_mapped(chunk),
            Placement::Device | Placement::Staging => self.download_staged(&chunk),
        }
    }

    fn download_mapped(&self, chunk: Chunk) -> Result<Download> {
        let bytes = chunk.bytes();
        let (lease, offset) = match Arc::try_unwrap(chunk.lease) {
            Ok(lease) => (Arc::new(lease), chunk.range.start),
            // Another reader's kernel may still want the buffer, and must not find it mapped.
            Err(lease) => {
                let mut own =
                    Buffer::new(self.context.pool.lease(Placement::Shared, bytes)?, bytes);
                self.copy(&Chunk { lease, range: chunk.range }, own.whole())?;
                merge::flush()?;
                (own.lease, 0)
            }
        };
        let (arrival, to_map) = (lease.last_use(), Some(offset..offset + bytes));
        Ok(Download { lease, range: 0..bytes, arrival, to_map })
    }

    fn download_staged(&self, chunk: &Chunk) -> Result<Download> {
        let bytes = chunk.bytes();
        let mut staging = self.context.pool.lease(Placement::Staging, bytes)?;
        let target =
            staging.host_mut().get_mut(..bytes).ok_or_else(unreachable_memory)?.as_mut_ptr();
        // SAFETY: the target is `bytes` of the staging, which `Download` reads only after the event.
        let arrival = unsafe { self.read_into(chunk, &staging, target) }?;
        Ok(Download {
            lease: Arc::new(staging),
            range: 0..bytes,
            arrival: Some(arrival),
            to_map: None,
        })
    }
}

/// Bytes on their way to the host.
pub struct Download {
    lease: Arc<Lease>,
    range: Range<usize>,
    arrival: Option<Event>,
    /// The part of a shared buffer that the first reader maps once `arrival` is done. `range` is
    /// relative to that part.
    to_map: Option<Range<usize>>,
}

impl Download {
    /// The download's length in bytes.
    pub fn bytes(&self) -> usize {
        self.range.len()
    }

    /// A second handle to `bytes` bytes from `offset` on.
    pub fn slice(&self, offset: usize, bytes: usize) -> Self {
        let start = self.range.start + offset;
        Self {
            lease: self.lease.clone(),
            range: start..start + bytes,
            arrival: self.arrival.clone(),
            to_map: self.to_map.clone(),
        }
    }

    /// Removes and returns the first `bytes`.
    pub fn split_to(&mut self, bytes: usize) -> Self {
        let front = self.slice(0, bytes);
        self.range.start += bytes;
        front
    }

    /// Whether the bytes can be read without waiting for other commands.
    pub fn has_arrived(&self) -> Result<bool> {
        self.arrival.as_ref().map_or(Ok(true), Event::is_done)
    }

    /// Sleeps until the bytes have arrived, but at most for `limit`. Returns whether they have.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        self.arrival.as_ref().map_or(Ok(true), |arrival| arrival.wait_for(limit))
    }

    /// Waits for the bytes.
    pub fn wait(&self) -> Result<&[u8]> {
        self.wait_for(Duration::MAX)?;
        self.to_map.clone().map_or(Ok(()), |part| self.lease.map(CL_MAP_READ, part))?;
        self.lease.host().get(self.range.clone()).ok_or_else(unreachable_memory)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some(lease) =
            Arc::get_mut(&mut self.lease).filter(|lease| lease.placement == Placement::Shared)
        {
            // If this fails the slot stays mapped, and the pool discards it.
            let _ = lease.unmap();
        }
    }
}
