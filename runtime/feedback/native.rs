//! Runs a step on the CPU.

use clradio_device::native::dot::dot;
use clradio_device::native::simd::up_to_avx2;
use clradio_device::{Chunk, Target};
use clradio_expression::{Recurrence, Streams};

use super::{Bank, Channels, OUTPUTS, Pair, Ports, Step};
use crate::stream::RunReport;
use crate::{Item, Result, SampleType};

/// Up to this many states are copied to a local array, so that they can stay in registers.
pub(super) const FEW: usize = 20;
/// The partial sums over a delay line.
pub(super) const LINE_SUMS: usize = 4;

/// One loop's samples, and how far it has come in them.
pub(super) struct Host<'a> {
    /// The first input, from the oldest item of the history on.
    pub x: &'a [f32],
    second: &'a [f32],
    pub y: [&'a mut [f32]; OUTPUTS],
    /// The first output, if it has bytes.
    bytes: &'a mut [u8],
    pub outputs: &'a [Item],
    pub bank: &'a Bank,
    pub lines: &'a mut [f32],
    pub floats: usize,
    vlen: usize,
    pub history: usize,
    channel: usize,
    /// The input and the output item of this step.
    pub position: usize,
    pub made: usize,
    /// How far this step advances `position` and `made`.
    stride: (usize, usize),
    pub head: usize,
    marks: Vec<(i64, &'static str)>,
    /// The input items in this run, and the most output items.
    items: usize,
    room: usize,
    /// The latest output's reach.
    reach: i64,
    /// See [`RunReport::reaches`].
    reaches: Vec<(usize, i64)>,
}

/// One loop's part in a run.
pub(super) struct Share<'a, 't> {
    pub channels: &'a mut Channels,
    pub inputs: &'a [Chunk],
    pub outputs: &'a mut [Target<'t>],
    pub items: usize,
    pub room: usize,
}

/// Runs up to [`LANES`](super::LANES) loops with equal steps.
pub(super) fn run<S: Step>(step: &S, mut shares: Vec<Share<'_, '_>>) -> Result<Vec<RunReport>> {
    if let Some(recurrence) = step.recurrence()
        && run_compiled(recurrence, &mut shares)?
    {
        let made = shares.iter().map(|share| vec![share.items; share.outputs.len()]);
        return Ok(made.map(|made| RunReport { made, ..Default::default() }).collect());
    }
    let (mut hosts, mut all_states, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for Share { channels, inputs, outputs, items, room } in shares {
        let Channels { shape, states, lines, head, wait, .. } = channels;
        let (mut y, mut bytes): ([&mut [f32]; OUTPUTS], &mut [u8]) = Default::default();
        for ((y, output), item) in y.iter_mut().zip(outputs.iter_mut()).zip(&shape.outputs) {
            match item.sample_type {
                SampleType::Byte => bytes = output.host()?,
                _ => *y = output.host()?,
            }
        }
        hosts.push(Host {
            x: inputs[0].host()?,
            second: inputs.get(1).map_or(Ok(&[][..]), Chunk::host)?,
            y,
            bytes,
            outputs: &shape.outputs,
            bank: step.bank(),
            lines,
            floats: shape.inputs[0].sample_type.floats(),
            vlen: shape.inputs[0].vlen,
            history: shape.history,
            channel: 0,
            position: *wait,
            made: 0,
            stride: (1, 1),
            head: *head,
            marks: Vec::new(),
            items,
            room,
            reach: -1,
            reaches: Vec::new(),
        });
        all_states.push(&mut states[..]);
        ends.push((wait, head));
    }
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if hosts.len() > 2 && hosts[0].vlen == 1 && all_states[0].len() <= FEW {
        super::lanes::run(step, &mut hosts, &mut all_states);
    }
    let mut reports = Vec::new();
    for ((host, states), (wait, head)) in hosts.into_iter().zip(all_states).zip(ends) {
        let host = match (host.vlen, states.len(), host.floats) {
            (1, ..=FEW, 1) => up_to_avx2!(alone::<S, 1>(step, states, host)),
            (1, ..=FEW, _) => up_to_avx2!(alone::<S, 2>(step, states, host)),
            _ => up_to_avx2!(side_by_side(step, states, host)),
        };
        (*wait, *head) = (host.position.saturating_sub(host.items), host.head);
        let Host { marks, reaches, made, outputs, .. } = host;
        reports.push(RunReport {
            made: vec![made; outputs.len()],
            marks,
            reaches,
            ..Default::default()
        });
    }
    Ok(reports)
}

/// Returns false, with nothing done, if the step has no machine code.
fn run_compiled(
    (step, constants): (&Recurrence, &[f64]),
    shares: &mut [Share<'_, '_>],
) -> Result<bool> {
    let (vlen, mut blocks) = (shares[0].channels.shape.inputs[0].vlen, Vec::new());
    for Share { channels, inputs, outputs, items, .. } in shares {
        blocks.push(Streams {
            inputs: inputs.iter().map(Chunk::host).collect::<Result<_>>()?,
            outputs: outputs.iter_mut().map(Target::host).collect::<Result<_>>()?,
            states: &mut channels.states,
            steps: *items,
        });
    }
    Ok(step.run(constants, vlen, &mut blocks))
}

#[inline(always)]
fn alone<'a, S: Step, const FLOATS: usize>(
    step: &S,
    states: &mut [f64],
    host: Host<'a>,
) -> Host<'a> {
    let mut host = Host { floats: FLOATS, vlen: 1, channel: 0, stride: (1, 1), ..host };
    let mut few: [f64; FEW] = std::array::from_fn(|n| states.get(n).copied().unwrap_or(0.0));
    while host.position < host.items && host.made < host.room {
        step.step(&mut few, &mut host);
        host.move_on();
        host.turn_line::<S>();
    }
    let all = few;
    states.iter_mut().zip(all).for_each(|(state, value)| *state = value);
    host
}

/// Steps all channels in turn for each item. The CPU can overlap them, since they are independent.
#[inline(always)]
fn side_by_side<'a, S: Step>(step: &S, states: &mut [f64], mut host: Host<'a>) -> Host<'a> {
    let each = states.len() / host.vlen;
    while host.position < host.items && host.made < host.room {
        for (channel, states) in states.chunks_exact_mut(each).enumerate() {
            host.channel = channel;
            step.step(states, &mut host);
        }
        host.move_on();
        host.turn_line::<S>();
    }
    host
}

impl Host<'_> {
    /// A loop at the same place in the same input, whose outputs go nowhere.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    pub fn without_outputs(&self) -> Self {
        let (y, bytes, lines, marks, reaches) = Default::default();
        Self { y, bytes, lines, marks, reaches, ..*self }
    }

    /// The steps that are left, if each takes one input item.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[inline(always)]
    pub fn steps_left(&self) -> usize {
        self.items.saturating_sub(self.position).min(self.room - self.made)
    }

    #[inline(always)]
    pub fn move_on(&mut self) {
        self.position = self.position.saturating_add(self.stride.0);
        self.made += self.stride.1;
    }

    #[inline(always)]
    fn turn_line<S: Step>(&mut self) {
        if S::HAS_LINE {
            self.head = if self.head + 1 == self.bank.taps { 0 } else { self.head + 1 };
        }
    }

    /// The newest samples are added one by one, since a vector can't load what was just stored.
    #[inline(always)]
    fn filter_line(&self, line: &[f32], row: usize) -> Pair<f64> {
        let length = 2 * self.bank.taps;
        let (line, weights) = (&line[..length], &self.bank.rows[row * length..][..length]);
        let groups = line[..length - 2].as_chunks::<{ 2 * LINE_SUMS }>().0;
        let mut sums = [0.0; 2 * LINE_SUMS];
        for (x, weights) in groups.iter().zip(weights.as_chunks::<{ 2 * LINE_SUMS }>().0) {
            sums = std::array::from_fn(|n| sums[n] + x[n] * weights[n]);
        }
        let mut total = [0, 1].map(|n| (sums[n] + sums[n + 4]) + (sums[n + 2] + sums[n + 6]));
        let rest = line.as_chunks::<2>().0.iter().zip(weights.as_chunks::<2>().0);
        for (x, weight) in rest.skip(groups.len() * LINE_SUMS) {
            total = [total[0] + x[0] * weight[0], total[1] + x[1] * weight[1]];
        }
        Pair::new(total[0].into(), total[1].into())
    }

    /// [`Ports::second`] for the step at `position`.
    #[inline(always)]
    pub fn second_at(&self, position: usize, kind: SampleType) -> Pair<f64> {
        let parts = &self.second[(position * self.vlen + self.channel) * kind.floats()..];
        Pair::new(parts[0].into(), if kind.is_complex() { parts[1].into() } else { 0.0 })
    }

    /// [`Ports::filtered`] for the step at `position`.
    #[inline(always)]
    pub fn filtered_at(&self, position: usize, bank: usize, back: f64) -> Pair<f64> {
        let (Bank { arms, taps, .. }, oldest) = (self.bank, self.history + 1 - self.bank.taps);
        // A conversion to 32 bits takes half as long.
        let whole = (back.ceil() as u32).min(oldest as u32);
        let place = (f64::from(whole) - back).clamp(0.0, 1.0) * f64::from(*arms as u32);
        let x = &self.x[(oldest - whole as usize + position) * self.floats..][..taps * self.floats];
        if let Some(more) = self.bank.between.rounding() {
            return self.sum(x, bank * (arms + 1) + (place + more) as u32 as usize);
        }
        let arm = (place as u32).min(*arms as u32 - 1);
        let row = bank * (arms + 1) + arm as usize;
        let (first, second) = (self.sum(x, row), self.sum(x, row + 1));
        first - (first - second) * (place - f64::from(arm))
    }

    #[inline(always)]
    fn sum(&self, x: &[f32], row: usize) -> Pair<f64> {
        let length = self.bank.taps * self.floats;
        let weights = &self.bank.rows[row * length..];
        // With the lengths of the usual interpolator known, the sum has no loop.
        let [even, odd] = match length {
            8 => dot(&x[..8], &weights[..8]),
            16 => dot(&x[..16], &weights[..16]),
            _ => dot(&x[..length], &weights[..length]),
        };
        let (even, odd) = (f64::from(even), f64::from(odd));
        if self.floats == 2 { Pair::new(even, odd) } else { Pair::new(even + odd, 0.0) }
    }
}

impl Ports<f64> for Host<'_> {
    #[inline(always)]
    fn sample(&self) -> Pair<f64> {
        self.earlier(0)
    }

    #[inline(always)]
    fn earlier(&self, items: usize) -> Pair<f64> {
        let at = ((self.history + self.position - items) * self.vlen + self.channel) * self.floats;
        Pair::new(self.x[at].into(), if self.floats == 2 { self.x[at + 1].into() } else { 0.0 })
    }

    #[inline(always)]
    fn second(&self, kind: SampleType) -> Pair<f64> {
        self.second_at(self.position, kind)
    }

    #[inline(always)]
    fn filtered(&self, bank: usize, back: f64) -> Pair<f64> {
        self.filtered_at(self.position, bank, back)
    }

    #[inline(always)]
    fn filter_delay_line(&mut self, sample: Pair<f64>) -> [Pair<f64>; 2] {
        let (taps, start) = (self.bank.taps, 4 * self.bank.taps * self.channel + 2 * self.head);
        for at in [start, start + 2 * taps] {
            self.lines[at..at + 2].copy_from_slice(&[sample.re as f32, sample.im as f32]);
        }
        let line = &self.lines[start + 2..];
        [self.filter_line(line, 0), self.filter_line(line, 1)]
    }

    #[inline(always)]
    fn give<const N: usize>(&mut self, port: usize, parts: [f64; N]) {
        let item = self.y[port].as_chunks_mut().0.get_mut(self.made * self.vlen + self.channel);
        if let Some(item) = item {
            *item = parts.map(|part| part as f32);
        }
    }

    #[inline(always)]
    fn give_byte(&mut self, value: f64) {
        if let Some(byte) = self.bytes.get_mut(self.made * self.vlen + self.channel) {
            *byte = value as u8;
        }
    }

    #[inline(always)]
    fn keep(&mut self, flag: bool) {
        self.stride.1 = flag.into();
    }

    #[inline(always)]
    fn mark(&mut self, flag: bool, key: &'static str, back: i64) {
        if flag {
            self.marks.push((self.made as i64 - back, key));
        }
    }

    #[inline(always)]
    fn reach(&mut self, items: f64) {
        let reach = self.position as i64 + items as i64;
        if self.reach < 0 || reach >= self.items as i64 {
            self.reaches.push((self.made, reach));
        }
        self.reach = reach;
    }

    #[inline(always)]
    fn advance(&mut self, items: f64) {
        self.stride.0 = items as usize;
    }
}
