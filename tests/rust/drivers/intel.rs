//! Intel's real GPU driver and its compiler, with no GPU.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use clradio::{Block, Complex32, Device, ErrorKind, Transfer, Value};
use clradio_blocks::conformance::check_briefly;
use clradio_blocks::registry;
use clradio_device::Knob;
use clradio_runtime::DeviceArray;

use super::real::every_block;
use super::{Child, folder};
use crate::common::{Chain, block, opencl, sample};
use crate::forms::{fft, fir, taps};

const WRAPPER: &str = "scripts/with-intel-driver";
/// Skylake, Alder Lake-N and Arc.
const CHIPS: [&str; 3] = ["skl", "adl-n", "acm-g10"];

/// In the driver's capture mode, kernels are queued but do not run.
fn intel(child: Child) -> Child {
    Child { wrapper: vec![WRAPPER], ..child }.with("CLRADIO_SKIP_SELF_TEST", 1)
}

/// A search for two satellite codes.
fn search(size: usize) -> Block {
    let (codes, rate) = (("codes", taps(2 * size)), ("sample_rate", (1000 * size).into()));
    let rows = [("dopplers", 3.into()), ("spacing", 500.into())];
    block(
        "ambiguity",
        [
            codes,
            rate,
            rows[0].clone(),
            rows[1].clone(),
            ("length", size.into()),
            ("averages", 10.into()),
        ],
    )
}

/// Chains at the sizes that users run, which the blocks' random examples are too small for.
fn large_chains() -> Vec<Vec<Block>> {
    let spectrum = |size: usize| {
        let (window, vlen) = (("window", taps(size)), ("vlen", Value::from(size)));
        vec![
            block("fft", [("size", size.into()), window, ("shift", true.into())]),
            block("magnitude_squared", [vlen.clone()]),
            block("integrate", [("decimation", 64.into()), ("type", "real".into()), vlen]),
        ]
    };
    let tuning = |rate: f64| [("frequencies", taps(64)), ("sample_rate", rate.into())];
    let [frequencies, rate] = tuning(1e7);
    let tuners = block(
        "tuner_bank",
        [frequencies, rate, ("taps", taps(16_001)), ("decimation", 400.into())],
    );
    let bank = |modes: &str| {
        let [frequencies, rate] = tuning(2.4e6);
        block(
            "receiver_bank",
            [frequencies, rate, ("modes", modes.into()), ("squelch", true.into())],
        )
    };
    let alone = [
        search(1023),
        search(2046),
        search(4096),
        search(4092),
        search(8184),
        tuners,
        bank("NFM"),
        bank("WFM"),
        fft(1023),
        fft(1 << 20),
        fir(1000, 1),
        fir(401, 40),
    ];
    alone.map(|block| vec![block]).into_iter().chain([1024, 4096, 8192].map(spectrum)).collect()
}

fn queue_every_block() {
    let device = Device::open("intel").unwrap().for_siblings(true);
    for (block, transfer) in sample(every_block(), 0, 2)
        .into_iter()
        .zip([Transfer::Mapped, Transfer::Staged].into_iter().cycle())
    {
        block.recipe.action(&device).unwrap();
        // The samples are wrong, and so are the counts of detections, but no call may fail.
        let problem = check_briefly(&block, &device.clone().with_transfer(transfer)).err();
        let problem = problem.filter(|p| !p.to_string().contains("a count of detections"));
        assert!(
            !problem.as_ref().is_some_and(|p| p.is::<clradio::Error>()),
            "{block:?}: {problem:?}"
        );
    }
    for blocks in sample(large_chains(), 0, 3) {
        Chain::new(&device, &blocks).run::<_, u8>(&vec![Complex32::ONE; 1 << 20]);
    }
    assert!(device.statistics().launches > 100);
}

#[test]
#[ignore = "scripts/test-newer-drivers supplies the driver"]
fn with_the_newest_driver() {
    assert!(clradio::devices()[0].driver.starts_with("Intel(R) OpenCL Graphics"));
    queue_every_block();
}

#[test]
fn the_driver_builds_and_queues_every_block_and_no_kernel_spills() {
    let sources = folder("intel-sources");
    // With no cache, the layer sees every source.
    let child = intel(Child::strict()).with("CLRADIO_CACHE_DIR", "/dev/null");
    let ran = child.with("STRICT_SOURCES", &sources).pass("", || {
        std::fs::remove_dir_all(&sources).and_then(|()| std::fs::create_dir(&sources)).unwrap();
        queue_every_block();
    });
    if ran.is_some() {
        let files = Path::new(&sources).read_dir().unwrap().map(|it| it.unwrap().path());
        let files = BTreeSet::from_iter(files);
        assert!(files.len() > registry().len() / 2);
        let cases = sample(files.iter().flat_map(|file| CHIPS.map(|chip| (file, chip))), 0, 10);
        let problems =
            Vec::from_iter(cases.into_iter().filter_map(|(file, chip)| spill(file, chip)));
        assert!(problems.is_empty(), "{}", problems.join("\n"));
    }
}

/// Compiles a kernel, and describes any memory that it needs beside its registers. A file's name
/// must follow from its text.
fn spill(file: &Path, chip: &str) -> Option<String> {
    let output = Path::new(&folder(chip)).join(file.file_stem().unwrap());
    if !output.with_extension("bin").exists() {
        let mut ocloc = Command::new(WRAPPER);
        ocloc.args([
            "ocloc",
            "compile",
            "-q",
            "--format",
            "zebin",
            "-output_no_suffix",
            "-device",
            chip,
        ]);
        ocloc.arg("-file").arg(file).args(["-out_dir", &folder(chip), "-output"]);
        let result = ocloc.arg(output.with_extension("bin").file_name().unwrap()).output().unwrap();
        assert!(result.status.success(), "{result:?}");
    }
    // The binary describes each kernel in YAML.
    let binary = std::fs::read(output.with_extension("bin")).unwrap();
    let text = String::from_utf8_lossy(&binary);
    assert!(text.contains("simd_size:"));
    let (_, buffers) = text.split_once("per_thread_memory_buffers:")?;
    let source = std::fs::read_to_string(file).unwrap();
    let defines = Vec::from_iter(source.lines().map_while(|line| line.strip_prefix("#define ")));
    let buffers = Vec::from_iter(buffers.split_whitespace().take(7)).join(" ");
    Some(format!("{} spills on {chip}, {buffers}: {defines:?}", file.display()))
}

#[test]
fn the_plans_for_few_registers_are_right() {
    let device = opencl();
    let knobs = [(Knob::FftPoints, 16), (Knob::FftRadix, 8), (Knob::DirectRun, 5)];
    let device = device
        .tuned(knobs.into_iter().fold(device.tuning(), |all, (knob, value)| all.with(knob, value)));
    for block in
        [search(2046), search(2048), fft(2048), fft(8184), fft(8192), fir(31, 1), fir(256, 1)]
    {
        check_briefly(&block, &device).unwrap_or_else(|problem| panic!("{block:?}: {problem}"));
    }
}

#[test]
fn the_compiler_does_show_a_spill() {
    let file = Path::new(&folder("controls")).join("registers.cl");
    let source = r#"kernel void run(global float *x) {
        float t[200];
        x += 200 * get_global_id(0);
        _Pragma("unroll") for (int i = 0; i < 200; i++) t[i] = x[i];
        barrier(CLK_GLOBAL_MEM_FENCE);
        _Pragma("unroll") for (int i = 0; i < 200; i++) x[i] += t[199 - i];
    }"#;
    std::fs::write(&file, source).unwrap();
    assert!(CHIPS.iter().all(|chip| spill(&file, chip).is_some()));
}

#[test]
fn buffers_are_replaced_while_others_are_transferred() {
    // Its table of mapped buffers has no lock, and transfers search it while others change it.
    intel(Child::default()).with("MALLOC_PERTURB_", 165).pass("buffers that are replaced", || {
        let (device, start) = (Device::open("intel").unwrap(), Instant::now());
        std::thread::scope(|scope| {
            for transfer in [Transfer::Mapped, Transfer::Staged].repeat(4) {
                let device = device.clone().with_transfer(transfer);
                scope.spawn(move || {
                    let round_trip = || {
                        let downloads = DeviceArray::upload(&device, &[0; 16_000])?.download()?;
                        downloads[0].wait().map(drop)
                    };
                    while start.elapsed().as_secs() < 3 || device.statistics().allocations < 500 {
                        assert!(round_trip().err().is_none_or(|e| e.kind() == ErrorKind::Memory));
                        // This frees every idle buffer.
                        device.set_memory_budget(0);
                        device.set_memory_budget(1 << 30);
                    }
                });
            }
        });
    });
}
