//! The core of clradio: devices, streams and blocks.
//!
//! This crate's interface serves clradio's own front ends and can change in any release. Programs
//! depend on the `clradio` crate, which re-exports the part that is kept.

mod block;
pub mod conformance;
mod device;
mod error;
mod fft;
mod filter;
mod math;
mod shape;
mod stream;

use std::sync::LazyLock;

pub use block::{Block, BlockBuilder, Item, Param, Sample, SampleType, Spec, Stock, Value};
pub use device::{Device, Listing, Statistics, Transfer, devices};
pub use error::{Error, ErrorKind, Result};
pub use filter::design;
pub use stream::{Control, Graph, NodeId, Port, Progress, Stage};

static REGISTRY: LazyLock<Vec<Spec>> = LazyLock::new(|| {
    vec![
        math::arithmetic::add(),
        math::arithmetic::subtract(),
        math::arithmetic::multiply(),
        math::arithmetic::divide(),
        math::constant::add(),
        math::constant::subtract(),
        math::constant::multiply(),
        math::constant::divide(),
        math::conjugate::conjugate(),
        math::conjugate::multiply_conjugate(),
        math::polar::magnitude(),
        math::polar::magnitude_squared(),
        math::polar::argument(),
        math::polar::magnitude_and_argument(),
        math::log10::spec(),
        math::integrate::spec(),
        math::to_complex::spec(),
        shape::vector::stream_to_vector(),
        shape::vector::vector_to_stream(),
        fft::block::spec(),
        filter::fir::spec(),
        filter::translating::spec(),
        filter::quadrature_demod::spec(),
    ]
});

/// The declaration of every block. All front ends and the conformance tests derive from these.
pub fn registry() -> &'static [Spec] {
    &REGISTRY
}
