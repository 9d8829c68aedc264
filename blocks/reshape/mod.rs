//! Blocks that relabel, pick or rearrange samples.

pub(crate) mod delay;
pub(crate) mod pick;
pub(crate) mod skip_head;
pub(crate) mod streams;
pub(crate) mod vector;
