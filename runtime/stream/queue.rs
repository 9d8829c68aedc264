//! The pieces that wait at one input.

use std::collections::VecDeque;

use crate::fusion::{Fuser, Piece};
use crate::{Error, Result};

/// Every piece keeps at least a page allocated, so this many consecutive small pieces are merged.
const MOST_SMALL_PIECES: usize = 32;
const SMALL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Queue {
    pieces: VecDeque<Piece>,
    bytes: usize,
    /// The bytes that are on their way from another device.
    pub expected: usize,
}

impl Queue {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter()
    }

    pub fn push(&mut self, piece: Piece, fuser: &mut Fuser) -> Result<()> {
        self.bytes += piece.bytes();
        self.pieces.push_back(piece);
        let small =
            self.pieces.iter().rev().take_while(|piece| piece.bytes() < SMALL_BYTES).count();
        if small >= MOST_SMALL_PIECES {
            let small_pieces = self.pieces.split_off(self.pieces.len() - small);
            self.pieces.push_back(Piece::Stored(fuser.join(small_pieces.into(), 1)?));
        }
        Ok(())
    }

    /// Finds the first stored piece with at least `long` bytes before byte `end` of the queue.
    /// Returns its start, and its length up to `end`.
    pub fn first_long(&self, long: usize, end: usize) -> Option<(usize, usize)> {
        let mut start = 0;
        for piece in &self.pieces {
            let usable = piece.bytes().min(end.checked_sub(start)?);
            if matches!(piece, Piece::Stored(_)) && usable >= long {
                return Some((start, usable));
            }
            start += piece.bytes();
        }
        None
    }

    /// The first `bytes`, without removing them.
    pub fn peek(&mut self, mut bytes: usize, fuser: &mut Fuser) -> Result<Vec<Piece>> {
        let mut front = Vec::new();
        for piece in &mut self.pieces {
            if bytes == 0 {
                break;
            }
            if piece.bytes() > bytes && piece.split(bytes).is_none() {
                *piece = Piece::Stored(fuser.store(piece.clone())?);
            }
            let part = (piece.bytes() > bytes).then(|| piece.split(bytes)).flatten();
            front.push(part.map_or_else(|| piece.clone(), |(part, _)| part));
            bytes = bytes.saturating_sub(piece.bytes());
        }
        (bytes == 0).then_some(front).ok_or_else(missing)
    }

    /// Removes the first `bytes`.
    pub fn take(&mut self, bytes: usize, fuser: &mut Fuser) -> Result<Vec<Piece>> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(missing)?;
        fuser.split_to(&mut self.pieces, bytes)
    }

    /// Copies the pieces that lie in a caller's memory to the pool, which saves copying all that
    /// memory when the caller takes it back.
    pub fn detach(&mut self, fuser: &mut Fuser) -> Result<()> {
        for piece in self.pieces.iter_mut().filter(|piece| piece.is_borrowed()) {
            let chunk = fuser.store(piece.clone())?;
            *piece = Piece::Stored(fuser.device.keep(chunk)?);
        }
        Ok(())
    }

    /// Drops all but the first `bytes`.
    pub fn truncate(&mut self, bytes: usize, fuser: &mut Fuser) -> Result<()> {
        *self = Self { pieces: self.take(bytes, fuser)?.into(), bytes, expected: 0 };
        Ok(())
    }
}

fn missing() -> Error {
    Error::invalid("the scheduler announced samples that the block upstream never made")
}
