//! Both forms of CPU code against the float64 definitions. These tests also run on Arm.

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;

use crate::{Expression, Function, Layout, Lowered, Recurrence, Term, Type, parse};

/// Between them they have every operation. `s` is the last output, or else 0.5.
const TEXTS: [&str; 7] = [
    "x * s / 4 - x / (2 + abs(s)) + floor(4 * x) / 8 + rint(3 * x) / 8",
    "sin(9 * x + s / 4) * cos(x - s / 4) + (5 * x) % 0.75 + copysign(sqrt(abs(x)), s + 9)",
    "min(x, s / 2) + max(x, 0.25) + where((x < 0) & ~(x <= -0.5) | (x == 0.5), 1.5, 0)",
    "exp(x) + expm1(x) + log(2 + x) + log2(2 + x) + log10(2 + x) + log1p(abs(x)) + s / 2",
    "(2 + x) ** x + arctan2(x, 0.5) + isfinite(1 / x)",
    "((int32(99 * x) * 7 + 3 >> 1 ^ 5 | 64) & 255 << 1) // 3 % 11 - 1 + s / 2",
    "(int8(999 * x) < 3) * 1.0 + (int32(9 * x) == 2)",
];

fn expression(text: &str, state: Term) -> Expression {
    parse(text, &[("x".into(), Term::Input(0, 0)), ("s".into(), state)]).unwrap()
}

/// Multiples of 1/256, whose products with small integers are exact.
fn samples(channel: usize) -> Vec<f32> {
    (0..700).map(|n| ((n * (37 + 2 * channel)) % 511) as f32 / 256.0 - 1.0).collect()
}

fn assert_right(text: &str, step: &Recurrence, x: &[f32], y: &[f32]) {
    let x = x.iter().map(|x| Complex64::from(f64::from(*x))).collect();
    for (got, exact) in y.iter().zip(&step.exact(&[], vec![0.5], &[x])[0]) {
        assert!((f64::from(*got) - exact.re).abs() < 3e-6, "{text}: {got} for {exact}");
    }
}

#[test]
fn tiles_follow_the_definitions() {
    for text in TEXTS {
        let all = expression(text, Term::Literal(0.5.into(), Type::Real));
        let lowered = Lowered::new(&all, &[Type::Real]).unwrap();
        let call = Function::new(&lowered, 0).with(&lowered.constants(&[]).unwrap());
        let (x, mut y) = (samples(0), samples(0));
        call.compute(&[cast_slice(&x)], Layout::SAMPLES, cast_slice_mut(&mut y), [&[]; 2]);
        assert_right(text, &Recurrence::new(&lowered), &x, &y);
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[test]
fn compiled_steps_follow_the_definitions() {
    for (text, channels) in TEXTS.into_iter().flat_map(|text| [1, 2, 5].map(|it| (text, it))) {
        let mut all = expression(text, Term::State(0));
        all.states.push((Type::Real, all.outputs[0]));
        let step = Recurrence::new(&Lowered::new(&all, &[Type::Real]).unwrap());
        step.compile().unwrap();
        let mut all = Vec::from_iter((0..channels).map(|it| (samples(it), samples(it), [0.5])));
        let streams = all.iter_mut().map(|(x, y, states)| crate::Streams {
            steps: x.len(),
            inputs: vec![cast_slice(x)],
            outputs: vec![cast_slice_mut(y)],
            states,
        });
        assert!(step.run(&[], 1, &mut Vec::from_iter(streams)));
        all.iter().for_each(|(x, y, _)| assert_right(text, &step, x, y));
    }
}
