//! Siblings that read one stream and share computation, as translating filters share a forward FFT.
//!
//! Each block keeps its own node, so its setters, tags and position work as usual. The blocks that
//! are about to take the same items get their outputs from one shared run. Any other runs alone.
//!
//! A block may read the stream through valves, selectors or delays, here all called valves. Its outputs are then due at other input items than
//! its siblings'. The shared run makes its outputs at the multiples of the decimation, and delays
//! each block's input by as much as its own outputs are earlier.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use super::window::Inputs;
use super::{Action, Clock, Gather, Node, Outputs, Processor, Progress, Shape};
use crate::fusion::Piece;
use crate::{Item, Result};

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

/// A processor that computes several blocks at once. Its output vector has a sample for each.
pub trait SharedWork: Processor {
    /// Chooses the blocks whose next `outputs` items are cheaper to compute together. `all` are the
    /// blocks on the stream, and `ready` the candidates. Returns them in the order of the
    /// output vector.
    fn choose(
        &mut self,
        all: &[&dyn Processor],
        ready: &[Candidate],
        outputs: u64,
    ) -> Result<Vec<Candidate>>;

    /// Whether each block gets an output port of its own, in place of a sample of the vector.
    fn has_ports(&self) -> bool;

    /// The earlier input items that the shared computation needs.
    fn history(&self) -> usize;
}

/// Runs a [`SharedWork`] for a group of nodes, and hands each node its output.
pub struct Sharing {
    shared_work: Box<dyn SharedWork>,
    staggered: bool,
    /// Splits the output vectors into streams. It is kept with the vector length that it is for.
    split: Option<(usize, Gather)>,
}

impl Sharing {
    /// Wraps the shared processor of a group of siblings.
    pub fn new(shared_work: Box<dyn SharedWork>, staggered: bool) -> Self {
        Self { shared_work, staggered, split: None }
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
        let mut in_step = BTreeMap::<_, Vec<_>>::new();
        for (index, (&items, place)) in items.iter().zip(places).enumerate() {
            let Some(place) = place.filter(|_| items > 0) else { continue };
            let (decimation, own) = (nodes[index].shape.rate.decimation, nodes[index].clock.lead);
            let to_next = |place: u64| (decimation - place % decimation) % decimation;
            let (lead, delay) = match self.staggered {
                true => (to_next(place).into(), to_next(place + own as u64) as usize),
                false => (own, 0),
            };
            let skipped = usize::from(own + delay as i128 > lead);
            in_step.entry((items, place, lead)).or_default().push(Candidate {
                index,
                delay,
                skipped,
            });
        }
        for ((mut items, _, lead), ready) in in_step {
            let Node { clock, shape, .. } = &*nodes[ready[0].index];
            let (mut clock, decimation) = (*clock, shape.rate.decimation);
            clock.lead = lead;
            let due = clock.due(items as u64);
            if due == 0 && self.staggered {
                continue;
            }
            // An output that is due after the shared run's last one is left to a further run.
            if ready.iter().any(|it| it.delay > 0) {
                items = (lead as u64 + (due - 1) * decimation + 1) as usize;
            }
            let all: Vec<_> = nodes.iter().filter_map(|node| node.action.processor()).collect();
            let chosen = self.shared_work.choose(&all, &ready, due)?;
            let made = self.run_chosen(nodes, &chosen, (items, clock))?;
            for (Candidate { index, .. }, pieces) in chosen.into_iter().zip(made) {
                outputs[index] = Some(nodes[index].accept(items, pieces));
            }
        }
        Ok(())
    }

    /// Takes the items from the chosen nodes' queues, and returns each node's output pieces.
    fn run_chosen(
        &mut self,
        nodes: &mut [&mut Node],
        chosen: &[Candidate],
        (items, clock): (usize, Clock),
    ) -> Result<Vec<Vec<Piece>>> {
        let indices = chosen.iter().map(|it| it.index);
        let Some(leader) = indices.clone().max_by_key(|n| nodes[*n].history.valid) else {
            return Ok(Vec::new());
        };
        let kept_history = indices.clone().map(|n| nodes[n].shape.kept_history).max().unwrap_or(0);
        let Node { shape, queues, history, fuser, .. } = &mut *nodes[leader];
        let (sample, count) = (shape.outputs[0], chosen.len());
        let has_ports = self.shared_work.has_ports();
        let outputs = if has_ports {
            vec![sample; count]
        } else {
            vec![Item::new(sample.sample_type, count)]
        };
        let shape = Shape::of(shape.inputs.clone(), outputs)
            .at(shape.rate)
            .with_history(self.shared_work.history(), kept_history);
        let inputs = Inputs { shape: &shape, queues, history, fuser };
        let (made, report) = inputs.run(self.shared_work.as_mut(), clock, items, None)?;
        let stored = |piece| if let Piece::Stored(chunk) = piece { Some(chunk) } else { None };
        let mut planes = Vec::from_iter(made.into_iter().flatten().filter_map(stored));
        if let (false, [vectors]) = (has_ports, &planes[..]) {
            let gather = match self.split.take().filter(|(planes, _)| *planes == count) {
                Some((_, gather)) => gather,
                None => {
                    let (size, places) = (sample.bytes(), Vec::from_iter(0..count));
                    Gather::new(&fuser.device, size, count * size, &places)?
                }
            };
            planes = self.split.insert((count, gather)).1.split(vectors, report.made[0])?;
        }
        let mut pieces = vec![Vec::new(); count];
        for ((pieces, plane), own) in pieces.iter_mut().zip(planes).zip(chosen) {
            let bytes = plane.bytes() - own.skipped * sample.bytes();
            pieces.extend((bytes > 0).then(|| Piece::Stored(plane.suffix(bytes))));
        }
        let history = history.clone();
        for index in indices.filter(|index| *index != leader) {
            nodes[index].history = history.clone();
            nodes[index].discard(0, items)?;
        }
        Ok(pieces)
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
