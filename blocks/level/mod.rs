//! Blocks that follow a signal's level.

pub(crate) mod power_squelch;
