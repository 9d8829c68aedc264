//! Which of a runner's blocks run together, and in what order.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use clradio_device::FEWEST_TO_MERGE;
use clradio_device::native::threads;

use super::schedule::Run;
use super::{Vertex, Wire};
use crate::Result;
use crate::feedback::LANES;
use crate::stream::{Action, Node, Outputs, Sharing};

/// Fewer blocks on one stream gain nothing by sharing their work.
const FEWEST_TO_SHARE: usize = 3;
/// A typical block's cost on the native engine, in rough multiply-adds for each input byte.
const WORK_FOR_A_BYTE: usize = 2;
/// A feedback loop's cost on the native engine, in rough multiply-adds for each input byte.
const LOOP_WORK: usize = 12;

/// Siblings: blocks of one kind, with the same ports, at one distance from the inputs.
pub(super) struct Stage {
    /// The siblings' vertices, in ascending order.
    pub members: Vec<usize>,
    /// For siblings that read one stream and can share computation.
    pub sharing: Option<Sharing>,
    /// For each of those, the outputs of the valves between it and that stream, the nearest first.
    valves: Vec<Vec<Wire>>,
}

impl Stage {
    pub fn of(vertex: usize) -> Self {
        Self::unshared(vec![vertex])
    }

    fn unshared(members: Vec<usize>) -> Self {
        Self { members, sharing: None, valves: Vec::new() }
    }

    /// Groups all blocks into stages. Each stage comes after the stages that feed it.
    pub fn all(vertices: &[Vertex]) -> Vec<Self> {
        let mut depths: Vec<usize> = Vec::new();
        for vertex in vertices {
            depths.push(vertex.inputs.iter().map(|(from, _)| depths[*from] + 1).max().unwrap_or(0));
        }
        let node = |vertex: usize| vertices[vertex].node.as_ref();
        let shared_work = |vertex: usize| {
            let (node, (wire, valves)) = (node(vertex)?, origin(vertices, vertex)?);
            let work = node.action.processor()?.shared_work(node.device(), !valves.is_empty())?;
            Some((work, wire, valves))
        };
        let blocks = (0..vertices.len()).filter(|vertex| node(*vertex).is_some());
        let (mut stages, mut rest, mut in_breadth) = (Vec::new(), Vec::new(), false);
        let on_one_stream = grouped(blocks, |vertex| {
            let (node, (_, wire, valves)) = (node(vertex)?, shared_work(vertex)?);
            Some((
                wire,
                depths[vertex],
                valves.len(),
                node.shape.inputs[0],
                node.device().identity(),
            ))
        });
        let families = on_one_stream.flat_map(|members| {
            let all = Vec::from_iter(members.iter().filter_map(|it| node(*it)?.action.processor()));
            let labels = shared_work(members[0]).map_or(Vec::new(), |it| it.0.families(&all));
            let labels: HashMap<_, _> = members.iter().copied().zip(labels).collect();
            Vec::from_iter(grouped(members.into_iter(), |vertex| labels.get(&vertex)))
        });
        for members in families {
            let all = members.iter().filter_map(|vertex| shared_work(*vertex));
            let (mut works, valves): (Vec<_>, Vec<_>) = all.map(|it| (it.0, it.2)).unzip();
            match works.pop().filter(|_| members.len() >= FEWEST_TO_SHARE) {
                Some(work) => {
                    let staggered = !valves[0].is_empty();
                    in_breadth |= staggered;
                    let sharing = Some(Sharing::new(work, staggered));
                    stages.push(Self { members, sharing, valves })
                }
                None => rest.extend(members),
            }
        }
        rest.sort_unstable();
        let alike = grouped(rest.into_iter(), |vertex| {
            let node = node(vertex)?;
            let ports = [&node.shape.inputs, &node.shape.outputs];
            Some((depths[vertex], node.home().identity(), node.action.kind(), ports))
        });
        for members in alike {
            if members.len() < FEWEST_TO_MERGE {
                stages.extend(members.into_iter().map(Self::of));
            } else {
                stages.push(Self::unshared(members));
                in_breadth = true;
            }
        }
        for Self { members, .. } in &stages {
            for node in members.iter().filter_map(|vertex| node(*vertex)) {
                node.sibling_status
                    .enough_to_merge
                    .store(members.len() >= FEWEST_TO_MERGE, Ordering::Relaxed);
            }
        }
        // Merged siblings need breadth-first order. Without any, the blocks keep the order in which
        // they were added, so that a chain runs to its end while its samples are in the cache.
        stages.sort_by_key(|stage| {
            (depths[stage.members[0]] * usize::from(in_breadth), stage.members[0])
        });
        stages
    }

    /// Runs the first `runs.len()` members. If a member fails, `latest` is set to its vertex.
    pub fn run(
        &mut self,
        vertices: &mut [Vertex],
        runs: &[Run],
        latest: &mut usize,
    ) -> Result<Vec<Outputs>> {
        let items: Vec<_> = runs.iter().map(|run| run.items).collect();
        let mut outputs: Vec<Option<Outputs>> = vec![None; runs.len()];
        let node = |vertex: &usize| vertices[*vertex].node.as_ref();
        let place = |(vertex, valves): (_, &Vec<Wire>)| {
            node(vertex)?
                .place_behind(valves.iter().filter_map(|(valve, port)| Some((node(valve)?, *port))))
        };
        let places: Vec<_> = self.members.iter().zip(&self.valves).map(place).collect();
        let (mut rest, mut next) = (vertices.iter_mut(), 0);
        let node = |vertex: &usize| {
            rest.nth(vertex - std::mem::replace(&mut next, vertex + 1))?.node.as_mut()
        };
        let mut nodes: Vec<_> = self.members.iter().filter_map(node).collect();
        if let Some(sharing) = &mut self.sharing {
            sharing.run(&mut nodes, (&items, &places), &mut outputs)?;
        }
        let all = nodes.into_iter().zip(runs).zip(&mut outputs);
        let left = all.filter(|((_, run), made)| run.items > 0 && made.is_none());
        let mut jobs: Vec<_> =
            left.map(|((node, run), made)| Job { node, run, made, outcome: Ok(()) }).collect();
        let outcome = Job::run_all(&mut jobs);
        *latest =
            jobs.iter().find(|job| job.outcome.is_err()).map_or(*latest, |job| job.run.vertex);
        outcome?;
        Ok(outputs.into_iter().map(Option::unwrap_or_default).collect())
    }
}

struct Job<'a> {
    node: &'a mut Node,
    run: &'a Run,
    made: &'a mut Option<Outputs>,
    outcome: Result<()>,
}

impl Job<'_> {
    fn run(&mut self) -> Result<()> {
        self.outcome = self.node.run(self.run.items).map(|made| *self.made = Some(made));
        self.outcome.clone()
    }

    /// Runs feedback loops of one kind together.
    fn run_loops(jobs: &mut [Self]) -> Result<()> {
        let all = jobs.iter_mut().map(|job| (&mut *job.node, job.run.items));
        let outputs = Node::run_loops(all.collect())
            .inspect_err(|error| jobs[0].outcome = Err(error.clone()))?;
        jobs.iter_mut().zip(outputs).for_each(|(job, outputs)| *job.made = Some(outputs));
        Ok(())
    }

    /// The native engine's rough multiply-adds for the job.
    fn cost(&self) -> usize {
        let Self { node, run, .. } = self;
        let bytes: usize = node.shape.inputs.iter().map(|item| item.bytes()).sum();
        let each = match node.looping() {
            _ if node.fuses().0 || node.passes_input_on() => 0,
            Some(_) => LOOP_WORK * bytes,
            None => (WORK_FOR_A_BYTE * bytes).max(node.shape.work as usize),
        };
        each.saturating_mul(run.items)
    }

    /// Runs the jobs in merged kernel launches on OpenCL, or on several threads on the native
    /// engine.
    fn run_all(jobs: &mut [Self]) -> Result<()> {
        let Some(Job { node, .. }) = jobs.first() else { return Ok(()) };
        let (device, are_loops) = (node.device().clone(), node.looping().is_some());
        if device.is_native() {
            let cost = jobs.iter().map(Self::cost).fold(0, usize::saturating_add) / jobs.len();
            // Two loops take as long one after the other as four do in lanes.
            let each = jobs.len().div_ceil(threads::worthwhile(jobs.len(), cost));
            let unit = if are_loops && each > 1 { each.clamp(LANES / 2, LANES) } else { 1 };
            threads::split(jobs, unit, cost, |_, jobs| match are_loops && jobs.len() > 1 {
                true => _ = Self::run_loops(jobs),
                false => _ = jobs.iter_mut().try_for_each(Job::run),
            });
            return jobs.iter().try_for_each(|job| job.outcome.clone());
        }
        if are_loops {
            return Self::run_loops(jobs);
        }
        let merged = device.together(jobs.len(), |index| jobs[index].run())?;
        for (job, merged) in jobs.iter().zip(merged) {
            job.node.sibling_status.merged.fetch_or(merged, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// The stream that a block reads, and the valves through which it does so, the nearest first.
fn origin(vertices: &[Vertex], vertex: usize) -> Option<(Wire, Vec<Wire>)> {
    let (mut wire, mut valves) = (*vertices[vertex].inputs.first()?, Vec::new());
    loop {
        let Vertex { node, inputs, .. } = &vertices[wire.0];
        let earlier = match (node.as_ref().map(|node| &node.action), &inputs[..]) {
            (Some(Action::Shift), _) => inputs[wire.1],
            (Some(Action::Select(_)), [input]) => *input,
            _ => return Some((wire, valves)),
        };
        valves.push(std::mem::replace(&mut wire, earlier));
    }
}

/// Groups the vertices by key. A vertex with no key gets a group of its own.
fn grouped<K: std::hash::Hash + Eq>(
    vertices: impl Iterator<Item = usize>,
    key: impl Fn(usize) -> Option<K>,
) -> impl Iterator<Item = Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    vertices.for_each(|vertex| groups.entry(key(vertex).ok_or(vertex)).or_default().push(vertex));
    groups.into_values()
}
