//! A clradio block in a GNU Radio flowgraph.

use std::sync::{Arc, Once};
use std::time::Duration;

use clradio_device::{Device, Error, Result};
use clradio_runtime::runner::OutputQueue;
use clradio_runtime::spec::{Engines, Form, RunningBlock};
use clradio_runtime::stream::Node;
use clradio_runtime::{Block, Control, Datum, Message, Spec, Stock, Value};
use parking_lot::Mutex;

use super::controller::{self, Requests, TagSetter};
use super::failure::Failure;
use super::report::Record;
use super::worker::Worker;
use super::{Alignment, Policy, Rings, Wiring, grouping, registry};
use crate::abi::Listen;

/// The ports on one side of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ports {
    /// The fewest ports that must be connected.
    pub fewest: usize,
    /// The most ports that can be connected.
    pub most: usize,
    /// Each port's item size in bytes. The last size also applies to any further ports.
    pub sizes: Vec<usize>,
}

/// A clradio block that GNU Radio's scheduler starts, calls and stops.
pub struct Member {
    pub(super) spec: &'static Spec,
    pub(super) stock: Option<&'static Stock>,
    pub(super) control: Control,
    pub(super) requests: Mutex<Requests>,
    pub(super) state: Mutex<State>,
    extras: Mutex<Vec<(&'static str, Datum)>>,
    /// The interpolation and decimation at construction.
    rate: (usize, usize),
    ports: [Ports; 2],
    number: registry::Number,
}

pub(super) struct State {
    pub name: Arc<str>,
    /// `None` while a runner owns the node.
    pub node: Option<Node>,
    /// For each output, the items that had not reached the ring when the last run stopped.
    pub queues: Vec<Option<OutputQueue>>,
    /// The block's connections in its latest run.
    wiring: Wiring,
    /// The worker of the block's region, and the block's index in that region.
    pub worker: Option<(Arc<Worker>, usize)>,
    /// The statistics of the latest run, if that was in a region.
    pub record: Option<Arc<Record>>,
    pub has_started: bool,
    failure: Option<Failure>,
}

impl Member {
    /// The message input that every block has, for setters and readings.
    pub const COMMANDS: &str = "set";
    /// The message output that every block has.
    pub const MESSAGES: &str = "messages";

    /// Opens the named device for a kind of block, falling back to one that can run that kind.
    pub fn open(spec: &Spec, name: &str) -> Result<Device> {
        static ANNOUNCED: Once = Once::new();
        let opened = Device::open(name).or_else(|error| match spec.engines() {
            // A feedback loop can run on the CPU without any driver.
            Engines::Loop => {
                log::warn!("{} stays on the native engine: {error}", spec.name);
                Device::open("native")
            }
            _ => Err(error),
        });
        let (device, chosen) = (opened?, name.trim().eq_ignore_ascii_case("auto"));
        if chosen {
            let name = if device.is_native() { "the native CPU engine" } else { device.name() };
            ANNOUNCED.call_once(|| log::info!("the device \"auto\" is {name}"));
        }
        // With no GPU, a block that needs OpenCL takes a CPU driver.
        match spec.engines() {
            Engines::OpenCl if chosen && device.is_native() => Device::open("cpu"),
            _ => Ok(device),
        }
    }

    /// Finds a stock constructor.
    pub fn constructor(name: &str) -> Result<(&'static Spec, &'static Stock)> {
        let mut all =
            clradio_blocks::registry().iter().flat_map(|s| s.stock.iter().map(move |c| (s, c)));
        let found = all.find(|(_, stock)| stock.name == name);
        found.ok_or_else(|| Error::invalid(format!("there is no constructor {name:?}")))
    }

    /// Makes a block from a stock constructor's name and arguments.
    pub fn stock(name: &str, arguments: &[Datum], device: &Device) -> Result<Arc<Self>> {
        let (spec, stock) = Self::constructor(name)?;
        let (block, extras) = stock.block(spec, arguments)?;
        let member = Self::make(&block, Some(stock), device)?;
        *member.extras.lock() = extras;
        let setters = stock
            .tag_setters
            .iter()
            .map(|&(key, method)| (key.into(), controller::by_method(method.into())));
        member.requests.lock().tag_setters.extend(setters);
        Ok(member)
    }

    /// Wraps any block. The member has none of the stock methods.
    pub fn new(block: &Block, device: &Device) -> Result<Arc<Self>> {
        Self::make(block, None, device)
    }

    fn make(block: &Block, stock: Option<&'static Stock>, device: &Device) -> Result<Arc<Self>> {
        let (control, node) = Control::new(block, device)?;
        let mut ports = [block.inputs(), block.outputs()].map(|items| {
            let sizes = items.iter().map(|item| item.bytes()).collect();
            Ports { fewest: items.len(), most: items.len(), sizes }
        });
        let varying = stock.and_then(|stock| stock.inputs);
        if let Some((fewest, most)) = varying {
            (ports[0].fewest, ports[0].most) = (fewest, most);
            ports[0].sizes.dedup();
        }
        if let Some(fewest) = stock.and_then(|stock| stock.min_outputs) {
            let most = stock.and_then(|stock| stock.max_outputs).unwrap_or(ports[1].most);
            (ports[1].fewest, ports[1].most) = (fewest, varying.map_or(most, |n| n.1));
        }
        let (name, queues) = (block.kind().into(), Vec::new());
        let state = State {
            name,
            node: Some(node),
            queues,
            wiring: Wiring::default(),
            worker: None,
            record: None,
            has_started: false,
            failure: None,
        };
        let spec = block.spec();
        let member = Arc::new_cyclic(|own| Self {
            number: registry::Number::new(own),
            spec,
            stock,
            control,
            requests: Mutex::default(),
            state: Mutex::new(state),
            extras: Mutex::default(),
            rate: block.rate(),
            ports,
        });
        Ok(member)
    }

    /// A number that identifies the block within the process.
    pub fn number(&self) -> u64 {
        self.number.0
    }

    /// The input ports and the output ports.
    pub fn ports(&self) -> &[Ports; 2] {
        &self.ports
    }

    /// The interpolation and decimation at construction.
    pub fn rate(&self) -> (usize, usize) {
        self.rate
    }

    /// The expected outputs per input item. For clock recovery, [`rate`](Self::rate) is only an
    /// upper bound.
    pub fn usual_rate(&self) -> f64 {
        let number = |name| self.get(name).ok().and_then(|value| Datum::from(value).real());
        match number("samples_per_symbol")
            .filter(|_| self.control.block().shape.has_variable_rate())
        {
            Some(samples) => number("outputs_per_symbol").unwrap_or(1.0) / samples,
            None => self.rate.0 as f64 / self.rate.1 as f64,
        }
    }

    /// The names of its message inputs, and of its message outputs.
    pub fn message_ports(&self) -> [Vec<&'static str>; 2] {
        let own = self.stock.into_iter().flat_map(Stock::message_ports);
        let sync = self.requests.lock().alignment.map(|_| Alignment::PORT);
        [own.chain([Self::COMMANDS]).collect(), sync.into_iter().chain([Self::MESSAGES]).collect()]
    }

    /// The message port on which a block's message is published, and the value to publish.
    pub(super) fn address(message: Message) -> (&'static str, Datum) {
        match &*message.key {
            key @ Alignment::KEY => {
                (Alignment::PORT, Datum::Pair(Box::new([key.into(), message.value])))
            }
            _ => (Self::MESSAGES, message.into()),
        }
    }

    /// The tag policy that its arguments ask for, as GNU Radio numbers them.
    pub fn tag_policy(&self) -> Option<u32> {
        let arguments = self.stock.iter().flat_map(|stock| &stock.arguments);
        let mut policies = arguments.filter(|argument| argument.form == Form::TagPolicy);
        let asked = policies.find_map(|argument| self.extra(argument.name).integer());
        let flag = self.stock.and_then(|stock| stock.drops_tags);
        let drops = flag.is_some_and(|name| self.extra(name) == true.into())
            || self.requests.lock().alignment.is_some();
        asked.map(|policy| policy as u32).or(drops.then_some(0))
    }

    /// The device on which the block runs.
    pub fn device(&self) -> Device {
        self.control.device()
    }

    /// The handle that changes its parameters.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Its name in its latest flowgraph.
    pub fn name(&self) -> Arc<str> {
        self.state.lock().name.clone()
    }

    /// The error that ended the block's latest run, if any. Unless the program calls this, such an
    /// error makes the process exit with status 1.
    pub fn failure(&self) -> Option<Error> {
        self.state.lock().failure.as_mut().map(Failure::see)
    }

    /// Calls one of the stock block's methods.
    pub fn call(&self, method: &str, arguments: &[Datum]) -> Result<Datum> {
        controller::call(self, method, arguments).inspect(|_| self.wake_selector())
    }

    /// A selector's new input may have items waiting, and no room for more to wake the region.
    fn wake_selector(&self) {
        if self.control.has_changes() && self.control.block().shape.selection.is_some() {
            let worker = self.state.lock().worker.clone();
            worker.into_iter().for_each(|(worker, _)| worker.resubmit());
        }
    }

    /// Handles a message. An invalid one is logged, and the stream goes on.
    pub fn handle_message(&self, port: &str, message: &Datum) {
        let outcome = match port {
            Self::COMMANDS => controller::handle_command(self, message),
            _ => self.declaration().and_then(|stock| stock.handle_message(self, port, message)),
        };
        if let Err(error) = outcome {
            log::warn!("{} ignores a message on {port}: {error}", self.name());
        }
        self.wake_selector();
    }

    /// Has `set_<name>` called with the value of each tag `key` on input 0, at that tag's item.
    pub fn set_from_tags(&self, name: &str, key: &str) -> Result<()> {
        let (Some(stock), method) = (self.stock, format!("set_{name}")) else {
            return self.follow_tags(key, controller::by_parameter(self.spec.param(name)?.name));
        };
        if !stock.methods.iter().any(|known| known.name == method) {
            return Err(Error::invalid(format!("{} has no {method}", stock.name)));
        }
        self.follow_tags(key, controller::by_method(method))
    }

    /// Has `setter` called for each tag `key` on input 0. Its changes act at that tag's item.
    pub fn follow_tags(&self, key: &str, setter: TagSetter) -> Result<()> {
        if self.ports[0].most == 0 {
            return Err(Error::invalid(format!("{} has no input", self.declaration()?.name)));
        }
        let setters = &mut self.requests.lock().tag_setters;
        setters.retain(|(known, _)| known != key);
        setters.push((key.into(), setter));
        Ok(())
    }

    /// Changes how a running block passes tags on.
    pub fn set_tag_policy(&self, policy: Policy) {
        self.requests.lock().policy = Some(policy);
    }

    /// Makes the block read the sequence numbers with which its inputs start.
    pub fn align(&self, alignment: Alignment) {
        self.requests.lock().alignment = Some(alignment);
    }

    /// The sequence number of its first input item, once that is known.
    pub fn first_number(&self) -> Option<u64> {
        self.requests.lock().first_number
    }

    pub(super) fn declaration(&self) -> Result<&'static Stock> {
        self.stock.ok_or_else(|| Error::invalid(format!("{} has no methods", self.spec.name)))
    }

    /// Prepares for a run. Every block of a flowgraph must have started before any is served.
    pub(crate) fn start(self: &Arc<Self>, rings: Arc<dyn Rings>, wiring: Wiring) {
        if let Some(node) = self.prepare(&wiring) {
            grouping::enter(grouping::Started { member: self.clone(), node, rings, wiring });
        }
    }

    /// Services the block's entries and exits, on the block's own thread. Returns what to wait for
    /// next, and the timeout for [`Listen::Briefly`].
    pub(crate) fn serve(self: &Arc<Self>) -> (Listen, Duration) {
        let current = || self.state.lock().worker.clone();
        let found = current().or_else(|| {
            grouping::form_around(self);
            current()
        });
        found.map_or((Listen::Ended, Duration::ZERO), |(worker, index)| worker.serve(index))
    }

    /// Ends the block's run. Once all members have stopped, the region no longer touches its rings.
    pub(crate) fn stop(self: &Arc<Self>) {
        grouping::leave(self);
        let worker = self.state.lock().worker.take();
        worker.into_iter().for_each(|(worker, _)| worker.leave());
    }

    /// Takes the node out and adapts it to `wiring`. `None` if the block has failed.
    pub(super) fn prepare(&self, wiring: &Wiring) -> Option<Node> {
        let mut state = self.state.lock();
        state.name = wiring.name.as_str().into();
        (state.record, state.has_started) = (None, true);
        let is_intact = state.failure.is_none();
        if wiring.fresh {
            (state.failure, state.queues) = (None, Vec::new());
        }
        let earlier = std::mem::replace(&mut state.wiring, wiring.clone());
        for (port, queue) in state.queues.iter_mut().enumerate() {
            if !wiring.continues(&earlier, port) {
                *queue = None;
            }
        }
        let (failed, node) = (state.failure.is_some(), state.node.take());
        drop(state);
        let Some(mut node) = node else {
            self.fail(Error::invalid("it is already running in another flowgraph"));
            return None;
        };
        match (!failed).then(|| self.fit(&mut node, wiring, is_intact)) {
            Some(Ok(())) => return Some(node),
            Some(Err(error)) => self.fail(error),
            None => {}
        }
        self.state.lock().node = Some(node);
        None
    }

    fn fit(&self, node: &mut Node, wiring: &Wiring, is_intact: bool) -> Result<()> {
        let (inputs, outputs) = (wiring.inputs.len(), wiring.outputs.len());
        let rewired = (node.shape.inputs.len(), node.shape.outputs.len()) != (inputs, outputs);
        let restarts = wiring.fresh && node.clock.inputs > 0;
        // Some stock blocks keep their state across a restart, but their setters clear it.
        let is_as_it_was = is_intact && !rewired && !self.control.has_changes();
        if restarts && is_as_it_was && self.stock.is_some_and(|stock| stock.resumes) {
            node.clock.realign();
        } else if rewired || restarts {
            let changed = self.control.restart(node, |block| block.with_ports(inputs, outputs))?;
            self.requests.lock().changed |= changed;
        }
        // Warn only now: until the start, a setter could still correct the parameters.
        self.control.warn();
        self.count_afresh(node, wiring)
    }

    /// Rebuilds, on another device, a node that has not run yet.
    pub(super) fn move_to(&self, device: &Device, node: &mut Node, wiring: &Wiring) -> Result<()> {
        let changed = self.control.move_to(device, node)?;
        self.requests.lock().changed |= changed;
        self.count_afresh(node, wiring)
    }

    fn count_afresh(&self, node: &mut Node, wiring: &Wiring) -> Result<()> {
        node.recount()?;
        node.progress.messages = None;
        if wiring.subscribed || self.requests.lock().alignment.is_some() {
            node.subscribe();
        }
        self.control.recount(Vec::new());
        node.progress.tagging = controller::tagging(self, wiring);
        Ok(())
    }

    pub(super) fn fail(&self, error: Error) {
        log::error!("{} ends the flowgraph: {error}", self.name());
        self.state.lock().failure.get_or_insert_with(|| Failure::new(error));
    }
}

impl RunningBlock for Member {
    fn get(&self, name: &str) -> Result<Value> {
        self.control.get(name)
    }

    fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        self.control.set_all(values)
    }

    fn set_at(&self, at: Option<u64>, name: &'static str, value: Value, key: Option<&'static str>) {
        self.control.schedule(at, name, value, key);
    }

    fn extra(&self, name: &str) -> Datum {
        let extras = self.extras.lock();
        extras.iter().find(|(known, _)| *known == name).map_or(Datum::Nothing, |s| s.1.clone())
    }

    fn set_extra(&self, name: &str, value: Datum) {
        if let Some(extra) = self.extras.lock().iter_mut().find(|(known, _)| *known == name) {
            extra.1 = value;
        }
    }
}
