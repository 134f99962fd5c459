//! Which input a command reads on which day.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;

use super::days::RECENT_DAYS;
use super::partitions::RecentDays;
use super::request::Request;
use crate::journal::Task;
use crate::model::{DateRange, Days, Fact, Source, Warehouse};
use crate::source::{Coverage, Delivery};

/// The input of some consecutive days, for every table that has a source.
pub struct Schedule<'a> {
    pub days: DateRange,
    /// In the order of the warehouse's dimensions, as the `facts` are in that of its facts.
    pub dimensions: Vec<SourceSchedule<'a>>,
    pub facts: Vec<SourceSchedule<'a>>,
    /// The days that were loaded before these.
    pub recent: RecentDays,
    /// The tables that the operator leaves out, each with what it is owed for that.
    pub left_out: Vec<(String, Task)>,
}

impl<'a> Schedule<'a> {
    pub fn sources(&self) -> impl Iterator<Item = &SourceSchedule<'a>> {
        self.dimensions.iter().chain(&self.facts)
    }

    /// What the tables that are left out are owed for the days on which others are loaded. `--only` leaves a table behind
    /// only on the newest days, and a table whose file may be missing is not awaited.
    pub fn owed(&self, days: DateRange) -> Vec<(String, NaiveDate, Task)> {
        let recent = self.days.last() - chrono::Days::new(RECENT_DAYS.into());
        let first_new = self.recent.latest().map_or(recent, |latest| latest.max(recent));
        let mut owed = Vec::new();
        for (table, task) in &self.left_out {
            let is_optional = self.sources().any(|own| own.table == table && own.source.is_optional());
            let task = if is_optional { Task::NotChosen } else { *task };
            let days = days.days().filter(|day| task == Task::Excepted || *day >= first_new);
            owed.extend(days.map(|day| (table.clone(), day, task)));
        }
        owed
    }

    /// The dimensions that need a load on the last day, to say that they stood as they were. A dimension without dates is
    /// applied on one day only, and the days before the last count as older only if some table has that one.
    pub fn standing_dimensions(&self) -> Vec<&'a str> {
        let last = self.days.last();
        if self.recent.latest() >= Some(last) || self.sources().any(|source| source.has_input_on(last)) {
            return Vec::new();
        }
        let applied = self.dimensions.iter().filter(|dimension| dimension.has_input_within(self.days));
        applied.filter(|dimension| !dimension.source.is_dated).map(|dimension| dimension.table).collect()
    }

    /// Notes on the tables that are left alone before `end`, for lack of a file.
    pub fn notes_on_skipped_days(&self, end: NaiveDate) -> Vec<String> {
        let mut notes = Vec::new();
        for SourceSchedule { table, source, skipped, .. } in self.sources() {
            let skipped: Vec<_> = skipped.within(DateRange::before(end)).iter().collect();
            let when = match skipped.as_slice() {
                [] => continue,
                [day] => day.to_string(),
                days => format!("{} days", days.len()),
            };
            let file = if source.is_optional() { "optional file" } else { "file" };
            notes.push(format!("{table}: left alone on {when}, as its {file} is missing"));
        }
        notes
    }
}

/// Files of changes in the order in which they are applied, each with its day.
pub type ChangeFiles = Vec<(NaiveDate, PathBuf)>;

pub enum Inputs {
    /// Each of these days has input of its own. A dimension's undated file shows the present, so it has one day at most.
    Daily(Days),
    /// One undated file of a fact holds all these days.
    Whole(DateRange),
    Changes(ChangeFiles),
}

/// What a table's days hold before a command loads them again.
#[derive(Default)]
pub struct LoadedDays {
    /// The input behind each day that has rows. It is empty if the command may take rows away. A day of the baseline has
    /// an input without parts.
    pub inputs: BTreeMap<NaiveDate, Delivery>,
    /// The days to which `rejects retry` has added rows. It is empty if the command may drop those.
    pub retried: Days,
}

pub struct SourceSchedule<'a> {
    pub table: &'a str,
    pub source: &'a Source,
    pub inputs: Inputs,
    /// The days on which the table would be loaded, if only its file were there.
    pub skipped: Days,
    /// Whether an input without rows is accepted.
    pub may_be_empty: bool,
    /// Whether the command may take away rows and values that no new input replaces.
    pub may_take_away: bool,
    /// Whether all its rows follow from other tables. Those have passed their own checks, so a day may well become empty.
    pub is_wholly_derived: bool,
    /// Whether the input's volume is held to that of the days before.
    pub checks_volume: bool,
    pub loaded: LoadedDays,
    /// The most rows that its recent days have had, where the size of its files does not tell that.
    pub usual_rows: Option<u64>,
    /// For a dimension, the last day that it or one of its facts had before the command.
    pub horizon: Option<NaiveDate>,
    /// For a dimension, whether a fact of another warehouse file is loaded on the day of the `horizon`.
    pub has_other_facts: bool,
}

impl<'a> SourceSchedule<'a> {
    /// A schedule on which the table has no input.
    pub fn idle(table: &'a str, source: &'a Source, request: Request) -> Self {
        Self {
            table,
            source,
            inputs: Inputs::Daily(Days::default()),
            skipped: Days::default(),
            may_be_empty: request.allow_empty,
            may_take_away: request.allow_empty,
            is_wholly_derived: false,
            checks_volume: !request.ignore_bounds,
            loaded: LoadedDays::default(),
            usual_rows: None,
            horizon: None,
            has_other_facts: false,
        }
    }

    /// Schedules input for each of the `days` on which it `is_expected`, which means that it is there or must be.
    pub fn daily(self, days: DateRange, is_expected: impl Fn(NaiveDate) -> bool) -> Self {
        let expected: Days = days.days().filter(|day| is_expected(*day)).collect();
        Self { skipped: expected.gaps_in(days), inputs: Inputs::Daily(expected), ..self }
    }

    /// The same for a fact that takes no changes, whose file may hold all the days. A follower's input is read for each day,
    /// once the tables that it needs have that day.
    pub fn of_fact(
        warehouse: &Warehouse,
        fact: &'a Fact,
        request: Request,
        is_expected: impl Fn(NaiveDate) -> bool,
    ) -> Self {
        let mut idle = Self::idle(&fact.name, &fact.source, request);
        idle.is_wholly_derived = warehouse.is_wholly_derived(&fact.name);
        idle.may_be_empty |= idle.is_wholly_derived;
        if !fact.is_resent() || warehouse.is_follower(&fact.name) {
            idle.daily(request.days, is_expected)
        } else if is_expected(request.days.start) {
            Self { inputs: Inputs::Whole(request.days), ..idle }
        } else {
            Self { skipped: request.days.into(), ..idle }
        }
    }

    pub fn of_changes(fact: &'a Fact, request: Request, files: ChangeFiles) -> Self {
        Self { inputs: Inputs::Changes(files), ..Self::idle(&fact.name, &fact.source, request) }
    }

    /// What the input of `day` is read for. A file of changes may reach back `late_days`.
    pub fn coverage(&self, day: NaiveDate, late_days: u32) -> Coverage {
        match &self.inputs {
            // A fact's input without a date of its own may have rows of other days.
            Inputs::Daily(_) if self.source.date.is_some() && !self.source.is_dated => {
                Coverage::ManyDays(DateRange::day(day))
            }
            Inputs::Daily(_) => Coverage::OneDay(day),
            Inputs::Whole(days) => Coverage::ManyDays(*days),
            Inputs::Changes(_) => {
                let reach = day - chrono::Days::new(late_days.into());
                Coverage::Changes(DateRange::inclusive(DateRange::ALL.start.max(reach), day))
            }
        }
    }

    /// Those of the `days` that have input.
    pub fn days_within(&self, days: DateRange) -> Days {
        match &self.inputs {
            Inputs::Daily(scheduled) => scheduled.within(days),
            Inputs::Whole(scheduled) => Days::union(scheduled.overlap(days)),
            Inputs::Changes(_) => days.days().filter(|day| self.files_on(*day).next().is_some()).collect(),
        }
    }

    pub fn has_input_within(&self, days: DateRange) -> bool {
        match &self.inputs {
            Inputs::Changes(files) => {
                files_since(files, days.start).first().is_some_and(|(day, _)| *day < days.end)
            }
            Inputs::Daily(_) | Inputs::Whole(_) => !self.days_within(days).is_empty(),
        }
    }

    pub fn has_input_on(&self, day: NaiveDate) -> bool {
        self.has_input_within(DateRange::day(day))
    }

    /// The day's files of changes, in order.
    pub fn files_on(&self, day: NaiveDate) -> impl Iterator<Item = &Path> {
        let files = match &self.inputs {
            Inputs::Changes(files) => files_since(files, day),
            Inputs::Daily(_) | Inputs::Whole(_) => &[],
        };
        files.iter().take_while(move |(file_day, _)| *file_day == day).map(|(_, path)| path.as_path())
    }
}

fn files_since(files: &ChangeFiles, first: NaiveDate) -> &[(NaiveDate, PathBuf)] {
    &files[files.partition_point(|(day, _)| *day < first)..]
}
