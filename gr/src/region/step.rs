//! What a region's worker does each time that it wakes.
//!
//! Nothing here sleeps or reads a clock, so that tests can drive it with a simulated scheduler.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clradio_device::{Download, Result};
use clradio_runtime::runner::Runner;
use clradio_runtime::stream::UNLIMITED;
use parking_lot::Mutex;

use super::Wiring;
use super::assembly::{Layout, Place, Region};
use super::ending::Ending;
use super::exit::{self, Exit, ExitState};
use super::flow_control::{FlowControl, LATE, SOON};
use super::live::{LONGEST_FRAME, Lag};
use super::report::Activity;

/// The batches that may be on the device at once.
const UNDER_WAY: usize = 2;
/// An entry that gets no input for this long may be waiting for the region's own output.
const SILENCE: Duration = Duration::from_micros(200);
/// The bytes by which one input of a balanced join may be ahead.
const MOST_SKEW: usize = 1 << 27;
/// The rings by which a selector's unselected input may be ahead. Stock blocks have one each.
const RINGS_AHEAD: usize = 4;

/// The state that only the worker uses.
pub(super) struct WorkerState {
    pub runner: Runner,
    pub ending: Ending,
    pub flow: FlowControl,
    /// For each batch on the device, its last download.
    pub under_way: VecDeque<Download>,
    /// The batches whose output has not been consumed, if flow control needs to track them.
    pub pending: VecDeque<PendingBatch>,
    /// When the worker last delivered output to an exit.
    pub delivered: Option<Instant>,
    /// The total items that the exits' readers had consumed at the last step.
    taken: i64,
    /// For each ring inside the region, the items that its counters have been advanced by.
    pub counted: Vec<u64>,
    /// Each block's wiring, with its latest tag policy and delays.
    pub wirings: Vec<Wiring>,
    /// Each entry's lag behind a file's rate. `None` unless input may wait to fill FFT frames.
    lags: Option<Vec<Lag>>,
    holds_frames: bool,
    /// Whether the readers held the region up, at the last step.
    readers_are_slow: bool,
}

/// A launched batch whose output has not been consumed yet.
pub(super) struct PendingBatch {
    /// The batch's size as a fraction of a full one, if back pressure limited it.
    pub limited: Option<f64>,
    /// Where the batch ends, in items: at each exit, and then at each input of an unbalanced join.
    pub ends: Vec<u64>,
    /// When the batch's output reached the host.
    pub arrived: Option<Instant>,
    /// Whether the output has had to wait for its readers.
    pub slow: bool,
}

/// What the worker waits for.
pub(super) enum Next {
    /// Take the next step at once.
    Nothing,
    /// A wake-up from an entry or exit, the end of the download, or the given time.
    Wait(Option<Download>, Option<Instant>),
    End,
}

impl WorkerState {
    pub fn new(mut runner: Runner, places: &[Place], entries: usize, layout: &Layout) -> Self {
        // A loop through outside blocks may need a frame's first outputs to make its last inputs.
        let may_hold = !layout.looped
            && entries > 0
            && (1.0..=LONGEST_FRAME).contains(&runner.longest_frame());
        runner.hold_for_tags(true);
        Self {
            runner,
            lags: may_hold.then(|| vec![Lag::default(); entries]),
            holds_frames: false,
            readers_are_slow: false,
            ending: Ending::default(),
            flow: FlowControl::new(places.len()),
            under_way: VecDeque::new(),
            pending: VecDeque::new(),
            delivered: None,
            taken: 0,
            counted: vec![0; layout.inner.len()],
            wirings: places.iter().map(|place| place.wiring.clone()).collect(),
        }
    }
}

/// The earliest time at which something is due.
struct Alarm {
    now: Instant,
    next: Option<Instant>,
}

impl Alarm {
    /// Returns whether `time` has come. If not, the worker will wake by then.
    fn has_come(&mut self, time: Instant) -> bool {
        if time > self.now {
            self.next = Some(self.next.map_or(time, |next| next.min(time)));
        }
        time <= self.now
    }
}

impl Region {
    /// Delivers finished output, updates flow control, and launches a batch if one is due.
    pub fn step(&self, now: Instant) -> Result<Next> {
        let (state, mut alarm) = (&mut *self.state.lock(), Alarm { now, next: None });
        self.expecting.store(false, Ordering::SeqCst);
        let mut moved = self.deliver(state, now)?;
        moved |= self.hold_frames(state, &mut alarm)?;
        if self.must_resubmit.swap(false, Ordering::SeqCst) {
            moved |= self.submit(state)?.1;
        }
        let exit_states = self.read_exits(state, now);
        self.update_flow_control(state, &exit_states, &mut alarm);
        let to_generate = self.allow(state, &exit_states, now)?;
        let launch = self.is_due(state, &to_generate, &mut alarm);
        if launch {
            self.launch(state, &to_generate, now)?;
        }
        let backpressured = self.entries.iter().any(|entry| entry.status().is_backpressured());
        let idle = !launch && state.under_way.is_empty();
        let stalled = idle && self.entries.iter().all(|entry| entry.status().staged == 0);
        let wants_room = backpressured || to_generate.contains(&0);
        let stuck =
            stalled && wants_room && self.layout.looped && self.has_starved_port(&exit_states);
        if let Some(time) = state.flow.stuck(stuck, now) {
            moved |= alarm.has_come(time);
        }
        let ended = self.close_complete_exits(state)?;
        let ended = ended || state.ending.deadline().is_some_and(|time| alarm.has_come(time));
        let activity = Activity {
            busy: !idle,
            backpressure: self.watch(state, &exit_states, wants_room, stalled),
        };
        state.readers_are_slow = activity.backpressure.contains(&true);
        self.record.note(self, activity, now);
        self.places.iter().for_each(|place| self.wake_if_needed(place));
        if ended {
            return Ok(Next::End);
        }
        if launch || moved || std::mem::take(&mut state.ending.changed) {
            return Ok(Next::Nothing);
        }
        Ok(Next::Wait(state.under_way.front().map(|last| last.slice(0, 0)), alarm.next))
    }

    /// Holds back partial FFT frames while the input is a file. Returns whether it just ran them.
    fn hold_frames(&self, state: &mut WorkerState, alarm: &mut Alarm) -> Result<bool> {
        let Some(lags) = &mut state.lags else { return Ok(false) };
        let live_from = self.entries.iter().zip(lags).map(|(entry, lag)| {
            let status = entry.status();
            let items = entry.consumed.load(Ordering::Relaxed) + status.in_ring as u64;
            lag.update(
                items * entry.size as u64,
                status.left > 0 && !state.readers_are_slow,
                alarm.now,
            )
        });
        let holds = live_from.min().is_none_or(|time| !alarm.has_come(time));
        state.runner.hold_frames(holds);
        let releases = std::mem::replace(&mut state.holds_frames, holds) && !holds;
        if releases {
            self.submit(state)?;
        }
        Ok(releases)
    }

    /// Whether an entry is empty or an exit has room. That tells a deadlock from a slow reader,
    /// behind which all rings fill.
    fn has_starved_port(&self, exit_states: &[ExitState]) -> bool {
        let mut statuses = self.entries.iter().map(|entry| entry.status());
        statuses.any(|status| !status.ended && status.left == 0)
            || exit_states.iter().any(|exit_state| !exit_state.closed && exit_state.room > 0)
    }

    /// Copies finished output to the exits. Returns `true` if it put that off to launch first.
    fn deliver(&self, state: &mut WorkerState, now: Instant) -> Result<bool> {
        // A full batch is launched first, so that the device works during the copy.
        let full = self.entries.iter().any(|entry| entry.status().staged >= entry.batch);
        let waiting = state.under_way.len();
        while let Some(last) = state.under_way.front()
            && last.has_arrived()?
        {
            state.under_way.pop_front();
        }
        if full && waiting == 1 && state.under_way.is_empty() && !state.runner.device().is_native()
        {
            return Ok(true);
        }
        // A blocked exit is left to the thread that services it.
        let free = self.exits.iter().map(|exit| exit.lock()).filter(|exit| !exit.blocked);
        let any = exit::deliver_all(free.filter(|exit| exit.queue.items() > 0), now)?;
        state.delivered = if any { Some(now) } else { state.delivered };
        Ok(false)
    }

    fn read_exits(&self, state: &mut WorkerState, now: Instant) -> Vec<ExitState> {
        let exit_states: Vec<_> =
            self.exits.iter().map(|exit| ExitState::at(&mut exit.lock())).collect();
        let taken = exit_states.iter().map(|exit_state| exit_state.taken).sum();
        if std::mem::replace(&mut state.taken, taken) != taken {
            state.flow.moved();
        }
        state.ending.note(
            exit_states.iter().all(|exit_state| exit_state.reader_ended || exit_state.closed),
            now,
        );
        exit_states
    }

    /// Tells flow control which batches have been consumed, and how long the others have waited.
    fn update_flow_control(
        &self,
        state: &mut WorkerState,
        exit_states: &[ExitState],
        alarm: &mut Alarm,
    ) {
        let WorkerState { pending, flow, runner, under_way, .. } = state;
        for batch in pending.iter_mut().rev().skip(under_way.len()) {
            batch.arrived.get_or_insert(alarm.now);
        }
        // A reader may leave a remainder unread, so up to half a ring counts as consumed.
        let at_exits = exit_states.iter().map(|exit_state| match exit_state.closed {
            true => UNLIMITED,
            false => exit_state.taken + exit_state.capacity.div_ceil(2) as i64,
        });
        let at_joins = self.layout.joins.iter().map(|&(vertex, port)| {
            let taken = runner.node(vertex).map_or(0, |node| node.taken());
            taken as i64 + self.layout.capacities[vertex][port].div_ceil(2) as i64
        });
        let reached: Vec<_> = at_exits.chain(at_joins).collect();
        let is_taken = |batch: &mut PendingBatch| {
            batch.arrived.is_some()
                && batch.ends.iter().zip(&reached).all(|(end, at)| *end as i64 <= *at)
        };
        while let Some(batch) = pending.pop_front_if(is_taken) {
            flow.taken(batch.limited, batch.slow);
        }
        let since = pending.front().and_then(|batch| batch.arrived);
        if flow.waiting(since, alarm.now) {
            pending
                .iter_mut()
                .filter(|batch| batch.arrived.is_some())
                .for_each(|batch| batch.slow = true);
            if flow.is_ahead() {
                alarm.has_come(alarm.now + LATE);
            }
        } else if let Some(since) = since {
            alarm.has_come(since + SOON);
        }
    }

    /// Sets how many items each entry may stage, and returns how many each source may generate.
    fn allow(
        &self,
        state: &mut WorkerState,
        exit_states: &[ExitState],
        now: Instant,
    ) -> Result<Vec<usize>> {
        let WorkerState { runner, flow, ending, lags, .. } = state;
        let held_in_frames = if lags.is_some() { LONGEST_FRAME as usize } else { 0 };
        let exit = |wire| {
            let exit_state = runner.output_of(wire).map(|exit| &exit_states[exit]);
            exit_state
                .filter(|exit_state| !exit_state.closed)
                .map_or(UNLIMITED, |exit_state| exit_state.room)
        };
        let edge = |vertex: usize, port: usize, room: i64| match runner.node(vertex) {
            _ if ending.is_exhausted(vertex) => UNLIMITED,
            Some(node) if self.layout.balanced[vertex] => {
                // A selector's other inputs wait while the selected one is idle, as on stock blocks.
                let size = node.shape.inputs[port].bytes();
                let most = match node.waits_for(port) {
                    true => MOST_SKEW / size,
                    false => {
                        RINGS_AHEAD * self.layout.capacities[vertex][port] + held_in_frames / size
                    }
                };
                room + node.pending(port).min(most.max(1)) as i64
            }
            // As on stock, an input may be a ring ahead while outside blocks work on the others.
            Some(node) if self.layout.looped && node.shape.inputs.len() > 1 => {
                room + node.pending(port).min(self.layout.capacities[vertex][port]) as i64
            }
            _ => room,
        };
        let rooms = runner.room(exit, edge);
        let last = ending.last_items(runner, &self.layout, exit_states);
        let room = |vertex: usize, batch| (rooms[vertex] + flow.lead(batch)).min(last(vertex));
        for entry in &self.entries {
            entry.allow(room(entry.vertex, entry.batch));
            entry.gather_on_worker(now)?;
        }
        let items = |&(vertex, batch)| room(vertex, batch).clamp(0, batch as i64) as usize;
        let to_generate = self.layout.sources.iter().map(items).collect();
        ending.cut_off(self, last);
        Ok(to_generate)
    }

    /// Whether to launch now. If a launch is due later, sets the alarm for it.
    fn is_due(&self, state: &WorkerState, to_generate: &[usize], alarm: &mut Alarm) -> bool {
        let (flow, statuses) =
            (&state.flow, self.entries.iter().map(|entry| (entry, entry.status())));
        let sources = self.layout.sources.iter().zip(to_generate).filter(|(_, items)| **items > 0);
        let mut due = flow.due(alarm.now);
        let mut any = false;
        for ((_, batch), items) in sources {
            any = true;
            due = if flow.launches_early(*items as f64 / *batch as f64) { alarm.now } else { due };
        }
        for (entry, status) in statuses.filter(|(_, status)| status.staged > 0) {
            any = true;
            let share = status.staged as f64 / entry.batch as f64;
            if share >= 1.0
                || status.ended
                || status.in_ring > 0
                || (status.is_backpressured() && flow.launches_early(share))
            {
                due = alarm.now;
            } else if let (true, Some(latest)) = (self.layout.self_paced, status.latest) {
                // The writer may be waiting for our output. So launch once the input has paused for
                // twice the time that it took to follow the last output.
                let response_time = state.delivered.map_or(Duration::ZERO, |then| latest - then);
                due = due.min(latest + SILENCE.max(2 * response_time));
            }
        }
        // After a launch the timer is always set, so a live stream need not wake the worker.
        let come = (any || due > alarm.now) && alarm.has_come(due);
        self.expecting.store(due > alarm.now && !self.layout.self_paced, Ordering::SeqCst);
        come && state.under_way.len() < UNDER_WAY
    }

    /// Asks the exits whose readers the worker waits for to wake it. Returns for each exit whether
    /// its readers exert back pressure.
    fn watch(
        &self,
        state: &WorkerState,
        exit_states: &[ExitState],
        wants_room: bool,
        stalled: bool,
    ) -> Vec<bool> {
        let watch = |(exit, exit_state): (&Mutex<Exit>, &ExitState)| {
            let (mut exit, unread) = (exit.lock(), exit_state.capacity as i64 - exit_state.room);
            let is_half_full = 2 * unread > exit_state.capacity as i64;
            let waits = (wants_room && stalled && unread > 0)
                || (is_half_full && (wants_room || !state.pending.is_empty()));
            exit.watch = waits.then(|| (exit_state.taken, exit.queue.items() as u64 / 4 + 1));
            exit.blocked || (wants_room && stalled && is_half_full)
        };
        self.exits.iter().zip(exit_states).map(watch).collect()
    }
}
