//! Runs of phasors with a constant step, on the native engine.

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_runtime::item::narrow;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

use crate::modulation::oscillator::phasor;

/// The phasors that come from each one of a recurrence in float64.
pub(super) const LANES: usize = 16;

pub(super) struct Ramp {
    lanes: [Complex32; LANES],
    stride: Complex64,
}

impl Ramp {
    pub fn new(step: u64) -> Self {
        let (step, mut stride) = (phasor(step), Complex64::ONE);
        let lanes = std::array::from_fn(|_| {
            let next = stride * step;
            narrow(std::mem::replace(&mut stride, next))
        });
        Self { lanes, stride }
    }

    /// `count` phasors from `first` on. `room` must hold them, rounded up to whole [`LANES`].
    pub fn phasors<'a>(
        &self,
        first: Complex64,
        count: usize,
        room: &'a mut [Complex32],
    ) -> &'a [Complex32] {
        let runs = &mut room.as_chunks_mut().0[..count.div_ceil(LANES)];
        vectorized!(simd => spread(simd, &self.lanes, first, self.stride, runs));
        &room[..count]
    }
}

/// runs[n] = lanes · first · stride^n
#[simd]
fn spread<S: Simd>(
    _: S,
    lanes: &[Complex32; LANES],
    mut first: Complex64,
    stride: Complex64,
    runs: &mut [[Complex32; LANES]],
) {
    let mut crossed = *lanes;
    crossed.iter_mut().for_each(|lane| *lane = Complex32::new(-lane.im, lane.re));
    let (lanes, crossed): (&[f32], &[f32]) = (cast_slice(lanes), cast_slice(&crossed));
    for run in runs {
        let (Complex32 { re, im }, run) = (narrow(first), cast_slice_mut::<_, f32>(run));
        (0..2 * LANES).for_each(|i| run[i] = lanes[i] * re + crossed[i] * im);
        first *= stride;
    }
}
