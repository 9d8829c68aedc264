//! The CPU engine's threads and vectors.

pub(crate) mod dot;
pub(crate) mod simd;
pub(crate) mod threads;
