//! Every kind of block.

use std::sync::LazyLock;

use clradio_runtime::spec::{BlockBuilder, Spec, suggest};
use parking_lot::Mutex;

use crate::{
    Error, Result, detect, fft, filter, level, math, measure, modulation, receive, reshape, sync,
    user,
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
        math::beamformer::spec(),
        math::integrate::spec(),
        math::moving_average::spec(),
        math::to_complex::spec(),
        math::from_complex::spec(),
        math::integers::to_real(),
        math::integers::from_real(),
        math::integer_arithmetic::multiply(),
        math::integer_arithmetic::resize(),
        user::formula::spec(),
        math::custom::spec(),
        reshape::vector::stream_to_vector(),
        reshape::vector::vector_to_stream(),
        reshape::streams::streams_to_vector(),
        reshape::streams::vector_to_streams(),
        reshape::pick::keep_one_in_n(),
        reshape::delay::spec(),
        reshape::skip_head::spec(),
        reshape::valve::spec(),
        reshape::selector::spec(),
        reshape::groups::repeat(),
        reshape::groups::keep_m_in_n(),
        reshape::interleave::interleave(),
        reshape::interleave::deinterleave(),
        reshape::swap_bytes::spec(),
        fft::block::spec(),
        fft::short_time::spec(),
        filter::fir::spec(),
        filter::translating::spec(),
        filter::tuners::spec(),
        filter::resampler::spec(),
        filter::arbitrary_resampler::spec(),
        filter::mmse_resampler::spec(),
        filter::channelizer::spec(),
        filter::synthesizer::spec(),
        filter::hilbert::spec(),
        filter::dc_blocker::spec(),
        filter::one_pole::smoothing(),
        filter::one_pole::deemphasis(),
        filter::one_pole::preemphasis(),
        filter::iir::whole(),
        filter::iir::sections(),
        level::power_squelch::spec(),
        level::tone_squelch::spec(),
        level::agc::spec(),
        level::fast_agc::spec(),
        level::feedforward_agc::spec(),
        level::rms::spec(),
        level::threshold::spec(),
        level::rail::spec(),
        level::mute::spec(),
        modulation::signal_source::spec(),
        modulation::rotator::spec(),
        modulation::quadrature_demod::spec(),
        modulation::frequency_modulator::spec(),
        modulation::modems::vco(),
        modulation::modems::fm_receiver(),
        modulation::modems::fm_transmitter(),
        modulation::modems::am_receiver(),
        modulation::mapper::spec(),
        modulation::decoder::slicer(),
        modulation::decoder::spec(),
        modulation::quadrature_demod::differential(),
        modulation::differential_coding::encoder(),
        modulation::differential_coding::decoder(),
        modulation::cyclic_prefixer::spec(),
        modulation::channel_model::spec(),
        receive::receiver_bank::spec(),
        receive::adaptive_squelch::spec(),
        receive::tone_decoder::spec(),
        sync::costas::spec(),
        sync::constellation_receiver::spec(),
        sync::pll::spec(),
        sync::band_edge::spec(),
        sync::symbol_sync::spec(),
        sync::clock_recovery::spec(),
        sync::polyphase_clock::spec(),
        measure::power_spectrum::spec(),
        measure::correlator::spec(),
        measure::spectral_correlator::spec(),
        measure::envelope_correlator::spec(),
        measure::x_engine::spec(),
        detect::ambiguity::spec(),
        detect::peak::spec(),
        detect::cfar::spec(),
        detect::bursts::spec(),
    ]
});

/// The declaration of every block. All front ends and the conformance tests derive from these.
pub fn registry() -> &'static [Spec] {
    &REGISTRY
}

/// The kinds of block that other crates have added.
static REGISTERED: Mutex<Vec<&Spec>> = Mutex::new(Vec::new());

/// Adds a kind of block from another crate.
pub fn register(spec: Spec) -> Result<()> {
    let mut registered = REGISTERED.lock();
    if registry().iter().chain(registered.iter().copied()).any(|known| known.name == spec.name) {
        return Err(Error::invalid(format!("there is a block {:?} already", spec.name)));
    }
    registered.push(Box::leak(Box::new(spec)));
    Ok(())
}

/// The [`registry`], and then the kinds that have been [registered](register).
pub fn with_registered() -> impl Iterator<Item = &'static Spec> + Clone {
    registry().iter().chain(REGISTERED.lock().clone())
}

/// Finds a kind of block.
pub fn spec_named(name: &str) -> Result<&'static Spec> {
    with_registered().find(|spec| spec.name == name).ok_or_else(|| {
        let hint = suggest(name, with_registered().map(|spec| spec.name));
        Error::invalid(format!("there is no block {name:?}{hint}"))
    })
}

/// Starts a block of the named kind.
pub fn builder(kind: &str) -> BlockBuilder {
    BlockBuilder::new(spec_named(kind))
}
