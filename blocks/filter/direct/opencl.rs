//! The direct form on OpenCL.

use crate::Result;
use crate::device::{Arg, Chunk, Device, Kernel, Knob, Limits, Target};
use crate::filter::convolution::{Convolution, Form};
use crate::item::narrow;
use crate::modulation::oscillator::{Rotation, phasor};

const SMALLEST_GROUP: usize = 32;

pub(super) struct Direct {
    kernel: Kernel,
    taps: Chunk,
    /// Empty unless the input is mixed.
    mixer: Chunk,
    length: usize,
    decimation: usize,
    sample_bytes: usize,
    /// So many work items compute so many outputs.
    items_to_outputs: (usize, usize),
}

impl Direct {
    pub fn new(block: &Convolution, device: &Device, limits: Limits) -> Result<Self> {
        let (decimation, sample_bytes) = (block.decimation, block.input.bytes());
        let (run, tile_bytes) =
            (device.tuning[Knob::DirectRun], device.tuning[Knob::DirectTile] << 10);
        let depth = block.length().div_ceil(decimation).next_multiple_of(run);
        // Rounded up, so that taps of about one length share a program.
        let max_depth = depth.next_multiple_of(8 * run);
        let rows = limits.local_bytes.min(tile_bytes) / sample_bytes / decimation;
        let group = (rows.saturating_sub(max_depth + 1) / run).min(limits.group);
        if group < SMALLEST_GROUP {
            return Self::in_teams(block, device, limits);
        }
        let (group, premixed) = (1 << group.ilog2(), block.premixed());
        let mixer: Vec<_> = premixed
            .iter()
            .flat_map(|(_, step)| {
                let within = (0..group).map(|i| (block.length() as i64 - 1 - i as i64) as u64);
                let between = (0..(group * run + max_depth) * decimation)
                    .step_by(group)
                    .map(|i| (i as u64).wrapping_neg());
                within.chain(between).map(|n| narrow(phasor(step.wrapping_mul(n))))
            })
            .collect();
        let block = premixed.as_ref().map_or(block, |(plain, _)| plain);
        let taps = block.reversed_taps();
        let tap =
            |i: usize| taps.get(i % depth * decimation + i / depth).copied().unwrap_or_default();
        let source = (block.source().flag("PREMIXES", premixed.is_some()))
            .define("RUN", run)
            .define("MAX_DEPTH", max_depth)
            .code(include_str!("tiled.cl"));
        Ok(Self {
            kernel: device.kernel(&source, group)?,
            taps: block.table(device, &(0..decimation * depth).map(tap).collect::<Vec<_>>())?,
            mixer: device.table(&mixer)?,
            length: block.length(),
            decimation: block.decimation,
            sample_bytes,
            items_to_outputs: (1, run),
        })
    }

    fn in_teams(block: &Convolution, device: &Device, limits: Limits) -> Result<Self> {
        // Sixteen read whole cache lines. More would spend their time on adding up.
        let team = (block.length() / 32).max((block.length() / 8).min(16));
        let team = team.next_power_of_two().min(limits.group);
        let source = block.source().define("TEAM", team).code(include_str!("team.cl"));
        Ok(Self {
            kernel: device.kernel(&source, limits.group)?,
            taps: block.table(device, &block.reversed_taps())?,
            mixer: device.zeros(0)?,
            length: block.length(),
            decimation: block.decimation,
            sample_bytes: block.input.bytes(),
            items_to_outputs: (team, 1),
        })
    }
}

impl Form for Direct {
    fn reads_across_seams(&self) -> bool {
        true
    }

    fn filter(
        &mut self,
        [before, x]: [&Chunk; 2],
        y: &mut Target<'_>,
        count: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let (items, outputs) = self.items_to_outputs;
        let args = [
            Arg::Input(before),
            Arg::Input(x),
            Arg::Count(before.bytes() / self.sample_bytes),
            Arg::Count((before.bytes() + x.bytes()) / self.sample_bytes),
            Arg::Output(y),
            Arg::Input(&self.taps),
            Arg::Input(&self.mixer),
            Arg::Count(count),
            Arg::Count(self.length),
            Arg::Long(rotation.phase),
            Arg::Long(rotation.step),
        ];
        let steps = outputs * (2 * self.length + 8 * self.decimation.min(self.length));
        self.kernel.launch_teams(count.div_ceil(outputs), items, steps, &args)
    }
}
