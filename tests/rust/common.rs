use clradio::{Block, Complex, Complex32, Control, Device, Graph, Port, Sample, Transfer, Value};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, get_all_devices};

pub type Complex64 = Complex<f64>;

/// A missing driver fails the test.
pub fn opencl() -> Device {
    Device::open(&std::env::var("CLRADIO_TEST_DEVICE").unwrap_or("cpu".into())).unwrap()
}

pub fn native() -> Device {
    Device::open("native").unwrap()
}

/// The native engine, and OpenCL by each transfer path.
pub fn engines() -> [Device; 3] {
    [native(), opencl().with_transfer(Transfer::Mapped), opencl().with_transfer(Transfer::Staged)]
}

/// A context such as an application would make, on the device under test.
pub fn application_context() -> Context {
    let name = opencl().name().to_owned();
    let all = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap().into_iter();
    let device = all.map(opencl3::device::Device::new).find(|d| d.name().unwrap().trim() == name);
    Context::from_device(&device.unwrap()).unwrap()
}

pub fn adopt(context: &Context) -> Device {
    // SAFETY: the context is alive, and the device is its own.
    unsafe { Device::from_opencl(context.get(), context.default_device()) }.unwrap()
}

/// By each transfer path, a device whose pool and statistics no other test shares.
pub fn private_devices() -> [Device; 2] {
    [Transfer::Mapped, Transfer::Staged].map(|way| adopt(&application_context()).with_transfer(way))
}

pub fn block<const N: usize>(kind: &str, params: [(&str, Value); N]) -> Block {
    params
        .into_iter()
        .fold(Block::builder(kind), |builder, (name, value)| builder.set(name, value))
        .build()
        .unwrap()
}

pub fn noise(seed: u64, count: usize) -> Vec<Complex32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| Complex32::new(rng.f32() - 0.5, rng.f32() - 0.5)).collect()
}

pub fn widen<T: Copy + Into<Complex32>>(samples: &[T]) -> Vec<Complex64> {
    let complex = samples.iter().map(|sample| (*sample).into());
    complex.map(|x| Complex64::new(x.re.into(), x.im.into())).collect()
}

pub fn convolve(x: &[Complex64], taps: &[f64]) -> Vec<Complex64> {
    (0..x.len()).map(|n| x[..=n].iter().rev().zip(taps).map(|(x, h)| x * h).sum()).collect()
}

#[track_caller]
pub fn assert_close<T: Copy + Into<Complex32>>(got: &[T], expected: &[Complex64]) {
    assert_eq!(got.len(), expected.len());
    let error: f64 = widen(got).iter().zip(expected).map(|(a, b)| (a - b).norm_sqr()).sum();
    let relative = (error / expected.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt();
    assert!(relative <= 1e-5, "the relative RMS error is {relative:e}");
}

/// Blocks in a row.
pub struct Chain {
    pub graph: Graph,
    pub input: Port,
    pub output: Port,
    pub controls: Vec<Control>,
}

impl Chain {
    pub fn new(device: &Device, blocks: &[Block]) -> Self {
        let mut graph = Graph::new(device);
        let input = graph.input(blocks[0].inputs()[0]).unwrap();
        let (mut output, mut controls) = (input, Vec::new());
        for block in blocks {
            let node = graph.add(block, &[output]).unwrap();
            controls.push(graph.control(node).unwrap());
            output = node.output(0);
        }
        graph.output(output).unwrap();
        Self { graph, input, output, controls }
    }

    pub fn run<X: Sample, Y: Sample>(&mut self, samples: &[X]) -> Vec<Y> {
        let mut results = Vec::new();
        self.graph.write(self.input, samples).unwrap();
        self.graph.read(self.output, &mut results).unwrap();
        results
    }
}

/// Whether the tests that compile many kernels take all of their cases, as in `make test-all`.
pub fn takes_all_cases() -> bool {
    std::env::var_os("CLRADIO_TEST_ALL").is_some()
}

/// One of each `every` cases from the `first` on, unless the test [takes all](takes_all_cases).
pub fn sample<T>(all: impl IntoIterator<Item = T>, first: usize, every: usize) -> Vec<T> {
    let (first, every) = if takes_all_cases() { (0, 1) } else { (first, every) };
    all.into_iter().skip(first).step_by(every).collect()
}

/// The blocks that `CLRADIO_TEST_BLOCK` names, with commas between them, or else all.
pub fn chosen_blocks() -> Vec<&'static clradio_runtime::Spec> {
    match std::env::var("CLRADIO_TEST_BLOCK") {
        Ok(names) => {
            names.split(',').map(|name| clradio_blocks::spec_named(name).unwrap()).collect()
        }
        Err(_) => clradio_blocks::registry().iter().collect(),
    }
}
