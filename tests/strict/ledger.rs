//! What the application holds and has queued, and the rules for it.
//!
//! A command counts as in flight until the application has learnt of its end, or of the end of one
//! that comes after it. So a verdict does not depend on the driver's speed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use parking_lot::Mutex;

use crate::broken;
use crate::fault::Fault;

const PAGE: usize = 4096;

pub static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    objects: BTreeMap::new(),
    buffers: BTreeMap::new(),
    arguments: BTreeMap::new(),
    events: BTreeMap::new(),
    queues: BTreeMap::new(),
    flights: Vec::new(),
    commands: 0,
});

/// For each queue, the number of its latest command that is known to come first.
#[derive(Clone, Default)]
pub struct Past(BTreeMap<usize, u64>);

impl Past {
    fn include(&mut self, other: &Self) {
        for (queue, number) in &other.0 {
            let own = self.0.entry(*queue).or_default();
            *own = (*own).max(*number);
        }
    }

    fn holds(&self, flight: &Flight) -> bool {
        self.0.get(&flight.command.queue).is_some_and(|number| *number >= flight.number)
    }
}

#[derive(Default)]
pub struct Buffer {
    pub bytes: usize,
    /// Whether it was made with `ALLOC_HOST_PTR`.
    pub on_host: bool,
    /// Whether its memory has been found. Some drivers wait for the first use.
    pub allocated: bool,
    pub maps: Vec<Range<usize>>,
}

#[derive(Clone)]
pub struct Event {
    queue: usize,
    /// Its command is the latest on its queue here.
    past: Past,
    pub fault: Option<Fault>,
}

#[derive(Default)]
struct Queue {
    past: Past,
    flushed: u64,
    /// What became of its last command.
    fault: Option<Fault>,
}

#[derive(Default)]
pub struct Command {
    pub queue: usize,
    /// Each with whether it is written.
    pub buffers: Vec<(usize, bool)>,
    /// The host's end of a transfer, and whether it is the source.
    pub host: Option<(Range<usize>, bool)>,
    /// Whether it begins or ends a map.
    pub maps: bool,
}

struct Flight {
    command: Command,
    number: u64,
    /// Of an upload's source.
    digest: Option<u64>,
}

/// Objects are known by their addresses.
pub struct Ledger {
    /// The call that made each, and the application's references.
    objects: BTreeMap<usize, (&'static str, usize)>,
    pub buffers: BTreeMap<usize, Buffer>,
    /// For each kernel and index, a buffer and whether it is written.
    pub arguments: BTreeMap<usize, BTreeMap<u32, (usize, bool)>>,
    pub events: BTreeMap<usize, Event>,
    queues: BTreeMap<usize, Queue>,
    flights: Vec<Flight>,
    commands: u64,
}

impl Ledger {
    pub fn created(&mut self, call: &'static str, object: usize) {
        self.objects.insert(object, (call, 1));
    }

    pub fn retained(&mut self, object: usize) {
        self.objects.entry(object).and_modify(|(_, count)| *count += 1);
    }

    pub fn released(&mut self, object: usize) {
        match self.objects.get_mut(&object) {
            None => broken("an object was released twice"),
            Some((_, count @ 2..)) => *count -= 1,
            Some(_) => {
                self.check_unused(object, "released");
                self.objects.remove(&object);
                self.buffers.remove(&object);
                self.arguments.remove(&object);
                self.events.remove(&object);
                self.queues.remove(&object);
            }
        }
    }

    fn check_unused(&mut self, buffer: usize, what: &str) {
        let Some(Buffer { maps, .. }) = self.buffers.get(&buffer) else { return };
        let uses = |Flight { command, .. }: &mut Flight| {
            command.buffers.iter().any(|(other, _)| *other == buffer && what == "released")
                || command.host.iter().any(|(host, _)| maps.iter().any(|m| m.contains(&host.start)))
        };
        if self.flights.extract_if(.., uses).count() > 0 {
            broken(&format!("a buffer was {what} before its event"));
        }
    }

    pub fn unmapped(&mut self, buffer: usize, start: usize) {
        self.check_unused(buffer, "unmapped");
        self.buffers.entry(buffer).and_modify(|b| b.maps.retain(|map| map.start != start));
    }

    /// The failure that spreads to a new command, from its queue or from its wait list.
    pub fn spread_to(&self, queue: usize, after: &[usize]) -> Option<Fault> {
        let listed = after.iter().filter_map(|event| self.events.get(event)?.fault);
        let own = self.queues.get(&queue).and_then(|queue| queue.fault);
        listed.chain(own).find(|fault| matches!(fault, Fault::Spreading(_)))
    }

    /// Checks a command that the driver has taken, and records it with its event.
    pub fn queued(&mut self, command: Command, after: &[usize], fault: Option<Fault>) -> Event {
        let queue = command.queue;
        let mut past = self.queues.entry(queue).or_default().past.clone();
        for event in after {
            if let Some(earlier) = self.events.get(event) {
                past.include(&earlier.past);
                if earlier.queue != queue {
                    self.check_flushed(*event);
                }
            }
        }
        self.check_buffers(&command, &past);
        // On Intel's integrated GPUs the call itself waits, whatever its flag says.
        if command.maps
            && self.flights.iter().any(|flight| past.holds(flight) && !flight.command.maps)
        {
            broken("a map would have blocked its thread");
        }
        if let Some((range, _)) = &command.host {
            self.check_transfer(range);
        }
        self.commands += 1;
        past.0.insert(queue, self.commands);
        let own = self.queues.entry(queue).or_default();
        (own.past, own.fault) = (past.clone(), fault);
        self.flights.push(Flight { digest: digest(&command), command, number: self.commands });
        Event { queue, past, fault }
    }

    fn check_buffers(&self, command: &Command, past: &Past) {
        let unordered = || self.flights.iter().filter(|flight| !past.holds(flight));
        for (buffer, writes) in &command.buffers {
            let clashes =
                |(other, written): &(usize, bool)| other == buffer && (*writes || *written);
            if unordered().any(|flight| flight.command.buffers.iter().any(clashes)) {
                broken("a buffer was reused before its event");
            }
            if !command.maps && self.buffers.get(buffer).is_some_and(|b| !b.maps.is_empty()) {
                broken("a command used a mapped buffer");
            }
        }
    }

    fn check_transfer(&self, range: &Range<usize>) {
        let mut maps = self.buffers.values().filter(|b| b.on_host).flat_map(|b| &b.maps);
        if !maps.any(|map| map.start <= range.start && range.end <= map.end) {
            broken("a host pointer came from outside the pool");
        }
        let pages = |range: &Range<usize>| range.start / PAGE..range.end.div_ceil(PAGE);
        let own = pages(range);
        let mut others =
            self.flights.iter().filter_map(|f| Some(pages(&f.command.host.as_ref()?.0)));
        if others.any(|other| other.start < own.end && own.start < other.end) {
            broken("two transfers in flight shared a page");
        }
    }

    pub fn flushed(&mut self, queue: usize) {
        self.queues.entry(queue).or_default().flushed = self.commands;
    }

    pub fn check_flushed(&self, event: usize) {
        if let Some(Event { queue, past, .. }) = self.events.get(&event)
            && self.queues.get(queue).is_some_and(|own| own.flushed < past.0[queue])
        {
            broken("there was a wait on an unflushed queue");
        }
    }

    /// The application has learnt that an event has ended.
    pub fn ended(&mut self, event: &Event) {
        for flight in self.flights.extract_if(.., |flight| event.past.holds(flight)) {
            if digest(&flight.command) != flight.digest {
                broken("the source of an upload was reused before its event");
            }
        }
    }

    pub fn finished(&mut self, queue: usize) {
        self.flushed(queue);
        self.ended(&Event { queue, past: self.queues[&queue].past.clone(), fault: None });
    }

    /// The calls that made the objects that are still held.
    pub fn leaks(&self) -> Vec<&'static str> {
        self.objects.values().map(|(call, _)| *call).collect()
    }
}

fn digest(command: &Command) -> Option<u64> {
    let (range, _) = command.host.as_ref().filter(|(_, is_source)| *is_source)?;
    // The hash would slow the transfers of an imitation that is there for its speed.
    crate::devices::first().is_none_or(|it| it.repeats == 0 && !it.skips_work).then_some(())?;
    let mut hasher = DefaultHasher::new();
    // SAFETY: the application lent this memory until it learns of the transfer's end.
    hasher.write(unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) });
    Some(hasher.finish())
}
