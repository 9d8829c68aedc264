//! Reads recordings, piece by piece. docs/recordings.md lists the formats.

mod archive;
mod container;
mod format;
mod gnuradio;
mod name;
mod npy;
mod pipe;
mod pmt;
mod sigmf;
mod stored;
mod wav;

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, anyhow, bail, ensure};
use container::Container;
pub use format::Format;
use name::Named;
pub(crate) use npy::header as npy_header;
use pipe::Pipe;
use stored::{Bytes, Packing, Stored};

use crate::SampleType;
use crate::radio::{self, Radio, Tuning};

/// The bytes of one sample of every channel. A block's largest item has as many.
const MAX_FRAME: usize = 1 << 27;

/// What a name, a header or the user says of a recording.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    /// How its samples are stored.
    pub format: Option<Format>,
    /// In hertz.
    pub sample_rate: Option<f64>,
    /// In hertz.
    pub center_frequency: Option<f64>,
}

/// The user's choices.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// These count for more than a header, and that for more than a name.
    pub facts: Facts,
    /// One of several interleaved channels.
    pub channel: Option<usize>,
    /// One of an archive's recordings.
    pub recording: Option<String>,
}

/// What a kind of file yields.
struct Contents {
    facts: Facts,
    stored: Stored,
    channels: usize,
    warnings: Vec<String>,
    files: Vec<PathBuf>,
    sigmf: Option<String>,
}

impl Contents {
    fn new(facts: Facts, stored: Stored) -> Self {
        Self { facts, stored, channels: 1, warnings: Vec::new(), files: Vec::new(), sigmf: None }
    }
}

/// An open recording.
pub struct Recording {
    /// In hertz.
    pub sample_rate: Option<f64>,
    /// In hertz.
    pub center_frequency: Option<f64>,
    /// The files that it is read from.
    pub files: Vec<PathBuf>,
    /// Its metadata, if it is in SigMF.
    pub(crate) sigmf: Option<String>,
    /// What has happened to the radio, if it is one.
    pub(crate) radio: Option<Arc<radio::Log>>,
    /// The most samples that are still to be read.
    most: u64,
    /// How it was opened, and the samples that it gives again whenever it ends.
    opening: (PathBuf, Options),
    repeated: Option<Range<u64>>,
    name: String,
    format: Format,
    keeps_integers: bool,
    /// The bytes of one sample of every channel, and where the chosen one starts.
    frame: (usize, usize),
    stored: Stored,
    warnings: Vec<String>,
    /// Bytes that have been read but not yet converted.
    pending: Vec<u8>,
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn contents(path: &Path, options: &Options) -> Result<Contents> {
    let (kind, meta) = (extension(path), sigmf::sibling(path, "sigmf-meta"));
    let archived = kind == "sigmf"
        || extension(&path.with_extension("")) == "sigmf" && ["gz", "xz", "zip"].contains(&&*kind);
    if path == Path::new("-") {
        return piped(Pipe::stdin()?);
    }
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder");
    match kind.as_str() {
        _ if archived => sigmf::open_archive(path, options),
        "sigmf-meta" => sigmf::open_pair(path, options),
        "sigmf-data" if meta.exists() || options.facts.format.is_none() => {
            sigmf::open_pair(&meta, options)
        }
        _ if !metadata.is_file() => piped(Pipe::new(File::open(path)?)),
        "wav" | "rf64" => wav::open(path),
        "npy" => npy::open(path),
        _ => by_its_start(path, metadata.len(), options),
    }
}

fn unreadable(kind: &str) -> anyhow::Error {
    anyhow!("it is in the {kind} format, which clradio cannot read: unpack or convert it first")
}

/// A pipe or a device. Its first bytes tell whether it has a header, so this waits for them.
fn piped(mut pipe: Pipe) -> Result<Contents> {
    match Container::of(pipe.peek(|start| !Container::may_follow(start))?) {
        Some(Container::Foreign(kind)) => Err(unreadable(kind)),
        Some(Container::GnuRadio) => {
            bail!(
                "it is in the File Meta Sink format, which can't be read from a pipe: name the file"
            )
        }
        Some(Container::Wav) => wav::open_pipe(pipe),
        Some(Container::Npy) => npy::open_pipe(pipe),
        None => Ok(Contents::new(Facts::default(), Stored::endless(Bytes::Pipe(pipe)))),
    }
}

/// A file whose name says that it is raw, or says nothing.
fn by_its_start(path: &Path, size: u64, options: &Options) -> Result<Contents> {
    let mut start = Vec::new();
    File::open(path)?.take(container::START_BYTES).read_to_end(&mut start)?;
    match (Container::of(&start), gnuradio::detached(path)) {
        (Some(Container::Foreign(kind)), _) => Err(unreadable(kind)),
        (Some(Container::Wav), _) => wav::open(path),
        (Some(Container::Npy), _) => npy::open(path),
        // Headers before the samples count for more than a .hdr file, which may be left over.
        (Some(Container::GnuRadio), pair) if pair.as_ref().is_none_or(|(data, _)| data == path) => {
            gnuradio::open_inline(path, options)
        }
        (_, Some((data, headers))) => gnuradio::open_detached(&data, &headers, options),
        _ => {
            let stored = Stored::new(Bytes::open(path, Packing::None)?, Some(0..size));
            Ok(Contents::new(Facts::default(), stored))
        }
    }
}

impl Recording {
    /// Opens a file, or for `-` the standard input.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let name = if path == Path::new("-") {
            "the standard input".into()
        } else {
            path.display().to_string()
        };
        let opened = contents(path, options)
            .and_then(|contents| Self::with(contents, path, options, name.clone()));
        opened.with_context(|| format!("cannot open {name}"))
    }

    fn with(contents: Contents, path: &Path, options: &Options, name: String) -> Result<Self> {
        let Contents { facts: header, stored, channels, warnings, mut files, sigmf } = contents;
        // Detached headers go by the name of their samples.
        let own = if extension(path) == "hdr" { path.with_extension("") } else { path.into() };
        let (given, named) = (options.facts, Named::new(&own));
        let Some(format) = given.format.or(header.format).or_else(|| name::format(path)) else {
            bail!("nothing tells its sample format: give --format, such as cu8, cs8, cs16 or cf32");
        };
        let channel =
            options.channel.or((channels == 1).then_some(0)).filter(|channel| *channel < channels);
        let channel = channel.with_context(|| {
            format!("it has {channels} channel(s): give --channel, from 0 to {}", channels - 1)
        })?;
        let sample_rate = given.sample_rate.or(header.sample_rate).or(named.sample_rate);
        let own_rate = header.sample_rate.or(named.sample_rate).or(sample_rate);
        let named = named.center_frequency(own_rate, header.sample_rate.is_some());
        // A WAV header's field ends at 4.29 GHz.
        let too_high =
            named.filter(|hertz| *hertz > f64::from(u32::MAX) && extension(path) == "wav");
        files.push(path.into());
        Ok(Self {
            sample_rate,
            center_frequency: given
                .center_frequency
                .or(too_high)
                .or(header.center_frequency)
                .or(named),
            frame: (channels * format.bytes(), channel * format.bytes()),
            pending: Vec::new(),
            most: u64::MAX,
            sigmf,
            radio: None,
            opening: (path.into(), options.clone()),
            repeated: None,
            files,
            name,
            format,
            keeps_integers: false,
            stored,
            warnings,
        })
    }

    /// A radio's samples, as a recording with no end.
    pub(crate) fn of_radio(radio: Radio) -> Result<Self> {
        let (Tuning { rate, frequency, sample_type, warning, .. }, log) =
            (radio.tuning.clone(), radio.log.clone());
        let name = if sample_type == SampleType::Complex { "cf32" } else { sample_type.name() };
        let facts = Facts {
            format: Some(name.parse()?),
            sample_rate: Some(rate),
            center_frequency: Some(frequency),
        };
        let mut contents = Contents::new(facts, Stored::endless(Bytes::Radio(radio.into())));
        contents.warnings.extend(warning);
        let recording =
            Self::with(contents, Path::new("-"), &Options::default(), log.name.clone())?;
        Ok(Self { radio: Some(log), files: Vec::new(), ..recording })
    }

    /// The samples that a radio has lost before the next ones, for which this waits.
    pub(crate) fn gap(&mut self) -> u64 {
        if self.most == 0 { 0 } else { self.stored.gap() }
    }

    /// The type of the samples that [`read`](Self::read) gives.
    pub fn sample_type(&self) -> SampleType {
        if self.keeps_integers { SampleType::S16 } else { self.format.sample_type() }
    }

    /// Makes real samples of 16 bits stay integers, and returns the [type](Self::sample_type).
    pub(crate) fn keep_integers(&mut self) -> SampleType {
        self.keeps_integers =
            self.format == Format::new(false, format::Number::Signed, 2) && self.frame.0 == 2;
        self.sample_type()
    }

    /// The samples that are left, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        Some(self.most.min((self.stored.len()? + self.pending.len() as u64) / self.frame.0 as u64))
    }

    /// Once the flag is raised, a pipe ends with the samples that it holds.
    pub(crate) fn end_when(&mut self, flag: &'static AtomicBool) {
        self.stored.end_when(flag);
    }

    /// Leaves samples out, before any has been read.
    pub fn skip(&mut self, samples: u64) {
        self.stored.skip(samples.saturating_mul(self.frame.0 as u64).min(1_u64 << 63));
    }

    /// Makes it end after so many more samples.
    pub(crate) fn limit(&mut self, samples: u64) {
        self.most = samples;
    }

    /// Makes a file, which is at its sample `first`, give the rest again whenever it ends.
    pub(crate) fn repeat(&mut self, first: u64) {
        self.repeated = self.remaining().map(|length| first..first + length);
    }

    /// Opens it anew, since a compressed file can't seek.
    fn begin_again(&mut self, samples: Range<u64>) -> Result<()> {
        let mut again = Self::open(&self.opening.0, &self.opening.1)?;
        again.skip(samples.start);
        again.limit(samples.end - samples.start);
        let is_same = again.remaining() == Some(again.most)
            && again.format == self.format
            && again.frame == self.frame;
        ensure!(is_same, "{} has changed while it was played", self.name);
        (self.stored, self.most, self.pending) = (again.stored, again.most, Vec::new());
        Ok(())
    }

    /// The warnings that have not been taken yet.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.drain(..).map(|warning| format!("{}: {warning}", self.name)).collect()
    }

    /// Puts whole samples at the front of `output`, which has room for one at least, and returns
    /// their bytes. That is 0 at the end. From a pipe, it gives what has come.
    pub fn read(&mut self, output: &mut [u8]) -> Result<usize> {
        /// What is converted at once stays in the cache.
        const STAGED: usize = 1 << 18;
        if let Some(samples) = self.repeated.clone().filter(|_| self.remaining() == Some(0)) {
            self.begin_again(samples)?;
        }
        let (size, (frame, start)) = (self.sample_type().bytes(), self.frame);
        let room = self.most.min((output.len() / size) as u64) as usize;
        let frames = if room == 0 {
            0
        } else if (self.format.is_direct() || self.keeps_integers) && frame == size {
            self.read_frames(&mut output[..room * size])?
        } else {
            let mut stored = vec![0; room.min(STAGED.div_ceil(frame)) * frame];
            let (frames, own) = (self.read_frames(&mut stored)?, self.format.bytes());
            (0..frames).filter(|_| frame > own).for_each(|n| {
                stored.copy_within(n * frame + start..n * frame + start + own, n * own)
            });
            self.format.convert(&stored[..frames * own], output);
            frames
        };
        self.most -= frames as u64;
        Ok(frames * size)
    }

    fn read_frames(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let (frame, mut filled) = (self.frame.0, self.pending.len());
        buffer[..filled].copy_from_slice(&std::mem::take(&mut self.pending));
        while filled < frame {
            match self.stored.read(&mut buffer[filled..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) => {
                    self.warnings.extend((filled > 0).then(|| {
                        format!("it ends {filled} byte(s) into a sample, which is left out")
                    }));
                    return Ok(0);
                }
                count => filled += count.with_context(|| format!("cannot read {}", self.name))?,
            }
        }
        self.pending = buffer[filled - filled % frame..filled].into();
        Ok(filled / frame)
    }

    /// Like [`read`](Self::read), but it gives fewer bytes than there is room for only at the end,
    /// or where a radio has lost samples.
    pub fn fill(&mut self, output: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while output.len() - filled >= self.sample_type().bytes() {
            if filled > 0 && self.gap() > 0 {
                break;
            }
            match self.read(&mut output[filled..])? {
                0 => break,
                bytes => filled += bytes,
            }
        }
        Ok(filled)
    }
}
