//! A graph as one FutureSDR block.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use clradio_runtime::{Calls, Pipeline};
use crossbeam_channel::{Receiver, Sender, TryRecvError};
use futuresdr::futures::channel::oneshot;
use futuresdr::runtime::__private::KernelInterface;
use futuresdr::runtime::dev::{
    BlockInbox, BlockMeta, BlockNotifier, BufferReader, CpuBufferReader, CpuBufferWriter,
    DefaultCpuReader, DefaultCpuWriter, Kernel, MessageOutputs, WorkIo,
};
use futuresdr::runtime::{self, BlockId, BlockPortCtx, Pmt, PortId};

use super::direct::Direct;
use super::messages;
use super::ports::{Input, InputPort, Output, OutputPort};
use super::worker::{self, Job, Report, Sizes};
use crate::{Block, Complex32, Control, Device, Error, Graph, Item, Port, Result, Sample};

/// Jobs that may be under way at once, so that their transfers overlap.
const JOBS: usize = 3;

/// Any of clradio's blocks, or any graph of them, as a FutureSDR block.
///
/// `I` and `O` are the buffers of its ports, which are called `input`, `input1`, … and `output`,
/// `output1`, …. Vectors pass as their samples, one after another.
pub struct GraphBlock<I = DefaultCpuReader<Complex32>, O = DefaultCpuWriter<Complex32>> {
    device: Device,
    controls: Vec<Control>,
    inputs: Vec<Box<dyn InputPort>>,
    outputs: Vec<Box<dyn OutputPort>>,
    items: [Vec<Item>; 2],
    /// The type of each port's samples, as its buffer has it.
    samples: [Vec<Item>; 2],
    batch: usize,
    notifier: BlockNotifier,
    /// `None` once the block has started.
    pipeline: Option<Pipeline>,
    worker: Option<(Sender<Job>, Receiver<Result<Report>>)>,
    /// Set instead of `worker` if the block runs on FutureSDR's own thread.
    direct: Option<Direct>,
    jobs: usize,
    /// Whether the worker has been told that no more input will come.
    ending: bool,
    /// For each input, the bytes by which it is ahead of the other inputs.
    surplus: Vec<usize>,
    /// The blocks' messages that have not been posted yet.
    unposted: Vec<Pmt>,
    failure: Arc<OnceLock<Error>>,
    buffers: PhantomData<fn() -> (I, O)>,
}

fn sample_of<T: Sample>() -> Item {
    Item::new(T::TYPE, 1)
}

fn name(stem: &str, index: usize) -> String {
    if index == 0 { stem.into() } else { format!("{stem}{index}") }
}

fn find<'a, P>(
    ports: &'a mut [P],
    stem: &str,
    id: &PortId,
) -> std::result::Result<&'a mut P, runtime::Error> {
    let found = ports.iter_mut().enumerate().find(|(index, _)| name(stem, *index) == id.name());
    found
        .map(|(_, port)| port)
        .ok_or_else(|| runtime::Error::InvalidStreamPort(BlockPortCtx::None, id.clone()))
}

impl<I: CpuBufferReader<Item: Sample>, O: CpuBufferWriter<Item: Sample> + 'static>
    GraphBlock<I, O>
{
    /// Blocks in a row, with the inputs of the first and the outputs of the last.
    pub fn chain(device: &Device, blocks: &[Block]) -> Result<Self> {
        let mut graph = Graph::new(device);
        let first = blocks.first().ok_or_else(|| Error::invalid("a chain needs a block"))?;
        let inputs =
            first.inputs().iter().map(|item| graph.input(*item)).collect::<Result<Vec<_>>>()?;
        let outputs = blocks.iter().try_fold(inputs.clone(), |ports, block| {
            graph
                .add(block, &ports)
                .map(|node| (0..block.outputs().len()).map(|index| node.output(index)).collect())
        })?;
        Self::from_graph(graph, &inputs, &outputs)
    }

    /// A graph that has not run, with all of its inputs and some of its streams as the ports.
    pub fn from_graph(graph: Graph, inputs: &[Port], outputs: &[Port]) -> Result<Self> {
        let mut pipeline = Pipeline::new(graph, inputs, outputs)?;
        pipeline.subscribe_all();
        let mut inputs = Vec::from_iter(
            inputs.iter().map(|_| Box::new(Input::<I>::new()) as Box<dyn InputPort>),
        );
        let mut outputs = Vec::from_iter(
            outputs.iter().map(|_| Box::new(Output::<O>::new()) as Box<dyn OutputPort>),
        );
        let resident = [
            inputs.iter_mut().all(|it| !it.is_stock()),
            outputs.iter_mut().all(|it| !it.is_stock()),
        ];
        pipeline.graph().place(Some(Calls::Between(resident)))?;
        let block = Self {
            device: pipeline.device().clone(),
            controls: pipeline.controls(),
            items: pipeline.items(),
            samples: [
                vec![sample_of::<I::Item>(); inputs.len()],
                vec![sample_of::<O::Item>(); outputs.len()],
            ],
            batch: pipeline.batch_items()?,
            notifier: BlockNotifier::new(),
            pipeline: Some(pipeline),
            worker: None,
            direct: None,
            jobs: 0,
            ending: false,
            surplus: vec![0; inputs.len()],
            unposted: Vec::new(),
            failure: Arc::default(),
            buffers: PhantomData,
            inputs,
            outputs,
        };
        block.check_types(1)?;
        Ok(block)
    }

    /// Gives an input, other than the first, another type of buffer than `I`.
    pub fn with_input<R: CpuBufferReader<Item: Sample>>(mut self, index: usize) -> Result<Self> {
        let input = self.inputs.get_mut(index).filter(|_| index > 0);
        *input.ok_or_else(|| Error::invalid(format!("there is no further input {index}")))? =
            Box::new(Input::<R>::new());
        self.samples[0][index] = sample_of::<R::Item>();
        Ok(self)
    }

    /// Gives an output, other than the first, another type of buffer than `O`.
    pub fn with_output<W: CpuBufferWriter<Item: Sample> + 'static>(
        mut self,
        index: usize,
    ) -> Result<Self> {
        let output = self.outputs.get_mut(index).filter(|_| index > 0);
        *output.ok_or_else(|| Error::invalid(format!("there is no further output {index}")))? =
            Box::new(Output::<W>::new());
        self.samples[1][index] = sample_of::<W::Item>();
        Ok(self)
    }

    /// The first input, for `connect!`.
    ///
    /// # Panics
    ///
    /// If the block has none.
    pub fn input(&mut self) -> &mut I {
        self.inputs[0].reader().as_any_mut().downcast_mut().expect("the first input is an I")
    }

    /// The first output, for `connect!`.
    pub fn output(&mut self) -> &mut O {
        self.outputs[0].buffer().downcast_mut().expect("the first output is an O")
    }
}

impl<I, O> GraphBlock<I, O> {
    /// The control of each block, in the order in which they were added.
    pub fn controls(&self) -> &[Control] {
        &self.controls
    }

    /// Where the block will leave the error with which it ends its flowgraph, if it does. The
    /// runtime logs that error, and returns only that some block has failed.
    pub fn failure(&self) -> Arc<OnceLock<Error>> {
        self.failure.clone()
    }

    fn keep_failure(&self, outcome: Result<()>) -> runtime::Result<()> {
        Ok(outcome.inspect_err(|error| _ = self.failure.set(error.clone()))?)
    }

    /// Checks the sample types of the first `ports` inputs and outputs.
    fn check_types(&self, ports: usize) -> Result<()> {
        for (side, stem) in ["input", "output"].into_iter().enumerate() {
            for (index, (item, sample)) in
                self.items[side].iter().zip(&self.samples[side]).take(ports).enumerate()
            {
                if !item.sample_type.goes_with(sample.sample_type)
                    || !item.bytes().is_multiple_of(sample.bytes())
                {
                    return Err(Error::invalid(format!(
                        "{} carries {item}, but its buffer has {sample}",
                        name(stem, index)
                    )));
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, io: &mut WorkIo) -> Result<()> {
        if let Some(direct) = &mut self.direct {
            direct.work(&mut *self.inputs[0], &mut *self.outputs[0], io)?;
            self.unposted.extend(messages::take(&mut direct.pipeline));
            return Ok(());
        }
        let Some((jobs, reports)) = self.worker.clone() else { return Ok(()) };
        let empty = self.deliver(&reports)?;
        let mut work: Vec<Job> = Vec::new();
        for index in 0..self.inputs.len() {
            let wanted = self.jobs < JOBS && !self.is_ahead(index) && !self.ending;
            work.extend(
                self.inputs[index].poll(wanted)?.map(|segment| Job::Feed(index, segment.into())),
            );
        }
        work.extend((self.inputs.is_empty() && self.jobs < JOBS).then_some(Job::Generate));

        let ended: Vec<_> = self.inputs.iter_mut().map(|input| input.is_exhausted()).collect();
        let stuck = ended.contains(&true)
            && ended.iter().enumerate().all(|(index, ended)| *ended || self.is_ahead(index));
        // `waiting_at_joins` is out of date while jobs are under way, so an input may only seem ahead.
        let over = !ended.contains(&false) || (self.jobs == 0 && work.is_empty());
        if stuck && over && !std::mem::replace(&mut self.ending, true) {
            work.push(Job::End);
        }
        (self.jobs, io.call_again) = (self.jobs + work.len(), !work.is_empty());
        // If the thread has ended, its report says why.
        work.into_iter().for_each(|job| drop(jobs.send(job)));
        io.finished |= self.ending && self.jobs == 0 && empty;
        Ok(())
    }

    fn runs_directly(&mut self) -> bool {
        let sizes = |all: &[Vec<Item>; 2]| all.concat().into_iter().map(Item::bytes);
        (self.inputs.len(), self.outputs.len()) == (1, 1)
            && self.inputs[0].is_stock()
            && self.outputs[0].is_stock()
            && sizes(&self.items).eq(sizes(&self.samples))
            && self.pipeline.as_ref().is_some_and(Pipeline::is_elementwise)
    }

    /// Passes the worker's results to the outputs. Returns whether no output is left waiting.
    fn deliver(&mut self, reports: &Receiver<Result<Report>>) -> Result<bool> {
        loop {
            let both = |all: (bool, bool), output: &mut Box<dyn OutputPort>| {
                output.drain().map(|own| (all.0 && own.0, all.1 && own.1))
            };
            let (empty, open) = self.outputs.iter_mut().try_fold((true, true), both)?;
            match if open { reports.try_recv() } else { Err(TryRecvError::Empty) } {
                Ok(report) => match report? {
                    Report::Output(index, delivery) => {
                        self.outputs[index].accept(&self.device, delivery)
                    }
                    Report::Messages(sent) => self.unposted.extend(sent),
                    Report::Done(surplus) => (self.jobs, self.surplus) = (self.jobs - 1, surplus),
                },
                Err(TryRecvError::Empty) => return Ok(empty),
                Err(TryRecvError::Disconnected) => {
                    return Err(Error::invalid("the block's thread has ended"));
                }
            }
        }
    }

    /// Whether an input is so far ahead of another that it must wait.
    fn is_ahead(&self, index: usize) -> bool {
        let least = self.surplus.iter().min().copied().unwrap_or(0);
        self.surplus[index] > least.max(2 * self.batch * self.items[0][index].bytes())
    }
}

impl<I, O> Kernel for GraphBlock<I, O> {
    async fn init(&mut self, _: &mut MessageOutputs, _: &mut BlockMeta) -> runtime::Result<()> {
        self.keep_failure(self.check_types(usize::MAX))?;
        let (is_direct, pipeline) = (self.runs_directly(), self.pipeline.take());
        let pipeline = pipeline.ok_or_else(|| Error::invalid("a block can run only once"))?;
        if is_direct {
            self.direct = Some(Direct::new(pipeline));
            return Ok(());
        }
        let reader_locations =
            self.outputs.iter_mut().map(|output| output.reader_locations(&self.device)).collect();
        let sizes = [0, 1].map(|side| -> Vec<Sizes> {
            self.samples[side]
                .iter()
                .zip(&self.items[side])
                .map(|(sample, item)| (sample.bytes(), item.bytes()))
                .collect()
        });
        self.worker =
            Some(worker::start(pipeline, reader_locations, sizes, self.notifier.clone())?);
        Ok(())
    }

    async fn work(
        &mut self,
        io: &mut WorkIo,
        outputs: &mut MessageOutputs,
        _: &mut BlockMeta,
    ) -> runtime::Result<()> {
        let outcome = self.advance(io);
        for message in std::mem::take(&mut self.unposted) {
            outputs.post(messages::OUTPUT, message).await?;
        }
        self.keep_failure(outcome)
    }

    async fn deinit(&mut self, _: &mut MessageOutputs, _: &mut BlockMeta) -> runtime::Result<()> {
        (self.worker, self.direct) = (None, None);
        self.inputs.iter_mut().for_each(|input| input.close());
        Ok(())
    }
}

type Outcome<T> = std::result::Result<T, runtime::Error>;

// The derive macro needs ports of fixed types, and a method for each message port.
impl<I, O> KernelInterface for GraphBlock<I, O> {
    fn is_blocking() -> bool {
        false
    }

    fn type_name() -> &'static str {
        "GraphBlock"
    }

    fn stream_inputs(&self) -> Vec<String> {
        (0..self.inputs.len()).map(|index| name("input", index)).collect()
    }

    fn stream_outputs(&self) -> Vec<String> {
        (0..self.outputs.len()).map(|index| name("output", index)).collect()
    }

    fn stream_ports_init(&mut self, block: BlockId, inbox: BlockInbox) {
        self.notifier = inbox.notifier();
        let is_direct = self.runs_directly();
        for (index, input) in self.inputs.iter_mut().enumerate() {
            input.reader().init(block, name("input", index).into(), inbox.clone());
            if !is_direct {
                let bytes = self.batch * self.items[0][index].bytes();
                input.prepare(&self.device, bytes, inbox.notifier());
            }
        }
        for (index, output) in self.outputs.iter_mut().enumerate() {
            output.init(block, name("output", index).into(), inbox.clone());
        }
    }

    fn stream_ports_validate(&self) -> Outcome<()> {
        self.inputs.iter().try_for_each(|input| input.validate())?;
        self.outputs.iter().try_for_each(|output| output.validate())
    }

    fn stream_input_finish(&mut self, id: PortId) -> Outcome<()> {
        self.stream_input(&id).map(BufferReader::finish)
    }

    async fn stream_ports_notify_finished(&mut self) {
        for input in &mut self.inputs {
            let told = input.reader().notify_finished();
            told.await;
        }
        for output in &mut self.outputs {
            output.notify_finished().await;
        }
    }

    fn stream_input(&mut self, id: &PortId) -> Outcome<&mut dyn BufferReader> {
        Ok(find(&mut self.inputs, "input", id)?.reader())
    }

    fn connect_stream_output(&mut self, id: &PortId, reader: &mut dyn BufferReader) -> Outcome<()> {
        find(&mut self.outputs, "output", id)?.connect(reader)
    }

    fn message_inputs() -> &'static [&'static str] {
        messages::ports()
    }

    fn message_outputs() -> &'static [&'static str] {
        &[messages::OUTPUT]
    }

    async fn call_handler(
        &mut self,
        _: &mut WorkIo,
        _: &mut MessageOutputs,
        _: &mut BlockMeta,
        id: PortId,
        message: Pmt,
    ) -> Outcome<Pmt> {
        if !messages::ports().contains(&id.name()) {
            return Err(runtime::Error::InvalidMessagePort(BlockPortCtx::None, id));
        }
        let (controls, (reply, answer)) = (self.controls.clone(), oneshot::channel());
        // If the thread can't start, `reply` is dropped, which gives the error below.
        let _ = std::thread::Builder::new()
            .spawn(move || reply.send(messages::handle(&controls, id.name(), message)));
        let answer = answer
            .await
            .unwrap_or_else(|_| Err(Error::invalid("no thread could be started for it")));
        Ok(answer
            .inspect_err(|error| futuresdr::tracing::warn!("a message is ignored: {error}"))
            .unwrap_or(Pmt::InvalidValue))
    }
}
