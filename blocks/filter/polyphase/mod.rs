//! The filter bank behind the resamplers, and behind FIR filters on vectors.
//!
//! The taps run at `phases` times the input's rate. An output whose time falls between two of them
//! takes their linear interpolation, or else the nearer one.

mod layout;
mod native;
mod opencl;
mod tiled;

use clradio_device::{Device, Engine, Knob};
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Shape};
pub(super) use layout::Polyphase;
use num_complex::Complex64;

use crate::{Item, Result, Value};

impl Recipe for Polyphase {
    fn shape(&self) -> Shape {
        let (input, output) = (self.filter.input, self.filter.output);
        // An output between two phases takes two sums, which can't be shared with other outputs.
        let sums = if self.fraction_bits() > 0 { 8 } else { 1 };
        let mut shape = Shape::new(Item::new(input, self.vlen), Item::new(output, self.vlen))
            .at(self.rate)
            .with_tunable_history(self.depth() - 1)
            .with_filter_delay(self.filter.length(), self.phases)
            .with_work((sums * self.depth() * output.floats()) as f64 * self.rate.ratio());
        shape.phase = (self.fraction_bits() > 0).then_some("phase");
        shape
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(match device.engine() {
            Engine::Native => Action::process(native::Bank::new(self)),
            Engine::OpenCl => device.fit_within(device.tuning[Knob::BankGroup], |limits| {
                Ok(match tiled::Tiled::new(self, device, limits)? {
                    Some(tiled) => Action::process(tiled),
                    None => Action::process(opencl::Bank::new(self, device, limits)?),
                })
            })?,
        })
    }

    fn derived(&self, name: &str) -> Option<Value> {
        if name == "phase" {
            return Some(self.rate.phase().into());
        }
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
            let odd = (place % 2) as f64;
            let fraction =
                if self.rounds { (odd + fraction).round_ties_even() - odd } else { fraction };
            let tap = |k: usize| taps[k] + fraction * self.slope(&taps, k);
            let terms = (place % self.phases..taps.len().min(place + 1)).step_by(self.phases);
            terms.map(|k| tap(k) * x[(place - k) / self.phases * self.vlen + channel]).sum()
        };
        let items = 0..self.rate.outputs((x.len() / self.vlen) as u64);
        vec![items.flat_map(|m| (0..self.vlen).map(move |channel| output(m, channel))).collect()]
    }
}
