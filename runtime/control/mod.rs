//! Changing a running block's parameters.

mod commands;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use self::commands::Command;
use crate::fusion::Framer;
use crate::spec::{ActionCache, Recipe};
use crate::stream::{Action, LateReadings, Node, Readings, SiblingStatus};
use crate::{Block, Device, Result, Value};

/// Reads and changes the parameters of a running block, from any thread.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    /// The device that the block was given.
    asked: Device,
    /// The device for which actions are now built. `Control::move_to` changes it.
    device: Mutex<Device>,
    host: Device,
    block: Mutex<Block>,
    /// Under its own lock, so that the stream never waits while a setter builds a kernel.
    pending: Mutex<Pending>,
    /// The latest action's transforms, which record the formulas that have been fused with them.
    framers: Mutex<Vec<Weak<dyn Framer>>>,
    cache: Mutex<ActionCache>,
    sibling_status: Arc<SiblingStatus>,
    warns: AtomicBool,
    /// Whether a scheduler is running the block, possibly on a radio that can't wait.
    live: AtomicBool,
    /// The input items that the node had taken at its latest run.
    taken: AtomicU64,
}

/// What the setters and the stream hand to each other.
#[derive(Default)]
struct Pending {
    /// Sorted by item.
    changes: VecDeque<Change>,
    /// Sorted by the item at which they are due.
    commands: VecDeque<Command>,
    readings: Readings,
    /// Fetches newer `readings` that are still being downloaded.
    late: Option<LateReadings>,
    /// For each input, the items that a scheduler has consumed, which the node may not have run
    /// yet.
    horizons: Vec<Arc<AtomicU64>>,
}

/// A setter's result, which the node switches to at an input item.
struct Change {
    item: u64,
    block: Block,
    action: Action,
    /// The names of the changed parameters.
    set: Vec<&'static str>,
}

impl Control {
    /// Makes a block's control, and the node that it controls.
    #[doc(hidden)]
    pub fn new(block: &Block, device: &Device) -> Result<(Self, Node)> {
        let device = block.spec().placed(device)?;
        let control = Self(Arc::new(Shared {
            asked: device.clone(),
            device: Mutex::new(device),
            host: Device::open("native")?,
            block: Mutex::new(block.clone()),
            pending: Mutex::default(),
            framers: Mutex::default(),
            cache: Mutex::default(),
            sibling_status: Arc::default(),
            warns: true.into(),
            live: false.into(),
            taken: 0.into(),
        }));
        let node = control.node(block)?;
        control.record_readings(&node);
        Ok((control, node))
    }

    fn node(&self, block: &Block) -> Result<Node> {
        let mut node = Node::new(block.shape.clone(), self.action(block)?, &self.home());
        node.measurements = block.spec().measurements;
        node.sibling_status = self.0.sibling_status.clone();
        node.sibling_status.on_host.store(false, Ordering::Relaxed);
        node.place_among(1, false).map(|()| node)
    }

    /// How the block runs among its siblings.
    #[doc(hidden)]
    pub fn sibling_status(&self) -> Arc<SiblingStatus> {
        self.0.sibling_status.clone()
    }

    /// Makes the action for `block`. Builds the fused FFT kernels that the previous action needed,
    /// so that the stream doesn't have to.
    fn action(&self, block: &Block) -> Result<Action> {
        let action = self.build(block, &mut self.0.cache.lock())?;
        *self.0.framers.lock() = action.framers().iter().map(Arc::downgrade).collect();
        Ok(action)
    }

    /// The same without a trace in the control, for an action that is made only to build its kernels.
    fn build(&self, block: &Block, cache: &mut ActionCache) -> Result<Action> {
        let merges = self.0.sibling_status.enough_to_merge.load(Ordering::Relaxed);
        let action = action_of(&*block.recipe, &self.home().for_siblings(merges), cache)?;
        let earlier = self.0.framers.lock().clone();
        for (new, old) in action.framers().iter().zip(earlier.iter().filter_map(Weak::upgrade)) {
            new.prepare(old.formulas())?;
        }
        Ok(action)
    }

    /// Logs the block's parameter warning, if it has one. Logs at most once, since a parameter
    /// sweep would otherwise flood the log.
    #[doc(hidden)]
    pub fn warn(&self) {
        if let Some(warning) = self.block().warning()
            && self.0.warns.swap(false, Ordering::Relaxed)
        {
            log::warn!("{warning}");
        }
    }

    /// Turns the logged warning off, for a front end that shows it itself.
    #[doc(hidden)]
    pub fn disable_warnings(&self) {
        self.0.warns.store(false, Ordering::Relaxed);
    }

    /// Sets whether a scheduler is running the block.
    #[doc(hidden)]
    pub fn set_live(&self, live: bool) {
        self.0.live.store(live, Ordering::Relaxed);
    }

    /// The kind of the block.
    pub fn kind(&self) -> &'static str {
        self.0.block.lock().kind()
    }

    /// The block with its latest parameters.
    #[doc(hidden)]
    pub fn block(&self) -> Block {
        self.0.block.lock().clone()
    }

    /// The device that the block was given, which may not be where it runs.
    #[doc(hidden)]
    pub fn requested_device(&self) -> &Device {
        &self.0.asked
    }

    fn home(&self) -> Device {
        self.0.device.lock().clone()
    }

    /// The device on which the block runs.
    #[doc(hidden)]
    pub fn device(&self) -> Device {
        if self.0.sibling_status.on_host.load(Ordering::Relaxed) {
            self.0.host.clone()
        } else {
            self.home()
        }
    }

    /// Like [`restart`](Self::restart), but on another device.
    #[doc(hidden)]
    pub fn move_to(&self, device: &Device, node: &mut Node) -> Result<bool> {
        let swap = |device: Device| {
            (*self.0.cache.lock(), *self.0.framers.lock()) = Default::default();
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

    /// The latest value of a parameter. A value that the block changes by itself, such as an
    /// oscillator's phase, is as it was after the last batch.
    pub fn get(&self, name: &str) -> Result<Value> {
        let find = |all: &Readings| all.iter().find(|(known, _)| *known == name).map(|one| one.1);
        let reading = {
            let pending = self.0.pending.lock();
            (find(&pending.readings), pending.late.clone())
        };
        match reading {
            (Some(value), Some(late)) => Ok(find(&late()?).unwrap_or(value).into()),
            (Some(value), None) => Ok(value.into()),
            (None, _) => self.0.block.lock().read(name),
        }
    }

    /// Changes a parameter from the next sample that the block takes. After an error, the block
    /// goes on as it was. A name such as `frequencies[3]` changes one number of a list.
    pub fn set(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.set_all(vec![(name, value.into())])
    }

    /// Changes several parameters at the same sample.
    pub fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        // The block is rebuilt in the order of the stream, so this waits for any earlier timed setter.
        if self.0.pending.lock().has_overdue_setter() {
            return self.set_later(None, values);
        }
        self.set_from(None, values)
    }

    /// Changes parameters from an input item on. The default is the first item that the scheduler
    /// has not consumed.
    #[doc(hidden)]
    pub fn set_from(&self, item: Option<u64>, values: Vec<(&str, Value)>) -> Result<()> {
        let mut block = self.0.block.lock();
        let values = block.settings_for(values)?;
        let mut set: Vec<_> = values.iter().map(|(name, _)| *name).collect();
        let changed = block.retuned(values)?;
        let action = match self.building(|| self.action(&changed)) {
            Err(error) if error.is_refused_build() => self.action(&changed)?,
            outcome => outcome?,
        };
        let _superseded = {
            let mut pending = self.0.pending.lock();
            pending.readings.retain(|(name, _)| !set.contains(name));
            let item = item.unwrap_or_else(|| pending.horizon());
            let kept = pending.changes.partition_point(|change| change.item < item);
            let superseded = pending.changes.split_off(kept);
            set.extend(superseded.iter().flat_map(|change| &change.set));
            set.sort_unstable();
            set.dedup();
            pending.changes.push_back(Change { item, block: changed.clone(), action, set });
            superseded
        };
        *block = changed;
        drop(block);
        self.warn();
        Ok(())
    }

    /// Calls `build`. While the block is live, a kernel build that would stall its stream is
    /// refused.
    fn building<T>(&self, build: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.0.live.load(Ordering::Relaxed) {
            self.home().without_blocking_builds(build)
        } else {
            build()
        }
    }

    /// Restarts the item counts at 0, after [`Node::recount`]. `horizons` count the items that the
    /// scheduler has consumed on each input.
    #[doc(hidden)]
    pub fn recount(&self, horizons: Vec<Arc<AtomicU64>>) {
        let mut pending = self.0.pending.lock();
        pending.changes.iter_mut().for_each(|change| change.item = 0);
        let taken = self.0.taken.swap(0, Ordering::Relaxed);
        pending.commands.iter_mut().for_each(|command| command.recount(taken));
        pending.commands.make_contiguous().sort_by_key(Command::due);
        pending.horizons = horizons;
    }

    /// Replaces the node with a new one for the block that `edit` returns. Only the state of
    /// oscillators and loops carries over. Returns whether any setter's change was pending.
    #[doc(hidden)]
    pub fn restart(
        &self,
        node: &mut Node,
        edit: impl FnOnce(&Block) -> Result<Block>,
    ) -> Result<bool> {
        let mut block = self.0.block.lock();
        let edited = edit(&block)?;
        let mut old = std::mem::replace(node, self.node(&edited)?);
        node.progress.messages = old.progress.messages.take();
        let changes = {
            let mut pending = self.0.pending.lock();
            let Pending { changes, commands, .. } = std::mem::take(&mut *pending);
            pending.commands = commands;
            changes
        };
        let set: Vec<_> = changes.iter().flat_map(|change| &change.set).copied().collect();
        node.take_over(&mut old, &set);
        self.record_readings(node);
        *block = edited;
        Ok(!changes.is_empty())
    }

    /// Hands the node the changes that are due, and returns the block as the last change left it.
    fn apply_changes(&self, node: &mut Node) -> Option<Block> {
        let (taken, mut latest) = (node.taken(), None);
        let due = || self.0.pending.lock().changes.pop_front_if(|change| change.item <= taken);
        while let Some(Change { block, action, set, .. }) = due() {
            node.adopt(block.shape.clone(), action, &set);
            latest = Some(block);
        }
        latest
    }

    /// Whether a setter's change has not reached the node yet.
    #[doc(hidden)]
    pub fn has_changes(&self) -> bool {
        !self.0.pending.lock().changes.is_empty()
    }

    /// The item at which the next change or command is due.
    fn next_due(&self) -> Option<u64> {
        let pending = self.0.pending.lock();
        let change = pending.changes.front().map(|change| change.item);
        change.into_iter().chain(pending.commands.front().map(Command::due)).min()
    }

    /// Copies the node's readings for `get`, except those that a pending setter will replace.
    fn record_readings(&self, node: &Node) {
        let mut readings = node.readings();
        if !readings.is_empty() {
            let mut pending = self.0.pending.lock();
            readings
                .retain(|(name, _)| !pending.changes.iter().any(|next| next.set.contains(name)));
            pending.readings = readings;
            pending.late = node.action.processor().and_then(|each| each.late_readings());
        }
    }
}

/// Makes a running block's next action. `cache` is not used if the block falls back to the CPU.
pub(crate) fn action_of(
    recipe: &dyn Recipe,
    device: &Device,
    cache: &mut ActionCache,
) -> Result<Action> {
    Action::here_or_on_host(device, |there| match there.shares_memory_with(device) {
        true => recipe.next_action(there, cache),
        false => recipe.action(there),
    })
}

impl Pending {
    /// The first input item that the scheduler has not consumed, where an untimed change takes
    /// effect.
    fn horizon(&self) -> u64 {
        self.horizons.iter().map(|items| items.load(Ordering::Acquire)).min().unwrap_or(0)
    }
}

impl std::fmt::Debug for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Control").field(&*self.0.block.lock()).finish()
    }
}
