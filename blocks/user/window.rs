//! A function of a sliding window of each input.

use std::sync::Arc;

use clradio_device::native::threads;
use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};
use clradio_expression::{Call, Function, HELPERS, Layout};
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};

use crate::Result;

pub(super) struct Windows {
    shape: Shape,
    calls: Vec<Arc<Call>>,
}

impl Windows {
    /// As in a FIR filter, the window of output m ends at input m · decimation.
    pub fn new(
        shape: Shape,
        [length, decimation]: [usize; 2],
        functions: &[Arc<Function>],
        constants: &[f64],
    ) -> Self {
        let work: usize = functions.iter().map(|function| function.work()).sum();
        let shape = shape.at(Rate::leading(1, decimation)).with_history(length - 1, length - 1);
        let shape = shape.with_filter_delay(length, 1).with_work(work as f64 / decimation as f64);
        Self { shape, calls: functions.iter().map(|function| function.with(constants)).collect() }
    }

    fn source(&self, output: usize) -> Source {
        let each = |text: &dyn Fn(usize, &str) -> String| {
            let ports = self.shape.inputs.iter().enumerate();
            String::from_iter(ports.map(|(port, item)| text(port, item.sample_type.opencl())))
        };
        let parameters = each(&|port, kind| format!("__global const {kind} *x{port}, "));
        let body = self.calls[output]
            .function
            .body(|port, offset| format!("x{port}[{offset} * vlen]"), |n| format!("k[{n}]"));
        let result = self.shape.outputs[output].sample_type.opencl();
        Source::default()
            .define("PORTS", each(&|port, _| format!(", INPUT(x{port})")))
            .define("ARGUMENTS", each(&|port, kind| format!("READ({kind}, x{port}) + first, ")))
            .code(&format!("#pragma OPENCL FP_CONTRACT OFF\ntypedef {result} Result;\n{HELPERS}"))
            .code(&format!(
                "INLINE Result output({parameters}__global const uint *k, uint vlen) {{\n{body}}}\n"
            ))
            .code(include_str!("window.cl"))
    }
}

impl Recipe for Windows {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let mut kernels = Vec::new();
        for (output, call) in self.calls.iter().enumerate() {
            if let Some(kernel) = device.kernel_if_opencl(&self.source(output))? {
                // A table is never empty.
                kernels.push((kernel, device.table(&[&call.words[..], &[0]].concat())?));
            }
        }
        Ok(Action::process(Running {
            shape: self.shape.clone(),
            calls: self.calls.clone(),
            kernels,
        }))
    }
}

struct Running {
    shape: Shape,
    calls: Vec<Arc<Call>>,
    /// On OpenCL, each output's kernel and constants.
    kernels: Vec<(Kernel, Chunk)>,
}

impl Processor for Running {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        if span.outputs == 0 {
            return Ok(());
        }
        let (vlen, decimation) = (self.shape.inputs[0].vlen, self.shape.rate.decimation as usize);
        let ports = inputs.iter().zip(&self.shape.inputs);
        let inputs = Vec::from_iter(
            ports.map(|(x, item)| x.suffix(x.bytes() - span.lead as usize * item.bytes())),
        );
        for (port, (call, y)) in self.calls.iter().zip(outputs).enumerate() {
            let (count, work) = (span.outputs * vlen, call.function.work());
            if let Some((kernel, constants)) = self.kernels.get_mut(port) {
                let inputs = [&inputs[..], std::slice::from_ref(constants)].concat();
                let args = Arg::ports(&inputs, std::slice::from_ref(y), [count, vlen, decimation]);
                kernel.launch_teams(count, 1, 4 * work, &args)?;
                continue;
            }
            let x = inputs.iter().map(Chunk::host).collect::<Result<Vec<_>>>()?;
            let size = self.shape.outputs[port].sample_type.bytes();
            threads::split(y.host::<u8>()?, 512 * size, work.div_ceil(size), |start, part| {
                call.compute(&x, Layout { first: start / size, vlen, decimation }, part, [&[]; 2]);
            });
        }
        Ok(())
    }
}
