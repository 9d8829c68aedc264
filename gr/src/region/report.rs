//! The report on a flowgraph's regions: their blocks, their throughput and their bottlenecks.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clradio_runtime::runner::Runner;
use clradio_runtime::stream::SiblingStatus;
use parking_lot::Mutex;

use super::Member;
use super::assembly::{Place, Region};
use super::entry::Entry;
use super::exit::Exit;
use super::rings::RingPort;

/// Refills per second above which a ring costs more in thread wake-ups than in copying.
const TOO_OFTEN: f64 = 2000.0;
/// The most names or ports that a list shows.
const SHOWN: usize = 4;

/// Describes the regions of some blocks.
pub fn report(members: &[Arc<Member>]) -> String {
    let (mut records, mut alone) = (Vec::<Arc<Record>>::new(), Vec::new());
    for member in members {
        let state = member.state.lock();
        match &state.record {
            Some(record) if records.iter().any(|known| Arc::ptr_eq(known, record)) => {}
            Some(record) => records.push(record.clone()),
            None if !state.has_started => {}
            None => alone.push(format!("{} on {}", state.name, member.device().name())),
        }
    }
    let regions = records.iter().zip(1..).map(|(record, number)| record.describe(number));
    let mut text: String = regions.collect();
    if !alone.is_empty() {
        text += &format!(
            "In no region: {}\n  Each such block copies its samples to and from the host. Regions need the C++ block, \
             which `clradio install-gr` builds, and ordinary rings.\n",
            listed(alone)
        );
    }
    if text.is_empty() { "No clradio block has run in this flowgraph.\n".into() } else { text }
}

/// A region's layout, and its statistics since it started.
pub(super) struct Record {
    device: String,
    blocks: String,
    notes: Vec<String>,
    /// Each block's kind, and whether it has merged with siblings.
    statuses: Vec<(&'static str, Arc<SiblingStatus>)>,
    /// The entries, and then the exits.
    ports: Vec<PortInfo>,
    entries: usize,
    figures: Mutex<Figures>,
}

struct PortInfo {
    from: String,
    to: String,
    size: usize,
    capacity: usize,
}

/// A region's activity between two steps of its worker.
#[derive(Default)]
pub(super) struct Activity {
    /// Whether a batch is being launched, or is on the device.
    pub busy: bool,
    /// For each exit, whether its readers exert back pressure.
    pub backpressure: Vec<bool>,
}

#[derive(Default)]
struct Figures {
    /// The time of the latest step, and the activity since then.
    latest: Option<(Instant, Activity)>,
    elapsed: Duration,
    busy: Duration,
    backpressure_time: Vec<Duration>,
    /// The items that have passed each entry, and then each exit.
    items: Vec<u64>,
}

impl Record {
    pub fn new(
        runner: &Runner,
        reason: Option<String>,
        places: &[Place],
        entries: &[Entry],
        exits: &[Exit],
    ) -> Self {
        let name = |port: &RingPort| places[port.member].wiring.name.clone();
        let into = entries.iter().map(|Entry { readers, size, .. }| PortInfo {
            from: readers[0].ring.neighbours.clone(),
            to: listed(readers.iter().map(name).collect()),
            size: *size,
            capacity: readers[0].ring.capacity,
        });
        let out_of = exits.iter().map(|exit| PortInfo {
            from: name(&exit.ring_port),
            to: Some(exit.ring_port.ring.neighbours.clone())
                .filter(|names| !names.is_empty())
                .unwrap_or("another region".into()),
            size: exit.size,
            capacity: exit.capacity(),
        });
        let mut devices = places.iter().map(|place| place.member.device());
        let device = devices.find(|device| !device.is_native()).unwrap_or(runner.device().clone());
        let hosted =
            places.iter().filter(|place| !place.member.device().shares_memory_with(&device));
        let lists = [
            ("Chosen by auto", reason.unwrap_or_default()),
            ("Fused", tallied(fused(runner, places))),
            (
                "On the CPU, with a round trip",
                tallied(hosted.map(|place| place.member.spec.name.into())),
            ),
        ];
        let notes = lists.into_iter().filter(|(_, list)| !list.is_empty());
        Self {
            device: device.name().into(),
            blocks: tallied(places.iter().map(|place| place.member.spec.name.into())),
            notes: notes.map(|(title, list)| format!("{title}: {list}")).collect(),
            statuses: places
                .iter()
                .map(|place| (place.member.spec.name, place.member.control.sibling_status()))
                .collect(),
            ports: into.chain(out_of).collect(),
            entries: entries.len(),
            figures: Mutex::new(Figures {
                backpressure_time: vec![Duration::ZERO; exits.len()],
                ..Figures::default()
            }),
        }
    }

    pub fn note(&self, region: &Region, activity: Activity, now: Instant) {
        let consumed = region.entries.iter().map(|entry| entry.consumed.load(Ordering::Relaxed));
        let items = consumed.chain(region.exits.iter().map(|exit| exit.lock().given())).collect();
        let figures = &mut *self.figures.lock();
        figures.items = items;
        let Some((then, before)) = figures.latest.replace((now, activity)) else { return };
        figures.elapsed += now - then;
        figures.busy += (now - then) * u32::from(before.busy);
        for (backpressure_time, backpressure) in
            figures.backpressure_time.iter_mut().zip(before.backpressure)
        {
            *backpressure_time += (now - then) * u32::from(backpressure);
        }
    }

    fn describe(&self, number: usize) -> String {
        let figures = self.figures.lock();
        let seconds = figures.elapsed.as_secs_f64().max(1e-6);
        let rate =
            |port: usize| figures.items.get(port).map_or(0.0, |items| *items as f64 / seconds);
        let mut text = format!("Region {number} on {}: {}\n", self.device, self.blocks);
        let merged = self
            .statuses
            .iter()
            .filter(|(_, sibling_status)| sibling_status.merged.load(Ordering::Relaxed));
        let merged = tallied(merged.map(|(kind, _)| (*kind).into()));
        if !merged.is_empty() {
            let _ = writeln!(text, "  Merged: {merged}");
        }
        self.notes.iter().for_each(|note| _ = writeln!(text, "  {note}"));
        let sides =
            [("From the host", 0..self.entries), ("To the host", self.entries..self.ports.len())];
        for (title, ports) in sides {
            for port in ports.clone().take(SHOWN) {
                let PortInfo { from, to, size, .. } = &self.ports[port];
                let (items, bytes) = (rate(port) / 1e6, rate(port) * *size as f64 / 1e6);
                let _ = writeln!(
                    text,
                    "  {title}: {from} -> {to}, {items:.3} M items/s, {bytes:.2} MB/s"
                );
            }
            if ports.len() > SHOWN {
                let rest = ports.skip(SHOWN);
                let bytes: f64 =
                    rest.clone().map(|port| rate(port) * self.ports[port].size as f64).sum();
                let _ = writeln!(
                    text,
                    "  {title}: {} more, {:.2} MB/s together",
                    rest.len(),
                    bytes / 1e6
                );
            }
        }
        let busy = figures.busy.as_secs_f64() / seconds;
        let backpressure_time = figures.backpressure_time.iter().zip(self.entries..).max();
        let backpressure_time =
            backpressure_time.filter(|(time, _)| time.as_secs_f64() > seconds / 2.0);
        let fastest = (0..self.entries).max_by(|a, b| rate(*a).total_cmp(&rate(*b)));
        let limit = match (backpressure_time.map(|(_, port)| port), fastest) {
            (Some(port), _) => self.advice(port, rate(port)),
            (None, Some(port)) if busy < 0.8 => self.advice(port, rate(port)),
            _ => "the device, or the launches for it.".into(),
        };
        format!("{text}  Busy: {:.0}% of {seconds:.1} s\n  Limit: {limit}\n", 100.0 * busy)
    }

    /// Advice on the entry or exit that the region mostly waits for.
    fn advice(&self, port: usize, rate: f64) -> String {
        let PortInfo { from, to, capacity, size } = &self.ports[port];
        let refills = rate / *capacity as f64;
        match port < self.entries {
            _ if refills > TOO_OFTEN => format!(
                "the ring after {from}, whose {capacity} items are replaced {refills:.0} times a second. \
                 Call set_min_output_buffer({}) on that block.",
                ((8 << 20) / size).max(4 * capacity)
            ),
            true => format!(
                "the input from {from}. Unless that is live, speed it up or move it to clradio."
            ),
            false => {
                format!("the reader {to}. Unless that is paced, speed it up or move it to clradio.")
            }
        }
    }
}

/// The chains of blocks that are fused into one pass.
fn fused(runner: &Runner, places: &[Place]) -> impl Iterator<Item = String> {
    let mut runs = BTreeMap::<usize, Vec<&str>>::new();
    for place in places {
        let Some((defers, extends)) = runner.node(place.vertex).map(|node| node.fuses()) else {
            continue;
        };
        let is_sole = |wire: &&(usize, usize)| {
            extends && runner.readers_of(**wire).len() == 1 && runner.output_of(**wire).is_none()
        };
        let before = runner
            .inputs_of(place.vertex)
            .iter()
            .filter(is_sole)
            .filter_map(|(from, _)| runs.remove(from));
        let mut run: Vec<_> = before.flatten().collect();
        run.push(place.member.spec.name);
        runs.extend(defers.then_some((place.vertex, run)));
    }
    runs.into_values().filter(|run| run.len() > 1).map(|run| run.join(" + "))
}

/// Lists the distinct texts with their counts, in order of first appearance: "3 x fft, add".
fn tallied(texts: impl Iterator<Item = String>) -> String {
    let mut counts = Vec::<(String, usize)>::new();
    for text in texts {
        match counts.iter_mut().find(|(known, _)| *known == text) {
            Some((_, count)) => *count += 1,
            None => counts.push((text, 1)),
        }
    }
    let word = |(text, count)| if count > 1 { format!("{count} x {text}") } else { text };
    Vec::from_iter(counts.into_iter().map(word)).join(", ")
}

fn listed(names: Vec<String>) -> String {
    match names.len() {
        ..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[0], count - 1),
    }
}
