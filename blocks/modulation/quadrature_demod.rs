//! The FM discriminator.

use std::sync::Arc;

use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};
use clradio_runtime::fusion::{Formula, Fuser};
use clradio_runtime::spec::{Declaration, Effect, Recipe, Spec, Stock, arg, example, params};
use clradio_runtime::stream::{Action, Processor, Shape, Span};
use num_complex::Complex64;

use crate::SampleType::{self, Complex, Real};
use crate::math::arithmetic::MULTIPLY;
use crate::math::conjugate::product_with_conjugate;
use crate::math::polar::{ARGUMENT, angle};
use crate::{Item, Result};

params! {
    struct Params {
        /// The output for a step of one radian.
        gain: f64 = real().or(1).any_float_in_stock().settable(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "quadrature_demod",
        doc: "y[n] = gain · arg(x[n] · conj(x[n − 1])), for each sample of a vector alone. The \
              first output is 0.",
        stock: vec![
            Stock::new("quadrature_demod_cf", [arg::real("gain"), arg::vlen().ours()])
                .accessors(&["gain"]),
        ],
        recipe: |params| Ok(Arc::new(QuadratureDemod { gain: params.gain, vlen: params.vlen })),
        example: |rng| vec![("gain", (4.0 * example::real(rng)).into()), example::vlen(rng)],
    }
    .effect(Effect::Measures)
}

pub(crate) fn differential() -> Spec {
    let doc = "y[n] = x[n] · conj(x[n − 1]), for each sample of a vector alone.";
    let mut spec = Spec::of_vlen("differential_phasor", doc, "diff_phasor_cc", |vlen| {
        Ok(Arc::new(Differential(vlen)))
    });
    spec.stock[0].arguments[0].ours = true;
    spec
}

struct Differential(usize);

impl Recipe for Differential {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(Complex, self.0), Item::new(Complex, self.0))
            .with_history(1, 1)
            .with_filter_delay(2, 1)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(Action::process(WithPrevious {
            kind: Complex,
            formula: product_with_conjugate(),
            fuser: Fuser::new(device),
        }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let earlier = std::iter::repeat_n(&Complex64::ZERO, self.0).chain(&inputs[0]);
        vec![inputs[0].iter().zip(earlier).map(|(x, earlier)| x * earlier.conj()).collect()]
    }
}

struct QuadratureDemod {
    gain: f64,
    vlen: usize,
}

impl Recipe for QuadratureDemod {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(Complex, self.vlen), Item::new(Real, self.vlen))
            .with_history(1, 1)
            .with_filter_delay(2, 1)
            .with_work(20.0)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        // Without contraction, as in the element-wise blocks.
        let source = (Source::default().code("#pragma OPENCL FP_CONTRACT OFF\n"))
            .code(MULTIPLY.on(Complex).source)
            .code(ARGUMENT.source)
            .code(include_str!("quadrature_demod.cl"));
        if let Some(kernel) = device.kernel_if_opencl(&source)? {
            return Ok(Action::process(OpenCl { gain: self.gain as f32, vlen: self.vlen, kernel }));
        }
        let formula = product_with_conjugate()
            .map(&ARGUMENT)
            .zip(MULTIPLY.on(Real), Formula::real(self.gain));
        Ok(Action::process(WithPrevious { formula, kind: Complex, fuser: Fuser::new(device) }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let earlier = std::iter::repeat_n(&Complex64::ZERO, self.vlen).chain(&inputs[0]);
        vec![
            inputs[0]
                .iter()
                .zip(earlier)
                .map(|(x, earlier)| (self.gain * angle(x * earlier.conj())).into())
                .collect(),
        ]
    }
}

/// An element-wise formula of the stream and of itself one item earlier.
pub(super) struct WithPrevious {
    pub formula: Formula,
    pub kind: SampleType,
    pub fuser: Fuser,
}

impl Processor for WithPrevious {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let bytes = inputs[0].bytes() / (span.inputs + 1) * span.inputs;
        let operands = [inputs[0].suffix(bytes), inputs[0].slice(0, bytes)].map(|x| (x, self.kind));
        self.fuser.compute(&self.formula, &operands, &mut outputs[0])
    }
}

struct OpenCl {
    gain: f32,
    vlen: usize,
    kernel: Kernel,
}

impl Processor for OpenCl {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (seam, count) = (inputs[0].bytes() / Complex.bytes(), span.inputs * self.vlen);
        let mut args = Arg::ports(inputs, outputs, [seam, self.vlen, count]);
        args.push(Arg::Real(self.gain));
        self.kernel.launch(count, &args)
    }

    fn reads_across_seams(&self) -> bool {
        true
    }
}
