//! Moves the regions whose device is `auto` to the faster engine.

use std::collections::HashMap;

use clradio_device::{Choice, Device};
use clradio_runtime::runner::Wire;
use clradio_runtime::stream::Node;
use clradio_runtime::{Calls, Outline};

use super::assembly::batch_bytes;
use super::grouping::Started;
use super::{Member, Wiring};

/// The items in a standalone block's call, with GNU Radio's default rings.
const STANDALONE_CALL: usize = 4096;

/// The seconds in which a ring is filled and emptied once, most of them to wake the two threads.
const REFILL: f64 = 12e-6;

/// A region's outline, with the [groups](super::Ring::group) of the rings at its edges.
#[derive(Default)]
struct Plan {
    outline: Outline,
    entries: Vec<usize>,
    /// Each with its items for one item of the entries.
    exits: Vec<(usize, f64)>,
}

impl Plan {
    /// `blocks` is in topological order.
    fn of<'a>(blocks: impl Iterator<Item = (&'a Member, &'a Wiring)>) -> Self {
        let outline = Outline::with_batches(batch_bytes);
        let (mut plan, mut written) = (Self { outline, ..Self::default() }, Vec::new());
        // For each ring, its stream and its readers inside the region.
        let mut rings = HashMap::<usize, (Wire, usize)>::new();
        for (member, wiring) in blocks {
            let (block, mut inputs) = (member.control.block(), Vec::new());
            for (ring, item) in wiring.inputs.iter().zip(block.inputs()) {
                let (wire, readers) = rings.entry(ring.id).or_insert_with(|| {
                    plan.entries.push(ring.group);
                    ((plan.outline.add_input(*item), 0), 0)
                });
                *readers += 1;
                inputs.push(*wire);
            }
            let vertex = plan.outline.add_block(block, inputs);
            rings.extend(
                wiring.outputs.iter().zip(0..).map(|(ring, port)| (ring.id, ((vertex, port), 0))),
            );
            written.extend(&wiring.outputs);
        }
        for ring in written.into_iter().filter(|ring| rings[&ring.id].1 < ring.readers) {
            let share = plan.outline.add_output(rings[&ring.id].0);
            plan.exits.push((ring.group, share));
            let handover = REFILL * share / ring.capacity.max(1) as f64;
            plan.outline.handover = plan.outline.handover.max(handover);
        }
        plan
    }
}

/// Places each region, which comes with the device that its blocks asked for. Returns the reason for
/// each choice that `auto` has made.
pub(super) fn place(regions: &mut [(Vec<Started>, Device)]) -> Vec<Option<String>> {
    let plan = |(blocks, _): &(Vec<Started>, _)| {
        Plan::of(blocks.iter().map(|it| (&*it.member, &it.wiring)))
    };
    let plans = Vec::from_iter(regions.iter().map(plan));
    let place = |(index, (blocks, home)): (usize, &mut (Vec<Started>, Device))| {
        let is_free = !home.is_native() && blocks.iter().all(|it| it.member.control.is_movable());
        // A block that has run stays on its device, which holds its state.
        let running = blocks.iter().find(|block| block.node.clock.inputs > 0);
        let choice = match running.filter(|_| is_free) {
            Some(block) => {
                let reason = "a block has already run there".into();
                Some(Choice { device: block.node.home().clone(), reason })
            }
            None if is_free => plans[index].outline.choose(home, calls(&plans, index, home)).ok(),
            None => None,
        };
        let device = choice.as_ref().map_or(&*home, |choice| &choice.device);
        for Started { member, node, wiring, .. } in blocks {
            move_to(device, member, node, wiring);
        }
        choice.map(|choice| choice.reason)
    };
    regions.iter_mut().enumerate().map(place).collect()
}

/// Places a block that is in no region.
pub(super) fn place_alone(member: &Member, node: &mut Node, wiring: &Wiring) {
    let home = member.control.requested_device();
    if !home.is_native() && member.control.is_movable() {
        let mut outline = Outline::default();
        let block = member.control.block();
        let inputs = block.inputs().iter().map(|item| (outline.add_input(*item), 0)).collect();
        let items = STANDALONE_CALL.div_ceil(block.inputs().first().map_or(1, |item| item.vlen));
        let vertex = outline.add_block(block, inputs);
        (0..node.shape.outputs.len()).for_each(|port| _ = outline.add_output((vertex, port)));
        if let Ok(choice) = outline.choose(home, Calls::Of(items)) {
            move_to(&choice.device, member, node, wiring);
        }
    }
}

/// A region behind another region's decimation, with stock blocks between them, gets only a part
/// of a batch at a time.
fn calls(plans: &[Plan], own: usize, gpu: &Device) -> Calls {
    let others = plans.iter().enumerate().filter(|(index, _)| *index != own);
    let feeding = others.flat_map(|(_, plan)| {
        let exits = plan.exits.iter().filter(|(group, _)| plans[own].entries.contains(group));
        exits.map(|(_, share)| (share * plan.outline.most_items(gpu) as f64).ceil() as usize)
    });
    let items = feeding.max().filter(|items| 4 * items < plans[own].outline.most_items(gpu));
    items.map_or(Calls::Stream, Calls::Of)
}

fn move_to(device: &Device, member: &Member, node: &mut Node, wiring: &Wiring) {
    if member.control.is_movable()
        && node.clock.inputs == 0
        && !node.home().is_like(device)
        && let Err(error) = member.move_to(device, node, wiring)
    {
        log::warn!("{} stays on {}: {error}", wiring.name, node.home().name());
    }
}
