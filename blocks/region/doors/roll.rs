//! All blocks that are alive, since a flowgraph tells only their names.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Member;

static MEMBERS: Mutex<Vec<Weak<Member>>> = Mutex::new(Vec::new());

pub(super) fn enrol(member: &Arc<Member>) {
    let mut members = MEMBERS.lock();
    if members.len() == members.capacity() {
        members.retain(|member| member.strong_count() > 0);
    }
    members.push(Arc::downgrade(member));
}

fn all() -> Vec<Arc<Member>> {
    MEMBERS.lock().iter().filter_map(Weak::upgrade).collect()
}

/// Our blocks among some edges, which are lines such as `a:0->b:1`.
pub fn members_in(edges: &str) -> Vec<Arc<Member>> {
    let edges = format!("\n{edges}");
    let is_named =
        |name: &str| ["\n", "->"].iter().any(|before| edges.contains(&format!("{before}{name}:")));
    all().into_iter().filter(|member| is_named(&member.name())).collect()
}

/// Keeps every region from calling its driver again, for a process that is about to exit.
pub fn halt_all() {
    let runs = all().into_iter().filter_map(|member| member.state.lock().run.clone());
    runs.for_each(|(run, _)| run.halt(true));
}
