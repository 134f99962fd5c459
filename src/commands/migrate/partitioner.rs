//! Chooses the partitions of a table's copy, and the pieces that its rows are copied in.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use crate::commands::maintain;
use crate::db::{Layout, Partition, Table, TableState, same_name};
use crate::journal::Namespace;
use crate::model::{DateRange, FIRST_DAY, OPEN, Period};

/// The most of a table's name that its copy's name takes. That leaves room in 64 characters for a prefix, and for
/// what a server adds to name a table's constraints.
const NAME_PART: usize = 36;
/// The most pieces that a table is copied in, if each piece has to read the whole table.
const MAX_SCANS: u64 = 20;
const DAYS_IN_MONTH: usize = 31;

/// A table's rows on each day that has any.
pub type RowsByDay = BTreeMap<NaiveDate, u64>;

/// The copy's name, and the first name that is tried for the table that the copy replaces.
pub fn names(namespace: &Namespace, table: &str) -> [String; 2] {
    let mut part = table.to_owned();
    if table.len() > NAME_PART {
        let hash = blake3::hash(table.as_bytes()).to_hex();
        part = format!("{}_{}", table.chars().take(NAME_PART - 9).collect::<String>(), &hash[..8]);
    }
    ["new", "old"].map(|age| namespace.table(&format!("{age}_{part}")))
}

#[derive(Clone, Copy)]
pub struct Partitioner<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    /// Months before this day get one partition each, as `maintain` would give them.
    pub merged_before: NaiveDate,
}

impl Partitioner<'_> {
    /// The end of a dimension's current versions. Other tables have none.
    fn open(self) -> Option<NaiveDate> {
        self.table.versions.as_ref()?.open
    }

    /// Whether the copy has a partition for a row of this day.
    pub fn takes(self, day: NaiveDate) -> bool {
        DateRange::ALL.contains(day) || self.open().is_some() && day >= FIRST_DAY
    }

    /// All days that are too late for a dated partition count as one period, which ends at `OPEN`.
    fn period_around(self, day: NaiveDate) -> DateRange {
        let period = self.layout.period;
        let undated = self
            .open()
            .map_or(OPEN, |open| period.around(open.min(DateRange::ALL.end) - chrono::Days::new(1)).start);
        match period {
            _ if day >= undated => DateRange { start: undated, end: OPEN },
            Period::Day if day < self.merged_before => Period::Month.around(day),
            period => period.around(day),
        }
    }

    /// The periods that have rows, in order, each with the count of its rows.
    fn periods(self, rows: &RowsByDay) -> Vec<(DateRange, u64)> {
        let mut periods: Vec<(DateRange, u64)> = Vec::new();
        for (&day, &count) in rows {
            match periods.last_mut() {
                Some((period, sum)) if day < period.end || period.end == OPEN => *sum += count,
                _ => periods.push((self.period_around(day), count)),
            }
        }
        periods
    }

    /// The bounds of the dated partitions.
    pub fn ends(self, rows: &RowsByDay) -> Vec<NaiveDate> {
        if self.table.has_wide_partitions {
            return self.end_of_wide(rows).into_iter().collect();
        }
        self.periods(rows).iter().map(|(period, _)| period.end).filter(|end| *end < OPEN).collect()
    }

    /// The closed versions get a dated partition if they are too many for the recent one, as `maintain` would see to.
    fn end_of_wide(self, rows: &RowsByDay) -> Option<NaiveDate> {
        let (closed, current): (RowsByDay, RowsByDay) =
            rows.iter().partition(|(day, _)| self.period_around(**day).end < OPEN);
        let are_many = closed.values().sum::<u64>() > maintain::most_recent(current.values().sum());
        closed.last_key_value().filter(|_| are_many).map(|(last, _)| DateRange::day(*last).end)
    }

    pub fn partitions(self, rows: &RowsByDay) -> Vec<Partition> {
        let dated = self.ends(rows).into_iter().map(|end| match self.layout.period {
            Period::Day if end <= self.merged_before => {
                Partition::merged(Period::Month.around(end - chrono::Days::new(1)))
            }
            _ => Partition::ending(end),
        });
        let mut all: Vec<_> = dated.chain(Partition::initial(self.table)).collect();
        all.sort_by_key(|partition| (partition.end.is_none(), partition.end));
        all
    }

    /// A piece is what one transaction copies. It is one period if a partition or an index leads to its rows, and otherwise
    /// several.
    pub fn pieces(self, state: &TableState, rows: &RowsByDay) -> Vec<DateRange> {
        let is_date = |name: &str| same_name(name, &self.layout.column.name);
        let periods = self.periods(rows);
        // Each piece reads the whole of its partition.
        let has_narrow_partitions = state.interval.is_some()
            || periods.len() <= (state.partitions.len() + state.lists.len()) * DAYS_IN_MONTH;
        let is_quick =
            state.date_key().is_some_and(|key| is_date(&key.column) && key.rises() && has_narrow_partitions)
                || state.primary_key.first().is_some_and(|name| is_date(name))
                || state.indexes.iter().any(|index| index.columns().next().is_some_and(is_date));
        let fewest = if is_quick { 0 } else { rows.values().sum::<u64>().div_ceil(MAX_SCANS) };
        let mut pieces: Vec<(DateRange, u64)> = Vec::new();
        for (period, count) in periods {
            match pieces.last_mut() {
                Some((piece, sum)) if *sum < fewest => {
                    piece.end = period.end;
                    *sum += count;
                }
                _ => pieces.push((period, count)),
            }
        }
        pieces.into_iter().map(|(piece, _)| piece).collect()
    }
}

/// A hash of all that a copy is made from, so that no copy is resumed after its table or its layout has changed.
pub fn design(table: &Table, state: &TableState) -> String {
    let TableState { columns, primary_key, indexes, design, .. } = state;
    blake3::hash(
        format!("{:?}", (&table.layout, table.has_wide_partitions, columns, primary_key, indexes, design))
            .as_bytes(),
    )
    .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::{Index, Role};
    use crate::model::{Column, ColumnType, Versions};

    fn day(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    fn daily() -> Layout {
        Layout { column: Column::new("d", ColumnType::Date), period: Period::Day }
    }

    #[test]
    fn old_months_are_merged_and_current_versions_stay_behind_the_gap() {
        let rows = ["2024-01-05", "2024-01-20", "2024-03-01", "2024-03-04", "9999-12-30", "9999-12-31"];
        let rows: RowsByDay = rows.map(|text| (day(text), 1)).into();
        let table =
            &Table { versions: Some(Versions::default()), ..Table::new("t", Role::Dimension, Vec::new()) };
        let partitioner = Partitioner { table, layout: &daily(), merged_before: day("2024-03-01") };
        let names: Vec<_> =
            partitioner.partitions(&rows).into_iter().map(|partition| partition.name).collect();
        assert_eq!(names, ["p202401", "p20240301", "p20240304", "p_gap", "p_current"]);
        let pieces = partitioner.pieces(&TableState::default(), &rows);
        assert_eq!((pieces.len(), pieces[3].end), (4, OPEN));
    }

    #[test]
    fn many_closed_versions_share_one_dated_partition_and_few_need_none() {
        let plain = Table::new("t", Role::Dimension, Vec::new());
        let table = &Table { versions: Some(Versions::default()), has_wide_partitions: true, ..plain };
        let partitioner = Partitioner { table, layout: &daily(), merged_before: FIRST_DAY };
        let names = |a_day: u64| {
            let rows = [(day("2024-01-05"), a_day), (day("2024-03-04"), a_day), (OPEN, 50_000)].into();
            Vec::from_iter(partitioner.partitions(&rows).into_iter().map(|partition| partition.name))
        };
        assert_eq!(names(25_000), ["p_recent", "p_current"]);
        assert_eq!(names(25_001), ["p20240304", "p_recent", "p_current"]);
    }

    #[test]
    fn a_table_without_an_index_on_its_date_is_read_a_bounded_number_of_times() {
        let rows: RowsByDay = day("2020-01-01").iter_days().take(1000).map(|day| (day, 7)).collect();
        let table = &Table::new("t", Role::Fact, Vec::new());
        let partitioner = Partitioner { table, layout: &daily(), merged_before: FIRST_DAY };
        let indexed = TableState { indexes: vec![Index::on("by_day", ["d"])], ..TableState::default() };
        assert_eq!(partitioner.pieces(&indexed, &rows).len(), 1000);
        let pieces = partitioner.pieces(&TableState::default(), &rows);
        assert_eq!(pieces.len(), 20);
        assert!(pieces.iter().flat_map(|piece| piece.days()).eq(rows.into_keys()));
    }

    #[test]
    fn long_names_that_start_alike_stay_apart_and_fit() {
        let [a, b] = ["a", "b"].map(|end| names(&Namespace::default(), &("t".repeat(63) + end)));
        assert!(a != b && a[0].len() < 50);
    }
}
