//! Every kernel on every driver that runs without a GPU, and on imitations of others.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use clradio::{Block, Complex32, Device};
use clradio_blocks::conformance::{check_block, check_briefly, example};
use clradio_blocks::registry;

use super::{Child, folder};
use crate::common::{Chain, block, noise, sample};

/// Each kind of block, and each form of those that have several kernels.
pub fn every_block() -> impl Iterator<Item = Block> {
    let examples = registry().iter().map(|spec| example(spec, 0).unwrap().into());
    examples.chain(crate::forms::of_every_kernel())
}

/// Six tests each take one `part` of the blocks, so every block meets one of their drivers.
fn some_blocks(part: usize) -> Vec<Block> {
    sample(every_block(), part, 6)
}

/// A child that sees only this driver.
fn with_driver(name: &str, library: &str) -> Child {
    let vendors = folder(name);
    std::fs::write(format!("{vendors}/{name}.icd"), library).unwrap();
    Child::default().with("OCL_ICD_VENDORS", vendors)
}

fn check_part(name: &str, part: usize) {
    let device = Device::open(name).unwrap();
    some_blocks(part).iter().for_each(|block| _ = check_block(block, &device, 1).unwrap());
}

/// `make test` has PoCL generate one form of each kernel. By default it launches a second one.
#[test]
fn as_pocl_generates_them_for_users() {
    Child::default().with("POCL_WORK_GROUP_SPECIALIZATION", 1).pass("", || check_part("cpu", 0));
}

#[test]
fn on_a_small_device() {
    Child::imitating("small").pass("", || check_part("small", 1));
}

#[test]
fn where_kernels_get_less_than_the_device_has_and_each_group_is_a_launch() {
    Child::imitating("cramped").with("CLRADIO_LAUNCH_MICROSECONDS", 1).pass("", || {
        let device = Device::open("cramped").unwrap();
        for block in some_blocks(2) {
            check_briefly(&block, &device).unwrap_or_else(|problem| panic!("{block:?}: {problem}"));
        }
    });
}

#[test]
fn on_clover_and_through_amds_compiler() {
    compile_for_amd("clover", 32 << 10, || check_part("clover", 3));
}

#[test]
fn with_more_local_memory_and_through_amds_compiler() {
    compile_for_amd("radeon", 64 << 10, || {
        let device = Device::open("radeon").unwrap();
        some_blocks(4).iter().for_each(|block| _ = check_briefly(block, &device).unwrap());
    });
}

/// Compiles every kernel that `run` builds on an imitated device.
fn compile_for_amd(device: &str, local_bytes: usize, run: impl FnOnce()) {
    let sources = tempfile::tempdir().unwrap();
    // With no cache, the layer sees every source.
    let child = Child::imitating(device).with("CLRADIO_CACHE_DIR", "/dev/null");
    if child.with("STRICT_SOURCES", sources.path().display()).pass("", run).is_some() {
        let files: Vec<_> =
            sources.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(files.len() > some_blocks(0).len() / 2);
        let problems: Vec<_> =
            files.iter().filter_map(|file| on_amd(file, local_bytes).err()).collect();
        assert!(problems.is_empty(), "{}", problems.join("\n"));
    }
}

/// Compiles a kernel for two of AMD's architectures. A file's name must follow from its text.
fn on_amd(file: &Path, local_bytes: usize) -> Result<(), String> {
    // Two tests meet many of the same kernels.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    for chip in ["gfx900", "gfx1030"] {
        let (source, assembly) = (
            std::fs::read_to_string(file).unwrap(),
            format!("{}/{}.s", folder(chip), file.file_stem().unwrap().display()),
        );
        if !Path::new(&assembly).exists() {
            let mut clang = Command::new("clang-15");
            clang.args(["-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", "-O3", "-S"]);
            clang.arg("--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode");
            assert!(
                clang
                    .arg(format!("-mcpu={chip}"))
                    .arg(file)
                    .args(["-o", &assembly])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let text = std::fs::read_to_string(&assembly).unwrap();
        let most = |label| {
            let numbers =
                text.lines().filter_map(|line| line.trim().strip_prefix(label)?.split(' ').next());
            numbers.map(|number| number.parse::<usize>().unwrap()).max().unwrap()
        };
        // A kernel's own figures, which include its callees but not unused copies of inlined ones.
        let spilt = most(".private_segment_fixed_size: ");
        let local = most(".group_segment_fixed_size: ");
        if spilt > 0 || local > local_bytes {
            let defines: Vec<_> =
                source.lines().map_while(|line| line.strip_prefix("#define ")).collect();
            return Err(format!(
                "{assembly} spills {spilt} bytes, with {local} local: {defines:?}"
            ));
        }
    }
    Ok(())
}

#[test]
fn amds_compiler_does_show_a_spill() {
    let file = Path::new(&folder("controls")).join("spill.cl");
    let source = "kernel void run(global int *x) { int t[999]; for (int i = 0; i < 999; i++) t[x[i]] = i; *x = t[*x]; }";
    std::fs::write(&file, source).unwrap();
    assert!(on_amd(&file, 0).unwrap_err().contains("spills"));
}

fn oclgrind() -> Child {
    let child = with_driver("oclgrind", "/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    // It sees a race between groups only within one launch.
    child
        .with("CLRADIO_LAUNCH_MICROSECONDS", 1 << 30)
        .with("OCLGRIND_DATA_RACES", 1)
        .with("OCLGRIND_CHECK_API", 1)
}

#[test]
fn oclgrind_finds_no_race_and_no_overrun() {
    let text = oclgrind().pass("", || {
        let device = Device::open("oclgrind").unwrap();
        for block in sample(every_block(), 0, 3) {
            check_briefly(&block, &device).unwrap_or_else(|problem| panic!("{block:?}: {problem}"));
        }
        crate::method::check_faint_outputs(
            &device,
            (&crate::method::tapering(256), 1, 1, "complex"),
        );
    });
    // It reports on stderr alone, and each report names its kernel or itself.
    let clean =
        |text: &String| !text.contains("Kernel:") && !text.to_lowercase().contains("oclgrind -");
    assert!(text.as_ref().is_none_or(clean), "{text:?}");
}

#[test]
fn oclgrind_does_find_a_race_and_an_overrun() {
    let text = oclgrind().pass("", || {
        let source = "kernel void run(global float2 *x, global float2 *y) { y[0] = x[get_global_id(0)] + x[1 << 20]; }";
        let blocks = [block("custom_kernel", [("source", source.into())])];
        Chain::new(&Device::open("oclgrind").unwrap(), &blocks).run::<_, Complex32>(&noise(1, 8));
    });
    assert!(text.is_none_or(|text| {
        ["data race", "Invalid read", "Kernel:"].iter().all(|part| text.contains(part))
    }));
}

/// Why `channelizer.cl` avoids this form: as an index, it makes Oclgrind report an overrun.
#[test]
fn oclgrind_21_gives_remainders_that_exceed_their_divisor() {
    let remainders = |device: &str| -> Vec<f32> {
        let source = "kernel void run(global float *x, global float *y) {
            const uint turn = x[0], count = x[1];
            for (uint i = get_local_id(0); i < count; i += 256) y[i] = (i % 64 + turn) % 64;
        }";
        let types = [("input_types", "real".into()), ("output_types", "real".into())];
        let blocks = [block(
            "custom_kernel",
            [("source", source.into()), types[0].clone(), types[1].clone()],
        )];
        Chain::new(&Device::open(device).unwrap(), &blocks).run(&[62_f32, 4.0, 0.0, 0.0])
    };
    Child::default().pass("right", || assert_eq!(remainders("cpu"), [62.0, 63.0, 0.0, 1.0]));
    oclgrind().pass("wrong", || {
        let old = clradio::devices()[0].driver.contains("21.10");
        assert!(!old || remainders("oclgrind") == [62.0, 63.0, 64.0, 65.0]);
    });
}

#[test]
fn on_rusticl() {
    let child = with_driver("rusticl", "libRusticlOpenCL.so.1").with("RUSTICL_ENABLE", "llvmpipe");
    // It compiles a kernel within its first launch, which takes minutes on a busy machine.
    child.with("CLRADIO_DEADLINE_SECONDS", 900).pass("", || check_part("llvmpipe", 5));
}

/// Each brings an LLVM of its own.
#[test]
#[ignore = "scripts/test-newer-drivers supplies the drivers"]
fn on_rusticl_and_pocl_in_one_process() {
    let listed = Vec::from_iter(clradio::devices().into_iter().filter(|it| it.kind == "cpu"));
    println!("{listed:#?}");
    assert!(listed.len() == 2 && listed.iter().any(|it| it.driver.starts_with("rusticl 25")));
    std::thread::scope(|scope| {
        for device in listed.iter().map(|it| Device::open(&it.id).unwrap()) {
            scope.spawn(move || {
                for block in every_block() {
                    check_briefly(&block, &device).unwrap_or_else(|it| panic!("{block:?}: {it}"));
                }
            });
        }
    });
}
