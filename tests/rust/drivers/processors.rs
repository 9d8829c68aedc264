//! The native engine's code for other instruction sets: forced, and on processors that QEMU emulates.
#![cfg(target_arch = "x86_64")]

use clradio::Device;
use clradio_blocks::conformance::{check_briefly, check_levels, example};
use clradio_blocks::registry;
use clradio_device::native::simd;
use clradio_runtime::spec::Engines;

use super::Child;
use crate::common::native;
use crate::forms;

fn every_block_on(processor: &'static str, lanes: usize) {
    let child = Child { wrapper: vec!["qemu-x86_64", "-cpu", processor], ..Child::default() };
    child.pass(processor, || {
        assert_eq!(simd::lanes(), lanes, "the emulated processor must decide which code runs");
        let specs = registry().iter().filter(|spec| spec.engines() != Engines::OpenCl);
        for block in specs.map(|spec| example(spec, 0).unwrap()) {
            check_briefly(&block, &native()).unwrap_or_else(|error| panic!("{block:?}: {error}"));
        }
        for block in [
            forms::fft(64),
            forms::fft(1024),
            forms::fir(31, 1),
            forms::fir(127, 5),
            forms::fir(256, 2),
        ] {
            check_briefly(&block, &native()).unwrap_or_else(|error| panic!("{block:?}: {error}"));
        }
    });
}

#[test]
fn every_level_of_this_processor_agrees_with_the_plain_one() {
    // The level is the whole process's.
    Child::default().pass("", || {
        let specs = registry().iter().filter(|spec| spec.engines() != Engines::OpenCl);
        let examples =
            specs.flat_map(|spec| [0, 1].map(|seed| example(spec, seed).unwrap().into()));
        let transforms = (8..=17).map(|bits| forms::fft(1 << bits));
        let filters =
            [1, 2, 4, 8, 16, 24].map(|decimation| forms::fir(700 * decimation, decimation));
        for block in examples.chain(transforms).chain(filters).chain(forms::of_every_kernel()) {
            check_levels(&block).unwrap_or_else(|error| panic!("{block:?}: {error}"));
        }
    });
}

#[test]
fn a_level_is_forced_by_its_name() {
    let child = |name| Child::default().with("CLRADIO_SIMD", name);
    child(" Plain").pass("plain", || assert_eq!(simd::lanes(), 4));
    child("neon").pass("neon", || {
        let error = Device::open("native").unwrap_err().to_string();
        assert!(error.contains("CLRADIO_SIMD") && error.contains("plain"), "{error}");
    });
}

#[test]
fn with_sse_alone() {
    every_block_on("Nehalem", 4);
}

#[test]
fn with_avx2() {
    every_block_on("Haswell", 8);
}
