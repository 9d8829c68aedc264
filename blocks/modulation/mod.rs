//! Oscillators, modulators and demodulators.

pub(crate) mod costas;
pub(crate) mod frequency_modulator;
pub(crate) mod oscillator;
pub(crate) mod quadrature_demod;
pub(crate) mod rotator;
pub(crate) mod signal_source;
