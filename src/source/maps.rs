//! The code maps of one source, in memory.

use std::sync::Arc;

use chrono::NaiveDate;
use hashbrown::HashMap;

use super::cell::Spelling;
use super::{Coverage, Reader};
use crate::error::{Error, Result};
use crate::model::{CodeMap, DateStyle, Derived, MapEntries, Source, Value};

/// The codes of each field that has a map.
pub type Maps = Vec<Option<Arc<Codes>>>;

pub struct Codes {
    /// The value of each packed code, with the part that it is from. NULL is the empty text.
    values: HashMap<Box<[u8]>, (Box<str>, usize)>,
    /// The style of each part.
    styles: HashMap<usize, Style>,
    /// Codes that the warehouse file lists have no fingerprint.
    fingerprint: Option<String>,
}

/// How one of a map's files or queries writes its values.
struct Style {
    decimal: Option<char>,
    comma_sign: Option<&'static str>,
    dates: DateStyle,
    is_typed: bool,
}

impl Codes {
    /// The value with its spelling, unless that is plain. `column` is the spelling of the column that takes it.
    pub fn get<'s, 'v>(
        &'s self,
        code: impl Iterator<Item = Value<'v>>,
        column: Spelling<'s>,
    ) -> Option<(&'s str, Option<Spelling<'s>>)> {
        let (value, part) = self.values.get(Value::packed(code).as_slice())?;
        let spelling = self.styles.get(part).map(|&Style { decimal, comma_sign, ref dates, is_typed }| {
            Spelling { decimal, comma_sign, dates, is_typed, ..column }
        });
        Some((value, spelling))
    }
}

/// A fingerprint of the maps that were read. A dimension has none, so that its maps may grow without its history having
/// to be replayed.
pub fn fingerprint(source: &Source, maps: &Maps) -> Option<String> {
    let read: Vec<_> = maps.iter().flatten().filter_map(|codes| codes.fingerprint.as_deref()).collect();
    (source.date.is_some() && !read.is_empty()).then(|| blake3::hash(read.concat().as_bytes()).to_string())
}

pub fn read(reader: Reader, source: &Source, day: NaiveDate) -> Result<Maps> {
    let mut known: Vec<(&Arc<CodeMap>, Arc<Codes>)> = Vec::new();
    let maps = source.fields.iter().map(|field| {
        let Some(Derived::Mapped { map, .. }) = &field.derived else { return Ok(None) };
        if let Some((_, codes)) = known.iter().find(|(other, _)| Arc::ptr_eq(map, other)) {
            return Ok(Some(codes.clone()));
        }
        let codes = Arc::new(codes(reader, map, day).map_err(|error| error.during(&map.title))?);
        known.push((map, codes.clone()));
        Ok(Some(codes))
    });
    maps.collect()
}

fn codes(reader: Reader, map: &CodeMap, day: NaiveDate) -> Result<Codes> {
    let source = match &map.entries {
        MapEntries::Read(source) => source,
        MapEntries::Listed(entries) => {
            let entry = |(code, value): &(Vec<String>, String)| {
                (
                    Value::packed(code.iter().map(|part| part.as_str().into())).into(),
                    (value.as_str().into(), 0),
                )
            };
            return Ok(Codes {
                values: entries.iter().map(entry).collect(),
                styles: HashMap::new(),
                fingerprint: None,
            });
        }
    };
    let mut values = HashMap::new();
    let mut styles = HashMap::new();
    let delivery = reader.each_sound_row(source, Coverage::OneDay(day), |row| {
        let code = &row.values[..map.width];
        let value = row.values[map.width].as_text().unwrap_or_default();
        let input = row.parser.input;
        let comma_sign = row.parser.comma_sign;
        styles.entry(row.line.part).or_insert_with(|| Style {
            decimal: input.decimal,
            comma_sign,
            dates: input.dates.clone(),
            is_typed: input.is_typed(),
        });
        match values.insert(Value::packed(code.iter().copied()).into(), (Box::from(value), row.line.part)) {
            Some((other, _)) if *other != *value => {
                let code: Vec<_> = code.iter().map(ToString::to_string).collect();
                Err(Error::refused(format!(
                    "{} sends {:?} to {value:?}, but an earlier line sends it to {other:?}",
                    row.place(),
                    code.join(", ")
                )))
            }
            _ => Ok(()),
        }
    })?;
    Ok(Codes { values, styles, fingerprint: delivery.fingerprint() })
}
