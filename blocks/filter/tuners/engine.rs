//! Runs plans on a device, with one forward transform for all.

use bytemuck::cast_slice;
use clradio_device::{self, Chunk, Device, Target};
use clradio_runtime::stream::Span;

use super::framing::Framing;
use super::plan::{Plan, Receiver, Tuning};
use super::{native, opencl};
use crate::Result;
use crate::modulation::oscillator;

pub(super) struct Engine {
    pub plans: Vec<Plan>,
    device: Device,
    form: Form,
}

enum Form {
    Native(native::Native),
    OpenCl(Box<opencl::OpenCl>),
}

/// Some receivers, as far as they have come.
pub(super) struct Rows {
    /// Their plan's index.
    pub plan: usize,
    pub tuning: Tuning,
    /// The rows on the device, and the columns.
    pub table: Chunk,
    pub columns: Chunk,
    /// The outputs since they were tuned.
    pub done: u64,
    /// Whether the native engine takes the [polyphase form](super::phases).
    pub by_phases: bool,
}

/// The receivers of one plan in a run.
pub(super) struct Part<'a, 'b> {
    pub rows: &'a mut Rows,
    pub span: Span,
    /// One output of vectors, or on the native engine one output for each receiver.
    pub outputs: &'a mut [Target<'b>],
}

/// A part with its samples, from the oldest of its first output.
pub(super) struct Reception<'a, 'b> {
    pub plan: &'a Plan,
    pub rows: &'a Rows,
    pub window: [Chunk; 2],
    /// The window starts later than the first frame. This is the phase by which that turns each bin
    /// against the one before.
    pub turn: u64,
    pub count: usize,
    pub outputs: &'a mut [Target<'b>],
}

impl Reception<'_, '_> {
    pub fn frames(&self) -> usize {
        self.count.div_ceil(self.plan.hop())
    }
}

impl Engine {
    /// The plans have one framing, and each a decimation of its own.
    pub fn new(plans: Vec<Plan>, device: &Device) -> Result<Self> {
        let stride = plans.iter().filter_map(Plan::stride).min();
        let form = match device.engine() {
            clradio_device::Engine::Native => {
                Form::Native(native::Native::new(&plans, stride, device)?)
            }
            clradio_device::Engine::OpenCl => {
                Form::OpenCl(Box::new(opencl::OpenCl::new(&plans, stride, device)?))
            }
        };
        Ok(Self { plans, device: device.clone(), form })
    }

    pub fn framing(&self) -> Framing {
        self.plans[0].framing
    }

    /// The index of the plan for a decimation.
    pub fn plan_for(&self, decimation: usize) -> Option<usize> {
        self.plans.iter().position(|plan| plan.filter.decimation == decimation)
    }

    pub fn tune(&self, plan: usize, receivers: &[Receiver]) -> Result<Rows> {
        let tuning = self.plans[plan].tune(receivers);
        let words = [cast_slice::<_, u64>(&tuning.rows), cast_slice(&tuning.columns)].concat();
        let (both, seam) = (self.device.unshared_table(&words)?, size_of_val(&tuning.rows[..]));
        let (table, columns) = (both.slice(0, seam), both.suffix(both.bytes() - seam));
        Ok(Rows { plan, table, columns, tuning, done: 0, by_phases: false })
    }

    /// The most new samples for one run: whole frames, whose spectra fit one buffer.
    pub fn longest_run(&self) -> usize {
        let most = if self.device.is_native() { Device::batch_bytes } else { Device::launch_bytes };
        (most(&self.device) / (8 * self.framing().size)).max(2) * self.framing().hop
    }

    /// `inputs` are the two sides of a seam.
    pub fn run(&mut self, inputs: &[Chunk], mut parts: Vec<Part<'_, '_>>) -> Result<()> {
        // The frames start with the earliest window.
        parts.retain(|part| part.span.outputs > 0);
        parts.sort_by_key(|part| part.span.lead);
        let Some(earliest) = parts.first().map(|part| part.span.lead) else { return Ok(()) };
        let mut all = Vec::new();
        for Part { rows, span, outputs } in &mut parts {
            let plan = &self.plans[rows.plan];
            let window = plan.filter.window(*span, inputs, plan.filter.input.bytes(), true);
            let turn = oscillator::step((span.lead - earliest) as f64, plan.size() as f64);
            all.push(Reception { plan, rows, window, turn, count: span.outputs, outputs });
        }
        let frames = all.iter().map(Reception::frames).max().unwrap_or(0);
        match &mut self.form {
            Form::Native(form) => form.run(frames, &mut all)?,
            Form::OpenCl(form) => form.run(frames, &all)?,
        }
        parts.iter_mut().for_each(|part| part.rows.done += part.span.outputs as u64);
        Ok(())
    }
}
