//! The instruction set with which the native engine computes.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::Level;

use crate::{Error, Result, setting};

const VARIABLE: &str = "CLRADIO_SIMD";

/// The levels that this processor has, with the best last. Every processor of its architecture has
/// the plain one, which on x86-64 is SSE2 and on 64-bit Arm is NEON.
static LEVELS: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
    let all = [
        ("plain", Some(Level::baseline())),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("sse4.2", Level::new().as_sse4_2().map(Level::Sse4_2)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx2", Level::new().as_avx2().map(Level::Avx2)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx512", Level::new().as_avx512().map(Level::Avx512)),
    ];
    all.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
});

/// The index of the level in use.
static CHOSEN: LazyLock<AtomicUsize> = LazyLock::new(|| {
    setting(VARIABLE).and_then(|name| index(&name).ok()).unwrap_or(LEVELS.len() - 1).into()
});

/// The level in use.
#[inline]
pub fn level() -> Level {
    LEVELS[CHOSEN.load(Ordering::Relaxed)].1
}

/// The name of the level in use.
pub fn name() -> &'static str {
    LEVELS[CHOSEN.load(Ordering::Relaxed)].0
}

/// The names of the levels that this processor has, from the plain one up.
pub fn names() -> Vec<&'static str> {
    LEVELS.iter().map(|(name, _)| *name).collect()
}

/// Changes the level for the whole process, while no block exists. It is for tests.
pub fn force(name: &str) -> Result<()> {
    index(name).map(|index| CHOSEN.store(index, Ordering::Relaxed))
}

pub(crate) fn check_setting() -> Result<()> {
    setting(VARIABLE).map_or(Ok(()), |name| index(&name).map(drop))
}

fn index(name: &str) -> Result<usize> {
    LEVELS.iter().position(|(known, _)| *known == name).ok_or_else(|| {
        let known = names().join(", ");
        Error::invalid(format!("on this processor {VARIABLE} must be one of {known}, not {name:?}"))
    })
}
