//! Grouping items into vectors, and back. No sample is moved.

use std::sync::Arc;

use num_complex::Complex64;

use crate::item::MAX_ITEM_BYTES;
use crate::spec::{Engines, Param, Params, Recipe, Sockets, Spec, Stock, arg, example};
use crate::stream::{Action, Rate, Shape};
use crate::{Device, Item, Result, SampleType};

pub(crate) fn stream_to_vector() -> Spec {
    Spec {
        name: "stream_to_vector",
        doc: "Groups every `length` items into one.",
        params: params(Param::vlen()),
        stock: vec![stock("stream_to_vector", "vlen").drawn([small()], [large()])],
        engines: Engines::Both,
        recipe: |params| {
            let (part, whole, length) = items(params, "vlen")?;
            Ok(Arc::new(Regroup(Shape::new(part, whole).at(Rate::trailing(1, length)))))
        },
        example: |rng| {
            vec![
                ("type", example::pick(rng, SampleType::NAMES).into()),
                example::vlen(rng),
                ("length", example::size(rng, 300).into()),
            ]
        },
    }
}

pub(crate) fn vector_to_stream() -> Spec {
    Spec {
        name: "vector_to_stream",
        doc: "Splits every item into `length`.",
        params: params(
            Param::count("output_vlen", 1, MAX_ITEM_BYTES, "The samples in an output item.").or(1),
        ),
        stock: vec![stock("vector_to_stream", "output_vlen").drawn([large()], [small()])],
        engines: Engines::Both,
        recipe: |params| {
            let (part, whole, length) = items(params, "output_vlen")?;
            Ok(Arc::new(Regroup(Shape::new(whole, part).at(Rate::trailing(length, 1)))))
        },
        example: |rng| {
            let kind = example::pick(rng, SampleType::NAMES);
            vec![
                ("type", kind.into()),
                ("output_vlen", rng.usize(1..4).into()),
                ("length", example::size(rng, 300).into()),
            ]
        },
    }
}

fn params(part: Param) -> Vec<Param> {
    vec![
        Param::count("length", 1, MAX_ITEM_BYTES, "The small items in a large one."),
        Param::any_type(),
        part,
    ]
}

fn stock(name: &str, part: &'static str) -> Stock {
    Stock::of_bytes(name, part, arg::int("nitems_per_block").starts("1024").sets("length"))
}

fn small() -> Sockets {
    Sockets::of("vlen")
}

fn large() -> Sockets {
    Sockets::of("vlen * nitems_per_block")
}

/// The small item, the large one, and their ratio.
fn items(params: &Params, part: &str) -> Result<(Item, Item, usize)> {
    let (part, length) =
        (Item::new(params.sample_type(), params.count(part)), params.count("length"));
    let most = MAX_ITEM_BYTES / part.bytes();
    if length > most {
        return Err(
            params.refuse("length", &format!("must be at most {most} for {part}, not {length}"))
        );
    }
    Ok((part, Item::new(part.sample_type, part.vlen * length), length))
}

struct Regroup(Shape);

impl Recipe for Regroup {
    fn shape(&self) -> Shape {
        self.0.clone()
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(Action::Relabel)
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        vec![inputs[0].chunks_exact(self.0.outputs[0].vlen).flatten().copied().collect()]
    }
}
