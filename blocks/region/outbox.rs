//! The samples of one output that are on their way to the host.

use std::collections::VecDeque;

use crate::Result;
use crate::device::Download;
use crate::fusion::Fuser;
use crate::fusion::Piece;
use crate::native::threads;

#[derive(Default)]
pub(super) struct Outbox {
    downloads: VecDeque<Download>,
    /// Bytes of the first download that have been read.
    read: usize,
}

impl Outbox {
    /// Starts to download the pieces.
    pub fn send(&mut self, pieces: Vec<Piece>, fuser: &mut Fuser) -> Result<()> {
        if !pieces.is_empty() {
            let chunk = fuser.join(pieces, 1)?;
            self.downloads.push_back(fuser.device.download(chunk)?);
        }
        Ok(())
    }

    pub fn push(&mut self, download: Download) {
        self.downloads.push_back(download);
    }

    /// The bytes in all but the newest `spare` downloads.
    pub fn bytes_before(&self, spare: usize) -> usize {
        self.unread(self.downloads.len().saturating_sub(spare))
    }

    /// The bytes that can be read without a wait.
    pub fn arrived(&self) -> Result<usize> {
        let mut count = 0;
        while let Some(download) = self.downloads.get(count)
            && download.has_arrived()?
        {
            count += 1;
        }
        Ok(self.unread(count))
    }

    fn unread(&self, downloads: usize) -> usize {
        self.downloads
            .iter()
            .take(downloads)
            .map(Download::bytes)
            .sum::<usize>()
            .saturating_sub(self.read)
    }

    /// Fills `output` with the next bytes, waiting for them if need be.
    pub fn read(&mut self, mut output: &mut [u8]) -> Result<()> {
        while !output.is_empty()
            && let Some(download) = self.downloads.front()
        {
            let bytes = &download.wait()?[self.read..];
            let (part, rest) = output.split_at_mut(bytes.len().min(output.len()));
            threads::copy(&bytes[..part.len()], part);
            self.read += part.len();
            output = rest;
            if self.read == download.bytes() {
                self.downloads.pop_front();
                self.read = 0;
            }
        }
        Ok(())
    }
}

impl Download {
    /// Removes the first `bytes`.
    pub fn split_to(&mut self, bytes: usize) -> Self {
        let front = self.slice(0, bytes);
        *self = self.slice(bytes, self.bytes() - bytes);
        front
    }
}
