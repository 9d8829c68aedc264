//! The samples and tags of an output, from their launch until a ring has them.

use std::collections::VecDeque;

use crate::device::{Chunk, Download};
use crate::fusion::{Fuser, Piece};
use crate::region::outbox::Outbox;
use crate::region::{DeviceArray, Network, Wire};
use crate::{Result, Tag};

/// Outputs that are shorter than this, on average, come down in one transfer.
const SHORT_BYTES: usize = 256 << 10;

/// Counts are of items, and go on through a pause.
#[derive(Default)]
pub(super) struct Cargo {
    outbox: Outbox,
    /// What follows the outbox, until it has been [stowed](Self::stow). It may lie in a ring.
    fresh: Option<DeviceArray>,
    /// By offset.
    tags: VecDeque<(u64, Tag)>,
    pub sent: u64,
    /// Those that may leave. A decimating filter's latest output is due before the last input whose
    /// tags belong on it.
    pub released: u64,
    pub delivered: u64,
    /// Those that were sent before the network's counts were 0.
    base: u64,
}

impl Cargo {
    /// Goes on with a network that counts afresh.
    pub fn resumed(self) -> Self {
        Self { base: self.sent, released: self.sent, ..self }
    }

    pub fn owed(&self) -> usize {
        (self.sent - self.delivered) as usize
    }

    /// Those of them that wait for their tags.
    pub fn held(&self) -> usize {
        (self.sent - self.released) as usize
    }

    /// The items that the rings have got in this run.
    pub fn given(&self) -> u64 {
        self.delivered.saturating_sub(self.base)
    }

    /// Takes what a launch has made of one stream.
    pub fn load(&mut self, network: &mut Network, wire: Wire, download: Option<Download>) {
        let outlet = &mut network.vertices[wire.0].outlets[wire.1];
        if let Some(download) = download {
            self.sent += (download.bytes() / outlet.item.bytes()) as u64;
            self.outbox.push(download);
        }
        for (offset, tag) in outlet.tags.drain(..) {
            let place = self.tags.partition_point(|(other, _)| *other <= self.base + offset);
            self.tags.insert(place, (self.base + offset, tag));
        }
        self.released = self.base.saturating_add(outlet.settled).clamp(self.released, self.sent);
    }

    /// The same on the native engine, where that may still be computed in the reader's ring.
    pub fn load_fresh(&mut self, network: &mut Network, wire: Wire, size: usize) {
        let (pieces, fuser) = network.take_exit(wire);
        let fresh =
            self.fresh.insert(DeviceArray { device: fuser.device.clone(), pieces: pieces.into() });
        fresh.device.count_download(fresh.bytes());
        self.sent += (fresh.bytes() / size) as u64;
        self.load(network, wire, None);
    }

    /// Moves what is left of that to the pool.
    pub fn stow(&mut self) -> Result<()> {
        let Some(DeviceArray { device, pieces }) = self.fresh.take() else { return Ok(()) };
        for piece in pieces {
            let chunk = Fuser::new(&device).store(piece)?;
            self.outbox.push(device.fetch(device.keep(chunk)?)?);
        }
        Ok(())
    }

    /// The items that can leave without a wait.
    pub fn ready(&self, size: usize) -> Result<usize> {
        let bytes = self.outbox.arrived()? + self.fresh.as_ref().map_or(0, DeviceArray::bytes);
        Ok((bytes / size).min((self.released - self.delivered) as usize))
    }

    /// Fills `ring` with the next items, waiting for them if need be, and gives their tags with
    /// the items before each.
    pub fn unload(&mut self, ring: &mut [u8], size: usize) -> Result<Vec<(usize, Tag)>> {
        let (older, newer) = ring.split_at_mut(self.outbox.bytes_before(0).min(ring.len()));
        self.outbox.read(older)?;
        self.fresh.as_mut().map_or(Ok(()), |fresh| fresh.deliver(newer))?;
        let (start, end) = (self.delivered, self.delivered + (ring.len() / size) as u64);
        self.delivered = end;
        let due = std::iter::from_fn(|| self.tags.pop_front_if(|(at, _)| *at < end && start < end));
        Ok(due.map(|(offset, tag)| (offset.saturating_sub(start) as usize, tag)).collect())
    }

    /// Drops all that is on its way, which still counts as owed.
    pub fn jettison(&mut self) {
        (self.outbox, self.fresh, self.tags) = Default::default();
    }
}

/// Starts to download what has come to each of a network's exits.
pub(super) fn download(network: &mut Network) -> Result<Vec<Option<Download>>> {
    let (device, wires) = (network.device().clone(), network.exits.clone());
    let (mut downloads, mut near) = (Vec::new(), Vec::new());
    for (index, wire) in wires.iter().enumerate() {
        let (pieces, fuser) = network.take_exit(*wire);
        downloads.push(None);
        match pieces.iter().map(Piece::bytes).sum() {
            0 => {}
            bytes if !device.is_native() && fuser.device.shares_memory_with(&device) => {
                near.push((index, bytes, pieces))
            }
            _ => {
                let chunk = fuser.join(pieces, 1)?;
                downloads[index] = Some(fuser.device.download(chunk)?);
            }
        }
    }
    // A channelizer's outputs are the equal parts of one buffer already.
    let chunks = near.iter().map(|(_, _, pieces)| match &pieces[..] {
        [Piece::Stored(chunk)] => Some(chunk),
        _ => None,
    });
    let whole = chunks.collect::<Option<Vec<_>>>().and_then(|chunks| Chunk::reunite(&chunks));
    let (sizes, pieces): (Vec<_>, Vec<_>) =
        near.into_iter().map(|(index, bytes, pieces)| ((index, bytes), pieces)).unzip();
    let total: usize = sizes.iter().map(|(_, bytes)| bytes).sum();
    let whole = match whole {
        // The pieces must go first, or a mapped download would copy them.
        Some(whole) => {
            drop(pieces);
            whole
        }
        None if total < SHORT_BYTES * sizes.len() => {
            network.fuser.join(pieces.into_iter().flatten().collect(), 1)?
        }
        None => {
            for ((index, _), pieces) in sizes.into_iter().zip(pieces) {
                downloads[index] = Some(device.download(network.fuser.join(pieces, 1)?)?);
            }
            return Ok(downloads);
        }
    };
    let (all, mut offset) = (device.download(whole)?, 0);
    for (index, bytes) in sizes {
        downloads[index] = Some(all.slice(offset, bytes));
        offset += bytes;
    }
    Ok(downloads)
}
