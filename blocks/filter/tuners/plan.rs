//! How one large transform serves many receivers. A plan is plain data.
//!
//! The input is cut into overlapping frames of N = B · D samples. A receiver takes the bins around its
//! frequency, multiplies them by its filter's response, and folds them into B, which decimates. An
//! inverse transform of B points then gives its outputs.
//!
//! A receiver lies a fraction ρ of a bin from the nearest one. Its response is a polynomial in ρ, whose
//! coefficients all receivers with those taps share. So to retune one computes no filter.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use clradio_runtime::item::narrow;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::framing::Framing;
use crate::filter::convolution::Convolution;
use crate::filter::overlap_save::{Column, Profile};
use crate::modulation::oscillator::{self, Rotation};

/// The relative errors from the bins that are left out, and from the polynomial's end.
const TAIL: f64 = 2e-6;
const REMAINDER: f64 = 5e-7;

/// How the receivers of a plan may differ, besides in their taps.
#[derive(Clone, Copy)]
pub(super) struct Freedom {
    /// Otherwise they are all at 0 Hz.
    pub tuned: bool,
    /// Whether each may be delayed, by less than the decimation.
    pub delays: bool,
}

pub(super) struct Plan {
    /// The types and the decimation, with as many taps as a window has samples.
    pub filter: Convolution,
    pub framing: Framing,
    /// Whether receivers' windows may start elsewhere than a frame does.
    pub delays: bool,
    /// B
    pub bins: usize,
    /// Those of the polynomial.
    pub terms: usize,
    pub responses: Vec<Response>,
    /// For each response: the coefficients of each power of ρ, over all its bins.
    pub table: Vec<Complex32>,
    /// For each response, if faint outputs are to be summed again: its profile, and where that starts
    /// in `filters`.
    pub profiles: Vec<(Profile, usize)>,
    pub filters: Vec<Complex32>,
}

pub(super) struct Response {
    pub taps: Arc<[Complex64]>,
    /// Its first bin, around the circle from the receiver's own.
    lowest: usize,
    /// It has so many times B bins: one with good taps, and D with poor ones.
    pub folds: usize,
    /// Where it starts in the table.
    start: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Receiver {
    pub response: usize,
    /// Its frequency, as the phase for each input sample.
    pub step: u64,
    /// The mixer for its outputs.
    pub next: Rotation,
    /// The samples by which its input is delayed.
    pub delay: usize,
}

/// A receiver as the engines take it. `Row` in row.cl is the same.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Row {
    /// The mixer at the first output, and its step from each output to the next.
    pub phase: u64,
    pub step: u64,
    /// That step within a frame, whose first bin is not that of 0 Hz.
    pub step_in_frame: u64,
    /// The phase by which its delay turns each bin against the one before.
    pub turn: u64,
    pub first_bin: u32,
    /// ρ
    pub fraction: f32,
    pub response: u32,
    pub folds: u32,
}

/// The rows of some receivers, and the runs of them whose filters have one length and delay.
pub(super) struct Tuning {
    pub receivers: Vec<Receiver>,
    pub rows: Vec<Row>,
    /// For each row, if the plan has profiles.
    pub columns: Vec<Column>,
    /// Each run, with the first samples of a window that it leaves out, and its length.
    pub lengths: Vec<(Range<usize>, usize, usize)>,
}

impl Plan {
    /// For receivers with one filter, at any frequencies.
    pub fn of(filter: &Convolution) -> Self {
        let framing = Framing::new(&[filter.decimation], filter.length());
        let freedom = Freedom { tuned: true, delays: false };
        Self::new(filter, std::slice::from_ref(&filter.given), (framing, freedom), 0)
    }

    /// Has a response for each of `all_taps`, in order, until its table has reached `most_bytes`.
    pub fn new(
        filter: &Convolution,
        all_taps: &[Arc<[Complex64]>],
        (framing, Freedom { tuned, delays }): (Framing, Freedom),
        most_bytes: usize,
    ) -> Self {
        let filter = filter.clone().with_taps(vec![Complex64::ZERO; framing.length]);
        let (size, bins) = (framing.size, framing.size / filter.decimation);
        let terms =
            all_taps.iter().filter(|_| tuned).map(|taps| terms(taps, size)).max().unwrap_or(1);
        let (responses, table, profiles, filters) = Default::default();
        let delays = delays || framing.is_joint;
        let mut plan =
            Self { filter, framing, delays, bins, terms, responses, table, profiles, filters };
        let inverse = FftPlanner::new().plan_fft_inverse(size);
        for taps in all_taps {
            if size_of_val(&plan.table[..]) <= most_bytes {
                plan.add(taps, &*inverse);
            }
        }
        plan
    }

    /// Has faint outputs summed again, as a filter that runs alone does.
    pub fn exact_when_faint(mut self) -> Self {
        for Response { taps, .. } in &self.responses {
            let profile = Profile::new(taps);
            self.profiles.push((profile, self.filters.len()));
            self.filters.extend(profile.table(taps));
        }
        self
    }

    /// The least of the profiles' strides.
    pub fn stride(&self) -> Option<usize> {
        self.profiles.iter().map(|(profile, _)| profile.stride).min()
    }

    /// N
    pub fn size(&self) -> usize {
        self.framing.size
    }

    /// The outputs of a frame. Its other points have wrapped around.
    pub fn hop(&self) -> usize {
        self.framing.hop / self.filter.decimation
    }

    /// A divisor for the samples with which no transform overflows. The table makes up for it.
    pub fn scale(&self) -> f32 {
        (2 * self.size().next_power_of_two()) as f32
    }

    fn add(&mut self, taps: &Arc<[Complex64]>, inverse: &dyn Fft<f64>) {
        let (size, start) = (self.size(), self.table.len());
        let (mut term, mut band) = (taps.to_vec(), 0..0);
        for power in 0..self.terms {
            // The frame's first output has the frame's first sample as its oldest.
            let mut bins = vec![Complex64::ZERO; size];
            bins[..self.filter.length()].iter_mut().rev().zip(&term).for_each(|(x, tap)| *x = *tap);
            inverse.process(&mut bins);
            if power == 0 {
                band = self.band(&bins);
            }
            let gain = f64::from(self.scale()) / size as f64;
            self.table.extend(band.clone().map(|bin| narrow(bins[bin % size] * gain)));
            for (tap, angle) in term.iter_mut().zip(angles(taps.len(), size)) {
                *tap *= Complex64::new(0.0, angle / (power + 1) as f64);
            }
        }
        let (lowest, folds) = (band.start, band.len() / self.bins);
        self.responses.push(Response { taps: taps.clone(), lowest, folds, start });
    }

    /// The fewest whole folds that hold nearly all of a response, wherever ρ moves it.
    fn band(&self, response: &[Complex64]) -> Range<usize> {
        let (size, power) = (self.size(), |bin: usize| response[bin % response.len()].norm_sqr());
        let needed = (0..size).map(power).sum::<f64>() * (1.0 - TAIL * TAIL);
        let (mut best, mut end, mut sum) = (0..size, 0, 0.0);
        for start in 0..size {
            while end < start + size && (sum < needed || end <= start) {
                (sum, end) = (sum + power(end), end + 1);
            }
            if end - start < best.len() {
                best = start..end;
            }
            sum -= power(start);
        }
        let width = (best.len() + 2).next_multiple_of(self.bins).min(size);
        let start = (best.start + size - (width - best.len()) / 2) % size;
        start..start + width
    }

    pub fn tune(&self, receivers: &[Receiver]) -> Tuning {
        let (mut lengths, mut end) = (Vec::new(), 0);
        let length = |receiver: &Receiver| self.responses[receiver.response].taps.len();
        for run in receivers.chunk_by(|a, b| (length(a), a.delay) == (length(b), b.delay)) {
            let unused = self.filter.length() - length(&run[0]) - run[0].delay;
            lengths.push((end..end + run.len(), unused, length(&run[0])));
            end += run.len();
        }
        let column = |&Receiver {
                          response,
                          step: turn,
                          next: Rotation { phase, step, .. },
                          ..
                      }: &Receiver| {
            Some(Column { phase, step, turn, filter: self.profiles.get(response)?.1 as u64 })
        };
        let rows = receivers.iter().map(|receiver| self.row(receiver)).collect();
        let columns = receivers.iter().filter_map(column).collect();
        Tuning { receivers: receivers.into(), rows, columns, lengths }
    }

    fn row(&self, &Receiver { response, step, next, delay }: &Receiver) -> Row {
        let (size, response) = (self.size(), &self.responses[response]);
        let place = u128::from(step) * size as u128;
        let nearest = ((place + (1_u128 << 63)) >> 64) as usize % size;
        let fraction = oscillator::radians(place as u64) / TAU;
        let first_bin = (nearest + response.lowest) % size;
        // What the table leaves out: the nearest bin's turn over the window, and ρ's up to its centre.
        let window = nearest as u64 * (self.filter.length() as u64 - 1) % size as u64;
        let centre = fraction * (response.taps.len() - 1) as f64 / 2.0;
        let shift = (((first_bin % self.bins) as u128) << 64) / self.bins as u128;
        Row {
            phase: next.phase.wrapping_add(oscillator::step(window as f64 + centre, size as f64)),
            step: next.step,
            step_in_frame: next.step.wrapping_add(shift as u64),
            turn: oscillator::step(delay as f64, size as f64).wrapping_neg(),
            first_bin: first_bin as u32,
            fraction: fraction as f32,
            response: response.start as u32,
            folds: response.folds as u32,
        }
    }
}

/// How far a whole bin would turn each tap, counting from the filter's centre.
fn angles(length: usize, size: usize) -> impl Iterator<Item = f64> {
    (0..length).map(move |k| TAU * (k as f64 - (length - 1) as f64 / 2.0) / size as f64)
}

/// Those of the Taylor series that half a bin needs.
fn terms(taps: &[Complex64], size: usize) -> usize {
    let mut powers: Vec<_> = taps.iter().map(Complex64::norm_sqr).collect();
    let (allowed, mut terms) = (powers.iter().sum::<f64>() * REMAINDER * REMAINDER, 0);
    while terms == 0 || powers.iter().sum::<f64>() > allowed {
        terms += 1;
        for (power, angle) in powers.iter_mut().zip(angles(taps.len(), size)) {
            *power *= (angle / 2.0 / terms as f64).powi(2);
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SampleType::Complex;
    use crate::filter::design::{Window, windowed_sinc};

    fn folds(window: Window, shift: f64) -> usize {
        let taps = windowed_sinc(1601, 0.01, window).unwrap().into_iter().zip(0..);
        let taps = taps.map(|(tap, k)| Complex64::from_polar(tap, shift * f64::from(k)));
        let filter = Convolution::of(taps.collect(), Complex).decimating(40);
        Plan::of(&filter).responses[0].folds
    }

    #[test]
    fn good_taps_need_one_fold_wherever_their_band_is_and_poor_ones_nearly_all() {
        assert_eq!([0.0, 1.0, -3.1].map(|shift| folds(Window::Kaiser(11.0), shift)), [1; 3]);
        assert!(folds(Window::Rectangular, 0.0) >= 39);
    }
}
