//! Taps, weights and codes from a NumPy, text or CSV file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, Order, TypeChar};
use num_complex::Complex64;
use regex_lite::Regex;

use crate::recording::{extension, npy_header};
use crate::text;

/// The most values of any parameter, written out.
const MAX_BYTES: u64 = 256 << 20;

/// Numbers, row by row.
pub(super) struct Table {
    pub shape: Vec<usize>,
    pub values: Vec<Complex64>,
}

impl Table {
    /// With `is_list`, it has one axis.
    pub fn read(path: &Path, is_list: bool) -> Result<Self> {
        let table = || match extension(path).as_str() {
            "npy" => Self::from_npy(path, is_list),
            _ => Self::from_text(&text::read(path, MAX_BYTES)?, is_list),
        };
        table().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn list(values: Vec<Complex64>) -> Self {
        Self { shape: vec![values.len()], values }
    }

    /// One with a further first axis.
    pub fn stack(rows: Vec<Self>) -> Result<Self> {
        let inner = rows.first().map_or(Vec::new(), |row| row.shape.clone());
        ensure!(rows.iter().all(|row| row.shape == inner), "its rows differ in length");
        let shape = [&[rows.len()], &inner[..]].concat();
        Ok(Self { shape, values: rows.into_iter().flat_map(|row| row.values).collect() })
    }

    fn from_npy(path: &Path, is_list: bool) -> Result<Self> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        ensure!(file.metadata()?.len() <= MAX_BYTES, "it is larger than {MAX_BYTES} bytes");
        let header = npy_header(&mut file)?;
        let DType::Plain(kind) = header.dtype() else { bail!("it holds records, not numbers") };
        let (size, is_complex) =
            (kind.size_field() as usize, kind.type_char() == TypeChar::Complex);
        let width = size >> u8::from(is_complex);
        let real: fn(u64, usize) -> f64 = match (kind.type_char(), width) {
            (TypeChar::Float | TypeChar::Complex, 4) => |x, _| f32::from_bits(x as u32).into(),
            (TypeChar::Float | TypeChar::Complex, 8) => |x, _| f64::from_bits(x),
            (TypeChar::Int, 1..=8) => |x, spare| ((x << spare) as i64 >> spare) as f64,
            (TypeChar::Uint, 1..=8) => |x, _| x as f64,
            _ => bail!("it holds {kind}, which clradio cannot read as numbers"),
        };
        let part = |bytes: &[u8]| {
            let next = |all: u64, byte: &u8| all << 8 | u64::from(*byte);
            let bits = match kind.endianness() {
                Endianness::Big => bytes.iter().fold(0, next),
                _ => bytes.iter().rev().fold(0, next),
            };
            real(bits, 64 - 8 * width)
        };
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
        ensure!(header.len() <= (bytes.len() / size) as u64, "it is cut short");
        let shape: Vec<_> = header.shape().iter().map(|length| *length as usize).collect();
        let is_flat = shape.iter().filter(|length| **length > 1).count() < 2;
        ensure!(is_flat || !is_list, "its shape is {shape:?}, and a list has one row or column");
        let value = |index: usize| {
            let turned = shape.iter().rev().fold((0, index), |(at, rest), length| {
                (at * length + rest % length, rest / length)
            });
            let x = &bytes[size * if header.order() == Order::C { index } else { turned.0 }..];
            Complex64::new(part(&x[..width]), if is_complex { part(&x[width..size]) } else { 0.0 })
        };
        let values = (0..header.len() as usize).map(value).collect();
        Ok(if is_list { Self::list(values) } else { Self { shape, values } })
    }

    fn from_text(text: &str, is_list: bool) -> Result<Self> {
        let Rows { title, rows, is_wrapped } = Rows::of(text, is_list)?;
        let width = rows.first().context("it holds no numbers")?.len();
        if !is_list {
            return Self::stack(rows.into_iter().map(Self::list).collect());
        }
        let is_even = rows.iter().all(|row| row.len() == width);
        let is_counted = |first: f64| {
            rows.iter().zip(0..).all(|(row, n)| row[0] == (first + f64::from(n)).into())
        };
        let units = units(&title);
        let skipped = usize::from(
            width > 1 + usize::from(units.is_some()) && (is_counted(0.0) || is_counted(1.0)),
        );
        Ok(Self::list(match (rows.len(), width - skipped, units) {
            (_, 2, Some([a, b])) if is_even => {
                rows.iter().map(|row| row[skipped] * a + row[skipped + 1] * b).collect()
            }
            (1, ..) => rows.concat(),
            _ if is_wrapped => rows.concat(),
            (_, 1, _) if is_even => rows.iter().map(|row| row[skipped]).collect(),
            _ => bail!(
                "it has several columns: give one, or one row, or head two with `real` and `imag`"
            ),
        }))
    }
}

/// What each of two columns counts in, if a title in lower case names the parts of a complex number.
fn units(title: &str) -> Option<[Complex64; 2]> {
    let words =
        Vec::from_iter(title.split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()));
    let place = |short, stem| words.iter().rposition(|it| *it == short || it.starts_with(stem));
    let in_order = match (place("re", "real"), place("im", "imag"), &words[..]) {
        (Some(real), Some(imaginary), _) => real < imaginary,
        (_, _, [.., "i", "q"]) => true,
        (_, _, [.., "q", "i"]) => false,
        _ => return None,
    };
    Some(if in_order { [Complex64::ONE, Complex64::I] } else { [Complex64::I, Complex64::ONE] })
}

struct Rows {
    /// The last line above the numbers, as words in lower case.
    title: String,
    rows: Vec<Vec<Complex64>>,
    /// Whether they are a program's list, whose lines may break anywhere.
    is_wrapped: bool,
}

impl Rows {
    fn of(text: &str, is_list: bool) -> Result<Self> {
        let text = text.replace('−', "-").replace(['"', '\''], "");
        // A spreadsheet's cell that would pass for a comment or a title, or lose its sign.
        let spoilt =
            r"(?m)(?:^|[,;\t])(#N/A|#[A-Z/0]+[!?]|(?i:n/a)|\([\d.]+\)|-?[０-９]\S*)\s*(?:$|[,;\t])";
        if let Some(cell) = Regex::new(spoilt)?.captures(&text).and_then(|all| all.get(1)) {
            let number = text[..cell.end()].lines().count();
            bail!("line {number} has {:?} for a number", cell.as_str());
        }
        let text = Regex::new(r"(#|%|//).*")?.replace_all(&text, "");
        // As in `1 + 2j`.
        let text = Regex::new(r"([\d.]) *([-+]) +([\d.])")?.replace_all(&text, "$1$2$3");
        let lines = || (1..).zip(text.lines().map(str::trim));
        let starts_as_number = Regex::new(r"^[\[({ ]*[-+]?\.?\d")?;
        let data = || lines().map(|(_, line)| line).filter(|line| starts_as_number.is_match(line));
        let comma = Regex::new(r"^[-+]?\d+(,\d+)?([eE][-+]?\d+)?$")?;
        let above = lines().map(|(_, line)| line).take_while(|it| !starts_as_number.is_match(it));
        let title = above.filter(|line| !line.is_empty()).last().unwrap_or("").to_lowercase();
        let is_lone = is_list && data().count() > 1 && data().all(|line| comma.is_match(line));
        let is_lone = is_lone && !(units(&title).is_some() && title.contains(','));
        let heads_two = Regex::new(r"^[^,]*,[^, ][^,]*$")?.is_match(&title);
        let has_decimal_commas = data().all(|line| !line.contains(['.', '[', '{']))
            && (is_lone || data().any(|line| line.contains([';', '\t'])));
        let counts = |first| {
            data().zip(first..).all(|(line, n): (_, usize)| line.starts_with(&format!("{n},")))
        };
        ensure!(
            !is_lone || !(heads_two || counts(0) || counts(1)),
            "its commas could part columns or be decimal marks: give one column, with points"
        );
        let mut all = Self { title: String::new(), rows: Vec::new(), is_wrapped: false };
        // As in `about 0.5` or `~0.5`, right above the numbers.
        let hedged = Regex::new(r"^([a-z]+\.? |[^a-z\d]+)[-+]?\d*\.\d+(e[-+]?\d+)?$")?;
        let mut doubtful = None;
        for (number, line) in lines() {
            let plain = if has_decimal_commas { line.replace(',', ".") } else { line.into() };
            // A list may have a name, as in `h = [0.5, 0.5]` or in the files of gr_filter_design.
            let named = plain.split_once(['[', '{']).filter(|(name, _)| name.contains('='));
            let named = named.map(|(_, list)| list).or(line.strip_prefix("taps,"));
            let cells = named
                .unwrap_or(&plain)
                .split(|c: char| c.is_whitespace() || ",;[]{}()".contains(c));
            let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
            let row: Result<Vec<_>, _> =
                cells.iter().map(|cell| cell.to_lowercase().parse().map_err(|_| cell)).collect();
            match row {
                // pandas heads its one column with a number.
                Ok(row) if row.is_empty() || all.rows.is_empty() && line == ",0" => {}
                Ok(row) => match doubtful.take().filter(|(above, _)| above + 1 == number) {
                    Some((above, line)) => bail!(
                        "line {above} has {line:?}, which could be a title or a number: give the \
                         number alone, or start a title with #"
                    ),
                    None => all.rows.push(row),
                },
                Err(_) if all.rows.is_empty() && !starts_as_number.is_match(line) => {
                    all.title = cells.join(" ").to_lowercase();
                    doubtful = hedged.is_match(&all.title).then_some((number, line));
                }
                Err(cell) => bail!("line {number} has {cell:?} for a number"),
            }
            all.is_wrapped |= named.is_some() || line.starts_with(['[', '{']);
        }
        Ok(all)
    }
}
