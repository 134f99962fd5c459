//! An expression over one row, in SQL's syntax. The loader computes it, so it gives the same on every server.

mod evaluate;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

use bigdecimal::BigDecimal;
use chrono::NaiveTime;
use regex::Regex;

use super::{ColumnType, Moment, Pass, Value};

#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    pub kind: Kind,
    /// The positions of the values that it reads.
    pub fields: Vec<usize>,
    root: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Truth,
    Number,
    Text,
    Time,
    /// Of a bare NULL, which goes with any other.
    Null,
}

#[derive(Clone, Debug)]
enum Term {
    Field(usize, Kind),
    Constant(Datum<'static>),
    Call(Function, Vec<Term>),
    Like(Box<Term>, Regex),
    /// Where each `when` is a condition, the subject is `true`.
    Case {
        subject: Box<Term>,
        branches: Vec<(Term, Term)>,
        otherwise: Box<Term>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    /// Whether it holds for less, for equal and for greater.
    Compare([bool; 3]),
    Between,
    In,
    And,
    Or,
    Not,
    IsNull,
    Coalesce,
    NullIf,
    Abs,
    Round,
    Concat,
    Upper,
    Lower,
    Trim,
    Length,
    Substring,
    Replace,
    Year,
    Month,
    Day,
}

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Datum<'a> {
    Null,
    Truth(bool),
    Number(BigDecimal),
    Text(Cow<'a, str>),
    Time(Moment),
}

/// One row's values, and for those timestamps that are not of the first pass through their hour, the pass.
#[derive(Clone, Copy)]
pub struct Operands<'r, 'a> {
    pub values: &'r [Value<'a>],
    pub passes: &'r [(usize, Pass)],
}

impl<'r, 'a> Operands<'r, 'a> {
    pub fn of(values: &'r [Value<'a>]) -> Self {
        Self { values, passes: &[] }
    }

    pub fn pass(self, field: usize) -> Pass {
        self.passes.iter().find(|(own, _)| *own == field).map_or(Pass::First, |(_, pass)| *pass)
    }
}

impl Formula {
    /// One that only passes a value on.
    pub fn of_field(name: &str, position: usize, kind: ColumnType) -> Self {
        let kind = Kind::from(kind);
        Self { text: name.to_owned(), kind, fields: vec![position], root: Term::Field(position, kind) }
    }

    /// Whether a result of these `values` is text that the input has spelled, and none of the formula's own constants.
    pub fn is_text_of_input(&self, result: &Datum, values: &[Value]) -> bool {
        let is_passed_on = |text: &str| {
            self.fields.iter().filter_map(|&field| values[field].as_text()).any(|own| std::ptr::eq(own, text))
        };
        match result {
            Datum::Text(Cow::Borrowed(text)) => is_passed_on(text),
            other => matches!(other, Datum::Text(_)),
        }
    }

    /// For a condition. None where it is NULL.
    pub fn holds(&self, row: Operands) -> Result<Option<bool>, String> {
        Ok(self.evaluate(row)?.truth())
    }
}

impl From<ColumnType> for Kind {
    fn from(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Bool => Self::Truth,
            ColumnType::Varchar(_) | ColumnType::LongText => Self::Text,
            ColumnType::Date | ColumnType::Timestamp | ColumnType::DayNumber => Self::Time,
            ColumnType::Int | ColumnType::Bigint | ColumnType::Decimal { .. } | ColumnType::Double => {
                Self::Number
            }
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truth => "a condition",
            Self::Number => "a number",
            Self::Text => "text",
            Self::Time => "a date",
            Self::Null => "NULL",
        })
    }
}

impl Datum<'_> {
    fn truth(&self) -> Option<bool> {
        if let Self::Truth(truth) = self { Some(*truth) } else { None }
    }
}

/// As clean input would spell it, so NULL is empty.
impl fmt::Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Truth(truth) => u8::from(*truth).fmt(f),
            Self::Number(number) => number.write_plain_string(f),
            Self::Text(text) => f.write_str(text),
            Self::Time(Moment { local, .. }) if local.time() == NaiveTime::MIN => local.date().fmt(f),
            Self::Time(moment) => moment.local.fmt(f),
        }
    }
}
