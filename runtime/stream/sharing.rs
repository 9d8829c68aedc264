//! Siblings that read one stream and share computation, as translating filters share a forward FFT.
//!
//! Each block keeps its own node, so its setters, tags and position work as usual. The blocks that
//! are about to take the same items get their outputs from one shared run. Any other runs alone.
//!
//! The blocks of one decimation are a bank, and a shared run may have several banks.
//!
//! A block may read the stream through valves, selectors or delays, here all called valves. Its outputs are then due at other input items than
//! its siblings'. The shared run makes its outputs at the multiples of the decimation, and delays
//! each block's input by as much as its own outputs are earlier.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;

use clradio_device::{Buffer, Chunk, Device, Target};

use super::Progress;
use super::window::Inputs;
use super::{Action, Clock, Gather, Node, Outputs, Processor, Shape, Span};
use crate::Result;
use crate::fusion::Piece;

/// A block that could take part in a shared run.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// Its index among the blocks on the stream.
    pub index: usize,
    /// The input items by which its outputs come before those of the shared run.
    pub delay: usize,
    /// The shared run's first outputs that the block has made already: none or one.
    pub skipped: usize,
}

/// The candidates of one decimation whose next outputs are due at the same item.
#[derive(Clone)]
pub struct Bank {
    /// The blocks, in the order of their outputs.
    pub members: Vec<Candidate>,
    /// The input items for each output.
    pub decimation: usize,
    /// The outputs that the run would make for each block.
    pub outputs: usize,
    clock: Clock,
}

/// Computes several blocks at once.
pub trait SharedWork: Send {
    /// Gives a number to each of `all` blocks on a stream, the same to those that should share their work.
    fn families(&self, all: &[&dyn Processor]) -> Vec<usize>;

    /// Leaves in each bank the blocks whose next outputs are cheaper to compute together, in any
    /// order. `all` are the blocks on the stream.
    fn choose(&mut self, all: &[&dyn Processor], banks: &mut [Bank]) -> Result<()>;

    /// Fills the outputs of each bank that has members. `inputs` are the two sides of a seam.
    fn run(&mut self, inputs: &[Chunk], banks: &mut [(Span, Vec<Target<'_>>)]) -> Result<()>;

    /// Whether each block gets an output of its own, in place of a sample of its bank's vectors.
    fn has_ports(&self) -> bool;

    /// The earlier input items that the shared computation needs.
    fn history(&self) -> usize;

    /// The most new items for one run.
    fn longest_run(&self) -> usize;
}

/// Runs a [`SharedWork`] for a group of nodes, and hands each node its output.
pub struct Sharing {
    shared_work: Box<dyn SharedWork>,
    staggered: bool,
    /// For each decimation, what splits the output vectors into streams, with their length.
    splits: HashMap<usize, (usize, Gather)>,
}

fn to_next_multiple(place: u64, period: usize) -> usize {
    (period - (place % period as u64) as usize) % period
}

impl Sharing {
    /// Wraps the shared processor of a group of siblings.
    pub fn new(shared_work: Box<dyn SharedWork>, staggered: bool) -> Self {
        Self { shared_work, staggered, splits: HashMap::new() }
    }

    /// Runs the nodes that can share work, and fills their `outputs`. The rest stay `None`. `items`
    /// has the most input items that each node is to take, and `places` each one's
    /// [place](Node::place_behind) in the stream.
    pub fn run(
        &mut self,
        nodes: &mut [&mut Node],
        (items, places): (&[usize], &[Option<u64>]),
        outputs: &mut [Option<Outputs>],
    ) -> Result<()> {
        for (mut items, place, mut banks) in self.in_step(nodes, items, places) {
            let period = banks.iter().map(|bank| bank.decimation).fold(1, num_integer::lcm);
            let lead = to_next_multiple(place, period);
            if self.staggered && items <= lead {
                continue;
            }
            // An output that is due after the shared run's last one is left to a further run.
            if banks.iter().flat_map(|bank| &bank.members).any(|it| it.delay > 0) {
                items -= (items - lead - 1) % period;
            }
            banks.iter_mut().for_each(|bank| bank.outputs = bank.clock.due(items as u64) as usize);
            let all: Vec<_> = nodes.iter().filter_map(|node| node.action.processor()).collect();
            self.shared_work.choose(&all, &mut banks)?;
            banks.retain(|bank| !bank.members.is_empty());
            let made = self.run_banks(nodes, &mut banks, items)?;
            for (bank, buffers) in banks.iter().zip(made) {
                let first = &nodes[bank.members[0].index];
                let size = first.shape.outputs[0].bytes();
                let planes = self.planes(bank, buffers, size, &first.fuser.device)?;
                for (plane, &Candidate { index, skipped, .. }) in planes.iter().zip(&bank.members) {
                    let bytes = plane.bytes() - skipped * size;
                    let piece = (bytes > 0).then(|| Piece::Stored(plane.suffix(bytes)));
                    outputs[index] = Some(nodes[index].accept(items, Vec::from_iter(piece)));
                }
            }
        }
        Ok(())
    }

    /// The possible shared runs: their items, their place, and at most one bank of each decimation.
    fn in_step(
        &self,
        nodes: &[&mut Node],
        items: &[usize],
        places: &[Option<u64>],
    ) -> Vec<(usize, u64, Vec<Bank>)> {
        let mut banks = BTreeMap::new();
        for (index, (&items, place)) in items.iter().zip(places).enumerate() {
            let (mut clock, decimation) = (nodes[index].clock, nodes[index].shape.rate.decimation);
            let (own, decimation) = (clock.lead as usize, decimation as usize);
            let Some(place) = place.filter(|_| items > 0 && own < decimation) else { continue };
            let to_next = |place| to_next_multiple(place, decimation);
            let (lead, delay) = if self.staggered {
                (to_next(place), to_next(place + own as u64))
            } else {
                (own, 0)
            };
            clock.lead = lead as i128;
            let empty = || Bank { members: Vec::new(), decimation, outputs: 0, clock };
            let bank = banks.entry((items, place, decimation, lead)).or_insert_with(empty);
            bank.members.push(Candidate { index, delay, skipped: usize::from(own + delay > lead) });
        }
        let mut runs = Vec::<(_, _, Vec<Bank>)>::new();
        for ((items, place, decimation, _), bank) in banks {
            let has_room = |banks: &[Bank]| banks.iter().all(|it| it.decimation != decimation);
            let alike = runs.iter_mut().rev().take_while(|run| (run.0, run.1) == (items, place));
            match alike.filter(|run| has_room(&run.2)).last() {
                Some(run) => run.2.push(bank),
                None => runs.push((items, place, vec![bank])),
            }
        }
        runs
    }

    /// Takes the items from the members' queues, and returns each bank's outputs.
    fn run_banks(
        &mut self,
        nodes: &mut [&mut Node],
        banks: &mut [Bank],
        items: usize,
    ) -> Result<Vec<Vec<Buffer>>> {
        let indices = Vec::from_iter(banks.iter().flat_map(|it| &it.members).map(|it| it.index));
        let Some(&leader) = indices.iter().max_by_key(|n| nodes[**n].history.valid) else {
            return Ok(Vec::new());
        };
        let kept_history = indices.iter().map(|n| nodes[*n].shape.kept_history).max().unwrap_or(0);
        let Node { shape, queues, history, fuser, .. } = &mut *nodes[leader];
        let (work, size) = (&mut self.shared_work, shape.outputs[0].bytes());
        // For each bank: the bytes in an item of its buffers, the items so far, and the buffers.
        let mut made = Vec::new();
        for Bank { members, outputs, .. } in banks.iter() {
            let width = if work.has_ports() { 1 } else { members.len() };
            let lease = |_| fuser.device.lease(outputs * width * size);
            let buffers = members.chunks(width).map(lease).collect::<Result<Vec<_>>>()?;
            made.push((width * size, 0, buffers));
        }
        let shape = Shape::of(shape.inputs.clone(), Vec::new());
        let shape = shape.with_history(work.history(), kept_history);
        let inputs = Inputs { shape: &shape, queues, history, fuser };
        inputs.across_seams(items, work.longest_run(), |count, inputs| {
            let mut parts = Vec::new();
            for (Bank { clock, .. }, (bytes, done, buffers)) in banks.iter_mut().zip(&mut made) {
                let span = clock.span(count);
                let (start, bytes) = (*done * *bytes, span.outputs * *bytes);
                parts.push((span, buffers.iter_mut().map(|it| it.part(start, bytes)).collect()));
                *done += span.outputs;
                clock.advance(count as u64);
            }
            work.run(inputs, &mut parts)
        })?;
        let history = history.clone();
        for index in indices.into_iter().filter(|index| *index != leader) {
            nodes[index].history = history.clone();
            nodes[index].discard(0, items)?;
        }
        Ok(made.into_iter().map(|(.., buffers)| buffers).collect())
    }

    /// The output of each member of a bank, whose samples have `size` bytes.
    fn planes(
        &mut self,
        Bank { members, decimation, outputs, .. }: &Bank,
        buffers: Vec<Buffer>,
        size: usize,
        device: &Device,
    ) -> Result<Vec<Chunk>> {
        let (made, count) =
            (Vec::from_iter(buffers.into_iter().map(Buffer::freeze)), members.len());
        if self.shared_work.has_ports() || *outputs == 0 {
            return Ok(made.iter().cycle().take(count).cloned().collect());
        }
        let mut gather = match self.splits.remove(decimation).filter(|it| it.0 == count) {
            Some((_, gather)) => gather,
            None => Gather::new(device, size, count * size, &Vec::from_iter(0..count))?,
        };
        let planes = gather.split(&made[0], *outputs);
        self.splits.insert(*decimation, (count, gather));
        planes
    }
}

impl Node {
    /// The place of the node's next input item in a stream that it reads through some `valves`, the
    /// nearest first and each with its output port. `None` unless the node's history is what that stream had there.
    pub fn place_behind<'a>(&self, valves: impl Iterator<Item = (&'a Self, usize)>) -> Option<u64> {
        let mut place = self.taken();
        for (valve, port) in valves {
            let Progress { made, unbroken_from, selected, .. } = &valve.progress;
            let has_passed_all = *unbroken_from == 0 && made[port] == valve.taken();
            let is_unbroken = place >= unbroken_from + self.shape.kept_history as u64
                && (valve.shape.selection.is_none() || *selected == Some(port));
            if !has_passed_all && !is_unbroken {
                return None;
            }
            place = place + valve.taken() - made[port];
        }
        (self.history.valid >= self.shape.history).then_some(place)
    }

    /// Advances the node as if it had itself made `pieces` from `items` input items.
    fn accept(&mut self, items: usize, pieces: Vec<Piece>) -> Outputs {
        let (end, outputs) = (self.taken() + items as u64, vec![pieces]);
        self.progress.pass_on(&self.shape, &self.clock, end);
        if let Action::Process(processor) = &mut self.action {
            processor.skip(self.clock.due(items as u64));
        }
        self.count(items, &outputs);
        self.sibling_status.merged.store(true, Ordering::Relaxed);
        outputs
    }
}
