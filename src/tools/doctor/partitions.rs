//! Tables that are partitioned by their date, but need more partitions or fewer.

use chrono::{Datelike, Days, Months, NaiveDate};

use super::{Examiner, Finding, Kind, bounds};
use crate::db::health::{Holds, Subject};
use crate::db::{Index, Partition, Sql};
use crate::error::Result;
use crate::model::{DateRange, FIRST_DAY, Period};

/// Where an exchange slows down with the number of partitions, it takes about a third of a second at this many.
const MANY_PARTITIONS: usize = 500;
const NEAR: Days = Days::new(7);
const AHEAD: Months = Months::new(3);

impl Examiner<'_> {
    pub(super) fn check_partitions(&mut self, subject: &Subject) -> Result<()> {
        self.check_catch_alls(subject)?;
        self.check_room_ahead(subject);
        if !self.check_joins(subject) {
            self.check_count(subject);
        }
        Ok(())
    }

    /// Looks for dated rows in catch-all partitions. A dimension's are the partition of its current versions, and the
    /// gap before it if each period is to have a partition.
    fn check_catch_alls(&mut self, subject: &Subject) -> Result<()> {
        let open = if let Holds::Versions { open } = subject.holds { open } else { None };
        let horizon = open.map_or(self.horizon(), |open| open.min(self.horizon()));
        let is_catch_all =
            |partition: &&Partition| partition.is_catch_all() || open.is_some() && partition.end >= open;
        let takes_closed_versions = |partition: &&Partition| {
            subject.has_wide_partitions() && partition.end.is_some() && partition.end <= open
        };
        for partition in
            subject.state.partitions.iter().filter(is_catch_all).filter(|all| !takes_closed_versions(all))
        {
            let sample = subject.sample(&mut self.session, Some(&partition.name), horizon)?;
            let Some(seen) = sample.days else { continue };
            let days = if sample.is_partial { self.until_today(Some(seen)) } else { seen };
            let what = if subject.holds == Holds::Facts { "rows" } else { "closed versions" };
            let problem = format!("its catch-all partition {} holds {what} of {seen}", partition.name);
            let can_split =
                subject.state.partitioning.as_ref().is_some_and(|partitioning| partitioning.can_split);
            if !can_split && subject.holds != Holds::Facts && open == partition.end {
                self.note(format!(
                    "{} keeps its closed versions in one partition, which this server cannot split",
                    subject.name
                ));
                continue;
            }
            let mut ends = ends_for(subject, days);
            ends.retain(|end| open.is_none_or(|open| *end < open));
            ends.extend(open.filter(|open| partition.end.is_none_or(|end| end > *open)));
            let finding = Finding::new(Kind::RowsInMaxvalue, Some(&subject.name), problem).through(
                "each new partition is split from it, which copies it",
                subject.storage.size_of(&partition.name),
            );
            self.report(if can_split {
                    let remedy = "give those days partitions of their own; `flatload init --from DAY --to DAY` does that \
                                  safely, and the SQL only while no REPEATABLE READ snapshot is open";
                    finding.cured_by(remedy, self.adding(subject, &ends))
                } else {finding.cured_by(
                    "this server cannot split it; `flatload migrate` repartitions the table",
                    Vec::new(),
                )});
            break;
        }
        Ok(())
    }

    /// Checks that the coming days have partitions. flatload makes those that it needs, but another loader may count on
    /// somebody else.
    fn check_room_ahead(&mut self, subject: &Subject) {
        let Subject { name, state, .. } = subject;
        let is_flatloads = !self.result.guessed || state.has_own_layout();
        let last = state.partitions.last().and_then(|last| last.end).filter(|end| *end <= self.today + NEAR);
        if let Some(end) = last
            && !is_flatloads
            && state.interval.is_none()
        {
            let months = DateRange::inclusive(self.today.max(end), self.today + AHEAD).cut(&[Period::Month]);
            let unit = state.date_key().map_or(Period::Month, |key| key.unit().max(Period::Month));
            let mut ends: Vec<_> = months.map(|month| unit.around(month.start).end).collect();
            ends.dedup();
            let finding = Finding::new(
                Kind::NoPartitionAhead,
                Some(name),
                format!("no partition takes {end} or a later day"),
            )
            .costing("an INSERT of such a day fails")
            .cured_by(
                "add partitions ahead, unless your load makes them, as flatload does",
                self.adding(subject, &ends),
            );
            self.report(finding);
        }
    }

    /// Tells whether a join on a dimension's surrogate key has many partitions to probe.
    fn check_joins(&mut self, subject: &Subject) -> bool {
        let Subject { name, state, storage, .. } = subject;
        let count = storage.segments();
        let is_global = |index: &Index| index.global;
        if subject.holds == Holds::Facts
            || count <= Partition::MOST_WIDE
            || state.indexes.iter().any(is_global)
        {
            return false;
        }
        let problem = format!("a join on its surrogate key probes all its {count} partitions");
        let cost = format!("a report makes {count} lookups for each fact, where two to four would do");
        let remedy = match subject.period {
            Some(_) => {
                "remove `partition` from the dimension, and run `flatload maintain` or, if flatload did not make the table, `flatload migrate`"
            }
            None if state.has_own_layout() => "run `flatload maintain`, which merges them safely",
            None => {
                "merge those of its closed versions: `flatload migrate` does that on a copy, and the SQL where it stands"
            }
        };
        let dated: Vec<_> =
            state.partitions.iter().take_while(|partition| self.is_past(partition)).cloned().collect();
        let sql = match &dated[..] {
            [_, .., last] if subject.period.is_none() && state.interval.is_none() => {
                self.session.dialect().merge_partitions(name, state, &dated, std::slice::from_ref(last))
            }
            _ => Vec::new(),
        };
        self.report(Finding::new(Kind::SlowJoin, Some(name), problem).costing(cost).cured_by(remedy, sql));
        true
    }

    /// Whether it ends with a real day, and so holds no current versions.
    fn is_past(&self, partition: &Partition) -> bool {
        !partition.is_catch_all() && partition.end.is_some_and(|end| end < self.horizon())
    }

    fn adding(&self, subject: &Subject, ends: &[NaiveDate]) -> Vec<Sql> {
        self.session.dialect().add_partitions(&subject.table(), &subject.state, ends, &[])
    }

    fn check_count(&mut self, subject: &Subject) {
        let backend = &self.session.database.backend;
        let count = subject.storage.segments();
        let limit = backend.capabilities().partition_limit;
        let most = if backend.capabilities().merges_partitions { MANY_PARTITIONS } else { limit / 10 * 9 };
        if count <= most {
            return;
        }
        let for_each = count.div_ceil(subject.storage.partitions.len());
        let by_month = merges(subject, Period::Month);
        let saved: usize = by_month.iter().map(|(parts, into)| parts.len() - into.len()).sum();
        let chosen = if count.saturating_sub(saved * for_each) <= most {
            by_month
        } else {
            merges(subject, Period::Year)
        };
        let sql = chosen
            .iter()
            .flat_map(|(parts, into)| backend.merge_partitions(&subject.name, &subject.state, parts, into));
        let finding =
            Finding::new(Kind::TooManyPartitions, Some(&subject.name), format!("it has {count} partitions"));
        let finding = if backend.capabilities().merges_partitions {
            finding.costing(format!(
                "each exchange goes through all of them while readers wait, {} times the work of a table that has 100",
                count / 100
            ))
        } else {
            finding.costing(format!("a table can have {limit}, and then takes no new day")).failing()
        };
        let remedy =
            "merge the old ones; for daily partitions of its own, `flatload maintain` does that on MySQL";
        self.report(finding.cured_by(remedy, sql.collect()));
    }
}

fn is_floor(partition: &Partition) -> bool {
    partition.end == Some(FIRST_DAY)
}

fn ends_for(subject: &Subject, days: DateRange) -> Vec<NaiveDate> {
    let unit = subject.state.date_key().map_or(Period::Day, |key| key.unit());
    bounds::dated(subject, unit, days).iter().filter_map(|partition| partition.end).collect()
}

/// For each year, its partitions and those that they become, one for each `period`. The period of the newest rows and
/// those after it stay as they are.
fn merges(Subject { state, storage, .. }: &Subject, period: Period) -> Vec<(Vec<Partition>, Vec<Partition>)> {
    let dated = state.partitions.iter().filter(|partition| !partition.is_catch_all() && !is_floor(partition));
    let dated: Vec<_> =
        dated.filter_map(|partition| Some((partition, period.around(partition.end?.pred_opt()?)))).collect();
    let newest =
        dated.iter().rfind(|(partition, _)| storage.size_of(&partition.name).rows > 0).or(dated.last());
    let old = &dated
        [..dated.partition_point(|(_, span)| newest.is_some_and(|(_, newest)| span.end <= newest.start))];
    let merged = |parts: &[(&Partition, DateRange)]| match parts[parts.len() - 1] {
        (last, span) if period == Period::Month && last.end == Some(span.end) && parts.len() > 1 => {
            Partition::merged(span)
        }
        (last, _) => last.clone(),
    };
    let years = old.chunk_by(|a, b| a.1.start.year() == b.1.start.year()).map(|year| {
        let parts: Vec<_> = year.iter().map(|(partition, _)| (*partition).clone()).collect();
        (parts, year.chunk_by(|a, b| a.1 == b.1).map(merged).collect::<Vec<_>>())
    });
    years.filter(|(parts, into)| into.len() < parts.len()).collect()
}
