//! One running block.

use super::elementwise;
use super::piece::Piece;
use super::queue::Queue;
use super::window::{self, History};
use super::{Action, Control, Fuser, Shape};
use crate::{Block, Device, Result};

pub(super) struct Node {
    pub shape: Shape,
    pub control: Control,
    pub fuser: Fuser,
    /// Items taken from each input since the stream began.
    pub position: u64,
    action: Action,
    queues: Vec<Queue>,
    history: History,
}

impl Node {
    pub fn new(block: &Block, device: &Device) -> Result<Self> {
        Ok(Self {
            shape: block.shape.clone(),
            control: Control::new(block, device),
            fuser: Fuser::new(device),
            position: 0,
            action: block.design.action(device)?,
            queues: block.inputs().iter().map(|_| Queue::default()).collect(),
            history: History::default(),
        })
    }

    pub fn device(&self) -> &Device {
        &self.fuser.device
    }

    /// Goes back to the start of a stream, with the latest parameters after `edit`.
    pub fn restart(&mut self, edit: impl FnOnce(&Block) -> Result<Block>) -> Result<()> {
        (self.shape, self.action) = self.control.restart(edit)?;
        self.queues = self.shape.inputs.iter().map(|_| Queue::default()).collect();
        self.history = History::default();
        self.position = 0;
        Ok(())
    }

    pub fn push(&mut self, port: usize, piece: Piece) -> Result<()> {
        self.queues[port].push(piece, &mut self.fuser)
    }

    /// Items that were taken but stay in the queues until their group is whole.
    fn held(&self) -> usize {
        match self.action {
            Action::Process(_) => 0,
            Action::Relabel | Action::Elementwise(_) => {
                (self.position % self.shape.rate.decimation as u64) as usize
            }
        }
    }

    /// Items that wait on every input.
    pub fn available(&self) -> usize {
        let queued = self
            .queues
            .iter()
            .zip(&self.shape.inputs)
            .map(|(queue, item)| queue.bytes() / item.bytes());
        queued.min().unwrap_or(0) - self.held()
    }

    /// Drops the items that have not been taken.
    pub fn drop_waiting(&mut self) -> Result<()> {
        let held = self.held();
        for (queue, item) in self.queues.iter_mut().zip(&self.shape.inputs) {
            queue.truncate(held * item.bytes(), &mut self.fuser)?;
        }
        Ok(())
    }

    /// Takes `items` from every input, and returns all that they determine on each output.
    pub fn run(&mut self, items: usize) -> Result<Vec<Vec<Piece>>> {
        self.follow_setters();
        let (held, decimation) = (self.held(), self.shape.rate.decimation);
        let whole = (held + items) / decimation * decimation;
        let Self { shape, fuser, position, action, queues, history, .. } = self;
        let outputs = match action {
            Action::Relabel => vec![queues[0].take(whole * shape.inputs[0].bytes(), fuser)?],
            Action::Elementwise(formulas) => {
                elementwise::run(formulas, shape, *position - held as u64, whole, queues, fuser)?
            }
            Action::Process(processor) => {
                window::run(processor.as_mut(), shape, *position, items, queues, history, fuser)?
            }
        };
        self.position += items as u64;
        Ok(outputs)
    }

    fn follow_setters(&mut self) {
        let Some((shape, mut action)) = self.control.take_change() else { return };
        if let (Action::Process(new), Action::Process(old)) = (&mut action, &mut self.action) {
            new.succeed(old.as_mut());
        }
        (self.shape, self.action) = (shape, action);
    }
}
