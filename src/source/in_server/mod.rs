//! Says in SQL what the parser does with a query's rows, so that the server can type and check them where they are.
//!
//! The SQL does not find out what is wrong with a row. It only tells the rows that it is sure of from those in doubt, and the
//! parser judges the latter. So rejects and their reasons are the same wherever the rows are, and a condition here is safe
//! as long as it doubts too much.

mod conversion;
mod formula;
mod limits;

use indexmap::IndexSet;

use self::conversion::{Term, Typist};
use super::coverage::Coverage;
use super::header::Header;
use super::result::header_of;
use crate::db::{Dialect, FoundColumn, Holds, ResultColumn, Sql};
use crate::model::{
    ColumnType, Derived, Field, Input, MapEntries, Operation, Source, Take, Unmapped, Value, Zone,
};

/// Oracle joins the hashes of a row's cells into one text.
const MOST_CELLS: usize = 300;
/// A longer map belongs in a table.
const MOST_CODES: usize = 200;

/// Why the loader must take a table's rows. It is a clause that can stand by itself.
pub type Obstacle = String;

/// The expressions call the table of landed rows `i`. Its columns have the names of the query's.
#[derive(Clone)]
pub struct Typing {
    pub header: Header,
    /// The columns of the result that are read, in its order.
    pub cells: Vec<ResultColumn>,
    /// Each field's value, as a column of its type stores it. It can be computed only for rows that are not in doubt.
    pub values: Vec<Sql>,
    /// For a fact, the day of any row, or NULL if that is in doubt.
    pub day: Option<Sql>,
    /// The condition that a row is in doubt.
    pub is_in_doubt: Sql,
    /// The source's `filter`.
    pub filter: Option<Sql>,
    /// For each check that only warns, its position and the condition that a row fails it.
    pub warnings: Vec<(usize, Sql)>,
    /// Conditions on rows that show how a column writes its numbers. The parser must see one of each beside any other spelling.
    pub examples: Vec<Sql>,
}

/// What a source is typed for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub source: &'a Source,
    /// The columns of its one query.
    pub columns: &'a [ResultColumn],
    /// The stored columns as the table has them, each after the position of its field.
    pub found: &'a [(usize, &'a FoundColumn)],
    pub zone: Zone,
}

/// The columns that a query is taken to have where no server can be asked: those that are wanted, with their declared types.
pub fn assumed_columns(dialect: &dyn Dialect, source: &Source) -> Vec<ResultColumn> {
    let mut columns: Vec<ResultColumn> = Vec::new();
    for field in &source.fields {
        let Take::Column([name, ..]) = source.inputs[0].take(field) else { continue };
        let name = dialect.stored_name(name);
        if columns.iter().all(|known| known.name != name) {
            columns.push(ResultColumn { name, holds: Holds::of(field.kind) });
        }
    }
    columns
}

impl Typing {
    pub fn new(dialect: &dyn Dialect, subject: Subject, coverage: Coverage) -> Result<Self, Obstacle> {
        let Subject { source, columns, found, zone } = subject;
        let input = &source.inputs[0];
        let wanted = input.wanted(&source.fields, coverage.last_day());
        let names = columns.iter().map(|column| column.name.clone()).collect();
        let (header, is_kept) =
            header_of(names, &wanted).map_err(|problem| format!("the query {}", problem.cause))?;
        let cells: Vec<_> = columns
            .iter()
            .zip(is_kept)
            .filter(|(_, is_kept)| *is_kept)
            .map(|(cell, _)| cell.clone())
            .collect();
        if cells.is_empty() || cells.len() > MOST_CELLS {
            return Err(format!("the query gives it no columns, or more than {MOST_CELLS}"));
        }
        let mut fields = Fields {
            typist: Typist::new(dialect, zone),
            source,
            input,
            coverage,
            header: &header,
            cells: &cells,
            terms: Vec::new(),
        };
        fields.terms = vec![Term::null(); source.fields.len()];
        // The date comes first, so that its doubts alone guard the day.
        let dating = source.reading_order(source.date);
        dating.iter().try_for_each(|&field| fields.read(field))?;
        let day = source.date.map(|field| fields.guarded_day(field));
        fields.typist.doubts.extend(source.date.map(|field| format!("{} IS NULL", fields.terms[field].sql)));
        let others =
            source.reading_order(0..source.fields.len()).into_iter().filter(|field| !dating.contains(field));
        others.into_iter().try_for_each(|field| fields.read(field))?;

        let Fields { mut typist, terms, .. } = fields;
        let filter = input.filter.as_ref().map(|filter| typist.condition_of(filter, &terms)).transpose()?;
        let mut faults = Vec::new();
        let mut warnings = Vec::new();
        for (position, check) in source.checks.iter().enumerate() {
            let fails = format!("NOT ({})", typist.condition_of(&check.rule, &terms)?);
            if check.rejects { faults.push(fails) } else { warnings.push((position, fails)) }
        }
        for (position, (field, term)) in source.fields.iter().zip(&terms).enumerate() {
            let column = found.iter().find(|(own, _)| *own == position).map(|(_, column)| *column);
            let is_needed = field.required && (field.is_for_lookup || !field.is_early(coverage.last_day()));
            let is_sorted_by = source.order_by == Some(position) || source.key.contains(&position);
            if is_needed || is_sorted_by || column.is_some_and(|column| !column.nullable) {
                faults.push(format!("{} IS NULL", term.sql));
            }
            faults.extend(
                column
                    .map(|column| limits::misfits(dialect, term, field, column))
                    .transpose()?
                    .into_iter()
                    .flatten(),
            );
        }
        if let Some(field) =
            source.order_by.filter(|&field| matches!(terms[field].holds, Holds::Text { .. } | Holds::Double))
        {
            return Err(format!(
                "servers differ in how they sort `{}` for `order_by`",
                source.fields[field].name
            ));
        }
        if let Some(marking) = &source.operation {
            let inserts = marking.spellings.iter().filter(|(_, operation)| *operation == Operation::Insert);
            let inserts = inserts.map(|(mark, _)| mark.as_str());
            typist.doubts.push(typist.is_none_of(&terms[marking.field].sql, inserts));
        }
        // The parser passes over a row that has nothing in it.
        let is_empty = |cell: &ResultColumn| format!("{} IS NULL", typist.cell(cell).sql);
        let is_blank = cells.iter().map(is_empty).collect::<Vec<_>>().join(" AND ");
        let is_told_by_fault = filter.is_none() && cells.iter().any(|cell| faults.contains(&is_empty(cell)));
        typist.doubts.extend((!is_told_by_fault).then_some(is_blank));

        // An external table may show its file's header, which the parser rejects.
        let has_name = |cell: &ResultColumn| {
            format!(
                "INSTR({}, {}) > 0",
                typist.cell(cell).sql,
                dialect.typed_literal(cell.name.as_str().into())
            )
        };
        if cells.iter().all(|cell| matches!(cell.holds, Holds::Text { .. })) {
            typist.doubts.push(cells.iter().map(has_name).collect::<Vec<_>>().join(" AND "));
        }

        let mut branches: Vec<_> = typist.doubts.iter().map(|doubt| (doubt.clone(), 1)).collect();
        // A change that the filter leaves out may still concern a loaded row.
        branches.extend(filter.iter().map(|filter| {
            (format!("CASE WHEN {filter} THEN 1 END IS NULL"), u8::from(source.holds_changes))
        }));
        branches.extend(faults.into_iter().map(|fault| (fault, 1)));
        let branches: IndexSet<_> =
            branches.iter().map(|(when, then)| format!("\n  WHEN {when} THEN {then}")).collect();
        let values =
            source.fields.iter().zip(&terms).map(|(field, term)| typist.stored(term, field.kind)).collect();
        Ok(Self {
            values,
            day,
            is_in_doubt: format!("CASE{}\n  END = 1", Sql::from_iter(branches)),
            filter,
            warnings,
            examples: typist.examples,
            header,
            cells,
        })
    }
}

/// Gives the fields their terms, in the order in which the parser reads them.
struct Fields<'a> {
    typist: Typist<'a>,
    source: &'a Source,
    input: &'a Input,
    coverage: Coverage,
    header: &'a Header,
    cells: &'a [ResultColumn],
    terms: Vec<Term>,
}

impl Fields<'_> {
    fn read(&mut self, position: usize) -> Result<(), Obstacle> {
        let field = &self.source.fields[position];
        let term =
            self.term_of(position, field).map_err(|obstacle| format!("`{}` {obstacle}", field.name))?;
        self.terms[position] = match field.default.as_deref().filter(|default| !default.is_empty()) {
            Some(default) => {
                let default = self
                    .typist
                    .literal(default, field.kind)
                    .map_err(|obstacle| format!("`{}` {obstacle}", field.name))?;
                Term { sql: format!("COALESCE({}, {})", term.sql, default.sql), ..default }
            }
            None => term,
        };
        Ok(())
    }

    fn term_of(&mut self, position: usize, field: &Field) -> Result<Term, Obstacle> {
        let input = self.input;

        let has_format = !field.dates.or(&input.dates).formats.is_empty() && field.kind.is_temporal();
        match (&field.derived, input.take(field)) {
            (Some(Derived::Computed(formula)), _) => {
                let term = self.typist.value_of(formula, &self.terms)?;
                let is_spelled = has_format || field.kind.is_number() && input.decimal == Some(',');
                if is_spelled && matches!(term.holds, Holds::Text { .. }) {
                    return Err(
                        "is computed as text, which may be spelled as the source does or plainly".into()
                    );
                }
                let tidy = self.typist.tidied(term, field, &[]);
                self.typist.converted(tidy, field.kind, '.')
            }
            (Some(Derived::Mapped { map, code, unmapped }), _) => match &map.entries {
                MapEntries::Listed(entries) if entries.len() <= MOST_CODES => {
                    self.mapped(field, entries, code, *unmapped)
                }
                _ => {
                    Err(format!("has {}, which the loader holds; join a table of it in the query", map.title))
                }
            },
            (None, Take::Constant(constant)) => {
                self.typist.constant(&constant.value.on(self.coverage.own_day()), field)
            }
            (None, Take::Column(_)) => {
                let is_read = |other: &&Field| matches!(input.take(other), Take::Column(_));
                let wanted = self.source.fields[..position].iter().filter(is_read).count();
                let Some(cell) = self.header.positions[wanted].map(|at| &self.cells[at]) else {
                    return Ok(Term::null());
                };
                self.cell(cell, field, has_format)
            }
            (None, Take::Derived | Take::Nothing) => Ok(Term::null()),
        }
    }

    fn cell(&mut self, cell: &ResultColumn, field: &Field, has_format: bool) -> Result<Term, Obstacle> {
        let input = self.input;
        let term = self.typist.cell(cell);
        match cell.holds {
            Holds::Other(what) => return Err(format!("comes as {what}")),
            Holds::Null => return Ok(Term::null()),
            Holds::Text { .. } => {}
            _ if let Some(null) =
                input.null.iter().find(|null| null.contains(|letter: char| letter.is_ascii_digit())) =>
            {
                return Err(format!(
                    "does not come as text, and may be the `null` spelling {null:?}; use NULLIF in the query"
                ));
            }
            Holds::Day | Holds::Moment { .. } => {
                self.typist.doubts.push(self.typist.rows.is_odd_day(&term.sql))
            }
            Holds::Number { .. } | Holds::Double => {}
        }
        // A date that comes as one is read as ISO, and a format that starts with the year could read that otherwise.
        let formats = field.dates.or(&input.dates).formats;
        let is_typed = matches!(cell.holds, Holds::Day | Holds::Moment { .. });
        if has_format && (!is_typed || formats.iter().any(|format| format.text.starts_with("%Y-%d"))) {
            return Err("has a `date_format`, which servers read differently; convert it in the query".into());
        }
        let tidy = self.typist.tidied(term, field, &input.null);
        self.typist.converted(tidy, field.kind, input.decimal.unwrap_or('.'))
    }

    fn mapped(
        &mut self,
        field: &Field,
        entries: &[(Vec<String>, String)],
        code: &[usize],
        unmapped: Unmapped,
    ) -> Result<Term, Obstacle> {
        let dialect = self.typist.dialect;
        let last = self.terms[*code.last().expect("a code has a part")].clone();
        let mut tests = Vec::new();
        let mut branches = Sql::new();
        for (parts, value) in entries {
            let is_same = |(&field, part): (&usize, &String)| match Value::from(part.as_str()) {
                Value::Null => format!("{} IS NULL", self.terms[field].sql),
                part => format!("{} = {}", self.terms[field].sql, dialect.typed_literal(part)),
            };
            let test = code.iter().zip(parts).map(is_same).collect::<Vec<_>>().join(" AND ");
            let value = if field.kind.is_text() { value } else { value.trim() };
            branches += &format!(" WHEN {test} THEN {}", self.typist.literal(value, field.kind)?.sql);
            tests.push(format!(" WHEN {test} THEN 0"));
        }
        if entries.iter().all(|(_, value)| value.trim().is_empty()) {
            return Err("has a map without values".into());
        }
        let is_unmapped = format!("CASE{} WHEN {} IS NOT NULL THEN 1 END = 1", tests.concat(), last.sql);
        let sql = match unmapped {
            Unmapped::Keep if field.kind.is_text() => format!("CASE{branches} ELSE {} END", last.sql),
            Unmapped::Null => format!("CASE{branches} END"),
            Unmapped::Keep | Unmapped::Reject => {
                self.typist.doubts.push(is_unmapped);
                format!("CASE{branches} END")
            }
        };
        if unmapped == Unmapped::Keep && field.kind.is_text() {
            return self.typist.converted(
                Term { sql, holds: Holds::of(ColumnType::LongText) },
                field.kind,
                '.',
            );
        }
        Ok(Term { sql, holds: Holds::of(field.kind) })
    }

    fn guarded_day(&self, field: usize) -> Sql {
        let Term { sql, holds } = &self.terms[field];
        let day =
            if let Holds::Moment { .. } = holds { self.typist.rows.without_time(sql) } else { sql.clone() };
        let guards: Sql = self.typist.doubts.iter().map(|doubt| format!(" WHEN {doubt} THEN NULL")).collect();
        if guards.is_empty() { day } else { format!("CASE{guards} ELSE {day} END") }
    }
}
