//! Computes a program on the CPU, one operation at a time over a tile of samples.
//!
//! Each operation is a loop that the compiler has vectorised for every instruction set. That is
//! faster than code from Cranelift, whose vectors have only 128 bits.

use std::slice::Chunks;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use clradio_device::native::exponentials as exp;
use clradio_device::native::threads;
use clradio_device::native::trigonometry::{atan2, phasor};
use clradio_device::vectorized;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::function::word;
use crate::graph::Value;
use crate::operation::{quotient, shift_left, shift_right};
use crate::program::Program;
use crate::{Operation, Type};

const ROW: usize = 64;
/// The rows in a tile. A dozen tiles fit the L1 cache.
const ROWS: usize = 8;

/// Floats, integers or flags. A constant is one row, which serves for every row of a tile.
#[derive(Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Row([u32; ROW]);

/// Where the window of each output sample lies in the inputs.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The index of the first output sample to compute. The window of sample 0 starts the inputs.
    pub first: usize,
    /// The samples in an item, each of which is a channel of its own.
    pub vlen: usize,
    /// The input items from one window to the next.
    pub decimation: usize,
}

impl Layout {
    /// Each output sample depends on the same sample of each input.
    pub const SAMPLES: Self = Self { first: 0, vlen: 1, decimation: 1 };
}

#[derive(Clone, Copy)]
enum Place {
    Tile(usize),
    Constant(usize),
}

enum Instruction {
    Load { port: usize, offset: usize, part: usize },
    Apply(Operation, [Place; 3]),
}

pub(crate) struct Tiles {
    /// Each with the tile that it writes, which is none of its operands.
    instructions: Vec<(Instruction, usize)>,
    results: Vec<Place>,
    tiles: usize,
}

/// A row for each of the program's literals and constants, in their order.
pub(crate) fn rows(program: &Program, constants: &[u32]) -> Vec<Row> {
    let words = program.nodes.iter().filter_map(|node| match node.value {
        Value::Literal(bits) => Some(word(f64::from_bits(bits), node.kind)),
        Value::Parameter(index) => Some(constants[index]),
        _ => None,
    });
    words.map(|word| Row([word; ROW])).collect()
}

impl Tiles {
    pub fn new(Program { nodes, results, .. }: &Program) -> Self {
        let mut last_use = vec![0; nodes.len()];
        for (id, node) in nodes.iter().enumerate() {
            if let Value::Apply(_, operands) = node.value {
                operands.into_iter().for_each(|operand| last_use[operand] = id);
            }
        }
        results.iter().for_each(|id| last_use[*id] = usize::MAX);
        let (mut instructions, mut places, mut free) = (Vec::new(), Vec::new(), Vec::new());
        let (mut tiles, mut constants) = (0, 0);
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        for (id, node) in nodes.iter().enumerate() {
            let (instruction, operands) = match &node.value {
                &Value::Input { port, offset, part } => {
                    (Instruction::Load { port, offset, part }, &[][..])
                }
                Value::Apply(operation, ids) => {
                    (Instruction::Apply(*operation, ids.map(|id| places[id])), &ids[..])
                }
                _ => {
                    places.push(Place::Constant(next(&mut constants)));
                    continue;
                }
            };
            let tile = free.pop().unwrap_or_else(|| next(&mut tiles));
            for operand in operands.iter().filter(|operand| last_use[**operand] == id) {
                match places[*operand] {
                    Place::Tile(used) if !free.contains(&used) => free.push(used),
                    _ => {}
                }
            }
            places.push(Place::Tile(tile));
            instructions.push((instruction, tile));
        }
        Self { instructions, results: results.iter().map(|id| places[*id]).collect(), tiles }
    }

    pub fn run(
        &self,
        constants: &[Row],
        inputs: Inputs<'_>,
        layout: Layout,
        (y, of): (&mut [u8], Type),
        ahead: [&[u8]; 2],
    ) {
        // A few lines before each instruction arrive in time, and don't stall the core.
        let turns = y.len().div_ceil(ROWS * ROW * of.bytes()) * self.instructions.len();
        let mut ahead =
            ahead.map(|it| it.chunks(it.len().div_ceil(turns.max(1)).next_multiple_of(64).max(64)));
        threads::with_scratch((self.tiles * ROWS + 1) * ROW / 2, |scratch| {
            let (_, scratch, _) = bytemuck::pod_align_to_mut::<_, Row>(scratch);
            for (y, first) in
                y.chunks_mut(ROWS * ROW * of.bytes()).zip((layout.first..).step_by(ROWS * ROW))
            {
                let layout = Layout { first, ..layout };
                vectorized!(simd => one_tile(simd, self, constants, scratch, (inputs, &mut ahead), layout, (y, of)));
            }
        });
    }
}

type Inputs<'a> = (&'a [&'a [u8]], &'a [Type]);

/// The rows of an operand, and a mask for their index, which is 0 for a constant.
type Operand<'a> = (&'a [Row], usize);

#[simd]
fn one_tile<S: Simd>(
    _: S,
    tiles: &Tiles,
    constants: &[Row],
    scratch: &mut [Row],
    ((x, types), ahead): (Inputs<'_>, &mut [Chunks<'_, u8>; 2]),
    layout: Layout,
    (y, of): (&mut [u8], Type),
) {
    let count = y.len() / of.bytes();
    for (instruction, tile) in &tiles.instructions {
        ahead.iter_mut().filter_map(Iterator::next).for_each(threads::prefetch);
        let (below, rest) = scratch.split_at_mut(tile * ROWS);
        let (own, above) = rest.split_at_mut(ROWS);
        match *instruction {
            Instruction::Load { port, offset, part } => {
                let (x, y, at) = (x[port], &mut cast_slice_mut(own)[..count], (layout, offset));
                match (types[port], part) {
                    (Type::Complex, 0) => load(x, at, y, |[re, _]: [u32; 2]| re),
                    (Type::Complex, _) => load(x, at, y, |[_, im]: [u32; 2]| im),
                    (Type::U8, _) => load(x, at, y, |x: u8| x.into()),
                    (Type::S8, _) => load(x, at, y, |x: i8| x as u32),
                    (Type::S16, _) => load(x, at, y, |x: i16| x as u32),
                    _ => load(x, at, y, |x: u32| x),
                }
            }
            Instruction::Apply(operation, [a, b, c]) => {
                let operand = |place| match place {
                    Place::Constant(row) => (&constants[row..], 0),
                    Place::Tile(other) if other < *tile => (&below[other * ROWS..], usize::MAX),
                    Place::Tile(other) => (&above[(other - tile - 1) * ROWS..], usize::MAX),
                };
                apply(
                    operation,
                    [operand(a), operand(b), operand(c)],
                    &mut own[..count.div_ceil(ROW)],
                );
            }
        }
    }
    let result = |place: Option<&Place>| match place {
        Some(Place::Tile(tile)) => (&scratch[tile * ROWS..], usize::MAX),
        Some(Place::Constant(row)) => (&constants[*row..], 0),
        None => (constants, 0),
    };
    let parts = [result(tiles.results.first()), result(tiles.results.last())];
    match of {
        Type::Complex => store(parts, y, |re, im| [re, im]),
        Type::U8 | Type::S8 => store(parts, y, |x, _| x as u8),
        Type::S16 => store(parts, y, |x, _| x as u16),
        _ => store(parts, y, |x, _| x),
    }
}

#[inline(always)]
fn load<X: Pod>(x: &[u8], at: (Layout, usize), y: &mut [u32], part: impl Fn(X) -> u32) {
    let (Layout { first, vlen, decimation }, offset) = at;
    let x = &cast_slice::<_, X>(x)[offset * vlen..];
    if decimation == 1 {
        return y.iter_mut().zip(&x[first..]).for_each(|(y, x)| *y = part(*x));
    }
    let (mut item, mut channel) = (first / vlen * decimation * vlen, first % vlen);
    for y in y {
        *y = part(x[item + channel]);
        channel += 1;
        if channel == vlen {
            (item, channel) = (item.saturating_add(decimation * vlen), 0);
        }
    }
}

#[inline(always)]
fn store<Y: Pod>([re, im]: [Operand<'_>; 2], y: &mut [u8], sample: impl Fn(u32, u32) -> Y) {
    for (row, y) in cast_slice_mut::<_, Y>(y).chunks_mut(ROW).enumerate() {
        let parts = re.0[row & re.1].0.iter().zip(&im.0[row & im.1].0);
        y.iter_mut().zip(parts).for_each(|(y, (re, im))| *y = sample(*re, *im));
    }
}

/// Its arguments tell the compiler that `y` overlaps no operand.
#[inline(always)]
fn one_row<A: Pod, B: Pod, Y: Pod>(
    a: &Row,
    b: &Row,
    c: &Row,
    y: &mut Row,
    f: impl Fn(A, B, B) -> Y,
) {
    for n in 0..ROW {
        y.0[n] = cast(f(cast(a.0[n]), cast(b.0[n]), cast(c.0[n])));
    }
}

#[inline(always)]
fn apply(operation: Operation, [a, b, c]: [Operand<'_>; 3], y: &mut [Row]) {
    macro_rules! each {
        ($($($name:ident)|+ ($first:ty, $other:ty): |$a:pat_param, $b:pat_param, $c:pat_param| $value:expr;)*) => {
            match operation {
                $($(Operation::$name)|+ => for (row, y) in y.iter_mut().enumerate() {
                    let (a, b, c) = (&a.0[row & a.1], &b.0[row & b.1], &c.0[row & c.1]);
                    one_row(a, b, c, y, #[inline(always)] |$a: $first, $b: $other, $c: $other| $value);
                },)*
            }
        };
    }
    each! {
        Add(f32, f32): |a, b, _| a + b;
        Subtract(f32, f32): |a, b, _| a - b;
        Multiply(f32, f32): |a, b, _| a * b;
        Divide(f32, f32): |a, b, _| a / b;
        Modulo(f32, f32): |a, b, _| modulo(a, b);
        Power(f32, f32): |a, b, _| exp::pow(a, b);
        Negate(f32, f32): |a, _, _| -a;
        Abs(f32, f32): |a, _, _| a.abs();
        CopySign(f32, f32): |a, b, _| a.copysign(b);
        Minimum(f32, f32): |a, b, _| if (b < a) | b.is_nan() { b } else { a };
        Maximum(f32, f32): |a, b, _| if (a < b) | b.is_nan() { b } else { a };
        Floor(f32, f32): |a, _, _| a.floor();
        Round(f32, f32): |a, _, _| a.round_ties_even();
        Sqrt(f32, f32): |a, _, _| a.sqrt();
        Exp(f32, f32): |a, _, _| exp::exp(a);
        Expm1(f32, f32): |a, _, _| exp::expm1(a);
        Log(f32, f32): |a, _, _| exp::ln(a);
        Log2(f32, f32): |a, _, _| exp::log2(a);
        Log10(f32, f32): |a, _, _| exp::log10(a);
        Log1p(f32, f32): |a, _, _| exp::log1p(a);
        Sin(f32, f32): |a, _, _| phasor(a).im;
        Cos(f32, f32): |a, _, _| phasor(a).re;
        Atan2(f32, f32): |a, b, _| atan2(a, b);
        ToReal(i32, i32): |a, _, _| a as f32;
        Select(i32, i32): |flag, a, b| if flag != 0 { a } else { b };
        Below(f32, f32): |a, b, _| i32::from(a < b);
        AtMost(f32, f32): |a, b, _| i32::from(a <= b);
        Equal(f32, f32): |a, b, _| i32::from(a == b);
        WholeBelow(i32, i32): |a, b, _| i32::from(a < b);
        WholeEqual(i32, i32): |a, b, _| i32::from(a == b);
        IsFinite(f32, f32): |a, _, _| i32::from(a.is_finite());
        Not(i32, i32): |a, _, _| a ^ 1;
        ToWhole(f32, f32): |a, _, _| a as i32;
        WholeAdd(i32, i32): |a, b, _| a.wrapping_add(b);
        WholeSubtract(i32, i32): |a, b, _| a.wrapping_sub(b);
        WholeMultiply(i32, i32): |a, b, _| a.wrapping_mul(b);
        Quotient(i32, i32): |a, b, _| quotient(a, b);
        And | Both(i32, i32): |a, b, _| a & b;
        Or | Either(i32, i32): |a, b, _| a | b;
        Xor(i32, i32): |a, b, _| a ^ b;
        ShiftLeft(i32, i32): |a, b, _| shift_left(a, b);
        ShiftRight(i32, i32): |a, b, _| shift_right(a, b);
    }
}

/// In float64 the product is exact for quotients up to 2^29. Two passes reach 2^58.
#[inline(always)]
fn modulo(a: f32, b: f32) -> f32 {
    let (a, b, large) = (f64::from(a), f64::from(b), f64::from(b) * f64::from(1 << 29));
    let rest = a - (a / large).trunc() * large;
    (rest - (rest / b).floor() * b).copysign(b) as f32
}
