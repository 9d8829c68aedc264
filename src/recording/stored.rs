//! The stretches of a file, possibly a compressed one, that hold samples.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};

use super::pipe::Pipe;
use super::wav;
use crate::radio::Radio;

/// How a file's bytes are unpacked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    None,
    Gzip,
    Xz,
    /// From this offset on, as in a zip file.
    Deflate(u64),
}

/// The dictionary of `xz -9` is 64 MiB.
const XZ_KIB: u32 = 256 << 10;

pub(super) enum Bytes {
    File(File),
    Pipe(Pipe),
    PipedWav(wav::Piped),
    Stream(Box<dyn Read + Send>),
    Radio(Box<Radio>),
}

impl Bytes {
    pub fn open(path: &Path, packing: Packing) -> Result<Self> {
        let mut file =
            File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(match packing {
            Packing::None if file.metadata()?.is_file() => Self::File(file),
            Packing::None => Self::Pipe(Pipe::new(file)),
            Packing::Gzip => Self::Stream(Box::new(flate2::read::MultiGzDecoder::new(file))),
            Packing::Xz => Self::Stream(Box::new(lzma_rust2::XzReader::new_mem_limit(
                BufReader::new(file),
                true,
                XZ_KIB,
            ))),
            Packing::Deflate(start) => {
                file.seek(SeekFrom::Start(start))?;
                Self::Stream(Box::new(flate2::read::DeflateDecoder::new(file)))
            }
        })
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Pipe(pipe) => pipe.read(buffer),
            Self::PipedWav(wav) => wav.read(buffer),
            Self::Stream(stream) => stream.read(buffer),
            Self::Radio(radio) => radio.read(buffer),
        }
    }
}

/// Reads some stretches, which are in order, as one stream.
pub(super) struct Stored {
    bytes: Bytes,
    /// The one stretch of a pipe has no end.
    stretches: VecDeque<Range<u64>>,
    /// Where `bytes` stands.
    position: u64,
}

impl Stored {
    const ENDLESS: Range<u64> = 0..u64::MAX;

    /// All of a pipe.
    pub fn endless(bytes: Bytes) -> Self {
        Self::new(bytes, Some(Self::ENDLESS))
    }

    /// `bytes` must stand at their start.
    pub fn new(bytes: Bytes, stretches: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self {
            bytes,
            stretches: stretches.into_iter().filter(|stretch| !stretch.is_empty()).collect(),
            position: 0,
        }
    }

    /// The bytes that are left, if that is known.
    pub fn len(&self) -> Option<u64> {
        self.stretches
            .iter()
            .map(|stretch| (stretch.end < u64::MAX).then(|| stretch.end - stretch.start))
            .sum()
    }

    pub fn end_when(&mut self, flag: &'static AtomicBool) {
        match &mut self.bytes {
            Bytes::Pipe(pipe) | Bytes::PipedWav(wav::Piped { pipe, .. }) => pipe.end = Some(flag),
            Bytes::Radio(radio) => radio.end = Some(flag),
            Bytes::File(_) | Bytes::Stream(_) => {}
        }
    }

    /// The samples that a radio has lost before its next ones, for which this waits.
    pub fn gap(&mut self) -> u64 {
        if let Bytes::Radio(radio) = &mut self.bytes { radio.gap() } else { 0 }
    }

    pub fn skip(&mut self, mut bytes: u64) {
        while let Some(stretch) = self.stretches.front_mut() {
            let step = bytes.min(stretch.end - stretch.start);
            (stretch.start, bytes) = (stretch.start + step, bytes - step);
            if !stretch.is_empty() {
                break;
            }
            self.stretches.pop_front();
        }
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(Range { start, end }) = self.stretches.front().cloned() else { return Ok(0) };
        match &mut self.bytes {
            _ if self.position == start => {}
            Bytes::File(file) => _ = file.seek(SeekFrom::Start(start))?,
            stream => {
                _ = io::copy(&mut stream.take(start - self.position), &mut io::sink())?;
            }
        }
        self.position = start;
        let count = self.bytes.by_ref().take(end - start).read(buffer)?;
        if count == 0 && end < u64::MAX && !buffer.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "it ends before its samples do",
            ));
        }
        self.position += count as u64;
        self.skip(count as u64);
        Ok(count)
    }
}
