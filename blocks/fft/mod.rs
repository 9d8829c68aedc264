//! Fourier transforms.
//!
//! [`plan`] splits a size into stages and radices, [`butterfly`] and [`passes`] write their code, and
//! [`transform`] runs the kernels. The FFT block and the overlap-save filter differ only in how the
//! first stage loads and the last one stores.

pub(crate) mod block;
mod bluestein;
mod butterfly;
mod frames;
pub(crate) mod lanes;
mod native;
mod opencl;
mod passes;
pub(crate) mod plan;
pub(crate) mod short_time;
pub(crate) mod transform;
pub(crate) mod wide;

use std::f64::consts::TAU;
use std::sync::Arc;

use clradio_runtime::item::narrow;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftDirection, FftPlanner, FftPlannerAvx, FftPlannerScalar};

/// Roughly the multiply-adds of a transform on the native engine, for each sample.
pub(crate) const TRANSFORM_WORK: usize = 40;

/// exp(−j2π · k/n)
pub(crate) fn root(k: usize, n: usize) -> Complex64 {
    Complex64::cis(-TAU * (k % n) as f64 / n as f64)
}

/// The spectrum by which to multiply, between two unscaled transforms of `size`, to convolve with
/// `response`. It is computed in float64.
pub(crate) fn convolution_spectrum(mut response: Vec<Complex64>, size: usize) -> Vec<Complex32> {
    response.resize(size, Complex64::ZERO);
    FftPlanner::new().plan_fft_forward(size).process(&mut response);
    response.into_iter().map(|bin| narrow(bin / size as f64)).collect()
}

/// RustFFT's plan for a run of frames, in which each frame is rounded alike however long the run is.
/// With SSE and NEON its short transforms take frames in pairs, and round an odd last one otherwise.
pub(crate) fn plan_for_runs(size: usize, direction: FftDirection) -> Arc<dyn Fft<f32>> {
    const LONGEST_PAIRED: usize = 32;
    match size <= LONGEST_PAIRED && FftPlannerAvx::<f32>::new().is_err() {
        true => FftPlannerScalar::new().plan_fft(size, direction),
        false => FftPlanner::new().plan_fft(size, direction),
    }
}
