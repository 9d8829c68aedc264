//! Reads an expression in Python's syntax, with its precedences.

use num_complex::Complex64;

use crate::{Expression, Result, Term, Type};

/// The most characters in a text.
const LONGEST: usize = 4096;
/// The most brackets, calls and operators that may be open at once.
const DEEPEST: usize = 64;

const COMPARISON: u8 = 1;
const SIGN: u8 = 8;
/// Each operator with its function and its precedence. One that starts with another comes first.
const OPERATORS: [(&str, &str, u8); 18] = [
    ("**", "power", 9),
    ("*", "multiply", 7),
    ("//", "floor_divide", 7),
    ("/", "divide", 7),
    ("%", "remainder", 7),
    ("+", "add", 6),
    ("-", "subtract", 6),
    ("<<", "left_shift", 5),
    (">>", "right_shift", 5),
    ("&", "bitwise_and", 4),
    ("^", "bitwise_xor", 3),
    ("|", "bitwise_or", 2),
    ("<=", "less_equal", COMPARISON),
    (">=", "greater_equal", COMPARISON),
    ("<", "less", COMPARISON),
    (">", "greater", COMPARISON),
    ("==", "equal", COMPARISON),
    ("!=", "not_equal", COMPARISON),
];

/// Reads expressions with commas between them, one for each output. `names` are the variables. No
/// name depends on its letter case, unless that tells two of them apart.
pub fn parse(text: &str, names: &[(String, Term)]) -> Result<Expression> {
    if text.chars().nth(LONGEST).is_some() {
        return Err(format!("it has more than {LONGEST} characters"));
    }
    let mut parser = Parser { text, rest: text.trim_start(), names, all: Expression::default() };
    let outputs = parser.list(0)?;
    if !parser.rest.is_empty() {
        return Err(parser.fault("an operator, such as * or +, is missing"));
    }
    Ok(Expression { outputs, ..parser.all })
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    names: &'a [(String, Term)],
    all: Expression,
}

impl<'a> Parser<'a> {
    fn place(&self) -> String {
        match self.rest.lines().next() {
            None => "at the end".into(),
            Some(line) => {
                let column = 1 + self.text[..self.text.len() - self.rest.len()].chars().count();
                format!("at character {column}, {:?}", String::from_iter(line.chars().take(16)))
            }
        }
    }

    fn fault(&self, problem: &str) -> String {
        format!("{problem} ({})", self.place())
    }

    fn skip(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        taken
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.starts_with(sign) && !self.skip(sign.len()).is_empty()
    }

    fn push(&mut self, term: Term, place: String) -> usize {
        self.all.terms.push((term, place.into()));
        self.all.terms.len() - 1
    }

    fn list(&mut self, depth: usize) -> Result<Vec<usize>> {
        let mut all = vec![self.operation(0, depth)?];
        while self.take(",") {
            all.push(self.operation(0, depth)?);
        }
        Ok(all)
    }

    /// What follows an opening bracket.
    fn bracketed(&mut self, depth: usize) -> Result<Vec<usize>> {
        let all = self.list(depth + 1)?;
        if self.take(")") { Ok(all) } else { Err(self.fault("an operator or a ) is missing")) }
    }

    /// Reads on while the operators have a precedence above `floor`.
    fn operation(&mut self, floor: u8, depth: usize) -> Result<usize> {
        if depth > DEEPEST {
            return Err(self.fault(&format!("it is nested more than {DEEPEST} deep")));
        }
        let (mut left, mut has_compared) = (self.operand(depth)?, false);
        while let Some(&(sign, function, precedence)) =
            OPERATORS.iter().find(|it| self.rest.starts_with(it.0)).filter(|it| it.2 > floor)
        {
            if precedence == COMPARISON && std::mem::replace(&mut has_compared, true) {
                return Err(self.fault("write two comparisons as in (a < x) & (x < b)"));
            }
            let place = self.place();
            self.skip(sign.len());
            // A power groups from the right.
            let right = self.operation(precedence.min(SIGN), depth + 1)?;
            left = self.push(Term::Call(function.into(), vec![left, right]), place);
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<usize> {
        let place = self.place();
        for (sign, function) in [("-", "negative"), ("+", "positive"), ("~", "invert")] {
            if self.take(sign) {
                let operand = self.operation(SIGN, depth + 1)?;
                return Ok(self.push(Term::Call(function.into(), vec![operand]), place));
            }
        }
        let mut value = match self.rest.chars().next() {
            Some('(') => {
                match self.take("(").then(|| self.bracketed(depth)).transpose()?.as_deref() {
                    Some(&[inner]) => inner,
                    _ => {
                        return Err(format!(
                            "brackets hold one value, and 0.5 has a point ({place})"
                        ));
                    }
                }
            }
            Some('0'..='9' | '.') => self.number().map(|number| self.push(number, place))?,
            Some(first) if first.is_alphabetic() || first == '_' => {
                self.named(depth).map(|term| self.push(term, place))?
            }
            _ => return Err(self.fault("a number, a name or a ( is missing")),
        };
        while self.rest.starts_with('.') {
            let place = self.place();
            self.skip(1);
            let function = self.word().to_lowercase();
            self.take("()");
            value = self.push(Term::Call(function, vec![value]), place);
        }
        Ok(value)
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        self.skip(end.unwrap_or(self.rest.len()))
    }

    fn number(&mut self) -> Result<Term> {
        let (fault, mut previous) = (self.fault("a number is wrong: write as in 2.5e-3 * x"), ' ');
        let is_hex = self.rest.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("0x"));
        let end = self.rest.find(|c: char| {
            let follows_e = "eE".contains(std::mem::replace(&mut previous, c)) && !is_hex;
            !(c.is_alphanumeric() || "._".contains(c) || (follows_e && "+-".contains(c)))
        });
        let text = self.skip(end.unwrap_or(self.rest.len())).to_lowercase().replace('_', "");
        let whole = if is_hex { u32::from_str_radix(&text[2..], 16) } else { text.parse() };
        if let Ok(whole) = whole {
            return Ok(Term::Literal(f64::from(whole).into(), Type::Loose));
        }
        let digits = text.strip_suffix(['j', 'i']);
        match digits.unwrap_or(&text).parse().map_err(|_| fault)? {
            im if digits.is_some() => Ok(Term::Literal(Complex64::new(0.0, im), Type::Complex)),
            re => Ok(Term::Literal(re.into(), Type::Real)),
        }
    }

    /// A variable, a constant or a call.
    fn named(&mut self, depth: usize) -> Result<Term> {
        let place = self.place();
        let mut word = self.word();
        if ["np", "numpy", "math"].contains(&word) && self.take(".") {
            word = self.word();
        }
        let lower = word.to_lowercase();
        if self.take("(") {
            return Ok(Term::Call(lower, self.bracketed(depth)?));
        }
        let exact = self.names.iter().find(|it| it.0 == word);
        let known = exact.or_else(|| self.names.iter().find(|it| it.0.to_lowercase() == lower));
        match (known, &*lower) {
            (Some((_, term)), _) => Ok(term.clone()),
            (_, "pi" | "π") => Ok(Term::Literal(std::f64::consts::PI.into(), Type::Real)),
            (_, "e") => Ok(Term::Literal(std::f64::consts::E.into(), Type::Real)),
            (_, "j") => Ok(Term::Literal(Complex64::I, Type::Complex)),
            _ => {
                let names = Vec::from_iter(self.names.iter().map(|it| &*it.0)).join(", ");
                Err(format!("{word} is not among the names {names}, pi, e and j ({place})"))
            }
        }
    }
}
