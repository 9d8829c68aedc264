//! What follows from a network's rates alone, with no sample.

use super::Network;
use crate::Result;

impl Network {
    /// The vertices that are blocks with no input.
    pub(super) fn sources(&self) -> Vec<usize> {
        let is_source = |index: &usize| {
            self.vertices[*index].node.as_ref().is_some_and(|node| node.shape.inputs.is_empty())
        };
        (0..self.vertices.len()).filter(is_source).collect()
    }

    /// The bytes that each outlet would give, were some vertices fed so many, and were the sources to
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

    /// For each vertex, the first of its items that an item of the vertex `start` can affect.
    pub(super) fn follow(&self, start: usize, item: u64) -> Vec<Option<u64>> {
        let mut places: Vec<Option<u64>> = Vec::new();
        for (index, vertex) in self.vertices.iter().enumerate() {
            let earliest = vertex.inputs.iter().filter_map(|(from, _)| places[*from]).min();
            let through = vertex
                .node
                .as_ref()
                .zip(earliest)
                .map(|(node, item)| node.clock.first_output_from(item));
            places.push(if index == start { Some(item) } else { through });
        }
        places
    }

    /// The most bytes that wait on any edge after a vertex, at a block with several inputs.
    pub(super) fn surplus(&self, start: usize) -> usize {
        let reached = self.follow(start, 0);
        let joins = self.vertices.iter().filter(|vertex| vertex.inputs.len() > 1);
        let edges = joins
            .flat_map(|vertex| vertex.inputs.iter().enumerate().map(move |edge| (vertex, edge)));
        let after = edges.filter(|(_, (_, (from, _)))| reached[*from].is_some());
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
