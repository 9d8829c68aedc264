//! A radio behind SoapySDR.

mod library;

use std::collections::BTreeMap;
use std::ffi::{CString, c_int};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, bail, ensure};
use clradio_device::os;
use serde::Serialize;

use self::library::{Handle, Library, Text, copied};
use super::{Driver, Gain, POLLING, Reading, Settings, Tuning};
use crate::SampleType;

const RX: c_int = 1;
/// What a read returns in place of a count.
const TIMEOUT: c_int = -1;
const CORRUPTION: c_int = -3;
const OVERFLOW: c_int = -4;
/// A read's flags: it has a time, and an overflow has cut it short.
const HAS_TIME: c_int = 1 << 2;
const END_ABRUPT: c_int = 1 << 3;

/// The formats that we take as they are, with the best substitute for any other first.
const FORMATS: [(&str, SampleType); 4] = [
    ("CS16", SampleType::Cs16),
    ("CF32", SampleType::Complex),
    ("CS8", SampleType::Cs8),
    ("CU8", SampleType::Cu8),
];

/// A radio that SoapySDR has found.
#[derive(Serialize)]
pub(crate) struct Found {
    /// What to give as a command's input.
    pub input: String,
    pub name: String,
}

pub(crate) fn find() -> Result<Vec<Found>> {
    let (library, mut count) = (Library::get()?, 0);
    // SAFETY: the list has `count` entries, each with `size` keys and values, and is ours to free.
    let all = os::keeping_handlers(|| unsafe {
        let list = (library.enumerate)(c"".as_ptr(), &mut count);
        let all = Vec::from_iter((0..count).map(|index| {
            let pairs = &*list.add(index);
            let pair = |n| (copied(*pairs.keys.add(n)), copied(*pairs.values.add(n)));
            BTreeMap::from_iter((0..pairs.size).map(pair))
        }));
        (library.free_list)(list, count);
        all
    });
    let found = |pairs: BTreeMap<String, String>| {
        let pair = |key: &str| Some(format!("{key}={}", pairs.get(key)?));
        let keys = ["driver", "remote", "remote:driver", "serial", "addr", "uri", "device_id"];
        let input =
            format!("soapy:{}", Vec::from_iter(keys.into_iter().filter_map(pair)).join(","));
        Found { input, name: pairs.get("label").cloned().unwrap_or_default() }
    };
    Ok(all.into_iter().map(found).collect())
}

/// `device` is open as long as this lives, and so is `stream` unless it is null.
struct Soapy {
    library: &'static Library,
    device: Handle,
    stream: Handle,
    channel: usize,
    sample_bytes: usize,
    /// Whether the previous read ended with an overflow.
    was_cut: bool,
}

// SAFETY: SoapySDR lets any one thread at a time use a device and its stream.
unsafe impl Send for Soapy {}

/// Calls a function that takes a device, a direction and a channel first.
macro_rules! call {
    ($radio:ident.$function:ident($($argument:expr),*)) => {
        // SAFETY: the device is open and has the channel. Each pointer is to a value that outlives the call.
        unsafe { ($radio.library.$function)($radio.device, RX, $radio.channel $(, $argument)*) }
    };
}

pub(super) fn open(arguments: &str, settings: &Settings) -> Result<(Box<dyn Driver>, Tuning)> {
    let (library, arguments) = (Library::get()?, CString::new(arguments)?);
    // SAFETY: the string ends with a zero.
    let device = os::keeping_handlers(|| unsafe { (library.make)(arguments.as_ptr()) });
    ensure!(!device.is_null(), "{}; `clradio devices` lists the radios", library.error());
    let (stream, channel) = (null_mut(), settings.channel);
    let mut radio = Soapy { library, device, stream, channel, sample_bytes: 1, was_cut: false };
    // SAFETY: the device is open.
    let channels = unsafe { (library.channels)(device, RX) };
    ensure!(channel < channels, "it has {channels} channel(s) to receive on, which count from 0");
    let (rate, frequency) = radio.tune(settings)?;
    settings.gain.iter().try_for_each(|gain| radio.set_gain(gain))?;
    let hardware = radio.describe();
    let sample_type = radio.start(settings.sample_type)?;
    let differs =
        |asked: Option<f64>, got: f64| asked.is_some_and(|it| (it - got).abs() > 0.01 * rate);
    let warning = (differs(settings.rate, rate) || differs(settings.frequency, frequency))
        .then(|| "the radio has taken another rate or frequency than it was given".into());
    Ok((Box::new(radio), Tuning { rate, frequency, sample_type, hardware, warning }))
}

impl Soapy {
    fn check(&self, what: &str, code: c_int) -> Result<()> {
        ensure!(code == 0, "cannot set {what}: {}", self.library.error_for(code));
        Ok(())
    }

    fn list(
        &self,
        function: unsafe extern "C" fn(Handle, c_int, usize, *mut usize) -> *mut Text,
    ) -> Vec<String> {
        let mut count = 0;
        // SAFETY: the device is open. The list has `count` strings, and is ours to free.
        unsafe {
            let mut list = function(self.device, RX, self.channel, &mut count);
            let names = Vec::from_iter((0..count).map(|index| copied(*list.add(index))));
            (self.library.free_texts)(&mut list, count);
            names
        }
    }

    /// Drivers ignore a name that they don't know, so this refuses it.
    fn choose(what: &str, name: &str, names: &[String]) -> Result<CString> {
        let own = names.iter().find(|own| own.eq_ignore_ascii_case(name));
        let own = own.with_context(|| format!("it has no {what} {name:?}, only {names:?}"))?;
        Ok(CString::new(own.as_str())?)
    }

    /// Returns the true rate and frequency.
    fn tune(&self, settings: &Settings) -> Result<(f64, f64)> {
        if let Some(name) = &settings.antenna {
            let name = Self::choose("antenna", name, &self.list(self.library.antennas))?;
            self.check("the antenna", call!(self.set_antenna(name.as_ptr())))?;
        }
        // Where the driver can't correct its clock, the true values are `factor` times those it states.
        let mut factor = 1.0;
        match settings.ppm {
            Some(ppm) if call!(self.has_ppm()) => self.check("--ppm", call!(self.set_ppm(ppm)))?,
            ppm => factor += ppm.unwrap_or(0.0) * 1e-6,
        }
        if let Some(rate) = settings.rate {
            self.check("the rate", call!(self.set_rate(rate)))?;
        }
        if let Some(hertz) = settings.frequency {
            self.check("the frequency", call!(self.set_frequency(hertz / factor, null())))?;
        }
        let (rate, frequency) = (call!(self.rate()), call!(self.frequency()));
        ensure!((1.0..1e12).contains(&rate), "it reports the rate {rate}: give another --rate");
        ensure!(frequency.is_finite(), "it reports no frequency: give another --frequency");
        Ok((rate * factor, frequency * factor))
    }

    fn set_gain(&self, gain: &Gain) -> Result<()> {
        let is_automatic = matches!(gain, Gain::Automatic);
        match call!(self.has_agc()) {
            true => self.check("the gain's mode", call!(self.set_agc(is_automatic)))?,
            false => ensure!(!is_automatic, "it has no automatic gain: give --gain a number"),
        }
        match gain {
            Gain::Automatic => Ok(()),
            Gain::Total(decibels) => self.check("the gain", call!(self.set_gain(*decibels))),
            Gain::Stages(stages) => stages.iter().try_for_each(|(name, decibels)| {
                let name = Self::choose("gain", name, &self.list(self.library.stages))?;
                self.check("the gain", call!(self.set_stage(name.as_ptr(), *decibels)))
            }),
        }
    }

    fn describe(&self) -> String {
        let (Self { library, device, .. }, antenna) = (self, call!(self.antenna()));
        // SAFETY: the device is open, and both strings are ours to free.
        let (name, antenna) =
            unsafe { (library.owned((library.hardware)(*device)), library.owned(antenna)) };
        let gain = match call!(self.agc()) {
            true => "automatic gain".into(),
            false => format!("gain {:.1} dB", call!(self.gain())),
        };
        let antenna = if antenna.is_empty() { antenna } else { format!(", antenna {antenna}") };
        format!("{name}, {gain}{antenna}")
    }

    /// Starts the stream, in the radio's own format unless another is wanted.
    fn start(&mut self, wanted: Option<SampleType>) -> Result<SampleType> {
        let (library, own) = (self.library, call!(self.own_format(&mut 0.0)));
        // SAFETY: the string is ours to free.
        let (own, offered) = (unsafe { library.owned(own) }, self.list(library.formats));
        let mut usable = Vec::from_iter(FORMATS.into_iter().filter(|(name, sample_type)| {
            offered.iter().any(|it| it == name) && wanted.is_none_or(|it| it == *sample_type)
        }));
        usable.sort_by_key(|(name, _)| *name != own);
        let Some(&(name, sample_type)) = usable.first() else {
            bail!("it has only the formats {offered:?}, and --format takes cu8, cs8, cs16 or cf32");
        };
        let name = CString::new(name)?;
        // SAFETY: the device is open, the string ends with a zero, and the list has one channel.
        self.stream =
            unsafe { (library.set_up)(self.device, RX, name.as_ptr(), &self.channel, 1, null()) };
        ensure!(!self.stream.is_null(), "cannot set up its stream: {}", library.error());
        // SAFETY: the stream is open.
        let code = unsafe { (library.activate)(self.device, self.stream, 0, 0, 0) };
        ensure!(code == 0, "cannot start its stream: {}", library.error_for(code));
        self.sample_bytes = sample_type.bytes();
        Ok(sample_type)
    }
}

impl Driver for Soapy {
    fn read(&mut self, buffer: &mut [u8]) -> Result<Reading> {
        if std::mem::take(&mut self.was_cut) {
            return Ok(Reading::Overrun);
        }
        let (room, start) = (buffer.len() / self.sample_bytes, buffer.as_mut_ptr().cast());
        let (mut flags, mut time, wait) = (0, 0, POLLING.as_micros() as _);
        // SAFETY: the stream is open and has one channel, whose buffer has room for so many samples.
        let code = unsafe {
            (self.library.read)(self.device, self.stream, &start, room, &mut flags, &mut time, wait)
        };
        Ok(match code {
            TIMEOUT => Reading::Nothing,
            OVERFLOW | CORRUPTION => Reading::Overrun,
            ..0 => bail!("its stream has failed: {}", self.library.error_for(code)),
            count => {
                ensure!(count as usize <= room, "its driver gave more samples than were asked for");
                self.was_cut = flags & END_ABRUPT != 0;
                let time = (flags & HAS_TIME != 0).then_some(time);
                Reading::Samples { bytes: count as usize * self.sample_bytes, time }
            }
        })
    }
}

impl Drop for Soapy {
    fn drop(&mut self) {
        let Self { library, device, stream, .. } = *self;
        // SAFETY: both are open, and neither is used again.
        unsafe {
            if !stream.is_null() {
                (library.deactivate)(device, stream, 0, 0);
                (library.close)(device, stream);
            }
            (library.unmake)(device);
        }
    }
}
