//! Finds the OpenCL devices, once, and picks one by name.

use std::sync::{Arc, LazyLock, OnceLock};

use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::context::Context;
use super::info::{Info, failure};
use super::{naming, os, self_test, speed};
use crate::{Error, ErrorKind, Result};

/// A device, or something that was skipped in the search for devices.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The name that opens exactly this device, such as `0:1`. Empty where there is no device.
    pub id: String,
    /// The name of the device, or of the platform that has none.
    pub name: String,
    /// `gpu`, `cpu`, `accelerator` or `native`. Empty where there is no device.
    pub kind: String,
    /// The platform and the driver's version.
    pub driver: String,
    /// Why it cannot be used, if it cannot.
    pub problem: Option<String>,
}

struct Found {
    id: String,
    info: Info,
    self_test_result: OnceLock<Result<()>>,
}

#[derive(Default)]
struct Survey {
    found: Vec<Found>,
    skipped: Vec<Listing>,
}

// PoCL reports no device to some threads when several ask at once, so only one thread ever asks.
static SURVEY: LazyLock<Survey> = LazyLock::new(|| os::keeping_handlers(Survey::take));

impl Survey {
    fn take() -> Self {
        let mut survey = Self::default();
        match get_platforms() {
            Ok(platforms) if !platforms.is_empty() => {
                for (index, platform) in platforms.iter().enumerate() {
                    survey.add_platform(index, platform);
                }
            }
            Ok(_) | Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => {
                survey.skip("OpenCL", "no OpenCL driver is installed".into());
            }
            Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
                survey.skip("OpenCL", "the OpenCL loader library is not installed".into());
            }
            Err(ClError(status)) => survey.skip("OpenCL", failure("clGetPlatformIDs", status)),
        }
        survey
    }

    fn add_platform(&mut self, index: usize, platform: &Platform) {
        let name = platform.name().unwrap_or_else(|_| format!("platform {index}"));
        let devices = match platform.get_devices(CL_DEVICE_TYPE_ALL) {
            Ok(devices) if !devices.is_empty() => devices,
            Ok(_) => return self.skip(&name, "the platform has no device".into()),
            Err(ClError(status)) => return self.skip(&name, failure("clGetDeviceIDs", status)),
        };
        for (position, device) in devices.into_iter().enumerate() {
            let id = format!("{index}:{position}");
            match Info::query(Device::new(device)) {
                Ok(info) => self.found.push(Found { id, info, self_test_result: OnceLock::new() }),
                Err(error) => self.skip(&format!("{name}, device {id}"), error.to_string()),
            }
        }
    }

    fn skip(&mut self, name: &str, problem: String) {
        self.skipped.push(Listing {
            id: String::new(),
            name: name.into(),
            kind: String::new(),
            driver: String::new(),
            problem: Some(problem),
        });
    }

    fn open_best(&self, name: &str) -> Result<Arc<Context>> {
        let devices = self.found.iter().map(|found| (found.id.as_str(), &found.info));
        let fitting = naming::fitting(name, devices);
        let has_choice = fitting.len() > 1;
        let ranked = |index: usize| {
            let found = &self.found[index];
            (found, has_choice.then(|| found.speed()).flatten().unwrap_or(0.0))
        };
        let mut ranked: Vec<_> = fitting.into_iter().map(ranked).collect();
        ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut reasons = Vec::new();
        for (found, _) in ranked {
            match found.open() {
                Ok(context) => return Ok(context),
                Err(error) if error.kind() == ErrorKind::Invalid => return Err(error),
                Err(error) => reasons.push(format!("{} was skipped: {error}", found.id)),
            }
        }
        if reasons.is_empty() {
            let found = self.found.iter();
            reasons.extend(found.map(|f| format!("{} is {} ({})", f.id, f.info.name, f.info.kind)));
            let problems = self.skipped.iter().filter_map(|s| Some((&s.name, s.problem.as_ref()?)));
            reasons.extend(problems.map(|(name, problem)| format!("{name}: {problem}")));
        }
        let reasons = reasons.join("; ");
        let message =
            format!("no working device matches {name:?}: {reasons}; \"native\" needs no driver");
        Err(Error::new(ErrorKind::NoDevice, message))
    }
}

impl Found {
    /// The self-test is put off until a device's first use, since a context takes 0.3 s to create.
    fn open(&self) -> Result<Arc<Context>> {
        if let Some(Err(error)) = self.self_test_result.get() {
            return Err(error.clone());
        }
        let context = Context::shared(&self.info)?;
        self.self_test_result.get_or_init(|| self_test::run(&context)).clone()?;
        Ok(context)
    }

    /// Only the first measurement needs a context.
    fn speed(&self) -> Option<f64> {
        speed::known(&self.info).or_else(|| self.open().ok().and_then(|_| speed::known(&self.info)))
    }

    fn listing(&self) -> Listing {
        Listing {
            id: self.id.clone(),
            name: self.info.name.clone(),
            kind: self.info.kind.into(),
            driver: format!("{} {}", self.info.platform, self.info.driver),
            problem: self.open().err().map(|error| error.to_string()),
        }
    }
}

/// Lists the OpenCL devices, what was skipped and why, and the native engine.
///
/// The first call tries a known-answer kernel on each device.
pub fn devices() -> Vec<Listing> {
    let native = Listing {
        id: "native".into(),
        name: "native".into(),
        kind: "native".into(),
        driver: "built in".into(),
        problem: None,
    };
    let found = SURVEY.found.iter().map(Found::listing);
    found.chain(SURVEY.skipped.iter().cloned()).chain([native]).collect()
}

pub(super) fn open(name: &str) -> Result<Arc<Context>> {
    match name {
        "" => Err(Error::invalid("the device name is empty; \"auto\" picks a device")),
        "native" => Context::native(),
        "auto" => SURVEY.open_best("gpu").or_else(|error| match error.kind() {
            ErrorKind::NoDevice => Context::native(),
            _ => Err(error),
        }),
        _ => SURVEY.open_best(name),
    }
}
