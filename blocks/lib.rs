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
mod measure;
mod modulation;
mod shape;
mod stream;

use std::sync::LazyLock;

pub use block::{
    Block, BlockBuilder, Item, Param, Sample, SampleType, Spec, Stock, Value, suggest,
};
pub use device::{
    Device, Download, HostBuffer, Listing, Pinned, Statistics, Transfer, copy, devices,
};
pub use error::{Error, ErrorKind, Result};
pub use filter::design;
pub use stream::{
    Control, DeviceArray, Exchange, Graph, Input, MAX_BLOCKS, NodeId, Output, Port, Progress, Stage,
};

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
        math::polar::from_magnitude_and_argument(),
        math::polar::absolute(),
        math::parts::real(),
        math::parts::imaginary(),
        math::parts::split(),
        math::parts::join(),
        math::log10::spec(),
        math::log10::snr(),
        math::matrix::spec(),
        math::integrate::spec(),
        math::moving_average::spec(),
        math::to_complex::spec(),
        math::from_complex::spec(),
        math::custom::spec(),
        shape::vector::stream_to_vector(),
        shape::vector::vector_to_stream(),
        shape::streams::streams_to_vector(),
        shape::streams::vector_to_streams(),
        shape::pick::keep_one_in_n(),
        shape::delay::spec(),
        fft::block::spec(),
        filter::fir::spec(),
        filter::translating::spec(),
        filter::resampler::spec(),
        filter::arbitrary_resampler::spec(),
        filter::channelizer::spec(),
        filter::hilbert::spec(),
        filter::dc_blocker::spec(),
        filter::one_pole::smoothing(),
        filter::one_pole::deemphasis(),
        modulation::signal_source::spec(),
        modulation::rotator::spec(),
        modulation::quadrature_demod::spec(),
        modulation::frequency_modulator::spec(),
        modulation::costas::spec(),
        measure::power_spectrum::spec(),
        measure::correlator::spec(),
        measure::spectral_correlator::spec(),
        measure::envelope_correlator::spec(),
        measure::x_engine::spec(),
    ]
});

/// The declaration of every block. All front ends and the conformance tests derive from these.
pub fn registry() -> &'static [Spec] {
    &REGISTRY
}
