//! What keeps the transforms' errors out of silent and spoilt windows, on OpenCL.

use std::ops::Range;

use crate::Result;
use crate::device::{Arg, Buffer, Chunk, Device, Kernel, Source, Target};
use crate::filter::convolution::Convolution;

/// A group mends the outputs of about so many samples.
const MENDED: usize = 1 << 14;

pub(in crate::filter) struct Mender {
    device: Device,
    kernel: Kernel,
    vlen: usize,
    decimation: usize,
    sample_bytes: usize,
    stamp: u32,
}

impl Mender {
    /// The source of frames.cl, which sounds the alarm.
    pub fn frames(block: &Convolution, vlen: usize) -> Source {
        source(block, vlen).code(include_str!("frames.cl"))
    }

    pub fn new(block: &Convolution, vlen: usize, device: &Device) -> Result<Self> {
        let source = source(block, vlen).code(include_str!("mend.cl"));
        Ok(Self {
            device: device.clone(),
            kernel: device.fit(|limits| device.kernel(&source, limits.group))?,
            vlen,
            decimation: block.decimation,
            sample_bytes: block.input.bytes(),
            stamp: fastrand::u32(..),
        })
    }

    /// Begins a run. The alarm holds the run's stamp if that meets a sample that is not finite. It is
    /// not cleared, since a false alarm only costs time.
    pub fn alarm(&mut self) -> Result<Buffer> {
        self.stamp = self.stamp.wrapping_add(1);
        self.device.lease(size_of::<u32>())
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

    /// Mends `count` outputs of filters of one `length`, which have some `columns` in rows of `pitch`.
    pub fn mend(
        &mut self,
        window: [&Chunk; 2],
        alarm: &Target<'_>,
        y: &Target<'_>,
        [count, length]: [usize; 2],
        (columns, pitch): (Range<usize>, usize),
    ) -> Result<()> {
        let probes = ((count - 1) * self.decimation / length + 1) * self.vlen;
        let for_each = 12 * length + length.div_ceil(self.decimation) * (columns.len() - 1);
        let (group, steps) = (self.kernel.group(), 12 * MENDED);
        let share = (steps / for_each).clamp(1, group);
        let sizes = [count, length, probes, share, columns.start, columns.len(), pitch];
        let args = [&self.window(window, alarm)[..], &[Arg::Output(y)], &sizes.map(Arg::Count)];
        self.kernel.launch_teams(probes.div_ceil(share), group, share * for_each, &args.concat())
    }
}

fn source(block: &Convolution, vlen: usize) -> Source {
    block.source().define("VLEN", format!("{vlen}u"))
}
