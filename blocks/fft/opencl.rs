//! The FFT block on OpenCL.

use super::block::Fft;
use super::transform::Transform;
use crate::Result;
use crate::device::{Arg, Chunk, Device, Limits, Source, Target};
use crate::stream::{Processor, Span};

pub(super) struct OpenCl {
    transform: Transform,
    window: Chunk,
}

impl OpenCl {
    pub fn new(block: &Fft, device: &Device, limits: Limits) -> Result<Self> {
        let ends = Source::default()
            .define("BINS", block.size)
            .define("SAMPLE", block.input.opencl())
            .define("INPUT_SHIFT", block.input_shift)
            .define("OUTPUT_SHIFT", block.output_shift)
            .flag("COMPLEX_INPUT", block.input.is_complex())
            .flag("FORWARD", block.forward)
            .flag("WINDOWED", !block.window.is_empty())
            .code(include_str!("block.cl"));
        let transform = Transform::forward(device, limits, block.size, &ends)?;
        Ok(Self { transform, window: device.table(&block.window)? })
    }
}

impl Processor for OpenCl {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let ends = [Arg::Input(&inputs[0]), Arg::Output(&outputs[0]), Arg::Input(&self.window)];
        self.transform.run(span.inputs, &ends)
    }
}
