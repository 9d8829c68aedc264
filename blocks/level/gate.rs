//! What the squelches share: fading in and out, leaving samples out, and the tags.

use std::f64::consts::PI;

use clradio_runtime::feedback::{self, Pair, Ports, Real};
use clradio_runtime::spec::field::{self, Field};
use clradio_runtime::spec::{Settings, example, refusal};
use clradio_runtime::stream::Shape;
use fastrand::Rng;
use num_complex::Complex64;

use crate::{Item, Result};

/// The first of a gate's two states. The second has the steps that a fade is above silence.
const MUTED: i32 = 0;
const FALLING: i32 = 1;
const RISING: i32 = 2;
const OPEN: i32 = 3;
/// After that, once stock has tagged the start.
const TAGGED: i32 = 4;

pub(super) fn ramp() -> Field<usize> {
    let doc = "The samples over which the output fades in and out.";
    field::count(0, i32::MAX as usize).doc(doc).or(0).settable()
}

pub(super) fn drops() -> Field<bool> {
    let doc = "Whether muted samples are left out. Otherwise they become zeros.";
    field::flag().doc(doc).or(false).settable()
}

pub(super) fn like_gnuradio() -> Field<bool> {
    feedback::like_gnuradio(
        "Whether tags are where GNU Radio has them: `squelch_sob` an item after the fade in has \
         ended, and `squelch_eob` on the item after the last that passes.",
    )
}

pub(super) fn example(rng: &mut Rng) -> Settings {
    let gate = rng.bool();
    vec![
        ("ramp", (example::size(rng, 50) - 1).into()),
        ("gate", gate.into()),
        if gate { ("vlen", 1.into()) } else { example::vlen(rng) },
    ]
}

/// One of four values, by a gate's first state.
#[inline(always)]
fn by_phase<R: Real>(phase: R, [muted, falling, rising, open]: [R; 4]) -> R {
    let later = R::pick(phase.below(R::whole(OPEN)), rising, open);
    R::pick(phase.below(R::whole(RISING)), R::pick(phase.is_positive(), falling, muted), later)
}

pub(super) struct Gate {
    pub item: Item,
    ramp: usize,
    drops: bool,
    tags: bool,
    like_gnuradio: bool,
}

impl Gate {
    pub fn new(block: &str, item: Item, ramp: usize, drops: bool, tags: bool) -> Result<Self> {
        if drops && item.vlen > 1 {
            return Err(refusal(block, "gate", "cannot leave out part of a vector"));
        }
        Ok(Self { item, ramp, drops, tags: tags && item.vlen == 1, like_gnuradio: false })
    }

    pub fn like_gnuradio(self, like_gnuradio: bool) -> Self {
        Self { like_gnuradio, ..self }
    }

    pub fn shape(&self) -> Shape {
        let shape = Shape::new(self.item, self.item);
        if self.drops { shape.at_most(0) } else { shape }
    }

    pub fn unmuted(states: &[f64]) -> Option<(&'static str, bool)> {
        Some(("unmuted", states[0] >= RISING.into()))
    }

    pub fn may_tag(&self, states: &[f64]) -> bool {
        self.tags && !self.like_gnuradio && states[0] > MUTED.into()
    }

    /// Passes the present sample or not, by whether the signal is `there`.
    #[inline(always)]
    pub fn pass<R: Real>(&self, there: R::Flag, states: &mut [R], ports: &mut impl Ports<R>) {
        let (passed, x) = (states[0].is_positive(), ports.sample());
        let before = states[0];
        let y = if self.ramp == 0 {
            states[0] = R::pick(there, R::whole(OPEN), R::whole(MUTED));
            x
        } else {
            x * self.fade(there, states)
        };
        let passes = states[0].is_positive();
        if self.tags && self.like_gnuradio {
            let is_open = |phase: R| phase.above(R::whole(RISING));
            ports.mark(is_open(before) & before.below(R::whole(TAGGED)), "squelch_sob", 0);
            ports.mark(passed & !passes, "squelch_eob", 0);
            states[0] = R::pick(is_open(before) & is_open(states[0]), R::whole(TAGGED), states[0]);
        } else if self.tags {
            ports.mark(passes & !passed, "squelch_sob", 0);
            ports.mark(passed & !passes, "squelch_eob", 1);
        }
        if self.drops {
            ports.keep(passes);
        }
        ports.give_as(self.item.sample_type, Pair::or_zero(y, passes));
    }

    /// Moves on, and returns the gain.
    #[inline(always)]
    fn fade<R: Real>(&self, there: R::Flag, states: &mut [R]) -> R {
        let (phase, steps, ramp) = (states[0], states[1], R::from(self.ramp as f64));
        let (up, down) = (steps + R::whole(1), steps.at_most(ramp) - R::whole(1));
        let either = |flag, yes, no| R::pick(flag, R::whole(yes), R::whole(no));
        states[0] = by_phase(
            phase,
            [
                either(there, RISING, MUTED),
                either(down.is_positive(), FALLING, MUTED),
                either(up.below(ramp), RISING, OPEN),
                either(there, OPEN, FALLING),
            ],
        );
        states[1] = by_phase(phase, [R::zero(), down, up, ramp]);
        let is_fading = states[0].is_positive() & states[0].below(R::whole(OPEN));
        let cosine = || (states[1] * (PI / self.ramp as f64)).phasor().re;
        R::when(is_fading, || (R::whole(1) - cosine()) * 0.5, R::whole(1))
    }

    pub fn definition(&self, x: &[Complex64], there: &[bool]) -> Vec<Complex64> {
        let next = |wanted, from: usize| (from..x.len()).find(|n| there[*n] == wanted);
        let fade = |steps: usize| match steps < self.ramp {
            true => (PI / 2.0 * steps as f64 / self.ramp as f64).sin().powi(2),
            false => 1.0,
        };
        // Each burst fades in from where it is there, and out from where it next isn't.
        let (mut gains, mut from) = (vec![None; x.len()], 0);
        while let Some(start) = next(true, from) {
            let quiet = next(false, start + self.ramp + 1).unwrap_or(x.len());
            let end = quiet + self.ramp;
            (start..end.min(x.len())).for_each(|n| gains[n] = Some(fade((n - start).min(end - n))));
            from = end + 1;
        }
        let muted = (!self.drops).then_some(0.0);
        x.iter().zip(gains).filter_map(|(x, gain)| Some(x * gain.or(muted)?)).collect()
    }
}
