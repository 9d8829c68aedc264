//! The overlap-save form of a convolution: a product of spectra for each frame.

mod native;
mod opencl;

use super::convolution::{Convolution, Form};
use crate::Result;
use crate::device::{Device, Engine};

pub(super) fn form(block: &Convolution, device: &Device) -> Result<Box<dyn Form>> {
    Ok(match device.engine() {
        Engine::Native => Box::new(native::OverlapSave::new(block)),
        Engine::OpenCl(limits) => Box::new(opencl::OverlapSave::new(block, device, limits)?),
    })
}
