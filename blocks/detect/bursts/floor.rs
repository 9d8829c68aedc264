//! The noise in each bin, as the power that a tenth of the spectra stay under.
//!
//! Unlike a mean, that holds in a band that is busy most of the time.

use clradio_device::native::simd::vectorized;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

/// The spectra from which the first floor is taken.
pub(super) const LEARNING: usize = 128;
/// The factors for a spectrum that is under the floor, above it, and part of a burst. The first two
/// balance at a tenth. By the last, a signal that stays sinks into the floor: 1 dB in 4,600 spectra.
const FALL: f32 = 0.956;
const RISE: f32 = 1.005;
const CREEP: f32 = 1.00005;
/// Anything less is digital silence.
const LOWEST: f32 = 1e-30;
/// Where a stream has such silence, a bin with this many times the power of most holds a signal.
const WIDEST: f32 = 100.0;

/// Silence and a NaN tell nothing of the noise.
#[inline]
pub(super) fn tells(power: f32) -> bool {
    power > LOWEST && power < f32::INFINITY
}

#[derive(Clone)]
pub(super) struct Floor {
    /// The mean power of each bin's noise.
    noise: Vec<f32>,
    /// The lowest decile over the mean.
    decile: f32,
}

impl Floor {
    /// From some spectra of `size`, each the mean of so many transforms. Before them the stream may
    /// have been silent.
    pub fn new(spectra: &[f32], size: usize, averages: usize, was_silent: bool) -> Self {
        // Wilson and Hilferty's form of the gamma distribution.
        let variance = 1.0 / (9.0 * averages as f32);
        let decile = (1.0 - variance - 1.2816 * variance.sqrt()).powi(3);
        let lowest = |part: usize, mut all: Vec<f32>| {
            all.sort_by(f32::total_cmp);
            all.get(all.len() / part).map_or(LOWEST, |power| *power)
        };
        let of_bin = |bin| spectra.iter().skip(bin).step_by(size).copied().filter(|x| tells(*x));
        let mut noise = Vec::from_iter((0..size).map(|n| lowest(10, of_bin(n).collect()) / decile));
        if was_silent || spectra.chunks(size).any(|row| row.iter().all(|x| *x <= LOWEST)) {
            let most = WIDEST * lowest(2, noise.clone());
            noise.iter_mut().for_each(|noise| *noise = noise.min(most));
        }
        Self { noise, decile }
    }

    /// Follows a spectrum, and tells whether any bin is `ratio` times its noise.
    pub fn follow(&mut self, powers: &[f32], ratio: f32) -> bool {
        vectorized!(simd => follow(simd, &mut self.noise, powers, self.decile, ratio))
    }

    pub fn of(&self, bin: usize) -> f32 {
        self.noise[bin]
    }
}

#[simd]
fn follow<S: Simd>(_: S, noise: &mut [f32], powers: &[f32], decile: f32, ratio: f32) -> bool {
    let mut any = false;
    for (noise, &power) in noise.iter_mut().zip(powers) {
        let is_loud = power > ratio * *noise;
        let above = if is_loud { CREEP } else { RISE };
        let factor = if power < decile * *noise { FALL } else { above };
        *noise *= if tells(power) { factor } else { 1.0 };
        any |= is_loud;
    }
    any
}
