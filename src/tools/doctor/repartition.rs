//! Designs that only other partitions can cure.

use super::hazards::IN_PLACE;
use super::{Examiner, Finding, Kind, bounds};
use crate::db::health::{Holds, Subject};
use crate::error::Result;
use crate::model::{DateRange, Period, Size};

const DAYS_IN_MONTH: i64 = 31;
const DAYS_IN_YEAR: i64 = 366;
/// Past this, a partition that is wider than a month makes a day's DELETE and INSERT slow.
const MANY_ROWS: u64 = 10_000_000;

impl Examiner<'_> {
    /// Says whether the table is advised to be partitioned anew.
    pub(super) fn check_design(&mut self, subject: &Subject) -> Result<bool> {
        if subject.state.is_view {
            return Ok(false);
        }
        if subject.holds == (Holds::Versions { open: None }) && subject.state.date_key().is_none() {
            self.check_open_versions(subject)?;
            return Ok(false);
        }
        let mut flaw = unpartitioned(subject).or_else(|| rotating(subject));
        if flaw.is_none() {
            flaw = self.too_wide(subject)?;
        }
        if flaw.is_none() {
            flaw = self.not_pruned(subject)?.or_else(|| self.subpartitioned(subject));
        }
        let Some(flaw) = flaw else { return Ok(false) };
        self.advise_repartitioning(subject, flaw).map(|()| true)
    }

    /// NULL can be in no primary key, so such a table gets an index in place of partitions.
    fn check_open_versions(&mut self, subject: &Subject) -> Result<()> {
        if !subject.has_date_index(&self.session) {
            let sql = self.session.database.health()?.index_open_versions(subject);
            let remedy = format!("index `{}`, which is NULL in the current versions", subject.date.name);
            unpartitioned(subject)
                .into_iter()
                .for_each(|flaw| self.report(flaw.cured_by(&remedy, vec![sql.clone()])));
        }
        Ok(())
    }

    fn subpartitioned(&self, Subject { name, holds, state, .. }: &Subject) -> Option<Finding> {
        let is_exchanged = *holds == Holds::Facts && !self.session.database.settings.strategy.is_in_place();
        let finding = Finding::new(
            Kind::NoExchange,
            Some(name),
            "it has subpartitions, and no one stage can take their place",
        );
        let lacks_stage =
            state.partitioning.as_ref()?.has_subpartitions && state.housing.subpartitioned_by.is_none();
        (is_exchanged && lacks_stage).then(|| finding.costing(IN_PLACE))
    }

    /// The newest partition with rows is the one that a load works in.
    fn too_wide(&mut self, subject: &Subject) -> Result<Option<Finding>> {
        let Subject { name, state, storage, .. } = subject;
        let is_filled = |name: &str| storage.size_of(name).rows > 0;
        let newest = state
            .partitions
            .iter()
            .rfind(|partition| !partition.is_catch_all() && is_filled(&partition.name));
        if subject.holds != Holds::Facts {
            return Ok(None);
        }
        let Some(newest) = newest else { return Ok(None) };
        let horizon = self.horizon();
        let size = storage.size_of(&newest.name);
        let sample = subject.sample(&mut self.session, Some(&newest.name), horizon)?;
        let Some(mut days) = sample.days else { return Ok(None) };
        if sample.is_partial {
            days.end = days.end.max(newest.end.unwrap_or(self.today).min(self.today));
        }
        let declared = subject.period.map_or(0, |period| length(period.around(days.start)));
        let allowed = if size.rows > MANY_ROWS { DAYS_IN_MONTH.max(declared) } else { DAYS_IN_YEAR };
        Ok((length(days) > allowed).then(|| {
            let problem = format!("its partition {} holds {} days, {days}", newest.name, length(days));
            Finding::new(Kind::TooFewPartitions, Some(name), problem).through(
                "a day is replaced by DELETE and INSERT among the others, and analysed with them",
                size,
            )
        }))
    }

    fn advise_repartitioning(&mut self, subject: &Subject, mut flaw: Finding) -> Result<()> {
        let horizon = self.horizon();
        let date = &subject.date.name;
        let sample = subject.sample(&mut self.session, None, horizon)?;
        let days = if sample.is_partial { Some(self.until_today(sample.days)) } else { sample.days };
        let is_whole = flaw.rows == subject.storage.size.rows && subject.holds == Holds::Facts;
        if let Some(days) = days.filter(|days| is_whole && !sample.is_partial && length(*days) > 1) {
            flaw.cost += &format!(", for {} days where one would do", length(days));
        }
        let health = self.session.database.health()?;
        let plan = health.repartition(&mut self.session, subject, &bounds::whole(subject, days))?;
        let mut remedy = format!(
            "partition it by ranges of `{date}`: `flatload migrate` does that on a copy, and the SQL where it stands"
        );
        for key in &plan.widened_keys {
            remedy += &format!("; the key {key} must take in `{date}`, and is then unique only with it");
        }
        if sample.has_null && subject.holds == Holds::Facts {
            remedy += &format!("; first give a day to the rows whose `{date}` is NULL");
        }
        if plan.makes_times_local {
            remedy += &format!("; `{date}` loses its time zone, so run the SQL in that of the business day");
        }
        for index in &plan.lost_indexes {
            remedy += &format!("; the SQL drops the index {index}, which a partitioned table cannot have");
        }
        self.report(flaw.cured_by(remedy, plan.sql));
        Ok(())
    }

    /// The days that a table may have, of which a sample has shown some.
    pub(super) fn until_today(&self, seen: Option<DateRange>) -> DateRange {
        let seen = seen.unwrap_or(Period::Year.around(self.today));
        DateRange { end: seen.end.max(DateRange::day(self.today).end), ..seen }
    }
}

fn length(days: DateRange) -> i64 {
    (days.end - days.start).num_days()
}

fn unpartitioned(Subject { name, holds, date, state, storage, .. }: &Subject) -> Option<Finding> {
    let problem = match &state.partitioning {
        None => "it has no partitions".to_owned(),
        Some(found) if found.key.is_none() => {
            format!("its partitions, by {}, do not part the days of `{}`", found.shown, date.name)
        }
        Some(_) => return None,
    };
    let (kind, work) = match holds {
        Holds::Facts => {
            (Kind::UnpartitionedFact, "a day's load works in the indexes and statistics of all history")
        }
        Holds::Versions { .. } => {
            (Kind::UnpartitionedDimension, "each load looks for the current versions among all")
        }
    };
    Some(Finding::new(kind, Some(name), problem).through(work, storage.size))
}

/// Finds partitions that are used again and again, such as lists of months or weekdays.
fn rotating(Subject { name, state, storage, .. }: &Subject) -> Option<Finding> {
    if state.date_key()?.rises() {
        return None;
    }
    let partitioning = state.partitioning.as_ref()?;
    let largest = storage.partitions.iter().map(|partition| partition.size).max_by_key(|size| size.rows);
    let problem = format!(
        "its {} partitions, by {}, are used again and again, so each grows with history",
        storage.partitions.len(),
        partitioning.shown
    );
    let finding = Finding::new(Kind::TooFewPartitions, Some(name), problem);
    Some(finding.through("a day's load works in a whole partition", largest.unwrap_or(Size::default())))
}
