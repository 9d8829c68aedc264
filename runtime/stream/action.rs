//! What a block does with its samples.

use std::any::{Any, TypeId};
use std::sync::Arc;

use clradio_device::{Chunk, Device, Target};

use super::{DetectedBursts, Gather, Looping, Selection, SharedWork, Tag};
use crate::fusion::{Deferred, Formula, Framer, Piece};
use crate::{Datum, Error, Result};

/// Named values that a block changes by itself, such as an oscillator's phase.
pub type Readings = Vec<(&'static str, f64)>;
/// Waits for readings that are still being downloaded from a device, and returns them.
pub type LateReadings = Arc<dyn Fn() -> Result<Readings> + Send + Sync>;

/// How a node computes its outputs.
pub enum Action {
    /// The bytes pass untouched, as items of another size.
    Relabel,
    /// Each input passes to its output, with zeros inserted or items dropped as the rate says.
    Shift,
    /// One input passes to one output.
    Select(Selection),
    /// Deinterleaves the input. Each plane of the [`Gather`] is an output.
    Split(Gather),
    /// Each output is a formula of the inputs' elements, which can fuse with its neighbours'.
    Elementwise(Vec<Formula>),
    /// An FFT of each frame, which can fuse with the element-wise blocks after it.
    Transform(Arc<dyn Framer>),
    /// A composite block, whose inner blocks do the work.
    Parts(Box<dyn Parts>),
    /// The general case: the block's own code runs on contiguous input.
    Process(Box<dyn Processor>),
}

impl Action {
    /// Wraps a processor.
    pub fn process(processor: impl Processor) -> Self {
        Self::Process(Box::new(processor))
    }

    /// The processor, if this is a `Process` action.
    pub fn processor(&self) -> Option<&dyn Processor> {
        if let Self::Process(processor) = self { Some(processor.as_ref()) } else { None }
    }

    /// A key for grouping siblings. Actions with different keys can't share a kernel.
    pub fn kind(&self) -> (std::mem::Discriminant<Self>, Option<TypeId>) {
        (
            std::mem::discriminant(self),
            self.processor().map(|processor| (processor as &dyn Any).type_id()),
        )
    }

    /// The action's transforms that a setter would replace.
    pub fn framers(&self) -> Vec<Arc<dyn Framer>> {
        match self {
            Self::Transform(framer) => vec![framer.clone()],
            Self::Parts(parts) => parts.framers(),
            _ => Vec::new(),
        }
    }
}

/// The running blocks inside a composite block.
pub trait Parts: Any + Send {
    /// Runs the inner blocks on the pieces of each input, and returns the pieces of each output.
    fn pass(&mut self, inputs: Vec<Vec<Piece>>) -> Result<Vec<Vec<Piece>>>;

    /// The bursts that a detector found in the latest [`pass`](Self::pass).
    fn findings(&mut self) -> Option<DetectedBursts> {
        None
    }

    /// Copies samples that still lie in the caller's memory to the pool.
    fn detach(&mut self) -> Result<()>;

    /// Applies setters. `new` was built with the new values, and `set` names the changed
    /// parameters.
    fn retune(&mut self, new: Box<dyn Parts>, set: &[&str]);

    /// See [`Processor::take_over`].
    fn take_over(&mut self, _previous: &mut dyn Any, _set: &[&str]) {}

    /// See [`Action::framers`].
    fn framers(&self) -> Vec<Arc<dyn Framer>>;

    /// See [`Processor::frame_items`].
    fn frame_items(&self) -> usize;

    /// Advances as if each input had received `items` zeros, with no computation.
    fn skip(&mut self, items: u64) -> Result<()>;
}

/// What a processor tells of a run beyond what its rate predicts.
#[derive(Default)]
pub struct RunReport {
    /// The items made on each output.
    pub made: Vec<usize>,
    /// The block's own tags for the first output: an offset from the run's first output item, and a
    /// key.
    pub marks: Vec<(i64, &'static str)>,
    /// Messages that are no tags: an output port, an offset from the run's first item there, a key
    /// and a value.
    pub messages: Vec<(usize, usize, &'static str, Datum)>,
    /// For a block that [places its tags](super::Shape::placing_tags): pairs of an output item and
    /// its reach, the last input item whose tags it takes. Both count from the start of the run. A
    /// run ends before each tagged item, so the list needs only the outputs up to the first that
    /// reaches the run's first input, and the outputs that reach past the run's last input.
    pub reaches: Vec<(usize, i64)>,
    /// How many of the stream's latest output items a later run may still tag.
    pub open: usize,
}

/// The part of a stream that one call of a processor covers. Positions count from the stream's
/// start.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The position of the first new input item.
    pub first_input: u64,
    /// New items on each input, at least one.
    pub inputs: usize,
    /// The position of the first output item.
    pub first_output: u64,
    /// Items due on each output, possibly none. For an output of variable rate, the upper bound.
    pub outputs: usize,
    /// The time from the first new input to the first output, in the [`Rate`](super::Rate)'s ticks.
    pub lead: u64,
}

/// A block's signal processing code and state, on one device.
pub trait Processor: Any + Send {
    /// Fills each output. Each input holds the block's history, followed by the span's new items.
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()>;

    /// Whether the block's single input may come as two chunks, which saves the copy that would
    /// join them. If so, `run` always gets two chunks, and the first may be empty.
    fn reads_across_seams(&self) -> bool {
        false
    }

    /// Whether the processor can consume this deferred piece of its single input without the piece
    /// being stored first. Only a block with no history can.
    fn absorbs(&self, _piece: &Deferred) -> bool {
        false
    }

    /// Like [`run`](Self::run), on a piece that [`absorbs`](Self::absorbs) has accepted.
    fn absorb(
        &mut self,
        _span: Span,
        _piece: &Deferred,
        _outputs: &mut [Target<'_>],
    ) -> Result<()> {
        Err(Error::invalid("this block needs its input in memory"))
    }

    /// The most new input items that the next run may have. It is at least 1.
    fn longest_run(&self) -> usize {
        usize::MAX
    }

    /// The hop between FFT frames in input items, or 1 with no frames. A partly filled frame costs
    /// as much as a full frame. A run that starts or ends at a multiple of the hop is cut only at
    /// such multiples, so that the frames lie at fixed places in the stream.
    fn frame_items(&self) -> usize {
        1
    }

    /// A processor that can compute this block together with siblings of the same input stream and
    /// rate, as a filter bank does. Siblings that are `staggered` lie behind valves, so their
    /// outputs may be due at different input items.
    fn shared_work(&self, _device: &Device, _staggered: bool) -> Option<Box<dyn SharedWork>> {
        None
    }

    /// `Some` for a feedback loop, whose [`run`](Self::run) serves only the native engine.
    fn looping(&self) -> Option<&Looping> {
        None
    }

    /// Sees each tag of the next run's items before it is passed on, and may change it. With a
    /// variable rate, these are the tags of the run's first item.
    fn read_tag(&mut self, _tag: &mut Tag) -> Result<()> {
        Ok(())
    }

    /// Called after each run. A block of variable rate, or with tags of its own, must return a
    /// report.
    fn report(&mut self) -> Option<RunReport> {
        None
    }

    /// Takes over the state, other than history, of the processor that setters have replaced. `set`
    /// names the changed parameters.
    fn take_over(&mut self, _previous: &mut dyn Any, _set: &[&str]) {}

    /// Advances free-running state, such as an oscillator, past `outputs` items that are not
    /// computed.
    fn skip(&mut self, _outputs: u64) {}

    /// Resets the state for a new stream. Returns false if the processor should be rebuilt instead.
    fn rewind(&mut self) -> bool {
        false
    }

    /// The current values of what changes as the block runs, such as a phase.
    fn readings(&self) -> Readings {
        Vec::new()
    }

    /// Fetches newer readings, if the latest state is still being downloaded from a device.
    fn late_readings(&self) -> Option<LateReadings> {
        None
    }
}
