//! Tidies a value and gives it its declared type, in SQL that takes only the plainest spellings.

use super::Obstacle;
use crate::db::{Dialect, Holds, ResultColumn, RowSql, Sql};
use crate::model::{Case, ColumnType, Field, Value, Zone};
use crate::source::cell::Spelling;

/// A year from 1600 on, and one of those that is a leap year.
const YEAR: &str = "(1[6-9]|[2-9][0-9])[0-9]{2}";
const LEAP_YEAR: &str = "((1[6-9]|[2-9][0-9])(0[48]|[2468][048]|[13579][26])|([2468][048]|16|[3579][26])00)";
const TIME: &str = "([ T]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\\.[0-9]{1,6})?)?";
const TRUTHS: [&str; 6] = ["1", "true", "t", "yes", "y", "on"];
const FALSEHOODS: [&str; 6] = ["0", "false", "f", "no", "n", "off"];

/// The pattern of the days that the calendar has, with this between their parts.
fn calendar_day(gap: &str) -> String {
    let any_month = format!("(0[1-9]|1[0-2]){gap}(0[1-9]|1[0-9]|2[0-8])");
    let last_days = format!("(0[13-9]|1[0-2]){gap}(29|30)|(0[13578]|1[02]){gap}31");
    format!("({YEAR}{gap}({any_month}|{last_days})|{LEAP_YEAR}{gap}02{gap}29)")
}

/// An expression, with the values that it can have.
#[derive(Clone)]
pub struct Term {
    pub sql: Sql,
    pub holds: Holds,
}

impl Term {
    pub fn null() -> Self {
        Self { sql: "NULL".into(), holds: Holds::Null }
    }

    fn of(kind: ColumnType, sql: Sql) -> Self {
        Self { sql, holds: Holds::of(kind) }
    }
}

pub struct Typist<'a> {
    pub dialect: &'a dyn Dialect,
    pub rows: &'a dyn RowSql,
    zone: Zone,
    /// The conditions that put a row in doubt. Each can be computed where none before it holds.
    pub doubts: Vec<Sql>,
    pub examples: Vec<Sql>,
}

impl<'a> Typist<'a> {
    pub fn new(dialect: &'a dyn Dialect, zone: Zone) -> Self {
        Self { dialect, rows: dialect.row_sql(), zone, doubts: Vec::new(), examples: Vec::new() }
    }

    pub fn cell(&self, ResultColumn { name, holds }: &ResultColumn) -> Term {
        let cell = format!("i.{}", self.rows.result_name(name));
        let is_text = matches!(holds, Holds::Text { .. } | Holds::Null);
        Term { sql: if is_text { self.rows.null_if_empty(&cell) } else { cell }, holds: *holds }
    }

    /// A value that the warehouse file spells.
    pub fn literal(&self, text: &str, kind: ColumnType) -> Result<Term, Obstacle> {
        if text.is_empty() {
            return Ok(Term::null());
        }
        let (value, _) = Spelling::plain(self.zone)
            .read(text, kind)
            .map_err(|problem| format!("would be {text:?}, which {problem}"))?;
        Ok(Term::of(kind, self.dialect.typed_literal(value)))
    }

    pub fn constant(&self, text: &str, field: &Field) -> Result<Term, Obstacle> {
        let text = if field.tidying.trim || !field.kind.is_text() { text.trim() } else { text };
        match field.tidying.case {
            None => self.literal(text, field.kind),
            Some(Case::Upper) => self.literal(&text.to_uppercase(), field.kind),
            Some(Case::Lower) => self.literal(&text.to_lowercase(), field.kind),
        }
    }

    /// The value as a column of its type stores it.
    pub fn stored(&self, term: &Term, kind: ColumnType) -> Sql {
        if kind == ColumnType::DayNumber && term.holds != Holds::Null {
            self.rows.day_number(&term.sql)
        } else {
            term.sql.clone()
        }
    }

    fn list<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> Sql {
        let literals = texts
            .into_iter()
            .filter(|text| !text.is_empty())
            .map(|text| self.dialect.typed_literal(Value::Text(text)));
        literals.collect::<Vec<_>>().join(", ")
    }

    /// The condition that a text is there, and is none of these.
    pub fn is_none_of<'t>(&self, text: &str, known: impl IntoIterator<Item = &'t str>) -> Sql {
        match self.list(known).as_str() {
            "" => format!("{text} IS NOT NULL"),
            list => format!("{text} NOT IN ({list})"),
        }
    }

    fn doubt_unless(&mut self, text: &str, pattern: &str) {
        self.doubts.push(format!("NOT {}", self.rows.matches(text, pattern)));
    }

    /// Applies `trim`, the spellings of NULL and `case` to a text. Any other value stays as it is.
    pub fn tidied(&mut self, mut term: Term, field: &Field, nulls: &[String]) -> Term {
        if !matches!(term.holds, Holds::Text { .. }) {
            return term;
        }
        if !field.kind.is_text() {
            // Any other white space fails the pattern of the type.
            term.sql = self.without_spaces(&term.sql);
        } else if field.tidying.trim {
            term.sql = self.trimmed(&term.sql);
        }
        let nulls = self.list(nulls.iter().map(String::as_str));
        if !nulls.is_empty() {
            term.sql = format!("CASE WHEN {0} NOT IN ({nulls}) THEN {0} END", term.sql);
        }
        if let Some(case) = field.tidying.case {
            term.sql = self.cased(&term.sql, case);
        }
        term
    }

    fn without_spaces(&self, text: &str) -> Sql {
        self.rows.null_if_empty(&format!("TRIM({text})"))
    }

    /// SQL trims only spaces, and the loader all white space.
    pub fn trimmed(&mut self, text: &str) -> Sql {
        let trimmed = self.without_spaces(text);
        self.doubt_unless(&trimmed, "[[:alnum:][:punct:]](.*[[:alnum:][:punct:]])?");
        trimmed
    }

    /// Servers differ in the case of letters beyond ASCII.
    pub fn cased(&mut self, text: &str, case: Case) -> Sql {
        self.doubt_unless(text, "[ -~]*");
        format!("{}({text})", if case == Case::Upper { "UPPER" } else { "LOWER" })
    }

    /// Gives a value its declared type. `mark` is the decimal mark of numbers that come as text.
    pub fn converted(&mut self, term: Term, kind: ColumnType, mark: char) -> Result<Term, Obstacle> {
        use ColumnType::{Bigint, Bool, Date, DayNumber, Decimal, Double, Int, LongText, Timestamp, Varchar};
        let Term { sql: value, holds } = &term;
        let is_whole = matches!(holds, Holds::Number { digits: None | Some((_, 0)) });
        let sql = match (*holds, kind) {
            (Holds::Null, _) => return Ok(term),
            (Holds::Number { digits }, Int | Bigint | Decimal { .. }) => {
                self.exact_number(value, digits, kind)
            }
            (Holds::Text { .. }, Int | Bigint | Decimal { .. }) => self.number_of_text(value, kind, mark),
            (Holds::Double, Double) => {
                // On Oracle, what is no number is above all that are.
                self.doubts.push(format!("ABS({value}) > {}", self.dialect.literal(Value::Double(f64::MAX))));
                term.sql
            }
            (Holds::Number { .. }, Bool) if is_whole => {
                self.doubts.push(format!("{value} NOT IN (0, 1)"));
                term.sql
            }
            (Holds::Text { .. }, Bool) => {
                let lower = self.cased(value, Case::Lower);
                self.doubts.push(self.is_none_of(&lower, TRUTHS.into_iter().chain(FALSEHOODS)));
                format!(
                    "CASE WHEN {lower} IN ({}) THEN 1 WHEN {value} IS NOT NULL THEN 0 END",
                    self.list(TRUTHS)
                )
            }
            (Holds::Text { length }, Varchar(limit)) if length > limit => {
                self.doubts.push(format!("{} > {limit}", self.rows.characters(value)));
                term.sql
            }
            (Holds::Text { .. }, Varchar(_) | LongText) => return Ok(term),
            (Holds::Number { digits }, Varchar(_) | LongText | Date | DayNumber) if is_whole => {
                let number = self.exact_number(value, digits, Bigint);
                let text =
                    Term { sql: self.rows.plain_text(&number, *holds), holds: Holds::Text { length: 20 } };
                return self.converted(text, kind, mark);
            }
            (Holds::Text { .. }, Date | DayNumber) => {
                self.doubt_unless(value, "[0-9]{4}(-[0-9]{2}-|[0-9]{2})[0-9]{2}");
                let digits = format!("REPLACE({value}, '-', '')");
                self.doubt_unless(&digits, &calendar_day(""));
                self.rows.day(&digits)
            }
            (Holds::Text { .. }, Timestamp) => {
                self.doubt_unless(value, &(calendar_day("-") + TIME));
                self.rows.moment(&format!("REPLACE({value}, 'T', ' ')"))
            }
            (Holds::Day, Date | DayNumber) => term.sql,
            (Holds::Moment { .. }, Date | DayNumber) => self.rows.without_time(value),
            (Holds::Day | Holds::Moment { decimals: 0 }, Timestamp) => self.rows.timestamp(value),
            (Holds::Moment { decimals }, Timestamp) => {
                self.doubts.extend((decimals > 6).then(|| self.rows.is_finer(value, 6)));
                term.sql
            }
            _ => {
                return Err(format!(
                    "is a {kind} that comes as {}, which servers convert differently",
                    describe(*holds)
                ));
            }
        };
        Ok(Term::of(kind, sql))
    }

    /// Nothing is rounded, so a number that does not fit is in doubt.
    fn exact_number(&mut self, number: &str, digits: Option<(u8, u8)>, kind: ColumnType) -> Sql {
        let (safe_digits, scale, [lowest, highest]) = match kind {
            ColumnType::Decimal { precision, scale } => {
                let units = 10_i128.pow(precision.into()) - 1;
                (precision - scale, scale, [-units, units].map(|units| Value::Decimal { units, scale }))
            }
            ColumnType::Int => (9, 0, [i32::MIN, i32::MAX].map(|limit| Value::Int(limit.into()))),
            _ => (18, 0, [i64::MIN, i64::MAX].map(Value::Int)),
        };
        if digits.is_none_or(|(whole, _)| whole > safe_digits) {
            self.doubts.push(format!("{number} NOT BETWEEN {lowest} AND {highest}"));
        }
        if digits.is_none_or(|(_, decimals)| decimals > scale) {
            // This cuts only zeros, which would otherwise show where the number becomes text.
            let truncated = self.rows.truncated(number, scale);
            self.doubts.push(format!("{number} <> {truncated}"));
            return truncated;
        }
        number.to_owned()
    }

    fn number_of_text(&mut self, text: &str, kind: ColumnType, mark: char) -> Sql {
        let Holds::Number { digits: Some((whole, scale)) } = Holds::of(kind) else {
            unreachable!("the type is exact")
        };
        let before = if whole > 0 { format!("[0-9]{{1,{whole}}}") } else { "0".into() };
        // Oracle writes a half as `.5`.
        let pattern = match scale {
            0 => before,
            _ => format!("{before}|({before})?[{mark}][0-9]{{1,{scale}}}"),
        };
        self.doubt_unless(text, &format!("-?({pattern})"));
        let pointed = if mark == '.' { text.to_owned() } else { format!("REPLACE({text}, ',', '.')") };
        let number = self.rows.number(&pointed, scale);
        // A column is refused if it has two decimal marks, or a currency sign on only some of its amounts.
        self.examples.push(format!("{number} <> 0"));
        self.examples.extend((scale > 0).then(|| format!("INSTR({text}, '{mark}') > 0")));
        self.exact_number(&number, Some((whole, scale)), kind)
    }
}

fn describe(holds: Holds) -> &'static str {
    match holds {
        Holds::Number { digits: None | Some((_, 0)) } => "an exact number",
        Holds::Number { .. } => "a number with decimals",
        Holds::Double => "a double",
        Holds::Day | Holds::Moment { .. } => "a date",
        Holds::Text { .. } => "text",
        Holds::Null => "NULL",
        Holds::Other(what) => what,
    }
}
