//! Decides which operations of a step need more than a float32, on a device that has no float64.
//!
//! A pair of floats makes a step several times as long. So only those operations get one whose
//! rounding errors would build up in a state, or would show after a periodic function.

use crate::Kind;
use crate::Operation::*;
use crate::graph::{Id, Value};
use crate::program::Program;

/// The operands whose accuracy an operation can pass on.
fn carried(value: Value) -> Vec<Id> {
    match value {
        Value::Apply(Select, [_, a, b]) => vec![a, b],
        Value::Apply(
            Add | Subtract | Multiply | Divide | Modulo | Minimum | Maximum,
            [a, b, _],
        ) => vec![a, b],
        Value::Apply(Negate | Abs | CopySign | Floor | Round | Sqrt, [a, ..]) => vec![a],
        _ => Vec::new(),
    }
}

fn is_product(value: Value) -> bool {
    matches!(value, Value::Apply(Multiply | Divide, _))
}

/// What follows for a node from its operands.
#[derive(Clone, Copy)]
struct Origin {
    /// Whether it carries a state or an integer, which are exact.
    has_state: bool,
    /// Whether its value comes from a sample, and so has a float's errors anyway.
    has_sample: bool,
    /// The state of which it is a sum.
    sum_of: Option<usize>,
}

/// What follows for a node from its readers.
#[derive(Clone, Copy, Default)]
struct Use {
    is_needed: bool,
    /// Whether it is a part of a state's factor, which may be very near 1.
    is_factor: bool,
    /// The state whose next value it becomes, with no product between.
    becomes: Option<usize>,
}

fn origins(program: &Program) -> Vec<Origin> {
    let mut all = Vec::<Origin>::new();
    for node in &program.nodes {
        let has_state = carried(node.value).into_iter().any(|id| all[id].has_state);
        let none = Origin { has_state, has_sample: false, sum_of: None };
        all.push(match node.value {
            Value::State(index) => Origin { has_state: true, sum_of: Some(index), ..none },
            Value::Input { .. } => Origin { has_sample: true, ..none },
            Value::Apply(operation, [a, b, c]) => Origin {
                has_state: has_state || operation == ToReal,
                has_sample: all[b].has_sample
                    || all[if operation == Select { c } else { a }].has_sample,
                sum_of: match operation {
                    Add => all[a].sum_of.or(all[b].sum_of),
                    Subtract => all[a].sum_of,
                    _ => None,
                },
            },
            _ => none,
        });
    }
    all
}

fn uses(Program { nodes, results, .. }: &Program, states: usize, origins: &[Origin]) -> Vec<Use> {
    let mut all = vec![Use::default(); nodes.len()];
    for (index, id) in results[results.len() - states..].iter().enumerate() {
        all[*id] = Use { is_needed: true, is_factor: false, becomes: Some(index) };
    }
    for (id, node) in nodes.iter().enumerate().rev() {
        match node.value {
            Value::Apply(Sin | Cos | Floor | Round | ToWhole, [a, ..]) => all[a].is_needed = true,
            Value::Apply(Modulo, _) => all[id].is_needed = true,
            _ => {}
        }
        let (own, is_sum) =
            (all[id], all[id].becomes.is_some() && all[id].becomes == origins[id].sum_of);
        for operand in carried(node.value) {
            // A correction from the samples is small beside the state to which it is added.
            let is_correction =
                is_sum && origins[operand].has_sample && is_product(nodes[operand].value);
            let scales = is_product(node.value) && own.is_needed && origins[id].has_state;
            all[operand].is_needed |= own.is_needed && !is_correction;
            all[operand].is_factor |= if is_product(node.value) { scales } else { own.is_factor };
            if !is_product(node.value) {
                all[operand].becomes = all[operand].becomes.or(own.becomes);
            }
        }
    }
    all
}

/// See [`Applied::is_precise`](crate::Applied::is_precise). The last results are the next `states`.
pub(crate) fn precise(program: &Program, states: usize) -> Vec<bool> {
    let origins = origins(program);
    let (uses, mut all) = (uses(program, states, &origins), Vec::<bool>::new());
    for ((node, origin), usage) in program.nodes.iter().zip(&origins).zip(uses) {
        // A pair of floats has the sign of its first, so a comparison with 0 needs no second.
        let is_exact = |id: Id| {
            let other = program.nodes[id];
            all[id] || (other.is_constant && other.value != Value::Literal(0))
        };
        let keeps_digits = |a: Id, b: Id| all[a] && (all[b] || !origins[b].has_sample);
        all.push(match node.value {
            Value::Apply(Below | AtMost | Equal, [a, b, _]) => is_exact(a) && is_exact(b),
            _ if node.kind != Kind::Real => false,
            Value::State(_) => true,
            _ if origin.has_state && usage.is_needed => true,
            Value::Apply(Add | Subtract, [a, b, _]) if keeps_digits(a, b) || keeps_digits(b, a) => {
                true
            }
            Value::Apply(Add | Subtract | Negate | Select | Minimum | Maximum | Exp, _) => {
                usage.is_factor
            }
            _ => false,
        });
    }
    all
}
