//! The receivers on the native engine.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_device::native::{simd, threads};
use clradio_device::{Chunk, Device, Target};
use clradio_runtime::item::narrow;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::engine::{Reception, Rows};
use super::phases::{self, Folder, Phases};
use super::plan::{Plan, Receiver, Row, Tuning};
use super::ramp::{self, Ramp};
use super::transpose::{self, LINE};
use crate::Result;
use crate::filter::overlap_save::{Column, Frame, Loaded, Stretch, Summer};
use crate::modulation::oscillator::{Rotation, phasor};

/// So many receivers are stored side by side, and so many frames share one evaluation of a response,
/// as far as their points stay in the cache.
const TILE: (usize, usize) = (32, 8);
const CACHED_POINTS: usize = 1 << 15;
/// Folds that are summed before joining the total, which keeps a large decimation accurate.
const BLOCK: usize = 256;
/// The jobs into which a run is cut, at least, if it has so many tiles.
const JOBS: usize = 16;

pub(super) struct Native {
    forward: Arc<dyn Fft<f32>>,
    stride: Option<usize>,
    /// For each plan.
    inverses: Vec<Inverse>,
}

/// What turns the spectra into the outputs of one plan's receivers.
struct Inverse {
    device: Device,
    inverse: Arc<dyn Fft<f32>>,
    tile: (usize, usize),
    responses: Chunk,
    phases: Phases,
}

/// Some receivers, for some frames.
struct Job<'a> {
    rows: &'a [Row],
    /// Each receiver's weights in the polyphase form. Otherwise there are none.
    weights: &'a [&'a [Complex32]],
    spectra: &'a [Complex32],
    /// For spectra that are not yet as the weights need them.
    folder: Option<&'a Folder>,
    first_output: u64,
    /// Either these receivers' part of each output vector, or these frames' part of each port.
    vectors: Vec<&'a mut [Complex32]>,
    ports: Vec<&'a mut [Complex32]>,
}

/// One port for each receiver, or a single port of vectors.
struct Outputs<'a> {
    ports: Vec<&'a mut [Complex32]>,
    receivers: usize,
}

impl Outputs<'_> {
    fn at(&mut self, output: usize, receiver: usize) -> &mut Complex32 {
        match &mut self.ports[..] {
            [vectors] => &mut vectors[output * self.receivers + receiver],
            ports => &mut ports[receiver][output],
        }
    }
}

impl Native {
    /// `stride` is the least of the plans'.
    pub fn new(plans: &[Plan], stride: Option<usize>, device: &Device) -> Result<Self> {
        let inverses =
            plans.iter().map(|plan| Inverse::new(plan, device)).collect::<Result<_>>()?;
        Ok(Self { forward: FftPlanner::new().plan_fft_forward(plans[0].size()), stride, inverses })
    }

    pub fn run(&mut self, frames: usize, parts: &mut [Reception<'_, '_>]) -> Result<()> {
        let Reception { plan, rows, window, .. } = &parts[0];
        let Inverse { device, phases, .. } = &self.inverses[rows.plan];
        let mut buffer = device.lease(frames * plan.size() * size_of::<Complex32>())?;
        let (mut spectra, x) = (buffer.whole(), stretch(plan, window)?);
        let phases = Some(phases).filter(|_| rows.by_phases && !plan.framing.is_joint);
        let loaded = self.transform(plan, x, phases, spectra.host()?);
        for part in parts {
            self.inverses[part.rows.plan].run(part, spectra.host()?, &loaded)?;
        }
        Ok(())
    }

    /// Fills the spectrum of each frame. Also tells for each whether it has faint samples.
    fn transform(
        &self,
        plan: &Plan,
        x: Stretch<'_>,
        phases: Option<&Phases>,
        spectra: &mut [Complex32],
    ) -> Vec<(Loaded, bool)> {
        let (size, hop) = (plan.size(), plan.framing.hop);
        let (scale, stride) = (plan.scale().recip(), self.stride);
        let mut frames: Vec<_> =
            spectra.chunks_mut(size).map(|it| (it, (Loaded::default(), false))).collect();
        threads::split(&mut frames, 1, 32 * size, |start, frames| {
            let extra = phases.map_or(self.forward.get_outofplace_scratch_len(), Phases::scratch);
            threads::with_scratch(size + extra, |scratch| {
                let (frame, scratch) = scratch.split_at_mut(size);
                for ((bins, (loaded, is_faint)), index) in frames.iter_mut().zip(start..) {
                    let x = x.within(index * hop, size);
                    *loaded = match phases {
                        Some(by) => x.process(scale, frame, |it| by.transform([it, bins, scratch])),
                        None => x.transform(scale, &*self.forward, [frame, bins, scratch]),
                    };
                    *is_faint =
                        stride.is_some_and(|it| Frame::has_faint_samples(x, loaded.level, it));
                }
            });
        });
        frames.into_iter().map(|(_, loaded)| loaded).collect()
    }
}

fn stretch<'a>(plan: &Plan, [before, x]: &'a [Chunk; 2]) -> Result<Stretch<'a>> {
    let floats = plan.filter.input.floats();
    Ok(Stretch { parts: [before.host()?, x.host()?], floats: (floats, floats), channel: 0 })
}

impl Inverse {
    fn new(plan: &Plan, device: &Device) -> Result<Self> {
        let room = (CACHED_POINTS / plan.bins).max(1);
        // Joint frames can be long for a decimation, and then its responses leave the cache.
        let receivers =
            if plan.framing.is_joint { (room / TILE.1).max(1).next_multiple_of(2) } else { room };
        let receivers = receivers.min(TILE.0);
        Ok(Self {
            device: device.clone(),
            inverse: FftPlanner::new().plan_fft_inverse(plan.bins),
            tile: (receivers, room.div_ceil(receivers).min(TILE.1)),
            responses: device.table(&plan.table)?,
            phases: Phases::new(plan),
        })
    }

    fn run(
        &mut self,
        part: &mut Reception<'_, '_>,
        spectra: &[Complex32],
        loaded: &[(Loaded, bool)],
    ) -> Result<()> {
        let Reception { plan, rows, turn, count, .. } = *part;
        let (&Rows { ref tuning, done, by_phases, .. }, frames) = (rows, part.frames());
        let (x, decimation) = (stretch(plan, &part.window)?, plan.filter.decimation);
        let ports = part.outputs.iter_mut().map(Target::host).collect::<Result<_>>()?;
        let (receivers, loaded) = (tuning.rows.len(), &loaded[..frames]);
        let (mut y, spectra) = (Outputs { ports, receivers }, &spectra[..frames * plan.size()]);
        let folder = (by_phases && plan.framing.is_joint).then(|| Folder::new(plan, turn));
        let (mut rows, mut weights) = (Cow::from(&tuning.rows), Vec::new());
        if by_phases {
            weights = self.phases.weights(plan, &tuning.receivers, &self.device)?;
            // The weights hold all that the other form's mixers make up for.
            for (row, Receiver { next, .. }) in rows.to_mut().iter_mut().zip(&tuning.receivers) {
                (row.phase, row.step_in_frame) = (next.phase, next.step);
            }
        } else if turn != 0 {
            rows.to_mut().iter_mut().for_each(|row| row.turn = row.turn.wrapping_add(turn));
        }
        let weights = weights.iter().map(Chunk::host).collect::<Result<Vec<_>>>()?;

        let streams = receivers % LINE == 0 && size_of_val(y.ports[0]) >= threads::PAST_THE_CACHE;
        let mut jobs = self.jobs(plan, (&rows, &weights), (spectra, folder.as_ref()), done, &mut y);
        let responses = self.responses.host()?;
        let points: usize = tuning.rows.iter().map(|row| 4 * row.folds as usize + 64).sum();
        let cost = (points / jobs.len()).saturating_mul(frames * plan.bins);
        threads::split(&mut jobs, 1, cost, |_, jobs| {
            jobs.iter_mut().for_each(|job| self.work(plan, responses, job, streams))
        });

        for (index, (Loaded { level, .. }, is_faint)) in loaded.iter().enumerate() {
            let (first, hop) = (index * plan.hop(), plan.hop());
            let x = x.within(first * decimation, plan.size());
            let stride = plan.stride().filter(|_| *is_faint);
            if let Some(frame) = stride.and_then(|it| Frame::with_faint_samples(x, *level, it)) {
                let outputs = first..count.min(first + hop);
                sum_faint_outputs(plan, tuning, &frame, (done, outputs), &mut y);
            }
        }
        let finite = loaded.iter().all(|(frame, _)| frame.finite);
        for (columns, unused, length) in &tuning.lengths {
            let x = x.within(*unused, (count - 1) * decimation + length);
            x.mend(*length, finite, |windows, value| {
                for m in windows.start.div_ceil(decimation)..windows.end.div_ceil(decimation) {
                    columns.clone().for_each(|receiver| *y.at(m, receiver) = value);
                }
            });
        }
        Ok(())
    }

    fn jobs<'a>(
        &self,
        plan: &Plan,
        (rows, weights): (&'a [Row], &'a [&'a [Complex32]]),
        (spectra, folder): (&'a [Complex32], Option<&'a Folder>),
        first_output: u64,
        y: &'a mut Outputs<'_>,
    ) -> Vec<Job<'a>> {
        // A job that arranges its spectra does so for all receivers, and keeps them in the cache.
        let (frames, least) = folder.map_or((self.tile.1, JOBS), |_| (self.tile.1.div_ceil(2), 1));
        let (groups, outputs) = (spectra.chunks(frames * plan.size()), frames * plan.hop());
        let has_ports = y.ports.len() == rows.len();
        let unit = if has_ports { self.tile.0.min(LINE) } else { self.tile.0 };
        let band = rows.len().div_ceil(least.div_ceil(groups.len())).next_multiple_of(unit);
        let each = outputs * if has_ports { 1 } else { rows.len() };
        let mut parts = Vec::from_iter(y.ports.iter_mut().map(|port| port.chunks_mut(each)));
        let mut jobs = Vec::new();
        for (spectra, first_output) in groups.zip((first_output..).step_by(outputs)) {
            let (earlier, mut parts) = (jobs.len(), parts.iter_mut().filter_map(Iterator::next));
            for (rows, first) in rows.chunks(band).zip((0..).step_by(band)) {
                let weights = weights.get(first..).unwrap_or_default();
                let ports = parts.by_ref().take(if has_ports { rows.len() } else { 0 }).collect();
                jobs.push(Job {
                    rows,
                    weights,
                    spectra,
                    folder,
                    first_output,
                    vectors: Vec::new(),
                    ports,
                });
            }
            for vector in parts.flat_map(|part| part.chunks_mut(rows.len())) {
                let bands = jobs[earlier..].iter_mut().zip(vector.chunks_mut(band));
                bands.for_each(|(job, y)| job.vectors.push(y));
            }
        }
        jobs
    }

    fn work(&self, plan: &Plan, responses: &[Complex32], job: &mut Job<'_>, streams: bool) {
        let (bins, hop) = (plan.bins, plan.hop());
        let count = job.ports.first().map_or(job.vectors.len(), |port| port.len());
        let points = job.spectra.len() / plan.size() * bins;
        // Lines that are a power of two apart would compete for one set of the cache.
        let pitch = count.next_multiple_of(16) + 8;
        let extra = self.inverse.get_inplace_scratch_len().max(points + 3 * bins + ramp::LANES);
        let all_points = points * if job.weights.is_empty() { 1 } else { self.tile.0 };
        let arranged = job.folder.map_or(0, |_| job.spectra.len());
        threads::with_scratch(arranged + self.tile.0 * pitch + all_points + extra, |scratch| {
            let (arranged, scratch) = scratch.split_at_mut(arranged);
            let spectra = job.folder.map_or(job.spectra, |it| it.arrange(job.spectra, arranged));
            let (tile, scratch) = scratch.split_at_mut(self.tile.0 * pitch);
            let (all_frames, scratch) = scratch.split_at_mut(all_points);
            let mut first = 0;
            while first < job.rows.len() {
                // A tile that doesn't start on a line of the cache ends on one.
                let skew = job.vectors.first().map_or(0, |it| it[first..].as_ptr().addr() % 64);
                let width = if streams && skew > 0 { (64 - skew).div_ceil(8) } else { self.tile.0 };
                let rows = &job.rows[first..job.rows.len().min(first + width.min(self.tile.0))];
                if let Some(weights) = job.weights.get(first..first + rows.len()) {
                    phases::multiply(weights, spectra, bins, all_frames);
                }
                for (n, (row, outputs)) in rows.iter().zip(tile.chunks_mut(pitch)).enumerate() {
                    let frames = &mut all_frames[n * points % all_points..][..points];
                    if job.weights.is_empty() {
                        fold(plan, (row, responses), job.spectra, frames, scratch);
                    }
                    self.inverse.process_with_scratch(frames, scratch);
                    let start = Rotation::new(row.phase, row.step).after(job.first_output);
                    let outputs = job.ports.get_mut(first + n).map_or(outputs, |port| &mut **port);
                    let frames = frames.chunks(bins).zip(outputs[..count].chunks_mut(hop));
                    mix(row, start, hop, frames, scratch);
                }
                let columns = first..first + rows.len();
                vectorized!(simd => transpose::store(simd, (tile, pitch), &mut job.vectors, columns, streams && skew == 0));
                first += rows.len();
            }
        });
    }
}

/// Sums again those outputs of one frame that its rounding would drown. So many came before the run.
fn sum_faint_outputs(
    plan: &Plan,
    Tuning { columns, receivers, .. }: &Tuning,
    frame: &Frame,
    (earlier, own): (u64, Range<usize>),
    y: &mut Outputs<'_>,
) {
    for (index, &Column { phase, step, turn, .. }) in columns.iter().enumerate() {
        let Receiver { response, delay, .. } = receivers[index];
        let (profile, taps) = (plan.profiles[response].0, &plan.responses[response].taps);
        // A shorter filter's window ends where the longest one's does, but for its delay.
        let start =
            |m: usize| m * plan.filter.decimation + plan.filter.length() - taps.len() - delay;
        let drowns = |m: &usize| frame.drowns(profile, start(*m), *y.at(own.start + m, index));
        let outputs: Vec<_> = (0..own.len()).filter(drowns).collect();
        if outputs.is_empty() {
            continue;
        }
        let turned = |(k, tap): (usize, &Complex64)| tap * phasor(turn.wrapping_mul(k as u64));
        let summer =
            Summer::new(taps.iter().enumerate().rev().map(turned).collect(), profile, plan.size());
        let starts: Vec<_> = outputs.iter().copied().map(start).collect();
        for (m, sum) in outputs.into_iter().zip(frame.sums(&summer, &starts)) {
            let mixer = Rotation::new(phase, step).after(earlier + (own.start + m) as u64);
            *y.at(own.start + m, index) = sum * narrow(phasor(mixer.phase));
        }
    }
}

/// Fills `frames` with a receiver's bins of each spectrum, filtered and folded.
fn fold(
    plan: &Plan,
    (row, responses): (&Row, &[Complex32]),
    spectra: &[Complex32],
    frames: &mut [Complex32],
    scratch: &mut [Complex32],
) {
    let (bins, size, folds) = (plan.bins, plan.size(), row.folds as usize);
    let (response, scratch) = scratch.split_at_mut(bins);
    let (plain, scratch) = scratch.split_at_mut(bins);
    let (phasors, scratch) = scratch.split_at_mut(bins + ramp::LANES);
    // A delay's ramp, its phasor at the next fold, and its turn over a fold.
    let turned = |bin: usize| phasor(row.turn.wrapping_mul(bin as u64));
    let mut delay = (row.turn != 0)
        .then(|| (Ramp::new(row.turn), turned(row.first_bin as usize), turned(bins)));
    let table = &responses[row.response as usize..][..plan.terms * folds * bins];
    let mut block = |first: usize, sums: &mut [Complex32]| {
        for fold in first..folds.min(first + BLOCK) {
            let terms = cast_slice(&table[fold * bins..]);
            let values = cast_slice_mut(if delay.is_some() { &mut *plain } else { &mut *response });
            vectorized!(simd => evaluate(simd, terms, 2 * folds * bins, row.fraction, values));
            let start = (row.first_bin as usize + fold * bins) % size;
            if let Some((ramp, first, over_a_fold)) = &mut delay {
                simd::products(plain, ramp.phasors(*first, bins, phasors), response);
                *first *= *over_a_fold;
            }
            let before_the_end = bins.min(size - start);
            let multiply = if fold == first { simd::products } else { simd::add_products };
            for (sums, spectrum) in sums.chunks_mut(bins).zip(spectra.chunks(size)) {
                multiply(&spectrum[start..][..before_the_end], response, sums);
                if before_the_end < bins {
                    let (x, h) = (&spectrum[..bins - before_the_end], &response[before_the_end..]);
                    multiply(x, h, &mut sums[before_the_end..]);
                }
            }
        }
    };
    block(0, frames);
    for first in (BLOCK..folds).step_by(BLOCK) {
        block(first, &mut scratch[..frames.len()]);
        frames.iter_mut().zip(&*scratch).for_each(|(total, sum)| *total += sum);
    }
}

/// y[i] = Σ terms[i + p · pitch] · x^p
#[simd]
fn evaluate<S: Simd>(_: S, terms: &[f32], pitch: usize, x: f32, y: &mut [f32]) {
    const RUN: usize = 64;
    // Without the instruction, `mul_add` is a slow function. On x86 it came with AVX2.
    let fused = S::f32s::LEN > 4 || cfg!(target_arch = "aarch64");
    let step = |sum: f32, term: f32| if fused { sum.mul_add(x, term) } else { sum * x + term };
    let powers = (0..terms.len().div_ceil(pitch)).rev();
    let (runs, rest) = y.as_chunks_mut::<RUN>();
    for (index, run) in runs.iter_mut().enumerate() {
        let mut sums = [0.0; RUN];
        for power in powers.clone() {
            let terms = &terms[power * pitch + index * RUN..][..RUN];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = step(*sum, *term));
        }
        *run = sums;
    }
    for (y, i) in rest.iter_mut().zip(runs.len() * RUN..) {
        *y = powers.clone().fold(0.0, |sum, power| step(sum, terms[power * pitch + i]));
    }
}

/// Multiplies the first points of each frame by a receiver's mixer, into its outputs.
fn mix<'a>(
    row: &Row,
    start: Rotation,
    hop: usize,
    frames: impl Iterator<Item = (&'a [Complex32], &'a mut [Complex32])>,
    phasors: &mut [Complex32],
) {
    let (mut first, between) = (phasor(start.phase), phasor(start.step.wrapping_mul(hop as u64)));
    let ramp = Ramp::new(row.step_in_frame);
    for (points, y) in frames {
        simd::products(&points[..y.len()], ramp.phasors(first, y.len(), phasors), y);
        first *= between;
    }
}
