//! Which of a table's partitions takes a day, and which it lacks.

use chrono::{Days, NaiveDate};

use super::partitioning::FLOOR;
use super::{DateKey, Expected, KeyForm, Listed, Partition, Session, Sql, Table, TableState, same_name};
use crate::error::Result;
use crate::model::{Column, ColumnType, DateRange, FIRST_DAY, OPEN, Period};

impl Session<'_> {
    /// Describes a declared table. Its partitions are left out unless they keep the days of its date column apart.
    pub fn describe_declared(
        &mut self,
        table: &Table,
        expected: Option<&Expected>,
    ) -> Result<Option<TableState>> {
        let mut state = self.database.backend.describe(self, &table.name, expected)?;
        if let Some(state) = &mut state {
            state.forget_partitions_unless_by(table.layout.as_ref().map(|layout| &layout.column));
        }
        Ok(state)
    }
}

impl TableState {
    /// The partition key, if each partition holds whole days.
    pub fn date_key(&self) -> Option<&DateKey> {
        self.partitioning.as_ref()?.key.as_ref()
    }

    /// Partitions by another column than the table's date do not keep its days apart, and so count as none.
    pub fn forget_partitions_unless_by(&mut self, date: Option<&Column>) {
        let keeps_days_apart = |(key, date): (&DateKey, &Column)| {
            let lists_midnights = !self.lists.is_empty()
                && date.kind == ColumnType::Timestamp
                && matches!(key.form, KeyForm::Date | KeyForm::ToSeconds | KeyForm::UnixTime);
            same_name(&key.column, &date.name) && !lists_midnights
        };
        if !self.date_key().zip(date).is_some_and(keeps_days_apart) {
            self.partitions.clear();
            self.lists.clear();
            self.interval = None;
            if let Some(partitioning) = &mut self.partitioning {
                partitioning.key = None;
            }
        }
    }

    /// The days around `day` that share its partition, or that will share it once there is one for each `period`. A
    /// partition that flatload did not make keeps its bounds, unless it is the catch-all.
    pub fn period_around(&self, period: Period, day: NaiveDate) -> DateRange {
        let Some(key) = self.date_key() else { return period.around(day) };
        if !self.lists.is_empty() {
            return key.unit().around(day);
        }
        let position =
            self.partitions.partition_point(|partition| partition.end.is_some_and(|end| end <= day));
        let holder = self.partitions.get(position);
        let start = self.partitions[..position].last().and_then(|before| before.end).unwrap_or(FIRST_DAY);
        let bounds = DateRange { start, end: holder.and_then(|holder| holder.end).unwrap_or(OPEN) };
        let month = Period::Month.around(day);
        let wanted = match (holder, self.interval) {
            (None, Some(interval)) => return interval.around(start, day),
            (Some(_), _)
                if self.partitioning.as_ref().is_some_and(|partitioning| !partitioning.can_split) =>
            {
                bounds
            }
            (Some(holder), _) if *holder == Partition::merged(month) && self.has_own_layout() => month,
            (Some(holder), _)
                if !(holder.is_catch_all() || self.has_own_layout() && holder.has_own_name()) =>
            {
                bounds
            }
            _ if key.unit().nests_in(period) => period.around(day),
            _ => key.unit().around(day),
        };
        wanted.overlap(bounds).unwrap_or(wanted)
    }

    /// Whether flatload made the table's partitions. A partition then also takes the days that were skipped before it,
    /// and is split when one of them comes.
    pub fn has_own_layout(&self) -> bool {
        self.partitions.first().is_some_and(|first| same_name(&first.name, FLOOR))
            || self.partitions.iter().nth_back(1).is_some_and(Partition::is_before_current)
    }

    /// The partitions of a dimension's closed versions, if they are to be few and wide. The last has no date: loads
    /// close versions into it, and only `maintain` makes the others.
    pub fn wide_partitions(&self, table: &Table) -> Option<&[Partition]> {
        let (_current, closed) = self.partitions.split_last()?;
        (table.has_wide_partitions && closed.last()?.is_before_current()).then_some(closed)
    }

    /// Sets the range partitions from their names and their bounds, which are in order. `read` gives a bound's first
    /// day, or none for MAXVALUE. Unless every bound can be read, the partitions count as not keeping days apart.
    pub fn set_ranges(
        &mut self,
        bounds: Vec<(String, Sql)>,
        read: impl Fn(&DateKey, &str) -> Option<Option<NaiveDate>>,
    ) {
        let Some(partitioning) = &mut self.partitioning else { return };
        let key = partitioning.key.take().filter(DateKey::rises);
        let partition = |(name, bound): &(String, Sql)| {
            Some(Partition { name: name.clone(), end: read(key.as_ref()?, bound)? })
        };
        let partitions = bounds.iter().map(partition).collect::<Option<Vec<_>>>();
        // Two bounds that give one day, such as 20240332 and 20240401, would leave a partition without any.
        let rise = |all: &Vec<Partition>| {
            all.is_sorted_by(|a, b| a.end.is_some() && (b.end.is_none() || a.end < b.end))
        };
        self.partitions = partitions.filter(rise).unwrap_or_default();
        let far = self.partitions.iter().zip(bounds).filter(|(partition, _)| partition.is_catch_all());
        partitioning.far_bounds = far.map(|(_, bound)| bound).collect();
        if !self.partitions.is_empty() {
            partitioning.key = key;
        }
    }

    /// Sets the list partitions from their names and their values. `read` gives a list's keys, or none for DEFAULT.
    pub fn set_lists(
        &mut self,
        lists: Vec<(String, Sql)>,
        read: impl Fn(&DateKey, &str) -> Option<Option<Vec<i64>>>,
    ) {
        let Some(partitioning) = &mut self.partitioning else { return };
        let key = partitioning.key.take();
        let list = |(name, values): (String, Sql)| Some(Listed { name, keys: read(key.as_ref()?, &values)? });
        self.lists = lists.into_iter().map(list).collect::<Option<_>>().unwrap_or_default();
        if !self.lists.is_empty() {
            partitioning.key = key;
        }
    }

    /// The bounds that rows of these days need. For a dimension, they are the days on which versions are closed; the
    /// partition that holds its current rows is never split, since that would copy them all.
    pub fn ends_for(&self, table: &Table, days: impl IntoIterator<Item = NaiveDate>) -> Vec<NaiveDate> {
        let Some(layout) = &table.layout else { return Vec::new() };
        if self.wide_partitions(table).is_some() {
            return Vec::new();
        }
        let current = table.versions.as_ref().and_then(|versions| self.partition_holding(versions.open?));
        let stored = |day| table.versions.as_ref().map_or(day, |versions| versions.day_in_end(day));
        let days = days
            .into_iter()
            .map(stored)
            .filter(|day| current.is_none() || self.partition_holding(*day) != current);
        let mut ends: Vec<_> = days.map(|day| self.period_around(layout.period, day).end).collect();
        ends.dedup();
        ends
    }

    /// The name of the partition for a period that `period_around` gave, or of the one that will be made for it.
    pub fn partition_for(&self, period: DateRange) -> String {
        if !self.lists.is_empty() {
            let list = self.list_holding(period.start);
            return list.map_or_else(|| self.new_partition(period.end).name, |list| list.name.clone());
        }
        // A period that ends at `OPEN` stands for the partition without a bound, unless one does end there.
        match self.partition_holding(period.last()) {
            Some(Partition { name, end: None }) if period.end == OPEN => name.clone(),
            _ => self.partition_ending(period.end).name,
        }
    }

    /// All days of the range that holds this one, if there is one.
    pub fn days_sharing(&self, day: NaiveDate) -> Option<DateRange> {
        let end = self.partition_holding(day)?.end.unwrap_or(OPEN);
        Some(DateRange { start: self.bound_before(day).unwrap_or(FIRST_DAY), end })
    }

    /// The last bound that is not after the day.
    pub fn bound_before(&self, day: NaiveDate) -> Option<NaiveDate> {
        self.partitions.iter().filter_map(|partition| partition.end).take_while(|end| *end <= day).last()
    }

    /// The partition that ends at a bound, or the one that will be made for it.
    pub fn partition_ending(&self, end: NaiveDate) -> Partition {
        let existing = self.partitions.iter().find(|partition| partition.end == Some(end));
        existing.cloned().unwrap_or_else(|| self.new_partition(end))
    }

    /// A partition that ends at the bound, under a name that is free. Many tables name a partition after its bound,
    /// which is flatload's name for the next one.
    pub fn new_partition(&self, end: NaiveDate) -> Partition {
        let mut new = Partition::ending(end);
        let names =
            self.partitions.iter().map(|range| &range.name).chain(self.lists.iter().map(|list| &list.name));
        while names.clone().any(|name| name.eq_ignore_ascii_case(&new.name)) {
            new.name.push('_');
        }
        new
    }

    /// The partition of a range that a row of `day` goes to.
    pub fn partition_holding(&self, day: NaiveDate) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.end.is_none_or(|end| end > day))
    }

    /// The partition of a list that a row of `day` goes to.
    pub fn list_holding(&self, day: NaiveDate) -> Option<&Listed> {
        let key = self.date_key()?.number(day);
        let listing =
            self.lists.iter().find(|list| list.keys.as_ref().is_some_and(|keys| keys.contains(&key)));
        listing.or_else(|| self.lists.iter().find(|list| list.keys.is_none()))
    }

    /// The partitions that a list lacks for the periods that end at these bounds, each with one of its days.
    pub fn missing_lists(&self, ends: &[NaiveDate]) -> Vec<(String, NaiveDate)> {
        let mut missing = Vec::<(String, NaiveDate)>::new();
        let Some(key) = self.date_key() else { return missing };
        if self.lists.is_empty() {
            return missing;
        }
        for &end in ends {
            let day = end - Days::new(1);
            let is_planned = missing.iter().any(|(_, other)| key.number(*other) == key.number(day));
            if self.list_holding(day).is_none() && !is_planned {
                missing.push((self.new_partition(end).name, day));
            }
        }
        missing
    }

    /// The partitions to create so that a range ends at each bound, grouped under the existing one that they are split
    /// from. The bounds `ahead` are made only together with a `needed` one.
    pub fn missing_partitions(
        &self,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Vec<(Option<&Partition>, Vec<Partition>)> {
        let exists = |end: &NaiveDate| self.partitions.iter().any(|partition| partition.end == Some(*end));
        let mut groups: Vec<(Option<&Partition>, Vec<Partition>)> = Vec::new();
        if self.partitions.is_empty() || needed.iter().all(exists) {
            return groups;
        }
        for &end in needed.iter().chain(ahead).filter(|end| !exists(end)) {
            let parent = self.partition_holding(end);
            match groups.last_mut() {
                Some((last_parent, new)) if *last_parent == parent => new.push(self.new_partition(end)),
                _ => groups.push((parent, vec![self.new_partition(end)])),
            }
        }
        groups
    }
}
