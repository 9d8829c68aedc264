//! Writes the small forward transforms as straight-line OpenCL.

use super::root;

/// The function `dft<radix>(float2 *v)`, which transforms `radix` values in place.
pub(super) fn source(radix: usize) -> String {
    let mut code = Code::default();
    let inputs: Vec<_> = (0..radix).map(|i| code.value(format!("v[{i}]"))).collect();
    let outputs = code.transform(&inputs);
    let stores: String =
        outputs.iter().enumerate().map(|(i, name)| format!("    v[{i}] = {name};\n")).collect();
    format!("INLINE void dft{radix}(float2 *v) {{\n{}{stores}}}\n", code.lines.concat())
}

#[derive(Default)]
struct Code {
    lines: Vec<String>,
}

impl Code {
    /// Names an expression.
    fn value(&mut self, expression: String) -> String {
        let name = format!("t{}", self.lines.len());
        self.lines.push(format!("    const float2 {name} = {expression};\n"));
        name
    }

    fn transform(&mut self, x: &[String]) -> Vec<String> {
        match (x, (2..x.len()).find(|factor| x.len().is_multiple_of(*factor))) {
            ([_], _) => x.to_vec(),
            ([a, b], _) => vec![self.value(format!("{a} + {b}")), self.value(format!("{a} - {b}"))],
            (_, Some(factor)) => self.composite(x, factor),
            (_, None) => self.odd_prime(x),
        }
    }

    /// Cooley-Tukey: transform `factor` interleaved parts, then combine them.
    fn composite(&mut self, x: &[String], factor: usize) -> Vec<String> {
        let (size, rest) = (x.len(), x.len() / factor);
        let part = |first: usize| x[first..].iter().step_by(factor).cloned().collect::<Vec<_>>();
        let parts: Vec<_> = (0..factor).map(|first| self.transform(&part(first))).collect();
        let mut outputs = vec![String::new(); size];
        for k in 0..rest {
            let turned: Vec<_> = parts
                .iter()
                .enumerate()
                .map(|(r, part)| self.turn(&part[k], r * k, size))
                .collect();
            for (r, output) in self.transform(&turned).into_iter().enumerate() {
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
        for k in 1..=half {
            let weighted = |terms: &[String], weight: &dyn Fn(usize) -> f64| {
                let products = terms
                    .iter()
                    .zip(1..)
                    .map(|(term, i)| format!("{} * {term}", literal(weight(i * k))));
                products.collect::<Vec<_>>().join(" + ")
            };
            let even = self.value(format!("{} + {}", x[0], weighted(&sums, &|m| root(m, size).re)));
            let odd = self.value(weighted(&differences, &|m| root(m, size).im));
            outputs[k] = self.value(format!("{even} + (float2)(-{odd}.y, {odd}.x)"));
            outputs[size - k] = self.value(format!("{even} - (float2)(-{odd}.y, {odd}.x)"));
        }
        outputs
    }

    /// `x` times exp(−j2π · k/size).
    fn turn(&mut self, x: &str, k: usize, size: usize) -> String {
        let w = root(k, size);
        match k {
            0 => x.into(),
            _ if 4 * k == size => self.value(format!("(float2)({x}.y, -{x}.x)")),
            _ => self.value(format!(
                "complex_product({x}, (float2)({}, {}))",
                literal(w.re),
                literal(w.im)
            )),
        }
    }
}

fn literal(value: f64) -> String {
    format!("{:e}f", value as f32)
}
