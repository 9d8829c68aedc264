//! Oscillators, modulators and demodulators.

pub(crate) mod channel_model;
pub(crate) mod cyclic_prefixer;
pub(crate) mod decoder;
pub(crate) mod differential_coding;
pub(crate) mod frequency_modulator;
pub(crate) mod mapper;
pub(crate) mod modems;
pub(crate) mod oscillator;
pub(crate) mod quadrature_demod;
pub(crate) mod rotator;
pub(crate) mod signal_source;
