//! A formula's value on one row. Numbers are exact, and NULL spreads as it does in SQL.

use std::borrow::Cow;
use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use chrono::{Datelike, NaiveTime, TimeDelta};

use super::{Datum, Formula, Function, Kind, Operands, Term};
use crate::model::{Moment, Pass, Value};

/// More than any exact column holds, so that a quotient that was cut never fits one.
const QUOTIENT_DIGITS: u64 = 40;
/// Each `replace` could otherwise multiply the length of the one within it.
const MAX_TEXT: usize = 4 << 20;
const MAX_ROUNDED_PLACES: i64 = 38;

impl Formula {
    pub fn evaluate<'a>(&'a self, row: Operands<'_, 'a>) -> Result<Datum<'a>, String> {
        self.root.evaluate(row)
    }
}

impl Term {
    fn evaluate<'a>(&'a self, row: Operands<'_, 'a>) -> Result<Datum<'a>, String> {
        Ok(match self {
            Self::Field(position, kind) => datum(row.values[*position], *kind, row.pass(*position)),
            Self::Constant(Datum::Text(text)) => Datum::Text(Cow::Borrowed(text)),
            Self::Constant(other) => other.clone(),
            Self::Like(text, pattern) => match text.evaluate(row)? {
                Datum::Text(text) => Datum::Truth(pattern.is_match(&text)),
                _ => Datum::Null,
            },
            Self::Case { subject, branches, otherwise } => {
                let subject = subject.evaluate(row)?;
                for (test, result) in branches {
                    if order(&subject, &test.evaluate(row)?) == Some(Ordering::Equal) {
                        return result.evaluate(row);
                    }
                }
                otherwise.evaluate(row)?
            }
            Self::Call(function, operands) => {
                let operands = operands.iter().map(|operand| operand.evaluate(row));
                call(*function, &operands.collect::<Result<Vec<_>, _>>()?)?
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
        // As it was written, and not the binary fraction that is nearest to that.
        Value::Double(number) => number.to_string().parse().map_or(Datum::Null, Datum::Number),
        Value::Text(text) => Datum::Text(text.into()),
        Value::Date(day) => Datum::Time(day.and_time(NaiveTime::MIN).into()),
        Value::Timestamp(local) => Datum::Time(Moment { local, pass }),
    }
}

fn order(a: &Datum, b: &Datum) -> Option<Ordering> {
    a.partial_cmp(b).filter(|_| *a != Datum::Null && *b != Datum::Null)
}

/// `decisive` if any is, and otherwise NULL if any is.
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

fn text(text: String) -> Datum<'static> {
    if text.is_empty() { Datum::Null } else { Datum::Text(text.into()) }
}

fn whole(number: &BigDecimal) -> Result<i64, String> {
    let whole = number.to_i64().filter(|_| number.is_integer());
    whole.ok_or_else(|| format!("{} is not the whole number that is needed", number.to_plain_string()))
}

fn quotient(a: &BigDecimal, b: &BigDecimal) -> Datum<'static> {
    match b.is_zero() {
        true => Datum::Null,
        false => Datum::Number((a / b).with_prec(QUOTIENT_DIGITS).normalized()),
    }
}

fn call<'a>(function: Function, operands: &[Datum<'a>]) -> Result<Datum<'a>, String> {
    use Datum::{Null, Number, Text, Time, Truth};
    Ok(match (function, operands) {
        (Function::IsNull, [value]) => Truth(*value == Null),
        (Function::Coalesce, values) => values.iter().find(|value| **value != Null).cloned().unwrap_or(Null),
        (Function::NullIf, [a, b]) if a != b => a.clone(),
        (Function::And | Function::Or, both) => {
            connected(function == Function::Or, both.iter().map(Datum::truth))
        }
        (Function::Not, [Truth(truth)]) => Truth(!truth),
        (Function::Compare(holds), [a, b]) => {
            order(a, b).map_or(Null, |order| Truth(holds[(order as i8 + 1) as usize]))
        }
        (Function::Between, [value, low, high]) => {
            connected(false, [order(low, value), order(value, high)].map(|order| order.map(Ordering::is_le)))
        }
        (Function::In, [value, list @ ..]) => {
            connected(true, list.iter().map(|item| order(value, item).map(Ordering::is_eq)))
        }
        (Function::Add, [Number(a), Number(b)]) => Number(a + b),
        (Function::Subtract, [Number(a), Number(b)]) => Number(a - b),
        (Function::Multiply, [Number(a), Number(b)]) => Number(a * b),
        (Function::Divide, [Number(a), Number(b)]) => quotient(a, b),
        (Function::Modulo, [Number(a), Number(b)]) if !b.is_zero() => Number(a % b),
        (Function::Abs, [Number(number)]) => Number(number.abs()),
        (Function::Round, [Number(number)]) => Number(number.with_scale_round(0, RoundingMode::HalfUp)),
        (Function::Round, [Number(number), Number(places)]) => {
            let places = whole(places)?.clamp(-MAX_ROUNDED_PLACES, MAX_ROUNDED_PLACES);
            Number(number.with_scale_round(places, RoundingMode::HalfUp))
        }
        (Function::Add | Function::Subtract, [Time(moment), Number(days)]) => {
            let days = whole(days)?.saturating_mul(if function == Function::Add { 1 } else { -1 });
            let moved = TimeDelta::try_days(days).and_then(|days| moment.local.checked_add_signed(days));
            Time(moved.ok_or("the date is out of range")?.into())
        }
        (Function::Subtract, [Time(a), Time(b)]) => {
            quotient(&a.since(*b).num_milliseconds().into(), &86_400_000.into())
        }
        (Function::Year, [Time(moment)]) => Number(moment.local.year().into()),
        (Function::Month, [Time(moment)]) => Number(moment.local.month().into()),
        (Function::Day, [Time(moment)]) => Number(moment.local.day().into()),
        (Function::Concat, values) => text(values.iter().map(ToString::to_string).collect()),
        (Function::Upper, [Text(value)]) => text(value.to_uppercase()),
        (Function::Lower, [Text(value)]) => text(value.to_lowercase()),
        (Function::Trim, [Text(value)]) => text(value.trim().into()),
        (Function::Length, [Text(value)]) => Number((value.chars().count() as u64).into()),
        (Function::Substring, [Text(value), Number(start)]) => substring(value, whole(start)?, i64::MAX),
        (Function::Substring, [Text(value), Number(start), Number(length)]) => {
            substring(value, whole(start)?, whole(length)?)
        }
        (Function::Replace, [value, Null, _]) => value.clone(),
        (Function::Replace, [Text(value), Text(old), new]) => {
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

/// The first character is 1, and the last -1.
fn substring(value: &str, start: i64, length: i64) -> Datum<'static> {
    let skipped = if start < 0 { value.chars().count() as i64 + start } else { (start - 1).max(0) };
    let (skipped, length) =
        (usize::try_from(skipped).unwrap_or(usize::MAX), usize::try_from(length).unwrap_or(0));
    text(value.chars().skip(skipped).take(length).collect())
}
