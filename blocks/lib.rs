//! The core of clradio: devices, streams and blocks.
//!
//! This crate's interface serves clradio's own front ends and can change in any release. Programs
//! depend on the `clradio` crate, which re-exports the part that is kept.

pub mod conformance;
mod detect;
mod device;
mod error;
mod feedback;
mod fft;
mod filter;
mod fusion;
mod item;
mod level;
mod math;
mod measure;
mod modulation;
mod native;
pub mod region;
mod registry;
mod reshape;
pub mod spec;
mod stream;
mod sync;
mod value;

pub use device::{
    Device, Download, HostBuffer, Knob, Listing, Pinned, Statistics, Transfer, Tuning, devices,
};
pub use error::{Error, ErrorKind, Result};
pub use filter::design;
pub use item::{Item, Sample, SampleType};
pub use native::processor;
pub use native::threads::copy;
pub use region::{Control, DeviceArray, Exchange, Graph, Input, MAX_BLOCKS, NodeId, Output, Port};
pub use registry::registry;
pub use spec::{Block, BlockBuilder, Param, Spec, Stock, suggest};
pub use stream::{Burst, Event, HostTag, Tag};
pub use value::{Datum, Value};
