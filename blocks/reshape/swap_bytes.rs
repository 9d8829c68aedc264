//! Changes the byte order of words.

use std::sync::Arc;

use clradio_device::native::simd::map;
use clradio_runtime::fusion::{Formula, Op};
use clradio_runtime::spec::{
    Declaration, GrcPorts, Recipe, Spec, Stock, arg, example, params, refuse,
};
use clradio_runtime::stream::{Action, Shape};
use num_complex::Complex64;

use crate::SampleType::{self, Byte, Complex, S16, S32};
use crate::{Device, Item, Result};

const fn op(name: &'static str, output: SampleType, native: fn([&[u8]; 2], &mut [u8])) -> Op {
    Op { name, source: include_str!("swap_bytes.cl"), output, native }
}

static SWAPS: [Op; 3] = [
    op("swap_two_bytes", S16, |x, y| map(x, y, u16::swap_bytes)),
    op("swap_four_bytes", S32, |x, y| map(x, y, u32::swap_bytes)),
    op("swap_eight_bytes", Complex, |x, y| {
        map(x, y, |[a, b]: [u32; 2]| [b.swap_bytes(), a.swap_bytes()])
    }),
];

params! {
    struct Params {
        /// The bytes in an item: 1, 2, 4 or 8.
        vlen: usize = count(1, 8).or(1),
    }
}

pub(crate) fn spec() -> Spec {
    let kind = "${ {8: 'complex', 4: 'int', 2: 'short'}.get(item_size_bytes, 'byte') }";
    let word = || [GrcPorts::scalar().typed(kind)];
    let size = arg::int("item_size_bytes").sets("vlen").or(1);
    Declaration::<Params> {
        name: "swap_bytes",
        doc: "Reverses the bytes of each item, which turns big-endian into little-endian and back.",
        stock: vec![Stock::new("endian_swap", [size]).grc_ports(word(), word())],
        recipe: |params| match params.vlen {
            size if size.is_power_of_two() => Ok(Arc::new(Swap { size })),
            size => Err(refuse!(params.vlen, "must be 1, 2, 4 or 8, not {size}")),
        },
        example: |rng| vec![("vlen", example::pick(rng, &[1, 2, 4, 8]).into())],
    }
    .into()
}

struct Swap {
    size: usize,
}

impl Recipe for Swap {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(Byte, self.size), Item::new(Byte, self.size))
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(match SWAPS.iter().find(|op| op.output.bytes() == self.size) {
            Some(op) => Action::Elementwise(vec![Formula::Input(0, op.output).map(op)]),
            None => Action::Relabel,
        })
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        vec![inputs[0].chunks(self.size).flat_map(|word| word.iter().rev()).copied().collect()]
    }
}
