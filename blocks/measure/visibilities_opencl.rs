//! The sums of an X-engine on OpenCL.

use super::visibilities::Visibilities;
use crate::Result;
use crate::device::{Arg, Chunk, Device, Kernel, Limits, Source, Target};
use crate::stream::{Processor, Span};

/// The signals along a tile's edge.
const EDGE: usize = 4;

pub(super) struct Sums {
    block: Visibilities,
    device: Device,
    kernel: Kernel,
    /// The first two signals of each tile.
    corners: Chunk,
    carry: Chunk,
    carry_bytes: usize,
    work_items: usize,
}

impl Sums {
    pub fn new(block: Visibilities, device: &Device, limits: Limits) -> Result<Self> {
        let rows = (0..block.signals() as u32).step_by(EDGE);
        let corners: Vec<_> =
            rows.flat_map(|row| (0..=row).step_by(EDGE).map(move |column| [row, column])).collect();
        let lanes = block.channels.min(16);
        let source = Source::default()
            .define("ANTENNAS", block.antennas)
            .define("POLARIZATIONS", block.polarizations)
            .define("CHANNELS", block.channels)
            .define("TILES", corners.len())
            .define("LANES", lanes)
            .code(include_str!("visibilities.cl"));
        Ok(Self {
            block,
            device: device.clone(),
            kernel: device.kernel(&source, limits.group)?,
            carry: device.zeros(0)?,
            carry_bytes: corners.len() * EDGE * EDGE * block.channels * size_of::<[f32; 4]>(),
            work_items: corners.len() * block.channels.next_multiple_of(lanes),
            corners: device.table(&corners)?,
        })
    }
}

impl Processor for Sums {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (block, size) = (self.block, inputs[0].bytes() / span.inputs);
        for stretch in block.stretches(span) {
            let mut next_carry =
                self.device.lease(if stretch.closes.is_some() { 0 } else { self.carry_bytes })?;
            let args = [
                Arg::Input(&inputs[0].slice(stretch.first * size, stretch.count * size)),
                Arg::Output(&outputs[0]),
                Arg::Input(&self.carry),
                Arg::Output(&next_carry.whole()),
                Arg::Input(&self.corners),
                Arg::Count(stretch.count),
                // After a skip there is nothing to carry on from.
                Arg::Count((stretch.opens || self.carry.bytes() == 0).into()),
                Arg::Count(stretch.closes.is_some().into()),
                Arg::Count(stretch.closes.unwrap_or(0) * block.products() * block.channels),
            ];
            self.kernel.launch(self.work_items, &args)?;
            self.carry = next_carry.freeze();
        }
        Ok(())
    }
}
