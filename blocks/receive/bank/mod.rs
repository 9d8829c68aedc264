//! Receivers that differ, over one forward transform.
//!
//! The device transforms each frame, and gives the host the powers of its cells. The host runs the
//! squelches, and lists the open receivers. The device then demodulates only those, on the spectrum
//! of a slightly earlier frame. docs/algorithms.md has the method.

mod definition;
mod design;
mod native;
mod opencl;
mod slot;
mod spike;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use clradio_device::native::threads;
use clradio_device::{Chunk, Device, Download};
pub(super) use definition::definition;

use self::design::Design;
use self::slot::Slot;
use self::spike::{Centre, Spike};
use self::work::{Engine, FRESH, Plan, Row, Work};
use super::floor::Floor;
use super::resampler::Timing;
use super::squelch::{LOOKAHEAD, Squelch};
use super::tones::Decoder;
use super::{CELL, Frames, Mode, Receiver, Tone};
use crate::{Error, Result, SampleType};

/// A kernel's offsets have 32 bits.
const MOST_FLOATS: usize = 1 << 29;
/// For one receiver in one frame, in rough multiply-adds: its squelch, and its tone decoder.
const HEARING_WORK: usize = 1000;
const DECODING_WORK: usize = 4000;

/// What one frame has given.
pub struct Frame<'a> {
    /// Frame f holds the signal from input sample `f · hop − delay` on.
    pub index: u64,
    /// The floats of all clips, on the bank's device. It is empty if there are none.
    pub audio: Chunk,
    /// One for each receiver that has audio.
    pub clips: Vec<Clip>,
    /// The transmissions that begin with this frame, or that have ended before it.
    pub events: Vec<Event>,
    /// In a bank with squelches, the powers of the cells two frames later. It is empty where the
    /// stream doesn't fill that frame.
    pub cells: &'a [f32],
    /// Whether those are finite, and free of a spark, a gap or a change of gain.
    pub is_steady: bool,
}

/// One receiver's audio in one frame.
pub struct Clip {
    /// The receiver's index.
    pub receiver: usize,
    /// Its floats in the frame's audio.
    pub floats: Range<usize>,
    /// The ratio of signal to noise, if a squelch has found a signal in this frame.
    pub snr: Option<f32>,
    /// The tone that the signal carries, once that is known. Only a receiver with a squelch looks.
    pub tone: Option<Tone>,
}

/// A change of a receiver's squelch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The receiver with this index has opened.
    Opened(usize),
    /// Its hang time has passed, or it was removed.
    Closed(usize),
}

/// The settings that decide a design. Floats are given as their bits.
type Kind = (Mode, [u64; 3], bool);

/// Any number of receivers on one stream, which can change between any two samples.
pub struct Bank {
    frames: Frames,
    device: Device,
    engine: Box<dyn Engine>,
    has_squelches: bool,
    /// The samples so far, and those of them that came before the stream ended.
    taken: u64,
    end: u64,
    /// The spectra that wait for their squelches, oldest first.
    spectra: VecDeque<Chunk>,
    cells: Vec<f32>,
    spike: Spike,
    floor: Floor,
    slots: Vec<Option<Slot>>,
    designs: BTreeMap<Kind, Arc<Design>>,
    /// The slots' indices, with those of one design together. It is `None` after a change.
    order: Option<Vec<usize>>,
    states: Chunk,
    events: Vec<Event>,
}

impl Bank {
    /// The frames by which a bank with squelches delays its output.
    pub const LOOKAHEAD: u64 = LOOKAHEAD as u64;

    /// A bank with no receivers. Only one that `has_squelches` measures the band, and it gives each
    /// frame two frames later.
    pub fn new(frames: Frames, has_squelches: bool, device: &Device) -> Result<Self> {
        Ok(Self {
            engine: match device.is_native() {
                true => Box::new(native::Native::new(frames, device)),
                false => Box::new(opencl::OpenCl::new(frames, device)),
            },
            frames,
            device: device.clone(),
            has_squelches,
            taken: 0,
            end: u64::MAX,
            spectra: VecDeque::new(),
            cells: Vec::new(),
            spike: Spike::default(),
            floor: Floor::default(),
            slots: Vec::new(),
            designs: BTreeMap::new(),
            order: None,
            states: device.zeros(0)?,
            events: Vec::new(),
        })
    }

    /// Builds the kernels now, which the first samples would otherwise wait for.
    pub fn prepare(&mut self) -> Result<()> {
        self.engine.prepare(self.has_squelches)?;
        self.prepare_receivers()
    }

    /// Builds only the kernels that depend on the receivers.
    pub(super) fn prepare_receivers(&mut self) -> Result<()> {
        self.designs.values().try_for_each(|design| self.engine.prepare_for(design))
    }

    /// The samples that it has taken.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// The outputs that a receiver of this rate has in a frame.
    pub fn outputs_in(frames: Frames, frame: u64, rate: f64) -> usize {
        Timing::of(frame, 1, rate * frames.seconds()).count as usize
    }

    fn lookahead(&self) -> usize {
        if self.has_squelches { LOOKAHEAD } else { 0 }
    }

    /// Adds, changes or removes a receiver, from the next frame on. After an error nothing has changed.
    pub fn set(&mut self, index: usize, receiver: Option<Receiver>) -> Result<()> {
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        if self.slots[index].as_ref().map(|slot| slot.receiver) == receiver {
            return Ok(());
        }
        let mut new = receiver.map(|receiver| self.slot(receiver)).transpose()?;
        if let Some(mut old) = self.slots[index].take() {
            let frame =
                (self.taken / self.frames.hop() as u64).saturating_sub(self.lookahead() as u64);
            new.iter_mut()
                .filter(|_| self.taken > 0)
                .for_each(|new| new.take_over(&mut old, frame));
            self.events.extend(old.is_open.then_some(Event::Closed(index)));
        }
        (self.slots[index], self.order) = (new, None);
        Ok(())
    }

    fn slot(&mut self, receiver: Receiver) -> Result<Slot> {
        let refusal = |(setting, problem)| Error::invalid(format!("the {setting} {problem}"));
        receiver.check(self.frames).map_err(refusal)?;
        if receiver.squelch.is_some() && !self.has_squelches {
            return Err(Error::invalid("this bank has no squelches"));
        }
        let kind = kind(&receiver);
        if !self.designs.contains_key(&kind) {
            self.designs.insert(kind, Arc::new(Design::new(self.frames, &receiver, kind.2)?));
        }
        Ok(Slot::new(receiver, self.designs[&kind].clone(), self.frames))
    }

    /// Takes whole samples, and calls `each` for each frame that they complete.
    pub fn write<E: From<Error>>(
        &mut self,
        samples: &Chunk,
        each: &mut dyn FnMut(Frame<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (size, hop) = (self.frames.size as u64, self.frames.hop() as u64);
        if self.taken == 0 {
            self.engine.prepare(self.has_squelches)?;
            let silence = self.silence((size - hop) as usize)?;
            self.engine.store(hop as usize * self.frames.sample_type.bytes(), &silence)?;
        }
        let (bytes, mut done) = (self.frames.sample_type.bytes(), 0);
        while let left @ 1.. = (samples.bytes() - done) / bytes {
            let room = (hop - self.taken % hop).min(size - self.taken % size);
            let count = left.min(room as usize);
            self.engine
                .store((self.taken % size) as usize * bytes, &samples.slice(done, count * bytes))?;
            (self.taken, done) = (self.taken + count as u64, done + count * bytes);
            if self.taken.is_multiple_of(hop) {
                self.next_frame()?.map_or(Ok(()), &mut *each)?;
            }
        }
        Ok(())
    }

    /// Ends the stream, and gives the frames that hold the rest of it.
    pub fn finish<E: From<Error>>(
        &mut self,
        each: &mut dyn FnMut(Frame<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let hop = self.frames.hop() as u64;
        self.end = self.taken;
        // The resamplers delay the signal too, by less than the first stage does.
        let frames =
            (self.taken + 2 * self.frames.delay() as u64).div_ceil(hop) + self.lookahead() as u64;
        while self.taken < frames * hop {
            self.write(&self.silence((hop - self.taken % hop) as usize)?, each)?;
        }
        Ok(())
    }

    /// So many samples that stand for zero. Unsigned bytes have no zero, and alternate around it.
    fn silence(&self, samples: usize) -> Result<Chunk> {
        match self.frames.sample_type {
            SampleType::Cu8 => {
                let pairs = [[127_u8; 2], [128; 2]].into_iter().cycle();
                self.device.unshared_table(&Vec::from_iter(pairs.take(samples)))
            }
            other => self.device.zeros(samples * other.bytes()),
        }
    }

    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let Frames { size, .. } = self.frames;
        let spectrum =
            self.engine.transform((self.taken % size as u64) as usize, self.spike.offset)?;
        let is_steady = self.has_squelches && self.listen(&spectrum)?;
        self.spectra.push_back(spectrum);
        let waiting = self.lookahead();
        let Some(spectrum) =
            (self.spectra.len() > waiting).then(|| self.spectra.pop_front()).flatten()
        else {
            return Ok(None);
        };
        let index = self.taken / self.frames.hop() as u64 - 1 - waiting as u64;
        let (work, mut clips) = self.plan(index)?;
        let [states, audio, tone] = match work.rows.is_empty() {
            true => [(); 3].map(|()| self.states.slice(0, 0)),
            false => self.engine.receive(&spectrum, &work, &self.states)?,
        };
        self.states = states;
        if tone.bytes() > 0 {
            self.decode_tones(&self.device.fetch(tone)?, &work, &mut clips)?;
        }
        let events = std::mem::take(&mut self.events);
        Ok(Some(Frame { index, audio, clips, events, cells: &self.cells, is_steady }))
    }

    /// Lets each squelch hear a frame, and follows the input's constant offset. Returns whether the
    /// band's floor is steady.
    fn listen(&mut self, spectrum: &Chunk) -> Result<bool> {
        let is_whole = (self.frames.size as u64..=self.end).contains(&self.taken);
        self.cells.resize(if is_whole { self.frames.bins() / CELL } else { 0 }, 0.0);
        let Self { engine, frames, cells, spike, floor, slots, .. } = self;
        let mean = is_whole.then(|| engine.powers(spectrum, cells)).transpose()?;
        // The window lacks a bin at each end of the spectrum, so those cells have its leakage.
        if let [first, second, .., next_to_last, last] = &mut cells[..] {
            (*first, *last) = (first.min(*second), last.min(*next_to_last));
        }
        let at_centre =
            mean.map_or(0.0, |mean| spike.remove(cells, frames.zero_bin() / CELL, mean));
        let band = is_whole.then(|| floor.hear(cells));
        threads::split(slots, 1, HEARING_WORK, |_, slots| {
            for Slot { squelch, is_central, .. } in slots.iter_mut().flatten() {
                squelch.iter_mut().for_each(|it| it.hear(band, is_central.then_some(at_centre)));
            }
        });
        let is_steady = band.is_some_and(|band| band.is_steady);
        if let Some((mean, step)) = mean.zip(band.map(|band| band.step)) {
            // An IQ receiver that is always open, such as a server's client, must change no other's audio.
            let counts = |it: &Receiver| it.squelch.is_some() || it.mode != Mode::Iq;
            let central = slots.iter().flatten().filter(|it| it.is_central && counts(&it.receiver));
            let centre = central.map(|slot| slot.centre(cells, spike.core, *frames)).max();
            spike.learn(mean, centre.unwrap_or(Centre::Quiet), step);
        }
        Ok(is_steady)
    }

    /// Lists the receivers that have audio in a frame, and moves each on to the next frame.
    fn plan(&mut self, frame: u64) -> Result<(Work, Vec<Clip>)> {
        let Self { slots, order, designs, events, frames, .. } = self;
        let order = order.get_or_insert_with(|| {
            designs.retain(|_, design| Arc::strong_count(design) > 1);
            let key = |(index, slot): (usize, &Option<Slot>)| {
                slot.as_ref().map(|slot| (slot.design.size, kind(&slot.receiver), index))
            };
            let mut keys = Vec::from_iter(slots.iter().enumerate().filter_map(key));
            keys.sort_unstable();
            keys.into_iter().map(|(.., index)| index).collect()
        });
        let (mut work, mut clips) = (Work::default(), Vec::new());
        for &receiver in &*order {
            let Some(slot) = &mut slots[receiver] else { continue };
            let is_open =
                slot.squelch.as_ref().is_some_and(|squelch| squelch.frames_left(true) > 0);
            if std::mem::replace(&mut slot.is_open, is_open) != is_open {
                events.push(if is_open {
                    Event::Opened(receiver)
                } else {
                    Event::Closed(receiver)
                });
            }
            if slot.frames_left() == 0 {
                slot.state = FRESH;
                continue;
            }
            if work.plans.last().is_none_or(|plan| !Arc::ptr_eq(&plan.design, &slot.design)) {
                self.engine.prepare_for(&slot.design)?;
                work.plans.push(Plan::new(slot.design.clone(), frame, *frames));
            }
            if slot.state == FRESH {
                slot.decoder = Decoder::default();
            }
            let (plan, starts) = (&work.plans[work.plans.len() - 1], work.floats);
            work.floats.iter_mut().zip(plan.floats()).for_each(|(sum, floats)| *sum += floats);
            let [state, audio, tone] = starts.map(|start| start as u32);
            let row = slot.row(frame, plan.audio.earlier, *frames);
            work.rows.push(Row { plan: work.plans.len() as u32 - 1, state, audio, tone, ..row });
            // After a fade-out the receiver starts afresh, even if the signal returns at once.
            slot.state = if slot.frames_left() > 1 { state } else { FRESH };
            let snr = slot.squelch.as_ref().and_then(Squelch::snr);
            clips.push(Clip { receiver, floats: starts[1]..work.floats[1], snr, tone: None });
        }
        if work.floats.iter().any(|floats| *floats > MOST_FLOATS) {
            return Err(Error::invalid(format!(
                "the receivers need over {MOST_FLOATS} floats in a frame"
            )));
        }
        Ok((work, clips))
    }

    fn decode_tones(&mut self, samples: &Download, work: &Work, clips: &mut [Clip]) -> Result<()> {
        let samples = bytemuck::try_cast_slice(samples.wait()?);
        let samples: &[f32] = samples.map_err(|_| Error::invalid("the tones are not aligned"))?;
        let mut slots = Vec::from_iter(self.slots.iter_mut().map(Option::as_mut));
        let with_tones = work.rows.iter().zip(clips).filter_map(|(row, clip)| {
            let Plan { design, tone, .. } = &work.plans[row.plan as usize];
            let own = &samples[row.tone as usize..][..tone.count as usize];
            let slot = slots[clip.receiver].take().filter(|_| !own.is_empty())?;
            Some((&mut slot.decoder, own, design.faint_tone(self.frames), clip))
        });
        threads::split(&mut Vec::from_iter(with_tones), 1, DECODING_WORK, |_, jobs| {
            for (decoder, samples, least, clip) in jobs {
                decoder.take(samples, *least);
                clip.tone = decoder.named;
            }
        });
        Ok(())
    }
}

fn kind(&Receiver { mode, width, rate, deemphasis, squelch, .. }: &Receiver) -> Kind {
    let deemphasis = if mode == Mode::Wfm { deemphasis } else { 0.0 };
    (mode, [width, rate, deemphasis].map(f64::to_bits), squelch.is_some() && mode.has_tones())
}
