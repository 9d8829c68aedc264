//! A batched transform, or a convolution by two of them, as a chain of kernels.

use num_complex::Complex32;

use super::bluestein::Bluestein;
use super::plan::{self, Stage};
use super::{butterfly, root};
use crate::device::{Arg, Chunk, Device, Kernel, Knob, Limits, Source};
use crate::item::narrow;
use crate::{Error, Result};

/// Entries in the fine table of roots.
const FINE: usize = 1024;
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

/// What a kernel does after its stage's passes.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Store,
    Filter,
    /// The whole convolution in one kernel.
    FilterAndReturn,
}

impl Transform {
    /// A forward transform of any size. `ends` defines what `stage.cl` asks of its user.
    pub fn forward(device: &Device, size: usize, ends: &Source) -> Result<Self> {
        let mut long_way = None;
        device.fit_within(device.tuning[Knob::FftGroup], |limits| {
            if plan::stages(size, limits, &device.tuning).is_some() {
                return Self::new(device, limits, size, ends, None, &[]);
            }
            let Bluestein { chirp, spectrum } =
                long_way.get_or_insert_with(|| Bluestein::new(size));
            Self::new(device, limits, spectrum.len(), ends, Some(spectrum), chirp)
        })
    }

    /// Transforms, multiplies by `spectrum` and transforms back, at a size with no prime factor above 31.
    pub fn convolution(
        device: &Device,
        limits: Limits,
        spectrum: &[Complex32],
        ends: &Source,
    ) -> Result<Self> {
        Self::new(device, limits, spectrum.len(), ends, Some(spectrum), &[])
    }

    fn new(
        device: &Device,
        limits: Limits,
        size: usize,
        ends: &Source,
        spectrum: Option<&[Complex32]>,
        chirp: &[Complex32],
    ) -> Result<Self> {
        let stages = plan::stages(size, limits, &device.tuning)
            .ok_or_else(|| Error::invalid(format!("no FFT plan has size {size}")))?;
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
            let source = stage_source(ends.clone(), stage, then)
                .define("SIZE", size)
                .define("CHIRP", chirp.len())
                .flag("FROM_ENDS", index == 0)
                .flag("TO_ENDS", index + 1 == chain.len())
                .flag("CONVOLVES", spectrum.is_some());
            let kernel = device.kernel(&source, stage.threads * stage.columns)?;
            Ok(Step { stage: stage.clone(), kernel, roots: device.table(&roots(stage))? })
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

    /// Transforms `frames` frames. `ends` are the arguments for `END_PARAMETERS`, and the ends take
    /// `end_steps` for each point.
    pub fn run(&mut self, frames: usize, end_steps: usize, ends: &[Arg<'_>]) -> Result<()> {
        let (frame_bytes, last) = (self.size * size_of::<Complex32>(), self.steps.len() - 1);
        let at_once = (self.device.launch_bytes() / frame_bytes).max(1);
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
                let columns = frames * (self.size / stage.length);
                let steps = stage.length * (STEPS_FOR_A_POINT + end_steps);
                let args = [&buffers, &[Arg::Count(first), Arg::Count(frames)][..], ends].concat();
                kernel.launch_teams(columns, stage.threads, steps, &args)?;
                source = scratch.freeze();
            }
        }
        Ok(())
    }
}

fn roots(stage: &Stage) -> Vec<Complex32> {
    let mut roots: Vec<_> = (0..stage.length).map(|k| root(k, stage.length)).collect();
    if stage.done > 1 {
        let span = stage.done * stage.length;
        roots.extend((0..FINE).chain((0..span).step_by(FINE)).map(|k| root(k, span)));
    }
    roots.into_iter().map(narrow).collect()
}

fn stage_source(mut source: Source, stage: &Stage, then: Then) -> Source {
    let mut distinct = stage.radices.clone();
    distinct.dedup();
    for radix in distinct {
        source = source.code(&butterfly::source(radix));
    }
    let registers =
        stage.radices.iter().map(|radix| (stage.length / radix).div_ceil(stage.threads) * radix);
    source
        .code(include_str!("stage.cl"))
        .define("LENGTH", stage.length)
        .define("DONE", stage.done)
        .define("THREADS", stage.threads)
        .define("COLUMNS", stage.columns)
        .define("FINE", FINE)
        .define("REGISTERS", registers.max().unwrap_or(1))
        .flag("SPLIT", stage.split)
        .flag("EXCHANGES", stage.radices.len() > 1)
        .define("PASSES", program(stage, then))
}

/// The stage, in the macros of `stage.cl`.
fn program(stage: &Stage, then: Then) -> String {
    let mut radices = stage.radices.clone();
    // The first stage writes each column in one run, so its items regroup by rank to store.
    let mut text = format!(
        "LOAD({}) {}",
        radices[0],
        passes(&radices, stage.split, stage.done == 1 && !stage.split)
    );
    radices.reverse();
    if then != Then::Store {
        text += &format!("FILTER({}) ", radices[0]);
    }
    if then == Then::FilterAndReturn {
        // With the radices reversed, each item already holds the inputs of its first butterflies.
        text += &format!("SYNC {}", passes(&radices, stage.split, false));
        radices.reverse();
    }
    text + &format!("STORE({})", radices[0])
}

fn passes(radices: &[usize], split: bool, end_by_rank: bool) -> String {
    let (mut text, mut done) = (String::new(), 1);
    for (index, radix) in radices.iter().enumerate() {
        text += &format!("TRANSFORM({radix}, {done}) ");
        if let Some(next) = radices.get(index + 1) {
            let wait = if index > 0 { "SYNC " } else { "" };
            let regroup = if end_by_rank && index + 2 == radices.len() {
                "TAKE_PLACE(STORE_BY_COLUMN) "
            } else {
                ""
            };
            let exchange =
                |part| format!("PUT({radix}, {done}, {part}) SYNC {regroup}GET({next}, {part}) ");
            text += wait;
            text += &if split { exchange("x") + "SYNC " + &exchange("y") } else { exchange("xy") };
        }
        done *= radix;
    }
    text
}
