//! Streams: the only code that knows how samples are cut into pieces.
//!
//! A [`node::Node`] runs one block. It keeps the block's history and position, so that a block sees
//! only whole, contiguous items. [`Graph`] joins nodes and runs them itself, and [`Stage`] lends one
//! to another program's scheduler.

mod action;
mod array;
mod backlog;
mod control;
mod elementwise;
mod exchange;
mod fusion;
mod gather;
mod graph;
mod network;
mod node;
mod outbox;
mod pacing;
mod piece;
mod queue;
mod rate;
mod shape;
mod sink;
mod stage;
mod survey;
mod window;

pub(crate) use action::{Action, Processor, Span};
pub use array::DeviceArray;
pub use control::Control;
pub use exchange::{Exchange, Input, Output};
pub(crate) use fusion::{Formula, Framer, Fuser, Inlay, Op};
pub(crate) use gather::Gather;
pub use graph::{Graph, MAX_BLOCKS, NodeId, Port};
pub(crate) use network::{Network, Wire};
pub(crate) use rate::{Rate, Retime};
pub(crate) use shape::Shape;
pub use stage::{Progress, Stage};
