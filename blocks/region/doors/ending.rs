//! How a region's streams end.
//!
//! An exit closes once its stream is complete. When a reader ends, the blocks before it would go on
//! until their rings were full, and other readers may count on what they get meanwhile. So the
//! entries go on for as many items as those rings would hold.

use std::time::{Duration, Instant};

use super::assembly::{Layout, Region};
use super::exit::Look;
use super::step::Core;
use crate::Result;
use crate::region::Network;
use crate::stream::UNLIMITED;

/// A slow stream would take hours to fill those rings. With no reader left, it gets this long.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Ending {
    /// For each vertex, whether it can give no more. Empty until any can't.
    exhausted: Vec<bool>,
    /// The sources that nobody reads any more.
    stopped: Vec<usize>,
    /// Since when every exit has had a reader that ended.
    forsaken: Option<Instant>,
    /// Whether something has ended that the rooms don't show yet.
    pub changed: bool,
}

impl Ending {
    pub fn note(&mut self, all_forsaken: bool, now: Instant) {
        self.forsaken = self.forsaken.or(all_forsaken.then_some(now));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.forsaken.map(|since| since + GRACE)
    }

    pub fn is_exhausted(&self, vertex: usize) -> bool {
        self.exhausted.get(vertex) == Some(&true)
    }

    /// For each entry's or source's vertex, the items after which it is to end.
    pub fn last_items(
        &self,
        network: &Network,
        layout: &Layout,
        looks: &[Look],
    ) -> impl Fn(usize) -> i64 + use<> {
        let exit = |wire| {
            let look = layout.exit_of.get(&wire).map(|exit| &looks[*exit]);
            let is_cut = |look: &&Look| look.closed && !self.is_exhausted(wire.0);
            look.filter(is_cut).map_or(UNLIMITED, |look| look.room)
        };
        let edge = |vertex: usize, port: usize, room: i64| {
            layout.capacities[vertex][port] as i64
                + if self.is_exhausted(vertex) { 0 } else { room }
        };
        let any = !self.exhausted.is_empty() || looks.iter().any(|look| look.closed);
        let rooms = if any { network.room(exit, edge) } else { Vec::new() };
        move |vertex| rooms.get(vertex).copied().unwrap_or(UNLIMITED)
    }

    /// Ends the entries and sources that have had their last items.
    pub fn cut_off(&mut self, region: &Region, last_items: impl Fn(usize) -> i64) {
        for entry in &region.entries {
            let status = entry.status();
            if !status.ended && last_items(entry.vertex) <= status.staged as i64 {
                entry.cut();
            }
        }
        for (vertex, _) in &region.layout.sources {
            if last_items(*vertex) <= 0 && !self.stopped.contains(vertex) {
                self.stopped.push(*vertex);
            }
        }
    }
}

impl Region {
    /// The vertices of the entries and sources that will give no more.
    pub fn dry(&self, ending: &Ending) -> Vec<usize> {
        let statuses = self.entries.iter().map(|entry| (entry.vertex, entry.status()));
        let dry = statuses.filter(|(_, status)| status.ended && status.staged == 0);
        dry.map(|(vertex, _)| vertex).chain(ending.stopped.iter().copied()).collect()
    }

    /// Closes the exits whose streams are complete, and tells whether all is over.
    pub fn see_to_endings(&self, core: &mut Core) -> Result<bool> {
        let dry = self.dry(&core.ending);
        if dry.is_empty() {
            return Ok(false);
        }
        let exhausted = core.network.exhausted(|vertex| dry.contains(&vertex));
        if exhausted != core.ending.exhausted {
            // The last items get their last tags.
            self.send(core)?;
            (core.ending.changed, core.ending.exhausted) = (true, exhausted);
        }
        let Core { network, ending, .. } = core;
        let all_dry = dry.len() == self.entries.len() + ending.stopped.len();
        let mut all_closed = true;
        for (exit, (vertex, _)) in self.exits.iter().zip(&network.exits) {
            let mut exit = exit.lock();
            if ending.exhausted[*vertex] && !exit.complete {
                exit.finish();
            }
            all_closed &= exit.closed;
        }
        Ok(all_dry && all_closed)
    }
}
