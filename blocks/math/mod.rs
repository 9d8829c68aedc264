//! Arithmetic, conversions and sums.

pub(crate) mod arithmetic;
pub(crate) mod beamformer;
pub(crate) mod conjugate;
pub(crate) mod constant;
pub(crate) mod custom;
pub(crate) mod elementwise;
pub(crate) mod from_complex;
pub(crate) mod integer_arithmetic;
pub(crate) mod integers;
pub(crate) mod integrate;
pub(crate) mod log10;
pub(crate) mod matrix;
pub(crate) mod moving_average;
pub(crate) mod parts;
pub(crate) mod polar;
pub(crate) mod to_complex;
