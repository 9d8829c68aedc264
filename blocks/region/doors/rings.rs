//! What a region needs of its scheduler.

use std::sync::Arc;

use crate::{Datum, Tag};

/// The rings of one block. Any thread may call, but only one at a time for each port.
///
/// # Safety
///
/// The memory that `read` or `write` has shown stays as it is, and for the caller to use, until the
/// next such call for its port, or until its items are consumed or produced.
pub unsafe trait Rings: Send + Sync {
    /// Shows the items that wait on an input, and whether a block on that ring has ended.
    fn read(&self, input: usize, look: &mut dyn FnMut(&[u8], bool));

    /// The tags of the first `items` that wait, each with the items before its own.
    fn tags(&self, input: usize, items: usize) -> Vec<(usize, Tag)>;

    /// Passes so many items. With `notify`, their writer is woken.
    fn consume(&self, input: usize, items: usize, notify: bool);

    /// Lends the free space of an output, and tells whether a block on that ring has ended.
    fn write(&self, output: usize, fill: &mut dyn FnMut(&mut [u8], bool));

    /// Tags an item in the free space.
    fn tag(&self, output: usize, item: usize, tag: &Tag);

    /// Gives the first items of the free space. With `notify`, their readers are woken.
    fn produce(&self, output: usize, items: usize, notify: bool);

    /// Tells the blocks on an input's ring that this reader has ended.
    fn close_input(&self, input: usize);

    /// Tells an output's readers that nothing more will come.
    fn close_output(&self, output: usize);

    /// Looks at one of the blocks behind an output. See [`Ring::watched`].
    fn neighbour(&self, output: usize, index: usize) -> Neighbour;

    /// Wakes that block's thread, which then tries to run it once more.
    fn wake_neighbour(&self, output: usize, index: usize);

    /// Reads the block's tag policy and its inputs' delays, and tells whether they have changed.
    fn read_tag_settings(&self, wiring: &mut Wiring) -> bool;

    /// Makes the block's thread call [`Member::serve`](super::Member::serve).
    fn wake(&self);

    /// Sends a message on the block's message output.
    fn publish(&self, message: &Datum);
}

/// Another program's block behind one of our outputs, at one of its inputs.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Neighbour {
    /// What it has not consumed there, in items of our output.
    pub unread: f64,
    /// A sum that grows whenever it gets, takes or gives items.
    pub progress: u64,
    /// Whether its thread has begun a turn since it was last woken.
    pub awake: bool,
    /// Whether it has ended.
    pub ended: bool,
}

/// What a block's thread waits for. [`Rings::wake`] ends every wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Listen {
    /// News from a writer of its inputs.
    Inputs,
    /// News from a reader of its outputs.
    Outputs,
    /// The latter, for at most the time that comes with it.
    Briefly,
    /// Nothing: the block has ended.
    Ended,
}

/// Which outputs get an input's tags, in GNU Radio's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// None.
    Dont,
    /// All.
    #[default]
    AllToAll,
    /// The one of its number.
    OneToOne,
    /// Those that the block chooses.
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
    /// The same for all rings that are joined by other blocks than ours.
    pub group: usize,
    /// The most items that it holds.
    pub capacity: usize,
    /// How many blocks' ports read it.
    pub readers: usize,
    /// For an input, the items by which the block moves tags on.
    pub tag_delay: u64,
    /// For an output, the number that its items are handed over in multiples of. 0 counts as 1.
    pub multiple: usize,
    /// For an output, the number of inputs on the way to blocks whose result may depend on the size of
    /// their calls. These are its first [neighbours](Rings::neighbour), each after those that feed it.
    pub watched: usize,
    /// For an output from which messages come, the number of all blocks that its items or those
    /// messages reach. These are its further neighbours.
    pub reached: usize,
    /// For an output with such neighbours, the most items that stock blocks would hand over at once.
    pub portion: usize,
    /// The name of an input's writer, or those of an output's readers that are not ours.
    pub neighbours: String,
}

/// A block's place in its flowgraph.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    /// The block's name there.
    pub name: String,
    /// A ring for each connected input.
    pub inputs: Vec<Ring>,
    /// A ring for each connected output.
    pub outputs: Vec<Ring>,
    /// How it passes tags on.
    pub policy: Policy,
    /// Whether a new stream begins. Otherwise the last one goes on, after its rings were emptied.
    pub fresh: bool,
    /// Whether the scheduler has added each ring's `tag_delay` to the tags that it hands over.
    pub delays_tags: bool,
}

impl Wiring {
    /// Whether an output still leads from the same writers to one of the same readers.
    pub(super) fn continues(&self, earlier: &Self, output: usize) -> bool {
        let writers = self.inputs.iter().map(|ring| &ring.neighbours);
        let stays = |(now, then): (&Ring, &Ring)| {
            now.neighbours.split(", ").any(|name| then.neighbours.split(", ").any(|n| n == name))
        };
        writers.eq(earlier.inputs.iter().map(|ring| &ring.neighbours))
            && self.outputs.get(output).zip(earlier.outputs.get(output)).is_some_and(stays)
    }
}

/// One port of a region's block.
#[derive(Clone)]
pub(super) struct Door {
    pub rings: Arc<dyn Rings>,
    /// The block's index in the region.
    pub member: usize,
    pub port: usize,
    pub ring: Ring,
}
