//! The types of lib/table.h, which documents them.

use std::ffi::{CStr, c_char, c_void};

use clradio_blocks::Datum;
use clradio_blocks::region::doors::{Listen, Neighbour};
use num_complex::Complex64;

use crate::Handle;

pub const VERSION: u32 = 2;

#[derive(Clone, Copy)]
#[repr(u32)]
enum Kind {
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

#[repr(C)]
pub struct Value {
    kind: Kind,
    bits: u64,
    number: Complex64,
    data: *const c_void,
    count: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reply {
    context: *mut c_void,
    take: unsafe extern "C" fn(*mut c_void, *const Value),
}

#[repr(u32)]
pub enum Status {
    Ok,
    Invalid,
    Failed,
}

#[repr(C)]
pub struct Wait {
    pub what: Listen,
    pub microseconds: u32,
}

#[repr(C)]
pub struct Window {
    pub data: *mut u8,
    pub bytes: usize,
    pub done: bool,
}

pub type Block = *mut c_void;
pub type AddTag = unsafe extern "C" fn(*mut c_void, usize, *mut c_void);

#[repr(C)]
pub struct Host {
    pub readable: unsafe extern "C" fn(Block, usize) -> Window,
    pub writable: unsafe extern "C" fn(Block, usize) -> Window,
    pub tags: unsafe extern "C" fn(Block, usize, usize, *mut c_void, AddTag),
    pub consume: unsafe extern "C" fn(Block, usize, usize, bool),
    pub produce: unsafe extern "C" fn(Block, usize, usize, bool),
    pub pass_tag: unsafe extern "C" fn(Block, usize, usize, *const c_void),
    pub make_tag: unsafe extern "C" fn(Block, usize, usize, *const Value),
    pub close_input: unsafe extern "C" fn(Block, usize),
    pub close_output: unsafe extern "C" fn(Block, usize),
    pub look_at_neighbour: unsafe extern "C" fn(Block, usize, usize) -> Neighbour,
    pub wake_neighbour: unsafe extern "C" fn(Block, usize, usize),
    pub tag_policy: unsafe extern "C" fn(Block) -> u32,
    pub tag_delay: unsafe extern "C" fn(Block, usize) -> u64,
    pub wake: unsafe extern "C" fn(Block),
    pub publish: unsafe extern "C" fn(Block, *const Value),
    pub let_go: unsafe extern "C" fn(Block),
    pub tag_has_key: unsafe extern "C" fn(*const c_void, *const u8, usize) -> bool,
    pub tag_value: unsafe extern "C" fn(*const c_void, Reply),
    pub drop_tag: unsafe extern "C" fn(*mut c_void),
}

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

#[repr(C)]
pub struct Wiring {
    pub name: Text,
    pub rings: *const Ring,
    pub inputs: usize,
    pub outputs: usize,
    pub tag_policy: u32,
    pub fresh: bool,
    pub lone: bool,
}

#[repr(C)]
pub struct Ports {
    pub fewest: usize,
    pub most: usize,
    pub sizes: *const usize,
    pub count: usize,
}

#[repr(C)]
pub struct Description {
    pub number: u64,
    pub ports: [Ports; 2],
    pub rate: [u64; 2],
    pub usual_rate: f64,
    /// The message input, the message output and the device.
    pub names: [*const c_char; 3],
    pub tag_policy: i32,
}

/// A C string. Only the C++ side makes these, and keeps each valid for the call that gets it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

/// Like a text, it is valid for the call that gets it.
#[repr(C)]
pub struct Numbers(*const u64, usize);

pub type Logger = unsafe extern "C" fn(u32, *const c_char);

/// The core, as the C++ block calls it.
#[repr(C)]
pub struct Table {
    pub(crate) version: u32,
    pub(crate) make: extern "C" fn(Text, &Value, Text, &mut Option<Box<Handle>>, Reply) -> Status,
    pub(crate) release: extern "C" fn(Box<Handle>),
    pub(crate) describe: extern "C" fn(&Handle) -> Description,
    pub(crate) call: extern "C" fn(&Handle, Text, &Value, Reply) -> Status,
    pub(crate) set_from_tags: extern "C" fn(&Handle, Text, Text, Reply) -> Status,
    pub(crate) obey: extern "C" fn(&Handle, &Value),
    pub(crate) failure: extern "C" fn(&Handle, Reply),
    pub(crate) start: extern "C" fn(&Handle, &'static Host, Block, &Wiring),
    pub(crate) needs: extern "C" fn(&Handle, usize) -> usize,
    pub(crate) serve: extern "C" fn(&Handle) -> Wait,
    pub(crate) stop: extern "C" fn(&Handle),
    pub(crate) report: extern "C" fn(Numbers, Reply),
    pub(crate) failures: extern "C" fn(Numbers, Reply),
    pub(crate) set_logger: extern "C" fn(Logger),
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
        unsafe { slice(self.0, self.1) }
    }
}

impl Value {
    pub fn read(&self) -> Datum {
        // SAFETY: in a value of each of these kinds, `data` has `count` of what is read here.
        unsafe {
            let parts = || slice::<Self>(self.data.cast(), self.count).iter().map(Self::read);
            match self.kind {
                Kind::Nothing => Datum::Nothing,
                Kind::Flag => Datum::Flag(self.bits != 0),
                Kind::Integer => Datum::Integer(self.bits.cast_signed().into()),
                Kind::Natural => Datum::Integer(self.bits.into()),
                Kind::Number => Datum::Number(self.number),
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
            kind,
            bits,
            number: Complex64::ZERO,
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
            Datum::Number(number) => Self { number: *number, ..plain(Kind::Number, 0) },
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
