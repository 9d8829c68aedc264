//! Moves a graph whose device is `auto` to the faster engine, before its first sample.

use super::{Calls, Outline};
use crate::spec::Engines;
use crate::{Control, Device, Graph, Result};

impl Control {
    /// Whether `auto` may choose the block's device.
    #[doc(hidden)]
    pub fn is_movable(&self) -> bool {
        self.requested_device().is_auto() && self.block().spec().engines() != Engines::OpenCl
    }
}

#[doc(hidden)]
impl Graph {
    /// Chooses the engine for a new stream, unless that has been done. With `None`, the user has put the
    /// samples in the GPU's memory, and the graph stays there.
    pub fn place(&mut self, calls: Option<Calls>) -> Result<()> {
        let is_empty = matches!(calls, Some(Calls::Of(0)));
        if is_empty || std::mem::replace(&mut self.is_placed, true) {
            return Ok(());
        }
        let gpu = self.requested.clone();
        if !gpu.is_auto()
            || gpu.is_native()
            || !self.controls.iter().flatten().all(Control::is_movable)
        {
            return Ok(());
        }
        let Some(calls) = calls else { return self.move_to(&gpu) };
        let choice = self.outline().choose(&gpu, calls)?;
        log::debug!("auto takes {}: {}", choice.device.name(), choice.reason);
        self.move_to(&choice.device)
    }

    fn outline(&self) -> Outline {
        let (mut outline, runner) = (Outline::default(), &self.runner);
        for (vertex, control) in self.controls.iter().enumerate() {
            match control {
                None => outline.add_input(runner.item((vertex, 0))),
                Some(control) => {
                    outline.add_block(control.block(), runner.inputs_of(vertex).into())
                }
            };
        }
        runner.outputs().for_each(|wire| _ = outline.add_output(wire));
        outline
    }

    fn move_to(&mut self, device: &Device) -> Result<()> {
        let controls = &self.controls;
        self.runner.guarded(|runner| {
            for (vertex, control) in controls.iter().enumerate() {
                if let (Some(control), Some(node)) = (control, runner.node_mut(vertex))
                    && !node.home().is_like(device)
                {
                    control.move_to(device, node)?;
                }
            }
            runner.move_inputs_to(device);
            Ok(())
        })
    }
}
