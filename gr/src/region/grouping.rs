//! Groups the started blocks into regions, by the rings that they share.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use clradio_device::{Device, FEWEST_TO_MERGE};
use clradio_runtime::spec::Engines;
use clradio_runtime::stream::Node;
use parking_lot::Mutex;

use super::assembly::Region;
use super::worker::Worker;
use super::{Member, Ring, Rings, Wiring, placement};

/// A block that has started, and has no region yet.
pub(super) struct Started {
    pub member: Arc<Member>,
    pub node: Node,
    pub rings: Arc<dyn Rings>,
    pub wiring: Wiring,
}

static STARTED: Mutex<Vec<Started>> = Mutex::new(Vec::new());

pub(super) fn enter(block: Started) {
    STARTED.lock().push(block);
}

/// Takes back a block that stops before its region was formed.
pub(super) fn leave(member: &Arc<Member>) {
    for block in STARTED.lock().extract_if(.., |other| Arc::ptr_eq(&other.member, member)) {
        member.state.lock().node = Some(block.node);
    }
}

/// Forms the regions of all blocks that are connected with this one.
pub(super) fn form_around(member: &Arc<Member>) {
    let mut blocks = STARTED.lock();
    let Some(own) = blocks.iter().find(|other| Arc::ptr_eq(&other.member, member)) else {
        return;
    };
    let mut sets = joined_by(blocks.iter().map(|block| &block.wiring));
    let mut set_of = |wiring: &Wiring| rings(wiring).next().map(|ring| sets.find(ring.group));
    let wanted = set_of(&own.wiring);
    let connected = blocks.extract_if(.., |other| set_of(&other.wiring) == wanted).collect();
    regions(connected).into_iter().for_each(Worker::begin);
}

/// Splits connected blocks into regions.
pub(super) fn regions(blocks: Vec<Started>) -> Vec<Region> {
    let wirings: Vec<_> = blocks.iter().map(|block| block.wiring.clone()).collect();
    let (mut homes, mut sets) = (HashMap::<usize, Device>::new(), Sets::default());
    // For each ring, one block per device that reads or writes it.
    let mut users = HashMap::<usize, Vec<(Device, usize)>>::new();
    let (order, mut asked) = (in_order(&wirings), vec![None; blocks.len()]);
    for &index in &order {
        let Started { member, wiring, .. } = &blocks[index];
        // A feedback loop, such as a PLL, joins the region that feeds it, whatever its own device.
        let fed_on = wiring.inputs.iter().find_map(|ring| homes.get(&ring.id));
        let is_loop = member.spec.engines() == Engines::Loop;
        let home = fed_on.filter(|_| is_loop).unwrap_or(member.control.requested_device()).clone();
        asked[index] = Some(home.clone());
        homes.extend(wiring.outputs.iter().map(|ring| (ring.id, home.clone())));
        for ring in rings(wiring) {
            let known = users.entry(ring.id).or_default();
            match known.iter().find(|(device, _)| device.shares_memory_with(&home)) {
                Some((_, other)) => sets.join(*other, index),
                None => known.push((home.clone(), index)),
            }
        }
    }
    let roots: Vec<_> = (0..blocks.len()).map(|index| sets.find(index)).collect();
    let kinds = Vec::from_iter(blocks.iter().map(|block| block.member.spec.name));
    let mut parts = BTreeMap::<usize, Vec<usize>>::new();
    order.iter().for_each(|index| parts.entry(roots[*index]).or_default().push(*index));
    let key = |(root, own): (&usize, &Vec<usize>)| {
        let home = asked[*root].as_ref().map(|home| (home.identity(), home.is_auto()));
        (home, Vec::from_iter(own.iter().map(|index| kinds[*index])))
    };
    let keys = Vec::from_iter(parts.iter().map(key));
    let parts = join_parallel(parts.into_values().collect(), &keys, &wirings);
    let mut blocks: Vec<_> = blocks.into_iter().map(Some).collect();
    let mut take = |(own, _): &(Vec<usize>, bool)| {
        let started: Vec<_> = own.iter().filter_map(|index| blocks[*index].take()).collect();
        let home = asked[roots[own[0]]].take().unwrap_or_else(|| started[0].node.home().clone());
        (started, home)
    };
    let (mut all, senders) = (Vec::from_iter(parts.iter().map(&mut take)), Arc::default());
    let reasons = placement::place(&mut all);
    let region = |(((started, _), reason), (own, is_parallel)): (((_, _), _), (Vec<_>, _))| {
        let own = HashSet::<usize>::from_iter(own);
        let others = wirings.iter().enumerate().filter(|(index, _)| !own.contains(index));
        let mut outside = joined_by(others.map(|(_, wiring)| wiring));
        Region::new(started, (reason, is_parallel), &senders, |ring| outside.find(ring.group))
    };
    all.into_iter().zip(reasons).zip(parts).map(region).collect()
}

/// Joins the sets of blocks that are the same part of many receivers, as behind a stock block in each.
/// They have equal `keys`, and are fed by the same other sets, so that none of them feeds another.
/// Returns each region's blocks, and whether it was joined.
fn join_parallel<K: Hash + Eq>(
    parts: Vec<Vec<usize>>,
    keys: &[K],
    wirings: &[Wiring],
) -> Vec<(Vec<usize>, bool)> {
    let (mut writers, mut written) = (HashMap::<usize, BTreeSet<usize>>::new(), HashMap::new());
    for (part, own) in parts.iter().enumerate() {
        for ring in own.iter().flat_map(|index| &wirings[*index].outputs) {
            writers.entry(ring.group).or_default().insert(part);
            written.insert(ring.id, part);
        }
    }
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for (part, own) in parts.iter().enumerate() {
        let inputs = own.iter().flat_map(|index| &wirings[*index].inputs);
        let entries = inputs.filter(|ring| written.get(&ring.id) != Some(&part));
        let feeding = entries.filter_map(|ring| writers.get(&ring.group)).flatten();
        alike.entry((&keys[part], BTreeSet::from_iter(feeding.copied()))).or_default().push(part);
    }
    let mut regions = Vec::new();
    for ((_, feeding), set) in alike {
        let own = set.iter().map(|part| parts[*part].clone());
        let is_fed = !feeding.is_empty() && !set.iter().any(|part| feeding.contains(part));
        if set.len() >= FEWEST_TO_MERGE && is_fed {
            regions.push((set[0], (own.flatten().collect(), true)));
        } else {
            regions.extend(set.iter().copied().zip(own.map(|own| (own, false))));
        }
    }
    regions.sort_by_key(|(first, _)| *first);
    regions.into_iter().map(|(_, region)| region).collect()
}

fn rings(wiring: &Wiring) -> impl Iterator<Item = &Ring> {
    wiring.inputs.iter().chain(&wiring.outputs)
}

/// The sets of [ring groups](Ring::group) that these blocks connect.
fn joined_by<'a>(wirings: impl Iterator<Item = &'a Wiring>) -> Sets {
    let mut sets = Sets::default();
    for wiring in wirings {
        rings(wiring).zip(rings(wiring).skip(1)).for_each(|(a, b)| sets.join(a.group, b.group));
    }
    sets
}

/// A depth-first topological order, so that a branch runs while its samples are still in the cache.
fn in_order(wirings: &[Wiring]) -> Vec<usize> {
    let mut readers: HashMap<usize, Vec<usize>> = wirings
        .iter()
        .flat_map(|wiring| &wiring.outputs)
        .map(|ring| (ring.id, Vec::new()))
        .collect();
    let mut unmet = vec![0; wirings.len()];
    for (index, wiring) in wirings.iter().enumerate() {
        for ring in &wiring.inputs {
            readers.entry(ring.id).and_modify(|all| {
                all.push(index);
                unmet[index] += 1;
            });
        }
    }
    let mut ready: Vec<_> = (0..wirings.len()).filter(|index| unmet[*index] == 0).collect();
    ready.sort_by(|a, b| wirings[*b].name.cmp(&wirings[*a].name));
    let mut order = Vec::new();
    while let Some(index) = ready.pop() {
        order.push(index);
        for &reader in wirings[index].outputs.iter().flat_map(|ring| &readers[&ring.id]) {
            unmet[reader] -= 1;
            ready.extend((unmet[reader] == 0).then_some(reader));
        }
    }
    order
}

/// A union-find structure over numbers.
#[derive(Default)]
struct Sets(HashMap<usize, usize>);

impl Sets {
    fn find(&mut self, number: usize) -> usize {
        let root = std::iter::successors(Some(number), |at| self.0.get(at).copied()).last();
        let root = root.unwrap_or(number);
        self.0.entry(number).and_modify(|parent| *parent = root);
        root
    }

    fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.find(first), self.find(second));
        if first != second {
            self.0.insert(second, first);
        }
    }
}
