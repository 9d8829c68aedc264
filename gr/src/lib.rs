//! clradio's adapter for GNU Radio: [regions](region), and the table of C functions through which
//! the C++ block in lib/ reaches them. No panic crosses that table.

mod abi;
pub mod region;
mod rings;

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

pub use abi::Table;
use abi::{Description, Listen, Numbers, Reply, Status, Text, Value, Wait};
use clradio_device::{ErrorKind, Result};
use clradio_runtime::Datum;
use parking_lot::Mutex;
use region::{Member, Ring, Rings, Standalone, Wiring};
use rings::Foreign;

macro_rules! sources {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("../", $path)))),*] };
}

/// The files from which Python's module and the preloaded library are built, each with its path.
pub const MODULE_SOURCES: &[(&str, &str)] = sources![
    "include/gnuradio/clradio/adapter.h",
    "include/gnuradio/clradio/block.h",
    "include/gnuradio/clradio/forms.h",
    "lib/adapter.cc",
    "lib/block.cc",
    "lib/forms.cc",
    "lib/neighbours.cc",
    "lib/neighbours.h",
    "lib/rings.cc",
    "lib/rings.h",
    "lib/table.h",
    "lib/values.cc",
    "lib/values.h",
    "preload/CMakeLists.txt",
    "preload/connections.cc",
    "preload/control_loop.cc",
    "preload/exports.map",
    "preload/process.cc",
    "preload/process.h",
    "preload/stand_in.cc",
    "preload/stand_in.h",
    "preload/watch.cc",
    "preload/watch.h",
    "python/CMakeLists.txt",
    "python/module.cc"
];

/// A C++ block's handle to its Rust member.
pub struct Handle {
    member: Arc<Member>,
    /// The names of its message inputs, and of its message outputs.
    message_ports: [Vec<CString>; 2],
    device: CString,
    usual_rate: f64,
    standalone: Mutex<Option<(Standalone, Foreign)>>,
}

impl Handle {
    /// Wraps a member for a C++ block to own.
    pub fn new(member: Arc<Member>) -> Box<Self> {
        let text = |name: &str| CString::new(name).unwrap_or_default();
        Box::new(Self {
            message_ports: member
                .message_ports()
                .map(|names| names.into_iter().map(text).collect()),
            device: text(member.device().name()),
            usual_rate: member.usual_rate(),
            member,
            standalone: Mutex::new(None),
        })
    }
}

/// Returns the table of functions that the C++ block calls.
#[unsafe(no_mangle)]
pub extern "C" fn clradio_core() -> &'static Table {
    &Table {
        version: abi::VERSION,
        make,
        release,
        describe,
        call,
        set_from_tags,
        handle_message,
        failure,
        start,
        needs,
        serve,
        stop,
        report,
        failures,
        set_logger,
        halt,
    }
}

fn caught<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn answer(reply: Reply, work: impl FnOnce() -> Result<Datum>) -> Status {
    let (status, datum) = match caught(work) {
        Some(Ok(datum)) => (Status::Ok, datum),
        Some(Err(error)) if error.kind() == ErrorKind::Invalid => {
            (Status::Invalid, Datum::Text(error.to_string()))
        }
        Some(Err(error)) => (Status::Failed, Datum::Text(error.to_string())),
        None => (Status::Failed, Datum::Text("clradio met an internal error".into())),
    };
    reply.give(datum);
    status
}

extern "C" fn make(
    constructor: Text,
    arguments: &Value,
    device: Text,
    made: &mut *mut Handle,
    reply: Reply,
) -> Status {
    answer(reply, || {
        let name = constructor.read();
        let device = Member::open(Member::constructor(&name)?.0, &device.read())?;
        *made = Box::into_raw(Handle::new(Member::stock(&name, &arguments.read_list(), &device)?));
        Ok(Datum::Nothing)
    })
}

/// # Safety
///
/// The handle came from [`Handle::new`], and is not used again.
unsafe extern "C" fn release(handle: *mut Handle) {
    // SAFETY: the caller's promise.
    caught(|| drop(unsafe { Box::from_raw(handle) }));
}

extern "C" fn describe(
    Handle { member, message_ports, device, usual_rate, .. }: &Handle,
) -> Description {
    let [inputs, outputs] = [0, 1].map(|side| {
        let region::Ports { fewest, most, sizes } = &member.ports()[side];
        let name = |index| {
            message_ports[side].get(index).map_or(std::ptr::null(), |it: &CString| it.as_ptr())
        };
        let (count, mut messages): (_, [_; _]) = (sizes.len(), std::array::from_fn(name));
        messages[messages.len() - 1] = std::ptr::null();
        abi::Ports { fewest: *fewest, most: *most, sizes: sizes.as_ptr(), count, messages }
    });
    Description {
        number: member.number(),
        inputs,
        outputs,
        interpolation: member.rate().0 as u64,
        decimation: member.rate().1 as u64,
        usual_rate: *usual_rate,
        device: device.as_ptr(),
        tag_policy: member.tag_policy().map_or(-1, u32::cast_signed),
    }
}

extern "C" fn call(handle: &Handle, method: Text, arguments: &Value, reply: Reply) -> Status {
    answer(reply, || handle.member.call(&method.read(), &arguments.read_list()))
}

extern "C" fn set_from_tags(handle: &Handle, name: Text, key: Text, reply: Reply) -> Status {
    answer(reply, || {
        handle.member.set_from_tags(&name.read(), &key.read()).map(|()| Datum::Nothing)
    })
}

extern "C" fn handle_message(handle: &Handle, port: Text, message: &Value) {
    caught(|| handle.member.handle_message(&port.read(), &message.read()));
}

extern "C" fn failure(handle: &Handle, reply: Reply) {
    let message = || handle.member.failure().map(|error| error.to_string()).unwrap_or_default();
    answer(reply, || Ok(Datum::Text(message())));
}

extern "C" fn start(
    handle: &Handle,
    host: &'static abi::Host,
    block: abi::Owner,
    place: &abi::Wiring,
) {
    // SAFETY: the wiring has a ring for each port.
    let rings = unsafe { abi::slice(place.rings, place.inputs + place.outputs) };
    let mut rings = rings.iter().map(|ring| Ring {
        id: ring.id,
        group: ring.group,
        capacity: ring.capacity,
        readers: ring.readers,
        tag_delay: ring.tag_delay,
        multiple: ring.multiple,
        watched: ring.watched,
        reached: ring.reached,
        portion: ring.portion,
        neighbours: ring.neighbours.read(),
    });
    let wiring = Wiring {
        name: place.name.read(),
        inputs: rings.by_ref().take(place.inputs).collect(),
        outputs: rings.collect(),
        policy: place.tag_policy.into(),
        fresh: place.fresh,
        delays_tags: false,
        subscribed: place.subscribed,
    };
    // A block that could not start ends as soon as it is served.
    caught(|| match (Foreign { host, block }, place.standalone) {
        (rings, true) => {
            *handle.standalone.lock() =
                Standalone::start(&handle.member, &wiring).map(|standalone| (standalone, rings))
        }
        (rings, false) => handle.member.start(Arc::new(rings), wiring),
    });
}

extern "C" fn needs(handle: &Handle, port: usize) -> usize {
    let needs = |(standalone, rings): &(Standalone, Foreign)| {
        standalone.needs(port, rings.readable(port).done)
    };
    caught(|| handle.standalone.lock().as_ref().map(needs)).flatten().unwrap_or(0)
}

extern "C" fn serve(handle: &Handle) -> Wait {
    let next = caught(|| match &mut *handle.standalone.lock() {
        Some((standalone, rings)) => {
            (if rings.work(standalone) { Listen::Inputs } else { Listen::Ended }, Duration::ZERO)
        }
        None => handle.member.serve(),
    });
    let (what, time) = next.unwrap_or((Listen::Ended, Duration::ZERO));
    Wait { what, microseconds: time.as_micros() as u32 }
}

extern "C" fn stop(handle: &Handle) {
    caught(|| {
        *handle.standalone.lock() = None;
        handle.member.stop();
    });
}

extern "C" fn report(numbers: Numbers, reply: Reply) {
    answer(reply, || Ok(Datum::Text(region::report(&region::members(numbers.read())))));
}

extern "C" fn failures(numbers: Numbers, reply: Reply) {
    let message = |member: Arc<Member>| {
        Some(Datum::Text(format!("{}: {}", member.name(), member.failure()?)))
    };
    answer(reply, || {
        Ok(Datum::List(region::members(numbers.read()).into_iter().filter_map(message).collect()))
    });
}

extern "C" fn halt() {
    caught(region::halt_all);
}

struct Logger(abi::Logger);

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let text = CString::new(record.args().to_string().replace('\0', " ")).unwrap_or_default();
        // SAFETY: the text outlives the call.
        unsafe { (self.0)(record.level() as u32, text.as_ptr()) };
    }

    fn flush(&self) {}
}

extern "C" fn set_logger(logger: abi::Logger) {
    if log::set_logger(Box::leak(Box::new(Logger(logger)))).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}
