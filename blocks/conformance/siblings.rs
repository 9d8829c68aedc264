//! A block among its siblings, with which its launches merge.

use clradio_device::{FEWEST_CHANNELS, FEWEST_TO_MERGE};
use clradio_runtime::{Input, Output, Pipeline};
use fastrand::Rng;

use super::{Trial, Verdict, reach, within_tolerance};
use crate::{Block, Device, Graph, Item, SampleType};

/// The blocks whose launches don't merge.
const ALONE: [&str; 8] = [
    // A user's kernel has no merged form.
    "custom_kernel",
    // The host makes its noise, which each block uploads for itself.
    "channel_model",
    // These wait for the device in each run, since the host decides on what it has computed.
    "cfar",
    "burst_detector",
    "adaptive_squelch",
    "tone_decoder",
    // A bank is the merged form of many receivers already.
    "tuner_bank",
    "receiver_bank",
];

/// Checks some copies of a block, each on samples of its own, and returns the largest error. There is
/// none for a source, or where nothing is launched. Nothing else may use the device meanwhile, since
/// its launches are counted.
pub fn check_siblings(block: &Block, device: &Device) -> Verdict<Option<f64>> {
    if block.inputs().is_empty() || device.is_native() {
        return Ok(None);
    }
    let name = device.name();
    let blame = |problem| format!("{block:?} among siblings on {name}: {problem}").into();
    all_are_right(block, &device.with_loops_from(FEWEST_CHANNELS)).map(Some).map_err(blame)
}

fn all_are_right(block: &Block, device: &Device) -> Verdict<f64> {
    let items =
        2 + reach(block) + (6000 / block.inputs()[0].vlen).min(block.shape.items_within(1 << 17));
    let siblings = if block.shape.recursive { FEWEST_CHANNELS } else { FEWEST_TO_MERGE };
    let trial = |seed| Trial::new(block, device, Rng::with_seed(seed), items);
    let trials = (0..siblings as u64).map(trial).collect::<Verdict<Vec<_>>>()?;
    let (mut worst, mut launches) = (0.0_f64, Vec::new());
    for copies in 1..=2 {
        let trials = Vec::from_iter(trials.iter().cycle().take(copies * siblings));
        let before = whole_launches(device);
        let outputs = run(&trials)?;
        launches.push(whole_launches(device) - before);
        let expected = trials.iter().flat_map(|trial| trial.expected.iter().zip(block.outputs()));
        for ((bytes, _), (expected, item)) in outputs.iter().zip(expected) {
            let got = item.sample_type.decode(bytes);
            if got.len() != expected.len() {
                return Err(format!("it gave {} samples, not {}", got.len(), expected.len()).into());
            }
            worst = worst.max(within_tolerance(got.iter().zip(expected))?);
        }
    }
    // A block that launches by itself would add a launch for each further sibling.
    if launches[1] >= launches[0] + siblings as u64 && !ALONE.contains(&block.kind()) {
        let [few, many] = [launches[0], launches[1]];
        return Err(format!("{siblings} took {few} launches, and twice as many took {many}").into());
    }
    Ok(worst)
}

/// The slices of a long launch count once, since their number follows the device's measured speed.
fn whole_launches(device: &Device) -> u64 {
    let statistics = device.statistics();
    statistics.launches - statistics.further_slices
}

/// Checks that a feedback loop among siblings on the native engine, each with samples of its own,
/// gives the bits and the tags that it does alone.
pub fn check_lanes(block: &Block, native: &Device) -> Verdict<()> {
    // They fill the lanes of one vector, and some of another.
    let trial = |seed| Trial::new(block, native, Rng::with_seed(seed), 900 + reach(block));
    let trials = (0..11).map(trial).collect::<Verdict<Vec<_>>>()?;
    let alone = trials.iter().map(|trial| run(&[trial])).collect::<Verdict<Vec<_>>>()?;
    if run(&Vec::from_iter(&trials))? != alone.concat() {
        return Err(format!("{block:?} gives something else among siblings").into());
    }
    Ok(())
}

/// An output's bytes, and the offset and key of each tag.
type Made = (Vec<u8>, Vec<(usize, Option<String>)>);

/// Runs a copy of the block for each trial, and returns all their outputs.
fn run(trials: &[&Trial<'_>]) -> Verdict<Vec<Made>> {
    let Trial { block, device, items, .. } = *trials[0];
    // All samples come through one input, so that all siblings have theirs at once.
    let (mut graph, mut inputs, mut splits) = (Graph::new(device), Vec::new(), Vec::new());
    for item in block.inputs() {
        let all = Item::new(SampleType::Byte, trials.len() * item.bytes());
        let split = crate::builder("vector_to_streams").set("outputs", trials.len());
        let split = split.set("output_vlen", item.bytes()).fed_with(all).build()?;
        inputs.push(graph.input(all)?);
        splits.push(graph.add(&split, &inputs[inputs.len() - 1..])?);
    }
    let mut outputs = Vec::new();
    for sibling in 0..trials.len() {
        let node =
            graph.add(block, &Vec::from_iter(splits.iter().map(|all| all.output(sibling))))?;
        outputs.extend((0..block.outputs().len()).map(|port| node.output(port)));
    }
    let mut pipeline = Pipeline::new(graph, &inputs, &outputs)?;
    let mut results = vec![Made::default(); outputs.len()];
    for stretch in [0..items / 3, items / 3..items] {
        let rows = |(port, item): (usize, &Item)| -> Vec<u8> {
            let size = item.bytes();
            let row =
                |n: usize| trials.iter().flat_map(move |it| &it.inputs[port][n * size..][..size]);
            stretch.clone().flat_map(row).copied().collect()
        };
        let x = Vec::from_iter(block.inputs().iter().enumerate().map(rows));
        let sizes = pipeline.plan(&Vec::from_iter(x.iter().map(Vec::len)), 0)?;
        let mut y = Vec::from_iter(sizes.into_iter().map(|bytes| vec![0; bytes]));
        let inputs = x.iter().map(|x| Input::Host(x, None)).collect();
        let outputs = y.iter_mut().map(|y| Output::Host(y, None)).collect();
        let filled = pipeline.run(inputs, 0, outputs, &mut || true)?;
        for (((bytes, tags), y), filled) in results.iter_mut().zip(y).zip(filled) {
            tags.extend(filled.tags.iter().map(|(at, tag)| (*at, tag.own_key().map(String::from))));
            bytes.extend(&y[..filled.bytes]);
        }
    }
    Ok(results)
}
