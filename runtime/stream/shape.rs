//! A block's ports, rate and history.

use super::{Rate, Selection};
use crate::Item;

/// How many items an output gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// The rate gives the exact count.
    Exact(Rate),
    /// A variable rate: the samples decide, the `Rate` is an upper bound, and the processor
    /// reports.
    AtMost(Rate),
}

/// Adjusts where a tag goes, relative to the first output that reaches the tag's input item.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placing {
    /// The output items by which a tag is moved later. It may be negative.
    pub shift: i64,
    /// A tag that would land before this output item lands on it instead, before the shift.
    pub earliest: u64,
    /// Whether only the first output port gets tags.
    pub first_port_only: bool,
}

impl Placing {
    /// The output item that gets a tag, given the first `output` that reaches the tag's input.
    pub fn of(self, output: u64) -> u64 {
        output.max(self.earliest).saturating_add_signed(self.shift)
    }
}

/// What the runtime needs to know of a block to schedule it, on any device.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The item type of each input.
    pub inputs: Vec<Item>,
    /// The item type of each output.
    pub outputs: Vec<Item>,
    /// When outputs are due. All ports share it.
    pub rate: Rate,
    /// The output ports of variable rate, for which `rate` is only an upper bound.
    bounded: Vec<usize>,
    /// The earlier items that the block sees before the new items of each run. They start as zeros.
    pub history: usize,
    /// The earlier items to keep, at least `history`, in case a setter asks for more history.
    pub kept_history: usize,
    /// Whether an output depends on all earlier inputs.
    pub recursive: bool,
    /// The parameter that reads and sets the next output's fractional position between two inputs.
    pub phase: Option<&'static str>,
    /// Roughly the multiply-adds that the native engine takes for each input item.
    pub work: f64,
    /// For a block whose samples decide which output item gets a tag, as in clock recovery.
    pub placing: Option<Placing>,
    /// For a selector, the ports that it connects.
    pub selection: Option<Selection>,
    /// The signal's delay from input to output, in input items. A vector of consecutive items has
    /// the time of its first item.
    pub delay: f64,
}

impl Shape {
    /// One input and one output, at one rate, with no history.
    pub fn new(input: Item, output: Item) -> Self {
        Self::of(vec![input], vec![output])
    }

    /// Any inputs and outputs, at one rate, with no history.
    pub fn of(inputs: Vec<Item>, outputs: Vec<Item>) -> Self {
        let (rate, bounded) = (Rate::leading(1, 1), Vec::new());
        // A pass over memory costs about one multiply-add for each byte.
        let work = inputs
            .iter()
            .chain(outputs.iter().take(inputs.is_empty().into()))
            .map(|item| item.bytes() as f64)
            .sum();
        Self {
            inputs,
            outputs,
            rate,
            bounded,
            history: 0,
            kept_history: 0,
            recursive: false,
            phase: None,
            work,
            placing: None,
            selection: None,
            delay: 0.0,
        }
    }

    /// Adds `more` multiply-adds for each sample of the first input to [`work`](Self::work).
    pub fn with_work(self, more: f64) -> Self {
        Self {
            work: self.work + more * self.inputs.first().map_or(1, |item| item.vlen) as f64,
            ..self
        }
    }

    /// Sets the rate.
    pub fn at(self, rate: Rate) -> Self {
        Self { rate, ..self }
    }

    /// Gives one output a variable rate, with the shape's rate as its upper bound.
    pub fn at_most(mut self, output: usize) -> Self {
        self.bounded.push(output);
        self
    }

    /// For a selector, whose setters decide which output gets items.
    pub fn selecting(self, selection: Selection) -> Self {
        let bounded = (0..self.outputs.len()).collect();
        Self { selection: Some(selection), bounded, work: 0.0, ..self }
    }

    /// Whether the rate is exact or only an upper bound for this output.
    pub fn count(&self, output: usize) -> Count {
        if self.bounded.contains(&output) {
            Count::AtMost(self.rate)
        } else {
            Count::Exact(self.rate)
        }
    }

    /// Whether any output has a variable rate.
    pub fn has_variable_rate(&self) -> bool {
        !self.bounded.is_empty()
    }

    /// Sets [`history`](Self::history) and [`kept_history`](Self::kept_history).
    pub fn with_history(self, history: usize, kept_history: usize) -> Self {
        Self { history, kept_history: kept_history.max(history), ..self }
    }

    /// Sets the history, and keeps extra so that a filter lengthened by a setter sees real samples.
    pub fn with_tunable_history(self, history: usize) -> Self {
        const SAMPLES: usize = 4096;
        let kept_history = SAMPLES.div_ceil(self.inputs[0].vlen);
        self.with_history(history, kept_history)
    }

    /// For outputs of variable rate, whose reported [reaches](super::RunReport::reaches) place the
    /// tags.
    pub fn placing_tags(self, placing: Placing) -> Self {
        Self { placing: Some(placing), ..self }
    }

    /// Sets the delay of a block whose output represents the signal `inputs` items before the
    /// output is due. Set the rate first.
    pub fn with_delay(self, inputs: f64) -> Self {
        let first = self.rate.time_of(0) as f64 / self.rate.interpolation as f64;
        Self { delay: inputs - first, ..self }
    }

    /// Sets the delay of a linear-phase filter with `taps` taps at `phases` times the input rate.
    pub fn with_filter_delay(self, taps: usize, phases: usize) -> Self {
        self.with_delay((taps - 1) as f64 / (2 * phases) as f64)
    }

    /// Marks the outputs as depending on all earlier inputs.
    pub fn recursive(self) -> Self {
        Self { recursive: true, ..self }
    }

    /// The most input items, at least one, for which every port moves at most `bytes`.
    pub fn items_within(&self, bytes: usize) -> usize {
        let by_outputs = self.rate.inputs_for(self.items_within_outputs(bytes) as u64);
        by_outputs.clamp(1, fit(&self.inputs, bytes) as u64) as usize
    }

    /// The most items, at least one, that take at most `bytes` on every output.
    pub fn items_within_outputs(&self, bytes: usize) -> usize {
        fit(if self.selection.is_some() { &self.outputs[..1] } else { &self.outputs }, bytes)
    }
}

/// The items, at least one, that fit in `bytes` on each port, and in four times that on all ports.
fn fit(items: &[Item], bytes: usize) -> usize {
    let sizes = || items.iter().map(|item| item.bytes());
    (bytes / sizes().max().unwrap_or(1).max(sizes().sum::<usize>() / 4)).max(1)
}
