//! The bursts that a run has found, in terms of the recording.

use std::ops::Range;

use anyhow::Result;
use clradio_blocks::Exchange;

use super::{Flowgraph, Nodes};
use crate::{Burst, Value};

pub(crate) struct Mark {
    /// In samples of the recording, from the first that was read.
    pub time: Range<f64>,
    /// From the recording's centre, in cycles for each of its samples.
    pub band: Option<Range<f64>>,
    /// In decibels.
    pub snr: f64,
}

impl Flowgraph {
    /// Those of all detectors, in the order of their starts. With no detector there is no list.
    pub fn marks(&self, exchange: &mut Exchange, nodes: &Nodes) -> Result<Option<Vec<Mark>>> {
        let mut all = None;
        for (step, node) in self.steps.iter().zip(nodes) {
            let detector = step.block.as_ref().filter(|block| block.kind() == "burst_detector");
            let (Some(block), Some(node)) = (detector, node) else { continue };
            let (stream, rate) = (&step.outputs[0], block.get("sample_rate")?);
            let (Some(shift), Value::Number(rate)) = (stream.shift, rate) else { continue };
            let mark = |Burst { start, length, frequency, bandwidth, snr, .. }| {
                let time = |sample: u64| sample as f64 / stream.share - shift;
                let edge = |side: f64| (frequency + side * bandwidth) / rate.re * stream.share;
                let band = stream.offset().map(|offset| offset + edge(-0.5)..offset + edge(0.5));
                Mark { time: time(start)..time(start + length), band, snr }
            };
            all.get_or_insert(Vec::new())
                .extend(exchange.bursts(*node, true)?.into_iter().map(mark));
        }
        all.iter_mut().for_each(|all| all.sort_by(|a, b| a.time.start.total_cmp(&b.time.start)));
        Ok(all)
    }
}
