//! Computes a formula's value on one row. Numbers are exact, and NULL spreads as it does in SQL.

use std::borrow::Cow;
use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use chrono::{Datelike, NaiveTime, TimeDelta};

use super::{FieldRef, Formula, Operands};
use crate::model::expression::{Builtin, Comparison};
use crate::model::{Datum, Expr, Kind, Moment, Operator, Pass, Value};

/// A quotient has more digits than any exact column holds, so that one that was cut short never fits a column.
const QUOTIENT_DIGITS: u64 = 40;
/// Without a limit, each `replace` could multiply the length of the text from the one within it.
const MAX_TEXT: usize = 4 << 20;
const MAX_ROUNDED_PLACES: i64 = 38;
const MILLISECONDS_OF_DAY: i64 = 86_400_000;

impl Formula {
    pub fn evaluate<'a>(&'a self, row: Operands<'_, 'a>) -> Result<Datum<'a>, String> {
        self.root.evaluate(row)
    }
}

impl Expr<FieldRef> {
    fn evaluate<'a>(&'a self, row: Operands<'_, 'a>) -> Result<Datum<'a>, String> {
        Ok(match self {
            Self::Column(FieldRef { position, kind }) => {
                datum(row.values[*position], *kind, row.pass(*position))
            }
            Self::Number(number) => datum(*number, Kind::Number, Pass::First),
            Self::Constant(Datum::Text(text)) => Datum::Text(Cow::Borrowed(text)),
            Self::Constant(other) => other.clone(),
            Self::Negated(inner) => {
                arithmetic(&Datum::Number(BigDecimal::zero()), Operator::Subtract, &inner.evaluate(row)?)?
            }
            Self::Binary(left, operator, right) => {
                arithmetic(&left.evaluate(row)?, *operator, &right.evaluate(row)?)?
            }
            Self::Call(builtin, operands) => {
                let operands = operands.iter().map(|operand| operand.evaluate(row));
                call(*builtin, &operands.collect::<Result<Vec<_>, _>>()?)?
            }
            Self::Like(text, pattern) => match text.evaluate(row)? {
                Datum::Text(text) => Datum::Truth(pattern.matches(&text)),
                _ => Datum::Null,
            },
            Self::Case { subject, branches, otherwise } => {
                let subject = match subject {
                    Some(subject) => subject.evaluate(row)?,
                    None => Datum::Truth(true),
                };
                for (test, result) in branches {
                    if order(&subject, &test.evaluate(row)?) == Some(Ordering::Equal) {
                        return result.evaluate(row);
                    }
                }
                otherwise.evaluate(row)?
            }
        })
    }
}

fn datum(value: Value, kind: Kind, pass: Pass) -> Datum {
    match value {
        Value::Null => Datum::Null,
        Value::Int(number) if kind == Kind::Truth => Datum::Truth(number == 1),
        Value::Int(number) => Datum::Number(number.into()),
        Value::Decimal { units, scale } => Datum::Number(BigDecimal::new(units.into(), scale.into())),
        // A double counts as it was written, and not as the binary fraction that is nearest to that.
        Value::Double(number) => number.to_string().parse().map_or(Datum::Null, Datum::Number),
        Value::Text(text) => Datum::Text(text.into()),
        Value::Date(day) => Datum::Time(day.and_time(NaiveTime::MIN).into()),
        Value::Timestamp(local) => Datum::Time(Moment { local, pass }),
    }
}

/// Returns `None` if either value is NULL.
fn order(a: &Datum, b: &Datum) -> Option<Ordering> {
    if *a == Datum::Null || *b == Datum::Null {
        return None;
    }
    a.partial_cmp(b)
}

fn holds(comparison: Comparison, order: Ordering) -> bool {
    match comparison {
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::GreaterOrEqual => order.is_ge(),
        Comparison::Greater => order.is_gt(),
    }
}

/// Joins conditions as SQL does. One that is `decisive` settles the result: true for OR, and false for AND. Otherwise
/// one that is NULL makes the result NULL.
fn connected(decisive: bool, truths: impl IntoIterator<Item = Option<bool>>) -> Datum<'static> {
    let mut result = Datum::Truth(!decisive);
    for truth in truths {
        match truth {
            Some(truth) if truth == decisive => return Datum::Truth(decisive),
            Some(_) => {}
            None => result = Datum::Null,
        }
    }
    result
}

/// Empty text is NULL.
fn text(text: String) -> Datum<'static> {
    if text.is_empty() { Datum::Null } else { Datum::Text(text.into()) }
}

fn whole(number: &BigDecimal) -> Result<i64, String> {
    match number.to_i64() {
        Some(whole) if number.is_integer() => Ok(whole),
        _ => Err(format!("{} is not the whole number that is needed", number.to_plain_string())),
    }
}

fn quotient(a: &BigDecimal, b: &BigDecimal) -> Datum<'static> {
    if b.is_zero() { Datum::Null } else { Datum::Number((a / b).with_prec(QUOTIENT_DIGITS).normalized()) }
}

fn days_later(moment: &Moment, days: i64) -> Result<Datum<'static>, String> {
    let moved = TimeDelta::try_days(days).and_then(|days| moment.local.checked_add_signed(days));
    Ok(Datum::Time(moved.ok_or("the date is out of range")?.into()))
}

fn arithmetic(left: &Datum, operator: Operator, right: &Datum) -> Result<Datum<'static>, String> {
    use Datum::{Null, Number, Time};
    Ok(match (left, operator, right) {
        (Number(a), Operator::Add, Number(b)) => Number(a + b),
        (Number(a), Operator::Subtract, Number(b)) => Number(a - b),
        (Number(a), Operator::Multiply, Number(b)) => Number(a * b),
        (Number(a), Operator::Divide, Number(b)) => quotient(a, b),
        (Time(moment), Operator::Add, Number(days)) => days_later(moment, whole(days)?)?,
        (Time(moment), Operator::Subtract, Number(days)) => {
            days_later(moment, whole(days)?.saturating_neg())?
        }
        (Time(a), Operator::Subtract, Time(b)) => {
            quotient(&a.since(*b).num_milliseconds().into(), &MILLISECONDS_OF_DAY.into())
        }
        // The parser has checked the operands' kinds, so one of them is NULL.
        _ => Null,
    })
}

fn call<'a>(builtin: Builtin, operands: &[Datum<'a>]) -> Result<Datum<'a>, String> {
    use Datum::{Null, Number, Text, Time, Truth};
    Ok(match (builtin, operands) {
        (Builtin::IsNull, [value]) => Truth(*value == Null),
        (Builtin::Coalesce, values) => values.iter().find(|value| **value != Null).cloned().unwrap_or(Null),
        (Builtin::NullIf, [a, b]) if a != b => a.clone(),
        (Builtin::And, both) => connected(false, both.iter().map(Datum::truth)),
        (Builtin::Or, both) => connected(true, both.iter().map(Datum::truth)),
        (Builtin::Not, [Truth(truth)]) => Truth(!truth),
        (Builtin::Compare(comparison), [a, b]) => {
            order(a, b).map_or(Null, |order| Truth(holds(comparison, order)))
        }
        (Builtin::Between, [value, low, high]) => {
            connected(false, [order(low, value), order(value, high)].map(|order| order.map(Ordering::is_le)))
        }
        (Builtin::In, [value, list @ ..]) => {
            connected(true, list.iter().map(|item| order(value, item).map(Ordering::is_eq)))
        }
        (Builtin::Modulo, [Number(a), Number(b)]) if !b.is_zero() => Number(a % b),
        (Builtin::Abs, [Number(number)]) => Number(number.abs()),
        (Builtin::Round, [Number(number)]) => Number(number.with_scale_round(0, RoundingMode::HalfUp)),
        (Builtin::Round, [Number(number), Number(places)]) => {
            let places = whole(places)?.clamp(-MAX_ROUNDED_PLACES, MAX_ROUNDED_PLACES);
            Number(number.with_scale_round(places, RoundingMode::HalfUp))
        }
        (Builtin::Year, [Time(moment)]) => Number(moment.local.year().into()),
        (Builtin::Month, [Time(moment)]) => Number(moment.local.month().into()),
        (Builtin::Day, [Time(moment)]) => Number(moment.local.day().into()),
        (Builtin::Concat, values) => text(values.iter().map(ToString::to_string).collect()),
        (Builtin::Upper, [Text(value)]) => text(value.to_uppercase()),
        (Builtin::Lower, [Text(value)]) => text(value.to_lowercase()),
        (Builtin::Trim, [Text(value)]) => text(value.trim().into()),
        (Builtin::Length, [Text(value)]) => Number((value.chars().count() as u64).into()),
        (Builtin::Substring, [Text(value), Number(start)]) => substring(value, whole(start)?, i64::MAX),
        (Builtin::Substring, [Text(value), Number(start), Number(length)]) => {
            substring(value, whole(start)?, whole(length)?)
        }
        (Builtin::Replace, [value, Null, _]) => value.clone(),
        (Builtin::Replace, [Text(value), Text(old), new]) => {
            let new = new.to_string();
            if value.matches(&**old).count().saturating_mul(new.len()) + value.len() > MAX_TEXT {
                return Err(format!("the text would pass the limit of {} MiB", MAX_TEXT >> 20));
            }
            text(value.replace(&**old, &new))
        }
        // The parser has checked their kinds, so one of them is NULL or a divisor is zero.
        _ => Null,
    })
}

/// The first character is at 1, and the last at -1.
fn substring(value: &str, start: i64, length: i64) -> Datum<'static> {
    let skipped = if start < 0 { value.chars().count() as i64 + start } else { (start - 1).max(0) };
    let skipped = usize::try_from(skipped).unwrap_or(usize::MAX);
    let length = usize::try_from(length).unwrap_or(0);
    text(value.chars().skip(skipped).take(length).collect())
}
