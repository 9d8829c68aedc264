//! Phase as a 64-bit fraction of a turn, which wraps exactly and so never drifts.

use std::f64::consts::TAU;

use clradio_device::Arg;
use clradio_device::native::simd::vectorized;
use clradio_runtime::item::narrow;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

const TURN: f64 = 18_446_744_073_709_551_616.0;

/// The phase per sample of a frequency.
pub(crate) fn step(frequency: f64, sample_rate: f64) -> u64 {
    let frequency = frequency % sample_rate;
    let turns = frequency / sample_rate;
    // The quotient has 53 bits. Its remainder gives the other 11.
    let rest = turns.mul_add(-sample_rate, frequency) / sample_rate;
    ((turns * TURN) as i128 + (rest * TURN).round() as i128) as u64
}

pub(crate) fn from_radians(angle: f64) -> u64 {
    step(angle, TAU)
}

/// From −π to π.
pub(crate) fn radians(phase: u64) -> f64 {
    TAU * phase as i64 as f64 / TURN
}

/// The OpenCL function `phasor`.
pub(crate) const SOURCE: &str = include_str!("oscillator.cl");

/// exp(j · phase)
pub(crate) fn phasor(phase: u64) -> Complex64 {
    Complex64::cis(radians(phase))
}

/// The phase of one sample, and the step to the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rotation {
    pub phase: u64,
    pub step: u64,
    /// The samples since the stream's start.
    position: u64,
}

impl Rotation {
    /// For the first sample of a stream.
    pub fn new(phase: u64, step: u64) -> Self {
        Self { phase, step, position: 0 }
    }

    pub fn position(self) -> u64 {
        self.position
    }

    pub fn after(self, samples: u64) -> Self {
        let phase = self.phase.wrapping_add(self.step.wrapping_mul(samples));
        Self { phase, position: self.position.wrapping_add(samples), ..self }
    }

    /// As a kernel's `ulong phase, ulong step`.
    pub fn args(self) -> [Arg<'static>; 2] {
        [Arg::Long(self.phase), Arg::Long(self.step)]
    }

    /// Multiplies each item of `vlen` samples by its phasor. For single samples that is an exact one
    /// for each run, times one from a table. The runs lie at fixed places in the stream, so that no
    /// cut changes the rounding.
    pub fn apply(self, samples: &mut [Complex32], vlen: usize) {
        const RUN: usize = 64;
        if vlen > 1 {
            for (item, n) in samples.chunks_mut(vlen).zip(0..) {
                let turn = narrow(phasor(self.after(n).phase));
                item.iter_mut().for_each(|sample| *sample *= turn);
            }
            return;
        }
        let (mut table, begun) = ([Complex32::ZERO; RUN], (self.position % RUN as u64) as usize);
        for n in (begun..begun + samples.len().min(RUN)).map(|n| n % RUN) {
            table[n] = narrow(phasor(self.step.wrapping_mul(n as u64)));
        }
        let first = self.after((begun as u64).wrapping_neg());
        let (head, rest) = samples.split_at_mut((RUN - begun).min(samples.len()));
        vectorized!(simd => turn(simd, head, &table[begun..], narrow(phasor(first.phase))));
        for (run, index) in rest.chunks_mut(RUN).zip(1..) {
            vectorized!(simd => turn(simd, run, &table, narrow(phasor(first.after(index * RUN as u64).phase))));
        }
    }
}

#[simd]
fn turn<S: Simd>(_: S, samples: &mut [Complex32], table: &[Complex32], start: Complex32) {
    samples.iter_mut().zip(table).for_each(|(sample, entry)| *sample *= start * entry);
}

/// A warning about a frequency outside the band.
pub(crate) fn warning(name: &str, frequency: f64, sample_rate: f64) -> Option<String> {
    (frequency.abs() > sample_rate.abs() / 2.0).then(|| {
        let alias = frequency - (frequency / sample_rate).round() * sample_rate;
        format!(
            "{name} {frequency} is beyond half of sample_rate {sample_rate}, and acts as {alias}"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phase_is_right_after_a_trillion_samples() {
        for frequency in [10e6, -10e6, 35e6] {
            let rotation = Rotation::new(0, step(frequency, 25e6));
            for samples in [4_000_000_000, 5_000_000_000_u64, 1_000_000_000_000_u64] {
                assert!((phasor(rotation.after(samples).phase) - 1.0).norm() < 1e-6);
            }
        }
    }
}
