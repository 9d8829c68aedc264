//! The FFT block on OpenCL.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use parking_lot::Mutex;

use super::frames::Fft;
use super::transform::Transform;
use crate::Result;
use crate::device::{Arg, Chunk, Device, Source, Target};
use crate::fusion::{Framer, Inlay};

pub(super) struct OpenCl {
    block: Fft,
    device: Device,
    window: Chunk,
    /// One for each formula that has followed it, with that formula's source.
    transforms: Mutex<HashMap<String, (Source, Transform)>>,
}

impl OpenCl {
    pub fn new(block: &Fft, device: &Device) -> Result<Self> {
        let (window, transforms) = (device.table(&block.window)?, Mutex::default());
        Ok(Self { block: block.clone(), device: device.clone(), window, transforms })
    }

    fn build(&self, formula: Source) -> Result<(Source, Transform)> {
        let ends = self.ends(formula.clone());
        Ok((formula, Transform::forward(&self.device, self.block.size, &ends)?))
    }

    fn ends(&self, formula: Source) -> Source {
        let block = &self.block;
        formula
            .define("BINS", block.size)
            .define("SAMPLE", block.input.opencl())
            .define("INPUT_SHIFT", block.input_shift)
            .define("OUTPUT_SHIFT", block.output_shift)
            .flag("COMPLEX_INPUT", block.input.is_complex())
            .flag("FORWARD", block.forward)
            .flag("WINDOWED", !block.window.is_empty())
            .code(include_str!("block.cl"))
    }
}

impl Framer for OpenCl {
    fn sizes(&self) -> (usize, usize) {
        self.block.sizes()
    }

    fn formulas(&self) -> Vec<(String, Source)> {
        let transforms = self.transforms.lock();
        transforms.iter().map(|(key, (formula, _))| (key.clone(), formula.clone())).collect()
    }

    fn prepare(&self, formulas: Vec<(String, Source)>) -> Result<()> {
        for (key, formula) in formulas {
            self.transforms.lock().insert(key, self.build(formula)?);
        }
        Ok(())
    }

    fn launch(&self, input: &Chunk, formula: &Inlay<'_>, target: &Target<'_>) -> Result<()> {
        let mut transforms = self.transforms.lock();
        let (_, transform) = match transforms.entry(formula.key.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.build(formula.source())?),
        };
        let ends = [Arg::Input(input), Arg::Output(target), Arg::Input(&self.window)];
        transform.run(
            input.bytes() / self.sizes().0,
            formula.steps(),
            &[&ends, &formula.args[..]].concat(),
        )
    }
}
