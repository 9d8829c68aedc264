//! Windows and filter taps.

use std::f64::consts::{PI, TAU};

use crate::{Error, Result};

const MAX_LENGTH: usize = 1 << 22;

/// A symmetric window.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Window {
    /// No taper.
    Rectangular,
    /// Side lobes at −31 dB.
    Hann,
    /// Side lobes at −43 dB.
    #[default]
    Hamming,
    /// Side lobes at −58 dB.
    Blackman,
    /// Four terms, with side lobes at −92 dB.
    BlackmanHarris,
}

impl Window {
    /// Its `length` weights.
    pub fn weights(self, length: usize) -> Result<Vec<f64>> {
        if !(1..=MAX_LENGTH).contains(&length) {
            return Err(Error::invalid(format!(
                "length must be from 1 to {MAX_LENGTH}, not {length}"
            )));
        }
        let cosines: &[f64] = match self {
            _ if length == 1 => return Ok(vec![1.0]),
            Self::Rectangular => &[1.0],
            Self::Hann => &[0.5, -0.5],
            Self::Hamming => &[0.54, -0.46],
            Self::Blackman => &[0.42, -0.5, 0.08],
            Self::BlackmanHarris => &[0.35875, -0.48829, 0.14128, -0.01168],
        };
        let weight = |n: usize| {
            let angle = TAU * n as f64 / (length - 1) as f64;
            cosines.iter().zip(0..).map(|(a, k)| a * (angle * f64::from(k)).cos()).sum()
        };
        Ok((0..length).map(weight).collect())
    }
}

/// A windowed-sinc low pass of `length` taps, with a gain of 1 at 0 Hz and about 0.5 at `cutoff`,
/// which is in cycles per sample.
pub fn windowed_sinc(length: usize, cutoff: f64, window: Window) -> Result<Vec<f64>> {
    if !(cutoff > 0.0 && cutoff <= 0.5) {
        return Err(Error::invalid(format!(
            "cutoff must be above 0 and at most 0.5 cycles per sample, not {cutoff}"
        )));
    }
    let mut taps = window.weights(length)?;
    for (n, tap) in taps.iter_mut().enumerate() {
        let angle = PI * cutoff * (2.0 * n as f64 - (length - 1) as f64);
        *tap *= if angle == 0.0 { 1.0 } else { angle.sin() / angle };
    }
    let gain: f64 = taps.iter().sum();
    if gain.abs() < 1e-9 {
        return Err(Error::invalid(format!(
            "a length of {length} is too short for the {window:?} window"
        )));
    }
    Ok(taps.into_iter().map(|tap| tap / gain).collect())
}
