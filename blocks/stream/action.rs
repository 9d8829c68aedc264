//! What a block does with its samples.

use std::any::Any;

use super::Formula;
use crate::Result;
use crate::device::{Chunk, Target};

pub(crate) enum Action {
    /// The bytes pass untouched, as items of another size.
    Relabel,
    /// Each output is a formula of the inputs' elements, which can fuse with its neighbours'.
    Elementwise(Vec<Formula>),
    /// Anything else.
    Process(Box<dyn Processor>),
}

/// A stretch of a stream. Positions count items from the stream's start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub first_input: u64,
    /// New items on each input, at least one.
    pub inputs: usize,
    pub first_output: u64,
    /// Items due on each output, possibly none.
    pub outputs: usize,
}

/// A block on one device.
pub(crate) trait Processor: Any + Send {
    /// Each input holds the block's history, then the span's items. Each output is to be filled.
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()>;

    /// Takes over the state, other than history, of the processor that a setter has replaced.
    fn succeed(&mut self, _previous: &mut dyn Any) {}
}
