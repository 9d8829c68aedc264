//! Runs feedback loops of one kind on an OpenCL device, with a work item for each channel.
//!
//! The states are uploaded with each batch, and downloaded after it with the output counts and
//! tags. The stream waits for that download only if the samples decide a count or a tag.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast, cast_slice, pod_collect_to_vec};
use clradio_device::{Arg, Chunk, Device, Download, Kernel, Source};
use clradio_expression::HELPERS;
use sha2::{Digest, Sha256};

use super::trace::Trace;
use super::{Channels, OUTPUTS, Step};
use crate::fusion::{Fuser, Piece};
use crate::stream::{Outputs, RunReport, Shape};
use crate::{Error, ErrorKind, Result};

/// The most sequential operations in one launch, so that the launch stays short on a small GPU.
const LONGEST_RUN: usize = 1 << 22;
const OPERATIONS_IN_A_STATEMENT: usize = 4;
/// A step of up to so many statements is unrolled so many times. More would overfill an Intel GPU's
/// registers.
const UNROLLED: [(usize, usize); 2] = [(96, 16), (128, 8)];
/// The 32-bit words before the states in a `Lane` of loop.cl.
const HEADER: usize = 4;
/// The site number that identifies a reach among the words of `marks` in loop.cl.
const REACH: u32 = 3;

/// One block's loop, as a device runs it.
pub(super) struct Program {
    kernel: Kernel,
    trace: Trace,
    rows: Chunk,
    /// A hash of the code and the taps. Blocks with equal digests can share a launch.
    pub digest: [u8; 32],
    /// The estimated operations in one step.
    operations: usize,
}

/// One block's part in a launch.
pub(super) struct Share<'a> {
    pub channels: &'a mut Channels,
    pub inputs: Vec<Chunk>,
    pub items: usize,
    /// The most output items that the block may make.
    pub room: usize,
}

/// A block's states while they are being downloaded, after a run of `items` input items.
#[derive(Clone)]
pub(super) struct PendingStates {
    all: Arc<Download>,
    own: Range<usize>,
    items: usize,
}

impl Program {
    pub fn new<S: Step>(step: &S, channels: &Channels, device: &Device) -> Result<Self> {
        let (Shape { inputs, outputs, history, .. }, bank) = (&channels.shape, step.bank());
        let trace = Trace::of(step, channels.start.len(), outputs.len());
        let unrolled = UNROLLED.iter().filter(|_| !S::IS_PACED && !S::HAS_LINE);
        let ahead = unrolled.copied().find(|it| trace.statements <= it.0).map_or(1, |it| it.1);
        let sizes = [
            ("CONSTANTS", trace.constants.len().max(1)),
            ("STATES", channels.start.len()),
            ("FLOATS", inputs[0].sample_type.floats()),
            ("HISTORY", *history),
            ("ARMS", bank.arms),
            ("TAPS", bank.taps),
            ("LINE", S::HAS_LINE.into()),
            ("AHEAD", ahead),
        ];
        let source =
            sizes.iter().fold(Source::default(), |all, (name, size)| all.define(name, size));
        let rounding = format!("{:?}f", bank.between.rounding().unwrap_or(0.0));
        let source = source
            .define("ROUNDING", &rounding)
            .code(include_str!("real.cl"))
            .code(
                &step
                    .recurrence()
                    .map_or(String::new(), |_| [HELPERS, include_str!("traced.cl")].concat()),
            )
            .code(&trace.text)
            .code(include_str!("loop.cl"));
        // Siblings' samples lie far apart in memory, so a wide work group would only wait longer.
        let group = if inputs[0].vlen == 1 { 8 } else { 64 };
        let device = device.for_siblings(false);
        let digest = Sha256::new().chain_update(format!("{sizes:?}{rounding}{}", trace.text));
        Ok(Self {
            kernel: device.fit(|limits| device.kernel(&source, limits.group.min(group)))?,
            rows: device.table(&bank.rows)?,
            digest: digest.chain_update(cast_slice::<_, u8>(&bank.rows)).finalize().into(),
            operations: OPERATIONS_IN_A_STATEMENT * (trace.statements + trace.filters * bank.taps),
            trace,
        })
    }
}

/// `value` as a `Fine` of real.cl: a float and its rounding error.
fn fine(value: f64) -> [u32; 2] {
    let value = value.clamp(f32::MIN.into(), f32::MAX.into());
    cast([value as f32, (value - f64::from(value as f32)) as f32])
}

impl Channels {
    /// Adds a `Lane` of loop.cl for each channel.
    fn store(&self, words: &mut Vec<u32>) {
        let line = self.lines.len() / self.shape.inputs[0].vlen;
        for (channel, states) in self.states.chunks(self.start.len()).enumerate() {
            words.extend([self.wait as u32, 0, 0, self.head as u32]);
            words.extend(states.iter().flat_map(|state| fine(*state)));
            words.extend(cast_slice::<_, u32>(&self.lines[channel * line..][..line]));
            words.extend(&[0; 2][..if line == 0 { 2 } else { 0 }]);
        }
    }

    /// Waits for a pending download of the states, and loads them. A failed download stays pending.
    pub fn wait_for_states(&mut self) -> Result<()> {
        if let Some(PendingStates { all, own, items }) = self.pending.clone() {
            self.load(&pod_collect_to_vec(&all.wait()?[own]), items);
        }
        self.pending = None;
        Ok(())
    }

    fn load(&mut self, words: &[u32], items: usize) {
        let (vlen, each) = (self.shape.inputs[0].vlen, self.start.len());
        let line = self.lines.len() / vlen;
        self.wait = (words[0] as usize).saturating_sub(items);
        self.head = words[3] as usize % (line / 4).max(1);
        for (channel, lane) in words.chunks(words.len() / vlen).enumerate() {
            let (states, rest) = cast_slice::<_, f32>(&lane[HEADER..]).split_at(2 * each);
            for (state, parts) in self.states[channel * each..].iter_mut().zip(states.chunks(2)) {
                *state = f64::from(parts[0]) + f64::from(parts[1]);
            }
            self.lines[channel * line..][..line].copy_from_slice(&rest[..line]);
        }
    }
}

/// Runs several blocks' loops together. All must have the same ports and the same program digest.
pub(super) fn run(
    fuser: &mut Fuser,
    programs: &mut [&mut Program],
    shares: &mut [Share<'_>],
) -> Result<Vec<(Outputs, RunReport)>> {
    let (device, shape) = (fuser.device.clone(), shares[0].channels.shape.clone());
    let (x, places) =
        in_one_buffer(fuser, shares.iter().flat_map(|share| &share.inputs).collect())?;
    let (mut blocks, mut lanes, mut starts, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for item in &shape.outputs {
        for share in shares.iter() {
            starts.push(bytes);
            bytes += (share.room * item.bytes()).next_multiple_of(8);
        }
    }
    let start = |block: usize, port: usize| starts.get(port * programs.len() + block).copied();
    for (block, (share, inputs)) in shares.iter().zip(places.chunks(shape.inputs.len())).enumerate()
    {
        let places = (0..2)
            .map(|port| inputs.get(port).copied())
            .chain((0..OUTPUTS).map(|port| start(block, port)));
        blocks.extend([share.items as u32, share.room as u32]);
        blocks.extend(places.map(|bytes| bytes.unwrap_or(0) as u32 / 4));
        let constants = &programs[block].trace.constants;
        blocks.extend(
            (0..constants.len().max(1)).flat_map(|n| fine(*constants.get(n).unwrap_or(&0.0))),
        );
        share.channels.store(&mut lanes);
    }
    let starts: Vec<Vec<_>> = (0..shares.len())
        .map(|block| (0..OUTPUTS).filter_map(|port| start(block, port)).collect())
        .collect();

    let (vlen, Program { kernel, trace, rows, operations, .. }) =
        (shape.inputs[0].vlen, &mut *programs[0]);
    let (count, steps) =
        (shares.len() * vlen, shares.iter().map(|share| share.room).max().unwrap_or(0));
    let (mut y, mut states) = (device.lease(bytes)?, device.lease(size_of_val(&lanes[..]))?);
    let has_marks = trace.reaches || !trace.marks.is_empty();
    let mut marks = device.lease(if has_marks { 8 * count * steps } else { 0 })?;
    let (blocks, most) =
        (device.unshared_table(&blocks)?, (LONGEST_RUN / *operations).clamp(1, steps.max(1)));
    device.copy(&device.unshared_table(&lanes)?, states.whole())?;
    for _ in 0..steps.div_ceil(most) {
        let (inputs, outputs) =
            ([x.clone(), blocks.clone(), rows.clone()], [y.whole(), states.whole(), marks.whole()]);
        kernel.launch_teams(
            count,
            1,
            most * *operations,
            &Arg::ports(&inputs, &outputs, [count, vlen, most]),
        )?;
    }

    let (y, all) = (y.freeze(), Arc::new(device.fetch(states.freeze())?));
    let each = all.bytes() / shares.len();
    let mut reports: Vec<_> =
        shares.iter().map(|share| (share.room, RunReport::default())).collect();
    if shape.has_variable_rate() || has_marks {
        let lanes: Vec<u32> = pod_collect_to_vec(all.wait()?);
        // A faulty device may have written anything.
        let is_plausible = |(share, lane): (&Share<'_>, &[u32])| {
            lane[1].max(lane[2].div_ceil(2)) as usize <= share.room
        };
        if !shares.iter().zip(lanes.chunks(each / 4)).all(is_plausible) {
            return Err(impossible_counts(&device));
        }
        let marked = lanes.chunks(each / 4).map(|lane| lane[2] as usize).max().unwrap_or(0);
        let marks: Vec<u32> = match 4 * count * marked {
            0 => Vec::new(),
            bytes => pod_collect_to_vec(device.fetch(marks.freeze().slice(0, bytes))?.wait()?),
        };
        for (block, (share, lane)) in shares.iter_mut().zip(lanes.chunks(each / 4)).enumerate() {
            share.channels.load(lane, share.items);
            let own = marks.iter().skip(block).step_by(count).take(lane[2] as usize);
            reports[block] = (
                lane[1] as usize,
                read_marks(trace, own).ok_or_else(|| impossible_counts(&device))?,
            );
        }
    } else {
        for (share, start) in shares.iter_mut().zip((0..).step_by(each)) {
            let (all, own) = (all.clone(), start..start + each);
            share.channels.pending = Some(PendingStates { all, own, items: share.items });
        }
    }
    let result = |((made, report), starts): ((usize, _), Vec<usize>)| {
        let pieces = shape.outputs.iter().zip(starts).map(|(item, start)| {
            Vec::from_iter((made > 0).then(|| Piece::Stored(y.slice(start, made * item.bytes()))))
        });
        (pieces.collect(), report)
    };
    Ok(reports.into_iter().zip(starts).map(result).collect())
}

/// Decodes the words that one lane wrote to `marks`. Returns `None` if they are malformed.
fn read_marks<'a>(trace: &Trace, mut words: impl Iterator<Item = &'a u32>) -> Option<RunReport> {
    let mut report = RunReport::default();
    while let Some(word) = words.next() {
        let (output, site) = (word / 4, word % 4);
        if site == REACH {
            report.reaches.push((output as usize, words.next()?.cast_signed().into()));
        } else {
            let (key, back) = trace.marks.get(site as usize)?;
            report.marks.push((i64::from(output) - back, *key));
        }
    }
    Some(report)
}

fn impossible_counts(device: &Device) -> Error {
    Error::new(ErrorKind::Driver, format!("{} gave a loop's counts that cannot be", device.name()))
}

/// A chunk that holds all `parts`, and each part's offset in it. Copies only if necessary.
fn in_one_buffer(fuser: &mut Fuser, parts: Vec<&Chunk>) -> Result<(Chunk, Vec<usize>)> {
    if let Some(found) = Chunk::around(&parts) {
        return Ok(found);
    }
    let places =
        parts.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part.bytes())));
    let pieces = parts.iter().map(|part| Piece::Stored((*part).clone()));
    Ok((fuser.join(pieces.collect(), 4)?, places.collect()))
}
