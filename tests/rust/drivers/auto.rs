//! Where `auto` runs a workload. The imitations differ from the native engine by far more than noise.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use clradio::{Complex32, Device};
use clradio_device::{Loops, Run, Workload};

use super::Child;
use crate::common::{Chain, assert_close, block, native, noise, widen};
use crate::forms::fir;

fn on(device: &str, cache: &Path) -> Child {
    Child::imitating(device).with("CLRADIO_CACHE_DIR", cache.display()).with("CLRADIO_DEVICE", "")
}

/// Chooses for a workload that sleeps so many milliseconds: on native, on the GPU, and there with
/// its loops on the CPU. 0 is a failure. Returns the winner, and whether a trial has run.
fn choose(signature: &str, milliseconds: [&[u64]; 3]) -> (usize, bool) {
    choose_with(signature, milliseconds, 0.0)
}

fn choose_with(signature: &str, milliseconds: [&[u64]; 3], handover: f64) -> (usize, bool) {
    let index =
        |it: &Device| if it.is_native() { 0 } else { 2 - usize::from(it.runs_loops(8, 1, false)) };
    let has_run = Cell::new(false);
    let prepare = |device: &Device| -> clradio::Result<Run<'_>> {
        let mut times = milliseconds[index(device)].iter().cycle();
        has_run.set(true);
        Ok(Box::new(move |_| match *times.next().unwrap() {
            0 => Err(clradio::Error::invalid("it fails")),
            time => {
                std::thread::sleep(Duration::from_millis(time));
                Ok(1000)
            }
        }))
    };
    let (signature, prepare) = (signature.into(), &prepare);
    let workload =
        Workload { signature, items: 1000, is_stream: true, loops: Loops::Many, handover, prepare };
    let choice = Device::open("auto").unwrap().choose(workload).unwrap();
    assert!(choice.reason.contains("on native") && choice.reason.contains("GeForce"));
    (index(&choice.device), has_run.get())
}

#[test]
fn a_gpu_that_keeps_up_with_a_slow_handover_beats_a_faster_native_engine() {
    let cache = tempfile::tempdir().unwrap();
    on("geforce", cache.path()).pass("", || {
        // The times are for 1,000 items.
        let times: [&[u64]; 3] = [&[200], &[300], &[0]];
        assert_eq!([0.0, 3e-4].map(|handover| choose_with("", times, handover).0), [0, 1]);
    });
}

#[test]
fn the_fastest_place_that_works_wins_and_is_remembered() {
    let cache = tempfile::tempdir().unwrap();
    let cases: [([&[u64]; 3], usize); 5] = [
        ([&[5], &[70], &[70]], 0),
        ([&[70], &[5], &[70]], 1),
        ([&[70], &[70], &[5]], 2),
        ([&[70], &[0], &[0]], 0),
        ([&[0], &[0], &[0]], 1),
    ];
    // A machine that seems busy is tried again by up to three processes.
    for process in 0..5 {
        on("geforce", cache.path()).pass(&process.to_string(), || {
            for (times, best) in cases {
                let (chosen, has_run) = choose(&format!("{times:?}"), times);
                assert!(chosen == best && (has_run || process > 0) && !(has_run && process == 4));
                assert_eq!(choose(&format!("{times:?}"), times), (best, false));
            }
        });
    }
}

#[test]
fn a_gpu_that_was_busy_gets_another_trial() {
    let cache = tempfile::tempdir().unwrap();
    let child = on("geforce", cache.path());
    child.pass("busy", || assert_eq!(choose("", [&[70], &[400, 150, 400, 400], &[0]]), (0, true)));
    child.pass("idle", || assert_eq!(choose("", [&[70], &[5], &[0]]), (1, true)));
    child.pass("busy again", || assert_eq!(choose("", [&[70], &[200], &[0]]).0, 1));
}

#[test]
fn a_graph_leaves_a_slow_gpu_with_its_setters_unless_the_gpu_is_named() {
    let cache = tempfile::tempdir().unwrap();
    on("middling", cache.path()).pass("", || {
        let (x, blocks) =
            (noise(1, 50_000), [fir(31, 2), block("multiply_const", [("k", 1.into())])]);
        let run = |device: &Device| {
            let mut chain = Chain::new(device, &blocks);
            chain.controls[1].set("k", 2).unwrap();
            chain.controls[1].set_at(1000, vec![("k", 3.into())]).unwrap();
            let y: Vec<Complex32> =
                [chain.run(&x[..0]), chain.run(&x), chain.run(&x[..99])].concat();
            (y, chain.controls[0].device().is_native())
        };
        let expected = widen(&run(&native()).0);
        for (name, is_native) in [("auto", true), ("gpu", false)] {
            let (y, has_moved) = run(&Device::open(name).unwrap());
            assert_close(&y, &expected);
            assert_eq!(has_moved, is_native, "{name}");
        }
    });
}
