//! Implements [`Rings`] and tags over the C++ block's callbacks.

use std::ffi::c_void;
use std::sync::Arc;

use clradio_runtime::{Datum, Event, HostTag, Tag};

use crate::abi::{self, Host, Neighbour, Reply, Value, Window};
use crate::region::{Rings, Standalone, Wiring};

/// A C++ block's rings. The block keeps itself and its neighbours alive from its start until this
/// is dropped, which makes each call of `host` below safe.
pub struct Foreign {
    pub host: &'static Host,
    pub block: abi::Owner,
}

// SAFETY: the host's functions lock what they share.
unsafe impl Send for Foreign {}
// SAFETY: as above.
unsafe impl Sync for Foreign {}

impl Drop for Foreign {
    fn drop(&mut self) {
        // SAFETY: see the type.
        unsafe { (self.host.release_rings)(self.block) };
    }
}

struct ForeignTag(&'static Host, *mut c_void);

// SAFETY: a tag never changes, and the reference counts of its PMTs are atomic.
unsafe impl Send for ForeignTag {}
// SAFETY: as above.
unsafe impl Sync for ForeignTag {}

impl HostTag for ForeignTag {
    fn has_key(&self, key: &str) -> bool {
        // SAFETY: the tag is ours until it is dropped.
        unsafe { (self.0.tag_has_key)(self.1, key.as_ptr().cast(), key.len()) }
    }

    fn value(&self) -> Datum {
        // SAFETY: as above.
        Reply::collect(|reply| unsafe { (self.0.tag_value)(self.1, reply) })
    }
}

impl Drop for ForeignTag {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { (self.0.drop_tag)(self.1) };
    }
}

impl Foreign {
    /// Runs one `general_work` call of a standalone block. Returns `false` if the block has failed.
    pub fn work(&self, standalone: &mut Standalone) -> bool {
        let [sizes, outputs] = standalone.item_bytes();
        let inputs = (0..sizes.len()).map(|port| self.readable(port));
        // SAFETY: each port's window is taken once, and last used before any item is consumed or
        // produced.
        let inputs: Vec<_> = inputs.map(|window| (unsafe { window.read() }, window.done)).collect();
        let outputs = (0..outputs.len()).map(|port| self.writable(port));
        // SAFETY: as above.
        let mut outputs: Vec<_> = outputs.map(|window| unsafe { window.write() }).collect();
        let tags = inputs.iter().zip(sizes).enumerate().flat_map(|(port, ((ring, _), size))| {
            let event = move |(item, tag)| Event { port, offset: item as u64, tag };
            self.tags(port, ring.len() / size).into_iter().map(event)
        });
        let Some(done) = standalone.work(&inputs, tags.collect(), &mut outputs) else {
            return false;
        };
        done.tags.iter().for_each(|event| self.tag(event.port, event.offset as usize, &event.tag));
        done.consumed
            .iter()
            .enumerate()
            .for_each(|(port, items)| self.consume(port, *items, false));
        done.produced.iter().enumerate().for_each(|(port, items)| self.produce(port, *items, true));
        done.messages.iter().for_each(|(port, message)| self.publish(port, message));
        true
    }
}

// SAFETY: a ring never moves, and the other blocks keep to their own parts of it.
unsafe impl Rings for Foreign {
    fn readable(&self, input: usize) -> Window {
        // SAFETY: see the type.
        unsafe { (self.host.readable)(self.block, input) }
    }

    fn tags(&self, input: usize, items: usize) -> Vec<(usize, Tag)> {
        unsafe extern "C" fn add(list: *mut c_void, item: usize, tag: *mut c_void) {
            // SAFETY: the list is the one below.
            unsafe { &mut *list.cast::<Vec<(usize, *mut c_void)>>() }.push((item, tag));
        }
        let mut list = Vec::<(usize, *mut c_void)>::new();
        // SAFETY: see the type.
        unsafe { (self.host.tags)(self.block, input, items, (&raw mut list).cast(), add) };
        let owned = |(item, tag)| (item, Tag::Host(Arc::new(ForeignTag(self.host, tag))));
        list.into_iter().map(owned).collect()
    }

    fn consume(&self, input: usize, items: usize, notify: bool) {
        // SAFETY: see the type.
        unsafe { (self.host.consume)(self.block, input, items, notify) };
    }

    fn writable(&self, output: usize) -> Window {
        // SAFETY: see the type.
        unsafe { (self.host.writable)(self.block, output) }
    }

    fn tag(&self, output: usize, item: usize, tag: &Tag) {
        if let Some(ForeignTag(_, tag)) = tag.host() {
            // SAFETY: see the type.
            unsafe { (self.host.pass_tag)(self.block, output, item, *tag) };
        } else if let Some(parts) = tag.own_parts() {
            // SAFETY: see the type.
            Value::lend(&parts, |parts| unsafe {
                (self.host.make_tag)(self.block, output, item, parts)
            });
        }
    }

    fn produce(&self, output: usize, items: usize, notify: bool) {
        // SAFETY: see the type.
        unsafe { (self.host.produce)(self.block, output, items, notify) };
    }

    fn count(&self, output: usize, items: u64) {
        // SAFETY: see the type.
        unsafe { (self.host.count)(self.block, output, items) };
    }

    fn close_input(&self, input: usize) {
        // SAFETY: see the type.
        unsafe { (self.host.close_input)(self.block, input) };
    }

    fn close_output(&self, output: usize) {
        // SAFETY: see the type.
        unsafe { (self.host.close_output)(self.block, output) };
    }

    fn neighbour(&self, output: usize, index: usize) -> Neighbour {
        // SAFETY: see the type.
        unsafe { (self.host.look_at_neighbour)(self.block, output, index) }
    }

    fn wake_neighbour(&self, output: usize, index: usize) {
        // SAFETY: see the type.
        unsafe { (self.host.wake_neighbour)(self.block, output, index) };
    }

    fn read_tag_settings(&self, wiring: &mut Wiring) -> bool {
        // SAFETY: see the type.
        let policy = unsafe { (self.host.tag_policy)(self.block) }.into();
        let mut changed = std::mem::replace(&mut wiring.policy, policy) != policy;
        for (port, ring) in wiring.inputs.iter_mut().enumerate() {
            // SAFETY: see the type.
            let delay = unsafe { (self.host.tag_delay)(self.block, port) };
            changed |= std::mem::replace(&mut ring.tag_delay, delay) != delay;
        }
        changed
    }

    fn wake(&self) {
        // SAFETY: see the type.
        unsafe { (self.host.wake)(self.block) };
    }

    fn publish(&self, port: &str, message: &Datum) {
        // SAFETY: see the type.
        let publish = |parts| unsafe { (self.host.publish)(self.block, parts) };
        Value::lend(&[port.into(), message.clone()], publish);
    }
}
