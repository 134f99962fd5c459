//! One table's input over the days of a command: which file is read when, and when it is too empty.

use chrono::NaiveDate;

use crate::commands::run::Request;
use crate::commands::run::pending::Pending;
use crate::db::Session;
use crate::engine::runtime::{Executor, Target};
use crate::engine::validate::control_totals::ControlTotals;
use crate::engine::validate::reload::LoadedDays;
use crate::engine::validate::row_validator::RowValidator;
use crate::engine::validate::volume_check::VolumeCheck;
use crate::error::Result;
use crate::journal::{Batch, Counts, Load};
use crate::model::{DateRange, Days, Dimension, Fact, Size, Source};
use crate::source::{Coverage, Extract, Reader, estimate};
use crate::step::StepName;

const MAX_NAMED: usize = 50;

pub enum Schedule {
    /// A file for each of these days. A dimension's undated file shows only the present, so it has one day at most.
    Daily(Days),
    /// A fact's undated file holds all the days.
    Whole(DateRange),
    Changes {
        late_days: u32,
        files: Pending,
    },
}

impl Schedule {
    pub fn never() -> Self {
        Self::Daily(Days::default())
    }

    /// For a fact that takes no changes.
    pub fn of_fact(fact: &Fact, days: DateRange) -> Self {
        if fact.is_resent() { Self::Whole(days) } else { Self::Daily(days.into()) }
    }
}

pub struct Feed<'a> {
    pub table: &'a str,
    pub source: &'a Source,
    schedule: Schedule,
    pub may_be_empty: bool,
    /// Whether the command may take away rows and values that no new input replaces.
    pub may_take_away: bool,
    /// The days on which its file must be there, if that is not left to `optional`.
    pub required_on: Option<Days>,
    /// For a dimension, the last day that it or one of its facts had before the command.
    pub horizon: Option<NaiveDate>,
    /// For a dimension, whether a fact of another warehouse file is loaded on the day of the `horizon`.
    pub has_other_facts: bool,
    pub loaded: LoadedDays,
    /// None where the command ignores them.
    pub bounds: Option<VolumeCheck>,
    /// The input of the day that was last opened.
    extract: Option<Extract<'a>>,
    /// Whether `extract` is input for the batch and the day in hand.
    pub is_open: bool,
    pub was_opened: bool,
    /// The days on which an optional file was missing.
    pub skipped: Vec<NaiveDate>,
}

impl<'a> Feed<'a> {
    fn new(table: &'a str, source: &'a Source, schedule: Schedule, request: Request) -> Self {
        let (may_be_empty, bounds) =
            (request.allow_empty, (!request.ignore_bounds).then(VolumeCheck::default));
        let (required_on, horizon, extract, is_open, was_opened, skipped) = Default::default();
        Self {
            table,
            source,
            schedule,
            may_be_empty,
            may_take_away: request.allow_empty,
            required_on,
            horizon,
            has_other_facts: false,
            loaded: LoadedDays::default(),
            bounds,
            extract,
            is_open,
            was_opened,
            skipped,
        }
    }

    pub fn of_dimension(dimension: &'a Dimension, request: Request, days: Days) -> Self {
        Self::new(&dimension.name, &dimension.source, Schedule::Daily(days), request)
    }

    pub fn of_fact(fact: &'a Fact, request: Request, schedule: Schedule) -> Self {
        Self::new(&fact.name, &fact.source, schedule, request)
    }

    /// Finds what the requested days hold, and refuses them if a file that they were loaded from has gone.
    pub fn read_loaded(&mut self, target: Target, main: &mut Session, request: Request) -> Result<()> {
        self.loaded = LoadedDays::read(target, main, self.table, request)?;
        if self.source.is_dated { self.loaded.require_files(self.table, self.source) } else { Ok(()) }
    }

    /// Whether there is input for `day`, or must be.
    pub fn expects(&self, day: NaiveDate) -> bool {
        let is_required =
            self.required_on.as_ref().map_or(!self.source.is_optional(), |days| days.contains(day));
        match &self.schedule {
            Schedule::Daily(days) if !days.contains(day) => false,
            Schedule::Whole(days) if days.start != day => self.extract.is_some(),
            Schedule::Changes { files, .. } => files.front().is_some_and(|(own_day, _)| *own_day == day),
            _ => is_required || self.source.exists(day),
        }
    }

    /// Whether the table would be loaded on `day`, if only its file were there.
    fn is_scheduled(&self, day: NaiveDate) -> bool {
        match &self.schedule {
            Schedule::Daily(days) => days.contains(day),
            Schedule::Whole(_) => true,
            Schedule::Changes { .. } => false,
        }
    }

    pub fn is_idle(&self) -> bool {
        match &self.schedule {
            Schedule::Daily(days) => days.is_empty(),
            Schedule::Whole(_) => false,
            Schedule::Changes { files, .. } => files.is_empty(),
        }
    }

    /// Whether a day that has been opened has a further file.
    pub fn has_more(&self, day: NaiveDate) -> bool {
        matches!(self.schedule, Schedule::Changes { .. }) && self.expects(day)
    }

    /// How large a dimension's input for `day` will be.
    pub fn estimate(&self, day: NaiveDate) -> Size {
        if self.expects(day) { estimate(self.source, day) } else { Size::default() }
    }

    pub fn input(&mut self) -> Option<&mut Extract<'a>> {
        self.extract.as_mut().filter(|_| self.is_open)
    }

    pub fn skip(&mut self, day: NaiveDate) {
        (self.extract, self.is_open) = (None, false);
        if self.is_scheduled(day) {
            self.skipped.push(day);
        }
    }

    /// Makes `extract` the input of `day`. Each day of the command must be opened or skipped, in order.
    /// The caller passes what `expects` said, so that a file that arrives meanwhile changes nothing.
    pub fn open_if(&mut self, expected: bool, executor: &Executor, day: NaiveDate) -> Result<()> {
        let mut path = None;
        self.is_open = true;
        let coverage = match &mut self.schedule {
            _ if !expected => {
                self.skip(day);
                return Ok(());
            }
            Schedule::Whole(days) if days.start != day => return Ok(()),
            Schedule::Whole(days) => Coverage::ManyDays(*days),
            Schedule::Daily(_) => Coverage::OneDay(day),
            Schedule::Changes { late_days, files } => {
                path = files.pop_front().map(|(_, file)| file);
                let first = DateRange::ALL.start.max(day - chrono::Days::new((*late_days).into()));
                Coverage::Changes(DateRange::inclusive(first, day))
            }
        };
        (self.extract, self.was_opened) = (None, true);
        let extract = executor.timed(self.table, StepName::ReadInput, |effort| {
            let reader = Reader { may_be_empty: self.may_be_empty, ..executor.target.reader() };
            let extract = match &path {
                Some(path) => reader.read_file(self.source, path, coverage)?,
                None => reader.read(self.source, coverage)?,
            };
            effort.rows = Some(extract.rows() + extract.on_other_days);
            if !self.source.is_dated {
                let days = if let Coverage::ManyDays(days) = coverage { days } else { DateRange::day(day) };
                self.loaded.require_rows(self.source, &extract, days)?;
            }
            if !self.may_be_empty {
                extract.require_rows(self.source.holds_changes)?;
            }
            Ok(extract)
        })?;
        let was_read = |input: &usize| extract.delivery().parts.iter().any(|part| part.input == *input);
        for input in (0..self.source.inputs.len()).filter(|input| !was_read(input)) {
            let name = self.source.input_name(input, day);
            executor.note(format!("{}: {day} is without {name}, which is optional and missing", self.table));
        }
        let ignored = extract.ignored();
        if !ignored.is_empty() {
            let (named, rest) = ignored.split_at(ignored.len().min(MAX_NAMED));
            let ignored = named.join(", ") + if rest.is_empty() { "" } else { ", ..." };
            executor
                .note(format!("{}: ignored the input columns that nothing declares: {ignored}", self.table));
        }
        self.extract = Some(extract);
        Ok(())
    }

    /// Starts to judge an opened day's rows, if their count passes. None where the day has no input.
    pub fn validator<'c>(
        &mut self,
        executor: &'c Executor<'c>,
        batch: Batch,
        day: NaiveDate,
    ) -> Result<Option<RowValidator<'c>>>
    where
        'a: 'c,
    {
        let (Some(extract), source) = (self.extract.as_mut().filter(|_| self.is_open), self.source) else {
            return Ok(None);
        };
        let is_changes = matches!(self.schedule, Schedule::Changes { .. });
        // A file of changes is judged whole, whichever days its rows are of.
        let (counted_day, days) = if is_changes { (None, extract.days()) } else { (Some(day), vec![day]) };
        let shares = extract.shares(counted_day);
        let delivery = extract.counted_delivery(counted_day);
        let (rows, passed) =
            shares.iter().fold((0, 0), |sum, share| (sum.0 + share.rows, sum.1 + share.passed));
        let control = source
            .control
            .as_ref()
            .map(|control| ControlTotals::start(executor, source, control, day, rows))
            .transpose()?;
        if let Some(bounds) = &mut self.bounds {
            bounds.check_rows(executor.target, self.table, source, day, passed)?;
            bounds.check_line_ends(executor.target, self.table, day, &delivery)?;
        }
        // The first day takes the filtered rows.
        let first = !matches!(self.schedule, Schedule::Whole(days) if days.start != day);
        let filtered = if first { extract.on_other_days } else { 0 };
        let counts = Counts { read: rows + filtered, filtered, ..Counts::default() };
        let load = Load::new(self.table, day, Some(delivery), counts);
        let mut validator = RowValidator::new(executor, batch, source, load).limited(&shares, control);
        validator.replaces_retried = source.date.is_some() && self.loaded.is_retried(day);
        validator.screen(extract, &days).map(|()| Some(validator))
    }
}
