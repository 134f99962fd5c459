//! Goes through the journal's runs in order, to find the nights among them and what the tables held before each.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::NaiveDate;
use indexmap::IndexMap;

use crate::commands::recorded::{Recorded, RecordedRun};
use crate::journal::{Command, LoadRecord, LoadState};
use crate::model::Warehouse;
use crate::step::StepName;
use crate::tools::report::history::{History, LeftOut, Night, Reason, StepId, Stock};

/// The steps whose rows the server must be able to take back until the commit.
const IN_TRANSACTION: [StepName; 6] = [
    StepName::Replace,
    StepName::Copy,
    StepName::CloseVersions,
    StepName::Overwrite,
    StepName::Insert,
    StepName::RollUp,
];

/// A table's rows so far: those that can expire, and a dimension's members.
#[derive(Default)]
struct Held {
    dated: Stock,
    members: Stock,
    /// The day that brought the first members, all at once.
    opened_on: Option<NaiveDate>,
    latest: Option<NaiveDate>,
}

impl Held {
    /// Takes in a dimension's load. Returns the rows that the load's day had added before, and those that it has now.
    fn take_in_members(&mut self, load: &LoadRecord) -> [u64; 2] {
        let (new, changed) = load.counts.members.map_or((0, 0), |members| (members.new, members.changed));
        let keys = load.keys.as_ref().map_or(0, |keys| keys.start.abs_diff(keys.end));
        if self.members.opening == 0 {
            self.opened_on = Some(load.day);
        }
        let members = if self.opened_on == Some(load.day) || load.is_baseline() {
            &mut self.members.opening
        } else {
            self.members.added.entry(load.day).or_default()
        };
        let versions = self.dated.added.entry(load.day).or_default();
        let former = *members + *versions;
        let rows = match former {
            _ if load.is_baseline() => load.held,
            0 => keys.max(new),
            // A rerun gives out keys only for what differs, and takes back what it no longer has.
            _ => (former + keys).min(new + if self.dated.can_expire { changed } else { 0 }).max(new),
        };
        *versions = if self.dated.can_expire && !load.is_baseline() { rows - new } else { 0 };
        *members = rows - *versions;
        [former, rows]
    }
}

struct Walk<'a> {
    warehouse: &'a Warehouse,
    tables: IndexMap<&'a str, Held>,
    /// The sum of the rows of all `tables`.
    rows: u64,
}

pub fn history(warehouse: &Warehouse, Recorded { runs, watermarks }: &Recorded) -> History {
    let undone: HashSet<_> =
        runs.iter().filter(|run| run.summary.is_ok()).filter_map(|run| run.summary.undoes).collect();
    let mut walk = Walk::new(warehouse);
    let mut left_out = Vec::new();
    let mut candidates = Vec::new();
    for run in runs {
        let rows_before = walk.rows;
        let is_undone = undone.contains(&run.summary.run_id);
        let new_days = if is_undone { BTreeSet::new() } else { walk.take_in(run) };
        for step in run.steps.iter().filter(|step| step.name.parse() == Ok(StepName::Expire)) {
            let by_age = warehouse
                .retention_of(&step.table)
                .map(|retention| retention.keep.first_kept(run.summary.to));
            walk.expire(
                &step.table,
                by_age.unwrap_or(NaiveDate::MAX).min(watermarks.first_kept(&step.table)),
            );
        }
        let reason = match new_days.len() {
            _ if run.summary.command != Command::Run => continue,
            _ if !run.summary.is_ok() => Reason::Failed,
            _ if is_undone => Reason::RolledBack,
            0 => Reason::Rerun,
            1 if rows_before == 0 => Reason::FirstLoad,
            1 if new_days.contains(&run.summary.to) => {
                candidates.push((run, rows_before));
                continue;
            }
            _ => Reason::Backfill,
        };
        left_out.push(leave_out(run, reason));
    }
    warehouse.table_names().for_each(|table| walk.expire(table, watermarks.first_kept(table)));

    let length = usual_length(&candidates);
    let strategy = candidates.last().map(|(run, _)| &run.summary.strategy);
    let mut nights = BTreeMap::new();
    for &(run, history_rows) in &candidates {
        if length != Some(length_of(run)) {
            left_out.push(leave_out(run, Reason::Backfill));
        } else if strategy != Some(&run.summary.strategy) {
            left_out.push(leave_out(run, Reason::OtherStrategy));
        } else {
            // Runs that each load some tables of one day make one night.
            let day = run.summary.to;
            add_run(
                nights.entry(day).or_insert(Night { day, history_rows, ..Night::default() }),
                run,
                warehouse,
            );
        }
    }
    left_out.sort_by_key(|run| run.days.start);
    let stocks = walk.tables.into_values().flat_map(|held| [held.dated, held.members]).collect();
    History { name: "flatload".into(), nights: nights.into_values().collect(), left_out, stocks }
}

fn leave_out(run: &RecordedRun, reason: Reason) -> LeftOut {
    LeftOut { days: run.summary.days(), seconds: run.summary.seconds.unwrap_or(0.0), reason }
}

fn length_of(run: &RecordedRun) -> i64 {
    (run.summary.to - run.summary.from).num_days()
}

/// The commonest length of the runs. Some warehouses load the last few days again with each new one.
fn usual_length(runs: &[(&RecordedRun, u64)]) -> Option<i64> {
    let mut counts = HashMap::<_, usize>::new();
    runs.iter().for_each(|(run, _)| *counts.entry(length_of(run)).or_default() += 1);
    counts.into_iter().max_by_key(|(length, count)| (*count, -length)).map(|(length, _)| length)
}

fn has_committed(load: &LoadRecord) -> bool {
    !matches!(load.state, LoadState::Ended(_))
}

fn add_run(night: &mut Night, run: &RecordedRun, warehouse: &Warehouse) {
    let net = |seconds: f64, waited: f64| (seconds - waited).max(0.0);
    let mut waited = 0.0;
    let mut longest = 0.0_f64;
    for step in &run.steps {
        let table = warehouse.declared_name(&step.table);
        let working = net(step.seconds, step.lock_wait_seconds);
        waited += step.lock_wait_seconds;
        longest = longest.max(working);
        *night.steps.entry(StepId { table: table.into(), step: step.name.clone() }).or_default() += working;
        if step.name.parse().is_ok_and(|name| IN_TRANSACTION.contains(&name)) {
            night.written.entry(table.into()).or_default().in_transaction += step.rows;
        } else if step.name.parse() == Ok(StepName::KeepOtherDays) {
            night.written.entry(table.into()).or_default().staged += step.rows;
        }
    }
    // Two steps can wait at once, and the run then loses less than their sum.
    let whole = run.summary.seconds.unwrap_or(0.0);
    let working = net(whole, waited).max(longest).min(whole);
    night.seconds += working;
    night.lock_wait_seconds = night.lock_wait_seconds + whole - working;
    night.peak_memory_bytes = night.peak_memory_bytes.max(run.summary.peak_memory_bytes);
    for (table, load) in run.loads.iter().filter(|(_, load)| has_committed(load)) {
        let has_input = warehouse.sources().any(|(name, _)| name == *table);
        night.input_rows +=
            if has_input && run.summary.days().contains(load.day) { load.counts.read } else { 0 };
        night.written.entry(warehouse.declared_name(table).into()).or_default().staged +=
            match load.counts.members {
                Some(members) if warehouse.fact_of(table).is_none() => {
                    members.new + members.changed + members.deleted
                }
                _ => load.held,
            };
    }
}

impl<'a> Walk<'a> {
    fn new(warehouse: &'a Warehouse) -> Self {
        let held = |table: &'a str| {
            let members = Stock { table: warehouse.declared_name(table).into(), ..Stock::default() };
            let retention = warehouse.retention_of(table).map(|retention| retention.keep);
            let is_dated = warehouse
                .dimensions
                .iter()
                .all(|dimension| dimension.name != table || dimension.is_versioned());
            (
                table,
                Held {
                    dated: Stock { can_expire: is_dated, retention, ..members.clone() },
                    members,
                    ..Held::default()
                },
            )
        };
        Self { warehouse, tables: warehouse.table_names().map(held).collect(), rows: 0 }
    }

    /// Returns the days that are later than any that a table with input had.
    fn take_in(&mut self, run: &RecordedRun) -> BTreeSet<NaiveDate> {
        let mut new_days = BTreeSet::new();
        for (table, load) in run.loads.iter().filter(|(_, load)| has_committed(load)) {
            let held = &mut self.tables[*table];
            let [former, rows] = match self.warehouse.fact_of(table) {
                Some(_) => [held.dated.added.insert(load.day, load.held).unwrap_or(0), load.held],
                None => held.take_in_members(load),
            };
            self.rows = self.rows + rows - former;
            if held.latest < Some(load.day) && self.warehouse.sources().any(|(name, _)| name == *table) {
                new_days.insert(load.day);
            }
            held.latest = held.latest.max(Some(load.day));
        }
        new_days
    }

    fn expire(&mut self, table: &str, first_kept: NaiveDate) {
        if let Some(Held { dated, .. }) = self.tables.get_mut(table) {
            let kept = dated.added.split_off(&first_kept);
            self.rows -= std::mem::replace(&mut dated.added, kept).values().sum::<u64>();
        }
    }
}
