//! The files of GNU Radio's File Meta Sink. Each segment has a header: before its samples, or with
//! the other headers in a file whose name adds `.hdr`.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::format::{Format, Number};
use super::pmt::Dictionary;
use super::stored::{Bytes, Packing, Stored};
use super::{Contents, Facts, MAX_FRAME, Options, name};

const MAX_SEGMENTS: usize = 1 << 22;
/// Most headers are shorter.
const USUAL_HEADER: u64 = 512;
/// Of the user's own entries, no more is read.
const MAX_HEADER: u64 = 1 << 20;

#[derive(Clone, Copy)]
struct Header {
    /// Its own bytes, and those of the segment's samples.
    length: u64,
    bytes: u64,
    /// An item's bytes, its type's number, and whether it is complex.
    item: (u64, u64, bool),
    rate: Option<f64>,
    frequency: Option<f64>,
}

impl Header {
    fn parse(mut bytes: &[u8]) -> Option<Self> {
        let (given, fixed) = (bytes.len(), Dictionary::read(&mut bytes)?);
        let least = (given - bytes.len()) as u64;
        let count = |key| fixed.get(key).map(|value| value as u64);
        let extra = Dictionary::read(&mut bytes).unwrap_or_default();
        Some(Self {
            length: count("strt").filter(|length| *length >= least)?,
            bytes: count("bytes")?,
            item: (count("size")?, count("type")?, count("cplx")? != 0),
            // A sink that was told no rate writes 1.
            rate: fixed
                .get("rx_rate")
                .filter(|rate| rate.is_finite() && *rate > 0.0 && *rate != 1.0),
            frequency: extra.get("rx_freq").filter(|hertz| hertz.is_finite()),
        })
    }

    fn at(file: &mut File, position: u64) -> Result<Option<Self>> {
        let mut read = |most| {
            let mut bytes = Vec::with_capacity(USUAL_HEADER as usize);
            file.seek(SeekFrom::Start(position))?;
            file.by_ref().take(most).read_to_end(&mut bytes)?;
            Ok(Self::parse(&bytes))
        };
        match read(USUAL_HEADER)? {
            Some(Self { length, .. }) if length > USUAL_HEADER => read(length.min(MAX_HEADER)),
            header => Ok(header),
        }
    }

    /// Companion can't call integers complex or unsigned, so the name's format may add that.
    fn format(self, named: Option<Format>) -> Result<Format> {
        let (size, kind, complex) = self.item;
        let (number, width) = match kind {
            0..=2 => (Number::Signed, 1 << kind),
            // A C long, of either size.
            3 if size == 4 << u8::from(complex) => (Number::Signed, 4),
            3 | 4 => (Number::Signed, 8),
            5 => (Number::Float, 4),
            6 => (Number::Float, 8),
            _ => bail!("its header has the unknown sample type {kind}: give --format"),
        };
        let refines = |named: &Format| {
            let integers = number != Number::Float && named.number != Number::Float;
            integers && named.width == width && (named.complex || !complex)
        };
        Ok(named.filter(refines).unwrap_or(Format::new(complex, number, width)))
    }
}

pub(super) fn is_header(start: &[u8]) -> bool {
    Header::parse(start).is_some()
}

/// The samples and their detached headers, if `path` is either of such a pair.
pub(super) fn detached(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let (data, headers) = match path.extension() {
        Some(extension) if extension == "hdr" => (path.with_extension(""), path.into()),
        _ => (path.into(), path.with_added_extension("hdr")),
    };
    let mut file = headers.is_file().then(|| File::open(&headers).ok())??;
    Header::at(&mut file, 0).ok()?.map(|_| (data, headers))
}

/// What the headers say, as far as they have been read.
struct Segments {
    /// The first one with samples, if any has them.
    first: Header,
    bytes: u64,
    warnings: Vec<String>,
}

impl Segments {
    fn new(file: &mut File) -> Result<Self> {
        let first = Header::at(file, 0)?.context("its first header is damaged")?;
        Ok(Self { first, bytes: 0, warnings: Vec::new() })
    }

    fn add(&mut self, header: Header) {
        if self.bytes == 0 {
            self.first = header;
        }
        self.bytes = self.bytes.saturating_add(header.bytes);
        let changes = [
            ("rate", header.rate != self.first.rate),
            ("frequency", header.frequency != self.first.frequency),
            ("sample type", header.item != self.first.item),
        ];
        for (what, _) in changes.into_iter().filter(|(_, changes)| *changes && header.bytes > 0) {
            let warning = format!("its {what} changes, and the first segment's is given");
            self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
        }
    }

    fn contents(
        self,
        data: &Path,
        stretches: Vec<Range<u64>>,
        options: &Options,
    ) -> Result<Contents> {
        let Self { first, mut warnings, .. } = self;
        let format = options.facts.format.map_or_else(|| first.format(name::format(data)), Ok)?;
        ensure!(first.item.0 <= MAX_FRAME as u64, "its items are larger than {MAX_FRAME} bytes");
        let (mut channels, mut sample_rate) =
            ((first.item.0 as usize / format.bytes()).max(1), first.rate);
        if channels > 1 && options.channel.is_none() {
            warnings.push(format!(
                "it has vectors of {channels} samples, which are read as one stream of unknown rate: \
                 if they are channels, give --channel"
            ));
            (channels, sample_rate) = (1, None);
        }
        let facts = Facts { format: Some(format), sample_rate, center_frequency: first.frequency };
        let stored = Stored::new(Bytes::open(data, Packing::None)?, stretches);
        Ok(Contents {
            channels,
            warnings,
            files: vec![data.into()],
            ..Contents::new(facts, stored)
        })
    }
}

pub(super) fn open_inline(path: &Path, options: &Options) -> Result<Contents> {
    let mut file = File::open(path)?;
    let (size, mut segments) = (file.metadata()?.len(), Segments::new(&mut file)?);
    let (mut stretches, mut position) = (Vec::<Range<u64>>::new(), 0);
    while position < size {
        ensure!(stretches.len() < MAX_SEGMENTS, "it has more than {MAX_SEGMENTS} segments");
        let Some(header) = Header::at(&mut file, position)? else {
            // A segment's length is written when it ends, so a sink that was killed leaves a 0.
            let warning = match stretches.last_mut().filter(|last| last.is_empty()) {
                Some(last) => {
                    last.end = size;
                    "its last segment was not closed, and is read to the file's end".into()
                }
                None => format!("it has no header at byte {position}, so the rest is left out"),
            };
            segments.warnings.push(warning);
            break;
        };
        let start = position.saturating_add(header.length);
        position = start.saturating_add(header.bytes);
        segments.add(header);
        stretches.push(start.min(size)..position.min(size));
    }
    let cut = || "it is cut short, and is read as far as it goes".into();
    segments.warnings.extend((position > size).then(cut));
    segments.contents(path, stretches, options)
}

pub(super) fn open_detached(data: &Path, headers: &Path, options: &Options) -> Result<Contents> {
    let size = data.metadata().with_context(|| format!("cannot open {}", data.display()))?.len();
    let mut file = File::open(headers)?;
    let (end, mut segments, mut position) = (file.metadata()?.len(), Segments::new(&mut file)?, 0);
    while position < end
        && let Some(header) = Header::at(&mut file, position)?
    {
        segments.add(header);
        position = position.saturating_add(header.length);
    }
    if segments.bytes != size {
        let (name, told) = (headers.display(), segments.bytes);
        segments
            .warnings
            .push(format!("{name} tells of {told} bytes, but it has {size}, which are read"));
    }
    let mut contents = segments.contents(data, Vec::from_iter(Some(0..size)), options)?;
    contents.files.push(headers.into());
    Ok(contents)
}
