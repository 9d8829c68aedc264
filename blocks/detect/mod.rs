//! Finding signals.

pub(crate) mod ambiguity;
pub(crate) mod bursts;
pub(crate) mod cfar;
mod map;
pub(crate) mod peak;
