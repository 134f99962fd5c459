//! One table's input over the days of a command: which file is read when, and when it is too empty.

use chrono::NaiveDate;

use super::bounds::RowBounds;
use super::context::Context;
use super::control::Tally;
use super::intake::Intake;
use super::journal::Load;
use super::{Counts, Request};
use crate::error::{Error, Result};
use crate::model::{Dimension, Fact, Mode, Size, Source, Span};
use crate::source::{Coverage, Extract, estimate};

const MAX_NAMED: usize = 50;

#[derive(Clone, Copy)]
enum Schedule {
    /// A file for each day.
    Daily,
    /// A dimension's undated file shows only the present, so it is applied on one day.
    Once(NaiveDate),
    /// A fact's undated file holds all the days.
    Whole(Span),
}

pub struct Feed<'a> {
    pub table: &'a str,
    pub source: &'a Source,
    schedule: Schedule,
    may_be_empty: bool,
    /// None where the command ignores them.
    pub bounds: Option<RowBounds>,
    /// The input of the day that was last opened.
    pub extract: Option<Extract<'a>>,
    /// The days on which an optional file was missing.
    pub skipped: Vec<NaiveDate>,
}

impl<'a> Feed<'a> {
    fn new(
        table: &'a str,
        source: &'a Source,
        undated: Schedule,
        request: Request,
        may_be_empty: bool,
    ) -> Self {
        let schedule = if source.path.is_dated() { Schedule::Daily } else { undated };
        let (may_be_empty, bounds) =
            (may_be_empty || request.allow_empty, (!request.ignore_bounds).then(RowBounds::default));
        Self { table, source, schedule, may_be_empty, bounds, extract: None, skipped: Vec::new() }
    }

    pub fn of_dimension(dimension: &'a Dimension, request: Request, latest: Option<NaiveDate>) -> Self {
        let first_new = request.days.days().find(|day| Some(*day) > latest).unwrap_or(request.days.start);
        let may_be_empty = dimension.mode == Mode::Changes;
        Self::new(&dimension.name, &dimension.source, Schedule::Once(first_new), request, may_be_empty)
    }

    /// Where earlier days of the command are loaded already, a file of many days need have no more rows.
    pub fn of_fact(fact: &'a Fact, request: Request, is_resumed: bool) -> Self {
        let may_be_empty = is_resumed && !fact.source.path.is_dated();
        Self::new(&fact.name, &fact.source, Schedule::Whole(request.days), request, may_be_empty)
    }

    /// Whether there is input for `day`, or must be.
    pub fn expects(&self, day: NaiveDate) -> bool {
        match self.schedule {
            Schedule::Once(only) if only != day => false,
            Schedule::Whole(days) if days.start != day => self.extract.is_some(),
            _ => !self.source.optional || self.source.path.on(day).try_exists().unwrap_or(true),
        }
    }

    /// How large a dimension's input for `day` will be.
    pub fn estimate(&self, day: NaiveDate) -> Size {
        if self.expects(day) { estimate(self.source, day) } else { Size::default() }
    }

    pub fn skip(&mut self, day: NaiveDate) {
        self.extract = None;
        if !matches!(self.schedule, Schedule::Once(only) if only != day) {
            self.skipped.push(day);
        }
    }

    /// Makes `extract` the input of `day`. Each day of the command must be opened or skipped, in order.
    /// The caller passes what `expects` said, so that a file that arrives meanwhile changes nothing.
    pub fn open_if(&mut self, expected: bool, context: &Context, day: NaiveDate) -> Result<()> {
        let coverage = match self.schedule {
            _ if !expected => {
                self.skip(day);
                return Ok(());
            }
            Schedule::Whole(days) if days.start != day => return Ok(()),
            Schedule::Whole(days) => Coverage::ManyDays(days),
            Schedule::Daily | Schedule::Once(_) => Coverage::OneDay(day),
        };
        self.extract = None;
        let extract = context.timed(self.table, "read input", |effort| {
            let extract =
                Extract::read(self.source, context.site.warehouse.timezone, coverage, context.interrupt())?;
            effort.rows = Some(extract.rows() + extract.filtered);
            if extract.rows() > 0 || self.may_be_empty {
                return Ok(extract);
            }
            let when =
                if let Coverage::ManyDays(days) = coverage { format!(" for {days}") } else { String::new() };
            Err(Error::refused(format!(
                "{} has no rows{when}; if that is right, pass --allow-empty",
                extract.file.name
            )))
        })?;
        let ignored = extract.ignored();
        if !ignored.is_empty() {
            let (named, rest) = ignored.split_at(ignored.len().min(MAX_NAMED));
            let ignored = named.join(", ") + if rest.is_empty() { "" } else { ", ..." };
            context
                .note(format!("{}: ignored the input columns that nothing declares: {ignored}", self.table));
        }
        self.extract = Some(extract);
        Ok(())
    }

    /// Starts to judge an opened day's rows, if their count passes. None where the day has no input.
    pub fn intake<'c>(
        &mut self,
        context: &'c Context<'c>,
        run: i64,
        day: NaiveDate,
    ) -> Result<Option<Intake<'c>>>
    where
        'a: 'c,
    {
        let (Some(extract), source) = (&self.extract, self.source) else { return Ok(None) };
        let rows = extract.rows_on(day);
        let control = source
            .control
            .as_ref()
            .map(|control| Tally::start(context, source, control, day, rows))
            .transpose()?;
        self.bounds
            .iter_mut()
            .try_for_each(|bounds| bounds.check(context.site, self.table, source, day, rows))?;
        // The first day takes the filtered rows.
        let first = !matches!(self.schedule, Schedule::Whole(days) if days.start != day);
        let filtered = if first { extract.filtered } else { 0 };
        let counts = Counts { read: rows + filtered, filtered, ..Counts::default() };
        let load = Load::new(self.table, day, Some(extract.file.clone()), counts);
        Ok(Some(Intake::new(context, run, load, source.max_rejects, control)))
    }
}
