//! Turns a record's cells into the values of a source's fields, which are transformed, filtered and checked.

mod fields;
mod shape;

use std::sync::Arc;

use bumpalo::Bump;
use chrono::NaiveDate;

use self::fields::{Fault, Outcome};
use super::conventions::Conventions;
use super::decimal_comma::{sign_in_delimiter, sign_in_record};
use super::header::Header;
use super::maps::Maps;
use super::records::Cells;
use super::{Coverage, Delivery, Line, Row};
use crate::error::Complaint;
use crate::model::{DateStyle, Derived, Field, Input, Operands, Operation, Pass, Source, Take, Value, Zone};

/// The parser for the records of one file or query.
pub struct RowParser<'a> {
    pub source: &'a Source,
    pub input: &'a Input,
    pub header: Header,
    pub last_line: u64,
    pub zone: Zone,
    /// What has shown so far that the file may have a decimal comma.
    pub comma_sign: Option<&'static str>,
    is_typed: bool,
    /// There is one reading for each field.
    readings: Vec<FieldReading<'a>>,
    maps: Arc<Maps>,
    /// These three lists have fields in an order in which they can be read: all fields, those that sort a row, and
    /// those of the filter.
    all: Vec<usize>,
    sorting: Vec<usize>,
    filtering: Vec<usize>,
}

/// How one field is read from this input.
struct FieldReading<'a> {
    place: Place<'a>,
    dates: DateStyle,
    is_required: bool,
    is_key: bool,
    own_day: Option<NaiveDate>,
}

enum Place<'a> {
    Cell(usize),
    /// The text is empty for a column that the input lacks.
    Constant(String),
    Derived(&'a Derived),
}

/// What a record is read with. `arena` holds the text that transforms make.
#[derive(Clone, Copy)]
pub struct Record<'c> {
    pub cells: &'c Cells,
    pub arena: &'c Bump,
}

impl<'a> RowParser<'a> {
    pub fn new(
        source: &'a Source,
        input: &'a Input,
        header: Header,
        (zone, coverage): (Zone, Coverage),
        maps: Arc<Maps>,
    ) -> Self {
        let mut positions = header.positions.iter().copied();
        let reading = |(position, field): (usize, &'a Field)| FieldReading {
            place: match (input.take(field), &field.derived) {
                (_, Some(derived)) => Place::Derived(derived),
                (Take::Constant(constant), _) => Place::Constant(constant.value.on(coverage.own_day())),
                (Take::Column(_), _) if let Some(at) = positions.next().flatten() => Place::Cell(at),
                _ => Place::Constant(String::new()),
            },
            dates: field.dates.or(&input.dates),
            is_required: field.required && (field.is_for_lookup || !field.is_early(coverage.last_day())),
            is_key: field.is_for_lookup || source.key.contains(&position),
            own_day: None,
        };
        let mut readings: Vec<_> = source.fields.iter().enumerate().map(reading).collect();
        if let Coverage::OneDay(day) = coverage
            && let Some(date) = source.date
            && source.is_dated
        {
            readings[date].own_day = Some(day);
            // One cell must not be read as two days, nor be refused for one column that another has read.
            if let Place::Cell(cell) = readings[date].place {
                let alike =
                    readings.iter_mut().filter(|other| matches!(other.place, Place::Cell(at) if at == cell));
                alike.for_each(|other| other.own_day = Some(day));
            }
        }
        let sorted_by = source.key.iter().chain(&source.date).chain(&source.order_by);
        let mut parser = Self {
            source,
            input,
            last_line: 0,
            zone,
            comma_sign: None,
            is_typed: input.is_typed(),
            readings,
            maps,
            all: source.reading_order(0..source.fields.len()),
            sorting: source.reading_order(sorted_by.copied()),
            filtering: source
                .reading_order(input.filter.iter().flat_map(|filter| filter.fields.iter().copied())),
            header,
        };
        if parser.guesses_mark() {
            parser.comma_sign = sign_in_delimiter(parser.header.delimiter);
        }
        parser
    }

    fn guesses_mark(&self) -> bool {
        self.input.decimal.is_none() && self.input.is_lines()
    }

    /// Takes note of a record as it comes in. All of a file's records have come before any is parsed.
    pub fn survey(&mut self, line: u64, cells: &Cells) {
        self.last_line = line;
        if self.comma_sign.is_none() && self.guesses_mark() {
            self.comma_sign =
                sign_in_record(cells, |cell| self.fields_in(cell).next().map(|(_, field)| field.kind));
        }
    }

    fn cell_of(&self, field: usize) -> Option<usize> {
        if let Place::Cell(at) = self.readings[field].place { Some(at) } else { None }
    }

    fn fields_in(&self, cell: usize) -> impl Iterator<Item = (usize, &Field)> {
        self.source.fields.iter().enumerate().filter(move |(field, _)| self.cell_of(*field) == Some(cell))
    }

    /// Whether the field is in the key, and no other field of the key reads its cell. A text of the same cell would
    /// keep the offset that a timestamp loses.
    fn is_only_key_for_its_cell(&self, field: usize) -> bool {
        let key = &self.source.key;
        let is_twin = |other: &usize| {
            *other != field && self.cell_of(*other).is_some_and(|at| self.cell_of(field) == Some(at))
        };
        key.contains(&field) && !key.iter().any(is_twin)
    }

    /// The values of the key, the date and `order_by`, and their passes. The other values are NULL, as is what cannot
    /// be read.
    pub fn sorting_values<'c>(&'c self, record: Record<'c>) -> (&'c [Value<'c>], Vec<(usize, Pass)>) {
        let values = record.arena.alloc_slice_fill_copy(self.readings.len(), Value::Null);
        let passes = self.read(&self.sorting, record, values, |_, _| {}).passes;
        (values, passes)
    }

    /// Whether the filter leaves the row out. Fails with the reason to reject the row if the filter cannot be computed.
    /// A row that is in doubt is never left out, and so nor is a deletion without the values that the filter needs.
    pub fn is_filtered(&self, record: Record) -> Result<bool, String> {
        let Some(filter) = &self.input.filter else { return Ok(false) };
        if self.misshapen(record.cells).is_some() {
            return Ok(false);
        }
        let is_absent = |&field: &usize| {
            self.cell_of(field).is_some_and(|at| self.is_null(record.cells.get(at).unwrap_or("").trim()))
        };
        if self.operation(record) == Ok(Operation::Delete) && self.filtering.iter().any(is_absent) {
            return Ok(false);
        }
        let values = record.arena.alloc_slice_fill_copy(self.readings.len(), Value::Null);
        let Outcome { faults, passes } = self.read(&self.filtering, record, values, |_, _| {});
        if faults.iter().any(|(_, fault)| !matches!(fault, Fault::Required)) {
            return Ok(false);
        }
        let holds = filter
            .holds(Operands { values, passes: &passes })
            .map_err(|why| format!("cannot be put to the `filter`: {why}"))?;
        Ok(holds != Some(true))
    }

    /// Fails if the way in which a column is written is in doubt: then none of its values can be trusted.
    pub fn parse<'c>(
        &'c self,
        (delivery, line): (&'c Delivery, Line),
        record: Record<'c>,
        conventions: &mut Conventions,
    ) -> Result<Row<'c>, Complaint> {
        let marked = self.operation(record);
        let filtered = self.is_filtered(record);
        let misshapen = self.misshapen(record.cells);
        let operation = marked.clone().unwrap_or(Operation::Insert);
        let is_filtered = filtered == Ok(true);
        let mut values = vec![Value::Null; self.readings.len()];
        let mut clash = None;
        let is_trusted = misshapen.is_none() && !is_filtered;
        let Outcome { faults, passes } = self.read(&self.all, record, &mut values, |field, shown| {
            if is_trusted && let Some(problem) = conventions.compare(delivery, line, field, shown) {
                clash = Some((field, problem));
            }
        });
        let doubt = faults.iter().find_map(|(field, fault)| match fault {
            Fault::InDoubt(problem) => {
                Some((*field, problem.clone().about(format_args!("on line {}", line.number))))
            }
            _ => None,
        });
        let needs_key = operation != Operation::Insert;
        let cells = record.cells;
        let mut row = Row {
            line,
            values,
            problems: Vec::new(),
            failed: Vec::new(),
            operation,
            needs_key,
            is_filtered,
            is_skipped_update: is_filtered && self.may_leave_filter(record),
            has_repeated_key: passes.iter().any(|(field, _)| self.is_only_key_for_its_cell(*field)),
            misfits: Vec::new(),
            cells,
            parser: self,
            delivery,
        };
        if let Some((field, clash)) = doubt.or(clash) {
            return Err(clash.about(format_args!("column {}", row.problem(&[field], String::new()).column)));
        }
        // The key of a misshapen row still shields its member from being closed, so its values stay.
        if let Some(reason) = misshapen {
            row.misfits = self.all.clone();
            row.reject(&[], reason);
            return Ok(row);
        }
        for (field, fault) in faults {
            if operation == Operation::Delete && !self.sorting.contains(&field) {
                continue;
            }
            row.misfits.push(field);
            match fault {
                Fault::Required => {
                    row.reject(&[field], format!("is NULL, but a value is required{}", self.if_early(field)))
                }
                Fault::Unreadable(reason) => row.reject(&[field], reason),
                Fault::Inherited | Fault::InDoubt(_) => {}
            }
        }
        if let Err((field, reason)) = marked {
            row.reject(&[field], reason);
        }
        if let (Err(reason), Some(filter)) = (filtered, &self.input.filter) {
            row.reject(&filter.fields, reason);
        }
        if operation != Operation::Delete && !is_filtered {
            self.check(&mut row, &passes);
        }
        Ok(row)
    }

    /// What to do about a lookup whose column has `since`.
    fn if_early(&self, field: usize) -> &'static str {
        let fields = &self.source.fields;
        let has_since =
            || self.source.reading_order([field]).iter().any(|behind| fields[*behind].since.is_some());
        if fields[field].is_for_lookup && has_since() {
            "; for the days before its `since`, give its column a `default`, or set the lookup's `missing`"
        } else {
            ""
        }
    }

    /// Puts the row to the source's checks. As in SQL, a rule that is NULL holds.
    fn check(&self, row: &mut Row, passes: &[(usize, Pass)]) {
        for (position, check) in self.source.checks.iter().enumerate() {
            let why = match row
                .has(&check.rule.fields)
                .then(|| check.rule.holds(Operands { values: &row.values, passes }))
            {
                None | Some(Ok(Some(true) | None)) => continue,
                Some(Ok(Some(false))) => String::new(),
                Some(Err(why)) => format!(": {why}"),
            };
            row.failed.push(position);
            if check.rejects {
                row.reject(&check.rule.fields, format!("fails the check `{}`{why}", check.name));
            }
        }
    }

    /// Whether a loaded row with the record's key could have passed the filter. A change without a mark may be an update.
    pub fn may_leave_filter(&self, record: Record) -> bool {
        let Source { holds_changes, key, date, .. } = self.source;
        let is_fixed = |field: &usize| key.contains(field) || *date == Some(*field);
        *holds_changes
            && matches!(self.mark(record), Ok(None | Some(Operation::Update)))
            && self.input.filter.as_ref().is_some_and(|filter| !filter.fields.iter().all(is_fixed))
    }

    /// What the row asks for, or else its mark's field and what is wrong with that.
    fn operation(&self, record: Record) -> Result<Operation, (usize, String)> {
        Ok(self.mark(record)?.unwrap_or(Operation::Insert))
    }

    fn mark(&self, record: Record) -> Result<Option<Operation>, (usize, String)> {
        let Some(marking) = &self.source.operation else { return Ok(None) };
        let Ok((Value::Text(mark), _)) = self.field(marking.field, record, Operands::of(&[])) else {
            return Ok(None);
        };
        let found = marking.spellings.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(mark));
        found.map(|(_, operation)| Some(*operation)).ok_or_else(|| {
            let marks: Vec<_> = marking.spellings.iter().map(|(spelling, _)| spelling.as_str()).collect();
            (marking.field, format!("is none of the marks {}; list others in `operation`", marks.join(", ")))
        })
    }
}
