//! A transform that can be deferred, so that the element-wise blocks after it need no pass of their own.

use num_complex::Complex32;

use super::Inlay;
use crate::device::{Chunk, Source, Target};
use crate::{Error, Result};

/// Turns each frame by itself into one of complex samples. It serves one of the two engines.
pub(crate) trait Framer: Send + Sync {
    /// The bytes of an input frame, and the samples of an output frame.
    fn sizes(&self) -> (usize, usize);

    /// Transforms a few frames, on this thread.
    fn compute(&self, _input: &[u8], _output: &mut [Complex32]) {
        unreachable!("a piece is evaluated on the device that made it")
    }

    /// The key and the source of each formula for which it has kernels.
    fn formulas(&self) -> Vec<(String, Source)> {
        Vec::new()
    }

    /// Builds the kernels for such formulas now, so that no launch has to.
    fn prepare(&self, _formulas: Vec<(String, Source)>) -> Result<()> {
        Ok(())
    }

    /// Queues the transform of all frames, with the formula applied to each sample as it is stored.
    fn launch(&self, _input: &Chunk, _formula: &Inlay<'_>, _target: &Target<'_>) -> Result<()> {
        Err(Error::invalid("the native engine runs no OpenCL"))
    }
}
