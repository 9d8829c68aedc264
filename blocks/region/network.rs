//! Nodes and the edges between them: the inside of a graph, or of a composite block.

use super::sink::Sink;
use crate::fusion::Fuser;
use crate::fusion::Piece;
use crate::spec::Recipe;
use crate::stream::Node;
use crate::{Device, Item, Result};

/// A vertex, and one of its outputs.
pub(crate) type Wire = (usize, usize);

/// A stream, and who reads it.
pub(super) struct Outlet {
    pub item: Item,
    /// For a reader on the host.
    pub sink: Option<Sink>,
    /// For a reader outside the network, on the device.
    kept: Option<Vec<Piece>>,
    /// Vertices, each with its input port.
    readers: Vec<(usize, usize)>,
}

pub(super) struct Vertex {
    /// `None` for an input of the network.
    pub node: Option<Node>,
    pub inputs: Vec<Wire>,
    pub outlets: Vec<Outlet>,
}

pub(crate) struct Network {
    /// For the network's own inputs.
    fuser: Fuser,
    /// Each comes after those that feed it.
    pub(super) vertices: Vec<Vertex>,
    /// The streams that are read from outside, on the device.
    exits: Vec<Wire>,
    /// The vertices that a composite block's setters change. The others keep their state.
    tunable: Vec<usize>,
}

impl Network {
    pub fn new(device: &Device) -> Self {
        Self {
            fuser: Fuser::new(device),
            vertices: Vec::new(),
            exits: Vec::new(),
            tunable: Vec::new(),
        }
    }

    pub fn device(&self) -> &Device {
        &self.fuser.device
    }

    /// Adds a vertex that passes on what it is fed.
    pub fn add_inputs(&mut self, items: &[Item]) -> usize {
        self.add_vertex(None, items)
    }

    pub fn add_part(&mut self, recipe: &dyn Recipe, inputs: &[Wire], tunable: bool) -> Result<()> {
        let index = self.add_node(Node::new(recipe, self.device())?, inputs);
        self.tunable.extend(tunable.then_some(index));
        Ok(())
    }

    pub fn add_exit(&mut self, wire: Wire) {
        let outlet = &mut self.vertices[wire.0].outlets[wire.1];
        (outlet.kept, outlet.sink) = (Some(Vec::new()), None);
        self.exits.push(wire);
    }

    pub(super) fn add_node(&mut self, node: Node, inputs: &[Wire]) -> usize {
        let items = node.shape.outputs.clone();
        let index = self.add_vertex(Some(node), &items);
        self.vertices[index].inputs = inputs.into();
        for (port, &(vertex, output)) in inputs.iter().enumerate() {
            self.vertices[vertex].outlets[output].readers.push((index, port));
        }
        index
    }

    fn add_vertex(&mut self, node: Option<Node>, items: &[Item]) -> usize {
        let outlet = |&item| Outlet { item, sink: None, kept: None, readers: Vec::new() };
        self.vertices.push(Vertex {
            node,
            inputs: Vec::new(),
            outlets: items.iter().map(outlet).collect(),
        });
        self.vertices.len() - 1
    }

    /// Runs a composite block, whose inputs are its first vertex.
    pub fn pass(&mut self, inputs: Vec<Vec<Piece>>) -> Result<Vec<Vec<Piece>>> {
        self.feed(0, inputs)?;
        Ok(self.exits.clone().into_iter().map(|wire| self.take_exit(wire).0).collect())
    }

    /// What has come to an exit, and the fuser that can compute it.
    pub(super) fn take_exit(&mut self, (vertex, port): Wire) -> (Vec<Piece>, &mut Fuser) {
        let Vertex { node, outlets, .. } = &mut self.vertices[vertex];
        let pieces = outlets[port].kept.replace(Vec::new()).unwrap_or_default();
        (pieces, node.as_mut().map_or(&mut self.fuser, |node| &mut node.fuser))
    }

    /// Makes a source give `items` more, and runs all that follows from them.
    pub(super) fn generate(&mut self, source: usize, mut items: usize) -> Result<()> {
        while items > 0
            && let Some(node) = &mut self.vertices[source].node
        {
            let batch = items.min(node.shape.items_within(node.device().launch_bytes()));
            let outputs = node.run(batch)?;
            self.feed(source, outputs)?;
            items -= batch;
        }
        Ok(())
    }

    /// Follows a composite block's setters. `new` has the same parts.
    pub fn retune(&mut self, mut new: Self, set: &[&str]) {
        for &index in &self.tunable {
            if let (Some(old), Some(new)) =
                (&mut self.vertices[index].node, new.vertices[index].node.take())
            {
                old.adopt_from(new, set);
            }
        }
    }

    /// Takes pieces as a vertex's outputs, and runs all that follows from them.
    pub(super) fn feed(&mut self, vertex: usize, outputs: Vec<Vec<Piece>>) -> Result<()> {
        self.route(vertex, outputs)?;
        self.drain_from(vertex + 1)
    }

    fn drain_from(&mut self, first: usize) -> Result<()> {
        for index in first..self.vertices.len() {
            while let Some(node) = &mut self.vertices[index].node
                && node.available() > 0
            {
                let most = node.shape.items_within(node.device().launch_bytes());
                let (items, more) = (node.available().min(most), node.available() > most);
                let outputs = node.run(items)?;
                self.route(index, outputs)?;
                // A block that makes much of little must not pile it all up.
                if more {
                    self.drain_from(index + 1)?;
                }
            }
        }
        Ok(())
    }

    /// Hands a vertex's outputs to their readers.
    fn route(&mut self, index: usize, outputs: Vec<Vec<Piece>>) -> Result<()> {
        let (earlier, later) = self.vertices.split_at_mut(index + 1);
        let Vertex { node, outlets, .. } = &mut earlier[index];
        let fuser = node.as_mut().map_or(&mut self.fuser, |node| &mut node.fuser);
        for (outlet, pieces) in outlets.iter_mut().zip(outputs) {
            let outside = usize::from(outlet.sink.is_some()) + usize::from(outlet.kept.is_some());
            let pieces = fuser.share(pieces, outlet.readers.len() + outside)?;
            for &(reader, port) in &outlet.readers {
                let Some(reader) = &mut later[reader - index - 1].node else { continue };
                for mut piece in pieces.iter().cloned() {
                    if !reader.device().shares_memory_with(&fuser.device) {
                        let chunk = fuser.store(piece)?;
                        let download = fuser.device.download(chunk)?;
                        piece = Piece::Stored(reader.device().upload(download.wait()?)?);
                    }
                    reader.push(port, piece)?;
                }
            }
            if let Some(kept) = &mut outlet.kept {
                kept.extend(pieces.iter().cloned());
            }
            if let Some(sink) = &mut outlet.sink {
                sink.send(pieces, fuser)?;
            }
        }
        Ok(())
    }
}
