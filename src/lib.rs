#![doc = include_str!("../docs/rust.md")]

// The command lives in the library so that the Python wheel can install it too.
#[doc(hidden)]
pub mod cli;
mod flowgraph;
mod output;
mod recording;

pub use clradio_blocks::{
    Block, BlockBuilder, Control, Device, Error, ErrorKind, Graph, Item, Listing, NodeId, Port,
    Result, Sample, SampleType, Statistics, Transfer, Value, design, devices,
};
pub use num_complex::{Complex, Complex32};
