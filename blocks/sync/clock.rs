//! What the loops that follow a symbol clock share.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use fastrand::Rng;
use num_complex::Complex64;

use super::carrier;
use crate::feedback::{Ports, Real};
use crate::filter::design::sinc;
use crate::spec::field::{self, Field};
use crate::stream::{Rate, Shape};
use crate::{Item, SampleType};

pub(crate) const LONGEST_SYMBOL: f64 = 1e5;
/// The inputs from one output to the next are never fewer.
pub(crate) const SHORTEST_STEP: f64 = 1.0 / 64.0;

pub(super) fn samples_per_symbol() -> Field<f64> {
    field::between(1.0, LONGEST_SYMBOL).doc("The input's samples for each symbol, as expected.")
}

pub(super) fn outputs_per_symbol() -> Field<usize> {
    field::count(1, 32).doc("The outputs for each symbol.").or(1)
}

/// When a loop takes its next step: whole inputs on, and then a fraction.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The most outputs for an input.
    most: usize,
}

impl Pace {
    /// For steps of at least so many inputs.
    pub fn new(shortest: f64) -> Self {
        Self { most: (shortest.max(SHORTEST_STEP).recip().ceil() as usize).next_power_of_two() }
    }

    pub fn shortest(self) -> f64 {
        (self.most as f64).recip()
    }

    /// With real outputs after the first, and with so much history.
    pub fn shape(self, kind: SampleType, outputs: usize, history: usize) -> Shape {
        let shape = carrier::shape(Item::new(kind, 1), outputs).at(Rate::leading(self.most, 1));
        (0..outputs).fold(shape.with_history(history, history), Shape::at_most)
    }

    /// Moves on by a step, and returns the new fraction.
    #[inline(always)]
    pub fn advance<R: Real>(self, fraction: R, step: R, ports: &mut impl Ports<R>) -> R {
        let time = fraction + step.at_least(self.shortest()).at_most(4.0 * LONGEST_SYMBOL);
        ports.advance(time.floor());
        time - time.floor()
    }
}

/// The [`Shape::tag_lag`] that puts each tag on the output nearest to its item's time, for outputs that
/// are `delay` inputs behind and `step` apart.
pub(super) fn tag_lag(delay: f64, step: f64) -> f64 {
    (delay - step / 2.0 - 0.5).round().max(0.0)
}

/// Turns noise into QPSK with raised-cosine pulses and a little of that noise, on a clock that is a
/// little fast. Its real part is BPSK.
pub(super) fn symbols(noise: &mut [Complex64], samples_per_symbol: f64, rng: &mut Rng) {
    let period = samples_per_symbol * 0.9991;
    let mut part = || if rng.bool() { FRAC_1_SQRT_2 } else { -FRAC_1_SQRT_2 };
    let count = (noise.len() as f64 / period) as usize + 10;
    let symbols: Vec<_> = (0..count).map(|_| Complex64::new(part(), part())).collect();
    let pulse = |t: f64| sinc(t) * PI / 4.0 * (sinc(t / 2.0 - 0.5) + sinc(t / 2.0 + 0.5));
    for (x, n) in noise.iter_mut().zip(0..) {
        let time = (f64::from(n) + 0.3) / period + 4.0;
        let near = time as usize - 3..time as usize + 5;
        *x = near.map(|k| symbols[k] * pulse(time - k as f64)).sum::<Complex64>() + 0.05 * *x;
    }
}

/// Turns rows of outputs into a list for each.
pub(super) fn columns(rows: &[[Complex64; 4]]) -> Vec<Vec<Complex64>> {
    (0..4).map(|port| rows.iter().map(|row| row[port]).collect()).collect()
}
