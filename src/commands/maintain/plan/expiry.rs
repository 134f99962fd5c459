//! Decides which partitions of the tables that have a `retention` may go.

use chrono::NaiveDate;

use super::planner::Planner;
use crate::commands::maintain::action::Action;
use crate::commands::maintain::archive::Archive;
use crate::commands::maintain::expiry::{Expiry, all_partitions};
use crate::db::{Filter, Partition, Role, Table, tables};
use crate::engine::inspect::key_holders::KeyHolder;
use crate::engine::inspect::undeclared::Undeclared;
use crate::error::Result;
use crate::journal::Watermark;
use crate::model::{DateRange, FIRST_DAY, Fact, OPEN, Retention, Value};
use crate::step::{Step, StepName};

/// The most partitions that one step drops. Some servers take them in one statement.
const DROPPED_AT_ONCE: usize = 500;

impl Planner<'_, '_> {
    pub fn plan_expiry(&mut self) -> Result<()> {
        let warehouse = self.executor.target.warehouse;
        let mut all = tables::all(warehouse);
        // Dimensions come last, since the versions that can go depend on the facts that stay.
        all.sort_by_key(|table| table.role == Role::Dimension);
        for table in all {
            let Some(retention) = warehouse.retention_of(&table.name) else { continue };
            let wanted = retention.keep.first_kept(self.reference_day());
            let cutoff = match warehouse.fact_of(&table.name) {
                Some(fact) => fact_cutoff(fact, &table.name, wanted, self.reference_day()),
                None => self.dimension_cutoff(&table.name, retention, wanted)?,
            };
            if self.can_expire(&table, retention)? {
                self.plan_table_expiry(table, retention, cutoff)?;
            }
        }
        Ok(())
    }

    /// Versions that end before the returned day are past their retention, and no row that is kept points at them.
    fn dimension_cutoff(
        &mut self,
        dimension: &str,
        retention: Retention,
        wanted: NaiveDate,
    ) -> Result<NaiveDate> {
        let target = self.executor.target;
        let undeclared = Undeclared::read(target, self.session)?;
        if let Some(fact) = undeclared.unknown_facts().next() {
            self.executor.warn(format!(
                "{dimension}: its retention is not applied until `flatload init` has been run with the warehouse file \
                 that declares {fact}, which may point at its versions"
            ));
            return Ok(FIRST_DAY);
        }
        let mut holders = KeyHolder::declared(target.warehouse, dimension);
        holders.extend(undeclared.key_holders(dimension));
        let mut cutoff = wanted;
        for holder in holders {
            let first_needed = if !retention.archive && self.is_archived(&holder.table)? {
                FIRST_DAY
            } else {
                let is_declared = self.tables.contains_key(&holder.table);
                let start = if is_declared { self.first_kept(&holder.table) } else { FIRST_DAY };
                self.first_day_with_rows(&holder, DateRange { start, end: cutoff })?
            };
            if first_needed < cutoff {
                let holder = target.warehouse.declared_name(&holder.table);
                self.executor.note(format!(
                    "{dimension}: versions past its retention stay while {holder} or its archive may point at them"
                ));
                cutoff = first_needed;
            }
        }
        Ok(cutoff)
    }

    /// Archive tables count too: another warehouse file may archive the table, or this one may have done so before.
    fn is_archived(&mut self, table: &str) -> Result<bool> {
        let target = self.executor.target;
        if target.warehouse.retention_of(table).is_some_and(|retention| retention.archive) {
            return Ok(true);
        }
        let prefix =
            format!("{}{}", target.warehouse.declared_name(table), Retention::ARCHIVE).to_lowercase();
        let names = target.database.backend.tables(self.session)?;
        Ok(names.iter().any(|name| name.to_lowercase().starts_with(&prefix)))
    }

    /// Finds the first of the `days` that has rows by bisection, or gives their end if none has. The table itself is
    /// asked, since it may hold rows that the journal does not know.
    fn first_day_with_rows(&mut self, holder: &KeyHolder, days: DateRange) -> Result<NaiveDate> {
        let mut unsure = days;
        while unsure.start < unsure.end {
            let middle = unsure.start + (unsure.end - unsure.start) / 2;
            let first_half = DateRange::inclusive(unsure.start, middle).into();
            if self.has_rows(&holder.table, Filter::On(&holder.date, &first_half))? {
                unsure.end = middle;
            } else {
                unsure.start = DateRange::day(middle).end;
            }
        }
        Ok(unsure.end)
    }

    fn has_rows(&mut self, table: &str, filter: Filter) -> Result<bool> {
        Ok(self.session.integer(&self.session.dialect().any_row(table, &[filter]))?.is_some())
    }

    fn has_undated_rows(&mut self, table: &Table) -> Result<bool> {
        let date = &table.layout.as_ref().expect("it has a date").column;
        let first = Value::Date(FIRST_DAY).stored_as(date.kind);
        Ok(self.has_rows(&table.name, Filter::Is(&date.name, Value::Null))?
            || self.has_rows(&table.name, Filter::Below(&date.name, first))?)
    }

    /// Warns the operator if the table's retention cannot be applied.
    fn can_expire(&mut self, table: &Table, retention: Retention) -> Result<bool> {
        let name = &table.name;
        let state = &self.tables[name].planned;
        let warning = if state.partitions.is_empty() {
            format!("{name} has no partitions for ranges of days, so its retention is not applied")
        } else if retention.archive
            && let Some(obstacle) = state.exchange_obstacles.first()
        {
            format!("{name} is not archived, as it {obstacle}")
        } else if !retention.archive && !state.has_own_layout() && self.has_undated_rows(table)? {
            format!(
                "{name} has rows without a real day in its first partition, so its retention is not applied"
            )
        } else {
            return Ok(true);
        };
        self.executor.warn(warning);
        Ok(false)
    }

    fn plan_table_expiry(&mut self, table: Table, retention: Retention, cutoff: NaiveDate) -> Result<()> {
        let target = self.executor.target;
        let dialect = self.session.dialect();
        let name = table.name.as_str();
        let kept_before = self.first_kept(name);
        // An inclusive end is a day short of the day on which its version was closed.
        let cutoff = table.versions.as_ref().map_or(cutoff, |versions| versions.day_in_end(cutoff));
        self.plan_parting_of_expired(&table, cutoff)?;
        let planned = self.tables.get_mut(name).expect("the table is declared");
        // Partitions that a broken command has recorded as expired, and has not dropped, go too.
        let partitions = expired_partitions(
            all_partitions(self.session, name, &planned.planned)?,
            cutoff.max(kept_before),
        );
        let Some(until) = partitions.last().and_then(|last| last.end) else { return Ok(()) };

        let days = DateRange::before(until.max(kept_before));
        let mut sql = target.journal.setting(dialect, Watermark::Expired(name), &days.into());
        // A dimension's loads stay, since they still say which input it has had.
        if table.role != Role::Dimension {
            sql.extend(target.journal.expiring(dialect, name, days));
        }
        let why = format!("the days before {} are past the retention, and can no longer change", days.end);
        let record = Step::new(name, StepName::Expire, why, sql);

        let mut archives = Vec::new();
        if retention.archive {
            for partition in &partitions {
                archives.push(Archive::plan(target, self.session, planned, partition)?);
            }
        }
        let mut drops = Vec::new();
        for some in partitions.chunks(DROPPED_AT_ONCE) {
            let why = format!("{} of them hold only days before {until}", some.len());
            let sql = dialect.drop_partitions(name, &planned.planned, some);
            let mut step = Step::new(name, StepName::DropPartitions, why, sql);
            if archives.iter().any(Archive::takes_rows) {
                step = step.only_if("the server has let all their rows be archived");
            }
            drops.push(step);
        }

        planned.planned.partitions.retain(|partition| !partitions.contains(partition));
        self.newly_kept_from.insert(name.to_owned(), days.end);
        self.actions.push(Action::Expire(Box::new(Expiry { table, partitions, record, archives, drops })));
        Ok(())
    }
}

/// The first day that a fact or one of its aggregates must keep. Days that changes can still reach stay, and so does each
/// period that a rollup may be computed from again.
fn fact_cutoff(fact: &Fact, table: &str, wanted: NaiveDate, reference_day: NaiveDate) -> NaiveDate {
    let first_open = wanted.min(reference_day - chrono::Days::new(fact.late_days.unwrap_or(0).into()));
    let built_on_it = fact.rollups.iter().filter(|rollup| fact.source_of(rollup) == table);
    built_on_it.map(|rollup| rollup.period.around(first_open).start).fold(first_open, NaiveDate::min)
}

/// The partitions that hold only days before the cutoff. The empty one below all days stays.
fn expired_partitions(mut partitions: Vec<Partition>, cutoff: NaiveDate) -> Vec<Partition> {
    partitions
        .retain(|partition| partition.end.is_some_and(|end| FIRST_DAY < end && end <= cutoff && end < OPEN));
    partitions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_dated_partitions_expire() {
        let day = |text: &str| text.parse::<NaiveDate>().unwrap();
        let ends = [FIRST_DAY, day("2024-01-11"), day("2024-01-21"), day("2024-02-11")];
        let all = [ends.map(Partition::ending).to_vec(), vec![Partition::catch_all()]].concat();
        assert_eq!(expired_partitions(all.clone(), day("2024-02-10")), all[1..3]);
        assert_eq!(expired_partitions(all.clone(), day("2024-02-11")), all[1..4]);
        assert_eq!(expired_partitions(all, day("2024-01-10")), []);
    }
}
