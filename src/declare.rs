//! Declares blocks outside clradio, with the means that its own blocks use. docs/writing.md has an
//! example.
//!
//! | Kind of block | Its recipe comes from |
//! |---|---|
//! | A function of samples | [`Elementwise`], with a [`Formula`] of [`Op`]s |
//! | A feedback loop | [`feedback`], with a [`Step`] |
//! | Made of other blocks | [`Composite`] |

pub use clradio_blocks::Elementwise;
pub use clradio_device::native::simd::{map, zip};
pub use clradio_runtime::composite::Composite;
pub use clradio_runtime::feedback::{Pair, Ports, Real, State, Step, recipe as feedback};
pub use clradio_runtime::fusion::{Formula, Op};
pub use clradio_runtime::spec::{Declaration, Effect, Engines, Spec, field, params, refuse};
pub use clradio_runtime::stream::{Rate, Shape};
pub use num_complex::Complex64;

use crate::{Device, Error, Result};

/// The random cases that [`check`] tries.
const CASES: u64 = 8;

/// Adds a kind of block to this process, for [`Block::builder`](crate::Block::builder) and for
/// flowgraph files. Its name must be new.
pub fn register(spec: impl Into<Spec>) -> Result<()> {
    clradio_blocks::register(spec.into())
}

/// Runs the conformance test of clradio's own blocks on a registered kind of block, and returns its
/// largest relative RMS error.
pub fn check(kind: &str, device: &Device) -> Result<f64> {
    let spec = clradio_blocks::spec_named(kind)?;
    (0..CASES).try_fold(0.0, |worst: f64, seed| {
        let error = clradio_blocks::conformance::check(spec, device, seed);
        Ok(worst.max(error.map_err(|problem| Error::invalid(problem.to_string()))?.unwrap_or(0.0)))
    })
}

/// Runs the `clradio` command on the process's arguments, with the blocks that are registered.
pub fn command() -> std::process::ExitCode {
    crate::cli::main(std::env::args_os()).into()
}
