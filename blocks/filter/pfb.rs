//! What GNU Radio's polyphase filter banks share.

use num_complex::Complex64;

use crate::Datum;
use crate::spec::{Argument, Form, Method, Supplied, arg};

/// Taps that GNU Radio designs from these arguments, unless they are given.
pub(super) fn designed_taps(from: &'static [&'static str]) -> Argument {
    arg::reals("taps").or(Datum::Nothing).supplied(Supplied::Taps(from))
}

pub(super) fn attenuation() -> Argument {
    arg::real("atten").or(100).spare("The stop band of the default taps, in decibels down.")
}

/// The getter of the taps, for a bank with as many filters as the parameter `phases` says.
pub(super) fn bank(phases: &'static str) -> Method {
    Method::reading("taps", "Return the taps of each phase.", Form::RealRows, move |block| {
        let (mut taps, phases) = (block.numbers("taps")?, block.real(phases)? as usize);
        taps.resize(taps.len().next_multiple_of(phases), Complex64::ZERO);
        let row =
            |first| Datum::Numbers(taps.iter().skip(first).step_by(phases).copied().collect());
        Ok(Datum::List((0..phases).map(row).collect()))
    })
}
