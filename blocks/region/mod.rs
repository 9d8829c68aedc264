//! Blocks that run together.
//!
//! A [`Graph`] runs on the thread that writes to it, and an [`Exchange`] makes a function of one.
//! [`doors`] runs one under another program's scheduler.

mod array;
mod composite;
mod control;
pub mod doors;
mod ends;
mod exchange;
mod graph;
mod lender;
mod network;
mod outbox;
mod siblings;
mod sink;
mod strided;
mod survey;

pub use array::DeviceArray;
pub(crate) use composite::Composite;
pub use control::Control;
pub use ends::{Input, Output};
pub use exchange::Exchange;
pub use graph::{Graph, MAX_BLOCKS, NodeId, Port};
pub(crate) use network::{Network, Wire};
