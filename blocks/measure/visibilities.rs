//! The sums of an X-engine. A signal is one polarization of one antenna.

use num_complex::Complex64;

use super::{visibilities_native, visibilities_opencl};
use crate::SampleType::Complex;
use crate::spec::Recipe;
use crate::stream::{Action, Rate, Shape, Span};
use crate::{Device, Item, Result};

/// The most spectra that are summed in plain f32 before joining the total.
const STRETCH: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Visibilities {
    pub antennas: usize,
    pub polarizations: usize,
    pub channels: usize,
    pub integration: usize,
}

/// Some spectra of one integration.
pub(super) struct Stretch {
    pub first: usize,
    pub count: usize,
    /// Whether they start the integration.
    pub opens: bool,
    /// The output that they complete, if they do.
    pub closes: Option<usize>,
}

impl Visibilities {
    pub fn signals(self) -> usize {
        self.antennas * self.polarizations
    }

    /// The sums for each channel.
    pub fn products(self) -> usize {
        self.antennas * (self.antennas + 1) / 2 * self.polarizations.pow(2)
    }

    /// The two signals of each product, in the output's order.
    pub fn pairs(self) -> impl Iterator<Item = (usize, usize)> {
        let both = self.polarizations;
        let baselines = (0..self.antennas).flat_map(|a| (0..=a).map(move |b| (a, b)));
        baselines.flat_map(move |(a, b)| {
            (0..both * both).map(move |i| (a * both + i / both, b * both + i % both))
        })
    }

    pub fn stretches(self, span: Span) -> impl Iterator<Item = Stretch> {
        let (mut first, mut left, mut output) = (0, span.lead as usize + 1, 0);
        std::iter::from_fn(move || {
            let count = left.min(span.inputs - first).min(STRETCH);
            let stretch = Stretch {
                first,
                count,
                opens: left == self.integration,
                closes: (count == left).then_some(output),
            };
            (first, left) = (first + count, left - count);
            if left == 0 {
                (left, output) = (self.integration, output + 1);
            }
            (count > 0).then_some(stretch)
        })
    }
}

impl Recipe for Visibilities {
    fn shape(&self) -> Shape {
        let [input, output] = [self.signals(), self.products()]
            .map(|count| Item::new(Complex, count * self.channels));
        Shape::new(input, output).at(Rate::trailing(1, self.integration))
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(match device.limits() {
            None => Action::process(visibilities_native::Sums::new(*self)),
            Some(limits) => Action::process(visibilities_opencl::Sums::new(*self, device, limits)?),
        })
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (channels, mut sums) = (self.channels, Vec::new());
        for spectra in inputs[0].chunks_exact(self.integration * self.signals() * channels) {
            for f in 0..channels {
                sums.extend(self.pairs().map(|(i, j)| -> Complex64 {
                    let times = spectra.chunks(self.signals() * channels);
                    times.map(|x| x[i * channels + f] * x[j * channels + f].conj()).sum()
                }));
            }
        }
        vec![sums]
    }
}
