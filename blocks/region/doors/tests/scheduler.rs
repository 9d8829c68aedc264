//! A made-up scheduler, with a made-up clock. It calls a block or the worker only when a real one
//! would have been woken, so a lost wake-up shows as a stall.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};
use parking_lot::Mutex;

use super::super::assembly::Region;
use super::super::forming::{self, Starter};
use super::super::step::Next;
use super::super::{Listen, Member, Neighbour, Ring, Rings, Wiring};
use crate::{Block, Datum, Device, Tag};

pub const CAPACITY: usize = 16_383;
pub const TICK: Duration = Duration::from_micros(250);

/// A ring of real samples. Reader 0 is the test's, if it has one.
#[derive(Default)]
pub struct Pipe {
    unread: Vec<VecDeque<f32>>,
    space: Vec<f32>,
    pub done: bool,
    pub written: usize,
    /// The offsets of all the tags that it has had.
    pub tags: Vec<usize>,
    /// The blocks of ours that read it, and the one that writes it.
    readers: Vec<Arc<Bells>>,
    writer: Option<Arc<Bells>>,
}

#[derive(Default)]
struct Bells {
    input: AtomicBool,
    output: AtomicBool,
}

impl Pipe {
    pub fn space(&self) -> usize {
        CAPACITY - self.unread.iter().map(VecDeque::len).max().unwrap_or(0)
    }

    /// Writes as many as fit, and tells how many.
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
        self.readers.iter().for_each(|bells| bells.input.store(true, Ordering::SeqCst));
    }

    fn tell_writer(&self) {
        self.writer.iter().for_each(|bells| bells.output.store(true, Ordering::SeqCst));
    }
}

pub type Shared = Arc<Mutex<Pipe>>;

struct Ports {
    /// Each with this block's place among its readers.
    inputs: Vec<(Shared, usize)>,
    shown: Mutex<HashMap<usize, Vec<f32>>>,
    outputs: Vec<Shared>,
    bells: Arc<Bells>,
}

// SAFETY: `shown` and `space` change only in those calls.
unsafe impl Rings for Ports {
    fn read(&self, input: usize, look: &mut dyn FnMut(&[u8], bool)) {
        let (mut pipe, reader) = (self.inputs[input].0.lock(), self.inputs[input].1);
        let (samples, done) = (pipe.unread[reader].make_contiguous().to_vec(), pipe.done);
        // The reader may ask for the tags meanwhile.
        drop(pipe);
        look(cast_slice(self.shown.lock().entry(input).insert_entry(samples).get()), done);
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

    fn write(&self, output: usize, fill: &mut dyn FnMut(&mut [u8], bool)) {
        let mut pipe = self.outputs[output].lock();
        let (space, done) = (pipe.space(), pipe.done);
        pipe.space.resize(CAPACITY, 0.0);
        fill(cast_slice_mut(&mut pipe.space[..space]), done);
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
        self.bells.input.store(true, Ordering::SeqCst);
        self.bells.output.store(true, Ordering::SeqCst);
    }

    fn publish(&self, _: &Datum) {}
}

#[derive(Default)]
pub struct Plan(Vec<(Arc<Member>, Arc<Ports>)>);

impl Plan {
    /// A ring that the test reads.
    pub fn exit() -> Shared {
        Arc::new(Mutex::new(Pipe { unread: vec![VecDeque::new()], ..Pipe::default() }))
    }

    pub fn add(&mut self, block: &Block, inputs: &[&Shared], output: &Shared) -> Arc<Member> {
        let (member, bells) = (
            Member::new(block, &Device::open("native").unwrap()).unwrap(),
            Arc::<Bells>::default(),
        );
        let read = |ring: &&Shared| {
            let mut pipe = ring.lock();
            pipe.unread.push(VecDeque::new());
            pipe.readers.push(bells.clone());
            ((*ring).clone(), pipe.unread.len() - 1)
        };
        let inputs = inputs.iter().map(read).collect();
        output.lock().writer = Some(bells.clone());
        self.0.push((
            member.clone(),
            Arc::new(Ports {
                inputs,
                shown: Mutex::default(),
                outputs: vec![output.clone()],
                bells,
            }),
        ));
        member
    }

    /// With `looped`, the test's own blocks join all the rings that they touch.
    pub fn start(self, looped: bool) -> Scheduler {
        let ring = |pipe: &Shared| {
            let (id, pipe) = (Arc::as_ptr(pipe).addr(), pipe.lock());
            let group = if looped { 0 } else { id };
            Ring { id, group, capacity: CAPACITY, readers: pipe.unread.len(), ..Ring::default() }
        };
        let starter = |(index, (member, ports)): (usize, &(Arc<Member>, Arc<Ports>))| {
            let wiring = Wiring {
                name: index.to_string(),
                inputs: ports.inputs.iter().map(|(pipe, _)| ring(pipe)).collect(),
                outputs: ports.outputs.iter().map(ring).collect(),
                fresh: true,
                delays_tags: false,
                ..Wiring::default()
            };
            Starter {
                node: member.prepare(&wiring).unwrap(),
                member: member.clone(),
                rings: ports.clone(),
                wiring,
            }
        };
        let [region] = <[Region; 1]>::try_from(forming::regions(
            self.0.iter().enumerate().map(starter).collect(),
        ))
        .ok()
        .unwrap();
        let bells = region
            .places
            .iter()
            .map(|place| self.0[place.wiring.name.parse::<usize>().unwrap()].1.bells.clone());
        let (threads, now) =
            (bells.map(|bells| (bells, Listen::Briefly)).collect(), Instant::now());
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
    threads: Vec<(Arc<Bells>, Listen)>,
    now: Instant,
    alarm: Option<Instant>,
    pub ended: bool,
    /// How often each block's thread has woken, in the region's order.
    pub calls: Vec<usize>,
    pub launches: usize,
}

impl Scheduler {
    /// Runs so many milliseconds, and `others` in each tick.
    pub fn run(&mut self, milliseconds: u32, mut others: impl FnMut()) {
        for _ in 0..4 * milliseconds {
            others();
            self.now += TICK;
            self.wake_threads();
            // A worker gets only so far in a tick.
            for _ in 0..4 {
                if !self.ended && self.alarm.is_some_and(|alarm| alarm <= self.now) {
                    self.step();
                }
            }
        }
    }

    fn wake_threads(&mut self) {
        for (index, (bells, listen)) in self.threads.iter_mut().enumerate() {
            let is_rung = match listen {
                Listen::Inputs => bells.input.load(Ordering::SeqCst),
                Listen::Outputs => bells.output.load(Ordering::SeqCst),
                _ => true,
            };
            if is_rung && !self.ended {
                bells.input.store(false, Ordering::SeqCst);
                bells.output.store(false, Ordering::SeqCst);
                let tended = self.region.tend(index, self.now).unwrap();
                (*listen, self.calls[index]) = (tended.listen, self.calls[index] + 1);
                self.alarm = if tended.news { Some(self.now) } else { self.alarm };
            }
        }
    }

    fn step(&mut self) {
        let taken = |region: &Region| {
            let core = region.core.lock();
            core.network
                .vertices
                .iter()
                .flat_map(|vertex| &vertex.node)
                .map(|node| node.taken())
                .sum::<u64>()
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
