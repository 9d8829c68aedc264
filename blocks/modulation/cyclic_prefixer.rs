//! The cyclic prefix of OFDM.

use std::f64::consts::PI;
use std::sync::Arc;

use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};
use clradio_runtime::Tag;
use clradio_runtime::spec::{
    Declaration, Form, GrcPorts, Recipe, Settings, Spec, Stock, arg, example, params, refuse,
};
use clradio_runtime::stream::{Action, Processor, Rate, RunReport, Shape, Span};
use num_complex::{Complex32, Complex64};

use crate::SampleType::Complex;
use crate::{Datum, Error, Item, Result, Value};

const LONGEST_SYMBOL: usize = 1 << 20;

params! {
    struct Params {
        /// The samples in a prefix. Several lengths take turns.
        prefixes: Vec<f64> = reals(1, 1024),
        /// R. The first R − 1 samples of each prefix fade in by a raised cosine, while the symbol
        /// before repeats its start and fades out.
        rolloff: usize = count(0, LONGEST_SYMBOL).or(0),
        /// With a key, a tag on each packet's first symbol must count its symbols, and then counts
        /// its samples. The last symbol of a packet fades out in R − 1 further samples.
        length_tag: String = text().or("").by_name(),
        /// The samples in a symbol, which is one item.
        vlen: usize = count(1, LONGEST_SYMBOL).or(1),
    }
}

pub(crate) fn spec() -> Spec {
    let prefixes = arg::of(Form::Ints, "output_size").sets("prefixes").starts("[16]").documented(
        "A list of the prefixes' lengths, which take turns. In a Python program, a number that is \
         in no list is the length of a symbol with its prefix.",
    );
    let arguments = [
        arg::int("input_size").sets("vlen").starts("64"),
        prefixes,
        arg::int("rolloff_len").sets("rolloff").or(0),
        arg::text("len_tag_key").sets("length_tag").or(""),
    ];
    let stock = Stock::new("ofdm_cyclic_prefixer", arguments)
        .adjusted(with_one_prefix)
        .resuming()
        .grc_ports([GrcPorts::of("input_size")], [GrcPorts::scalar()]);
    Declaration::<Params> {
        name: "cyclic_prefixer",
        doc: "Turns vectors into a stream of OFDM symbols, each after a copy of its last samples.",
        stock: vec![stock],
        recipe,
        example: |rng| {
            let size = example::size(rng, 300);
            let prefixes = Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.usize(1..=size)));
            let shortest = prefixes.iter().copied().fold(size, usize::min);
            vec![
                ("rolloff", (usize::from(rng.bool()) * rng.usize(..=shortest)).into()),
                ("prefixes", prefixes.into()),
                ("vlen", size.into()),
            ]
        },
    }
    .into()
}

/// Turns the length of a whole symbol into that of its prefix.
fn with_one_prefix(_: &str, settings: &mut Settings) -> Result<()> {
    if let [(_, Value::Number(size)), (_, Value::Number(whole)), ..] = settings[..] {
        settings[1].1 = [whole - size].into();
    }
    Ok(())
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { rolloff, vlen: size, .. } = *params;
    let is_wrong = |length: &&f64| length.fract() != 0.0 || !(0.0..=size as f64).contains(*length);
    if let Some(wrong) = params.prefixes.iter().find(is_wrong) {
        return Err(refuse!(
            params.prefixes,
            "must be whole numbers from 0 to {size}, not {wrong}"
        ));
    }
    let prefixes = Vec::from_iter(params.prefixes.iter().map(|length| *length as usize));
    if prefixes.iter().all(|length| *length == 0) {
        return Err(refuse!(params.prefixes, "must not all be 0"));
    }
    if let Some(shorter) = prefixes.iter().find(|length| rolloff > 1.max(**length)) {
        return Err(refuse!(
            params.rolloff,
            "must be at most the prefix of {shorter}, not {rolloff}"
        ));
    }
    let rise = (1..rolloff).map(|n| 0.5 - 0.5 * (PI * n as f64 / rolloff as f64).cos()).collect();
    let length_tag = Some(params.length_tag.as_str()).filter(|key| !key.is_empty()).map(Arc::from);
    Ok(Arc::new(Prefixer { size, prefixes, rise, length_tag }))
}

#[derive(Clone)]
struct Prefixer {
    size: usize,
    prefixes: Vec<usize>,
    /// The weights with which a prefix fades in. Their number is the overlap of two symbols.
    rise: Vec<f64>,
    length_tag: Option<Arc<str>>,
}

impl Prefixer {
    /// The most samples of a symbol with its prefix.
    fn longest(&self) -> usize {
        self.size + self.prefixes.iter().max().unwrap_or(&0)
    }
}

impl Recipe for Prefixer {
    fn shape(&self) -> Shape {
        let tail = if self.length_tag.is_some() { self.rise.len() } else { 0 };
        let history = usize::from(!self.rise.is_empty());
        let shape = Shape::new(Item::new(Complex, self.size), Item::COMPLEX)
            .at(Rate::leading(self.longest() + tail, 1))
            .with_history(history, 0);
        // With a variable rate, each run starts at a tag, and so at a packet's first symbol.
        if self.length_tag.is_some() || self.prefixes.len() > 1 { shape.at_most(0) } else { shape }
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let ends = self.prefixes.iter().scan(0, |end, prefix| {
            *end += (self.size + prefix) as u32;
            Some(*end)
        });
        let starts = Vec::from_iter([0].into_iter().chain(ends));
        let rise = Vec::from_iter(self.rise.iter().map(|weight| *weight as f32));
        let source = Source::default().code(include_str!("cyclic_prefixer.cl"));
        let opencl = match device.kernel_if_opencl(&source)? {
            Some(kernel) => Some((kernel, [device.table(&starts)?, device.table(&rise)?])),
            None => None,
        };
        let block = self.clone();
        Ok(Action::process(Running { block, starts, opencl, turn: 0, packet: (0, 0), made: 0 }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (mut y, mut before) = (Vec::new(), &vec![Complex64::ZERO; self.size][..]);
        for (symbol, prefix) in inputs[0].chunks(self.size).zip(self.prefixes.iter().cycle()) {
            let mut whole = [&symbol[self.size - prefix..], symbol].concat();
            for ((y, earlier), rise) in whole.iter_mut().zip(before).zip(&self.rise) {
                *y = *y * rise + earlier * (1.0 - rise);
            }
            y.extend(whole);
            before = symbol;
        }
        vec![y]
    }
}

struct Running {
    block: Prefixer,
    /// The place of each symbol in one round of the prefixes, and then the round's length.
    starts: Vec<u32>,
    opencl: Option<(Kernel, [Chunk; 2])>,
    /// The number of the next symbol's prefix.
    turn: usize,
    /// The symbols of the packet that have been taken, and all that it has.
    packet: (u64, u64),
    /// The samples of the latest run.
    made: usize,
}

impl Running {
    /// The samples that the next `symbols` make, with no tail.
    fn samples(&self, symbols: u64) -> u64 {
        let (turns, end) = (self.block.prefixes.len() as u64, self.turn as u64 + symbols);
        let start = |turn: u64| u64::from(self.starts[turn as usize]);
        end / turns * start(turns) + start(end % turns) - start(self.turn as u64)
    }

    /// Counts `symbols` of the packet, and tells whether they start it and whether they end it.
    fn take(&mut self, first: u64, symbols: u64) -> Result<[bool; 2]> {
        let (Some(key), (taken, all)) = (&self.block.length_tag, self.packet) else {
            return Ok([false; 2]);
        };
        if taken + symbols > all {
            let item = first + all - taken;
            return Err(Error::invalid(format!(
                "item {item} starts a packet, but has no tag {key:?}"
            )));
        }
        self.packet.0 += symbols;
        Ok([taken == 0, taken + symbols == all])
    }

    fn on_host(&self, x: &[Complex32], mut y: &mut [Complex32], [is_first, is_last]: [bool; 2]) {
        let Prefixer { size, prefixes, rise, .. } = &self.block;
        let fade = |y: &mut [Complex32], before: Option<&[Complex32]>| {
            for (n, (y, rise)) in y.iter_mut().zip(rise).enumerate() {
                *y = *y * *rise as f32
                    + before.map_or(Complex32::ZERO, |x| x[n] * (1.0 - rise) as f32);
            }
        };
        let (history, x) = x.split_at(if rise.is_empty() { 0 } else { *size });
        let mut before = Some(history).filter(|_| !is_first);
        for (symbol, prefix) in x.chunks(*size).zip(prefixes.iter().cycle().skip(self.turn)) {
            let (whole, rest) = y.split_at_mut(prefix + size);
            whole[..*prefix].copy_from_slice(&symbol[size - prefix..]);
            whole[*prefix..].copy_from_slice(symbol);
            fade(whole, before);
            (y, before) = (rest, Some(symbol));
        }
        if is_last {
            y[..rise.len()].fill(Complex32::ZERO);
            fade(y, before);
        }
    }
}

impl Processor for Running {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let [is_first, is_last] = self.take(span.first_input, span.inputs as u64)?;
        let Prefixer { size, prefixes, rise, .. } = &self.block;
        let (longest, turns, overlap) = (self.block.longest(), prefixes.len(), rise.len());
        if let Some((kernel, tables)) = &mut self.opencl {
            let inputs = [inputs, &tables[..]].concat();
            let sizes = [
                span.inputs,
                *size,
                longest,
                self.turn,
                turns,
                overlap,
                is_first.into(),
                is_last.into(),
            ];
            kernel.launch(span.inputs * longest + overlap, &Arg::ports(&inputs, outputs, sizes))?;
        } else {
            self.on_host(inputs[0].host()?, outputs[0].host()?, [is_first, is_last]);
        }
        self.made = self.samples(span.inputs as u64) as usize + usize::from(is_last) * overlap;
        self.turn = (self.turn + span.inputs) % turns;
        Ok(())
    }

    fn read_tag(&mut self, tag: &mut Tag) -> Result<()> {
        let starts_packet = |key: &&Arc<str>| self.packet.0 == self.packet.1 && tag.has_key(key);
        let Some(key) = self.block.length_tag.as_ref().filter(starts_packet) else { return Ok(()) };
        let Datum::Integer(symbols @ 1..=0xffff_ffff) = tag.value() else {
            let value = tag.value();
            return Err(Error::invalid(format!(
                "the tag {key:?} must count symbols, unlike {value}"
            )));
        };
        let items = self.samples(symbols as u64) + self.block.rise.len() as u64;
        (*tag, self.packet) = (Tag::Length { key: key.clone(), items }, (0, symbols as u64));
        Ok(())
    }

    fn report(&mut self) -> Option<RunReport> {
        Some(RunReport { made: vec![self.made], ..RunReport::default() })
    }
}
