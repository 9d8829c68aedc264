//! SoapySDR's C interface. The library is loaded on first use, so clradio builds and runs without it.
//!
//! The `soapysdr` crate can't do that. It links the library at build time, so a program that uses it
//! neither builds nor starts where SoapySDR is absent.

use std::ffi::{CStr, OsString, c_char, c_int, c_long, c_void};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};

/// Names the library's file.
const VARIABLE: &str = "CLRADIO_SOAPY_LIBRARY";
const NAMES: [&str; 6] = [
    "libSoapySDR.so.0.8",
    "libSoapySDR.so",
    "libSoapySDR.0.8.dylib",
    "/opt/homebrew/lib/libSoapySDR.dylib",
    "/usr/local/lib/libSoapySDR.dylib",
    "SoapySDR.dll",
];

pub(super) type Handle = *mut c_void;
pub(super) type Text = *const c_char;

/// `SoapySDRKwargs`.
#[repr(C)]
pub(super) struct Pairs {
    pub size: usize,
    pub keys: *const Text,
    pub values: *const Text,
}

macro_rules! functions {
    ($($field:ident: $name:literal ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Library {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _file: libloading::Library,
        }

        impl Library {
            fn of(file: libloading::Library) -> Result<Self> {
                // SAFETY: each type is that of SoapySDR 0.8's headers. `load` checks the version before
                // any other call, and the file stays loaded.
                unsafe { Ok(Self { $($field: *file.get($name.as_bytes())?,)* _file: file }) }
            }
        }
    };
}

functions! {
    version: "SoapySDR_getABIVersion"() -> Text;
    free: "SoapySDR_free"(Text);
    free_texts: "SoapySDRStrings_clear"(*mut *mut Text, usize);
    free_list: "SoapySDRKwargsList_clear"(*mut Pairs, usize);
    error_name: "SoapySDR_errToStr"(c_int) -> Text;
    last_error: "SoapySDRDevice_lastError"() -> Text;
    enumerate: "SoapySDRDevice_enumerateStrArgs"(Text, *mut usize) -> *mut Pairs;
    make: "SoapySDRDevice_makeStrArgs"(Text) -> Handle;
    unmake: "SoapySDRDevice_unmake"(Handle) -> c_int;
    hardware: "SoapySDRDevice_getHardwareKey"(Handle) -> Text;
    channels: "SoapySDRDevice_getNumChannels"(Handle, c_int) -> usize;
    set_rate: "SoapySDRDevice_setSampleRate"(Handle, c_int, usize, f64) -> c_int;
    rate: "SoapySDRDevice_getSampleRate"(Handle, c_int, usize) -> f64;
    set_frequency: "SoapySDRDevice_setFrequency"(Handle, c_int, usize, f64, *const Pairs) -> c_int;
    frequency: "SoapySDRDevice_getFrequency"(Handle, c_int, usize) -> f64;
    has_ppm: "SoapySDRDevice_hasFrequencyCorrection"(Handle, c_int, usize) -> bool;
    set_ppm: "SoapySDRDevice_setFrequencyCorrection"(Handle, c_int, usize, f64) -> c_int;
    has_agc: "SoapySDRDevice_hasGainMode"(Handle, c_int, usize) -> bool;
    set_agc: "SoapySDRDevice_setGainMode"(Handle, c_int, usize, bool) -> c_int;
    agc: "SoapySDRDevice_getGainMode"(Handle, c_int, usize) -> bool;
    set_gain: "SoapySDRDevice_setGain"(Handle, c_int, usize, f64) -> c_int;
    gain: "SoapySDRDevice_getGain"(Handle, c_int, usize) -> f64;
    stages: "SoapySDRDevice_listGains"(Handle, c_int, usize, *mut usize) -> *mut Text;
    set_stage: "SoapySDRDevice_setGainElement"(Handle, c_int, usize, Text, f64) -> c_int;
    antennas: "SoapySDRDevice_listAntennas"(Handle, c_int, usize, *mut usize) -> *mut Text;
    set_antenna: "SoapySDRDevice_setAntenna"(Handle, c_int, usize, Text) -> c_int;
    antenna: "SoapySDRDevice_getAntenna"(Handle, c_int, usize) -> Text;
    formats: "SoapySDRDevice_getStreamFormats"(Handle, c_int, usize, *mut usize) -> *mut Text;
    own_format: "SoapySDRDevice_getNativeStreamFormat"(Handle, c_int, usize, *mut f64) -> Text;
    set_up: "SoapySDRDevice_setupStream"(Handle, c_int, Text, *const usize, usize, *const Pairs) -> Handle;
    activate: "SoapySDRDevice_activateStream"(Handle, Handle, c_int, i64, usize) -> c_int;
    read: "SoapySDRDevice_readStream"(Handle, Handle, *const Handle, usize, *mut c_int, *mut i64, c_long) -> c_int;
    deactivate: "SoapySDRDevice_deactivateStream"(Handle, Handle, c_int, i64) -> c_int;
    close: "SoapySDRDevice_closeStream"(Handle, Handle) -> c_int;
}

/// # Safety
///
/// `text` is null, or ends with a zero.
pub(super) unsafe fn copied(text: Text) -> String {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

impl Library {
    pub fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(Library::load);
        LIBRARY.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn load() -> Result<Self> {
        // SAFETY: the file is SoapySDR, or what the user says is SoapySDR.
        let open = |name: OsString| unsafe { libloading::Library::new(name) };
        let file = match std::env::var_os(VARIABLE) {
            Some(name) => {
                open(name).with_context(|| format!("cannot load SoapySDR from {VARIABLE}"))
            }
            None => NAMES
                .into_iter()
                .find_map(|name| open(name.into()).ok())
                .context("SoapySDR 0.8 is not installed: on Debian, install soapysdr-module-all"),
        };
        let library = Self::of(file?).context("the library is not SoapySDR 0.8")?;
        // SAFETY: in every version it returns a constant string.
        let version = unsafe { copied((library.version)()) };
        ensure!(version.starts_with("0.8"), "SoapySDR has the version {version}, and not 0.8");
        Ok(library)
    }

    /// Why this thread's latest call has failed.
    pub fn error(&self) -> String {
        // SAFETY: it returns a string that is this thread's own.
        unsafe { copied((self.last_error)()) }
    }

    /// Why a call has returned this code.
    pub fn error_for(&self, code: c_int) -> String {
        // SAFETY: it returns a constant string for any code.
        let name = || unsafe { copied((self.error_name)(code)) };
        Some(self.error()).filter(|it| !it.is_empty()).unwrap_or_else(name)
    }

    /// # Safety
    ///
    /// `text` is null, or SoapySDR has given it to the caller.
    pub unsafe fn owned(&self, text: Text) -> String {
        // SAFETY: the caller's promise.
        unsafe {
            let copy = copied(text);
            (self.free)(text);
            copy
        }
    }
}
