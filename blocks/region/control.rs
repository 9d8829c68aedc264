//! Changing a running block's parameters.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::fusion::Framer;
use crate::spec::{Memo, Recipe};
use crate::stream::{Action, Company, LateReadings, Node, Readings};
use crate::{Block, Device, Result, Spec, Value};

/// Reads and changes the parameters of a running block, from any thread.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    /// The one that it was given, and the one that its actions are for.
    asked: Device,
    device: Mutex<Device>,
    host: Device,
    block: Mutex<Block>,
    /// It has its own lock, so that the stream never waits while a setter builds a kernel.
    mail: Mutex<Mail>,
    /// Those of the latest action, which know what the stream has fused with them.
    framers: Mutex<Vec<Weak<dyn Framer>>>,
    memo: Mutex<Memo>,
    company: Arc<Company>,
    warns: AtomicBool,
    /// Whether a scheduler is running the block, whose source may not be able to wait.
    live: AtomicBool,
}

/// What passes between the setters and the stream.
#[derive(Default)]
struct Mail {
    /// In the order of their items.
    changes: VecDeque<Change>,
    readings: Readings,
    /// Newer values for those.
    late: Option<LateReadings>,
    /// The items that a scheduler has seen each input take, which the node may not have run yet.
    horizons: Vec<Arc<AtomicU64>>,
}

/// What the block is to do from an input item on.
struct Change {
    item: u64,
    block: Block,
    action: Action,
    /// The parameters that were set for it.
    set: Vec<&'static str>,
}

impl Control {
    /// Also makes the node that the control steers.
    pub(super) fn new(block: &Block, device: &Device) -> Result<(Self, Node)> {
        let device = Spec::named(block.kind())?.placed(device)?;
        let control = Self(Arc::new(Shared {
            asked: device.clone(),
            device: Mutex::new(device),
            host: Device::open("native")?,
            block: Mutex::new(block.clone()),
            mail: Mutex::default(),
            framers: Mutex::default(),
            memo: Mutex::default(),
            company: Arc::default(),
            warns: true.into(),
            live: false.into(),
        }));
        control.node(block).map(|node| (control, node))
    }

    fn node(&self, block: &Block) -> Result<Node> {
        let mut node = Node::new(block.shape.clone(), self.action(block)?, &self.home());
        node.company = self.0.company.clone();
        node.company.hosted.store(false, Ordering::Relaxed);
        node.settle_among(1).map(|()| node)
    }

    pub(super) fn company(&self) -> Arc<Company> {
        self.0.company.clone()
    }

    /// The next action, with the kernels built that the stream has needed of the last one.
    fn action(&self, block: &Block) -> Result<Action> {
        let device = self.home().for_siblings(self.0.company.numerous.load(Ordering::Relaxed));
        let action = action_of(&*block.recipe, &device, &mut self.0.memo.lock())?;
        let (framers, mut earlier) = (action.framers(), self.0.framers.lock());
        for (new, old) in framers.iter().zip(earlier.iter().filter_map(Weak::upgrade)) {
            new.prepare(old.formulas())?;
        }
        *earlier = framers.iter().map(Arc::downgrade).collect();
        Ok(action)
    }

    /// Logs the doubt about its parameters, if there is one. It does so once, since a sweep would
    /// otherwise flood the log.
    pub(super) fn warn(&self) {
        if let Some(doubt) = self.block().doubt()
            && self.0.warns.swap(false, Ordering::Relaxed)
        {
            log::warn!("{doubt}");
        }
    }

    /// For a front end that has its own way to warn.
    pub(super) fn hush(&self) {
        self.0.warns.store(false, Ordering::Relaxed);
    }

    /// Tells whether a scheduler is running the block.
    pub(super) fn set_live(&self, live: bool) {
        self.0.live.store(live, Ordering::Relaxed);
    }

    /// The kind of the block.
    pub fn kind(&self) -> &'static str {
        self.0.block.lock().kind()
    }

    pub(super) fn block(&self) -> Block {
        self.0.block.lock().clone()
    }

    pub(super) fn asked(&self) -> &Device {
        &self.0.asked
    }

    fn home(&self) -> Device {
        self.0.device.lock().clone()
    }

    /// Where it runs.
    pub(super) fn device(&self) -> Device {
        if self.0.company.hosted.load(Ordering::Relaxed) {
            self.0.host.clone()
        } else {
            self.home()
        }
    }

    /// The same as [`restart`](Self::restart), on another device.
    pub(super) fn move_to(&self, device: &Device, node: &mut Node) -> Result<bool> {
        let swap = |device: Device| {
            (*self.0.memo.lock(), *self.0.framers.lock()) = Default::default();
            std::mem::replace(&mut *self.0.device.lock(), device)
        };
        let earlier = self.home();
        // No setter can come between the move and the new node.
        let outcome = self.restart(node, |block| {
            swap(device.clone());
            Ok(block.clone())
        });
        outcome.inspect_err(|_| drop(swap(earlier)))
    }

    /// The latest value of a parameter. One that the block moves by itself, such as an
    /// oscillator's phase, has its value after the last batch.
    pub fn get(&self, name: &str) -> Result<Value> {
        let find = |all: &Readings| all.iter().find(|(known, _)| *known == name).map(|one| one.1);
        let reading = {
            let mail = self.0.mail.lock();
            (find(&mail.readings), mail.late.clone())
        };
        match reading {
            (Some(value), Some(late)) => Ok(find(&late()?).unwrap_or(value).into()),
            (Some(value), None) => Ok(value.into()),
            (None, _) => {
                let block = self.0.block.lock();
                block.recipe.derived(name).map_or_else(|| block.get(name).cloned(), Ok)
            }
        }
    }

    /// Changes a parameter from the next sample that the block takes. After an error, the block
    /// goes on as it was. A name such as `frequencies[3]` changes one number of a list.
    pub fn set(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.set_all(vec![(name, value.into())])
    }

    /// Changes several parameters at one and the same sample.
    pub fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        self.set_from(None, values)
    }

    /// The same from an input item on, or else from the horizon.
    pub(super) fn set_from(&self, item: Option<u64>, values: Vec<(&str, Value)>) -> Result<()> {
        let mut block = self.0.block.lock();
        let values = block.settings_for(values)?;
        let mut set: Vec<_> = values.iter().map(|(name, _)| *name).collect();
        let changed = block.retuned(values)?;
        let live = self.0.live.load(Ordering::Relaxed);
        let action = match live.then(|| self.home().sparing_streams(|| self.action(&changed))) {
            Some(Err(error)) if !error.is_refused_build() => return Err(error),
            Some(Ok(action)) => action,
            _ => self.action(&changed)?,
        };
        let _superseded = {
            let mut mail = self.0.mail.lock();
            mail.readings.retain(|(name, _)| !set.contains(name));
            let item = item.unwrap_or_else(|| mail.horizon());
            let kept = mail.changes.partition_point(|change| change.item < item);
            let superseded = mail.changes.split_off(kept);
            set.extend(superseded.iter().flat_map(|change| &change.set));
            set.sort_unstable();
            set.dedup();
            mail.changes.push_back(Change { item, block: changed.clone(), action, set });
            superseded
        };
        *block = changed;
        drop(block);
        self.warn();
        Ok(())
    }

    /// The first input item that a scheduler has not seen the block take.
    pub(super) fn horizon(&self) -> u64 {
        self.0.mail.lock().horizon()
    }

    /// Follows a node that counts afresh.
    pub(super) fn recount(&self, horizons: Vec<Arc<AtomicU64>>) {
        let mut mail = self.0.mail.lock();
        mail.changes.iter_mut().for_each(|change| change.item = 0);
        mail.horizons = horizons;
    }

    /// Makes the node anew, after `edit`. Only its oscillators and loops go on from where they were.
    /// Tells whether setters had changed it.
    pub(super) fn restart(
        &self,
        node: &mut Node,
        edit: impl FnOnce(&Block) -> Result<Block>,
    ) -> Result<bool> {
        let mut block = self.0.block.lock();
        let edited = edit(&block)?;
        let mut old = std::mem::replace(node, self.node(&edited)?);
        let changes = std::mem::take(&mut *self.0.mail.lock()).changes;
        let set: Vec<_> = changes.iter().flat_map(|change| &change.set).copied().collect();
        node.succeed(&mut old, &set);
        *block = edited;
        Ok(!changes.is_empty())
    }

    /// Hands the node the changes that are due, and returns the block that the last of them made.
    pub(super) fn steer(&self, node: &mut Node) -> Option<Block> {
        let (taken, mut latest) = (node.taken(), None);
        let due = || self.0.mail.lock().changes.pop_front_if(|change| change.item <= taken);
        while let Some(Change { block, action, set, .. }) = due() {
            node.adopt(block.shape.clone(), action, &set);
            latest = Some(block);
        }
        latest
    }

    /// The item at which the next change is due.
    pub(super) fn next_change(&self) -> Option<u64> {
        self.0.mail.lock().changes.front().map(|change| change.item)
    }

    /// Takes the node's readings, but for those that a setter is about to replace.
    pub(super) fn observe(&self, node: &Node) {
        let mut readings = node.readings();
        if !readings.is_empty() {
            let mut mail = self.0.mail.lock();
            readings.retain(|(name, _)| !mail.changes.iter().any(|next| next.set.contains(name)));
            mail.readings = readings;
            mail.late = node.action.processor().and_then(|each| each.late_readings());
        }
    }
}

/// A running block's next action. `memo` is only for `device`.
pub(super) fn action_of(recipe: &dyn Recipe, device: &Device, memo: &mut Memo) -> Result<Action> {
    Action::here_or_on_host(device, |there| match there.shares_memory_with(device) {
        true => recipe.next_action(there, memo),
        false => recipe.action(there),
    })
}

impl Mail {
    fn horizon(&self) -> u64 {
        self.horizons.iter().map(|items| items.load(Ordering::Acquire)).min().unwrap_or(0)
    }
}

impl std::fmt::Debug for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Control").field(&*self.0.block.lock()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Graph, Item};

    static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

    struct Logger;

    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            LINES.lock().push(record.args().to_string());
        }

        fn flush(&self) {}
    }

    #[test]
    fn a_graph_logs_each_blocks_first_tuning_outside_the_band() -> Result<()> {
        log::set_logger(&Logger).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        let mut graph = Graph::new(&Device::open("native")?);
        let input = graph.input(Item::COMPLEX)?;
        for first in [0, 700] {
            let block = Block::builder("translating_fir_filter").set("taps", [1]);
            let block = block.set("center_freq", first).set("sample_rate", 1234).build()?;
            let node = graph.add(&block, &[input])?;
            for frequency in [-617, 800, 0, 900] {
                graph.control(node)?.set("center_freq", frequency)?;
            }
        }
        let line = |frequency: i32| {
            format!(
                "translating_fir_filter: center_freq {frequency} is beyond half of sample_rate \
                 1234, and acts as {}",
                frequency - 1234
            )
        };
        let mut lines = LINES.lock().clone();
        lines.retain(|line| line.contains("sample_rate 1234,"));
        assert_eq!(lines, [line(800), line(700)]);
        Ok(())
    }
}
