//! Tells a plan what adding, splitting or merging partitions will send, and which partitions the table has afterwards.
//! It only reads.

use chrono::NaiveDate;

use super::moving::{Names, cannot_exchange, stage_statements};
use super::{Purpose, Regrouping, Withheld, guard};
use crate::db::{Dialect, Listed, Moving, Partition, PartitionRows, Session, Table, TableState};
use crate::engine::runtime::Target;
use crate::error::{ErrorKind, Result};
use crate::journal::Namespace;
use crate::model::SnapshotGuard;
use crate::step::{Step, StepName};

/// A table whose partitions a plan changes.
#[derive(Clone)]
pub struct PlannedTable {
    pub table: Table,
    /// Its state on the server now. None if the plan creates it.
    pub present: Option<TableState>,
    /// Its state once the actions that have been planned so far are done.
    pub planned: TableState,
}

/// What a change to some partitions will do.
#[derive(Default)]
pub struct Forecast {
    pub steps: Vec<Step>,
    /// Why some of the partitions will be left as they are, where that is known beforehand.
    pub withheld: Withheld,
}

impl PlannedTable {
    /// Forecasts `partitions::make`, and gives the planned state the new partitions. `why` is the reason for them.
    pub fn add_partitions(
        &mut self,
        target: Target,
        session: &mut Session,
        [needed, ahead]: [&[NaiveDate]; 2],
        why: &str,
    ) -> Result<Forecast> {
        let dialect = session.dialect();
        let before = self.planned.clone();
        let step = |needed: &[NaiveDate], ahead: &[NaiveDate]| Step {
            why: why.to_owned(),
            ..Step::add_partitions(dialect, &self.table, &before, needed, ahead)
        };
        let groups = before.missing_partitions(needed, ahead);
        let mut forecast = Forecast::default();
        if dialect.readers().is_none() || groups.is_empty() {
            forecast.steps.push(step(needed, ahead));
            forecast.steps.retain(|step| !step.sql.is_empty());
            self.planned = with_partitions(&before, needed, ahead);
            for new in
                self.planned.partitions.iter_mut().filter(|partition| !before.partitions.contains(partition))
            {
                new.name = dialect.stored_name(&new.name);
            }
            return Ok(forecast);
        }
        let mut made = Vec::new();
        for (parent, new) in groups {
            let ends: Vec<_> = new.iter().filter_map(|partition| partition.end).collect();
            let step = step(&ends, &[]);
            let split = match parent {
                Some(parent) => {
                    let parts = std::slice::from_ref(parent);
                    self.regroup(target, session, parts, &[new.as_slice(), parts].concat(), &step)?
                }
                None => Forecast { steps: vec![step], withheld: None },
            };
            if split.withheld.is_none() {
                made.extend(ends);
            }
            forecast.steps.extend(split.steps);
            forecast.withheld = split.withheld.or(forecast.withheld);
        }
        let moves_rows = forecast.steps.iter().any(|step| step.name != StepName::AddPartitions);
        if !moves_rows && forecast.withheld.is_none() {
            forecast.steps = vec![step(needed, ahead)];
        }
        self.planned = with_partitions(&before, &made, &[]);
        Ok(forecast)
    }

    /// Forecasts `partitions::regroup`. `step` splits or merges the `parts` in one statement.
    pub fn regroup(
        &self,
        target: Target,
        session: &mut Session,
        parts: &[Partition],
        into: &[Partition],
        step: &Step,
    ) -> Result<Forecast> {
        let dialect = session.dialect();
        let in_one_statement = Forecast { steps: vec![step.clone()], withheld: None };
        let Some(moving) = dialect.readers().and_then(|readers| readers.moving()) else {
            return Ok(in_one_statement);
        };
        if target.strategy.snapshot_guard == SnapshotGuard::Off {
            return Ok(in_one_statement);
        }
        let regrouping = Regrouping {
            table: &self.table,
            state: &self.planned,
            parts,
            into,
            step,
            purpose: Purpose::Upkeep,
        };
        let mut sources = Vec::new();
        for position in 0..into.len() {
            let mut filled = Vec::new();
            for part in parts.chunks(1) {
                let slice = slice_for(regrouping, position, part);
                if self.will_have_rows(session, moving, slice)? {
                    filled.push(slice);
                }
            }
            sources.push(filled);
        }
        if sources.iter().all(Vec::is_empty) {
            return Ok(in_one_statement);
        }
        let withheld = |reason| Ok(Forecast { steps: Vec::new(), withheld: Some(reason) });
        match guard::require_no_replicas(target, session, "a partition with rows were split or merged") {
            Err(refusal) if refusal.kind == ErrorKind::Refused => return withheld(refusal),
            outcome => outcome?,
        }
        if self.planned.partitioning.as_ref().is_some_and(|partitioning| partitioning.has_subpartitions) {
            return withheld(cannot_exchange(&self.table.name, "it has subpartitions"));
        }
        let steps = move_steps(dialect, moving, &target.journal.namespace, regrouping, &sources);
        Ok(Forecast { steps, withheld: None })
    }

    /// The slice's one partition may be yet to be made, so the rows are looked for where they are now.
    fn will_have_rows(
        &self,
        session: &mut Session,
        moving: &dyn Moving,
        slice: PartitionRows,
    ) -> Result<bool> {
        let Some(present) = &self.present else { return Ok(false) };
        let part = &slice.partitions[0];
        let before = self.planned.partitions.iter().take_while(|partition| *partition != part).last();
        // None stands for no bound, at either end.
        let start = slice.start.max(before.and_then(|partition| partition.end));
        let end = slice.end.into_iter().chain(part.end).min();
        if start.zip(end).is_some_and(|(start, end)| start >= end) {
            return Ok(false);
        }
        let holder = match part.end {
            Some(end) => present.partition_holding(end - chrono::Days::new(1)),
            None => present.partitions.last(),
        };
        if holder.is_none() && !present.partitions.is_empty() {
            return Ok(false);
        }
        // A bound that the table has now needs no condition, and the column might not be comparable with it.
        let is_new = |bound: &NaiveDate| present.partitions.iter().all(|other| other.end != Some(*bound));
        let partitions = holder.map_or(&[][..], std::slice::from_ref);
        let now = PartitionRows { partitions, start: start.filter(is_new), end: end.filter(is_new), ..slice };
        Ok(session.integer(&moving.any_row(now))?.is_some())
    }
}

/// The state of a table once it has a partition for each `needed` bound, and with those for the ones `ahead`.
pub fn with_partitions(state: &TableState, needed: &[NaiveDate], ahead: &[NaiveDate]) -> TableState {
    let mut after = state.clone();
    // The partitions that an interval makes are not listed.
    if state.interval.is_some() {
        return after;
    }
    for (_, new) in state.missing_partitions(needed, ahead) {
        after.partitions.extend(new);
    }
    after.partitions.sort_by_key(|partition| (partition.end.is_none(), partition.end));
    for (name, day) in state.missing_lists(needed) {
        after.lists.push(Listed { name, keys: state.date_key().map(|key| vec![key.number(day)]) });
    }
    after
}

/// The rows of some old partitions that belong in the new partition at this position.
fn slice_for<'a>(
    regrouping: Regrouping<'a>,
    position: usize,
    partitions: &'a [Partition],
) -> PartitionRows<'a> {
    let Regrouping { table, state, into, .. } = regrouping;
    let date = &table.layout.as_ref().expect("it has partitions").column;
    let start = into[..position].last().and_then(|before| before.end);
    let end = if position + 1 < into.len() { into[position].end } else { None };
    PartitionRows { table: &table.name, state, partitions, date, start, end }
}

/// All that `moving::move_rows` sends, in order. For each new partition, `sources` has the slices that hold rows for it.
fn move_steps(
    dialect: &dyn Dialect,
    moving: &dyn Moving,
    namespace: &Namespace,
    regrouping: Regrouping,
    sources: &[Vec<PartitionRows>],
) -> Vec<Step> {
    let Regrouping { table, state, parts, into, .. } = regrouping;
    let names = Names::new(namespace, &table.name);
    let step = |name, why: &str, sql| Step::new(&table.name, name, why, sql);
    let mut steps = Vec::new();
    let mut stages = Vec::new();
    let mut exchanges = Vec::new();
    for (position, slices) in sources.iter().enumerate().filter(|(_, slices)| !slices.is_empty()) {
        let stage = names.stage(position);
        let [create, ready] = stage_statements(dialect, regrouping, &stage);
        let copies = slices.iter().map(|slice| moving.copy(*slice, &stage)).collect();
        steps.extend([
            step(StepName::CreateStage, &format!("it takes the rows of {}", into[position].name), create),
            step(StepName::CopyRows, "open snapshots would miss rows that the server moved itself", copies),
            step(StepName::Index, "an exchange needs the table's indexes on the stage", ready),
        ]);
        exchanges.push(moving.exchange_with(&names.aside, &into[position], &stage));
        stages.push(stage);
    }

    let [create, ready] = stage_statements(dialect, regrouping, &names.trial);
    let why =
        "an empty stage shows whether the server exchanges at all, and a placeholder will keep readers out";
    let sql = [create, ready, moving.create_placeholder(&names.placeholder)].concat();
    steps.push(step(StepName::CreateStage, why, sql));

    let mut locked = vec![table.name.as_str(), &names.placeholder, &names.trial];
    locked.extend(stages.iter().map(String::as_str));
    let (lock, unlock) =
        moving.lock_tables(&locked).map(|lock| (lock.take, lock.release)).unwrap_or_default();
    let trial = moving.exchange_with(&names.aside, &parts[0], &names.trial);
    let emptying = vec![
        moving.replace_table(&table.name, &names.aside, &names.placeholder),
        trial.clone(),
        trial,
        moving.truncate(&names.aside, parts),
    ];
    let why = "the placeholder takes the table's name, an exchange is tried and taken back, and the old partitions are \
               emptied";
    steps.push(step(StepName::MovePartitions, why, [lock, emptying].concat()));
    let sql = dialect.merge_partitions(&names.aside, state, parts, into);
    steps.push(Step { sql, ..regrouping.step.clone() });
    exchanges.push(moving.replace_table(&table.name, &names.placeholder, &names.aside));
    let why = "the stages become the new partitions, and the table gets its name back";
    steps.push(step(StepName::MovePartitions, why, [exchanges, unlock].concat()));

    stages.sort();
    let spent = [&names.placeholder].into_iter().chain(&stages).chain([&names.trial]);
    steps.push(step(
        StepName::DropStages,
        "they are empty now",
        spent.map(|name| dialect.drop_table(name)).collect(),
    ));
    steps.retain(|step| !step.sql.is_empty());
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::{Interval, Layout, Role};
    use crate::model::{Column, ColumnType, Period};

    fn day(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    fn daily_with(ends: &[&str]) -> TableState {
        let layout = Layout { column: Column::new("d", ColumnType::Date), period: Period::Day };
        let mut state =
            TableState::new(&Table { layout: Some(layout), ..Table::new("t", Role::Fact, Vec::new()) });
        state.partitions.extend(ends.iter().map(|end| Partition::ending(day(end))));
        state
    }

    fn names(state: &TableState) -> Vec<&str> {
        state.partitions.iter().map(|partition| partition.name.as_str()).collect()
    }

    #[test]
    fn new_partitions_take_their_place_among_the_old() {
        let mut state = daily_with(&["2024-01-11", "2024-02-11"]);
        state.partitions.push(Partition::catch_all());
        let after = with_partitions(&state, &[day("2024-02-01"), day("2024-02-11")], &[day("2024-02-12")]);
        assert_eq!(
            names(&after),
            ["p_floor", "p20240110", "p20240131", "p20240210", "p20240211", "p_future"]
        );
    }

    #[test]
    fn partitions_ahead_come_only_with_a_needed_one_and_an_interval_lists_none() {
        let state = daily_with(&["2024-01-11"]);
        assert_eq!(
            names(&with_partitions(&state, &[day("2024-01-11")], &[day("2024-01-12")])),
            names(&state)
        );
        let by_interval = TableState { interval: Some(Interval::Days(1)), ..state };
        assert_eq!(names(&with_partitions(&by_interval, &[day("2024-01-12")], &[])), names(&by_interval));
    }
}
