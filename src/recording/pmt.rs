//! Dictionaries as GNU Radio serializes them: a byte for each value's type, then big-endian fields.

const NIL: u8 = 6;
const PAIR: u8 = 7;
/// A dictionary is a list, whose links were plain pairs before GNU Radio 3.9.
const LINK: u8 = 9;
const SYMBOL: u8 = 2;

/// The entries that are numbers, with 1 for true and 0 for false.
#[derive(Default)]
pub(super) struct Dictionary<'a>(Vec<(&'a [u8], f64)>);

impl<'a> Dictionary<'a> {
    /// Takes one from the front of `bytes`.
    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut entries = Vec::new();
        loop {
            match take(bytes)? {
                [NIL] => return Some(Self(entries)),
                [LINK | PAIR] if take(bytes)? == [PAIR, SYMBOL] => {}
                _ => return None,
            }
            let key = text(bytes)?;
            entries.extend(number(bytes).map(|value| (key, value)));
            skip(bytes)?;
        }
    }

    pub fn get(&self, key: &str) -> Option<f64> {
        self.0.iter().find(|(name, _)| *name == key.as_bytes()).map(|(_, value)| *value)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u16::from_be_bytes(take(bytes)?);
    bytes.split_off(..length.into())
}

fn number(mut bytes: &[u8]) -> Option<f64> {
    let bytes = &mut bytes;
    Some(match take(bytes)? {
        [0] => 1.0,
        [1] => 0.0,
        [3] => i32::from_be_bytes(take(bytes)?).into(),
        [4] => f64::from_be_bytes(take(bytes)?),
        [11] => u64::from_be_bytes(take(bytes)?) as f64,
        [13] => i64::from_be_bytes(take(bytes)?) as f64,
        _ => return None,
    })
}

/// Passes over one value of any type. It counts what is nested, so depth costs no stack.
fn skip(bytes: &mut &[u8]) -> Option<()> {
    let mut values = 1_u64;
    while values > 0 {
        let (size, inner) = match take(bytes)? {
            [0 | 1 | NIL] => (0, 0),
            [SYMBOL] => (u16::from_be_bytes(take(bytes)?).into(), 0),
            [3] => (4, 0),
            [4 | 11 | 13] => (8, 0),
            [5] => (16, 0),
            [PAIR | LINK] => (0, 2),
            // A vector, and a tuple.
            [8 | 12] => (0, u32::from_be_bytes(take(bytes)?)),
            // A uniform vector: its type, its length and its padding.
            [10] => {
                let [kind, length @ .., padding] = take::<6>(bytes)?;
                let width = [1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16].get(usize::from(kind))?;
                (width * u64::from(u32::from_be_bytes(length)) + u64::from(padding), 0)
            }
            _ => return None,
        };
        bytes.split_off(..usize::try_from(size).ok()?)?;
        values = values - 1 + u64::from(inner);
    }
    Some(())
}
