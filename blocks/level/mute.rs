//! Gives zeros in place of a stream.

use bytemuck::Pod;
use clradio_device::native::simd::zip;
use clradio_runtime::fusion::{Formula, Op};
use clradio_runtime::spec::{Declaration, Effect, Method, Spec, Stock, arg, example, params};
use num_complex::{Complex32, Complex64};

use crate::Item;
use crate::SampleType::{self, Complex, Real, S16, S32};
use crate::math::elementwise::Elementwise;

const TYPES: &[&str] = &["complex", "real", "s32", "s16"];

static OPS: [Op; 4] = [
    op::<Complex32>("mute_complex", Complex),
    op::<f32>("mute_real", Real),
    op::<i32>("mute_s32", S32),
    op::<i16>("mute_s16", S16),
];

const fn op<T: Pod>(name: &'static str, output: SampleType) -> Op {
    Op {
        name,
        source: include_str!("mute.cl"),
        output,
        native: |x, y| zip(x, y, |a: T, muted: f32| if muted != 0.0 { T::zeroed() } else { a }),
    }
}

params! {
    struct Params {
        /// Whether the output is zeros.
        mute: bool = flag().or(false).settable(),
        kind: SampleType = type_among(TYPES).or("complex"),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "mute",
        doc: "y = 0 while it is muted, and otherwise y = x.",
        stock: ["cc", "ff", "ii", "ss"].into_iter().zip(TYPES).map(stock).collect(),
        recipe: |&Params { mute, kind, vlen, .. }| {
            let op = OPS.iter().find(|op| op.output == kind).unwrap_or(&OPS[0]);
            let formula = Formula::Input(0, kind).zip(op, Formula::real(mute.into()));
            Elementwise::new(vec![Item::new(kind, vlen)])
                .output(kind, formula, move |x, _| if mute { Complex64::ZERO } else { x[0] })
                .done()
        },
        example: |rng| {
            vec![
                ("mute", rng.bool().into()),
                ("type", example::pick(rng, TYPES).into()),
                example::vlen(rng),
            ]
        },
    }
    .effect(Effect::Keeps)
}

fn stock((letters, kind): (&str, &&str)) -> Stock {
    let mute = || arg::flag("mute").or(false);
    let doc = "Change `mute`, from any thread, from the next sample on.";
    let set = Method::action("set_mute", doc, [mute()], |block, [mute]| {
        block.set_all(vec![("mute", mute.parameter("mute")?)])
    });
    Stock::new(format!("mute_{letters}"), [mute(), arg::vlen().ours()])
        .fix("type", *kind)
        .accessors(&["mute"])
        .methods([set])
        .listens("set_mute", |stock, block, flag| {
            stock.call(block, "set_mute", std::slice::from_ref(flag)).map(drop)
        })
}
