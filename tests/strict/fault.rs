//! Injected faults.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// A call does nothing, and returns this.
    Status(i32),
    /// A command does nothing, and its event ends with this. Later commands run as if all were well.
    Error(i32),
    /// The same, but so do all later ones on its queue, and any that wait for one of those, as on rusticl.
    Spreading(i32),
    /// A call does not return until another fault is planned.
    Blocked,
    /// A command does nothing, and its event never ends.
    Endless,
    /// No command's event ends from here on.
    Frozen,
}

struct Plan {
    fault: Fault,
    /// The calls, or commands, that pass first.
    after: u64,
    /// Only calls whose names start with this count.
    prefix: String,
    fired: bool,
}

static PLAN: Mutex<Option<Plan>> = Mutex::new(None);
static LEAKS: AtomicBool = AtomicBool::new(false);

pub fn arm(text: &str) {
    let words: Vec<_> = text.split_whitespace().collect();
    let status = |word: &str| word.parse().expect("a status is a number");
    let (fault, after, prefix) = match words[..] {
        [] => return *PLAN.lock() = None,
        ["status", code, "after", after] => (Fault::Status(status(code)), after, ""),
        ["status", code, "after", after, prefix] => (Fault::Status(status(code)), after, prefix),
        ["error", code, "after", after] => (Fault::Error(status(code)), after, ""),
        ["spreading", code, "after", after] => (Fault::Spreading(status(code)), after, ""),
        ["blocked", "after", after, prefix] => (Fault::Blocked, after, prefix),
        ["endless", "after", after] => (Fault::Endless, after, ""),
        ["frozen", "after", after] => (Fault::Frozen, after, ""),
        _ => panic!("there is no fault {text:?}"),
    };
    let after = after.parse().expect("a count is a number");
    *PLAN.lock() = Some(Plan { fault, after, prefix: prefix.into(), fired: false });
}

/// Plans one fault, counting from now: `status -5 after 7`, `status -5 after 0 clBuildProgram`,
/// `blocked after 0 clFlush`, `error -5 after 7`, `spreading -5 after 7`, `endless after 7` or
/// `frozen after 7`. An empty text plans none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn strict_arm(text: *const c_char) {
    arm(&CStr::from_ptr(text).to_string_lossy());
}

/// Whether the planned fault has happened.
#[unsafe(no_mangle)]
pub extern "C" fn strict_fired() -> bool {
    PLAN.lock().as_ref().is_some_and(|plan| plan.fired)
}

fn due(call: &str, is_status: bool) -> Option<Fault> {
    let mut plan = PLAN.lock();
    let plan = plan.as_mut().filter(|plan| {
        matches!(plan.fault, Fault::Status(_) | Fault::Blocked) == is_status
            && call.starts_with(&plan.prefix)
    })?;
    if plan.fired {
        return (plan.fault == Fault::Frozen).then_some(plan.fault);
    }
    if plan.after > 0 {
        plan.after -= 1;
        return None;
    }
    plan.fired = true;
    let leaks = matches!(plan.fault, Fault::Endless | Fault::Frozen);
    LEAKS.fetch_or(leaks, Ordering::Relaxed);
    if std::env::var_os("STRICT_FAULT").is_some() {
        eprintln!("strict: a fault in {call}");
    }
    Some(plan.fault)
}

/// The status that this call is to fail with, if any.
pub fn status(call: &str) -> Option<i32> {
    match due(call, true)? {
        Fault::Status(status) => Some(status),
        _ => {
            while strict_fired() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            None
        }
    }
}

/// What is to become of this command, if not success.
pub fn ending(call: &str) -> Option<Fault> {
    due(call, false)
}

pub fn excuses_leaks() -> bool {
    LEAKS.load(Ordering::Relaxed)
}
