//! What a scan prints at its end.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::Progress;
use crate::cli::{note, warn};
use crate::radio;
use crate::scan::Records;

/// The busiest channels that are listed. JSON has all.
const MOST_LINES: usize = 20;

pub(super) fn print(
    records: &Records,
    (progress, radio): (&Progress, Option<&radio::Log>),
    [picture, list]: [Option<&Path>; 2],
    as_json: bool,
) -> Result<()> {
    let device = &records.device;
    let [seconds, lost] =
        [progress.samples, progress.lost].map(|n| n as f64 / records.frames.sample_rate);
    let mut heard = Vec::from_iter(
        records.channels.iter().zip(&records.totals).filter(|(_, total)| total.0 > 0),
    );
    heard.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    let (count, on_air) =
        heard.iter().fold((0, 0.0), |sum, (_, total)| (sum.0 + total.0, sum.1 + total.1));
    let load = progress.busy.as_secs_f64() / seconds;
    if let Some(unplayed) =
        records.mix.as_ref().map(|mix| mix.lost_seconds).filter(|lost| *lost > 0.0)
    {
        warn(&format!(
            "the player was too slow for {unplayed:.1} s of the mix, which the files still have"
        ));
    }
    if records.unrecorded > 0 {
        let seconds = records.unrecorded as f64 * records.frames.seconds();
        warn(&format!("{seconds:.1} s were not recorded, since the disk was too slow"));
    }
    radio.and_then(radio::Log::summary).inspect(|losses| warn(losses));
    if as_json {
        let channels = heard.iter().map(|(channel, (count, seconds))| {
            json!({"frequency": channel.frequency, "mode": channel.mode.name(), "label": channel.label,
                   "transmissions": count, "seconds": seconds})
        });
        let name = |path: Option<&Path>| path.map(|path| path.to_string_lossy().into_owned());
        let mut line = json!({
            "device": device.name(), "samples": progress.samples, "seconds": seconds, "lost_seconds": lost,
            "load": load, "channels": records.channels.len(), "transmissions": count,
            "heard": Vec::from_iter(channels), "picture": name(picture), "list": name(list),
        });
        if let Some(radio) = radio {
            line["radio"] = json!(radio.losses());
        }
        if records.mix.is_some() {
            note(&line.to_string());
            return Ok(());
        }
        return Ok(std::io::stdout().write_all(format!("{line}\n").as_bytes())?);
    }
    for (channel, (count, seconds)) in heard.iter().take(MOST_LINES) {
        note(&format!("{channel:48.48} {count:5} in {seconds:7.1} s"));
    }
    if heard.len() > MOST_LINES {
        note(&format!("and {} more channels", heard.len() - MOST_LINES));
    }
    note(&format!(
        "{}: {count} transmission(s) with {on_air:.1} s on {} of {} channel(s), from {seconds:.1} s of input at a load of {:.1}%",
        device.name(),
        heard.len(),
        records.channels.len(),
        100.0 * load,
    ));
    if lost > 0.0 && radio.is_none() {
        warn(&format!("{lost:.2} s of the input were lost, since the scan could not keep up"));
    }
    let others = [picture, list].into_iter().flatten().filter_map(Path::file_name);
    let names = Vec::from_iter(
        ["log.jsonl".into()].into_iter().chain(others.map(|name| name.to_string_lossy())),
    );
    note(&format!("They are in {}, with {}", records.files.folder().display(), names.join(", ")));
    Ok(())
}
