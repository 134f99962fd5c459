//! The statements that partition a table by its date, and make a fact's indexes local.

use crate::db::health::{Holds, Repartitioning, Subject};
use crate::db::oracle::Oracle;
use crate::db::oracle::sql::quoted;
use crate::db::oracle::tables::{has_interval, interval};
use crate::db::{Dialect, Index, IndexPart, Partition, Sql};
use crate::model::Period;

impl Oracle {
    /// A dimension is never exchanged, so its indexes may stay global.
    pub(super) fn repartition_online(&self, subject: &Subject, partitions: &[Partition]) -> Repartitioning {
        let Subject { name, date, state, .. } = subject;
        let is_fact = subject.holds == Holds::Facts;
        let has_interval = has_interval(&subject.table());
        let lines =
            partitions.iter().filter(|partition| partition.end.is_some() || !has_interval).map(|partition| {
                let bound = partition.end.map_or("MAXVALUE".into(), |end| self.common().start_of(date, end));
                format!("  PARTITION {} VALUES LESS THAN ({bound})", self.name(&partition.name))
            });
        let step =
            has_interval.then(|| format!(" INTERVAL ({})", interval(subject.period.unwrap_or(Period::Day))));
        let to_make_local = if is_fact { state.indexes.as_slice() } else { &[] };
        let (widened, kept): (Vec<_>, Vec<_>) =
            to_make_local.iter().partition(|index| index.is_unique_without(&subject.date.name));
        let local: Vec<_> = kept.iter().map(|index| format!("{} LOCAL", quoted(&index.name))).collect();
        let modify = format!(
            "ALTER TABLE {} MODIFY PARTITION BY RANGE ({}){} (\n{}\n) ONLINE{}",
            self.table(name),
            self.name(&date.name),
            step.unwrap_or_default(),
            lines.collect::<Vec<_>>().join(",\n"),
            if local.is_empty() { Sql::new() } else { format!(" UPDATE INDEXES ({})", local.join(", ")) }
        );
        let (mut sql, creates): (Vec<_>, Vec<_>) =
            widened.iter().map(|index| <(Sql, Sql)>::from(self.remake_as_local(subject, index))).unzip();
        sql.push(modify);
        sql.extend(creates);
        if !is_fact {
            sql.push(self.enable_row_movement(name));
        }
        sql.push(self.go_incremental(name));
        let widened_keys = widened.iter().map(|index| index.name.clone()).collect();
        Repartitioning { sql, widened_keys, ..Repartitioning::default() }
    }

    /// Drops an index and makes it anew as a local one. A unique index cannot be local without the date, so it gets
    /// that too.
    pub(super) fn remake_as_local(&self, subject: &Subject, index: &Index) -> [Sql; 2] {
        let name = self.in_schema(&index.name);
        let mut local = index.clone();
        if index.is_unique_without(&subject.date.name) {
            local.parts.push(IndexPart::on(&subject.date.name));
        }
        [format!("DROP INDEX {name}"), self.index_head(&name, &subject.name, &local) + " LOCAL"]
    }
}
