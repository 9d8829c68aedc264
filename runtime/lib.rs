//! How clradio declares, connects and runs blocks. This crate knows no block by name.
//!
//! Its interface serves clradio's own crates and can change in any release. Programs depend on the
//! `clradio` crate, which re-exports the stable part.
//!
//! Terms that the comments use:
//!
//! - **Item**: the unit of a stream, one sample or a vector of samples.
//! - **Native engine**: clradio's own CPU code, the alternative to an OpenCL device.
//! - **Node**: a running block with its input queues, history and stream position.
//! - **Run**: one call of a node on some input items.
//! - **Piece**: consecutive bytes of a stream, in memory or still to be computed.
//! - **Setter**: a change of a parameter while the block runs.
//! - **Reading**: a value that a block changes by itself, such as an oscillator's phase.
//! - **Siblings**: parallel blocks of one kind, which can share computation or a kernel launch.
//! - **Stock**: GNU Radio's own block, constructor or behaviour.

mod array;
pub mod composite;
mod control;
pub mod feedback;
pub mod fusion;
mod graph;
pub mod item;
mod pipeline;
pub mod runner;
pub mod spec;
pub mod stream;
mod strided;
mod value;

use clradio_device::{Device, Error, ErrorKind, Result};

pub use self::array::DeviceArray;
pub use self::control::Control;
pub use self::graph::{AsBlock, Graph, MAX_BLOCKS, NodeId, Port};
pub use self::item::{Item, Sample, SampleType};
pub use self::pipeline::{Calls, Filled, Input, Outline, Output, Pipeline};
pub use self::spec::{Block, BlockBuilder, Param, Spec, Stock, suggest};
pub use self::stream::{Burst, Event, HostTag, Message, Tag};
pub use self::value::{Datum, Value};
