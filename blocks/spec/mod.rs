//! How a block is declared, and its parameters checked.

mod block;
mod declaration;
pub(crate) mod example;
mod param;
mod stock;

pub use block::{Block, BlockBuilder, suggest};
pub use declaration::{Engines, Spec};
pub(crate) use declaration::{Recipe, Settings};
pub use param::Param;
pub(crate) use param::{MAX_PORTS, Params};
pub use stock::{Argument, Form, Method, Sockets, Steer, Stock, Supplied};
pub(crate) use stock::{Letter, arg};
