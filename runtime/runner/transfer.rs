//! Moves samples between the blocks of two devices, as around a feedback loop that runs on the CPU.
//!
//! All that one stage has made for another device goes in one transfer.

use clradio_device::native::threads;
use clradio_device::{Chunk, Download, HostBuffer};

use super::{Runner, Wire};
use crate::fusion::{Fuser, Piece};
use crate::{Device, Result};

/// Pieces on one device that blocks on another are to read.
pub(super) struct Outgoing {
    from: Device,
    to: Device,
    pieces: Vec<(Wire, Piece)>,
}

impl Outgoing {
    /// Adds a stream's pieces to the transfer between two devices.
    pub fn add(all: &mut Vec<Self>, (from, to): (&Device, Device), wire: Wire, pieces: &[Piece]) {
        let pieces = pieces.iter().filter(|it| it.bytes() > 0).map(|it| (wire, it.clone()));
        let is_same =
            |it: &&mut Self| it.from.shares_memory_with(from) && it.to.shares_memory_with(&to);
        match all.iter_mut().find(is_same) {
            Some(known) => known.pieces.extend(pieces),
            None => all.push(Self { from: from.clone(), to, pieces: pieces.collect() }),
        }
    }
}

/// A download that blocks on the device `to` wait for.
pub(super) struct Arriving {
    download: Download,
    to: Device,
    parts: Vec<Part>,
}

/// A stream's part of a transfer: its offset and its length in bytes.
type Part = (Wire, usize, usize);

impl Runner {
    /// Starts the transfers of all outgoing pieces. Unless the runner
    /// [overlaps](Self::overlap_transfers) them, their readers have them when this returns.
    pub(super) fn start_transfers(&mut self) -> Result<()> {
        for Outgoing { from, to, pieces } in std::mem::take(&mut self.outgoing) {
            let (wires, pieces): (Vec<Wire>, Vec<Piece>) = pieces.into_iter().unzip();
            let sizes = Vec::from_iter(pieces.iter().map(Piece::bytes));
            let node = self.vertices[wires[0].0].node.as_mut();
            let fuser = node.map_or(&mut self.fuser, |node| &mut node.fuser);
            let (chunk, offsets) =
                if from.is_native() { upload(pieces, fuser, &to)? } else { gather(pieces, fuser)? };
            let parts = wires.into_iter().zip(offsets).zip(sizes);
            let parts = parts.map(|((wire, offset), bytes)| (wire, offset, bytes)).collect();
            if from.is_native() {
                self.hand_out(&chunk, &to, parts)?;
            } else {
                self.arriving.push_back(Arriving { download: from.download(chunk)?, to, parts });
            }
        }
        if self.overlaps && !self.any_closed {
            return Ok(());
        }
        self.overdue = self.arriving.len();
        self.finish_transfers()
    }

    /// Waits for the overdue downloads, and gives their samples to their readers.
    pub(super) fn finish_transfers(&mut self) -> Result<()> {
        for _ in 0..std::mem::take(&mut self.overdue) {
            let Some(Arriving { download, to, parts }) = self.arriving.pop_front() else { break };
            self.hand_out(&to.upload(download.wait()?)?, &to, parts)?;
        }
        Ok(())
    }

    fn hand_out(&mut self, chunk: &Chunk, to: &Device, parts: Vec<Part>) -> Result<()> {
        for ((vertex, port), offset, bytes) in parts {
            let (earlier, later) = self.vertices.split_at_mut(vertex + 1);
            for &(reader, port) in &earlier[vertex].outlets[port].readers {
                if let Some(node) = &mut later[reader - vertex - 1].node
                    && node.device().shares_memory_with(to)
                {
                    node.push_expected(port, Piece::Stored(chunk.slice(offset, bytes)))?;
                }
            }
        }
        Ok(())
    }
}

/// The offsets of pieces that follow each other.
fn offsets(pieces: &[Piece]) -> Vec<usize> {
    pieces.iter().scan(0, |end, it| Some(std::mem::replace(end, *end + it.bytes()))).collect()
}

/// Computes native pieces straight into one upload. Returns it with each piece's offset.
fn upload(pieces: Vec<Piece>, fuser: &mut Fuser, to: &Device) -> Result<(Chunk, Vec<usize>)> {
    let (offsets, total) = (offsets(&pieces), pieces.iter().map(Piece::bytes).sum());
    let mut buffer = HostBuffer::new(to, total)?;
    let (mut rest, mut copies) = (buffer.bytes_mut(), Vec::new());
    for piece in &pieces {
        let place = rest.split_off_mut(..piece.bytes()).unwrap_or_default();
        match piece {
            Piece::Stored(chunk) => copies.push((chunk.host::<u8>()?, place)),
            Piece::Deferred(_) => fuser.deliver(piece.clone(), place)?,
        }
    }
    threads::copy_each(&mut copies, total, |(from, to)| threads::copy(from, to));
    Ok((buffer.upload(total)?, offsets))
}

/// A chunk that holds all pieces, with each one's offset. Siblings' outputs need no copy for that.
fn gather(pieces: Vec<Piece>, fuser: &mut Fuser) -> Result<(Chunk, Vec<usize>)> {
    let total: usize = pieces.iter().map(Piece::bytes).sum();
    let chunks = pieces.iter().map(|it| if let Piece::Stored(it) = it { Some(it) } else { None });
    let around = chunks.collect::<Option<Vec<_>>>().and_then(|chunks| Chunk::around(&chunks));
    match around.filter(|(chunk, _)| chunk.bytes() <= total + total / 4) {
        Some(found) => Ok(found),
        None => {
            let offsets = offsets(&pieces);
            Ok((fuser.join(pieces, 1)?, offsets))
        }
    }
}
