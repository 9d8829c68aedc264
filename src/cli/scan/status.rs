//! What a terminal shows while a scan runs.

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::Progress;
use crate::scan::Records;

/// The open channels that are listed.
const MOST_LINES: usize = 16;

pub(in crate::cli) struct Status {
    bar: ProgressBar,
    /// The samples and the time spent at the last update of the load, and that load.
    last: (u64, Duration),
    load: f64,
}

impl Status {
    /// It shows only on a terminal.
    pub fn new(samples: Option<u64>) -> Result<Self> {
        let (bar, template) = match samples {
            Some(samples) => {
                (ProgressBar::new(samples), "{wide_bar} {percent:>3}%, {eta} left\n{msg}")
            }
            None => (ProgressBar::new_spinner(), "{spinner} {msg}"),
        };
        Ok(Self {
            bar: bar.with_style(ProgressStyle::with_template(template)?),
            last: Default::default(),
            load: 0.0,
        })
    }

    pub fn hidden() -> Self {
        Self { bar: ProgressBar::hidden(), last: Default::default(), load: 0.0 }
    }

    /// `behind` has the seconds of a live input that wait.
    pub(super) fn show(&mut self, records: &Records, progress: &Progress, behind: Option<f64>) {
        if self.bar.is_hidden() {
            return;
        }
        let seconds = |samples: u64| samples as f64 / records.frames.sample_rate;
        let since = seconds(progress.samples - self.last.0);
        if since >= 0.5 {
            self.load = (progress.busy - self.last.1).as_secs_f64() / since;
            self.last = (progress.samples, progress.busy);
        }
        let pace = match behind {
            Some(behind @ 0.5..) => format!("FALLING BEHIND by {behind:.1} s"),
            Some(_) => "keeping up".into(),
            None => "not live".into(),
        };
        let lost = if progress.lost > 0 {
            format!(", {:.1} s lost", seconds(progress.lost))
        } else {
            String::new()
        };
        let open = Vec::from_iter(records.calls.iter().filter(|(_, call)| call.is_recorded()));
        let heard: u64 = records.totals.iter().map(|(count, _)| count).sum();
        let mut lines = vec![format!(
            "{:.0} s, {pace}, load {:.0}%{lost}: {} of {} channels open, {heard} transmissions",
            seconds(progress.samples + progress.lost),
            100.0 * self.load,
            open.len(),
            records.channels.len(),
        )];
        lines.extend(open.iter().take(MOST_LINES).map(|(channel, call)| {
            let tone = call.tone.map_or(String::new(), |tone| tone.to_string());
            format!(
                "  {:48.48} {:3.0} dB  {tone}",
                records.channels[**channel],
                call.snr().unwrap_or(0.0)
            )
        }));
        self.bar.set_position(progress.samples);
        self.bar.set_message(lines.join("\n"));
    }

    pub fn warn(&self, warning: &str) {
        self.bar.suspend(|| crate::cli::warn(warning));
    }

    pub fn clear(self) {
        self.bar.finish_and_clear();
    }
}
