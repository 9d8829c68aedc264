//! Evaluates a deferred piece on the CPU, a tile at a time, so that intermediate results never
//! leave the cache.

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::threads;
use clradio_expression::Layout;
use num_complex::Complex32;

use super::deferred::{Deferred, Term};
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
        _ => Ok(&[][..]),
    });
    let (memory, size) = (memory.collect::<Result<_>>()?, deferred.output.bytes());
    let operations = terms.iter().filter(|(term, _)| !term.operands().is_empty()).count();
    let work = Work { terms, memory, places: places(terms), operations, size };
    let Some((index, framer, _)) = deferred.frames() else {
        threads::split(target, TILE * size, deferred.work().div_ceil(size), |start, part| {
            work.in_tiles(&[], start / size, part);
        });
        return Ok(());
    };
    let (frames, length) = (framer.framing(), framer.framing().samples);
    let (run, cost) =
        (RUN.next_multiple_of(length), (TRANSFORM_COST + deferred.work()).div_ceil(size));
    threads::split(target, run * size, cost, |start, part| {
        for (output, first) in part.chunks_mut(run * size).zip((start / size..).step_by(run)) {
            let count = output.len() / size;
            let input = &work.memory[index][first / length * frames.hop..];
            if terms.len() == 1 {
                framer.compute(input, cast_slice_mut(output));
                continue;
            }
            threads::with_scratch(count, |transformed| {
                framer.compute(input, transformed);
                work.in_tiles(transformed, first, output);
            });
        }
    });
    Ok(())
}

/// Assigns each term a tile of scratch memory for its values. A term is read once, and its tile is
/// then reused, so that the tiles fit in the L1 cache.
fn places(terms: &[(Term, SampleType)]) -> Vec<usize> {
    let (mut places, mut free, mut unused) = (Vec::new(), Vec::new(), 0..);
    for (index, (term, _)) in terms.iter().enumerate() {
        let is_computed =
            |term: &Term| matches!(term, Term::Apply { .. } | Term::Call(..) | Term::Table(..));
        let place = match term {
            Term::Load(_) | Term::Frames(..) => None,
            Term::Scalar(_) => unused.next(),
            _ => free.pop().or_else(|| unused.next()),
        };
        places.push(place.unwrap_or(0));
        let operands = term.operands().iter().map(|back| index - back);
        free.extend(operands.filter(|at| is_computed(&terms[*at].0)).map(|at| places[at]));
    }
    places
}

/// The data that all tiles of one evaluation share.
struct Work<'a> {
    terms: &'a [(Term, SampleType)],
    /// The memory that each term reads.
    memory: Vec<&'a [u8]>,
    places: Vec<usize>,
    operations: usize,
    /// The bytes of one output element.
    size: usize,
}

impl Work<'_> {
    /// Fills `output` with the elements from `first` on. `transformed` is the FFT's output for
    /// those elements, if the expression has an FFT.
    fn in_tiles(&self, transformed: &[Complex32], first: usize, output: &mut [u8]) {
        let (tiles, size) = (self.places.iter().max().map_or(0, |last| last + 1), self.size);
        threads::with_scratch(tiles * TILE, |scratch| {
            for ((term, kind), place) in self.terms.iter().zip(&self.places) {
                if let Term::Scalar(value) = term {
                    let im = if kind.is_complex() { value.im } else { value.re };
                    scratch[place * TILE..][..TILE].fill(Complex32::new(value.re, im));
                }
            }
            let (mut output, mut offset) = (output, 0);
            while !output.is_empty() {
                let (part, rest) = output.split_at_mut(output.len().min(TILE * size));
                let transformed = cast_slice(transformed.get(offset..).unwrap_or_default());
                Tile { work: self, transformed, first: first + offset, count: part.len() / size }
                    .evaluate(cast_slice_mut(scratch), part, &rest[..rest.len().min(part.len())]);
                (output, offset) = (rest, offset + TILE);
            }
        });
    }
}

struct Tile<'a> {
    work: &'a Work<'a>,
    transformed: &'a [u8],
    first: usize,
    count: usize,
}

impl Tile<'_> {
    /// Evaluates one tile. `next` is the next tile's output memory, which is only prefetched.
    fn evaluate(&self, scratch: &mut [u8], output: &mut [u8], next: &[u8]) {
        let &Work { terms, ref memory, ref places, operations, .. } = self.work;
        // Each operation prefetches a part of the next tile's memory, so that it arrives in time.
        let load = terms.iter().zip(memory).find_map(|((term, kind), memory)| {
            let next = memory.get((self.first + TILE) * kind.bytes()..)?;
            next.get(..TILE * kind.bytes()).filter(|_| matches!(term, Term::Load(_)))
        });
        let is_lone = operations < 2 && !matches!(terms.last(), Some((Term::Call(..), _)));
        let next = if is_lone { &[] } else { next };
        let mut ahead = [load.unwrap_or_default(), next]
            .map(|bytes| bytes.chunks(bytes.len().div_ceil(operations.max(1)).max(1)));
        for (index, (term, kind)) in terms.iter().enumerate() {
            if matches!(term, Term::Load(_) | Term::Frames(..) | Term::Scalar(_)) {
                continue;
            }
            let (below, rest) = scratch.split_at_mut(places[index] * TILE_BYTES);
            let (own, above) = rest.split_at_mut(TILE_BYTES);
            let last = index + 1 == terms.len();
            let result = if last { &mut *output } else { &mut own[..self.count * kind.bytes()] };
            if let Term::Apply { op, back, .. } = term {
                ahead.iter_mut().filter_map(Iterator::next).for_each(threads::prefetch);
                (op.native)(back.map(|back| self.value(index - back, below, above)), result);
            } else if let Term::Call(call, back) = term {
                let ahead = ahead.each_mut().map(|parts| parts.next().unwrap_or_default());
                let operands =
                    Vec::from_iter(back.iter().map(|back| self.value(index - back, below, above)));
                call.compute(&operands, Layout::SAMPLES, result, ahead);
            } else if let Term::Table(_, start) = term {
                repeat(memory[index], (start + self.first) * kind.bytes(), result);
            }
        }
    }

    /// A term's values in this tile. `below` and `above` are the scratch memory on either side of
    /// the tile that is being written.
    #[inline(always)]
    fn value<'a>(&'a self, index: usize, below: &'a [u8], above: &'a [u8]) -> &'a [u8] {
        let ((term, kind), start) = (&self.work.terms[index], self.work.places[index] * TILE_BYTES);
        let memory = match term {
            Term::Load(_) => &self.work.memory[index][self.first * kind.bytes()..],
            Term::Frames(..) => self.transformed,
            _ if start < below.len() => &below[start..],
            _ => &above[start - below.len() - TILE_BYTES..],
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
