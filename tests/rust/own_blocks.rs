//! Blocks that another crate declares, by the example of flowgraphs/own_blocks.rs.

#[allow(dead_code, reason = "its `main` runs in a process of its own")]
#[path = "../../flowgraphs/own_blocks.rs"]
mod example;

use std::process::Command;
use std::sync::Once;

use clradio::{Complex32, declare};

use crate::common::{native, opencl};

fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| example::register().unwrap());
}

#[test]
fn each_passes_the_conformance_test() {
    register();
    for kind in ["soft_limiter", "envelope", "limited_magnitude"] {
        for device in [native(), opencl()] {
            assert!((1e-9..1e-6).contains(&declare::check(kind, &device).unwrap()), "{kind}");
        }
    }
}

#[test]
fn a_wrong_block_fails_it() {
    let mut wrong = example::soft_limiter();
    wrong.name = "wrong";
    wrong.recipe = |_| {
        let (item, real) = (clradio::Item::REAL, clradio::SampleType::Real);
        let block = declare::Elementwise::new(vec![item]);
        block.output(real, declare::Formula::Input(0, real), |x, _| x[0] * 1.001).done()
    };
    declare::register(wrong).unwrap();
    let error = declare::check("wrong", &native()).unwrap_err().to_string();
    assert!(error.contains("the relative RMS error is 1.0e-3"), "{error}");
}

#[test]
fn a_name_is_registered_only_once() {
    register();
    for name in ["soft_limiter", "fft"] {
        let error = declare::register(declare::Declaration { name, ..example::soft_limiter() });
        assert_eq!(error.unwrap_err().to_string(), format!("there is a block {name:?} already"));
    }
}

#[cfg(feature = "futuresdr")]
#[test]
fn they_run_in_futuresdr() {
    use crate::common::block;
    register();
    let blocks = [
        block("envelope", [("release", 0.75.into())]),
        block("soft_limiter", [("limit", 4.into())]),
    ];
    let x = vec![Complex32::new(0.0, 4.0), Complex32::ZERO];
    assert_eq!(crate::futuresdr::through::<_, f32>(&native(), &blocks, x).unwrap(), [2.0, 0.8]);
}

#[test]
fn a_flowgraph_file_names_them() {
    let (folder, tests) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let text = "version = 1\n[[block]]\nkind = \"limited_magnitude\"\nlimit = 5";
    std::fs::write(folder.path().join("own.toml"), text).unwrap();
    std::fs::write(folder.path().join("in.cf32"), bytemuck::bytes_of(&Complex32::new(3.0, 4.0)))
        .unwrap();
    let mut command = Command::new(tests.parent().unwrap().join("../examples/own_blocks"));
    command.args(["run", "own.toml", "in.cf32", "-o", "out.f32", "--device", "native"]);
    let output = command.current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(std::fs::read(folder.path().join("out.f32")).unwrap(), 2.5_f32.to_le_bytes());
}
