//! The state machine that runs connected blocks under every front end.
//!
//! A [`Runner`] owns no thread, takes no lock and reads no clock. Its front end pushes input,
//! decides when to submit it, and pulls output. Counts, tags and messages do not depend on how
//! those calls cut the stream.

mod download;
mod planning;
mod queue;
mod schedule;
mod siblings;
mod transfer;

use std::collections::VecDeque;

use clradio_device::{Download, OutputMemory};

pub use self::queue::OutputQueue;
pub(crate) use self::queue::no_room;
use self::siblings::Stage;
use self::transfer::{Arriving, Outgoing};
use crate::fusion::{Fuser, Piece};
use crate::stream::{Event, Message, Node, Tag};
use crate::{Device, DeviceArray, Error, ErrorKind, Item, Result};

/// A stream: the index of a vertex, and one of its output ports.
pub type Wire = (usize, usize);

/// Changes a node between two of its runs. It is how setters and messages reach a running block.
pub trait Controller: Send {
    /// Makes the changes that are due, and returns the most items that the node may take next.
    /// Input items from `settled` on may still get tags.
    fn prepare_run(&mut self, node: &mut Node, settled: u64) -> Result<usize>;
}

/// Where an output's samples wait to be pulled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// In the pool's host memory. The native engine computes the samples only when they are pulled,
    /// straight into the reader's memory.
    Host,
    /// On the heap, so that output that is read late does not fill the pool.
    Heap,
    /// In the device's memory.
    Device,
    /// On the device, with element-wise work left for the reader to fuse with its own.
    Deferred,
}

/// Connected blocks, and the state of the stream that runs through them.
pub struct Runner {
    /// Evaluates deferred pieces that are pushed to the inputs, on the inputs' device.
    fuser: Fuser,
    /// In topological order: each vertex comes after the vertices that feed it.
    vertices: Vec<Vertex>,
    outputs: Vec<Output>,
    /// The order in which the vertices run. It is worked out at the first push.
    stages: Vec<Stage>,
    /// Whether an output item is held back while it may still get a tag.
    holds_for_tags: bool,
    /// Whether input waits until it fills an FFT frame.
    holds_frames: bool,
    /// Whether a submit leaves its downloads for blocks on the CPU to the next submit.
    overlaps: bool,
    outgoing: Vec<Outgoing>,
    arriving: VecDeque<Arriving>,
    /// How many of the first `arriving` downloads the present submit has to wait for.
    overdue: usize,
    any_closed: bool,
    /// The vertex that ran last.
    latest: usize,
    /// After a fault in mid-stream no later sample can be trusted, so every later call reports it.
    fault: Option<Error>,
}

/// An input of the runner, or a block.
struct Vertex {
    /// `None` for an input.
    node: Option<Node>,
    controller: Option<Box<dyn Controller>>,
    inputs: Vec<Wire>,
    outlets: Vec<Outlet>,
    /// For a source block, the items to make at the next submit.
    to_generate: usize,
    /// For an input or a source block, whether its stream has been closed.
    closed: bool,
    /// Whether the block shares computation with siblings, which must all take the same items.
    shares: bool,
    /// Whether the vertex will get no more input.
    ended: bool,
}

/// An output port of a vertex.
struct Outlet {
    item: Item,
    /// The vertices that read the port, each with its input port.
    readers: Vec<(usize, usize)>,
    /// The port's index among the runner's outputs, if it is an output.
    output: Option<usize>,
    /// The first item that may still get a tag.
    settled: u64,
}

struct Output {
    wire: Wire,
    destination: Destination,
    /// The pieces that the current submit has made. They join the queue when the submit ends.
    made: Vec<Piece>,
    queue: OutputQueue,
}

/// Building a runner.
impl Runner {
    /// A runner with no vertices, whose inputs go to `device`.
    pub fn new(device: &Device) -> Self {
        let (fuser, (vertices, outputs, stages)) = (Fuser::new(device), Default::default());
        Self {
            fuser,
            vertices,
            outputs,
            stages,
            holds_for_tags: false,
            holds_frames: false,
            overlaps: false,
            outgoing: Vec::new(),
            arriving: VecDeque::new(),
            overdue: 0,
            any_closed: false,
            latest: 0,
            fault: None,
        }
    }

    /// Adds an input, and returns its vertex.
    pub fn add_input(&mut self, item: Item) -> usize {
        self.add_vertex(None, &[item])
    }

    /// Adds a block that reads some streams, and returns its vertex.
    pub fn add_block(
        &mut self,
        node: Node,
        inputs: &[Wire],
        controller: Option<Box<dyn Controller>>,
    ) -> usize {
        let items = node.shape.outputs.clone();
        let index = self.add_vertex(Some(node), &items);
        (self.vertices[index].inputs, self.vertices[index].controller) =
            (inputs.into(), controller);
        for (port, &(vertex, output)) in inputs.iter().enumerate() {
            self.vertices[vertex].outlets[output].readers.push((index, port));
        }
        index
    }

    /// Makes a stream an output, unless it already is, and returns its index among the outputs.
    pub fn add_output(&mut self, wire: Wire, destination: Destination) -> usize {
        let outlet = &mut self.vertices[wire.0].outlets[wire.1];
        *outlet.output.get_or_insert_with(|| {
            let queue = OutputQueue::new(outlet.item.bytes());
            self.outputs.push(Output { wire, destination, made: Vec::new(), queue });
            self.outputs.len() - 1
        })
    }

    /// Removes all outputs.
    pub(crate) fn clear_outputs(&mut self) {
        for Output { wire, .. } in self.outputs.drain(..) {
            self.vertices[wire.0].outlets[wire.1].output = None;
        }
    }

    /// Sets where an output's samples go from the next submit on.
    pub fn set_destination(&mut self, output: usize, destination: Destination) {
        self.outputs[output].destination = destination;
    }

    /// Sets whether an output item is held back while it may still get a tag. A front end with tags
    /// needs that, since a decimating filter's output is due before the last input of its group.
    pub fn hold_for_tags(&mut self, holds: bool) {
        self.holds_for_tags = holds;
    }

    /// Sets whether input waits until it fills an FFT frame. That keeps the frames at fixed places,
    /// so that a file gives the same bits however it is cut. A front end turns this off at a pause,
    /// and for a live stream. No input waits once any stream has been closed.
    pub fn hold_frames(&mut self, holds: bool) {
        self.holds_frames = holds;
    }

    /// Sets whether a submit may leave samples on their way from a device to blocks on the CPU. The
    /// next submit runs those blocks while the device works on the next batch. So a front end turns
    /// this on only for a submit that another follows at once.
    pub fn overlap_transfers(&mut self, overlaps: bool) {
        self.overlaps = overlaps;
    }

    /// Moves the inputs to another device, before the first sample.
    pub fn move_inputs_to(&mut self, device: &Device) {
        if !device.is_like(self.device()) {
            self.stages.clear();
        }
        self.fuser = Fuser::new(device);
    }

    /// Takes a block's node out, with its state. The runner can't run afterwards.
    pub fn remove_node(&mut self, vertex: usize) -> Option<Node> {
        self.vertices[vertex].controller = None;
        // After a panic the node may still point at a reader's memory.
        self.vertices[vertex].node.take().map(|mut node| {
            node.output_memory = None;
            node
        })
    }

    fn add_vertex(&mut self, node: Option<Node>, items: &[Item]) -> usize {
        let outlet = |&item| Outlet { item, readers: Vec::new(), output: None, settled: u64::MAX };
        self.stages.clear();
        self.vertices.push(Vertex {
            node,
            controller: None,
            inputs: Vec::new(),
            outlets: items.iter().map(outlet).collect(),
            to_generate: 0,
            closed: false,
            shares: false,
            ended: false,
        });
        self.vertices.len() - 1
    }
}

/// Running a stream.
impl Runner {
    /// Gives an input its next samples. They need not be whole items.
    pub fn push(&mut self, input: usize, samples: DeviceArray) -> Result<()> {
        self.check_is_open(input, samples.bytes())?;
        self.guarded(|runner| {
            runner.find_siblings()?;
            runner.route(input, vec![samples.pieces.into()])
        })
    }

    /// Tags an input's item, which counts from the stream's start. The tag must come before the
    /// submit that takes the item.
    pub fn push_tag(&mut self, input: usize, offset: u64, tag: Tag) {
        self.route_tag(input, Event { port: 0, offset, tag });
    }

    /// Makes a source block give `items` more at the next submit.
    pub fn generate(&mut self, source: usize, items: usize) -> Result<()> {
        self.check_is_open(source, items)?;
        self.vertices[source].to_generate += items;
        Ok(())
    }

    fn check_is_open(&self, vertex: usize, amount: usize) -> Result<()> {
        if self.vertices[vertex].closed && amount > 0 {
            return Err(Error::invalid("the stream has ended, and takes no more samples"));
        }
        Ok(())
    }

    /// Ends the stream of an input or a source block. A pause is never taken for the end.
    pub fn close(&mut self, vertex: usize) {
        (self.vertices[vertex].closed, self.any_closed) = (true, true);
    }

    /// Undoes every [`close`](Self::close), for a scheduler that reports an end too early.
    pub fn reopen(&mut self) {
        self.any_closed = false;
        self.vertices.iter_mut().for_each(|vertex| (vertex.closed, vertex.ended) = (false, false));
    }

    /// Computes all the output that the input so far determines, and starts its downloads. Returns
    /// the last download that is still in progress, for the caller to wait on.
    pub fn submit(&mut self) -> Result<Option<Download>> {
        self.guarded(|runner| {
            runner.run_all()?;
            runner.queue_outputs()
        })
    }

    /// Like [`submit`](Self::submit), but on the native engine the last blocks write straight into
    /// the reader's memory. `memory` pairs an output's index with the slice that its next pull will
    /// fill.
    ///
    /// # Safety
    ///
    /// Each slice must stay valid and unused until its output has been pulled into that same slice,
    /// and every queue that holds the remaining samples has been [detached](OutputQueue::detach) or
    /// dropped. After an error the runner no longer touches the slices.
    pub unsafe fn submit_into(
        &mut self,
        memory: &mut [(usize, &mut [u8])],
    ) -> Result<Option<Download>> {
        for (output, place) in memory.iter_mut() {
            let Output { wire, queue, .. } = &self.outputs[*output];
            let Vertex { node, outlets, .. } = &mut self.vertices[wire.0];
            if let (Some(node), [Outlet { readers, .. }]) = (node, &outlets[..])
                && node.device().is_native()
                && readers.is_empty()
                && let Some(place) = place.get_mut(queue.bytes()..)
            {
                // SAFETY: no block reads this output, so only its queue gets chunks in `place`.
                node.output_memory = unsafe { OutputMemory::new(place, node.clock.outputs) };
            }
        }
        let outcome = self.submit();
        for (output, _) in memory {
            let vertex = self.outputs[*output].wire.0;
            self.vertices[vertex].node.iter_mut().for_each(|node| node.output_memory = None);
        }
        outcome
    }

    /// The bytes of an output that can be pulled, possibly after a wait for the device.
    pub fn available(&self, output: usize) -> usize {
        let Output { wire, queue, .. } = &self.outputs[output];
        let settled = self.vertices[wire.0].outlets[wire.1].settled;
        queue.bytes_before(if self.holds_for_tags { settled } else { u64::MAX })
    }

    /// The bytes of an output that can be pulled with no wait.
    pub fn ready(&mut self, output: usize) -> Result<usize> {
        self.guarded(|runner| {
            Ok(runner.outputs[output].queue.ready()?.min(runner.available(output)))
        })
    }

    /// The bytes of an output that are held back because they may still get tags.
    pub fn held(&self, output: usize) -> usize {
        self.outputs[output].queue.bytes() - self.available(output)
    }

    /// Fills `memory` with an output's next bytes, which must be [available](Self::available).
    /// Returns their tags, each with its item's index in `memory`.
    pub fn pull(&mut self, output: usize, memory: &mut [u8]) -> Result<Vec<(usize, Tag)>> {
        self.guarded(|runner| runner.outputs[output].queue.pull(memory))
    }

    /// Moves up to `bytes` of an output, with their tags, to a queue that another thread can read.
    pub fn pull_queue(&mut self, output: usize, bytes: usize) -> Result<OutputQueue> {
        let bytes = bytes.min(self.available(output));
        self.guarded(|runner| runner.outputs[output].queue.split_to(bytes))
    }

    /// The available bytes of an output, rounded down to the end of a submit.
    pub fn available_batches(&self, output: usize) -> usize {
        self.outputs[output].queue.whole_segments(self.available(output))
    }

    /// Takes the messages that a block has sent, if it has been [subscribed to](Node::subscribe).
    pub fn messages(&mut self, vertex: usize) -> Vec<Message> {
        let queue = self.node_mut(vertex).and_then(|node| node.progress.messages.as_mut());
        queue.map(std::mem::take).unwrap_or_default()
    }

    /// Copies all queued samples that still lie in a caller's memory to the pool.
    pub fn detach(&mut self) -> Result<()> {
        self.guarded(|runner| {
            runner.start_transfers()?;
            runner.outputs.iter_mut().try_for_each(|output| output.queue.detach())?;
            runner
                .vertices
                .iter_mut()
                .flat_map(|vertex| &mut vertex.node)
                .try_for_each(Node::detach)
        })
    }

    /// Calls `work` unless the stream has failed. An error or a panic in `work` fails the stream.
    pub(crate) fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        /// Records a fault if it is dropped by a panic.
        struct Guard<'a>(&'a mut Runner);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.fault =
                        Some(Error::new(ErrorKind::Driver, "clradio met an internal error"));
                }
            }
        }
        self.fault.clone().map_or(Ok(()), Err)?;
        let guard = Guard(self);
        let outcome = work(guard.0);
        outcome.inspect_err(|error| guard.0.fault = Some(error.clone()))
    }
}

/// Inspecting a runner.
impl Runner {
    /// The device to which the inputs go.
    pub fn device(&self) -> &Device {
        &self.fuser.device
    }

    /// The number of inputs and blocks.
    pub fn vertex_count(&self) -> usize {
        self.vertices.len()
    }

    /// A block's node, or `None` for an input.
    pub fn node(&self, vertex: usize) -> Option<&Node> {
        self.vertices[vertex].node.as_ref()
    }

    /// Like [`node`](Self::node), but mutable.
    pub fn node_mut(&mut self, vertex: usize) -> Option<&mut Node> {
        self.vertices[vertex].node.as_mut()
    }

    /// The node of each block, in the order in which they were added.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.vertices.iter().flat_map(|vertex| &vertex.node)
    }

    /// The item type of an output.
    pub fn output_item(&self, output: usize) -> Item {
        self.item(self.outputs[output].wire)
    }

    /// The device that computes an output.
    pub fn output_device(&self, output: usize) -> &Device {
        self.node(self.outputs[output].wire.0).map_or(self.device(), Node::device)
    }

    /// The streams that a vertex reads.
    pub fn inputs_of(&self, vertex: usize) -> &[Wire] {
        &self.vertices[vertex].inputs
    }

    /// The vertices that read a stream, each with its input port.
    pub fn readers_of(&self, (vertex, port): Wire) -> &[(usize, usize)] {
        &self.vertices[vertex].outlets[port].readers
    }

    /// The item type of each of a vertex's output ports.
    pub fn items_of(&self, vertex: usize) -> impl ExactSizeIterator<Item = Item> {
        self.vertices[vertex].outlets.iter().map(|outlet| outlet.item)
    }

    /// The item type of a stream.
    pub fn item(&self, (vertex, port): Wire) -> Item {
        self.vertices[vertex].outlets[port].item
    }

    /// The stream of each output.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Wire> {
        self.outputs.iter().map(|output| output.wire)
    }

    /// A stream's index among the outputs, if it is an output.
    pub fn output_of(&self, (vertex, port): Wire) -> Option<usize> {
        self.vertices[vertex].outlets[port].output
    }

    /// The vertex that ran last. After an error, this is the block that failed.
    pub fn latest(&self) -> usize {
        self.latest
    }
}
