//! Times a chain of blocks.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clradio_blocks::{DeviceArray, Exchange, Input, Output, Pinned};
use serde::Serialize;

use crate::{Block, Device, Graph, SampleType};

const TRIALS: usize = 5;
const TRIAL: Duration = Duration::from_millis(100);

/// Input samples per second.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Rate {
    pub median: f64,
    /// The fastest trial less the slowest, over the median.
    pub spread: f64,
}

/// Noise in a device's pool memory, and room for a result.
pub(super) struct Bench {
    device: Device,
    input: Pinned,
    output: Pinned,
    floats: Option<bool>,
}

/// Where the samples are before and after a run.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Device,
    Pool,
}

impl Bench {
    pub fn new(device: &Device) -> Result<Self> {
        // Enough to hide a launch on a GPU, and to leave any cache.
        let most = if device.name() == "native" { 64 << 20 } else { 512 << 20 };
        let bytes = 1 << most.min(device.memory_budget() / 64).max(1).ilog2();
        Ok(Self {
            device: device.clone(),
            input: Pinned::new(device, bytes)?,
            output: Pinned::new(device, 2 * bytes)?,
            floats: None,
        })
    }

    fn fill(&mut self, floats: bool) {
        if self.floats.replace(floats) != Some(floats) {
            let mut rng = fastrand::Rng::with_seed(0);
            let word = |word: &mut [u8; 4]| {
                *word =
                    if floats { (rng.f32() - 0.5).to_ne_bytes() } else { rng.u32(..).to_ne_bytes() }
            };
            self.input.bytes_mut().as_chunks_mut().0.iter_mut().for_each(word);
        }
    }

    fn exchange(&self, blocks: &[Block]) -> Result<Exchange> {
        let mut graph = Graph::new(&self.device);
        let input = graph.input(blocks[0].inputs()[0])?;
        let output = blocks
            .iter()
            .try_fold(input, |port, block| graph.add(block, &[port]).map(|node| node.output(0)))?;
        Ok(Exchange::new(graph, &[input], &[output])?)
    }

    /// The chain's output for the first `bytes` of the noise, as floats.
    pub fn output(&mut self, blocks: &[Block], bytes: usize) -> Result<Vec<f32>> {
        self.fill(blocks[0].inputs()[0].sample_type == SampleType::Complex);
        // The noise repeats, in stretches that every device's bench has.
        let x = &self.input.bytes_mut()[..1 << 16].repeat(bytes.div_ceil(1 << 16))[..bytes];
        let mut exchange = self.exchange(blocks)?;
        let mut y = vec![0.0; exchange.plan(&[bytes], 0)[0] / 4];
        let output = Output::Host(bytemuck::cast_slice_mut(&mut y), None);
        exchange.run(vec![Input::Host(x, None)], 0, vec![output], &mut || true)?;
        Ok(y)
    }

    pub fn measure(&mut self, blocks: &[Block], place: Place) -> Result<Rate> {
        let item = blocks[0].inputs()[0];
        self.fill(item.sample_type == SampleType::Complex);
        let (mut exchange, whole) = (self.exchange(blocks)?, self.input.memory().len());
        // As many samples whatever their size, in whole items.
        let mut bytes = (whole / 8 * item.sample_type.bytes()) / item.bytes() * item.bytes();
        while exchange.plan(&[bytes], 0)[0] > self.output.memory().len() {
            bytes = bytes / item.bytes() / 2 * item.bytes();
        }
        ensure!(bytes > 0, "the device has too little memory for it");
        // SAFETY: nothing writes the input, and only one run at a time has the output.
        let x = unsafe { &self.input.memory().as_ref()[..bytes] };
        let resident = matches!(place, Place::Device)
            .then(|| DeviceArray::upload(&self.device, x))
            .transpose()?;
        let mut run = || -> Result<DeviceArray> {
            let (size, mut kept) = (exchange.plan(&[bytes], 0)[0], DeviceArray::new(&self.device));
            // SAFETY: as above.
            let room = unsafe { self.output.memory().as_mut() };
            ensure!(size <= room.len(), "the device has too little memory for it");
            let (input, output) = match &resident {
                Some(array) => (Input::Device(array.clone()), Output::Device(&mut kept)),
                None => (
                    Input::Host(x, Some(&self.input)),
                    Output::Host(&mut room[..size], Some(&self.output)),
                ),
            };
            exchange.run(vec![input], 0, vec![output], &mut || true)?;
            Ok(kept)
        };
        let mut trial = || -> Result<f64> {
            let (start, mut runs, mut last) = (Instant::now(), 1, run()?);
            while start.elapsed() < TRIAL {
                (runs, last) = (runs + 1, run()?);
            }
            last.wait()?;
            Ok((runs * bytes / item.sample_type.bytes()) as f64 / start.elapsed().as_secs_f64())
        };
        // The first two build the kernels and fill the pool.
        let mut rates = (0..TRIALS + 2).map(|_| trial()).collect::<Result<Vec<_>>>()?.split_off(2);
        rates.sort_by(f64::total_cmp);
        let median = rates[TRIALS / 2];
        Ok(Rate { median, spread: (rates[TRIALS - 1] - rates[0]) / median })
    }
}
