//! The metadata of a SigMF recording. What the core schema can't hold goes in an extension of ours.

use serde_json::{Value, json};

use super::notes::{Notes, Tunings};
use crate::SampleType;
use crate::flowgraph::{Mark, Stream};

/// The schema's bound on rates and frequencies. Its earlier versions also want a rate of 1 or more.
const MOST_HERTZ: f64 = 1e12;

/// `given` is the recording's own metadata.
pub(super) fn metadata(stream: &Stream, items: u64, given: Option<&str>, marks: &[Mark]) -> String {
    let datatype = match stream.item.sample_type {
        SampleType::Real => "rf32_le",
        SampleType::Complex => "cf32_le",
        SampleType::Cs8 => "ci8",
        SampleType::Cs16 => "ci16_le",
        SampleType::Cu8 => "cu8",
        SampleType::S8 => "ri8",
        SampleType::S16 => "ri16_le",
        SampleType::S32 => "ri32_le",
        _ => "ru8",
    };
    let mut global =
        json!({"core:datatype": datatype, "core:version": "1.2.6", "core:recorder": "clradio"});
    let mut capture = json!({"core:sample_start": 0});
    if stream.item.vlen > 1 {
        global["core:num_channels"] = stream.item.vlen.into();
    }
    let mut ours = Vec::new();
    match stream.rate {
        Some(rate @ 1.0..=MOST_HERTZ) => global["core:sample_rate"] = rate.into(),
        rate => ours.extend(rate.map(|rate| ("clradio:sample_rate", rate.into()))),
    }
    let mut channels = stream.channels();
    match stream.center() {
        Some(hertz) if hertz.abs() <= MOST_HERTZ => capture["core:frequency"] = hertz.into(),
        hertz => channels = channels.or(hertz.map(|hertz| (vec![hertz; stream.item.vlen], 0.0))),
    }
    ours.extend(channels.map(|(all, step)| ("clradio:frequencies", runs(&all, step))));
    let mut notes = Notes::moved(given, capture, stream, items);
    let bursts: Vec<_> =
        marks.iter().filter_map(|it| annotation(it, stream, items, &notes.tunings)).collect();
    if !ours.is_empty() || !bursts.is_empty() {
        notes.extensions.push(json!({"name": "clradio", "version": "1.0.0", "optional": true}));
    }
    let Notes { global: kept, extensions, captures, mut annotations, .. } = notes;
    ours.extend((!extensions.is_empty()).then(|| ("core:extensions", extensions.into())));
    kept.into_iter().for_each(|(key, value)| global[key] = value);
    ours.into_iter().for_each(|(key, value)| global[key] = value);
    // A new search replaces an earlier one.
    annotations.retain(|it| bursts.is_empty() || it["core:generator"] != "clradio");
    annotations.extend(bursts);
    annotations.sort_by_key(|annotation| annotation["core:sample_start"].as_u64());
    format!("{:#}\n", json!({"global": global, "captures": captures, "annotations": annotations}))
}

fn annotation(
    Mark { time, band, snr }: &Mark,
    stream: &Stream,
    items: u64,
    tunings: &Tunings,
) -> Option<Value> {
    let own = stream.items_of(time.clone(), items)?;
    let mut annotation = json!({
        "core:sample_start": own.start, "core:sample_count": own.end - own.start,
        "core:label": "burst", "core:generator": "clradio",
        "clradio:snr": (10.0 * snr).round() / 10.0,
    });
    let Some(band) = band.clone() else { return Some(annotation) };
    stream.holds(band.clone()).then_some(())?;
    // With no radio frequency, the edges count from the stream's own 0 Hz.
    let own = |edge: f64| Some(edge - stream.offset()?);
    match (stream.origin.rate, stream.origin.center, own(band.start).zip(own(band.end))) {
        (Some(rate), Some(center), _) => {
            let center = center + tunings.at(time.start.midpoint(time.end));
            annotation["core:freq_lower_edge"] = (center + band.start * rate).into();
            annotation["core:freq_upper_edge"] = (center + band.end * rate).into();
        }
        (Some(rate), None, Some((low, high))) => {
            annotation["core:freq_lower_edge"] = (low * rate).into();
            annotation["core:freq_upper_edge"] = (high * rate).into();
        }
        (None, _, Some((low, high))) => {
            annotation["clradio:cycles"] = json!([low / stream.share, high / stream.share]);
        }
        _ => {}
    }
    Some(annotation)
}

/// A spectrum of any size takes one or two.
fn runs(frequencies: &[f64], step: f64) -> Value {
    let runs = frequencies.chunk_by(|a, b| (b - a - step).abs() <= 1e-14 * a.abs() + 1e-8 * step);
    runs.map(|run| json!({"first": run[0], "step": step, "count": run.len()})).collect()
}
