//! What a file's name says.

use std::path::Path;

use regex_lite::Regex;

use super::{Format, extension};
use crate::text;

const GQRX: &str = r"(?i)gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc";
/// Each has its power of ten. As rtl_433 has it, a bare M marks the frequency and a bare k the
/// rate. A bare m is a band.
const HERTZ: &[(&str, i32)] = &[("Hz", 0), ("kHz", 3), ("MHz", 6), ("M", 6), ("GHz", 9)];
const RATES: &[(&str, i32)] = &[("sps", 0), ("ksps", 3), ("k", 3), ("K", 3), ("Msps", 6)];
/// Few radios sample faster than 61.44 MS/s.
const HIGHEST_USUAL_RATE: f64 = 62e6;

#[derive(Default)]
pub(super) struct Named {
    pub sample_rate: Option<f64>,
    center_frequency: Option<f64>,
    /// A value in hertz that the name doesn't call anything. It may be a rate or a bandwidth.
    hertz: Option<f64>,
}

impl Named {
    pub fn new(path: &Path) -> Self {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let find = |pattern: &str| Regex::new(pattern).ok()?.captures(&stem);
        let (center_frequency, sample_rate) = if let Some(gqrx) = find(GQRX) {
            (number(&gqrx[1]), number(&gqrx[2]))
        } else if let Some(osmocom) =
            find(r"-f([\d.]+(?:e[-+]?\d+)?)-s([\d.]+(?:e[-+]?\d+)?)(?:-|$)")
        {
            (number(&osmocom[1]), number(&osmocom[2]))
        } else if let Some(kiwi) = find(r"\d{8}T\d{6}Z_(\d+)_") {
            (number(&kiwi[1]), None)
        } else if let Some(urh) = find(r"-(\d+(?:_\d+)?[kKMG]?)Hz-(\d+(?:_\d+)?[kKMG]?)Sps") {
            let [frequency, rate] = [1, 2].map(|part| text::number(&urh[part].replace('_', ".")));
            (frequency, rate.filter(|rate| *rate > 0.0))
        } else {
            // SDR#, HDSDR, SDRuno and others put the frequency after the time of day.
            return Self::from_words(
                &stem,
                find(r"(?i)(?:\d{8}_\d{6}Z?|baseband)_\d+k?Hz").is_some(),
            );
        };
        Self { center_frequency, sample_rate, hertz: None }
    }

    fn from_words(stem: &str, by_a_recorder: bool) -> Self {
        let (mut rates, mut centres, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let words = || stem.split(['_', '-', ' ']);
        for (before, word) in [""].into_iter().chain(words()).zip(words()) {
            let (hertz, rate) = (quantity(word, HERTZ), quantity(word, RATES));
            match before.to_lowercase().as_str() {
                "fs" | "sr" | "rate" | "samplerate" => rates.extend(hertz.or(rate)),
                "fc" | "freq" | "frequency" | "center" | "centre" if hertz.is_some() => {
                    centres.extend(hertz);
                }
                "bw" | "bandwidth" => {}
                _ => {
                    rates.extend(rate);
                    if by_a_recorder { &mut centres } else { &mut others }.extend(hertz);
                }
            }
        }
        let hertz = only(others).filter(|_| centres.is_empty());
        Self { sample_rate: only(rates), center_frequency: only(centres), hertz }
    }

    /// `rate` is the recording's. A program that `stated` it in a header had no need to name it.
    pub fn center_frequency(&self, rate: Option<f64>, stated: bool) -> Option<f64> {
        // A name may round a rate, as in 2MHz for 2.048 MS/s.
        let is_rate = |hertz: f64| rate.is_some_and(|rate| (hertz / rate - 1.0).abs() < 0.1);
        let least = if stated { 0.0 } else { rate.unwrap_or(f64::MAX).min(HIGHEST_USUAL_RATE) };
        self.center_frequency.or(self.hertz.filter(|hertz| *hertz > least && !is_rate(*hertz)))
    }
}

/// From the extension, or else from a word such as `cf32`.
pub(super) fn format(path: &Path) -> Option<Format> {
    if let Ok(format) = extension(path).parse() {
        return Some(format);
    }
    let stem = path.file_stem()?.to_string_lossy();
    if Regex::new(GQRX).ok()?.is_match(&stem) {
        return "cf32".parse().ok();
    }
    // Such names as `data` and `c8` could mean anything here.
    let plain = Regex::new(r"^(?:c[fisu]|fc|sc)\d+$").ok()?;
    let stem = stem.to_lowercase();
    let words: Vec<_> = stem.split(['_', '-', '.', ' ']).chain([""]).collect();
    let formats = words
        .windows(2)
        .filter(|pair| plain.is_match(pair[0]))
        .filter_map(|pair| Some(Format { big_endian: pair[1] == "be", ..pair[0].parse().ok()? }));
    only(formats.collect())
}

fn number(text: &str) -> Option<f64> {
    text.parse::<f64>().ok().filter(|value| value.is_finite() && *value > 0.0)
}

/// The value of a word with one of these units.
fn quantity(word: &str, units: &[(&str, i32)]) -> Option<f64> {
    let (digits, unit) = word.split_at(word.find(|c: char| c != '.' && !c.is_ascii_digit())?);
    let fits = |name: &str| name == unit || name.len() > 1 && name.eq_ignore_ascii_case(unit);
    number(&format!("{digits}e{}", units.iter().find(|(name, _)| fits(name))?.1))
}

/// The value that all agree on.
fn only<T: Copy + PartialEq>(values: Vec<T>) -> Option<T> {
    values.first().copied().filter(|first| values.iter().all(|value| value == first))
}
