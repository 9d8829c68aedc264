//! A block that is made of other blocks.

use std::any::Any;
use std::sync::Arc;

use num_complex::Complex64;

use super::control::action_of;
use super::{Network, Wire};
use crate::fusion::{Framer, Piece};
use crate::spec::{BlockBuilder, Memo, Recipe};
use crate::stream::{Action, Node, Parts, Rate, Shape};
use crate::{Block, Device, Item, Result};

struct Part {
    recipe: Arc<dyn Recipe>,
    inputs: Vec<Wire>,
    tunable: bool,
}

/// Vertex 0 is the block's inputs, and the parts follow. Setters must not change which there are.
pub(crate) struct Composite {
    shape: Shape,
    parts: Vec<Part>,
    exits: Vec<Wire>,
    definition: Option<Box<Definition>>,
}

type Definition = dyn Fn(&[Vec<Complex64>]) -> Vec<Vec<Complex64>> + Send + Sync;

impl Composite {
    /// `rate` and `history` describe the whole.
    pub fn new(inputs: Vec<Item>, rate: Rate, history: usize) -> Self {
        let shape = Shape::of(inputs, Vec::new()).at(rate).with_history(history, 0);
        Self { shape, parts: Vec::new(), exits: Vec::new(), definition: None }
    }

    pub fn input(&self, index: usize) -> Wire {
        (0, index)
    }

    /// Adds a registered block, whose `type` and `vlen` follow its first input, and returns its
    /// first output.
    pub fn block(&mut self, builder: BlockBuilder, inputs: &[Wire]) -> Result<Wire> {
        let block = builder.fed_with(self.item(inputs[0])).build()?;
        Ok(self.part(block.recipe, inputs))
    }

    pub fn part(&mut self, recipe: Arc<dyn Recipe>, inputs: &[Wire]) -> Wire {
        self.parts.push(Part { recipe, inputs: inputs.into(), tunable: false });
        (self.parts.len(), 0)
    }

    /// Lets setters change the part that gives `wire`.
    pub fn tune(&mut self, wire: Wire) -> Wire {
        self.parts[wire.0 - 1].tunable = true;
        wire
    }

    /// For a block whose parts show how it is computed, and not what it means.
    pub fn define(
        &mut self,
        definition: impl Fn(&[Vec<Complex64>]) -> Vec<Vec<Complex64>> + Send + Sync + 'static,
    ) {
        self.definition = Some(Box::new(definition));
    }

    /// Each output must be another wire.
    pub fn done(mut self, outputs: Vec<Wire>) -> Result<Arc<dyn Recipe>> {
        self.shape.outputs = outputs.iter().map(|wire| self.item(*wire)).collect();
        // For each vertex, its items for each of the block's, and its delay.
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
        Ok(Arc::new(Self { exits: outputs, ..self }))
    }

    /// With one output, or else with one for each sample of its vectors.
    pub fn done_as(mut self, vectors: Wire, vector_output: bool) -> Result<Arc<dyn Recipe>> {
        if vector_output {
            return self.done(vec![vectors]);
        }
        let count = self.item(vectors).vlen;
        let split = Block::builder("vector_to_streams").set("outputs", count);
        let (split, _) = self.block(split, &[vectors])?;
        self.done((0..count).map(|port| (split, port)).collect())
    }

    fn item(&self, (vertex, port): Wire) -> Item {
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

    /// Only one of the parts can have a use for `memo`.
    fn next_action(&self, device: &Device, memo: &mut Memo) -> Result<Action> {
        let mut network = Network::new(device);
        network.add_inputs(&self.shape.inputs);
        let mut tunable = Vec::new();
        for part in &self.parts {
            let node =
                Node::new(part.recipe.shape(), action_of(&*part.recipe, device, memo)?, device);
            let vertex = network.add_node(node, &part.inputs);
            tunable.extend(part.tunable.then_some(vertex));
        }
        self.exits.iter().for_each(|wire| network.add_exit(*wire));
        Ok(Action::Parts(Box::new(Inside { network, tunable })))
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
        pick(&streams, &self.exits)
    }
}

struct Inside {
    network: Network,
    /// The vertices that setters change. The others keep their state.
    tunable: Vec<usize>,
}

impl Parts for Inside {
    fn pass(&mut self, inputs: Vec<Vec<Piece>>) -> Result<Vec<Vec<Piece>>> {
        self.network.feed(0, inputs)?;
        let exits = self.network.exits.clone().into_iter();
        Ok(exits.map(|wire| self.network.take_exit(wire).0).collect())
    }

    fn retune(&mut self, new: Box<dyn Parts>, set: &[&str]) {
        let Ok(mut new) = (new as Box<dyn Any>).downcast::<Self>() else { return };
        for &index in &self.tunable {
            if let (Some(old), Some(new)) =
                (&mut self.network.vertices[index].node, new.network.vertices[index].node.take())
            {
                old.adopt_from(new, set);
            }
        }
    }

    fn succeed(&mut self, previous: &mut dyn Any, set: &[&str]) {
        let Some(previous) = previous.downcast_mut::<Self>() else { return };
        for (new, old) in self.network.vertices.iter_mut().zip(&mut previous.network.vertices) {
            if let (Some(new), Some(old)) = (&mut new.node, &mut old.node) {
                new.succeed(old, set);
            }
        }
    }

    fn detach(&mut self) -> Result<()> {
        self.network.detach()
    }

    fn framers(&self) -> Vec<Arc<dyn Framer>> {
        let nodes = self.tunable.iter().flat_map(|index| &self.network.vertices[*index].node);
        nodes.flat_map(|node| node.action.framers()).collect()
    }

    fn grain(&self) -> usize {
        self.network.grains()[0]
    }

    fn pass_over(&mut self, items: u64) -> Result<()> {
        self.network.skip(items).map(drop)
    }
}
