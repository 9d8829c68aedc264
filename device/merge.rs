//! Runs the launches of sibling blocks as one.
//!
//! While siblings run, their launches are only recorded, and the n-th buffers that they lease are
//! parts of one shared buffer. Launches of one program on the same buffers then differ only in
//! scalars and offsets, which go into [a table](super::rows). Small tables that differ, such as
//! each filter's taps, are uploaded with it. A sibling that differs in more gets its own launch.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::context::Context;
use super::launch::{Bound, Launch};
use super::pool::{Lease, Table};
use super::program::Program;
use super::{Arg, Buffer, Chunk, Device, Kernel, Source, Target};
use crate::Result;

/// The fewest launches worth merging. Fewer cost no more than a merged launch with its table.
pub const FEWEST_TO_MERGE: usize = 4;
/// The alignment of each sibling's part of a buffer, in bytes.
const ALIGNMENT: usize = 64;

thread_local! {
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

struct Recording {
    device: Device,
    /// Each sibling's launches.
    launches: Vec<Vec<Step>>,
    /// For each sibling, whether any of its launches has merged.
    merged: Vec<bool>,
    /// The sibling that runs, and how many buffers it has leased.
    current: (usize, usize),
    /// At index n, the lease that the siblings' n-th buffers share, and its bytes in use.
    shared: Vec<Option<(Arc<Lease>, usize)>>,
    /// The bytes that have been leased since the last launch.
    leased: usize,
}

struct Step {
    program: Arc<Program>,
    group: usize,
    launch: Launch,
}

/// Ends a recording, even on a panic.
struct Stop;

impl Drop for Stop {
    fn drop(&mut self) {
        RECORDING.take();
    }
}

#[doc(hidden)]
impl Device {
    /// Calls `work` with each sibling's index, and merges their launches. No sibling may read what
    /// another writes. Returns for each sibling whether any of its launches merged.
    pub fn together(
        &self,
        siblings: usize,
        mut work: impl FnMut(usize) -> Result<()>,
    ) -> Result<Vec<bool>> {
        let merged = vec![false; siblings];
        if siblings < FEWEST_TO_MERGE || self.is_native() || RECORDING.with_borrow(Option::is_some)
        {
            return (0..siblings).try_for_each(work).map(|()| merged);
        }
        let (device, launches) = (self.clone(), (0..siblings).map(|_| Vec::new()).collect());
        let (current, shared, leased) = Default::default();
        RECORDING.set(Some(Recording { device, launches, merged, current, shared, leased }));
        let _stop = Stop;
        let outcome = (0..siblings).try_for_each(|sibling| {
            RECORDING
                .with_borrow_mut(|all| all.iter_mut().for_each(|all| all.current = (sibling, 0)));
            work(sibling)
        });
        // Flush even after an error: the siblings that have run rely on their output.
        outcome.and(flush())?;
        Ok(RECORDING.take().map(|recording| recording.merged).unwrap_or_default())
    }

    fn queue(&self, program: &Arc<Program>, group: usize, launch: &Launch) -> Result<()> {
        let spare = program.spares.lock().pop();
        let (ours, context) = (Some(program.clone()), self.context.clone());
        let mut kernel = match spare {
            Some(handle) => Kernel { handle, group, ours, context },
            None => self.kernel_of(program, group)?,
        };
        kernel.queue(launch)?;
        program.spares.lock().push(kernel.handle);
        Ok(())
    }
}

pub(super) fn is_recording(context: &Arc<Context>) -> bool {
    RECORDING.with_borrow(|all| all.as_ref().is_some_and(|all| all.is_on(context)))
}

pub(super) fn record(program: &Arc<Program>, group: usize, launch: Launch) {
    RECORDING.with_borrow_mut(|recording| {
        if let Some(Recording { launches, current, .. }) = recording {
            launches[current.0].push(Step { program: program.clone(), group, launch });
        }
    });
}

/// Records a copy.
pub(super) fn copy(device: &Device, source: &Chunk, target: &Target<'_>) -> Result<()> {
    let copier = &device.context.copier;
    if copier.get().is_none()
        && let Some(Kernel { ours: Some(program), group, .. }) =
            device.kernel_if_opencl(&Source::default().code(include_str!("copy.cl")))?
    {
        copier.get_or_init(|| (program, group));
    }
    let all = source.range.start | target.range.start | source.bytes();
    let unit = [8, 4].into_iter().find(|unit| all.is_multiple_of(*unit)).unwrap_or(1);
    let count = source.bytes() / unit;
    let args = [Arg::Input(source), Arg::Output(target), Arg::Count(count), Arg::Count(unit)];
    copier.get().into_iter().try_for_each(|(program, group)| {
        Launch::new(&device.context, *group, [count, 1, 0], &args)
            .map(|launch| record(program, *group, launch))
    })
}

/// The running sibling's part of a buffer, if there is one.
pub(super) fn lease(device: &Device, bytes: usize) -> Option<Result<Buffer>> {
    RECORDING.with_borrow_mut(|recording| {
        Some(recording.as_mut().filter(|all| all.is_on(&device.context))?.lease(bytes))
    })
}

/// Queues the recorded launches. This must precede any wait for their results.
pub(super) fn flush() -> Result<()> {
    let Some(mut recording) = RECORDING.take() else { return Ok(()) };
    let outcome = recording.queue_recorded();
    RECORDING.set(Some(recording));
    outcome
}

/// Identifies a buffer argument. Launches merge only if all their buffers have equal identities.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// Any small table.
    Packed,
    Content([u8; 32]),
    Place(*const Lease),
}

impl Recording {
    fn is_on(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.device.context, context)
    }

    fn lease(&mut self, bytes: usize) -> Result<Buffer> {
        let ((sibling, step), part) = (self.current, bytes.next_multiple_of(ALIGNMENT));
        self.current.1 += 1;
        self.shared.resize(self.shared.len().max(step + 1), None);
        let (lease, start) = match self.shared[step].take() {
            Some((lease, used)) if used + part <= lease.bytes => (lease, used),
            _ => {
                // Recorded launches keep their scratch memory, which must not pile up.
                if self.leased > 2 * self.device.launch_bytes() {
                    self.queue_recorded()?;
                }
                let all = part.saturating_mul(self.launches.len() - sibling);
                let size = all.min(self.device.launch_bytes()).max(bytes);
                self.leased += size;
                (self.device.lease_alone(size)?.lease, 0)
            }
        };
        self.shared[step] = Some((lease.clone(), start + part));
        Ok(Buffer { lease, range: start..start + bytes })
    }

    fn queue_recorded(&mut self) -> Result<()> {
        let launches: Vec<_> = self.launches.iter_mut().map(std::mem::take).collect();
        self.leased = 0;
        let rounds = 0..launches.iter().map(Vec::len).max().unwrap_or(0);
        let sets: Vec<_> = rounds.flat_map(|round| alike(&launches, round)).collect();
        let mut upload = Upload::default();
        let add = |set: &Vec<_>| (set.len() >= FEWEST_TO_MERGE).then(|| upload.add(set));
        let places = Vec::from_iter(sets.iter().map(add));
        let words = Some(upload.words).filter(|words| !words.is_empty());
        let table = words.map(|words| self.device.unshared_table(&words)).transpose()?;
        for (set, place) in sets.into_iter().zip(places) {
            let Step { program, group, launch: first } = set[0].1;
            if let Some((table, (rows, packed))) = table.as_ref().zip(place)
                && let Some(merged) = self.device.merged_form(program, *group)?
            {
                let rows = table.slice(rows.start, rows.len());
                let more = Bound::all(&[Arg::Input(&rows), Arg::Count(first.groups)])?;
                let own = first.args.iter().zip(packed);
                let own = own.map(|(arg, is_packed)| if is_packed { &more[0] } else { arg });
                let launch = Launch {
                    groups: set.len() * first.groups,
                    slice: set.iter().fold(usize::MAX, |all, (_, s)| all.min(s.launch.slice)),
                    args: own.chain(&more).cloned().collect(),
                };
                self.device.queue(&merged, *group, &launch)?;
                set.iter().for_each(|(sibling, _)| self.merged[*sibling] = true);
                continue;
            }
            set.iter()
                .try_for_each(|(_, step)| self.device.queue(program, *group, &step.launch))?;
        }
        Ok(())
    }
}

/// The words that are uploaded for the merged launches of one flush.
#[derive(Default)]
struct Upload {
    words: Vec<u32>,
    /// The offset of each table among the words, in bytes.
    tables: HashMap<[u8; 32], usize>,
}

impl Upload {
    /// Adds a row for each launch of a set. Returns their bytes in the upload, and for each argument
    /// whether it is a table that has been copied there.
    fn add(&mut self, set: &[(usize, &Step)]) -> (Range<usize>, Vec<bool>) {
        fn table(arg: &Bound) -> Option<&Table> {
            let Bound::Buffer { lease, .. } = arg else { return None };
            lease.table.get().map(|table| &**table)
        }
        let all = || set.iter().map(|(_, step)| &step.launch.args);
        let digest = |arg: &Bound| table(arg).map(|table| table.digest);
        let differs = |(n, first)| all().any(|args| digest(&args[n]) != digest(first));
        let packed = Vec::from_iter(set[0].1.launch.args.iter().enumerate().map(differs));
        let mut rows = Vec::new();
        for (arg, is_packed) in all().flat_map(|args| args.iter().zip(&packed)) {
            let start = table(arg).filter(|_| *is_packed).map_or(0, |table| self.place(table));
            rows.extend(arg.words().iter().map(|word| word + start as u32));
        }
        let start = size_of_val(&self.words[..]);
        self.words.extend(rows);
        (start..size_of_val(&self.words[..]), packed)
    }

    fn place(&mut self, Table { digest, content }: &Table) -> usize {
        *self.tables.entry(*digest).or_insert_with(|| {
            let content = content.as_deref().unwrap_or_default();
            let start = size_of_val(&self.words[..]).next_multiple_of(ALIGNMENT);
            self.words.resize((start + content.len()).div_ceil(4), 0);
            cast_slice_mut(&mut self.words)[start..][..content.len()].copy_from_slice(content);
            start
        })
    }
}

/// Groups the siblings' launches number `round` into sets that can merge.
fn alike(launches: &[Vec<Step>], round: usize) -> Vec<Vec<(usize, &Step)>> {
    let (mut sets, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    let steps = launches.iter().enumerate().filter_map(|(n, own)| Some((n, own.get(round)?)));
    for (sibling, step) in steps.filter(|(_, step)| step.launch.groups > 0) {
        let buffers = step.launch.args.iter().filter_map(|arg| match arg {
            Bound::Buffer { lease, .. } => Some(match lease.table.get() {
                Some(table) if table.content.is_some() => Identity::Packed,
                Some(table) => Identity::Content(table.digest),
                None => Identity::Place(Arc::as_ptr(lease)),
            }),
            _ => None,
        });
        let key = (Arc::as_ptr(&step.program), step.launch.groups, Vec::from_iter(buffers));
        let place = *places.entry(key).or_insert(sets.len());
        sets.resize_with(sets.len().max(place + 1), Vec::new);
        sets[place].push((sibling, step));
    }
    sets
}
