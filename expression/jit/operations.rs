//! Writes each operation for two lanes of float64. An integer is a float64 too, and a flag a mask.

use std::f64::consts::{FRAC_1_PI, PI};

use clradio_device::native::trigonometry::ROUNDER;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F64, F64X2, I64, I64X2};
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;

use crate::Operation::{self, *};

pub(super) struct Writer<'a> {
    pub code: FunctionBuilder<'a>,
    convention: CallConv,
}

/// The generated code calls this for the rarer operations.
extern "C" fn exact(operation: usize, a: f64, b: f64) -> f64 {
    Operation::ALL[operation].exact([a, b, a])
}

impl<'a> Writer<'a> {
    pub fn new(code: FunctionBuilder<'a>, convention: CallConv) -> Self {
        Self { code, convention }
    }

    pub fn constant(&mut self, value: f64) -> Value {
        let bytes = bytemuck::bytes_of(&[value; 2]).to_vec();
        let constant = self.code.func.dfg.constants.insert(bytes.into());
        self.code.ins().vconst(F64X2, constant)
    }

    fn bits(&mut self, value: Value) -> Value {
        self.code.ins().bitcast(I64X2, MemFlagsData::new(), value)
    }

    fn floats(&mut self, bits: Value) -> Value {
        self.code.ins().bitcast(F64X2, MemFlagsData::new(), bits)
    }

    fn compare(&mut self, how: FloatCC, a: Value, b: Value) -> Value {
        let mask = self.code.ins().fcmp(how, a, b);
        self.floats(mask)
    }

    /// The mask for a number that is 0 or 1.
    pub fn flag(&mut self, number: Value) -> Value {
        let zero = self.constant(0.0);
        self.compare(FloatCC::NotEqual, number, zero)
    }

    /// `operation` on a value and a number.
    fn with(&mut self, operation: Operation, a: Value, number: f64) -> Value {
        let b = self.constant(number);
        self.apply(operation, [a, b, a], true)
    }

    /// `is_number` tells that `b` can't be a NaN.
    pub fn apply(&mut self, operation: Operation, [a, b, c]: [Value; 3], is_number: bool) -> Value {
        match operation {
            Add => self.code.ins().fadd(a, b),
            Subtract => self.code.ins().fsub(a, b),
            Multiply => self.code.ins().fmul(a, b),
            Divide => self.code.ins().fdiv(a, b),
            Negate => self.code.ins().fneg(a),
            Abs => self.code.ins().fabs(a),
            Sqrt => self.code.ins().sqrt(a),
            Floor => self.code.ins().floor(a),
            Round => self.code.ins().nearest(a),
            ToReal => a,
            CopySign => {
                let sign = self.constant(-0.0);
                self.code.ins().bitselect(sign, b, a)
            }
            Minimum | Maximum => {
                let (low, high) = if operation == Minimum { (b, a) } else { (a, b) };
                let is_second = self.compare(FloatCC::LessThan, low, high);
                let picked = self.code.ins().bitselect(is_second, b, a);
                // A mask of ones is a NaN.
                let nan = self.compare(FloatCC::NotEqual, b, b);
                if is_number { picked } else { self.code.ins().bor(picked, nan) }
            }
            Select => self.code.ins().bitselect(a, b, c),
            Below | WholeBelow => self.compare(FloatCC::LessThan, a, b),
            AtMost => self.compare(FloatCC::LessThanOrEqual, a, b),
            Equal | WholeEqual => self.compare(FloatCC::Equal, a, b),
            IsFinite => {
                let size = self.code.ins().fabs(a);
                self.with(AtMost, size, f32::MAX.into())
            }
            Not => self.code.ins().bnot(a),
            Both => self.code.ins().band(a, b),
            Either => self.code.ins().bor(a, b),
            Sin | Cos => self.sinusoid(operation == Sin, a),
            Modulo => self.modulo(a, b),
            _ => self.call(operation, a, b),
        }
    }

    fn call(&mut self, operation: Operation, a: Value, b: Value) -> Value {
        let mut signature = Signature::new(self.convention);
        (signature.params, signature.returns) =
            ([I64, F64, F64].map(AbiParam::new).into(), vec![AbiParam::new(F64)]);
        let signature = self.code.import_signature(signature);
        let address = (exact as *const ()).expose_provenance();
        let [callee, index] =
            [address, operation as usize].map(|it| self.code.ins().iconst(I64, it as i64));
        let call = |w: &mut Self, lane: u8| {
            let [a, b] = [a, b].map(|value| w.code.ins().extractlane(value, lane));
            let call = w.code.ins().call_indirect(signature, callee, &[index, a, b]);
            w.code.inst_results(call)[0]
        };
        let first = call(self, 0);
        let twice = self.code.ins().splat(F64X2, first);
        // A lone channel has the same bits in both lanes, and needs only one call.
        let [a_differs, b_differs] = [a, b].map(|value| {
            let bits = self.bits(value);
            let [first, second] = [0, 1].map(|lane| self.code.ins().extractlane(bits, lane));
            self.code.ins().bxor(first, second)
        });
        let differ = self.code.ins().bor(a_differs, b_differs);
        self.when(differ, twice, |w| {
            let second = call(w, 1);
            w.code.ins().insertlane(twice, second, 1)
        })
    }

    /// What `then` gives if `condition` is not 0, and else `otherwise`. It is a real branch.
    fn when(
        &mut self,
        condition: Value,
        otherwise: Value,
        then: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let [taken, after] = [(); 2].map(|()| self.code.create_block());
        self.code.set_cold_block(taken);
        let result = self.code.append_block_param(after, F64X2);
        self.code.ins().brif(condition, taken, &[], after, &[otherwise.into()]);
        self.code.switch_to_block(taken);
        let value = then(self);
        self.code.ins().jump(after, &[value.into()]);
        self.code.switch_to_block(after);
        result
    }

    /// `usual` where the flag is set, as it nearly always is. With a branch, nothing waits for the flag.
    pub fn usually(
        &mut self,
        flag: Value,
        usual: Value,
        other: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let is_unusual = self.code.ins().bnot(flag);
        let is_unusual = self.bits(is_unusual);
        let any = self.code.ins().vany_true(is_unusual);
        self.when(any, usual, |w| {
            let other = other(w);
            w.code.ins().bitselect(flag, usual, other)
        })
    }

    /// A phase is seldom outside its range, so the next step seldom waits for a division.
    fn modulo(&mut self, a: Value, b: Value) -> Value {
        let zero = self.constant(0.0);
        let (is_above, is_below) = (
            self.compare(FloatCC::LessThanOrEqual, zero, a),
            self.compare(FloatCC::LessThan, a, b),
        );
        let is_inside = self.code.ins().band(is_above, is_below);
        self.usually(is_inside, a, |w| w.call(Modulo, a, b))
    }

    /// Within 1e-9. The sine and the cosine of one angle share their first operations.
    fn sinusoid(&mut self, is_sine: bool, angle: Value) -> Value {
        let half_turns = self.with(Multiply, angle, FRAC_1_PI);
        let rounded = self.with(Add, half_turns, ROUNDER);
        let whole = self.with(Subtract, rounded, ROUNDER);
        let whole = self.with(Multiply, whole, PI);
        let rest = self.code.ins().fsub(angle, whole);
        // Taylor's series, summed in pairs so that few operations wait for each other.
        let coefficient = |n: i32| {
            let factorial: f64 = (1..=2 * n + i32::from(is_sine)).map(f64::from).product();
            (-1.0_f64).powi(n) / factorial
        };
        let mut sums = Vec::from_iter((0..8).map(|n| self.constant(coefficient(n))));
        let mut power = rest;
        while sums.len() > 1 {
            power = self.code.ins().fmul(power, power);
            let each = sums.chunks(2).map(|pair| {
                let higher = self.code.ins().fmul(pair[1], power);
                self.code.ins().fadd(pair[0], higher)
            });
            sums = each.collect();
        }
        let value = if is_sine { self.code.ins().fmul(sums[0], rest) } else { sums[0] };
        let bits = self.bits(rounded);
        let sign = self.code.ins().ishl_imm_u(bits, 63);
        let sign = self.floats(sign);
        self.code.ins().bxor(value, sign)
    }
}
