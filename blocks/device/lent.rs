//! A caller's output memory, which a block on the native engine fills in place.

use std::ptr::NonNull;

use super::slot::Slot;
use super::{Buffer, Chunk, Device};

/// The place for one output's items, from `first` on.
pub(crate) struct Landing {
    memory: NonNull<[u8]>,
    first: u64,
}

// SAFETY: it stands for a `&mut [u8]`.
unsafe impl Send for Landing {}

impl Landing {
    /// `None` unless the memory is aligned for any sample.
    ///
    /// # Safety
    ///
    /// The memory outlives this and every chunk that is made of it, and is not otherwise used where
    /// those lie.
    pub unsafe fn new(memory: &mut [u8], first: u64) -> Option<Self> {
        let aligned = memory.as_ptr().cast::<f32>().is_aligned();
        aligned.then(|| Self { memory: memory.into(), first })
    }

    /// The memory for some items of `size` bytes, if it has them. No earlier ones can follow.
    pub fn take(
        &mut self,
        device: &Device,
        first: u64,
        items: usize,
        size: usize,
    ) -> Option<Buffer> {
        let start = usize::try_from(first.checked_sub(self.first)?).ok()?.checked_mul(size)?;
        let bytes = items * size;
        let rest = self.memory.len().checked_sub(start)?.checked_sub(bytes)?;
        let part = |at, length| {
            // SAFETY: both parts lie within the memory.
            NonNull::slice_from_raw_parts(unsafe { self.memory.cast::<u8>().add(at) }, length)
        };
        let slot = Slot::lent(part(start, bytes));
        (self.memory, self.first) = (part(start + bytes, rest), first + items as u64);
        Some(Buffer::new(device.context.pool.adopt(slot), bytes))
    }
}

impl Chunk {
    /// Whether it lies in its reader's own memory.
    pub fn has_landed(&self) -> bool {
        self.lease.is_lent()
    }
}
