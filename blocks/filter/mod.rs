//! Filters and resamplers.
//!
//! [`convolution`] defines a FIR filter, [`direct`], [`overlap_save`] and [`polyphase`] compute one,
//! and [`forms`] chooses among them for the blocks. [`tuners`] computes many that read one stream.

pub(crate) mod arbitrary_resampler;
pub(crate) mod channelizer;
mod convolution;
pub(crate) mod dc_blocker;
pub mod design;
mod direct;
pub(crate) mod dot;
pub(crate) mod fir;
mod forms;
pub(crate) mod hilbert;
pub(crate) mod iir;
pub(crate) mod mmse;
pub(crate) mod mmse_resampler;
pub(crate) mod one_pole;
mod overlap_save;
pub(crate) mod pfb;
mod polyphase;
pub(crate) mod resampler;
pub(crate) mod scan;
pub(crate) mod synthesizer;
pub(crate) mod translating;
pub(crate) mod tuners;
