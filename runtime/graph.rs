//! The Rust front end: blocks joined into a graph, which runs on the thread that writes to it.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::item::MAX_ITEM_BYTES;
use crate::runner::{Destination, Runner, Wire, no_room};
use crate::stream::Node;
use crate::{
    Block, Burst, Calls, Control, Device, DeviceArray, Error, Item, Message, Result, Sample,
};

/// The most blocks and inputs in one graph.
pub const MAX_BLOCKS: usize = 1 << 14;

/// A block, or anything that dereferences to one. Deref coercion alone would refuse `&builder.build()?`.
pub trait AsBlock {
    /// The block itself.
    fn as_block(&self) -> &Block;
}

impl AsBlock for Block {
    fn as_block(&self) -> &Block {
        self
    }
}

impl<T: Deref<Target: AsBlock>> AsBlock for T {
    fn as_block(&self) -> &Block {
        (**self).as_block()
    }
}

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
    pub(crate) runner: Runner,
    /// The control of each vertex, or `None` for an input.
    pub(crate) controls: Vec<Option<Control>>,
    /// The device that the graph was given, from which `auto` may move it.
    pub(crate) requested: Device,
    pub(crate) is_placed: bool,
    started: bool,
    warns: bool,
}

impl Graph {
    /// An empty graph, whose inputs go to `device`. With `auto`, the first write chooses the faster
    /// engine for writes of its size.
    pub fn new(device: &Device) -> Self {
        static GRAPHS: AtomicU64 = AtomicU64::new(0);
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        let (runner, controls, requested) = (Runner::new(device), Vec::new(), device.clone());
        Self { id, runner, controls, requested, is_placed: false, started: false, warns: true }
    }

    /// Like [`new`](Self::new), but logs no parameter warnings, for a front end that shows them
    /// itself.
    #[doc(hidden)]
    pub fn without_warnings(device: &Device) -> Self {
        Self { warns: false, ..Self::new(device) }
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
        Ok(NodeId { graph: self.id, index: self.runner.add_input(item) }.output(0))
    }

    /// Adds a block on the graph's device. Any number of blocks may read one port.
    pub fn add(&mut self, block: &impl AsBlock, inputs: &[Port]) -> Result<NodeId> {
        self.add_on(&self.runner.device().clone(), block, inputs)
    }

    /// Adds a block on any device. Between two devices, samples pass through the host.
    pub fn add_on(
        &mut self,
        device: &Device,
        block: &impl AsBlock,
        inputs: &[Port],
    ) -> Result<NodeId> {
        let block = block.as_block();
        self.check_room()?;
        let (kind, wanted) = (block.kind(), block.inputs());
        if inputs.len() != wanted.len() {
            return Err(Error::invalid(format!(
                "{kind} takes {} input(s), not {}",
                wanted.len(),
                inputs.len()
            )));
        }
        let wires = inputs.iter().map(|port| self.wire(*port)).collect::<Result<Vec<_>>>()?;
        for (index, (wire, wanted)) in wires.iter().zip(wanted).enumerate() {
            let given = self.runner.item(*wire);
            if !given.goes_with(*wanted) {
                return Err(Error::invalid(format!(
                    "{kind}: input {index} takes {wanted}, not {given}"
                )));
            }
        }
        self.add_unchecked(device, block, &wires)
    }

    pub(crate) fn add_unchecked(
        &mut self,
        device: &Device,
        block: &Block,
        wires: &[Wire],
    ) -> Result<NodeId> {
        let (control, mut node) = Control::new(block, device)?;
        if block.spec().finds_bursts {
            node.subscribe();
        }
        if self.warns {
            control.warn()
        } else {
            control.disable_warnings()
        }
        self.controls.push(Some(control.clone()));
        let index = self.runner.add_block(node, wires, Some(Box::new(control)));
        Ok(NodeId { graph: self.id, index })
    }

    /// Brings a stream to the host, for [`read`](Self::read).
    pub fn output(&mut self, port: Port) -> Result<Port> {
        self.check_unstarted()?;
        self.runner.add_output(self.wire(port)?, Destination::Heap);
        Ok(port)
    }

    /// The item type of a stream.
    pub fn item(&self, port: Port) -> Result<Item> {
        Ok(self.runner.item(self.wire(port)?))
    }

    /// A handle that changes a block's parameters, from any thread.
    pub fn control(&self, node: NodeId) -> Result<Control> {
        let control = self.controls[self.vertex(node)?].clone();
        control.ok_or_else(|| Error::invalid("an input has no parameters"))
    }

    /// Feeds an input with any number of samples, or with their bytes as `u8`.
    ///
    /// Where a block has several inputs, the samples of the input that is ahead wait in the
    /// device's memory, so write to the inputs in turn.
    pub fn write<T: Sample>(&mut self, input: Port, samples: &[T]) -> Result<()> {
        let (vertex, _) = self.typed_wire::<T>(input)?;
        if self.runner.node(vertex).is_some() {
            return Err(Error::invalid("only an input of the graph can be written to"));
        }
        self.place(Some(Calls::Of(size_of_val(samples).div_ceil(self.item(input)?.bytes()))))?;
        let device = self.runner.device().clone();
        for batch in bytemuck::cast_slice(samples).chunks(device.batch_bytes()) {
            let batch = self.runner.guarded(|_| DeviceArray::upload(&device, batch))?;
            self.runner.push(vertex, batch)?;
            self.submit()?;
        }
        self.runner.guarded(|_| Ok(()))
    }

    /// Makes a block with no input, such as a signal source, give `items` more.
    pub fn generate(&mut self, source: NodeId, items: usize) -> Result<()> {
        let vertex = self.vertex(source)?;
        if !self.runner.sources().contains(&vertex) {
            return Err(Error::invalid("only a block with no input can generate"));
        }
        self.place(Some(Calls::Of(items)))?;
        self.runner.generate(vertex, items)?;
        self.submit()
    }

    /// Ends the stream. All samples can be read without this call, but a burst that is still in
    /// progress is then sent as a message.
    pub fn finish(&mut self) -> Result<()> {
        (0..self.runner.vertex_count()).for_each(|vertex| self.runner.close(vertex));
        self.submit()
    }

    /// Appends an output's unread samples to `samples`, waiting for the device.
    pub fn read<T: Sample>(&mut self, output: Port, samples: &mut Vec<T>) -> Result<()> {
        let output = self.output_index::<T>(output)?;
        self.pull(output, self.runner.available(output), samples)
    }

    /// Like [`read`](Self::read), but takes only the samples that have reached the host. The device
    /// can then keep working while the caller fetches the next input.
    pub fn read_ready<T: Sample>(&mut self, output: Port, samples: &mut Vec<T>) -> Result<()> {
        let output = self.output_index::<T>(output)?;
        let bytes = self.runner.ready(output)?;
        self.pull(output, bytes, samples)
    }

    /// Keeps a block's messages from now on, for [`messages`](Self::messages).
    pub fn subscribe(&mut self, node: NodeId) -> Result<()> {
        self.node(node).map(Node::subscribe)
    }

    /// Takes the messages that a block has sent since this was last called.
    pub fn messages(&mut self, node: NodeId) -> Result<Vec<Message>> {
        let messages = self.node(node)?.progress.messages.as_mut().map(std::mem::take);
        messages.ok_or_else(|| Error::invalid("a block keeps messages only after `subscribe`"))
    }

    /// Takes the bursts that have ended from a `burst_detector`'s messages.
    pub fn bursts(&mut self, detector: NodeId) -> Result<Vec<Burst>> {
        let messages = self.detector(detector)?.progress.messages.get_or_insert_default();
        let bursts = messages.extract_if(.., |message| message.key == Burst::KEY);
        Ok(bursts.filter_map(|message| Burst::from_datum(&message.value)).collect())
    }

    /// A `burst_detector`'s bursts in progress, as they would be reported if the stream ended here.
    pub fn ongoing_bursts(&mut self, detector: NodeId) -> Result<Vec<Burst>> {
        Ok(self.detector(detector)?.progress.ongoing.clone())
    }

    fn detector(&mut self, detector: NodeId) -> Result<&mut Node> {
        let spec = self.control(detector)?.block().spec();
        let node = Some(self.node(detector)?).filter(|_| spec.finds_bursts);
        node.ok_or_else(|| Error::invalid(format!("{} finds no bursts", spec.name)))
    }

    fn submit(&mut self) -> Result<()> {
        self.started = true;
        self.runner.submit().map(drop)
    }

    /// Appends the whole samples among an output's next `bytes`.
    fn pull<T: Sample>(&mut self, output: usize, bytes: usize, samples: &mut Vec<T>) -> Result<()> {
        let (before, count) = (samples.len(), bytes / size_of::<T>());
        samples.try_reserve(count).map_err(no_room)?;
        samples.resize(before + count, T::zeroed());
        let outcome = self.runner.pull(output, bytemuck::cast_slice_mut(&mut samples[before..]));
        outcome.map(drop).inspect_err(|_| samples.truncate(before))
    }

    fn vertex(&self, node: NodeId) -> Result<usize> {
        let vertex = Some(node.index).filter(|_| node.graph == self.id);
        vertex.ok_or_else(|| Error::invalid("this port or block belongs to another graph"))
    }

    fn node(&mut self, node: NodeId) -> Result<&mut Node> {
        let vertex = self.vertex(node)?;
        self.runner.node_mut(vertex).ok_or_else(|| Error::invalid("an input is no block"))
    }

    pub(crate) fn wire(&self, Port { node, index }: Port) -> Result<Wire> {
        match self.runner.items_of(self.vertex(node)?).len() {
            count if index < count => Ok((node.index, index)),
            count => {
                Err(Error::invalid(format!("there is no output {index} on a block with {count}")))
            }
        }
    }

    fn output_index<T: Sample>(&self, port: Port) -> Result<usize> {
        let index = self.runner.output_of(self.typed_wire::<T>(port)?);
        index.ok_or_else(|| Error::invalid("only a port that was passed to `output` can be read"))
    }

    fn typed_wire<T: Sample>(&self, port: Port) -> Result<Wire> {
        self.check_type::<T>(port)?;
        self.wire(port)
    }

    pub(crate) fn check_unstarted(&self) -> Result<()> {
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
