//! Adds Gaussian noise, with the same samples as GNU Radio's for a seed.
//!
//! One generator fills a table with Gaussian samples, and a second one picks from that table. Both
//! are sequential, so the host makes the noise for every device.

use std::any::Any;

use clradio_device::{Chunk, Device, Target};
use clradio_runtime::fusion::{Formula, Fuser};
use clradio_runtime::item::widen;
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Processor, Shape, Span};
use num_complex::{Complex32, Complex64};

use crate::SampleType::Complex;
use crate::math::arithmetic::ADD;
use crate::{Item, Result};

const TABLE: usize = 1 << 14;

/// Blackman and Vigna's xoroshiro128+, with its constants of 2016.
#[derive(Clone, Copy)]
struct Generator(u64, u64);

impl Generator {
    /// One step of SplitMix64 spreads the seed, and then the generator jumps 2⁶⁴ steps ahead.
    fn new(seed: u64) -> Self {
        const JUMP: u128 = 0xd86b_048b_86aa_9922_beac_0467_eba5_facb_u128;
        let first = seed.wrapping_add(0x9e37_79b9_7f4a_7c15_u64);
        let rounds = [(30, 0xbf58_476d_1ce4_e5b9_u64), (27, 0x94d0_49bb_1331_11eb_u64), (31, 1)];
        let mixed = rounds.iter().fold(first, |z, (shift, k)| (z ^ z >> shift).wrapping_mul(*k));
        let (mut now, mut ahead) = (Self(first, mixed), Self(0, 0));
        for bit in 0..u128::BITS {
            if JUMP >> bit & 1 == 1 {
                ahead = Self(ahead.0 ^ now.0, ahead.1 ^ now.1);
            }
            now.next();
        }
        ahead
    }

    fn next(&mut self) -> u64 {
        let (Self(a, b), both) = (*self, self.0 ^ self.1);
        *self = Self(a.rotate_left(55) ^ both ^ both << 14, both.rotate_left(36));
        a.wrapping_add(b)
    }

    /// From −1 up to 1.
    fn uniform(&mut self) -> f32 {
        2.0 * (self.next() as f32 / u64::MAX as f32).min(1.0_f32.next_down()) - 1.0
    }

    /// A sample with a power of 1, by Marsaglia's polar method.
    fn gaussian(&mut self) -> Complex32 {
        loop {
            let point = Complex32::new(self.uniform(), self.uniform());
            let power = point.norm_sqr();
            if 0.0 < power && power < 1.0 {
                return point * (-power.ln() / power).sqrt();
            }
        }
    }
}

/// An endless stream of noise with a power of 1.
#[derive(Clone)]
struct Samples {
    table: Vec<Complex32>,
    fills: Generator,
    picks: Generator,
}

impl Samples {
    fn new(seed: u64) -> Self {
        let generator = Generator::new(seed);
        let mut samples =
            Self { table: vec![Complex32::ZERO; TABLE], fills: generator, picks: generator };
        samples.fill();
        samples
    }

    fn fill(&mut self) {
        self.table.fill_with(|| self.fills.gaussian());
    }

    fn next(&mut self) -> Complex32 {
        self.table[self.picks.next() as usize % TABLE]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub voltage: f64,
    pub seed: u64,
    /// Whether a setter of the voltage fills the table anew.
    pub refills: bool,
}

impl Recipe for Noise {
    fn shape(&self) -> Shape {
        Shape::new(Item::COMPLEX, Item::COMPLEX)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let (samples, fuser) = (Samples::new(self.seed), Fuser::new(device));
        Ok(Action::process(Adder { noise: *self, samples, fuser }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let mut samples = Samples::new(self.seed);
        vec![inputs[0].iter().map(|x| x + self.voltage * widen(samples.next())).collect()]
    }
}

struct Adder {
    noise: Noise,
    samples: Samples,
    fuser: Fuser,
}

impl Processor for Adder {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (voltage, samples) = (self.noise.voltage as f32, &mut self.samples);
        let mut next = || samples.next() * voltage;
        if self.fuser.device.is_native() {
            let pairs =
                outputs[0].host::<Complex32>()?.iter_mut().zip(inputs[0].host::<Complex32>()?);
            pairs.for_each(|(y, x)| *y = x + next());
            return Ok(());
        }
        let noise = Vec::from_iter(std::iter::repeat_with(next).take(span.inputs));
        let noise = self.fuser.device.upload(bytemuck::cast_slice(&noise))?;
        let sum = Formula::Input(0, Complex).zip(ADD.on(Complex), Formula::Input(1, Complex));
        self.fuser.compute(&sum, &[(inputs[0].clone(), Complex), (noise, Complex)], &mut outputs[0])
    }

    fn take_over(&mut self, previous: &mut dyn Any, set: &[&str]) {
        if let Some(previous) = previous.downcast_mut::<Self>() {
            std::mem::swap(&mut self.samples, &mut previous.samples);
        }
        if self.noise.refills && set.contains(&"noise_voltage") {
            self.samples.fill();
        }
    }

    fn skip(&mut self, outputs: u64) {
        (0..outputs).for_each(|_| _ = self.samples.picks.next());
    }
}
