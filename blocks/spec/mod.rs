//! How a block is declared, and its parameters checked.

mod block;
mod declaration;
mod effect;
pub(crate) mod example;
pub(crate) mod field;
mod param;
mod stock;

pub use block::{Block, BlockBuilder, suggest};
pub(crate) use declaration::{Declaration, Memo, Recipe, Settings};
pub use declaration::{Engines, Spec};
pub use effect::{Effect, is_gate, most_outputs, shift};
pub(crate) use field::{Fields, params, refuse};
pub use param::Param;
pub(crate) use param::{MAX_PORTS, check_size, refusal};
pub use stock::{Argument, Form, Method, Sockets, Steer, Stock, Supplied};
pub(crate) use stock::{Letter, arg};
