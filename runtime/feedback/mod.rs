//! Feedback loops: blocks in which each output depends on the one before.
//!
//! A loop is one [`Step`] over a few states, written with [`Real`] numbers. The CPU runs the step
//! on float64. For an OpenCL device the step runs once on symbolic values, which writes a kernel's
//! body.

mod bank;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod lanes;
mod native;
mod opencl;
mod real;
mod running;
mod trace;

use std::sync::Arc;

pub use bank::{Bank, Between};
use clradio_expression::Recurrence;
use fastrand::Rng;
use num_complex::{Complex32, Complex64};
pub use real::{Pair, Real};
use running::{Channels, Running};

use crate::item::{channels, interleaved};
use crate::spec::Recipe;
use crate::spec::field::{self, Field};
use crate::stream::{Action, Shape};
use crate::{Device, Result, SampleType, Value};

/// The loops that one thread of the CPU runs side by side.
pub(crate) const LANES: usize = 8;
/// Room for a loop's outputs. It is even, so that what follows it in loop.cl's `Block` is aligned.
const OUTPUTS: usize = 6;

/// One number that a loop keeps from step to step.
#[derive(Clone, Copy)]
pub struct State {
    first: f64,
    /// The name under which the first channel's value is read, and reset by a setter.
    name: Option<&'static str>,
}

impl State {
    /// An unnamed state that starts at 0.
    pub const ZERO: Self = Self { first: 0.0, name: None };

    /// A state that can be read by name. Setting a parameter of that name resets it to `first`.
    pub fn named(name: &'static str, first: f64) -> Self {
        Self { first, name: Some(name) }
    }

    /// The value at which it starts.
    pub fn first(self) -> f64 {
        self.first
    }

    /// An unnamed state that starts at `first`.
    pub fn of(first: f64) -> Self {
        Self { first, ..Self::ZERO }
    }
}

/// The parameter with which a stock constructor selects GNU Radio's behaviour, as `doc` describes.
pub fn like_gnuradio(doc: &'static str) -> Field<bool> {
    field::flag().doc(doc).or(false).by_name()
}

/// The state that a loop has taken over from the loop that setters replaced.
pub struct Handover<'a> {
    /// The parameters that were set.
    pub set: &'a [&'a str],
    /// The states of each channel in turn.
    pub states: &'a mut [f64],
    /// The samples in the delay lines.
    pub lines: &'a mut [f32],
    /// The input items to skip before the next step.
    pub wait: &'a mut usize,
}

/// A loop with its parameters.
pub trait Step: Send + Sync + 'static {
    /// Whether the step calls [`Ports::advance`]. Such a loop takes no vectors.
    const IS_PACED: bool = false;
    /// Whether the step calls [`Ports::filter_delay_line`].
    const HAS_LINE: bool = false;

    /// The block's shape, with up to two inputs and five outputs of real or complex samples. The
    /// first output may have bytes instead.
    fn shape(&self) -> Shape;

    /// The states of one channel. There must be at least one.
    fn states(&self) -> Vec<State>;

    /// Makes one output item of one channel. `states` may be longer than [`states`](Self::states).
    /// Mark it and what it calls `#[inline(always)]`, or it loses the CPU's vector instructions.
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>);

    /// The outputs of one channel in float64, sharing no code with the step.
    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>>;

    /// For a traced Python function: the same step, which may have been compiled, and its constants.
    #[doc(hidden)]
    fn recurrence(&self) -> Option<(&Recurrence, &[f64])> {
        None
    }

    /// The taps for [`Ports::filtered`] and [`Ports::filter_delay_line`].
    fn bank(&self) -> &Bank {
        &bank::NO_BANK
    }

    /// The input items to skip before the first step.
    fn wait(&self) -> usize {
        0
    }

    /// How many of a stream's first samples [`prime`](Self::prime) gets before any step. Only a
    /// loop with one complex input, no history and an output for each input can ask for any.
    fn preview(&self) -> usize {
        0
    }

    /// Sets one channel's states from its preview.
    fn prime(&self, _states: &mut [f64], _preview: &[Complex32]) {}

    /// Adjusts the states after a setter, beyond resetting a [named](State::named) state.
    fn take_over(&self, _previous: &Self, _handover: Handover<'_>) {}

    /// A named condition on one channel's states, such as `locked`. It is read as 1 if it holds for
    /// any channel.
    fn flag(&self, _states: &[f64]) -> Option<(&'static str, bool)> {
        None
    }

    /// Whether a later step may tag the latest output.
    fn may_tag(&self, _states: &[f64]) -> bool {
        false
    }

    /// See [`Recipe::derived`].
    fn derived(&self, _name: &str) -> Option<Value> {
        None
    }

    /// Like [`Recipe::stimulate`], for one channel.
    fn stimulate(&self, _noise: &mut [Complex64], _rng: &mut Rng) {}
}

/// What a step reads and writes. A real sample has an imaginary part of 0.
pub trait Ports<R: Real> {
    /// The current sample of the first input.
    fn sample(&self) -> Pair<R>;

    /// The sample `items` before the current sample, within the block's history.
    fn earlier(&self, items: usize) -> Pair<R>;

    /// The second input's sample, which has the type `kind`. It is delayed by the block's history.
    fn second(&self, kind: SampleType) -> Pair<R>;

    /// The output of one of the bank's filters, at a time `back` samples before the current sample.
    /// `back` must be above −1 and within the history.
    fn filtered(&self, filter: usize, back: R) -> Pair<R>;

    /// Adds a sample to a delay line, and filters the line with each of the bank's first two rows.
    fn filter_delay_line(&mut self, sample: Pair<R>) -> [Pair<R>; 2];

    /// Writes a real (`N` = 1) or complex (`N` = 2) sample to an output, if the block has that
    /// output.
    fn give<const N: usize>(&mut self, port: usize, parts: [R; N]);

    /// Writes a whole number from 0 to 255 to the first output, which has bytes.
    fn give_byte(&mut self, value: R);

    /// Drops this step's outputs unless `flag` is true. Not for vectors.
    fn keep(&mut self, flag: R::Flag);

    /// If `flag` is true, tags the output `back` items before this step's. Not for vectors, and for
    /// at most two tags in a step.
    fn mark(&mut self, flag: R::Flag, key: &'static str, back: i64);

    /// Gives this step's output the unplaced tags of all inputs up to `items` after the current
    /// input. A loop whose shape [places its tags](Shape::placing_tags) must call this in each
    /// step.
    fn reach(&mut self, items: R);

    /// Sets the input items from this step to the next. The default is 1.
    fn advance(&mut self, items: R);

    /// Writes a sample to the first output, as the type `kind`.
    #[inline(always)]
    fn give_as(&mut self, kind: SampleType, Pair { re, im }: Pair<R>) {
        if kind.is_complex() { self.give(0, [re, im]) } else { self.give(0, [re]) }
    }
}

/// Makes a block's recipe from its loop.
pub fn recipe(step: impl Step) -> Result<Arc<dyn Recipe>> {
    Ok(Arc::new(Loop(Arc::new(step))))
}

struct Loop<S>(Arc<S>);

impl<S: Step> Recipe for Loop<S> {
    fn shape(&self) -> Shape {
        let shape = self.0.shape().recursive();
        let Some(earlier) = self.0.preview().checked_sub(1) else { return shape };
        let rate = shape.rate.with_preview(self.0.preview());
        shape.at(rate).with_history(earlier, earlier)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Running::new(self.0.clone(), device).map(Action::process)
    }

    fn derived(&self, name: &str) -> Option<Value> {
        let states = self.0.states();
        let flag = self.0.flag(&Vec::from_iter(states.iter().map(|state| state.first)));
        let flag = flag.filter(|(known, _)| *known == name).map(|(_, flag)| f64::from(flag));
        let state = states.iter().find(|state| state.name == Some(name)).map(|state| state.first);
        flag.or(state).map(Value::from).or_else(|| self.0.derived(name))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let Shape { inputs: items, outputs, .. } = self.0.shape();
        let alone = |x| self.0.definition(&[&[x], &inputs[1..]].concat());
        let all: Vec<_> = channels(&inputs[0], items[0].vlen).map(alone).collect();
        let output = |port: usize| interleaved(all.iter().map(|each| each[port].clone()).collect());
        (0..outputs.len()).map(output).collect()
    }

    fn stimulate(&self, noise: &mut Vec<Complex64>, rng: &mut Rng) {
        let mut all: Vec<_> = channels(noise, self.0.shape().inputs[0].vlen).collect();
        all.iter_mut().for_each(|channel| self.0.stimulate(channel, rng));
        *noise = interleaved(all);
    }
}
