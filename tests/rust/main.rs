//! Tests through the public interface. `CLRADIO_TEST_DEVICE` names the OpenCL device, by default `cpu`.

mod common;
mod conformance;
mod constructors;
mod contexts;
mod drivers;
mod field_cases;
mod forms;
#[cfg(feature = "futuresdr")]
mod futuresdr;
mod graphs;
mod limits;
mod memory;
mod messages;
mod method;
mod own_blocks;
mod reference;
mod runner;
mod setters;
mod siblings;
mod sums;
mod threads;
mod tuners;
mod valves;
