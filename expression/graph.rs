//! The operations of an expression, with each computed once and constants folded.

use std::collections::HashMap;

use crate::Kind;
use crate::Operation::{self, *};

/// A node's index. Its operands have lower ones.
pub(crate) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    /// The real or the imaginary `part` of a sample.
    Input {
        port: usize,
        offset: usize,
        part: usize,
    },
    State(usize),
    /// A real number that a setter may change.
    Parameter(usize),
    /// The bits of a float64.
    Literal(u64),
    /// An operation with fewer than three operands repeats its first.
    Apply(Operation, [Id; 3]),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub value: Value,
    pub kind: Kind,
    /// Whether it depends on no sample and no state.
    pub is_constant: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    known: HashMap<(Value, Kind), Id>,
}

impl Graph {
    pub fn add(&mut self, value: Value, kind: Kind) -> Id {
        let is_constant = match value {
            Value::Input { .. } | Value::State(_) => false,
            Value::Parameter(_) | Value::Literal(_) => true,
            Value::Apply(_, operands) => operands.iter().all(|id| self.nodes[*id].is_constant),
        };
        *self.known.entry((value, kind)).or_insert_with(|| {
            self.nodes.push(Node { value, kind, is_constant });
            self.nodes.len() - 1
        })
    }

    pub fn literal(&mut self, number: f64, kind: Kind) -> Id {
        self.add(Value::Literal(number.to_bits()), kind)
    }

    pub fn real(&mut self, number: f64) -> Id {
        self.literal(number, Kind::Real)
    }

    /// The node's value, if it is a literal.
    pub fn number(&self, id: Id) -> Option<f64> {
        match self.nodes[id].value {
            Value::Literal(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn apply(&mut self, operation: Operation, given: &[Id]) -> Id {
        let mut operands = [0, 1, 2].map(|n| *given.get(n).unwrap_or(&given[0]));
        let kind = if operation == Select { self.nodes[given[1]].kind } else { operation.kind() };
        if let [Some(a), Some(b), Some(c)] = operands.map(|id| self.number(id)) {
            return self.literal(operation.exact([a, b, c]), kind);
        }
        let commutes = matches!(operation, Add | Multiply | Minimum | Maximum);
        let order = |id: Id| (self.number(id).is_some(), self.nodes[id].is_constant, id);
        if commutes && order(operands[1]) < order(operands[0]) {
            operands = [operands[1], operands[0], operands[1]];
        }
        self.shorter(operation, operands)
            .unwrap_or_else(|| self.add(Value::Apply(operation, operands), kind))
    }

    /// The operands of a node that applies `operation`.
    fn operands(&self, id: Id, operation: Operation) -> Option<[Id; 3]> {
        match self.nodes[id].value {
            Value::Apply(known, operands) if known == operation => Some(operands),
            _ => None,
        }
    }

    fn is_sum_of_squares(&self, id: Id) -> bool {
        let is_square = |id| self.operands(id, Multiply).is_some_and(|[a, b, _]| a == b);
        self.operands(id, Add).is_some_and(|[a, b, _]| is_square(a) && is_square(b))
    }

    /// The same value with fewer operations. Complex arithmetic leaves many such cases.
    fn shorter(&mut self, operation: Operation, [a, b, c]: [Id; 3]) -> Option<Id> {
        let negated = |id| self.operands(id, Negate).map(|[inner, ..]| inner);
        let (operation, operands) = match (operation, negated(a), negated(b), self.number(b)) {
            (Select, ..) => return self.number(a).map(|flag| if flag != 0.0 { b } else { c }),
            (Add | Subtract, _, _, Some(0.0)) | (Multiply | Divide, _, _, Some(1.0)) => {
                return Some(a);
            }
            (Negate, Some(inner), ..) => return Some(inner),
            (Multiply, _, _, Some(-1.0)) => (Negate, vec![a]),
            (Add, _, Some(b), _) => (Subtract, vec![a, b]),
            (Add, Some(a), ..) => (Subtract, vec![b, a]),
            (Subtract, _, Some(b), _) => (Add, vec![a, b]),
            (Cos | Abs, Some(a), ..) => (operation, vec![a]),
            (Sin, Some(a), ..) => (Negate, vec![self.apply(Sin, &[a])]),
            (Multiply, Some(a), ..) => (Negate, vec![self.apply(Multiply, &[a, b])]),
            (Multiply, _, Some(b), _) => (Negate, vec![self.apply(Multiply, &[a, b])]),
            (Multiply, ..) if a == b => {
                return self
                    .operands(a, Sqrt)
                    .map(|it| it[0])
                    .filter(|it| self.is_sum_of_squares(*it));
            }
            _ => return None,
        };
        Some(self.apply(operation, &operands))
    }

    /// The value of each constant node, and 0 for the others.
    pub fn constants(&self, parameters: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.nodes.len());
        for Node { value, is_constant, .. } in &self.nodes {
            values.push(match *value {
                Value::Parameter(index) => parameters[index],
                Value::Literal(bits) => f64::from_bits(bits),
                Value::Apply(operation, ids) if *is_constant => {
                    operation.exact(ids.map(|id| values[id]))
                }
                _ => 0.0,
            });
        }
        values
    }
}
