//! A graph's blocks and connections with no state, from which `auto` builds its trials.

use std::collections::HashMap;
use std::fmt::Write;

use clradio_device::{Choice, Loops, Run, Workload};

use super::{Input, Output, Pipeline};
use crate::runner::{Destination, Wire};
use crate::spec::Engines;
use crate::stream::FEWEST_CHANNELS;
use crate::{Block, Device, DeviceArray, Graph, Item, Result};

/// The multiply-adds that the native engine does in the time of a GPU's fastest round trip.
const ROUND_TRIP: f64 = 1e6;
/// The batches in a trial's longest run, so that their transfers overlap.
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

enum Vertex {
    Input(Item),
    Block(Box<Block>, Vec<Wire>),
}

/// Vertices count as in a [`Runner`](crate::runner::Runner).
#[derive(Default)]
pub struct Outline {
    /// Each with its output items for one item of the inputs.
    vertices: Vec<(Vertex, f64)>,
    outputs: Vec<Wire>,
    /// The multiply-adds for one item of the inputs.
    work: f64,
}

impl Outline {
    /// Adds an input, and returns its vertex.
    pub fn add_input(&mut self, item: Item) -> usize {
        self.vertices.push((Vertex::Input(item), 1.0));
        self.vertices.len() - 1
    }

    /// Adds a block, and returns its vertex.
    pub fn add_block(&mut self, block: Block, inputs: Vec<Wire>) -> usize {
        let taken = inputs.first().map_or(1.0, |(from, _)| self.vertices[*from].1);
        self.work += taken * block.shape.work;
        let made = taken * block.shape.rate.ratio();
        self.vertices.push((Vertex::Block(block.into(), inputs), made));
        self.vertices.len() - 1
    }

    /// Adds an output, and returns its items for one item of the inputs.
    pub fn add_output(&mut self, wire: Wire) -> f64 {
        self.outputs.push(wire);
        self.vertices[wire.0].1
    }

    /// The items in a trial's longest run, which keep its inputs and its outputs moderate.
    pub fn most_items(&self, gpu: &Device) -> usize {
        let bytes = |(vertex, port): Wire| match &self.vertices[vertex] {
            (Vertex::Input(item), _) => item.bytes() as f64,
            (Vertex::Block(block, _), made) => made * block.outputs()[port].bytes() as f64,
        };
        let inputs: f64 = self.inputs().map(|(_, item)| item.bytes() as f64).sum();
        let outputs: f64 = self.outputs.iter().copied().map(bytes).sum();
        ((BATCHES * gpu.batch_bytes()) as f64 / inputs.max(outputs).max(1.0)).ceil() as usize
    }

    /// Whether the graph is faster on `gpu` or on the native engine.
    pub fn choose(&self, gpu: &Device, calls: Calls) -> Result<Choice> {
        let (items, is_stream, resident) = match calls {
            Calls::Stream => (self.most_items(gpu), true, [false; 2]),
            Calls::Between(resident) => (self.most_items(gpu), true, resident),
            Calls::Of(items) => (items.min(self.most_items(gpu)), false, [false; 2]),
        };
        if self.work * (items as f64) < ROUND_TRIP {
            let reason = format!("{items} items at a time don't pay for a trip to {}", gpu.name());
            return Ok(Choice { device: Device::open("native")?, reason });
        }
        let (signature, loops) = (format!("{resident:?}{}", self.signature()), self.loops());
        let prepare = |device: &Device| self.trial(device, items, resident);
        gpu.choose(Workload { signature, items, is_stream, loops, prepare: &prepare })
    }

    fn inputs(&self) -> impl Iterator<Item = (usize, Item)> {
        self.vertices.iter().enumerate().filter_map(|(index, (vertex, _))| match vertex {
            Vertex::Input(item) => Some((index, *item)),
            Vertex::Block(..) => None,
        })
    }

    fn blocks(&self) -> impl Iterator<Item = (&Block, &Vec<Wire>)> {
        self.vertices.iter().filter_map(|(vertex, _)| match vertex {
            Vertex::Input(_) => None,
            Vertex::Block(block, inputs) => Some((&**block, inputs)),
        })
    }

    /// It leaves out values such as frequencies, and rounds sizes, so that similar graphs share a trial.
    fn signature(&self) -> String {
        let (mut text, rounded) =
            (format!("{:?}", self.outputs), |x: f64| (2.0 * x.log2()).round());
        for (block, inputs) in self.blocks() {
            let (kind, shape) = (block.kind(), &block.shape);
            let sizes = [shape.work, shape.rate.ratio(), shape.history as f64].map(rounded);
            let _ = write!(text, "{kind}{inputs:?}{:?}{:?}{sizes:?}", shape.inputs, shape.outputs);
        }
        text
    }

    fn loops(&self) -> Loops {
        let mut channels = HashMap::<_, usize>::new();
        for (block, _) in self.blocks().filter(|(block, _)| block.spec().engines() == Engines::Loop)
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
        for (vertex, _) in &self.vertices {
            match vertex {
                Vertex::Input(item) => drop(graph.input(*item)?),
                Vertex::Block(block, inputs) => drop(graph.add_unchecked(device, block, inputs)?),
            }
        }
        self.outputs.iter().for_each(|wire| _ = graph.runner.add_output(*wire, Destination::Host));
        let (inputs, items): (Vec<_>, Vec<_>) = self.inputs().unzip();
        let mut pipeline = Pipeline { sources: graph.runner.sources(), graph, inputs };
        let frame = pipeline.frame_items();
        let noise = |item: &Item| item.noise(most.next_multiple_of(frame));
        let (noise, mut results) =
            (Vec::from_iter(items.iter().map(noise)), Vec::<Vec<f32>>::new());
        let upload = |noise: &Vec<f32>| DeviceArray::upload(device, bytemuck::cast_slice(noise));
        let uploaded =
            noise.iter().filter(|_| resident[0]).map(upload).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |count| {
            let count = count.next_multiple_of(frame);
            let given = Vec::from_iter(items.iter().map(|item| count * item.bytes()));
            let made = pipeline.plan(&given, count)?;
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
            pipeline.run(inputs.collect(), count, outputs.collect(), &mut || true).map(|_| count)
        }))
    }
}
