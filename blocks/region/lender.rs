//! Lets the last blocks of a network on the native engine write their readers' memory.

use super::network::{Outlet, Vertex};
use super::{Network, Wire};
use crate::device::Landing;

/// Takes back what was lent when it is dropped, even after a fault.
pub(super) struct Lender<'a> {
    pub network: &'a mut Network,
    lent: Vec<Wire>,
}

impl<'a> Lender<'a> {
    pub fn new(network: &'a mut Network) -> Self {
        Self { network, lent: Vec::new() }
    }

    /// Offers the place for an exit's next items.
    ///
    /// # Safety
    ///
    /// The memory outlives this and the exit's pieces, and is not otherwise used where those lie.
    pub unsafe fn lend(&mut self, wire: Wire, memory: &mut [u8]) {
        let Vertex { node, outlets, .. } = &mut self.network.vertices[wire.0];
        if let (Some(node), [Outlet { readers, .. }]) = (node, &outlets[..])
            && node.device().is_native()
            && readers.is_empty()
        {
            // SAFETY: with no reader, only the exit gets what is made of it.
            node.landing = unsafe { Landing::new(memory, node.clock.outputs) };
            self.lent.push(wire);
        }
    }
}

impl Drop for Lender<'_> {
    fn drop(&mut self) {
        for &wire in &self.lent {
            self.network.vertices[wire.0].node.iter_mut().for_each(|node| node.landing = None);
            self.network.take_exit(wire);
        }
    }
}
