//! The polyphase synthesizer: an inverse transform across the channels, and then a bank of filters.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads;
use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};
use clradio_runtime::composite::Composite;
use clradio_runtime::spec::{
    Declaration, Effect, Form, MAX_PORTS, Method, Recipe, Spec, Stock, arg, example, params, refuse,
};
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex64;

use super::convolution::MAX_TAPS;
use super::pfb;
use crate::SampleType::Complex;
use crate::reshape::pick;
use crate::{Item, Result, Value};

params! {
    struct Params {
        /// M, the outputs for each input.
        channels: usize = count(1, MAX_PORTS),
        /// The low pass, at the output's rate.
        taps: Vec<f64> = reals(1, MAX_TAPS).settable(),
        /// Whether there are 2M channels, each sampled at twice their spacing.
        twofold: bool = flag().or(false),
        /// The channel for each input. An input past the map's end has the channel of its own number.
        channel_map: Vec<f64> = reals(0, 2 * MAX_PORTS).or_none().settable(),
        /// The number of inputs.
        inputs: usize = count(1, MAX_PORTS).or(1),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "synthesizer",
        doc: "Interpolates each input by M, moves it up to its channel, and adds them all. The \
              channels are numbered as in `channelizer`. Of two inputs for one channel, the \
              later counts.",
        stock: vec![stock()],
        recipe,
        example: |rng| {
            let (channels, twofold) = (example::pick(rng, &[1, 4, 6, 17]), rng.bool());
            let (inputs, length) = (rng.usize(1..=channels), rng.usize(1..6 * channels));
            let map: Vec<_> =
                (0..example::pick(rng, &[0, inputs])).map(|_| rng.usize(..channels)).collect();
            vec![
                ("channels", channels.into()),
                ("taps", example::noise(rng, "real", length).into()),
                ("twofold", twofold.into()),
                ("channel_map", map.into()),
                ("inputs", inputs.into()),
            ]
        },
    }
    .effect(Effect::Unknown)
}

fn stock() -> Stock {
    let arguments = [
        arg::int("numchans").sets("channels").starts("4"),
        arg::reals("taps"),
        arg::flag("twox").sets("twofold").or(false),
        arg::of(Form::Ints, "channel_map").or_empty().ours(),
    ];
    let map =
        Method::reading("channel_map", "Return the channel for each input.", Form::Ints, |block| {
            let (given, count) = (
                block.numbers("channel_map")?,
                block.real("channels")? * (1.0 + block.real("twofold")?),
            );
            Ok(if given.is_empty() {
                Value::from(Vec::from_iter(0..count as usize))
            } else {
                given.into()
            })
        });
    let doc = "Choose the channel for each input. An empty map changes nothing.";
    let given = arg::of(Form::Ints, "map").sets("channel_map");
    let set_map = Method::adjusting("set_channel_map", doc, [given], |_, mut settings| {
        settings.retain(|(_, map)| *map != Value::List(Vec::new()));
        Ok(settings)
    });
    let methods = [map, set_map, pfb::bank("taps", "taps", "channels"), pfb::printer()];
    Stock::new("pfb_synthesizer_ccf", arguments)
        .accessors(&["taps"])
        .methods(methods)
        .inputs(1, MAX_PORTS)
        .resuming()
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (channels, inputs, map) = (params.channels, params.inputs, &params.channel_map);
    let bins = channels * (1 + usize::from(params.twofold));
    if map.iter().any(|channel| channel.fract() != 0.0 || !(0.0..bins as f64).contains(channel)) {
        return Err(refuse!(params.channel_map, "must hold whole numbers from 0 to {}", bins - 1));
    }
    let most = bins.max(map.len());
    if inputs > most {
        return Err(refuse!(params.inputs, "must be at most {most}, one for each channel"));
    }
    let (mut places, mut used) = (vec![0; bins], vec![0.0; bins]);
    for input in 0..inputs {
        let channel = map.get(input).map_or(input, |channel| *channel as usize);
        (places[channel], used[channel]) = (input, 1.0);
    }
    let mut taps: Vec<_> = params.taps.iter().map(|tap| *tap as f32).collect();
    taps.resize(taps.len().next_multiple_of(channels), 0.0);
    let bank = Bank { channels, bins, taps };
    let mut block =
        Composite::new(vec![Item::COMPLEX; inputs], bank.shape().rate, bank.depth() - 1);
    let wires: Vec<_> = (0..inputs).map(|port| block.input(port)).collect();
    let mut wire =
        block.block(crate::builder("streams_to_vector").set("inputs", inputs), &wires)?;
    wire = block.part(pick::samples(Item::new(Complex, inputs), places), &[wire]);
    block.tune(wire);
    wire = block.block(
        crate::builder("fft").set("size", bins).set("forward", false).set("window", used),
        &[wire],
    )?;
    block.tune(wire);
    wire = block.part(Arc::new(bank), &[wire]);
    block.tune(wire);
    block.done(vec![wire])
}

#[derive(Clone)]
struct Bank {
    channels: usize,
    bins: usize,
    /// Whole rows of `channels`.
    taps: Vec<f32>,
}

impl Bank {
    fn depth(&self) -> usize {
        self.taps.len() / self.channels
    }

    /// The bin of an item's first output. The mixers start where the stock block's do.
    fn first_bin(&self, item: u64) -> usize {
        (item + 1) as usize % 2 * self.channels % self.bins
    }
}

impl Recipe for Bank {
    fn shape(&self) -> Shape {
        let shape = Shape::new(Item::new(Complex, self.bins), Item::COMPLEX)
            .at(Rate::leading(self.channels, 1));
        shape
            .with_tunable_history(self.depth() - 1)
            .with_filter_delay(self.taps.len(), self.channels)
            .with_work(2.0 * self.depth() as f64)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let source = Source::default()
            .define("CHANNELS", format!("{}u", self.channels))
            .define("BINS", format!("{}u", self.bins));
        let plan = |limits: clradio_device::Limits| {
            let team = limits.team(2 * self.depth());
            let source = source.clone().define("TEAM", team).code(include_str!("synthesizer.cl"));
            Ok((device.kernel(&source, limits.group)?, team))
        };
        let kernel = (!device.is_native()).then(|| device.fit(plan)).transpose()?;
        // The native engine takes a weight for each float.
        let weights = self
            .taps
            .iter()
            .flat_map(|tap| std::iter::repeat_n(*tap, 1 + usize::from(kernel.is_none())));
        Ok(Action::process(Running {
            taps: device.table(&Vec::from_iter(weights))?,
            bank: self.clone(),
            kernel,
        }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let vectors: Vec<_> = inputs[0].chunks(self.bins).collect();
        let output = |n: usize| {
            let terms =
                vectors[..=n / self.channels].iter().rev().zip(self.taps.chunks(self.channels));
            terms
                .map(|(x, taps)| {
                    x[(n + self.channels) % self.bins] * f64::from(taps[n % self.channels])
                })
                .sum()
        };
        vec![(0..vectors.len() * self.channels).map(output).collect()]
    }
}

struct Running {
    bank: Bank,
    taps: Chunk,
    /// With the work items for each output.
    kernel: Option<(Kernel, usize)>,
}

impl Processor for Running {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (bank, depth) = (&self.bank, self.bank.depth());
        if let Some((kernel, team)) = &mut self.kernel {
            let (inputs, sizes) = (
                [inputs[0].clone(), self.taps.clone()],
                [span.outputs, depth, bank.first_bin(span.first_input)],
            );
            return kernel.launch_teams(
                span.outputs,
                *team,
                2 * depth,
                &Arg::ports(&inputs, outputs, sizes),
            );
        }
        let (x, taps, width) = (inputs[0].host::<[f32; 2]>()?, self.taps.host()?, bank.channels);
        threads::split(outputs[0].host::<[f32; 2]>()?, width, 2 * depth, |start, y| {
            for (y, item) in y.chunks_mut(width).zip(start / width..) {
                let oldest = item * bank.bins + bank.first_bin(span.first_input + item as u64);
                vectorized!(simd => weigh(simd, cast_slice(&x[oldest..]), 2 * bank.bins, taps, cast_slice_mut(y)));
            }
        });
        Ok(())
    }
}

/// Sums the rows of `x`, which are `pitch` apart, times those of `taps` from the last to the first.
#[simd]
fn weigh<S: Simd>(_: S, x: &[f32], pitch: usize, taps: &[f32], y: &mut [f32]) {
    y.fill(0.0);
    for (x, taps) in x.chunks(pitch).zip(taps.rchunks(y.len())) {
        y.iter_mut().zip(x).zip(taps).for_each(|((y, x), tap)| *y += x * tap);
    }
}
