//! A graph as a function from inputs to outputs, for the front ends that own their buffers.

mod outline;
mod placement;
mod ports;

pub use self::outline::{Calls, Outline};
pub use self::ports::{Filled, Input, Output};
use self::ports::{InputCursor, OutputCursor};
use crate::runner::{Destination, Runner};
use crate::stream::{Action, Node};
use crate::{Control, Device, DeviceArray, Error, Graph, Item, Message, Port, Result, Tag};

const PAGE: usize = 4096;

/// A graph with its inputs and outputs in a fixed order. The outputs have the same indices in its
/// [runner](Self::runner).
pub struct Pipeline {
    graph: Graph,
    /// The vertex of each input.
    inputs: Vec<usize>,
    sources: Vec<usize>,
    /// In bytes. A trial uses the larger batches of the front end that it stands for.
    least_batch: usize,
}

impl Pipeline {
    /// `inputs` must list every input of the graph. The outputs start with the destination
    /// `Device`.
    pub fn new(mut graph: Graph, inputs: &[Port], outputs: &[Port]) -> Result<Self> {
        graph.check_unstarted()?;
        let wires = |ports: &[Port]| ports.iter().map(|port| graph.wire(*port)).collect();
        let [inputs, outputs]: [Result<Vec<_>>; 2] = [inputs, outputs].map(wires);
        let (inputs, outputs) = (Vec::from_iter(inputs?.into_iter().map(|wire| wire.0)), outputs?);
        let own = (0..graph.controls.len()).filter(|vertex| graph.controls[*vertex].is_none());
        if own.clone().count() != inputs.len() || !own.clone().all(|it| inputs.contains(&it)) {
            return Err(Error::invalid(
                "each input of the graph must be given once, and no other port",
            ));
        }
        graph.runner.clear_outputs();
        outputs.iter().for_each(|wire| _ = graph.runner.add_output(*wire, Destination::Device));
        if outputs.is_empty() || graph.runner.outputs().len() < outputs.len() {
            return Err(Error::invalid("a graph needs outputs, and none of them twice"));
        }
        Ok(Self { sources: graph.runner.sources(), graph, inputs, least_batch: 0 })
    }

    /// The graph, for its messages and bursts.
    pub fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// Keeps the messages of all blocks from now on.
    pub fn subscribe_all(&mut self) {
        let runner = self.runner();
        (0..runner.vertex_count())
            .for_each(|it| runner.node_mut(it).into_iter().for_each(Node::subscribe));
    }

    /// The runner, to pull the outputs.
    pub fn runner(&mut self) -> &mut Runner {
        &mut self.graph.runner
    }

    /// The device to which the inputs go.
    pub fn device(&self) -> &Device {
        self.graph.runner.device()
    }

    /// The item types of the inputs, and those of the outputs.
    pub fn items(&self) -> [Vec<Item>; 2] {
        let runner = &self.graph.runner;
        [
            self.inputs.iter().map(|vertex| runner.item((*vertex, 0))).collect(),
            runner.outputs().map(|wire| runner.item(wire)).collect(),
        ]
    }

    /// Whether all blocks are element-wise on scalars and on the native engine. Each input sample
    /// then gives one output sample at the same small cost, however short the batch.
    pub fn is_elementwise(&self) -> bool {
        self.graph.runner.nodes().all(|node| {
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

    /// Takes the messages of all blocks that have been subscribed to, each with its block's index.
    pub fn messages(&mut self) -> Vec<(usize, Message)> {
        let Graph { runner, controls, .. } = &mut self.graph;
        let blocks = (0..controls.len()).filter(|vertex| controls[*vertex].is_some()).enumerate();
        let own = |(index, vertex)| runner.messages(vertex).into_iter().map(move |it| (index, it));
        blocks.flat_map(own).collect()
    }

    /// Prepares for a scheduler's live stream, which has tags and messages, and can't wait for a
    /// kernel to be built.
    pub fn make_live(&mut self) {
        self.runner().hold_for_tags(true);
        self.controls().iter().for_each(|control| control.set_live(true));
    }

    /// The most bytes that each output would hold after `bytes` more on each input, and `generated`
    /// items from each source block. A timed setter that raises a rate midway can exceed this.
    pub fn plan(&mut self, bytes: &[usize], generated: usize) -> Result<Vec<usize>> {
        self.runner().apply_changes()?;
        let fed: Vec<_> = self.inputs.iter().copied().zip(bytes.iter().copied()).collect();
        Ok(self.graph.runner.predict(&fed, generated))
    }

    /// A batch size, in items of each input or source block, that keeps every port's transfer
    /// moderate. So it does the streams between blocks, where those take the host's memory.
    pub fn batch_items(&mut self) -> Result<usize> {
        let sizes = Vec::from_iter(self.items()[0].iter().map(|item| item.bytes()));
        let batch = self.device().batch_bytes();
        let widest = sizes.iter().max().copied().unwrap_or(8).max(sizes.iter().sum::<usize>() / 4);
        let mut items = (batch / widest).max(1);
        self.runner().apply_changes()?;
        let (runner, on_host) = (&self.graph.runner, !self.device().is_discrete());
        let made = |items: usize| {
            let fed = Vec::from_iter(
                self.inputs.iter().zip(&sizes).map(|(input, size)| (*input, size * items)),
            );
            let inner =
                runner.predict_streams(&fed, items).into_iter().flatten().filter(|_| on_host);
            let outputs = runner.predict(&fed, items).into_iter().fold(0, usize::saturating_add);
            inner.map(|bytes| bytes.saturating_mul(2)).fold(outputs, usize::max)
        };
        // The output of the first item, such as a delay's zeros, comes with any batch size.
        let least = made(1);
        while items > 1 && made(items).saturating_sub(least) > 4 * batch {
            items /= 2;
        }
        Ok((items / self.frame_items()).max(1) * self.frame_items())
    }

    /// The hop of the FFT frames that a single input feeds, in items. It is 1 with several inputs.
    fn frame_items(&self) -> usize {
        if let [input] = self.inputs[..] { self.graph.runner.frames()[input] } else { 1 }
    }

    /// Tags an input's item. Call it before the call that takes the item.
    pub fn push_tag(&mut self, input: usize, offset: u64, tag: Tag) {
        self.graph.runner.push_tag(self.inputs[input], offset, tag);
    }

    /// Runs one batch of each input, and `generated` items of each source block.
    pub fn submit(&mut self, inputs: Vec<DeviceArray>, generated: usize) -> Result<()> {
        self.push(inputs, generated)?;
        self.runner().submit().map(drop)
    }

    /// Takes an output's available samples as a device array, with their tags.
    pub fn pull_array(&mut self, output: usize) -> Result<(DeviceArray, Vec<(usize, Tag)>)> {
        self.runner().pull_queue(output, usize::MAX)?.into_array(self.device())
    }

    fn push(&mut self, inputs: Vec<DeviceArray>, generated: usize) -> Result<()> {
        inputs.iter().try_for_each(|array| array.check_is_on(self.device()))?;
        let runner = &mut self.graph.runner;
        self.sources.iter().try_for_each(|source| runner.generate(*source, generated))?;
        self.inputs.iter().zip(inputs).try_for_each(|(vertex, array)| runner.push(*vertex, array))
    }

    /// Runs whole arrays, in batches whose transfers overlap, and returns what each output
    /// received. Samples that don't fit an output stay queued for the next call. If `go_on` returns
    /// false, the call stops with an error, which every later call also returns.
    pub fn run(
        &mut self,
        inputs: Vec<Input<'_>>,
        generated: usize,
        outputs: Vec<Output<'_>>,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Vec<Filled>> {
        let on_gpu = self.graph.requested.uses_staging();
        let items = |(input, item): (&Input<'_>, Item)| match input {
            Input::Host(bytes, pinned) if pinned.is_none() || !on_gpu => {
                Some(bytes.len().div_ceil(item.bytes()))
            }
            _ => None,
        };
        if !self.graph.is_placed {
            let [ports, _] = self.items();
            let most = inputs
                .iter()
                .zip(ports)
                .map(items)
                .try_fold(generated, |most, items| Some(most.max(items?)));
            self.graph.place(most.map(Calls::Of))?;
        }
        let device = self.device().clone();
        // SAFETY: the cursors are dropped in this call, and native work never outlasts its submit.
        let cursor = |input| unsafe { InputCursor::new(input, &device) };
        let mut inputs: Vec<_> = inputs.into_iter().map(cursor).collect();
        let cursor = |(index, output)| OutputCursor::new(output, index, self.runner());
        let mut outputs: Vec<_> = outputs.into_iter().enumerate().map(cursor).collect();
        let (batches, shares) = self.cut(&inputs, generated, &outputs);
        let mut work = || {
            for batch in 0..batches {
                if !go_on() {
                    return Err(Error::invalid(
                        "the stream was interrupted midway, and must be reset",
                    ));
                }
                let arrays =
                    inputs.iter_mut().zip(&shares).map(|(it, bytes)| it.take(*bytes, &device));
                let items = generated / batches + usize::from(batch < generated % batches);
                self.push(arrays.collect::<Result<_>>()?, items)?;
                self.runner().overlap_transfers(batch + 1 < batches);
                let mut memory =
                    Vec::from_iter(outputs.iter_mut().filter_map(OutputCursor::memory));
                // SAFETY: each cursor pulls into its memory next, and the runner detaches the rest
                // below. Any error on the way fails the runner.
                unsafe { self.runner().submit_into(&mut memory) }?;
                outputs.iter_mut().try_for_each(|output| output.pull(self.runner(), false))?;
            }
            outputs.iter_mut().try_for_each(|output| output.pull(self.runner(), true))?;
            self.runner().detach()?;
            inputs.drain(..).try_for_each(InputCursor::end)?;
            outputs.drain(..).map(OutputCursor::end).collect()
        };
        let outcome = work();
        self.runner().guarded(|_| outcome)
    }

    /// The number of batches for a call, and the bytes of each input in one batch.
    fn cut(
        &self,
        inputs: &[InputCursor<'_>],
        generated: usize,
        outputs: &[OutputCursor<'_>],
    ) -> (usize, Vec<usize>) {
        let device = self.device();
        let batch = |bytes| device.batch_bytes_for(bytes).max(self.least_batch);
        let transfers = inputs.iter().filter_map(InputCursor::host_bytes);
        let transfers = transfers.chain(outputs.iter().filter_map(OutputCursor::host_bytes));
        let batches = (transfers.map(|bytes| bytes.div_ceil(batch(bytes))))
            .chain(inputs.iter().map(|input| input.bytes().div_ceil(device.launch_bytes())))
            .fold((8 * generated).div_ceil(device.launch_bytes()).max(1), usize::max);
        // Cut at whole pages, so that no sample is split.
        let share =
            |input: &InputCursor<'_>| input.bytes().div_ceil(batches).next_multiple_of(PAGE);
        let mut shares: Vec<_> = inputs.iter().map(share).collect();
        if let ([share], frame @ 2..) = (&mut shares[..], self.frame_items()) {
            // Two frames give two threads work.
            let bytes = 2 * frame * self.items()[0][0].bytes();
            *share = (share.next_multiple_of(bytes) / PAGE * PAGE).max(*share);
        }
        (batches, shares)
    }

    /// For each input, the most bytes that wait at a block downstream for that block's other
    /// inputs.
    pub fn waiting_at_joins(&self) -> Vec<usize> {
        self.inputs.iter().map(|vertex| self.graph.runner.waiting_at_joins(*vertex)).collect()
    }

    /// An upper bound on the earlier input items that an output item depends on, for a chain of
    /// blocks.
    pub fn reach(&self) -> Result<u64> {
        let blocks = Vec::from_iter(self.graph.runner.nodes().zip(self.controls()));
        blocks.into_iter().rev().try_fold(0, |later: u64, (node, control)| {
            if node.shape.recursive {
                return Err(Error::invalid(format!(
                    "{} has feedback, so its output depends on all earlier input",
                    control.kind()
                )));
            }
            Ok(node.shape.rate.inputs_for(later + 1) + 1 + node.shape.history as u64)
        })
    }

    /// The signal's delay to the first output, in input items, along each block's first input.
    pub fn delay(&mut self) -> Result<f64> {
        self.runner().apply_changes()?;
        let (runner, mut delay) = (&self.graph.runner, 0.0);
        let mut wire = runner.outputs().next();
        while let Some((vertex, _)) = wire
            && let Some(node) = runner.node(vertex).filter(|node| !node.shape.inputs.is_empty())
        {
            if node.shape.has_variable_rate() {
                let kind = self.graph.controls[vertex].as_ref().map_or("", Control::kind);
                return Err(Error::invalid(format!("after {kind}, the samples decide the delay")));
            }
            delay = delay / node.shape.rate.ratio() + node.shape.delay;
            wire = runner.inputs_of(vertex).first().copied();
        }
        Ok(delay)
    }

    /// Resets to the start of a stream, for which `auto` chooses anew. Returns false after a fault,
    /// or if a block can't be reset.
    pub fn rewind(&mut self) -> bool {
        self.graph.is_placed = false;
        self.runner().rewind()
    }

    /// Advances a new graph as if each input had received `items`, and returns the items that each
    /// output would have had. Outputs are correct after [`reach`](Self::reach) further input items.
    pub fn skip(&mut self, items: u64) -> Result<Vec<u64>> {
        self.graph.place(Some(Calls::Stream))?;
        self.runner().apply_changes()?;
        let counts = self.runner().skip(items)?;
        Ok(self.graph.runner.outputs().map(|(vertex, _)| counts[vertex]).collect())
    }
}
