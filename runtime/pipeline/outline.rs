//! A graph's blocks and connections with no state, from which `auto` builds its trials.

use std::collections::HashMap;
use std::fmt::Write;

use clradio_device::{Choice, FEWEST_CHANNELS, Loops, Run, Workload};

use super::{Input, Output, Pipeline};
use crate::runner::{Destination, Wire};
use crate::spec::Engines;
use crate::{Block, Device, DeviceArray, Graph, Item, Result};

/// The multiply-adds that the native engine does in the time of a GPU's fastest round trip.
const ROUND_TRIP: f64 = 1e6;
/// The usual batches in a trial's longest run, so that their transfers overlap. Two large ones do.
const BATCHES: usize = 4;

/// How a front end hands its input over.
#[derive(Clone, Copy)]
pub enum Calls {
    /// In batches of the size that suits the device.
    Stream,
    /// The same, from and to neighbours. Tells whether those of the inputs, and those of the outputs,
    /// keep their samples on the device.
    Between([bool; 2]),
    /// In calls of so many items, each of which waits for its output.
    Of(usize),
}

/// An input or a block.
struct Vertex {
    block: Option<(Block, Vec<Wire>)>,
    outputs: Vec<Item>,
    /// The items that it takes, for one item of the fastest input.
    taken: f64,
    /// The same for all vertices whose rates depend on each other.
    group: usize,
}

impl Vertex {
    fn made(&self) -> f64 {
        self.taken * self.block.as_ref().map_or(1.0, |(block, _)| block.shape.rate.ratio())
    }
}

/// Vertices count as in a [`Runner`](crate::runner::Runner).
#[derive(Default)]
pub struct Outline {
    vertices: Vec<Vertex>,
    outputs: Vec<Wire>,
    batch_rule: Option<fn(&Device, usize) -> usize>,
    /// See [`Workload::handover`].
    pub handover: f64,
}

impl Outline {
    /// For a front end whose batch size, in bytes, depends on the number of blocks.
    pub fn with_batches(rule: fn(&Device, usize) -> usize) -> Self {
        Self { batch_rule: Some(rule), ..Self::default() }
    }

    fn batch_bytes(&self, device: &Device) -> usize {
        self.batch_rule.map_or(device.batch_bytes(), |rule| rule(device, self.blocks().count()))
    }

    /// Adds an input, and returns its vertex.
    pub fn add_input(&mut self, item: Item) -> usize {
        let group = self.vertices.len();
        self.vertices.push(Vertex { block: None, outputs: vec![item], taken: 1.0, group });
        group
    }

    /// Adds a block, and returns its vertex.
    pub fn add_block(&mut self, block: Block, inputs: Vec<Wire>) -> usize {
        let index = self.vertices.len();
        let feeding = inputs.iter().map(|(from, _)| &self.vertices[*from]);
        let slowest = feeding.min_by(|a, b| a.made().total_cmp(&b.made()));
        let (taken, group) = slowest.map_or((1.0, index), |it| (it.made(), it.group));
        // Where streams join, the others slow down to that one's rate.
        for (from, _) in &inputs {
            let (other, factor) = (self.vertices[*from].group, taken / self.vertices[*from].made());
            if other != group {
                for vertex in self.vertices.iter_mut().filter(|vertex| vertex.group == other) {
                    (vertex.taken, vertex.group) = (vertex.taken * factor, group);
                }
            }
        }
        let outputs = block.outputs().into();
        self.vertices.push(Vertex { block: Some((block, inputs)), outputs, taken, group });
        index
    }

    /// Adds an output, and returns its items for one item of the fastest input.
    pub fn add_output(&mut self, wire: Wire) -> f64 {
        self.outputs.push(wire);
        self.vertices[wire.0].made()
    }

    /// The items in a trial's longest run, which keep its transfers and its streams moderate.
    pub fn most_items(&self, gpu: &Device) -> usize {
        let bytes =
            |vertex: &Vertex, port: usize| vertex.made() * vertex.outputs[port].bytes() as f64;
        let inputs =
            self.vertices.iter().filter(|it| it.block.is_none()).map(|it| bytes(it, 0)).sum();
        let outputs =
            self.outputs.iter().map(|(from, port)| bytes(&self.vertices[*from], *port)).sum();
        let streams = self.vertices.iter().map(|it| bytes(it, 0));
        let largest = streams.chain([inputs, outputs]).fold(1.0, f64::max);
        let total = (BATCHES * gpu.batch_bytes()).max(2 * self.batch_bytes(gpu));
        (total as f64 / largest).ceil() as usize
    }

    /// Whether the graph is faster on `gpu` or on the native engine.
    pub fn choose(&self, gpu: &Device, calls: Calls) -> Result<Choice> {
        let (items, is_stream, resident) = match calls {
            Calls::Stream => (self.most_items(gpu), true, [false; 2]),
            Calls::Between(resident) => (self.most_items(gpu), true, resident),
            Calls::Of(items) => (items.min(self.most_items(gpu)), false, [false; 2]),
        };
        let work: f64 = self.blocks().map(|(block, _, taken)| taken * block.shape.work).sum();
        if work * (items as f64) < ROUND_TRIP {
            let reason = format!("{items} items at a time don't pay for a trip to {}", gpu.name());
            return Ok(Choice { device: Device::open("native")?, reason });
        }
        let (signature, loops) = (format!("{resident:?}{}", self.signature()), self.loops());
        let prepare = |device: &Device| self.trial(device, items, resident);
        gpu.choose(Workload {
            signature,
            items,
            is_stream,
            loops,
            handover: self.handover,
            prepare: &prepare,
        })
    }

    /// Each with its inputs, and with the items that it takes.
    fn blocks(&self) -> impl Iterator<Item = (&Block, &Vec<Wire>, f64)> {
        self.vertices
            .iter()
            .filter_map(|it| it.block.as_ref().map(|(block, inputs)| (block, inputs, it.taken)))
    }

    /// The items for which each block gives an output, unless that needs far more than `most`. A
    /// shorter run might only gather samples, and seem fast.
    fn shortest_run(&self, most: usize) -> usize {
        let each =
            self.blocks().map(|(block, _, taken)| (taken * block.shape.rate.ratio()).recip());
        each.filter(|items| *items <= 4.0 * most as f64).fold(1.0, f64::max).round() as usize
    }

    /// It leaves out values such as frequencies, and rounds sizes, so that similar graphs share a trial.
    fn signature(&self) -> String {
        let (mut text, rounded) =
            (format!("{:?}", self.outputs), |x: f64| (2.0 * x.log2()).round());
        for (block, inputs, _) in self.blocks() {
            let (kind, shape) = (block.kind(), &block.shape);
            let sizes = [shape.work, shape.rate.ratio(), shape.history as f64].map(rounded);
            let _ = write!(text, "{kind}{inputs:?}{:?}{:?}{sizes:?}", shape.inputs, shape.outputs);
            // Nothing runs behind a closed valve.
            text.extend(shape.rate.skips(u64::MAX).then_some('-'));
        }
        text
    }

    fn loops(&self) -> Loops {
        let mut channels = HashMap::<_, usize>::new();
        for (block, ..) in
            self.blocks().filter(|(block, ..)| block.spec().engines() == Engines::Loop)
        {
            *channels.entry(block.kind()).or_default() +=
                block.inputs().first().map_or(0, |it| it.vlen);
        }
        match channels.into_values().max() {
            None => Loops::None,
            Some(..FEWEST_CHANNELS) => Loops::Few,
            Some(_) => Loops::Many,
        }
    }

    /// A copy of the graph that runs on noise, with up to `most` items in a call.
    fn trial(&self, device: &Device, most: usize, resident: [bool; 2]) -> Result<Run<'static>> {
        let mut graph = Graph::without_warnings(device);
        // The vertex of each input and of each source block, with its share of a run's items.
        let (mut inputs, mut sources) = (Vec::new(), Vec::new());
        for (index, Vertex { block, outputs, taken, .. }) in self.vertices.iter().enumerate() {
            match block {
                None => inputs.push((graph.input(outputs[0]).map(|_| index)?, *taken, outputs[0])),
                Some((block, wires)) => {
                    graph.add_unchecked(device, block, wires)?;
                    sources.extend(wires.is_empty().then_some((index, *taken)));
                }
            }
        }
        self.outputs.iter().for_each(|wire| _ = graph.runner.add_output(*wire, Destination::Host));
        let mut pipeline = Pipeline {
            graph,
            inputs: inputs.iter().map(|it| it.0).collect(),
            sources: Vec::new(),
            least_batch: self.batch_bytes(device),
        };
        let step = pipeline.frame_items().max(self.shortest_run(self.most_items(device)));
        let part = move |items: usize, share: f64| {
            (items.next_multiple_of(step) as f64 * share).ceil() as usize
        };
        let noise =
            Vec::from_iter(inputs.iter().map(|(_, share, item)| item.noise(part(most, *share))));
        let upload = |noise: &Vec<f32>| DeviceArray::upload(device, bytemuck::cast_slice(noise));
        let uploaded =
            noise.iter().filter(|_| resident[0]).map(upload).collect::<Result<Vec<_>>>()?;
        let mut results = Vec::<Vec<f32>>::new();
        Ok(Box::new(move |count| {
            let given = Vec::from_iter(
                inputs.iter().map(|(_, share, item)| part(count, *share) * item.bytes()),
            );
            let generated = sources.iter().map(|(_, share)| part(count, *share));
            let made = pipeline.plan(&given, generated.clone().max().unwrap_or(0))?;
            sources
                .iter()
                .zip(generated)
                .try_for_each(|((source, _), items)| pipeline.runner().generate(*source, items))?;
            let inputs =
                given.into_iter().enumerate().map(|(port, bytes)| match uploaded.get(port) {
                    Some(array) => Input::Device(array.clone().split_to(bytes)),
                    None => Input::Host(&bytemuck::cast_slice(&noise[port])[..bytes], None),
                });
            let mut kept = vec![DeviceArray::new(pipeline.device()); made.len()];
            results.resize(made.len(), Vec::new());
            let outputs =
                results.iter_mut().zip(&mut kept).zip(made).map(|((result, kept), bytes)| {
                    if resident[1] {
                        return Output::Device(kept);
                    }
                    result.resize(result.len().max(bytes.div_ceil(4)), 0.0);
                    Output::Host(&mut bytemuck::cast_slice_mut(result)[..bytes], None)
                });
            pipeline
                .run(inputs.collect(), 0, outputs.collect(), &mut || true)
                .map(|_| part(count, 1.0))
        }))
    }
}
