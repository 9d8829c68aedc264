//! How fast a device is: measured once, and kept on disk. It ranks devices, and sizes launches.
//!
//! Work is counted in steps. A step is what a FIR filter does for one tap: a load from a cache, and
//! a multiply-add.

use std::time::{Duration, Instant};

use super::info::Info;
use super::{Arg, Device, Source, cache};
use crate::Result;

const KERNEL: &str = include_str!("speed.cl");
const STEPS: usize = 256;
/// A launch of this length hides the cost of making it.
const LONG_ENOUGH: Duration = Duration::from_millis(3);
const MOST_ITEMS: usize = 1 << 28;
/// That of an old integrated GPU, for a device that was opened without a measurement.
pub(super) const ASSUMED: f64 = 1e10;

/// In steps for each second, if it has ever been measured.
pub(super) fn known(info: &Info) -> Option<f64> {
    info.speed.get().copied().or_else(|| {
        let kept = cache::Entry::new(info, KERNEL).read()?.try_into().ok()?;
        Some(*info.speed.get_or_init(|| f64::from_le_bytes(kept)))
    })
}

/// Measures the speed, unless it is known.
pub(super) fn learn(device: &Device) -> Result<()> {
    let info = &device.context.opencl()?.info;
    if known(info).is_none() {
        let speed = measure(device)?;
        cache::Entry::new(info, KERNEL).write(&info.speed.get_or_init(|| speed).to_le_bytes());
    }
    Ok(())
}

fn measure(device: &Device) -> Result<f64> {
    let source = Source::default().define("STEPS", STEPS).code(KERNEL);
    let mut kernel = device.fit(|limits| device.kernel(&source, limits.group))?;
    let (x, mut items) = (device.table(&[[0_f32; 2]; 2 * STEPS])?, kernel.group());
    loop {
        // Other work, and a driver that compiles at the launch, only ever make it slower.
        let mut best = Duration::MAX;
        for _ in 0..4 {
            let (mut y, start) = (device.lease(0)?, Instant::now());
            kernel
                .launch_whole(items, &[Arg::Input(&x), Arg::Output(&y.whole()), Arg::Real(0.5)])?;
            y.freeze().wait()?;
            best = best.min(start.elapsed());
        }
        if best >= LONG_ENOUGH || items >= MOST_ITEMS {
            return Ok(items as f64 * STEPS as f64 / best.as_secs_f64().max(1e-9));
        }
        items = MOST_ITEMS.min(items * if 8 * best < LONG_ENOUGH { 8 } else { 2 });
    }
}
