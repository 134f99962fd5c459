//! Gives each field its value, which is read from its cell or derived from others, and then tidied and typed.

use bumpalo::Bump;

use super::{Place, Record, RowParser};
use crate::error::Complaint;
use crate::model::{Case, ColumnType, Datum, Derived, Field, Operands, Pass, Unmapped, Value};
use crate::source::cell::{Shown, Spelling};
use crate::source::numbers::may_group_by_point;
use crate::source::records::Cells;
use crate::source::sink::{FLAW, SEPARATOR};

/// Why a field has no value.
pub(super) enum Fault {
    Required,
    Unreadable(String),
    /// The text has two readings, and so has every value of its column that is written like it.
    InDoubt(Complaint),
    /// A field that it is derived from is unreadable.
    Inherited,
}

/// What the reading of a record gives besides its values, by field.
#[derive(Default)]
pub(super) struct Outcome {
    pub faults: Vec<(usize, Fault)>,
    pub passes: Vec<(usize, Pass)>,
}

type Read<'c> = Result<(Value<'c>, Shown), Fault>;

impl RowParser<'_> {
    pub(super) fn read<'c>(
        &'c self,
        order: &[usize],
        record: Record<'c>,
        values: &mut [Value<'c>],
        mut show: impl FnMut(usize, Shown),
    ) -> Outcome {
        let Outcome { mut faults, mut passes } = Outcome::default();
        for &field in order {
            let is_needed = |(other, fault): &(usize, Fault)| {
                !matches!(fault, Fault::Required) && self.source.fields[field].needs().contains(other)
            };
            let read = if faults.iter().any(is_needed) {
                Err(Fault::Inherited)
            } else {
                self.field(field, record, Operands { values, passes: &passes })
            };
            match read {
                Ok((value, shown)) => {
                    values[field] = value;
                    if shown.pass != Pass::First {
                        passes.push((field, shown.pass));
                    }
                    show(field, shown);
                }
                Err(fault) => faults.push((field, fault)),
            }
        }
        Outcome { faults, passes }
    }

    /// Reads one field. This runs for every cell, and is inlined down to `plain_number`, so that no value is copied
    /// through five results.
    #[inline(always)]
    pub(super) fn field<'c>(
        &'c self,
        position: usize,
        record: Record<'c>,
        row: Operands<'_, 'c>,
    ) -> Read<'c> {
        let field = &self.source.fields[position];
        let reading = &self.readings[position];
        let read = match &reading.place {
            Place::Cell(at) => {
                let cell = record.cells.get(*at).unwrap_or("");
                if self.header.delimiter == SEPARATOR
                    && let Some(reason) = cell.strip_prefix(FLAW)
                {
                    return Err(Fault::Unreadable(reason.to_owned()));
                }
                let trimmed = trimmed(field, cell);
                let text = if self.is_null(trimmed) { "" } else { trimmed };
                typed(field, cased(field, text, record.arena), &self.spelling(position))
            }
            Place::Constant(text) => self.plain(field, cased(field, trimmed(field, text), record.arena)),
            Place::Derived(derived) => self.derive(position, derived, record.arena, row),
        };
        match (read?, &field.default) {
            ((Value::Null, _), Some(default)) if !default.is_empty() => self.plain(field, default),
            ((Value::Null, _), _) if reading.is_required => Err(Fault::Required),
            (read, _) => Ok(read),
        }
    }

    pub(super) fn is_null(&self, text: &str) -> bool {
        text.is_empty() || self.input.null.iter().any(|null| null == text)
    }

    pub(super) fn spelling(&self, field: usize) -> Spelling<'_> {
        let Self { zone, is_typed, comma_sign, .. } = *self;
        let reading = &self.readings[field];
        Spelling {
            decimal: self.input.decimal,
            comma_sign,
            dates: &reading.dates,
            is_typed,
            is_key: reading.is_key,
            own_day: reading.own_day,
            zone,
        }
    }

    /// Reads text that the warehouse file or a formula has spelled, which shows nothing about the input.
    #[inline(never)]
    fn plain<'t>(&self, field: &Field, text: &'t str) -> Read<'t> {
        let (value, Shown { pass, .. }) = typed(field, text, &Spelling::plain(self.zone))?;
        Ok((value, Shown { pass, ..Shown::default() }))
    }

    #[inline(never)]
    fn derive<'c>(
        &'c self,
        position: usize,
        derived: &'c Derived,
        arena: &'c Bump,
        row: Operands<'_, 'c>,
    ) -> Read<'c> {
        let field = &self.source.fields[position];
        let input_spelling = self.spelling(position);
        let (text, spelling) = match derived {
            Derived::Computed(formula) => {
                let result = formula.evaluate(row);
                let result =
                    result.map_err(|why| Fault::Unreadable(format!("gives no `{}`: {why}", field.name)))?;
                // As text, the time would lose which pass of a repeated hour it is in.
                if let (Datum::Time(moment), ColumnType::Timestamp) = (&result, field.kind)
                    && moment.pass != Pass::First
                {
                    return Ok((
                        Value::Timestamp(moment.local),
                        Shown { pass: moment.pass, ..Shown::default() },
                    ));
                }
                let text = bumpalo::format!(in arena, "{}", result).into_bump_str();
                (
                    cased(field, trimmed(field, text), arena),
                    formula.is_text_of_input(&result, row.values).then_some(input_spelling),
                )
            }
            Derived::Mapped { map, code, unmapped } => {
                let codes = self.maps[position].as_deref();
                let code = code.iter().map(|&part| row.values[part]);
                let last = code.clone().next_back().and_then(Value::as_text);
                match (codes.and_then(|codes| codes.get(code, input_spelling)), last, unmapped) {
                    (Some(found), ..) => found,
                    (None, None, _) | (None, _, Unmapped::Null) => ("", None),
                    (None, Some(last), Unmapped::Keep) => (last, Some(input_spelling)),
                    (None, _, Unmapped::Reject) => {
                        let reason = format!("is no code of {}; add it there, or set `unmapped`", map.title);
                        return Err(Fault::Unreadable(reason));
                    }
                }
            }
        };
        let text = if field.kind.is_text() { text } else { text.trim() };
        let read = spelling.map_or_else(|| self.plain(field, text), |spelling| typed(field, text, &spelling));
        let (value, mut shown) = read.map_err(|fault| match fault {
            Fault::Unreadable(reason) => {
                Fault::Unreadable(format!("gives `{}` the value {text:?}, which {reason}", field.name))
            }
            other => other,
        })?;
        // A decimal mark that was not guessed shows nothing.
        if field.kind.is_number() && spelling.is_some_and(|spelling| spelling.decimal.is_some()) {
            shown.convention = None;
        }
        Ok((value, shown))
    }

    /// The input columns behind some fields, each with its text.
    pub fn origins<'c>(&'c self, fields: &[usize], cells: &'c Cells) -> Vec<(&'c str, &'c str)> {
        let mut origins = Vec::new();
        for behind in fields.iter().flat_map(|&field| self.source.reading_order([field])) {
            let origin = match &self.readings[behind].place {
                &Place::Cell(at) => {
                    let cell = cells.get(at).filter(|cell| !cell.starts_with(FLAW));
                    (self.header.names[at].as_str(), cell.unwrap_or(""))
                }
                Place::Constant(text) => (self.source.fields[behind].header(), text.as_str()),
                Place::Derived(_) if self.source.fields[behind].needs().is_empty() => {
                    (self.source.fields[behind].name.as_str(), "")
                }
                Place::Derived(_) => continue,
            };
            if !origins.contains(&origin) {
                origins.push(origin);
            }
        }
        origins
    }
}

fn trimmed<'t>(field: &Field, text: &'t str) -> &'t str {
    let is_bare = |byte: Option<u8>| byte.is_some_and(|byte| byte.is_ascii_graphic());
    let is_kept = field.kind.is_text() && !field.tidying.trim;
    if is_kept || is_bare(text.bytes().next()) && is_bare(text.bytes().next_back()) {
        text
    } else {
        text.trim()
    }
}

#[inline]
fn cased<'t>(field: &Field, text: &'t str, arena: &'t Bump) -> &'t str {
    match field.tidying.case {
        None => text,
        Some(Case::Upper) => arena.alloc_str(&text.to_uppercase()),
        Some(Case::Lower) => arena.alloc_str(&text.to_lowercase()),
    }
}

#[inline(always)]
fn typed<'t>(field: &Field, text: &'t str, spelling: &Spelling) -> Read<'t> {
    match spelling.comma_sign {
        _ if text.is_empty() => Ok((Value::Null, Shown::default())),
        Some(sign) if field.kind.is_number() && may_group_by_point(text) => Err(Fault::InDoubt(
            Complaint::new(format!("has `{text}`, which is ambiguous in a file with {sign}")).with_remedy(
                "set the source's `decimal` to \",\" if that point groups thousands, or else to \".\"",
            ),
        )),
        _ => spelling.read(text, field.kind).map_err(|problem| Fault::Unreadable(problem.to_string())),
    }
}
