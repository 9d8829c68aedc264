//! Holds the native engine's code for each instruction set to its plain code.

use clradio_device::native::level;
use fastrand::Rng;

use super::{Trial, Verdict, reach};
use crate::{Block, Device};

/// Checks a block at each level that the processor has: against its definition, and against the
/// plain level. It changes the level of the whole process, so no other test may run meanwhile.
pub fn check_levels(block: &Block) -> Verdict<()> {
    let (device, vlen) = (Device::open("native")?, block.inputs().first().map_or(1, |it| it.vlen));
    let items = reach(block) + (20_000 / vlen).clamp(1, block.shape.items_within(1 << 20));
    let mut trial = Trial::new(block, &device, Rng::with_seed(0), items)?;
    level::force("plain")?;
    let plain = trial.run(false, None)?;
    for (expected, what) in [(trial.expected.clone(), "its definition"), (plain, "plain")] {
        trial.expected = expected;
        for name in level::names() {
            level::force(name)?;
            trial
                .accuracy(&[false])
                .map_err(|problem| format!("{name} against {what}: {problem}"))?;
        }
    }
    Ok(())
}
