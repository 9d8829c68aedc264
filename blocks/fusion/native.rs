//! Evaluates a deferred piece on the CPU, a tile at a time, so that what lies between the blocks
//! never leaves the cache.

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex32;

use super::deferred::{Deferred, Term};
use crate::native::threads;
use crate::{Result, SampleType};

const TILE: usize = 1024;
const TILE_BYTES: usize = TILE * size_of::<Complex32>();
/// Small frames are transformed in runs of about this many samples, which stay in the cache.
const RUN: usize = 4096;
/// Roughly the multiply-adds of a transform, for each sample.
const TRANSFORM_COST: usize = 16;

pub(super) fn evaluate(deferred: &Deferred, target: &mut [u8]) -> Result<()> {
    let terms = &deferred.terms;
    let memory = terms.iter().map(|(term, _)| match term {
        Term::Load(chunk) | Term::Table(chunk, _) | Term::Frames(_, chunk) => chunk.host::<u8>(),
        Term::Scalar(_) | Term::Apply { .. } => Ok(&[][..]),
    });
    let (memory, size) = (memory.collect::<Result<Vec<_>>>()?, deferred.output.bytes());
    let Some((index, framer, _)) = deferred.frames() else {
        threads::split(target, TILE * size, terms.len().div_ceil(size), |start, part| {
            in_tiles(deferred, &memory, &[], start / size, part);
        });
        return Ok(());
    };
    let (frames, length) = (framer.framing(), framer.framing().samples);
    let (run, cost) = (RUN.next_multiple_of(length), (TRANSFORM_COST + terms.len()).div_ceil(size));
    threads::split(target, run * size, cost, |start, part| {
        for (output, first) in part.chunks_mut(run * size).zip((start / size..).step_by(run)) {
            let count = output.len() / size;
            let input = &memory[index][first / length * frames.hop..];
            if terms.len() == 1 {
                framer.compute(input, cast_slice_mut(output));
                continue;
            }
            threads::with_scratch(count, |transformed| {
                framer.compute(input, transformed);
                in_tiles(deferred, &memory, transformed, first, output);
            });
        }
    });
    Ok(())
}

/// Fills `output` with the elements from `first` on, for which the transform has given `transformed`.
fn in_tiles(
    deferred: &Deferred,
    memory: &[&[u8]],
    transformed: &[Complex32],
    first: usize,
    output: &mut [u8],
) {
    let (terms, size) = (&deferred.terms, deferred.output.bytes());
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
        for (output, offset) in output.chunks_mut(TILE * size).zip((0..).step_by(TILE)) {
            let transformed = cast_slice(transformed.get(offset..).unwrap_or_default());
            Tile { terms, memory, transformed, first: first + offset, count: output.len() / size }
                .evaluate(cast_slice_mut(scratch), output);
        }
    });
}

struct Tile<'a> {
    terms: &'a [(Term, SampleType)],
    /// What each term loads.
    memory: &'a [&'a [u8]],
    transformed: &'a [u8],
    first: usize,
    count: usize,
}

impl Tile<'_> {
    /// `scratch` has a tile for each term.
    fn evaluate(&self, scratch: &mut [u8], output: &mut [u8]) {
        // Each operation asks for its share of the next tile's samples, so that they arrive in time.
        let operations = self.terms.iter().filter(|(term, _)| matches!(term, Term::Apply { .. }));
        let load = self.terms.iter().zip(self.memory).find_map(|((term, kind), memory)| {
            let next = memory.get((self.first + TILE) * kind.bytes()..)?;
            next.get(..TILE * kind.bytes()).filter(|_| matches!(term, Term::Load(_)))
        });
        let mut ahead =
            load.map(|next| next.chunks(next.len().div_ceil(operations.count().max(1))));
        for (index, (term, kind)) in self.terms.iter().enumerate() {
            let (earlier, own) = scratch.split_at_mut(index * TILE_BYTES);
            let last = index + 1 == self.terms.len();
            let result = if last { &mut *output } else { &mut own[..self.count * kind.bytes()] };
            match term {
                Term::Apply { op, back, .. } => {
                    ahead.iter_mut().filter_map(Iterator::next).for_each(threads::prefetch);
                    (op.native)(back.map(|back| self.value(index - back, earlier)), result)
                }
                Term::Table(_, start) => {
                    repeat(self.memory[index], (start + self.first) * kind.bytes(), result)
                }
                Term::Load(_) | Term::Frames(..) | Term::Scalar(_) => {}
            }
        }
    }

    fn value<'a>(&'a self, index: usize, scratch: &'a [u8]) -> &'a [u8] {
        let (term, kind) = &self.terms[index];
        let memory = match term {
            Term::Load(_) => &self.memory[index][self.first * kind.bytes()..],
            Term::Frames(..) => self.transformed,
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
