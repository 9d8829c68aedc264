//! Changing a running block's parameters.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Action, Shape};
use crate::{Block, Device, Result, Value};

/// Reads and changes the parameters of a running block, from any thread.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    device: Device,
    block: Mutex<Block>,
    /// What the block is to do from its next sample on. It has its own lock, so that the stream
    /// never waits while a setter builds a kernel.
    change: Mutex<Option<(Shape, Action)>>,
}

impl Control {
    pub(super) fn new(block: &Block, device: &Device) -> Self {
        Self(Arc::new(Shared {
            device: device.clone(),
            block: Mutex::new(block.clone()),
            change: Mutex::new(None),
        }))
    }

    /// The latest value of a parameter.
    pub fn get(&self, name: &str) -> Result<Value> {
        self.0.block.lock().get(name).cloned()
    }

    /// Changes a parameter from the next sample that the block takes. After an error, the block
    /// goes on as it was.
    pub fn set(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        let mut block = self.0.block.lock();
        let changed = block.retuned(name, value.into())?;
        let change = (changed.shape.clone(), changed.design.action(&self.0.device)?);
        let _superseded = self.0.change.lock().replace(change);
        *block = changed;
        Ok(())
    }

    /// Makes the block anew, after `edit`, with no state.
    pub(super) fn restart(
        &self,
        edit: impl FnOnce(&Block) -> Result<Block>,
    ) -> Result<(Shape, Action)> {
        let mut block = self.0.block.lock();
        let edited = edit(&block)?;
        let fresh = (edited.shape.clone(), edited.design.action(&self.0.device)?);
        self.take_change();
        *block = edited;
        Ok(fresh)
    }

    pub(super) fn take_change(&self) -> Option<(Shape, Action)> {
        self.0.change.lock().take()
    }
}

impl std::fmt::Debug for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Control").field(&*self.0.block.lock()).finish()
    }
}
