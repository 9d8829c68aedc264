//! Blocks that relabel or pick samples.

pub(crate) mod vector;
