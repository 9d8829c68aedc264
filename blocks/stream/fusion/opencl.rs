//! Evaluates a deferred piece in one generated kernel, with a work item for each element.
//!
//! Constants are arguments, so a setter never causes a build.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::deferred::{Deferred, Term};
use crate::Result;
use crate::device::{Arg, Device, Kernel, Limits, Source, Target};

pub(super) fn evaluate(
    device: &Device,
    limits: Limits,
    kernels: &mut HashMap<String, Kernel>,
    deferred: &Deferred,
    target: &Target<'_>,
) -> Result<()> {
    let kernel = match kernels.entry(kernel_text(deferred)) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let kernel = device.kernel(&definitions(deferred).code(new.key()), limits.group)?;
            new.insert(kernel)
        }
    };
    let mut args = vec![Arg::Output(target), Arg::Count(deferred.elements)];
    for (term, kind) in &deferred.terms {
        match term {
            Term::Load(chunk) => args.push(Arg::Input(chunk)),
            Term::Scalar(value) => args.push(Arg::Pair([value.re, value.im])),
            Term::Table(table, start) => {
                args.extend([
                    Arg::Input(table),
                    Arg::Count(*start),
                    Arg::Count(table.bytes() / kind.bytes()),
                ]);
            }
            Term::Apply { .. } => {}
        }
    }
    kernel.launch(deferred.elements, &args)
}

/// The files that define the piece's operations.
fn definitions(deferred: &Deferred) -> Source {
    let mut files = Vec::new();
    for (term, _) in &deferred.terms {
        if let Term::Apply { op, .. } = term
            && !files.contains(&op.source)
        {
            files.push(op.source);
        }
    }
    // Without contraction, a block rounds the same way whatever it is fused with.
    files.into_iter().fold(Source::default().code("#pragma OPENCL FP_CONTRACT OFF\n"), Source::code)
}

fn kernel_text(deferred: &Deferred) -> String {
    let (mut parameters, mut body) = (String::new(), String::new());
    for (n, (term, kind)) in deferred.terms.iter().enumerate() {
        let name = kind.opencl();
        let (parameter, value) = match term {
            Term::Load(_) => (format!(", INPUT(x{n})"), format!("READ({name}, x{n})[i]")),
            Term::Scalar(_) => (
                format!(", float2 k{n}"),
                format!("k{n}{}", if kind.is_complex() { "" } else { ".x" }),
            ),
            Term::Table(..) => (
                format!(", INPUT(x{n}), uint start{n}, uint period{n}"),
                format!("READ({name}, x{n})[(start{n} + i) % period{n}]"),
            ),
            Term::Apply { op, arity, back } => {
                let operands: Vec<_> =
                    back[..*arity].iter().map(|back| format!("v{}", n - back)).collect();
                (String::new(), format!("{}({})", op.name, operands.join(", ")))
            }
        };
        parameters += &parameter;
        body += &format!("    const {name} v{n} = {value};\n");
    }
    let (output, last) = (deferred.output.opencl(), deferred.terms.len() - 1);
    format!(
        "KERNEL run(OUTPUT(y), uint count{parameters}) {{\n    const uint i = get_global_id(0);\n    \
         if (i >= count) return;\n{body}    WRITE({output}, y)[i] = v{last};\n}}\n"
    )
}
