//! A block by itself, for a scheduler that lends its rings only for the length of a call.

use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::cargo::{self, Cargo};
use super::pilot::Pilot;
use super::worker::guarded;
use super::{Member, Wiring};
use crate::fusion::Piece;
use crate::region::network::{Network, Vertex};
use crate::stream::UNLIMITED;
use crate::{Datum, Error, Event, Result};

/// What one call did. Offsets count from the call's first item.
#[derive(Default)]
pub struct Turn {
    /// The items taken from each input.
    pub consumed: Vec<usize>,
    /// The items given to each output.
    pub produced: Vec<usize>,
    /// The tags of those.
    pub tags: Vec<Event>,
    /// For its message output.
    pub messages: Vec<Datum>,
}

/// A running block. It uploads its inputs, and waits for its outputs, in each call.
pub struct Lone {
    member: Arc<Member>,
    /// A vertex for each input, and then the block.
    network: Network,
    fed: Vec<u64>,
    cargoes: Vec<Cargo>,
    /// Outputs leave in multiples of it.
    multiple: usize,
    messages: Receiver<Datum>,
}

impl Lone {
    /// `None` if the block has failed. Of the rings, only the number, delays and multiples count.
    pub fn start(member: &Arc<Member>, wiring: &Wiring) -> Option<Self> {
        let (node, mut network) = (member.prepare(wiring)?, Network::new(&member.device()));
        let inputs = node.shape.inputs.iter().map(|item| (network.add_inputs(&[*item]), 0));
        let (inputs, (sender, messages)) = (Vec::from_iter(inputs), crossbeam_channel::unbounded());
        let vertex = network.add_node(node, &inputs);
        let publish = move |message: &Datum| _ = sender.send(message.clone());
        network.vertices[vertex].pilot = Some(Pilot::new(member, wiring.fresh, publish));
        network.patient = true;
        (0..wiring.outputs.len()).for_each(|port| network.add_exit((vertex, port)));
        let mut cargoes = std::mem::take(&mut member.state.lock().cargoes);
        cargoes.resize_with(wiring.outputs.len(), Cargo::default);
        Some(Self {
            member: member.clone(),
            network,
            fed: vec![0; inputs.len()],
            cargoes: cargoes.into_iter().map(Cargo::resumed).collect(),
            multiple: wiring.outputs.first().map_or(1, |ring| ring.multiple.max(1)),
            messages,
        })
    }

    /// The size of each input's items, and of each output's.
    pub fn item_bytes(&self) -> [Vec<usize>; 2] {
        let (inputs, own) = self.network.vertices.split_at(self.fed.len());
        let sizes = |vertices: &[Vertex]| {
            vertices
                .iter()
                .flat_map(|vertex| &vertex.outlets)
                .map(|outlet| outlet.item.bytes())
                .collect()
        };
        [sizes(inputs), sizes(own)]
    }

    /// The items that an input must have for a call to be of use. While outputs can leave,
    /// the block must be called even with none, or the end of the stream would lose them. Those that
    /// wait for their tags can leave once the input has `ended`.
    pub fn needs(&self, port: usize, ended: bool) -> usize {
        let held = |cargo: &Cargo| if ended { 0 } else { cargo.held() };
        let owes = self.cargoes.iter().any(|cargo| cargo.owed() - held(cargo) >= self.multiple);
        let node = self.network.vertices[self.fed.len()].node.as_ref();
        usize::from(
            !owes && port < self.fed.len() && node.is_some_and(|node| node.pending(port) == 0),
        )
    }

    /// Takes items from the front of `inputs`, which have these tags, and puts items at the front
    /// of `outputs`. Each input comes with whether its stream ends after these items. `None` means that
    /// the block has failed.
    pub fn work(
        &mut self,
        inputs: &[(&[u8], bool)],
        tags: Vec<Event>,
        outputs: &mut [&mut [u8]],
    ) -> Option<Turn> {
        guarded(|| self.take_turn(inputs, tags, outputs))
            .map_err(|error| self.member.fail(error))
            .ok()
    }

    fn take_turn(
        &mut self,
        inputs: &[(&[u8], bool)],
        tags: Vec<Event>,
        outputs: &mut [&mut [u8]],
    ) -> Result<Turn> {
        let (own, device) = (self.fed.len(), self.network.device().clone());
        if (inputs.len(), outputs.len()) != (own, self.cargoes.len()) {
            return Err(Error::invalid("the scheduler's ports don't match the block's"));
        }
        let [input_sizes, output_sizes] = self.item_bytes();
        let exit = |(vertex, port): (usize, usize)| match vertex == own {
            true => {
                // What is held back takes no room, since only further input frees it.
                let due = self.cargoes[port].owed() - self.cargoes[port].held();
                (outputs[port].len() / output_sizes[port]) as i64 - due as i64
            }
            false => UNLIMITED,
        };
        let (rooms, mut turn) = (self.network.room(exit, |_, _, room| room), Turn::default());
        for (port, (ring, _)) in inputs.iter().enumerate() {
            let size = input_sizes[port];
            let most = (device.batch_bytes() / size).max(1) as i64;
            turn.consumed.push((ring.len() / size).min(rooms[port].clamp(0, most) as usize));
        }
        for Event { port, offset, tag } in tags {
            if turn.consumed.get(port).is_some_and(|items| offset < *items as u64) {
                self.network.tag(port, Event { port: 0, offset: self.fed[port] + offset, tag });
            }
        }
        for (port, &items) in turn.consumed.iter().enumerate().filter(|(_, items)| **items > 0) {
            let chunk = device.upload(&inputs[port].0[..items * input_sizes[port]])?;
            self.network.route(port, vec![vec![Piece::Stored(chunk)]])?;
            self.fed[port] += items as u64;
        }
        if own == 0 {
            self.network
                .generate(own, rooms[own].clamp(0, device.batch_bytes() as i64 / 8) as usize)?;
        }
        let has_ended = |port: usize| {
            let rest = |ring: &[u8]| ring.len() / input_sizes[port] - turn.consumed[port];
            inputs.get(port).is_some_and(|(ring, ends)| *ends && rest(ring) == 0)
        };
        self.network.drain_to_ends(has_ended)?;
        for (port, download) in cargo::download(&mut self.network)?.into_iter().enumerate() {
            let (cargo, size) = (&mut self.cargoes[port], output_sizes[port]);
            cargo.load(&mut self.network, (own, port), download);
            let items =
                ((cargo.released - cargo.delivered) as usize).min(outputs[port].len() / size);
            let items = items - items % self.multiple;
            let tags = cargo.unload(&mut outputs[port][..items * size], size)?.into_iter();
            turn.tags.extend(tags.map(|(item, tag)| Event { port, offset: item as u64, tag }));
            turn.produced.push(items);
        }
        turn.messages.extend(self.messages.try_iter());
        Ok(turn)
    }
}

impl Drop for Lone {
    fn drop(&mut self) {
        let mut state = self.member.state.lock();
        state.node = self.network.vertices[self.fed.len()].node.take();
        state.cargoes = std::mem::take(&mut self.cargoes);
    }
}
