//! The buffer pool of one context.
//!
//! Sizes are rounded up to powers of two, so a running stream keeps reusing the same few buffers.
//! No thread holds the pool's lock while it waits for the device, and every wait is bounded.

use std::collections::{HashMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::driver::Driver;
use super::slot::{PAGE, Placement, Slot};
use super::{Chunk, Statistics};
use crate::{Error, ErrorKind, Result};

/// With this many returned buffers of a size still in flight, a lease waits for the oldest rather
/// than allocate. This is what stops the host from running ever further ahead of the device.
const IN_FLIGHT: usize = 4;
/// How long a full pool waits with no lease coming back before it gives up.
const FULL_POOL_TIMEOUT: Duration = Duration::from_secs(2);
/// Before the pool grows, it frees the buffers that it has not needed for this long. Otherwise it
/// would keep the largest burst of every size. A stream that allocates nothing frees nothing.
const SURPLUS_PERIOD: Duration = Duration::from_secs(10);

pub(super) struct Pool {
    driver: Option<Arc<Driver>>,
    state: Mutex<State>,
    returned: Condvar,
    /// If both are locked, `state` is locked first.
    pub statistics: Mutex<Statistics>,
}

struct State {
    budget: usize,
    idle: HashMap<(Placement, usize), Idle>,
    /// When the pool last looked for surplus slots.
    period_start: Instant,
}

/// The returned slots of one placement and size.
#[derive(Default)]
struct Idle {
    /// Oldest first.
    slots: VecDeque<Slot>,
    /// How many of them no lease has needed since [`State::period_start`].
    surplus: usize,
}

/// What a lease does next, outside the lock.
enum Step {
    Reuse(Slot),
    Allocate,
    Evict(Slot),
}

impl Pool {
    pub fn new(driver: Option<Arc<Driver>>, budget: usize) -> Arc<Self> {
        let state = State { budget, idle: HashMap::new(), period_start: Instant::now() };
        let state = Mutex::new(state);
        Arc::new(Self { driver, state, returned: Condvar::new(), statistics: Mutex::default() })
    }

    pub fn budget(&self) -> usize {
        self.state.lock().budget
    }

    pub fn set_budget(&self, budget: usize) {
        self.state.lock().budget = budget;
        self.trim_to(budget);
        self.returned.notify_all();
    }

    /// Frees the buffers that nobody has leased.
    pub fn free_idle(&self) {
        self.trim_to(0);
    }

    /// Leases at least `bytes` with no command in flight.
    pub fn lease(self: &Arc<Self>, placement: Placement, bytes: usize) -> Result<Lease> {
        let bytes = self.size_for(bytes)?;
        let slot = loop {
            match self.next_step(placement, bytes)? {
                Step::Reuse(mut slot) => match slot.wait_and_reset() {
                    Ok(()) => break slot,
                    // The failed command was an earlier holder's, and is reported there.
                    Err(_) => self.discard(slot),
                },
                Step::Allocate => break self.allocate(placement, bytes)?,
                Step::Evict(slot) => self.discard(slot),
            }
        };
        self.statistics.lock().leased_bytes += bytes;
        Ok(self.adopt(slot))
    }

    /// Wraps a slot in a lease. A slot over a caller's memory is neither counted nor pooled.
    pub fn adopt(self: &Arc<Self>, slot: Slot) -> Lease {
        Lease { slot: Some(slot), pool: self.clone(), table: OnceLock::new(), moved: None }
    }

    fn size_for(&self, bytes: usize) -> Result<usize> {
        let mut largest = usize::MAX / 2;
        if let Some(driver) = &self.driver {
            driver.check_process()?;
            largest = driver.info.limits.largest_buffer;
        }
        // Staging needs one page more than it offers.
        let largest = (largest / PAGE).saturating_sub(1) * PAGE;
        if bytes > largest {
            return Err(
                self.shortage(format!("{bytes} bytes exceed the largest buffer, {largest}"))
            );
        }
        Ok(bytes.max(PAGE).next_power_of_two().min(largest))
    }

    fn next_step(&self, placement: Placement, bytes: usize) -> Result<Step> {
        let mut state = self.state.lock();
        loop {
            let budget = state.budget;
            let Idle { slots: idle, surplus } = state.idle.entry((placement, bytes)).or_default();
            // On OpenCL a stream also needs the returned slots that are still in flight.
            let needed = if self.driver.is_some() { IN_FLIGHT } else { 1 };
            *surplus = idle.len().saturating_sub(needed).min(*surplus);
            // On the CPU the newest slot is the likeliest to be cached. On OpenCL the oldest is the
            // likeliest to be idle, and querying an unfinished command is slow.
            let quiet = match self.driver {
                None => idle.len().checked_sub(1),
                Some(_) => idle.iter().position(Slot::is_idle),
            };
            let mut statistics = self.statistics.lock();
            let fits = statistics.reserved_bytes.saturating_add(bytes) <= budget;
            let oldest = (!fits || idle.len() >= IN_FLIGHT).then_some(0);
            if let Some(slot) = quiet.or(oldest).and_then(|index| idle.remove(index)) {
                statistics.reuses += 1;
                statistics.waits += u64::from(quiet.is_none());
                return Ok(Step::Reuse(slot));
            }
            if fits {
                statistics.reserved_bytes += bytes;
                statistics.peak_bytes = statistics.peak_bytes.max(statistics.reserved_bytes);
                return Ok(Step::Allocate);
            }
            if bytes <= budget
                && let Some(slot) = state.take_largest()
            {
                return Ok(Step::Evict(slot));
            }
            statistics.waits += 1;
            let leased = statistics.leased_bytes;
            drop(statistics);
            if bytes > budget || self.returned.wait_for(&mut state, FULL_POOL_TIMEOUT).timed_out() {
                return Err(self.shortage(format!(
                    "{bytes} more bytes don't fit the memory budget of {budget}, with {leased} in \
                     use; raise it with set_memory_budget or CLRADIO_MEMORY_MIB"
                )));
            }
        }
    }

    fn allocate(&self, placement: Placement, bytes: usize) -> Result<Slot> {
        let surplus = self.state.lock().take_surplus(Instant::now());
        surplus.into_iter().for_each(|slot| self.discard(slot));
        let attempt = || Slot::allocate(self.driver.as_ref(), placement, bytes);
        // Other programs may have left less than the budget: give back what is idle, and try again.
        let slot = attempt().or_else(|error| if self.trim_to(0) { attempt() } else { Err(error) });
        match slot {
            Ok(_) => self.statistics.lock().allocations += 1,
            Err(_) => self.unreserve(bytes),
        }
        slot
    }

    /// Frees idle buffers until the pool holds at most `bytes`, and tells whether it freed any.
    fn trim_to(&self, bytes: usize) -> bool {
        let mut freed = false;
        while self.statistics.lock().reserved_bytes > bytes {
            let Some(slot) = self.state.lock().take_largest() else { break };
            self.discard(slot);
            freed = true;
        }
        freed
    }

    fn discard(&self, slot: Slot) {
        let bytes = slot.bytes;
        drop(slot);
        self.unreserve(bytes);
    }

    fn unreserve(&self, bytes: usize) {
        let _state = self.state.lock();
        self.statistics.lock().reserved_bytes -= bytes;
        self.returned.notify_all();
    }

    fn shortage(&self, what: String) -> Error {
        let name = self.driver.as_ref().map_or("the native engine", |driver| &driver.info.name);
        Error::new(ErrorKind::Memory, format!("out of memory on {name}: {what}"))
    }
}

impl State {
    fn take_largest(&mut self) -> Option<Slot> {
        let classes = self.idle.iter_mut().filter(|(_, idle)| !idle.slots.is_empty());
        let (_, idle) = classes.max_by_key(|((_, bytes), _)| *bytes)?;
        idle.surplus = idle.surplus.saturating_sub(1);
        idle.slots.pop_front()
    }

    /// Once the period is over, takes the slots that it did not need, and starts the next.
    fn take_surplus(&mut self, now: Instant) -> Vec<Slot> {
        let mut taken = Vec::new();
        if now.duration_since(self.period_start) >= SURPLUS_PERIOD {
            self.period_start = now;
            for Idle { slots, surplus } in self.idle.values_mut() {
                taken.extend(slots.drain(..*surplus));
                *surplus = slots.len();
            }
        }
        taken
    }
}

/// What a merged launch needs to know of taps or the like.
pub(super) struct Table {
    /// The hash of the content. Siblings whose tables are equal can all read one copy.
    pub digest: [u8; 32],
    /// The content, if it is small enough to be uploaded again beside other siblings' tables.
    pub content: Option<Box<[u8]>>,
}

/// A slot that goes back to its pool on drop.
pub(super) struct Lease {
    /// `None` only during the drop.
    slot: Option<Slot>,
    pool: Arc<Pool>,
    /// For a table that siblings can share.
    pub table: OnceLock<Box<Table>>,
    /// For borrowed memory, the pool copy that replaces it when the borrow ends.
    pub moved: Option<Box<OnceLock<Option<Chunk>>>>,
}

impl Deref for Lease {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        self.slot.as_ref().expect("a lease holds its slot until it is dropped")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Slot {
        self.slot.as_mut().expect("a lease holds its slot until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(slot) = self.slot.take().filter(|slot| !slot.is_lent()) else { return };
        self.pool.statistics.lock().leased_bytes -= slot.bytes;
        if slot.is_stuck() {
            return self.pool.discard(slot);
        }
        let class = (slot.placement, slot.bytes);
        self.pool.state.lock().idle.entry(class).or_default().slots.push_back(slot);
        self.pool.returned.notify_all();
    }
}

#[cfg(test)]
mod tests;
