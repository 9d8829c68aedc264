//! Sizes and counts that follow from the blocks' rates alone, before any sample is computed.

use super::{Runner, Vertex, Wire};
use crate::Result;
use crate::stream::{Node, UNLIMITED};

/// Room from this size up counts as unlimited, so that no rate scales it down to a limit.
const NEARLY_UNLIMITED: i64 = UNLIMITED / 2;

impl Runner {
    /// The vertices that are blocks with no input.
    pub fn sources(&self) -> Vec<usize> {
        let is_source = |index: &usize| {
            self.vertices[*index].node.as_ref().is_some_and(|node| node.shape.inputs.is_empty())
        };
        (0..self.vertices.len()).filter(is_source).collect()
    }

    /// The most bytes that each output would hold after the source blocks made `generated` items.
    /// `fed` pairs an input's vertex with the bytes that it would get.
    pub fn predict(&self, fed: &[(usize, usize)], generated: usize) -> Vec<usize> {
        let (given, all) = (self.predict_streams(fed, generated), self.outputs.iter());
        all.map(|it| given[it.wire.0][it.wire.1].saturating_add(it.queue.bytes())).collect()
    }

    /// Likewise, the most bytes that each port of each vertex would give.
    pub fn predict_streams(&self, fed: &[(usize, usize)], generated: usize) -> Vec<Vec<usize>> {
        let mut given: Vec<Vec<usize>> = Vec::new();
        for (index, vertex) in self.vertices.iter().enumerate() {
            let coming: Vec<_> =
                vertex.inputs.iter().map(|&(from, port)| given[from][port]).collect();
            given.push(match &vertex.node {
                None => vec![fed.iter().find(|it| it.0 == index).map_or(0, |it| it.1)],
                Some(node) => {
                    let items =
                        if coming.is_empty() { generated } else { node.available_with(&coming) };
                    let due = usize::try_from(node.clock.due(items as u64)).unwrap_or(usize::MAX);
                    vertex
                        .outlets
                        .iter()
                        .map(|outlet| due.saturating_mul(outlet.item.bytes()))
                        .collect()
                }
            });
        }
        given
    }

    /// For each vertex, the input items that it may take without overfilling a buffer downstream.
    /// The number is negative for a vertex that has already taken too many.
    ///
    /// `exit` gives the free items in a stream's buffer outside the runner. `edge` gets a vertex,
    /// an input port and the items that the vertex may take, and gives the items that may wait at
    /// that port.
    pub fn room(
        &self,
        exit: impl Fn(Wire) -> i64,
        edge: impl Fn(usize, usize, i64) -> i64,
    ) -> Vec<i64> {
        let mut rooms = vec![UNLIMITED; self.vertices.len()];
        for (index, vertex) in self.vertices.iter().enumerate().rev() {
            let at_reader = |(output, &(reader, port)): (usize, &(usize, usize))| {
                // Items held for a frame or for tags take no room, since only further input frees
                // them.
                let pending = self.node(reader).map_or(0, |node| match node.pending(port) {
                    pending @ 1.. if self.holds_frames_at(reader) => node.whole_frames(pending),
                    pending => pending,
                });
                let made = vertex.node.as_ref().map_or(0, |node| node.progress.made[output]);
                let held = made.saturating_sub(vertex.outlets[output].settled);
                edge(reader, port, rooms[reader]) - (pending as u64).saturating_sub(held) as i64
            };
            let readers = vertex.outlets.iter().enumerate().flat_map(|(output, outlet)| {
                outlet.readers.iter().map(move |reader| (output, reader))
            });
            let readers = readers.map(at_reader);
            let exits = (0..vertex.outlets.len()).map(|port| exit((index, port)));
            rooms[index] = match (readers.chain(exits).min(), &vertex.node) {
                (None | Some(NEARLY_UNLIMITED..), _) => UNLIMITED,
                (Some(room), Some(node)) => node.clock.inputs_within(room),
                (Some(room), None) => room,
            };
        }
        rooms
    }

    /// For each vertex, the largest FFT [hop](crate::stream::Node::frame_items) among its own block
    /// and the blocks that it feeds with no change of rate. It is 1 where a whole frame would make
    /// more output than one kernel launch may.
    pub fn frames(&self) -> Vec<usize> {
        let mut frames = vec![1; self.vertices.len()];
        for (index, Vertex { node, outlets, .. }) in self.vertices.iter().enumerate().rev() {
            let passes = node
                .as_ref()
                .is_none_or(|node| node.shape.rate.interpolation == node.shape.rate.decimation);
            let readers = outlets.iter().flat_map(|outlet| &outlet.readers).filter(|_| passes);
            let own = node.as_ref().map_or(1, |node| node.frame_items());
            frames[index] = readers.map(|(reader, _)| frames[*reader]).fold(own, usize::max);
        }
        if frames.iter().any(|frame_items| *frame_items > 1) {
            let share = self.device().launch_bytes() / self.outputs.len().max(1);
            let exit = |wire: Wire| match self.output_of(wire).is_some() {
                true => (share / self.item(wire).bytes()) as i64,
                false => UNLIMITED,
            };
            for (frame_items, room) in frames.iter_mut().zip(self.room(exit, |_, _, room| room)) {
                *frame_items = if *frame_items as i64 <= room { *frame_items } else { 1 };
            }
        }
        frames
    }

    /// The most bytes of the runner's input that one FFT frame needs, or 0 if no block has frames.
    pub fn longest_frame(&self) -> f64 {
        let (mut bytes_per_item, mut longest) = (Vec::<f64>::new(), 0.0_f64);
        for (index, Vertex { node, inputs, .. }) in self.vertices.iter().enumerate() {
            let own = self.item((index, 0)).bytes() as f64;
            let (Some(node), Some((from, _))) = (node, inputs.first()) else {
                bytes_per_item.push(own);
                continue;
            };
            if node.frame_items() > 1 {
                longest = longest.max(node.frame_items() as f64 * bytes_per_item[*from]);
            }
            // Behind a gate, the next item may never come.
            let ratio = if node.shape.has_variable_rate() { 0.0 } else { node.shape.rate.ratio() };
            bytes_per_item.push(bytes_per_item[*from] / ratio);
        }
        longest
    }

    /// For each vertex, whether it can give no more output, because a stream upstream is closed.
    pub fn exhausted(&self) -> Vec<bool> {
        let mut all: Vec<bool> = Vec::new();
        for Vertex { node, inputs, closed, to_generate, .. } in &self.vertices {
            let is_drained = |(port, (from, _)): (usize, &Wire)| {
                let is_empty = |node: &Node| node.waits_for(port) && node.pending(port) == 0;
                all[*from] && node.as_ref().is_some_and(is_empty)
            };
            // Another input may still owe a tag for an item that the block has taken.
            let settled = |&(from, port): &Wire| match all[from] {
                true => u64::MAX,
                false => self.vertices[from].outlets[port].settled,
            };
            let has_its_tags =
                |node: &Node| node.settled_input(inputs.iter().map(settled)) >= node.taken();
            all.push(if inputs.is_empty() {
                *closed && *to_generate == 0
            } else {
                inputs.iter().enumerate().any(is_drained) && node.as_ref().is_some_and(has_its_tags)
            });
        }
        all
    }

    /// The most bytes that wait on one input of any block with several inputs, downstream of
    /// `start`.
    pub fn waiting_at_joins(&self, start: usize) -> usize {
        let mut reached: Vec<bool> = Vec::new();
        for (index, vertex) in self.vertices.iter().enumerate() {
            reached.push(index == start || vertex.inputs.iter().any(|(from, _)| reached[*from]));
        }
        let joins = self.vertices.iter().filter(|vertex| vertex.inputs.len() > 1);
        let edges = joins
            .flat_map(|vertex| vertex.inputs.iter().enumerate().map(move |edge| (vertex, edge)));
        let after = edges.filter(|(_, (_, (from, _)))| reached[*from]);
        after
            .filter_map(|(vertex, (port, _))| Some(vertex.node.as_ref()?.waiting(port)))
            .max()
            .unwrap_or(0)
    }

    /// Resets to the start of a stream. Returns false after a fault, or if a block can't be reset.
    pub fn rewind(&mut self) -> bool {
        for output in &mut self.outputs {
            output.queue = super::OutputQueue::new(output.queue.item_bytes());
        }
        self.reopen();
        (self.outgoing, self.arriving) = Default::default();
        self.fault.is_none()
            && self.vertices.iter_mut().flat_map(|it| &mut it.node).all(Node::rewind)
    }

    /// Advances as if each input had received `items` zeros. Returns each vertex's output count.
    pub fn skip(&mut self, items: u64) -> Result<Vec<u64>> {
        let mut counts: Vec<u64> = Vec::new();
        for vertex in &mut self.vertices {
            let items = vertex.inputs.iter().map(|(from, _)| counts[*from]).min().unwrap_or(items);
            counts.push(vertex.node.as_mut().map_or(Ok(items), |node| node.skip(items))?);
        }
        Ok(counts)
    }
}
