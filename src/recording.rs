//! Reads raw IQ recordings.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::SampleType;

/// How a recording stores its samples: I then Q, little-endian.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// Unsigned bytes, as from rtl_sdr
    Cu8,
    /// Signed bytes, as from hackrf_transfer
    Cs8,
    /// Signed 16-bit integers
    Cs16,
    /// 32-bit floats, as from GNU Radio
    Cf32,
}

impl Format {
    fn of(path: &Path) -> Result<Self> {
        Ok(match extension(path).as_str() {
            "cu8" | "complex16u" => Self::Cu8,
            "cs8" | "complex16s" => Self::Cs8,
            "cs16" | "complex32s" => Self::Cs16,
            "cf32" | "fc32" | "cfile" | "complex" => Self::Cf32,
            _ => bail!(
                "the name {} doesn't tell its sample format: give --format cu8, cs8, cs16 or cf32",
                path.display()
            ),
        })
    }

    pub fn sample_type(self) -> SampleType {
        match self {
            Self::Cu8 => SampleType::Cu8,
            Self::Cs8 => SampleType::Cs8,
            Self::Cs16 => SampleType::Cs16,
            Self::Cf32 => SampleType::Complex,
        }
    }
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) struct Recording {
    pub format: Format,
    path: PathBuf,
    file: File,
}

impl Recording {
    pub fn open(path: &Path, format: Option<Format>) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        if matches!(extension(path).as_str(), "wav" | "npy" | "sigmf" | "sigmf-meta") {
            bail!("{} has a header, and only raw samples can be read", path.display());
        }
        Ok(Self { format: format.map_or_else(|| Format::of(path), Ok)?, path: path.into(), file })
    }

    /// The next bytes, which may end within a sample. They are empty at the end.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
        loop {
            match self.file.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                count => {
                    return Ok(&buffer[..count
                        .with_context(|| format!("cannot read {}", self.path.display()))?]);
                }
            }
        }
    }
}
