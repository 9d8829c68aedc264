//! Runs a plan on a device.

use bytemuck::cast_slice;
use clradio_device::{self, Chunk, Device, Target};
use clradio_runtime::stream::Span;

use super::plan::{Plan, Receiver, Tuning};
use super::{native, opencl};
use crate::Result;

pub(super) struct Engine {
    pub plan: Plan,
    device: Device,
    form: Form,
}

enum Form {
    Native(native::Native),
    OpenCl(Box<opencl::OpenCl>),
}

/// Some receivers, as far as they have come.
pub(super) struct Rows {
    pub tuning: Tuning,
    /// The rows on the device, and the columns.
    pub table: Chunk,
    pub columns: Chunk,
    /// The outputs since they were tuned.
    pub done: u64,
    /// Whether the native engine takes the [polyphase form](super::phases).
    pub by_phases: bool,
}

impl Engine {
    pub fn new(plan: Plan, device: &Device) -> Result<Self> {
        let form = match device.engine() {
            clradio_device::Engine::Native => Form::Native(native::Native::new(&plan, device)?),
            clradio_device::Engine::OpenCl => {
                Form::OpenCl(Box::new(opencl::OpenCl::new(&plan, device)?))
            }
        };
        Ok(Self { plan, device: device.clone(), form })
    }

    pub fn tune(&self, receivers: &[Receiver]) -> Result<Rows> {
        let tuning = self.plan.tune(receivers);
        let words = [cast_slice::<_, u64>(&tuning.rows), cast_slice(&tuning.columns)].concat();
        let (both, seam) = (self.device.unshared_table(&words)?, size_of_val(&tuning.rows[..]));
        let (table, columns) = (both.slice(0, seam), both.suffix(both.bytes() - seam));
        Ok(Rows { table, columns, tuning, done: 0, by_phases: false })
    }

    /// The most new samples for one run: whole frames, whose spectra fit one buffer.
    pub fn longest_run(&self) -> usize {
        let most = if self.device.is_native() { Device::batch_bytes } else { Device::launch_bytes };
        let frames = (most(&self.device) / (8 * self.plan.size())).max(2);
        frames * self.frame_items()
    }

    /// The new samples in a frame.
    pub fn frame_items(&self) -> usize {
        self.plan.hop() * self.plan.filter.decimation
    }

    /// `inputs` are the two sides of a seam. `y` is one output of vectors, or on the native engine one
    /// output for each receiver.
    pub fn run(
        &mut self,
        rows: &mut Rows,
        span: Span,
        inputs: &[Chunk],
        y: &mut [Target<'_>],
    ) -> Result<()> {
        if span.outputs == 0 {
            return Ok(());
        }
        let plan = &self.plan;
        let [before, x] = plan.filter.window(span, inputs, plan.filter.input.bytes(), true);
        match &mut self.form {
            Form::Native(form) => form.run(plan, rows, [&before, &x], y, span.outputs)?,
            Form::OpenCl(form) => form.run(plan, rows, [&before, &x], &y[0], span.outputs)?,
        }
        rows.done += span.outputs as u64;
        Ok(())
    }
}
