//! A selector's node, which passes one input on to one output with no copy.
//!
//! All inputs advance together, so an unselected input loses an item for each item that passes. If
//! the node does not wait for that item, the input owes it, and the item is dropped when it comes.
//! What an input still owes when it is selected is cancelled, since it may have been idle.

use super::{Node, Outputs};
use crate::Result;

/// The ports that a selector connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The input whose items and tags pass.
    pub input: usize,
    /// The output that gets them, unless they are dropped.
    pub output: Option<usize>,
    /// Whether an item passes only once every input has one.
    pub waits_for_all: bool,
}

/// How far one input of a selector is behind the node's count of items.
#[derive(Clone, Copy, Default)]
pub(super) struct Lag {
    /// The items to drop when they come.
    owed: u64,
    /// The items that were owed and then cancelled. The input's own offsets are lower by so many.
    pub cancelled: u64,
}

impl Node {
    /// Whether the node needs items on this input to go on.
    pub fn waits_for(&self, port: usize) -> bool {
        self.shape.selection.is_none_or(|it| it.waits_for_all || it.input == port)
    }

    /// The first item that may still get a tag, given that item for each input in its own offsets.
    pub fn settled_input(&self, each: impl Iterator<Item = u64>) -> u64 {
        let needed = each.enumerate().filter(|(port, _)| self.waits_for(*port));
        let own = |(port, item): (usize, u64)| item.saturating_add(self.progress.cancelled(port));
        needed.map(own).min().unwrap_or(u64::MAX)
    }

    /// Passes `items` of the selected input on.
    pub(super) fn select(&mut self, selection: Selection, items: usize) -> Result<Outputs> {
        let (input, mut outputs) = (selection.input, vec![Vec::new(); self.shape.outputs.len()]);
        let pieces =
            self.queues[input].take(items * self.shape.inputs[input].bytes(), &mut self.fuser)?;
        if let Some(output) = selection.output {
            outputs[output] = pieces;
            if self.progress.selected != selection.output {
                self.progress.unbroken_from = self.progress.made[output];
            }
        }
        self.progress.selected = selection.output;
        let others = self.progress.lags.iter_mut().enumerate().filter(|(port, _)| *port != input);
        others.for_each(|(_, lag)| lag.owed += items as u64);
        self.drop_owed_items().map(|()| outputs)
    }

    /// Drops the items that a selector's inputs owe, as far as they have come.
    pub fn drop_owed_items(&mut self) -> Result<()> {
        for port in 0..self.progress.lags.len() {
            let items = self.progress.lags[port].owed.min(self.queued(port) as u64);
            self.progress.lags[port].owed -= items;
            self.discard(port, items as usize)?;
        }
        Ok(())
    }

    /// Cancels what the selected input owes, after a setter.
    pub(super) fn cancel_owed_items(&mut self) {
        if let Some(Selection { input, .. }) = self.shape.selection {
            let lag = &mut self.progress.lags[input];
            let items = std::mem::take(&mut lag.owed);
            lag.cancelled += items;
            self.progress.postpone_tags(input, items);
        }
    }
}
