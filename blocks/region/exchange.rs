//! A graph as a function from inputs to outputs, for the front ends that own their buffers.

use super::array::DeviceArray;
use super::ends::{Drain, Feed, Input, Output};
use super::lender::Lender;
use super::network::Vertex;
use super::{Control, Graph, Network, NodeId, Port, Wire};
use crate::fusion::Piece;
use crate::stream::{Action, Event, Tag};
use crate::{Burst, Device, Error, Item, Result};

const PAGE: usize = 4096;

/// A graph with its inputs and outputs in a fixed order.
pub struct Exchange {
    graph: Graph,
    inputs: Vec<usize>,
    outputs: Vec<Wire>,
}

impl Exchange {
    /// `inputs` must be all of the graph's.
    pub fn new(mut graph: Graph, inputs: &[Port], outputs: &[Port]) -> Result<Self> {
        let [inputs, outputs] = graph.hand_over(inputs, outputs)?;
        let inputs = inputs.into_iter().map(|(vertex, _)| vertex).collect();
        Ok(Self { graph, inputs, outputs })
    }

    fn network(&self) -> &Network {
        &self.graph.network
    }

    /// The device to which the inputs go.
    pub fn device(&self) -> &Device {
        self.network().device()
    }

    /// The items of each input, then of each output.
    pub fn items(&self) -> [Vec<Item>; 2] {
        let item = |(vertex, port): Wire| self.network().vertices[vertex].outlets[port].item;
        [
            self.inputs.iter().map(|vertex| item((*vertex, 0))).collect(),
            self.outputs.iter().copied().map(item).collect(),
        ]
    }

    /// Whether it is native, and each input sample gives one output sample at the same small cost,
    /// however few there are.
    pub fn is_elementwise(&self) -> bool {
        let mut nodes = self.network().vertices.iter().flat_map(|vertex| &vertex.node);
        nodes.all(|node| {
            let mut ports = node.shape.inputs.iter().chain(&node.shape.outputs);
            node.device().is_native()
                && matches!(node.action, Action::Elementwise(_))
                && ports.all(|item| item.vlen == 1)
        })
    }

    /// The control of each block, in the order in which they were added.
    pub fn controls(&self) -> Vec<Control> {
        self.graph.controls.iter().flatten().cloned().collect()
    }

    /// Follows the setters, and returns the most bytes that each output would get from so many on each
    /// input, and from so many items of each source block.
    pub fn plan(&mut self, bytes: &[usize], generated: usize) -> Vec<usize> {
        self.graph.steer();
        let fed: Vec<_> = self.inputs.iter().copied().zip(bytes.iter().copied()).collect();
        let all = self.network().predict(&fed, generated);
        self.outputs.iter().map(|&(vertex, port)| all[vertex][port]).collect()
    }

    /// The items for each input, or source block, that make a good batch for every port.
    pub fn batch_items(&mut self) -> usize {
        let (sizes, batch) = (
            self.items()[0].iter().map(|item| item.bytes()).collect::<Vec<_>>(),
            self.device().batch_bytes(),
        );
        let mut items = (batch
            / sizes.iter().max().unwrap_or(&8).max(&(sizes.iter().sum::<usize>() / 4)))
        .max(1);
        let mut made = |items: usize| -> usize {
            self.plan(&sizes.iter().map(|size| size * items).collect::<Vec<_>>(), items)
                .iter()
                .sum()
        };
        // What a single item brings, such as a delay's zeros, comes whatever the batch.
        let least = made(1);
        while items > 1 && made(items) - least > 4 * batch {
            items /= 2;
        }
        (items / self.grain()).max(1) * self.grain()
    }

    /// That of a lone input.
    fn grain(&self) -> usize {
        if let [input] = self.inputs[..] { self.network().grains()[input] } else { 1 }
    }

    /// Takes one batch through the graph, with the parameters of the latest plan. An output that is
    /// `lazy` may be left for its reader to compute, together with its own element-wise blocks.
    pub fn step(
        &mut self,
        inputs: Vec<DeviceArray>,
        generated: usize,
        lazy: &[bool],
    ) -> Result<Vec<DeviceArray>> {
        self.step_into(inputs, generated, lazy, &mut [])
    }

    /// The last blocks on the native engine write the drains' memory themselves, so the results must
    /// go to those at once.
    fn step_into(
        &mut self,
        inputs: Vec<DeviceArray>,
        generated: usize,
        lazy: &[bool],
        drains: &mut [Drain<'_>],
    ) -> Result<Vec<DeviceArray>> {
        inputs.iter().try_for_each(|array| array.check_is_on(self.device()))?;
        let (vertices, wires, mut outputs) = (&self.inputs, &self.outputs, Vec::new());
        self.graph.guarded(|graph| {
            let mut lender = Lender::new(&mut graph.network);
            for (wire, memory) in wires.iter().zip(drains.iter_mut().map(Drain::memory)) {
                // SAFETY: the drain gets the results before anything else uses its memory.
                memory.into_iter().for_each(|memory| unsafe { lender.lend(*wire, memory) });
            }
            let network = &mut *lender.network;
            for (vertex, array) in vertices.iter().zip(inputs) {
                network.feed(*vertex, vec![array.pieces.into()])?;
            }
            network
                .sources()
                .into_iter()
                .try_for_each(|source| network.generate(source, generated))?;
            for (index, wire) in wires.iter().enumerate() {
                let (mut pieces, fuser) = network.take_exit(*wire);
                let is_direct = fuser.device.is_native()
                    && drains.get(index).and_then(Drain::host_bytes).is_some();
                if !is_direct && !lazy.get(index).is_some_and(|lazy| *lazy) {
                    pieces = pieces
                        .into_iter()
                        .map(|piece| fuser.store(piece).map(Piece::Stored))
                        .collect::<Result<_>>()?;
                }
                outputs.push(DeviceArray { device: fuser.device.clone(), pieces: pieces.into() });
            }
            Ok(())
        })?;
        self.graph.each_node(|control, node| control.observe(node));
        if !self.network().patient {
            (0..outputs.len()).for_each(|output| _ = self.take_tags(output, u64::MAX));
        }
        Ok(outputs)
    }

    /// Runs what was planned, in batches whose transfers overlap. It stops with an error, which the
    /// graph keeps, as soon as `go_on` says no. Returns the bytes that each output got.
    pub fn run(
        &mut self,
        inputs: Vec<Input<'_>>,
        generated: usize,
        outputs: Vec<Output<'_>>,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Vec<usize>> {
        let device = self.device().clone();
        // SAFETY: they end with this call, and no work on the native engine outlasts its step.
        let feed = |input| unsafe { Feed::new(input, &device) };
        let mut feeds: Vec<_> = inputs.into_iter().map(feed).collect();
        let mut drains: Vec<_> = outputs.into_iter().map(Drain::new).collect();
        let transfers = feeds
            .iter()
            .filter_map(Feed::host_bytes)
            .chain(drains.iter().filter_map(Drain::host_bytes));
        let steps = (transfers.map(|bytes| bytes.div_ceil(device.batch_bytes_among(bytes))))
            .chain(feeds.iter().map(|feed| feed.bytes().div_ceil(device.launch_bytes())))
            .fold((8 * generated).div_ceil(device.launch_bytes()).max(1), usize::max);
        // Whole pages, which split no sample.
        let mut shares: Vec<_> =
            feeds.iter().map(|feed| feed.bytes().div_ceil(steps).next_multiple_of(PAGE)).collect();
        if let ([share], grain @ 2..) = (&mut shares[..], self.grain()) {
            // Two grains give two threads work.
            let bytes = 2 * grain * self.items()[0][0].bytes();
            *share = (share.next_multiple_of(bytes) / PAGE * PAGE).max(*share);
        }
        let mut made = vec![0; drains.len()];
        let mut work = || {
            for step in 0..steps {
                if !go_on() {
                    return Err(Error::invalid(
                        "the stream was interrupted midway, and must be reset",
                    ));
                }
                let batch =
                    feeds.iter_mut().zip(&shares).map(|(feed, bytes)| feed.take(*bytes, &device));
                let items = generated / steps + usize::from(step < generated % steps);
                let batch = batch.collect::<Result<_>>()?;
                let results = self.step_into(batch, items, &[], &mut drains)?;
                for (output, result) in results.into_iter().enumerate() {
                    made[output] += result.bytes();
                    drains[output].put(result)?;
                }
            }
            self.graph.network.detach()?;
            feeds.drain(..).try_for_each(Feed::end)?;
            drains.drain(..).try_for_each(Drain::end)
        };
        let outcome = work();
        self.graph.guarded(|_| outcome).map(|()| made)
    }

    /// Tags an input's item, before the step that takes it. The tag goes to the first item of each
    /// output that it can affect.
    pub fn tag(&mut self, event: Event) {
        self.graph.network.tag(self.inputs[event.port], Event { port: 0, ..event });
    }

    /// For a scheduler's live stream. Keeps the outputs' tags for [`take_tags`](Self::take_tags).
    pub fn keep_tags(&mut self) {
        self.graph.network.patient = true;
        self.graph.each_node(|control, node| {
            node.progress.bursts = None;
            control.set_live(true);
        });
    }

    /// The first item of an output that may still get a tag, where tags are kept.
    pub fn settled(&self, output: usize) -> u64 {
        let (vertex, port) = self.outputs[output];
        self.network().vertices[vertex].outlets[port].settled
    }

    /// Follows the end of the inputs: nothing is held back for its tags any longer.
    pub fn end(&mut self) -> Result<()> {
        self.graph.guarded(|graph| graph.network.drain_to_ends(|_| true))
    }

    /// Removes the tags of an output's items before `end`, each with its offset.
    pub fn take_tags(&mut self, output: usize, end: u64) -> Vec<(u64, Tag)> {
        let (vertex, port) = self.outputs[output];
        let tags = &mut self.graph.network.vertices[vertex].outlets[port].tags;
        tags.extract_if(.., |(offset, _)| *offset < end).collect()
    }

    /// For each input, the most bytes that wait at a block after it for that block's other inputs.
    pub fn surplus(&self) -> Vec<usize> {
        self.inputs.iter().map(|vertex| self.network().surplus(*vertex)).collect()
    }

    /// The input items before an output's own on which it can depend.
    pub fn reach(&self) -> Result<u64> {
        let nodes = self.network().vertices.iter().filter_map(|vertex| vertex.node.as_ref());
        nodes.zip(self.controls()).collect::<Vec<_>>().into_iter().rev().try_fold(
            0,
            |later: u64, (node, control)| {
                if node.shape.recursive {
                    return Err(Error::invalid(format!(
                        "{} has feedback, so its output depends on all earlier input",
                        control.kind()
                    )));
                }
                Ok(node.shape.rate.inputs_for(later + 1) + 1 + node.shape.history as u64)
            },
        )
    }

    /// See [`Graph::bursts`]. Those that are ongoing may follow.
    pub fn bursts(&mut self, detector: NodeId, and_ongoing: bool) -> Result<Vec<Burst>> {
        let ongoing = and_ongoing.then(|| self.graph.ongoing_bursts(detector)).transpose()?;
        Ok([self.graph.bursts(detector)?, ongoing.unwrap_or_default()].concat())
    }

    /// In items of the input, how much later something shows in the first output. It follows each
    /// block's first input.
    pub fn delay(&mut self) -> Result<f64> {
        self.graph.steer();
        let (mut delay, mut vertex) = (0.0, self.outputs[0].0);
        while let Vertex { node: Some(node), inputs, .. } = &self.network().vertices[vertex]
            && let Some((earlier, _)) = inputs.first()
        {
            if node.shape.is_bounded() {
                let kind = self.graph.controls[vertex].as_ref().map_or("", Control::kind);
                return Err(Error::invalid(format!("after {kind}, the samples decide the delay")));
            }
            (delay, vertex) = (delay / node.shape.rate.ratio() + node.shape.delay, *earlier);
        }
        Ok(delay)
    }

    /// Goes back to the start of a stream, and keeps what its blocks have prepared. Not every block
    /// can, and after `false` the exchange is of no use.
    pub fn rewind(&mut self) -> bool {
        let vertices = self.graph.network.vertices.iter_mut();
        vertices.flat_map(|vertex| &mut vertex.node).all(|node| node.rewind())
    }

    /// Makes a new graph go on as if so many items had passed each input, and returns the items that
    /// each output would have had. Outputs are right once [`reach`](Self::reach) more have passed.
    pub fn skip(&mut self, items: u64) -> Result<Vec<u64>> {
        self.graph.steer();
        let counts = self.graph.network.skip(items)?;
        Ok(self.outputs.iter().map(|(vertex, _)| counts[*vertex]).collect())
    }
}
