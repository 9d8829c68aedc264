//! Gives a kernel its arguments and queues it, in slices that each take a short time.

use std::ptr;

use bytemuck::Pod;
use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::kernel::set_kernel_arg;

use super::driver::Lane;
use super::event::Event;
use super::slot::Slot;
use super::{Chunk, Kernel, Limits, Target, speed};
use crate::{Error, Result};

/// What any work item costs, in [steps](speed): a trip to memory, and a few sines or roots.
const BASE_STEPS: usize = 64;

/// A slice is at least one group, so no work item should take more steps than about this.
pub(crate) const LONGEST_LOOP: usize = 1 << 14;

/// Some drivers count a launch's work items in 32 bits.
const MOST_ITEMS: usize = 1 << 31;

impl Limits {
    /// The work items that should share a task of so many steps.
    pub fn team(self, steps: usize) -> usize {
        steps.div_ceil(LONGEST_LOOP).next_power_of_two().min(self.group)
    }
}

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Arg<'a> {
    /// Declared as `INPUT(name)`.
    Input(&'a Chunk),
    /// Declared as `OUTPUT(name)`.
    Output(&'a Target<'a>),
    /// A `uint`.
    Count(usize),
    /// A `ulong`.
    Long(u64),
    /// A `float`.
    Real(f32),
    /// A `float2`.
    Pair([f32; 2]),
}

impl<'a> Arg<'a> {
    /// A block's inputs and outputs, and then some counts.
    pub fn ports<const N: usize>(
        inputs: &'a [Chunk],
        outputs: &'a [Target<'a>],
        counts: [usize; N],
    ) -> Vec<Self> {
        let buffers = inputs.iter().map(Self::Input).chain(outputs.iter().map(Self::Output));
        buffers.chain(counts.map(Self::Count)).collect()
    }
}

/// The buffers that a launch reads, and those that it writes.
type Slots<'a> = [Vec<&'a Slot>; 2];

impl Kernel {
    /// Queues enough groups for `items` work items, none of which has a long loop.
    pub fn launch(&mut self, items: usize, args: &[Arg<'_>]) -> Result<()> {
        self.launch_teams(items, 1, 0, args)
    }

    /// Queues `teams` of `size` work items, each of which shares so many [steps](speed).
    pub fn launch_teams(
        &mut self,
        teams: usize,
        size: usize,
        steps: usize,
        args: &[Arg<'_>],
    ) -> Result<()> {
        let speed = self.context.opencl()?.info.speed.get().unwrap_or(&speed::ASSUMED);
        let (budget, in_group) =
            (speed * self.context.launch_time.as_secs_f64(), self.group / size);
        let slice = budget / (in_group as f64 * (steps as f64 + (size * BASE_STEPS) as f64));
        self.launch_groups(teams.div_ceil(in_group), (slice as usize).max(1), args)
    }

    /// One launch, however long it takes.
    pub(super) fn launch_whole(&mut self, items: usize, args: &[Arg<'_>]) -> Result<()> {
        self.launch_groups(items.div_ceil(self.group), usize::MAX, args)
    }

    fn launch_groups(&mut self, groups: usize, slice: usize, args: &[Arg<'_>]) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        self.context.opencl()?.check_process()?;
        let (slots, slice) = (self.set_all(args)?, slice.min(MOST_ITEMS / self.group));
        // With only two slices in the queue, other streams get their turns.
        let mut queued: [Option<Event>; 2] = [None, None];
        for first in (0..groups).step_by(slice) {
            queued[0].take().map_or(Ok(()), |event| event.wait())?;
            if self.ours {
                self.set_count(&mut 0, first)?;
            }
            queued = [queued[1].take(), Some(self.enqueue(slice.min(groups - first), &slots)?)];
        }
        Ok(())
    }

    fn enqueue(&self, groups: usize, [reads, writes]: &Slots<'_>) -> Result<Event> {
        let (raw, global) = (self.handle.raw(), groups * self.group);
        let event = self.context.opencl()?.submit(
            Lane::Compute,
            "clEnqueueNDRangeKernel",
            [reads, writes],
            // SAFETY: every argument is set, and each kernel keeps within the sizes that it is given.
            |order| unsafe {
                enqueue_nd_range_kernel(
                    order.queue,
                    raw,
                    1,
                    ptr::null(),
                    &global,
                    &self.group,
                    order.count,
                    order.after,
                )
            },
        )?;
        self.context.pool.statistics.lock().launches += 1;
        Ok(event)
    }

    fn set_all<'a>(&self, args: &[Arg<'a>]) -> Result<Slots<'a>> {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let mut index = self.ours.into();
        for arg in args {
            match *arg {
                Arg::Input(Chunk { lease, range }) => {
                    self.set_buffer(&mut index, &mut reads, lease, range.start)
                }
                Arg::Output(Target { lease, range }) => {
                    self.set_buffer(&mut index, &mut writes, lease, range.start)
                }
                Arg::Count(count) => self.set_count(&mut index, count),
                Arg::Long(value) => self.set(&mut index, value),
                Arg::Real(value) => self.set(&mut index, value),
                Arg::Pair(value) => self.set(&mut index, value),
            }?;
        }
        Ok([reads, writes])
    }

    fn set_buffer<'a>(
        &self,
        index: &mut u32,
        slots: &mut Vec<&'a Slot>,
        slot: &'a Slot,
        offset: usize,
    ) -> Result<()> {
        slots.push(slot);
        self.set(index, slot.raw().expose_provenance())?;
        if self.ours { self.set_count(index, offset) } else { Ok(()) }
    }

    fn set_count(&self, index: &mut u32, count: usize) -> Result<()> {
        let count = u32::try_from(count)
            .map_err(|_| Error::invalid(format!("{count} is too large for a kernel")))?;
        self.set(index, count)
    }

    fn set<T: Pod>(&self, index: &mut u32, value: T) -> Result<()> {
        // SAFETY: the driver copies the value, and `launch` has the kernel to itself.
        let status = unsafe {
            set_kernel_arg(self.handle.raw(), *index, size_of::<T>(), (&raw const value).cast())
        };
        *index += 1;
        self.context.opencl()?.check("clSetKernelArg", status)
    }
}
