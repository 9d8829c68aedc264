//! Devices and their memory. This is the only code that calls OpenCL.
//!
//! The driver never sees a pointer that the pool does not own: samples enter through
//! [`Device::upload`] and leave through [`Device::download`], which both copy.

pub mod banks;
mod buffer;
mod cache;
mod choice;
mod context;
mod discovery;
mod driver;
mod error;
mod event;
mod foreign;
mod handle;
mod host;
mod includes;
mod info;
mod kernel;
mod launch;
mod lent;
mod merge;
mod naming;
pub mod native;
pub mod os;
mod pinned;
mod pool;
mod program;
mod queue;
mod record;
mod rows;
mod self_test;
mod slot;
mod speed;
mod statistics;
mod transfer;
mod trial;
mod tuning;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use buffer::{Buffer, Chunk, Target};
pub use choice::Choice;
use context::Context;
pub use discovery::{Listing, devices};
pub use error::{Error, ErrorKind, Result};
pub use foreign::UserKernel;
pub use host::HostBuffer;
pub use info::Limits;
pub use kernel::{Kernel, Source};
pub use launch::{Arg, LONGEST_LOOP};
pub use lent::{Borrower, OutputMemory};
pub use merge::FEWEST_TO_MERGE;
pub use pinned::{Loan, Pinned};
use slot::Placement;
pub use statistics::Statistics;
pub use transfer::Download;
pub use trial::{Loops, Run, Workload};
pub use tuning::{Knob, Tuning};

const MIB: usize = 1 << 20;

/// How samples cross between the host and an OpenCL device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transfer {
    /// The host maps the device's buffers. The default on unified memory.
    Mapped,
    /// Pinned staging feeds buffers in the device's own memory. The default on discrete cards.
    Staged,
}

/// What computes on a device.
#[derive(Clone, Copy)]
pub enum Engine {
    /// The built-in CPU engine.
    Native,
    /// An OpenCL driver.
    OpenCl,
}

/// The fewest channels for which a feedback loop can be faster on an OpenCL device than on the CPU.
#[doc(hidden)]
pub const FEWEST_CHANNELS: usize = 8;

/// An OpenCL device or the native engine.
///
/// Every handle to one device shares a context, a buffer pool and queues, from any thread. They are
/// released with the last handle, and with the last graph that was made on one.
#[derive(Clone)]
pub struct Device {
    context: Arc<Context>,
    transfer: Transfer,
    /// The sizes with which blocks plan their kernels.
    #[doc(hidden)]
    pub tuning: Tuning,
    /// Whether kernels are also built in their merged form, which runs many siblings in one launch.
    for_siblings: bool,
    /// Whether `auto` chose the device, rather than the user naming it.
    chosen: bool,
    /// The channels, over all siblings, from which feedback loops run on the device rather than on
    /// the CPU. `None` stands for a number that suits the CPU's cores.
    loops_from: Option<usize>,
}

impl Device {
    /// Opens a device by name.
    ///
    /// | Name | Meaning |
    /// |---|---|
    /// | `auto` | what `CLRADIO_DEVICE` names, else for each graph the faster of the best GPU and `native` |
    /// | `gpu`, `cpu` | the fastest OpenCL device of that type |
    /// | `native` | the built-in engine |
    /// | `1:0`, `radeon` | platform and device index, or part of a name |
    pub fn open(name: &str) -> Result<Self> {
        let name = match name.trim().to_lowercase() {
            name if name == "auto" => setting("CLRADIO_DEVICE").unwrap_or(name),
            name => name,
        };
        Ok(Self { chosen: name == "auto", ..Self::on(discovery::open(&name)?)? })
    }

    /// Uses a `cl_context` and a `cl_device_id` that the application made.
    ///
    /// clradio adds one reference to the context and later removes that one, so the context stays
    /// the application's to destroy.
    ///
    /// # Safety
    ///
    /// Both must be valid handles from the system's OpenCL loader, and the device must belong to
    /// the context.
    pub unsafe fn from_opencl(context: *mut c_void, device: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the handles.
        Self::on(unsafe { Context::adopt(context, device) }?)
    }

    fn on(context: Arc<Context>) -> Result<Self> {
        let tuning = context.driver.as_ref().map_or(Tuning::USUAL, |it| Tuning::kept_for(&it.info));
        let transfer = match setting("CLRADIO_TRANSFER").as_deref() {
            Some("mapped") => Transfer::Mapped,
            Some("staged") => Transfer::Staged,
            None | Some("auto") => tuning.transfer(context.is_discrete()),
            Some(other) => {
                return Err(Error::invalid(format!(
                    "CLRADIO_TRANSFER must be auto, mapped or staged, not {other:?}"
                )));
            }
        };
        let loops_from = context::whole_number("CLRADIO_LOOPS_FROM")?;
        Ok(Self { context, transfer, tuning, for_siblings: false, chosen: false, loops_from })
    }

    /// The same device, with its transfer path forced. The native engine has no transfers.
    #[must_use]
    pub fn with_transfer(self, transfer: Transfer) -> Self {
        Self { transfer, ..self }
    }

    /// The driver's name for the device, or `native`.
    pub fn name(&self) -> &str {
        self.context.name()
    }

    /// The most memory that the pool may hold, in bytes.
    pub fn memory_budget(&self) -> usize {
        self.context.pool.budget()
    }

    /// Sets the memory budget for every user of the device. Graphs size their batches from it, so
    /// set it before making them.
    pub fn set_memory_budget(&self, bytes: usize) {
        self.context.pool.set_budget(bytes);
    }

    /// Sets how long any user of the device waits for one of its commands before giving an error.
    /// The default is two minutes. The native engine has no such waits.
    pub fn set_deadline(&self, deadline: Duration) {
        self.context.driver.iter().for_each(|driver| driver.set_deadline(deadline));
    }

    /// What the device has done since its context was opened.
    pub fn statistics(&self) -> Statistics {
        *self.context.pool.statistics.lock()
    }
}

#[doc(hidden)]
impl Device {
    /// Whether this is the built-in CPU engine.
    pub fn is_native(&self) -> bool {
        self.context.driver.is_none()
    }

    /// Whether this is a card with memory of its own.
    pub fn is_discrete(&self) -> bool {
        self.context.is_discrete()
    }

    /// Whether `auto` chose the device, so that a block may be moved to another.
    pub fn is_auto(&self) -> bool {
        self.chosen
    }

    /// The same device as if the user had named it, so that no graph is moved off it.
    #[must_use]
    pub fn named(&self) -> Self {
        Self { chosen: false, ..self.clone() }
    }

    /// The same device, which runs feedback loops from so many channels on.
    pub fn with_loops_from(&self, channels: usize) -> Self {
        Self { loops_from: Some(channels), ..self.clone() }
    }

    /// Whether so many sibling loops, each on vectors of `vlen`, run on the device. `any_filters` tells
    /// whether any loop of their graph has a filter in its step, as a clock recovery does.
    pub fn runs_loops(&self, siblings: usize, vlen: usize, any_filters: bool) -> bool {
        /// A core runs about so many single channels as fast as a GPU does any number.
        const FOR_A_CORE: usize = 32;
        let usual = || match vlen {
            FEWEST_CHANNELS.. => FEWEST_CHANNELS,
            // The transfers cost more than such loops do, and more cores don't make those faster.
            _ if self.is_discrete() && !any_filters => FOR_A_CORE,
            _ => FOR_A_CORE * native::threads::count().max(4),
        };
        siblings.saturating_mul(vlen) >= self.loops_from.unwrap_or_else(usual)
    }

    /// Whether a block that was made for one device runs as it would on the other.
    pub fn is_like(&self, other: &Self) -> bool {
        self.shares_memory_with(other) && self.loops_from == other.loops_from
    }

    /// Fails if `bytes` of block state in host memory would exceed the memory budget.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        let budget = self.memory_budget();
        let problem =
            || format!("a block's states need {bytes} bytes, and the memory budget is {budget}");
        (bytes <= budget).then_some(()).ok_or_else(|| Error::new(ErrorKind::Memory, problem()))
    }

    /// The engine whose code a block must supply for this device.
    pub fn engine(&self) -> Engine {
        if self.is_native() { Engine::Native } else { Engine::OpenCl }
    }

    /// Whether a chunk of one device can be used on the other as it is.
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }

    /// A number that is equal for devices that share their memory.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.context).addr()
    }

    /// The usual size of a batch: [`Knob::Batch`], reduced to suit the memory budget.
    pub fn batch_bytes(&self) -> usize {
        1 << (self.tuning[Knob::Batch] * MIB).min(self.memory_budget() / 64).max(1).ilog2()
    }

    /// The batch size for an input of `bytes` that is all available. A discrete card transfers a
    /// batch faster than a long chain's kernels are launched, so a long input gets larger batches.
    pub fn batch_bytes_for(&self, bytes: usize) -> usize {
        let (batch, most) = (self.batch_bytes(), if self.context.is_discrete() { 4 } else { 1 });
        (batch << (bytes / batch / 16).clamp(1, most).ilog2()).min(self.launch_bytes().max(batch))
    }

    /// The most bytes that one kernel launch should read or write, unless a single item is larger.
    pub fn launch_bytes(&self) -> usize {
        let driver = self.context.driver.as_ref();
        let largest = driver.map_or(usize::MAX, |driver| driver.info.limits.largest_buffer);
        1 << (512 * MIB).min(largest / 4).min(self.memory_budget() / 32).max(1).ilog2()
    }

    /// Leases memory for a kernel to write.
    pub fn lease(&self, bytes: usize) -> Result<Buffer> {
        merge::lease(self, bytes).unwrap_or_else(|| self.lease_alone(bytes))
    }

    /// Like [`Self::lease`], but never as part of a buffer that siblings share, so at offset 0.
    pub fn lease_alone(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer::new(self.context.pool.lease(self.placement(), bytes)?, bytes))
    }

    fn placement(&self) -> Placement {
        match (&self.context.driver, self.transfer) {
            (None, _) => Placement::Host,
            (Some(_), Transfer::Mapped) => Placement::Shared,
            (Some(_), Transfer::Staged) => Placement::Device,
        }
    }
}

#[cfg(test)]
impl Device {
    /// The OpenCL device under test.
    pub(crate) fn for_test() -> Self {
        Self::open(&setting("CLRADIO_TEST_DEVICE").unwrap_or("cpu".into())).unwrap()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

/// An environment variable in lower case, unless it is unset or blank.
fn setting(variable: &str) -> Option<String> {
    let value = std::env::var_os(variable)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}
