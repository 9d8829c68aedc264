//! The decimating convolution that the FIR blocks share, and the choice of its form.

use std::any::Any;
use std::sync::Arc;

use num_complex::Complex64;

use super::oscillator::{Rotation, phasor};
use super::{direct_native, direct_opencl, overlap_save_native, overlap_save_opencl};
use crate::block::{Design, Param, Params};
use crate::device::{Chunk, Device, Source, Target};
use crate::stream::{Action, Processor, Rate, Shape, Span};
use crate::{Item, Result, SampleType};

const MAX_TAPS: usize = 1 << 20;
const MAX_DECIMATION: usize = 1 << 24;
/// A filter keeps at least this much history, so that longer taps meet real samples, not zeros.
const RECALL: usize = 4096;
/// The multiply-adds for each input sample at which overlap-save costs as much as the direct form.
const BREAK_EVEN_NATIVE: usize = 80;
const BREAK_EVEN_OPENCL: usize = 160;

/// The parameters that every FIR block has.
pub(super) fn params() -> Vec<Param> {
    vec![
        Param::numbers("taps", 1, MAX_TAPS, "h, the impulse response.").settable(),
        Param::count("decimation", 1, MAX_DECIMATION, "D, the inputs for each output.").or(1),
        Param::sample_type(),
        Param::choice(
            "taps_type",
            &["auto", "real", "complex"],
            "The type of the taps. `auto` looks at them.",
        )
        .or("auto"),
    ]
}

/// y[m] = Σ h[k] · x[mD − k], after x is mixed down by `mixer`, if there is one.
#[derive(Clone)]
pub(super) struct Convolution {
    taps: Arc<[Complex64]>,
    pub decimation: usize,
    pub input: SampleType,
    pub output: SampleType,
    /// The phase per input sample of the frequency that moves to 0 Hz.
    mixer: Option<u64>,
}

/// One way to compute a convolution.
pub(super) trait Form: Send {
    /// Fills `y` with `count` outputs, each turned by `rotation` if there is a mixer. `x` runs from
    /// the oldest sample of the first output to the newest of the last.
    fn filter(
        &mut self,
        x: &Chunk,
        y: &mut Target<'_>,
        count: usize,
        rotation: Rotation,
    ) -> Result<()>;
}

impl Convolution {
    pub fn new(params: &Params, mixer: Option<u64>) -> Result<Self> {
        let (taps, input) = (params.list_of_type("taps", "taps_type")?, params.sample_type());
        let complex = mixer.is_some()
            || params.choice("taps_type") == "complex"
            || taps.iter().any(|tap| tap.im != 0.0);
        let output = if complex { SampleType::Complex } else { input };
        Ok(Self { taps: taps.into(), decimation: params.count("decimation"), input, output, mixer })
    }

    pub fn length(&self) -> usize {
        self.taps.len()
    }

    pub fn mixes(&self) -> bool {
        self.mixer.is_some()
    }

    /// The taps to apply to the raw input. Moving them up to the mixer's frequency leaves only the
    /// outputs to be mixed down.
    pub fn taps(&self) -> Vec<Complex64> {
        let step = self.mixer.unwrap_or(0);
        self.taps.iter().zip(0..).map(|(tap, k)| tap * phasor(step.wrapping_mul(k))).collect()
    }

    pub fn has_complex_taps(&self) -> bool {
        self.mixes() || self.taps.iter().any(|tap| tap.im != 0.0)
    }

    /// What the kernels of both forms start with.
    pub fn source(&self) -> Source {
        Source::default()
            .define("DECIMATION", format!("{}u", self.decimation))
            .flag("COMPLEX_INPUT", self.input.is_complex())
            .flag("COMPLEX_TAPS", self.has_complex_taps())
            .flag("COMPLEX_OUTPUT", self.output.is_complex())
            .flag("MIXES", self.mixes())
            .code(include_str!("convolution.cl"))
    }

    fn form(&self, device: &Device) -> Result<Box<dyn Form>> {
        let per_tap = self.input.floats() * if self.has_complex_taps() { 2 } else { 1 };
        let cost = self.length().div_ceil(self.decimation) * per_tap;
        Ok(match device.limits() {
            None if cost <= BREAK_EVEN_NATIVE => Box::new(direct_native::Direct::new(self)),
            None => Box::new(overlap_save_native::OverlapSave::new(self)),
            Some(limits) if cost <= BREAK_EVEN_OPENCL => {
                Box::new(direct_opencl::Direct::new(self, device, limits)?)
            }
            Some(limits) => Box::new(overlap_save_opencl::OverlapSave::new(self, device, limits)?),
        })
    }

    /// The inputs by which overlap-save advances with transforms of `size`: a whole number of outputs.
    pub fn hop(&self, size: usize) -> usize {
        (size + 1 - self.length()) / self.decimation * self.decimation
    }
}

impl Design for Convolution {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(self.input, 1), Item::new(self.output, 1))
            .at(Rate::leading(1, self.decimation))
            .with_history(self.length() - 1, RECALL)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let step = self.mixer.unwrap_or(0).wrapping_mul(self.decimation as u64).wrapping_neg();
        Ok(Action::Process(Box::new(Filter {
            form: self.form(device)?,
            block: self.clone(),
            next: Rotation { phase: 0, step },
        })))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let step = self.mixer.unwrap_or(0);
        let x: Vec<_> = inputs[0]
            .iter()
            .zip(0..)
            .map(|(x, n)| x * phasor(step.wrapping_mul(n)).conj())
            .collect();
        let output =
            |n: usize| self.taps.iter().zip(x[..=n].iter().rev()).map(|(tap, x)| tap * x).sum();
        vec![(0..x.len()).step_by(self.decimation).map(output).collect()]
    }
}

struct Filter {
    block: Convolution,
    form: Box<dyn Form>,
    /// For the next output.
    next: Rotation,
}

impl Filter {
    /// The phase that moving the taps up adds at the filter's centre.
    fn centre_phase(&self) -> u64 {
        let step = self.block.mixer.unwrap_or(0) as i64;
        (i128::from(step) * (self.block.length() as i128 - 1) / 2) as u64
    }
}

impl Processor for Filter {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        if span.outputs == 0 {
            return Ok(());
        }
        let (decimation, size) = (self.block.decimation, self.block.input.bytes());
        let skipped = (span.first_output * decimation as u64 - span.first_input) as usize;
        let x = inputs[0]
            .slice(skipped * size, ((span.outputs - 1) * decimation + self.block.length()) * size);
        self.form.filter(&x, &mut outputs[0], span.outputs, self.next)?;
        self.next = self.next.after(span.outputs as u64);
        Ok(())
    }

    /// A retuned mixer keeps its phase at the filter's centre, so a signal's phase doesn't jump.
    fn succeed(&mut self, previous: &mut dyn Any) {
        if let Some(previous) = previous.downcast_ref::<Self>() {
            self.next.phase = previous
                .next
                .phase
                .wrapping_add(previous.centre_phase())
                .wrapping_sub(self.centre_phase());
        }
    }
}
