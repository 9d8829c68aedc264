//! One running block.

use super::elementwise;
use super::queue::Queue;
use super::rate::Clock;
use super::window::{self, History};
use super::{Action, Shape};
use crate::fusion::Deferred;
use crate::fusion::Fuser;
use crate::fusion::Piece;
use crate::spec::Recipe;
use crate::{Device, Result};

pub(crate) struct Node {
    pub shape: Shape,
    pub fuser: Fuser,
    pub clock: Clock,
    action: Action,
    queues: Vec<Queue>,
    history: History,
}

impl Node {
    pub fn new(recipe: &dyn Recipe, device: &Device) -> Result<Self> {
        let shape = recipe.shape();
        Ok(Self {
            fuser: Fuser::new(device),
            clock: Clock::new(shape.rate),
            action: recipe.action(device)?,
            queues: shape.inputs.iter().map(|_| Queue::default()).collect(),
            history: History::default(),
            shape,
        })
    }

    pub fn device(&self) -> &Device {
        &self.fuser.device
    }

    pub fn push(&mut self, port: usize, piece: Piece) -> Result<()> {
        self.queues[port].push(piece, &mut self.fuser)
    }

    /// Items that were taken but stay in the queues until their group is whole.
    fn held(&self) -> usize {
        match self.action {
            Action::Relabel | Action::Elementwise(_) => {
                (self.clock.inputs % self.shape.rate.decimation) as usize
            }
            _ => 0,
        }
    }

    /// Items that wait on every input. A source has none, and runs for as many as it is told to.
    pub fn available(&self) -> usize {
        self.available_with(&[])
    }

    /// The same, once each input has been given so many more bytes.
    pub fn available_with(&self, coming: &[usize]) -> usize {
        let bytes =
            |port| self.waiting(port).saturating_add(coming.get(port).copied().unwrap_or(0));
        let ports = self.shape.inputs.iter().enumerate();
        ports.map(|(port, item)| bytes(port) / item.bytes()).min().unwrap_or(0) - self.held()
    }

    /// The bytes in one input's queue.
    pub fn waiting(&self, port: usize) -> usize {
        self.queues[port].bytes()
    }

    /// Moves a new node past so many items, as if they had been zeros, and returns its outputs.
    pub fn skip(&mut self, items: u64) -> Result<u64> {
        self.clock.advance(items);
        match &mut self.action {
            Action::Process(processor) => processor.skip(self.clock.outputs),
            Action::Network(network) => drop(network.skip(items)?),
            _ => {}
        }
        for port in 0..self.queues.len() {
            let zeros = silence(self.held() * self.shape.inputs[port].bytes(), &self.fuser)?;
            zeros.into_iter().try_for_each(|piece| self.push(port, piece))?;
        }
        Ok(self.clock.outputs)
    }

    /// Drops the items that have not been taken.
    pub fn drop_waiting(&mut self) -> Result<()> {
        let held = self.held();
        for (queue, item) in self.queues.iter_mut().zip(&self.shape.inputs) {
            queue.truncate(held * item.bytes(), &mut self.fuser)?;
        }
        Ok(())
    }

    /// Takes `items`, at least one, from every input, and returns all that they determine on each
    /// output.
    pub fn run(&mut self, items: usize) -> Result<Vec<Vec<Piece>>> {
        let (held, decimation) = (self.held(), self.shape.rate.decimation as usize);
        let whole = (held + items) / decimation * decimation;
        let Self { shape, fuser, clock, action, queues, history } = self;
        let mut take = |items: usize, fuser: &mut Fuser| -> Result<Vec<Vec<Piece>>> {
            let ports = queues.iter_mut().zip(&shape.inputs);
            ports.map(|(queue, item)| queue.take(items * item.bytes(), fuser)).collect()
        };
        let outputs = match action {
            Action::Relabel => take(whole, fuser)?,
            Action::Shift => {
                let dropped = clock.lead.clamp(0, items as i128) as usize;
                let zeros = (-clock.lead).max(0) as usize * shape.inputs[0].bytes();
                take(dropped, fuser)?;
                let (mut outputs, zeros) = (take(items - dropped, fuser)?, silence(zeros, fuser)?);
                outputs.iter_mut().for_each(|pieces| drop(pieces.splice(..0, zeros.clone())));
                outputs
            }
            Action::Split(gather) => {
                let pieces = take(items, fuser)?.concat();
                let planes = gather.split(&fuser.join(pieces, 1)?, items)?;
                planes.into_iter().map(|plane| vec![Piece::Stored(plane)]).collect()
            }
            Action::Network(network) => network.pass(take(items, fuser)?)?,
            Action::Elementwise(formulas) => {
                elementwise::run(formulas, shape, clock.inputs - held as u64, whole, queues, fuser)?
            }
            Action::Transform(framer) => {
                let chunks = window::contiguous(shape, items, queues, fuser)?.into_iter();
                vec![chunks.map(|x| Piece::Deferred(Deferred::transform(framer, x))).collect()]
            }
            Action::Process(processor) => {
                window::run(processor.as_mut(), shape, *clock, items, queues, history, fuser)?
            }
        };
        self.clock.advance(items as u64);
        Ok(outputs)
    }

    /// Goes on as the block that setters have made, by giving values to the parameters in `set`.
    pub fn adopt(&mut self, shape: Shape, action: Action, set: &[&str]) {
        self.clock.retime(shape.rate);
        self.shape = shape;
        match (&mut self.action, action) {
            (Action::Network(old), Action::Network(new)) => old.retune(new, set),
            (Action::Process(old), Action::Process(mut new)) => {
                new.succeed(old.as_mut(), set);
                *old = new;
            }
            (old, new) => *old = new,
        }
    }

    /// Goes on as another node would have begun.
    pub fn adopt_from(&mut self, other: Self, set: &[&str]) {
        self.adopt(other.shape, other.action, set);
    }

    /// Takes over another node's state, but not its stream.
    pub fn succeed(&mut self, previous: &mut Self, set: &[&str]) {
        if let (Action::Process(new), Action::Process(old)) =
            (&mut self.action, &mut previous.action)
        {
            new.succeed(old.as_mut(), set);
        }
    }

    pub fn readings(&self) -> Vec<(&'static str, f64)> {
        match &self.action {
            Action::Process(processor) => processor.readings(),
            _ => Vec::new(),
        }
    }
}

/// So many bytes of zeros, as views of one small buffer.
fn silence(bytes: usize, fuser: &Fuser) -> Result<Vec<Piece>> {
    if bytes == 0 {
        return Ok(Vec::new());
    }
    let zeros = fuser.device.zeros(bytes.min(fuser.device.batch_bytes()))?;
    let piece = |start: usize| Piece::Stored(zeros.slice(0, zeros.bytes().min(bytes - start)));
    Ok((0..bytes).step_by(zeros.bytes()).map(piece).collect())
}
