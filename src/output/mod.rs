//! Writes the result of a run, in the form that its name says.
//!
//! A pipe's samples can't be read again, so their files are live: each has its name from the first
//! sample on, and is valid at all times. So is a folder's. Other files get their names once complete.

mod band;
mod canvas;
mod folder;
mod form;
mod headers;
mod log;
mod map;
mod names;
mod notes;
mod partial;
mod picture;
mod ruler;
mod samples;
mod sigmf;
mod transmissions;
mod waterfall;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Error, Result};
pub(crate) use band::BandPicture;
pub(crate) use form::integers;
use form::{Form, Sink, Summary};
pub(crate) use headers::audio as audio_header;
pub(crate) use log::Entry;
use partial::Partial;
pub(crate) use partial::{abandon, publish};
pub(crate) use transmissions::{Sound, Transmissions};

use crate::flowgraph::{Detectors, Mark, Stream};
use crate::radio;
use crate::recording::extension;

/// What a run knows besides its samples.
pub(crate) struct History {
    /// The first recording's metadata.
    pub sigmf: Option<String>,
    pub radio: Option<Arc<radio::Log>>,
    pub detectors: Mutex<Detectors>,
}

impl History {
    /// What the input says of itself, as SigMF. A radio has a new capture after each gap.
    pub fn metadata(&self) -> Option<String> {
        self.radio.as_ref().map(|radio| radio.sigmf()).or_else(|| self.sigmf.clone())
    }

    pub fn detectors(&self) -> MutexGuard<'_, Detectors> {
        self.detectors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn marks(&self) -> Option<Vec<Mark>> {
        let detectors = self.detectors().clone();
        detectors.marks()
    }
}

/// One thread writes it, and another may [`save`](Self::save) it meanwhile.
pub(crate) struct Output {
    /// As it was given.
    pub path: PathBuf,
    /// The files that it will make or replace.
    pub files: Vec<PathBuf>,
    stream: Stream,
    is_live: bool,
    state: Mutex<State>,
}

struct State {
    form: Form,
    bytes: u64,
    /// The bytes at the latest save.
    saved: u64,
    /// Unless it is live, the file of its samples.
    partial: Option<Partial>,
    /// After a failure it takes no more samples.
    failure: Option<Error>,
}

/// Whether the cause is that the reader of a pipe has gone.
pub(crate) fn is_hang_up(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

impl Output {
    /// Refuses a name that misstates the samples' type, or that is one of `sources`. It changes no file.
    pub fn new(path: &Path, stream: &Stream, sources: &[PathBuf], is_live: bool) -> Result<Self> {
        let form = Form::of(path, stream, sources)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let files = form.files();
        let state = Mutex::new(State { form, bytes: 0, saved: 0, partial: None, failure: None });
        Ok(Self { path: path.into(), files, stream: stream.clone(), is_live, state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn problem(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// What the file will misstate, if anything.
    pub fn warning(&self) -> Option<String> {
        let is_wav = match self.state().form.sink {
            Sink::File(..) => extension(&self.path) == "wav",
            Sink::Folder(_) => true,
            _ => false,
        };
        let rate =
            self.stream.rate.filter(|rate| is_wav && (rate.round() / rate - 1.0).abs() > 1e-6)?;
        let name = self.path.display();
        Some(format!(
            "{name}: a WAV file's rate is a whole number, so {rate} becomes {}",
            rate.round()
        ))
    }

    /// Whether it shows annotations or bursts.
    pub fn has_notes(&self) -> bool {
        self.state().form.summary.is_some()
    }

    /// Opens its files. Returns the old and the new name of each earlier file that has made room.
    pub fn begin(&self, history: &History) -> Result<Vec<(PathBuf, PathBuf)>> {
        let State { form, partial, .. } = &mut *self.state();
        let mut begin = || {
            let makes_room = self.is_live && !matches!(form.sink, Sink::Folder(_));
            let moved = names::set_aside(if makes_room { &self.files } else { &[] })?;
            if let (Some((path, meta @ Summary::Sigmf)), true) = (&form.summary, self.is_live) {
                publish([Partial::with_contents(
                    path,
                    &meta.contents(&self.stream, 0, history)?,
                )?])?;
            }
            if let Sink::File(path, header, open) = &mut form.sink {
                let mut file;
                (*partial, file) = match self.is_live {
                    true => (None, File::create(&path)?),
                    false => Partial::create(path).map(|(partial, file)| (Some(partial), file))?,
                };
                file.write_all(&header(&self.stream, 0)?)?;
                *open = Some(file);
            }
            anyhow::Ok(moved)
        };
        begin().with_context(|| self.problem())
    }

    /// A failure is kept for [`failure`](Self::failure).
    pub fn write(&self, bytes: &[u8]) {
        let state = &mut *self.state();
        if state.failure.is_some() {
            return;
        }
        let written = match &mut state.form.sink {
            Sink::Direct(pipe) => {
                pipe.write_all(bytes).and_then(|()| pipe.flush()).map_err(Into::into)
            }
            Sink::File(_, header, Some(file)) => {
                let header = |bytes| header(&self.stream, bytes);
                samples::append(file, bytes, self.stream.item.bytes(), header).map(drop)
            }
            Sink::Folder(folder) => folder.write(bytes),
            Sink::File(_, _, None) | Sink::Nothing => Ok(()),
        };
        state.form.summary.iter_mut().for_each(|(_, summary)| summary.take(bytes));
        state.failure = written.with_context(|| self.problem()).err();
        state.bytes += if state.failure.is_none() { bytes.len() as u64 } else { 0 };
    }

    /// Makes it take no more samples.
    pub fn fail(&self, error: Error) {
        self.state().failure.get_or_insert(error);
    }

    /// Why it takes no more samples, and whether that is only a closed pipe.
    pub fn failure(&self) -> Option<(String, bool)> {
        self.state().failure.as_ref().map(|error| (format!("{error:#}"), is_hang_up(error)))
    }

    /// Whether it keeps anything in memory that must be saved while the run goes on.
    pub fn needs_saving(&self) -> bool {
        let form = &self.state().form;
        matches!(form.sink, Sink::Folder(_)) || self.is_live && form.summary.is_some()
    }

    /// Brings its live files up to date.
    pub fn save(&self, history: &History) {
        let mut state = self.state();
        let bytes = state.bytes;
        if std::mem::replace(&mut state.saved, bytes) == bytes {
            return;
        }
        if let Sink::Folder(folder) = &mut state.form.sink
            && let Err(error) = folder.save().with_context(|| self.problem())
        {
            state.failure.get_or_insert(error);
        }
        let summary = state.form.summary.clone();
        // Drawing takes long, and must not hold up the stream.
        drop(state);
        if let Some((path, summary)) = summary
            && let Ok(contents) = summary.contents(&self.stream, bytes, history)
            && std::fs::read(&path).ok().as_ref() != Some(&contents)
        {
            // After a failure the last version stays, and `complete` tells the cause if it lasts.
            _ = Partial::with_contents(&path, &contents).and_then(|partial| publish([partial]));
        }
    }

    /// Writes what comes last, and returns the files that still lack their names.
    pub fn complete(self, history: &History) -> Result<Vec<Partial>> {
        let problem = self.problem();
        let State { form, bytes, partial, failure, .. } =
            self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let failure = failure.filter(|error| !is_hang_up(error));
        let completed = match (form.sink, form.summary) {
            (Sink::Folder(mut folder), _) if failure.is_some() => folder.save().map(|()| None),
            (Sink::Folder(mut folder), _) => folder.complete().map(|()| None),
            (_, Some((path, summary))) => summary
                .contents(&self.stream, bytes, history)
                .and_then(|contents| Partial::with_contents(&path, &contents).map(Some)),
            (_, None) => Ok(None),
        };
        failure.map_or(Ok(()), Err)?;
        Ok(partial.into_iter().chain(completed.context(problem)?).collect())
    }
}
