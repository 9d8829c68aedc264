//! One running block, and the only code that knows how its samples are cut into pieces.
//!
//! A [`Node`] keeps the block's history and position, so that a block sees only whole, contiguous
//! items.

mod action;
mod burst;
mod elementwise;
mod event;
mod frames;
mod gather;
mod joint;
mod loops;
mod node;
mod on_host;
mod progress;
mod queue;
mod rate;
mod reach;
mod shape;
mod window;

pub(crate) use action::{Action, LateReadings, Parts, Processor, Readings, Span, Tally};
pub use burst::Burst;
pub(crate) use burst::Findings;
pub(crate) use event::Tagging;
pub use event::{Event, HostTag, Tag};
pub(crate) use gather::Gather;
pub(crate) use joint::{Joint, Sharing};
pub(crate) use loops::{FEWEST_CHANNELS, Looping, Work};
pub(crate) use node::{Company, Node, Outputs};
pub(crate) use on_host::own_processor;
pub(crate) use progress::Progress;
pub(crate) use rate::{Clock, Rate, Retime, UNLIMITED};
pub(crate) use shape::{Count, Placing, Shape};
