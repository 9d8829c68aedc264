//! Lists of radio frequencies, typed or in a CSV file.

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// Far above any list. It stops a recording that was given in its place from being loaded.
const MAX_BYTES: u64 = 16 << 20;
/// Each with its power of ten.
const UNITS: [(&str, i32); 7] =
    [("khz", 3), ("mhz", 6), ("ghz", 9), ("hz", 0), ("k", 3), ("m", 6), ("g", 9)];
/// Words of a header whose frequency is not the one to listen to.
const OTHER_FREQUENCIES: [&str; 7] =
    ["input", "tx", "transmit", "uplink", "tone", "ctcss", "offset"];

/// The frequencies of a list that a recording holds, each once.
pub struct Channels {
    /// In hertz.
    pub frequencies: Vec<f64>,
    /// About those that it doesn't hold.
    pub warning: Option<String>,
}

/// A number as it was written, and the power of ten of its unit, if that is known.
#[derive(Clone)]
struct Written(String, Option<i32>);

/// A line's number, and its cells.
type Row = (u64, Vec<String>);

impl Channels {
    /// From the name of a file, or from frequencies that commas, semicolons or spaces part.
    pub fn read(list: &str, center: f64, rate: f64) -> Result<Self> {
        let band = center - rate / 2.0..=center + rate / 2.0;
        match typed(list).filter(|_| !Path::new(list).is_file()) {
            Some(written) => Self::within(&written, &band),
            None => Self::from_file(list, &band).with_context(|| format!("cannot read {list:?}")),
        }
    }

    /// From numbers, which are in hertz unless the band would then hold none.
    pub(super) fn of(numbers: &[f64], center: f64, rate: f64) -> Result<Self> {
        let band = center - rate / 2.0..=center + rate / 2.0;
        let unit = numbers.iter().any(|number| band.contains(number)).then_some(0);
        Self::within(&Vec::from_iter(numbers.iter().map(|x| Written(x.to_string(), unit))), &band)
    }

    fn from_file(path: &str, band: &RangeInclusive<f64>) -> Result<Self> {
        let mut bytes = Vec::new();
        let file =
            File::open(path).context("it is neither a file nor a list such as 146.52M,147M")?;
        let size = file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(size as u64 <= MAX_BYTES, "it is larger than {MAX_BYTES} bytes");
        // Names may be in any code page, and are not read.
        let rows = rows(&encoding_rs::UTF_8.decode(&bytes).0)?;
        if let Some((first, column, unit)) = header(&rows)? {
            return Self::within(&column_of(&rows[first..], column, unit)?, band);
        }
        let rows = &rows[rows.iter().position(has_numbers).context("it holds no frequency")?..];
        if let [(_, cells)] = rows
            && let Some(written) =
                cells.iter().map(|cell| cell_value(cell)).collect::<Option<Vec<_>>>()
        {
            return Self::within(&written, band);
        }
        let column = |column| Self::within(&column_of(rows, column, None)?, band);
        let numeric =
            (0..rows[0].1.len()).filter(|column| cell_value(&rows[0].1[*column]).is_some());
        let (mut fitting, mut others): (Vec<_>, Vec<_>) =
            numeric.map(column).partition(Result::is_ok);
        ensure!(
            fitting.len() < 2,
            "several columns could be the frequencies: head one with Frequency"
        );
        fitting.pop().or(others.pop()).context("it holds no frequency")?
    }

    /// Numbers with no unit get the only one that puts any of them into the band.
    fn within(written: &[Written], band: &RangeInclusive<f64>) -> Result<Self> {
        ensure!(!written.is_empty(), "the list has no frequency");
        let fits =
            |power: &i32| written.iter().any(|x| x.1.is_none() && band.contains(&x.hertz(*power)));
        let powers: Vec<_> = [0, 3, 6, 9].into_iter().filter(fits).collect();
        if let ([low, high, ..], Some(bare)) = (&powers[..], written.iter().find(|x| x.1.is_none()))
        {
            let (low, high) = (shown(bare.hertz(*low)), shown(bare.hertz(*high)));
            bail!(
                "{} could be {low} or {high}: give the unit, with each number or in a header",
                bare.0
            );
        }
        let all = written.iter().map(|x| x.hertz(powers.first().copied().unwrap_or(0)));
        let (mut frequencies, outside): (Vec<_>, Vec<_>) =
            all.partition(|hertz| band.contains(hertz));
        let mut seen = std::collections::HashSet::new();
        frequencies.retain(|hertz| seen.insert(hertz.round() as i64));
        let warning = outside.first().map(|first| {
            let (low, high) = (shown(*band.start()), shown(*band.end()));
            let more = if outside.len() > 1 {
                format!(" and {} more are", outside.len() - 1)
            } else {
                " is".into()
            };
            format!("{}{more} outside the recording's band, {low} to {high}", shown(*first))
        });
        match warning {
            Some(problem) if frequencies.is_empty() => bail!("no channel is left: {problem}"),
            warning => {
                Ok(Self { frequencies, warning: warning.map(|text| text + ", and left out") })
            }
        }
    }
}

impl Written {
    /// Its digits are moved, since a product would not always be whole.
    fn hertz(&self, power: i32) -> f64 {
        let (digits, exponent) = self.0.split_once('e').unwrap_or((&self.0, "0"));
        let exponent = exponent.parse::<i32>().unwrap_or(0).saturating_add(self.1.unwrap_or(power));
        format!("{digits}e{exponent}").parse().unwrap_or(f64::NAN)
    }
}

fn shown(hertz: f64) -> String {
    if hertz.abs() >= 1e6 { format!("{} MHz", hertz / 1e6) } else { format!("{hertz} Hz") }
}

fn typed(list: &str) -> Option<Vec<Written>> {
    let mut all = Vec::<Written>::new();
    for word in list.split([',', ';', ' ', '\t', '\n', '[', ']']).filter(|word| !word.is_empty()) {
        match UNITS.iter().find(|(unit, _)| word.eq_ignore_ascii_case(unit)) {
            Some((_, power)) => all.last_mut()?.1 = Some(*power),
            None => all.push(cell_value(word)?),
        }
    }
    Some(all)
}

/// Such as `146.52`, `146,52 MHz`, `146.520.000` or `1.4652e8`.
fn cell_value(cell: &str) -> Option<Written> {
    let text = cell.to_lowercase().replace(|c: char| c.is_whitespace() || "_'".contains(c), "");
    let unit = UNITS.iter().find(|(unit, _)| text.ends_with(unit));
    let mut digits = text[..text.len() - unit.map_or(0, |(unit, _)| unit.len())].to_owned();
    // A mark that comes twice, or before the other, parts thousands.
    for (mark, other) in [(',', '.'), ('.', ',')] {
        let is_first = digits.find(mark).zip(digits.find(other)).is_some_and(|(a, b)| a < b);
        let mut groups = digits.split(other).next()?.split(mark).skip(1);
        if (is_first || digits.matches(mark).count() > 1) && groups.all(|group| group.len() == 3) {
            digits = digits.replace(mark, "");
        }
    }
    let digits = digits.replace(',', ".");
    digits.parse::<f64>().ok()?.is_finite().then(|| Written(digits, unit.map(|(_, power)| *power)))
}

/// Those that hold anything. Each list has one separator, which a title or a comment may lack.
fn rows(text: &str) -> Result<Vec<Row>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = || text.lines().filter(|line| line.trim_start().starts_with(|c| c != '#'));
    let in_most = |test: &dyn Fn(&str) -> bool| {
        2 * lines().filter(|line| test(line)).count() >= lines().count()
    };
    let mark = [b'\t', b';', b'|']
        .into_iter()
        .find(|mark| in_most(&|line| line.contains(char::from(*mark))));
    // In a lone column with no points, a comma is the decimal mark.
    let has_columns = |line: &str| line.contains(',') && line.to_lowercase().contains("freq");
    let lone =
        in_most(&|line| cell_value(line).is_some() && !(line.contains('.') && line.contains(',')))
            && !lines().any(has_columns);
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All);
    reader.delimiter(mark.unwrap_or(if lone { b';' } else { b',' }));
    let mut rows = Vec::new();
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record?;
        let (start, cells) = (record.position().map_or(0, |at| at.byte() as usize), record.iter());
        // A record's position is that of the empty lines before it.
        let empty = text[start..].bytes().take_while(|byte| *byte == b'\n').count() as u64;
        let line = record.position().map_or(0, csv::Position::line) + empty;
        rows.push((line, Vec::from_iter(cells.map(str::to_owned))));
    }
    rows.retain(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
    Ok(rows)
}

/// The first row below the header, if there is one, and the frequencies' column and unit.
fn header(rows: &[Row]) -> Result<Option<(usize, usize, Option<i32>)>> {
    // A title may speak of frequencies too, or hold a year. So the search goes up from the first
    // numbers, and then from the next.
    let numeric = (0..rows.len()).filter(|index| has_numbers(&rows[*index])).take(3);
    let above = |index: usize| (0..index).rev().take_while(|index| !has_numbers(&rows[*index]));
    for index in numeric.flat_map(above) {
        let cells = &rows[index].1;
        let words = |column: usize| {
            let name = cells[column].to_lowercase();
            Vec::from_iter(name.split(|c: char| !c.is_alphabetic()).map(str::to_owned))
        };
        let unit = |column| {
            UNITS[..4].iter().find(|(unit, _)| words(column).iter().any(|word| word == unit))
        };
        let is_named = |column| {
            words(column).iter().any(|word| word.contains("freq")) || unit(column).is_some()
        };
        let is_title = cells.len() == 1 && rows[index + 1].1.len() > 1;
        let mut columns: Vec<_> = (0..cells.len()).filter(|c| !is_title && is_named(*c)).collect();
        if columns.len() > 1 {
            let is_other =
                |word: &String| OTHER_FREQUENCIES.iter().any(|other| word.starts_with(other));
            columns.retain(|column| !words(*column).iter().any(is_other));
        }
        match columns[..] {
            [] => {}
            [column] => {
                return Ok(Some((index + 1, column, unit(column).map(|(_, power)| *power))));
            }
            [a, b, ..] => {
                bail!("both {:?} and {:?} could be the frequencies: rename one", cells[a], cells[b])
            }
        }
    }
    Ok(None)
}

fn has_numbers(row: &Row) -> bool {
    !is_comment(row) && row.1.iter().any(|cell| cell_value(cell).is_some())
}

fn is_comment((_, cells): &Row) -> bool {
    cells[0].starts_with('#')
}

fn column_of(rows: &[Row], column: usize, unit: Option<i32>) -> Result<Vec<Written>> {
    let cells = rows
        .iter()
        .filter(|row| !is_comment(row))
        .filter_map(|(line, cells)| Some((line, cells.get(column)?)));
    let value = |(line, cell): (&u64, &String)| {
        let written = cell_value(cell)
            .with_context(|| format!("line {line} has {cell:?} for a frequency"))?;
        Ok(Written(written.0, written.1.or(unit)))
    };
    cells.filter(|(_, cell)| !cell.is_empty()).map(value).collect()
}
