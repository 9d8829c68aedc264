//! What every block promises. `CLRADIO_TEST_SEEDS` tries more cases than the default, and
//! `CLRADIO_TEST_BLOCK` only the blocks that it names, with commas between them.

use clradio::{Device, Transfer};
use clradio_blocks::conformance::{check, check_block, check_briefly};
use clradio_device::{Knob, Tuning};

use crate::common::{block, chosen_blocks, engines, native, opencl, sample, takes_all_cases};
use crate::forms;

fn check_every_block(device: &Device, first_seed: u64, fewest_seeds: u64) {
    let default_seeds = fewest_seeds * if takes_all_cases() { 6 } else { 1 };
    let seeds =
        std::env::var("CLRADIO_TEST_SEEDS").map_or(default_seeds, |seeds| seeds.parse().unwrap());
    let cases = chosen_blocks()
        .into_iter()
        .flat_map(|spec| (first_seed..first_seed + seeds).map(move |seed| (spec, seed)));
    let failures: Vec<_> = cases
        .filter_map(|(spec, seed)| Some(check(spec, device, seed).err()?.to_string()))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_block_on_the_native_engine() {
    check_every_block(&native(), 0, 7);
}

#[test]
fn every_block_on_opencl_with_mapped_buffers() {
    check_every_block(&opencl().with_transfer(Transfer::Mapped), 0, 1);
}

#[test]
fn every_block_on_opencl_with_staged_transfers() {
    check_every_block(&opencl().with_transfer(Transfer::Staged), 1000, 1);
}

#[test]
fn fft_of_each_kind_of_plan() {
    // One butterfly, each radix, one stage, two and three stages, and Bluestein in one and several.
    let sizes = [
        1,
        2,
        13,
        17,
        37,
        7 * 11 * 13,
        1000,
        1009,
        4092,
        4096,
        4097,
        8192,
        3 * 5 * 7 * 9 * 11,
        65536,
    ];
    let largest = sample([1 << 20, 1 << 22, (1 << 22) - 3], 0, 3);
    for device in [native(), opencl()] {
        for size in sizes.into_iter().chain(largest.clone()) {
            check_block(&forms::fft(size), &device, 1).unwrap();
        }
    }
}

#[test]
fn fft_with_fewer_and_more_points_for_each_work_item() {
    // Whole, in parts and loaded twice, and then strided stages in two parts and in four.
    for (points, sizes) in [(16, &[1 << 13][..]), (64, &[1 << 14, 1 << 15, 1 << 19, 1 << 21])] {
        let device = opencl().tuned(Tuning::USUAL.with(Knob::FftPoints, points));
        for size in sample(sizes, 0, 2) {
            check_block(&forms::fft(*size), &device, 1).unwrap();
        }
        check_block(&forms::fir(6000, 1), &device, 1).unwrap();
    }
}

#[test]
fn fir_of_each_form() {
    let shapes = [
        (1, 1),
        (31, 1),
        (257, 8),
        (127, 5),
        (256, 1),
        (2048, 1),
        (4097, 1),
        (4097, 7),
        (3, 50),
        (9000, 1000),
    ];
    for device in engines() {
        for (length, decimation) in shapes {
            check_block(&forms::fir(length, decimation), &device, 2).unwrap();
        }
    }
}

#[test]
fn mixing_on_vectors_with_more_decimation_than_taps() {
    for device in engines() {
        for (length, decimation) in [(3, 100), (1, 9), (20, 129), (40, 3000)] {
            let params = [
                ("taps", forms::taps(length)),
                ("decimation", decimation.into()),
                ("center_freq", 1000.into()),
                ("sample_rate", 10_000.into()),
                ("vlen", 2.into()),
            ];
            check_block(&block("translating_fir_filter", params), &device, 2).unwrap();
        }
    }
}

#[test]
fn long_sums_and_wide_fan_in() {
    for device in engines() {
        check_block(
            &block("integrate", [("decimation", 1_000_000.into()), ("type", "real".into())]),
            &device,
            3,
        )
        .unwrap();
        check_block(&block("add", [("inputs", 70.into())]), &device, 3).unwrap();
    }
}

#[test]
fn each_value_that_tuning_can_choose() {
    for rank in 1..4 {
        let nth = |knob: Knob| knob.choices()[rank % knob.choices().len()];
        let tuning = Knob::ALL.iter().fold(Tuning::USUAL, |all, knob| all.with(*knob, nth(*knob)));
        let (device, math) = (opencl().tuned(tuning), [block("conjugate", []), forms::fir(100, 1)]);
        for block in sample(forms::of_every_kernel().iter().chain(&math), rank - 1, 3) {
            check_briefly(block, &device)
                .unwrap_or_else(|error| panic!("{tuning:?}: {block:?}: {error}"));
        }
    }
}

#[test]
fn each_form_on_the_native_engine() {
    for block in crate::forms::of_every_kernel() {
        check_briefly(&block, &native()).unwrap_or_else(|problem| panic!("{block:?}: {problem}"));
    }
}
