//! Finds channels, a little before the scan's own receivers get the samples.
//!
//! A peak of the spectrum starts a probe, which follows that part of the band for half a second. The
//! probe then knows whether a transmitter is there, and its frequency and mode.

mod peaks;
mod probe;
mod shape;

use anyhow::Result;
use clradio_blocks::receive::{Bank, Frame, Frames, Mode};
use clradio_device::Chunk;

use self::peaks::{Peak, Peaks};
use self::probe::{Probe, on_raster};
use super::channel::{WIDE_VOICE, usual_mode};
use super::{Channel, Defaults, Sharer, feed};
use crate::Device;

/// The time that a probe takes.
const PROBING: f64 = 0.45;
/// The hertz within which two signals that start together are one.
const WIDEST_SHIFT: f64 = 11e3;
/// The most probes at a time. Weaker peaks wait.
const MOST_PROBES: usize = 1024;

pub(super) struct Finder {
    /// It has a receiver for each probe, after the sharer's. Those would be late in the scan's bank.
    pub bank: Bank,
    device: Device,
    search: Search,
}

struct Search {
    frames: Frames,
    center: f64,
    defaults: Defaults,
    peaks: Peaks,
    /// At the indices of their receivers.
    probes: Vec<Option<Probe>>,
}

impl Finder {
    pub fn new(frames: Frames, center: f64, defaults: Defaults, device: &Device) -> Result<Self> {
        let mut bank = Bank::new(frames, true, device)?;
        bank.prepare()?;
        let peaks = Peaks::new(frames, center, defaults.mode.map(|(mode, _)| mode));
        Ok(Self {
            bank,
            device: device.clone(),
            search: Search { frames, center, defaults, peaks, probes: Vec::new() },
        })
    }

    /// The hops by which it must be ahead, so that a new channel's receiver hears its first word.
    pub fn lead(&self) -> usize {
        self.search.probing() + 3
    }

    /// Takes at most a hop of samples. Returns the channels that it has found beside the `known`.
    pub fn write(
        &mut self,
        samples: &Chunk,
        known: &[Channel],
        sharer: &mut dyn Sharer,
    ) -> Result<Vec<Channel>> {
        let Self { bank, device, search } = self;
        feed((bank, device), Some(samples), sharer, &mut |frame, audio| {
            search.take(frame, audio, known);
            Ok(())
        })?;
        let found = search.decide(search.probing(), known);
        for (index, probe) in search.probes.iter().enumerate() {
            let receiver = probe.as_ref().map(|probe| probe.receiver(search.defaults.squelch));
            bank.set(sharer.receivers() + index, receiver)?;
        }
        Ok(found)
    }

    /// Gives the sharer its last samples, ends the probes early, and returns their channels.
    pub fn finish(&mut self, known: &[Channel], sharer: &mut dyn Sharer) -> Result<Vec<Channel>> {
        if sharer.receivers() > 0 {
            feed((&mut self.bank, &self.device), None, sharer, &mut |_, _| Ok(()))?;
        }
        Ok(self.search.decide(0, known))
    }
}

/// Whether one of the channels hears a frequency, or nearly does. Only a broadcast channel hears a
/// broadcast signal.
fn covers(channels: &[Channel], hertz: f64, is_broadcast: bool) -> bool {
    let is_near = |channel: &Channel| (hertz - middle(channel)).abs() < 0.55 * channel.width;
    channels.iter().any(|it| (it.mode == Mode::Wfm || !is_broadcast) && is_near(it))
}

fn middle(channel: &Channel) -> f64 {
    channel.passband().start + channel.width / 2.0
}

impl Search {
    /// The frames that a probe takes.
    fn probing(&self) -> usize {
        (PROBING / self.frames.seconds()).ceil() as usize
    }

    fn take(
        &mut self,
        Frame { clips, cells, is_steady, .. }: Frame<'_>,
        audio: &[f32],
        known: &[Channel],
    ) {
        for clip in clips {
            let probe = self.probes[clip.receiver].iter_mut().zip(clip.snr);
            probe.for_each(|(probe, snr)| {
                probe.hear(bytemuck::cast_slice(&audio[clip.floats.clone()]), snr)
            });
        }
        let cells = if is_steady { cells } else { &[] };
        self.probes.iter_mut().flatten().for_each(|probe| probe.see(cells));
        for peak @ Peak { hertz, expected, .. } in self.peaks.find(cells) {
            let is_taken = |hertz: f64| {
                covers(known, hertz, expected == Mode::Wfm)
                    || self.probes.iter().flatten().any(|it| it.covers(hertz, expected))
            };
            let probe = (!is_taken(hertz))
                .then(|| Probe::new(peak, (self.frames, self.center), cells))
                .flatten();
            let Some(probe) = probe.filter(|probe| !is_taken(probe.hertz)) else { continue };
            match self.probes.iter().position(Option::is_none) {
                Some(free) => self.probes[free] = Some(probe),
                None if self.probes.len() < MOST_PROBES => self.probes.push(Some(probe)),
                None => break,
            }
        }
    }

    /// Ends the probes that have seen so many frames, and those that hear nothing.
    fn decide(&mut self, frames: usize, known: &[Channel]) -> Vec<Channel> {
        let ended = self
            .probes
            .iter_mut()
            .filter_map(|it| it.take_if(|it| it.frames >= frames || it.is_silent()));
        let (mut channels, mut found) =
            (Vec::from_iter(ended.filter_map(|it| it.channel(self.defaults))), Vec::new());
        // The two tones of a pager start together, and each gets a probe.
        channels.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
        channels.dedup_by(|upper, lower| {
            let mode = self.defaults.mode.map_or(usual_mode(lower.frequency), |(mode, _)| mode);
            let are_narrow = lower.mode != Mode::Wfm && upper.mode != Mode::Wfm;
            let is_pair =
                mode.has_tones() && are_narrow && upper.frequency - lower.frequency < WIDEST_SHIFT;
            if is_pair {
                let frequency = on_raster(lower.frequency.midpoint(upper.frequency), mode);
                *lower = Channel::new(frequency, mode, self.defaults.width.unwrap_or(WIDE_VOICE));
            }
            is_pair
        });
        // A narrow probe may have heard a part of a wide signal.
        channels.sort_by(|a, b| b.width.total_cmp(&a.width));
        for channel in channels {
            let is_broadcast = channel.mode == Mode::Wfm;
            let holds = |other: &Channel| {
                !is_broadcast && (middle(other) - middle(&channel)).abs() < channel.width / 4.0
            };
            let is_known = |all: &&[Channel]| {
                covers(all, middle(&channel), is_broadcast) || all.iter().any(holds)
            };
            let is_new = ![known, &found].iter().any(is_known);
            found.extend(is_new.then_some(channel));
        }
        found
    }
}
