//! The overlap-save form on OpenCL.

use super::scale_and_spectrum;
use crate::Result;
use crate::device::{Arg, Buffer, Chunk, Device, Kernel, Limits, Target};
use crate::fft::plan;
use crate::fft::transform::Transform;
use crate::filter::convolution::{Convolution, Form};
use crate::modulation::oscillator::Rotation;

/// A group mends the outputs of about so many samples.
const MENDED: usize = 1 << 14;

pub(super) struct OverlapSave {
    block: Convolution,
    vlen: usize,
    transform: Transform,
    scale: f32,
    hop: usize,
    mend: Kernel,
    /// It holds a run's stamp if that met a sample that is not finite. It is never cleared, since a
    /// false alarm only costs time.
    alarm: Buffer,
    stamp: u32,
}

impl OverlapSave {
    pub fn new(block: &Convolution, vlen: usize, device: &Device, limits: Limits) -> Result<Self> {
        // A size that fits local memory takes one kernel in place of four, which is worth an overlap
        // of up to a half.
        let (length, whole) = (block.length(), 1 << plan::capacity(limits).ilog2());
        let one_kernel = [whole, plan::largest_single(limits)]
            .into_iter()
            .find(|size| 2 * (length - 1) <= *size);
        let size = one_kernel.map_or(4 * length, |size| size.min(8 * length)).next_power_of_two();
        let (scale, spectrum) = scale_and_spectrum(block, size);
        let source = |code| block.source().define("VLEN", format!("{vlen}u")).code(code);
        let ends = source(include_str!("overlap_save.cl"));
        Ok(Self {
            block: block.clone(),
            vlen,
            transform: Transform::convolution(device, limits, &spectrum, &ends)?,
            scale,
            hop: block.hop(size),
            mend: device
                .fit(|limits| device.kernel(&source(include_str!("mend.cl")), limits.group))?,
            alarm: device.lease(size_of::<u32>())?,
            stamp: fastrand::u32(..),
        })
    }
}

impl Form for OverlapSave {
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
        let (length, decimation, size) =
            (self.block.length(), self.block.decimation, self.block.input.bytes());
        self.stamp = self.stamp.wrapping_add(1);
        let both = [
            Arg::Input(before),
            Arg::Input(x),
            Arg::Count(before.bytes() / size),
            Arg::Count((before.bytes() + x.bytes()) / size),
            Arg::Output(y),
            Arg::Output(&self.alarm.whole()),
            Arg::Count(self.stamp as usize),
            Arg::Count(count),
        ];
        let framing = [Arg::Count(length - 1), Arg::Count(self.hop), Arg::Real(self.scale)];
        let frames = count.div_ceil(self.hop / decimation) * self.vlen;
        self.transform.run(frames, 0, &[&both[..], &framing, &rotation.args()].concat())?;

        let (probes, group) =
            (((count - 1) * decimation / length + 1) * self.vlen, self.mend.group());
        let share = (MENDED / length).clamp(1, group);
        let args = [&both[..], &[length, probes, share].map(Arg::Count)].concat();
        self.mend.launch_teams(probes.div_ceil(share), group, 12 * share * length, &args)
    }
}
