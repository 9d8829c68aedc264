//! Blocks that follow a signal's level.

pub(crate) mod agc;
pub(crate) mod fast_agc;
pub(crate) mod feedforward_agc;
mod gate;
pub(crate) mod mute;
pub(crate) mod power_squelch;
pub(crate) mod rail;
pub(crate) mod rms;
pub(crate) mod threshold;
pub(crate) mod tone_squelch;
