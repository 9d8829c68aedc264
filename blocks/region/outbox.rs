//! The samples of one output that are on their way to the host.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Result;
use crate::device::{Chunk, Device, Download};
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

    /// Takes the outputs in one download if they are the equal parts of one buffer, as a channelizer's
    /// are. Otherwise it leaves them.
    pub fn send_together(
        outboxes: Vec<&mut Self>,
        outputs: &mut [Vec<Piece>],
        device: &Device,
    ) -> Result<()> {
        let chunks = outputs.iter().map(|pieces| match &pieces[..] {
            [Piece::Stored(chunk)] => Some(chunk),
            _ => None,
        });
        let whole = chunks.collect::<Option<Vec<_>>>().and_then(|chunks| Chunk::reunite(&chunks));
        if let Some(whole) = whole.filter(|_| outboxes.len() == outputs.len()) {
            outputs.iter_mut().for_each(Vec::clear);
            let download = device.download(whole)?;
            let bytes = download.bytes() / outboxes.len();
            for (index, outbox) in outboxes.into_iter().enumerate() {
                outbox.downloads.push_back(download.slice(index * bytes, bytes));
            }
        }
        Ok(())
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

    /// Sleeps until some bytes have arrived, or for `limit`.
    pub fn wait_for(&self, limit: Duration) -> Result<()> {
        self.downloads.front().map_or(Ok(()), |download| download.wait_for(limit).map(drop))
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
