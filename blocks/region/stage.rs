//! One block under another program's scheduler, such as GNU Radio's.
//!
//! The scheduler owns a ring on every edge, and does flow control and tags by counting items. On an
//! edge between two linked stages the ring's memory is never touched: the samples take a channel
//! and stay on the device, and each is sent before it is counted.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Control;
use super::backlog::Backlog;
use super::outbox::Outbox;
use super::pacing::Pacing;
use crate::fusion::Piece;
use crate::native::threads;
use crate::stream::Clock;
use crate::stream::Node;
use crate::{Block, Device, Error, Item, Result};

/// The longest that a call waits for the device, so that the scheduler can stop the block.
const LONGEST_CALL: Duration = Duration::from_millis(50);
/// What may always wait for a stock reader: as much as a default ring would give it in one call.
const HOST_BYTES: usize = 32 << 10;
const HOST_ITEMS: usize = 4096;
/// What may always wait for one of our blocks.
const LINKED_BYTES: usize = 4 << 10;

/// What one call of [`Stage::work`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Items taken from each input.
    pub consumed: usize,
    /// Items given to each output.
    pub produced: usize,
    /// Whether the consumed items' tags must be placed by [`Stage::tag_offset`], because scaling
    /// their offsets by the rate would misplace them.
    pub place_tags: bool,
}

struct Outlet {
    links: Vec<Sender<Piece>>,
    /// `None` if only linked stages read the output.
    host: Option<Outbox>,
}

/// A block that a scheduler calls with the contents of its rings.
pub struct Stage {
    node: Node,
    control: Control,
    /// `None` for an input that the ring carries.
    inlets: Vec<Option<Receiver<Piece>>>,
    outlets: Vec<Outlet>,
    /// The block's clock when the scheduler's counters were last zero.
    origin: Clock,
    /// Its clock before the latest batch.
    before: Clock,
    /// The outputs that the scheduler has been given, or has dropped.
    announced: u64,
    pacing: Pacing,
    backlog: Backlog,
}

impl Stage {
    /// Prepares a block on a device.
    pub fn new(block: &Block, device: &Device) -> Result<Self> {
        let (control, node) = Control::new(block, device)?;
        let mut stage = Self {
            control,
            inlets: Vec::new(),
            outlets: Vec::new(),
            origin: node.clock,
            before: node.clock,
            announced: 0,
            pacing: Pacing::default(),
            backlog: Backlog::new(),
            node,
        };
        stage.unlink()?;
        Ok(stage)
    }

    /// The handle that changes its parameters.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Half of the items that an output ring should hold: a batch, and where transfers overlap, two.
    pub fn half_ring(&self) -> usize {
        let batch = self.node.shape.rate.first_at(0).outputs(self.batch_inputs() as u64) as usize;
        batch << u8::from(self.node.device().stages())
    }

    fn batch_inputs(&self) -> usize {
        self.node.shape.items_within(self.node.device().batch_bytes())
    }

    /// Starts a new stream, with so many ports connected.
    pub fn restart(&mut self, inputs: usize, outputs: usize) -> Result<()> {
        let ports = (self.inlets.len(), self.outlets.len());
        if ports != (inputs, outputs) || self.node.clock.inputs > 0 {
            self.control.restart(&mut self.node, |block| block.with_ports(inputs, outputs))?;
        }
        self.unlink()
    }

    /// Follows a scheduler that empties its rings and zeroes its counters: all edges go back to the
    /// rings, and what was in transit is dropped. The block keeps its state.
    pub fn unlink(&mut self) -> Result<()> {
        let shape = &self.node.shape;
        let outlet = |_| Outlet { links: Vec::new(), host: Some(Outbox::default()) };
        self.inlets = vec![None; shape.inputs.len()];
        self.outlets = shape.outputs.iter().map(outlet).collect();
        self.origin = self.node.clock;
        self.announced = self.origin.outputs;
        (self.pacing, self.backlog) = (Pacing::default(), Backlog::new());
        self.node.drop_waiting()
    }

    /// Keeps an edge on the device, if both stages are on the same one, and tells whether they are.
    pub fn link(&mut self, output: usize, reader: &mut Self, input: usize) -> Result<bool> {
        if !self.node.device().shares_memory_with(reader.node.device()) {
            return Ok(false);
        }
        let (sender, receiver) = crossbeam_channel::unbounded();
        *reader.inlets.get_mut(input).ok_or_else(no_port)? = Some(receiver);
        self.outlets.get_mut(output).ok_or_else(no_port)?.links.push(sender);
        // A call costs the reader at least as much as its history does.
        let floor = self.node.shape.items_within_outputs(LINKED_BYTES) + reader.node.shape.history;
        self.backlog.add_reader(floor, reader.inlets.len() == 1);
        Ok(true)
    }

    /// Lets so many items always wait in the output rings, for a reader that needs them at once.
    pub fn allow_backlog(&mut self, items: usize) {
        self.backlog.add_reader(items, false);
    }

    /// Whether any input comes through its ring.
    pub fn reads_rings(&self) -> bool {
        self.inlets.iter().any(Option::is_none)
    }

    /// Stops downloading an output whose readers are all linked.
    pub fn keep_on_device(&mut self, output: usize) -> Result<()> {
        self.outlets.get_mut(output).ok_or_else(no_port)?.host = None;
        Ok(())
    }

    /// The item size of each input, then of each output.
    pub fn item_bytes(&self) -> [Vec<usize>; 2] {
        [&self.node.shape.inputs, &self.node.shape.outputs]
            .map(|items| items.iter().map(|item| item.bytes()).collect())
    }

    /// Outputs that have been started but not yet given. While there are any, the block must be
    /// called even with no input, or the end of the stream would lose them.
    pub fn owed(&self) -> usize {
        (self.node.clock.outputs - self.announced) as usize
    }

    /// Where the tag of an input that the last call consumed belongs, in the scheduler's counts. It
    /// must also be placed no earlier than that call's first output.
    pub fn tag_offset(&self, input: u64) -> u64 {
        let output = self.before.tag_output(self.origin.inputs.saturating_add(input));
        output.saturating_sub(self.origin.outputs)
    }

    /// Takes up to `most` items from the front of `inputs`, and puts items at the front of
    /// `outputs`, whose fullest ring still holds `queued`. A call that can do neither sleeps briefly,
    /// so a scheduler may call again at once.
    pub fn work(
        &mut self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        queued: usize,
        most: usize,
    ) -> Result<Progress> {
        self.control.steer(&mut self.node);
        let (shape, clock) = (&self.node.shape, self.node.clock);
        if (inputs.len(), outputs.len()) != (shape.inputs.len(), shape.outputs.len()) {
            return Err(no_port());
        }
        let available = fewest(inputs.iter().map(|ring| ring.len()), &shape.inputs);
        let space = fewest(outputs.iter().map(|ring| ring.len()), &shape.outputs);
        let late = clock.tag_output(clock.inputs) < self.announced;
        let place_tags = late || clock.is_retimed() || !self.origin.tags_scale();

        let (consumed, sleep) = match self.choose_batch(available, space, queued, most) {
            Ok(items) => (items, None),
            // GNU Radio lets a source that gave nothing rest for a quarter of a second.
            Err(sleep) if inputs.is_empty() && self.owed() == 0 => {
                std::thread::sleep(sleep);
                (1, None)
            }
            Err(sleep) => (0, Some(sleep)),
        };
        if consumed > 0 {
            self.before = clock;
            self.pacing.took_batch();
            self.consume(inputs, consumed)?;
            self.control.observe(&self.node);
        }
        let (ready, hold) = self.ready();
        let mut produced = self.deliver(outputs, ready.min(space))?;
        if produced == 0 && (consumed == 0 || inputs.is_empty()) {
            self.wait(ready, sleep.into_iter().chain(hold).min().filter(|_| !inputs.is_empty()))?;
            produced = self.deliver(outputs, ready.min(space))?;
        }
        Ok(Progress { consumed, produced, place_tags })
    }

    /// How many items to take now, or how soon to look again.
    fn choose_batch(
        &mut self,
        available: usize,
        space: usize,
        queued: usize,
        most: usize,
    ) -> std::result::Result<usize, Duration> {
        if available == 0 {
            return Ok(0);
        }
        let downloads = self.outlets.iter().any(|outlet| outlet.host.is_some());
        if downloads {
            let floor = self.node.shape.items_within_outputs(HOST_BYTES).min(HOST_ITEMS);
            self.backlog.add_reader(floor, false);
        }
        let given = self.announced - self.origin.outputs;
        let allowed = self.backlog.room(given, queued, Instant::now())?;
        // Running ahead of the ring is what overlaps one batch's download with the next one's upload.
        let ahead = allowed.min(if downloads { 2 * space } else { space });
        let (clock, batch) = (self.node.clock, self.batch_inputs());
        let room = clock.most_inputs(ahead.saturating_sub(self.owed()) as u64);
        let room = room.max(u64::from(self.ready().0 == 0)).min(batch.min(most) as u64) as usize;
        if available < room
            && self.reads_rings()
            && let Some(sleep) = self.pacing.gather(available, batch)
        {
            return Err(sleep);
        }
        Ok(available.min(room))
    }

    /// The owed outputs that may leave, and for how long any other is held.
    ///
    /// A decimating filter's output is due before the last input whose tags belong on it. It waits
    /// for that input, unless that is slow to come, as it is at the end of the stream.
    fn ready(&mut self) -> (usize, Option<Duration>) {
        let clock = self.node.clock;
        let open = clock.tag_output(clock.inputs).max(self.announced);
        match (open < clock.outputs).then(|| self.pacing.hold(open)).flatten() {
            Some(sleep) => ((open - self.announced) as usize, Some(sleep)),
            None => (self.owed(), None),
        }
    }

    fn consume(&mut self, inputs: &[&[u8]], items: usize) -> Result<()> {
        for (port, (inlet, ring)) in self.inlets.iter().zip(inputs).enumerate() {
            match inlet {
                Some(link) => link.try_iter().try_for_each(|piece| self.node.push(port, piece))?,
                None => {
                    let chunk = self
                        .node
                        .device()
                        .upload(&ring[..items * self.node.shape.inputs[port].bytes()])?;
                    self.node.push(port, Piece::Stored(chunk))?;
                }
            }
        }
        let mut outputs = self.node.run(items)?;
        if self.outlets.iter().all(|outlet| outlet.links.is_empty()) {
            let outboxes = self.outlets.iter_mut().filter_map(|outlet| outlet.host.as_mut());
            Outbox::send_together(outboxes.collect(), &mut outputs, self.node.device())?;
        }
        for (outlet, pieces) in self.outlets.iter_mut().zip(outputs) {
            let fuser = &mut self.node.fuser;
            let pieces =
                fuser.share(pieces, outlet.links.len() + usize::from(outlet.host.is_some()))?;
            // A reader that has stopped has hung up.
            outlet.links.retain(|link| pieces.iter().all(|piece| link.send(piece.clone()).is_ok()));
            if let Some(outbox) = &mut outlet.host {
                outbox.send(pieces, fuser)?;
            }
        }
        Ok(())
    }

    fn deliver(&mut self, outputs: &mut [&mut [u8]], mut items: usize) -> Result<usize> {
        let sizes = || self.node.shape.outputs.iter().map(|item| item.bytes());
        for (outlet, size) in self.outlets.iter().zip(sizes()) {
            if let Some(outbox) = &outlet.host {
                items = items.min(outbox.arrived()? / size);
            }
        }
        let ports = self.outlets.iter_mut().zip(sizes()).zip(outputs);
        let mut reads: Vec<_> = ports
            .filter_map(|((outlet, size), ring)| {
                Some((outlet.host.as_mut()?, &mut ring[..items * size], Ok(())))
            })
            .collect();
        let bytes = reads.iter().map(|(_, ring, _)| ring.len()).sum();
        threads::copy_each(&mut reads, bytes, |(outbox, ring, outcome)| {
            *outcome = outbox.read(ring)
        });
        reads.into_iter().try_for_each(|(_, _, outcome)| outcome)?;
        self.announced += items as u64;
        Ok(items)
    }

    fn wait(&self, ready: usize, limit: Option<Duration>) -> Result<()> {
        if ready == 0 {
            std::thread::sleep(limit.unwrap_or_default());
            return Ok(());
        }
        let mut outboxes = self.outlets.iter().filter_map(|outlet| outlet.host.as_ref());
        outboxes.try_for_each(|outbox| outbox.wait_for(limit.unwrap_or(LONGEST_CALL)))
    }
}

/// The items that every one of some rings holds.
fn fewest(bytes: impl Iterator<Item = usize>, items: &[Item]) -> usize {
    bytes.zip(items).map(|(bytes, item)| bytes / item.bytes()).min().unwrap_or(usize::MAX)
}

fn no_port() -> Error {
    Error::invalid("the scheduler's ports don't match the block's")
}
