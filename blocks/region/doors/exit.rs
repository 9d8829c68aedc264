//! A ring that a region writes for other blocks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::cargo::Cargo;
use super::handover::{Handover, Senders};
use super::rings::Door;
use crate::Result;
use crate::native::threads;

pub(super) struct Exit {
    pub door: Door,
    /// The region's own readers of the ring, which pass its items unread.
    pub inner: Vec<Door>,
    pub size: usize,
    pub cargo: Cargo,
    /// For readers that can tell how its items come.
    handover: Option<Handover>,
    /// The items in the ring, at the last look.
    pub fill: usize,
    /// Whether one of its readers has ended.
    pub forsaken: bool,
    /// Whether all that it will ever give has been sent.
    pub complete: bool,
    pub closed: bool,
    just_closed: bool,
    /// Whether items have arrived that the readers could not be given yet, or the end has.
    pub blocked: bool,
    /// If the worker waits for the readers: what they had taken, and how much more is news.
    pub watch: Option<(i64, u64)>,
}

impl Exit {
    pub fn new(
        door: Door,
        inner: Vec<Door>,
        size: usize,
        cargo: Cargo,
        senders: &Arc<Senders>,
    ) -> Self {
        Self {
            handover: Handover::new(&door, senders),
            door,
            inner,
            size,
            cargo,
            fill: 0,
            forsaken: false,
            complete: false,
            closed: false,
            just_closed: false,
            blocked: false,
            watch: None,
        }
    }

    pub fn capacity(&self) -> usize {
        self.door.ring.capacity
    }

    /// The items that the slowest reader has taken. One that reads past the writer moves it back.
    pub fn taken(&self) -> i64 {
        self.cargo.delivered as i64 - self.fill as i64
    }

    /// The items that the ring could take beyond those that it is owed. What is held back for its
    /// tags takes no room, since only further input frees it.
    pub fn room(&self) -> i64 {
        self.capacity() as i64 - self.fill as i64 - (self.cargo.owed() - self.cargo.held()) as i64
    }

    /// The bytes that a delivery could copy, as of the last look.
    fn deliverable(&self) -> usize {
        self.cargo.owed().min(self.capacity().saturating_sub(self.fill)) * self.size
    }

    /// Whether its thread has to wake when a reader takes items.
    pub fn listens(&self) -> bool {
        !self.closed && (self.blocked || self.watch.is_some())
    }

    /// Sees how far the readers are.
    pub fn look(&mut self) {
        if self.closed {
            return self.cargo.jettison();
        }
        let (Door { rings, port, ring, .. }, mut space) = (&self.door, 0);
        rings.write(*port, &mut |free, done| {
            (space, self.forsaken) = (free.len() / self.size, done)
        });
        self.fill = ring.capacity.saturating_sub(space);
        // As the scheduler does, it goes on for any other readers until the ring is full. They get
        // all of that at once, in the short time that the region goes on.
        self.handover.take_if(|_| self.forsaken);
        if (self.forsaken && space == 0) || (self.handover.is_none() && self.is_drained()) {
            self.close();
        }
    }

    /// Follows the end of its stream.
    pub fn finish(&mut self) {
        (self.complete, self.cargo.released) = (true, self.cargo.sent);
        // Its own thread sees to the rest.
        self.blocked |= self.handover.is_some() && self.cargo.owed() < self.multiple();
        self.look();
    }

    fn multiple(&self) -> usize {
        self.door.ring.multiple.max(1)
    }

    fn is_drained(&self) -> bool {
        self.complete && self.cargo.owed() < self.multiple()
    }

    /// Whether it waits for blocks that can't wake its thread.
    pub fn polls(&self) -> bool {
        self.blocked && (self.handover.is_some() || self.forsaken)
    }

    /// How soon that thread must look at them.
    pub fn poll(&self, now: Instant) -> Option<Duration> {
        self.handover.as_ref().filter(|_| self.blocked).map(|handover| handover.poll(now))
    }

    fn deliver(&mut self, now: Instant) -> Result<bool> {
        let (multiple, capacity) = (self.multiple(), self.capacity());
        let whole = |items: usize| items - items % multiple;
        let ready = if self.closed { 0 } else { whole(self.cargo.ready(self.size)?) };
        let rest = self.complete.then(|| self.cargo.owed());
        let most = match &mut self.handover {
            Some(handover) if ready > 0 => {
                handover.set_busy(true, now);
                handover.allowance(rest, now).next_multiple_of(multiple).min(ready)
            }
            // With more to come, the reader can wake for one half while the other is copied.
            _ if ready > capacity => capacity.div_ceil(2).next_multiple_of(multiple),
            _ => ready,
        };
        let (Door { rings, port, .. }, mut items) = (&self.door, 0);
        let mut tags = Ok(Vec::new());
        if most > 0 {
            rings.write(*port, &mut |free, _| {
                items = whole(most.min(free.len() / self.size));
                tags = self.cargo.unload(&mut free[..items * self.size], self.size);
            });
        }
        let stowed = self.cargo.stow();
        stowed.and(tags)?.iter().for_each(|(item, tag)| rings.tag(*port, *item, tag));
        if items > 0 {
            rings.produce(*port, items, false);
            self.inner.iter().for_each(|reader| reader.rings.consume(reader.port, items, false));
        }
        let is_drained = self.is_drained();
        self.blocked = items < ready || (is_drained && !self.closed);
        match &mut self.handover {
            // The readers have not been told of these items yet.
            Some(_) if is_drained && items > 0 => {}
            Some(handover) if is_drained => {
                let may_end = handover.may_end(now);
                if may_end {
                    self.close();
                }
            }
            Some(handover) => handover.set_busy(self.blocked || self.complete, now),
            None => {}
        }
        self.look();
        Ok(items > 0)
    }

    /// Whether the readers have done what the worker waits for.
    pub fn has_news(&mut self) -> bool {
        let (taken, drained) = (self.taken(), self.cargo.owed() == 0);
        let news = |(seen, step): &mut (i64, u64)| {
            taken.abs_diff(*seen) >= if drained { 1 } else { *step }
        };
        self.watch.take_if(news).is_some() | std::mem::take(&mut self.just_closed)
    }

    pub fn close(&mut self) {
        if !std::mem::replace(&mut self.closed, true) {
            (self.blocked, self.just_closed, self.handover) = (false, true, None);
            self.cargo.jettison();
            self.door.rings.close_output(self.door.port);
        }
    }
}

/// Moves what has arrived into the rings, as far as it fits, and tells whether there was any.
pub(super) fn deliver_all<'a>(
    exits: impl Iterator<Item = MutexGuard<'a, Exit>>,
    now: Instant,
) -> Result<bool> {
    let mut exits: Vec<_> = exits.collect();
    let bytes = exits.iter().map(|exit| exit.deliverable()).sum();
    let mut jobs: Vec<_> = exits.iter_mut().map(|exit| (&mut **exit, Ok(false))).collect();
    threads::copy_each(&mut jobs, bytes, |(exit, outcome)| *outcome = exit.deliver(now));
    // Only now are the readers woken, since one of them may need all of these rings.
    jobs.into_iter().try_fold(false, |any, (Exit { door, .. }, outcome)| {
        let delivered = outcome?;
        delivered.then(|| door.rings.produce(door.port, 0, true));
        Ok(any || delivered)
    })
}

/// An exit, as the worker saw it at the start of a step.
pub(super) struct Look {
    pub room: i64,
    pub taken: i64,
    pub capacity: usize,
    pub closed: bool,
    pub forsaken: bool,
}

impl Look {
    pub fn at(exit: &mut Exit) -> Self {
        exit.look();
        let Exit { closed, forsaken, .. } = *exit;
        Self { room: exit.room(), taken: exit.taken(), capacity: exit.capacity(), closed, forsaken }
    }
}
