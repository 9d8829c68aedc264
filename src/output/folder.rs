//! A folder with a 16-bit WAV file for each channel of a stream, without the silences.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::partial::Partial;
use super::{headers, names, samples};
use crate::SampleType;
use crate::flowgraph::Stream;

/// A longer run of zeros, in seconds, is a closed squelch and no part of a sound.
const LONGEST_PAUSE: f64 = 0.01;
/// There may be more channels than a process can have open files, so each gathers its bytes: so many,
/// or its share of the second number.
const GATHERED: (usize, usize) = (64 << 10, 16 << 20);
/// Many programs read a WAV file's length as a signed number, so a longer channel goes on in a new file.
pub(super) const MOST_BYTES: u64 = (1 << 31) - (1 << 20);

pub(super) struct Folder {
    channels: Vec<Channel>,
    rate: f64,
    /// The number in the names of this run's files: the first that no earlier run has used.
    run: u64,
    /// The channel of the next sample.
    next: usize,
}

struct Channel {
    /// Without a run's number.
    name: PathBuf,
    /// The file that this run has made, if any.
    file: Option<PathBuf>,
    gathered: Vec<u8>,
    /// Since its last sound, if it has had one.
    zeros: Option<usize>,
}

impl Folder {
    pub fn create(path: &Path, stream: &Stream) -> Result<Self> {
        let rate = stream.rate_for("a WAV file")?;
        let frequencies = stream.stations().filter(|_| stream.item.sample_type == SampleType::Real);
        let frequencies = frequencies.context(
            "a folder takes the real channels of a tuner_bank or a channelizer, and needs --frequency",
        )?;
        headers::mono(rate, 0)?;
        let mut seen = HashSet::new();
        let name = |hertz: &f64| {
            let name = format!("{:.6}MHz.wav", hertz / 1e6);
            ensure!(seen.insert(name.clone()), "two channels would be {name}");
            Ok(name)
        };
        let all = frequencies.iter().map(name).collect::<Result<Vec<_>>>()?;
        fs::create_dir_all(path)?;
        let path = fs::canonicalize(path)?;
        // A folder that can't be written is refused before the first transmission.
        Partial::create(&path.join(".clradio"))?;
        let is_free = |run: &u64| {
            all.iter().all(|name| !names::is_taken(&names::numbered(&path.join(name), *run)))
        };
        let run = (0..u64::MAX).find(is_free).unwrap_or(0);
        let channel =
            |name| Channel { name: path.join(name), file: None, gathered: Vec::new(), zeros: None };
        Ok(Self { channels: all.iter().map(channel).collect(), rate, run, next: 0 })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.channels.iter().map(|channel| names::numbered(&channel.name, self.run)).collect()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (count, pause) = (self.channels.len(), (LONGEST_PAUSE * self.rate) as usize);
        let (most, mut outcome) = (GATHERED.0.min(GATHERED.1 / count), Ok(()));
        for sample in bytes.as_chunks().0 {
            let channel = &mut self.channels[self.next];
            self.next = if self.next + 1 == count { 0 } else { self.next + 1 };
            let level = (f32::from_ne_bytes(*sample) * 32768.0).round_ties_even() as i16;
            if level == 0 {
                channel.zeros = channel.zeros.map(|zeros| zeros.saturating_add(1));
                continue;
            }
            let kept = channel.zeros.replace(0).filter(|zeros| *zeros <= pause).unwrap_or(0);
            channel.gathered.extend(std::iter::repeat_n(0, 2 * kept).chain(level.to_le_bytes()));
            if channel.gathered.len() >= most && outcome.is_ok() {
                outcome = channel.store(self.rate, self.run);
            }
        }
        outcome
    }

    /// Writes what the channels have gathered. One that fails doesn't stop the others.
    pub fn save(&mut self) -> Result<()> {
        let heard = self.channels.iter_mut().filter(|channel| !channel.gathered.is_empty());
        heard.map(|channel| channel.store(self.rate, self.run)).fold(Ok(()), Result::and)
    }

    /// Also gives each silent channel an empty file, unless an earlier run has made files.
    pub fn complete(&mut self) -> Result<()> {
        self.save()?;
        let mut silent = self.channels.iter_mut().filter(|it| self.run == 0 && it.zeros.is_none());
        silent.try_for_each(|channel| channel.store(self.rate, 0))
    }
}

impl Channel {
    fn store(&mut self, rate: f64, run: u64) -> Result<()> {
        let reopen = |path: PathBuf| File::options().write(true).open(&path).map(|it| (path, it));
        let (path, mut file) = match self.file.take().map(reopen) {
            Some(Ok(open)) => open,
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            // The user may have moved the file away, or the whole folder.
            _ => {
                self.name.parent().map_or(Ok(()), fs::create_dir_all)?;
                names::create_numbered(&self.name, run)?
            }
        };
        let stored = samples::append(&mut file, &self.gathered, 2, |n| headers::mono(rate, n));
        self.gathered.clear();
        if stored.is_err() && file.metadata()?.len() < headers::mono(rate, 0)?.len() as u64 {
            fs::remove_file(&path)?;
        }
        self.file = stored.as_ref().ok().is_none_or(|bytes| *bytes < MOST_BYTES).then_some(path);
        stored.map(drop)
    }
}
