//! Writes the small forward transforms as straight-line OpenCL.
//!
//! The turns before a pass are merged into its butterflies, of which those on two values then take
//! six multiply-adds, turn and all.

use std::collections::HashMap;

use num_complex::Complex64;
use num_integer::Integer;

use super::root;

/// A pass is given a root and this power of it. Their products lose less than high powers of one.
pub(super) const LEAP: usize = 4;

/// The function `dft<radix>(float2 *v)`, which transforms `radix` values in place, and
/// `turned_dft<radix>(float2 *v, float4 w)`, which first multiplies each by its power of `w.xy`.
pub(super) fn source(radix: usize) -> String {
    let function = |(name, parameters, power)| {
        let mut code = Code::default();
        let inputs: Vec<_> = (0..radix).map(|i| code.value(format!("v[{i}]"))).collect();
        let outputs = code.transform(&inputs, Turn { power, steps: 0, circle: 4 * radix });
        let stores = outputs.iter().enumerate().map(|(i, name)| format!("    v[{i}] = {name};\n"));
        let body: String = code.lines.into_iter().chain(stores).collect();
        format!("INLINE void {name}{radix}(float2 *v{parameters}) {{\n{body}}}\n")
    };
    [("dft", "", 0), ("turned_dft", ", float4 w", 1)].map(function).concat()
}

/// A power of the pass's root, times exp(−j2π · steps/circle).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Turn {
    power: usize,
    steps: usize,
    /// A multiple of 4.
    circle: usize,
}

impl Turn {
    fn to_the(self, n: usize) -> Self {
        Self { power: self.power * n, steps: self.steps * n, ..self }
    }

    fn and(self, k: usize, size: usize) -> Self {
        Self { steps: self.steps + k * self.circle / size, ..self }
    }
}

#[derive(Default)]
struct Code {
    lines: Vec<String>,
    turns: HashMap<Turn, String>,
}

impl Code {
    /// Names a complex expression.
    fn value(&mut self, expression: String) -> String {
        self.named("float2", expression)
    }

    fn named(&mut self, kind: &str, expression: String) -> String {
        let name = format!("t{}", self.lines.len());
        self.lines.push(format!("    const {kind} {name} = {expression};\n"));
        name
    }

    /// Of the values, each times its power of `turn`.
    fn transform(&mut self, x: &[String], turn: Turn) -> Vec<String> {
        match (x, (2..x.len()).find(|factor| x.len().is_multiple_of(*factor))) {
            ([_], _) => x.to_vec(),
            ([a, b], _) => self.pair(a, b, turn),
            (_, Some(factor)) => self.composite(x, factor, turn),
            (_, None) => {
                let turned = x.iter().enumerate().map(|(n, x)| self.turned(x, turn.to_the(n)));
                let turned: Vec<_> = turned.collect();
                self.odd_prime(&turned)
            }
        }
    }

    fn pair(&mut self, a: &str, b: &str, turn: Turn) -> Vec<String> {
        match self.by_quarters(b, turn) {
            (b, None) => vec![self.value(format!("{a} + {b}")), self.value(format!("{a} - {b}"))],
            (b, Some(w)) => {
                let sum = self.value(format!("complex_multiply_add({w}, {b}, {a})"));
                vec![sum.clone(), self.value(format!("2.0f * {a} - {sum}"))]
            }
        }
    }

    /// Cooley-Tukey: transform `factor` interleaved parts, then combine them.
    fn composite(&mut self, x: &[String], factor: usize, turn: Turn) -> Vec<String> {
        let (size, rest) = (x.len(), x.len() / factor);
        let part = |first: usize| x[first..].iter().step_by(factor).cloned().collect::<Vec<_>>();
        let parts: Vec<_> =
            (0..factor).map(|first| self.transform(&part(first), turn.to_the(factor))).collect();
        let mut outputs = vec![String::new(); size];
        for k in 0..rest {
            let bins: Vec<_> = parts.iter().map(|part| part[k].clone()).collect();
            for (r, output) in self.transform(&bins, turn.and(k, size)).into_iter().enumerate() {
                outputs[k + r * rest] = output;
            }
        }
        outputs
    }

    /// Bins k and n − k share their products, since their roots are conjugates.
    fn odd_prime(&mut self, x: &[String]) -> Vec<String> {
        let (size, half) = (x.len(), x.len() / 2);
        let mut pairs = |sign| {
            (1..=half)
                .map(|i| self.value(format!("{} {sign} {}", x[i], x[size - i])))
                .collect::<Vec<_>>()
        };
        let (sums, differences) = (pairs('+'), pairs('-'));
        let mut outputs = vec![self.value(format!("{} + {}", x[0], sums.join(" + "))); size];
        // Each loop over the bins is the last use of a quarter of the terms, which frees their
        // registers. Intel's compiler keeps this order, and would otherwise spill.
        let [re, im] =
            [("x", "y", ['-', '+']), ("y", "x", ['+', '-'])].map(|(own, other, signs)| {
                let weighted = |k: usize, terms: &[String], part, weight: fn(Complex64) -> f64| {
                    let product = |(term, i): (_, usize)| {
                        format!("{} * {term}.{part}", literal(weight(root(i * k, size))))
                    };
                    Vec::from_iter(terms.iter().zip(1..).map(product)).join(" + ")
                };
                let even = |k| format!("{}.{own} + {}", x[0], weighted(k, &sums, own, |w| w.re));
                let evens = Vec::from_iter((1..=half).map(|k| self.named("float", even(k))));
                let mut parts = vec![String::new(); size];
                for (even, k) in evens.iter().zip(1..) {
                    let odd = self.named("float", weighted(k, &differences, other, |w| w.im));
                    [parts[k], parts[size - k]] =
                        signs.map(|sign| self.named("float", format!("{even} {sign} {odd}")));
                }
                parts
            });
        for k in 1..size {
            outputs[k] = self.value(format!("(float2)({}, {})", re[k], im[k]));
        }
        outputs
    }

    fn turned(&mut self, x: &str, turn: Turn) -> String {
        match self.by_quarters(x, turn) {
            (x, None) => x,
            (x, Some(w)) => self.value(format!("complex_product({x}, {w})")),
        }
    }

    /// `x` after the turn's whole quarters, which cost nothing, and the factor for any rest.
    fn by_quarters(&mut self, x: &str, turn: Turn) -> (String, Option<String>) {
        let (quarters, steps) = turn.steps.div_rem(&(turn.circle / 4));
        let x =
            (0..quarters % 4).fold(x.into(), |x, _| self.value(format!("(float2)({x}.y, -{x}.x)")));
        (x, (turn.power > 0 || steps > 0).then(|| self.factor(Turn { steps, ..turn })))
    }

    fn factor(&mut self, turn: Turn) -> String {
        if let Some(known) = self.turns.get(&turn) {
            return known.clone();
        }
        let power = |power| Turn { power, steps: 0, ..turn };
        let parts = match (turn.power, turn.steps) {
            (0, steps) => {
                let w = root(steps, turn.circle);
                return format!("(float2)({}, {})", literal(w.re), literal(w.im));
            }
            (1, 0) => return "w.xy".into(),
            (LEAP, 0) => return "w.zw".into(),
            (all, 0) => {
                let first = 1 << (all - 1).ilog2();
                [power(first), power(all - first)]
            }
            (all, _) => [power(all), Turn { power: 0, ..turn }],
        };
        let [a, b] = parts.map(|part| self.factor(part));
        let name = self.value(format!("complex_product({a}, {b})"));
        self.turns.insert(turn, name.clone());
        name
    }
}

fn literal(value: f64) -> String {
    format!("{:e}f", value as f32)
}
