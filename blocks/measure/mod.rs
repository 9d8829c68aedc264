//! Spectra and correlations.

pub(crate) mod correlator;
pub(crate) mod envelope_correlator;
mod peak;
pub(crate) mod power_spectrum;
pub(crate) mod spectral_correlator;
mod visibilities;
pub(crate) mod x_engine;
