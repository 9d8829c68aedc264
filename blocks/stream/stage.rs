//! One block under another program's scheduler, such as GNU Radio's.
//!
//! The scheduler owns a ring on every edge, and does flow control and tags by counting items. On an
//! edge between two linked stages the ring's memory is never touched: the samples take a channel
//! and stay on the device, and each is sent before it is counted.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::Control;
use super::node::Node;
use super::outbox::Outbox;
use super::pacing::Pacing;
use super::piece::Piece;
use crate::{Block, Device, Error, Result};

/// The longest that a call waits for the device, so that the scheduler can stop the block.
const LONGEST_CALL: Duration = Duration::from_millis(50);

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
    /// `None` for an input that the ring carries.
    inlets: Vec<Option<Receiver<Piece>>>,
    outlets: Vec<Outlet>,
    /// The block's input position when the scheduler's counters were last zero.
    origin: u64,
    /// The outputs that the scheduler has been given, or has dropped.
    announced: u64,
    pacing: Pacing,
}

impl Stage {
    /// Prepares a block on a device.
    pub fn new(block: &Block, device: &Device) -> Result<Self> {
        let node = Node::new(block, device)?;
        let mut stage = Self {
            node,
            inlets: Vec::new(),
            outlets: Vec::new(),
            origin: 0,
            announced: 0,
            pacing: Pacing::default(),
        };
        stage.unlink()?;
        Ok(stage)
    }

    /// The handle that changes its parameters.
    pub fn control(&self) -> Control {
        self.node.control.clone()
    }

    /// The output items that a ring should hold half of, for calls to be large enough.
    pub fn batch_outputs(&self) -> usize {
        self.node.shape.rate.outputs(self.batch_inputs() as u64).max(1) as usize
    }

    fn batch_inputs(&self) -> usize {
        self.node.shape.items_within(self.node.device().batch_bytes())
    }

    /// Starts a new stream, on a block with `inputs` inputs.
    pub fn restart(&mut self, inputs: usize) -> Result<()> {
        if inputs != self.inlets.len() {
            self.node.restart(|block| block.with("inputs", inputs.into()))?;
        } else if self.node.position > 0 {
            self.node.restart(|block| Ok(block.clone()))?;
        }
        self.unlink()
    }

    /// Follows a scheduler that empties its rings and zeroes its counters: all edges go back to the
    /// rings, and what was in transit is dropped. The block keeps its state.
    pub fn unlink(&mut self) -> Result<()> {
        let shape = &self.node.shape;
        self.inlets = vec![None; shape.inputs.len()];
        self.outlets = shape
            .outputs
            .iter()
            .map(|_| Outlet { links: Vec::new(), host: Some(Outbox::default()) })
            .collect();
        self.origin = self.node.position;
        self.announced = shape.rate.outputs(self.origin);
        self.pacing = Pacing::default();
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
        Ok(true)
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
        (self.node.shape.rate.outputs(self.node.position) - self.announced) as usize
    }

    /// Where the tag of an input that the last call consumed belongs, in the scheduler's counts. It
    /// must also be placed no earlier than that call's first output.
    pub fn tag_offset(&self, input: u64) -> u64 {
        let rate = self.node.shape.rate;
        rate.nearest_output(self.origin.saturating_add(input))
            .saturating_sub(rate.outputs(self.origin))
    }

    /// Takes items from the front of `inputs`, and puts items at the front of `outputs`. A call that
    /// can do neither sleeps briefly, so a scheduler may call again at once.
    pub fn work(&mut self, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) -> Result<Progress> {
        let shape = &self.node.shape;
        if (inputs.len(), outputs.len()) != (shape.inputs.len(), shape.outputs.len()) {
            return Err(no_port());
        }
        let available = inputs
            .iter()
            .zip(&shape.inputs)
            .map(|(ring, item)| ring.len() / item.bytes())
            .min()
            .unwrap_or(0);
        let space = outputs
            .iter()
            .zip(&shape.outputs)
            .map(|(ring, item)| ring.len() / item.bytes())
            .min()
            .unwrap_or(0);
        let misaligned = !self.origin.is_multiple_of(shape.rate.decimation as u64);
        let place_tags =
            misaligned || shape.rate.nearest_output(self.node.position) < self.announced;

        let (consumed, sleep) = self.choose_batch(available, space);
        if consumed > 0 {
            self.pacing.took_batch();
            self.consume(inputs, consumed)?;
        }
        let mut produced = self.deliver(outputs, space)?;
        if consumed == 0 && produced == 0 {
            self.wait(sleep)?;
            produced = self.deliver(outputs, space)?;
        }
        Ok(Progress { consumed, produced, place_tags })
    }

    /// How many items to take now. If none, perhaps how soon to look again.
    fn choose_batch(&mut self, available: usize, space: usize) -> (usize, Option<Duration>) {
        let (rate, position, batch) =
            (self.node.shape.rate, self.node.position, self.batch_inputs());
        // Running ahead of the ring is what overlaps one batch's download with the next one's upload.
        let ahead =
            if self.outlets.iter().any(|outlet| outlet.host.is_some()) { 2 * space } else { space };
        let room = rate.most_inputs(self.announced + ahead as u64).saturating_sub(position);
        let room = room.max(u64::from(self.owed() == 0)).min(batch as u64) as usize;
        let items = available.min(room);
        if items == 0 {
            return (0, None);
        }
        if items < room
            && self.inlets.iter().any(Option::is_none)
            && let Some(sleep) = self.pacing.gather(available, batch)
        {
            return (0, Some(sleep));
        }
        // A decimating filter's output is due before the last input whose tags belong to it. Stop at
        // a whole group, unless the rest is slow to come, as it is at the end of the stream.
        let end = position + items as u64;
        let whole = (end - end % rate.decimation as u64).saturating_sub(position) as usize;
        let too_early = rate.outputs(end) > rate.outputs(position).max(rate.nearest_output(end));
        match (too_early, whole) {
            (false, _) => (items, None),
            (true, 0) if items < available => (items.max(available.min(rate.decimation)), None),
            (true, 0) => self.pacing.hold().map_or((items, None), |sleep| (0, Some(sleep))),
            (true, whole) => (whole, None),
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
        for (outlet, pieces) in self.outlets.iter_mut().zip(self.node.run(items)?) {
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

    fn deliver(&mut self, outputs: &mut [&mut [u8]], space: usize) -> Result<usize> {
        let mut items = self.owed().min(space);
        let sizes = || self.node.shape.outputs.iter().map(|item| item.bytes());
        for (outlet, size) in self.outlets.iter().zip(sizes()) {
            if let Some(outbox) = &outlet.host {
                items = items.min(outbox.arrived()? / size);
            }
        }
        for ((outlet, size), ring) in self.outlets.iter_mut().zip(sizes()).zip(outputs) {
            if let Some(outbox) = &mut outlet.host {
                outbox.read(&mut ring[..items * size])?;
            }
        }
        self.announced += items as u64;
        Ok(items)
    }

    fn wait(&self, limit: Option<Duration>) -> Result<()> {
        if self.owed() == 0 {
            std::thread::sleep(limit.unwrap_or_default());
            return Ok(());
        }
        let mut outboxes = self.outlets.iter().filter_map(|outlet| outlet.host.as_ref());
        outboxes.try_for_each(|outbox| outbox.wait_for(limit.unwrap_or(LONGEST_CALL)))
    }
}

fn no_port() -> Error {
    Error::invalid("the scheduler's ports don't match the block's")
}
