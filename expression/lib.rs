//! Compiles the expression of a user's block for both engines. This crate knows no stream.
//!
//! 1. A Python function's trace, or a [parsed](parse) text, is an [`Expression`]: calls of NumPy's
//!    functions, with no types yet.
//! 2. Given its inputs' types, it is [lowered](Lowered) to [`Operation`]s on real numbers, integers
//!    and flags. What depends only on parameters is computed on the host, so a setter compiles nothing.
//! 3. An output with no state becomes a [`Function`], which is OpenCL code or runs over tiles. A
//!    step with state becomes a [`Recurrence`], which is compiled to machine code.
//!
//! The interface serves clradio's own crates and can change in any release.

mod calls;
mod definitions;
mod expression;
mod function;
mod graph;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod jit;
mod lower;
mod number;
mod operation;
mod parse;
mod precision;
mod program;
mod recurrence;
#[cfg(test)]
mod tests;
mod tiles;

pub use expression::{Expression, Term, Type};
pub use function::{Call, Function, HELPERS};
pub use lower::Lowered;
pub use operation::{Kind, Operation};
pub use parse::parse;
pub use recurrence::{Applied, Recurrence, Streams};
pub use tiles::Layout;

/// The error is a sentence for the user.
type Result<T> = std::result::Result<T, String>;
