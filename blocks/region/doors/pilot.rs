//! Changes a block at the very items that setters, messages and tags name.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::alignment::Aligner;
use super::{Alignment, Member, Policy, Wiring};
use crate::region::network;
use crate::spec::Steer;
use crate::stream::{Node, Tagging};
use crate::{Datum, Error, Result, Tag, Value};

/// Follows the value of a tag, on the thread that runs the block.
pub type TagSetter = Arc<dyn Fn(&Member, Datum) -> Result<()> + Send + Sync>;

/// The setter that calls a stock method.
pub(super) fn by_method(method: String) -> TagSetter {
    Arc::new(move |member, value| member.call(&method, &[value]).map(drop))
}

/// What a block's users have asked of its stream.
#[derive(Default)]
pub(super) struct Orders {
    /// By item, and then by arrival.
    timed: VecDeque<Timed>,
    /// Tag keys, each with what takes such a tag's value.
    pub tag_setters: Vec<(String, TagSetter)>,
    /// A tag policy that was set during the run.
    pub policy: Option<Policy>,
    /// Whether a setter's change is still to be announced.
    pub changed: bool,
    pub alignment: Option<Alignment>,
    pub first_number: Option<u64>,
}

/// See [`Steer::set_at`].
pub(super) struct Timed {
    pub item: Option<u64>,
    /// Its item if it names none.
    pub soonest: u64,
    pub name: &'static str,
    pub value: Value,
    pub key: Option<&'static str>,
}

impl Timed {
    fn due(&self) -> u64 {
        self.item.unwrap_or(self.soonest)
    }
}

impl Orders {
    pub fn add(&mut self, timed: Timed) {
        let place = self.timed.partition_point(|other| other.due() <= timed.due());
        self.timed.insert(place, timed);
    }
}

pub(super) fn tagging(member: &Member, wiring: &Wiring) -> Tagging {
    let unit = member.stock.and_then(|stock| member.get(stock.delay_unit?).ok());
    let unit = unit.and_then(|unit| Datum::from(unit).integer()).unwrap_or(1) as u64;
    let unit = unit.saturating_sub(wiring.delays_tags.into());
    let delays = wiring.inputs.iter().map(|ring| ring.tag_delay * unit).collect();
    let mut tagging = Tagging { nearest: true, delays, routes: None };
    route(&mut tagging, member, wiring.policy);
    member.orders.lock().policy = None;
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
    /// The number of the block whose tag this thread is obeying.
    static OBEYING: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Calls a stock method. From a tag's setter, it acts on that tag's item.
pub(super) fn call(member: &Member, method: &str, arguments: &[Datum]) -> Result<Datum> {
    let stock = member.declaration()?;
    match OBEYING.get() == Some(member.number()) {
        true => stock.call(&AtOnce(member), method, arguments),
        false => stock.call(member, method, arguments),
    }
}

pub(super) struct Pilot {
    member: Arc<Member>,
    aligner: Option<Aligner>,
    /// The waiting tags that have been obeyed, which are those of the node's next item.
    obeyed: (u64, usize),
}

impl Pilot {
    pub fn new(
        member: &Arc<Member>,
        fresh: bool,
        publish: impl Fn(&Datum) + Send + 'static,
    ) -> Box<Self> {
        member.control.set_live(true);
        let mut orders = member.orders.lock();
        // A command for the next item was counted in the last run's items.
        orders.timed.iter_mut().for_each(|timed| timed.soonest = 0);
        orders.timed.make_contiguous().sort_by_key(Timed::due);
        let aligner = orders.alignment.and_then(|how| Aligner::new(how, fresh, Box::new(publish)));
        Box::new(Self { member: member.clone(), aligner, obeyed: (0, 0) })
    }

    fn follow_commands(&self, node: &mut Node) -> Option<u64> {
        let (member, taken) = (&*self.member, node.taken());
        let due = || member.orders.lock().timed.pop_front_if(|timed| timed.due() <= taken);
        while let Some(Timed { item, name, value, key, .. }) = due() {
            let outcome = match item.filter(|item| *item < taken) {
                Some(item) => Err(Error::invalid(format!("its offset, {item}, has passed"))),
                None => AtOnce(member).set_all(vec![(name, value.clone())]),
            };
            match (outcome, key) {
                (Err(error), _) => log::warn!("{} ignores a command: {error}", member.name()),
                (Ok(()), Some(key)) => {
                    node.tag_next(Tag::Own { key, value: value.into(), source: None })
                }
                (Ok(()), None) => {}
            }
        }
        member.orders.lock().timed.front().map(Timed::due)
    }

    fn follow_tags(&mut self, node: &Node, setters: &[(String, TagSetter)]) -> Option<u64> {
        let (member, taken) = (&*self.member, node.taken());
        let mut commands =
            node.progress.waiting().filter(|event| event.port == 0).filter_map(|event| {
                setters.iter().find(|(key, _)| event.tag.has_key(key)).map(|setter| (event, setter))
            });
        let mut seen = 0;
        if self.obeyed.0 != taken {
            self.obeyed = (taken, 0);
        }
        commands.find_map(|(event, (key, setter))| {
            if event.offset > taken {
                return Some(event.offset);
            }
            // One that came late is passed on before the next call.
            seen += usize::from(event.offset == taken);
            if event.offset < taken || seen > self.obeyed.1 {
                self.obeyed.1 = self.obeyed.1.max(seen);
                OBEYING.set(Some(member.number()));
                let outcome = setter(member, event.tag.value());
                OBEYING.set(None);
                if let Err(error) = outcome {
                    log::warn!("{} ignores the tag {key}: {error}", member.name());
                }
            }
            None
        })
    }
}

impl Drop for Pilot {
    fn drop(&mut self) {
        self.member.control.set_live(false);
    }
}

impl network::Pilot for Pilot {
    fn steer(&mut self, node: &mut Node, settled: u64) -> Result<usize> {
        let member = self.member.clone();
        if let Some(aligner) = &mut self.aligner
            && !aligner.align(node, &member)?
        {
            return Ok(0);
        }
        let policy = member.orders.lock().policy.take();
        policy.into_iter().for_each(|policy| route(&mut node.progress.tagging, &member, policy));
        let changed = member.control.steer(node);
        member.control.observe(node);
        let setters = member.orders.lock().tag_setters.clone();
        let next_tag = if setters.is_empty() { None } else { self.follow_tags(node, &setters) };
        let next_command = self.follow_commands(node);
        let restarted = std::mem::take(&mut member.orders.lock().changed);
        let changed = member
            .control
            .steer(node)
            .or(changed)
            .or_else(|| restarted.then(|| member.control.block()));
        if let Some(((param, key), block)) =
            member.stock.and_then(|stock| stock.announces).zip(changed)
        {
            let (value, source) = (block.get(param)?.clone().into(), Some(member.name()));
            node.tag_next(Tag::Own { key, value, source });
        }
        // A block that reads tags, or places them by its samples, waits until all have come.
        let careful = !setters.is_empty() || node.shape.is_bounded();
        let stops =
            [next_tag, next_command, member.control.next_change(), careful.then_some(settled)];
        let stop = stops.into_iter().flatten().min().unwrap_or(u64::MAX);
        Ok(usize::try_from(stop.saturating_sub(node.taken())).unwrap_or(usize::MAX))
    }
}

/// A block whose setters act on the node's next item, however far the scheduler has counted.
struct AtOnce<'a>(&'a Member);

impl Steer for AtOnce<'_> {
    fn get(&self, name: &str) -> Result<Value> {
        self.0.get(name)
    }

    fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        self.0.control.set_from(Some(0), values)
    }

    fn set_at(&self, at: Option<u64>, name: &'static str, value: Value, key: Option<&'static str>) {
        self.0.set_at(at, name, value, key);
    }

    fn spare(&self, name: &str) -> Datum {
        self.0.spare(name)
    }

    fn set_spare(&self, name: &str, value: Datum) {
        self.0.set_spare(name, value);
    }
}
