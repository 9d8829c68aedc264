//! A batched transform, or a convolution by two of them, as a chain of kernels.

use clradio_device::{Arg, Chunk, Device, Kernel, Knob, Limits, Source};
use num_complex::Complex32;

use super::bluestein::Bluestein;
use super::passes::{Passes, Then};
use super::plan::{self, Planner, Stage};
use crate::{Error, Result};

/// In one stage, which may transform there and back.
const STEPS_FOR_A_POINT: usize = 48;

pub(crate) struct Transform {
    device: Device,
    size: usize,
    steps: Vec<Step>,
    spectrum: Chunk,
    chirp: Chunk,
}

struct Step {
    stage: Stage,
    kernel: Kernel,
    roots: Chunk,
}

impl Transform {
    /// A forward transform of any size. `ends` defines what `stage.cl` asks of its user.
    pub fn forward(device: &Device, size: usize, ends: &Source) -> Result<Self> {
        Self::planned(device, size, ends, plan::stages)
    }

    /// The same by another of the plans.
    pub fn planned(device: &Device, size: usize, ends: &Source, plan: Planner) -> Result<Self> {
        let mut long_way = None;
        device.fit_within(device.tuning[Knob::FftGroup], |limits| {
            if let Some(stages) = plan(size, limits, &device.tuning) {
                return Self::new(device, limits, &stages, ends, None, &[]);
            }
            let Bluestein { chirp, spectrum } =
                long_way.get_or_insert_with(|| Bluestein::new(size));
            Self::chirped(device, limits, spectrum, ends, chirp)
        })
    }

    /// Transforms, multiplies by `spectrum` and transforms back, at a size with no prime factor above 31.
    pub fn convolution(
        device: &Device,
        limits: Limits,
        spectrum: &[Complex32],
        ends: &Source,
    ) -> Result<Self> {
        Self::chirped(device, limits, spectrum, ends, &[])
    }

    fn chirped(
        device: &Device,
        limits: Limits,
        spectrum: &[Complex32],
        ends: &Source,
        chirp: &[Complex32],
    ) -> Result<Self> {
        let size = spectrum.len();
        let stages = plan::stages(size, limits, &device.tuning)
            .ok_or_else(|| Error::invalid(format!("no FFT plan has size {size}")))?;
        Self::new(device, limits, &stages, ends, Some(spectrum), chirp)
    }

    fn new(
        device: &Device,
        limits: Limits,
        stages: &[Stage],
        ends: &Source,
        spectrum: Option<&[Complex32]>,
        chirp: &[Complex32],
    ) -> Result<Self> {
        let size = stages.last().map_or(1, |stage| stage.done * stage.length);
        let mut chain: Vec<_> = stages.iter().map(|stage| (stage, Then::Store)).collect();
        match (spectrum, stages.len()) {
            (None, _) => {}
            (Some(_), 1) => chain[0].1 = Then::FilterAndReturn,
            (Some(_), count) => {
                chain.extend_from_within(..);
                chain[count - 1].1 = Then::Filter;
            }
        }
        let step = |(index, &(stage, then)): (usize, &(&Stage, Then))| {
            let passes = Passes::new(stage, size, then);
            let source = (passes.source(ends.clone(), limits))
                .define("SIZE", size)
                .define("CHIRP", chirp.len())
                .flag("FROM_ENDS", index == 0)
                .flag("TO_ENDS", index + 1 == chain.len())
                .flag("FEW_REGISTERS", device.tuning[Knob::FftPoints] <= plan::POINTS)
                .flag("CONVOLVES", spectrum.is_some());
            let kernel = device.kernel(&source, stage.threads * stage.columns)?;
            Ok(Step { stage: stage.clone(), kernel, roots: device.table(&passes.roots)? })
        };
        let steps = chain.iter().enumerate().map(step).collect::<Result<_>>()?;
        Ok(Self {
            device: device.clone(),
            size,
            steps,
            spectrum: device.table(spectrum.unwrap_or_default())?,
            chirp: device.table(chirp)?,
        })
    }

    /// The work items that load one frame.
    pub fn loaders(&self) -> usize {
        self.size / self.steps[0].stage.length * self.steps[0].stage.threads
    }

    /// Transforms `frames` frames. `ends` are the arguments for `END_PARAMETERS`, and the ends take
    /// `end_steps` for each point.
    pub fn run(&mut self, frames: usize, end_steps: usize, ends: &[Arg<'_>]) -> Result<()> {
        self.run_sums(frames, 1, end_steps, ends)
    }

    /// The same for ends that define `SUMS`, which is `terms`.
    pub fn run_sums(
        &mut self,
        frames: usize,
        terms: usize,
        end_steps: usize,
        ends: &[Arg<'_>],
    ) -> Result<()> {
        let (frame_bytes, last) =
            (terms * self.size * size_of::<Complex32>(), self.steps.len() - 1);
        let at_once =
            if last == 0 { frames } else { self.device.launch_bytes() / frame_bytes }.max(1);
        for first in (0..frames).step_by(at_once) {
            let frames = at_once.min(frames - first);
            // The first stage reads no scratch, and the last writes none.
            let mut source = self.spectrum.clone();
            for (index, Step { stage, kernel, roots }) in self.steps.iter_mut().enumerate() {
                let mut scratch =
                    self.device.lease(if index == last { 0 } else { frames * frame_bytes })?;
                let target = scratch.whole();
                let buffers = [
                    Arg::Input(&source),
                    Arg::Output(&target),
                    Arg::Input(roots),
                    Arg::Input(&self.spectrum),
                    Arg::Input(&self.chirp),
                ];
                // The last stage takes a frame's terms in turn, and the others side by side.
                let (abreast, in_turn) = if index == last { (1, terms) } else { (terms, 1) };
                let columns = abreast * frames * (self.size / stage.length);
                let steps = in_turn * stage.length * (STEPS_FOR_A_POINT + end_steps);
                let counts = [first, frames].map(|count| Arg::Count(abreast * count));
                let args = [&buffers[..], &counts, ends].concat();
                kernel.launch_teams(columns, stage.threads, steps, &args)?;
                source = scratch.freeze();
            }
        }
        Ok(())
    }
}
