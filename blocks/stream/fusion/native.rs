//! Evaluates a deferred piece on the CPU, a tile at a time, so that what lies between the blocks
//! never leaves the cache.

use bytemuck::cast_slice_mut;
use num_complex::Complex32;

use super::deferred::{Deferred, Term};
use crate::device::{Target, threads};
use crate::{Result, SampleType};

const TILE: usize = 512;
const TILE_BYTES: usize = TILE * size_of::<Complex32>();

pub(super) fn evaluate(deferred: &Deferred, target: &mut Target<'_>) -> Result<()> {
    let terms = &deferred.terms;
    let memory = terms.iter().map(|(term, _)| match term {
        Term::Load(chunk) | Term::Table(chunk, _) => chunk.host::<u8>(),
        Term::Scalar(_) | Term::Apply { .. } => Ok(&[][..]),
    });
    let memory = memory.collect::<Result<Vec<_>>>()?;
    let size = deferred.output.bytes();
    threads::split(target.host::<u8>()?, TILE * size, terms.len().div_ceil(size), |start, part| {
        threads::with_scratch(terms.len() * TILE, |scratch| {
            for ((term, kind), tile) in terms.iter().zip(scratch.chunks_mut(TILE)) {
                if let Term::Scalar(value) = term {
                    tile.fill(if kind.is_complex() {
                        *value
                    } else {
                        Complex32::new(value.re, value.re)
                    });
                }
            }
            for (index, output) in part.chunks_mut(TILE * size).enumerate() {
                let (first, count) = (start / size + index * TILE, output.len() / size);
                Tile { terms, memory: &memory, first, count }
                    .evaluate(cast_slice_mut(scratch), output);
            }
        });
    });
    Ok(())
}

struct Tile<'a> {
    terms: &'a [(Term, SampleType)],
    /// What each term loads.
    memory: &'a [&'a [u8]],
    first: usize,
    count: usize,
}

impl Tile<'_> {
    /// `scratch` has a tile for each term.
    fn evaluate(&self, scratch: &mut [u8], output: &mut [u8]) {
        for (index, (term, kind)) in self.terms.iter().enumerate() {
            let (earlier, own) = scratch.split_at_mut(index * TILE_BYTES);
            let last = index + 1 == self.terms.len();
            let result = if last { &mut *output } else { &mut own[..self.count * kind.bytes()] };
            match term {
                Term::Apply { op, back, .. } => {
                    (op.native)(back.map(|back| self.value(index - back, earlier)), result)
                }
                Term::Table(_, start) => {
                    repeat(self.memory[index], (start + self.first) * kind.bytes(), result)
                }
                Term::Load(_) | Term::Scalar(_) => {}
            }
        }
    }

    fn value<'a>(&'a self, index: usize, scratch: &'a [u8]) -> &'a [u8] {
        let (term, kind) = &self.terms[index];
        let memory = match term {
            Term::Load(_) => &self.memory[index][self.first * kind.bytes()..],
            _ => &scratch[index * TILE_BYTES..],
        };
        &memory[..self.count * kind.bytes()]
    }
}

/// Fills `output` with `table` over and over, starting `offset` bytes in.
fn repeat(table: &[u8], offset: usize, output: &mut [u8]) {
    let rest = &table[offset % table.len()..];
    let (head, tail) = output.split_at_mut(rest.len().min(output.len()));
    head.copy_from_slice(&rest[..head.len()]);
    for part in tail.chunks_mut(table.len()) {
        part.copy_from_slice(&table[..part.len()]);
    }
}
