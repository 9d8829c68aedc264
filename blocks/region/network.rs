//! Nodes and the edges between them: the inside of a graph, a region or a composite block.

use super::siblings::Stage;
use super::sink::Sink;
use crate::fusion::Fuser;
use crate::fusion::Piece;
use crate::stream::{Event, Node, Outputs, Tag};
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
    /// The tags for that reader, each with its offset.
    pub tags: Vec<(u64, Tag)>,
    /// The first item that may still get a tag. Only a patient network keeps it.
    pub settled: u64,
    /// Vertices, each with its input port.
    pub readers: Vec<(usize, usize)>,
}

/// Steers a node from one item to the next.
pub(super) trait Pilot: Send {
    /// Makes the changes that are due, and returns the most items that the node may take now. The
    /// inputs from `settled` on may still get tags.
    fn steer(&mut self, node: &mut Node, settled: u64) -> Result<usize>;
}

pub(super) struct Vertex {
    /// `None` for an input of the network.
    pub node: Option<Node>,
    pub pilot: Option<Box<dyn Pilot>>,
    pub inputs: Vec<Wire>,
    pub outlets: Vec<Outlet>,
    /// Whether it has been told that it will get no more input.
    ended: bool,
}

pub(crate) struct Network {
    /// For the network's own inputs.
    pub(super) fuser: Fuser,
    /// Each comes after those that feed it.
    pub(super) vertices: Vec<Vertex>,
    /// The streams that are read from outside, on the device.
    pub(super) exits: Vec<Wire>,
    /// Whether items are held back until their tags have come.
    pub(super) patient: bool,
    /// The vertex that ran last, and so is to blame for an error.
    pub(super) latest: usize,
    /// The order in which the vertices run. It is worked out at the first run.
    stages: Vec<Stage>,
}

/// A vertex that is about to run.
pub(super) struct Turn {
    pub vertex: usize,
    /// What it takes, which may be nothing.
    pub items: usize,
    /// The first input that may still get a tag.
    settled: u64,
}

impl Network {
    pub fn new(device: &Device) -> Self {
        let (fuser, (vertices, exits, stages)) = (Fuser::new(device), Default::default());
        Self { fuser, vertices, exits, patient: false, latest: 0, stages }
    }

    pub fn device(&self) -> &Device {
        &self.fuser.device
    }

    /// Adds a vertex that passes on what it is fed.
    pub fn add_inputs(&mut self, items: &[Item]) -> usize {
        self.add_vertex(None, items)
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
        let outlet = |&item| Outlet {
            item,
            sink: None,
            kept: None,
            tags: Vec::new(),
            settled: u64::MAX,
            readers: Vec::new(),
        };
        self.stages.clear();
        self.vertices.push(Vertex {
            node,
            pilot: None,
            inputs: Vec::new(),
            outlets: items.iter().map(outlet).collect(),
            ended: false,
        });
        self.vertices.len() - 1
    }

    /// What has come to an exit, and the fuser that can compute it.
    pub(super) fn take_exit(&mut self, (vertex, port): Wire) -> (Vec<Piece>, &mut Fuser) {
        let Vertex { node, outlets, .. } = &mut self.vertices[vertex];
        let pieces = outlets[port].kept.replace(Vec::new()).unwrap_or_default();
        (pieces, node.as_mut().map_or(&mut self.fuser, |node| &mut node.fuser))
    }

    /// Makes a source give `items` more, and runs all that follows from them.
    pub(super) fn generate(&mut self, source: usize, mut items: usize) -> Result<()> {
        while items > 0 {
            let turn = self.turn(source, Some(items))?;
            items -= turn.items;
            self.run(&[turn], &mut Stage::of(source))?;
            self.drain()?;
        }
        Ok(())
    }

    /// Takes pieces as a vertex's outputs, and runs all that follows from them.
    pub(super) fn feed(&mut self, vertex: usize, outputs: Outputs) -> Result<()> {
        self.arrange()?;
        self.route(vertex, outputs)?;
        self.drain()
    }

    /// Lets go of its caller's memory.
    pub(super) fn detach(&mut self) -> Result<()> {
        self.vertices.iter_mut().flat_map(|vertex| &mut vertex.node).try_for_each(Node::detach)
    }

    /// Finds the siblings, and puts the loops where they belong.
    pub(super) fn arrange(&mut self) -> Result<()> {
        if self.stages.is_empty() {
            let stages = Stage::all(&self.vertices);
            for Stage { members, .. } in &stages {
                for vertex in members {
                    let node = self.vertices[*vertex].node.as_mut();
                    node.map_or(Ok(()), |node| node.settle_among(members.len()))?;
                }
            }
            self.stages = stages;
        }
        Ok(())
    }

    /// Runs all that can run.
    fn drain(&mut self) -> Result<()> {
        self.arrange()?;
        let mut stages = std::mem::take(&mut self.stages);
        let outcome = self.drain_stages(&mut stages);
        self.stages = stages;
        outcome
    }

    fn drain_stages(&mut self, mut stages: &mut [Stage]) -> Result<()> {
        while let Some((stage, later)) = stages.split_first_mut() {
            loop {
                let (turns, full) = self.turns(&stage.members)?;
                self.run(&turns, stage)?;
                // Blocks that make much of little must not pile it all up.
                if full {
                    self.drain_stages(later)?;
                }
                if turns.iter().all(|turn| turn.items == 0) {
                    break;
                }
            }
            stages = later;
        }
        Ok(())
    }

    /// The turns of as many siblings as can run at once, and whether memory has set a limit.
    fn turns(&mut self, members: &[usize]) -> Result<(Vec<Turn>, bool)> {
        let (mut turns, mut bytes, mut full) = (Vec::new(), 0_usize, false);
        for &vertex in members {
            let turn = self.turn(vertex, None)?;
            if let Some(node) = self.vertices[vertex].node.as_ref().filter(|_| turn.items > 0) {
                let (most, due) = (node.device().launch_bytes(), node.clock.due(turn.items as u64));
                let size: usize = node.shape.outputs.iter().map(|item| item.bytes()).sum();
                let (before, more) = (bytes, size.saturating_mul(due as usize));
                bytes = bytes.saturating_add(more);
                // The host's memory is better kept for what runs next.
                let room = if node.device().is_native() {
                    most.min(4 * node.device().batch_bytes())
                } else {
                    most
                };
                if before > 0 && bytes > room {
                    return Ok((turns, true));
                }
                full |= turn.items == node.shape.items_within(most);
            }
            turns.push(turn);
        }
        Ok((turns, full))
    }

    /// Runs all that can run, given the inputs and sources that have `ended`. Where a stream is
    /// complete, its last items get their last tags and are no longer held back.
    pub(super) fn drain_to_ends(&mut self, ended: impl Fn(usize) -> bool) -> Result<()> {
        loop {
            self.drain()?;
            let (exhausted, mut any) = (self.exhausted(&ended), false);
            for (vertex, exhausted) in self.vertices.iter_mut().zip(exhausted) {
                any |= exhausted && !vertex.ended;
                vertex.ended = exhausted;
            }
            if !any {
                return Ok(());
            }
        }
    }

    /// Steers a vertex, and decides how much it takes of what waits, or of items to be `generated`.
    fn turn(&mut self, vertex: usize, generated: Option<usize>) -> Result<Turn> {
        let (earlier, later) = self.vertices.split_at_mut(vertex);
        let Vertex { node: Some(node), pilot, inputs, .. } = &mut later[0] else {
            return Ok(Turn { vertex, items: 0, settled: u64::MAX });
        };
        self.latest = vertex;
        let settled = inputs.iter().map(|&(from, port)| earlier[from].outlets[port].settled);
        let settled = settled.min().filter(|_| self.patient).unwrap_or(u64::MAX);
        let most = pilot.as_mut().map_or(Ok(usize::MAX), |pilot| pilot.steer(node, settled))?;
        node.pass_late_tags();
        let items = generated.unwrap_or_else(|| node.available()).min(most);
        let items = if items > 0 { items.min(node.longest_run()) } else { 0 };
        Ok(Turn { vertex, items, settled })
    }

    /// Runs some siblings once, and hands on their outputs and tags.
    fn run(&mut self, turns: &[Turn], stage: &mut Stage) -> Result<()> {
        let all = stage.run(&mut self.vertices, turns, &mut self.latest)?;
        turns.iter().zip(all).try_for_each(|(turn, outputs)| self.hand_on(turn, outputs))
    }

    fn hand_on(&mut self, &Turn { vertex, settled, .. }: &Turn, outputs: Outputs) -> Result<()> {
        let Vertex { node: Some(node), outlets, ended, .. } = &mut self.vertices[vertex] else {
            return Ok(());
        };
        self.latest = vertex;
        let mut events = node.progress.take_outgoing();
        if *ended {
            node.progress.end_tags(&node.shape);
            events.extend(node.progress.take_outgoing());
        }
        for (port, outlet) in outlets.iter_mut().enumerate().filter(|_| self.patient) {
            outlet.settled = if *ended { u64::MAX } else { node.settled(port, settled) };
        }
        events.into_iter().for_each(|event| self.tag(vertex, event));
        self.route(vertex, outputs)
    }

    /// Hands a tag of a vertex's output to its readers. It must come before its item has run.
    pub(super) fn tag(&mut self, vertex: usize, Event { port, offset, tag }: Event) {
        let (earlier, later) = self.vertices.split_at_mut(vertex + 1);
        let outlet = &mut earlier[vertex].outlets[port];
        for &(reader, port) in &outlet.readers {
            if let Some(node) = &mut later[reader - vertex - 1].node {
                node.progress.receive(Event { port, offset, tag: tag.clone() });
            }
        }
        outlet.tags.extend(outlet.kept.is_some().then_some((offset, tag)));
    }

    /// Hands a vertex's outputs to their readers.
    pub(super) fn route(&mut self, index: usize, outputs: Outputs) -> Result<()> {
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
                        piece = Piece::Stored(fuser.carry(piece, reader.device())?);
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
