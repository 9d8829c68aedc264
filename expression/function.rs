//! One output of an expression with no state, for both engines.

use std::fmt::Write;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::graph::{Node, Value};
use crate::program::Program;
use crate::tiles::{self, Layout, Row, Tiles};
use crate::{Kind, Lowered, Operation, Type};

/// The OpenCL functions that an [`Operation`] may call.
pub const HELPERS: &str = include_str!("helpers.cl");

/// An output as a function of samples and constants.
pub struct Function {
    program: Program,
    inputs: Vec<Type>,
    output: Type,
    tiles: Tiles,
    /// The name of the OpenCL function, which follows from its code.
    pub name: String,
    /// The OpenCL function of one sample of each input, and a `uint` for each constant.
    pub source: String,
}

/// A function with its constants.
pub struct Call {
    /// What is called.
    pub function: Arc<Function>,
    /// The bits of each constant.
    pub words: Vec<u32>,
    rows: Vec<Row>,
}

/// The bits of a float32 or of an int32.
pub(crate) fn word(value: f64, kind: Kind) -> u32 {
    if kind == Kind::Real { (value as f32).to_bits() } else { (value as i32).cast_unsigned() }
}

fn opencl(of: Type) -> &'static str {
    match of {
        Type::U8 => "uchar",
        Type::S8 => "char",
        Type::S16 => "short",
        Type::S32 => "int",
        Type::Complex => "float2",
        _ => "float",
    }
}

impl Function {
    /// The function for one of the outputs.
    pub fn new(lowered: &Lowered, output: usize) -> Arc<Self> {
        let (output, inputs) = (lowered.outputs[output], lowered.inputs.clone());
        let program = Program::of(&lowered.graph, &Vec::from_iter(output.parts()));
        let (tiles, name, source) = (Tiles::new(&program), String::new(), String::new());
        let function = Self { program, inputs, output: output.of, tiles, name, source };
        let samples =
            function.inputs.iter().zip(0..).map(|(of, n)| format!("{} x{n}", opencl(*of)));
        let constants = (0..function.program.constants.len()).map(|n| format!("uint k{n}"));
        let parameters = Vec::from_iter(samples.chain(constants)).join(", ");
        let body = function.body(|port, _| format!("x{port}"), |n| format!("k{n}"));
        let code = format!("({parameters}) {{\n{body}}}\n");
        let name = format!("user_{}", hex::encode(&Sha256::digest(&code)[..16]));
        let source = format!("INLINE {} {name}{code}", opencl(output.of));
        Arc::new(Self { name, source, ..function })
    }

    /// OpenCL statements that return the output. `sample` gets an input's port and the place in
    /// its window. `constant` gets an index, and gives the code for a `uint`.
    pub fn body(
        &self,
        sample: impl Fn(usize, usize) -> String,
        constant: impl Fn(usize) -> String,
    ) -> String {
        let (mut body, variable) = (String::new(), |id: &usize| format!("v{id}"));
        for (id, Node { value, kind, .. }) in self.program.nodes.iter().enumerate() {
            let name = kind.opencl();
            let code = match *value {
                Value::Input { port, offset, part } => {
                    let of = self.inputs[port];
                    let part = if of == Type::Complex { [".x", ".y"][part] } else { "" };
                    sample(port, offset) + part
                }
                Value::Parameter(index) | Value::State(index) => {
                    format!("as_{name}({})", constant(index))
                }
                Value::Literal(bits) => {
                    format!("as_{name}({:#x}u)", word(f64::from_bits(bits), *kind))
                }
                Value::Apply(operation, ids) => operation.opencl(ids.each_ref().map(variable)),
            };
            let _ = writeln!(body, "    const {name} v{id} = {code};");
        }
        let parts = Vec::from_iter(self.program.results.iter().map(variable)).join(", ");
        body + &format!("    return ({})({parts});\n", opencl(self.output))
    }

    /// Roughly the multiply-adds for each output sample.
    pub fn work(&self) -> usize {
        use Operation::*;
        let each = self.program.nodes.iter().map(|node| match node.value {
            Value::Apply(Power | Modulo | Quotient, _) => 40,
            Value::Apply(Exp | Expm1 | Log | Log2 | Log10 | Log1p | Sin | Cos | Atan2, _) => 16,
            Value::Apply(Divide | Sqrt, _) => 4,
            _ => usize::from(!node.is_constant),
        });
        each.sum::<usize>() + 1
    }

    /// The function with the [constants](Lowered::constants) of some parameters.
    pub fn with(self: &Arc<Self>, constants: &[f64]) -> Arc<Call> {
        let values = self.program.constants(constants);
        let words = self.program.nodes.iter().filter_map(|node| match node.value {
            Value::Parameter(index) => Some(word(values[index], node.kind)),
            _ => None,
        });
        let words = Vec::from_iter(words);
        Arc::new(Call { function: self.clone(), rows: tiles::rows(&self.program, &words), words })
    }
}

impl Call {
    /// Fills `output` on the CPU. All slices are aligned for their samples. The memory `ahead` is
    /// prefetched meanwhile.
    pub fn compute(&self, inputs: &[&[u8]], layout: Layout, output: &mut [u8], ahead: [&[u8]; 2]) {
        let Function { tiles, inputs: types, output: of, .. } = &*self.function;
        tiles.run(&self.rows, (inputs, types), layout, (output, *of), ahead);
    }
}
