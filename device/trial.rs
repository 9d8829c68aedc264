//! Times a workload on several devices, for a moment each.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::record::Record;
use super::{Device, speed};
use crate::Result;

/// A run of this length is followed by a larger one only while the rate still grows.
const LONG_ENOUGH: Duration = Duration::from_millis(4);
const TOO_LONG: Duration = Duration::from_millis(60);
/// Runs of one size are not repeated beyond this time.
const FEWER_RUNS: Duration = Duration::from_millis(600);

/// Processes about so many items, and returns how many it has processed.
pub type Run<'a> = Box<dyn FnMut(usize) -> Result<usize> + 'a>;
/// Sets a workload up on a device.
pub type Prepare<'a> = &'a dyn Fn(&Device) -> Result<Run<'a>>;

/// A workload's feedback loops.
#[derive(Clone, Copy, PartialEq)]
pub enum Loops {
    /// It has none.
    None,
    /// Some have so few channels that they run on the CPU in any case.
    Few,
    /// A GPU can run them.
    Many,
}

/// What is to be timed.
pub struct Workload<'a> {
    /// Equal for workloads that take about as long on every device.
    pub signature: String,
    /// The items in one run.
    pub items: usize,
    /// Whether a run may as well be shorter, as in a stream.
    pub is_stream: bool,
    /// Its feedback loops.
    pub loops: Loops,
    /// The seconds for each item that the front end's threads take to hand the output on.
    pub handover: f64,
    /// Sets it up.
    pub prepare: Prepare<'a>,
}

/// The items per second on each candidate, or 0 where the workload fails. The record belongs to `gpu`.
pub(super) fn rates(
    gpu: &Device,
    workload: &Workload<'_>,
    candidates: &[Device],
) -> Result<Vec<f64>> {
    // The lock also keeps two trials from disturbing each other.
    static KNOWN: Mutex<BTreeMap<(usize, String), Vec<f64>>> = Mutex::new(BTreeMap::new());
    let driver = gpu.context.opencl()?;
    driver.check_process()?;
    let Workload { signature, items, is_stream, .. } = workload;
    let subject = format!("{signature}\0{}\0{is_stream}", items.max(&1).ilog2());
    let (mut known, key) = (KNOWN.lock(), (driver.info.device.id().addr(), subject));
    if let Some(rates) = known.get(&key) {
        return Ok(rates.clone());
    }
    let mut record = Record::load(&driver.info, &key.1, candidates.len());
    if record.is_due() {
        let time =
            |device| time_on(device, workload).unwrap_or(Timing { rate: 0.0, is_steady: false });
        let timings = Vec::from_iter(candidates.iter().map(time));
        let rates = Vec::from_iter(timings.iter().map(|timing| timing.rate));
        let best = rates.iter().copied().fold(0.0, f64::max);
        let may_be_better = timings.iter().any(|timing| timing.rate < best && !timing.is_steady);
        record.add(&rates, best == 0.0 || may_be_better || speed::is_busy(gpu).unwrap_or(true));
        candidates.iter().for_each(|device| device.context.pool.free_idle());
    }
    Ok(known.entry(key).or_insert(record.rates()).clone())
}

struct Timing {
    rate: f64,
    /// Whether its runs took equally long, as they do on an idle machine.
    is_steady: bool,
}

fn time_on(device: &Device, workload: &Workload<'_>) -> Result<Timing> {
    let mut run = (workload.prepare)(device)?;
    search(workload.items, workload.is_stream, |items| {
        let (start, done) = (Instant::now(), run(items)?);
        // A run with no output yet has waited for nothing.
        device.context.driver.iter().try_for_each(|driver| driver.wait_for_kernels())?;
        Ok((done, start.elapsed()))
    })
}

/// Times ever larger runs, so that a slow device takes no longer than a fast one.
fn search(
    most: usize,
    is_stream: bool,
    mut time: impl FnMut(usize) -> Result<(usize, Duration)>,
) -> Result<Timing> {
    let mut timing = Timing { rate: 0.0, is_steady: true };
    for items in [64, 16, 4, 1].map(|part| most.div_ceil(part)) {
        // The first run of a size builds kernels and fills the pool.
        time(items)?;
        let mut runs = vec![time(items)?];
        while runs.len() < 3 && runs.iter().map(|run| run.1).sum::<Duration>() < FEWER_RUNS {
            runs.push(time(items)?);
        }
        let rate = |(done, time): (usize, Duration)| done as f64 / time.as_secs_f64().max(1e-9);
        runs.sort_by(|a, b| rate(*b).total_cmp(&rate(*a)));
        let (best, has_grown) = (rate(runs[0]), rate(runs[0]) > 1.15 * timing.rate);
        if best > timing.rate || !is_stream {
            timing = Timing { rate: best, is_steady: best < 1.3 * rate(runs[runs.len() / 2]) };
        }
        if runs[0].1 > if has_grown { TOO_LONG } else { LONG_ENOUGH } {
            break;
        }
    }
    Ok(timing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_is_brief_and_finds_the_rate_despite_overhead_and_other_work() {
        for (rate, overhead) in [(1e6, 1e-4), (5e7, 1e-4), (5e7, 4e-3), (3e9, 1e-4)] {
            let (mut total, mut waits) = (0.0, [0.0, 0.02, 0.0, 0.01].into_iter().cycle());
            let timing = search(1 << 22, true, |items| {
                let seconds = overhead + items as f64 / rate + waits.next().unwrap();
                total += seconds;
                Ok((items, Duration::from_secs_f64(seconds)))
            });
            let share = timing.unwrap().rate / rate;
            assert!((0.85..=1.0).contains(&share) && total < 0.7, "{share} of {rate} in {total} s");
        }
    }
}
