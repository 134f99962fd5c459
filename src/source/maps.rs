//! The code maps of one source, in memory.

use std::sync::Arc;

use chrono::NaiveDate;
use hashbrown::HashMap;

use super::cell::Spelling;
use super::dates::{self, Format};
use super::{Coverage, Reader};
use crate::error::{Error, Result};
use crate::model::{CodeMap, Derived, MapEntries, Source, Value, Zone};

/// By field.
pub type Maps = Vec<Option<Arc<Codes>>>;

pub struct Codes {
    /// By packed code, each with the position of its style. NULL is empty.
    values: HashMap<Box<[u8]>, (Box<str>, usize)>,
    styles: Vec<Style>,
    /// None where the warehouse file lists them.
    fingerprint: Option<String>,
}

/// How one of a map's inputs writes its values.
struct Style {
    decimal: Option<char>,
    date_format: Option<Format>,
    has_typed_dates: bool,
}

impl Codes {
    pub fn get<'v>(&self, code: impl Iterator<Item = Value<'v>>, zone: Zone) -> Option<(&str, Spelling<'_>)> {
        let (value, style) = self.values.get(Value::packed(code).as_slice())?;
        let spelling = self.styles.get(*style).map_or(Spelling::plain(zone), |style| Spelling {
            decimal: style.decimal,
            date_format: style.date_format.as_ref(),
            has_typed_dates: style.has_typed_dates,
            zone,
        });
        Some((value, spelling))
    }
}

/// None for a dimension, whose maps may grow without its history having to be replayed.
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
                styles: Vec::new(),
                fingerprint: None,
            });
        }
    };
    let mut values = HashMap::new();
    let delivery = reader.each_sound_row(source, Coverage::OneDay(day), |row| {
        let (code, value) = (&row.values[..map.width], row.values[map.width].as_text().unwrap_or_default());
        let input = row.delivery.parts[row.line.part].input;
        match values.insert(Value::packed(code.iter().copied()).into(), (Box::from(value), input)) {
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
    let styles = source.inputs.iter().map(|input| Style {
        decimal: input.decimal,
        date_format: input.date_format.as_deref().map(dates::compile),
        has_typed_dates: input.is_typed(),
    });
    Ok(Codes { values, styles: styles.collect(), fingerprint: delivery.fingerprint() })
}
