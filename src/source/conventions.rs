//! A column keeps to one way of writing its values. Where it shows two, none of its values can be trusted.

use super::cell::{Convention, Shown};
use super::currency::Currency;
use super::{Delivery, Line};
use crate::error::Complaint;

/// What each field has shown first, and where.
pub struct Conventions {
    /// The first convention and its line, by part and field. Each file may have conventions of its own.
    first: Vec<Vec<Option<(Convention, u64)>>>,
    /// The first currency and its line, by input and field. Amounts of two currencies must not be added up, whichever
    /// files they are in.
    currencies: Vec<Vec<Option<(Currency, Line)>>>,
}

impl Conventions {
    pub fn new(inputs: usize, parts: usize, fields: usize) -> Self {
        Self { first: vec![vec![None; fields]; parts], currencies: vec![vec![None; fields]; inputs] }
    }

    /// Gives what is wrong with the column, if this value is at odds with an earlier one.
    #[inline(always)]
    pub fn compare(
        &mut self,
        delivery: &Delivery,
        line: Line,
        field: usize,
        shown: Shown,
    ) -> Option<Complaint> {
        if let Some(convention) = shown.convention
            && let first = *self.first[line.part][field].get_or_insert((convention, line.number))
            && first.0 != convention
        {
            return Some(clash(first, (convention, line.number)));
        }
        let currency = shown.currency?;
        let input = delivery.parts[line.part].input;
        let (first, first_line) = *self.currencies[input][field].get_or_insert((currency, line));
        (first != currency)
            .then(|| mixed_currencies((first, &delivery.place(first_line)), (currency, line.number)))
    }
}

#[cold]
fn mixed_currencies((first, place): (Currency, &str), (second, line): (Currency, u64)) -> Complaint {
    Complaint::new(format!(
        "has {second} on line {line} and {first} on {place}, so its amounts may be of different \
         currencies"
    ))
    .with_remedy("read it as text with `store = false`, and compute the amount and its currency with `value`")
}

#[cold]
fn clash((first, first_line): (Convention, u64), (second, line): (Convention, u64)) -> Complaint {
    match (first, second) {
        (Convention::DecimalMark(first), Convention::DecimalMark(second)) => Complaint::new(format!(
            "has the decimal mark `{first}` on line {first_line} and `{second}` on line {line}"
        ))
        .with_remedy("set the source's `decimal` to the right one"),
        _ => {
            let [day, month] =
                if first == Convention::DayFirst(true) { [first_line, line] } else { [line, first_line] };
            Complaint::new(format!("has the day first on line {day} and the month first on line {month}"))
                .with_remedy("set the source's `date_format` to the right order")
        }
    }
}
