//! Kernel sources, arguments and launches.

use std::fmt::Display;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::kernel::{create_kernel, release_kernel, set_kernel_arg};

use super::context::Context;
use super::driver::{Handle, Lane};
use super::slot::Slot;
use super::{Chunk, Device, Target};
use crate::{Error, Result};

/// The text of a program with one kernel, named `run`.
#[derive(Clone, Default)]
pub(crate) struct Source {
    defines: String,
    code: String,
}

impl Source {
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.defines += &format!("#define {name} {value}\n");
        self
    }

    pub fn flag(self, name: &str, on: bool) -> Self {
        self.define(name, u8::from(on))
    }

    pub fn code(mut self, code: &str) -> Self {
        self.code += code;
        self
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
    /// A `float2`.
    Pair([f32; 2]),
}

/// A kernel object. Its arguments are state, so every block has its own.
pub(crate) struct Kernel {
    handle: Handle,
    group: usize,
    context: Arc<Context>,
}

impl Device {
    /// Makes a kernel that runs in groups of `group` work items.
    pub(crate) fn kernel(&self, source: &Source, group: usize) -> Result<Kernel> {
        let Source { defines, code } = source;
        let text = format!("#define GROUP {group}\n{defines}{}{code}", include_str!("prelude.cl"));
        let driver = self.context.opencl()?;
        let program = self.context.programs.get(driver, &text, &self.context.pool.statistics)?;
        let raw = driver.check("clCreateKernel", create_kernel(program.raw(), c"run"))?;
        // SAFETY: the new reference is ours.
        let handle = unsafe { Handle::new(raw, release_kernel) };
        Ok(Kernel { handle, group, context: self.context.clone() })
    }
}

impl Kernel {
    /// Queues enough groups for `items` work items.
    pub fn launch(&mut self, items: usize, args: &[Arg<'_>]) -> Result<()> {
        if items == 0 {
            return Ok(());
        }
        let driver = self.context.opencl()?;
        driver.check_process()?;
        let mut slots: Vec<&Slot> = Vec::with_capacity(args.len());
        let mut index = 0;
        for arg in args {
            match *arg {
                Arg::Input(Chunk { lease, range }) => {
                    self.set_buffer(&mut index, &mut slots, lease, range.start)
                }
                Arg::Output(Target { lease, range }) => {
                    self.set_buffer(&mut index, &mut slots, lease, range.start)
                }
                Arg::Count(count) => self.set_count(&mut index, count),
                Arg::Long(value) => self.set(&mut index, value),
                Arg::Pair(value) => self.set(&mut index, value),
            }?;
        }
        let (raw, global) = (self.handle.raw(), items.next_multiple_of(self.group));
        // SAFETY: every argument is set, and each kernel keeps within the sizes that it is given.
        driver.submit(Lane::Compute, "clEnqueueNDRangeKernel", &slots, |order| unsafe {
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
        })?;
        self.context.pool.statistics.lock().launches += 1;
        Ok(())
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
        self.set_count(index, offset)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_build_shows_the_device_and_the_log() {
        let device = Device::for_test();
        let source = Source::default().code("KERNEL run() { misspelt_name += 1; }");
        let message = device.kernel(&source, 1).err().unwrap().to_string();
        for part in ["clBuildProgram", "(-11)", device.name(), "driver ", "misspelt_name"] {
            assert!(message.contains(part), "{message}");
        }
    }
}
