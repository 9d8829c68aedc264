//! A folder with a 16-bit WAV file for each channel of a stream, without the silences.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::headers;
use super::partial::Partial;
use crate::SampleType;
use crate::flowgraph::Stream;

/// A longer run of zeros, in seconds, is a closed squelch and no part of a sound.
const LONGEST_PAUSE: f64 = 0.01;
/// There may be more channels than a process can have open files, so each gathers its bytes: so many,
/// or its share of the second number.
const GATHERED: (usize, usize) = (64 << 10, 64 << 20);

pub(super) struct Folder {
    channels: Vec<Channel>,
    rate: f64,
    /// The channel of the next sample.
    next: usize,
}

struct Channel {
    file: Partial<()>,
    gathered: Vec<u8>,
    /// The bytes of samples in the file.
    written: u64,
    /// Since its last sound, if it has had one.
    zeros: Option<usize>,
}

impl Folder {
    /// Refuses a name that is one of `sources`.
    pub fn create(path: &Path, stream: &Stream, sources: &[PathBuf]) -> Result<Self> {
        let rate = stream.rate_for("a WAV file")?;
        let frequencies = stream.stations().filter(|_| stream.item.sample_type == SampleType::Real);
        let frequencies = frequencies.context(
            "a folder takes the real channels of a tuner_bank or a channelizer, and needs --frequency",
        )?;
        headers::mono(rate, 0)?;
        let mut names = std::collections::HashSet::new();
        let name = |hertz: &f64| {
            let name = format!("{:.6}MHz.wav", hertz / 1e6);
            ensure!(names.insert(name.clone()), "two channels would be {name}");
            Ok(path.join(name))
        };
        let paths = frequencies.iter().map(name).collect::<Result<Vec<_>>>()?;
        fs::create_dir_all(path)?;
        let channel = |path: &PathBuf| {
            let file =
                Partial::create(path, sources).with_context(|| path.display().to_string())?;
            Ok(Channel { file: file.closed(), gathered: Vec::new(), written: 0, zeros: None })
        };
        Ok(Self { channels: paths.iter().map(channel).collect::<Result<_>>()?, rate, next: 0 })
    }

    pub fn files(&self) -> Vec<&Path> {
        self.channels.iter().map(|channel| channel.file.path()).collect()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (count, pause) = (self.channels.len(), (LONGEST_PAUSE * self.rate) as usize);
        let most = GATHERED.0.min(GATHERED.1 / count);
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
            if channel.gathered.len() >= most {
                channel.store(self.rate)?;
            }
        }
        Ok(())
    }

    pub fn complete(&mut self) -> Result<()> {
        self.channels.iter_mut().try_for_each(|channel| channel.store(self.rate))
    }

    pub fn finish(self) -> Result<()> {
        self.channels.into_iter().try_for_each(|channel| channel.file.finish())
    }
}

impl Channel {
    fn store(&mut self, rate: f64) -> Result<()> {
        self.written += self.gathered.len() as u64;
        let mut file: File = self.file.reopen()?;
        file.write_all(&headers::mono(rate, self.written)?)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&self.gathered)?;
        self.gathered.clear();
        Ok(())
    }
}
