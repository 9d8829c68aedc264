//! Differential coding of symbols, which are bytes.

use std::any::Any;
use std::sync::Arc;

use clradio_device::native::simd::zip;
use clradio_device::{Chunk, Device, Source, Target};
use clradio_runtime::feedback;
use clradio_runtime::fusion::{Formula, Fuser, Op};
use clradio_runtime::spec::field::{self, Field};
use clradio_runtime::spec::{
    Declaration, Form, Recipe, Settings, Spec, Stock, arg, example, params, refusal,
};
use clradio_runtime::stream::{Action, Processor, Shape, Span};
use fastrand::Rng;
use num_complex::{Complex32, Complex64};

use super::quadrature_demod::WithPrevious;
use crate::SampleType::{self, Byte, Complex, S32};
use crate::filter::scan::{Recursion, Scan};
use crate::{Datum, Item, Result};

const fn op(name: &'static str, output: SampleType, native: fn([&[u8]; 2], &mut [u8])) -> Op {
    Op { name, source: include_str!("differential_decoder.cl"), output, native }
}

static DIFFERENCE: Op =
    op("symbol_difference", S32, |x, y| zip(x, y, |a: u8, b: u8| i32::from(a) - i32::from(b)));
static LOW_BITS: Op = op("low_bits", Byte, |x, y| {
    zip(x, y, |a: i32, k: Complex32| ((a + k.im as i32) & (k.re as i32 - 1)) as u8)
});
static REMAINDER: Op = op("symbol_remainder", Byte, |x, y| {
    zip(x, y, |a: i32, k: Complex32| (if a < 0 { a + k.im as i32 } else { a } % k.re as i32) as u8)
});

fn modulus() -> Field<usize> {
    field::count(1, 256).doc("M, the number of symbols.")
}

fn nrzi() -> Field<bool> {
    field::flag().doc("Whether a change stands for 0, and no change for 1. M must be 2.").or(false)
}

params! {
    struct Encoding {
        modulus: usize = modulus(),
        nrzi: bool = nrzi(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn encoder() -> Spec {
    Declaration::<Encoding> {
        name: "differential_encoder",
        doc: "y[n] = (x[n] + y[n − 1]) mod M, for bytes, and for each sample of a vector alone.",
        stock: vec![stock("diff_encoder_bb", "coding")],
        recipe: |params| {
            let code = Code::new(params.block, params.modulus, params.nrzi, params.vlen)?;
            Ok(Arc::new(Encoder(code)))
        },
        example,
    }
    .into()
}

params! {
    struct Decoding {
        modulus: usize = modulus(),
        nrzi: bool = nrzi(),
        vlen: usize = vlen(),
        like_gnuradio: bool = feedback::like_gnuradio(
            "Whether 2³² is added to a negative difference, as in GNU Radio. That decodes only \
             where M is a power of 2.",
        ),
    }
}

pub(crate) fn decoder() -> Spec {
    Declaration::<Decoding> {
        name: "differential_decoder",
        doc: "y[n] = (x[n] − x[n − 1]) mod M, for bytes, and for each sample of a vector alone.",
        stock: vec![stock("diff_decoder_bb", "nrzi").fix("like_gnuradio", true)],
        recipe: |params| {
            let code = Code::new(params.block, params.modulus, params.nrzi, params.vlen)?;
            let wrap = if params.like_gnuradio { 1_i64 << 32 } else { 0 };
            Ok(Arc::new(Decoder { code, wrap }))
        },
        example: |rng| [example(rng), vec![("like_gnuradio", rng.bool().into())]].concat(),
    }
    .into()
}

/// `keyword` names the coding, as each stock block does in Python.
fn stock(name: &str, keyword: &'static str) -> Stock {
    let coding = arg::of(Form::Coding, keyword).sets("nrzi").or(0);
    Stock::new(name, [arg::int("modulus").starts("2"), coding, arg::vlen().ours()])
        .adjusted(with_flag)
}

/// Turns the number of GNU Radio's coding into the flag.
fn with_flag(name: &str, settings: &mut Settings) -> Result<()> {
    for (_, coding) in settings.iter_mut().filter(|(param, _)| *param == "nrzi") {
        let Some(number @ (0 | 1)) = Datum::from(coding.clone()).integer() else {
            let problem = format!("must be DIFF_DIFFERENTIAL or DIFF_NRZI, not {coding}");
            return Err(refusal(name, "the coding", &problem));
        };
        *coding = (number == 1).into();
    }
    Ok(())
}

fn example(rng: &mut Rng) -> Settings {
    let modulus = example::pick(rng, &[2, 2, 3, 4, 255]);
    let nrzi = modulus == 2 && rng.bool();
    vec![("modulus", modulus.into()), ("nrzi", nrzi.into()), example::vlen(rng)]
}

#[derive(Clone, Copy)]
struct Code {
    modulus: i64,
    /// Added to each symbol: 1 for NRZI, and otherwise 0.
    step: i64,
    vlen: usize,
}

impl Code {
    fn new(block: &str, modulus: usize, nrzi: bool, vlen: usize) -> Result<Self> {
        if nrzi && modulus != 2 {
            return Err(refusal(block, "modulus", &format!("must be 2 for NRZI, not {modulus}")));
        }
        Ok(Self { modulus: modulus as i64, step: nrzi.into(), vlen })
    }

    fn shape(self) -> Shape {
        Shape::new(Item::new(Byte, self.vlen), Item::new(Byte, self.vlen))
    }
}

struct Encoder(Code);

impl Recipe for Encoder {
    fn shape(&self) -> Shape {
        self.0.shape().recursive()
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let Code { modulus, step, vlen } = self.0;
        if device.is_native() {
            return Ok(Action::process(Sums { code: self.0, latest: vec![0; vlen] }));
        }
        let source = (Source::default().define("MODULUS", modulus).define("STEP", step))
            .code(include_str!("differential_encoder.cl"));
        let recursion = Recursion { width: vlen, pole: 1.0, gains: [0.0; 2] };
        Ok(Action::process(Scan::new(device, source, recursion)?))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (Code { modulus, step, vlen }, mut sums) = (self.0, vec![0; self.0.vlen]);
        let output = |(n, x): (usize, &Complex64)| {
            sums[n % vlen] += x.re as i64 + step;
            ((sums[n % vlen] % modulus) as f64).into()
        };
        vec![inputs[0].iter().enumerate().map(output).collect()]
    }
}

/// The encoder on the native engine.
struct Sums {
    code: Code,
    /// Each channel's latest output.
    latest: Vec<u8>,
}

impl Processor for Sums {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (x, y) = (inputs[0].host::<u8>()?, outputs[0].host::<u8>()?);
        let (modulus, step, vlen) =
            (self.code.modulus as u32, self.code.step as u32, self.code.vlen);
        for (channel, latest) in self.latest.iter_mut().enumerate() {
            let pairs = y[channel..].iter_mut().zip(&x[channel..]).step_by(vlen);
            *latest = pairs.fold(*latest, |latest, (y, x)| {
                let sum = u32::from(latest) + u32::from(*x) + step;
                *y = if modulus.is_power_of_two() { sum & (modulus - 1) } else { sum % modulus }
                    as u8;
                *y
            });
        }
        Ok(())
    }

    fn take_over(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_mut::<Self>() {
            std::mem::swap(&mut self.latest, &mut previous.latest);
        }
    }
}

struct Decoder {
    code: Code,
    /// Added to a negative difference.
    wrap: i64,
}

impl Recipe for Decoder {
    fn shape(&self) -> Shape {
        self.code.shape().with_history(1, 1)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let Code { modulus, step, .. } = self.code;
        let (op, bias) = match modulus.count_ones() {
            1 => (&LOW_BITS, step),
            _ => (&REMAINDER, 256 * modulus + self.wrap % modulus),
        };
        let k = Formula::constant(&[Complex64::new(modulus as f64, bias as f64)], Complex);
        let formula = Formula::Input(0, Byte).zip(&DIFFERENCE, Formula::Input(1, Byte)).zip(op, k);
        Ok(Action::process(WithPrevious { formula, kind: Byte, fuser: Fuser::new(device) }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let Code { modulus, step, vlen } = self.code;
        let earlier = std::iter::repeat_n(&Complex64::ZERO, vlen).chain(&inputs[0]);
        let output = |(x, earlier): (&Complex64, &Complex64)| {
            let difference = (x - earlier).re as i64;
            let wrap = if difference < 0 { self.wrap } else { 0 };
            ((difference + wrap + step).rem_euclid(modulus) as f64).into()
        };
        vec![inputs[0].iter().zip(earlier).map(output).collect()]
    }
}
