//! Runs the vertices in order, and passes their samples and tags on.

use super::siblings::Stage;
use super::transfer::Outgoing;
use super::{Runner, Vertex};
use crate::Result;
use crate::fusion::Piece;
use crate::stream::{Event, Node, Outputs};

/// The next run of one vertex.
pub(super) struct Run {
    pub vertex: usize,
    /// The input items to take, possibly none.
    pub items: usize,
    /// The first input item that may still get a tag.
    settled: u64,
}

impl Runner {
    /// Groups the blocks into stages of siblings, and moves each feedback loop to the engine that
    /// suits the number of its siblings. Later calls do nothing.
    pub fn find_siblings(&mut self) -> Result<()> {
        if self.stages.is_empty() {
            // A loop may move, so no samples may be on their way to it.
            self.start_transfers()?;
            let stages = Stage::all(&self.vertices);
            let any_filters = self.nodes().filter_map(Node::looping).any(|it| it.filters);
            for Stage { members, sharing, .. } in &stages {
                for vertex in members {
                    self.vertices[*vertex].shares = sharing.is_some();
                    let node = self.vertices[*vertex].node.as_mut();
                    node.map_or(Ok(()), |node| node.place_among(members.len(), any_filters))?;
                }
            }
            self.stages = stages;
        }
        Ok(())
    }

    /// Lets each block's controller make the changes that are due.
    pub fn apply_changes(&mut self) -> Result<()> {
        self.guarded(|runner| {
            (0..runner.vertices.len())
                .try_for_each(|vertex| runner.plan_run(vertex, None).map(drop))
        })
    }

    /// Runs every block as far as its input allows. Where a stream has ended, its last items get
    /// their remaining tags and are no longer held back.
    pub(super) fn run_all(&mut self) -> Result<()> {
        self.find_siblings()?;
        self.overdue = self.arriving.len();
        self.start_transfers()?;
        for source in 0..self.vertices.len() {
            while let items @ 1.. = self.vertices[source].to_generate {
                let run = self.plan_run(source, Some(items))?;
                self.vertices[source].to_generate -= run.items;
                self.run(&[run], &mut Stage::of(source))?;
                self.drain()?;
            }
        }
        self.drain()?;
        while self.any_closed && self.mark_ended() {
            self.drain()?;
        }
        Ok(())
    }

    /// Marks the exhausted vertices as ended. Returns whether any was not marked before.
    fn mark_ended(&mut self) -> bool {
        let (exhausted, mut any) = (self.exhausted(), false);
        for (vertex, exhausted) in self.vertices.iter_mut().zip(exhausted) {
            any |= exhausted && !vertex.ended;
            vertex.ended = exhausted;
        }
        any
    }

    /// Runs the blocks until none has input left that it can take.
    fn drain(&mut self) -> Result<()> {
        let mut stages = std::mem::take(&mut self.stages);
        let outcome = self.drain_stages(&mut stages);
        self.stages = stages;
        outcome
    }

    fn drain_stages(&mut self, mut stages: &mut [Stage]) -> Result<()> {
        while let Some((stage, later)) = stages.split_first_mut() {
            let expects = |vertex: &usize| self.node(*vertex).is_some_and(Node::expects_input);
            if self.overdue > 0 && stage.members.iter().any(expects) {
                self.finish_transfers()?;
            }
            loop {
                let (runs, full) = self.plan_runs(&stage.members)?;
                self.run(&runs, stage)?;
                // Run the later stages now, so that an interpolator's output doesn't pile up.
                if full {
                    self.drain_stages(later)?;
                }
                if runs.iter().all(|run| run.items == 0) {
                    break;
                }
            }
            stages = later;
        }
        Ok(())
    }

    /// Plans the runs of as many siblings as fit in memory at once. Also returns whether memory,
    /// and not the input, limited the runs.
    fn plan_runs(&mut self, members: &[usize]) -> Result<(Vec<Run>, bool)> {
        let (mut runs, mut bytes, mut full) = (Vec::new(), 0_usize, false);
        for &vertex in members {
            let run = self.plan_run(vertex, None)?;
            // A valve passes its input on, which takes no memory.
            let writes = |node: &&Node| run.items > 0 && !node.passes_input_on();
            if let Some(node) = self.node(vertex).filter(writes) {
                let (most, due) = (node.device().launch_bytes(), node.clock.due(run.items as u64));
                let size: usize = node.shape.outputs.iter().map(|item| item.bytes()).sum();
                let (before, more) = (bytes, size.saturating_mul(due as usize));
                bytes = bytes.saturating_add(more);
                // On the native engine, keep the output small enough to stay in the cache. Loops
                // gain more from having siblings for all lanes and threads.
                let room = if node.device().is_native() && node.looping().is_none() {
                    most.min(4 * node.device().batch_bytes())
                } else {
                    most
                };
                if before > 0 && bytes > room {
                    return Ok((runs, true));
                }
                let frame = if self.holds_frames { node.frame_items() } else { 1 };
                full |= run.items + frame > node.shape.items_within(most);
            }
            runs.push(run);
        }
        Ok((runs, full))
    }

    /// Calls a vertex's controller, and decides how many items the vertex takes: of its waiting
    /// input, or of the `generated` items for a source.
    fn plan_run(&mut self, vertex: usize, generated: Option<usize>) -> Result<Run> {
        let (earlier, later) = self.vertices.split_at_mut(vertex);
        let Vertex { node: Some(node), controller, inputs, shares, .. } = &mut later[0] else {
            return Ok(Run { vertex, items: 0, settled: u64::MAX });
        };
        self.latest = vertex;
        let settled = |node: &Node| {
            let each = inputs.iter().map(|&(from, port)| earlier[from].outlets[port].settled);
            if self.holds_for_tags { node.settled_input(each) } else { u64::MAX }
        };
        let most =
            controller.as_mut().map_or(Ok(usize::MAX), |it| it.prepare_run(node, settled(node)))?;
        // A setter may have selected another input.
        let settled = settled(node);
        node.drop_owed_items()?;
        // A block that may drop items can take one only once all that item's tags have arrived.
        let may_drop = node.shape.has_variable_rate() || node.passes_input_on();
        let tagged = if may_drop { node.items_before(settled) } else { usize::MAX };
        node.pass_late_tags();
        let mut items = generated.unwrap_or_else(|| node.available()).min(tagged);
        if items > 0 {
            items = items.min(node.longest_run());
        }
        let (sets_soon, mut items) = (most <= items, items.min(most));
        if self.holds_frames && items > 0 && !*shares {
            // The rest of a frame runs by itself, and only before a setter or at the end.
            let whole = node.whole_frames(items);
            items = if whole == 0 && (sets_soon || self.any_closed) { items } else { whole };
        }
        Ok(Run { vertex, items, settled })
    }

    /// Whether a vertex's input waits until it fills an FFT frame.
    pub(super) fn holds_frames_at(&self, vertex: usize) -> bool {
        self.holds_frames && !self.any_closed && !self.vertices[vertex].shares
    }

    /// Runs some siblings once, and passes their outputs and tags on.
    fn run(&mut self, runs: &[Run], stage: &mut Stage) -> Result<()> {
        let all = stage.run(&mut self.vertices, runs, &mut self.latest)?;
        runs.iter().zip(all).try_for_each(|(run, outputs)| self.finish_run(run, outputs))?;
        self.start_transfers()
    }

    fn finish_run(
        &mut self,
        &Run { vertex, settled, .. }: &Run,
        mut outputs: Outputs,
    ) -> Result<()> {
        let Vertex { node: Some(node), outlets, ended, .. } = &mut self.vertices[vertex] else {
            return Ok(());
        };
        self.latest = vertex;
        node.send_measurements(&mut outputs)?;
        let mut events = node.progress.take_outgoing();
        if *ended {
            node.progress.end_tags(&node.shape);
            events.extend(node.progress.take_outgoing());
        }
        for (port, outlet) in outlets.iter_mut().enumerate().filter(|_| self.holds_for_tags) {
            outlet.settled = if *ended { u64::MAX } else { node.settled(port, settled) };
        }
        events.into_iter().for_each(|event| self.route_tag(vertex, event));
        self.route(vertex, outputs)
    }

    /// Passes a tag of a vertex's output to its readers.
    pub(super) fn route_tag(&mut self, vertex: usize, Event { port, offset, tag }: Event) {
        let (earlier, later) = self.vertices.split_at_mut(vertex + 1);
        let outlet = &earlier[vertex].outlets[port];
        for &(reader, port) in &outlet.readers {
            if let Some(node) = &mut later[reader - vertex - 1].node {
                node.progress.receive(Event { port, offset, tag: tag.clone() });
            }
        }
        if let Some(output) = outlet.output {
            self.outputs[output].queue.push_tag(offset, tag);
        }
    }

    /// Passes a vertex's samples to their readers.
    pub(super) fn route(&mut self, index: usize, outputs: Outputs) -> Result<()> {
        let (earlier, later) = self.vertices.split_at_mut(index + 1);
        let Vertex { node, outlets, .. } = &mut earlier[index];
        let fuser = node.as_mut().map_or(&mut self.fuser, |node| &mut node.fuser);
        for (output, (outlet, pieces)) in outlets.iter_mut().zip(outputs).enumerate() {
            let readers = outlet.readers.len() + usize::from(outlet.output.is_some());
            let pieces = fuser.share(pieces, readers)?;
            let (bytes, mut others) = (pieces.iter().map(Piece::bytes).sum(), Vec::new());
            for &(reader, port) in &outlet.readers {
                let Some(reader) = &mut later[reader - index - 1].node else { continue };
                if reader.device().shares_memory_with(&fuser.device) {
                    pieces.iter().try_for_each(|piece| reader.push(port, piece.clone()))?;
                } else if bytes > 0 {
                    reader.expect(port, bytes);
                    if !others.iter().any(|other| reader.device().shares_memory_with(other)) {
                        others.push(reader.device().clone());
                    }
                }
            }
            for to in others {
                Outgoing::add(&mut self.outgoing, (&fuser.device, to), (index, output), &pieces);
            }
            if let Some(output) = outlet.output {
                self.outputs[output].accept(pieces, fuser)?;
            }
        }
        Ok(())
    }
}
