//! Blocks by name. The runtime knows no block by name, so the public types add the registry to its own.

use std::fmt;
use std::ops::Deref;

use crate::{Item, Result, Value};

/// A kind of block with checked parameters. It holds no state, so one serves any number of graphs.
#[derive(Clone)]
pub struct Block(clradio_runtime::Block);

/// Collects a block's parameters.
#[derive(Clone, Debug)]
#[must_use]
pub struct BlockBuilder(clradio_runtime::BlockBuilder);

impl Block {
    /// Starts a block of the named kind. docs/blocks.md lists the kinds and their parameters.
    pub fn builder(kind: &str) -> BlockBuilder {
        BlockBuilder(clradio_blocks::builder(kind))
    }
}

impl BlockBuilder {
    /// Gives a parameter its value.
    pub fn set(self, name: &str, value: impl Into<Value>) -> Self {
        Self(self.0.set(name, value))
    }

    /// Takes the `type` and `vlen` parameters, unless they are set, from the items that will come in.
    pub fn fed_with(self, item: Item) -> Self {
        Self(self.0.fed_with(item))
    }

    /// Checks the parameters and makes the block.
    pub fn build(self) -> Result<Block> {
        self.0.build().map(Block)
    }
}

impl Deref for Block {
    type Target = clradio_runtime::Block;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[doc(hidden)]
impl From<clradio_runtime::Block> for Block {
    fn from(block: clradio_runtime::Block) -> Self {
        Self(block)
    }
}

#[doc(hidden)]
impl From<BlockBuilder> for clradio_runtime::BlockBuilder {
    fn from(builder: BlockBuilder) -> Self {
        builder.0
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
