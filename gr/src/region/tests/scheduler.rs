//! A simulated scheduler and clock. It calls a block or the worker only when GNU Radio would have
//! woken it, so a lost wake-up shows as a stall.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clradio_device::Device;
use clradio_runtime::{Block, Datum, Tag};
use parking_lot::Mutex;

use crate::abi::{Listen, Neighbour, Window};
use crate::region::assembly::Region;
use crate::region::grouping::{self, Started};
use crate::region::step::Next;
use crate::region::{Member, Ring, Rings, Wiring};

pub const CAPACITY: usize = 16_383;
pub const TICK: Duration = Duration::from_micros(250);

/// A ring of real samples. If the test reads it, the test is reader 0.
#[derive(Default)]
pub struct Pipe {
    unread: Vec<VecDeque<f32>>,
    space: Vec<f32>,
    pub done: bool,
    pub written: usize,
    /// The offsets of all the tags that it has had.
    pub tags: Vec<usize>,
    /// The wake-up flags of the members that read the ring, and of the member that writes it.
    readers: Vec<Arc<Wakeups>>,
    writer: Option<Arc<Wakeups>>,
}

#[derive(Default)]
struct Wakeups {
    input: AtomicBool,
    output: AtomicBool,
}

impl Pipe {
    pub fn space(&self) -> usize {
        CAPACITY - self.unread.iter().map(VecDeque::len).max().unwrap_or(0)
    }

    /// Writes as many samples as fit, and returns their number.
    pub fn put(&mut self, samples: impl Iterator<Item = f32>) -> usize {
        let samples: Vec<_> = samples.take(self.space()).collect();
        self.unread.iter_mut().for_each(|unread| unread.extend(&samples));
        self.written += samples.len();
        (!samples.is_empty()).then(|| self.tell_readers());
        samples.len()
    }

    pub fn take(&mut self, most: usize) -> Vec<f32> {
        let items = self.unread[0].len().min(most);
        (items > 0).then(|| self.tell_writer());
        self.unread[0].drain(..items).collect()
    }

    pub fn waiting(&self) -> usize {
        self.unread[0].len()
    }

    pub fn end(&mut self) {
        self.done = true;
        self.tell_readers();
        self.tell_writer();
    }

    fn tell_readers(&self) {
        self.readers.iter().for_each(|wakeups| wakeups.input.store(true, Ordering::SeqCst));
    }

    fn tell_writer(&self) {
        self.writer.iter().for_each(|wakeups| wakeups.output.store(true, Ordering::SeqCst));
    }
}

pub type Shared = Arc<Mutex<Pipe>>;

struct Ports {
    /// Each ring with this block's index among its readers.
    inputs: Vec<(Shared, usize)>,
    shown: Mutex<HashMap<usize, Vec<f32>>>,
    outputs: Vec<Shared>,
    wakeups: Arc<Wakeups>,
}

// SAFETY: `shown` and `space` never move, and only this block uses them.
unsafe impl Rings for Ports {
    fn readable(&self, input: usize) -> Window {
        let (mut pipe, reader) = (self.inputs[input].0.lock(), self.inputs[input].1);
        let mut shown = self.shown.lock();
        let samples = shown.entry(input).or_insert_with(|| vec![0.0; CAPACITY]);
        let unread = pipe.unread[reader].make_contiguous();
        samples[..unread.len()].copy_from_slice(unread);
        Window { data: samples.as_mut_ptr().cast(), bytes: size_of_val(unread), done: pipe.done }
    }

    fn tags(&self, input: usize, items: usize) -> Vec<(usize, Tag)> {
        let (pipe, reader) = (self.inputs[input].0.lock(), self.inputs[input].1);
        let first = pipe.written - pipe.unread[reader].len();
        let within = pipe.tags.iter().filter(|offset| (first..first + items).contains(offset));
        let tag = Tag::Own { key: "mark", value: Datum::Nothing, source: None };
        within.map(|offset| (offset - first, tag.clone())).collect()
    }

    fn consume(&self, input: usize, items: usize, _: bool) {
        self.inputs[input].0.lock().unread[self.inputs[input].1].drain(..items);
    }

    fn writable(&self, output: usize) -> Window {
        let mut pipe = self.outputs[output].lock();
        pipe.space.resize(CAPACITY, 0.0);
        Window { data: pipe.space.as_mut_ptr().cast(), bytes: 4 * pipe.space(), done: pipe.done }
    }

    fn tag(&self, output: usize, item: usize, _: &Tag) {
        let Pipe { tags, written, .. } = &mut *self.outputs[output].lock();
        tags.push(*written + item);
    }

    fn produce(&self, output: usize, items: usize, _: bool) {
        let Pipe { unread, space, written, .. } = &mut *self.outputs[output].lock();
        space.resize(CAPACITY, 0.0);
        unread.iter_mut().for_each(|unread| unread.extend(&space[..items]));
        *written += items;
    }

    fn count(&self, output: usize, items: u64) {
        self.outputs[output].lock().written += items as usize;
    }

    fn close_input(&self, input: usize) {
        self.inputs[input].0.lock().end();
    }

    fn close_output(&self, output: usize) {
        self.outputs[output].lock().done = true;
    }

    fn neighbour(&self, _: usize, _: usize) -> Neighbour {
        Neighbour::default()
    }

    fn wake_neighbour(&self, _: usize, _: usize) {}

    fn read_tag_settings(&self, _: &mut Wiring) -> bool {
        false
    }

    fn wake(&self) {
        self.wakeups.input.store(true, Ordering::SeqCst);
        self.wakeups.output.store(true, Ordering::SeqCst);
    }

    fn publish(&self, _: &str, _: &Datum) {}
}

#[derive(Default)]
pub struct Plan(Vec<(Arc<Member>, Arc<Ports>)>);

impl Plan {
    /// A ring that the test reads.
    pub fn exit() -> Shared {
        Arc::new(Mutex::new(Pipe { unread: vec![VecDeque::new()], ..Pipe::default() }))
    }

    pub fn add(&mut self, block: &Block, inputs: &[&Shared], output: &Shared) -> Arc<Member> {
        let (member, wakeups) = (
            Member::new(block, &Device::open("native").unwrap()).unwrap(),
            Arc::<Wakeups>::default(),
        );
        let read = |ring: &&Shared| {
            let mut pipe = ring.lock();
            pipe.unread.push(VecDeque::new());
            pipe.readers.push(wakeups.clone());
            ((*ring).clone(), pipe.unread.len() - 1)
        };
        let inputs = inputs.iter().map(read).collect();
        output.lock().writer = Some(wakeups.clone());
        self.0.push((
            member.clone(),
            Arc::new(Ports {
                inputs,
                shown: Mutex::default(),
                outputs: vec![output.clone()],
                wakeups,
            }),
        ));
        member
    }

    /// With `looped`, all rings count as connected through outside blocks.
    pub fn start(self, looped: bool) -> Scheduler {
        let ring = |pipe: &Shared| {
            let (id, pipe) = (Arc::as_ptr(pipe).addr(), pipe.lock());
            let group = if looped { 0 } else { id };
            Ring { id, group, capacity: CAPACITY, readers: pipe.unread.len(), ..Ring::default() }
        };
        let block = |(index, (member, ports)): (usize, &(Arc<Member>, Arc<Ports>))| {
            let wiring = Wiring {
                name: index.to_string(),
                inputs: ports.inputs.iter().map(|(pipe, _)| ring(pipe)).collect(),
                outputs: ports.outputs.iter().map(ring).collect(),
                fresh: true,
                delays_tags: false,
                ..Wiring::default()
            };
            Started {
                node: member.prepare(&wiring).unwrap(),
                member: member.clone(),
                rings: ports.clone(),
                wiring,
            }
        };
        let [region] = <[Region; 1]>::try_from(grouping::regions(
            self.0.iter().enumerate().map(block).collect(),
        ))
        .ok()
        .unwrap();
        let wakeups = region
            .places
            .iter()
            .map(|place| self.0[place.wiring.name.parse::<usize>().unwrap()].1.wakeups.clone());
        let (threads, now) =
            (wakeups.map(|wakeups| (wakeups, Listen::Briefly)).collect(), Instant::now());
        Scheduler {
            region,
            threads,
            now,
            alarm: Some(now),
            ended: false,
            calls: vec![0; self.0.len()],
            launches: 0,
        }
    }
}

pub struct Scheduler {
    pub region: Region,
    threads: Vec<(Arc<Wakeups>, Listen)>,
    now: Instant,
    alarm: Option<Instant>,
    pub ended: bool,
    /// How often each block's thread has woken, in the region's order.
    pub calls: Vec<usize>,
    pub launches: usize,
}

impl Scheduler {
    /// Advances the clock by `milliseconds`, and calls `others` in each tick.
    pub fn run(&mut self, milliseconds: u32, mut others: impl FnMut()) {
        for _ in 0..4 * milliseconds {
            others();
            self.now += TICK;
            self.wake_threads();
            // The worker takes at most four steps in a tick.
            for _ in 0..4 {
                if !self.ended && self.alarm.is_some_and(|alarm| alarm <= self.now) {
                    self.step();
                }
            }
        }
    }

    fn wake_threads(&mut self) {
        for (index, (wakeups, listen)) in self.threads.iter_mut().enumerate() {
            let is_woken = match listen {
                Listen::Inputs => wakeups.input.load(Ordering::SeqCst),
                Listen::Outputs => wakeups.output.load(Ordering::SeqCst),
                _ => true,
            };
            if is_woken && !self.ended {
                wakeups.input.store(false, Ordering::SeqCst);
                wakeups.output.store(false, Ordering::SeqCst);
                let serviced = self.region.service(index, self.now).unwrap();
                (*listen, self.calls[index]) = (serviced.listen, self.calls[index] + 1);
                self.alarm = if serviced.wake_worker { Some(self.now) } else { self.alarm };
            }
        }
    }

    fn step(&mut self) {
        let taken = |region: &Region| {
            let state = region.state.lock();
            state.runner.nodes().map(|node| node.taken()).sum::<u64>()
        };
        let before = taken(&self.region);
        match self.region.step(self.now).unwrap() {
            Next::Nothing => {}
            Next::Wait(_, alarm) => self.alarm = alarm,
            Next::End => self.ended = true,
        }
        self.launches += usize::from(taken(&self.region) > before);
    }
}
