//! The channelizer on OpenCL.

use super::bank::Bank;
use crate::Result;
use crate::device::{Arg, Chunk, Device, Limits, Source, Target};
use crate::fft::transform::Transform;
use crate::stream::{Processor, Span};

pub(super) struct OpenCl {
    bank: Bank,
    transform: Transform,
    taps: Chunk,
}

impl OpenCl {
    pub fn new(bank: &Bank, device: &Device, limits: Limits) -> Result<Self> {
        let ends = Source::default()
            .define("CHANNELS", bank.channels)
            .define("DEPTH", bank.taps.len() / bank.channels)
            .define("DECIMATION", bank.decimation)
            .code(include_str!("channelizer.cl"));
        let transform = Transform::forward(device, limits, bank.channels, &ends)?;
        Ok(Self { bank: bank.clone(), transform, taps: device.table(&bank.taps)? })
    }
}

impl Processor for OpenCl {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let ends = [
            Arg::Input(&Bank::windows(span, &inputs[0])),
            Arg::Output(&outputs[0]),
            Arg::Input(&self.taps),
            Arg::Count(self.bank.turn(span.first_output)),
        ];
        self.transform.run(span.outputs, &ends)
    }
}
