//! Streams: the only code that knows how samples are cut into pieces.
//!
//! A [`node::Node`] runs one block. It keeps the block's history and position, so that a block sees
//! only whole, contiguous items. [`Graph`] joins nodes and runs them itself, and [`Stage`] lends one
//! to another program's scheduler.

mod action;
mod control;
mod elementwise;
mod fusion;
mod graph;
mod node;
mod outbox;
mod pacing;
mod piece;
mod queue;
mod shape;
mod sink;
mod stage;
mod window;

pub(crate) use action::{Action, Processor, Span};
pub use control::Control;
pub(crate) use fusion::{Formula, Fuser, Op};
pub use graph::{Graph, NodeId, Port};
pub(crate) use shape::{Rate, Shape};
pub use stage::{Progress, Stage};
