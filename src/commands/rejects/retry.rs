//! Adds rejected rows to their day, as corrected or once their member has come.
//!
//! The day gets a new load, which takes over the rejects that remain. A row that was added is no longer among
//! those, so it cannot be added twice.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use chrono::NaiveDate;
use serde::Serialize;

use super::choice::Choice;
use super::export::Corrections;
use super::{RejectedDay, Scope, read};
use crate::db::{Filter, Select, Session, Totals};
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::plan::{FactPlan, Planner, Prepared};
use crate::engine::publish::commit::{Committed, commit, record_loads};
use crate::engine::publish::prepare::ready_in_turn;
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::engine::stage::fact::add_to_day;
use crate::engine::stage::fact_rows::FactRows;
use crate::engine::validate::row_validator::RowValidator;
use crate::error::{Error, Result};
use crate::journal::{Command, Counts, Load, LoadRecord, Rejected};
use crate::model::{DateRange, Rows, Value};
use crate::scd::KeyIndex;
use crate::source::{Extract, Line};
use crate::step::StepName;

#[derive(Debug, Serialize)]
pub struct Retried {
    pub table: String,
    pub day: NaiveDate,
    pub tried: usize,
    pub loaded: u64,
    /// All that the day still has, tried or not.
    pub rejected: u64,
}

/// Tries the rows of a corrected export, or without one all kept rows as they are.
pub fn retry(
    target: Target,
    scope: Scope,
    file: Option<&Path>,
    observer: Observer,
) -> (Report, Result<Vec<Retried>>) {
    let corrections = match file.map(Corrections::read).transpose() {
        Ok(corrections) => corrections,
        Err(error) => return (Report::default(), Err(error)),
    };
    locked_run::command(target, observer, Access::Write, |locked| {
        let (executor, mut outcome) = (locked.executor, Vec::new());
        let loads = find_loads(target, &mut locked.main, scope, corrections.as_ref()).or_else(|error| {
            locked.record_refusal(Command::Retry, DateRange::day(target.warehouse.timezone.today()), error)
        })?;
        if let Some(((_, first), (_, last))) = loads.first().zip(loads.last()) {
            locked.start_run(Command::Retry, DateRange::inclusive(first.day, last.day), None)?;
        }
        for (fact, load) in &loads {
            let day = read(target, &mut locked.main, &target.warehouse.facts[*fact].name, load)?;
            locked.batch(DateRange::day(load.day), |main, planner| {
                let (plans, earlier) = (planner.prepare(), load);
                let attempt =
                    Attempt { executor, planner, plans: &plans, plan: &plans.facts[*fact], earlier };
                let (committed, retried) = attempt.commit(main, &day, corrections.as_ref())?;
                outcome.push(retried);
                Ok(committed)
            })?;
        }
        let tried: usize = outcome.iter().map(|day| day.tried).sum();
        if let Some(passed) = corrections.as_ref().map(|file| file.len() - tried).filter(|count| *count > 0) {
            executor.warn(format!(
                "{passed} of the file's rows were passed over: they are loaded already, or of other days or other input"
            ));
        }
        Ok(outcome)
    })
}

/// The loads in force that have kept rejects, in order of their days, each with the position of its fact.
fn find_loads(
    target: Target,
    session: &mut Session,
    scope: Scope,
    file: Option<&Corrections>,
) -> Result<Vec<(usize, LoadRecord)>> {
    let (tables, facts) = (scope.tables(target)?, &target.warehouse.facts);
    let named: Option<BTreeSet<_>> = file.map(|file| file.days().collect());
    let asked = named.iter().flatten().map(|(table, _)| *table).chain(scope.table);
    if let Some(table) = asked.into_iter().find(|table| !facts.iter().any(|fact| fact.name == *table)) {
        return Err(Error::refused(format!(
            "{table} is no fact, and only a fact's rows can be retried; correct a dimension's file and run its day again"
        )));
    }
    let mut found = Vec::new();
    for (position, fact) in facts.iter().enumerate().filter(|(_, fact)| tables.contains(&fact.name.as_str()))
    {
        let mut loads = target.journal.current_loads(session, &fact.name, scope.days)?;
        let is_asked_for =
            scope.table.is_some() || named.iter().flatten().any(|(table, _)| *table == fact.name);
        if is_asked_for && fact.takes_changes() {
            return Err(Error::refused(format!(
                "{} takes changes, whose order counts; send the corrected rows in a new file of changes",
                fact.name
            )));
        }
        loads.retain(|load| load.changes_day.is_none());
        let wanted =
            named.iter().flatten().filter(|(table, day)| *table == fact.name && scope.days.contains(*day));
        if let Some((table, day)) =
            wanted.into_iter().find(|(_, day)| !loads.iter().any(|load| load.day == *day))
        {
            return Err(Error::refused(format!(
                "{table} is not loaded on {day}; correct that day's input, and run it again"
            )));
        }
        let is_named = |load: &LoadRecord| {
            named.as_ref().is_none_or(|named| named.contains(&(fact.name.as_str(), load.day)))
        };
        found.extend(
            loads
                .into_iter()
                .filter(|load| load.rejects_kept > 0 && is_named(load))
                .map(|load| (position, load)),
        );
    }
    found.sort_by_key(|(_, load)| load.day);
    Ok(found)
}

#[derive(Clone, Copy)]
struct Attempt<'a> {
    executor: &'a Executor<'a>,
    planner: Planner<'a>,
    plans: &'a Prepared<'a>,
    plan: &'a FactPlan<'a>,
    earlier: &'a LoadRecord,
}

impl Attempt<'_> {
    fn commit(
        self,
        main: &mut Session,
        day: &RejectedDay,
        file: Option<&Corrections>,
    ) -> Result<(Committed, Retried)> {
        let (Self { executor, plan, earlier, .. }, batch) = (self, self.planner.batch);
        let Choice { tried, carried, named } = Choice::of(executor, &plan.fact.source, day, file)?;
        let (added, totals) = executor.timed_on(main, (&day.table, StepName::Compare), |main, _| {
            self.judge(main, day, &tried, &carried)
        })?;
        let loaded = added.len() as u64;
        let retried = Retried {
            table: day.table.clone(),
            day: day.day,
            tried: named,
            loaded,
            rejected: day.rejected - loaded,
        };
        let committed = if loaded == 0 {
            let void = Load::new(&day.table, day.day, None, Counts::default());
            executor.target.journal.trim_rejects(main, executor.target.warehouse, &void)?;
            Committed { is_void: true, ..Committed::default() }
        } else {
            let completed =
                add_to_day(executor, plan, earlier.day, &added, totals)?.complete(executor, plan)?;
            let ready = ready_in_turn(executor, self.planner, plan.fact, &[completed])?;
            commit(
                executor,
                main,
                batch,
                Vec::new(),
                || Ok(ready),
                |main, swaps| record_loads(executor, main, batch, swaps),
            )?
        };
        executor.loads.lock().clear();
        Ok((committed, retried))
    }

    /// The rows that can be added, and the day's totals with them. The rest are kept as this run's rejects.
    fn judge(
        self,
        main: &mut Session,
        day: &RejectedDay,
        tried: &[(Line, Vec<String>)],
        carried: &[&Rejected],
    ) -> Result<(Rows, Totals)> {
        let (Self { executor, plan, earlier, .. }, fact) = (self, self.plan.fact);
        // Those that storage did not keep stay rejected.
        let counts = Counts { rejected: day.rejected - day.kept as u64, ..earlier.counts };
        let load = Load {
            definition: earlier.definition.clone(),
            ..Load::new(&fact.name, day.day, Some(day.input.clone()), counts)
        };
        let mut validator = RowValidator::new(executor, self.planner.batch, &fact.source, load);
        carried.iter().try_for_each(|row| validator.reject(row))?;

        let base = executor.target.journal.totals(main, &fact.name, earlier, &plan.staging.summed)?;
        let extract = || executor.target.reader().read_again(&fact.source, day.day, &day.input, tried);
        validator.screen(&mut extract()?, &[day.day])?;
        let indexes = self.read_keys(main, extract()?)?;
        let keys: Vec<_> = indexes.iter().map(Option::as_ref).collect();
        let mut rows = FactRows::new(fact, &keys, validator).adding_to(base);
        let mut added = Rows::default();
        let mut add = |values: &[Value]| {
            added.push(values.iter().copied());
            Ok(())
        };
        extract()?.each_row(day.day, |mut row| {
            if !row.is_filtered {
                return rows.take(row, &mut add);
            }
            // It was counted as rejected, and stays so.
            let fields = [fact.source.key.as_slice(), fact.source.date.as_slice()].concat();
            row.reject(&fields, "is that of a row that `filter` or `order_by` leaves out".into());
            rows.reject(row)
        })?;
        if !fact.key.is_empty() {
            let (key, days): (Vec<_>, _) = (
                fact.key.iter().map(|&at| fact.columns[at].name.as_str()).collect(),
                DateRange::day(day.day).into(),
            );
            let select = Select {
                columns: &key,
                filters: &[Filter::On(fact.date_column(), &days)],
                ..Select::default()
            };
            main.query(&main.dialect().select(&plan.staging.table, select), |key| {
                rows.exclude(key);
                Ok(())
            })?;
        }
        let totals = rows.finish(&mut add)?;
        Ok((added, totals))
    }

    /// For each member that the rows name, the version that is valid on the day, or else the first one after it.
    fn read_keys(self, main: &mut Session, mut rows: Extract) -> Result<Vec<Option<KeyIndex>>> {
        let (fact, mut named, mut indexes) = (self.plan.fact, HashSet::new(), Vec::new());
        rows.each_row(self.earlier.day, |row| {
            named.extend(
                fact.lookups()
                    .map(|(_, lookup)| Value::packed(lookup.fields.iter().map(|&field| row.values[field]))),
            );
            Ok(())
        })?;
        for (position, dimension) in self.plans.dimensions.iter().enumerate() {
            let mut index = fact.looks_up(position).then(KeyIndex::default);
            if let Some(index) = &mut index {
                main.query(&dimension.keys_after(self.earlier.day), |row| {
                    let (natural_key, surrogate_key) =
                        (Value::packed(row[1..].iter().copied()), row[0].as_int().unwrap_or_default());
                    if named.contains(&natural_key) {
                        index.insert(&natural_key, crate::scd::Entry { surrogate_key, version: 0 });
                    }
                    self.executor.interrupt().check()
                })?;
            }
            indexes.push(index);
        }
        Ok(indexes)
    }
}
