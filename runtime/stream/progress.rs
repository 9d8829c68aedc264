//! The item counts of a node's ports, and the placement of its tags.
//!
//! These counts restart when a scheduler resets its own, while the block's [`Clock`] runs on.

use std::collections::VecDeque;

use super::reach::Reaches;
use super::selection::Lag;
use super::{Burst, Clock, Count, DetectedBursts, Event, Message, RunReport, Shape, Tag, Tagging};
use crate::Datum;

/// A node's output counts, and the tags and messages that are passing through it.
pub struct Progress {
    /// How input tags are passed to the outputs.
    pub tagging: Tagging,
    /// The items given to each output.
    pub made: Vec<u64>,
    /// For a block that passes its input on, the first output item since it last dropped an item or
    /// inserted one.
    pub(super) unbroken_from: u64,
    /// For a selector, the output that got the latest items.
    pub(super) selected: Option<usize>,
    /// How many of the latest output items the block itself may still tag.
    open: u64,
    reaches: Reaches,
    /// For each input of a selector.
    pub(super) lags: Vec<Lag>,
    /// The clock when the counts were 0.
    origin: Clock,
    /// Tags on input items that have not been taken, sorted by offset.
    waiting: VecDeque<Event>,
    /// Tags placed on output items that have not been made yet.
    early: Vec<Event>,
    outgoing: Vec<Event>,
    /// The messages that the block has sent, if someone has subscribed to them.
    pub messages: Option<Vec<Message>>,
    /// A detector's bursts that have not ended. If the stream ends first, they tag its last item.
    pub ongoing: Vec<Burst>,
}

impl Progress {
    pub(super) fn new(shape: &Shape, origin: Clock) -> Self {
        Self {
            tagging: Tagging::default(),
            made: vec![0; shape.outputs.len()],
            unbroken_from: 0,
            selected: None,
            open: 0,
            reaches: Reaches::default(),
            lags: vec![Lag::default(); shape.selection.map_or(0, |_| shape.inputs.len())],
            origin,
            waiting: VecDeque::new(),
            early: Vec::new(),
            outgoing: Vec::new(),
            messages: None,
            ongoing: Vec::new(),
        }
    }

    /// Restarts the counts at 0. Keeps only the messages, and the tags that wait for an output
    /// item.
    pub(super) fn recount(&mut self, shape: &Shape, origin: Clock) {
        let Self { mut early, made, messages, .. } =
            std::mem::replace(self, Self::new(shape, origin));
        for event in &mut early {
            event.offset = event.offset.saturating_sub(made[event.port]);
        }
        (self.early, self.messages) = (early, messages);
    }

    pub(super) fn taken(&self, clock: &Clock) -> u64 {
        clock.inputs - self.origin.inputs
    }

    /// Queues a tag that has arrived on an input.
    pub fn receive(&mut self, mut event: Event) {
        event.offset +=
            self.tagging.delays.get(event.port).unwrap_or(&0) + self.cancelled(event.port);
        let place = self.waiting.partition_point(|other| other.offset <= event.offset);
        self.waiting.insert(place, event);
    }

    /// The tags on input items that have not been taken, sorted by offset.
    pub fn waiting(&self) -> impl Iterator<Item = &Event> {
        self.waiting.iter()
    }

    /// Those of the items before `end`.
    pub(super) fn tags_before(&mut self, end: u64) -> impl Iterator<Item = &mut Tag> {
        self.waiting.iter_mut().take_while(move |it| it.offset < end).map(|it| &mut it.tag)
    }

    /// See [`Lag::cancelled`]. It is 0 for any block but a selector.
    pub(super) fn cancelled(&self, port: usize) -> u64 {
        self.lags.get(port).map_or(0, |lag| lag.cancelled)
    }

    /// Moves the waiting tags of one input by so many items.
    pub(super) fn postpone_tags(&mut self, port: usize, items: u64) {
        self.waiting.iter_mut().filter(|it| it.port == port).for_each(|it| it.offset += items);
        self.waiting.make_contiguous().sort_by_key(|event| event.offset);
    }

    /// Sends a message, if someone has subscribed.
    pub fn send(&mut self, offset: u64, key: &str, value: Datum) {
        if let Some(messages) = &mut self.messages {
            messages.push(Message { offset, key: key.into(), value });
        }
    }

    /// Puts one of the block's own tags on its first output, and sends it as a message too.
    pub(super) fn mark(&mut self, offset: u64, tag: Tag) {
        if let Some(key) = tag.own_key().filter(|_| self.messages.is_some()) {
            self.send(offset, key, tag.value());
        }
        self.emit(0, offset, tag);
    }

    /// Tags an output.
    fn emit(&mut self, port: usize, offset: u64, tag: Tag) {
        self.outgoing.push(Event { port, offset, tag });
    }

    /// Places the tags that a run's report calls for. Call it before the run's outputs are counted.
    pub(super) fn note(&mut self, shape: &Shape, clock: &Clock, items: usize, report: RunReport) {
        for (at, key) in report.marks {
            let tag = Tag::Own { key, value: Datum::Nothing, source: None };
            self.mark(self.made[0].saturating_add_signed(at), tag);
        }
        for (port, at, key, value) in report.messages {
            self.send(self.made[port] + at as u64, key, value);
        }
        self.open = report.open as u64;
        let Some(placing) = shape.placing else { return };
        let (made, taken) = (self.made[0], self.taken(clock));
        let absolute = |(output, input)| (made + output as u64, taken as i64 + input);
        self.reaches.add_outputs(report.reaches.into_iter().map(absolute));
        for (output, Event { port: input, tag, .. }) in self.reaches.place(taken + items as u64) {
            for port in 0..if placing.first_port_only { 1 } else { self.made.len() } {
                if self.tagging.routes.as_ref().is_none_or(|routes| routes(input, port)) {
                    self.emit(port, placing.of(output), tag.clone());
                }
            }
        }
    }

    /// Tags the bursts that ended in a run. Call it before the run's outputs are counted.
    pub(super) fn find(&mut self, DetectedBursts { ended, ongoing }: DetectedBursts) {
        for (at, burst) in ended {
            self.mark(self.made[0] + at, Tag::Burst(burst));
        }
        self.ongoing = ongoing;
    }

    /// Removes and returns the output tags that are ready for the readers.
    pub fn take_outgoing(&mut self) -> Vec<Event> {
        let due = self.early.extract_if(.., |event| event.offset < self.made[event.port]);
        self.outgoing.drain(..).chain(due).collect()
    }

    /// Ends the stream. A filter's tags that wait for a further output item go to its last item,
    /// and so do a detector's bursts that have not ended.
    pub fn end_tags(&mut self, shape: &Shape) {
        for Event { port, tag, .. } in std::mem::take(&mut self.early) {
            if shape.rate.keeps_last_tags() && self.made[port] > 0 {
                self.emit(port, self.made[port] - 1, tag);
            }
        }
        for burst in std::mem::take(&mut self.ongoing) {
            self.mark(self.made[0].saturating_sub(1), Tag::Burst(burst));
        }
    }

    /// Moves the tags of the input items before `end` to the outputs, just before the run that
    /// takes those items. An output of variable rate gets the tags on its next item.
    pub(super) fn pass_on(&mut self, shape: &Shape, clock: &Clock, end: u64) {
        while let Some(Event { port: input, offset, tag }) =
            self.waiting.pop_front_if(|event| event.offset < end)
        {
            if shape.placing.is_some() {
                self.reaches.add_tag(Event { port: input, offset, tag });
                continue;
            }
            if shape.rate.skips(self.origin.inputs + offset) {
                continue;
            }
            let is_selected = |port: &usize| {
                shape.selection.is_none_or(|it| (it.input, it.output) == (input, Some(*port)))
            };
            for port in (0..self.made.len()).filter(is_selected) {
                if self.tagging.routes.as_ref().is_none_or(|routes| routes(input, port)) {
                    let offset = self.place(shape, clock, port, offset);
                    let list = match shape.count(port) {
                        Count::Exact(_) => &mut self.early,
                        Count::AtMost(_) => &mut self.outgoing,
                    };
                    list.push(Event { port, offset, tag: tag.clone() });
                }
            }
        }
    }

    /// The first item of output `port` that may still get a tag, given that input items from
    /// `input` on may still get tags. A filter's latest output stays open until all inputs of its
    /// decimation group have arrived. It also stays open while a tag waits for the next output,
    /// since the stream may end first.
    pub(super) fn settled(&self, shape: &Shape, clock: &Clock, port: usize, input: u64) -> u64 {
        let taken = self.taken(clock);
        let is_filter = matches!(shape.count(port), Count::Exact(rate) if rate.keeps_last_tags());
        let is_last = !self.ongoing.is_empty()
            || (is_filter && (!self.early.is_empty() || input < taken || clock.due(1) == 0));
        let place = self.place(shape, clock, port, input.min(taken));
        place.min(self.made[port].saturating_sub(self.open.max(is_last.into())))
    }

    fn place(&self, shape: &Shape, clock: &Clock, port: usize, input: u64) -> u64 {
        if let Some(placing) = shape.placing {
            let output = self.reaches.output_of(input).unwrap_or(self.made[port]);
            return placing.of(output);
        }
        let input = self.origin.inputs.saturating_add(input);
        let output = match shape.count(port) {
            Count::AtMost(_) => return self.made[port],
            Count::Exact(_) if self.tagging.nearest => clock.tag_output(input),
            Count::Exact(_) => clock.first_output_from(input),
        };
        output.saturating_sub(self.origin.outputs)
    }
}
