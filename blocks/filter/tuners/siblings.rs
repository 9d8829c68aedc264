//! Translating filters on one stream, as the receivers of a bank.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use num_complex::Complex64;

use super::engine::{Engine, Rows};
use super::plan::{MAX_DECIMATION, Plan, Receiver};
use crate::Result;
use crate::device::{Chunk, Device, Target};
use crate::fft::plan::is_smooth;
use crate::filter::convolution::Convolution;
use crate::filter::forms::{Filter, break_even};
use crate::stream::{Joint, Processor, Span};

/// What a command costs, in the multiply-adds that a small GPU does meanwhile, and a bank's commands.
const COMMAND: f64 = 5e6;
const COMMANDS: f64 = 4.0;

type Taps = Arc<[Complex64]>;

pub(in crate::filter) fn joint(filter: &Convolution, device: &Device) -> Option<Box<dyn Joint>> {
    (filter.mixes() && filter.decimation <= MAX_DECIMATION).then(|| {
        let (offered, places, engine, next, rows) = Default::default();
        Box::new(Siblings { device: device.clone(), offered, places, engine, next, rows }) as _
    })
}

struct Siblings {
    device: Device,
    /// The different taps that the engine was made for. It may have room only for the first.
    offered: Vec<Taps>,
    /// Where some filters' taps are among those, by their address. It spares comparing them.
    places: HashMap<usize, (Taps, Option<usize>)>,
    engine: Option<Engine>,
    /// One for other taps. The stream doesn't wait for its kernels, and those filters meanwhile run alone.
    next: Option<JoinHandle<(Vec<Taps>, Result<Engine>)>>,
    rows: Option<Rows>,
}

impl Siblings {
    /// Keeps the engine up with the filters' taps, and returns where each one's are among its own.
    fn places(&mut self, filters: &[&Filter]) -> Result<Vec<Option<usize>>> {
        if self.engine.is_none() {
            let (offered, engine) = builder(filters, &self.device)();
            (self.offered, self.engine) = (offered, Some(engine?));
        }
        if let Some(Ok((offered, engine))) =
            self.next.take_if(|next| next.is_finished()).map(JoinHandle::join)
        {
            (self.offered, self.engine) = (offered, Some(engine?));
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
            self.next = thread.spawn(builder(filters, &self.device)).ok();
        }
        Ok(places)
    }
}

/// A process must not end while a driver builds.
impl Drop for Siblings {
    fn drop(&mut self) {
        self.next.take().filter(|_| !self.device.is_native()).map(JoinHandle::join);
    }
}

fn builder(
    filters: &[&Filter],
    device: &Device,
) -> impl FnOnce() -> (Vec<Taps>, Result<Engine>) + use<> {
    let all: Vec<_> = filters.iter().map(|filter| filter.block.given.clone()).collect();
    let (filter, device) = (filters[0].block.clone(), device.clone());
    move || {
        let mut different = Vec::new();
        for taps in all {
            if !different.contains(&taps) {
                different.push(taps);
            }
        }
        let engine = Engine::new(Plan::new(&filter, &different, device.launch_bytes()), &device);
        (different, engine)
    }
}

impl Joint for Siblings {
    fn enlist(
        &mut self,
        all: &[&dyn Processor],
        ready: &[usize],
        outputs: u64,
    ) -> Result<Vec<usize>> {
        let filters = all.iter().map(|processor| (*processor as &dyn Any).downcast_ref::<Filter>());
        let Some(filters) = filters.collect::<Option<Vec<_>>>() else { return Ok(Vec::new()) };
        let (places, device) = (self.places(&filters)?, &self.device);
        let Some(engine) = &self.engine else { return Ok(Vec::new()) };

        // In multiply-adds. A transform costs half of what overlap-save does.
        let (plan, transform) = (&engine.plan, break_even(device) / 2.0);
        let (frames, command) = (
            outputs.div_ceil(plan.hop() as u64) as f64,
            if device.is_native() { 0.0 } else { COMMAND },
        );
        let inputs = outputs as f64 * plan.filter.decimation as f64;
        let saving = |&index: &usize| {
            let (filter, place) = (&filters[index].block, places[index]?);
            let direct =
                filter.gain_by_fft(device) / if filter.premixed().is_some() { 2.0 } else { 1.0 };
            let alone = command + inputs * break_even(device) * direct.min(1.0);
            let for_a_point = 6.0 * plan.responses.get(place)?.folds as f64 + transform;
            let saving = alone - frames * plan.bins as f64 * for_a_point;
            (saving > 0.0).then_some((index, place, saving))
        };
        let mut chosen: Vec<_> = ready.iter().filter_map(saving).collect();
        let shared = frames
            * plan.size() as f64
            * transform
            * if is_smooth(plan.size()) { 1.0 } else { 6.0 };
        if chosen.iter().map(|(.., saving)| saving).sum::<f64>() <= shared + COMMANDS * command {
            return Ok(Vec::new());
        }

        chosen.sort_by_key(|(index, ..)| filters[*index].block.length());
        let receiver = |&(index, response, _): &(usize, usize, f64)| Receiver {
            response,
            step: filters[index].block.turn(1.0),
            next: filters[index].next,
        };
        self.rows = Some(engine.tune(&Vec::from_iter(chosen.iter().map(receiver)))?);
        Ok(chosen.into_iter().map(|(index, ..)| index).collect())
    }

    fn history(&self) -> usize {
        self.engine.as_ref().map_or(0, |engine| engine.plan.filter.length() - 1)
    }
}

impl Processor for Siblings {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let both = self.engine.as_mut().zip(self.rows.as_mut());
        both.map_or(Ok(()), |(engine, rows)| engine.run(rows, span, inputs, &mut outputs[0]))
    }

    fn reads_across_seams(&self) -> bool {
        true
    }

    fn longest_run(&self) -> usize {
        self.engine.as_ref().map_or(usize::MAX, Engine::longest_run)
    }
}
