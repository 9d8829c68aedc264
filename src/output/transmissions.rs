//! A scan's folder: a WAV file for each transmission, which is valid while it grows, and the log.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use jiff::{SignedDuration, Timestamp};

use super::folder::MOST_BYTES;
use super::log::{Entry, Log};
use super::partial::{Partial, publish};
use super::{headers, names, samples};

/// A transmitter that never stops gets a new file, and so a line in the log, after so many seconds.
const LONGEST: f64 = 3600.0;
/// The most bytes that wait in memory for the next save.
const MOST_GATHERED: usize = 8 << 20;
const LIST: &str = "channels.csv";

/// The samples of a transmission.
#[derive(Clone, Copy)]
pub(crate) struct Sound {
    pub rate: f64,
    pub channels: u16,
    /// Otherwise they are stored in 16 bits.
    pub is_float: bool,
}

impl Sound {
    fn item_bytes(self) -> usize {
        usize::from(self.channels) * if self.is_float { 4 } else { 2 }
    }

    fn seconds(self, bytes: u64) -> f64 {
        bytes as f64 / self.item_bytes() as f64 / self.rate
    }

    fn header(self, bytes: u64) -> Result<Vec<u8>> {
        headers::audio(self.rate, self.channels, self.is_float, bytes)
    }

    /// Appends floats as a WAV file has them.
    pub fn encode(self, floats: &[f32], bytes: &mut Vec<u8>) {
        match self.is_float {
            true => bytes.extend(floats.iter().flat_map(|x| x.to_le_bytes())),
            false => bytes.extend(
                floats
                    .iter()
                    .flat_map(|x| ((x * 32767.0 + 0.5_f32.copysign(*x)) as i16).to_le_bytes()),
            ),
        }
    }
}

/// A transmission that has not ended. Its entry tells of its present file, if it has one.
struct Open {
    entry: Entry,
    time: Option<Timestamp>,
    sound: Sound,
    gathered: Vec<u8>,
}

pub(crate) struct Transmissions {
    folder: PathBuf,
    log: Log,
    /// By their channels.
    open: BTreeMap<usize, Open>,
    gathered: usize,
    /// The list of the channels that `auto` has found, once there is one.
    pub list: Option<PathBuf>,
    /// The first failure that has not been taken.
    pub failure: Option<Error>,
}

impl Transmissions {
    /// Refuses a folder that can't be written.
    pub fn create(folder: &Path) -> Result<Self> {
        let create = || {
            fs::create_dir_all(folder)?;
            let folder = fs::canonicalize(folder)?;
            anyhow::Ok(Self {
                log: Log::open(&folder)?,
                folder,
                open: BTreeMap::new(),
                gathered: 0,
                list: None,
                failure: None,
            })
        };
        create().with_context(|| format!("cannot write into the folder {}", folder.display()))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes the list of channels. The first time, it gets a name that no earlier run has used.
    pub fn write_list(&mut self, contents: &[u8]) {
        let written = match &self.list {
            Some(path) => {
                Partial::with_contents(path, contents).and_then(|partial| publish([partial]))
            }
            None => names::write_numbered(&self.folder.join(LIST), contents)
                .map(|new| self.list = Some(new)),
        };
        self.note(
            written.with_context(|| format!("cannot write {LIST} in {}", self.folder.display())),
        );
    }

    /// Starts a channel's transmission. The entry's file, time and seconds are filled in here.
    pub fn begin(&mut self, channel: usize, entry: Entry, time: Option<Timestamp>, sound: Sound) {
        self.open.insert(channel, Open { entry, time, sound, gathered: Vec::new() });
    }

    /// Adds samples to a channel's transmission, and returns its entry.
    pub fn write(&mut self, channel: usize, floats: &[f32]) -> Option<&mut Entry> {
        if self.gathered > MOST_GATHERED {
            self.save();
        }
        let open = self.open.get_mut(&channel)?;
        open.sound.encode(floats, &mut open.gathered);
        self.gathered += floats.len() / usize::from(open.sound.channels) * open.sound.item_bytes();
        Some(&mut open.entry)
    }

    /// Takes the latest floats back from a channel's transmission, as far as its present file has them.
    pub fn shorten(&mut self, channel: usize, floats: usize) {
        let Some(open) = self.open.get_mut(&channel) else { return };
        let bytes = floats / usize::from(open.sound.channels) * open.sound.item_bytes();
        let stored = bytes.saturating_sub(open.gathered.len());
        open.gathered.truncate(open.gathered.len().saturating_sub(bytes));
        // A file that can't be changed only keeps more than its own transmission.
        if stored > 0 && !open.entry.file.is_empty() {
            _ = open.shorten_file(&self.folder, stored as u64);
        }
    }

    pub fn end(&mut self, channel: usize) {
        if let Some(mut open) = self.open.remove(&channel) {
            let stored = open.store(&self.folder, &mut self.log);
            open.end_file(&mut self.log);
            self.note(stored);
        }
    }

    /// Writes all that has been gathered. A file that fails doesn't stop the others.
    pub fn save(&mut self) {
        let Self { folder, log, open, .. } = self;
        let stored =
            open.values_mut().map(|open| open.store(folder, log)).fold(Ok(()), Result::and);
        let logged =
            log.save(open.values().map(|open| &open.entry).filter(|it| !it.file.is_empty()));
        self.gathered = 0;
        self.note(stored.and(logged));
    }

    fn note(&mut self, outcome: Result<()>) {
        self.failure = self.failure.take().or(outcome.err());
    }
}

impl Open {
    /// Appends what has been gathered to its file. After a failure, later samples go to a new file.
    fn store(&mut self, folder: &Path, log: &mut Log) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let opened = self.file(folder, log);
        let (sound, before) = (self.sound, self.entry.seconds);
        let header = |bytes| sound.header(bytes);
        let stored = opened.and_then(|mut file| {
            let stored =
                samples::append(&mut file, &self.gathered, self.sound.item_bytes(), header);
            let bytes = file.metadata()?.len().saturating_sub(header(0)?.len() as u64);
            self.entry.seconds = self.sound.seconds(bytes);
            if bytes == 0 {
                fs::remove_file(folder.join(std::mem::take(&mut self.entry.file)))?;
            }
            stored
        });
        if !stored
            .as_ref()
            .is_ok_and(|bytes| *bytes < MOST_BYTES / 2 && self.entry.seconds < LONGEST)
        {
            let lost = before + self.sound.seconds(self.gathered.len() as u64) - self.entry.seconds;
            self.end_file(log);
            self.advance(lost);
        }
        self.gathered.clear();
        stored
            .map(drop)
            .with_context(|| format!("cannot write a transmission into {}", folder.display()))
    }

    fn shorten_file(&mut self, folder: &Path, by: u64) -> Result<()> {
        let mut file = File::options().write(true).open(folder.join(&self.entry.file))?;
        let header = |bytes| self.sound.header(bytes);
        file.set_len(file.metadata()?.len().saturating_sub(by).max(header(0)?.len() as u64))?;
        let bytes = samples::append(&mut file, &[], self.sound.item_bytes(), header)?;
        self.entry.seconds = self.sound.seconds(bytes);
        Ok(())
    }

    /// There may be more transmissions than a process can have open files, so each save opens it.
    fn file(&mut self, folder: &Path, log: &mut Log) -> Result<File> {
        if !self.entry.file.is_empty() {
            match File::options().write(true).open(folder.join(&self.entry.file)) {
                // The user may have moved the file away, or the whole folder.
                Err(error) if error.kind() == ErrorKind::NotFound => self.end_file(log),
                opened => return Ok(opened?),
            }
        }
        let Entry { frequency, offset, label, .. } = &self.entry;
        let when = self.time.map_or(format!("{offset:010.3}s"), |time| {
            time.strftime("%Y%m%dT%H%M%S%.3fZ").to_string()
        });
        let label = Some(names::plain(label))
            .filter(|it| !it.is_empty())
            .map_or(String::new(), |it| format!("_{it}"));
        fs::create_dir_all(folder)?;
        let (path, file) = names::create_numbered(
            &folder.join(format!("{when}_{:.6}MHz{label}.wav", frequency / 1e6)),
            0,
        )?;
        self.entry.file = path.file_name().unwrap_or_default().to_string_lossy().into();
        self.entry.time = self.time.map(|time| format!("{time:.3}"));
        Ok(file)
    }

    /// Logs the present file, if there is one.
    fn end_file(&mut self, log: &mut Log) {
        if !self.entry.file.is_empty() {
            log.add(&self.entry);
        }
        self.entry.file.clear();
        let seconds = std::mem::take(&mut self.entry.seconds);
        self.advance(seconds);
    }

    /// Makes the next file start so much later.
    fn advance(&mut self, seconds: f64) {
        self.entry.offset += seconds;
        self.time = self.time.and_then(|time| {
            time.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()
        });
    }
}
