use clradio::{Block, Complex32, Device, Graph, Item, Port, Sample, Transfer, Value};

pub fn opencl_name() -> String {
    std::env::var("CLRADIO_TEST_DEVICE").unwrap_or("cpu".into())
}

/// A missing driver fails the test.
pub fn opencl() -> Device {
    Device::open(&opencl_name()).unwrap()
}

pub fn native() -> Device {
    Device::open("native").unwrap()
}

/// The native engine, and OpenCL by each transfer path.
pub fn engines() -> [Device; 3] {
    [native(), opencl().with_transfer(Transfer::Mapped), opencl().with_transfer(Transfer::Staged)]
}

pub fn block<const N: usize>(kind: &str, params: [(&str, Value); N]) -> Block {
    params
        .into_iter()
        .fold(Block::builder(kind), |builder, (name, value)| builder.set(name, value))
        .build()
        .unwrap()
}
