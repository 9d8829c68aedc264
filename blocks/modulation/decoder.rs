//! From samples to the numbers of their symbols.

use std::sync::Arc;

use clradio_device::native::simd::map;
use clradio_device::native::simd::vectorized;
use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};
use clradio_runtime::fusion::{Formula, Op};
use clradio_runtime::item::narrow;
use clradio_runtime::spec::{
    Declaration, Form, Method, Recipe, Settings, Spec, Stock, arg, example, params, refuse,
};
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};
use fastrand::Rng;
use fearless_simd::Simd;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

use crate::SampleType::{Byte, Complex, Real};
use crate::math::elementwise::Elementwise;
use crate::{Datum, Error, Item, Result, Value};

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

const MAX_POINTS: usize = 1 << 13;

params! {
    struct Params {
        /// The constellation: D samples for each point in turn.
        points: Vec<Complex64> = numbers(1, MAX_POINTS).settable(),
        /// The byte for each point. A point past the list's end gives its own number.
        symbols: Vec<f64> = reals(0, MAX_POINTS).or_none().settable().by_name(),
        /// D, the inputs for each output.
        dimension: usize = count(1, 256).or(1).settable().by_name(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let points = arg::of(Form::Decisions, "constellation").sets("points").translated(regions);
    let stock = Stock::new("constellation_decoder_cb", [points.clone(), arg::vlen().ours()]);
    Declaration::<Params> {
        name: "constellation_decoder",
        doc: "A byte with the symbol of the nearest point, or of the first among several as near.",
        stock: vec![stock.methods([Method::setter("set_constellation", points)])],
        recipe,
        example: |rng| {
            let (size, dimension) = (2 + example::size(rng, 20), example::pick(rng, &[1, 1, 2]));
            let symbols = (0..example::pick(rng, &[0, size])).map(|_| rng.usize(..256));
            vec![
                ("symbols", Vec::from_iter(symbols).into()),
                ("points", example::noise(rng, "complex", size).into()),
                ("dimension", dimension.into()),
                example::vlen(rng),
            ]
        },
    }
    .into()
}

/// The parameters for a [`Form::Decisions`].
fn regions(datum: &Datum) -> Result<Settings> {
    let parts = match (datum.numbers(), datum) {
        (Some(points), _) => Some([points, Vec::new(), vec![Complex64::ONE]]),
        (None, Datum::List(rows)) => {
            let rows: Option<Vec<_>> = rows.iter().map(Datum::numbers).collect();
            rows.and_then(|rows| rows.try_into().ok())
        }
        _ => None,
    };
    let [points, symbols, dimension] = parts.ok_or_else(|| {
        Error::invalid(format!("constellation_decoder_cb: {datum} is no constellation"))
    })?;
    let dimension = Value::Number(dimension.first().copied().unwrap_or_default());
    Ok(vec![("points", points.into()), ("symbols", symbols.into()), ("dimension", dimension)])
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { dimension, vlen, .. } = *params;
    let count = params.points.len() / dimension;
    if count == 0 {
        return Err(refuse!(params.points, "must have at least {dimension} samples"));
    }
    let symbol = |n: usize| params.symbols.get(n).copied().unwrap_or(n as f64);
    let symbols: Vec<_> = (0..count).map(symbol).collect();
    if let Some(wrong) = symbols.iter().find(|x| f64::from(**x as u8) != **x) {
        return Err(refuse!(params.symbols, "must give each point a byte, not {wrong}"));
    }
    let points = params.points[..count * dimension].to_vec();
    Ok(Arc::new(Decoder { points, symbols, dimension, vlen }))
}

/// For definitions.
pub(crate) fn nearest(points: &[Complex64], x: Complex64) -> usize {
    (0..points.len())
        .min_by(|a, b| (points[*a] - x).norm().total_cmp(&(points[*b] - x).norm()))
        .unwrap_or(0)
}

/// The nearest point to x has the least bias − Re(point · conj(x)). That leaves out the power of x,
/// which would drown the rest in a loud sample.
pub(crate) fn biases(points: &[Complex64], dimension: usize) -> Vec<f64> {
    let powers = points.chunks(dimension).map(|point| point.iter().map(Complex64::norm_sqr).sum());
    let least = powers.clone().fold(f64::INFINITY, f64::min);
    // Points on one circle get one bias, or their rounding would decide for a faint sample.
    let bias = |power: f64| if power - least > 1e-6 * least { (power - least) / 2.0 } else { 0.0 };
    powers.map(bias).collect()
}

struct Decoder {
    points: Vec<Complex64>,
    /// One for each point.
    symbols: Vec<f64>,
    dimension: usize,
    vlen: usize,
}

impl Decoder {
    /// For each point, its [bias](biases) and its symbol, and then its samples.
    fn table(&self) -> Vec<Complex32> {
        let heads = biases(&self.points, self.dimension).into_iter().zip(&self.symbols);
        let row = |((bias, symbol), point): ((f64, &f64), &[Complex64])| {
            [&[Complex64::new(bias, *symbol)], point].concat()
        };
        heads.zip(self.points.chunks(self.dimension)).flat_map(row).map(narrow).collect()
    }

    /// For each output, the places of its samples in a stream of so many.
    fn groups(&self, samples: usize) -> impl Iterator<Item = Vec<usize>> {
        let (dimension, vlen) = (self.dimension, self.vlen);
        (0..samples / (dimension * vlen) * vlen).map(move |n| {
            (0..dimension).map(|d| (n / vlen * dimension + d) * vlen + n % vlen).collect()
        })
    }

    /// The number of the point that is nearest to the samples of `x` at these places.
    fn nearest(&self, x: &[Complex64], places: &[usize]) -> usize {
        let distance = |point: &usize| -> f64 {
            let parts = self.points[point * self.dimension..].iter().zip(places);
            parts.map(|(part, place)| (part - x[*place]).norm_sqr()).sum()
        };
        (0..self.symbols.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }
}

impl Recipe for Decoder {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(Complex, self.vlen), Item::new(Byte, self.vlen))
            .at(Rate::grouped(1, self.dimension))
            .with_history(self.dimension - 1, 0)
            .with_work(4.0 * self.symbols.len() as f64)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(Action::process(Running {
            table: device.table(&self.table())?,
            sizes: [self.symbols.len(), self.dimension, self.vlen],
            kernel: device.kernel_if_opencl(&Source::default().code(include_str!("decoder.cl")))?,
        }))
    }

    /// Away from the borders, where rounding would decide.
    fn stimulate(&self, noise: &mut Vec<Complex64>, _: &mut Rng) {
        for places in self.groups(noise.len()) {
            let point = &self.points[self.nearest(noise, &places) * self.dimension..];
            for (place, part) in places.into_iter().zip(point) {
                noise[place] = 0.9 * noise[place] + 0.1 * part;
            }
        }
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let symbol = |places: Vec<usize>| self.symbols[self.nearest(&inputs[0], &places)].into();
        vec![self.groups(inputs[0].len()).map(symbol).collect()]
    }
}

struct Running {
    /// See [`Decoder::table`].
    table: Chunk,
    /// The number of points, the dimension and the vector length.
    sizes: [usize; 3],
    kernel: Option<Kernel>,
}

impl Processor for Running {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let [points, dimension, vlen] = self.sizes;
        if span.outputs == 0 {
            return Ok(());
        }
        let x = inputs[0].suffix(inputs[0].bytes() - span.lead as usize * vlen * Complex.bytes());
        if let Some(kernel) = &mut self.kernel {
            let (inputs, count) = ([x, self.table.clone()], span.outputs * vlen);
            let args = Arg::ports(&inputs, outputs, [count, points, dimension, vlen]);
            return kernel.launch_teams(count, 1, 6 * points * dimension, &args);
        }
        let (table, x) = (self.table.host::<Complex32>()?, x.host::<Complex32>()?);
        let y = outputs[0].host::<u8>()?;
        if dimension == 1 {
            vectorized!(simd => decide_all(simd, table, x, y));
            return Ok(());
        }
        for (y, x) in y.chunks_mut(vlen).zip(x.chunks(dimension * vlen)) {
            for (channel, y) in y.iter_mut().enumerate() {
                *y = decide(table, dimension, |d| x[d * vlen + channel]);
            }
        }
        Ok(())
    }
}

/// Like [`decide`] for one dimension, with the loop over the samples innermost.
#[simd]
fn decide_all<S: Simd>(_: S, table: &[Complex32], x: &[Complex32], y: &mut [u8]) {
    const RUN: usize = 256;
    for (x, y) in x.chunks(RUN).zip(y.chunks_mut(RUN)) {
        let (mut scores, mut symbols) = ([f32::INFINITY; RUN], [table[0].im as i32; RUN]);
        for [head, point] in table.as_chunks().0 {
            let own = head.im as i32;
            for ((best, symbol), x) in scores.iter_mut().zip(&mut symbols).zip(x) {
                let score = head.re - (point.re * x.re + point.im * x.im);
                (*best, *symbol) = if score < *best { (score, own) } else { (*best, *symbol) };
            }
        }
        y.iter_mut().zip(symbols).for_each(|(y, symbol)| *y = symbol as u8);
    }
}

fn decide(table: &[Complex32], dimension: usize, sample: impl Fn(usize) -> Complex32) -> u8 {
    let mut best = (f32::INFINITY, table[0].im);
    for row in table.chunks_exact(dimension + 1) {
        let terms = row[1..].iter().enumerate().map(|(d, part)| (part * sample(d).conj()).re);
        let score = terms.fold(row[0].re, |score, term| score - term);
        best = if score < best.0 { (score, row[0].im) } else { best };
    }
    best.1 as u8
}
