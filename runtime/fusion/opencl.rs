//! Evaluates a deferred piece in one kernel: a generated kernel, or the last kernel of its FFT.
//!
//! Constants are arguments, so a setter never causes a build.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use clradio_device::{Arg, Device, Kernel, Knob, Source, Target};

use super::Folds;
use super::deferred::{Deferred, Term};
use crate::Result;

/// A deferred piece's formula, for a kernel to include.
pub struct FusedFormula<'a> {
    deferred: &'a Deferred,
    /// The formula's OpenCL code, which also identifies its kernel in a cache.
    pub key: String,
    /// The arguments for `FORMULA_PARAMETERS`.
    pub args: Vec<Arg<'a>>,
    /// Set if the kernel is to sum the formula's values over frames.
    pub folds: Option<Folds>,
}

pub(super) fn evaluate(
    device: &Device,
    kernels: &mut HashMap<String, Kernel>,
    deferred: &Deferred,
    target: &Target<'_>,
) -> Result<()> {
    let inlay = FusedFormula::new(deferred, None);
    if let Some((_, framer, input)) = deferred.frames() {
        return framer.launch(input, &inlay, target);
    }
    let (group, run) = (device.tuning[Knob::FormulaGroup], device.tuning[Knob::FormulaRun]);
    let kernel = match kernels.entry(inlay.key.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let source = inlay.source().define("RUN", run).code(include_str!("elementwise.cl"));
            new.insert(device.fit_within(group, |limits| device.kernel(&source, limits.group))?)
        }
    };
    let args = [&[Arg::Output(target), Arg::Count(deferred.elements)], &inlay.args[..]].concat();
    kernel.launch_teams(deferred.elements.div_ceil(run), 1, run * inlay.steps(), &args)
}

impl<'a> FusedFormula<'a> {
    pub(super) fn new(deferred: &'a Deferred, folds: Option<Folds>) -> Self {
        let (mut parameters, mut body, mut args) = (String::new(), String::new(), Vec::new());
        for (n, (term, kind)) in deferred.terms.iter().enumerate() {
            let name = kind.opencl();
            let value = match term {
                Term::Frames(..) => "(transformed)".into(),
                Term::Load(chunk) => {
                    parameters += &format!(", INPUT(x{n})");
                    args.push(Arg::Input(chunk));
                    format!("READ({name}, x{n})[element]")
                }
                Term::Scalar(value) => {
                    parameters += &format!(", float2 k{n}");
                    args.push(Arg::Pair([value.re, value.im]));
                    format!("k{n}{}", if kind.is_complex() { "" } else { ".x" })
                }
                Term::Table(table, start) => {
                    parameters += &format!(", INPUT(x{n}), uint start{n}, uint period{n}");
                    let period = table.bytes() / kind.bytes();
                    args.extend([Arg::Input(table), Arg::Count(*start), Arg::Count(period)]);
                    format!("READ({name}, x{n})[(start{n} + (element)) % period{n}]")
                }
                Term::Apply { op, arity, back } => {
                    let operands: Vec<_> =
                        back[..*arity].iter().map(|back| format!("v{}", n - back)).collect();
                    format!("{}({})", op.name, operands.join(", "))
                }
                Term::Call(call, back) => {
                    let constants =
                        Vec::from_iter((0..call.words.len()).map(|k| format!("k{n}_{k}")));
                    parameters.extend(constants.iter().map(|name| format!(", uint {name}")));
                    args.extend(call.words.iter().map(|word| Arg::Count(*word as usize)));
                    let operands =
                        back.iter().map(|back| format!("v{}", n - back)).chain(constants);
                    format!("{}({})", call.function.name, Vec::from_iter(operands).join(", "))
                }
            };
            body += &format!("    const {name} v{n} = {value}; \\\n");
        }
        let (output, last) = (deferred.output.opencl(), deferred.terms.len() - 1);
        let mut sums = String::new();
        if let Some(Folds { frames, segment, begun, length, maximum }) = folds {
            parameters += ", uint all_frames, uint segment, uint begun, uint fold";
            args.extend([frames, segment, begun, length].map(Arg::Count));
            sums = format!("#define SUMS fold\n#define MAXIMUM {}\n", u8::from(maximum));
        }
        let key = format!(
            "{sums}typedef {output} Result;\n#define FORMULA_PARAMETERS {parameters}\n\
             #define EVALUATE(result, element, transformed) {{ \\\n{body}    result = v{last}; }}\n"
        );
        Self { deferred, key, args, folds }
    }

    /// The estimated work for each element. It allows for each term being a load or a logarithm.
    pub fn steps(&self) -> usize {
        8 * self.deferred.work()
    }

    /// Defines the type `Result`, a kernel's further `FORMULA_PARAMETERS`, and the statement
    /// `EVALUATE(result, element, transformed)`, whose last argument is the transform's value.
    pub fn source(&self) -> Source {
        let mut files = Vec::new();
        for (term, _) in &self.deferred.terms {
            let needed = match term {
                Term::Apply { op, .. } => vec![op.source],
                Term::Call(call, _) => vec![clradio_expression::HELPERS, &call.function.source],
                _ => continue,
            };
            files.extend(Vec::from_iter(needed.into_iter().filter(|file| !files.contains(file))));
        }
        // Without contraction, a block rounds the same way whatever it is fused with.
        let start = Source::default().code("#pragma OPENCL FP_CONTRACT OFF\n");
        files
            .into_iter()
            .fold(start, Source::code)
            .code("#pragma OPENCL FP_CONTRACT ON\n")
            .code(&self.key)
    }
}
