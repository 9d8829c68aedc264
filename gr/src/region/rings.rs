//! The interface through which a region reaches GNU Radio's rings.

use std::sync::Arc;

use clradio_runtime::{Datum, Tag};

use crate::abi::{Neighbour, Window};

/// The rings of one block. Any thread may call, but only one at a time for each port.
///
/// # Safety
///
/// Until its items are consumed or produced, a [`Window`]'s memory stays valid, no other block
/// writes it, and no other block reads an output's window.
pub unsafe trait Rings: Send + Sync {
    /// The unread items of an input.
    fn readable(&self, input: usize) -> Window;

    /// The tags on the first `items` unread items, each with its item's index.
    fn tags(&self, input: usize, items: usize) -> Vec<(usize, Tag)>;

    /// Consumes `items` items. With `notify`, the ring's writer is woken.
    fn consume(&self, input: usize, items: usize, notify: bool);

    /// The free space of an output.
    fn writable(&self, output: usize) -> Window;

    /// Tags an item in the free space.
    fn tag(&self, output: usize, item: usize, tag: &Tag);

    /// Produces the first `items` items of the free space. With `notify`, the readers are woken.
    fn produce(&self, output: usize, items: usize, notify: bool);

    /// Adds `items` to the counters of an output and of all its readers. The ring stays empty.
    fn count(&self, output: usize, items: u64);

    /// Tells the blocks on an input's ring that this reader has ended.
    fn close_input(&self, input: usize);

    /// Tells an output's readers that nothing more will come.
    fn close_output(&self, output: usize);

    /// The state of one of the blocks behind an output. See [`Ring::watched`].
    fn neighbour(&self, output: usize, index: usize) -> Neighbour;

    /// Wakes a neighbour's thread, which then tries to run its block once more.
    fn wake_neighbour(&self, output: usize, index: usize);

    /// Reads the block's tag policy and its inputs' delays, and tells whether they have changed.
    fn read_tag_settings(&self, wiring: &mut Wiring) -> bool;

    /// Makes the block's thread call [`Member::serve`](super::Member::serve).
    fn wake(&self);

    /// Sends a message on one of the block's message outputs.
    fn publish(&self, port: &str, message: &Datum);
}

/// Which outputs get an input's tags, in GNU Radio's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// No output.
    Dont,
    /// Every output.
    #[default]
    AllToAll,
    /// The output with the input's index.
    OneToOne,
    /// The outputs that the block chooses.
    Custom,
}

impl From<u32> for Policy {
    fn from(number: u32) -> Self {
        [Self::Dont, Self::AllToAll, Self::OneToOne, Self::Custom][number.min(3) as usize]
    }
}

/// The ring at one port.
#[derive(Clone, Debug, Default)]
pub struct Ring {
    /// The same for every port on this ring.
    pub id: usize,
    /// The same for all rings that are connected through blocks other than clradio's.
    pub group: usize,
    /// The most items that the ring holds.
    pub capacity: usize,
    /// The number of input ports that read the ring.
    pub readers: usize,
    /// For an input, the block's declared sample delay, which is added to tag offsets.
    pub tag_delay: u64,
    /// For an output, the block's output multiple. 0 counts as 1.
    pub multiple: usize,
    /// For an output, the number of input ports on the paths to blocks that may be sensitive to the
    /// size of their calls. They are the output's first neighbours, in upstream-first order.
    pub watched: usize,
    /// For an output whose stream leads to messages, the number of blocks that the stream or those
    /// messages reach. They are the neighbours after the watched ones.
    pub reached: usize,
    /// For an output with watched neighbours, the most items that stock blocks would write at once.
    pub portion: usize,
    /// The name of an input's writer, or the names of an output's readers other than clradio's.
    pub neighbours: String,
}

/// How a block is connected in its flowgraph.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    /// The block's name in the flowgraph.
    pub name: String,
    /// A ring for each connected input.
    pub inputs: Vec<Ring>,
    /// A ring for each connected output.
    pub outputs: Vec<Ring>,
    /// The block's tag propagation policy.
    pub policy: Policy,
    /// Whether a new stream begins. Otherwise the previous stream resumes after an `unlock()`, with
    /// emptied rings.
    pub fresh: bool,
    /// Whether the scheduler has added each ring's `tag_delay` to the tags that it hands over.
    pub delays_tags: bool,
    /// Whether another block listens to its `messages` output.
    pub subscribed: bool,
}

impl Wiring {
    /// Whether the block has the same writers as before, and an output keeps one of its readers.
    pub(super) fn continues(&self, earlier: &Self, output: usize) -> bool {
        let writers = self.inputs.iter().map(|ring| &ring.neighbours);
        let stays = |(now, then): (&Ring, &Ring)| {
            now.neighbours.split(", ").any(|name| then.neighbours.split(", ").any(|n| n == name))
        };
        writers.eq(earlier.inputs.iter().map(|ring| &ring.neighbours))
            && self.outputs.get(output).zip(earlier.outputs.get(output)).is_some_and(stays)
    }
}

/// One port of a member, with its ring.
#[derive(Clone)]
pub(super) struct RingPort {
    pub rings: Arc<dyn Rings>,
    /// The block's index in the region.
    pub member: usize,
    pub port: usize,
    pub ring: Ring,
}
