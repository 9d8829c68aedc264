//! Lists in XML, as SDR# and SDRTrunk keep them, and in JSON, as SDR++ and Trunk Recorder do.

use anyhow::{Context, Result};
use serde_json::Value;

use super::written::Written;

/// The names of the elements, attributes and keys that hold a channel's frequency, in any letter case.
/// `downlink` is that of a time slot in SDRTrunk, and the lists are Trunk Recorder's.
const NAMES: [&str; 6] =
    ["frequency", "freq", "frequencies", "downlink", "channels", "control_channels"];

fn is_frequency(name: &str) -> bool {
    NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// `None` if the text is neither XML nor JSON.
pub(super) fn read(text: &str) -> Option<Result<Vec<Written>>> {
    let text = text.trim_start();
    let is_list_of_objects = || text[1..].trim_start().starts_with('{');
    let mut all = match text.chars().next()? {
        '<' => xml(text),
        '{' => json(text),
        '[' if is_list_of_objects() || serde_json::from_str::<Value>(text).is_ok() => json(text),
        _ => return None,
    };
    // Programs write 0 for a channel that is not tuned yet.
    all.iter_mut().for_each(|all| all.retain(|number| number.hertz(0) != 0.0));
    Some(all)
}

/// These programs count in hertz, but a file that was edited by hand may not.
fn number(text: &str) -> Option<Written> {
    let mut number = Written::parse(text)?;
    number.unit = number.unit.or((number.hertz(0) >= 1e4).then_some(0));
    Some(number)
}

fn xml(text: &str) -> Result<Vec<Written>> {
    use quick_xml::events::Event;

    let (mut reader, mut all, mut is_inside) =
        (quick_xml::Reader::from_str(text), Vec::new(), false);
    loop {
        let (position, event) = (reader.buffer_position() as usize, reader.read_event());
        let line = || 1 + text.bytes().take(position).filter(|byte| *byte == b'\n').count();
        let broken = || format!("its XML is broken in line {}", line());
        let mut take = |text: &str| {
            let problem = || format!("line {} has {text:?} for a frequency", line());
            all.extend(
                (!text.trim().is_empty())
                    .then(|| number(text).with_context(problem))
                    .transpose()?,
            );
            anyhow::Ok(())
        };
        match event.with_context(broken)? {
            ref event @ (Event::Start(ref element) | Event::Empty(ref element)) => {
                is_inside =
                    matches!(event, Event::Start(_)) && is_frequency(element.local_name().as_ref());
                for attribute in element.attributes() {
                    let attribute = attribute.with_context(broken)?;
                    if is_frequency(attribute.key.local_name().as_ref()) {
                        take(&attribute.value)?;
                    }
                }
            }
            Event::Text(text) if is_inside => take(&text)?,
            Event::End(_) => is_inside = false,
            Event::Eof => return Ok(all),
            _ => {}
        }
    }
}

fn json(text: &str) -> Result<Vec<Written>> {
    fn collect(value: &Value, is_wanted: bool, all: &mut Vec<Written>) -> Result<()> {
        let text = match value {
            Value::Array(values) => {
                return values.iter().try_for_each(|it| collect(it, is_wanted, all));
            }
            Value::Object(entries) => {
                return entries
                    .iter()
                    .try_for_each(|(key, it)| collect(it, is_frequency(key), all));
            }
            Value::Number(number) if is_wanted => number.to_string(),
            Value::String(text) if is_wanted && !text.is_empty() => text.clone(),
            _ => return Ok(()),
        };
        all.push(number(&text).with_context(|| format!("it has {text:?} for a frequency"))?);
        Ok(())
    }
    let mut all = Vec::new();
    collect(&serde_json::from_str(text).context("its JSON is broken")?, true, &mut all)?;
    Ok(all)
}
