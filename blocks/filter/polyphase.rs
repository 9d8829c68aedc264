//! The filter bank behind the resamplers, and behind FIR filters on vectors.
//!
//! The taps run at `phases` times the input's rate. An output whose time falls between two of them
//! takes their linear interpolation.

use num_complex::Complex64;

use super::convolution::Convolution;
use super::{polyphase_native, polyphase_opencl};
use crate::spec::Recipe;
use crate::stream::{Action, Rate, Shape};
use crate::{Device, Item, Result, Value};

#[derive(Clone)]
pub(super) struct Polyphase {
    /// The taps and the types.
    pub filter: Convolution,
    pub vlen: usize,
    pub phases: usize,
    /// Its interpolation is `phases` times a power of two.
    pub rate: Rate,
}

impl Polyphase {
    pub fn new(filter: Convolution, vlen: usize, phases: usize, rate: Rate) -> Self {
        Self { filter, vlen, phases, rate }
    }

    /// The taps of one phase.
    pub fn depth(&self) -> usize {
        self.filter.length().div_ceil(self.phases)
    }

    /// The bits of a tick count that lie between two taps.
    pub fn fraction_bits(&self) -> u32 {
        (self.rate.interpolation / self.phases as u64).ilog2()
    }

    /// The taps, and if outputs fall between them, the step from each to the next. Both are laid out
    /// phase by phase, starting with the tap for the oldest sample.
    pub fn banks(&self) -> Vec<Vec<Complex64>> {
        let (taps, depth) = (self.filter.taps(), self.depth());
        let slopes =
            (self.fraction_bits() > 0).then(|| taps.windows(2).map(|h| h[1] - h[0]).collect());
        let arrange = |values: Vec<Complex64>| {
            let index = |i: usize| (depth - 1 - i % depth) * self.phases + i / depth;
            (0..self.phases * depth)
                .map(|i| values.get(index(i)).copied().unwrap_or_default())
                .collect()
        };
        [Some(taps), slopes].into_iter().flatten().map(arrange).collect()
    }
}

impl Recipe for Polyphase {
    fn shape(&self) -> Shape {
        let (input, output) = (self.filter.input, self.filter.output);
        Shape::new(Item::new(input, self.vlen), Item::new(output, self.vlen))
            .at(self.rate)
            .with_tunable_history(self.depth() - 1)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(match device.limits() {
            None => Action::process(polyphase_native::Bank::new(self)),
            Some(limits) => Action::process(polyphase_opencl::Bank::new(self, device, limits)?),
        })
    }

    fn derived(&self, name: &str) -> Option<Value> {
        (name == "taps_in_use").then(|| {
            let mut taps = self.filter.taps();
            taps.resize(self.phases * self.depth(), Complex64::ZERO);
            taps.into()
        })
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (taps, x, ticks) = (self.filter.taps(), &inputs[0], 1 << self.fraction_bits());
        let output = |m: u64, channel: usize| {
            let time = self.rate.time_of(m) as u64;
            let (place, fraction) = ((time / ticks) as usize, (time % ticks) as f64 / ticks as f64);
            let tap = |k: usize| taps[k] + fraction * (taps[(k + 1).min(taps.len() - 1)] - taps[k]);
            let terms = (place % self.phases..taps.len().min(place + 1)).step_by(self.phases);
            terms.map(|k| tap(k) * x[(place - k) / self.phases * self.vlen + channel]).sum()
        };
        let items = 0..self.rate.outputs((x.len() / self.vlen) as u64);
        vec![items.flat_map(|m| (0..self.vlen).map(move |channel| output(m, channel))).collect()]
    }
}
