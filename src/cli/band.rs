//! The input of `scan` and `serve`: one band, whose rate and frequencies are known.

use anyhow::{Context, Result, ensure};
use clradio_blocks::receive::Frames;
use jiff::Timestamp;

use super::inputs::{self, Inputs};
use super::signals;
use crate::recording::Recording;
use crate::scan::{Source, Stretch, Timeline};

pub(super) const HELP: &str = "The recording: raw IQ, SigMF, WAV or .npy, or - for the standard input. \
    A radio is soapy:driver=NAME or rtl_tcp://HOST:PORT";

pub(super) struct Band {
    pub frames: Frames,
    /// Where it starts.
    pub stretch: Stretch,
    recording: Recording,
    timeline: Timeline,
}

impl Band {
    /// `user` is what messages say needs it, and `time` is when it began.
    pub fn open(options: &inputs::Options, user: &str, time: Option<Timestamp>) -> Result<Self> {
        let Inputs { mut recordings, streams } = Inputs::open(options)?;
        ensure!(recordings.len() == 1, "{user} takes one recording, not {}", recordings.len());
        let (mut recording, stream) = (recordings.remove(0), &streams[0].1);
        // A radio that we have opened is corrected already.
        let factor = 1.0 + options.ppm.filter(|_| recording.radio.is_none()).unwrap_or(0.0) * 1e-6;
        let frames = Frames::new(recording.keep_integers(), stream.rate_for(user)? * factor)?;
        let center = recording.center_frequency.or(frames.is_real().then_some(0.0));
        let center = center
            .with_context(|| format!("{user} needs the recording's centre: give --frequency"))?;
        let sigmf = recording.sigmf.take();
        let timeline = Timeline::new(sigmf.as_deref(), time, center, (frames.sample_rate, factor));
        Ok(Self { frames, stretch: timeline.from(stream.origin.skipped).0, recording, timeline })
    }

    /// The samples that will be read, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        self.recording.remaining()
    }

    /// Makes a file begin again whenever it ends.
    pub fn repeat(&mut self) -> Result<()> {
        let length = self.remaining().context("--loop needs a file, and not a pipe or a radio")?;
        ensure!(length > 0, "--loop needs a file that has samples");
        self.recording.repeat(self.stretch.first);
        self.timeline.repeat(self.stretch.first..self.stretch.first + length);
        Ok(())
    }

    /// Starts to read it.
    pub fn start(self) -> Result<Source> {
        let Self { frames, stretch, recording, timeline } = self;
        Source::start(recording, frames, (timeline, stretch.first), signals::end_input())
    }
}
