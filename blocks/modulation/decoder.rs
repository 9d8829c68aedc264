//! From samples to the numbers of their symbols.

use std::sync::Arc;

use fastrand::Rng;
use num_complex::{Complex32, Complex64};

use crate::SampleType::{Byte, Complex, Real};
use crate::device::{Arg, Chunk, Device, Kernel, Source, Target};
use crate::fusion::{Formula, Op};
use crate::item::narrow;
use crate::math::elementwise::Elementwise;
use crate::native::simd::map;
use crate::spec::{Declaration, Form, Recipe, Spec, Stock, arg, example, params};
use crate::stream::{Action, Processor, Shape, Span};
use crate::{Item, Result};

static SLICE: Op = Op {
    name: "slice",
    source: "INLINE uchar slice(float a) { return a >= 0.0f; }\n",
    output: Byte,
    native: |x, y| map(x, y, |a: f32| u8::from(a >= 0.0)),
};

pub(crate) fn slicer() -> Spec {
    let doc = "A byte that is 1 where x is at least 0, and otherwise 0.";
    let mut spec = Spec::of_vlen("binary_slicer", doc, "binary_slicer_fb", |vlen| {
        let block = Elementwise::new(vec![Item::new(Real, vlen)]);
        block
            .output(Byte, Formula::Input(0, Real).map(&SLICE), |x, _| {
                f64::from(x[0].re >= 0.0).into()
            })
            .done()
    });
    spec.stock[0].arguments[0].ours = true;
    spec
}

params! {
    struct Params {
        /// The constellation.
        points: Vec<Complex64> = numbers(1, 256).settable(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let points = arg::of(Form::Constellation, "constellation").sets("points");
    let stock = Stock::new("constellation_decoder_cb", [points.clone(), arg::vlen().ours()]);
    Declaration::<Params> {
        name: "constellation_decoder",
        doc: "A byte with the number of the nearest point.",
        stock: vec![stock.methods([crate::spec::Method::setter("set_constellation", points)])],
        recipe: |params| Ok(Arc::new(Decoder { points: params.points.clone(), vlen: params.vlen })),
        example: |rng| {
            let size = 1 + example::size(rng, 20);
            vec![("points", example::noise(rng, "complex", size).into()), example::vlen(rng)]
        },
    }
    .into()
}

/// For definitions.
pub(crate) fn nearest(points: &[Complex64], x: Complex64) -> usize {
    (0..points.len())
        .min_by(|a, b| (points[*a] - x).norm().total_cmp(&(points[*b] - x).norm()))
        .unwrap_or(0)
}

struct Decoder {
    points: Vec<Complex64>,
    vlen: usize,
}

impl Recipe for Decoder {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(Complex, self.vlen), Item::new(Byte, self.vlen))
            .costing(8.0 * self.points.len() as f64)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(Action::process(Running {
            points: device.table(&Vec::from_iter(self.points.iter().copied().map(narrow)))?,
            kernel: device.kernel_if_opencl(&Source::default().code(include_str!("decoder.cl")))?,
        }))
    }

    /// Away from the borders, where rounding would decide.
    fn stimulate(&self, noise: &mut Vec<Complex64>, _: &mut Rng) {
        noise.iter_mut().for_each(|x| *x += 0.1 * (self.points[nearest(&self.points, *x)] - *x));
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        vec![inputs[0].iter().map(|x| (nearest(&self.points, *x) as f64).into()).collect()]
    }
}

struct Running {
    points: Chunk,
    kernel: Option<Kernel>,
}

impl Processor for Running {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let inputs = [inputs[0].clone(), self.points.clone()];
        if let Some(kernel) = &mut self.kernel {
            let sizes = [0, 1].map(|port| inputs[port].bytes() / Complex.bytes());
            return kernel.launch_teams(
                sizes[0],
                1,
                6 * sizes[1],
                &Arg::ports(&inputs, outputs, sizes),
            );
        }
        let points: &[Complex32] = self.points.host()?;
        for (y, x) in outputs[0].host::<u8>()?.iter_mut().zip(inputs[0].host::<Complex32>()?) {
            // Without the sample's own power, which would drown the rest in a loud one.
            let distances = points.iter().map(|point| (point * (point - 2.0 * x).conj()).re);
            let better =
                |best: (f32, u8), next: (f32, u8)| if next.0 < best.0 { next } else { best };
            *y = distances.zip(0..=u8::MAX).fold((f32::INFINITY, 0), better).1;
        }
        Ok(())
    }
}
