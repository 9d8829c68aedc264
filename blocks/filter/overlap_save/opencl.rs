//! The overlap-save form on OpenCL.

use crate::Result;
use crate::device::{Arg, Chunk, Device, Limits, Target};
use crate::fft::transform::Transform;
use crate::fft::{convolution_spectrum, plan};
use crate::filter::convolution::{Convolution, Form};
use crate::modulation::oscillator::Rotation;

pub(super) struct OverlapSave {
    block: Convolution,
    transform: Transform,
    hop: usize,
}

impl OverlapSave {
    pub fn new(block: &Convolution, device: &Device, limits: Limits) -> Result<Self> {
        // A size that fits local memory takes one kernel in place of four, which is worth an overlap
        // of up to a half.
        let (length, whole) = (block.length(), 1 << plan::capacity(limits).ilog2());
        let one_kernel = [whole, plan::largest_single(limits)]
            .into_iter()
            .find(|size| 2 * (length - 1) <= *size);
        let size = one_kernel.map_or(4 * length, |size| size.min(8 * length)).next_power_of_two();
        let spectrum = convolution_spectrum(block.taps(), size);
        let ends = block.source().code(include_str!("overlap_save.cl"));
        let transform = Transform::convolution(device, limits, &spectrum, &ends)?;
        Ok(Self { block: block.clone(), transform, hop: block.hop(size) })
    }
}

impl Form for OverlapSave {
    fn filter(
        &mut self,
        [_, x]: [&Chunk; 2],
        y: &mut Target<'_>,
        count: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let ends = [
            Arg::Input(x),
            Arg::Output(y),
            Arg::Count(x.bytes() / self.block.input.bytes()),
            Arg::Count(count),
            Arg::Count(self.block.length() - 1),
            Arg::Count(self.hop),
            Arg::Long(rotation.phase),
            Arg::Long(rotation.step),
        ];
        self.transform.run(count.div_ceil(self.hop / self.block.decimation), &ends)
    }
}
