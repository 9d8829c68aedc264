//! Windows and filter taps. The designs agree with GNU Radio's `firdes`, and take its arguments.
//!
//! Frequencies are in the unit of `sample_rate`. A filter is 6 dB down at its cutoff, and gets as
//! many taps as its window needs for the transition's width.

mod window;

use std::f64::consts::{FRAC_PI_4, PI, SQRT_2, TAU};

pub use window::Window;

use crate::{Error, Result};

const MAX_LENGTH: usize = 1 << 22;

/// A low pass with `gain` at 0 Hz.
pub fn low_pass(
    gain: f64,
    sample_rate: f64,
    cutoff: f64,
    transition: f64,
    window: Window,
) -> Result<Vec<f64>> {
    let (length, cutoff) = (length(sample_rate, transition, window)?, edge(cutoff, sample_rate)?);
    bands(length, &[(0.0, cutoff)], window, gain, 0.0)
}

/// A high pass with `gain` at half the sample rate.
pub fn high_pass(
    gain: f64,
    sample_rate: f64,
    cutoff: f64,
    transition: f64,
    window: Window,
) -> Result<Vec<f64>> {
    let (length, cutoff) = (length(sample_rate, transition, window)?, edge(cutoff, sample_rate)?);
    bands(length, &[(cutoff, 0.5)], window, gain, 0.5)
}

/// A band pass with `gain` in the middle of its band.
pub fn band_pass(
    gain: f64,
    sample_rate: f64,
    low: f64,
    high: f64,
    transition: f64,
    window: Window,
) -> Result<Vec<f64>> {
    let (length, (low, high)) =
        (length(sample_rate, transition, window)?, edges(low, high, sample_rate)?);
    bands(length, &[(low, high)], window, gain, (low + high) / 2.0)
}

/// A band stop with `gain` at 0 Hz.
pub fn band_reject(
    gain: f64,
    sample_rate: f64,
    low: f64,
    high: f64,
    transition: f64,
    window: Window,
) -> Result<Vec<f64>> {
    let (length, (low, high)) =
        (length(sample_rate, transition, window)?, edges(low, high, sample_rate)?);
    bands(length, &[(0.0, low), (high, 0.5)], window, gain, 0.0)
}

/// A low pass of exactly `length` taps, with a gain of 1. `cutoff` is in cycles per sample.
pub fn windowed_sinc(length: usize, cutoff: f64, window: Window) -> Result<Vec<f64>> {
    bands(length, &[(0.0, edge(cutoff, 1.0)?)], window, 1.0, 0.0)
}

/// A root-raised cosine with the roll-off `alpha` and `gain` at 0 Hz. An even `length` gains a tap.
pub fn root_raised_cosine(
    gain: f64,
    sample_rate: f64,
    symbol_rate: f64,
    alpha: f64,
    length: usize,
) -> Result<Vec<f64>> {
    let step = positive("symbol_rate", symbol_rate)? / positive("sample_rate", sample_rate)?;
    if !(0.0..=1.0).contains(&alpha) {
        return Err(Error::invalid(format!("alpha must be from 0 to 1, not {alpha}")));
    }
    let half = check_length(length as f64)? / 2;
    let tap = |n: usize| {
        let t = n.abs_diff(half) as f64 * step;
        let u = 4.0 * alpha * t;
        if t == 0.0 {
            1.0 - alpha + 4.0 * alpha / PI
        } else if (u - 1.0).abs() < 1e-8 {
            let (sin, cos) = (FRAC_PI_4 / alpha).sin_cos();
            alpha / SQRT_2 * ((1.0 + 2.0 / PI) * sin + (1.0 - 2.0 / PI) * cos)
        } else {
            ((PI * t * (1.0 - alpha)).sin() + u * (PI * t * (1.0 + alpha)).cos())
                / (PI * t * (1.0 - u * u))
        }
    };
    scaled((0..=2 * half).map(tap).collect(), gain, 0.0)
}

/// sin(πx)/(πx)
pub(crate) fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}

/// The ideal response that passes some bands, windowed, and scaled to `gain` at the frequency `at`.
fn bands(
    length: usize,
    bands: &[(f64, f64)],
    window: Window,
    gain: f64,
    at: f64,
) -> Result<Vec<f64>> {
    let mut taps = window.weights(length)?;
    for (n, tap) in taps.iter_mut().enumerate() {
        let t = n as f64 - (length - 1) as f64 / 2.0;
        let below = |f: f64| 2.0 * f * sinc(2.0 * f * t);
        *tap *= bands.iter().map(|&(low, high)| below(high) - below(low)).sum::<f64>();
    }
    scaled(taps, gain, at)
}

fn scaled(taps: Vec<f64>, gain: f64, at: f64) -> Result<Vec<f64>> {
    let centre = (taps.len() - 1) as f64 / 2.0;
    let turned =
        taps.iter().enumerate().map(|(n, tap)| tap * (TAU * at * (n as f64 - centre)).cos());
    let response: f64 = turned.sum();
    if !gain.is_finite() {
        return Err(Error::invalid(format!("gain must be a finite number, not {gain}")));
    }
    if !response.is_normal() || response.abs() < 1e-14 {
        return Err(Error::invalid(format!("this design of {} taps passes nothing", taps.len())));
    }
    Ok(taps.into_iter().map(|tap| tap * gain / response).collect())
}

/// By harris's rule, made odd.
fn length(sample_rate: f64, transition: f64, window: Window) -> Result<usize> {
    window.check()?;
    let (rate, width) =
        (positive("sample_rate", sample_rate)?, positive("transition", transition)?);
    Ok(check_length((window.attenuation() * rate / (22.0 * width)).max(1.0))? | 1)
}

fn check_length(length: f64) -> Result<usize> {
    if (1.0..=MAX_LENGTH as f64).contains(&length) {
        return Ok(length as usize);
    }
    Err(Error::invalid(format!("a design must have 1 to {MAX_LENGTH} taps, not {length:.0}")))
}

fn positive(name: &str, value: f64) -> Result<f64> {
    if value > 0.0 && value.is_finite() {
        return Ok(value);
    }
    Err(Error::invalid(format!("{name} must be a finite number above 0, not {value}")))
}

/// In cycles per sample.
fn edge(cutoff: f64, sample_rate: f64) -> Result<f64> {
    let most = sample_rate / 2.0;
    if cutoff > 0.0 && cutoff <= most {
        return Ok(cutoff / sample_rate);
    }
    Err(Error::invalid(format!(
        "a cutoff must be above 0 and at most {most}, half the sample rate, not {cutoff}"
    )))
}

fn edges(low: f64, high: f64, sample_rate: f64) -> Result<(f64, f64)> {
    if low >= high {
        return Err(Error::invalid(format!(
            "the low cutoff, {low}, must be below the high one, {high}"
        )));
    }
    Ok((edge(low, sample_rate)?, edge(high, sample_rate)?))
}
