//! What follows from a network's rates alone, with no sample.

use std::collections::HashSet;

use super::network::{Network, Vertex, Wire};
use crate::Result;
use crate::stream::UNLIMITED;

/// Room that no ring has, and that stays unlimited through any rate.
const FAR: i64 = UNLIMITED / 2;

impl Network {
    /// The vertices that are blocks with no input.
    pub(super) fn sources(&self) -> Vec<usize> {
        let is_source = |index: &usize| {
            self.vertices[*index].node.as_ref().is_some_and(|node| node.shape.inputs.is_empty())
        };
        (0..self.vertices.len()).filter(is_source).collect()
    }

    /// The most bytes that each outlet would give, were some vertices fed so many, and were the sources to
    /// make `generated` items.
    pub(super) fn predict(&self, fed: &[(usize, usize)], generated: usize) -> Vec<Vec<usize>> {
        let mut given: Vec<Vec<usize>> = Vec::new();
        for (index, vertex) in self.vertices.iter().enumerate() {
            let coming: Vec<_> =
                vertex.inputs.iter().map(|&(from, port)| given[from][port]).collect();
            given.push(match &vertex.node {
                None => fed
                    .iter()
                    .filter(|(input, _)| *input == index)
                    .map(|(_, bytes)| *bytes)
                    .collect(),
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

    /// For each vertex, the items that it may take, or be fed. It is below 0 for one that is ahead.
    ///
    /// `exit` gives a stream's room outside the network. `edge` gets a vertex, one of its inputs and
    /// the items that it may take, and gives the items that may wait there.
    pub(super) fn room(
        &self,
        exit: impl Fn(Wire) -> i64,
        edge: impl Fn(usize, usize, i64) -> i64,
    ) -> Vec<i64> {
        let mut rooms = vec![UNLIMITED; self.vertices.len()];
        for (index, vertex) in self.vertices.iter().enumerate().rev() {
            let at_reader = |(output, &(reader, port)): (usize, &(usize, usize))| {
                let pending = self.vertices[reader].node.as_ref().map_or(0, |n| n.pending(port));
                // What is held back for its tags takes no room, since only further input frees it.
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
                (None | Some(FAR..), _) => UNLIMITED,
                (Some(room), Some(node)) => node.clock.inputs_within(room),
                (Some(room), None) => room,
            };
        }
        rooms
    }

    /// For each vertex, the largest [grain](crate::stream::Node::grain) of the blocks that its items
    /// reach one for one. It is 1 where that would bring too much to the exits.
    pub(super) fn grains(&self) -> Vec<usize> {
        let mut grains = vec![1; self.vertices.len()];
        for (index, Vertex { node, outlets, .. }) in self.vertices.iter().enumerate().rev() {
            let passes = node
                .as_ref()
                .is_none_or(|node| node.shape.rate.interpolation == node.shape.rate.decimation);
            let readers = outlets.iter().flat_map(|outlet| &outlet.readers).filter(|_| passes);
            let own = node.as_ref().map_or(1, |node| node.grain());
            grains[index] = readers.map(|(reader, _)| grains[*reader]).fold(own, usize::max);
        }
        if grains.iter().any(|grain| *grain > 1) {
            let exits: HashSet<_> = self.exits.iter().copied().collect();
            let share = self.device().launch_bytes() / exits.len().max(1);
            let exit = |wire: Wire| match exits.contains(&wire) {
                true => (share / self.vertices[wire.0].outlets[wire.1].item.bytes()) as i64,
                false => UNLIMITED,
            };
            for (grain, room) in grains.iter_mut().zip(self.room(exit, |_, _, room| room)) {
                *grain = if *grain as i64 <= room { *grain } else { 1 };
            }
        }
        grains
    }

    /// For each vertex, whether it can give no more, if the inputs and sources in `ended` can't.
    pub(super) fn exhausted(&self, ended: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut all: Vec<bool> = Vec::new();
        for (index, Vertex { node, inputs, .. }) in self.vertices.iter().enumerate() {
            let dry = |(port, (from, _)): (usize, &Wire)| {
                all[*from] && node.as_ref().is_some_and(|node| node.pending(port) == 0)
            };
            // Another input may still owe a tag for an item that the block has taken.
            let taken = node.as_ref().map_or(0, |node| node.taken());
            let has_its_tags = |&(from, port): &Wire| {
                all[from] || self.vertices[from].outlets[port].settled >= taken
            };
            all.push(if inputs.is_empty() {
                ended(index)
            } else {
                inputs.iter().enumerate().any(dry) && inputs.iter().all(has_its_tags)
            });
        }
        all
    }

    /// The most bytes that wait on any edge after a vertex, at a block with several inputs.
    pub(super) fn surplus(&self, start: usize) -> usize {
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

    /// Moves on as if so many items had come to each input, and returns each vertex's count.
    pub fn skip(&mut self, items: u64) -> Result<Vec<u64>> {
        let mut counts: Vec<u64> = Vec::new();
        for vertex in &mut self.vertices {
            let items = vertex.inputs.iter().map(|(from, _)| counts[*from]).min().unwrap_or(items);
            counts.push(vertex.node.as_mut().map_or(Ok(items), |node| node.skip(items))?);
        }
        Ok(counts)
    }
}
