//! One opening of a channel's squelch, and which of its audio is recorded.

use clradio_blocks::receive::{Bank, Clip, MeanSnr, Tone};
use serde_json::Value;

use super::Records;
use crate::output::Entry;

/// The seconds of audio that are held while a tone has not been heard. The decoder needs
/// about half of them.
const UNTIL_NAMED: f64 = 0.6;
/// The seconds without the tone after which a recording ends.
const WITHOUT_TONE: f64 = 1.0;

/// A pause of the carrier, and what has followed it. That is written at once, so that a kill doesn't lose it.
struct Pause {
    /// Its first frame.
    start: u64,
    /// The floats that have been written from there on.
    floats: usize,
    /// The frames since the carrier has returned.
    audio: Vec<Vec<f32>>,
}

#[derive(Default)]
pub(crate) struct Call {
    /// The latest frames of audio, while they wait for a tone.
    held: Vec<Vec<f32>>,
    /// How many of the latest of those had a carrier.
    unconfirmed: usize,
    /// The frames since the carrier's latest pause.
    since_pause: usize,
    /// Whether the station is known to have `tone`, or to have none.
    is_told: bool,
    /// Until its tone shows whether the same station has returned.
    pause: Option<Pause>,
    /// The frame after the latest that had audio.
    next: Option<u64>,
    /// The frames that have been recorded since the recording began.
    recorded: Option<std::ops::Range<u64>>,
    snr: MeanSnr,
    pub tone: Option<Tone>,
}

impl Call {
    /// Whether its audio is going to a file.
    pub fn is_recorded(&self) -> bool {
        self.recorded.is_some()
    }

    /// The mean ratio of signal to noise, in decibels.
    pub fn snr(&self) -> Option<f64> {
        self.snr.decibels().map(|snr| (10.0 * snr).round() / 10.0)
    }

    /// Takes a frame's audio. Returns whether a listener should hear it.
    pub(super) fn take(
        &mut self,
        records: &mut Records,
        frame: u64,
        clip: &Clip,
        floats: &[f32],
    ) -> bool {
        let (channel, frames) = (&records.channels[clip.receiver], records.frames);
        let (index, required, sound) = (clip.receiver, channel.tone, channel.sound());
        let heard =
            required.filter(|it| clip.tone.is_some_and(|own| own.passes_for(*it))).or(clip.tone);
        // The hang time has no audio, and is kept only if the transmission goes on.
        let silence = |frame| {
            vec![0.0; Bank::outputs_in(frames, frame, sound.rate) * usize::from(sound.channels)]
        };
        let kept = (UNTIL_NAMED / frames.seconds()) as usize;
        let gap = self.next.replace(frame + 1).unwrap_or(frame)..frame;
        if !gap.is_empty() {
            let has_had_time = std::mem::take(&mut self.since_pause) >= kept;
            self.is_told |= self.tone.is_some() || has_had_time && channel.mode.has_tones();
            let pause = Pause { start: gap.start, floats: 0, audio: Vec::new() };
            self.pause = (self.is_told && required.is_none()).then_some(pause);
            if self.is_recorded() {
                self.held.extend(gap.map(silence));
            } else {
                self.held.clear();
            }
        }
        self.since_pause += 1;
        let pause = self.pause.take_if(|_| heard.is_some() || self.since_pause >= kept);
        if let Some(pause) = pause.filter(|_| heard != self.tone) {
            // Another station has begun, and gets what has been written since the pause.
            records.files.run(0, move |files| files.shorten(index, pause.floats));
            self.recorded.iter_mut().for_each(|recorded| recorded.end = pause.start);
            self.end(records, clip.receiver);
            self.held = pause.audio;
        }
        if required.is_some() && self.tone.is_some() && heard.is_some_and(|it| Some(it) != required)
        {
            self.end(records, clip.receiver);
        }
        match &mut self.pause {
            Some(pause) => {
                pause.floats += self.held.iter().map(Vec::len).sum::<usize>() + floats.len();
                pause.audio.push(floats.into());
            }
            None => self.snr.add(clip.snr),
        }
        if required.is_some() && heard != required {
            self.held.push(floats.into());
            self.unconfirmed += 1;
            if self.unconfirmed as f64 * frames.seconds() > WITHOUT_TONE {
                self.end(records, clip.receiver);
            }
            if !self.is_recorded() {
                self.held.drain(
                    ..self.held.len().saturating_sub(if heard.is_some() { 0 } else { kept }),
                );
            }
            return false;
        }

        let first = frame - self.held.len() as u64;
        if !self.is_recorded() {
            let (seconds, time) = records.stretch.time_of(first, frames);
            let channel = &records.channels[clip.receiver];
            let entry = Entry {
                frequency: channel.frequency,
                offset: (seconds * 1e4).round() / 1e4,
                mode: channel.mode.name().into(),
                label: channel.label.clone(),
                ..Entry::default()
            };
            records.files.run(0, move |files| files.begin(index, entry, time, sound));
        }
        self.recorded.get_or_insert(first..first).end = frame + 1;
        (self.tone, self.unconfirmed) = (self.tone.or(heard), 0);
        for (floats, frame) in
            std::mem::take(&mut self.held).iter().map(Vec::as_slice).chain([floats]).zip(first..)
        {
            // The first frame starts before the input does.
            let early = if frame == 0 {
                (frames.delay() as f64 / frames.sample_rate * sound.rate) as usize
            } else {
                0
            };
            let floats = floats[early * usize::from(sound.channels)..].to_vec();
            let (snr, tone) = (self.snr(), self.tone);
            records.files.run(size_of_val(&floats[..]), move |files| {
                if let Some(entry) = files.write(index, &floats) {
                    entry.snr = snr;
                    entry.tone =
                        tone.filter(|_| entry.tone.is_null()).map_or(entry.tone.take(), logged);
                }
            });
        }
        true
    }

    /// Ends the recording, if there is one.
    pub(super) fn end(&mut self, records: &mut Records, channel: usize) {
        let Some(recorded) = self.recorded.take() else { return };
        (self.snr, self.tone, self.is_told) = Default::default();
        let Records { channels, totals, files, picture, frames, stretch, skipped, .. } = records;
        files.run(0, move |files| files.end(channel));
        let (count, seconds) = &mut totals[channel];
        (*count, *seconds) =
            (*count + 1, *seconds + (recorded.end - recorded.start) as f64 * frames.seconds());
        let sample = |frame: u64| (stretch.first - *skipped + frame * frames.hop() as u64) as f64;
        let band = channels[channel].passband();
        let cycles = |hertz: f64| (hertz - stretch.center) / frames.sample_rate;
        picture.mark(
            sample(recorded.start)..sample(recorded.end),
            cycles(band.start)..cycles(band.end),
        );
    }
}

/// A CTCSS tone is a number, and a DCS code is text.
fn logged(tone: Tone) -> Value {
    match tone {
        Tone::Ctcss(_) => tone.numbers()[0].into(),
        Tone::Dcs(_) => tone.to_string().into(),
    }
}
