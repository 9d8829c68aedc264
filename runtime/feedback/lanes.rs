//! Runs equal loops side by side on the CPU, one in each lane of a vector.
//!
//! A step is a long chain of operations that wait for each other, so eight lanes take little longer
//! than one. Every lane gets the very bits that its loop would get alone.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use clradio_device::native::level::level;
use clradio_device::native::trigonometry;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8, mask64x8};
use num_complex::Complex32;

use super::native::{FEW, Host, LINE_SUMS};
use super::{LANES, Pair, Ports, Real, Step};

#[cfg(target_arch = "aarch64")]
type Token = fearless_simd::Neon;
#[cfg(target_arch = "x86_64")]
type Token = fearless_simd::Avx2;

/// Advances up to [`LANES`] loops of single channels, until one of them has no further step. Without
/// AVX2 or NEON it does nothing.
pub(super) fn run<S: Step>(step: &S, hosts: &mut Vec<Host<'_>>, states: &mut [&mut [f64]]) {
    #[cfg(target_arch = "aarch64")]
    let token = level().as_neon();
    #[cfg(target_arch = "x86_64")]
    let token = level().as_avx2();
    let (Some(token), count) = (token, hosts.len()) else { return };
    // A spare lane repeats the first loop, and writes nothing.
    let spare = Vec::from_iter((count..LANES).map(|_| hosts[0].without_outputs()));
    hosts.extend(spare);
    let own = |lane: usize| if lane < count { lane } else { 0 };
    let mut few = [[0.0; LANES]; FEW];
    for (n, state) in few.iter_mut().enumerate().take(states[0].len()) {
        *state = std::array::from_fn(|lane| states[own(lane)][n]);
    }
    let taps = if S::HAS_LINE { step.bank().taps } else { 0 };
    let sample = |k: usize, part: usize| -> f32x8<Token> {
        let each = |lane| hosts[own(lane)].lines[2 * (hosts[own(lane)].head + k % taps) + part];
        f32x8::from_fn(token, each)
    };
    let mut line = Vec::from_iter((0..2 * taps).map(|k| [sample(k, 0), sample(k, 1)]));
    let Ok(all) = <&mut [Host<'_>; LANES]>::try_from(&mut hosts[..]) else { return };
    let outputs = all[0].outputs;
    let head = token.vectorize(
        #[inline(always)]
        || advance(step, Wide { hosts: all, count, outputs, line: &mut line, head: 0 }, &mut few),
    );
    hosts.truncate(count);
    for (lane, (host, states)) in hosts.iter_mut().zip(states).enumerate() {
        states.iter_mut().zip(&few).for_each(|(state, all)| *state = all[lane]);
        for (k, sample) in host.lines.chunks_exact_mut(2).enumerate() {
            sample.copy_from_slice(&line[head + k % taps].map(|part| part[lane]));
        }
        host.head = 0;
    }
}

/// Returns the head of the delay line.
#[inline(always)]
fn advance<S: Step>(step: &S, mut wide: Wide<'_, '_>, few: &mut [[f64; LANES]; FEW]) -> usize {
    let mut states = [Lanes::zero(); FEW];
    states.iter_mut().zip(&*few).for_each(|(state, values)| *state = Lanes::new(*values));
    while let steps @ 1.. = wide.hosts.iter().map(Host::steps_left).min().unwrap_or(0) {
        // A paced loop may take all its input in one step.
        for _ in 0..if S::IS_PACED { 1 } else { steps } {
            step.step(&mut states, &mut wide);
            wide.hosts.iter_mut().for_each(Host::move_on);
        }
    }
    few.iter_mut().zip(states).for_each(|(values, state)| *values = state.values());
    wide.head
}

#[inline(always)]
fn token() -> Token {
    // SAFETY: only `advance` gets here, which `run` calls once it has found the instruction set.
    unsafe { Token::assume_supported() }
}

#[derive(Clone, Copy)]
struct Lanes(f64x8<Token>);

impl Lanes {
    #[inline(always)]
    fn new(values: [f64; LANES]) -> Self {
        Self(f64x8::from_slice(token(), &values))
    }

    #[inline(always)]
    fn widened(values: f32x8<Token>) -> Self {
        let (low, high) = values.widen();
        Self(low.combine(high))
    }

    #[inline(always)]
    fn of_floats(values: [f32; LANES]) -> Self {
        Self::widened(f32x8::from_slice(token(), &values))
    }

    #[inline(always)]
    fn narrowed(self) -> f32x8<Token> {
        let (low, high) = self.0.split();
        low.narrow(high)
    }

    #[inline(always)]
    fn values(self) -> [f64; LANES] {
        self.0.into()
    }

    #[inline(always)]
    fn floats(self) -> [f32; LANES] {
        self.narrowed().into()
    }

    /// The complex number that `each` gives for each lane.
    #[inline(always)]
    fn pairs(each: impl Fn(usize) -> [f32; 2]) -> Pair<Self> {
        let (mut re, mut im) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            [re[lane], im[lane]] = each(lane);
        }
        Pair::new(Self::of_floats(re), Self::of_floats(im))
    }
}

#[derive(Clone, Copy)]
struct Flags(mask64x8<Token>);

macro_rules! operators {
    ($($trait:ident$(<$other:ty>)?::$name:ident for $type:ty = |$a:ident $(, $b:ident)?| $body:expr;)*) => {$(
        impl $trait$(<$other>)? for $type {
            type Output = Self;

            #[inline(always)]
            fn $name(self $(, $b: $other)?) -> Self {
                let $a = self.0;
                Self($body)
            }
        }
    )*};
}

operators! {
    Neg::neg for Lanes = |a| -a;
    Add<Self>::add for Lanes = |a, b| a + b.0;
    Sub<Self>::sub for Lanes = |a, b| a - b.0;
    Mul<Self>::mul for Lanes = |a, b| a * b.0;
    Div<Self>::div for Lanes = |a, b| a / b.0;
    Add<f64>::add for Lanes = |a, b| a + b;
    Sub<f64>::sub for Lanes = |a, b| a - b;
    Mul<f64>::mul for Lanes = |a, b| a * b;
    Not::not for Flags = |a| !a;
    BitAnd<Self>::bitand for Flags = |a, b| a & b.0;
    BitOr<Self>::bitor for Flags = |a, b| a | b.0;
}

impl From<f64> for Lanes {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(f64x8::splat(token(), value))
    }
}

impl Real for Lanes {
    type Flag = Flags;

    #[inline(always)]
    fn whole(number: i32) -> Self {
        f64::from(number).into()
    }

    #[inline(always)]
    fn below(self, other: impl Into<Self>) -> Flags {
        Flags(self.0.simd_lt(other.into().0))
    }

    #[inline(always)]
    fn is_finite(self) -> Flags {
        self.abs().below(f64::INFINITY)
    }

    #[inline(always)]
    fn when(flag: Flags, yes: impl FnOnce() -> Self, no: Self) -> Self {
        if flag.0.any_true() { Self::pick(flag, yes(), no) } else { no }
    }

    #[inline(always)]
    fn pick(flag: Flags, yes: Self, no: Self) -> Self {
        Self(flag.0.select(yes.0, no.0))
    }

    #[inline(always)]
    fn times(self, other: impl Into<Self>) -> Self {
        self * other.into()
    }

    #[inline(always)]
    fn single(self) -> Self {
        Self::widened(self.narrowed())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self(self.0.floor())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        Self::of_floats(self.floats().map(f32::tanh))
    }

    #[inline(always)]
    fn phasor(self) -> Pair<Self> {
        let [re, im] = trigonometry::phasors(token(), self.narrowed());
        Pair::new(Self::widened(re), Self::widened(im))
    }

    #[inline(always)]
    fn angle(Pair { re, im }: Pair<Self>) -> Self {
        let (mut angles, im) = (re.floats(), im.floats());
        for lane in 0..LANES {
            angles[lane] = trigonometry::angle(Complex32::new(angles[lane], im[lane]));
        }
        Self::of_floats(angles)
    }
}

/// The ports of all lanes.
struct Wide<'h, 'a> {
    hosts: &'h mut [Host<'a>; LANES],
    /// The lanes that are not spare.
    count: usize,
    outputs: usize,
    /// The real and imaginary parts in the delay lines, stored twice as in a [`Host`].
    line: &'h mut [[f32x8<Token>; 2]],
    head: usize,
}

impl Wide<'_, '_> {
    /// Sums in the order of the host's own delay line.
    #[inline(always)]
    fn filter_line(&self, row: usize) -> Pair<Lanes> {
        let taps = self.line.len() / 2;
        let line = &self.line[self.head..][..taps];
        let weights = &self.hosts[0].bank.rows.as_chunks::<2>().0[row * taps..][..taps];
        let body = (taps - 1) / LINE_SUMS * LINE_SUMS;
        let mut sums = [[f32x8::splat(token(), 0.0); 2]; LINE_SUMS];
        let groups = line[..body].as_chunks::<LINE_SUMS>().0;
        for (x, weights) in groups.iter().zip(weights.as_chunks::<LINE_SUMS>().0) {
            for k in 0..LINE_SUMS {
                sums[k][0] += x[k][0] * weights[k][0];
                sums[k][1] += x[k][1] * weights[k][0];
            }
        }
        let mut re = (sums[0][0] + sums[2][0]) + (sums[1][0] + sums[3][0]);
        let mut im = (sums[0][1] + sums[2][1]) + (sums[1][1] + sums[3][1]);
        for (x, weight) in line[body..].iter().zip(&weights[body..]) {
            (re, im) = (re + x[0] * weight[0], im + x[1] * weight[0]);
        }
        Pair::new(Lanes::widened(re), Lanes::widened(im))
    }
}

impl Ports<Lanes> for Wide<'_, '_> {
    #[inline(always)]
    fn sample(&self) -> Pair<Lanes> {
        self.earlier(0)
    }

    #[inline(always)]
    fn earlier(&self, items: usize) -> Pair<Lanes> {
        let back = self.hosts[0].history - items;
        let at = |lane: usize| (self.hosts[lane].x, self.hosts[lane].position + back);
        if self.hosts[0].floats == 2 {
            Lanes::pairs(|lane| at(lane).0.as_chunks().0[at(lane).1])
        } else {
            Lanes::pairs(|lane| [at(lane).0[at(lane).1], 0.0])
        }
    }

    #[inline(always)]
    fn second(&self) -> Lanes {
        Lanes::new(std::array::from_fn(|lane| self.hosts[lane].second()))
    }

    #[inline(always)]
    fn filtered(&self, filter: usize, back: Lanes) -> Pair<Lanes> {
        let (mut re, mut im) = (back.values(), [0.0; LANES]);
        for lane in 0..LANES {
            Pair { re: re[lane], im: im[lane] } = match lane < self.count {
                true => self.hosts[lane].filtered(filter, re[lane]),
                false => Pair::new(re[0], im[0]),
            };
        }
        Pair::new(Lanes::new(re), Lanes::new(im))
    }

    #[inline(always)]
    fn filter_delay_line(&mut self, sample: Pair<Lanes>) -> [Pair<Lanes>; 2] {
        let (taps, sample) = (self.line.len() / 2, [sample.re.narrowed(), sample.im.narrowed()]);
        (self.line[self.head], self.line[self.head + taps]) = (sample, sample);
        self.head = if self.head + 1 == taps { 0 } else { self.head + 1 };
        [self.filter_line(0), self.filter_line(1)]
    }

    #[inline(always)]
    fn give<const N: usize>(&mut self, port: usize, parts: [Lanes; N]) {
        if port < self.outputs {
            let mut floats = [[0.0; LANES]; N];
            floats.iter_mut().zip(parts).for_each(|(floats, part)| *floats = part.floats());
            for (lane, host) in self.hosts.iter_mut().enumerate() {
                if let Some(item) = host.y[port].as_chunks_mut::<N>().0.get_mut(host.made) {
                    (0..N).for_each(|part| item[part] = floats[part][lane]);
                }
            }
        }
    }

    #[inline(always)]
    fn give_byte(&mut self, value: Lanes) {
        self.hosts.iter_mut().zip(value.values()).for_each(|(host, value)| host.give_byte(value));
    }

    #[inline(always)]
    fn keep(&mut self, flag: Flags) {
        let bits = flag.0.to_bitmask();
        self.hosts.iter_mut().zip(0..).for_each(|(host, n)| host.keep(bits >> n & 1 == 1));
    }

    #[inline(always)]
    fn mark(&mut self, flag: Flags, key: &'static str, back: i64) {
        if let bits @ 1.. = flag.0.to_bitmask() {
            for (host, n) in self.hosts.iter_mut().zip(0..) {
                host.mark(bits >> n & 1 == 1, key, back);
            }
        }
    }

    #[inline(always)]
    fn reach(&mut self, items: Lanes) {
        self.hosts.iter_mut().zip(items.values()).for_each(|(host, items)| host.reach(items));
    }

    #[inline(always)]
    fn advance(&mut self, items: Lanes) {
        self.hosts.iter_mut().zip(items.values()).for_each(|(host, items)| host.advance(items));
    }
}
