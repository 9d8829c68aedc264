//! Takes a batch from a region's entries, through its network, to its exits.

use std::time::Instant;

use super::assembly::Region;
use super::entry::Loan;
use super::rings::Door;
use super::step::{Core, Mark};
use super::{Wiring, cargo, exit, pilot};
use crate::region::Network;
use crate::region::lender::Lender;
use crate::{Download, Result};

impl Region {
    /// Takes a batch from each entry and source through the network.
    pub fn launch(&self, core: &mut Core, to_generate: &[usize], now: Instant) -> Result<()> {
        let (network, mut held) = (&mut core.network, None::<f64>);
        let mut hold = |items: usize, batch: usize| {
            held = Some(held.unwrap_or(0.0).max(items as f64 / batch as f64));
        };
        self.follow_tag_settings(network, &mut core.wirings);
        let mut loans = Vec::new();
        for entry in &self.entries {
            // SAFETY: only this thread reads the network's pieces, and those of the exits get stowed.
            let (status, (items, loan)) = (entry.status(), unsafe { entry.launch(network) }?);
            loans.extend(loan);
            if items > 0 && status.is_held() {
                hold(items, entry.batch);
            }
        }
        for (&(vertex, batch), &items) in self.layout.sources.iter().zip(to_generate) {
            network.generate(vertex, items)?;
            if items > 0 {
                hold(items, batch);
            }
        }
        let (mut ends, made) =
            if self.layout.is_native { self.send_at_once(core, now) } else { self.send(core) }?;
        if !loans.is_empty() {
            core.network.detach()?;
        }
        loans.into_iter().try_for_each(Loan::end)?;
        let given = |&(vertex, port): &(usize, usize)| {
            let node = core.network.vertices[vertex].node.as_ref();
            node.map_or(0, |node| node.taken() + node.pending(port) as u64)
        };
        ends.extend(self.layout.joins.iter().map(given));
        // A batch with no output, as behind a closed gate, proves nothing about the readers.
        let held = held.filter(|_| made);
        if held.is_some() || core.pacer.is_ahead() {
            core.marks.push_back(Mark { held, ends, arrived: None, slow: false });
        }
        core.pacer.launched = Some(now);
        Ok(())
    }

    /// A program may change a block's tag policy or its declared delays at any time.
    fn follow_tag_settings(&self, network: &mut Network, wirings: &mut [Wiring]) {
        for (place, wiring) in self.places.iter().zip(wirings) {
            if place.rings.read_tag_settings(wiring)
                && let Some(node) = &mut network.vertices[place.vertex].node
            {
                node.progress.tagging = pilot::tagging(&place.member, wiring);
            }
        }
    }

    /// Lets the scheduler's counters of the blocks inside catch up.
    fn count_inner_rings(&self, network: &Network, counts: &mut [u64]) {
        for ((writer, vertex, readers), counted) in self.layout.inner.iter().zip(counts) {
            let node = network.vertices[*vertex].node.as_ref();
            let made = node.map_or(*counted, |node| node.progress.made[writer.port]);
            while *counted < made {
                let items = (made - *counted).min(writer.ring.capacity.max(1) as u64) as usize;
                writer.rings.produce(writer.port, items, false);
                readers.iter().for_each(|reader| reader.rings.consume(reader.port, items, false));
                *counted += items as u64;
            }
        }
    }

    /// Runs what waits in the network, and starts its output on the way. Returns the items that
    /// each exit has been sent, and whether any are new.
    pub fn send(&self, core: &mut Core) -> Result<(Vec<u64>, bool)> {
        let dry = self.dry(&core.ending);
        core.network.drain_to_ends(|vertex| dry.contains(&vertex))?;
        let downloads = cargo::download(&mut core.network)?;
        self.count_inner_rings(&core.network, &mut core.counted);
        let made = downloads.iter().any(Option::is_some);
        for download in downloads.iter().rev().flatten() {
            if !download.has_arrived()? {
                core.under_way.push_back(download.slice(0, 0));
                break;
            }
        }
        let load = |(index, download): (usize, Option<Download>)| {
            let (wire, cargo) = (core.network.exits[index], &mut self.exits[index].lock().cargo);
            cargo.load(&mut core.network, wire, download);
            cargo.sent
        };
        Ok((downloads.into_iter().enumerate().map(load).collect(), made))
    }

    /// The same on the native engine, which computes what may leave in the exits' rings.
    fn send_at_once(&self, core: &mut Core, now: Instant) -> Result<(Vec<u64>, bool)> {
        let (dry, wires) = (self.dry(&core.ending), core.network.exits.clone());
        // While the network runs, nobody could tend an exit whose ring it has.
        let lone = self.exits.first().filter(|_| wires.len() == 1).map(|exit| exit.lock());
        let lone = lone.filter(|exit| !exit.closed && !exit.blocked);
        let mut lender = Lender::new(&mut core.network);
        if let Some(exit) = &lone {
            let (Door { rings, port, .. }, owed) = (&exit.door, exit.cargo.owed() * exit.size);
            rings.write(*port, &mut |free, _| {
                // SAFETY: the lock keeps others from the ring until its pieces have been stowed.
                unsafe { lender.lend(wires[0], free.get_mut(owed..).unwrap_or_default()) }
            });
        }
        lender.network.drain_to_ends(|vertex| dry.contains(&vertex))?;
        self.count_inner_rings(lender.network, &mut core.counted);
        let mut exits =
            lone.map_or_else(|| self.exits.iter().map(|it| it.lock()).collect(), |it| vec![it]);
        let (mut ends, mut made) = (Vec::new(), false);
        for (exit, wire) in exits.iter_mut().zip(wires) {
            let (before, size) = (exit.cargo.sent, exit.size);
            exit.cargo.load_fresh(lender.network, wire, size);
            ends.push(exit.cargo.sent);
            made |= exit.cargo.sent > before;
        }
        if exit::deliver_all(exits.into_iter(), now)? {
            core.delivered = Some(now);
        }
        Ok((ends, made))
    }

    /// Runs what the entries have taken, for a scheduler that is about to empty its rings.
    pub fn pause(&self) -> Result<()> {
        let core = &mut *self.core.lock();
        while self.entries.iter().any(|entry| entry.status().staged > 0) {
            // SAFETY: the scheduler's threads have left.
            let launches =
                self.entries.iter().map(|entry| unsafe { entry.launch(&mut core.network) });
            let launches = launches.collect::<Result<Vec<_>>>()?;
            self.send(core)?;
            launches.into_iter().filter_map(|(_, loan)| loan).try_for_each(Loan::end)?;
        }
        // Counts start afresh after a pause, so no further tag can come for what is held back.
        core.network.patient = false;
        self.send(core)?;
        core.under_way.clear();
        Ok(())
    }
}
