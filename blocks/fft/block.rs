//! The FFT block.

use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;
use rustfft::FftPlanner;

use super::frames::Fft;
use super::native::Native;
use super::opencl::OpenCl;
use super::root;
use crate::device::{Device, Engine};
use crate::spec::{
    Declaration, Effect, Letter, Method, Recipe, Settings, Sockets, Spec, Stock, arg, example,
    params, refuse,
};
use crate::stream::{Action, Shape};
use crate::{Item, Result, SampleType};

pub(crate) const MAX_SIZE: usize = 1 << 22;

params! {
    struct Params {
        /// N.
        size: usize = count(1, MAX_SIZE),
        /// Whether the exponent's sign is minus.
        forward: bool = flag().or(true),
        /// w: N weights, or none.
        window: Vec<f64> = reals(0, MAX_SIZE).or_none().settable(),
        /// Whether 0 Hz is at index ⌊N/2⌋: in the output if forward, otherwise in the input.
        shift: bool = flag().or(false),
        kind: SampleType = sample_type(),
    }
}

pub(crate) fn spec() -> Spec {
    let stock = |Letter { letter, name, .. }| {
        let arguments = [
            arg::int("fft_size").starts("1024").sets("size"),
            arg::flag("forward"),
            arg::reals("window").starts("window.blackmanharris(1024)"),
            arg::flag("shift").or(false),
            arg::nthreads(),
        ];
        Stock::new(format!("fft_v{letter}c"), arguments)
            .fix("type", name)
            .drawn([Sockets::of("fft_size")], [Sockets::of("fft_size")])
            .accessors(&["window", "nthreads"])
            .keyword("set_nthreads", "n")
            .methods([Method::setter("set_window", arg::reals("window")).reporting()])
    };
    Declaration::<Params> {
        name: "fft",
        doc: "Y[k] = Σ w[n] · x[n] · exp(∓j2πkn/N), on vectors of N samples. Neither direction \
              is scaled.",
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example,
    }
    .effect_by(|params| Effect::Transforms { forward: params.forward, shift: params.shift })
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (size, forward, window) = (params.size, params.forward, &params.window);
    if !window.is_empty() && window.len() != size {
        return Err(refuse!(params.window, "must have 0 or {size} values, not {}", window.len()));
    }
    let shift = if params.shift { size / 2 } else { 0 };
    let (input_shift, output_shift) = if forward { (0, shift) } else { (shift, 0) };
    let window = window.iter().map(|weight| *weight as f32).collect();
    Ok(Arc::new(Fft { size, forward, window, input: params.kind, input_shift, output_shift }))
}

impl Recipe for Fft {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(self.input, self.size), Item::new(SampleType::Complex, self.size))
            .costing(super::TRANSFORM_WORK as f64)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(Action::Transform(match device.engine() {
            Engine::Native => Arc::new(Native::new(self)),
            Engine::OpenCl => Arc::new(OpenCl::new(self, device)?),
        }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let mut samples = inputs[0].clone();
        let fast = FftPlanner::new().plan_fft_forward(self.size);
        for frame in samples.chunks_exact_mut(self.size) {
            frame.iter_mut().zip(&*self.window).for_each(|(x, weight)| *x *= f64::from(*weight));
            frame.rotate_left(self.input_shift);
            // The definition itself, where it is affordable.
            if self.size <= 64 {
                let bin = |k: usize| {
                    frame.iter().enumerate().map(|(n, x)| x * root(k * n, self.size)).sum()
                };
                let bins: Vec<Complex64> = (0..self.size).map(bin).collect();
                frame.copy_from_slice(&bins);
            } else {
                fast.process(frame);
            }
            if !self.forward {
                frame[1..].reverse();
            }
            frame.rotate_right(self.output_shift);
        }
        vec![samples]
    }
}

fn example(rng: &mut Rng) -> Settings {
    let size = match rng.usize(..3) {
        0 => 1 << rng.usize(..=14),
        1 => (0..rng.usize(1..=4)).map(|_| rng.usize(2..=13)).product(),
        _ => example::size(rng, 6000),
    };
    let weights = example::pick(rng, &[0, size]);
    vec![
        ("size", size.into()),
        ("forward", rng.bool().into()),
        ("window", example::noise(rng, "real", weights).into()),
        ("shift", rng.bool().into()),
        ("type", example::sample_type(rng).into()),
    ]
}
