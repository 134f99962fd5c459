//! Control totals: what the sender says a day's input holds, against what it does hold.

use bigdecimal::BigDecimal;
use chrono::NaiveDate;

use crate::db::Sum;
use crate::engine::runtime::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Control, DateRange, Source, Totals, UserQuery};
use crate::source::{Coverage, Row};

const QUERY: &str = "the control query";

pub struct ControlTotals<'a> {
    source: &'a Source,
    day: NaiveDate,
    /// Who says so.
    origin: String,
    /// The rows of the input, and those expected.
    count: Option<(u64, BigDecimal)>,
    /// Each summed field, with its expected and its running sum.
    sums: Vec<(usize, BigDecimal, Sum)>,
    /// The rows with a summed value that could not be read.
    unreadable: u64,
}

/// The control's rows for the day, as plain text. NULL is none.
type Answer = Vec<Vec<Option<String>>>;

impl<'a> ControlTotals<'a> {
    /// Reads the control.
    pub fn start(
        executor: &Executor,
        source: &'a Source,
        control: &Control,
        day: NaiveDate,
        rows: u64,
    ) -> Result<Self> {
        let (origin, answer) = match &control.totals {
            Totals::File(file) => read_file(executor, file, day)?,
            Totals::Query { query, columns } => (QUERY.into(), ask(executor, query, columns, day)?),
        };
        let cells = match answer.as_slice() {
            [cells] => cells.as_slice(),
            [] if rows == 0 => &[],
            _ => {
                return Err(Error::refused(format!(
                    "{origin} gives {} rows for {day}, where one is needed",
                    answer.len()
                )));
            }
        };
        let number = |position: usize| match cells.get(position).and_then(Option::as_deref) {
            None => Ok(BigDecimal::default()),
            Some(text) => text
                .trim()
                .parse()
                .map_err(|_| Error::refused(format!("{origin} gives {text:?}, which is no number"))),
        };
        let count = control.has_count.then(|| number(0)).transpose()?.map(|expected| (rows, expected));
        let expected = control.summed.iter().zip(usize::from(control.has_count)..);
        let sums = expected
            .map(|(&field, position)| Ok((field, number(position)?, Sum::default())))
            .collect::<Result<_>>()?;
        Ok(Self { source, day, origin, count, sums, unreadable: 0 })
    }

    pub fn add(&mut self, row: &Row) {
        self.sums.iter_mut().for_each(|(field, _, sum)| sum.add(row.values[*field]));
        self.unreadable += u64::from(self.sums.iter().any(|(field, ..)| !row.has(&[*field])));
    }

    /// Comes after the rejects are reported, since they may explain a difference.
    pub fn check(self) -> Result<()> {
        let Self { source, day, origin, count, sums, unreadable } = self;
        if let Some((rows, expected)) = count.filter(|(rows, expected)| *expected != *rows) {
            let said = expected.normalized().to_plain_string();
            return Err(Error::refused(format!(
                "the input has {rows} rows for {day}, but {origin} says {said}"
            )));
        }
        let wrong = sums.into_iter().filter_map(|(field, expected, sum)| {
            let (column, sum) = (source.fields[field].header(), sum.total());
            let scale = sum.fractional_digit_count().max(expected.normalized().fractional_digit_count());
            let [found, said] = [&sum, &expected].map(|total| total.with_scale(scale).to_plain_string());
            (sum != expected)
                .then(|| format!("{column} adds up to {found} on {day}, but {origin} says {said}"))
        });
        let mut wrong: Vec<_> = wrong.collect();
        if wrong.is_empty() {
            return Ok(());
        }
        wrong.extend(
            (unreadable > 0)
                .then(|| format!("rows whose value could not be read, and so counts as 0: {unreadable}")),
        );
        Err(Error::refused(wrong.join("; ")))
    }
}

fn read_file(executor: &Executor, file: &Source, day: NaiveDate) -> Result<(String, Answer)> {
    let mut extract = executor
        .target
        .reader()
        .read(file, Coverage::ManyDays(DateRange::day(day)))
        .map_err(|error| error.during("the control file"))?;
    let (origin, mut answer) = (extract.delivery().name(), Answer::new());
    extract.each_row(day, |row| {
        if let Some(problem) = row.problems.first() {
            let what = if problem.column.is_empty() {
                String::new()
            } else {
                format!("{} {:?} ", problem.column, problem.value)
            };
            return Err(Error::refused(format!("{}: {what}{}", row.place(), problem.reason)));
        }
        answer.push(row.values.iter().map(|value| (!value.is_null()).then(|| value.to_string())).collect());
        Ok(())
    })?;
    Ok((origin, answer))
}

fn ask(executor: &Executor, query: &UserQuery, columns: &[String], day: NaiveDate) -> Result<Answer> {
    executor.target.reader().answer((QUERY, query), columns, day).map_err(|error| match error.kind {
        ErrorKind::Invalid => {
            Error::invalid(format!("{error}; it must give the columns {}", columns.join(", ")))
        }
        _ => error,
    })
}
