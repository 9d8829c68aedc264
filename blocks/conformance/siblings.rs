//! A block among its like, with which its launches merge.

use fastrand::Rng;

use super::{Trial, Verdict, decode, reach, within_tolerance};
use crate::device::FEWEST_TO_MERGE;
use crate::stream::FEWEST_CHANNELS;
use crate::{Block, Device, Graph, Item, SampleType};

/// Checks some copies of a block, each on samples of its own, and returns the largest error. There is
/// none for a source, or where nothing is launched.
pub fn check_siblings(block: &Block, device: &Device) -> Verdict<Option<f64>> {
    if block.inputs().is_empty() || device.is_native() {
        return Ok(None);
    }
    let name = device.name();
    let blame = |problem| format!("{block:?} among siblings on {name}: {problem}").into();
    all_are_right(block, device).map(Some).map_err(blame)
}

fn all_are_right(block: &Block, device: &Device) -> Verdict<f64> {
    let items =
        2 + reach(block) + (6000 / block.inputs()[0].vlen).min(block.shape.items_within(1 << 18));
    let siblings = if block.shape.recursive { FEWEST_CHANNELS } else { FEWEST_TO_MERGE };
    let trial = |seed| Trial::new(block, device, Rng::with_seed(seed), items);
    let trials = (0..siblings as u64).map(trial).collect::<Verdict<Vec<_>>>()?;
    // All come through one input, so that all have their samples at once.
    let (mut graph, mut parts) = (Graph::new(device), Vec::new());
    for item in block.inputs() {
        let all = Item::new(SampleType::Byte, siblings * item.bytes());
        let input = graph.input(all)?;
        let split = Block::builder("vector_to_streams").set("outputs", siblings);
        let split = split.set("output_vlen", item.bytes()).fed_with(all).build()?;
        parts.push((input, graph.add(&split, &[input])?));
    }
    let mut outputs = Vec::new();
    for sibling in 0..trials.len() {
        let node =
            graph.add(block, &Vec::from_iter(parts.iter().map(|(_, all)| all.output(sibling))))?;
        for port in 0..block.outputs().len() {
            outputs.push(graph.output(node.output(port))?);
        }
    }
    for stretch in [0..items / 3, items / 3..items] {
        for (port, ((input, _), item)) in parts.iter().zip(block.inputs()).enumerate() {
            let size = item.bytes();
            let row = |n: usize| {
                trials.iter().flat_map(move |trial| &trial.inputs[port][n * size..][..size])
            };
            graph.write(*input, &Vec::from_iter(stretch.clone().flat_map(row).copied()))?;
        }
    }
    let mut worst = 0.0_f64;
    let expected = trials.iter().flat_map(|trial| trial.expected.iter().zip(block.outputs()));
    for (output, (expected, item)) in outputs.into_iter().zip(expected) {
        let mut bytes = Vec::<u8>::new();
        graph.read(output, &mut bytes)?;
        let got = decode(&bytes, item.sample_type);
        if got.len() != expected.len() {
            return Err(format!("it gave {} samples, not {}", got.len(), expected.len()).into());
        }
        worst = worst.max(within_tolerance(got.iter().zip(expected))?);
    }
    Ok(worst)
}
