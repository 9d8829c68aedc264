//! Between a stream of vectors and a stream for each of their places.

use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;

use crate::device::{Chunk, Device, Target};
use crate::item::MAX_ITEM_BYTES;
use crate::spec::{
    Engines, MAX_PORTS, Param, Recipe, Settings, Sockets, Spec, Stock, arg, example,
};
use crate::stream::{Action, Gather, Processor, Shape, Span};
use crate::{Item, Result, SampleType};

pub(crate) fn vector_to_streams() -> Spec {
    let streams = arg::int("nstreams").starts("2").sets("outputs");
    Spec {
        name: "vector_to_streams",
        doc: "Gives each part of a vector to an output of its own.",
        params: vec![
            Param::count("outputs", 1, MAX_PORTS, "The number of outputs."),
            Param::any_type(),
            Param::count("output_vlen", 1, MAX_ITEM_BYTES, "The samples in an output item.").or(1),
        ],
        stock: vec![
            Stock::of_bytes("vector_to_streams", "output_vlen", streams)
                .drawn([whole()], [parts()]),
        ],
        engines: Engines::Both,
        recipe: |params| {
            let part = Item::new(params.sample_type(), params.count("output_vlen"));
            Ok(Arc::new(Split { part, streams: params.count("outputs") }))
        },
        example: |rng| example(rng, "outputs", "output_vlen"),
    }
}

pub(crate) fn streams_to_vector() -> Spec {
    Spec {
        name: "streams_to_vector",
        doc: "Joins an item of each input into one vector.",
        params: vec![
            Param::count("inputs", 1, MAX_PORTS, "The number of inputs."),
            Param::any_type(),
            Param::vlen(),
        ],
        stock: vec![
            Stock::of_bytes(
                "streams_to_vector",
                "vlen",
                arg::int("nstreams").starts("2").sets("inputs"),
            )
            .drawn([parts()], [whole()]),
        ],
        engines: Engines::Both,
        recipe: |params| {
            Ok(Arc::new(Merge { part: params.item(), streams: params.count("inputs") }))
        },
        example: |rng| example(rng, "inputs", "vlen"),
    }
}

fn parts() -> Sockets {
    Sockets::of("vlen").times("nstreams")
}

fn whole() -> Sockets {
    Sockets::of("vlen * nstreams")
}

fn example(rng: &mut Rng, ports: &'static str, vlen: &'static str) -> Settings {
    vec![
        (ports, example::size(rng, 20).into()),
        ("type", example::pick(rng, SampleType::NAMES).into()),
        (vlen, example::size(rng, 9).into()),
    ]
}

fn vector(part: Item, streams: usize) -> Item {
    Item::new(part.sample_type, part.vlen * streams)
}

struct Split {
    part: Item,
    streams: usize,
}

impl Recipe for Split {
    fn shape(&self) -> Shape {
        Shape::of(vec![vector(self.part, self.streams)], vec![self.part; self.streams])
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let (run, places) = (self.part.bytes(), Vec::from_iter(0..self.streams));
        Ok(Action::Split(Gather::new(device, run, run * self.streams, &places)?))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let parts = |first| inputs[0].chunks(self.part.vlen).skip(first).step_by(self.streams);
        (0..self.streams).map(|first| parts(first).flatten().copied().collect()).collect()
    }
}

struct Merge {
    part: Item,
    streams: usize,
}

impl Recipe for Merge {
    fn shape(&self) -> Shape {
        Shape::of(vec![self.part; self.streams], vec![vector(self.part, self.streams)])
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(Action::process(Merger(Gather::new(
            device,
            self.part.bytes(),
            self.part.bytes(),
            &[0],
        )?)))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let across = |start| inputs.iter().flat_map(move |input| &input[start..][..self.part.vlen]);
        vec![(0..inputs[0].len()).step_by(self.part.vlen).flat_map(across).copied().collect()]
    }
}

struct Merger(Gather);

impl Processor for Merger {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        inputs.iter().enumerate().try_for_each(|(place, x)| {
            self.0.interleave(x, &mut outputs[0], span.inputs, (place, inputs.len()))
        })
    }
}
