//! Blocks that users write: a `formula`, and a traced Python function.

pub(crate) mod formula;
mod samples;
mod step;
mod traced;
mod window;

use clradio_expression::{Expression, Lowered, Type};
pub use traced::{Parameter, Traced};

use crate::SampleType;

/// The most inputs, and the most outputs, of a user's block.
const MOST_PORTS: usize = 8;
const TYPE: &str = "The type of the input samples: real, complex, byte, s8, s16 or s32, or with commas \
                    one for each input. Without it, the first of complex, real and s32 that fits.";
const TYPES: [(Type, SampleType); 6] = [
    (Type::Real, SampleType::Real),
    (Type::Complex, SampleType::Complex),
    (Type::U8, SampleType::Byte),
    (Type::S8, SampleType::S8),
    (Type::S16, SampleType::S16),
    (Type::S32, SampleType::S32),
];

fn sample_type(of: Type) -> SampleType {
    TYPES.iter().find(|it| it.0 == of).map_or(SampleType::Real, |it| it.1)
}

/// Lowers an expression for the types that the parameter `type` lists. An input in `fixed` has that
/// type instead.
fn lowered(
    expression: &Expression,
    listed: &str,
    fixed: &[Option<Type>],
) -> Result<Lowered, String> {
    if fixed.len().max(expression.outputs.len()) > MOST_PORTS {
        return Err(format!("a block has at most {MOST_PORTS} inputs, and as many outputs"));
    }
    let with = |names: &[&str]| {
        let of = |(port, fixed): (usize, &Option<Type>)| {
            let name = names[port.min(names.len() - 1)].trim().to_lowercase();
            let found = TYPES.iter().find(|it| it.1.name() == name).map(|it| it.0);
            fixed.or(found).ok_or_else(|| match SampleType::named(&name) {
                Some(_) => format!("it takes no {name} samples: put to_complex before it"),
                None => format!("type must be real, complex, byte, s8, s16 or s32, not {name:?}"),
            })
        };
        Lowered::new(expression, &fixed.iter().enumerate().map(of).collect::<Result<Vec<_>, _>>()?)
    };
    match listed {
        "" => {
            with(&["complex"]).or_else(|_| with(&["real"])).or_else(|it| with(&["s32"]).or(Err(it)))
        }
        _ => with(&Vec::from_iter(listed.split(','))),
    }
}
