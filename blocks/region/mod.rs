//! Blocks that run together.

mod array;
mod backlog;
mod composite;
mod control;
mod exchange;
mod graph;
mod network;
mod outbox;
mod pacing;
mod sink;
mod stage;
mod survey;

pub use array::DeviceArray;
pub(crate) use composite::Composite;
pub use control::Control;
pub use exchange::{Exchange, Input, Output};
pub use graph::{Graph, MAX_BLOCKS, NodeId, Port};
pub(crate) use network::{Network, Wire};
pub use stage::{Progress, Stage};
