//! Changing a running block's parameters.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::stream::Node;
use crate::stream::{Action, Shape};
use crate::{Block, Device, Result, Spec, Value};

/// Reads and changes the parameters of a running block, from any thread.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    device: Device,
    block: Mutex<Block>,
    /// It has its own lock, so that the stream never waits while a setter builds a kernel.
    mail: Mutex<Mail>,
}

/// What passes between the setters and the stream.
#[derive(Default)]
struct Mail {
    /// What the block is to do from its next sample on.
    change: Option<(Shape, Action)>,
    /// The parameters that were set for that change.
    set: Vec<&'static str>,
    readings: Vec<(&'static str, f64)>,
}

impl Control {
    /// Also makes the node that the control steers.
    pub(super) fn new(block: &Block, device: &Device) -> Result<(Self, Node)> {
        let device = Spec::named(block.kind())?.placed(device)?;
        let node = Node::new(block.recipe.as_ref(), &device)?;
        let shared = Shared { device, block: Mutex::new(block.clone()), mail: Mutex::default() };
        Ok((Self(Arc::new(shared)), node))
    }

    /// The kind of the block.
    pub fn kind(&self) -> &'static str {
        self.0.block.lock().kind()
    }

    /// The latest value of a parameter. One that the block moves by itself, such as an
    /// oscillator's phase, has its value after the last batch.
    pub fn get(&self, name: &str) -> Result<Value> {
        let reading = self.0.mail.lock().readings.iter().find(|(known, _)| *known == name).copied();
        match reading {
            Some((_, value)) => Ok(value.into()),
            None => {
                let block = self.0.block.lock();
                block.recipe.derived(name).map_or_else(|| block.get(name).cloned(), Ok)
            }
        }
    }

    /// Changes a parameter from the next sample that the block takes. After an error, the block
    /// goes on as it was.
    pub fn set(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.set_all(vec![(name, value.into())])
    }

    /// Changes several parameters at one and the same sample.
    pub fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        let mut block = self.0.block.lock();
        let spec = Spec::named(block.kind())?;
        let names = values.iter().map(|(name, _)| Ok(spec.param(name)?.name));
        let names = names.collect::<Result<Vec<_>>>()?;
        let changed = block.retuned(values)?;
        let change = (changed.shape.clone(), changed.recipe.action(&self.0.device)?);
        let _superseded = {
            let mut mail = self.0.mail.lock();
            mail.readings.retain(|(name, _)| !names.contains(name));
            mail.set.retain(|name| !names.contains(name));
            mail.set.extend(names);
            mail.change.replace(change)
        };
        *block = changed;
        Ok(())
    }

    /// Makes the node anew, after `edit`. Only its oscillators and loops go on from where they were.
    pub(super) fn restart(
        &self,
        node: &mut Node,
        edit: impl FnOnce(&Block) -> Result<Block>,
    ) -> Result<()> {
        let mut block = self.0.block.lock();
        let edited = edit(&block)?;
        let mut old = std::mem::replace(node, Node::new(edited.recipe.as_ref(), &self.0.device)?);
        let mail = std::mem::take(&mut *self.0.mail.lock());
        node.succeed(&mut old, &mail.set);
        *block = edited;
        Ok(())
    }

    /// Hands the node what the setters have changed.
    pub(super) fn steer(&self, node: &mut Node) {
        let mut mail = self.0.mail.lock();
        let (change, set) = (mail.change.take(), std::mem::take(&mut mail.set));
        drop(mail);
        if let Some((shape, action)) = change {
            node.adopt(shape, action, &set);
        }
    }

    /// Takes the node's readings, but for those that a setter is about to replace.
    pub(super) fn observe(&self, node: &Node) {
        let mut readings = node.readings();
        if !readings.is_empty() {
            let mut mail = self.0.mail.lock();
            readings.retain(|(name, _)| !mail.set.contains(name));
            mail.readings = readings;
        }
    }
}

impl std::fmt::Debug for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Control").field(&*self.0.block.lock()).finish()
    }
}
