//! Arithmetic, conversions and sums.

pub(crate) mod arithmetic;
pub(crate) mod conjugate;
pub(crate) mod constant;
mod elementwise;
pub(crate) mod integrate;
pub(crate) mod log10;
pub(crate) mod polar;
mod simd;
pub(crate) mod to_complex;
