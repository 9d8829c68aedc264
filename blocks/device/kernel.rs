//! Kernel sources, arguments and launches.

use std::ffi::CString;
use std::fmt::Display;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::error_codes::CL_INVALID_KERNEL_NAME;
use opencl3::kernel::{
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE, CL_KERNEL_NUM_ARGS, CL_KERNEL_WORK_GROUP_SIZE,
    create_kernel, get_kernel_info, get_kernel_work_group_info, release_kernel, set_kernel_arg,
};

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

/// A kernel object. Its arguments are state, so every block has its own.
pub(crate) struct Kernel {
    handle: Handle,
    group: usize,
    /// Whether each buffer comes with an offset, as it does in our own kernels.
    offsets: bool,
    context: Arc<Context>,
}

impl Device {
    /// Makes a kernel that runs in groups of `group` work items.
    pub(crate) fn kernel(&self, source: &Source, group: usize) -> Result<Kernel> {
        let Source { defines, code } = source;
        let text = format!("#define GROUP {group}\n{defines}{}{code}", include_str!("prelude.cl"));
        let (driver, program) = (self.context.opencl()?, self.program(&text)?);
        let raw = driver.check("clCreateKernel", create_kernel(program.raw(), c"run"))?;
        // SAFETY: the new reference is ours.
        let handle = unsafe { Handle::new(raw, release_kernel) };
        Ok(Kernel { handle, group, offsets: true, context: self.context.clone() })
    }

    /// A kernel with the device's usual group, or `None` on the native engine.
    pub(crate) fn kernel_if_opencl(&self, source: &Source) -> Result<Option<Kernel>> {
        self.limits().map(|limits| self.kernel(source, limits.group)).transpose()
    }

    /// A user's kernel, compiled as it stands. Its buffers must start at offset 0.
    pub(crate) fn foreign_kernel(
        &self,
        text: &str,
        name: &str,
        arguments: usize,
    ) -> Result<Kernel> {
        let driver = self.context.opencl()?;
        let (Ok(c_name), false) =
            (CString::new(name), text.contains('\0') || text.trim().is_empty())
        else {
            return Err(Error::invalid("a kernel's source and name must be text, and not empty"));
        };
        let raw = match create_kernel(self.program(text)?.raw(), &c_name) {
            Err(CL_INVALID_KERNEL_NAME) => {
                return Err(Error::invalid(format!("the source has no kernel {name:?}")));
            }
            created => driver.check("clCreateKernel", created)?,
        };
        // SAFETY: the new reference is ours.
        let handle = unsafe { Handle::new(raw, release_kernel) };
        let declared =
            u32::from(driver.check("clGetKernelInfo", get_kernel_info(raw, CL_KERNEL_NUM_ARGS))?);
        if declared as usize != arguments {
            return Err(Error::invalid(format!(
                "the kernel {name:?} has {declared} arguments, but the inputs, outputs and parameters are {arguments}"
            )));
        }
        let ask = |what| {
            driver.check(
                "clGetKernelWorkGroupInfo",
                get_kernel_work_group_info(raw, driver.info.device.id(), what),
            )
        };
        let group = match Vec::<usize>::from(ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?).first() {
            Some(required @ 1..) => *required,
            _ => usize::from(ask(CL_KERNEL_WORK_GROUP_SIZE)?)
                .clamp(1, driver.info.limits.group.min(64)),
        };
        Ok(Kernel { handle, group, offsets: false, context: self.context.clone() })
    }

    fn program(&self, text: &str) -> Result<Arc<Handle>> {
        self.context.programs.get(self.context.opencl()?, text, &self.context.pool.statistics)
    }
}

impl Kernel {
    /// The work items in a group.
    pub fn group(&self) -> usize {
        self.group
    }

    /// Queues enough groups for `items` work items.
    pub fn launch(&mut self, items: usize, args: &[Arg<'_>]) -> Result<()> {
        if items == 0 {
            return Ok(());
        }
        let driver = self.context.opencl()?;
        driver.check_process()?;
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let mut index = 0;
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
        let (raw, global) = (self.handle.raw(), items.next_multiple_of(self.group));
        driver.submit(
            Lane::Compute,
            "clEnqueueNDRangeKernel",
            [&reads, &writes],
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
        if self.offsets { self.set_count(index, offset) } else { Ok(()) }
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
