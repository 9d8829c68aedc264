//! Runs a step on the CPU.

use clradio_device::native::dot::dot;
use clradio_device::native::simd::up_to_avx2;
use clradio_device::{Chunk, Target};

use super::{Bank, Channels, OUTPUTS, Pair, Ports, Step};
use crate::stream::{RunReport, Span};
use crate::{Result, SampleType};

/// Up to this many states are copied to a local array, so that they can stay in registers.
const FEW: usize = 20;

struct Host<'a> {
    /// The first input, from the oldest item of the history on.
    x: &'a [f32],
    second: &'a [f32],
    y: [&'a mut [f32]; OUTPUTS],
    /// The first output, if it has bytes.
    bytes: &'a mut [u8],
    bank: &'a Bank,
    lines: &'a mut [f32],
    floats: usize,
    vlen: usize,
    history: usize,
    channel: usize,
    /// The input and the output item of this step.
    position: usize,
    made: usize,
    /// How far this step advances `position` and `made`.
    stride: (usize, usize),
    head: usize,
    marks: Vec<(i64, &'static str)>,
    /// The number of input items in this run.
    items: i64,
    /// The latest output's reach.
    reach: i64,
    /// See [`RunReport::reaches`].
    reaches: Vec<(usize, i64)>,
}

pub(super) fn run<S: Step>(
    step: &S,
    channels: &mut Channels,
    span: Span,
    inputs: &[Chunk],
    outputs: &mut [Target<'_>],
) -> Result<RunReport> {
    let Channels { shape, states, lines, head, wait, .. } = channels;
    let (mut y, mut bytes): ([&mut [f32]; OUTPUTS], &mut [u8]) = Default::default();
    for ((y, output), item) in y.iter_mut().zip(outputs.iter_mut()).zip(&shape.outputs) {
        match item.sample_type {
            SampleType::Byte => bytes = output.host()?,
            _ => *y = output.host()?,
        }
    }
    let host = Host {
        x: inputs[0].host()?,
        second: inputs.get(1).map_or(Ok(&[][..]), Chunk::host)?,
        y,
        bytes,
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
        items: span.inputs as i64,
        reach: -1,
        reaches: Vec::new(),
    };
    let host = match (host.vlen, states.len(), host.floats) {
        (1, ..=FEW, 1) => up_to_avx2!(alone::<S, 1>(step, states, host, span)),
        (1, ..=FEW, _) => up_to_avx2!(alone::<S, 2>(step, states, host, span)),
        _ => up_to_avx2!(side_by_side(step, states, host, span)),
    };
    (*wait, *head) = (host.position.saturating_sub(span.inputs), host.head);
    let made = vec![host.made; shape.outputs.len()];
    Ok(RunReport { made, marks: host.marks, reaches: host.reaches, open: 0, messages: Vec::new() })
}

#[inline(always)]
fn alone<'a, S: Step, const FLOATS: usize>(
    step: &S,
    states: &mut [f64],
    host: Host<'a>,
    span: Span,
) -> Host<'a> {
    let mut host = Host { floats: FLOATS, vlen: 1, channel: 0, stride: (1, 1), ..host };
    let mut few: [f64; FEW] = std::array::from_fn(|n| states.get(n).copied().unwrap_or(0.0));
    while host.position < span.inputs && host.made < span.outputs {
        step.step(&mut few, &mut host);
        host.move_on::<S>();
    }
    let all = few;
    states.iter_mut().zip(all).for_each(|(state, value)| *state = value);
    host
}

/// Steps all channels in turn for each item. The CPU can overlap them, since they are independent.
#[inline(always)]
fn side_by_side<'a, S: Step>(
    step: &S,
    states: &mut [f64],
    mut host: Host<'a>,
    span: Span,
) -> Host<'a> {
    let each = states.len() / host.vlen;
    while host.position < span.inputs && host.made < span.outputs {
        for (channel, states) in states.chunks_exact_mut(each).enumerate() {
            host.channel = channel;
            step.step(states, &mut host);
        }
        host.move_on::<S>();
    }
    host
}

impl Host<'_> {
    #[inline(always)]
    fn move_on<S: Step>(&mut self) {
        self.position = self.position.saturating_add(self.stride.0);
        self.made += self.stride.1;
        if S::HAS_LINE {
            self.head = if self.head + 1 == self.bank.taps { 0 } else { self.head + 1 };
        }
    }

    #[inline(always)]
    fn sum(&self, x: &[f32], row: usize) -> Pair<f64> {
        let length = self.bank.taps * self.floats;
        let [even, odd] =
            dot(&x[..length], &self.bank.rows[row * length..][..length]).map(f64::from);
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
    fn second(&self) -> f64 {
        self.second[self.position].into()
    }

    #[inline(always)]
    fn filtered(&self, bank: usize, back: f64) -> Pair<f64> {
        let (Bank { arms, taps, .. }, oldest) = (self.bank, self.history + 1 - self.bank.taps);
        let whole = (back.ceil() as usize).min(oldest);
        let place = (whole as f64 - back).clamp(0.0, 1.0) * *arms as f64;
        let x = &self.x[(oldest - whole + self.position) * self.floats..][..taps * self.floats];
        if let Some(more) = self.bank.between.rounding() {
            return self.sum(x, bank * (arms + 1) + (place + more) as usize);
        }
        let arm = (place as usize).min(arms - 1);
        let row = bank * (arms + 1) + arm;
        let (first, second) = (self.sum(x, row), self.sum(x, row + 1));
        first - (first - second) * (place - arm as f64)
    }

    #[inline(always)]
    fn filter_delay_line(&mut self, sample: Pair<f64>) -> [Pair<f64>; 2] {
        let (taps, start) = (self.bank.taps, 4 * self.bank.taps * self.channel + 2 * self.head);
        for at in [start, start + 2 * taps] {
            self.lines[at..at + 2].copy_from_slice(&[sample.re as f32, sample.im as f32]);
        }
        let line = &self.lines[start + 2..];
        [self.sum(line, 0), self.sum(line, 1)]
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
        self.bytes[self.made * self.vlen + self.channel] = value as u8;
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
        if self.reach < 0 || reach >= self.items {
            self.reaches.push((self.made, reach));
        }
        self.reach = reach;
    }

    #[inline(always)]
    fn advance(&mut self, items: f64) {
        self.stride.0 = items as usize;
    }
}
