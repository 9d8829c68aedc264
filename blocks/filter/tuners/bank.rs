//! Receivers with one filter, as a block whose output is a vector.

use std::any::Any;
use std::sync::Arc;

use clradio_device::{Chunk, Device, Target};
use clradio_runtime::item::interleaved;
use clradio_runtime::spec::{ActionCache, Recipe};
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};
use num_complex::Complex64;
use parking_lot::Mutex;

use super::engine::{Engine, Part, Rows};
use super::plan::{Plan, Receiver};
use crate::fft::TRANSFORM_WORK;
use crate::filter::convolution::Convolution;
use crate::filter::design::{Window, windowed_sinc};
use crate::{Item, Result, SampleType};

/// With a stop band at −108 dB, no bin outside the output's band counts.
const BETA: f64 = 11.0;

/// A design takes long, so it waits until an engine needs it.
#[derive(Clone, PartialEq)]
pub(super) enum Taps {
    Given(Vec<Complex64>),
    /// The cutoff is in cycles per sample.
    LowPass {
        length: usize,
        cutoff: f64,
    },
}

impl Taps {
    pub fn length(&self) -> usize {
        match self {
            Self::Given(taps) => taps.len(),
            Self::LowPass { length, .. } => *length,
        }
    }
}

pub(super) struct Bank {
    pub taps: Taps,
    pub frequencies: Vec<f64>,
    pub sample_rate: f64,
    pub decimation: usize,
    pub input: SampleType,
}

/// It lasts from setter to setter, unless the taps change.
type Shared = (Taps, Convolution, Arc<Mutex<Engine>>);

impl Bank {
    fn filter(&self) -> Result<Convolution> {
        let taps = match self.taps {
            Taps::Given(ref taps) => taps.clone(),
            Taps::LowPass { length, cutoff } => {
                windowed_sinc(length, cutoff, Window::Kaiser(BETA))?
                    .into_iter()
                    .map(Into::into)
                    .collect()
            }
        };
        Ok(Convolution::of(taps, self.input).decimating(self.decimation).complex())
    }

    fn receivers(&self, filter: &Convolution) -> impl Iterator<Item = Convolution> {
        self.frequencies.iter().map(|frequency| filter.clone().mixing(*frequency, self.sample_rate))
    }
}

impl Recipe for Bank {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(self.input, 1), Item::new(SampleType::Complex, self.frequencies.len()))
            .at(Rate::leading(1, self.decimation))
            .with_tunable_history(self.taps.length() - 1)
            .with_filter_delay(self.taps.length(), 1)
            .with_work(
                TRANSFORM_WORK as f64
                    * (2.0 + self.frequencies.len() as f64 / self.decimation as f64),
            )
    }

    fn action(&self, device: &Device) -> Result<Action> {
        self.next_action(device, &mut None)
    }

    fn next_action(&self, device: &Device, cache: &mut ActionCache) -> Result<Action> {
        let known = cache.as_ref().and_then(|cache| cache.downcast_ref::<Shared>());
        let (filter, engine) = match known.filter(|(taps, ..)| *taps == self.taps) {
            Some((_, filter, engine)) => (filter.clone(), engine.clone()),
            None => {
                let filter = self.filter()?;
                let engine = Arc::new(Mutex::new(Engine::new(vec![Plan::of(&filter)], device)?));
                *cache = Some(Box::new((self.taps.clone(), filter.clone(), engine.clone())));
                (filter, engine)
            }
        };
        let each = |filter: Convolution| {
            let receiver =
                Receiver { response: 0, step: filter.turn(1.0), next: filter.rotation(), delay: 0 };
            (receiver, filter)
        };
        let (receivers, filters) = self.receivers(&filter).map(each).unzip();
        Ok(Action::process(Running { engine, receivers, filters, rows: None }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let Ok(filter) = self.filter() else { return Vec::new() };
        vec![interleaved(self.receivers(&filter).flat_map(|each| each.reference(inputs)).collect())]
    }
}

struct Running {
    engine: Arc<Mutex<Engine>>,
    /// As they were before the first run.
    receivers: Vec<Receiver>,
    filters: Vec<Convolution>,
    rows: Option<Rows>,
}

impl Processor for Running {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let mut engine = self.engine.lock();
        let rows = self.rows.take().map_or_else(|| engine.tune(0, &self.receivers), Ok)?;
        engine.run(inputs, vec![Part { rows: self.rows.insert(rows), span, outputs }])
    }

    fn reads_across_seams(&self) -> bool {
        true
    }

    fn longest_run(&self) -> usize {
        self.engine.lock().longest_run()
    }

    fn frame_items(&self) -> usize {
        self.engine.lock().framing().hop
    }

    fn skip(&mut self, outputs: u64) {
        let outputs = outputs + self.rows.take().map_or(0, |rows| rows.done);
        self.receivers.iter_mut().for_each(|each| each.next = each.next.after(outputs));
    }

    fn take_over(&mut self, previous: &mut dyn Any, _: &[&str]) {
        let Some(previous) = previous.downcast_mut::<Self>() else { return };
        previous.skip(0);
        let old = previous.receivers.iter().zip(&previous.filters);
        for ((new, filter), (old, earlier)) in self.receivers.iter_mut().zip(&self.filters).zip(old)
        {
            new.next.phase = filter.phase_after(earlier, old.next.phase);
        }
    }
}
