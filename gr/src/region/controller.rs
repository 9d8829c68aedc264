//! Applies setters, messages and control tags to a running block, each at its exact item.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use clradio_device::Result;
use clradio_runtime::Block;
use clradio_runtime::runner::Controller;
use clradio_runtime::spec::{RunningBlock, Settings};
use clradio_runtime::stream::{Node, Tagging};
use clradio_runtime::{Datum, Tag, Value};

use super::alignment::Aligner;
use super::{Alignment, Member, Policy, Wiring};

/// Handles the value of a control tag. It is called on the thread that runs the block.
pub type TagSetter = Arc<dyn Fn(&Member, Datum) -> Result<()> + Send + Sync>;

/// The setter that calls a stock method.
pub(super) fn by_method(method: String) -> TagSetter {
    Arc::new(move |member, value| member.call(&method, &[value]).map(drop))
}

/// The same for a block with no stock methods, whose parameter `name` takes the value.
pub(super) fn by_parameter(name: &'static str) -> TagSetter {
    Arc::new(move |member, value| {
        member.control.set_from(Some(0), vec![(name, value.parameter(name)?)])
    })
}

/// Settings that other threads leave for a block's controller.
#[derive(Default)]
pub(super) struct Requests {
    /// Control tag keys, each with its setter.
    pub tag_setters: Vec<(String, TagSetter)>,
    /// A tag policy that was set during the run.
    pub policy: Option<Policy>,
    /// Whether a parameter change still has to be announced by a tag.
    pub changed: bool,
    pub alignment: Option<Alignment>,
    pub first_number: Option<u64>,
}

/// How the node propagates tags, given the block's tag policy and declared sample delays.
pub(super) fn tagging(member: &Member, wiring: &Wiring) -> Tagging {
    let unit = member.stock.and_then(|stock| member.get(stock.delay_unit?).ok());
    let unit = unit.and_then(|unit| Datum::from(unit).integer()).unwrap_or(1) as u64;
    let unit = unit.saturating_sub(wiring.delays_tags.into());
    let delays = wiring.inputs.iter().map(|ring| ring.tag_delay * unit).collect();
    let mut tagging = Tagging { nearest: true, delays, routes: None };
    route(&mut tagging, member, wiring.policy);
    member.requests.lock().policy = None;
    tagging
}

fn route(tagging: &mut Tagging, member: &Member, policy: Policy) {
    let (control, custom) = (member.control.clone(), member.stock.and_then(|s| s.routes_tags));
    tagging.routes = match (policy, custom) {
        (Policy::AllToAll, _) => None,
        (Policy::OneToOne, _) => Some(Box::new(|input, output| input == output)),
        (Policy::Custom, Some(goes)) => Some(Box::new(move |i, o| goes(&control.block(), i, o))),
        (Policy::Dont | Policy::Custom, _) => Some(Box::new(|_, _| false)),
    };
}

thread_local! {
    /// The number of the member whose tag setter this thread is running.
    static IN_TAG_SETTER: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Calls a stock method. Called from a tag setter, the method takes effect at the tagged item.
pub(super) fn call(member: &Member, method: &str, arguments: &[Datum]) -> Result<Datum> {
    let stock = member.declaration()?;
    match IN_TAG_SETTER.get() == Some(member.number()) {
        true => {
            let block = Collector::new(member);
            let result = stock.call(&block, method, arguments)?;
            block.apply(|values| member.control.set_from(Some(0), values)).map(|()| result)
        }
        false => stock.call(member, method, arguments),
    }
}

/// Updates a member's node before each run, and ends the run where the next change is due.
pub(super) struct MemberController {
    member: Arc<Member>,
    aligner: Option<Aligner>,
    /// The offset of the node's next item, and how many control tags on that item have been
    /// applied.
    applied: (u64, usize),
}

impl MemberController {
    pub fn new(member: &Arc<Member>, fresh: bool) -> Box<Self> {
        member.control.set_live(true);
        let aligner = member.requests.lock().alignment.and_then(|how| Aligner::new(how, fresh));
        Box::new(Self { member: member.clone(), aligner, applied: (0, 0) })
    }

    /// Calls the setters of the control tags that are due. Returns the offset of the next such tag.
    fn apply_tags(&mut self, node: &Node, setters: &[(String, TagSetter)]) -> Option<u64> {
        let (member, taken) = (&*self.member, node.taken());
        let mut commands =
            node.progress.waiting().filter(|event| event.port == 0).filter_map(|event| {
                setters.iter().find(|(key, _)| event.tag.has_key(key)).map(|setter| (event, setter))
            });
        let mut seen = 0;
        if self.applied.0 != taken {
            self.applied = (taken, 0);
        }
        commands.find_map(|(event, (key, setter))| {
            if event.offset > taken {
                return Some(event.offset);
            }
            // A late tag needs no counting: the node passes it on before the next call.
            seen += usize::from(event.offset == taken);
            if event.offset < taken || seen > self.applied.1 {
                self.applied.1 = self.applied.1.max(seen);
                IN_TAG_SETTER.set(Some(member.number()));
                let outcome = setter(member, event.tag.value());
                IN_TAG_SETTER.set(None);
                if let Err(error) = outcome {
                    log::warn!("{} ignores the tag {key}: {error}", member.name());
                }
            }
            None
        })
    }
}

impl Drop for MemberController {
    fn drop(&mut self) {
        self.member.control.set_live(false);
    }
}

impl Controller for MemberController {
    fn prepare_run(&mut self, node: &mut Node, settled: u64) -> Result<usize> {
        let member = self.member.clone();
        if let Some(aligner) = &mut self.aligner
            && !aligner.align(node, &member)?
        {
            return Ok(0);
        }
        let policy = member.requests.lock().policy.take();
        policy.into_iter().for_each(|policy| route(&mut node.progress.tagging, &member, policy));
        let setters = member.requests.lock().tag_setters.clone();
        let (mut changed, mut next_change) = member.control.update(node);
        let mut next_tag = None;
        if !setters.is_empty() {
            next_tag = self.apply_tags(node, &setters);
            let later = member.control.update(node);
            (changed, next_change) = (later.0.or(changed), later.1);
        }
        let restarted = std::mem::take(&mut member.requests.lock().changed);
        let changed = changed.or_else(|| restarted.then(|| member.control.block()));
        if let Some(((param, key), block)) =
            member.stock.and_then(|stock| stock.announces).zip(changed)
        {
            let (value, source) = (block.get(param)?.clone().into(), Some(member.name()));
            node.tag_next(Tag::Own { key, value, source });
        }
        // A block with control tags takes an item only once all of that item's tags have arrived.
        let stops = [next_tag, next_change, (!setters.is_empty()).then_some(settled)];
        Ok(node.items_before(stops.into_iter().flatten().min().unwrap_or(u64::MAX)))
    }
}

/// Handles a message on the port `set`. Each key names a stock setter without its `set_` prefix, or
/// else a parameter.
pub(super) fn handle_command(member: &Member, message: &Datum) -> Result<()> {
    member.control.send_with(message, |item, entries| {
        let block = Collector::new(member);
        for &(name, datum) in entries {
            let method = format!("set_{name}");
            match member.stock.filter(|stock| stock.methods.iter().any(|it| it.name == method)) {
                Some(stock) => _ = stock.call(&block, &method, std::slice::from_ref(datum))?,
                None => block.set_all(vec![(name, datum.parameter(name)?)])?,
            }
        }
        block.apply(|values| member.control.set_when(item, values))
    })
}

/// A view of a member that collects what setters set, so that all of it can act at one chosen item.
struct Collector<'a>(&'a Member, RefCell<Option<(Block, Settings)>>);

impl<'a> Collector<'a> {
    fn new(member: &'a Member) -> Self {
        Self(member, RefCell::default())
    }

    fn apply(self, set: impl FnOnce(Settings) -> Result<()>) -> Result<()> {
        self.1.into_inner().map_or(Ok(()), |(_, values)| set(values))
    }
}

impl RunningBlock for Collector<'_> {
    /// A later setter sees what an earlier one has set.
    fn get(&self, name: &str) -> Result<Value> {
        let staged = self.1.borrow().as_ref().map(|(block, _)| block.read(name));
        match staged {
            Some(Ok(value)) if self.0.control.block().read(name).is_ok_and(|old| old != value) => {
                Ok(value)
            }
            _ => self.0.get(name),
        }
    }

    fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        let (block, earlier) =
            self.1.borrow().clone().unwrap_or((self.0.control.block(), Vec::new()));
        let values = block.settings_for(values)?;
        self.1.replace(Some((block.retuned(values.clone())?, [earlier, values].concat())));
        Ok(())
    }

    fn set_at(&self, at: Option<u64>, name: &'static str, value: Value, key: Option<&'static str>) {
        self.0.set_at(at, name, value, key);
    }

    fn extra(&self, name: &str) -> Datum {
        self.0.extra(name)
    }

    fn set_extra(&self, name: &str, value: Datum) {
        self.0.set_extra(name, value);
    }
}
