//! Runs a block on the native engine in the middle of an OpenCL stream.
//!
//! Some blocks have no kernel, since they mostly make decisions on a slow stream.
//!
//! Any other block may come here too. PoCL launches no kernel while it compiles another, whichever
//! thread asked for the build. A setter that needs a new kernel would therefore stall a live stream
//! for the whole build. Instead the block computes on the native engine, which is the same CPU,
//! until a later setter finds its kernels built or the stream restarts.

use std::any::Any;

use clradio_device::{Chunk, Device, Target};

use super::{Action, Processor, Readings, RunReport, SharedWork, Span, Tag};
use crate::Result;

struct OnHost {
    native: Box<dyn Processor>,
    host: Device,
    device: Device,
}

impl Action {
    /// For a block that has only native code.
    pub fn on_host(device: &Device, native: impl Processor) -> Result<Self> {
        if device.is_native() {
            return Ok(Self::process(native));
        }
        let (native, host) = (Box::new(native), Device::open("native")?);
        Ok(Self::process(OnHost { native, host, device: device.clone() }))
    }

    /// Calls `make` for `device`. If that needs a kernel build which this thread
    /// [may not start](Device::without_blocking_builds), calls `make` for the native engine
    /// instead.
    pub fn here_or_on_host(
        device: &Device,
        mut make: impl FnMut(&Device) -> Result<Self>,
    ) -> Result<Self> {
        match make(device) {
            Err(error) if error.is_refused_build() => {
                let host = Device::open("native")?;
                match make(&host)? {
                    Self::Process(native) if native.looping().is_none() => {
                        Ok(Self::process(OnHost { native, host, device: device.clone() }))
                    }
                    _ => Err(error),
                }
            }
            outcome => outcome,
        }
    }
}

/// The block's own processor, unwrapped if it has fallen back to the native engine.
pub fn own_processor(processor: &dyn Processor) -> &dyn Any {
    let any: &dyn Any = processor;
    any.downcast_ref::<OnHost>().map_or(any, |on_host| on_host.native.as_ref())
}

/// Like [`own_processor`], but mutable, for [`Processor::take_over`].
pub(super) fn own_state(processor: &mut dyn Processor) -> &mut dyn Any {
    let any: &mut dyn Any = processor;
    match any.is::<OnHost>() {
        true => any.downcast_mut::<OnHost>().map(|it| it.native.as_mut()).expect("it is one"),
        false => any,
    }
}

impl Processor for OnHost {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let Self { native, host, device } = self;
        let fetch = |chunk: &Chunk| match chunk.bytes() {
            0 => host.zeros(0),
            _ => host.upload(device.download(chunk.clone())?.wait()?),
        };
        let inputs = inputs.iter().map(fetch).collect::<Result<Vec<_>>>()?;
        let buffers = outputs.iter().map(|target| host.lease(target.bytes()));
        let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
        native.run(span, &inputs, &mut Vec::from_iter(buffers.iter_mut().map(|it| it.whole())))?;
        for (buffer, target) in buffers.into_iter().zip(outputs).filter(|(_, it)| it.bytes() > 0) {
            device.copy(&device.upload(buffer.freeze().host()?)?, target.reborrow())?;
        }
        Ok(())
    }

    fn reads_across_seams(&self) -> bool {
        self.native.reads_across_seams()
    }

    fn longest_run(&self) -> usize {
        self.native.longest_run()
    }

    fn frame_items(&self) -> usize {
        self.native.frame_items()
    }

    fn shared_work(&self, device: &Device, staggered: bool) -> Option<Box<dyn SharedWork>> {
        self.native.shared_work(device, staggered)
    }

    fn read_tag(&mut self, tag: &mut Tag) -> Result<()> {
        self.native.read_tag(tag)
    }

    fn report(&mut self) -> Option<RunReport> {
        self.native.report()
    }

    fn take_over(&mut self, previous: &mut dyn Any, set: &[&str]) {
        self.native.take_over(previous, set);
    }

    fn skip(&mut self, outputs: u64) {
        self.native.skip(outputs);
    }

    fn readings(&self) -> Readings {
        self.native.readings()
    }
}
