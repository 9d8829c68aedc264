//! Translating filters on one stream, as the receivers of a bank.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use clradio_device::{Chunk, Device, Target};
use clradio_runtime::stream::{Bank, Candidate, Processor, SharedWork, Span, own_processor};
use num_complex::Complex64;

use super::engine::{Engine, Part, Rows};
use super::framing::{Extent, MAX_DECIMATION, families, framing};
use super::gain::{Gaining, gaining};
use super::plan::{Freedom, Plan, Receiver};
use crate::Result;
use crate::filter::convolution::Convolution;
use crate::filter::forms::Filter;
use crate::modulation::oscillator::Rotation;

/// The first plan is made at once if its responses have no more bins than this.
const QUICK_PLAN: usize = 1 << 19;

type Taps = Arc<[Complex64]>;
/// A decimation, and taps.
type Design = (usize, Taps);

/// A filter with no mixer joins if it selects a channel: it decimates, and its taps are a band pass.
/// Behind a valve they often become one only when the receiver is first tuned.
pub(in crate::filter) fn shared_work(
    filter: &Convolution,
    device: &Device,
    delays: bool,
) -> Option<Box<dyn SharedWork>> {
    let is_band_pass = filter.has_complex_taps() || (delays && filter.output.is_complex());
    let selects = filter.mixes() || (filter.decimation > 1 && is_band_pass);
    (selects && filter.decimation <= MAX_DECIMATION).then(|| {
        let ((offered, places, engine, next, rows), device) = (Default::default(), device.clone());
        Box::new(Siblings { device, delays, offered, places, engine, next, rows }) as _
    })
}

struct Siblings {
    device: Device,
    /// Whether the filters may be [delayed](Candidate::delay).
    delays: bool,
    /// The different filters that the engine was made for. It may have room only for some.
    offered: Vec<Design>,
    /// The places of some filters, by their decimation and their taps' address. It spares comparing them.
    places: HashMap<(usize, usize), (Taps, Place)>,
    /// There is none for taps that it could not be made for, since the filters can do without.
    engine: Option<Engine>,
    /// One for other taps. The stream doesn't wait for it, and those filters meanwhile run alone.
    next: Option<JoinHandle<(Vec<Design>, Option<Engine>)>>,
    /// For each bank of the run.
    rows: Vec<Rows>,
}

#[derive(Clone, Copy)]
struct Place {
    is_offered: bool,
    /// The index among its plan's responses.
    response: Option<usize>,
}

fn response(engine: Option<&Engine>, (decimation, taps): &Design) -> Option<usize> {
    let plan = &engine?.plans[engine?.plan_for(*decimation)?];
    plan.responses.iter().position(|response| response.taps == *taps)
}

impl Siblings {
    /// Keeps the engine up with the filters' taps, and returns each one's place in it. A new one
    /// would have frames of `size`.
    fn places(&mut self, filters: &[&Filter], size: usize) -> Vec<Place> {
        let is_first = self.offered.is_empty() && self.next.is_none();
        if is_first && different(filters).len() * size <= QUICK_PLAN {
            (self.offered, self.engine) = builder(filters, self.delays, &self.device)();
        }
        if let Some(Ok(next)) = self.next.take_if(|next| next.is_finished()).map(JoinHandle::join) {
            match next {
                // The filters with the new taps go on alone.
                (all, None) if self.engine.is_some() => {
                    self.offered.retain(|it| response(self.engine.as_ref(), it).is_some());
                    self.offered.extend(all);
                }
                next => (self.offered, self.engine) = next,
            }
            self.places.clear();
        }
        self.places.retain(|_, (taps, _)| Arc::strong_count(taps) > 1);
        let place = |Filter { block, .. }: &&Filter| {
            let find = || {
                let design = (block.decimation, block.given.clone());
                let response = response(self.engine.as_ref(), &design);
                (
                    block.given.clone(),
                    Place { is_offered: self.offered.contains(&design), response },
                )
            };
            let key = (block.decimation, Arc::as_ptr(&block.given).addr());
            self.places.entry(key).or_insert_with(find).1
        };
        let places: Vec<_> = filters.iter().map(place).collect();
        if places.iter().any(|place| !place.is_offered) && self.next.is_none() {
            let thread = std::thread::Builder::new().name("clradio-plan".into());
            let (build, device) =
                (builder(filters, self.delays, &self.device), self.device.clone());
            let is_running = self.engine.is_some();
            let build =
                move || if is_running { device.without_blocking_builds(build) } else { build() };
            self.next = thread.spawn(build).ok();
        }
        places
    }
}

/// A process must not end while a driver builds.
impl Drop for Siblings {
    fn drop(&mut self) {
        self.next.take().filter(|_| !self.device.is_native()).map(JoinHandle::join);
    }
}

fn different(filters: &[&Filter]) -> Vec<Design> {
    let mut all = Vec::new();
    for Filter { block, .. } in filters {
        let design = (block.decimation, block.given.clone());
        all.extend((!all.contains(&design)).then_some(design));
    }
    all
}

fn extents(filters: &[&Filter], delays: bool) -> Vec<Extent> {
    let extent = |Filter { block, .. }: &&Filter| {
        (block.decimation, block.length() + if delays { block.decimation - 1 } else { 0 })
    };
    filters.iter().map(extent).collect()
}

fn as_filters<'a>(all: &[&'a dyn Processor]) -> Option<Vec<&'a Filter>> {
    all.iter().map(|processor| own_processor(*processor).downcast_ref()).collect()
}

fn builder(
    filters: &[&Filter],
    delays: bool,
    device: &Device,
) -> impl FnOnce() -> (Vec<Design>, Option<Engine>) + use<> {
    let (all, filter, device) = (different(filters), filters[0].block.clone(), device.clone());
    let freedom = Freedom { tuned: filters.iter().any(|filter| filter.block.mixes()), delays };
    let (decimations, framing) = framing(&extents(filters, delays));
    move || {
        let plan = |decimation: usize| {
            let own = all.iter().filter(|it| it.0 == decimation).map(|it| it.1.clone());
            let (filter, room) = (filter.clone().decimating(decimation), 8 * device.batch_bytes());
            Plan::new(&filter, &Vec::from_iter(own), (framing, freedom), room).exact_when_faint()
        };
        let engine = Engine::new(decimations.into_iter().map(plan).collect(), &device);
        (all, engine.ok())
    }
}

impl SharedWork for Siblings {
    fn families(&self, all: &[&dyn Processor]) -> Vec<usize> {
        families(&extents(&as_filters(all).unwrap_or_default(), self.delays))
    }

    fn choose(&mut self, all: &[&dyn Processor], banks: &mut [Bank]) -> Result<()> {
        let offered = banks.to_vec();
        banks.iter_mut().for_each(|bank| bank.members.clear());
        self.rows.clear();
        let Some(filters) = as_filters(all) else { return Ok(()) };
        // Nothing is planned that the best of taps would not make worth while.
        let (framing, cost) =
            (framing(&extents(&filters, self.delays)).1, |n: usize| filters[n].cost);
        let fits = 8 * framing.size <= 2 * self.device.batch_bytes();
        if !fits || gaining(&offered, |n| Some((cost(n), 1)), framing, &self.device).is_empty() {
            return Ok(());
        }

        let places = self.places(&filters, framing.size);
        let Some(engine) = &self.engine else { return Ok(()) };
        let plan = |n: usize| engine.plan_for(filters[n].block.decimation);
        let planned =
            |n: usize| Some((cost(n), engine.plans[plan(n)?].responses[places[n].response?].folds));
        let receiver = |&Candidate { index, delay, skipped }: &Candidate| {
            let (Filter { block, next, .. }, response) = (filters[index], places[index].response?);
            let phase = next.phase.wrapping_sub(next.step * skipped as u64);
            let next = Rotation::new(phase, next.step);
            Some(Receiver { response, step: block.turn(1.0), next, delay })
        };
        let gains = gaining(&offered, planned, engine.framing(), &self.device);
        for (Bank { members, .. }, Gaining { filters: chosen, by_phases, .. }) in
            banks.iter_mut().zip(gains)
        {
            let Some(plan) = chosen.first().and_then(|it| plan(it.index)) else { continue };
            *members = chosen;
            members.sort_by_key(|it| (filters[it.index].block.length(), it.delay));
            let rows = engine.tune(plan, &Vec::from_iter(members.iter().filter_map(receiver)))?;
            self.rows.push(Rows { by_phases, ..rows });
        }
        Ok(())
    }

    fn run(&mut self, inputs: &[Chunk], banks: &mut [(Span, Vec<Target<'_>>)]) -> Result<()> {
        let parts = self.rows.iter_mut().zip(banks);
        let parts = parts.map(|(rows, (span, outputs))| Part { rows, span: *span, outputs });
        self.engine.as_mut().map_or(Ok(()), |engine| engine.run(inputs, parts.collect()))
    }

    fn has_ports(&self) -> bool {
        self.device.is_native()
    }

    fn history(&self) -> usize {
        self.engine.as_ref().map_or(0, |engine| engine.framing().length - 1)
    }

    fn longest_run(&self) -> usize {
        self.engine.as_ref().map_or(usize::MAX, Engine::longest_run)
    }
}
