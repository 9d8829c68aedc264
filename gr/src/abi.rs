//! The interface between the C++ block and the Rust core. cbindgen writes lib/table.h from this file.

use std::ffi::{CStr, c_char, c_void};

use num_complex::Complex64;

use crate::{Datum, Handle};

/// It changes with any type in this file.
pub const VERSION: u32 = 7;

/// The type of a value.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Kind {
    Nothing,
    Flag,
    Integer,
    Natural,
    Number,
    Text,
    Numbers,
    List,
    Pair,
}

/// A PMT's content. It borrows its data: UTF-8, pairs of doubles, or further values.
#[repr(C)]
pub struct Value {
    r#type: Kind,
    bits: u64,
    real: f64,
    imaginary: f64,
    data: *const c_void,
    count: usize,
}

/// Takes a value that lasts only for the call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reply {
    context: *mut c_void,
    take: unsafe extern "C" fn(context: *mut c_void, result: *const Value),
}

/// After a failure, the reply has the message.
#[repr(u32)]
pub enum Status {
    Ok,
    Invalid,
    Failed,
}

/// Another program's block behind one of our outputs, at one of its inputs.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Neighbour {
    /// What it has not consumed there, in items of our output.
    pub unread: f64,
    /// A sum that grows whenever it gets, takes or gives items.
    pub progress: u64,
    /// Whether its thread has begun a turn since it was last woken.
    pub awake: bool,
    /// Whether it has ended.
    pub ended: bool,
}

/// What a block's thread waits for. `Host::wake` ends every wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Listen {
    /// News from a writer of its inputs.
    Inputs,
    /// News from a reader of its outputs.
    Outputs,
    /// The latter, for at most the time that comes with it.
    Briefly,
    /// Nothing: the block has ended.
    Ended,
}

/// A block's thread waits `briefly` for at most this time.
#[repr(C)]
pub struct Wait {
    pub what: Listen,
    pub microseconds: u32,
}

/// The unread items of a ring, or its free space.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Window {
    pub data: *mut c_void,
    pub bytes: usize,
    /// Whether a block on that ring has ended.
    pub done: bool,
}

/// The C++ block's own data, which the core passes back to it.
pub type Owner = *mut c_void;
/// Adds a tag to a list. The core owns the tag until `drop_tag`.
pub type AddTag = unsafe extern "C" fn(list: *mut c_void, item: usize, tag: *mut c_void);
/// The levels are 1 for errors, 2 for warnings and 3 for notes.
pub type Logger = unsafe extern "C" fn(level: u32, text: *const c_char);

/// How the core reaches a block's rings. Any thread may call, and nothing may throw.
#[repr(C)]
pub struct Host {
    pub readable: unsafe extern "C" fn(Owner, port: usize) -> Window,
    pub writable: unsafe extern "C" fn(Owner, port: usize) -> Window,
    pub tags: unsafe extern "C" fn(Owner, port: usize, items: usize, list: *mut c_void, AddTag),
    pub consume: unsafe extern "C" fn(Owner, port: usize, items: usize, notify: bool),
    pub produce: unsafe extern "C" fn(Owner, port: usize, items: usize, notify: bool),
    pub count: unsafe extern "C" fn(Owner, port: usize, items: u64),
    pub pass_tag: unsafe extern "C" fn(Owner, port: usize, item: usize, tag: *const c_void),
    /// The parts are the tag's key, its value and its source.
    pub make_tag: unsafe extern "C" fn(Owner, port: usize, item: usize, parts: *const Value),
    pub close_input: unsafe extern "C" fn(Owner, port: usize),
    pub close_output: unsafe extern "C" fn(Owner, port: usize),
    pub look_at_neighbour: unsafe extern "C" fn(Owner, port: usize, index: usize) -> Neighbour,
    pub wake_neighbour: unsafe extern "C" fn(Owner, port: usize, index: usize),
    pub tag_policy: unsafe extern "C" fn(Owner) -> u32,
    pub tag_delay: unsafe extern "C" fn(Owner, port: usize) -> u64,
    pub wake: unsafe extern "C" fn(Owner),
    /// The parts are the output's name and the message.
    pub publish: unsafe extern "C" fn(Owner, parts: *const Value),
    /// The last call of a run.
    pub release_rings: unsafe extern "C" fn(Owner),
    pub tag_has_key:
        unsafe extern "C" fn(tag: *const c_void, key: *const c_char, length: usize) -> bool,
    pub tag_value: unsafe extern "C" fn(tag: *const c_void, Reply),
    pub drop_tag: unsafe extern "C" fn(tag: *mut c_void),
}

/// The fields are those of `region::Ring`.
#[repr(C)]
pub struct Ring {
    pub id: usize,
    pub group: usize,
    pub capacity: usize,
    pub readers: usize,
    pub tag_delay: u64,
    pub neighbours: Text,
    pub multiple: usize,
    pub watched: usize,
    pub reached: usize,
    pub portion: usize,
}

/// A block's place in its flowgraph, as in `region::Wiring`.
#[repr(C)]
pub struct Wiring {
    pub name: Text,
    /// The inputs' rings, and then the outputs'.
    pub rings: *const Ring,
    pub inputs: usize,
    pub outputs: usize,
    pub tag_policy: u32,
    pub fresh: bool,
    /// Whether its rings may be touched only during its own calls.
    pub standalone: bool,
    pub subscribed: bool,
}

/// The stream ports on one side of a block, and the names of its message ports there.
#[repr(C)]
pub struct Ports {
    pub fewest: usize,
    pub most: usize,
    pub sizes: *const usize,
    pub count: usize,
    /// The list ends with a null pointer.
    pub messages: [*const c_char; 5],
}

/// Its pointers last as long as the block's handle.
#[repr(C)]
pub struct Description {
    pub number: u64,
    pub inputs: Ports,
    pub outputs: Ports,
    pub interpolation: u64,
    pub decimation: u64,
    /// It differs from their ratio where the samples decide the count.
    pub usual_rate: f64,
    pub device: *const c_char,
    /// Below 0, the default stays.
    pub tag_policy: i32,
}

/// A C string. Only the C++ side makes these, and keeps each valid for the call that gets it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

/// The numbers of some blocks. They are valid for the call that gets them.
#[repr(C)]
pub struct Numbers {
    data: *const u64,
    count: usize,
}

/// The core, as the C++ block calls it.
#[repr(C)]
pub struct Table {
    pub(crate) version: u32,
    /// The arguments are a list.
    pub(crate) make: extern "C" fn(
        constructor: Text,
        arguments: &Value,
        device: Text,
        made: &mut *mut Handle,
        Reply,
    ) -> Status,
    pub(crate) release: unsafe extern "C" fn(*mut Handle),
    pub(crate) describe: extern "C" fn(&Handle) -> Description,
    pub(crate) call: extern "C" fn(&Handle, method: Text, arguments: &Value, Reply) -> Status,
    pub(crate) set_from_tags: extern "C" fn(&Handle, name: Text, key: Text, Reply) -> Status,
    pub(crate) handle_message: extern "C" fn(&Handle, port: Text, message: &Value),
    pub(crate) failure: extern "C" fn(&Handle, Reply),
    pub(crate) start: extern "C" fn(&Handle, &'static Host, Owner, &Wiring),
    /// For a standalone block, the items that an input must have for a call.
    pub(crate) needs: extern "C" fn(&Handle, port: usize) -> usize,
    pub(crate) serve: extern "C" fn(&Handle) -> Wait,
    pub(crate) stop: extern "C" fn(&Handle),
    /// It replies with a text.
    pub(crate) report: extern "C" fn(Numbers, Reply),
    /// It replies with a list of texts.
    pub(crate) failures: extern "C" fn(Numbers, Reply),
    pub(crate) set_logger: extern "C" fn(Logger),
    /// Stops all regions, so that none calls the driver while the process exits.
    pub(crate) halt: extern "C" fn(),
}

impl Window {
    /// # Safety
    ///
    /// It is an input's window, and none of its items is consumed within `'a`.
    pub unsafe fn read<'a>(self) -> &'a [u8] {
        // SAFETY: the ring's writer leaves alone what has not been consumed.
        unsafe { slice(self.data.cast(), self.bytes) }
    }

    /// # Safety
    ///
    /// It is an output's window. Within `'a` nothing else uses it, and none of its items is produced.
    pub unsafe fn write<'a>(self) -> &'a mut [u8] {
        // SAFETY: no reader touches the free space, whose address is never null.
        unsafe { std::slice::from_raw_parts_mut(self.data.cast(), self.bytes) }
    }
}

/// # Safety
///
/// Unless `count` is 0, `start` points to so many values, which outlive `'a`.
pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

impl Text {
    pub fn read(self) -> String {
        // SAFETY: see the type.
        unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into()
    }
}

impl Numbers {
    pub fn read(&self) -> &[u64] {
        // SAFETY: see the type.
        unsafe { slice(self.data, self.count) }
    }
}

impl Value {
    pub fn read(&self) -> Datum {
        // SAFETY: in a value of each of these kinds, `data` has `count` of what is read here.
        unsafe {
            let parts = || slice::<Self>(self.data.cast(), self.count).iter().map(Self::read);
            match self.r#type {
                Kind::Nothing => Datum::Nothing,
                Kind::Flag => Datum::Flag(self.bits != 0),
                Kind::Integer => Datum::Integer(self.bits.cast_signed().into()),
                Kind::Natural => Datum::Integer(self.bits.into()),
                Kind::Number => Datum::Number(Complex64::new(self.real, self.imaginary)),
                Kind::Text => {
                    Datum::Text(String::from_utf8_lossy(slice(self.data.cast(), self.count)).into())
                }
                Kind::Numbers => Datum::Numbers(slice(self.data.cast(), self.count).into()),
                Kind::List => Datum::List(parts().collect()),
                Kind::Pair => {
                    Vec::from_iter(parts()).try_into().map_or(Datum::Nothing, Datum::Pair)
                }
            }
        }
    }

    /// The elements of a list.
    pub fn read_list(&self) -> Vec<Datum> {
        if let Datum::List(list) = self.read() { list } else { Vec::new() }
    }

    /// Lends the values that stand for some data.
    pub fn lend(data: &[Datum], use_them: impl FnOnce(*const Self)) {
        let mut lists = Vec::new();
        let values: Vec<_> = data.iter().map(|datum| Self::of(datum, &mut lists)).collect();
        use_them(values.as_ptr());
    }

    /// It borrows from `datum`, and from what it adds to `lists`.
    fn of(datum: &Datum, lists: &mut Vec<Vec<Self>>) -> Self {
        let plain = |kind, bits| Self {
            r#type: kind,
            bits,
            real: 0.0,
            imaginary: 0.0,
            data: std::ptr::null(),
            count: 0,
        };
        let borrowing = |kind, data, count| Self { data, count, ..plain(kind, 0) };
        let mut nested = |kind, parts: &[Datum]| {
            let values: Vec<_> = parts.iter().map(|part| Self::of(part, lists)).collect();
            let value = borrowing(kind, values.as_ptr().cast(), values.len());
            lists.push(values);
            value
        };
        match datum {
            Datum::Nothing => plain(Kind::Nothing, 0),
            Datum::Flag(flag) => plain(Kind::Flag, (*flag).into()),
            Datum::Integer(whole @ ..0) => plain(Kind::Integer, *whole as u64),
            Datum::Integer(whole) => plain(Kind::Natural, *whole as u64),
            Datum::Number(number) => {
                Self { real: number.re, imaginary: number.im, ..plain(Kind::Number, 0) }
            }
            Datum::Text(text) => borrowing(Kind::Text, text.as_ptr().cast(), text.len()),
            Datum::Numbers(all) => borrowing(Kind::Numbers, all.as_ptr().cast(), all.len()),
            Datum::List(parts) => nested(Kind::List, parts),
            Datum::Pair(parts) => nested(Kind::Pair, &parts[..]),
        }
    }
}

impl Reply {
    pub fn give(self, datum: Datum) {
        // SAFETY: a reply's maker keeps its context valid for the call that gets it.
        Value::lend(&[datum], |value| unsafe { (self.take)(self.context, value) });
    }

    /// What `ask` replies with.
    pub fn collect(ask: impl FnOnce(Self)) -> Datum {
        unsafe extern "C" fn take(context: *mut c_void, value: *const Value) {
            // SAFETY: the context is the datum below, and the value lasts for the call.
            unsafe { *context.cast() = (*value).read() };
        }
        let mut datum = Datum::Nothing;
        ask(Self { context: (&raw mut datum).cast(), take });
        datum
    }
}

#[test]
fn the_c_header_is_what_cbindgen_writes() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/abi.rs"));
    let (header, mut text) = (folder.join("lib/table.h"), Vec::new());
    builder.generate().unwrap().write(&mut text);
    if std::env::var_os("CLRADIO_TEST_UPDATE").is_some() {
        std::fs::write(&header, &text).unwrap();
    }
    assert!(std::fs::read(header).unwrap() == text, "run this with CLRADIO_TEST_UPDATE=1");
}
