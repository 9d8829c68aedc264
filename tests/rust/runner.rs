//! However a front end cuts the stream and orders its calls, the runner gives the same result.

use std::ops::Range;
use std::sync::Arc;

use clradio::{Datum, Device, Graph, Item, Message, Port, SampleType, Value};
use clradio_blocks::{builder, registry};
use clradio_runtime::runner::Destination;
use clradio_runtime::spec::Engines;
use clradio_runtime::{Block, DeviceArray, HostTag, Pipeline, Spec, Tag};
use fastrand::Rng;

use crate::common::{block, native, noise, opencl};
use crate::forms;

/// A tag that tells its own number.
struct Numbered(usize);

impl HostTag for Numbered {
    fn value(&self) -> Datum {
        Datum::Integer(self.0 as i128)
    }
}

/// A stream of a random graph.
#[derive(Clone, Copy)]
struct Stream {
    item: Item,
    /// Roughly how many items it will carry.
    items: usize,
    /// Whether a cut can change its rounding.
    rounds: bool,
}

enum Vertex {
    /// With its bytes, and the offsets of its tags.
    Input(Vec<u8>, Vec<u64>),
    /// With the streams that it reads, and a timed setter.
    Block(Box<Block>, Vec<usize>, Option<(u64, &'static str, Value)>),
}

struct Case {
    vertices: Vec<Vertex>,
    streams: Vec<Stream>,
    /// Whether input always waits until it fills a frame, as a file's does.
    is_file: bool,
}

const SAMPLES: usize = 12_000;

/// Whether rounding in a block's input can change a decision, or grow without bound.
fn is_sensitive(block: &Block) -> bool {
    let floats = |item: &Item| matches!(item.sample_type, SampleType::Real | SampleType::Complex);
    let singular = ["divide", "log", "snr", "argument", "demod", "receiver", "threshold", "mmse"];
    let spec = block.spec();
    block.shape.has_variable_rate()
        || block.shape.recursive
        || !block.outputs().iter().all(floats)
        || spec.finds_bursts
        || !spec.measurements.is_empty()
        || singular.iter().any(|word| spec.name.contains(word))
}

impl Case {
    /// The first block is of the given kind.
    fn random(first: &'static Spec, rng: &mut Rng) -> Self {
        let mut case = Self { vertices: Vec::new(), streams: Vec::new(), is_file: false };
        case.add(first, rng);
        for _ in 0..rng.usize(1..6) {
            let spec = rng.choice(registry()).unwrap();
            // Some have siblings.
            let (copies, seed) = (if rng.usize(..6) == 0 { 4 } else { 1 }, rng.u64(..));
            (0..copies).for_each(|_| case.add(spec, &mut Rng::with_seed(seed)));
        }
        case
    }

    fn add(&mut self, spec: &'static Spec, rng: &mut Rng) {
        if spec.engines() == Engines::OpenCl {
            return;
        }
        let settings = (spec.example)(rng);
        let make = |item: Option<Item>| {
            let own = settings
                .iter()
                .filter(|(name, _)| item.is_none() || !["type", "vlen"].contains(name));
            let all =
                own.fold(builder(spec.name), |all, (name, value)| all.set(name, value.clone()));
            item.into_iter().fold(all, |all, item| all.fed_with(item)).build()
        };
        let earlier = rng.choice(&self.streams).map(|stream| stream.item);
        let block = make(earlier).or_else(|_| make(None)).unwrap();
        let inputs =
            Vec::from_iter(block.inputs().iter().map(|item| self.source(*item, &block, rng)));
        let items =
            inputs.iter().map(|stream| self.streams[*stream].items).min().unwrap_or(SAMPLES / 8);
        let other = (spec.example)(rng).into_iter();
        let mut settable =
            other.filter(|(name, value)| block.retuned(vec![(name, value.clone())]).is_ok());
        let setter = settable.next().map(|(name, value)| (rng.u64(..=items as u64), name, value));
        let exact = block.shape.history == 0
            && !block.shape.recursive
            && block.rate() == (1, 1)
            && !inputs.is_empty();
        let rounds = !exact || inputs.iter().any(|stream| self.streams[*stream].rounds);
        let items = block.shape.rate.outputs(items as u64) as usize;
        self.streams.extend(block.outputs().iter().map(|&item| Stream { item, items, rounds }));
        self.vertices.push(Vertex::Block(block.into(), inputs, setter));
    }

    /// An earlier stream that suits a block's input, or else a new input of the graph.
    fn source(&mut self, item: Item, block: &Block, rng: &mut Rng) -> usize {
        let suits = |(_, stream): &(usize, &Stream)| {
            stream.item == item
                && stream.items * item.vlen <= 4 * SAMPLES
                && !(stream.rounds && is_sensitive(block))
                // Until its filter is full, a tuner bank gives little but its transform's rounding.
                && (block.kind() != "tuner_bank" || stream.items > block.shape.history)
        };
        if let Some((index, _)) =
            rng.choice(Vec::from_iter(self.streams.iter().enumerate().filter(suits)))
        {
            return index;
        }
        let items = 3 + rng.usize(SAMPLES / 2..SAMPLES) / item.vlen;
        let mut bytes = vec![0; items * item.bytes()];
        rng.fill(&mut bytes);
        if matches!(item.sample_type, SampleType::Real | SampleType::Complex) {
            // Bursts over a floor, which open and close gates.
            for (n, float) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
                let level = if n / 3000 % 3 == 1 { 1.0 } else { 0.01 };
                *float = (level * (rng.f32() - 0.5)).to_ne_bytes();
            }
        }
        let mut tags =
            Vec::from_iter((0..20).map(|_| rng.u64(..items as u64)).chain([0, items as u64 - 1]));
        tags.sort_unstable();
        self.vertices.push(Vertex::Input(bytes, tags));
        self.streams.push(Stream { item, items, rounds: false });
        self.streams.len() - 1
    }

    /// With `rng`, the stream is cut at random and the calls come in a random order.
    fn run(&self, device: &Device, mut rng: Option<&mut Rng>) -> clradio::Result<Outcome> {
        let (mut graph, mut ports, mut inputs) =
            (Graph::without_warnings(device), Vec::<Port>::new(), Vec::new());
        // For each input and source block: its vertex, and how far it has come.
        let mut open = Vec::new();
        for (index, vertex) in self.vertices.iter().enumerate() {
            match vertex {
                Vertex::Input(bytes, _) => {
                    inputs.push(graph.input(self.streams[ports.len()].item)?);
                    ports.extend(inputs.last());
                    open.push((index, 0..bytes.len()));
                }
                Vertex::Block(block, reads, setter) => {
                    let node =
                        graph.add(block, &Vec::from_iter(reads.iter().map(|it| ports[*it])))?;
                    ports.extend((0..block.outputs().len()).map(|port| node.output(port)));
                    open.extend(reads.is_empty().then_some((index, 0..SAMPLES / 8)));
                    if let Some((item, name, value)) = setter {
                        graph.control(node)?.set_at(*item, vec![(name, value.clone())])?;
                        graph.control(node)?.read_at(0, name, Some(item / 2 + 1))?;
                    }
                }
            }
        }
        let mut pipeline = Pipeline::new(graph, &inputs, &ports)?;
        pipeline.make_live();
        pipeline.subscribe_all();
        let mut outcome =
            Outcome { outputs: vec![Default::default(); ports.len()], messages: Vec::new() };
        let mut choose = |most: usize| {
            rng.as_mut()
                .map_or(most, |rng| rng.usize(..=most) >> rng.usize(..12) << rng.usize(..4))
                .min(most)
        };
        loop {
            let runner = pipeline.runner();
            let is_last = open.is_empty();
            if !is_last {
                let which = choose(usize::MAX) % open.len();
                let (vertex, rest) = &mut open[which];
                let part = rest.start..rest.start + choose(rest.len());
                rest.start = part.end;
                if let Vertex::Input(bytes, tags) = &self.vertices[*vertex] {
                    let size = runner.item((*vertex, 0)).bytes();
                    for (number, offset) in tags.iter().enumerate() {
                        if part.contains(&(*offset as usize * size)) {
                            runner.push_tag(
                                *vertex,
                                *offset,
                                Tag::Host(Arc::new(Numbered(100 * *vertex + number))),
                            );
                        }
                    }
                    runner.push(*vertex, DeviceArray::upload(device, &bytes[part])?)?;
                } else {
                    runner.generate(*vertex, part.len())?;
                }
                if Range::is_empty(rest) && choose(1) == 1 {
                    runner.close(open.remove(which).0);
                }
            }
            if is_last || choose(3) < 2 {
                runner.hold_frames(self.is_file || choose(1) == 0);
                runner.overlap_transfers(!is_last && choose(1) == 0);
                runner.submit()?;
            }
            for (output, (bytes, tags)) in outcome.outputs.iter_mut().enumerate() {
                let size = runner.output_item(output).bytes();
                let most =
                    if is_last { runner.available(output) } else { runner.ready(output)? } / size;
                let (before, items) = (bytes.len(), if is_last { most } else { choose(most) });
                bytes.resize(before + items * size, 0);
                let pulled = runner.pull(output, &mut bytes[before..])?.into_iter();
                tags.extend(pulled.map(|(item, tag)| {
                    (before / size + item, tag.own_key().map(String::from), tag.value())
                }));
                runner.set_destination(output, DESTINATIONS[choose(usize::MAX) % 4]);
                assert!(!is_last || runner.held(output) == 0, "output is held after the end");
            }
            outcome.messages.extend(pipeline.messages());
            if is_last {
                outcome.messages.sort_by_key(|(block, _)| *block);
                return Ok(outcome);
            }
        }
    }

    fn check(&self, device: &Device, rng: &mut Rng) -> Result<(), String> {
        let whole = self.run(device, None).map_err(|error| error.to_string())?;
        let cut = self.run(device, Some(rng)).map_err(|error| error.to_string())?;
        for (index, (stream, (a, b))) in
            self.streams.iter().zip(whole.outputs.iter().zip(&cut.outputs)).enumerate()
        {
            let [x, y] =
                [&a.0, &b.0].map(|bytes| Datum::Numbers(stream.item.sample_type.decode(bytes)));
            if !agree(&x, &y) {
                return Err(format!(
                    "stream {index} differs, with {} and {} bytes",
                    a.0.len(),
                    b.0.len()
                ));
            }
            // Tags from different inputs reach one item in no fixed order.
            let [x, y] = [&a.1, &b.1].map(|tags| {
                let mut tags = tags.clone();
                tags.sort_by_key(|(item, key, value)| (*item, key.clone(), value.integer()));
                tags
            });
            let differ =
                |(x, y): &(&Tagged, &Tagged)| (x.0, &x.1) != (y.0, &y.1) || !agree(&x.2, &y.2);
            if let pair @ (_, Some(_)) | pair @ (false, _) =
                (x.len() == y.len(), x.iter().zip(&y).find(differ))
            {
                return Err(format!(
                    "stream {index} has {} and {} tags: {pair:?}",
                    x.len(),
                    y.len()
                ));
            }
        }
        let (x, y) = (&whole.messages, &cut.messages);
        let differ = |((i, x), (j, y)): &(&(usize, Message), &(usize, Message))| {
            (i, x.offset, &x.key) != (j, y.offset, &y.key) || !agree(&x.value, &y.value)
        };
        match (x.len() == y.len(), x.iter().zip(y).find(differ)) {
            (true, None) => Ok(()),
            (_, pair) => Err(format!("there are {} and {} messages: {pair:?}", x.len(), y.len())),
        }
    }

    fn describe(&self) -> String {
        let line = |vertex: &Vertex| match vertex {
            Vertex::Input(bytes, _) => format!("  {} bytes\n", bytes.len()),
            Vertex::Block(block, reads, setter) => {
                let setter = setter
                    .as_ref()
                    .map(|(item, name, value)| format!("{name} = {value} at {item}"));
                format!("  {block:?} of {reads:?}, {setter:?}\n")
            }
        };
        self.vertices.iter().map(line).collect()
    }
}

const DESTINATIONS: [Destination; 4] =
    [Destination::Host, Destination::Heap, Destination::Device, Destination::Deferred];

/// A tag's offset, key and value.
type Tagged = (usize, Option<String>, Datum);

struct Outcome {
    /// The bytes and the tags of every stream.
    outputs: Vec<(Vec<u8>, Vec<Tagged>)>,
    messages: Vec<(usize, Message)>,
}

/// Whether two values are equal but for rounding. Each may be 1e-5 from the exact one.
fn agree(a: &Datum, b: &Datum) -> bool {
    match (a, b) {
        (Datum::List(a), Datum::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Datum::Pair(a), Datum::Pair(b)) => agree(&a[0], &b[0]) && agree(&a[1], &b[1]),
        (Datum::Number(_) | Datum::Numbers(_), Datum::Number(_) | Datum::Numbers(_)) => {
            let (a, b) = (a.numbers().unwrap(), b.numbers().unwrap());
            let finite = || a.iter().zip(&b).filter(|(a, b)| a.is_finite() || b.is_finite());
            let error: f64 = finite().map(|(a, b)| (a - b).norm_sqr()).sum();
            a.len() == b.len() && error <= 4e-10 * finite().map(|(a, _)| a.norm_sqr()).sum::<f64>()
        }
        _ => a == b,
    }
}

fn check_random_graphs(device: &Device, seeds: impl Iterator<Item = u64>) {
    let failure = |seed: u64| {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::random(&registry()[seed as usize % registry().len()], rng);
        let problem = case.check(device, rng).err()?;
        Some(format!("seed {seed}: {problem}\n{}", case.describe()))
    };
    let failures = Vec::from_iter(seeds.filter_map(failure));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn random_graphs_on_the_native_engine() {
    let rounds = std::env::var("CLRADIO_TEST_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    check_random_graphs(&native(), 0..rounds * registry().len() as u64);
}

#[test]
fn random_graphs_on_opencl() {
    let kinds = ["fir_filter", "power_squelch", "deinterleave"];
    let seed = |kind| registry().iter().position(|spec| spec.name == kind).unwrap() as u64;
    check_random_graphs(&opencl(), kinds.into_iter().map(seed));
}

#[test]
fn frames_that_wait_until_they_are_full_give_the_same_bits_at_any_cuts() {
    let x = noise(1, 150_000);
    let x: &[u8] = bytemuck::cast_slice(&x);
    let bank = block(
        "tuner_bank",
        [
            ("taps", forms::taps(200)),
            ("frequencies", [0.1, -0.2].into()),
            ("sample_rate", 1.into()),
            ("decimation", 8.into()),
            ("vector_output", true.into()),
        ],
    );
    let chains = [
        vec![forms::fir(100, 1)],
        vec![forms::fir(1025, 1)],
        vec![forms::fir(2000, 3), forms::fir(700, 1)],
        vec![bank],
    ];
    for (device, chain) in
        [native(), opencl()].iter().flat_map(|it| chains.iter().map(move |chain| (it, chain)))
    {
        let run = |seed: u64| {
            let mut graph = Graph::new(device);
            let input = graph.input(Item::COMPLEX).unwrap();
            let output = chain
                .iter()
                .fold(input, |port, block| graph.add(block, &[port]).unwrap().output(0));
            let mut pipeline = Pipeline::new(graph, &[input], &[output]).unwrap();
            let (runner, mut rng, mut rest) = (pipeline.runner(), Rng::with_seed(seed), x);
            runner.hold_frames(true);
            while !rest.is_empty() {
                let bytes = if seed == 0 {
                    rest.len()
                } else {
                    8 * rng.usize(..40_000 >> rng.clone().usize(..8))
                };
                let part = rest.split_off(..bytes.min(rest.len())).unwrap();
                runner.push(0, DeviceArray::upload(device, part).unwrap()).unwrap();
                rest.is_empty().then(|| runner.close(0));
                runner.submit().unwrap();
            }
            let mut y = vec![0; runner.available(0)];
            runner.pull(0, &mut y).unwrap();
            y
        };
        let whole = run(0);
        assert!(
            whole.len() > 100_000 && (1..4).all(|seed| run(seed) == whole),
            "{chain:?} on {device:?}"
        );
    }
}

#[test]
fn on_the_native_engine_a_file_gives_the_same_bits_at_any_cuts() {
    let mut differing = std::collections::BTreeSet::new();
    for (spec, seed) in registry().iter().flat_map(|spec| (0..3).map(move |seed| (spec, seed))) {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case { vertices: Vec::new(), streams: Vec::new(), is_file: true };
        case.add(spec, rng);
        if !case.vertices.is_empty() {
            let [whole, cut] =
                [None, Some(rng)].map(|rng| case.run(&native(), rng).unwrap().outputs);
            differing.extend(whole.iter().zip(&cut).any(|(a, b)| a.0 != b.0).then_some(spec.name));
        }
    }
    // docs/gnuradio.md names the exception.
    assert_eq!(Vec::from_iter(differing), ["x_engine"]);
}

#[test]
fn a_block_ends_with_its_shorter_input_while_the_other_stays_open() {
    let (device, x) = (native(), noise(1, 100));
    let mut graph = Graph::new(&device);
    let inputs = [(); 2].map(|()| graph.input(Item::COMPLEX).unwrap());
    let sum = graph.add(&block("add", []), &inputs).unwrap().output(0);
    let output = graph.add(&forms::fir(9, 8), &[sum]).unwrap().output(0);
    let mut pipeline = Pipeline::new(graph, &inputs, &[output]).unwrap();
    pipeline.make_live();
    let runner = pipeline.runner();
    for (input, items) in [(0, 17), (1, 100)] {
        let samples = DeviceArray::upload(&device, bytemuck::cast_slice(&x[..items])).unwrap();
        runner.push(input, samples).unwrap();
    }
    runner.submit().unwrap();
    // The third output may still get a tag.
    assert_eq!((runner.available(0), runner.held(0)), (16, 8));
    runner.close(0);
    runner.submit().unwrap();
    assert_eq!((runner.available(0), runner.held(0)), (24, 0));
    assert_eq!(runner.exhausted(), [true, false, true, true]);
}

#[test]
fn a_tag_that_comes_late_passes_a_valve_that_closes_after_its_item() {
    let (device, x) = (native(), noise(1, 20));
    let mut graph = Graph::new(&device);
    let input = graph.input(Item::COMPLEX).unwrap();
    let filtered = graph.add(&forms::fir(9, 8), &[input]).unwrap().output(0);
    let valve = graph.add(&block("valve", []), &[filtered]).unwrap();
    graph.control(valve).unwrap().set_at(3, vec![("open", false.into())]).unwrap();
    let mut pipeline = Pipeline::new(graph, &[input], &[valve.output(0)]).unwrap();
    pipeline.make_live();
    let runner = pipeline.runner();
    // Only the end of the stream puts it on the filter's third output.
    runner.push_tag(0, 19, Tag::Host(Arc::new(Numbered(1))));
    runner.push(0, DeviceArray::upload(&device, bytemuck::cast_slice(&x)).unwrap()).unwrap();
    runner.submit().unwrap();
    runner.close(0);
    runner.submit().unwrap();
    let tags = runner.pull(0, &mut [0; 24]).unwrap();
    assert_eq!(Vec::from_iter(tags.iter().map(|(item, _)| *item)), [2]);
}
