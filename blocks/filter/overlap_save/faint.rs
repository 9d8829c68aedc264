//! Finds the outputs of a frame that the rounding of its transforms would drown, and sums them again.
//!
//! A transform's error is about 2e-7 of its whole frame's level, while a direct sum's follows the
//! samples under the large taps. The two differ where those samples are far below the frame's level,
//! as at the edges of a burst. A weak signal beside a strong one is no such case: there the samples
//! are loud, and a direct sum is no better. mend.cl and levels.cl do the same on OpenCL.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::cast_slice;
use clradio_device::native::dot::dot;
use clradio_device::native::simd::vectorized;
use clradio_runtime::item::{narrow, widen};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::Stretch;

/// A sample below this share of its frame's RMS level is faint. Noise is so only if it is about 68 dB
/// down, which is more than the bursts that a radio's converter gives stand out by.
pub(super) const FAINT: f32 = 1e-3;
/// An output is left as it is if it exceeds this many faint samples' worth of the filter's gain.
pub(super) const CLEAR: f32 = 4.0;
/// The share of the taps' energy that must bridge a faint gap which the probes miss.
const BRIDGE: f64 = 1e-4;
/// Transforms in float64 cost about so many multiply-adds for each point.
const FLOAT64_WORK: usize = 128;
/// Their results are right from this share of a faint output on.
const FLOAT64_FLOOR: f64 = 1e-8;

/// Where a filter's large taps are.
#[derive(Clone, Copy)]
pub(in crate::filter) struct Profile {
    pub length: usize,
    /// The place in a window, from its oldest sample, of the largest tap.
    pub centre: usize,
    /// An output is not faint if the window has a loud sample on each side within this of the centre.
    pub stride: usize,
    /// The largest magnitude of its frequency response.
    pub gain: f32,
}

impl Profile {
    pub fn new(taps: &[Complex64]) -> Self {
        let powers: Vec<_> = taps.iter().rev().map(Complex64::norm_sqr).collect();
        let centre =
            (0..powers.len()).max_by(|a, b| powers[*a].total_cmp(&powers[*b])).unwrap_or(0);
        let energy = |distances: Range<usize>| -> f64 {
            let taps = powers.iter().enumerate();
            taps.filter(|(k, _)| distances.contains(&k.abs_diff(centre))).map(|(_, it)| it).sum()
        };
        let least = BRIDGE * energy(0..taps.len());
        let mut strides = (0..=(taps.len() / 4).max(1).ilog2()).rev().map(|bits| 1 << bits);
        let stride = strides.find(|stride| energy(*stride..2 * stride) >= least).unwrap_or(1);
        let mut response = taps.to_vec();
        response.resize(taps.len().next_power_of_two(), Complex64::ZERO);
        FftPlanner::new().plan_fft_forward(response.len()).process(&mut response);
        let gain = response.iter().map(Complex64::norm_sqr).fold(0.0, f64::max).sqrt() as f32;
        Self { length: taps.len(), centre, stride, gain }
    }

    /// What mend.cl reads of a filter: this, and then its taps.
    pub fn table(self, taps: &[Complex64]) -> impl Iterator<Item = Complex32> {
        let header = [(self.centre as f32, self.stride as f32), (CLEAR * self.gain, 0.0)];
        header
            .map(|(re, im)| Complex32::new(re, im))
            .into_iter()
            .chain(taps.iter().copied().map(narrow))
    }
}

fn is_loud(x: Complex32, limit: f32) -> bool {
    x.re.abs().max(x.im.abs()) >= limit
}

/// A frame that has faint samples.
pub(in crate::filter) struct Frame {
    /// With zeros for those that are not finite.
    samples: Vec<Complex32>,
    /// The largest magnitude of a faint sample's parts.
    limit: f32,
    /// The places of the samples that are loud, and of those that are not zero.
    loud: Vec<usize>,
    present: Vec<usize>,
}

impl Frame {
    /// False on an ordinary signal, which costs a look at one of every `stride` samples.
    pub fn has_faint_samples(x: Stretch<'_>, level: f32, stride: usize) -> bool {
        let is_faint = |n: usize| !is_loud(x.sample(n), FAINT * level);
        let probe = |n: usize| is_faint(n) && (n..x.len().min(n + stride / 2)).all(is_faint);
        (0..x.len()).step_by(stride).any(probe)
    }

    /// `None` unless the frame [has any](Self::has_faint_samples).
    pub fn with_faint_samples(x: Stretch<'_>, level: f32, stride: usize) -> Option<Self> {
        if !Self::has_faint_samples(x, level, stride) {
            return None;
        }
        let limit = FAINT * level;
        let finite = |x: Complex32| if x.is_finite() { x } else { Complex32::ZERO };
        let samples: Vec<_> = (0..x.len()).map(|n| finite(x.sample(n))).collect();
        let loud = (0..x.len()).filter(|n| is_loud(samples[*n], limit)).collect();
        let present = (0..x.len()).filter(|n| samples[*n] != Complex32::ZERO).collect();
        Some(Self { samples, limit, loud, present })
    }

    /// Whether `y`, the result for the window that starts at `start`, may be mostly rounding.
    pub fn drowns(&self, filter: Profile, start: usize, y: Complex32) -> bool {
        let Profile { length, centre, stride, gain } = filter;
        let is_faint = |within: Range<usize>| {
            among(&self.loud, start + within.start..start + within.end).is_empty()
        };
        y.re.abs().max(y.im.abs()) < CLEAR * gain * self.limit
            && (is_faint((centre + 1).saturating_sub(stride)..centre + 1)
                || is_faint(centre..length.min(centre + stride)))
    }

    /// The results for the windows with these starts.
    pub fn sums(&self, filter: &Summer, starts: &[usize]) -> Vec<Complex32> {
        let present = |start: usize| among(&self.present, start..start + filter.taps.len());
        let work = starts.iter().map(|start| present(*start).len());
        let is_much = work.fold(0, usize::saturating_add) / FLOAT64_WORK > filter.size;
        let by_transform = is_much.then(|| filter.convolve(&self.samples));
        let floor = FLOAT64_FLOOR * f64::from(filter.gain * self.limit);
        let sum = |&start: &usize| match by_transform.as_ref().map(|all| all[start]) {
            _ if present(start).is_empty() => Complex32::ZERO,
            Some(y) if y.l1_norm() > floor => narrow(y),
            _ => {
                let Range { start: first, end } = present(start);
                filter.sum(&self.samples[first..end], first - start)
            }
        };
        starts.iter().map(sum).collect()
    }
}

/// From the first to the last of some rising `places` that lie `within`.
fn among(places: &[usize], within: Range<usize>) -> Range<usize> {
    let [first, end] = [within.start, within.end].map(|at| places.partition_point(|it| *it < at));
    if first < end { places[first]..places[end - 1] + 1 } else { 0..0 }
}

/// A filter's exact forms, for frames of at most `size` samples.
pub(in crate::filter) struct Summer {
    /// The first is for a window's oldest sample.
    taps: Vec<Complex64>,
    /// Their real parts and their imaginary parts, each twice in a row.
    parts: [Vec<f32>; 2],
    gain: f32,
    size: usize,
    float64: OnceLock<(Arc<dyn Fft<f64>>, Vec<Complex64>)>,
}

impl Summer {
    pub fn new(reversed_taps: Vec<Complex64>, profile: Profile, size: usize) -> Self {
        let twice = |part: fn(&Complex64) -> f64| {
            reversed_taps.iter().flat_map(|tap| [part(tap) as f32; 2]).collect()
        };
        let (parts, size) = ([twice(|tap| tap.re), twice(|tap| tap.im)], size.next_power_of_two());
        Self { taps: reversed_taps, parts, gain: profile.gain, size, float64: OnceLock::new() }
    }

    /// Of samples that meet the taps from `first` on.
    fn sum(&self, x: &[Complex32], first: usize) -> Complex32 {
        let [re, im] = self
            .parts
            .each_ref()
            .map(|part| vectorized!(simd => weighted(simd, x, &part[2 * first..])));
        Complex32::new(re[0] - im[1], re[1] + im[0])
    }

    /// The result for each start of a window.
    fn convolve(&self, x: &[Complex32]) -> Vec<Complex64> {
        let transform = |fft: &dyn Fft<f64>, mut points: Vec<Complex64>| {
            points.resize(self.size, Complex64::ZERO);
            fft.process(&mut points);
            points
        };
        let (fft, spectrum) = self.float64.get_or_init(|| {
            let fft = FftPlanner::new().plan_fft_forward(self.size);
            let taps = self.taps.iter().map(|tap| tap.conj() / self.size as f64).collect();
            (fft.clone(), transform(&*fft, taps))
        });
        // The conjugate of a transform of conjugates is the inverse transform.
        let bins = transform(&**fft, x.iter().copied().map(widen).collect());
        let products = bins.iter().zip(spectrum).map(|(bin, response)| bin.conj() * response);
        transform(&**fft, products.collect()).iter().map(Complex64::conj).collect()
    }
}

#[simd]
fn weighted<S: Simd>(_: S, x: &[Complex32], weights: &[f32]) -> [f32; 2] {
    dot(cast_slice(x), &weights[..2 * x.len()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::design::{Window, windowed_sinc};

    #[test]
    fn an_ordinary_frame_costs_only_a_few_probes() {
        let mut rng = fastrand::Rng::with_seed(0);
        let taps = windowed_sinc(256, 0.1, Window::Hamming).unwrap();
        let Profile { stride, .. } = Profile::new(&Vec::from_iter(taps.iter().map(Into::into)));
        assert!(stride >= 32, "{stride}");
        // Noise, a weak tone beside a strong one, noise with zeros put in, and a burst 50 dB over it.
        let signals: [&dyn Fn(usize, f32) -> f32; 4] = [
            &|_, noise| noise,
            &|n, _| (2.0 * n as f32).cos() + 1e-5 * (0.01 * n as f32).cos(),
            &|n, noise| if n % 8 == 5 { noise } else { 0.0 },
            &|n, noise| noise * if n < 500 { 300.0 } else { 1.0 },
        ];
        for signal in signals {
            let x: Vec<_> = (0..2048).map(|n| signal(n, rng.f32() - 0.5)).collect();
            let level = (x.iter().map(|x| x * x).sum::<f32>() / 2048.0).sqrt();
            let x = Stretch { parts: [&[], &x], floats: (1, 1), channel: 0 };
            assert!(Frame::with_faint_samples(x, level, stride).is_none());
        }
    }
}
