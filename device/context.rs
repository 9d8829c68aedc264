//! What all users of one device share.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use opencl3::types::{cl_context, cl_device_id};
use parking_lot::Mutex;

use super::driver::Driver;
use super::info::Info;
use super::native::{self, level};
use super::pool::Pool;
use super::program::{Program, Programs};
use super::{MIB, self_test, setting};
use crate::{Error, Result};

/// The default limit on one launch. A desktop freezes during a launch, and some drivers reset the
/// device after a second or two.
const LAUNCH_TIME: Duration = Duration::from_millis(50);

pub(super) struct Context {
    pub programs: Programs,
    pub pool: Arc<Pool>,
    /// `None` on the native engine.
    pub driver: Option<Arc<Driver>>,
    /// How long a launch should take at most.
    pub launch_time: Duration,
    /// The program of copy.cl, whose launches siblings can merge, and its group size.
    pub copier: OnceLock<(Arc<Program>, usize)>,
}

/// The addresses of the application's context and of the device, each 0 where there is none.
type Key = (usize, usize);

static OPEN: Mutex<Vec<(Key, Weak<Context>)>> = Mutex::new(Vec::new());

impl Context {
    pub fn native() -> Result<Arc<Self>> {
        Self::find_or_open((0, 0), || level::check_setting().map(|()| None))
    }

    pub fn shared(info: &Info) -> Result<Arc<Self>> {
        Self::find_or_open((0, info.device.id().addr()), || Driver::open(info.clone()).map(Some))
    }

    /// # Safety
    ///
    /// The handles are valid, or null, and the device belongs to the context.
    pub unsafe fn adopt(context: cl_context, device: cl_device_id) -> Result<Arc<Self>> {
        if context.is_null() || device.is_null() {
            return Err(Error::invalid("the OpenCL context or device is a null pointer"));
        }
        let adopted = Self::find_or_open((context.addr(), device.addr()), || {
            let info = Info::query(device.into())?;
            // SAFETY: the caller vouches for the handles.
            unsafe { Driver::adopt(context, info) }.map(Some)
        })?;
        self_test::run(&adopted)?;
        Ok(adopted)
    }

    fn find_or_open(key: Key, open: impl FnOnce() -> Result<Option<Driver>>) -> Result<Arc<Self>> {
        let mut contexts = OPEN.lock();
        contexts.retain(|(_, context)| context.strong_count() > 0);
        let known = contexts.iter().find(|(other, _)| *other == key);
        if let Some(context) = known.and_then(|(_, context)| context.upgrade()) {
            return Ok(context);
        }
        let chosen = whole_number("CLRADIO_MEMORY_MIB")?.map(|count| count.saturating_mul(MIB));
        let deadline = whole_number("CLRADIO_DEADLINE_SECONDS")?;
        let launch_time = whole_number("CLRADIO_LAUNCH_MICROSECONDS")?
            .map_or(LAUNCH_TIME, |count| Duration::from_micros(count as u64));
        let driver = open()?.map(Arc::new);
        if let (Some(driver), Some(seconds)) = (&driver, deadline) {
            driver.set_deadline(Duration::from_secs(seconds as u64));
        }
        let default = driver.as_ref().map_or_else(native::memory, |driver| driver.info.memory) / 2;
        let pool = Pool::new(driver.clone(), chosen.unwrap_or(default));
        let (programs, copier) = Default::default();
        let context = Arc::new(Self { programs, pool, driver, launch_time, copier });
        contexts.push((key, Arc::downgrade(&context)));
        Ok(context)
    }

    pub fn name(&self) -> &str {
        self.driver.as_ref().map_or("native", |driver| &driver.info.name)
    }

    pub fn is_discrete(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| !driver.info.unified)
    }

    pub fn opencl(&self) -> Result<&Arc<Driver>> {
        self.driver.as_ref().ok_or_else(|| Error::invalid("the native engine runs no OpenCL"))
    }
}

pub(super) fn whole_number(variable: &str) -> Result<Option<usize>> {
    let Some(text) = setting(variable) else { return Ok(None) };
    let problem =
        || Error::invalid(format!("{variable} must be a whole number from 1 up, not {text:?}"));
    text.parse().ok().filter(|number| *number > 0).ok_or_else(problem).map(Some)
}
