//! Translating filters on one stream, as the receivers of a bank.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use clradio_device::{Chunk, Device, Target};
use clradio_runtime::stream::{Candidate, Processor, SharedWork, Span, own_processor};
use num_complex::Complex64;

use super::engine::{Engine, Rows};
use super::phases;
use super::plan::{self, Freedom, MAX_DECIMATION, Plan, Receiver};
use crate::Result;
use crate::fft::plan::is_smooth;
use crate::filter::convolution::Convolution;
use crate::filter::forms::{Filter, break_even};
use crate::modulation::oscillator::Rotation;

/// What a command costs, in the multiply-adds that a small GPU does meanwhile, and a bank's commands.
const COMMAND: f64 = 5e6;
const COMMANDS: f64 = 4.0;
/// The first plan is made at once if its responses have no more bins than this.
const QUICK_PLAN: usize = 1 << 19;

type Taps = Arc<[Complex64]>;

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
    /// The different taps that the engine was made for. It may have room only for the first.
    offered: Vec<Taps>,
    /// Where some filters' taps are among those, by their address. It spares comparing them.
    places: HashMap<usize, (Taps, Option<usize>)>,
    /// There is none for taps that it could not be made for, since the filters can do without.
    engine: Option<Engine>,
    /// One for other taps. The stream doesn't wait for it, and those filters meanwhile run alone.
    next: Option<JoinHandle<(Vec<Taps>, Option<Engine>)>>,
    rows: Option<Rows>,
}

impl Siblings {
    /// Keeps the engine up with the filters' taps, and returns where each one's are among its own.
    /// A new one would have frames of `size`.
    fn places(&mut self, filters: &[&Filter], size: usize) -> Vec<Option<usize>> {
        let is_first = self.offered.is_empty() && self.next.is_none();
        if is_first && different(filters).len() * size <= QUICK_PLAN {
            (self.offered, self.engine) = builder(filters, self.delays, &self.device)();
        }
        if let Some(Ok(next)) = self.next.take_if(|next| next.is_finished()).map(JoinHandle::join) {
            match next {
                // The filters with the new taps go on alone.
                (all, None) if self.engine.is_some() => {
                    self.offered
                        .truncate(self.engine.as_ref().map_or(0, |it| it.plan.responses.len()));
                    let new = all.into_iter().filter(|taps| !self.offered.contains(taps));
                    self.offered.extend(Vec::from_iter(new));
                }
                next => (self.offered, self.engine) = next,
            }
            self.places.clear();
        }
        self.places.retain(|_, (taps, _)| Arc::strong_count(taps) > 1);
        let place = |filter: &&Filter| {
            let taps = &filter.block.given;
            let find = || (taps.clone(), self.offered.iter().position(|known| known == taps));
            self.places.entry(Arc::as_ptr(taps).addr()).or_insert_with(find).1
        };
        let places: Vec<_> = filters.iter().map(place).collect();
        if places.contains(&None) && self.next.is_none() {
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

fn different(filters: &[&Filter]) -> Vec<Taps> {
    let mut all = Vec::new();
    for Filter { block, .. } in filters {
        all.extend((!all.contains(&block.given)).then(|| block.given.clone()));
    }
    all
}

fn builder(
    filters: &[&Filter],
    delays: bool,
    device: &Device,
) -> impl FnOnce() -> (Vec<Taps>, Option<Engine>) + use<> {
    let (all, filter, device) = (different(filters), filters[0].block.clone(), device.clone());
    let freedom = Freedom { tuned: filters.iter().any(|filter| filter.block.mixes()), delays };
    move || {
        let plan = Plan::new(&filter, &all, freedom, 8 * device.batch_bytes()).exact_when_faint();
        (all, Engine::new(plan, &device).ok())
    }
}

/// A bank's sizes.
#[derive(Clone, Copy)]
struct Frame {
    bins: usize,
    /// The samples in a window.
    length: usize,
    decimation: usize,
}

/// The filters that gain by a bank.
#[derive(Default)]
struct Gaining {
    filters: Vec<Candidate>,
    /// The multiply-adds that they save.
    saving: f64,
    by_phases: bool,
}

/// Those of some filters, each with its cost alone and its response's folds, that gain by a bank, in the form in which they
/// gain most. There are none if they don't pay for its shared transform.
fn gaining(
    filters: &[(Candidate, f64, usize)],
    Frame { bins, length, decimation }: Frame,
    outputs: u64,
    device: &Device,
) -> Gaining {
    // In multiply-adds. A transform costs half of what overlap-save does.
    let (transform, size) = (break_even(device) / 2.0, bins * decimation);
    let command = if device.is_native() { 0.0 } else { COMMAND };
    let frames = outputs.div_ceil(plan::hop(size, length, decimation) as u64) as f64;
    let in_form = |by_phases: bool| {
        let saving = |&(candidate, for_an_output, folds): &(Candidate, f64, usize)| {
            let for_a_bin = if by_phases { 2 * decimation } else { 6 * folds };
            let for_a_frame = bins as f64 * (for_a_bin as f64 + transform);
            (candidate, command + outputs as f64 * for_an_output - frames * for_a_frame)
        };
        let (filters, savings): (_, Vec<_>) =
            filters.iter().map(saving).filter(|(_, saving)| *saving > 0.0).unzip();
        let slowness = if by_phases || is_smooth(size) { 1.0 } else { 6.0 };
        let shared = frames * size as f64 * transform * slowness + COMMANDS * command;
        Gaining { filters, saving: savings.iter().sum::<f64>() - shared, by_phases }
    };
    let by_phases = phases::fits(bins, decimation, filters.len(), device).then(|| in_form(true));
    let forms = [in_form(false)].into_iter().chain(by_phases).filter(|it| it.saving > 0.0);
    forms.max_by(|a, b| a.saving.total_cmp(&b.saving)).unwrap_or_default()
}

impl SharedWork for Siblings {
    fn choose(
        &mut self,
        all: &[&dyn Processor],
        ready: &[Candidate],
        outputs: u64,
    ) -> Result<Vec<Candidate>> {
        let filters =
            all.iter().map(|processor| own_processor(*processor).downcast_ref::<Filter>());
        let Some(filters) = filters.collect::<Option<Vec<_>>>() else { return Ok(Vec::new()) };
        // Nothing is planned that the best of taps would not make worth while.
        let decimation = filters[0].block.decimation;
        let longest = filters.iter().map(|filter| filter.block.length()).max().unwrap_or(1);
        let length = longest + if self.delays { decimation - 1 } else { 0 };
        let frame = Frame { bins: plan::bins(length, decimation), length, decimation };
        let at_best = Vec::from_iter(ready.iter().map(|it| (*it, filters[it.index].cost, 1)));
        let fits = 8 * frame.bins * decimation <= 2 * self.device.batch_bytes();
        if !fits || gaining(&at_best, frame, outputs, &self.device).filters.is_empty() {
            return Ok(Vec::new());
        }

        let places = self.places(&filters, frame.bins * decimation);
        let Some(engine @ Engine { plan, .. }) = &self.engine else { return Ok(Vec::new()) };
        let planned = Vec::from_iter(at_best.into_iter().filter_map(|(it, cost, _)| {
            Some((it, cost, plan.responses.get(places[it.index]?)?.folds))
        }));
        let frame = Frame { bins: plan.bins, length: plan.filter.length(), decimation };
        let Gaining { filters: mut chosen, by_phases, .. } =
            gaining(&planned, frame, outputs, &self.device);
        if chosen.is_empty() {
            return Ok(chosen);
        }
        chosen.sort_by_key(|it| (filters[it.index].block.length(), it.delay));
        let receiver = |&Candidate { index, delay, skipped }: &Candidate| {
            let (Filter { block, next, .. }, response) = (filters[index], places[index]?);
            let phase = next.phase.wrapping_sub(next.step * skipped as u64);
            let next = Rotation::new(phase, next.step);
            Some(Receiver { response, step: block.turn(1.0), next, delay })
        };
        let rows = engine.tune(&Vec::from_iter(chosen.iter().filter_map(receiver)))?;
        self.rows = Some(Rows { by_phases, ..rows });
        Ok(chosen)
    }

    fn has_ports(&self) -> bool {
        self.device.is_native()
    }

    fn history(&self) -> usize {
        self.engine.as_ref().map_or(0, |engine| engine.plan.filter.length() - 1)
    }
}

impl Processor for Siblings {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let both = self.engine.as_mut().zip(self.rows.as_mut());
        both.map_or(Ok(()), |(engine, rows)| engine.run(rows, span, inputs, outputs))
    }

    fn reads_across_seams(&self) -> bool {
        true
    }

    fn longest_run(&self) -> usize {
        self.engine.as_ref().map_or(usize::MAX, Engine::longest_run)
    }
}
