//! Gives the blocks of a graph from Python their types.

use clradio::{Item, SampleType};
use clradio_runtime::Block;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::raise;
use crate::value::builder;

/// A node, counted with the graph's inputs first, and one of its outputs.
pub(crate) type Wire = (usize, usize);
/// A block's kind, parameters and inputs.
pub(crate) type Node<'py> = (String, Bound<'py, PyDict>, Vec<Wire>);

/// Blocks with their inputs, each of which may first be grouped into vectors by another block.
pub(crate) type Plan = Vec<(Block, Vec<(Wire, Option<Block>)>)>;

/// Builds the blocks, and gives the inputs' item types. A flat array has no vector length, so each input takes the item type of its
/// first reader.
pub(crate) fn plan(
    inputs: Vec<(String, usize)>,
    nodes: Vec<Node<'_>>,
) -> PyResult<(Vec<Item>, Plan)> {
    let item = |(kind, vlen): (String, usize)| {
        Item::new(SampleType::named(&kind).unwrap_or(SampleType::Byte), vlen)
    };
    let mut items = Vec::from_iter(inputs.into_iter().map(item));
    let (mut plan, mut fixed): (Plan, _) = (Vec::new(), vec![false; items.len()]);
    for (kind, params, wires) in nodes {
        let item =
            |items: &[Item], plan: &Plan, (node, port): Wire| match node.checked_sub(items.len()) {
                None => Ok(items[node]),
                Some(node) => plan[node].0.outputs().get(port).copied().ok_or_else(|| {
                    PyValueError::new_err(format!("{} has no output {port}", plan[node].0.kind()))
                }),
            };
        let fed =
            wires.iter().map(|wire| item(&items, &plan, *wire)).collect::<PyResult<Vec<_>>>()?;
        let builder = builder(&kind, &params)?;
        let build = |fed: Vec<Item>| builder.clone().fed_with_all(fed).build();
        let made = build(fed.clone()).map_err(|error| {
            let is_whole = |item: &Item| item.sample_type == SampleType::S32;
            let as_real =
                |it: &Item| if is_whole(it) { Item::new(SampleType::Real, it.vlen) } else { *it };
            let is_from_block =
                fed.iter().zip(&wires).any(|(it, wire)| is_whole(it) && wire.0 >= items.len());
            let hint = "The block before it gives integers: write 1.0 for 1, or use astype";
            match is_from_block && build(fed.iter().map(as_real).collect()).is_ok() {
                true => PyValueError::new_err(format!("{error}. {hint}")),
                false => raise(error),
            }
        });
        let (block, mut inputs) = (made?, Vec::new());
        for (index, wire) in wires.into_iter().enumerate() {
            let (given, wanted) = (item(&items, &plan, wire)?, block.inputs().get(index).copied());
            let mut grouping = None;
            match wanted {
                Some(wanted) if fixed.get(wire.0) == Some(&false) => {
                    (items[wire.0], fixed[wire.0]) = (wanted, true)
                }
                Some(wanted)
                    if given.vlen == 1
                        && wanted.vlen > 1
                        && given.sample_type == wanted.sample_type =>
                {
                    grouping = clradio_blocks::builder("stream_to_vector")
                        .fed_with(given)
                        .set("length", wanted.vlen)
                        .build()
                        .ok();
                }
                _ => {}
            }
            inputs.push((wire, grouping));
        }
        plan.push((block, inputs));
    }
    Ok((items, plan))
}
