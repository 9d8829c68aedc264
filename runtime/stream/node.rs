//! One running block.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clradio_device::OutputMemory;

use super::on_host::own_state;
use super::progress::Progress;
use super::queue::Queue;
use super::rate::Clock;
use super::window::{History, Inputs};
use super::{Action, Processor, Shape, Tag, elementwise, frames};
use crate::fusion::{Fuser, Piece};
use crate::{Device, Result};

/// The pieces for each output.
pub type Outputs = Vec<Vec<Piece>>;

/// How a node runs among its siblings, in flags that other threads can read.
#[derive(Default)]
pub struct SiblingStatus {
    /// Whether the node has enough siblings for their kernel launches to merge.
    pub enough_to_merge: AtomicBool,
    /// Whether the node has ever shared computation or a kernel launch with its siblings.
    pub merged: AtomicBool,
    /// Whether the node is a feedback loop that runs on the CPU, for lack of parallel channels.
    pub on_host: AtomicBool,
}

/// A running block: its action, the input that waits for it, its history and its stream position.
pub struct Node {
    /// The block's ports, rate and history length.
    pub shape: Shape,
    /// Evaluates deferred pieces on the node's device.
    pub fuser: Fuser,
    /// Decides when outputs are due.
    pub clock: Clock,
    /// The item counts, tags and messages.
    pub progress: Progress,
    /// What computes the outputs.
    pub action: Action,
    /// Shared with the block's [`Control`](crate::Control).
    pub sibling_status: Arc<SiblingStatus>,
    /// The reader's memory to write into, if the block has one output and no block reads it.
    pub output_memory: Option<OutputMemory>,
    /// See [`Spec::measurements`](crate::Spec::measurements).
    pub(crate) measurements: &'static [&'static str],
    pub(super) queues: Vec<Queue>,
    pub(super) history: History,
}

impl Node {
    /// A node at the start of a stream.
    pub fn new(shape: Shape, action: Action, device: &Device) -> Self {
        let clock = Clock::new(shape.rate);
        Self {
            fuser: Fuser::new(device),
            progress: Progress::new(&shape, clock),
            queues: shape.inputs.iter().map(|_| Queue::default()).collect(),
            history: History::default(),
            sibling_status: Arc::default(),
            output_memory: None,
            measurements: &[],
            clock,
            action,
            shape,
        }
    }

    /// The device on which the node runs.
    pub fn device(&self) -> &Device {
        &self.fuser.device
    }

    /// Queues a piece on an input.
    pub fn push(&mut self, port: usize, piece: Piece) -> Result<()> {
        self.queues[port].push(piece, &mut self.fuser)
    }

    /// Announces bytes for an input that are on their way from another device.
    pub fn expect(&mut self, port: usize, bytes: usize) {
        self.queues[port].expected += bytes;
    }

    /// Whether any such bytes have yet to come.
    pub fn expects_input(&self) -> bool {
        self.queues.iter().any(|queue| queue.expected > 0)
    }

    /// Queues a piece that has been [announced](Self::expect).
    pub fn push_expected(&mut self, port: usize, piece: Piece) -> Result<()> {
        self.queues[port].expected -= piece.bytes();
        self.push(port, piece)
    }

    /// Items that count as taken, but stay in the queues until their group or frame is complete.
    fn held(&self) -> usize {
        match self.action {
            Action::Relabel | Action::Elementwise(_) => {
                (self.clock.inputs % self.shape.rate.decimation) as usize
            }
            Action::Transform(_) => (self.shape.rate.time_of(0) - self.clock.lead) as usize,
            _ => 0,
        }
    }

    /// The items that every input has waiting. It is 0 for a source, which runs only on request.
    pub fn available(&self) -> usize {
        let ports = (0..self.queues.len()).filter(|port| self.waits_for(*port));
        ports.map(|port| self.queued(port)).min().unwrap_or(0) - self.held()
    }

    /// The whole items in one input's queue.
    pub(super) fn queued(&self, port: usize) -> usize {
        self.queues[port].bytes() / self.shape.inputs[port].bytes()
    }

    /// The items that would be available after `coming[port]` more bytes on each input.
    pub fn available_with(&self, coming: &[usize]) -> usize {
        let bytes =
            |port| self.waiting(port).saturating_add(coming.get(port).copied().unwrap_or(0));
        let ports = self.shape.inputs.iter().enumerate().filter(|(port, _)| self.waits_for(*port));
        ports.map(|(port, item)| bytes(port) / item.bytes()).min().unwrap_or(0) - self.held()
    }

    /// The bytes in one input's queue, or on their way to it.
    pub fn waiting(&self, port: usize) -> usize {
        self.queues[port].bytes() + self.queues[port].expected
    }

    /// The whole items that wait on one input.
    pub fn pending(&self, port: usize) -> usize {
        self.waiting(port) / self.shape.inputs[port].bytes() - self.held()
    }

    /// The items taken from each input since the start or the latest [`recount`](Self::recount).
    pub fn taken(&self) -> u64 {
        self.progress.taken(&self.clock)
    }

    /// The number of items that the node can take before it reaches input item `end`.
    pub fn items_before(&self, end: u64) -> usize {
        usize::try_from(end.saturating_sub(self.taken())).unwrap_or(usize::MAX)
    }

    /// Drops the next `items` of one input.
    pub fn discard(&mut self, port: usize, items: usize) -> Result<()> {
        self.queues[port].take(items * self.shape.inputs[port].bytes(), &mut self.fuser).map(drop)
    }

    /// Copies queued samples that still lie in the caller's memory to the pool.
    pub fn detach(&mut self) -> Result<()> {
        if let Action::Parts(parts) = &mut self.action {
            parts.detach()?;
        }
        self.queues.iter_mut().try_for_each(|queue| queue.detach(&mut self.fuser))
    }

    /// Whether the node defers its outputs for a reader to fuse with, and whether it can fuse with
    /// deferred inputs.
    pub fn fuses(&self) -> (bool, bool) {
        let extends = matches!(self.action, Action::Elementwise(_) | Action::Relabel);
        (extends || matches!(self.action, Action::Transform(_)), extends)
    }

    /// Whether the block only passes its input on or leaves it out, as a valve or a selector does.
    pub fn passes_input_on(&self) -> bool {
        matches!(self.action, Action::Shift | Action::Select(_))
    }

    /// Tags the next item of the first output.
    pub fn tag_next(&mut self, tag: Tag) {
        self.progress.mark(self.progress.made[0], tag);
    }

    /// Passes on the tags that came after their items had been taken.
    pub fn pass_late_tags(&mut self) {
        self.progress.pass_on(&self.shape, &self.clock, self.taken());
    }

    /// The first item of output `port` that may still get a tag, given that input items from
    /// `input` on may still get tags.
    pub fn settled(&self, port: usize, input: u64) -> u64 {
        self.progress.settled(&self.shape, &self.clock, port, input)
    }

    /// The most input items for the next run. A block of variable rate stops before a tagged item,
    /// since only then is it known which output item gets the tag.
    pub fn longest_run(&self) -> usize {
        let (most, taken) = (self.shape.items_within(self.device().launch_bytes()), self.taken());
        let mut tagged = self.progress.waiting().take_while(|_| self.shape.has_variable_rate());
        let next = tagged.find(|event| event.offset > taken);
        next.map_or(most, |event| (event.offset - taken).min(most as u64) as usize)
    }

    /// See [`Processor::frame_items`](super::Processor::frame_items).
    pub fn frame_items(&self) -> usize {
        let frame_items = match &self.action {
            Action::Process(processor) => processor.frame_items(),
            Action::Parts(parts) => parts.frame_items(),
            _ => 1,
        };
        if frame_items > 1 {
            frame_items.min(self.shape.items_within(self.device().launch_bytes()))
        } else {
            1
        }
    }

    /// Rounds `items` down so that a run of that length ends on a frame boundary.
    pub fn whole_frames(&self, items: usize) -> usize {
        let begun = (self.clock.inputs + items as u64) % self.frame_items() as u64;
        items.saturating_sub(begun as usize)
    }

    /// Advances a new node as if it had taken `items` zeros, and returns its count of output items.
    pub fn skip(&mut self, items: u64) -> Result<u64> {
        self.clock.advance(items);
        match &mut self.action {
            Action::Process(processor) => processor.skip(self.clock.outputs),
            Action::Parts(parts) => parts.skip(items)?,
            _ => {}
        }
        for port in 0..self.queues.len() {
            let zeros = zero_pieces(self.held() * self.shape.inputs[port].bytes(), &self.fuser)?;
            zeros.into_iter().try_for_each(|piece| self.push(port, piece))?;
        }
        Ok(self.clock.outputs)
    }

    /// Resets the node to the start of a stream. Returns false if its action can't be reset.
    pub fn rewind(&mut self) -> bool {
        (self.clock, self.history) = (Clock::new(self.shape.rate), History::default());
        let subscribed = self.progress.messages.is_some();
        self.progress = Progress::new(&self.shape, self.clock);
        self.progress.messages = subscribed.then(Vec::new);
        self.queues.fill_with(Queue::default);
        match &mut self.action {
            Action::Process(processor) => processor.rewind(),
            action => !matches!(action, Action::Parts(_)),
        }
    }

    /// Drops the waiting input and restarts the item counts at 0, for a scheduler that has emptied
    /// its buffers and reset its own counters.
    pub fn recount(&mut self) -> Result<()> {
        self.progress.recount(&self.shape, self.clock);
        let held = self.held();
        if self.clock.inputs > 0 {
            self.history.valid = 0;
        }
        for (queue, item) in self.queues.iter_mut().zip(&self.shape.inputs) {
            queue.truncate(held * item.bytes(), &mut self.fuser)?;
        }
        Ok(())
    }

    /// Takes `items`, at least one, from every input, and returns all the output that they
    /// determine.
    pub fn run(&mut self, items: usize) -> Result<Outputs> {
        let (held, decimation) = (self.held(), self.shape.rate.decimation);
        let whole = ((held + items) as u64 / decimation * decimation) as usize;
        let end = self.taken() + items as u64;
        let Self { shape, fuser, clock, progress, action, queues, history, output_memory, .. } =
            self;
        if let Action::Process(processor) = action {
            progress.tags_before(end).try_for_each(|tag| processor.read_tag(tag))?;
        }
        progress.pass_on(shape, clock, end);
        let mut take = |items: usize, fuser: &mut Fuser| -> Result<Vec<Vec<Piece>>> {
            let ports = queues.iter_mut().zip(&shape.inputs);
            ports.map(|(queue, item)| queue.take(items * item.bytes(), fuser)).collect()
        };
        let outputs = match action {
            Action::Relabel => take(whole, fuser)?,
            Action::Shift => {
                let dropped = clock.lead.clamp(0, items as i128) as usize;
                let zeros = (-clock.lead).max(0) as usize * shape.inputs[0].bytes();
                if clock.lead != 0 {
                    progress.unbroken_from = progress.made[0] + (-clock.lead).max(0) as u64;
                }
                take(dropped, fuser)?;
                let (mut outputs, zeros) =
                    (take(items - dropped, fuser)?, zero_pieces(zeros, fuser)?);
                for pieces in &mut outputs {
                    // Store the samples. A reader that fused across the delay would need a new
                    // kernel when a setter inserts zeros.
                    if !fuser.device.is_native() {
                        let stored = pieces.drain(..).map(|piece| fuser.store(piece));
                        *pieces =
                            stored.map(|chunk| chunk.map(Piece::Stored)).collect::<Result<_>>()?;
                    }
                    pieces.splice(..0, zeros.clone());
                }
                outputs
            }
            &mut Action::Select(selection) => self.select(selection, items)?,
            Action::Split(gather) => {
                let pieces = take(items, fuser)?.concat();
                let planes = gather.split(&fuser.join(pieces, 1)?, items)?;
                planes.into_iter().map(|plane| vec![Piece::Stored(plane)]).collect()
            }
            Action::Parts(parts) => {
                let outputs = parts.pass(take(items, fuser)?)?;
                parts.findings().into_iter().for_each(|findings| progress.find(findings));
                outputs
            }
            Action::Elementwise(formulas) => {
                elementwise::run(formulas, shape, clock.inputs - held as u64, whole, queues, fuser)?
            }
            Action::Transform(framer) => {
                let due = clock.due(items as u64) as usize;
                vec![frames::take(framer, due, shape.inputs[0], &mut queues[0], fuser)?]
            }
            Action::Process(processor) => {
                let (due, size) = (clock.due(items as u64) as usize, shape.outputs[0].bytes());
                let place = output_memory.as_mut().filter(|_| !shape.has_variable_rate());
                let place = place.and_then(|all| all.take(&fuser.device, clock.outputs, due, size));
                let inputs = Inputs { shape, queues, history, fuser };
                let (outputs, report) = inputs.run(processor.as_mut(), *clock, items, place)?;
                progress.note(shape, clock, items, report);
                outputs
            }
        };
        self.count(items, &outputs);
        Ok(outputs)
    }

    /// Advances the clock and the output counts after a run.
    pub(super) fn count(&mut self, items: usize, outputs: &Outputs) {
        let ports = self.progress.made.iter_mut().zip(outputs).zip(&self.shape.outputs);
        for ((made, pieces), item) in ports {
            *made += (pieces.iter().map(Piece::bytes).sum::<usize>() / item.bytes()) as u64;
        }
        self.clock.advance(items as u64);
    }

    /// Switches to the shape and action that setters have made. `set` names the changed parameters.
    pub fn adopt(&mut self, shape: Shape, action: Action, set: &[&str]) {
        self.clock.retime(shape.rate);
        if shape.phase.is_some_and(|name| set.contains(&name)) {
            self.clock.set_phase(shape.rate.phase());
        }
        self.shape = shape;
        self.cancel_owed_items();
        match (&mut self.action, action) {
            (Action::Parts(old), Action::Parts(new)) => old.retune(new, set),
            (Action::Process(old), Action::Process(mut new)) => {
                new.take_over(own_state(old.as_mut()), set);
                *old = new;
            }
            (old, new) => *old = new,
        }
    }

    /// Takes over another node's state, such as a phase, but not its queues or stream position.
    pub fn take_over(&mut self, previous: &mut Self, set: &[&str]) {
        // A recursive filter's latest inputs are part of its state.
        let is_filter = self.action.processor().is_some_and(|it| it.looping().is_none());
        if self.shape.recursive && is_filter && self.device().shares_memory_with(previous.device())
        {
            self.history = previous.history.clone();
        }
        match (&mut self.action, &mut previous.action) {
            (Action::Process(new), Action::Process(old)) => {
                new.take_over(own_state(old.as_mut()), set)
            }
            (Action::Parts(new), Action::Parts(old)) => new.take_over(old.as_mut(), set),
            _ => {}
        }
    }

    /// The block's current readings, including a resampler's phase.
    pub fn readings(&self) -> Vec<(&'static str, f64)> {
        let mut readings = self.action.processor().map(Processor::readings).unwrap_or_default();
        readings.extend(self.shape.phase.map(|name| (name, self.clock.phase())));
        readings
    }
}

/// Pieces that hold `bytes` zeros in all, as views of one small buffer.
fn zero_pieces(bytes: usize, fuser: &Fuser) -> Result<Vec<Piece>> {
    if bytes == 0 {
        return Ok(Vec::new());
    }
    let zeros = fuser.device.zeros(bytes.min(fuser.device.batch_bytes()))?;
    let piece = |start: usize| Piece::Stored(zeros.slice(0, zeros.bytes().min(bytes - start)));
    Ok((0..bytes).step_by(zeros.bytes()).map(piece).collect())
}
