//! The part of a graph that some results need, in the order in which the engines compute it.

use std::collections::HashMap;

use crate::graph::{Graph, Id, Node, Value};

pub(crate) struct Program {
    /// A `Parameter` here counts the `constants`.
    pub nodes: Vec<Node>,
    pub results: Vec<Id>,
    /// The graph's nodes that the host computes from the parameters.
    pub constants: Vec<Id>,
}

/// A constant such as the 1e-300 that guards a division must not become 0 as a float.
fn above_zero(constant: f64) -> f64 {
    let least = f64::from(f32::MIN_POSITIVE);
    if constant != 0.0 && constant.abs() < least { least.copysign(constant) } else { constant }
}

impl Program {
    /// A value comes as late as possible, so that few values are alive at once.
    pub fn of(graph: &Graph, results: &[Id]) -> Self {
        let (mut nodes, mut constants, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        let mut wanted = Vec::from_iter(results.iter().rev().copied());
        while let Some(id) = wanted.pop() {
            if places.contains_key(&id) {
                continue;
            }
            let node = graph.nodes[id];
            let value = match node.value {
                Value::Literal(bits) => Value::Literal(above_zero(f64::from_bits(bits)).to_bits()),
                _ if node.is_constant => {
                    constants.push(id);
                    Value::Parameter(constants.len() - 1)
                }
                Value::Apply(operation, operands) => {
                    if let Some(missing) = operands.iter().find(|id| !places.contains_key(*id)) {
                        wanted.extend([id, *missing]);
                        continue;
                    }
                    Value::Apply(operation, operands.map(|id| places[&id]))
                }
                other => other,
            };
            places.insert(id, nodes.len());
            nodes.push(Node { value, ..node });
        }
        Self { nodes, results: results.iter().map(|id| places[id]).collect(), constants }
    }

    /// The program's constants, from the values of the graph's nodes.
    pub fn constants(&self, values: &[f64]) -> Vec<f64> {
        self.constants.iter().map(|id| above_zero(values[*id])).collect()
    }
}
