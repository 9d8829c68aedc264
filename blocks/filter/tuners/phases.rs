//! Receivers whose responses are wide, on the native engine.
//!
//! Taps with a poor stop band need all N = B · D bins of a frame. The same sum is then cheaper in
//! polyphase form: the frame's D phases each take a transform of B points, and so do the taps'
//! phases. A receiver's bin is the sum of D products, and a kernel keeps those sums in registers.
//!
//! Frames that several decimations share take one transform of N points. The same kernel then sums
//! the D folds of that spectrum.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd::{self, vectorized};
use clradio_device::{Chunk, Device};
use clradio_runtime::item::narrow;
use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::plan::{Plan, Receiver};
use super::ramp::{LANES, Ramp};
use super::transpose::transposed;
use crate::Result;
use crate::modulation::oscillator::phasor;

/// The most bytes for all receivers' weights.
const MOST_BYTES: usize = 32 << 20;
/// A longer sum of floats would lose accuracy.
const MOST_PHASES: usize = 1024;
/// The floats in the widest vector.
const FEWEST_BINS: usize = 16;

/// Whether so many receivers can take this form.
pub(super) fn fits(bins: usize, decimation: usize, receivers: usize, device: &Device) -> bool {
    let bytes = receivers * bins * decimation * size_of::<Complex32>();
    device.is_native()
        && (2..=MOST_PHASES).contains(&decimation)
        && bins >= FEWEST_BINS
        && bytes <= MOST_BYTES.min(device.launch_bytes())
}

/// The phases into which a frame is split before its transform.
fn phases(plan: &Plan) -> usize {
    if plan.framing.is_joint { 1 } else { plan.filter.decimation }
}

pub(super) struct Phases {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f64>>,
    /// The weights of the latest run's receivers, by their response, frequency and delay.
    known: HashMap<(usize, u64, usize), Chunk>,
}

impl Phases {
    pub fn new(plan: &Plan) -> Self {
        Self {
            forward: FftPlanner::new().plan_fft_forward(plan.bins),
            inverse: FftPlanner::new().plan_fft_inverse(plan.size() / phases(plan)),
            known: HashMap::new(),
        }
    }

    /// Each receiver's weights. Only a receiver that has changed needs new ones.
    pub fn weights(
        &mut self,
        plan: &Plan,
        receivers: &[Receiver],
        device: &Device,
    ) -> Result<Vec<Chunk>> {
        let (earlier, mut all) = (std::mem::take(&mut self.known), Vec::new());
        for receiver in receivers {
            let key = (receiver.response, receiver.step, receiver.delay);
            let known = earlier.get(&key).or(self.known.get(&key)).cloned();
            let weights = known.map_or_else(|| device.table(&self.design(plan, receiver)), Ok)?;
            self.known.insert(key, weights.clone());
            all.push(weights);
        }
        Ok(all)
    }

    fn design(&self, plan: &Plan, receiver: &Receiver) -> Vec<Complex32> {
        let (phases, each) = (phases(plan), self.inverse.len());
        let mut points = vec![Complex64::ZERO; plan.size()];
        let gain = f64::from(plan.scale()) / each as f64;
        for (k, tap) in plan.responses[receiver.response].taps.iter().enumerate() {
            let place = plan.filter.length() - 1 - receiver.delay - k;
            points[place % phases * each + place / phases] =
                tap * phasor(receiver.step.wrapping_mul(k as u64)) * gain;
        }
        self.inverse.process(&mut points);
        let mut weights = vec![Complex32::ZERO; points.len()];
        arrange(&Vec::from_iter(points.into_iter().map(narrow)), plan.bins, &mut weights);
        weights
    }

    /// The scratch memory that [`transform`](Self::transform) needs.
    pub fn scratch(&self) -> usize {
        self.forward.get_outofplace_scratch_len()
    }

    /// Fills `spectrum` from `frame`, which it overwrites. Returns whether the samples were finite.
    pub fn transform(&self, [frame, spectrum, scratch]: [&mut [Complex32]; 3]) -> bool {
        let bins = self.forward.len();
        vectorized!(simd => split_into_phases(simd, frame, bins, spectrum));
        self.forward.process_outofplace_with_scratch(spectrum, frame, scratch);
        arrange(frame, bins, spectrum);
        // Each phase's first bin is the sum of its samples.
        frame.iter().step_by(bins).all(|bin| bin.is_finite())
    }
}

/// Transposes `bins` rows of samples, in squares of four by four.
#[simd]
fn split_into_phases<S: Simd>(simd: S, x: &[Complex32], bins: usize, y: &mut [Complex32]) {
    let (x, y, phases) = (cast_slice::<_, f64>(x), cast_slice_mut::<_, f64>(y), x.len() / bins);
    // The stores of a few phases at a time fill whole cache lines.
    for (first, y) in (0..).step_by(4).zip(y.chunks_exact_mut(4 * bins)) {
        for (bin, rows) in (0..).step_by(4).zip(x.chunks_exact(4 * phases)) {
            let row = |n: usize| f64x4::from_slice(simd, &rows[n * phases + first..][..4]);
            for (n, points) in transposed([row(0), row(1), row(2), row(3)]).iter().enumerate() {
                y[n * bins + bin..][..4].copy_from_slice(points);
            }
        }
    }
    for (phase, y) in y.chunks_exact_mut(bins).enumerate().skip(phases / 4 * 4) {
        y.iter_mut().zip(x.chunks_exact(phases)).for_each(|(y, row)| *y = row[phase]);
    }
}

/// Reorders the phases' spectra as [`multiply`] reads them: for each vector of bins, for each phase,
/// the real and then the imaginary parts.
fn arrange(spectra: &[Complex32], bins: usize, y: &mut [Complex32]) {
    #[simd]
    fn each<S: Simd>(simd: S, spectra: &[Complex32], bins: usize, y: &mut [f32]) {
        let lanes = S::f32s::LEN;
        for (column, y) in y.chunks_exact_mut(2 * lanes * (spectra.len() / bins)).enumerate() {
            for (y, phase) in y.chunks_exact_mut(2 * lanes).zip(spectra.chunks_exact(bins)) {
                let (a, b) = cast_slice(&phase[column * lanes..][..lanes]).split_at(lanes);
                let (re, im) =
                    S::f32s::from_slice(simd, a).deinterleave(S::f32s::from_slice(simd, b));
                re.store_slice(&mut y[..lanes]);
                im.store_slice(&mut y[lanes..]);
            }
        }
    }
    vectorized!(simd => each(simd, spectra, bins, cast_slice_mut(y)))
}

/// Does what [`arrange`] does, for the folds of whole spectra, and turns their bins on the way.
pub(super) struct Folder {
    /// The phasor of each bin in a fold, and that of each fold.
    turns: [Vec<Complex32>; 2],
}

impl Folder {
    /// Each bin is turned by `turn` against the one before.
    pub fn new(plan: &Plan, turn: u64) -> Self {
        let turns = [(1, plan.bins), (plan.bins, plan.filter.decimation)].map(|(stride, count)| {
            let (ramp, mut room) =
                (Ramp::new(turn.wrapping_mul(stride as u64)), vec![Complex32::ZERO; count + LANES]);
            ramp.phasors(Complex64::ONE, count, &mut room).to_vec()
        });
        Self { turns }
    }

    pub fn arrange<'a>(&self, spectra: &[Complex32], y: &'a mut [Complex32]) -> &'a [Complex32] {
        let size = self.turns[0].len() * self.turns[1].len();
        for (x, y) in spectra.chunks(size).zip(y.chunks_mut(size)) {
            vectorized!(simd => turn_and_arrange(simd, x, &self.turns, cast_slice_mut(y)))
        }
        y
    }
}

#[simd]
fn turn_and_arrange<S: Simd>(simd: S, x: &[Complex32], turns: &[Vec<Complex32>; 2], y: &mut [f32]) {
    /// The processor foresees the loads from so many folds at a time.
    const TOGETHER: usize = 8;
    #[inline(always)]
    fn load<S: Simd>(simd: S, points: &[Complex32], column: usize) -> (S::f32s, S::f32s) {
        let lanes = S::f32s::LEN;
        let (a, b) = cast_slice(&points[column * lanes..][..lanes]).split_at(lanes);
        S::f32s::from_slice(simd, a).deinterleave(S::f32s::from_slice(simd, b))
    }
    let (lanes, [in_a_fold, of_folds]) = (S::f32s::LEN, turns);
    let blocks = x.chunks(TOGETHER * in_a_fold.len()).zip(of_folds.chunks(TOGETHER));
    for ((x, turns), first) in blocks.zip((0..).step_by(2 * lanes * TOGETHER)) {
        for (column, y) in y.chunks_exact_mut(2 * lanes * of_folds.len()).enumerate() {
            let ((c, d), folds) = (load(simd, in_a_fold, column), x.chunks_exact(in_a_fold.len()));
            for ((y, fold), turn) in y[first..].chunks_exact_mut(2 * lanes).zip(folds).zip(turns) {
                let (a, b) = load(simd, fold, column);
                let (c, d) = (c * turn.re - d * turn.im, c * turn.im + d * turn.re);
                (a * c - b * d).store_slice(&mut y[..lanes]);
                (a * d + b * c).store_slice(&mut y[lanes..]);
            }
        }
    }
}

/// Fills `y` with each receiver's `bins` bins of each frame.
pub(super) fn multiply(
    weights: &[&[Complex32]],
    spectra: &[Complex32],
    bins: usize,
    y: &mut [Complex32],
) {
    // As many frames as there are registers for their sums.
    let most = if simd::lanes() == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 };
    vectorized!(simd => multiply_all(simd, weights, spectra, (bins, most), y))
}

#[simd]
fn multiply_all<S: Simd>(
    simd: S,
    weights: &[&[Complex32]],
    spectra: &[Complex32],
    (bins, most): (usize, usize),
    y: &mut [Complex32],
) {
    let (lanes, size) = (S::f32s::LEN, weights[0].len());
    let (frames, length) = (spectra.len() / size, size / bins * lanes);
    for column in 0..bins / lanes {
        for first in (0..weights.len()).step_by(2) {
            // An odd receiver is computed twice.
            let pair = [first, (first + 1).min(weights.len() - 1)];
            let h = pair.map(|n| &weights[n][column * length..][..length]);
            let mut frame = 0;
            while frame < frames {
                let x = (&spectra[frame * size + column * length..], size);
                let places = pair.map(|n| (n * frames + frame) * bins + column * lanes);
                frame += match (frames - frame).min(most) {
                    4.. => tile::<S, 4>(simd, h, x, (places, bins), y),
                    2.. => tile::<S, 2>(simd, h, x, (places, bins), y),
                    _ => tile::<S, 1>(simd, h, x, (places, bins), y),
                };
            }
        }
    }
}

/// One vector of bins, for two receivers and `FRAMES` frames. Returns `FRAMES`.
#[inline(always)]
fn tile<S: Simd, const FRAMES: usize>(
    simd: S,
    h: [&[Complex32]; 2],
    (spectra, size): (&[Complex32], usize),
    (places, bins): ([usize; 2], usize),
    y: &mut [Complex32],
) -> usize {
    #[inline(always)]
    fn load<S: Simd>(simd: S, all: &[Complex32], phase: usize) -> [S::f32s; 2] {
        let lanes = S::f32s::LEN;
        let (re, im) = cast_slice(&all[phase * lanes..][..lanes]).split_at(lanes);
        [S::f32s::from_slice(simd, re), S::f32s::from_slice(simd, im)]
    }
    let (lanes, length) = (S::f32s::LEN, h[0].len());
    let (h, mut x) = ([h[0], &h[1][..length]], [h[0]; FRAMES]);
    for (frame, x) in x.iter_mut().enumerate() {
        *x = &spectra[frame * size..][..length];
    }
    let mut sums = [[[S::f32s::splat(simd, 0.0); 2]; 2]; FRAMES];
    for phase in 0..length / lanes {
        let h = [load(simd, h[0], phase), load(simd, h[1], phase)];
        for (sums, x) in sums.iter_mut().zip(x) {
            let [a, b] = load(simd, x, phase);
            for ([re, im], [c, d]) in sums.iter_mut().zip(h) {
                *re = (-d).mul_add(b, c.mul_add(a, *re));
                *im = d.mul_add(a, c.mul_add(b, *im));
            }
        }
    }
    for (frame, sums) in sums.into_iter().enumerate() {
        for ([re, im], place) in sums.into_iter().zip(places) {
            let (low, high) = re.interleave(im);
            let y = cast_slice_mut(&mut y[place + frame * bins..][..lanes]);
            low.store_slice(&mut y[..lanes]);
            high.store_slice(&mut y[lanes..]);
        }
    }
    FRAMES
}
