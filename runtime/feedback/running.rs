//! A running feedback loop. Its states are kept on the host, whichever device computes the steps.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::{cast_slice, pod_collect_to_vec};
use clradio_device::{Buffer, Chunk, Device, Target};
use num_complex::Complex32;
use sha2::{Digest, Sha256};

use super::opencl::{self, PendingStates, Program, Share};
use super::trace::Trace;
use super::{Handover, LANES, State, Step, native};
use crate::Result;
use crate::fusion::{Fuser, Piece};
use crate::stream::{
    LateReadings, Looping, Outputs, Processor, Readings, RunReport, Shape, Span, Work,
};

/// A run of fewer items doesn't pay for comparing the loops and filling their lanes.
const SHORTEST_IN_LANES: usize = 32;

#[derive(Clone)]
pub(super) struct Channels {
    pub shape: Shape,
    pub start: Vec<State>,
    /// The states of each channel in turn.
    pub states: Vec<f64>,
    /// Each channel's delay line, stored twice so that it can be read contiguously from `head` on.
    pub lines: Vec<f32>,
    pub head: usize,
    /// The input items to skip before the next step.
    pub wait: usize,
    /// Whether the loop has had its [preview](Step::preview).
    is_primed: bool,
    /// A download in progress, which will replace `states`, `lines`, `head` and `wait`.
    pub pending: Option<PendingStates>,
}

pub(super) struct Running<S> {
    step: Arc<S>,
    channels: Channels,
    looping: Looping,
    program: Option<Program>,
    /// Equal for loops that compute the same. It is worked out when it is first needed.
    digest: Option<[u8; 32]>,
    report: Option<RunReport>,
}

impl<S: Step> Running<S> {
    pub fn new(step: Arc<S>, device: &Device) -> Result<Self> {
        let (shape, start) = (step.shape(), step.states());
        let (vlen, line) =
            (shape.inputs[0].vlen, if S::HAS_LINE { 4 * step.bank().taps } else { 0 });
        // The channels' states and delay lines must fit the pool's budget, as the samples do.
        device.check_room(vlen.saturating_mul(8 * start.len() + 4 * line))?;
        let states = Vec::from_iter(start.iter().map(|state| state.first)).repeat(vlen);
        let (lines, wait) = (vec![0.0; line * vlen], step.wait());
        let is_primed = step.preview() == 0;
        let channels =
            Channels { shape, start, states, lines, head: 0, wait, is_primed, pending: None };
        let is_many = device.is_for_siblings() || device.runs_loops(1, vlen, false);
        let program =
            (is_many && !device.is_native()).then(|| Program::new(&*step, &channels, device));
        let (host, filters) = (Device::open("native")?, !step.bank().rows.is_empty());
        let looping = Looping { home: device.clone(), host, filters, run: Self::together };
        Ok(Self {
            step,
            channels,
            looping,
            program: program.transpose()?,
            digest: None,
            report: None,
        })
    }

    fn together(fuser: &mut Fuser, all: Vec<Work<'_>>) -> Result<Vec<(Outputs, RunReport)>> {
        if fuser.device.is_native() {
            Self::in_lanes(&fuser.device, all)
        } else {
            Self::on_device(fuser, all)
        }
    }

    fn of(processor: &mut dyn Processor) -> &mut Self {
        (processor as &mut dyn Any).downcast_mut().expect("siblings are of one kind")
    }

    /// Runs loops of this kind on one thread. Those with equal parameters run side by side.
    fn in_lanes(device: &Device, all: Vec<Work<'_>>) -> Result<Vec<(Outputs, RunReport)>> {
        let (mut equal, mut results) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for (index, Work { processor, inputs, items, room }) in all.into_iter().enumerate() {
            let Self { step, channels, digest, .. } = Self::of(processor);
            channels.wait_for_states()?;
            let (inputs, items) = channels.due(&**step, device, &inputs, items, room)?;
            let leases =
                channels.shape.outputs.iter().map(|item| device.lease(room * item.bytes()));
            let buffers = leases.collect::<Result<Vec<_>>>()?;
            let key = (items >= SHORTEST_IN_LANES)
                .then(|| *digest.get_or_insert_with(|| channels.digest(&**step)));
            let own = (index, &**step, channels, inputs, buffers, items, room);
            equal.entry(key.ok_or(index)).or_default().push(own);
        }
        for mut loops in equal.into_values() {
            // Lanes stop with the shortest input.
            loops.sort_by_key(|(.., items, _)| *items);
            for group in loops.chunks_mut(LANES) {
                let (step, mut targets, mut shares) = (group[0].1, Vec::new(), Vec::new());
                for (_, _, channels, inputs, buffers, items, room) in group.iter_mut() {
                    let outputs = Vec::from_iter(buffers.iter_mut().map(Buffer::whole));
                    targets.push((&mut **channels, &inputs[..], outputs, *items, *room));
                }
                for (channels, inputs, outputs, items, room) in &mut targets {
                    shares.push(native::Share {
                        channels,
                        inputs,
                        outputs,
                        items: *items,
                        room: *room,
                    });
                }
                let reports = native::run(step, shares)?;
                for ((index, _, channels, _, buffers, ..), report) in group.iter_mut().zip(reports)
                {
                    let ports = buffers.drain(..).zip(&channels.shape.outputs);
                    let outputs = Vec::from_iter(ports.map(|(buffer, item)| {
                        let bytes = report.made[0] * item.bytes();
                        Vec::from_iter(
                            (bytes > 0).then(|| Piece::Stored(buffer.freeze().slice(0, bytes))),
                        )
                    }));
                    results.insert(*index, (outputs, channels.finish_run(step, report)));
                }
            }
        }
        Ok(results.into_values().collect())
    }

    /// Runs loops of this kind on an OpenCL device, with one launch for each distinct kernel and
    /// set of taps.
    fn on_device(fuser: &mut Fuser, all: Vec<Work<'_>>) -> Result<Vec<(Outputs, RunReport)>> {
        let (mut forms, mut results) =
            (BTreeMap::<_, (Vec<_>, Vec<_>, Vec<_>)>::new(), BTreeMap::new());
        for (index, Work { processor, inputs, items, room }) in all.into_iter().enumerate() {
            let Self { step, channels, program, .. } = Self::of(processor);
            channels.wait_for_states()?;
            let known = program
                .take()
                .map_or_else(|| Program::new(&**step, channels, &fuser.device), Ok)?;
            let (steps, programs, shares) = forms.entry(known.digest).or_default();
            steps.push((index, &**step));
            programs.push(program.insert(known));
            let (inputs, items) = channels.due(&**step, &fuser.device, &inputs, items, room)?;
            shares.push(Share { channels, inputs, items, room });
        }
        for (steps, mut programs, mut shares) in forms.into_values() {
            let made = opencl::run(fuser, &mut programs, &mut shares)?;
            for (((index, step), share), (outputs, report)) in
                steps.into_iter().zip(shares).zip(made)
            {
                results.insert(index, (outputs, share.channels.finish_run(step, report)));
            }
        }
        Ok(results.into_values().collect())
    }
}

impl Channels {
    /// The input chunks for the steps, and their number of new items. With a preview, the loop is
    /// primed first, and the steps start in the history, since the preview's outputs are all due at
    /// once.
    fn due(
        &mut self,
        step: &impl Step,
        device: &Device,
        inputs: &[Chunk],
        items: usize,
        outputs: usize,
    ) -> Result<(Vec<Chunk>, usize)> {
        if step.preview() == 0 {
            return Ok((inputs.into(), items));
        }
        let item = self.shape.inputs[0];
        let due = inputs[0].suffix(outputs * item.bytes());
        if !self.is_primed && outputs > 0 {
            let first = device.download(due.slice(0, step.preview() * item.bytes()))?;
            let first: Vec<Complex32> = pod_collect_to_vec(first.wait()?);
            for (channel, states) in self.states.chunks_mut(self.start.len()).enumerate() {
                let own = first.iter().skip(channel).step_by(item.vlen);
                step.prime(states, &Vec::from_iter(own.copied()));
            }
            self.is_primed = true;
        }
        Ok((vec![due], outputs))
    }

    /// A hash of the step's code, parameters and taps.
    fn digest(&self, step: &impl Step) -> [u8; 32] {
        let (Shape { outputs, history, .. }, bank) = (&self.shape, step.bank());
        let Trace { text, constants, marks, .. } = Trace::of(step, self.start.len(), outputs.len());
        let sizes = (history, bank.arms, bank.taps, bank.between.rounding());
        let text = format!("{text}{constants:?}{marks:?}{sizes:?}");
        Sha256::new()
            .chain_update(text)
            .chain_update(cast_slice::<_, u8>(&bank.rows))
            .finalize()
            .into()
    }

    /// Cleans up the states after a run, and completes the run's report.
    fn finish_run(&mut self, step: &impl Step, report: RunReport) -> RunReport {
        // In silence a state would decay into the subnormals, which are slow.
        self.states.iter_mut().filter(|state| state.abs() < 1e-200).for_each(|state| *state = 0.0);
        RunReport { open: step.may_tag(&self.states).into(), ..report }
    }

    fn readings(&self, step: &impl Step) -> Readings {
        let Self { start, states, .. } = self;
        let named =
            start.iter().zip(states).filter_map(|(state, value)| Some((state.name?, *value)));
        let flags = states.chunks(start.len()).map_while(|states| step.flag(states));
        let any = flags.reduce(|(name, a), (_, b)| (name, a || b));
        named.chain(any.map(|(name, flag)| (name, flag.into()))).collect()
    }
}

impl<S: Step> Processor for Running<S> {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        self.channels.wait_for_states()?;
        let (inputs, items) = self.channels.due(
            &*self.step,
            &self.looping.host,
            inputs,
            span.inputs,
            span.outputs,
        )?;
        let (channels, inputs) = (&mut self.channels, &inputs[..]);
        let share = native::Share { channels, inputs, outputs, items, room: span.outputs };
        let report = native::run(&*self.step, vec![share])?.pop();
        self.report = report.map(|report| self.channels.finish_run(&*self.step, report));
        Ok(())
    }

    fn looping(&self) -> Option<&Looping> {
        Some(&self.looping)
    }

    fn report(&mut self) -> Option<RunReport> {
        self.report.take()
    }

    fn take_over(&mut self, previous: &mut dyn Any, set: &[&str]) {
        let Some(Self { channels: old, step, .. }) = previous.downcast_mut() else { return };
        if old.wait_for_states().is_err() {
            // Pass the failed download on, so that the next run reports its error.
            return self.channels.pending = old.pending.take();
        }
        let (new, is_set) = (&mut self.channels, |state: &State| {
            state.name.is_some_and(|name| set.contains(&name))
        });
        if new.states.len() == old.states.len() {
            new.states.copy_from_slice(&old.states);
            for (value, state) in
                new.states.iter_mut().zip(&new.start).filter(|(_, state)| is_set(state))
            {
                *value = state.first;
            }
        }
        if new.lines.len() == old.lines.len() {
            (new.lines, new.head) = (std::mem::take(&mut old.lines), old.head);
        }
        (new.wait, new.is_primed) = (old.wait, old.is_primed);
        let Channels { states, lines, wait, .. } = new;
        self.step.take_over(step, Handover { set, states, lines, wait });
    }

    fn readings(&self) -> Readings {
        self.channels.readings(&*self.step)
    }

    fn late_readings(&self) -> Option<LateReadings> {
        self.channels.pending.as_ref()?;
        let (step, channels) = (self.step.clone(), self.channels.clone());
        Some(Arc::new(move || {
            let mut channels = channels.clone();
            channels.wait_for_states().map(|()| channels.readings(&*step))
        }))
    }
}
