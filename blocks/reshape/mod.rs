//! Blocks that relabel, pick or rearrange samples.

pub(crate) mod delay;
pub(crate) mod groups;
pub(crate) mod interleave;
pub(crate) mod pick;
pub(crate) mod selector;
pub(crate) mod skip_head;
pub(crate) mod streams;
pub(crate) mod swap_bytes;
pub(crate) mod valve;
pub(crate) mod vector;
