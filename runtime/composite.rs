//! A block that is made of other blocks.

use std::any::Any;
use std::sync::Arc;

use num_complex::Complex64;

use crate::control::action_of;
use crate::fusion::{Framer, Piece};
pub use crate::runner::Wire;
use crate::runner::{Destination, Runner};
use crate::spec::{ActionCache, BlockBuilder, Recipe};
use crate::stream::{Action, Node, Parts, Rate, Shape};
use crate::{Device, DeviceArray, Item, Result};

struct Part {
    recipe: Arc<dyn Recipe>,
    inputs: Vec<Wire>,
    tunable: bool,
}

/// A small graph of blocks that acts as one block. Vertex 0 stands for the inputs, and the parts
/// follow. A setter must not change which parts there are.
pub struct Composite {
    shape: Shape,
    parts: Vec<Part>,
    outputs: Vec<Wire>,
    definition: Option<Box<Definition>>,
}

type Definition = dyn Fn(&[Vec<Complex64>]) -> Vec<Vec<Complex64>> + Send + Sync;

impl Composite {
    /// Starts a composite with no parts. `rate` and `history` describe the block as a whole.
    pub fn new(inputs: Vec<Item>, rate: Rate, history: usize) -> Self {
        let shape = Shape::of(inputs, Vec::new()).at(rate).with_history(history, 0);
        Self { shape, parts: Vec::new(), outputs: Vec::new(), definition: None }
    }

    /// The stream of one of the composite's inputs.
    pub fn input(&self, index: usize) -> Wire {
        (0, index)
    }

    /// Adds a block, whose `type` and `vlen` follow its first input, and returns its
    /// first output.
    pub fn block(&mut self, builder: impl Into<BlockBuilder>, inputs: &[Wire]) -> Result<Wire> {
        let block = builder
            .into()
            .fed_with_all(inputs.iter().map(|it| self.item(*it)).collect())
            .build()?;
        Ok(self.part(block.recipe, inputs))
    }

    /// Adds a part from its recipe, and returns its first output.
    pub fn part(&mut self, recipe: Arc<dyn Recipe>, inputs: &[Wire]) -> Wire {
        self.parts.push(Part { recipe, inputs: inputs.into(), tunable: false });
        (self.parts.len(), 0)
    }

    /// Lets setters change the part that gives `wire`.
    pub fn tune(&mut self, wire: Wire) -> Wire {
        self.parts[wire.0 - 1].tunable = true;
        wire
    }

    /// Gives the block its own float64 reference, in place of the chain of its parts' references.
    /// Use it where the parts are an algorithm and not the block's definition.
    pub fn define(
        &mut self,
        definition: impl Fn(&[Vec<Complex64>]) -> Vec<Vec<Complex64>> + Send + Sync + 'static,
    ) {
        self.definition = Some(Box::new(definition));
    }

    /// Finishes the composite. No wire may appear twice in `outputs`.
    pub fn done(mut self, outputs: Vec<Wire>) -> Result<Arc<dyn Recipe>> {
        self.shape.outputs = outputs.iter().map(|wire| self.item(*wire)).collect();
        // For each vertex: its output items for each input item of the composite, and its delay.
        let (mut flows, mut delays) = (vec![1.0], vec![0.0]);
        self.shape.work = 0.0;
        for Part { recipe, inputs, .. } in &self.parts {
            let (shape, items) = (recipe.shape(), flows[inputs[0].0]);
            self.shape.work += items * shape.work;
            self.shape.recursive |= shape.recursive;
            flows.push(items * shape.rate.ratio());
            delays.push(delays[inputs[0].0] + shape.delay / items);
        }
        self.shape.delay = delays[outputs[0].0];
        Ok(Arc::new(Self { outputs, ..self }))
    }

    /// The items that a stream carries.
    pub fn item(&self, (vertex, port): Wire) -> Item {
        match vertex {
            0 => self.shape.inputs[port],
            _ => self.parts[vertex - 1].recipe.shape().outputs[port],
        }
    }
}

impl Recipe for Composite {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn action(&self, device: &Device) -> Result<Action> {
        self.next_action(device, &mut None)
    }

    /// All parts get the same `cache`, so at most one of them may use it.
    fn next_action(&self, device: &Device, cache: &mut ActionCache) -> Result<Action> {
        let mut runner = Runner::new(device);
        let inputs = self.shape.inputs.len();
        self.shape.inputs.iter().for_each(|item| _ = runner.add_input(*item));
        // The runner has a vertex for each input, and then the parts.
        let moved = |&(vertex, port): &Wire| match vertex {
            0 => (port, 0),
            _ => (inputs + vertex - 1, port),
        };
        let mut tunable = Vec::new();
        for Part { recipe, inputs, tunable: is_tunable } in &self.parts {
            let node = Node::new(recipe.shape(), action_of(&**recipe, device, cache)?, device);
            let vertex = runner.add_block(node, &Vec::from_iter(inputs.iter().map(moved)), None);
            tunable.extend(is_tunable.then_some(vertex));
        }
        for wire in &self.outputs {
            runner.add_output(moved(wire), Destination::Deferred);
        }
        Ok(Action::Parts(Box::new(RunningParts { runner, tunable })))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        if let Some(definition) = &self.definition {
            return definition(inputs);
        }
        let mut streams = vec![inputs.to_vec()];
        let pick = |streams: &[Vec<Vec<Complex64>>], wires: &[Wire]| -> Vec<Vec<Complex64>> {
            wires.iter().map(|&(vertex, port)| streams[vertex][port].clone()).collect()
        };
        for part in &self.parts {
            streams.push(part.recipe.reference(&pick(&streams, &part.inputs)));
        }
        pick(&streams, &self.outputs)
    }
}

struct RunningParts {
    runner: Runner,
    /// The vertices that setters change. The others keep their state.
    tunable: Vec<usize>,
}

impl Parts for RunningParts {
    fn pass(&mut self, inputs: Vec<Vec<Piece>>) -> Result<Vec<Vec<Piece>>> {
        let (device, outputs) = (self.runner.device().clone(), self.runner.outputs().len());
        for (input, pieces) in inputs.into_iter().enumerate() {
            self.runner
                .push(input, DeviceArray { device: device.clone(), pieces: pieces.into() })?;
        }
        self.runner.submit()?;
        let pull = |output| {
            let (array, _) = self.runner.pull_queue(output, usize::MAX)?.into_array(&device)?;
            Ok(array.pieces.into())
        };
        (0..outputs).map(pull).collect()
    }

    fn retune(&mut self, new: Box<dyn Parts>, set: &[&str]) {
        let Ok(mut new) = (new as Box<dyn Any>).downcast::<Self>() else { return };
        for &vertex in &self.tunable {
            if let (Some(old), Some(new)) =
                (self.runner.node_mut(vertex), new.runner.remove_node(vertex))
            {
                old.adopt(new.shape, new.action, set);
            }
        }
    }

    fn take_over(&mut self, previous: &mut dyn Any, set: &[&str]) {
        let Some(previous) = previous.downcast_mut::<Self>() else { return };
        for vertex in 0..self.runner.vertex_count().min(previous.runner.vertex_count()) {
            if let (Some(new), Some(old)) =
                (self.runner.node_mut(vertex), previous.runner.node_mut(vertex))
            {
                new.take_over(old, set);
            }
        }
    }

    fn detach(&mut self) -> Result<()> {
        self.runner.detach()
    }

    fn framers(&self) -> Vec<Arc<dyn Framer>> {
        let nodes = self.tunable.iter().flat_map(|vertex| self.runner.node(*vertex));
        nodes.flat_map(|node| node.action.framers()).collect()
    }

    fn frame_items(&self) -> usize {
        self.runner.frames()[0]
    }

    fn skip(&mut self, items: u64) -> Result<()> {
        self.runner.skip(items).map(drop)
    }
}
