//! IQ in WAV and RF64 files. No crate reads those with several data chunks or a wrong length.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

use super::format::{Format, Number};
use super::pipe::Pipe;
use super::stored::{Bytes, Packing, Stored};
use super::{Contents, Facts};

const MAX_CHUNKS: usize = 1 << 22;
/// Of any chunk but the samples, no more is read.
const MAX_HEADER: u64 = 1 << 16;

struct Wav {
    file: File,
    size: u64,
}

pub(super) fn open(path: &Path) -> Result<Contents> {
    let file = File::open(path)?;
    let mut wav = Wav { size: file.metadata()?.len(), file };
    let start = wav.read(0, 12)?;
    let known =
        start.len() == 12 && [b"RIFF", b"RF64", b"BW64"].iter().any(|id| start.starts_with(*id));
    ensure!(
        known && start.ends_with(b"WAVE"),
        "it is not a WAV file; if its samples are raw, rename it and give its format"
    );
    let (mut facts, mut warnings, mut stretches) = (Facts::default(), Vec::new(), Vec::new());
    let (mut position, mut long_size, mut encoding) = (12, None, None);
    for count in 0.. {
        ensure!(count < MAX_CHUNKS, "it has more than {MAX_CHUNKS} chunks");
        let Some((id, mut size)) = wav.chunk_at(position)? else { break };
        let body = position + 8;
        match &id {
            b"ds64" => long_size = number(&wav.read(body, size)?, 8, 8),
            b"fmt " => encoding = Some(Encoding::read(&wav.read(body, size)?)?),
            b"auxi" => facts.center_frequency = center_frequency(&wav.read(body, size)?),
            b"data" => {
                let stated = long_size.filter(|_| size == u64::from(u32::MAX)).unwrap_or(size);
                size = wav.true_size(body, stated, !stretches.is_empty())?;
                if size != stated {
                    warnings.push(format!(
                        "its length field says {stated} bytes, but it has {size}, which are read"
                    ));
                }
                stretches.push(body..body + size);
            }
            _ => {}
        }
        position = body + size + size % 2;
    }
    let (encoding, data) =
        encoding.zip(stretches.first()).context("it lacks a fmt or a data chunk")?;
    let start = wav.read(data.start, data.end - data.start)?;
    facts.format = Some(encoding.format(&start, &mut warnings)?);
    facts.sample_rate = (encoding.rate > 0).then_some(encoding.rate as f64);
    Ok(Contents {
        warnings,
        ..Contents::new(facts, Stored::new(Bytes::open(path, Packing::None)?, stretches))
    })
}

impl Wav {
    fn read(&mut self, start: u64, bytes: u64) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        self.file.seek(SeekFrom::Start(start))?;
        (&mut self.file).take(bytes.min(MAX_HEADER)).read_to_end(&mut contents)?;
        Ok(contents)
    }

    /// The name and size of the chunk that starts here, if one plausibly does.
    fn chunk_at(&mut self, position: u64) -> Result<Option<([u8; 4], u64)>> {
        let header = self.read(position, 8)?;
        let Some((id, size)) = header.first_chunk::<4>().zip(number(&header, 4, 4)) else {
            return Ok(None);
        };
        Ok((is_name(id) && (id == b"data" || position + 8 + size <= self.size))
            .then_some((*id, size)))
    }

    /// A length field wraps around past 4 GiB, and is left at 0 or too small by a crash.
    fn true_size(&mut self, start: u64, stated: u64, follows_others: bool) -> Result<u64> {
        let rest = self.size - start;
        if follows_others {
            return Ok(stated.min(rest));
        }
        for size in (0..).map(|wraps| stated + (wraps << 32)).take_while(|size| *size <= rest) {
            let end = start + size + size % 2;
            // Some taggers append an ID3v1 tag, which is no chunk.
            let tagged = end + 128 == self.size && self.read(end, 3)? == b"TAG";
            // Samples can look like a chunk's name, but then seldom like a modest size as well.
            let left = self.size.saturating_sub(end);
            let likely = |(id, size): ([u8; 4], u64)| {
                &id == b"data" || size < 1 << 24 || 8 + size + size % 2 == left
            };
            if end >= self.size || tagged || self.chunk_at(end)?.is_some_and(likely) {
                return Ok(size);
            }
        }
        Ok(rest)
    }
}

fn is_name(id: &[u8]) -> bool {
    id.iter().all(|byte| byte.is_ascii_alphanumeric() || b" _".contains(byte))
}

/// Reads the chunks before the samples.
pub(super) fn open_pipe(mut pipe: Pipe) -> Result<Contents> {
    let (mut facts, mut warnings) = (Facts::default(), Vec::new());
    let (mut long_size, mut encoding) = (None, None);
    pipe.next_bytes(12)?;
    let stated = loop {
        let header = pipe.next_bytes(8)?;
        let size = number(&header, 4, 4).filter(|_| is_name(&header[..4]));
        let size = size.context("its WAV header has no data chunk")?;
        if header.starts_with(b"data") {
            break long_size.filter(|_| size == u64::from(u32::MAX)).unwrap_or(size);
        }
        let body = pipe.next_bytes(size.min(MAX_HEADER))?;
        io::copy(&mut (&mut pipe).take(size + size % 2 - body.len() as u64), &mut io::sink())?;
        match &header[..4] {
            b"ds64" => long_size = number(&body, 8, 8),
            b"fmt " => encoding = Some(Encoding::read(&body)?),
            b"auxi" => facts.center_frequency = center_frequency(&body),
            _ => {}
        }
    };
    let encoding = encoding.context("its WAV header has no fmt chunk before the samples")?;
    let wanted = if encoding.bits == 24 { 4096 } else { 0 };
    facts.format = Some(encoding.format(pipe.peek(|it| it.len() >= wanted)?, &mut warnings)?);
    facts.sample_rate = (encoding.rate > 0).then_some(encoding.rate as f64);
    let bytes = Bytes::PipedWav(Piped { pipe, left: stated, padding: stated as usize % 2 });
    Ok(Contents { warnings, ..Contents::new(facts, Stored::endless(bytes)) })
}

/// The samples of a WAV file in a pipe. A program that writes to a pipe can't know their length, and
/// states any. So the stated length holds only if another chunk follows, or the pipe's end.
pub(super) struct Piped {
    pub pipe: Pipe,
    /// The bytes to the stated end of the data chunk, and those after that which make its size even.
    left: u64,
    padding: usize,
}

impl Read for Piped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            let padding = self.padding;
            let next = self.pipe.peek(|next| next.len() >= padding + 8)?;
            let next = next.get(padding..).unwrap_or_default();
            let is_data = next.starts_with(b"data");
            match number(next, 4, 4) {
                None if next.is_empty() => return Ok(0),
                Some(size) if is_name(&next[..4]) && (is_data || size < 1 << 24) => {
                    (self.left, self.padding) = (if is_data { size } else { 0 }, size as usize % 2);
                    let skipped = padding as u64 + 8 + size - self.left;
                    io::copy(&mut (&mut self.pipe).take(skipped), &mut io::sink())?;
                }
                _ => self.left = u64::MAX,
            }
        }
        let count = (&mut self.pipe).take(self.left).read(buffer)?;
        self.left -= count as u64;
        Ok(count)
    }
}

fn number(bytes: &[u8], start: usize, size: usize) -> Option<u64> {
    Some(
        bytes
            .get(start..start + size)?
            .iter()
            .rev()
            .fold(0, |value, byte| value << 8 | u64::from(*byte)),
    )
}

/// The fields of a fmt chunk.
struct Encoding {
    tag: u64,
    channels: u64,
    rate: u64,
    bytes_per_second: u64,
    /// nBlockAlign, the bytes of one sample of every channel.
    frame: u64,
    bits: u64,
}

impl Encoding {
    fn read(chunk: &[u8]) -> Result<Self> {
        let field = |start, size| number(chunk, start, size).context("its fmt chunk is cut short");
        Ok(Self {
            tag: if field(0, 2)? == 0xFFFE { field(24, 2)? } else { field(0, 2)? },
            channels: field(2, 2)?,
            rate: field(4, 4)?,
            bytes_per_second: field(8, 4)?,
            frame: field(12, 2)?,
            bits: field(14, 2)?,
        })
    }

    /// `start` is that of the samples.
    fn format(&self, start: &[u8], warnings: &mut Vec<String>) -> Result<Format> {
        let Self { tag, channels, frame, bits, .. } = *self;
        let least = bits.div_ceil(8);
        ensure!(
            matches!((tag, least), (1, 1..=4) | (3, 4 | 8)),
            "its samples have the encoding {tag} and {bits} bits, but only PCM and float can be read"
        );
        ensure!(
            (1..=2).contains(&channels),
            "it has {channels} channels, but IQ has two and a real signal one"
        );
        // Integers of 8 or 16 bits need no padding, so there the byte rate can outvote nBlockAlign.
        let outvoted = least <= 2 && self.bytes_per_second == self.rate * channels * least;
        let padded = tag == 1 && frame % channels == 0 && (least..=8).contains(&(frame / channels));
        let width = if padded && !outvoted { frame / channels } else { least };
        if frame != width * channels {
            warnings.push(format!(
                "its nBlockAlign of {frame} doesn't fit {channels} channel(s) of {bits} bits, and is ignored"
            ));
        }
        let number = match (tag, width) {
            (3, _) => Number::Float,
            (_, 1) => Number::Unsigned,
            _ => Number::Signed,
        };
        // The padding belongs below the bits, as zeros. ALSA's 24 bits in 32 have it above.
        let slots = || start.as_chunks::<4>().0.iter();
        let above = (least, width) == (3, 4)
            && slots().any(|slot| slot[0] != 0)
            && slots().all(|slot| slot[3] == 0 || slot[3] == 0xFF && slot[2] >= 0x80);
        Ok(Format { padding: above.into(), ..Format::new(channels == 2, number, width as usize) })
    }
}

/// SDR Console writes XML here, in UTF-8 or UTF-16. Others write numbers.
fn center_frequency(chunk: &[u8]) -> Option<f64> {
    let text: String = chunk
        .iter()
        .filter(|byte| byte.is_ascii() && **byte != 0)
        .map(|byte| char::from(*byte))
        .collect();
    let hertz = if text.starts_with("<?xml") || text.contains("RadioCenterFreq") {
        Regex::new(r#"RadioCenterFreq\s*(?:=\s*["']|>)\s*([\d.]+)"#).ok()?.captures(&text)?[1]
            .parse()
            .ok()?
    } else {
        number(chunk, 32, 4)? as f64
    };
    (hertz > 0.0).then_some(hertz)
}
