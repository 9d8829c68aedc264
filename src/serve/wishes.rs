//! What one client has asked for.

use std::fmt;

use clradio_blocks::receive::{Frames, Mode, Receiver};

use super::level::{Level, MOST_GAIN};
use crate::SampleType;
use crate::rtl_tcp::Command;

/// The filter's width, as a share of the rate. It is flat over 0.8 of the rate, and nothing aliases.
const WIDTH: f64 = 0.9;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Wishes {
    pub frequency: Option<u32>,
    pub rate: Option<u32>,
    is_automatic: bool,
    /// In tenths of a decibel.
    gain: Option<i32>,
}

impl Wishes {
    pub fn take(&mut self, command: Command) {
        match command {
            Command::Frequency(hertz) => self.frequency = Some(hertz),
            Command::Rate(rate) => self.rate = Some(rate),
            Command::ManualGain(is_manual) => self.is_automatic = !is_manual,
            Command::Gain(tenths) => self.gain = Some(tenths),
            // The radio's clock is corrected once, for all clients.
            Command::Ppm(_) => {}
        }
    }

    /// What it gets from an input with this centre. By default that is the middle of the band.
    pub fn setting(&self, frames: Frames, center: f64, usual_rate: f64) -> Setting {
        let band = frames.band();
        let frequency = self.frequency.map_or(center + band.start.midpoint(band.end), f64::from);
        let gain = self.gain.filter(|_| !self.is_automatic).map(|tenths| tenths as f32 / 10.0);
        let rate = self.rate.map_or(usual_rate, f64::from);
        // A client can ask only for whole numbers.
        let is_same = |asked: f64, own: f64| (asked - own).abs() <= 0.5;
        let is_whole = is_same(frequency, center) && is_same(rate, frames.sample_rate);
        Setting {
            frequency,
            rate,
            gain: gain.map(|gain| gain.clamp(-MOST_GAIN, MOST_GAIN)),
            offset: Some(frequency - center).filter(|offset| band.contains(offset)),
            is_whole: is_whole && !frames.is_real(),
            has_bytes: matches!(frames.sample_type, SampleType::Cu8 | SampleType::Cs8),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Setting {
    pub frequency: f64,
    pub rate: f64,
    /// In decibels, unless it is automatic.
    pub gain: Option<f32>,
    /// From the input's centre, if the frequency is in the band.
    pub offset: Option<f64>,
    /// Whether the client gets the input's own samples, and needs no receiver.
    pub is_whole: bool,
    /// Whether the input has 8 bits.
    has_bytes: bool,
}

impl Setting {
    pub fn level(&self) -> Level {
        match (self.has_bytes, self.is_whole) {
            // With no filter, a gain adds no bit.
            (true, true) => Level::new(self.gain.or(Some(0.0))).for_bytes(),
            (true, false) => Level::new(self.gain).for_bytes(),
            (false, _) => Level::new(self.gain),
        }
    }

    pub fn receiver(&self, frames: Frames) -> Option<Receiver> {
        Some(receiver(self.offset.filter(|_| !self.is_whole)?, self.rate, frames))
    }
}

pub(super) fn receiver(offset: f64, rate: f64, frames: Frames) -> Receiver {
    // From anywhere in the band, a filter of over twice the band's width passes all of it.
    let width = (WIDTH * rate - 1.0).min(2.5 * frames.sample_rate);
    Receiver { width, ..Receiver::new(offset, Mode::Iq, rate) }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} MHz at {} kS/s", self.frequency.round() / 1e6, self.rate / 1e3)?;
        if self.is_whole {
            write!(out, ", the whole band")?;
        }
        match (self.offset, self.gain) {
            (None, _) => write!(out, " is outside the band, and gets silence"),
            (_, None) => write!(out, ", automatic gain"),
            (_, Some(decibels)) => write!(out, ", gain {decibels} dB"),
        }
    }
}
