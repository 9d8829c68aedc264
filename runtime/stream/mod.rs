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
mod loops;
mod message;
mod node;
mod on_host;
mod progress;
mod queue;
mod rate;
mod reach;
mod selection;
mod shape;
mod sharing;
mod window;

pub use action::{Action, LateReadings, Parts, Processor, Readings, RunReport, Span};
pub use burst::{Burst, DetectedBursts};
pub use event::{Event, HostTag, Tag, Tagging};
pub use gather::Gather;
pub use loops::{Looping, Work};
pub use message::Message;
pub use node::{Node, Outputs, SiblingStatus};
pub use on_host::own_processor;
pub use progress::Progress;
pub use rate::{Clock, Rate, Retime, UNLIMITED};
pub use selection::Selection;
pub use shape::{Count, Placing, Shape};
pub use sharing::{Bank, Candidate, SharedWork, Sharing};
