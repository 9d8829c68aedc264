//! Runs a processor on contiguous windows of history and new items.
//!
//! A long stored piece is read in place, and only the seam is copied: the history together with the
//! piece's first items. Short pieces are copied behind the history, and so are deferred pieces,
//! which must be written somewhere anyway. A processor that reads across seams needs no copy of
//! the history, unless the new items are fewer.

use clradio_device::{Buffer, Chunk};

use super::queue::Queue;
use super::rate::Clock;
use super::{Processor, RunReport, Shape, Span};
use crate::fusion::{Deferred, Fuser, Piece};
use crate::{Device, Item, Result};

/// The shortest piece, in bytes, to read in place. Below it, a copy costs less than the extra
/// kernel launch for the seam.
pub(super) fn long_piece(device: &Device) -> usize {
    if device.is_native() { 64 << 10 } else { 1 << 20 }
}

/// The latest items of each input.
#[derive(Clone)]
pub(super) struct History {
    pub chunks: Vec<Chunk>,
    /// How many of the latest items belong to the present stream, counting the zeros before its
    /// start. Older items date from before a reconnection, or are zeros in place of items that were
    /// not kept.
    pub valid: usize,
}

impl Default for History {
    fn default() -> Self {
        Self { chunks: Vec::new(), valid: usize::MAX }
    }
}

impl History {
    /// Trims each input's history to `shape.kept_history` items, or pads it with leading zeros.
    fn fit(&mut self, shape: &Shape, fuser: &mut Fuser) -> Result<()> {
        for (port, item) in shape.inputs.iter().enumerate() {
            let (bytes, known) = (shape.kept_history * item.bytes(), self.chunks.get(port));
            let fitted = match known {
                None => fuser.device.zeros(bytes)?,
                Some(known) if known.bytes() >= bytes => known.suffix(bytes),
                Some(known) => {
                    let zeros = fuser.device.zeros(bytes - known.bytes())?;
                    fuser.join(vec![Piece::Stored(zeros), Piece::Stored(known.clone())], 1)?
                }
            };
            match self.chunks.get_mut(port) {
                Some(known) => *known = fitted,
                None => self.chunks.push(fitted),
            }
        }
        Ok(())
    }
}

/// A node's waiting input and its history.
pub(super) struct Inputs<'a> {
    pub shape: &'a Shape,
    pub queues: &'a mut [Queue],
    pub history: &'a mut History,
    pub fuser: &'a mut Fuser,
}

impl Inputs<'_> {
    fn begin(&mut self, items: usize) -> Result<()> {
        if self.shape.kept_history > 0 {
            self.history.fit(self.shape, self.fuser)?;
        }
        self.history.valid = self.history.valid.saturating_add(items).min(self.shape.kept_history);
        Ok(())
    }

    /// Runs the processor on `items` of each queue, from where `clock` stands. The first output is
    /// written to `place`, if that is given.
    pub fn run(
        mut self,
        processor: &mut dyn Processor,
        mut clock: Clock,
        items: usize,
        mut place: Option<Buffer>,
    ) -> Result<(Vec<Vec<Piece>>, RunReport)> {
        self.begin(items)?;
        let shape = self.shape;
        let total = clock.due(items as u64) as usize;
        let mut all = RunReport { made: vec![0; shape.outputs.len()], ..RunReport::default() };
        let mut buffers = shape
            .outputs
            .iter()
            .map(|item| {
                place.take().map_or_else(|| self.fuser.device.lease(total * item.bytes()), Ok)
            })
            .collect::<Result<Vec<_>>>()?;
        let (mut done, across) = (0, processor.reads_across_seams());
        let frame = processor.frame_items() as u64;
        // A live batch begins and ends in mid-frame. Cutting it at the grid would cost a launch.
        let (begun, end) = (clock.inputs % frame, clock.inputs % frame + items as u64);
        let frame = if begun == 0 || end.is_multiple_of(frame) || end < frame { frame } else { 1 };
        while done < items {
            let limit = processor.longest_run().min(items - done);
            let absorbed = self.next_to_absorb(limit, processor)?;
            let windows = match &absorbed {
                Some(piece) => vec![(piece.bytes() / shape.inputs[0].bytes(), Vec::new())],
                None => self.next_windows(
                    limit,
                    across,
                    (clock.inputs % frame) as usize,
                    frame as usize,
                )?,
            };
            for (count, inputs) in windows {
                let span @ Span { outputs, .. } = clock.span(count);
                let parts = buffers.iter_mut().zip(&shape.outputs).zip(&all.made);
                let mut targets: Vec<_> = parts
                    .map(|((buffer, item), made)| {
                        buffer.part(made * item.bytes(), outputs * item.bytes())
                    })
                    .collect();
                match &absorbed {
                    Some(piece) => processor.absorb(span, piece, &mut targets)?,
                    None => processor.run(span, &inputs, &mut targets)?,
                }
                let RunReport { made, marks, messages, reaches, open } =
                    processor.report().unwrap_or_default();
                all.marks.extend(marks.into_iter().map(|(at, key)| (at + all.made[0] as i64, key)));
                let later = |(port, at, key, value): (usize, usize, _, _)| {
                    (port, at + all.made[port], key, value)
                };
                all.messages.extend(messages.into_iter().map(later));
                let moved = |(output, input)| (output + all.made[0], input + done as i64);
                all.reaches.extend(reaches.into_iter().map(moved));
                for (port, sum) in all.made.iter_mut().enumerate() {
                    *sum += made.get(port).unwrap_or(&outputs);
                }
                all.open = open;
                clock.advance(count as u64);
                done += count;
            }
        }
        let piece = |((buffer, item), made): ((Buffer, &Item), &usize)| {
            Vec::from_iter(
                (*made > 0).then(|| Piece::Stored(buffer.freeze().slice(0, made * item.bytes()))),
            )
        };
        Ok((buffers.into_iter().zip(&shape.outputs).zip(&all.made).map(piece).collect(), all))
    }

    /// Takes `items` of each queue, in windows of at most `longest`. `each` gets a window's count of
    /// new items, and two chunks for each input, which start with the history.
    pub fn across_seams(
        mut self,
        mut items: usize,
        longest: usize,
        mut each: impl FnMut(usize, &[Chunk]) -> Result<()>,
    ) -> Result<()> {
        self.begin(items)?;
        while items > 0 {
            for (count, inputs) in self.next_windows(longest.min(items), true, 0, 1)? {
                each(count, &inputs)?;
                items -= count;
            }
        }
        Ok(())
    }

    /// Takes `items` of each queue, as one chunk for each input that starts with the history.
    pub fn whole(mut self, items: usize) -> Result<Vec<Chunk>> {
        self.begin(items)?;
        Ok(self.take(items, items, false)?.into_iter().flat_map(|(_, chunks)| chunks).collect())
    }

    /// Takes up to `limit` items of the next piece, if it is deferred and the processor absorbs it.
    fn next_to_absorb(
        &mut self,
        limit: usize,
        processor: &dyn Processor,
    ) -> Result<Option<Deferred>> {
        let next = self.queues.first().and_then(|queue| queue.pieces().next());
        let Some(Piece::Deferred(piece)) = next else { return Ok(None) };
        let bytes = piece.bytes().min(limit * self.shape.inputs[0].bytes());
        let piece = processor.absorbs(piece).then(|| piece.slice(0, bytes)).flatten();
        if piece.is_some() {
            self.queues[0].take(bytes, self.fuser)?;
        }
        Ok(piece)
    }

    /// Takes up to `limit` items, as one or two windows. A window is a count of new items and one
    /// chunk for each input, or two chunks if the processor reads `across` seams. Windows end at
    /// the limit or at the end of a frame of `frame` items. The current frame already has `begun`
    /// items.
    fn next_windows(
        &mut self,
        limit: usize,
        across: bool,
        begun: usize,
        frame: usize,
    ) -> Result<Vec<(usize, Vec<Chunk>)>> {
        let Self { shape, queues, fuser, .. } = self;
        let long = long_piece(&fuser.device);
        // A piece that is read in place must also hold the next history.
        let (long, least) =
            if across { (0, shape.kept_history) } else { (long, 2 * shape.kept_history) };
        let ports = || shape.inputs.iter().zip(queues.iter());
        let stretches: Vec<_> = ports()
            .map(|(item, queue)| {
                stretch(queue, item.bytes(), limit, long.max(least * item.bytes()))
            })
            .collect();
        let count = stretches.iter().map(|(count, _)| *count).min().unwrap_or(limit);
        let whole = match count {
            _ if begun > 0 => (frame - begun).min(limit),
            _ if count == limit => count,
            _ => (count / frame * frame).max(frame).min(limit),
        };
        let in_place = (across || stretches.iter().all(|(_, in_place)| *in_place))
            && (least..=count).contains(&whole);
        let seam = if across { 0 } else { shape.history.next_multiple_of(frame) };
        self.take(whole, if in_place { seam.min(whole) } else { whole }, across)
    }

    /// Takes `count` items. The first `gathered` are copied behind the history, and the rest are
    /// read in place.
    fn take(
        &mut self,
        count: usize,
        gathered: usize,
        across: bool,
    ) -> Result<Vec<(usize, Vec<Chunk>)>> {
        let Self { shape, queues, history, fuser } = self;
        let (mut seams, mut bodies) = (Vec::new(), Vec::new());
        for (port, (item, queue)) in shape.inputs.iter().zip(queues.iter_mut()).enumerate() {
            let (size, alignment) = (item.bytes(), item.sample_type.bytes());
            let mut pieces = queue.take(count * size, fuser)?;
            let earlier = history.chunks.get(port).filter(|_| shape.kept_history > 0).cloned();
            let latest = if gathered < count {
                let body = fuser.join(pieces, alignment)?;
                if across {
                    bodies.push(earlier.as_ref().unwrap_or(&body).suffix(shape.history * size));
                } else if let Some(earlier) = earlier.filter(|_| gathered > 0) {
                    let seam =
                        [earlier.suffix(shape.history * size), body.slice(0, gathered * size)];
                    seams.push(fuser.join(seam.map(Piece::Stored).into(), alignment)?);
                }
                let read = if across { count } else { count - gathered + shape.history };
                bodies.push(body.suffix(read * size));
                body
            } else {
                pieces.splice(..0, earlier.map(Piece::Stored));
                let joined = fuser.join(pieces, alignment)?;
                seams.extend(across.then(|| joined.slice(0, 0)));
                seams.push(joined.suffix((shape.history + count) * size));
                joined
            };
            if shape.kept_history > 0 {
                history.chunks[port] =
                    fuser.device.keep(latest.suffix(shape.kept_history * size))?;
            }
        }
        Ok([(gathered, seams), (count - gathered, bodies)]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .collect())
    }
}

/// How many items, up to `limit`, to take next from a queue, and whether they lie in one long
/// piece.
fn stretch(queue: &Queue, size: usize, limit: usize, long: usize) -> (usize, bool) {
    match queue.first_long(long.max(size), limit * size) {
        Some((0, bytes)) => (bytes / size, true),
        Some((before, _)) => (before.div_ceil(size), false),
        None => (limit, false),
    }
}
