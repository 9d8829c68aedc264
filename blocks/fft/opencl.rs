//! The FFT block on OpenCL.

use num_complex::{Complex32, Complex64};

use super::block::Fft;
use super::transform::Transform;
use super::{convolution_spectrum, plan, root};
use crate::Result;
use crate::block::narrow;
use crate::device::{Arg, Chunk, Device, Limits, Source, Target};
use crate::stream::{Processor, Span};

pub(super) struct OpenCl {
    transform: Transform,
    window: Chunk,
    chirp: Chunk,
}

impl OpenCl {
    pub fn new(block: &Fft, device: &Device, limits: Limits) -> Result<Self> {
        let bluestein =
            plan::stages(block.size, limits).is_none().then(|| Bluestein::new(block.size));
        let ends = Source::default()
            .define("BINS", block.size)
            .define("SAMPLE", block.input.opencl())
            .define("INPUT_SHIFT", block.input_shift)
            .define("OUTPUT_SHIFT", block.output_shift)
            .flag("COMPLEX_INPUT", block.input.is_complex())
            .flag("FORWARD", block.forward)
            .flag("WINDOWED", !block.window.is_empty())
            .flag("BLUESTEIN", bluestein.is_some())
            .code(include_str!("block.cl"));
        let spectrum = bluestein.as_ref().map(|bluestein| bluestein.spectrum.as_slice());
        Ok(Self {
            transform: Transform::new(
                device,
                limits,
                spectrum.map_or(block.size, <[_]>::len),
                &ends,
                spectrum,
            )?,
            window: device.table(&block.window)?,
            chirp: device.table(&bluestein.map(|bluestein| bluestein.chirp).unwrap_or_default())?,
        })
    }
}

impl Processor for OpenCl {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let ends = [
            Arg::Input(&inputs[0]),
            Arg::Output(&outputs[0]),
            Arg::Input(&self.window),
            Arg::Input(&self.chirp),
        ];
        self.transform.run(span.inputs, &ends)
    }
}

/// Any size as a convolution: with c[n] = exp(−jπn²/N), Y = c · ((c · x) ∗ conj(c)).
struct Bluestein {
    chirp: Vec<Complex32>,
    spectrum: Vec<Complex32>,
}

impl Bluestein {
    fn new(size: usize) -> Self {
        let square = |n: usize| ((n as u64).pow(2) % (2 * size as u64)) as usize;
        let chirp: Vec<_> = (0..size).map(|n| root(square(n), 2 * size)).collect();
        let length = (2 * size - 1).next_power_of_two();
        let mut response = vec![Complex64::ZERO; length];
        for (n, c) in chirp.iter().enumerate() {
            response[n] = c.conj();
            response[(length - n) % length] = c.conj();
        }
        Self {
            chirp: chirp.into_iter().map(narrow).collect(),
            spectrum: convolution_spectrum(response, length),
        }
    }
}
