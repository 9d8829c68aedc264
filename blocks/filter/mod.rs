//! Filters and demodulators.

mod convolution;
pub mod design;
mod direct_native;
mod direct_opencl;
pub(crate) mod fir;
mod oscillator;
mod overlap_save_native;
mod overlap_save_opencl;
pub(crate) mod quadrature_demod;
pub(crate) mod translating;
