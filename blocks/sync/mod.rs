//! Loops that recover a carrier or a symbol clock.

pub(crate) mod band_edge;
mod carrier;
pub(crate) mod clock;
pub(crate) mod clock_recovery;
pub(crate) mod constellation_receiver;
pub(crate) mod costas;
mod detector;
pub(crate) mod pll;
pub(crate) mod polyphase_clock;
pub(crate) mod symbol_sync;
