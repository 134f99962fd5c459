//! Checks that loaded days still add up.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use serde::Serialize;

use crate::db::{Filter, Query, Reference, Session, Table, query_totals, tables};
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::inspect::catalog;
use crate::engine::inspect::loaded_days::{loaded_days, recent_days};
use crate::engine::plan::RollupPlan;
use crate::engine::runtime::{Executor, Observer, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{LoadRecord, Watermarks};
use crate::model::{Aggregate, Column, ColumnType, DateRange, Days, Dimension, Fact, Value};
use crate::step::StepName;

/// The server has to sort about this many facts at a time, unless one partition has more.
const PIECE_ROWS: u64 = 500_000;

#[derive(Debug, Default, Serialize)]
pub struct Verified {
    /// The days that were checked, or None if nothing is loaded.
    pub days: Option<DateRange>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub table: String,
    #[serde(rename = "check")]
    pub name: StepName,
    /// It is empty if the check has passed.
    pub findings: Vec<String>,
}

/// Checks the loaded days among `days`, or else the latest. It holds the writer lock, so no run is half seen.
pub fn verify(target: Target, days: Option<DateRange>, observer: Observer) -> Result<Verified> {
    let (_, result) = locked_run::command(target, observer, Access::Read, |locked| {
        let executor = locked.executor;
        let main = &mut locked.main;
        let latest = recent_days(target, main)?.latest();
        let Some(days) = days.or(latest.map(DateRange::day)) else { return Ok(Verified::default()) };
        let watermarks = target.journal.watermarks(main)?;
        watermarks.require_no_replay().map_err(|error| Error { kind: ErrorKind::Found, ..error })?;
        catalog::require_current_views(target, main)?;
        let mut checker =
            Checker { executor, main, watermarks, possible: HashMap::new(), checks: Vec::new() };
        // A table that differs from the warehouse file is still checked, as long as the queries can run.
        let loaded =
            checker.all(days).map_err(|error| match catalog::read_existing(target, checker.main, None) {
                Err(difference) if difference.kind == ErrorKind::Invalid => difference,
                _ => error,
            })?;
        match loaded.extent() {
            Some(loaded) => Ok(Verified { days: Some(loaded), checks: checker.checks }),
            None if latest.is_none() && days == DateRange::ALL => Ok(Verified::default()),
            None => Err(Error::found(format!("nothing is loaded on {days}"))),
        }
    });
    result
}

/// Cuts the days where a partition of the fact starts. Small partitions go together, since otherwise a table that is not
/// partitioned as declared would be read once for each.
fn pieces(fact: &Fact, days: DateRange, loads: &[LoadRecord]) -> Vec<DateRange> {
    let mut pieces = Vec::new();
    let mut start = days.start;
    let mut rows = 0;
    for load in loads.iter().rev() {
        let partition = fact.partition.around(load.day);
        if rows >= PIECE_ROWS && partition.start > start {
            pieces.push(DateRange { start, end: partition.start });
            start = partition.start;
            rows = 0;
        }
        rows += load.held;
    }
    pieces.push(DateRange { start, end: days.end });
    pieces
}

struct Checker<'a, 's> {
    executor: &'a Executor<'a>,
    main: &'a mut Session<'s>,
    watermarks: Watermarks,
    /// For each table, the days that the server can compare its date, or its versions' end, with.
    possible: HashMap<String, DateRange>,
    checks: Vec<Check>,
}

impl Checker<'_, '_> {
    /// Runs every check on the days, and returns those of them that are loaded.
    fn all(&mut self, days: DateRange) -> Result<Days> {
        let target = self.executor.target;
        let loaded = target.journal.days_with_any_load(self.main, target.warehouse, days)?;
        // A loaded day is one that the tables can hold, so the usual check need not ask the catalogue.
        if !loaded.gaps_in(days).is_empty() {
            for table in tables::all(target.warehouse) {
                if let Some(date) = table.history_column() {
                    let possible = catalog::possible_days(self.main, &table.name, date)?;
                    self.possible.insert(table.name, possible);
                }
            }
        }
        target.warehouse.dimensions.iter().try_for_each(|dimension| self.dimension(dimension, days))?;
        for fact in &target.warehouse.facts {
            if let Some(days) = days.overlap(self.possible_in(&fact.name)) {
                self.fact(fact, days)?;
            }
        }
        target.warehouse.facts.iter().try_for_each(|fact| self.rollups(fact, days))?;
        Ok(loaded)
    }

    fn possible_in(&self, table: &str) -> DateRange {
        self.possible.get(table).copied().unwrap_or(DateRange::ALL)
    }

    fn check(
        &mut self,
        table: &str,
        name: StepName,
        find: impl FnOnce(&mut Session) -> Result<Vec<String>>,
    ) -> Result<()> {
        self.executor.interrupt().check()?;
        let findings = self.executor.timed_on(self.main, (table, name), |session, _| find(session))?;
        let table = self.executor.target.warehouse.declared_name(table);
        match self.checks.iter_mut().find(|check| check.table == table && check.name == name) {
            Some(check) => check.findings.extend(findings),
            None => self.checks.push(Check { table: table.to_owned(), name, findings }),
        }
        Ok(())
    }

    fn dimension(&mut self, dimension: &Dimension, days: DateRange) -> Result<()> {
        let table = tables::dimension(dimension);
        let dialect = self.main.dialect();
        let days = DateRange { start: days.start.max(self.possible_in(&table.name).start), ..days };
        let key: Vec<_> = dimension.key_columns().map(|column| column.name.as_str()).collect();
        let mut check = |name, query: Query, what: &str| {
            self.check(&table.name, name, |session| {
                let found = session.collect(&query, |row| Some(row[0].as_int().zip(row[1].as_int())))?;
                let describe =
                    |(first, count)| format!("{what}: {count}, such as {} {first}", dimension.surrogate_key);
                Ok(found.into_iter().flatten().map(describe).collect())
            })
        };
        check(
            StepName::OneCurrentRow,
            dialect.repeated_members(&table, &key),
            "members with more than one current row",
        )?;
        if dimension.is_versioned() {
            check(
                StepName::NoOverlaps,
                dialect.overlaps(&table, &key, days),
                "versions that are empty or overlap another",
            )?;
        }
        Ok(())
    }

    fn fact(&mut self, fact: &Fact, days: DateRange) -> Result<()> {
        let target = self.executor.target;
        let table = tables::fact(target.warehouse, fact);
        self.totals(&table, fact.summed_columns().map(|position| &fact.columns[position]), days)?;
        table.references.iter().try_for_each(|to| self.orphans(fact, &table, to, days))?;
        let pieces = if target.strategy.partitioned {
            pieces(fact, days, &target.journal.current_loads(self.main, &fact.name, days)?)
        } else {
            vec![days]
        };
        for aggregate in &fact.aggregates {
            pieces.iter().try_for_each(|piece| self.aggregate(fact, aggregate, *piece))?;
        }
        Ok(())
    }

    /// Finds the rows that point at no member. A version that ended before a row's partition began counts as none.
    fn orphans(&mut self, fact: &Fact, table: &Table, to: &Reference, days: DateRange) -> Result<()> {
        let dialect = self.main.dialect();
        let what = format!("rows whose {} is no member of {}", to.column, to.dimension);
        let mut dimensions = self.executor.target.warehouse.dimensions.iter();
        let Some(dimension) =
            dimensions.find(|dimension| dimension.name == to.dimension && dimension.is_versioned())
        else {
            let query = dialect.orphans(table, fact.date_column(), to, days);
            return self.check(&table.name, StepName::NoOrphans, |session| {
                counted_by_day(session, &query, &what, |_| true)
            });
        };
        let versions = &dimension.versions;
        let first_end = dimension.first_end(days.start.max(self.possible_in(&to.dimension).start));
        let query = dialect.ended_versions(table, fact.date_column(), to, (versions, first_end), days);
        self.check(&table.name, StepName::NoOrphans, |session| {
            let groups = session.collect(&query, |row| {
                let day = row[0].as_day()?;
                let [_, end] = versions.days(Value::Null, row[2]);
                let is_orphan =
                    row[2].is_null() || end < dimension.first_end(fact.partition.around(day).start);
                Some(is_orphan.then_some((day, row[1].as_int()?)))
            })?;
            let mut counts = BTreeMap::new();
            for (day, count) in groups.into_iter().flatten() {
                *counts.entry(day).or_insert(0) += count;
            }
            Ok(counts.iter().map(|(day, count)| format!("{day}: {what}: {count}")).collect())
        })
    }

    /// Checks each loaded period that has any of the days, and then the periods without a load, which should hold nothing.
    fn rollups(&mut self, fact: &Fact, days: DateRange) -> Result<()> {
        let target = self.executor.target;
        for rollup in &fact.rollups {
            let plan = RollupPlan::new(target.database.dialect(), target.warehouse, fact, rollup);
            let days = DateRange { start: rollup.period.around(days.start).start, ..days };
            let loaded = loaded_days(target, self.main, &rollup.name, days)?;
            let units: Vec<_> = loaded.spans().iter().flat_map(|span| plan.units(*span)).collect();
            units.iter().try_for_each(|unit| self.aggregate(fact, rollup, *unit))?;
            for &gap in Days::union(units).within(days).gaps_in(days).spans() {
                self.totals(&plan.table, plan.summed().iter(), gap)?;
            }
        }
        Ok(())
    }

    fn aggregate(&mut self, fact: &Fact, aggregate: &Aggregate, days: DateRange) -> Result<()> {
        let target = self.executor.target;
        let plan = RollupPlan::new(target.database.dialect(), target.warehouse, fact, aggregate);
        self.totals(&plan.table, plan.summed().iter(), days)?;
        // An aggregate that was added to the warehouse later lacks the days before that, and one may outlast its facts.
        let kept = DateRange::since(
            self.watermarks.first_kept(&fact.name).max(self.watermarks.first_whole(&aggregate.name)),
        );
        let mut loads = target.journal.current_loads(self.main, &aggregate.name, days)?;
        if loads.iter().any(LoadRecord::is_baseline) {
            let first = self.first_day(&fact.name, days)?.map(|day| aggregate.period.around(day).start);
            loads.retain(|load| !load.is_baseline() || first.is_some_and(|first| first <= load.day));
        }
        let loaded = loads.iter().rev().map(|load| load.day).collect::<Days>().within(kept);
        let what = format!("groups that differ from what {} gives", fact.name);
        self.check(&aggregate.name, StepName::EqualsItsFacts, |session| {
            // Only a text needs the catalogue, which takes the longer to read the more partitions there are.
            let has_text =
                plan.table.columns.iter().any(|column| matches!(column.kind, ColumnType::Varchar(_)));
            let state = if has_text { session.describe(&aggregate.name)? } else { None };
            counted_by_day(session, &plan.wrong_groups(&state.unwrap_or_default(), days), &what, |day| {
                loaded.contains(day)
            })
        })
    }

    /// The first of the days that is not earlier than the table's first load.
    fn first_day(&mut self, table: &str, days: DateRange) -> Result<Option<NaiveDate>> {
        let journal = self.executor.target.journal;
        if !journal.published(self.main, table, DateRange::before(days.start), Some(1))?.is_empty() {
            return Ok(Some(days.start));
        }
        Ok(journal.current_loads(self.main, table, days)?.pop().map(|load| load.day))
    }

    /// Compares each day's count and sums with those that the journal has of its load.
    fn totals<'c>(
        &mut self,
        table: &Table,
        summed: impl Iterator<Item = &'c Column>,
        days: DateRange,
    ) -> Result<()> {
        let journal = self.executor.target.journal;
        let summed: Vec<_> = summed.cloned().collect();
        let Some(date) = table.layout.as_ref().map(|layout| &layout.column) else { return Ok(()) };
        self.check(&table.name, StepName::CountsAndSums, |session| {
            let query = session.dialect().totals_by_day(
                &table.name,
                date,
                &summed,
                &[Filter::On(date, &days.into())],
            );
            let mut found = query_totals(session, &query)?;
            let mut findings = Vec::new();
            for load in journal.current_loads(session, &table.name, days)?.iter().rev() {
                let day = load.day;
                let totals = found.remove(&day).unwrap_or_default();
                if totals.rows != load.held {
                    findings.push(format!("{day}: {} rows, but {} were loaded", totals.rows, load.held));
                }
                let recorded = journal.sums(session, &table.name, load)?;
                for (position, Column { name, .. }) in summed.iter().enumerate() {
                    let sum = totals.sums.get(position).cloned().unwrap_or_default();
                    if let Some(loaded) = recorded.get(name).filter(|loaded| **loaded != sum) {
                        let sum = sum.to_plain_string();
                        let loaded = loaded.to_plain_string();
                        findings.push(format!("{day}: {name} adds up to {sum}, but {loaded} was loaded"));
                    }
                }
            }
            findings.extend(
                found
                    .iter()
                    .map(|(day, totals)| format!("{day}: {} rows, but the day is not loaded", totals.rows)),
            );
            Ok(findings)
        })
    }
}

/// Gives a finding for each day that the query counts rows on, if that day `is_checked`.
fn counted_by_day(
    session: &mut Session,
    query: &Query,
    what: &str,
    is_checked: impl Fn(NaiveDate) -> bool,
) -> Result<Vec<String>> {
    let mut days = session.collect(query, |row| row[0].as_day().zip(row[1].as_int()))?;
    days.retain(|(day, _)| is_checked(*day));
    days.sort();
    Ok(days.iter().map(|(day, count)| format!("{day}: {what}: {count}")).collect())
}
