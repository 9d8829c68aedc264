//! How a file stores its samples.

use std::str::FromStr;

use anyhow::{Error, Result, anyhow};

use crate::SampleType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Float,
    Signed,
    Unsigned,
}

/// One of SigMF's datatypes, or WAV's 24-bit integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub(super) complex: bool,
    pub(super) number: Number,
    /// The bytes of I, or of Q.
    pub(super) width: usize,
    pub(super) big_endian: bool,
    /// The bytes of that width above an integer's highest bit.
    pub(super) padding: usize,
}

impl FromStr for Format {
    type Err = Error;

    /// Takes SigMF's names, and the usual extensions.
    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let name = match lower.as_str() {
            "complex16u" | "uc8" | "data" => "cu8",
            "complex16s" | "c8" | "sc8" => "cs8",
            "complex32u" => "cu16",
            "complex32s" | "c16" | "sc16" => "cs16",
            "c32" | "sc32" => "cs32",
            "cfile" | "fc32" | "complex" => "cf32",
            "fc64" => "cf64",
            name => name,
        };
        let (complex, name) = name
            .strip_prefix('c')
            .map_or((false, name.strip_prefix('r').unwrap_or(name)), |rest| (true, rest));
        let (name, order) = name.split_once('_').unwrap_or((name, "le"));
        let (number, width) = match name.split_at_checked(1).unwrap_or_default() {
            ("f", bits @ ("32" | "64")) => (Some(Number::Float), bits),
            ("i" | "s", bits @ ("8" | "16" | "32")) => (Some(Number::Signed), bits),
            ("u", bits @ ("8" | "16" | "32")) => (Some(Number::Unsigned), bits),
            _ => (None, ""),
        };
        let number = number.filter(|_| ["le", "be"].contains(&order));
        let number = number.ok_or_else(|| {
            anyhow!("{text:?} is no sample format, such as cu8, cs8, cs16, cf32 or ci32_be")
        })?;
        let width = width.parse::<usize>()? / 8;
        Ok(Self { big_endian: order == "be", ..Self::new(complex, number, width) })
    }
}

impl Format {
    /// Little-endian.
    pub(super) fn new(complex: bool, number: Number, width: usize) -> Self {
        Self { complex, number, width, big_endian: false, padding: 0 }
    }

    /// The size of one sample in the file.
    pub(super) fn bytes(self) -> usize {
        self.width << usize::from(self.complex)
    }

    /// The type in which the samples are handed on. Small integers keep their size.
    pub fn sample_type(self) -> SampleType {
        match (self.complex, self.number, self.width) {
            (false, ..) => SampleType::Real,
            (_, Number::Unsigned, 1) => SampleType::Cu8,
            (_, _, 1) => SampleType::Cs8,
            (_, _, 2) => SampleType::Cs16,
            _ => SampleType::Complex,
        }
    }

    /// Whether the file's bytes are of that type already.
    pub(super) fn is_direct(self) -> bool {
        match (self.number, self.width) {
            (_, 1) => self.complex,
            _ if self.big_endian => false,
            (Number::Signed, 2) => self.complex,
            (number, width) => (number, width) == (Number::Float, 4),
        }
    }

    /// Converts whole samples to that type.
    pub(super) fn convert(self, stored: &[u8], output: &mut [u8]) {
        let kind = self.sample_type();
        let size = kind.bytes() >> usize::from(self.complex);
        for (part, y) in stored.chunks_exact(self.width).zip(output.chunks_exact_mut(size)) {
            // In the top bytes, an integer of any width has the full scale 2⁶³.
            let mut bytes = [0; 8];
            bytes[8 - self.width..].copy_from_slice(part);
            if self.big_endian {
                bytes[8 - self.width..].reverse();
            }
            let bits = u64::from_le_bytes(bytes) << (8 * self.padding);
            let signed = (bits ^ (u64::from(self.number == Number::Unsigned) << 63)) as i64;
            match (kind, self.number, self.width) {
                (SampleType::Cu8 | SampleType::Cs8, ..) => y[0] = part[0],
                (SampleType::Cs16, ..) => y.copy_from_slice(&((signed >> 48) as i16).to_ne_bytes()),
                (_, Number::Float, 4) => y.copy_from_slice(&((bits >> 32) as u32).to_ne_bytes()),
                (_, Number::Float, _) => {
                    y.copy_from_slice(&(f64::from_bits(bits) as f32).to_ne_bytes())
                }
                (_, Number::Unsigned, 1) => {
                    y.copy_from_slice(&((f32::from(part[0]) - 127.5) / 127.5).to_ne_bytes())
                }
                _ => y.copy_from_slice(&(signed as f32 / 2_f32.powi(63)).to_ne_bytes()),
            }
        }
    }
}
