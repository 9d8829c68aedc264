//! The metadata of a SigMF recording. What the core schema can't hold goes in an extension of ours.

use serde_json::{Value, json};

use crate::SampleType;
use crate::flowgraph::Stream;

/// The schema's bound on rates and frequencies. Its earlier versions also want a rate of 1 or more.
const MOST_HERTZ: f64 = 1e12;

pub(super) fn metadata(stream: &Stream) -> String {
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
    for (key, value) in ours {
        global[key] = value;
        global["core:extensions"] =
            json!([{"name": "clradio", "version": "1.0.0", "optional": true}]);
    }
    format!("{:#}\n", json!({"global": global, "captures": [capture], "annotations": []}))
}

/// A spectrum of any size takes one or two.
fn runs(frequencies: &[f64], step: f64) -> Value {
    let runs = frequencies.chunk_by(|a, b| (b - a - step).abs() <= 1e-14 * a.abs() + 1e-8 * step);
    runs.map(|run| json!({"first": run[0], "step": step, "count": run.len()})).collect()
}
