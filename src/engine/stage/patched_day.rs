//! A day of a fact that is changed by key, and the same for its aggregates.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::groups::Groups;
use super::merged_day::MergedDay;
use super::patched_groups::revised;
use super::slice_stage::{Contents, SliceStage, StagedPatch, reconcile};
use crate::db::{Change, Filter, Session, Totals, TotalsByDay, query_totals};
use crate::engine::inspect::versions::{KEYS_IN_A_QUERY, Keys, key_lists};
use crate::engine::plan::{AggregatePlan, FactPlan, Piece, Planner, Staging};
use crate::engine::runtime::{Executor, send_spooled};
use crate::error::Result;
use crate::journal::{Journal, LoadRecord};
use crate::model::{DateRange, Value, prefix, unpack};
use crate::spill::{Reader, Spool};
use crate::step::StepName;

pub struct PatchedDay {
    /// What the day adds up to now.
    before: Totals,
    /// The rows that go, and those that come. A row that changes is in both.
    sides: [MergedDay; 2],
}

impl PatchedDay {
    /// Returns `None` if the day has no rows, or if its `load` lacks a sum that the patch would have to change.
    pub fn after(
        journal: &Journal,
        session: &mut Session,
        staging: &Staging,
        load: &LoadRecord,
    ) -> Result<Option<Self>> {
        // The table is asked too, since it may have been emptied or made anew behind the journal's back.
        let day = DateRange::day(load.day).into();
        let any_row = session.dialect().any_row(&staging.table.name, &[Filter::On(&staging.date, &day)]);
        if session.integer(&any_row)?.is_none() {
            return Ok(None);
        }
        let mut sums = journal.sums(session, &staging.table.name, load)?;
        let sums: Option<_> = staging.summed.iter().map(|column| sums.remove(&column.name)).collect();
        Ok(sums.filter(|_| load.held > 0).map(|sums| Self {
            before: Totals { rows: load.held, sums },
            sides: [(); 2].map(|()| MergedDay::new(staging, load.day)),
        }))
    }

    pub fn day(&self) -> NaiveDate {
        self.sides[0].day
    }

    /// Takes the packed row that a key has, if any, and the one that it is to have.
    pub fn change(&mut self, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
        let mut sides = self.sides.iter_mut().zip([old, new]).filter(|_| old != new);
        sides.try_for_each(|(side, row)| row.map_or(Ok(()), |row| side.push(row)))
    }

    pub fn totals(&self) -> Totals {
        let [gone, come] = self.sides.each_ref().map(MergedDay::totals);
        let sums = self.before.sums.iter().zip(gone.sums).zip(come.sums);
        Totals {
            rows: (self.before.rows + come.rows).saturating_sub(gone.rows),
            sums: sums.map(|((before, gone), come)| before - gone + come).collect(),
        }
    }

    /// Stages the patch of the fact, and that of each aggregate whose groups follow from it.
    pub fn stage(
        self,
        executor: &Executor,
        planner: Planner,
        position: usize,
        piece: Piece,
    ) -> Result<SliceStage> {
        let plan = &planner.for_piece(piece).fact(&planner.warehouse.facts[position]);
        let day = self.day();
        let session = &mut executor.target.database.session()?;
        let (fact, sides) = self.send(executor, session, &plan.staging)?;
        let [gone, come] = sides.map(|rows| grouped(plan, rows, day));
        let mut aggregates = Vec::new();
        for (aggregate, groups) in plan.aggregates.iter().zip(gone?.into_iter().zip(come?)) {
            let patch = match groups {
                (Some(gone), Some(come)) if aggregate.can_be_patched() => {
                    let step = (aggregate.staging.table.name.as_str(), StepName::Aggregate);
                    executor.timed_on(session, step, |session, _| {
                        Self::of_aggregate(executor, session, (plan, aggregate), day, [gone, come])
                    })?
                }
                _ => None,
            };
            let sent = patch.map(|patch| patch.send(executor, session, &aggregate.staging)).transpose()?;
            aggregates.push(sent.map(|(staged, _)| staged));
        }
        let contents = Contents::Patched { fact, aggregates };
        Ok(SliceStage {
            fact: position,
            piece,
            days: piece.days.into(),
            present: None,
            is_created: true,
            contents,
        })
    }

    /// Fills the patch's table, and checks that it adds up. Returns the rows that go and that come, too.
    fn send(
        self,
        executor: &Executor,
        session: &mut Session,
        staging: &Staging,
    ) -> Result<(StagedPatch, [Reader; 2])> {
        let patch = staging.patch();
        let table = staging.table.name.as_str();
        let (day, totals) = (self.day(), self.totals());
        let sent = self.sides.each_ref().map(MergedDay::totals);
        let rows = sent.each_ref().map(|totals| totals.rows);
        let [gone, come] = self.sides.map(MergedDay::into_reader);
        let mut sides = [gone?, come?];
        let changes = [Change::Delete, Change::Insert];

        executor.execute(session, &patch.create())?;
        executor.timed_on(session, (table, StepName::Load), |session, count| {
            *count = Some(rows.iter().sum());
            let mut sides = changes.iter().zip(&mut sides);
            sides
                .try_for_each(|(change, rows)| send_spooled(session, &patch.table, Some(change.code()), rows))
        })?;
        executor.timed_on(session, (table, StepName::CheckTotals), |session, _| {
            for (change, sent) in changes.into_iter().zip(sent) {
                let sent = TotalsByDay::from_iter((sent.rows > 0).then_some((day, sent)));
                reconcile(table, &sent, &query_totals(session, &patch.totals(change))?)?;
            }
            Ok(())
        })?;
        Ok((StagedPatch { totals, rows }, sides))
    }

    /// Works out an aggregate's patch from the groups of the facts that go and that come. Returns `None` where only all of
    /// the day's facts can tell.
    fn of_aggregate(
        executor: &Executor,
        session: &mut Session,
        (plan, AggregatePlan { aggregate, staging, .. }): (&FactPlan, &AggregatePlan),
        day: NaiveDate,
        sides: [Reader; 2],
    ) -> Result<Option<Self>> {
        let journal = executor.target.journal;
        let of_fact = journal.published(session, &plan.fact.name, DateRange::day(day), None)?;
        let last_change = of_fact.iter().find(|load| load.is_replaced).map(|load| (load.run, load.batch));
        let definition = executor.target.warehouse.definition(&aggregate.name).expect("it is declared");
        let load = journal.published(session, &aggregate.name, DateRange::day(day), Some(1))?.pop();
        let follows_facts = |load: &LoadRecord| {
            !load.is_baseline() && load.follows(&definition) && Some((load.run, load.batch)) >= last_change
        };
        let Some(load) = load.filter(follows_facts) else { return Ok(None) };
        let Some(mut patch) = Self::after(journal, session, staging, &load)? else { return Ok(None) };

        // By group, the rows for the facts that go and that come, and then the table's.
        let width = aggregate.group_by.len();
        let group_of = |row: &[u8]| prefix(&row[prefix(row, 1).len()..], width).to_vec();
        let mut groups = BTreeMap::<Vec<u8>, [Option<Vec<u8>>; 3]>::new();
        for (side, mut rows) in sides.into_iter().enumerate() {
            while let Some(row) = rows.next()? {
                groups.entry(group_of(row)).or_default()[side] = Some(row.to_vec());
            }
        }
        let names: Vec<_> = aggregate.group_by.iter().map(|column| column.name.as_str()).collect();
        let keys: Keys = groups.keys().cloned().collect();
        read_by_key(session, staging, day, (&names, &keys), |row| {
            let row = Value::packed(row.iter().copied());
            if let Some([.., stored]) = groups.get_mut(&group_of(&row)) {
                *stored = Some(row);
            }
            Ok(())
        })?;
        for [gone, come, stored] in groups.values() {
            let [gone, come, stored] = [gone, come, stored].map(Option::as_deref);
            let Some(new) = revised(aggregate, stored, gone, come) else { return Ok(None) };
            patch.change(stored, new.as_deref())?;
        }
        Ok(Some(patch))
    }
}

/// For each aggregate, its rows for just these facts, if the loader can add them up.
fn grouped(plan: &FactPlan, mut facts: Reader, day: NaiveDate) -> Result<Vec<Option<Reader>>> {
    let mut aggregates = Groups::for_plan(plan);
    facts.rewind()?;
    while let Some(row) = facts.next()? {
        let row: Vec<_> = unpack(row).collect();
        aggregates.iter_mut().flatten().for_each(|groups| groups.add(&row));
    }
    aggregates.iter_mut().flatten().try_for_each(|groups| groups.end_day(day))?;
    aggregates
        .into_iter()
        .map(|groups| groups.and_then(|groups| groups.rows).map(Spool::into_reader).transpose())
        .collect()
}

/// Visits the day's rows that have one of the keys in these columns, and maybe others.
pub fn read_by_key(
    session: &mut Session,
    staging: &Staging,
    day: NaiveDate,
    (names, keys): (&[&str], &Keys),
    mut visit: impl FnMut(&[Value]) -> Result<()>,
) -> Result<()> {
    if names.is_empty() || keys.len() > KEYS_IN_A_QUERY && !staging.finds_by(names) {
        return session.query(&staging.rows_on(&staging.table, day), visit);
    }
    key_lists(keys).try_for_each(|list| {
        session.database.settings.interrupt.check()?;
        session.query(&staging.rows_among(day, Filter::Among(names, &list)), &mut visit)
    })
}
