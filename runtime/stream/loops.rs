//! Where feedback loops run, and how loops of one kind share a kernel launch.
//!
//! One channel is some 25 times slower on a GPU than on a CPU, where siblings also share vector
//! lanes and cores. So a loop runs on the CPU, unless it takes long vectors or has very many siblings.

use std::sync::atomic::Ordering;

use clradio_device::{Chunk, Device};

use super::window::Inputs;
use super::{Action, Node, Outputs, Processor, RunReport};
use crate::Result;
use crate::fusion::{Fuser, Piece};

type Together = fn(&mut Fuser, Vec<Work<'_>>) -> Result<Vec<(Outputs, RunReport)>>;

/// What a feedback loop has beyond other processors: two devices, and a way to run with siblings.
pub struct Looping {
    /// The device that the block was given.
    pub home: Device,
    /// The native engine, where the loop runs if it has few channels.
    pub host: Device,
    /// Whether each step evaluates a filter, which makes it far slower on a GPU.
    pub filters: bool,
    /// Runs several loops of this kind together.
    pub run: Together,
}

/// One loop's part in a shared run.
pub struct Work<'a> {
    /// The loop, with its states.
    pub processor: &'a mut dyn Processor,
    /// For each input, the history followed by the new items.
    pub inputs: Vec<Chunk>,
    /// The new items on each input.
    pub items: usize,
    /// The most output items that the loop may make.
    pub room: usize,
}

impl Node {
    /// `Some` if the block is a feedback loop.
    pub fn looping(&self) -> Option<&Looping> {
        self.action.processor()?.looping()
    }

    /// The device that the block was given. A feedback loop may be running on the CPU instead.
    pub fn home(&self) -> &Device {
        self.looping().map_or(self.device(), |looping| &looping.home)
    }

    /// Moves a loop to the CPU or to its device, by the number of `siblings`, itself included.
    /// `any_filters` tells whether any loop of the graph [filters](Looping::filters).
    pub fn place_among(&mut self, siblings: usize, any_filters: bool) -> Result<()> {
        let Some(Looping { home, host, .. }) = self.looping() else { return Ok(()) };
        let is_many = home.runs_loops(siblings, self.shape.inputs[0].vlen, any_filters);
        let mut there = Fuser::new(if is_many { home } else { host });
        self.sibling_status.on_host.store(!is_many, Ordering::Relaxed);
        self.sibling_status.enough_to_merge.fetch_and(is_many, Ordering::Relaxed);
        if there.device.shares_memory_with(self.device()) {
            return Ok(());
        }
        for queue in &mut self.queues {
            for piece in queue.take(queue.bytes(), &mut self.fuser)? {
                queue.push(Piece::Stored(self.fuser.copy_to(piece, &there.device)?), &mut there)?;
            }
        }
        for chunk in &mut self.history.chunks {
            *chunk = self.fuser.copy_to(Piece::Stored(chunk.clone()), &there.device)?;
        }
        self.fuser = there;
        Ok(())
    }

    /// Runs loops of one kind together. Each node comes with the items that it is to take.
    pub fn run_loops(mut all: Vec<(&mut Self, usize)>) -> Result<Vec<Outputs>> {
        let Some(&Looping { run, .. }) = all[0].0.looping() else { return Ok(Vec::new()) };
        let (mut fuser, mut inputs) = (Fuser::new(all[0].0.device()), Vec::new());
        fuser.device.together(all.len(), |index| {
            let (node, items) = &mut all[index];
            node.progress.pass_on(&node.shape, &node.clock, node.taken() + *items as u64);
            let Self { shape, queues, history, fuser, .. } = &mut **node;
            Inputs { shape, queues, history, fuser }.whole(*items).map(|chunks| inputs.push(chunks))
        })?;
        let work = all.iter_mut().zip(inputs).filter_map(|((node, items), inputs)| {
            let Action::Process(processor) = &mut node.action else { return None };
            let room = node.clock.due(*items as u64) as usize;
            Some(Work { processor: processor.as_mut(), inputs, items: *items, room })
        });
        let (results, merged) = (run(&mut fuser, work.collect())?, all.len() > 1);
        let finish =
            |((node, items), (outputs, report)): ((&mut Self, usize), (Outputs, RunReport))| {
                node.progress.note(&node.shape, &node.clock, items, report);
                node.count(items, &outputs);
                node.sibling_status.merged.fetch_or(merged, Ordering::Relaxed);
                outputs
            };
        Ok(all.into_iter().zip(results).map(finish).collect())
    }
}
