//! A known-answer kernel. Some broken installations report success and compute nothing.

use std::sync::Arc;

use super::context::Context;
use super::{Arg, Device, Source, setting, speed};
use crate::Result;

/// Runs the self-test, and then measures the speed and the transfers of a device that passes.
pub(super) fn run(context: &Arc<Context>) -> Result<()> {
    if setting("CLRADIO_SKIP_SELF_TEST").is_some_and(|value| value != "0") {
        return Ok(());
    }
    let info = &context.opencl()?.info;
    let device = Device::on(context.clone())?;
    let source = Source::default().code(include_str!("self_test.cl"));
    let mut kernel = device.fit(|limits| device.kernel(&source, limits.group))?;
    let group = kernel.group();
    let input: Vec<f32> = (0..4 * group).map(|i| i as f32).collect();
    let reversed = input.chunks(group).flat_map(|values| values.iter().rev());
    let expected: Vec<f32> = reversed.map(|x| 3.0 * x + 1.0).collect();

    let x = device.table(&input)?;
    let mut y = device.lease(x.bytes())?;
    kernel.launch(input.len(), &[Arg::Input(&x), Arg::Output(&y.whole())])?;
    if device.fetch(y.freeze())?.wait()? != bytemuck::cast_slice::<f32, u8>(&expected) {
        return Err(info.fault("the self-test kernel gave a wrong answer"));
    }
    speed::learn(&device)?;
    device.learn_transfer()
}
