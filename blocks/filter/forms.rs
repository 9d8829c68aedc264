//! Runs a convolution, in the form that costs least.

use std::any::Any;
use std::sync::Arc;

use clradio_device::{Chunk, Device, Knob, Target};
use clradio_runtime::item::{channels, interleaved};
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Processor, Rate, Shape, SharedWork, Span};
use num_complex::Complex64;

use super::convolution::{Convolution, Form};
use super::polyphase::Polyphase;
use super::{direct, overlap_save, tuners};
use crate::modulation::oscillator::{Rotation, phasor};
use crate::{Item, Result};

/// See [`Knob::BreakEven`].
const BREAK_EVEN_NATIVE: usize = 80;
/// From so many taps on, the native engine's frames leave the nearest cache, and cost so much more.
const LONG_FRAMES: (usize, f64) = (1024, 1.5);
/// On vectors, overlap-save reads each channel's samples far apart, which costs about so much more.
const STRIDE_PENALTY: f64 = 2.0;

/// Up to so many inputs, the direct form costs about as much as one frame of overlap-save.
const SHORT_RUN: usize = 256;

pub(super) fn break_even(device: &Device) -> f64 {
    (if device.is_native() { BREAK_EVEN_NATIVE } else { device.tuning[Knob::BreakEven] }) as f64
}

impl Convolution {
    /// The filter for each sample of a vector alone.
    pub fn for_vectors(self, vlen: usize) -> Arc<dyn Recipe> {
        match (vlen, Rate::leading(1, self.decimation)) {
            (1, _) => Arc::new(self),
            (_, rate) => Arc::new(OnVectors(Polyphase::new(self, vlen, 1, rate))),
        }
    }

    /// The cost of the direct form, over that of overlap-save on long batches.
    pub(super) fn gain_by_fft(&self, device: &Device) -> f64 {
        self.direct_work() as f64 / break_even(device)
    }

    /// Its multiply-adds for each input sample.
    fn direct_work(&self) -> usize {
        let per_tap = self.input.floats() * if self.has_complex_taps() { 2 } else { 1 };
        self.length().div_ceil(self.decimation) * per_tap
    }

    fn in_form(&self, form: Box<dyn Form>, vlen: usize, device: &Device) -> Action {
        let direct = self.gain_by_fft(device) / if self.premixed().is_some() { 2.0 } else { 1.0 };
        let cost = self.decimation as f64 * break_even(device) * direct.min(1.0);
        Action::process(Filter { block: self.clone(), cost, vlen, form, next: self.rotation() })
    }
}

/// A bank of one phase is the direct form on vectors.
struct OnVectors(Polyphase);

impl Recipe for OnVectors {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let Polyphase { filter, vlen, .. } = &self.0;
        // A batch of long vectors may fill only a small part of a frame.
        let items = (device.batch_bytes() / (vlen * filter.input.bytes())).max(1);
        let filled = (items as f64 / (2 * filter.length()) as f64).min(1.0);
        // The bank has no mixer.
        if filled * filter.gain_by_fft(device) <= STRIDE_PENALTY && !filter.mixes() {
            return self.0.action(device);
        }
        Ok(filter.in_form(overlap_save::form(filter, *vlen, device)?, *vlen, device))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let Polyphase { filter, vlen, .. } = &self.0;
        vec![interleaved(
            channels(&inputs[0], *vlen).flat_map(|x| filter.reference(&[x])).collect(),
        )]
    }
}

impl Recipe for Convolution {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(self.input, 1), Item::new(self.output, 1))
            .at(Rate::leading(1, self.decimation))
            .with_tunable_history(self.length() - 1)
            .with_filter_delay(self.length(), 1)
            .with_work(self.direct_work().min(BREAK_EVEN_NATIVE) as f64)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let is_long = device.is_native() && self.length() >= LONG_FRAMES.0;
        let form = match self.gain_by_fft(device) {
            gain if gain <= if is_long { LONG_FRAMES.1 } else { 1.0 } => {
                direct::form(self, device)?
            }
            ..=4.0 if device.is_native() => Box::new(ByLength {
                decimation: self.decimation,
                forms: [direct::form(self, device)?, overlap_save::form(self, 1, device)?],
            }),
            _ => overlap_save::form(self, 1, device)?,
        };
        Ok(self.in_form(form, 1, device))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let step = self.turn(1.0);
        let x: Vec<_> = inputs[0]
            .iter()
            .zip(0..)
            .map(|(x, n)| x * phasor(step.wrapping_mul(n).wrapping_add(self.centre_phase())).conj())
            .collect();
        let output =
            |n: usize| self.given.iter().zip(x[..=n].iter().rev()).map(|(tap, x)| tap * x).sum();
        vec![(0..x.len()).step_by(self.decimation).map(output).collect()]
    }
}

/// A filter just past the crossover takes the direct form for a run that fills no frame. That costs
/// about as much there, and is exact on small integers, as GNU Radio's own tests expect.
struct ByLength {
    decimation: usize,
    /// The direct form, and overlap-save.
    forms: [Box<dyn Form>; 2],
}

impl Form for ByLength {
    fn frame_items(&self) -> usize {
        self.forms[1].frame_items()
    }

    fn filter(
        &mut self,
        before_and_x: [&Chunk; 2],
        y: &mut Target<'_>,
        count: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let inputs = count * self.decimation;
        let by_fft = inputs > SHORT_RUN || inputs == self.frame_items();
        self.forms[usize::from(by_fft)].filter(before_and_x, y, count, rotation)
    }
}

pub(super) struct Filter {
    pub block: Convolution,
    /// The multiply-adds for an output, which a bank would save.
    pub cost: f64,
    vlen: usize,
    form: Box<dyn Form>,
    /// For the next output.
    pub next: Rotation,
}

impl Processor for Filter {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        if span.outputs == 0 {
            return Ok(());
        }
        let size = self.vlen * self.block.input.bytes();
        let [before, x] = self.block.window(span, inputs, size, self.form.frame_items() > 1);
        self.form.filter([&before, &x], &mut outputs[0], span.outputs, self.next)?;
        self.next = self.next.after(span.outputs as u64);
        Ok(())
    }

    fn reads_across_seams(&self) -> bool {
        self.form.reads_across_seams()
    }

    fn frame_items(&self) -> usize {
        self.form.frame_items()
    }

    fn rewind(&mut self) -> bool {
        self.next = self.block.rotation();
        true
    }

    fn skip(&mut self, outputs: u64) {
        self.next = self.next.after(outputs);
    }

    fn shared_work(&self, device: &Device, staggered: bool) -> Option<Box<dyn SharedWork>> {
        tuners::shared_work(&self.block, device, staggered).filter(|_| self.vlen == 1)
    }

    fn take_over(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_ref::<Self>() {
            self.next.phase = self.block.phase_after(&previous.block, previous.next.phase);
        }
    }
}
