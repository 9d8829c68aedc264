//! Puts a region together from its blocks, and takes it apart again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8};

use clradio_device::Device;
use clradio_runtime::runner::{Destination, OutputQueue, Runner, Wire};
use clradio_runtime::stream::UNLIMITED;
use parking_lot::Mutex;

use super::controller::MemberController;
use super::entry::Entry;
use super::exit::Exit;
use super::grouping::Started;
use super::portions::Senders;
use super::report::Record;
use super::rings::RingPort;
use super::step::WorkerState;
use super::{Member, Ring, Rings, Wiring};
use crate::abi::Listen;

/// Block counts from which batches grow, so that launch overhead doesn't dominate: fourfold on
/// OpenCL from the first count, and eightfold on a discrete card from the second.
const MANY_BLOCKS: [usize; 2] = [16, 256];

/// Bytes of input, per block, from which a native region reads an entry's ring in place. Less input
/// is copied and accumulated, since the copy costs less than an extra run.
const IN_PLACE: usize = 64 << 10;
/// Bytes per in-place read that still fit the last-level cache. With smaller reads, waking the
/// threads takes much of the time.
const TILE: usize = 4 << 20;

/// Connected blocks on one device, with the rings that join them to the rest of the flowgraph.
pub(super) struct Region {
    pub places: Vec<Place>,
    pub entries: Vec<Entry>,
    /// In the order of the runner's outputs.
    pub exits: Vec<Mutex<Exit>>,
    pub state: Mutex<WorkerState>,
    pub layout: Layout,
    pub record: Arc<Record>,
    /// Whether a timer will wake the worker soon, so that new input need not wake it.
    pub expecting: AtomicBool,
    /// Whether a selector's setter may have freed input that waits in the runner.
    pub must_resubmit: AtomicBool,
}

/// One member of a region, with its rings and its vertex in the runner.
pub(super) struct Place {
    pub member: Arc<Member>,
    pub rings: Arc<dyn Rings>,
    pub wiring: Wiring,
    pub vertex: usize,
    /// Indices of the entries and exits that this block's thread services.
    pub entries: Vec<usize>,
    pub exits: Vec<usize>,
    /// Whether the block reads an entry that another block's thread services.
    pub shares_entry: bool,
    /// The [`Listen`] with which the block's thread last went to sleep.
    pub listening: AtomicU8,
}

/// Facts about a region that depend only on how its blocks are connected.
#[derive(Default)]
pub(super) struct Layout {
    /// For each vertex, the ring capacity of each input, in items.
    pub capacities: Vec<Vec<usize>>,
    /// Each source block's vertex and batch size in items.
    pub sources: Vec<(usize, usize)>,
    /// For each vertex, whether it is a balanced join: it has several inputs, all derived from the
    /// same entries and sources. Only differing delays can then put one input ahead.
    pub balanced: Vec<bool>,
    /// The vertex and port of each input of the unbalanced joins.
    pub joins: Vec<(usize, usize)>,
    /// For each ring inside the region: the writing port, and the writer's vertex.
    pub inner: Vec<(RingPort, usize)>,
    /// Whether back pressure could deadlock the region: outside blocks connect two of its entries
    /// or exits, or paths fork and meet again at an unbalanced join.
    pub looped: bool,
    /// Whether outside blocks connect an exit to an entry, so that input may depend on output.
    pub self_paced: bool,
    /// Whether the region runs on the native engine.
    pub is_native: bool,
}

impl Region {
    /// `blocks` is in topological order. `outside` gives the same number to rings that outside
    /// blocks connect. `reason` tells why `auto` has chosen the device, and `is_parallel`
    /// whether the region is the same part of many receivers. All
    /// regions of a flowgraph share `senders`.
    pub fn new(
        blocks: Vec<Started>,
        (reason, is_parallel): (Option<String>, bool),
        senders: &Arc<Senders>,
        outside: impl FnMut(&Ring) -> usize,
    ) -> Self {
        let device = blocks[0].node.home().clone();
        let (mut runner, mut layout) = (Runner::new(&device), Layout::default());
        let (mut places, mut entries) = (Vec::<Place>::new(), Vec::<Entry>::new());
        let (mut wires, mut readers) = (HashMap::new(), HashMap::<usize, Vec<RingPort>>::new());
        for (index, Started { member, node, rings, wiring }) in blocks.into_iter().enumerate() {
            let (mut inputs, mut serviced, mut consumed_counts) =
                (Vec::new(), Vec::new(), Vec::new());
            for (port, (ring, item)) in wiring.inputs.iter().zip(&node.shape.inputs).enumerate() {
                let ring_port =
                    RingPort { rings: rings.clone(), member: index, port, ring: ring.clone() };
                let (wire, entry) = *wires.entry(ring.id).or_insert_with(|| {
                    let vertex = runner.add_input(*item);
                    layout.capacities.push(Vec::new());
                    serviced.push(entries.len());
                    entries.push(Entry::new(vertex, item.bytes(), &device));
                    ((vertex, 0), Some(entries.len() - 1))
                });
                consumed_counts.push(entry.map(|entry| entries[entry].consumed.clone()));
                match entry {
                    Some(entry) => entries[entry].readers.push(ring_port),
                    None => readers.entry(ring.id).or_default().push(ring_port),
                }
                inputs.push(wire);
            }
            let shares_entry = consumed_counts.iter().flatten().count() > serviced.len();
            member
                .control
                .recount(consumed_counts.into_iter().collect::<Option<_>>().unwrap_or_default());
            let controller = MemberController::new(&member, wiring.fresh);
            let vertex = runner.add_block(node, &inputs, Some(controller));
            layout.capacities.push(wiring.inputs.iter().map(|ring| ring.capacity).collect());
            let outputs = wiring.outputs.iter().enumerate();
            wires.extend(outputs.map(|(port, ring)| (ring.id, ((vertex, port), None))));
            let (exits, listening) = (Vec::new(), AtomicU8::new(Listen::Ended as u8));
            let entries = serviced;
            places.push(Place {
                member,
                rings,
                wiring,
                vertex,
                entries,
                exits,
                shares_entry,
                listening,
            });
        }
        // A device error recurs at the first batch, and ends the region then.
        let _ = runner.find_siblings();
        layout.is_native = runner.device().is_native();
        gather_on_the_host(&mut runner, &mut entries, is_parallel);
        let exits = open_exits(&mut runner, &mut places, &mut layout, readers, senders);
        size_batches(&runner, &mut entries, &mut layout, places.len());
        find_joins(&runner, &mut layout);
        find_loops(&entries, &exits, &mut layout, outside);
        let record = Arc::new(Record::new(&runner, reason, &places, &entries, &exits));
        Self {
            state: Mutex::new(WorkerState::new(runner, &places, entries.len(), &layout)),
            exits: exits.into_iter().map(Mutex::new).collect(),
            places,
            entries,
            layout,
            record,
            expecting: AtomicBool::new(false),
            must_resubmit: false.into(),
        }
    }

    /// Returns each node to its member, along with any output that has not reached a ring yet.
    pub fn return_nodes(&self) {
        let runner = &mut self.state.lock().runner;
        for place in &self.places {
            let mut state = place.member.state.lock();
            state.node = runner.remove_node(place.vertex);
            state.queues.resize_with(place.wiring.outputs.len(), || None);
            for mut exit in place.exits.iter().map(|exit| self.exits[*exit].lock()) {
                if !exit.closed {
                    let empty = OutputQueue::new(exit.size);
                    state.queues[exit.ring_port.port] =
                        Some(std::mem::replace(&mut exit.queue, empty));
                }
            }
        }
    }
}

/// Keeps input on the host if only blocks on the CPU read it, which saves a round trip. So does a
/// region of parallel receivers, whose runner then uploads all entries in one transfer.
fn gather_on_the_host(runner: &mut Runner, entries: &mut [Entry], is_parallel: bool) {
    let readers = entries.iter().flat_map(|entry| runner.readers_of((entry.vertex, 0)));
    let mut devices = readers.filter_map(|(vertex, _)| Some(runner.node(*vertex)?.device()));
    let stays = !entries.is_empty()
        && !runner.device().is_native()
        && (is_parallel || devices.all(Device::is_native));
    if let Some(host) = stays.then(|| Device::open("native").ok()).flatten() {
        runner.move_inputs_to(&host);
        entries.iter_mut().for_each(|entry| entry.device = host.clone());
    }
}

/// Makes an exit of each output ring that has an outside reader. `readers` lists, by ring id, the
/// readers inside the region.
fn open_exits(
    runner: &mut Runner,
    places: &mut [Place],
    layout: &mut Layout,
    mut readers: HashMap<usize, Vec<RingPort>>,
    senders: &Arc<Senders>,
) -> Vec<Exit> {
    let mut exits = Vec::new();
    for (member, place) in places.iter_mut().enumerate() {
        let mut queues = std::mem::take(&mut place.member.state.lock().queues).into_iter();
        for (port, ring) in place.wiring.outputs.iter().enumerate() {
            let ring_port =
                RingPort { rings: place.rings.clone(), member, port, ring: ring.clone() };
            let (inner, queue) = (readers.remove(&ring.id).unwrap_or_default(), queues.next());
            if inner.len() >= ring.readers {
                layout.inner.push((ring_port, place.vertex));
                continue;
            }
            place.exits.push(runner.add_output((place.vertex, port), Destination::Host));
            let empty = || OutputQueue::new(runner.item((place.vertex, port)).bytes());
            exits.push(Exit::new(ring_port, inner, queue.flatten().unwrap_or_else(empty), senders));
        }
    }
    exits
}

/// The batch size of a region of so many blocks.
pub(super) fn batch_bytes(device: &Device, blocks: usize) -> usize {
    let (larger, largest) =
        (!device.is_native() && blocks >= MANY_BLOCKS[0], blocks >= MANY_BLOCKS[1]);
    let scale = if largest && device.uses_staging() {
        8
    } else if larger {
        4
    } else {
        1
    };
    (scale * device.batch_bytes()).min(device.launch_bytes().max(device.batch_bytes()))
}

/// Sizes each entry's and source's batch so that no entry or exit carries more than the region's
/// batch size. More than four entries, or exits, share four times that size.
fn size_batches(runner: &Runner, entries: &mut [Entry], layout: &mut Layout, blocks: usize) {
    let bytes = batch_bytes(runner.device(), blocks);
    let share = |size: usize, ports: usize| (bytes / size / ports.div_ceil(4).max(1)).max(1);
    let exit = |wire: Wire| match runner.output_of(wire) {
        Some(_) => {
            let size = runner.item(wire).bytes();
            share(size, runner.outputs().len()) as i64
        }
        None => UNLIMITED,
    };
    let (rooms, ports) = (runner.room(exit, |_, _, room| room), entries.len());
    let frames = runner.frames();
    let batch = |vertex: usize, size| {
        let items = rooms[vertex].clamp(1, share(size, ports) as i64) as usize;
        (items / frames[vertex]).max(1) * frames[vertex]
    };
    for entry in entries {
        entry.batch = batch(entry.vertex, entry.size);
        if layout.is_native {
            let items = |bytes: usize| (bytes / entry.size).next_multiple_of(frames[entry.vertex]);
            let least = items(IN_PLACE.saturating_mul(blocks)).clamp(1, entry.batch);
            // The ring's writer goes on in its other half.
            let most = items(TILE)
                .max(2 * least)
                .min(entry.batch)
                .min(entry.readers[0].ring.capacity.div_ceil(2));
            entry.in_place = least..most;
        }
    }
    for vertex in runner.sources() {
        let size = runner.item((vertex, 0)).bytes();
        layout.sources.push((vertex, batch(vertex, size)));
    }
}

/// Sorts the blocks with several inputs into balanced and unbalanced joins.
fn find_joins(runner: &Runner, layout: &mut Layout) {
    // For each vertex, the entries and sources that its samples come from.
    let mut roots: Vec<BTreeSet<usize>> = Vec::new();
    for index in 0..runner.vertex_count() {
        let inputs = runner.inputs_of(index);
        let each = || inputs.iter().map(|(from, _)| &roots[*from]);
        let mut all: BTreeSet<_> = each().flatten().copied().collect();
        let balanced = each().all(|own| *own == all);
        layout.looped |= !balanced && each().map(BTreeSet::len).sum::<usize>() > all.len();
        layout.balanced.push(balanced && inputs.len() > 1);
        layout.joins.extend((0..inputs.len()).filter(|_| !balanced).map(|port| (index, port)));
        all.extend(inputs.is_empty().then_some(index));
        roots.push(all);
    }
}

/// Finds out whether outside blocks connect any of the region's entries and exits.
fn find_loops(
    entries: &[Entry],
    exits: &[Exit],
    layout: &mut Layout,
    mut outside: impl FnMut(&Ring) -> usize,
) {
    let from: HashSet<_> = entries.iter().map(|entry| outside(&entry.readers[0].ring)).collect();
    let to: HashSet<_> = exits.iter().map(|exit| outside(&exit.ring_port.ring)).collect();
    layout.self_paced = !from.is_disjoint(&to);
    layout.looped |= from.union(&to).count() < entries.len() + exits.len();
}
