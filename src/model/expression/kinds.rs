//! Which kinds of operands each operation takes, and which kind it gives.

use chrono::NaiveTime;

use super::Kind::{Null, Number, Text, Time, Truth};
use super::{Builtin, Datum, Expr, Kind, Operator};
use crate::model::{ColumnType, Value};

/// An expression, with the kind of its result.
pub struct Typed<C> {
    pub expr: Expr<C>,
    pub kind: Kind,
}

impl<C> Typed<C> {
    pub fn constant(datum: Datum<'static>) -> Self {
        let kind = match datum {
            Datum::Null => Null,
            Datum::Truth(_) => Truth,
            Datum::Number(_) => Number,
            Datum::Text(_) => Text,
            Datum::Time(_) => Time,
        };
        Self { expr: Expr::Constant(datum), kind }
    }

    /// Reads a literal text as a date or a timestamp. It returns `None` for anything else.
    pub fn to_time(&self) -> Option<Self> {
        let Expr::Constant(Datum::Text(text)) = &self.expr else { return None };
        let moment = match Value::from_plain(text, ColumnType::Timestamp) {
            Some(Value::Timestamp(moment)) => moment,
            _ => Value::iso_date(text)?.and_time(NaiveTime::MIN),
        };
        Some(Self::constant(Datum::Time(moment.into())))
    }
}

/// The kinds of one form's operands, and the kind of its result.
type Signature = (&'static [Kind], Kind);

/// Returns the kind of the result, or `None` if the operator does not take such operands.
pub fn of_operator(operator: Operator, left: Kind, right: Kind) -> Option<Kind> {
    let signatures: &[Signature] = match operator {
        Operator::Add => &[(&[Number, Number], Number), (&[Time, Number], Time)],
        Operator::Subtract => {
            &[(&[Number, Number], Number), (&[Time, Number], Time), (&[Time, Time], Number)]
        }
        Operator::Multiply | Operator::Divide => &[(&[Number, Number], Number)],
    };
    first_that_fits(signatures, &[left, right])
}

/// Returns the kind of the result, or `None` if the function does not take such operands. Like [`unify`], it may turn
/// literal text into dates.
pub fn of_builtin<C>(builtin: Builtin, operands: &mut [Typed<C>]) -> Option<Kind> {
    let kinds = kinds_of(operands);
    let signatures: &[Signature] = match builtin {
        // A comparison with NULL never holds, so its filter would drop every row and its check would pass them all.
        Builtin::Compare(_) | Builtin::Between | Builtin::In if kinds.contains(&Null) => return None,
        Builtin::Compare(_) | Builtin::Between | Builtin::In => return unify(operands).map(|_| Truth),
        Builtin::Coalesce if !operands.is_empty() => return unify(operands),
        Builtin::NullIf if operands.len() == 2 => return unify(operands),
        Builtin::Coalesce | Builtin::NullIf => return None,
        Builtin::IsNull => return Some(Truth),
        Builtin::Concat => return Some(Text),
        Builtin::Modulo => &[(&[Number, Number], Number)],
        Builtin::And | Builtin::Or => &[(&[Truth, Truth], Truth)],
        Builtin::Not => &[(&[Truth], Truth)],
        Builtin::Abs => &[(&[Number], Number)],
        Builtin::Round => &[(&[Number], Number), (&[Number, Number], Number)],
        Builtin::Upper | Builtin::Lower | Builtin::Trim => &[(&[Text], Text)],
        Builtin::Length => &[(&[Text], Number)],
        Builtin::Substring => &[(&[Text, Number], Text), (&[Text, Number, Number], Text)],
        Builtin::Replace => &[(&[Text, Text, Text], Text)],
        Builtin::Year | Builtin::Month | Builtin::Day => &[(&[Time], Number)],
    };
    first_that_fits(signatures, &kinds)
}

/// Returns the kind that all operands share, if there is one. Beside a date, literal text is turned into a date.
pub fn unify<C>(operands: &mut [Typed<C>]) -> Option<Kind> {
    if operands.iter().any(|operand| operand.kind == Time) {
        for operand in operands.iter_mut().filter(|operand| operand.kind == Text) {
            *operand = operand.to_time()?;
        }
    }
    let mut kinds = operands.iter().map(|operand| operand.kind).filter(|kind| *kind != Null);
    let first = kinds.next().unwrap_or(Null);
    kinds.all(|kind| kind == first).then_some(first)
}

pub fn kinds_of<C>(operands: &[Typed<C>]) -> Vec<Kind> {
    operands.iter().map(|operand| operand.kind).collect()
}

fn first_that_fits(signatures: &[Signature], given: &[Kind]) -> Option<Kind> {
    let fits = |wanted: &[Kind]| {
        wanted.len() == given.len()
            && wanted.iter().zip(given).all(|(wanted, given)| given == wanted || *given == Null)
    };
    signatures.iter().find(|(wanted, _)| fits(wanted)).map(|(_, result)| *result)
}
