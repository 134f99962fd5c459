//! Partitions: their bounds as the catalogue shows them, and as DDL gives them.

use chrono::{DateTime, NaiveDate};

use super::Mysql;
use super::definition::Definition;
use crate::db::state::cells;
use crate::db::{
    DateKey, Dialect, Expected, Filter, KeyForm, Partition, PartitionMethod, Partitioning, Query, Session,
    Sql, TableState,
};
use crate::error::Result;
use crate::model::ColumnType::LongText;
use crate::model::Value;

const MAXVALUE: &str = "MAXVALUE";

impl Mysql {
    /// The expected partitions, if the server would look for each span of days in its partition alone. Unlike the
    /// catalogue, it tells that without going through all the others.
    pub(super) fn confirm_partitions(
        self,
        session: &mut Session,
        table: &str,
        state: &TableState,
        expected: &Expected,
    ) -> Result<Option<Vec<Partition>>> {
        let Expected { column, partitions } = expected;
        if !self.can().has_innodb {
            return Ok(None);
        }
        if !state
            .column(&column.name)
            .is_some_and(|found| found.takes(column.kind) && found.room.moments.is_none())
        {
            return Ok(None);
        }
        let explain = if self.is_mariadb() { "EXPLAIN PARTITIONS" } else { "EXPLAIN FORMAT=TRADITIONAL" };
        let mut confirmed = Vec::new();
        for (partition, days) in partitions {
            // The last day of the calendar has no day after it.
            let on_days = (*days).into();
            let filter = if partition.end.is_some() {
                Filter::On(column, &on_days)
            } else {
                Filter::AtLeast(&column.name, Value::Date(days.start).stored_as(column.kind))
            };
            let sql =
                format!("{explain} SELECT 1 FROM {}{}", self.table(table), self.common().clause(&[filter]));
            let read = session.collect(&Query::new(sql, vec![LongText; 4]), |row| {
                Some(Partition { name: row[3].as_text().unwrap_or_default().to_owned(), end: partition.end })
            })?;
            match &read[..] {
                [found]
                    if found == partition || found.is_before_current() && partition.is_before_current() =>
                {
                    confirmed.extend(read);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(confirmed))
    }

    pub(super) fn read_partitions(
        self,
        session: &mut Session,
        table: &str,
        state: &mut TableState,
    ) -> Result<()> {
        let wanted = "PARTITION_NAME, PARTITION_DESCRIPTION, PARTITION_METHOD, PARTITION_EXPRESSION, SUBPARTITION_NAME";
        let rest = "AND PARTITION_NAME IS NOT NULL ORDER BY PARTITION_ORDINAL_POSITION";
        let mut rows =
            session.collect(&self.about(table, wanted, "PARTITIONS", rest, &[LongText; 5]), cells::<5>)?;
        rows.dedup_by(|next, kept| next[0] == kept[0]);
        let Some([_, _, shown, expression, subpartition]) = rows.first() else {
            return Ok(());
        };
        let method = match shown.split(' ').next() {
            Some("RANGE") => PartitionMethod::Range,
            Some("LIST") => PartitionMethod::List,
            _ => PartitionMethod::Other,
        };
        let has_subpartitions = !subpartition.is_empty();
        state.partitioning = Some(Partitioning {
            shown: format!("{shown} ({expression})"),
            key: if method == PartitionMethod::Other { None } else { DateKey::parse(expression, state) },
            has_subpartitions,
            far_bounds: Vec::new(),
            can_split: self.can().splits_partitions,
        });
        if method == PartitionMethod::List && self.can().exchanges_ranges && !self.can().exchanges_lists {
            state
                .exchange_obstacles
                .push("is partitioned by lists, which this server cannot exchange".into());
        }
        if has_subpartitions {
            state.exchange_obstacles.push("has subpartitions, and no one stage can take their place".into());
        }
        let bounds = rows.iter().map(|row| (row[0].clone(), row[1].clone())).collect();
        match method {
            PartitionMethod::Range => {
                state.set_ranges(bounds, |key, description| self.end_of(key, description))
            }
            PartitionMethod::List => {
                state.set_lists(bounds, |key, description| self.keys_of(key, description))
            }
            PartitionMethod::Other => {}
        }
        if self.is_mariadb() && state.lists.iter().any(|list| list.keys.as_deref() == Some(&[0])) {
            self.find_default_list(session, table, state)?;
        }
        Ok(())
    }

    /// MariaDB describes the DEFAULT partition as one that lists 0.
    fn find_default_list(self, session: &mut Session, table: &str, state: &mut TableState) -> Result<()> {
        let definition = Definition::read(self, session, table)?;
        let is_default = |name: &str| definition.has_default_partition(&self.name(name));
        state.lists.iter_mut().filter(|list| is_default(&list.name)).for_each(|list| list.keys = None);
        Ok(())
    }

    fn end_of(self, key: &DateKey, description: &str) -> Option<Option<NaiveDate>> {
        match key.form {
            _ if description == MAXVALUE => Some(None),
            KeyForm::Date => bound(description),
            KeyForm::UnixTime => match description.parse().ok()? {
                seconds if seconds >= i64::from(i32::MAX) => Some(None),
                seconds => {
                    let instant = DateTime::from_timestamp(seconds, 0)?.fixed_offset();
                    let day = self.zone.local(instant).date();
                    (self.zone.start_of(day) == instant).then_some(Some(day))
                }
            },
            _ => key.end_of_range(description.parse().ok()?).map(Some),
        }
    }

    fn keys_of(self, key: &DateKey, description: &str) -> Option<Option<Vec<i64>>> {
        if self.is_mariadb() && ["DEFAULT", MAXVALUE].contains(&description) {
            return Some(None);
        }
        let values = description.split(',').filter(|value| *value != "NULL").map(|value| match key.form {
            KeyForm::Date => Some(key.number(bound(value)??)),
            _ => value.parse().ok(),
        });
        values.collect::<Option<_>>().map(Some)
    }

    /// What the table's partition expression gives at the start of a day.
    pub(super) fn key_literal(self, key: &DateKey, day: NaiveDate) -> Sql {
        match key.form {
            KeyForm::Date => self.literal(day.into()),
            KeyForm::UnixTime => self.zone.start_of(day).timestamp().to_string(),
            _ => key.number(day).to_string(),
        }
    }

    /// The bracketed list of some ranges.
    pub(super) fn partition_list<'a>(
        self,
        partitioning: &Partitioning,
        partitions: impl IntoIterator<Item = &'a Partition>,
    ) -> Sql {
        let lines = partitions.into_iter().map(|Partition { name, end }| {
            let kept =
                partitioning.far_bounds.iter().find(|(far, _)| far == name).map(|(_, bound)| bound.clone());
            let made = end.zip(partitioning.key.as_ref()).map(|(end, key)| self.key_literal(key, end));
            format!(
                "  PARTITION {} VALUES LESS THAN ({})",
                self.name(name),
                kept.or(made).unwrap_or(MAXVALUE.into())
            )
        });
        format!("(\n{}\n)", lines.collect::<Vec<_>>().join(",\n"))
    }

    /// The clauses of ALTER TABLE, each of which adds the partitions for some of the periods that end at these bounds.
    pub(super) fn partition_clauses(
        self,
        state: &TableState,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Vec<Sql> {
        let Some((partitioning, key)) = state.partitioning.as_ref().zip(state.date_key()) else {
            return Vec::new();
        };
        let lists = state.missing_lists(needed).into_iter().map(|(name, day)| {
            format!(
                "ADD PARTITION (PARTITION {} VALUES IN ({}))",
                self.name(&name),
                self.key_literal(key, day)
            )
        });
        let ranges = state.missing_partitions(needed, ahead).into_iter().map(|(parent, new)| match parent {
            None => format!("ADD PARTITION {}", self.partition_list(partitioning, &new)),
            Some(parent) => {
                let parts = self.partition_list(partitioning, new.iter().chain([parent]));
                format!("REORGANIZE PARTITION {} INTO {parts}", self.name(&parent.name))
            }
        });
        lists.chain(ranges).collect()
    }
}

/// A partition's end, from a PARTITION_DESCRIPTION that is a date. None unless that is a midnight or MAXVALUE.
pub fn bound(description: &str) -> Option<Option<NaiveDate>> {
    let text = description.trim_matches('\'');
    let (day, time) = text.split_once(' ').unwrap_or((text, ""));
    if text == MAXVALUE {
        return Some(None);
    }
    let is_midnight = time.chars().all(|letter| "0:.".contains(letter));
    if is_midnight { Value::iso_date(day).map(Some) } else { None }
}
