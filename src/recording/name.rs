//! What a file's name says.

use std::path::Path;

use regex_lite::Regex;

use super::{Facts, extension};
use crate::text;

pub(super) fn facts(path: &Path) -> Facts {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut facts = Facts { format: extension(path).parse().ok(), ..Facts::default() };
    let find = |pattern: &str| Regex::new(pattern).ok()?.captures(&stem);
    if let Some(gqrx) = find(r"(?i)gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc") {
        (facts.center_frequency, facts.sample_rate) = (number(&gqrx[1]), number(&gqrx[2]));
        facts.format = facts.format.or("cf32".parse().ok());
    } else if let Some(osmocom) = find(r"-f([\d.]+(?:e[-+]?\d+)?)-s([\d.]+(?:e[-+]?\d+)?)(?:-|$)") {
        (facts.center_frequency, facts.sample_rate) = (number(&osmocom[1]), number(&osmocom[2]));
    } else if let Some(kiwi) = find(r"\d{8}T\d{6}Z_(\d+)_") {
        facts.center_frequency = number(&kiwi[1]);
    } else if let Some(urh) = find(r"-(\d+(?:_\d+)?[kKMG]?)Hz-(\d+(?:_\d+)?[kKMG]?)Sps") {
        let [frequency, rate] = [1, 2].map(|part| text::number(&urh[part].replace('_', ".")));
        (facts.center_frequency, facts.sample_rate) = (frequency, rate.filter(|rate| *rate > 0.0));
    } else {
        // As rtl_433 has it, a bare M marks the frequency and a bare k the rate. A bare m is a band.
        facts.center_frequency =
            only(&stem, &[("Hz", 0), ("kHz", 3), ("MHz", 6), ("M", 6), ("GHz", 9)]);
        facts.sample_rate =
            only(&stem, &[("sps", 0), ("ksps", 3), ("k", 3), ("K", 3), ("Msps", 6)]);
    }
    facts
}

fn number(text: &str) -> Option<f64> {
    text.parse::<f64>().ok().filter(|value| value.is_finite() && *value > 0.0)
}

/// The value of the words with one of these units, if they agree. Each unit has its power of ten.
fn only(stem: &str, units: &[(&str, i32)]) -> Option<f64> {
    let mut values = stem.split(['_', '-', ' ']).filter_map(|word| {
        let (digits, unit) = word.split_at(word.find(|c: char| c != '.' && !c.is_ascii_digit())?);
        let fits = |name: &str| name == unit || name.len() > 1 && name.eq_ignore_ascii_case(unit);
        number(&format!("{digits}e{}", units.iter().find(|(name, _)| fits(name))?.1))
    });
    values.next().filter(|first| values.all(|value| value == *first))
}
