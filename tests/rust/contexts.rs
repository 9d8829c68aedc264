//! Who owns a context, and for how long.

use clradio::{Device, ErrorKind};
use opencl3::command_queue::CommandQueue;

use crate::common::{Chain, adopt, application_context, assert_close, block, noise, widen};

fn conjugate_on(device: &Device) {
    let x = noise(1, 1000);
    let y: Vec<clradio::Complex32> = Chain::new(device, &[block("conjugate", [])]).run(&x);
    assert_close(&y, &widen(&x).iter().map(|x| x.conj()).collect::<Vec<_>>());
}

#[test]
fn an_applications_context_outlives_our_use_of_it() {
    let context = application_context();
    for _ in 0..3 {
        conjugate_on(&adopt(&context));
        // A driver's threads may let go of their last command a moment after it has ended.
        let settled = (0..500).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            context.reference_count().unwrap() == 1
        });
        assert!(settled, "{} references are left", context.reference_count().unwrap());
    }
    CommandQueue::create_default(&context, 0).unwrap().finish().unwrap();
}

#[test]
fn handles_share_one_context_until_its_last_user_goes() {
    let context = application_context();
    let first = adopt(&context);
    conjugate_on(&first);
    assert_eq!(adopt(&context).statistics().uploaded_bytes, 8000);

    let graph = Chain::new(&first, &[block("conjugate", [])]);
    drop(first);
    assert_eq!(adopt(&context).statistics().uploaded_bytes, 8000);
    drop(graph);
    assert_eq!(adopt(&context).statistics().uploaded_bytes, 0);
}

#[test]
fn a_program_is_built_once_for_a_context() {
    let device = adopt(&application_context());
    let programs = || device.statistics().programs_built + device.statistics().programs_loaded;
    let before = programs();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| conjugate_on(&device));
        }
    });
    assert_eq!(programs(), before + 1);
}

#[test]
fn null_handles_are_refused() {
    // SAFETY: null is checked for.
    let error = unsafe { Device::from_opencl(std::ptr::null_mut(), std::ptr::null_mut()) };
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_custom_kernel_follows_the_files_that_it_includes() {
    let folder = tempfile::tempdir().unwrap();
    let [outer, inner] = ["outer.h", "inner.h"].map(|name| folder.path().join(name));
    std::fs::write(&outer, "#include \"inner.h\"\n").unwrap();
    let body =
        "kernel void run(global float2 *x, global float2 *y) { y[get_global_id(0)] = GAIN; }";
    let (device, x) = (adopt(&application_context()), noise(1, 10));
    let plain = format!("#include {outer:?}\n{body}");
    for source in [format!("#define NAME {outer:?}\n # include NAME\n{body}"), plain.clone()] {
        for gain in [2, 3, 2] {
            std::fs::write(&inner, format!("#define GAIN {gain}\n")).unwrap();
            let blocks = [block("custom_kernel", [("source", source.as_str().into())])];
            let y: Vec<clradio::Complex32> = Chain::new(&device, &blocks).run(&x);
            assert_eq!(y[9].re, gain as f32);
        }
    }
    let built = device.statistics().programs_built;
    Chain::new(&device, &[block("custom_kernel", [("source", plain.into())])]);
    assert_eq!(device.statistics().programs_built, built);
}
