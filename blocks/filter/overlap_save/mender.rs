//! What keeps the transforms' errors out of silent, faint and spoilt windows, on OpenCL.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use clradio_device::{Arg, Buffer, Chunk, Device, Kernel, Limits, Source, Target};
use num_complex::Complex32;

use super::faint::FAINT;
use crate::Result;
use crate::fft::transform::Transform;
use crate::filter::convolution::Convolution;
use crate::modulation::oscillator::Rotation;

/// A group mends the outputs of about so many samples.
const MENDED: usize = 1 << 14;
/// The most steps for a work item, were all its outputs faint. That is rare, so it is many.
const FAINT_STEPS: usize = 1 << 19;
/// A launch of nothing but direct sums may take so many times as long as others. Cutting every launch
/// for that case would slow ordinary signals down, and it stays well under a driver's watchdog.
const RARITY: usize = 8;
/// The words of an alarm before its energies, which then start on a line of the cache.
const ENERGIES: usize = 32;
/// The work items that look at a frame with up to so many energies. A longer frame gets a whole group.
const LEVEL_TEAM: (usize, usize) = (16, 512);

/// The filter and the mixer of one receiver in a bank. `Column` in mend.cl is the same.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::filter) struct Column {
    /// The mixer at the first output, and its step from each output to the next.
    pub phase: u64,
    pub step: u64,
    /// The phase by which each tap is turned against the one before.
    pub turn: u64,
    /// Where its filter starts in the table of filters.
    pub filter: u64,
}

pub(in crate::filter) struct Mender {
    device: Device,
    kernel: Kernel,
    /// With the size of its teams.
    levels: (Kernel, usize),
    /// Those of [`Profile::table`](super::Profile::table).
    filters: Chunk,
    /// The least of their strides. With none, faint outputs are left as they are.
    stride: Option<usize>,
    /// The steps for one tap of a direct sum.
    tap_steps: usize,
    vlen: usize,
    decimation: usize,
    sample_bytes: usize,
    /// The samples in a frame, those from one frame to the next, and the work items that load one.
    size: usize,
    hop: usize,
    shares: usize,
    /// That of the latest run. Menders that read one alarm need the same.
    pub stamp: u32,
}

/// The outputs of one run of filters of one length.
pub(in crate::filter) struct Run<'a> {
    pub count: usize,
    pub length: usize,
    /// Which samples they are in each row of `pitch`.
    pub columns: Range<usize>,
    pub pitch: usize,
    /// For a bank, its [`Column`]s. The phase of `rotation` is then the number of earlier outputs.
    pub mixers: Option<&'a Chunk>,
    pub rotation: Rotation,
}

impl Mender {
    /// The source of frames.cl, which sounds the alarm.
    pub fn frames(block: &Convolution, vlen: usize) -> Source {
        source(block, vlen).code(include_str!("frames.cl"))
    }

    /// For the frames of `size` that `transform` loads, `hop` apart.
    pub fn new(
        (block, vlen, is_bank): (&Convolution, usize, bool),
        (filters, stride): (&[Complex32], Option<usize>),
        (transform, size, hop): (&Transform, usize, usize),
        device: &Device,
    ) -> Result<Self> {
        let mend = (source(block, vlen).flag("BANK", is_bank))
            .code(include_str!("magnitude.cl"))
            .code(include_str!("mend.cl"));
        // Two programs serve all filters of a sample type.
        let levels = (Source::default().flag("COMPLEX_INPUT", block.input.is_complex()))
            .define("Sample", if block.input.is_complex() { "float2" } else { "float" })
            .define("ENERGIES", ENERGIES)
            .code(include_str!("../window.cl"))
            .code(include_str!("magnitude.cl"))
            .code(include_str!("levels.cl"));
        let shares = transform.loaders();
        let levels = |limits: Limits| {
            let team =
                limits.group.min(if shares <= LEVEL_TEAM.1 { LEVEL_TEAM.0 } else { usize::MAX });
            Ok((device.kernel(&levels.clone().define("TEAM", team), limits.group)?, team))
        };
        Ok(Self {
            device: device.clone(),
            kernel: device.fit(|limits| device.kernel(&mend, limits.group))?,
            levels: device.fit(levels)?,
            filters: device.table(filters)?,
            stride,
            tap_steps: if is_bank { 4 } else { 2 },
            vlen,
            decimation: block.decimation,
            sample_bytes: block.input.bytes(),
            size,
            hop,
            shares,
            stamp: fastrand::u32(..),
        })
    }

    /// Begins a run of so many frames of each channel. The alarm's first word holds the run's stamp if
    /// that meets a sample that is not finite. It is not cleared, since a false alarm only costs time.
    pub fn alarm(&mut self, frames: usize) -> Result<Buffer> {
        self.stamp = self.stamp.wrapping_add(1);
        self.device.lease((ENERGIES + frames * self.vlen * self.shares) * size_of::<u32>())
    }

    /// The arguments with which `FRAME_PARAMETERS` begin.
    pub fn window<'a>(&self, [before, x]: [&'a Chunk; 2], alarm: &'a Target<'a>) -> [Arg<'a>; 6] {
        [
            Arg::Input(before),
            Arg::Input(x),
            Arg::Count(before.bytes() / self.sample_bytes),
            Arg::Count((before.bytes() + x.bytes()) / self.sample_bytes),
            Arg::Output(alarm),
            Arg::Count(self.stamp as usize),
        ]
    }

    /// Marks those of the frames that have faint samples, once they have been loaded at `scale`.
    pub fn find_faint(
        &mut self,
        window: [&Chunk; 2],
        alarm: &Target<'_>,
        frames: usize,
        scale: f32,
    ) -> Result<()> {
        let Some(stride) = self.stride else { return Ok(()) };
        let frames = frames * self.vlen;
        let sizes = [frames, self.shares, self.size, self.hop, self.vlen, stride].map(Arg::Count);
        let factor = Arg::Real(FAINT / scale / (self.size as f32).sqrt());
        // Both parts of a faint sample may be just under the limit. Twice that allows for rounding.
        let faint_share = Arg::Real(4.0 * FAINT * FAINT / self.size as f32);
        let args = [&self.window(window, alarm)[..], &sizes, &[factor, faint_share]].concat();
        let (levels, team) = &mut self.levels;
        levels.launch_teams(frames, *team, 2 * self.size, &args)
    }

    pub fn mend(
        &mut self,
        window: [&Chunk; 2],
        alarm: &Target<'_>,
        y: &Target<'_>,
        Run { count, length, columns, pitch, mixers, rotation }: Run<'_>,
    ) -> Result<()> {
        let probes = ((count - 1) * self.decimation / length + 1) * self.vlen;
        let (group, outputs) =
            (self.kernel.group(), length.div_ceil(self.decimation) * columns.len());
        // The steps for each probe: to scan around it and fill its outputs, and to sum all of them.
        let plain = 12 * length + outputs;
        let sums = self.stride.map_or(0, |_| outputs.saturating_mul(self.tap_steps * length));
        let share = (12 * MENDED / plain).min(group * FAINT_STEPS / sums.max(1)).clamp(1, group);
        let parts = sums.div_ceil(group * FAINT_STEPS).clamp(1, outputs.div_ceil(group));
        let (shares, each) = (self.stride.map_or(0, |_| self.shares), self.hop / self.decimation);
        let sizes = [
            count,
            length,
            probes,
            share,
            parts,
            columns.start,
            columns.len(),
            pitch,
            shares,
            each,
        ];
        let tables = [&self.filters, mixers.unwrap_or(&self.filters)].map(Arg::Input);
        let args = [
            &self.window(window, alarm)[..],
            &[Arg::Output(y)],
            &tables,
            &sizes.map(Arg::Count),
            &rotation.args(),
        ];
        let steps = share * (plain + sums / parts / RARITY);
        self.kernel.launch_teams(probes.div_ceil(share) * parts, group, steps, &args.concat())
    }
}

fn source(block: &Convolution, vlen: usize) -> Source {
    block.source().define("VLEN", format!("{vlen}u")).define("ENERGIES", ENERGIES)
}
