//! Loads the days that are due: those of derived tables whose inputs have changed, and those that a run has left out.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use super::{history, schedule};
use crate::db::Session;
use crate::engine::exec;
use crate::engine::exec::locked_run::LockedRun;
use crate::engine::inspect::loaded_days::{loaded_days, recent_days};
use crate::engine::inspect::readiness::awaited;
use crate::engine::plan::{Action, Plan, RECENT_DAYS, Request, TableChoice};
use crate::engine::publish::due::record_failure;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Due, DueId, Task};
use crate::model::{DateRange, Days, Graph, Source, TableSet};

/// What a command catches up on.
pub struct CatchUp<'a> {
    request: Request<'a>,
    taken: TableSet<'a>,
    /// The tables that are taken, and those that follow them.
    reached: TableSet<'a>,
    /// Nothing is tried twice for the same cause.
    tried: BTreeSet<DueId>,
}

/// Some tables that load one day together.
struct Step {
    day: NaiveDate,
    tables: Vec<String>,
    causes: Vec<Due>,
}

/// Has the derived tables follow what a command other than `run` has changed.
pub fn follow(locked: &mut LockedRun) -> Result<()> {
    let no_days = DateRange { end: DateRange::ALL.start, ..DateRange::ALL };
    CatchUp::new(locked.executor.target, Request::of(no_days)).load(locked)
}

impl<'a> CatchUp<'a> {
    pub fn new(target: Target<'a>, request: Request<'a>) -> Self {
        let (taken, reached) =
            (request.tables.taken(target.warehouse), request.tables.reached(target.warehouse));
        Self { request, taken, reached, tried: BTreeSet::new() }
    }

    /// Whether the command takes this on. A day that has failed or was left out must be asked for, except that a dimension
    /// must not pass over a day whose input has come.
    fn takes(&self, target: Target, due: &Due) -> bool {
        let is_asked_for = self.request.only_missing && self.request.days.contains(due.day);
        let is_taken = self.taken.contains(due.table.as_str());
        // A table that is taken has had its try with the day itself.
        let is_repeated = !is_taken && self.request.days.contains(due.day);
        let is_passed =
            target.warehouse.dimension_of(&due.table).is_some() && due.day < self.request.days.start;
        let source = target.warehouse.source_of(&due.table);
        let is_wanted = match due.task {
            Task::Follow => {
                self.reached.contains(due.table.as_str())
                    && (due.failure.is_none() || is_asked_for || is_repeated)
            }
            Task::Excepted => is_taken && (is_asked_for || is_passed),
            // `--except` leaves an optional source's day as not chosen, since its file may never come.
            Task::NotChosen => {
                is_taken && (is_asked_for || is_passed && source.is_some_and(Source::is_optional))
            }
            Task::AfterLoad => false,
        };
        let has_input = || source.is_some_and(|source| source.is_whole(due.day));
        // A table that must follow is refused if its files have gone, while one that was left out just goes on waiting.
        is_wanted && !self.tried.contains(&due.id()) && (due.task == Task::Follow || has_input())
    }

    /// The days that are due, if any of them can be loaded now.
    pub fn days(&self, target: Target, session: &mut Session) -> Result<Days> {
        let due = target.journal.due(session, DateRange::ALL)?;
        if self.next(target, session, &due, |_| true)?.is_none() {
            return Ok(Days::default());
        }
        Ok(Days::union(due.iter().filter(|due| self.takes(target, due)).map(|due| DateRange::day(due.day))))
    }

    /// The first tables that wait for nothing, on the earliest day that has such among the chosen work.
    fn next(
        &self,
        target: Target,
        session: &mut Session,
        due: &[Due],
        is_chosen: impl Fn(&Due) -> bool,
    ) -> Result<Option<Step>> {
        let wanted: Vec<_> = due.iter().filter(|due| is_chosen(due) && self.takes(target, due)).collect();
        if wanted.is_empty() {
            return Ok(None);
        }
        // A day whose input has come and was refused is awaited, however it was left out.
        let refused = due.iter().filter(|due| due.task == Task::NotChosen && self.tried.contains(&due.id()));
        let refused = refused.map(|due| Due { task: Task::Excepted, ..due.clone() });
        let due = &Vec::from_iter(due.iter().cloned().chain(refused));
        let groups = Graph::of(target.warehouse).groups();
        for of_day in wanted.chunk_by(|a, b| a.day == b.day) {
            let day = of_day[0].day;
            for group in &groups {
                let mut tables = TableSet::new();
                for (table, _) in target.warehouse.sources().filter(|(table, _)| group.contains(table)) {
                    let is_due = of_day.iter().any(|due| due.table == table);
                    if is_due && awaited(target, session, due, (table, day), &tables)?.is_none() {
                        tables.insert(table);
                        // An undated or a derived dimension may need other days than this one, so it is loaded alone.
                        if target.warehouse.dimension_of(table).is_some_and(|dimension| {
                            !dimension.source.is_dated || target.warehouse.is_derived(table)
                        }) {
                            tables = TableSet::from([table]);
                            break;
                        }
                    }
                }
                if !tables.is_empty() {
                    let causes = of_day
                        .iter()
                        .filter(|due| tables.contains(due.table.as_str()))
                        .map(|&due| due.clone())
                        .collect();
                    return Ok(Some(Step {
                        day,
                        tables: tables.into_iter().map(str::to_owned).collect(),
                        causes,
                    }));
                }
            }
        }
        Ok(None)
    }

    /// Loads all that is due and can be loaded. A refusal holds up only what is built on its table.
    pub fn load(&mut self, locked: &mut LockedRun) -> Result<()> {
        let target = locked.executor.target;
        while let Some(step) = self.take_next(locked, |_| true)? {
            match self.load_step(locked, &step) {
                Err(refusal) if refusal.kind == ErrorKind::Refused => {
                    let batch = locked.next_batch(DateRange::day(step.day));
                    for due in step.causes.iter().filter(|due| due.task == Task::Follow) {
                        record_failure(target, &mut locked.main, batch, &due.table, &refusal)?;
                    }
                    locked.setbacks.push(refusal);
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Loads the days before `first` that dimensions were left out of, since those take their days in order.
    /// So a refusal of one of them stops the command.
    pub fn load_dimensions_before(&mut self, locked: &mut LockedRun, first: NaiveDate) -> Result<()> {
        let warehouse = locked.executor.target.warehouse;
        let is_before = |due: &Due| {
            due.day < first
                && warehouse.dimension_of(&due.table).is_some()
                && !warehouse.is_derived(&due.table)
        };
        while let Some(step) = self.take_next(locked, is_before)? {
            self.load_step(locked, &step)?;
        }
        Ok(())
    }

    fn take_next(
        &mut self,
        locked: &mut LockedRun,
        is_chosen: impl Fn(&Due) -> bool,
    ) -> Result<Option<Step>> {
        let target = locked.executor.target;
        let due = target.journal.due(&mut locked.main, DateRange::ALL)?;
        let step = self.next(target, &mut locked.main, &due, is_chosen)?;
        self.tried.extend(step.iter().flat_map(|step| &step.causes).map(Due::id));
        Ok(step)
    }

    fn load_step(&self, locked: &mut LockedRun, step: &Step) -> Result<()> {
        let target = locked.executor.target;
        let mut tables = step.tables.clone();
        let mut day = step.day;
        let dimensions = &target.warehouse.dimensions;
        if let Some(position) =
            dimensions.iter().position(|dimension| step.tables == [dimension.name.as_str()])
        {
            let dimension = &dimensions[position];
            let horizon = schedule::horizon(target, &mut locked.main, position, DateRange::ALL.last())?;
            if !dimension.source.is_dated {
                day = horizon.map_or(day, |horizon| horizon.max(day));
            }
            if target.warehouse.is_derived(&dimension.name) {
                if horizon >= Some(day) && history::stands(locked, dimension, day, &step.causes)? {
                    return Ok(());
                }
                if horizon > Some(day) {
                    return history::take_back(
                        locked,
                        position,
                        self.flags_for(DateRange::since(day)),
                        &self.reached,
                    );
                }
                tables.extend(self.facts_of(target, &mut locked.main, position, day)?);
            }
        }
        let plan = self.plan(locked.executor, &mut locked.main, &tables, DateRange::day(day))?;
        exec::run(locked, &plan)
    }

    /// The facts that must be loaded together with a derived dimension: those that have the day, or have input for it.
    fn facts_of(
        &self,
        target: Target,
        session: &mut Session,
        dimension: usize,
        day: NaiveDate,
    ) -> Result<Vec<String>> {
        let mut facts = Vec::new();
        for fact in target
            .warehouse
            .facts
            .iter()
            .filter(|fact| fact.looks_up(dimension) && self.reached.contains(fact.name.as_str()))
        {
            let is_loaded = !loaded_days(target, session, &fact.name, DateRange::day(day))?.is_empty();
            if fact.source.is_whole(day)
                && (is_loaded || fact.source.has_come(day) || fact.source.is_always_there())
            {
                facts.push(fact.name.clone());
            }
        }
        Ok(facts)
    }

    /// The command's flags hold only where the operator has asked for the first of the days.
    fn flags_for(&self, days: DateRange) -> Request<'a> {
        let flags = if self.request.days.contains(days.start) { self.request } else { Request::of(days) };
        Request { days, only_missing: false, ..flags }
    }

    fn plan<'e>(
        &self,
        executor: &Executor<'e>,
        session: &mut Session,
        tables: &[String],
        days: DateRange,
    ) -> Result<Plan<'e>> {
        let request = Request { tables: TableChoice::exactly(tables), ..self.flags_for(days) };
        let recent = recent_days(executor.target, session)?;
        Ok(Plan { actions: vec![Action::Load(schedule::of_run(executor, session, request, recent, false)?)] })
    }

    /// What would be loaded before and after the `chosen` days, for `plan`. The derived tables are taken to need those days.
    pub fn plans<'e>(
        &self,
        executor: &Executor<'e>,
        session: &mut Session,
        chosen: &Days,
    ) -> Result<[Plan<'e>; 2]> {
        let target = executor.target;
        let [mut before, mut after] = [Plan::default(), Plan::default()];
        let mut due = target.journal.due(session, DateRange::ALL)?;
        due.retain(|due| self.takes(target, due) && !chosen.contains(due.day));
        for of_day in due.chunk_by(|a, b| a.day == b.day) {
            let tables: Vec<_> = of_day.iter().map(|due| due.table.clone()).collect();
            before
                .actions
                .extend(self.plan(executor, session, &tables, DateRange::day(of_day[0].day))?.actions);
        }
        let followers =
            self.reached.difference(&self.taken).filter(|table| target.warehouse.is_derived(table));
        let followers: Vec<_> = followers.map(|table| (*table).to_owned()).collect();
        for &days in chosen.spans().iter().filter(|_| !followers.is_empty()) {
            after.actions.extend(self.plan(executor, session, &followers, days)?.actions);
        }
        Ok([before, after])
    }

    /// Refuses to let `--missing` take a dimension past a day that was left out, since only a replay could add it afterwards.
    pub fn require_no_late_dimension(
        &self,
        target: Target,
        session: &mut Session,
        days: DateRange,
    ) -> Result<()> {
        let due = target.journal.due(session, DateRange::before(days.start))?;
        let is_late = |due: &&Due| {
            let dimension =
                target.warehouse.dimension_of(&due.table).filter(|dimension| dimension.source.is_dated);
            due.task == Task::Excepted && dimension.is_some() && self.taken.contains(due.table.as_str())
        };
        let Some(Due { table, day, .. }) = due.iter().find(is_late) else { return Ok(()) };
        Err(Error::refused(format!("{table} was left out on {day}, and still lacks that day")).with_remedy(format!(
            "to go on waiting pass --except {table}, or to go on without that day run `flatload run --date {}`",
            days.start
        )))
    }

    /// Says what is still waiting, and forgets what will never be loaded. A day that was asked for and waits is a refusal.
    pub fn finish(&self, locked: &mut LockedRun, asked: &Days) -> Result<()> {
        let executor = locked.executor;
        let target = executor.target;
        let due = target.journal.due(&mut locked.main, DateRange::ALL)?;
        if due.is_empty() {
            return Ok(());
        }
        let latest = recent_days(target, &mut locked.main)?.latest();
        let mut waiting = BTreeSet::new();
        for own in &due {
            if is_void(target, &mut locked.main, own, latest)? {
                target.journal.forget_due(&mut locked.main, own)?;
            } else if own.task == Task::Follow
                && self.reached.contains(own.table.as_str())
                && let Some(input) =
                    awaited(target, &mut locked.main, &due, (&own.table, own.day), &TableSet::new())?
                && waiting.insert(&own.table)
            {
                let cause = format!("{}: {} waits for {input}", own.table, own.day);
                let remedy = "once that can be loaded, run `flatload run --missing`; a day without rows must be loaded as empty";
                let is_asked_for =
                    |due: &Due| due.table == own.table && due.task == Task::Follow && asked.contains(due.day);
                if self.taken.contains(own.table.as_str()) && due.iter().any(is_asked_for) {
                    locked.setbacks.push(Error::refused(cause).with_remedy(remedy));
                } else {
                    executor.note(format!("{cause}; {remedy}"));
                }
            }
        }
        Ok(())
    }
}

/// Whether the work is of no use any more: its statements are gone, no table has its day, or `--only` left it
/// out over a month ago.
fn is_void(target: Target, session: &mut Session, due: &Due, latest: Option<NaiveDate>) -> Result<bool> {
    let Target { warehouse, journal, .. } = target;
    let is_declared = warehouse.table_names().any(|table| table == due.table);

    Ok(match due.task {
        Task::AfterLoad => is_declared && !warehouse.after_load.contains_key(&due.table),
        Task::NotChosen => latest.is_some_and(|latest| (latest - due.day).num_days() > RECENT_DAYS.into()),
        Task::Follow | Task::Excepted if !is_declared || due.failure.is_some() => false,
        Task::Follow | Task::Excepted => {
            journal.days_with_any_load(session, warehouse, DateRange::day(due.day))?.is_empty()
        }
    })
}
