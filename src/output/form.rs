//! The form of output that a name asks for.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::folder::Folder;
use super::map::Levels;
use super::ruler::Ruler;
use super::waterfall::Waterfall;
use super::{History, headers, names, picture, sigmf};
use crate::SampleType;
use crate::flowgraph::Stream;
use crate::recording::{Format, extension};

type Header = fn(&Stream, u64) -> Result<Vec<u8>>;

/// Where an output's samples go as they come.
pub(super) enum Sink {
    /// Raw samples for a pipe or a device, which a rename would replace.
    Direct(Box<dyn Write + Send>),
    /// Samples after a header. The file is opened for the first of them.
    File(PathBuf, Header, Option<File>),
    Folder(Folder),
    /// They go only into a summary.
    Nothing,
}

/// A file that tells of all samples so far, and so is written whole each time.
#[derive(Clone)]
pub(super) enum Summary {
    Sigmf,
    Picture(Waterfall),
    Map(Levels),
}

pub(super) struct Form {
    pub sink: Sink,
    pub summary: Option<(PathBuf, Summary)>,
}

/// The integer samples that a name asks for, if it does.
pub(crate) fn integers(path: &Path) -> Option<SampleType> {
    let kind = extension(path).parse::<Format>().ok()?.sample_type();
    [SampleType::Cu8, SampleType::Cs8, SampleType::Cs16].contains(&kind).then_some(kind)
}

impl Form {
    /// Refuses a name that misstates the samples' type, or that is one of `sources`.
    pub fn of(path: &Path, stream: &Stream, sources: &[PathBuf]) -> Result<Self> {
        let only = |sink| Self { sink, summary: None };
        if path == Path::new("-") {
            ensure!(
                !io::IsTerminal::is_terminal(&io::stdout()),
                "raw samples are not written to a terminal"
            );
            return Ok(only(Sink::Direct(Box::new(io::stdout()))));
        }
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Ok(only(Sink::Folder(Folder::create(path, stream)?)));
        }
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Ok(only(Sink::Direct(Box::new(File::create(path)?))));
        }
        let (kind, samples) = (extension(path), stream.item.sample_type);
        let none: Header = |_, _| Ok(Vec::new());
        if kind == "sigmf-meta" || kind == "sigmf-data" {
            let part = |kind| names::checked(&path.with_extension(kind), sources);
            let summary = Some((part("sigmf-meta")?, Summary::Sigmf));
            return Ok(Self { sink: Sink::File(part("sigmf-data")?, none, None), summary });
        }
        let path = names::checked(path, sources)?;
        let header: Header = match kind.as_str() {
            "png" => {
                let picture = match &stream.map {
                    Some(map) => Summary::Map(Levels::new(map.clone())),
                    None => Summary::Picture(Waterfall::new(Ruler::new(stream), stream.decibels)),
                };
                return Ok(Self { sink: Sink::Nothing, summary: Some((path, picture)) });
            }
            "npy" => headers::npy,
            "wav" => headers::wav,
            "bin" | "raw" | "dat" => none,
            _ => {
                let wanted = match samples {
                    SampleType::Real => "f32",
                    SampleType::Complex => "cf32",
                    SampleType::Byte | SampleType::S8 | SampleType::S16 | SampleType::S32 => "bin",
                    integers => integers.name(),
                };
                ensure!(
                    kind.parse::<Format>()
                        .ok()
                        .is_some_and(|format| Some(format) == wanted.parse().ok()),
                    "the flowgraph gives {} samples, so the name must end in .{wanted}, .npy, .wav, .sigmf-meta or .png",
                    samples.name()
                );
                none
            }
        };
        header(stream, 0)?;
        Ok(only(Sink::File(path, header, None)))
    }

    /// The files that it will make or replace.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = match &self.sink {
            Sink::Direct(_) | Sink::Nothing => Vec::new(),
            Sink::File(path, ..) => vec![path.clone()],
            Sink::Folder(folder) => folder.files(),
        };
        files.extend(self.summary.iter().map(|(path, _)| path.clone()));
        files
    }
}

impl Summary {
    pub fn take(&mut self, samples: &[u8]) {
        match self {
            Self::Sigmf => {}
            Self::Picture(waterfall) => waterfall.write(samples),
            Self::Map(levels) => levels.write(samples),
        }
    }

    /// The file's contents, once the stream has had so many bytes.
    pub fn contents(&self, stream: &Stream, bytes: u64, history: &History) -> Result<Vec<u8>> {
        let marks = || history.marks().unwrap_or_default();
        match self {
            Self::Sigmf => {
                let items = bytes / stream.item.bytes() as u64;
                Ok(sigmf::metadata(stream, items, history.metadata().as_deref(), &marks()).into())
            }
            Self::Picture(waterfall) => picture::draw(waterfall, stream, &marks())?.png(),
            Self::Map(levels) => levels.draw(stream)?.png(),
        }
    }
}
