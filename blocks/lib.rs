//! The signal processing of clradio: every block, each with its kernels beside it.
//!
//! This crate's interface serves clradio's own front ends and can change in any release. Programs
//! depend on the `clradio` crate, which re-exports the part that is kept.

pub mod conformance;
mod detect;
mod fft;
mod filter;
mod level;
mod math;
mod measure;
mod modulation;
pub mod receive;
mod registry;
mod reshape;
mod sync;
pub mod user;

use clradio_device::{Device, Error, ErrorKind, Result};
use clradio_runtime::{Block, BlockBuilder, Datum, Graph, Item, Param, SampleType, Spec, Value};

pub use self::filter::design;
pub use self::math::elementwise::Elementwise;
pub use self::registry::{builder, register, registry, spec_named, with_registered};
