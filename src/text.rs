//! Text and numbers as people save and type them.

use anyhow::{Context, Result};

/// UTF-8, or with a byte-order mark also UTF-16, as Windows writes it.
pub(crate) fn decode(bytes: Vec<u8>) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    (!malformed).then(|| text.into()).context("it is not UTF-8 text")
}

/// A finite number such as `2400000`, `2.4e6`, `2.4M` or `2.4 MHz`.
pub(crate) fn number(text: &str) -> Option<f64> {
    let text = text.trim().replace('_', "");
    let text =
        ["Hz", "hz", "S/s", "sps"].iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(&text);
    let powers = [("k", 3), ("K", 3), ("M", 6), ("G", 9)];
    let scaled = powers
        .iter()
        .find_map(|(suffix, power)| Some(format!("{}e{power}", text.strip_suffix(suffix)?.trim())));
    scaled.as_deref().unwrap_or(text.trim()).parse().ok().filter(|value: &f64| value.is_finite())
}
