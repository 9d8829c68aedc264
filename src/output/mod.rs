//! Writes the result of a run, in the form that its name says.

mod canvas;
mod folder;
mod headers;
mod map;
mod notes;
mod partial;
mod picture;
mod ruler;
mod sigmf;
mod waterfall;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use folder::Folder;
use map::Levels;
use partial::Partial;
pub(crate) use partial::abandon;
use ruler::Ruler;
use waterfall::Waterfall;

use crate::SampleType;
use crate::flowgraph::{Mark, Stream};
use crate::recording::{Format, extension};

type Header = fn(&Stream, u64) -> Result<Vec<u8>>;

enum Form {
    /// Raw samples for a pipe or a device, which a rename would replace.
    Direct(Box<dyn Write>),
    /// Samples after a header, which is written again at the end.
    File(Partial, Header),
    /// The samples and their metadata.
    Sigmf(Partial, Partial),
    Picture(Partial, Waterfall),
    Map(Partial, Levels),
    Folder(Folder),
}

/// What a run knows at its end, besides its samples.
pub(crate) struct History<'a> {
    /// The first recording's metadata.
    pub sigmf: Option<&'a str>,
    pub marks: &'a [Mark],
}

pub(crate) struct Output {
    path: PathBuf,
    stream: Stream,
    form: Form,
    bytes: u64,
}

/// The integer samples that a name asks for, if it does.
pub(crate) fn integers(path: &Path) -> Option<SampleType> {
    let kind = extension(path).parse::<Format>().ok()?.sample_type();
    [SampleType::Cu8, SampleType::Cs8, SampleType::Cs16].contains(&kind).then_some(kind)
}

/// Gives completed files their names. A signal finds all of them named, or none.
pub(crate) fn publish(outputs: Vec<Output>) -> Result<()> {
    let _unfinished = partial::unfinished();
    outputs.into_iter().try_for_each(|output| match output.form {
        Form::Direct(_) => Ok(()),
        Form::File(partial, _) | Form::Picture(partial, _) | Form::Map(partial, _) => {
            partial.finish()
        }
        Form::Sigmf(data, meta) => data.finish().and_then(|()| meta.finish()),
        Form::Folder(folder) => folder.finish(),
    })
}

impl Output {
    /// Refuses a name that misstates the samples' type, or that is one of `sources`.
    pub fn create(path: &Path, stream: &Stream, sources: &[PathBuf]) -> Result<Self> {
        let form = Self::form(path, stream, sources)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.into(), stream: stream.clone(), form, bytes: 0 })
    }

    fn form(path: &Path, stream: &Stream, sources: &[PathBuf]) -> Result<Form> {
        if path == Path::new("-") {
            ensure!(
                !io::IsTerminal::is_terminal(&io::stdout()),
                "raw samples are not written to a terminal"
            );
            return Ok(Form::Direct(Box::new(io::stdout())));
        }
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Folder::create(path, stream, sources).map(Form::Folder);
        }
        let (kind, samples) = (extension(path), stream.item.sample_type);
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Ok(Form::Direct(Box::new(File::create(path)?)));
        }
        if kind == "sigmf-meta" || kind == "sigmf-data" {
            let meta = Partial::create(&path.with_extension("sigmf-meta"), sources)?;
            return Ok(Form::Sigmf(
                Partial::create(&path.with_extension("sigmf-data"), sources)?,
                meta,
            ));
        }
        let mut partial = Partial::create(path, sources)?;
        let header: Header = match kind.as_str() {
            "png" if let Some(map) = &stream.map => {
                return Ok(Form::Map(partial, Levels::new(map.clone())));
            }
            "png" => {
                return Ok(Form::Picture(
                    partial,
                    Waterfall::new(Ruler::new(stream), stream.decibels),
                ));
            }
            "npy" => headers::npy,
            "wav" => headers::wav,
            "bin" | "raw" | "dat" => |_, _| Ok(Vec::new()),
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
                |_, _| Ok(Vec::new())
            }
        };
        partial.file().write_all(&header(stream, 0)?)?;
        Ok(Form::File(partial, header))
    }

    /// As it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the file will misstate, if anything.
    pub fn warning(&self) -> Option<String> {
        let is_wav = matches!(self.form, Form::File(..)) && extension(&self.path) == "wav"
            || matches!(self.form, Form::Folder(_));
        let rate =
            self.stream.rate.filter(|rate| is_wav && (rate.round() / rate - 1.0).abs() > 1e-6)?;
        let name = self.path.display();
        Some(format!(
            "{name}: a WAV file's rate is a whole number, so {rate} becomes {}",
            rate.round()
        ))
    }

    /// The files that it will make or replace.
    pub fn files(&self) -> Vec<&Path> {
        match &self.form {
            Form::Direct(_) => Vec::new(),
            Form::File(partial, _) | Form::Picture(partial, _) | Form::Map(partial, _) => {
                vec![partial.path()]
            }
            Form::Sigmf(data, meta) => vec![data.path(), meta.path()],
            Form::Folder(folder) => folder.files(),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        let written = match &mut self.form {
            Form::Direct(pipe) => {
                pipe.write_all(bytes).and_then(|()| pipe.flush()).map_err(Into::into)
            }
            Form::File(partial, _) | Form::Sigmf(partial, _) => {
                partial.file().write_all(bytes).map_err(Into::into)
            }
            Form::Picture(_, waterfall) => {
                waterfall.write(bytes);
                Ok(())
            }
            Form::Map(_, levels) => {
                levels.write(bytes);
                Ok(())
            }
            Form::Folder(folder) => folder.write(bytes),
        };
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Goes on without a pipe whose reader has gone, and tells whether it is such an output.
    pub fn hang_up(&mut self) -> bool {
        let Form::Direct(pipe) = &mut self.form else { return false };
        *pipe = Box::new(io::sink());
        true
    }

    /// Writes what comes last. The file still lacks its name.
    pub fn complete(&mut self, history: &History<'_>) -> Result<()> {
        let mut complete = || match &mut self.form {
            Form::File(partial, header) => {
                partial.file().rewind()?;
                Ok(partial.file().write_all(&header(&self.stream, self.bytes)?)?)
            }
            Form::Picture(partial, waterfall) => {
                picture::draw(waterfall, &self.stream, history.marks)?.save(partial.file())
            }
            Form::Map(partial, levels) => levels.draw(&self.stream)?.save(partial.file()),
            Form::Sigmf(_, meta) => {
                let items = self.bytes / self.stream.item.bytes() as u64;
                Ok(meta
                    .file()
                    .write_all(sigmf::metadata(&self.stream, items, history).as_bytes())?)
            }
            Form::Folder(folder) => folder.complete(),
            Form::Direct(_) => Ok(()),
        };
        complete().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
