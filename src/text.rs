//! Text and numbers as people save and type them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use num_complex::Complex64;

/// UTF-8, or with a byte-order mark also UTF-16, as Windows writes it.
pub(crate) fn decode(bytes: Vec<u8>) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    (!malformed).then(|| text.into()).context("it is not UTF-8 text")
}

/// A file's text, with its lines ended in one way. The limit stops a recording that was given in its
/// place from being loaded.
pub(crate) fn read(path: &Path, most_bytes: u64) -> Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe tells no size beforehand.
    let fits = file.metadata()?.len() <= most_bytes
        && file.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 <= most_bytes;
    ensure!(fits, "it is larger than {most_bytes} bytes");
    Ok(decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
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

/// A time in seconds, such as `1.5`, `1.5s`, `200 ms` or `50u`. A lone `m` may be meant as mega.
pub(crate) fn seconds(text: &str) -> Option<f64> {
    let text = text.trim().replace(['µ', 'μ'], "u");
    let powers = [("ms", -3), ("us", -6), ("u", -6), ("ns", -9), ("n", -9), ("s", 0)];
    let scaled = powers
        .iter()
        .find_map(|(suffix, power)| Some(format!("{}e{power}", text.strip_suffix(suffix)?.trim())));
    let plain = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
    scaled.as_deref().and_then(plain).or_else(|| plain(text.trim_end_matches('s')))
}

/// Either of those, or a complex number such as `1+2j` or `(0.5 - 1i)`.
pub(crate) fn value(text: &str) -> Option<Complex64> {
    let complex = || {
        let text = text.replace([' ', '(', ')'], "").to_lowercase();
        let is_complex = text.ends_with(['i', 'j']) && text.contains(|c: char| c.is_ascii_digit());
        text.parse().ok().filter(|x: &Complex64| is_complex && x.is_finite())
    };
    number(text).or_else(|| seconds(text)).map(Into::into).or_else(complex)
}

/// A name such as `Blackman-Harris`, as clradio spells it.
pub(crate) fn word(text: &str) -> String {
    text.trim().to_lowercase().replace([' ', '-'], "_")
}

/// Whether it is a number with a lone `m`.
pub(crate) fn is_milli_or_mega(text: &str) -> bool {
    text.strip_suffix('m').is_some_and(|digits| digits.trim().parse::<f64>().is_ok())
}
