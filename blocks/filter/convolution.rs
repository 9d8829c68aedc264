//! The decimating convolution that the FIR blocks share, and the choice of its form.

use std::any::Any;
use std::sync::Arc;

use num_complex::Complex64;

use super::polyphase::Polyphase;
use super::{direct_native, direct_opencl, overlap_save_native, overlap_save_opencl};
use crate::device::{Chunk, Device, Source, Target};
use crate::modulation::oscillator::{self, Rotation, phasor};
use crate::spec::Recipe;
use crate::spec::field::{self, Field};
use crate::stream::{Action, Processor, Rate, Shape, Span};
use crate::{Item, Result, SampleType};

pub(super) const MAX_TAPS: usize = 1 << 20;
pub(super) const MAX_DECIMATION: usize = 1 << 24;
/// The multiply-adds for each input sample at which overlap-save costs as much as the direct form.
const BREAK_EVEN_NATIVE: usize = 80;
const BREAK_EVEN_OPENCL: usize = 160;

pub(super) fn decimation() -> Field<usize> {
    field::count(1, MAX_DECIMATION).doc("D, the inputs for each output.").or(1)
}

pub(super) fn taps() -> Field<Vec<Complex64>> {
    field::numbers(1, MAX_TAPS).doc("h, the impulse response.").real_with("taps_type").settable()
}

/// Without taps, the block designs its own.
pub(super) fn optional_taps() -> Field<Vec<Complex64>> {
    field::numbers(0, MAX_TAPS).real_with("taps_type").or_none().settable()
}

pub(super) fn taps_type() -> Field<&'static str> {
    let doc = "The type of the taps. `auto` looks at them.";
    field::choice(&["auto", "real", "complex"]).doc(doc).or("auto")
}

/// y[m] = Σ h[k] · x[mD − k], after x is mixed down by `mixer`, if there is one.
#[derive(Clone)]
pub(super) struct Convolution {
    taps: Arc<[Complex64]>,
    pub decimation: usize,
    pub input: SampleType,
    pub output: SampleType,
    /// The frequency that moves to 0 Hz, and the sample rate.
    mixer: Option<(f64, f64)>,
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
    /// A filter with no decimation, whose output is complex if its input or any tap is.
    pub fn of(taps: Vec<Complex64>, input: SampleType) -> Self {
        let complex = taps.iter().any(|tap| tap.im != 0.0);
        let output = if complex { SampleType::Complex } else { input };
        Self { taps: taps.into(), decimation: 1, input, output, mixer: None }
    }

    /// From the parameters `taps`, `taps_type` and `type`.
    pub fn new(taps: &[Complex64], taps_type: &str, input: SampleType) -> Self {
        let filter = Self::of(taps.into(), input);
        if taps_type == "complex" { filter.complex() } else { filter }
    }

    /// With a complex output, whatever the taps.
    pub fn complex(self) -> Self {
        Self { output: SampleType::Complex, ..self }
    }

    pub fn with_taps(self, taps: Vec<Complex64>) -> Self {
        Self { taps: taps.into(), ..self }
    }

    pub fn decimating(self, decimation: usize) -> Self {
        Self { decimation, ..self }
    }

    pub fn mixing(self, frequency: f64, sample_rate: f64) -> Self {
        Self { mixer: Some((frequency, sample_rate)), ..self.complex() }
    }

    /// How far the mixer turns in so many samples.
    fn turn(&self, samples: f64) -> u64 {
        self.mixer.map_or(0, |(frequency, sample_rate)| {
            oscillator::step(frequency * samples, sample_rate)
        })
    }

    /// The phase that moving the taps up adds at the filter's centre.
    fn centre_phase(&self) -> u64 {
        self.turn((self.length() - 1) as f64 / 2.0)
    }

    /// The filter for each sample of a vector alone.
    pub fn for_vectors(self, vlen: usize) -> Arc<dyn Recipe> {
        match (vlen, Rate::leading(1, self.decimation)) {
            (1, _) => Arc::new(self),
            (_, rate) => Arc::new(Polyphase::new(self, vlen, 1, rate)),
        }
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
        let step = self.turn(1.0);
        self.taps.iter().zip(0..).map(|(tap, k)| tap * phasor(step.wrapping_mul(k))).collect()
    }

    /// The same, starting with the one for the oldest sample.
    pub fn reversed_taps(&self) -> Vec<Complex64> {
        self.taps().into_iter().rev().collect()
    }

    /// With real taps and complex samples, mixing the input instead halves the multiply-adds. This
    /// gives the filter without its mixer, and the mixer's step for each input.
    pub fn premixed(&self) -> Option<(Self, u64)> {
        let plain = Self { mixer: None, ..self.clone() };
        (self.mixes() && self.input.is_complex() && !plain.has_complex_taps())
            .then(|| (plain, self.turn(1.0)))
    }

    pub fn has_complex_taps(&self) -> bool {
        self.mixes() || self.taps.iter().any(|tap| tap.im != 0.0)
    }

    /// Taps as a kernel reads them.
    pub fn table(&self, device: &Device, taps: &[Complex64]) -> Result<Chunk> {
        let floats = if self.has_complex_taps() { 2 } else { 1 };
        let parts =
            taps.iter().flat_map(|tap| [tap.re as f32, tap.im as f32].into_iter().take(floats));
        device.table(&parts.collect::<Vec<_>>())
    }

    /// What the kernels of all forms start with.
    pub fn source(&self) -> Source {
        Source::default()
            .define("DECIMATION", format!("{}u", self.decimation))
            .flag("COMPLEX_INPUT", self.input.is_complex())
            .flag("COMPLEX_TAPS", self.has_complex_taps())
            .flag("COMPLEX_OUTPUT", self.output.is_complex())
            .flag("MIXES", self.mixes())
            .code(oscillator::SOURCE)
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

impl Recipe for Convolution {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(self.input, 1), Item::new(self.output, 1))
            .at(Rate::leading(1, self.decimation))
            .with_tunable_history(self.length() - 1)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let step = self.turn(1.0).wrapping_mul(self.decimation as u64).wrapping_neg();
        Ok(Action::Process(Box::new(Filter {
            form: self.form(device)?,
            block: self.clone(),
            next: Rotation { phase: self.centre_phase().wrapping_neg(), step },
        })))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let step = self.turn(1.0);
        let x: Vec<_> = inputs[0]
            .iter()
            .zip(0..)
            .map(|(x, n)| x * phasor(step.wrapping_mul(n).wrapping_add(self.centre_phase())).conj())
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

impl Processor for Filter {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        if span.outputs == 0 {
            return Ok(());
        }
        let (decimation, size) = (self.block.decimation, self.block.input.bytes());
        let x = inputs[0].slice(
            span.lead as usize * size,
            ((span.outputs - 1) * decimation + self.block.length()) * size,
        );
        self.form.filter(&x, &mut outputs[0], span.outputs, self.next)?;
        self.next = self.next.after(span.outputs as u64);
        Ok(())
    }

    fn skip(&mut self, outputs: u64) {
        self.next = self.next.after(outputs);
    }

    /// A retuned mixer keeps its phase at the filter's centre, so a signal's phase doesn't jump.
    fn succeed(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_ref::<Self>() {
            self.next.phase = previous
                .next
                .phase
                .wrapping_add(previous.block.centre_phase())
                .wrapping_sub(self.block.centre_phase());
        }
    }
}
