//! Filters and resamplers.

pub(crate) mod arbitrary_resampler;
pub(crate) mod channelizer;
mod channelizer_native;
mod convolution;
pub(crate) mod dc_blocker;
pub mod design;
mod direct_native;
mod direct_opencl;
pub(crate) mod dot;
pub(crate) mod fir;
pub(crate) mod hilbert;
pub(crate) mod one_pole;
mod overlap_save_native;
mod overlap_save_opencl;
mod pfb;
mod polyphase;
mod polyphase_native;
mod polyphase_opencl;
pub(crate) mod resampler;
pub(crate) mod scan;
pub(crate) mod translating;
