//! Takes a batch from a region's entries, through its runner, to its exits.

use std::time::Instant;

use clradio_device::Result;
use clradio_runtime::runner::OutputQueue;
use clradio_runtime::runner::Runner;
use parking_lot::Mutex;

use super::assembly::Region;
use super::entry::InPlaceRead;
use super::exit::{self, Exit};
use super::step::{PendingBatch, WorkerState};
use super::{Member, Wiring, controller};

impl Region {
    /// Runs one batch from each entry and source through the runner.
    pub fn launch(
        &self,
        state: &mut WorkerState,
        to_generate: &[usize],
        now: Instant,
    ) -> Result<()> {
        let (runner, mut limited) = (&mut state.runner, None::<f64>);
        let mut note_limited = |items: usize, batch: usize| {
            limited = Some(limited.unwrap_or(0.0).max(items as f64 / batch as f64));
        };
        self.update_tag_settings(runner, &mut state.wirings);
        let mut reads = Vec::new();
        for entry in &self.entries {
            // SAFETY: only this thread reads the runner's samples. The exits' queues copy any that
            // still lie in a ring.
            let (status, (items, read)) = (entry.status(), unsafe { entry.launch(runner) }?);
            reads.extend(read);
            if items > 0 && status.is_backpressured() {
                note_limited(items, entry.batch);
            }
        }
        for (&(vertex, batch), &items) in self.layout.sources.iter().zip(to_generate) {
            runner.generate(vertex, items)?;
            if items > 0 {
                note_limited(items, batch);
            }
        }
        // With the next batch at hand, the device can start on it while the CPU's loops run.
        runner.overlap_transfers(self.entries.iter().any(|it| it.status().staged >= it.batch));
        let (mut ends, made) = if self.layout.is_native {
            self.submit_into_rings(state, now)
        } else {
            self.submit(state)
        }?;
        reads.into_iter().try_for_each(InPlaceRead::end)?;
        let given = |&(vertex, port): &(usize, usize)| {
            let node = state.runner.node(vertex);
            node.map_or(0, |node| node.taken() + node.pending(port) as u64)
        };
        ends.extend(self.layout.joins.iter().map(given));
        // A batch with no output, as behind a closed squelch, says nothing about the readers'
        // speed.
        let limited = limited.filter(|_| made);
        if limited.is_some() || state.flow.is_ahead() {
            state.pending.push_back(PendingBatch { limited, ends, arrived: None, slow: false });
        }
        state.flow.launched = Some(now);
        Ok(())
    }

    /// A program may change a block's tag policy or its declared delays at any time.
    fn update_tag_settings(&self, runner: &mut Runner, wirings: &mut [Wiring]) {
        for (place, wiring) in self.places.iter().zip(wirings) {
            if place.rings.read_tag_settings(wiring)
                && let Some(node) = runner.node_mut(place.vertex)
            {
                node.progress.tagging = controller::tagging(&place.member, wiring);
            }
        }
    }

    /// Keeps GNU Radio's item counters right for the rings inside the region, where no samples pass.
    fn count_inner_rings(&self, runner: &Runner, counts: &mut [u64]) {
        for ((writer, vertex), counted) in self.layout.inner.iter().zip(counts) {
            let node = runner.node(*vertex);
            let made = node.map_or(*counted, |node| node.progress.made[writer.port]);
            if made > *counted {
                writer.rings.count(writer.port, made - std::mem::replace(counted, made));
            }
        }
    }

    /// Runs the input that has been pushed, and starts the downloads. Returns the total items
    /// queued at each exit so far, and whether any are new.
    pub fn submit(&self, state: &mut WorkerState) -> Result<(Vec<u64>, bool)> {
        self.close_ended(state);
        let last = state.runner.submit()?;
        state.under_way.extend(last);
        let released = self.pull_outputs(state)?;
        let made = released.iter().any(|queue| queue.bytes() > 0);
        let append = |(exit, mut queue): (&Mutex<Exit>, OutputQueue)| {
            queue.detach().map(|()| exit.lock().queue.append(queue))
        };
        Ok((self.exits.iter().zip(released).map(append).collect::<Result<_>>()?, made))
    }

    /// Like [`Self::submit`] for the native engine, which can compute straight into an exit's ring.
    fn submit_into_rings(&self, state: &mut WorkerState, now: Instant) -> Result<(Vec<u64>, bool)> {
        self.close_ended(state);
        // The exit stays locked while the runner writes its ring, so this is done only where there
        // is a single exit.
        let single = self.exits.first().filter(|_| self.exits.len() == 1).map(|exit| exit.lock());
        let single = single.filter(|exit| !exit.closed && !exit.blocked);
        let mut memory = Vec::from_iter(single.iter().map(|exit| {
            // SAFETY: the exit is locked, so no other thread writes the ring.
            let free = unsafe { exit.ring_port.rings.writable(exit.ring_port.port).write() };
            (0, free.get_mut(exit.queue.bytes()..).unwrap_or_default())
        }));
        // SAFETY: the exit stays locked until its queue has been pulled into this same memory, and
        // the rest has been detached.
        unsafe { state.runner.submit_into(&mut memory) }?;
        let mut released = self.pull_outputs(state)?;
        let made = released.iter().any(|queue| queue.bytes() > 0);
        // Output that must wait is computed with no lock, while another thread delivers earlier output.
        for (exit, queue) in self.exits.iter().zip(&mut released).filter(|_| single.is_none()) {
            let is_blocked = exit.lock().blocked;
            is_blocked.then(|| queue.detach()).transpose()?;
        }
        let mut exits =
            single.map_or_else(|| self.exits.iter().map(|it| it.lock()).collect(), |it| vec![it]);
        let ends =
            exits.iter_mut().zip(released).map(|(exit, queue)| exit.queue.append(queue)).collect();
        if exit::deliver_all(exits.into_iter(), now)? {
            state.delivered = Some(now);
        }
        Ok((ends, made))
    }

    /// Takes the runner's new output for each exit, and publishes the blocks' messages.
    fn pull_outputs(
        &self,
        WorkerState { runner, counted, .. }: &mut WorkerState,
    ) -> Result<Vec<OutputQueue>> {
        let outputs = (0..self.exits.len()).map(|output| runner.pull_queue(output, usize::MAX));
        let released = outputs.collect::<Result<_>>()?;
        if runner.device().is_native() {
            runner.detach()?;
        }
        self.count_inner_rings(runner, counted);
        for place in &self.places {
            for (port, message) in runner.messages(place.vertex).into_iter().map(Member::address) {
                place.rings.publish(port, &message);
            }
        }
        Ok(released)
    }

    /// Runs all staged input, before the scheduler empties its rings for a `lock()` or a stop.
    pub fn pause(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        state.runner.overlap_transfers(false);
        while self.entries.iter().any(|entry| entry.status().staged > 0) {
            // SAFETY: the scheduler's threads have left.
            let launches =
                self.entries.iter().map(|entry| unsafe { entry.launch(&mut state.runner) });
            let launches = launches.collect::<Result<Vec<_>>>()?;
            self.submit(state)?;
            launches.into_iter().filter_map(|(_, read)| read).try_for_each(InPlaceRead::end)?;
        }
        // Item offsets restart after a pause, so held-back output can get no further tag.
        state.runner.hold_for_tags(false);
        state.runner.hold_frames(false);
        self.submit(state)?;
        state.under_way.clear();
        Ok(())
    }
}
