//! The time and the centre frequency of each part of a scan's input.

use std::ops::Range;

use clradio_blocks::receive::Frames;
use jiff::Timestamp;
use serde_json::Value;

use crate::clock::later;

/// Captures whose times differ by less from their samples' count follow each other.
const SLACK: f64 = 0.1;

/// Samples that follow each other with no gap, at one frequency.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    /// Its first sample, among all that the input has had.
    pub first: u64,
    /// In hertz.
    pub center: f64,
    /// The time that the input's sample 0 would have had, if that is known.
    pub epoch: Option<Timestamp>,
}

impl Stretch {
    /// When a frame's audio starts: in seconds of the input, and by the clock.
    pub(super) fn time_of(&self, frame: u64, frames: Frames) -> (f64, Option<Timestamp>) {
        let sample =
            self.first + (frame * frames.hop() as u64).saturating_sub(frames.delay() as u64);
        let seconds = sample as f64 / frames.sample_rate;
        (seconds, self.epoch.and_then(|epoch| later(epoch, seconds)))
    }
}

/// The stretches that a recording is known to have, in order. The first starts with sample 0.
pub(crate) struct Timeline {
    all: Vec<Stretch>,
    /// The samples that come again and again, if they hold more than one stretch.
    repeated: Option<Range<u64>>,
}

impl Timeline {
    /// `start` is the time that the user has given. The radio's true frequencies are `factor` times
    /// those that it states, and `center` is as it states it.
    pub fn new(
        sigmf: Option<&str>,
        start: Option<Timestamp>,
        center: f64,
        (rate, factor): (f64, f64),
    ) -> Self {
        let metadata: Value =
            sigmf.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let captures = metadata["captures"].as_array().map_or(&[][..], Vec::as_slice);
        let sample = |capture: &Value| capture["core:sample_start"].as_u64().unwrap_or(0);
        let offset = metadata["global"]["core:offset"]
            .as_u64()
            .unwrap_or(0)
            .min(captures.first().map_or(0, sample));
        let mut all = vec![Stretch { first: 0, center: center * factor, epoch: None }];
        for (index, capture) in captures.iter().enumerate() {
            let (last, first) = (all[all.len() - 1], sample(capture).saturating_sub(offset));
            let tuned = |capture: &Value| capture["core:frequency"].as_f64();
            let moved = tuned(capture)
                .zip(tuned(&captures[0]))
                .map(|(own, first)| (center + own - first) * factor);
            let time = capture["core:datetime"].as_str().and_then(|text| text.parse().ok());
            let epoch = time.and_then(|time| later(time, -(first as f64) / rate)).or(last.epoch);
            let stretch = Stretch { first, center: moved.unwrap_or(last.center), epoch };
            let jump = epoch
                .zip(last.epoch)
                .map_or(0.0, |(new, old)| new.duration_since(old).as_secs_f64());
            if index == 0 {
                all[0].epoch = epoch;
            } else if first > last.first
                && (stretch.center != last.center
                    || jump.abs() > SLACK
                    || epoch.is_some() != last.epoch.is_some())
            {
                all.push(stretch);
            }
        }
        if let Some(start) = start {
            let stated = all[0].epoch;
            let since = |it: &Stretch| {
                it.epoch
                    .zip(stated)
                    .map_or(0.0, |(own, first)| own.duration_since(first).as_secs_f64())
            };
            all.iter_mut().for_each(|stretch| stretch.epoch = later(start, since(stretch)));
        }
        Self { all, repeated: None }
    }

    /// Notes that these samples come again and again, while the count and the time go on.
    pub fn repeat(&mut self, samples: Range<u64>) {
        self.all.retain(|stretch| stretch.first < samples.end);
        self.repeated = (self.from(samples.start).1 < samples.end).then_some(samples);
    }

    /// A stretch that starts with this sample, and the sample before which it ends.
    pub fn from(&self, sample: u64) -> (Stretch, u64) {
        let Range { start, end } = self.repeated.clone().unwrap_or(0..u64::MAX);
        let own = start + (sample - start) % (end - start);
        let next = self.all.partition_point(|stretch| stretch.first <= own);
        let limit = self.all.get(next).map_or(end, |it| it.first);
        (Stretch { first: sample, ..self.all[next - 1] }, limit + (sample - own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_repeats_the_captures_that_it_holds() {
        let sigmf = r#"{"captures": [{"core:sample_start": 0, "core:frequency": 1},
            {"core:sample_start": 100, "core:frequency": 2},
            {"core:sample_start": 200, "core:frequency": 3}]}"#;
        let at = |samples: Range<u64>, sample: u64| {
            let mut timeline = Timeline::new(Some(sigmf), None, 1.0, (1e3, 1.0));
            timeline.repeat(samples);
            let (stretch, limit) = timeline.from(sample);
            (stretch.center, limit)
        };
        assert_eq!(at(50..150, 100), (2.0, 150));
        assert_eq!(at(50..150, 150), (1.0, 200));
        assert_eq!(at(50..150, 1010), (2.0, 1050));
        assert_eq!(at(120..200, 1010), (2.0, u64::MAX));
    }
}
