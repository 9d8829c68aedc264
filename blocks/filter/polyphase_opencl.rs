//! The filter bank on OpenCL.

use super::polyphase::Polyphase;
use crate::Result;
use crate::device::{Arg, Chunk, Device, Kernel, Limits, Target};
use crate::stream::{Processor, Span};

pub(super) struct Bank {
    block: Polyphase,
    kernel: Kernel,
    taps: Chunk,
}

impl Bank {
    pub fn new(block: &Polyphase, device: &Device, limits: Limits) -> Result<Self> {
        let (phases, depth) = (block.phases, block.depth());
        let turned =
            |bank: Vec<_>| (0..phases * depth).map(move |i| bank[i % phases * depth + i / phases]);
        let taps: Vec<_> = block.banks().into_iter().flat_map(turned).collect();
        let source = (block.filter.source())
            .define("VLEN", block.vlen)
            .define("PHASES", phases)
            .define("FRACTION_BITS", block.fraction_bits())
            .code(include_str!("polyphase.cl"));
        let kernel = device.kernel(&source, limits.group)?;
        Ok(Self { block: block.clone(), kernel, taps: block.filter.table(device, &taps)? })
    }
}

impl Processor for Bank {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let args = [
            Arg::Input(&inputs[0]),
            Arg::Output(&outputs[0]),
            Arg::Input(&self.taps),
            Arg::Count(span.outputs),
            Arg::Count(self.block.depth()),
            Arg::Long(span.lead),
            Arg::Long(self.block.rate.decimation),
        ];
        self.kernel.launch(span.outputs * self.block.vlen, &args)
    }
}
