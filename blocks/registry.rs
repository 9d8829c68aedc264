//! Every kind of block.

use std::sync::LazyLock;

use crate::spec::{Spec, suggest};
use crate::{Error, Result, fft, filter, level, math, measure, modulation, reshape};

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
        reshape::vector::stream_to_vector(),
        reshape::vector::vector_to_stream(),
        reshape::streams::streams_to_vector(),
        reshape::streams::vector_to_streams(),
        reshape::pick::keep_one_in_n(),
        reshape::delay::spec(),
        reshape::skip_head::spec(),
        fft::block::spec(),
        filter::fir::spec(),
        filter::translating::spec(),
        filter::tuners::spec(),
        filter::resampler::spec(),
        filter::arbitrary_resampler::spec(),
        filter::channelizer::spec(),
        filter::hilbert::spec(),
        filter::dc_blocker::spec(),
        filter::one_pole::smoothing(),
        filter::one_pole::deemphasis(),
        level::power_squelch::spec(),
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

impl Spec {
    /// Finds a kind of block.
    pub fn named(name: &str) -> Result<&'static Self> {
        registry().iter().find(|spec| spec.name == name).ok_or_else(|| {
            let hint = suggest(name, registry().iter().map(|spec| spec.name));
            Error::invalid(format!("there is no block {name:?}{hint}"))
        })
    }
}
