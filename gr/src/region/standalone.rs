//! A block outside any region, for when its rings may be touched only during `general_work`.

use std::sync::Arc;

use clradio_device::{Error, Result};
use clradio_runtime::runner::{Destination, OutputQueue, Runner};
use clradio_runtime::stream::UNLIMITED;
use clradio_runtime::{Datum, DeviceArray, Event};

use super::controller::MemberController;
use super::worker::guarded;
use super::{Member, Wiring, placement};

/// What one call did. Offsets count from the call's first item.
#[derive(Default)]
pub struct WorkDone {
    /// The items consumed from each input.
    pub consumed: Vec<usize>,
    /// The items produced on each output.
    pub produced: Vec<usize>,
    /// The tags of the produced items.
    pub tags: Vec<Event>,
    /// The messages to publish, each with its output's name.
    pub messages: Vec<(&'static str, Datum)>,
}

/// A running block that uploads its inputs, and waits for its outputs, in each call.
pub struct Standalone {
    member: Arc<Member>,
    /// The runner has a vertex for each input, and then one for the block.
    runner: Runner,
    /// The items pushed into each input so far.
    pushed: Vec<u64>,
    /// For each output, the items that wait for space in the ring.
    queues: Vec<OutputQueue>,
    /// Outputs leave in multiples of this many items.
    multiple: usize,
}

impl Standalone {
    /// `None` if the block has failed. Only the rings' count, tag delays and multiples are used.
    pub fn start(member: &Arc<Member>, wiring: &Wiring) -> Option<Self> {
        let mut node = member.prepare(wiring)?;
        placement::place_alone(member, &mut node, wiring);
        let mut runner = Runner::new(&member.device());
        let inputs =
            Vec::from_iter(node.shape.inputs.iter().map(|item| (runner.add_input(*item), 0)));
        let vertex =
            runner.add_block(node, &inputs, Some(MemberController::new(member, wiring.fresh)));
        runner.hold_for_tags(true);
        let mut earlier = std::mem::take(&mut member.state.lock().queues).into_iter();
        let queue = |port| {
            runner.add_output((vertex, port), Destination::Host);
            let empty = || OutputQueue::new(runner.item((vertex, port)).bytes());
            earlier.next().flatten().unwrap_or_else(empty)
        };
        Some(Self {
            member: member.clone(),
            queues: (0..wiring.outputs.len()).map(queue).collect(),
            runner,
            pushed: vec![0; inputs.len()],
            multiple: wiring.outputs.first().map_or(1, |ring| ring.multiple.max(1)),
        })
    }

    /// The size of each input's items, and of each output's.
    pub fn item_bytes(&self) -> [Vec<usize>; 2] {
        let inputs = (0..self.pushed.len()).map(|vertex| self.runner.item((vertex, 0)).bytes());
        [inputs.collect(), self.queues.iter().map(OutputQueue::item_bytes).collect()]
    }

    /// The items that an input needs, for `forecast`. It is 0 while output is queued, or the end of
    /// the stream would lose that output. Output that is held back for its tags counts as queued
    /// once the input has `ended`.
    pub fn needs(&self, port: usize, ended: bool) -> usize {
        let can_leave = |(output, queue): (usize, &OutputQueue)| {
            let held = if ended { self.runner.held(output) } else { 0 };
            (queue.bytes() + held) / queue.item_bytes() >= self.multiple
        };
        let node = self.runner.node(self.pushed.len());
        let is_empty = port < self.pushed.len()
            && node.is_some_and(|node| node.waits_for(port) && node.pending(port) == 0);
        // A selector must run to take a setter, after which it may need another input.
        let may_switch = node.is_some_and(|node| node.shape.selection.is_some())
            && self.member.control.has_changes();
        usize::from(is_empty && !may_switch && !self.queues.iter().enumerate().any(can_leave))
    }

    /// One `general_work` call: consumes from the front of `inputs`, and produces at the front of
    /// `outputs`. Each input comes with whether its stream ends after these items. `None` if the
    /// block has failed.
    pub fn work(
        &mut self,
        inputs: &[(&[u8], bool)],
        tags: Vec<Event>,
        outputs: &mut [&mut [u8]],
    ) -> Option<WorkDone> {
        let outcome = guarded(|| self.try_work(inputs, tags, outputs));
        outcome.map_err(|error| self.member.fail(error)).ok()
    }

    fn try_work(
        &mut self,
        inputs: &[(&[u8], bool)],
        tags: Vec<Event>,
        outputs: &mut [&mut [u8]],
    ) -> Result<WorkDone> {
        let Self { runner, pushed, queues, multiple, .. } = self;
        let (block, device) = (pushed.len(), runner.device().clone());
        if (inputs.len(), outputs.len()) != (block, queues.len()) {
            return Err(Error::invalid("the scheduler's ports don't match the block's"));
        }
        let space = |port: usize| outputs[port].len() / queues[port].item_bytes();
        let exit = |wire| {
            runner
                .output_of(wire)
                .map_or(UNLIMITED, |port| space(port) as i64 - queues[port].items() as i64)
        };
        let (rooms, mut done) = (runner.room(exit, |_, _, room| room), WorkDone::default());
        // GNU Radio also marks a ring as ended when another reader of it ends, and more may then come.
        if inputs.iter().any(|(ring, _)| !ring.is_empty()) {
            runner.reopen();
        }
        for (port, &(ring, ends)) in inputs.iter().enumerate() {
            let size = runner.item((port, 0)).bytes();
            let most = (device.batch_bytes() / size).max(1) as i64;
            let items = (ring.len() / size).min(rooms[port].clamp(0, most) as usize);
            for event in
                tags.iter().filter(|event| event.port == port && event.offset < items as u64)
            {
                runner.push_tag(port, pushed[port] + event.offset, event.tag.clone());
            }
            runner.push(port, DeviceArray::upload(&device, &ring[..items * size])?)?;
            if ends && items == ring.len() / size {
                runner.close(port);
            }
            pushed[port] += items as u64;
            done.consumed.push(items);
        }
        if block == 0 {
            runner
                .generate(block, rooms[block].clamp(0, device.batch_bytes() as i64 / 8) as usize)?;
        }
        runner.submit()?;
        for (port, (queue, ring)) in queues.iter_mut().zip(outputs).enumerate() {
            queue.append(runner.pull_queue(port, usize::MAX)?);
            let items = queue.items().min(ring.len() / queue.item_bytes()) / *multiple * *multiple;
            let tags = queue.pull(&mut ring[..items * queue.item_bytes()])?.into_iter();
            done.tags.extend(tags.map(|(item, tag)| Event { port, offset: item as u64, tag }));
            done.produced.push(items);
        }
        done.messages.extend(runner.messages(block).into_iter().map(Member::address));
        Ok(done)
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        // Item offsets restart after a pause, so held-back output can get no further tag.
        self.runner.hold_for_tags(false);
        for (port, queue) in self.queues.iter_mut().enumerate() {
            self.runner
                .pull_queue(port, usize::MAX)
                .into_iter()
                .for_each(|rest| _ = queue.append(rest));
        }
        let node = self.runner.remove_node(self.pushed.len());
        let mut state = self.member.state.lock();
        (state.node, state.queues) = (node, self.queues.drain(..).map(Some).collect());
    }
}
