//! Sends what a submit has made to each output's destination.

use clradio_device::{Chunk, Download};

use super::queue::Segment;
use super::{Destination, Output, Runner};
use crate::Result;
use crate::fusion::{Fuser, Piece};

/// Pieces shorter than this, on average, are joined and downloaded in one transfer.
const SHORT_BYTES: usize = 256 << 10;
/// The downloads to the heap that may be in progress at once.
const UNDER_WAY: usize = 3;

impl Output {
    /// Takes the pieces of one run. Pieces for the heap are downloaded at once, since one submit
    /// can make more than the pool holds.
    pub(super) fn accept(&mut self, pieces: Vec<Piece>, fuser: &mut Fuser) -> Result<()> {
        self.made.extend(pieces);
        if self.destination != Destination::Heap || size(&self.made) == 0 {
            return Ok(());
        }
        let chunk = fuser.join(std::mem::take(&mut self.made), 1)?;
        self.queue.push(Segment::Download(fuser.device.download(chunk)?));
        self.queue.spill(UNDER_WAY)
    }
}

impl Runner {
    /// Moves each output's new pieces to its queue. Returns the last download still in progress.
    pub(super) fn queue_outputs(&mut self) -> Result<Option<Download>> {
        let (mut downloads, mut together) = (Vec::new(), Vec::new());
        let mut devices = (0..self.outputs.len()).map(|output| self.output_device(output));
        let device = devices.find(|device| !device.is_native()).unwrap_or(self.device()).clone();
        for (index, Output { wire, destination, made, queue }) in
            self.outputs.iter_mut().enumerate()
        {
            let (pieces, node) = (std::mem::take(made), self.vertices[wire.0].node.as_mut());
            let fuser = node.map_or(&mut self.fuser, |node| &mut node.fuser);
            match (*destination, size(&pieces)) {
                (_, 0) => {}
                (Destination::Deferred, _) => queue.push_pieces(&fuser.device, pieces),
                (Destination::Device, _) => {
                    let stored = pieces.into_iter().map(|it| fuser.store(it).map(Piece::Stored));
                    let stored = stored.collect::<Result<_>>()?;
                    queue.push_pieces(&fuser.device, stored);
                }
                (_, bytes) if fuser.device.is_native() => {
                    fuser.device.count_download(bytes);
                    queue.push_pieces(&fuser.device, pieces);
                }
                _ if fuser.device.shares_memory_with(&device) => together.push((index, pieces)),
                _ => downloads.extend(download(pieces, fuser)?.into_iter().map(|it| (index, it))),
            }
        }
        downloads.extend(self.download_together(together)?);
        let mut last = None;
        for (index, download) in downloads {
            if !download.has_arrived()? {
                last = Some(download.slice(0, 0));
            }
            self.outputs[index].queue.push(Segment::Download(download));
        }
        Ok(last)
    }

    /// Starts the downloads of some outputs on one device, in one transfer where that
    /// costs less.
    fn download_together(
        &mut self,
        outputs: Vec<(usize, Vec<Piece>)>,
    ) -> Result<Vec<(usize, Download)>> {
        let Some((first, _)) = outputs.first() else { return Ok(Vec::new()) };
        let node = self.vertices[self.outputs[*first].wire.0].node.as_mut();
        let fuser = node.map_or(&mut self.fuser, |node| &mut node.fuser);
        let sizes = Vec::from_iter(outputs.iter().map(|(index, pieces)| (*index, size(pieces))));
        let total: usize = sizes.iter().map(|(_, bytes)| bytes).sum();
        // A channelizer's outputs are the equal parts of one buffer already.
        let chunks = outputs.iter().map(|(_, pieces)| match &pieces[..] {
            [Piece::Stored(chunk)] => Some(chunk),
            _ => None,
        });
        let whole =
            chunks.collect::<Option<Vec<_>>>().and_then(|chunks| Chunk::join_adjacent(&chunks));
        let whole = match whole {
            // The pieces must be dropped first, or a mapped download would copy them.
            Some(whole) => {
                drop(outputs);
                whole
            }
            None if is_short(total, sizes.len(), fuser) => {
                fuser.join(outputs.into_iter().flat_map(|(_, pieces)| pieces).collect(), 1)?
            }
            None => {
                let mut all = Vec::new();
                for (index, pieces) in outputs {
                    all.extend(download(pieces, fuser)?.into_iter().map(|it| (index, it)));
                }
                return Ok(all);
            }
        };
        let mut all = fuser.device.download(whole)?;
        Ok(sizes.into_iter().map(|(index, bytes)| (index, all.split_to(bytes))).collect())
    }
}

fn size(pieces: &[Piece]) -> usize {
    pieces.iter().map(Piece::bytes).sum()
}

/// Whether `parts` pieces of `bytes` in all should be joined before their transfer.
fn is_short(bytes: usize, parts: usize, fuser: &Fuser) -> bool {
    bytes < (SHORT_BYTES * parts).min(fuser.device.launch_bytes())
}

fn download(pieces: Vec<Piece>, fuser: &mut Fuser) -> Result<Vec<Download>> {
    let chunks = match is_short(size(&pieces), pieces.len(), fuser) {
        true => vec![fuser.join(pieces, 1)?],
        false => {
            let pieces = pieces.into_iter().filter(|piece| piece.bytes() > 0);
            pieces.map(|piece| fuser.store(piece)).collect::<Result<_>>()?
        }
    };
    chunks.into_iter().map(|chunk| fuser.device.download(chunk)).collect()
}
