//! What a file's name says.

use std::path::Path;

use regex_lite::Regex;

use super::{Facts, extension};

pub(super) fn facts(path: &Path) -> Facts {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut facts = Facts { format: extension(path).parse().ok(), ..Facts::default() };
    let find = |pattern: &str| Regex::new(pattern).ok()?.captures(&stem);
    let number =
        |text: &str| text.parse::<f64>().ok().filter(|value| value.is_finite() && *value > 0.0);
    if let Some(gqrx) = find(r"(?i)gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc") {
        (facts.center_frequency, facts.sample_rate) = (number(&gqrx[1]), number(&gqrx[2]));
        facts.format = facts.format.or("cf32".parse().ok());
    } else if let Some(osmocom) = find(r"-f([\d.]+(?:e[-+]?\d+)?)-s([\d.]+(?:e[-+]?\d+)?)(?:-|$)") {
        (facts.center_frequency, facts.sample_rate) = (number(&osmocom[1]), number(&osmocom[2]));
    } else if let Some(kiwi) = find(r"\d{8}T\d{6}Z_(\d+)_") {
        facts.center_frequency = number(&kiwi[1]);
    } else {
        for word in stem.to_lowercase().split(['_', '-', ' ']) {
            let (digits, unit) =
                word.split_at(word.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(0));
            // As rtl_433 has it, a bare M marks the frequency and a bare k the rate.
            let (field, power) = match unit {
                "hz" => (&mut facts.center_frequency, 0),
                "khz" => (&mut facts.center_frequency, 3),
                "mhz" | "m" => (&mut facts.center_frequency, 6),
                "ghz" => (&mut facts.center_frequency, 9),
                "sps" => (&mut facts.sample_rate, 0),
                "ksps" | "k" => (&mut facts.sample_rate, 3),
                "msps" => (&mut facts.sample_rate, 6),
                _ => continue,
            };
            *field = field.or(number(&format!("{digits}e{power}")));
        }
    }
    facts
}
