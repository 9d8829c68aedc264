//! Regions under another program's scheduler, such as GNU Radio's.
//!
//! The scheduler has a thread for each block and a ring on each edge. The connected [`Member`]s on
//! one device form a region, which one worker runs as one network. The rings inside it stay empty.
//! Those at its edge are its doors: entries, which other blocks write, and exits, which others
//! read. The scheduler's threads only tend the doors, and otherwise sleep.
//!
//! A front end that can't reach its rings runs each block as a [`Lone`] one.

mod alignment;
mod assembly;
mod cargo;
mod ending;
mod entry;
mod exit;
mod failure;
mod forming;
mod handover;
mod launch;
mod lone;
mod member;
mod pacer;
mod pilot;
mod placing;
mod report;
mod rings;
mod roll;
mod step;
mod tending;
#[cfg(test)]
mod tests;
mod worker;

pub use alignment::Alignment;
pub use lone::{Lone, Turn};
pub use member::{Member, Ports};
pub use pilot::TagSetter;
pub use report::report;
pub use rings::{Listen, Neighbour, Policy, Ring, Rings, Wiring};
pub use roll::{halt_all, members};
