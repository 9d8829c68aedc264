//! What a SigMF recording says of its time, place and signals, moved to one of a run's outputs.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use crate::flowgraph::Stream;

const START: &str = "core:sample_start";
const COUNT: &str = "core:sample_count";
const FREQUENCY: &str = "core:frequency";
const DATETIME: &str = "core:datetime";
/// The keys that are true only of the files that they came in.
const OF_THE_FILE: &str = "datatype version recorder sample_rate num_channels sha512 offset \
    dataset trailing_bytes metadata_only data_doi meta_doi collection extensions header_bytes \
    global_index";

type Entry = Map<String, Value>;

pub(super) struct Notes {
    pub global: Entry,
    /// Those that are not ours.
    pub extensions: Vec<Value>,
    /// At least one.
    pub captures: Vec<Value>,
    pub annotations: Vec<Value>,
    pub tunings: Tunings,
}

/// For each capture, the sample of the run where it starts, and its hertz above the first one's.
pub(super) struct Tunings(Vec<(f64, f64)>);

impl Tunings {
    pub fn at(&self, sample: f64) -> f64 {
        self.0.iter().rfind(|(start, _)| *start <= sample).map_or(0.0, |(_, hertz)| *hertz)
    }

    fn during(&self, samples: Range<f64>) -> impl Iterator<Item = f64> {
        let first = self.at(samples.start);
        let later = self.0.iter().filter(move |(start, _)| samples.contains(start));
        later.map(|(_, hertz)| *hertz).chain([first])
    }
}

impl Notes {
    /// For a stream of so many items, which starts with the capture `own`.
    pub fn moved(metadata: Option<&str>, own: Value, stream: &Stream, items: u64) -> Self {
        let given =
            metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(Value::Null);
        let entries = |list: &Value| -> Vec<Entry> {
            list.as_array().into_iter().flatten().filter_map(Value::as_object).cloned().collect()
        };
        let number = |entry: &Entry, key: &str| entry.get(key).and_then(Value::as_f64);
        let theirs = entries(&given["captures"]);
        // Some writers count from the file's start although they give an offset.
        let offset = given["global"]["core:offset"].as_f64().unwrap_or(0.0);
        let offset = offset.min(theirs.first().and_then(|it| number(it, START)).unwrap_or(0.0));
        let start = |entry: &Entry| {
            number(entry, START).unwrap_or(0.0) - offset - stream.origin.skipped as f64
        };

        let (mut captures, first_frequency) =
            (vec![own.clone()], number(&theirs.first().cloned().unwrap_or_default(), FREQUENCY));
        let retuned = |capture| Some(number(capture, FREQUENCY)? - first_frequency?);
        let tunings =
            Tunings(theirs.iter().map(|it| (start(it), retuned(it).unwrap_or(0.0))).collect());
        for (index, capture) in theirs.iter().enumerate() {
            let at = stream.items_of(start(capture)..f64::MAX, items.max(1));
            let is_first = index == 0 || start(capture) <= 0.0;
            let Some(at) = at.map(|at| at.start).or(is_first.then_some(0)) else { continue };
            let (at, mut moved) = (if index == 0 { 0 } else { at }, lasting(capture));
            let late = stream.sample_at(at as f64).unwrap_or(0.0) - start(capture);
            let time = moved.remove(DATETIME).and_then(|time| later(time, late, stream));
            moved.extend(time.map(|time| (DATETIME.into(), time)));
            moved.remove(FREQUENCY);
            let frequency = own[FREQUENCY].as_f64().map(|own| own + tunings.0[index].1);
            moved.extend(frequency.map(|hertz| (FREQUENCY.into(), hertz.into())));
            moved.insert(START.into(), at.into());
            while captures.pop_if(|earlier| earlier[START].as_u64() >= Some(at)).is_some() {}
            captures.push(moved.into());
        }

        let annotation = |mut entry: Entry| {
            let (first, count) = (start(&entry), number(&entry, COUNT));
            let time = first..count.map_or(f64::MAX, |count| first + count);
            let own = stream.items_of(time.clone(), items)?;
            let is_held = |hertz: f64| {
                let cycles = |key| {
                    Some((number(&entry, key)? - first_frequency? - hertz) / stream.origin.rate?)
                };
                let band = cycles("core:freq_lower_edge").zip(cycles("core:freq_upper_edge"));
                band.is_none_or(|(low, high)| stream.holds(low..high))
            };
            tunings.during(time).any(is_held).then_some(())?;
            entry.retain(|key, _| !key.starts_with("clradio:"));
            entry.insert(START.into(), own.start.into());
            entry.extend(count.map(|_| (COUNT.into(), (own.end - own.start).into())));
            Some(entry.into())
        };
        let extensions = entries(&given["global"]["core:extensions"]).into_iter().map(Value::from);
        Self {
            global: given["global"].as_object().map(lasting).unwrap_or_default(),
            extensions: extensions.filter(|it| it["name"] != "clradio").collect(),
            annotations: entries(&given["annotations"])
                .into_iter()
                .filter_map(annotation)
                .collect(),
            captures,
            tunings,
        }
    }
}

fn lasting(entry: &Entry) -> Entry {
    let is_lasting = |key: &str| match key.split_once(':') {
        Some(("core", name)) => !OF_THE_FILE.split(' ').any(|other| other == name),
        other => other.is_some_and(|(space, _)| space != "clradio"),
    };
    entry.clone().into_iter().filter(|(key, value)| is_lasting(key) && !value.is_null()).collect()
}

/// By so many samples of the recording.
fn later(time: Value, samples: f64, stream: &Stream) -> Option<Value> {
    if samples.abs() < 1e-3 {
        return Some(time);
    }
    let step = SignedDuration::try_from_secs_f64(samples / stream.origin.rate?).ok()?;
    Some(time.as_str()?.parse::<Timestamp>().ok()?.checked_add(step).ok()?.to_string().into())
}
