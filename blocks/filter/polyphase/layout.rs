//! How taps are dealt out to the phases of a bank.

use num_complex::Complex64;

use crate::filter::convolution::Convolution;
use crate::stream::Rate;

#[derive(Clone)]
pub(in crate::filter) struct Polyphase {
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

    /// That of an output, where none falls between two and the first has the phase 0.
    pub fn phase_of(&self, output: usize) -> usize {
        (output as u64 * self.rate.decimation % self.phases as u64) as usize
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
