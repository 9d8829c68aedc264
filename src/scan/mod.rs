//! The scanner: a bank of receivers whose transmissions go to files. docs/scanning.md describes it.

mod auto;
mod call;
mod channel;
mod columns;
mod list;
mod mix;
mod placement;
mod sharing;
mod source;
mod timeline;
mod writer;

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result};
use clradio_blocks::receive::{Bank, Event, Frame, Frames};
use clradio_device::Chunk;

use self::auto::Finder;
pub(crate) use self::call::Call;
pub(crate) use self::channel::{Channel, Defaults};
pub(crate) use self::columns::mode;
pub(crate) use self::list::read as read_list;
pub(crate) use self::mix::Mix;
pub(crate) use self::placement::place;
pub(crate) use self::sharing::{Sharer, feed};
pub(crate) use self::source::{Batch, Source};
pub(crate) use self::timeline::{Stretch, Timeline};
pub(crate) use self::writer::Writer;
use crate::Device;
use crate::output::BandPicture;

/// The most channels in one scan.
const MAX_CHANNELS: usize = 1 << 16;

/// What a scan has heard, and where that goes.
pub(crate) struct Records {
    pub channels: Vec<Channel>,
    /// For each channel, its transmissions and their seconds.
    pub totals: Vec<(u64, f64)>,
    /// By their channels, the squelches that are open.
    pub calls: BTreeMap<usize, Call>,
    pub files: Writer,
    /// The frames that were not recorded, since too much waited for the disk.
    pub unrecorded: u64,
    pub picture: BandPicture,
    pub mix: Option<Mix>,
    pub frames: Frames,
    /// The present stretch of the input.
    pub stretch: Stretch,
    /// The frames whose spectra are finite, and those whose are not.
    pub finite: u64,
    pub not_finite: u64,
    pub device: Device,
    /// The input's samples before the run.
    skipped: u64,
}

pub(crate) struct Scanner {
    pub records: Records,
    defaults: Defaults,
    bank: Bank,
    /// The receivers in the bank before those of the channels. With a finder, its bank has them.
    shared: usize,
    /// For `auto`. It runs ahead of the bank by the samples that wait here, oldest first.
    finder: Option<(Finder, VecDeque<Chunk>)>,
}

impl Scanner {
    /// With no `channels`, it finds them.
    pub fn new(
        (frames, stretch): (Frames, Stretch),
        (channels, defaults): (Option<Vec<Channel>>, Defaults),
        (files, mix): (Writer, Option<Mix>),
        device: &Device,
        sharer: &dyn Sharer,
    ) -> Result<Self> {
        let receiver = |channel: &Channel| channel.receiver(stretch.center, defaults);
        let mut receivers = Vec::from_iter(channels.iter().flatten().map(receiver));
        receivers.retain(|receiver| frames.band().contains(&receiver.frequency));
        let device = &place(device, frames, &receivers)?;
        let finder = channels
            .is_none()
            .then(|| Finder::new(frames, stretch.center, defaults, device))
            .transpose()?;
        let (channels, skipped) = (channels.unwrap_or_default(), stretch.first);
        let (totals, picture) =
            (vec![(0, 0.0); channels.len()], BandPicture::new(frames, stretch.center, skipped));
        let records = Records {
            channels,
            totals,
            calls: BTreeMap::new(),
            files,
            unrecorded: 0,
            picture,
            mix,
            frames,
            stretch,
            finite: 0,
            not_finite: 0,
            device: device.clone(),
            skipped,
        };
        let mut scanner = Self {
            records,
            defaults,
            bank: Bank::new(frames, true, device)?,
            shared: if finder.is_some() { 0 } else { sharer.receivers() },
            finder: finder.map(|it| (it, VecDeque::new())),
        };
        scanner.tune(0)?;
        sharer.prepare(scanner.finder.as_mut().map_or(&mut scanner.bank, |it| &mut it.0.bank))?;
        scanner.bank.prepare()?;
        Ok(scanner)
    }

    /// Gives a receiver to each channel from `first` on that the stretch holds.
    fn tune(&mut self, first: usize) -> Result<()> {
        let Records { channels, frames, stretch, .. } = &self.records;
        for (index, channel) in channels.iter().enumerate().skip(first) {
            let receiver = Some(channel.receiver(stretch.center, self.defaults));
            let receiver = receiver
                .filter(|it| (frames.band().start..=frames.band().end).contains(&it.frequency));
            self.bank
                .set(self.shared + index, receiver)
                .with_context(|| format!("cannot receive {channel}"))?;
        }
        Ok(())
    }

    /// Takes the next samples, at most a hop of them. If they don't follow the last ones, they start
    /// a new stretch.
    pub fn write(
        &mut self,
        stretch: Stretch,
        samples: &[u8],
        sharer: &mut dyn Sharer,
    ) -> Result<()> {
        let (device, frames) = (self.records.device.clone(), self.records.frames);
        if stretch.first != self.records.stretch.first {
            self.end_stretch(sharer)?;
            (self.bank, self.records.stretch) = (Bank::new(frames, true, &device)?, stretch);
            if let Some((finder, _)) = &mut self.finder {
                *finder = Finder::new(frames, stretch.center, self.defaults, &device)?;
            }
            self.tune(0)?;
            sharer.begin(stretch);
        }
        self.records.stretch = stretch;
        if samples.is_empty() {
            return Ok(());
        }
        let mut samples = Some(device.upload(samples)?);
        if let Some((finder, waiting)) = &mut self.finder {
            waiting.extend(samples.take());
            let found =
                finder.write(&waiting[waiting.len() - 1], &self.records.channels, sharer)?;
            samples = (waiting.len() > finder.lead()).then(|| waiting.pop_front()).flatten();
            self.add(found)?;
        }
        samples.map_or(Ok(()), |samples| self.hear(Some(&samples), sharer))
    }

    /// With `None`, it ends the bank's stream.
    fn hear(&mut self, samples: Option<&Chunk>, sharer: &mut dyn Sharer) -> Result<()> {
        let (device, Self { bank, records, finder, .. }) = (self.records.device.clone(), self);
        let sharer = if finder.is_some() { &mut () } else { sharer };
        feed((bank, &device), samples, sharer, &mut |frame, audio| records.take(frame, audio))
    }

    fn add(&mut self, mut found: Vec<Channel>) -> Result<()> {
        let Records { channels, totals, files, .. } = &mut self.records;
        let known = channels.len();
        found.truncate(MAX_CHANNELS - known);
        if !found.is_empty() {
            channels.append(&mut found);
            totals.resize(channels.len(), (0, 0.0));
            let list = list::write(channels)?;
            files.run(list.len(), move |files| files.write_list(&list));
        }
        self.tune(known)
    }

    /// Hears the samples that still wait, and ends every transmission.
    pub fn end_stretch(&mut self, sharer: &mut dyn Sharer) -> Result<()> {
        let mut rest = || {
            let mut waiting = VecDeque::new();
            if let Some((finder, samples)) = &mut self.finder {
                waiting = std::mem::take(samples);
                let found = finder.finish(&self.records.channels, sharer)?;
                self.add(found)?;
            }
            waiting.iter().try_for_each(|samples| self.hear(Some(samples), sharer))?;
            self.hear(None, sharer)
        };
        let outcome = rest();
        self.records.close_all();
        outcome
    }
}

impl Records {
    fn take(
        &mut self,
        Frame { index, clips, events, cells, .. }: Frame<'_>,
        audio: &[f32],
    ) -> Result<()> {
        if let Some(cell) = cells.first() {
            *if cell.is_finite() { &mut self.finite } else { &mut self.not_finite } += 1;
            self.picture.take(
                (self.stretch.first - self.skipped) / self.frames.hop() as u64
                    + index
                    + Bank::LOOKAHEAD,
                cells,
            );
        }
        for event in events {
            match event {
                Event::Opened(channel) => drop(self.calls.insert(channel, Call::default())),
                Event::Closed(channel) => self.close(channel),
            }
        }
        if self.files.is_full() {
            self.unrecorded += 1;
            // Each transmission goes on in a new file, which has the right time.
            for (channel, mut call) in std::mem::take(&mut self.calls) {
                call.end(self, channel);
                self.calls.insert(channel, Call::default());
            }
            return Ok(());
        }
        let mut audible = Vec::new();
        for clip in clips {
            let (channel, floats) = (clip.receiver, &audio[clip.floats.clone()]);
            let Some(mut call) = self.calls.remove(&channel) else { continue };
            audible.extend(
                call.take(self, index, &clip, floats)
                    .then_some((self.channels[channel].sound(), floats)),
            );
            self.calls.insert(channel, call);
        }
        let Self { mix, files, frames, .. } = self;
        mix.as_mut().map_or(Ok(()), |mix| mix.take((*frames, index), &audible, || files.save()))
    }

    fn close(&mut self, channel: usize) {
        self.calls.remove(&channel).into_iter().for_each(|mut call| call.end(self, channel));
    }

    /// Ends every transmission, and saves it.
    fn close_all(&mut self) {
        while let Some((channel, mut call)) = self.calls.pop_first() {
            call.end(self, channel);
        }
        self.files.save();
    }
}
