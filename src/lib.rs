#![doc = include_str!("../docs/rust.md")]

mod block;
// The command lives in the library so that the Python wheel can install it too.
#[doc(hidden)]
pub mod cli;
mod clock;
pub mod declare;
mod flowgraph;
#[cfg(feature = "futuresdr")]
pub mod futuresdr;
mod output;
mod radio;
// For the Python package.
#[doc(hidden)]
pub mod recording;
// For tests/fuzz.
#[doc(hidden)]
pub mod rtl_tcp;
mod scan;
mod serve;
mod text;

pub use block::{Block, BlockBuilder};
pub use clradio_blocks::design;
pub use clradio_device::{
    Device, Error, ErrorKind, Listing, Result, Statistics, Transfer, devices,
};
pub use clradio_runtime::{
    Burst, Control, Datum, Graph, Item, Message, NodeId, Port, Sample, SampleType, Value,
};
#[doc(hidden)]
pub use flowgraph::Channels;
pub use num_complex::{Complex, Complex32};

/// For tests/fuzz: reads a flowgraph file, and makes its blocks.
#[cfg(fuzzing)]
pub fn load_flowgraph(path: &std::path::Path) -> anyhow::Result<()> {
    let input = flowgraph::Stream::new(SampleType::Cu8, Some(2e6), Some(1e8), 0);
    flowgraph::Flowgraph::new(
        &flowgraph::Description::load(path, &[])?,
        vec![("input".into(), input)],
    )
    .map(drop)
}

#[cfg(all(doctest, feature = "futuresdr"))]
#[doc = include_str!("../docs/messages.md")]
struct Messages;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
