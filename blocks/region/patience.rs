//! How long an output is held back for the tags that it may still get.
//!
//! Those are the tags of the inputs just after it, and at the end of a stream all that wait for a
//! further output. A live stream can't wait to see whether it ends, so each wait has a limit.

use std::time::Duration;

use super::Network;
use crate::stream::Node;

const PAUSE: Duration = Duration::from_millis(5);
/// Long enough for a scheduler's threads to get their turn on a busy machine.
const LONG: Duration = Duration::from_millis(250);

/// While no input comes. It is long if some is `in_sight`, if a tag waits for an output, and behind
/// a gate, where only the next input tells whether a burst has ended.
pub(super) fn for_input(network: &Network, in_sight: bool) -> Duration {
    let mut nodes = network.vertices.iter().filter_map(|vertex| vertex.node.as_ref());
    let waits = |node: &Node| node.shape.is_bounded() || node.progress.has_early_tags();
    if in_sight || nodes.any(waits) { LONG } else { PAUSE }
}

/// For a block's latest output, while input comes that gives no further one.
pub(super) fn for_the_end(node: &Node) -> Duration {
    if node.progress.has_early_tags() { LONG } else { 2 * PAUSE }
}
