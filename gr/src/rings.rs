//! A C++ block's rings and tags, as the core wants them.

use std::ffi::c_void;
use std::sync::Arc;

use clradio_blocks::region::doors::{Lone, Neighbour, Rings, Wiring};
use clradio_blocks::{Datum, Event, HostTag, Tag};

use crate::abi::{self, Host, Reply, Value, Window};

/// The block keeps itself and its neighbours alive from its start until this is dropped. That is
/// what makes each call of `host` below safe.
pub struct Foreign {
    pub host: &'static Host,
    pub block: abi::Block,
}

// SAFETY: the host's functions lock what they share.
unsafe impl Send for Foreign {}
// SAFETY: as above.
unsafe impl Sync for Foreign {}

impl Drop for Foreign {
    fn drop(&mut self) {
        // SAFETY: see the type.
        unsafe { (self.host.let_go)(self.block) };
    }
}

struct ForeignTag(&'static Host, *mut c_void);

// SAFETY: a tag never changes, and its parts' counts are atomic.
unsafe impl Send for ForeignTag {}
// SAFETY: as above.
unsafe impl Sync for ForeignTag {}

impl HostTag for ForeignTag {
    fn has_key(&self, key: &str) -> bool {
        // SAFETY: the tag is ours until it is dropped.
        unsafe { (self.0.tag_has_key)(self.1, key.as_ptr(), key.len()) }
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
    /// # Safety
    ///
    /// The bytes may be used only until some are consumed.
    unsafe fn readable<'a>(&self, port: usize) -> (&'a [u8], bool) {
        // SAFETY: the writer leaves alone what this reader has not consumed.
        unsafe {
            let Window { data, bytes, done } = (self.host.readable)(self.block, port);
            (abi::slice(data, bytes), done)
        }
    }

    /// # Safety
    ///
    /// The bytes may be used only until some are produced, or are asked for again.
    unsafe fn writable<'a>(&self, port: usize) -> (&'a mut [u8], bool) {
        // SAFETY: no reader touches the free space, whose address is never null.
        unsafe {
            let Window { data, bytes, done } = (self.host.writable)(self.block, port);
            (std::slice::from_raw_parts_mut(data, bytes), done)
        }
    }

    /// Whether a block on an input's ring has ended.
    pub fn has_ended(&self, port: usize) -> bool {
        // SAFETY: the bytes are not used.
        unsafe { self.readable(port) }.1
    }

    /// One call of a lone block, which has such items on its inputs. Tells whether it goes on.
    pub fn take_turn(&self, lone: &mut Lone) -> bool {
        let [sizes, outputs] = lone.item_bytes();
        // SAFETY: each port's bytes are asked for once, and last used before any is passed.
        let inputs: Vec<_> = (0..sizes.len()).map(|port| unsafe { self.readable(port) }).collect();
        // SAFETY: as above.
        let mut outputs: Vec<_> =
            (0..outputs.len()).map(|port| unsafe { self.writable(port) }.0).collect();
        let tags = inputs.iter().zip(sizes).enumerate().flat_map(|(port, ((ring, _), size))| {
            let event = move |(item, tag)| Event { port, offset: item as u64, tag };
            self.tags(port, ring.len() / size).into_iter().map(event)
        });
        let Some(turn) = lone.work(&inputs, tags.collect(), &mut outputs) else { return false };
        turn.tags.iter().for_each(|event| self.tag(event.port, event.offset as usize, &event.tag));
        turn.consumed
            .iter()
            .enumerate()
            .for_each(|(port, items)| self.consume(port, *items, false));
        turn.produced.iter().enumerate().for_each(|(port, items)| self.produce(port, *items, true));
        turn.messages.iter().for_each(|message| self.publish(message));
        true
    }
}

// SAFETY: a ring never moves, and the other blocks keep to their own parts of it.
unsafe impl Rings for Foreign {
    fn read(&self, input: usize, look: &mut dyn FnMut(&[u8], bool)) {
        // SAFETY: one thread at a time uses a port, and it consumes only after this call.
        let (bytes, done) = unsafe { self.readable(input) };
        look(bytes, done);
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

    fn write(&self, output: usize, fill: &mut dyn FnMut(&mut [u8], bool)) {
        // SAFETY: one thread at a time uses a port, and it produces only after this call.
        let (bytes, done) = unsafe { self.writable(output) };
        fill(bytes, done);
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

    fn publish(&self, message: &Datum) {
        // SAFETY: see the type.
        let publish = |message| unsafe { (self.host.publish)(self.block, message) };
        Value::lend(std::slice::from_ref(message), publish);
    }
}
