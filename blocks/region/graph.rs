//! Blocks joined into a graph, which runs on the thread that writes to it.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Control;
use super::network::{Network, Outlet, Vertex, Wire};
use crate::fusion::Piece;
use crate::item::MAX_ITEM_BYTES;
use crate::stream::{Node, Progress};
use crate::{Block, Burst, Device, Error, Item, Result, Sample};

/// The most blocks and inputs in one graph.
pub const MAX_BLOCKS: usize = 1 << 14;

/// A block in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    graph: u64,
    index: usize,
}

/// A stream in a [`Graph`]: one of its inputs, or an output of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    node: NodeId,
    index: usize,
}

impl NodeId {
    /// One of the block's outputs.
    pub fn output(self, index: usize) -> Port {
        Port { node: self, index }
    }
}

/// Blocks and their connections, with the state of the stream that runs through them.
///
/// Add inputs, blocks and outputs, then write and read in any order. Samples stay on the device
/// between blocks, and every output that the input so far determines can be read at once, so a
/// stream needs no flush.
pub struct Graph {
    id: u64,
    pub(super) network: Network,
    /// For each of the network's vertices that is a block.
    pub(super) controls: Vec<Option<Control>>,
    started: bool,
    hushed: bool,
    /// After a fault in mid-stream no later sample can be trusted, so it is reported from then on.
    fault: Option<Error>,
}

impl Graph {
    /// An empty graph, whose inputs go to `device`.
    pub fn new(device: &Device) -> Self {
        static GRAPHS: AtomicU64 = AtomicU64::new(0);
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        Self {
            id,
            network: Network::new(device),
            controls: Vec::new(),
            started: false,
            hushed: false,
            fault: None,
        }
    }

    /// The same, for a front end that has its own way to warn of a block's parameters.
    #[doc(hidden)]
    pub fn hushed(device: &Device) -> Self {
        Self { hushed: true, ..Self::new(device) }
    }

    /// Adds a stream for [`write`](Self::write) to feed.
    pub fn input(&mut self, item: Item) -> Result<Port> {
        self.check_room()?;
        if !(1..=MAX_ITEM_BYTES).contains(&item.bytes()) {
            return Err(Error::invalid(format!(
                "an item must have 1 to {MAX_ITEM_BYTES} bytes, unlike {item}"
            )));
        }
        self.controls.push(None);
        Ok(NodeId { graph: self.id, index: self.network.add_inputs(&[item]) }.output(0))
    }

    /// Adds a block on the graph's device. Any number of blocks may read one port.
    pub fn add(&mut self, block: &Block, inputs: &[Port]) -> Result<NodeId> {
        self.add_on(&self.network.device().clone(), block, inputs)
    }

    /// Adds a block on any device. Between two devices, samples pass through the host.
    pub fn add_on(&mut self, device: &Device, block: &Block, inputs: &[Port]) -> Result<NodeId> {
        self.check_room()?;
        let (kind, wanted) = (block.kind(), block.inputs());
        if inputs.len() != wanted.len() {
            return Err(Error::invalid(format!(
                "{kind} takes {} input(s), not {}",
                wanted.len(),
                inputs.len()
            )));
        }
        for (index, (port, wanted)) in inputs.iter().zip(wanted).enumerate() {
            let given = self.item(*port)?;
            if !given.goes_with(*wanted) {
                return Err(Error::invalid(format!(
                    "{kind}: input {index} takes {wanted}, not {given}"
                )));
            }
        }
        let (control, mut node) = Control::new(block, device)?;
        node.progress.bursts = Some(Vec::new());
        if self.hushed {
            control.hush()
        } else {
            control.warn()
        }
        let wires: Vec<_> = inputs.iter().map(|port| (port.node.index, port.index)).collect();
        self.controls.push(Some(control));
        Ok(NodeId { graph: self.id, index: self.network.add_node(node, &wires) })
    }

    /// Brings a stream to the host, for [`read`](Self::read).
    pub fn output(&mut self, port: Port) -> Result<Port> {
        self.check_unstarted()?;
        self.outlet(port)?.sink.get_or_insert_default();
        Ok(port)
    }

    /// The items that a stream carries.
    pub fn item(&self, port: Port) -> Result<Item> {
        let outlets = &self.vertex(port.node)?.outlets;
        let missing = || {
            Error::invalid(format!(
                "there is no output {} on a block with {}",
                port.index,
                outlets.len()
            ))
        };
        outlets.get(port.index).map(|outlet| outlet.item).ok_or_else(missing)
    }

    /// A handle that changes a block's parameters, from any thread.
    pub fn control(&self, node: NodeId) -> Result<Control> {
        self.vertex(node)?;
        self.controls[node.index]
            .clone()
            .ok_or_else(|| Error::invalid("an input has no parameters"))
    }

    /// Feeds an input with any number of samples, or with their bytes as `u8`.
    ///
    /// Where a block has several inputs, the samples of the one that is ahead wait in the device's
    /// memory, so write to them in turn.
    pub fn write<T: Sample>(&mut self, input: Port, samples: &[T]) -> Result<()> {
        self.check_type::<T>(input)?;
        if self.vertex(input.node)?.node.is_some() {
            return Err(Error::invalid("only an input of the graph can be written to"));
        }
        let device = self.network.device().clone();
        for batch in bytemuck::cast_slice(samples).chunks(device.batch_bytes()) {
            self.step(|network| {
                network.feed(input.node.index, vec![vec![Piece::Stored(device.upload(batch)?)]])
            })?;
        }
        self.guarded(|_| Ok(()))
    }

    /// Makes a block with no input, such as a signal source, give `items` more.
    pub fn generate(&mut self, source: NodeId, items: usize) -> Result<()> {
        self.vertex(source)?;
        if !self.network.sources().contains(&source.index) {
            return Err(Error::invalid("only a block with no input can generate"));
        }
        self.step(|network| network.generate(source.index, items))
    }

    /// Appends to `samples` all of an output that has not been read, waiting for the device.
    pub fn read<T: Sample>(&mut self, output: Port, samples: &mut Vec<T>) -> Result<()> {
        self.collect(output, samples, true)
    }

    /// Like [`read`](Self::read), but leaves what is still on its way, so that the device keeps
    /// working while the next samples are fetched.
    pub fn read_ready<T: Sample>(&mut self, output: Port, samples: &mut Vec<T>) -> Result<()> {
        self.collect(output, samples, false)
    }

    /// Takes the bursts that a `burst_detector` has seen end since this was last called.
    pub fn bursts(&mut self, detector: NodeId) -> Result<Vec<Burst>> {
        Ok(self.detector(detector)?.bursts.as_mut().map(std::mem::take).unwrap_or_default())
    }

    /// The bursts that it has not seen end, as they would be if the stream ended here.
    pub fn ongoing_bursts(&mut self, detector: NodeId) -> Result<Vec<Burst>> {
        Ok(self.detector(detector)?.ongoing.clone())
    }

    fn detector(&mut self, detector: NodeId) -> Result<&mut Progress> {
        let kind = self.control(detector)?.kind();
        let node = self.network.vertices[detector.index].node.as_mut();
        let node = node.filter(|_| kind == "burst_detector");
        Ok(&mut node.ok_or_else(|| Error::invalid(format!("{kind} finds no bursts")))?.progress)
    }

    fn collect<T: Sample>(&mut self, output: Port, samples: &mut Vec<T>, wait: bool) -> Result<()> {
        self.check_type::<T>(output)?;
        if self.outlet(output)?.sink.is_none() {
            return Err(Error::invalid("only a port that was passed to `output` can be read"));
        }
        self.guarded(|graph| {
            graph.outlet(output)?.sink.as_mut().map_or(Ok(()), |sink| sink.collect(samples, wait))
        })
    }

    pub(super) fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.fault.is_none() {
            self.fault = work(self).err();
        }
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Takes one batch through the graph, with the latest parameters.
    fn step(&mut self, work: impl FnOnce(&mut Network) -> Result<()>) -> Result<()> {
        self.started = true;
        self.steer();
        self.guarded(|graph| work(&mut graph.network))?;
        self.each_node(|control, node| control.observe(node));
        Ok(())
    }

    pub(super) fn steer(&mut self) {
        self.each_node(|control, node| _ = control.steer(node));
    }

    pub(super) fn each_node(&mut self, visit: impl Fn(&Control, &mut Node)) {
        let nodes = self.network.vertices.iter_mut().map(|vertex| vertex.node.as_mut());
        for (control, node) in self.controls.iter().zip(nodes) {
            if let (Some(control), Some(node)) = (control, node) {
                visit(control, node);
            }
        }
    }

    /// Checks the ends of an exchange, and keeps its outputs on the device.
    pub(super) fn hand_over(
        &mut self,
        inputs: &[Port],
        outputs: &[Port],
    ) -> Result<[Vec<Wire>; 2]> {
        self.check_unstarted()?;
        inputs.iter().chain(outputs).try_for_each(|port| self.item(*port).map(drop))?;
        let [inputs, outputs] = [inputs, outputs].map(|ports| {
            ports.iter().map(|port| (port.node.index, port.index)).collect::<Vec<_>>()
        });
        let own = (0..self.controls.len()).filter(|index| self.controls[*index].is_none());
        if own.clone().count() != inputs.len()
            || !own.clone().all(|index| inputs.contains(&(index, 0)))
        {
            return Err(Error::invalid(
                "each input of the graph must be given once, and no other port",
            ));
        }
        if outputs.is_empty()
            || (1..outputs.len()).any(|index| outputs[..index].contains(&outputs[index]))
        {
            return Err(Error::invalid("a graph needs outputs, and none of them twice"));
        }
        self.network
            .vertices
            .iter_mut()
            .flat_map(|vertex| &mut vertex.outlets)
            .for_each(|outlet| outlet.sink = None);
        outputs.iter().for_each(|wire| self.network.add_exit(*wire));
        Ok([inputs, outputs])
    }

    fn vertex(&self, node: NodeId) -> Result<&Vertex> {
        let vertex = self.network.vertices.get(node.index).filter(|_| node.graph == self.id);
        vertex.ok_or_else(|| Error::invalid("this port or block belongs to another graph"))
    }

    fn outlet(&mut self, port: Port) -> Result<&mut Outlet> {
        self.item(port)?;
        Ok(&mut self.network.vertices[port.node.index].outlets[port.index])
    }

    fn check_unstarted(&self) -> Result<()> {
        if self.started {
            Err(Error::invalid("a graph cannot change once it has been written to"))
        } else {
            Ok(())
        }
    }

    fn check_room(&self) -> Result<()> {
        if self.controls.len() >= MAX_BLOCKS {
            return Err(Error::invalid(format!(
                "a graph has at most {MAX_BLOCKS} blocks and inputs"
            )));
        }
        self.check_unstarted()
    }

    fn check_type<T: Sample>(&self, port: Port) -> Result<()> {
        let item = self.item(port)?;
        if item.sample_type.goes_with(T::TYPE) && item.bytes().is_multiple_of(size_of::<T>()) {
            return Ok(());
        }
        Err(Error::invalid(format!("this port carries {item}, not {} samples", T::TYPE.name())))
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.controls.iter().flatten()).finish()
    }
}
