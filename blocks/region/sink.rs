//! An output of a graph, which keeps samples until they are read.

use super::outbox::Outbox;
use crate::fusion::Fuser;
use crate::fusion::Piece;
use crate::{Error, ErrorKind, Result, Sample};

/// Downloads that may be under way at once. Older ones move to the heap, so that a long write
/// doesn't fill the pool.
const UNDER_WAY: usize = 3;

#[derive(Default)]
pub(super) struct Sink {
    /// These come before the outbox's.
    landed: Vec<u8>,
    outbox: Outbox,
}

impl Sink {
    pub fn send(&mut self, pieces: Vec<Piece>, fuser: &mut Fuser) -> Result<()> {
        self.outbox.send(pieces, fuser)?;
        self.land(self.outbox.bytes_before(UNDER_WAY))
    }

    /// Appends the whole samples that have arrived, or with `wait` all that were sent.
    pub fn collect<T: Sample>(&mut self, samples: &mut Vec<T>, wait: bool) -> Result<()> {
        let coming = if wait { self.outbox.bytes_before(0) } else { self.outbox.arrived()? };
        let before = samples.len();
        let fresh = extend(samples, (self.landed.len() + coming) / size_of::<T>())?;
        let (first, second) = fresh.split_at_mut(self.landed.len().min(fresh.len()));
        first.copy_from_slice(&self.landed[..first.len()]);
        self.landed.drain(..first.len());
        self.outbox.read(second).inspect_err(|_| samples.truncate(before))
    }

    fn land(&mut self, bytes: usize) -> Result<()> {
        self.outbox.read(extend(&mut self.landed, bytes)?)
    }
}

/// Adds room for `count` samples, and returns its bytes.
fn extend<T: Sample>(samples: &mut Vec<T>, count: usize) -> Result<&mut [u8]> {
    let before = samples.len();
    samples.try_reserve(count).map_err(|error| {
        Error::new(ErrorKind::Memory, format!("no room for the output: {error}"))
    })?;
    samples.resize(before + count, T::zeroed());
    Ok(bytemuck::cast_slice_mut(&mut samples[before..]))
}
