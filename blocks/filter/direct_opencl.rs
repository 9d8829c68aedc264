//! The direct form on OpenCL.

use num_complex::Complex64;

use super::convolution::{Convolution, Form};
use crate::Result;
use crate::device::{Arg, Chunk, Device, Kernel, Limits, Target};
use crate::modulation::oscillator::Rotation;

/// Outputs for each work item of the tiled kernel.
const RUN: usize = 5;
/// A larger tile would leave a GPU too few groups to switch between.
const TILE_BYTES: usize = 32 << 10;
const SMALLEST_GROUP: usize = 32;

pub(super) struct Direct {
    kernel: Kernel,
    taps: Chunk,
    depth: usize,
    sample_bytes: usize,
    /// So many work items compute so many outputs.
    items_to_outputs: (usize, usize),
}

impl Direct {
    pub fn new(block: &Convolution, device: &Device, limits: Limits) -> Result<Self> {
        let (decimation, sample_bytes) = (block.decimation, block.input.bytes());
        let mut taps = block.taps();
        taps.reverse();
        let mut depth = taps.len().div_ceil(decimation).next_multiple_of(RUN);
        // Rounded up, so that taps of about one length share a program.
        let max_depth = depth.next_multiple_of(8 * RUN);
        let rows = limits.local_bytes.min(TILE_BYTES) / sample_bytes / decimation;
        let group = (rows.saturating_sub(max_depth + 1) / RUN).min(limits.group);
        let (kernel, items_to_outputs) = if group >= SMALLEST_GROUP {
            let tap = |phase: usize, k: usize| {
                taps.get(k * decimation + phase).copied().unwrap_or(Complex64::ZERO)
            };
            taps = (0..decimation * depth).map(|i| tap(i / depth, i % depth)).collect();
            let source = block.source().define("RUN", RUN).define("MAX_DEPTH", max_depth);
            (
                device.kernel(&source.code(include_str!("direct_tiled.cl")), 1 << group.ilog2())?,
                (1, RUN),
            )
        } else {
            depth = taps.len();
            let team = (depth / 8).next_power_of_two().min(limits.group);
            let source = block.source().define("TEAM", team);
            (device.kernel(&source.code(include_str!("direct_team.cl")), limits.group)?, (team, 1))
        };
        Ok(Self {
            kernel,
            taps: block.table(device, &taps)?,
            depth,
            sample_bytes,
            items_to_outputs,
        })
    }
}

impl Form for Direct {
    fn filter(
        &mut self,
        x: &Chunk,
        y: &mut Target<'_>,
        count: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let (items, outputs) = self.items_to_outputs;
        let args = [
            Arg::Input(x),
            Arg::Output(y),
            Arg::Input(&self.taps),
            Arg::Count(x.bytes() / self.sample_bytes),
            Arg::Count(count),
            Arg::Count(self.depth),
            Arg::Long(rotation.phase),
            Arg::Long(rotation.step),
        ];
        self.kernel.launch(count.div_ceil(outputs) * items, &args)
    }
}
