//! Samples that a front end holds on a device.

use std::collections::VecDeque;

use clradio_device::{Chunk, Download, HostBuffer};

use crate::fusion::{Fuser, Piece};
use crate::{Device, Error, Result};

/// Immutable bytes on a device. A clone shares the memory.
#[derive(Clone)]
pub struct DeviceArray {
    pub(crate) device: Device,
    pub(crate) pieces: VecDeque<Piece>,
}

impl DeviceArray {
    /// An empty array.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), pieces: VecDeque::new() }
    }

    /// Copies bytes to a device.
    pub fn upload(device: &Device, bytes: &[u8]) -> Result<Self> {
        let chunks =
            bytes.chunks(device.launch_bytes()).map(|part| device.upload(part).map(Piece::Stored));
        Ok(Self { device: device.clone(), pieces: chunks.collect::<Result<_>>()? })
    }

    /// Wraps chunks that are already on `device`.
    pub fn from_chunks(device: &Device, chunks: impl IntoIterator<Item = Chunk>) -> Self {
        Self { device: device.clone(), pieces: chunks.into_iter().map(Piece::Stored).collect() }
    }

    /// Uploads the first `bytes` of a host buffer that was leased from `device`.
    pub fn from_buffer(device: &Device, buffer: HostBuffer, bytes: usize) -> Result<Self> {
        let chunk = (bytes > 0).then(|| buffer.upload(bytes)).transpose()?;
        Ok(Self::from_chunks(device, chunk))
    }

    /// The array's size.
    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(Piece::bytes).sum()
    }

    /// Whether a graph on `device` can read the array with no transfer.
    pub fn is_on(&self, device: &Device) -> bool {
        self.device.shares_memory_with(device)
    }

    /// Removes and returns the first `bytes`, or a few more if the cut would split an element or an
    /// FFT frame that has not been computed yet.
    pub fn split_to(&mut self, mut bytes: usize) -> Self {
        let mut front = Self::new(&self.device);
        while bytes > 0
            && let Some(mut piece) = self.pieces.pop_front()
        {
            if let Some((first, rest)) = (bytes..piece.bytes()).find_map(|at| piece.split(at)) {
                self.pieces.push_front(rest);
                piece = first;
            }
            bytes = bytes.saturating_sub(piece.bytes());
            front.pieces.push_back(piece);
        }
        front
    }

    /// Removes and returns exactly the first `bytes`. A deferred piece that can't be cut there is
    /// computed first.
    pub(crate) fn split_exactly(&mut self, bytes: usize) -> Result<Self> {
        let pieces = Fuser::new(&self.device).split_to(&mut self.pieces, bytes)?.into();
        Ok(Self { device: self.device.clone(), pieces })
    }

    /// Appends another array of the same device, with no copy.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        other.check_is_on(&self.device)?;
        self.pieces.extend(other.pieces.iter().cloned());
        Ok(())
    }

    pub(crate) fn check_is_on(&self, device: &Device) -> Result<()> {
        let (own, other) = (self.device.name(), device.name());
        let wrong = || Error::invalid(format!("an input is on {own}, not on {other}"));
        self.is_on(device).then_some(()).ok_or_else(wrong)
    }

    /// The same bytes on any device, by way of the host.
    pub fn moved_to(self, device: &Device) -> Result<Self> {
        if self.is_on(device) {
            return Ok(self);
        }
        let upload = |download: Download| device.upload(download.wait()?);
        let chunks = self.download()?.into_iter().map(upload).collect::<Result<Vec<_>>>()?;
        Ok(Self::from_chunks(device, chunks))
    }

    /// The same bytes in one contiguous chunk.
    pub fn joined(self) -> Result<Self> {
        let chunk = Fuser::new(&self.device).join(self.pieces.into(), 1)?;
        Ok(Self { device: self.device, pieces: [Piece::Stored(chunk)].into() })
    }

    /// Starts the transfer to the host, with one download for each piece.
    pub fn download(self) -> Result<Vec<Download>> {
        let device = self.device.clone();
        self.into_chunks().map(|chunk| device.download(chunk?)).collect()
    }

    /// The array's pieces in memory. Deferred pieces are computed now.
    pub(crate) fn into_chunks(self) -> impl Iterator<Item = Result<Chunk>> {
        let mut fuser = Fuser::new(&self.device);
        self.pieces.into_iter().map(move |piece| fuser.store(piece))
    }

    /// Waits until the device has written the stored pieces. Deferred pieces stay deferred.
    pub fn wait(&self) -> Result<()> {
        self.pieces.iter().try_for_each(|piece| match piece {
            Piece::Stored(chunk) => chunk.wait(),
            Piece::Deferred(_) => Ok(()),
        })
    }
}
