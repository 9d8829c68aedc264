//! How fast a device is, as measured and kept on disk. It ranks devices, and sizes launches.
//!
//! Work is counted in steps. A step is what a FIR filter does for one tap: a load from a cache, and
//! a multiply-add.

use std::time::{Duration, Instant};

use super::info::Info;
use super::record::Record;
use super::{Arg, Device, Source};
use crate::Result;

const KERNEL: &str = include_str!("speed.cl");
const STEPS: usize = 256;
/// A launch of this length hides the cost of making it.
const LONG_ENOUGH: Duration = Duration::from_millis(3);
/// The search stops at a launch this long, since a longer one might make the driver reset.
const TOO_LONG: Duration = Duration::from_millis(250);
/// Drivers let another program keep the device for at least this long.
const TIME_SLICE: Duration = Duration::from_millis(1);
const MOST_ITEMS: usize = 1 << 28;
/// The speed of an old integrated GPU, assumed for a device that has not been measured.
pub(super) const ASSUMED: f64 = 1e10;

/// The speed in steps per second, unless a measurement is due.
pub(super) fn known(info: &Info) -> Option<f64> {
    info.speed.get().copied().or_else(|| {
        let record = Some(Record::load(info, KERNEL, 1)).filter(|record| !record.is_due())?;
        Some(*info.speed.get_or_init(|| record.rates()[0]))
    })
}

/// Measures the speed, unless it is known.
pub(super) fn learn(device: &Device) -> Result<()> {
    let info = &device.context.opencl()?.info;
    if known(info).is_none() {
        let ((group, time), mut record) = (timer(device)?, Record::load(info, KERNEL, 1));
        record.add(&[search(group, time)?], false);
        info.speed.get_or_init(|| record.rates()[0]);
    }
    Ok(())
}

/// Whether most small launches wait for another program's work.
pub(super) fn is_busy(device: &Device) -> Result<bool> {
    let (group, mut time) = timer(device)?;
    let times = (0..7).map(|_| time(group)).collect::<Result<Vec<_>>>()?;
    Ok(times.into_iter().filter(|time| *time > TIME_SLICE).count() > 3)
}

/// The kernel's group size, and a function that times a launch of so many work items.
fn timer(device: &Device) -> Result<(usize, impl FnMut(usize) -> Result<Duration>)> {
    let source = Source::default().define("STEPS", STEPS).code(KERNEL);
    let mut kernel = device.fit(|limits| device.kernel(&source, limits.group))?;
    let x = device.table(&[[0_f32; 2]; 2 * STEPS])?;
    Ok((kernel.group(), move |items| {
        let (mut y, start) = (device.lease(0)?, Instant::now());
        kernel.launch_whole(items, &[Arg::Input(&x), Arg::Output(&y.whole()), Arg::Real(0.5)])?;
        y.freeze().wait().map(|()| start.elapsed())
    }))
}

/// Times ever larger launches, until the time grows with the work. While another program has the
/// device, even the smallest takes milliseconds, and that says nothing of its speed.
fn search(mut items: usize, mut time: impl FnMut(usize) -> Result<Duration>) -> Result<f64> {
    let (mut speed, mut earlier) = (0.0_f64, None::<Duration>);
    loop {
        // Best of three: other work, or a compile at the first launch, only adds time.
        let best = (0..3).try_fold(Duration::MAX, |best, _| time(items).map(|t| t.min(best)))?;
        let rate = items as f64 * STEPS as f64 / best.as_secs_f64().max(1e-9);
        let doubled =
            earlier.is_some_and(|earlier| (1.6..2.4).contains(&best.div_duration_f64(earlier)));
        speed = speed.max(rate);
        if doubled || best >= TOO_LONG || items >= MOST_ITEMS {
            return Ok(speed);
        }
        earlier = (best >= LONG_ENOUGH).then_some(best);
        items = MOST_ITEMS.min(items * if 8 * best < LONG_ENOUGH { 8 } else { 2 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_for_another_programs_turn_is_not_taken_for_slowness() {
        for speed in [1e7, 1e10, 1e13] {
            for (milliseconds, launches) in [(0, 0), (5, usize::MAX), (40, 9), (40, usize::MAX)] {
                let mut waits = std::iter::repeat_n(Duration::from_millis(milliseconds), launches);
                let time = |items: usize| {
                    let work = Duration::from_secs_f64(items as f64 * STEPS as f64 / speed);
                    Ok(work + waits.next().unwrap_or(Duration::from_micros(20)))
                };
                let share = search(256, time).unwrap() / speed;
                assert!((0.1..=1.0).contains(&share), "{share} of {speed}, {milliseconds} ms");
            }
        }
    }
}
