//! Windows.

use std::f64::consts::TAU;

use super::check_length;
use crate::{Error, Result};

/// A symmetric window.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Window {
    /// No taper.
    Rectangular,
    /// A triangle.
    Bartlett,
    /// Side lobes at −31 dB.
    Hann,
    /// Side lobes at −43 dB.
    #[default]
    Hamming,
    /// Side lobes at −58 dB.
    Blackman,
    /// Four terms, with side lobes at −92 dB.
    #[serde(alias = "blackmanharris")]
    BlackmanHarris,
    /// With its β, from 0 to 100. A larger one has lower side lobes.
    Kaiser(f64),
}

impl Window {
    /// Its `length` weights.
    pub fn weights(self, length: usize) -> Result<Vec<f64>> {
        self.check()?;
        check_length(length as f64)?;
        let place = |n: usize| if length == 1 { 0.5 } else { n as f64 / (length - 1) as f64 };
        Ok((0..length).map(|n| self.at(place(n))).collect())
    }

    pub(super) fn check(self) -> Result<()> {
        match self {
            Self::Kaiser(beta) if !(0.0..=100.0).contains(&beta) => {
                Err(Error::invalid(format!("beta must be from 0 to 100, not {beta}")))
            }
            _ => Ok(()),
        }
    }

    /// `place` runs from 0 to 1.
    fn at(self, place: f64) -> f64 {
        let from_centre = (2.0 * place - 1.0).abs();
        let cosines: &[f64] = match self {
            Self::Rectangular => return 1.0,
            Self::Bartlett => return 1.0 - from_centre,
            Self::Kaiser(beta) => {
                return bessel(beta * (1.0 - from_centre.powi(2)).sqrt()) / bessel(beta);
            }
            Self::Hann => &[0.5, -0.5],
            Self::Hamming => &[0.54, -0.46],
            Self::Blackman => &[0.42, -0.5, 0.08],
            Self::BlackmanHarris => &[0.35875, -0.48829, 0.14128, -0.01168],
        };
        cosines.iter().zip(0..).map(|(a, k)| a * (TAU * place * f64::from(k)).cos()).sum()
    }

    /// The stop band of a filter with this window, in decibels down.
    pub(super) fn attenuation(self) -> f64 {
        match self {
            Self::Rectangular => 21.0,
            Self::Bartlett => 27.0,
            Self::Hann => 44.0,
            Self::Hamming => 53.0,
            Self::Blackman => 74.0,
            Self::BlackmanHarris => 92.0,
            Self::Kaiser(beta) => beta / 0.1102 + 8.7,
        }
    }
}

/// I₀, by its power series.
fn bessel(x: f64) -> f64 {
    let (mut sum, mut term, mut k) = (1.0, 1.0, 1.0_f64);
    while term > 1e-17 * sum {
        term *= (x / (2.0 * k)).powi(2);
        (sum, k) = (sum + term, k + 1.0);
    }
    sum
}
