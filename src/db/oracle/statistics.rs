//! Calls of DBMS_STATS. Each partition keeps a synopsis, from which the table's figures are merged.

use super::Oracle;
use super::sql::{block, quoted, text};
use crate::db::state::cells;
use crate::db::{Dialect, Session, Sql, Statistics, Swap, Table, TableState};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};

/// The conditions of incremental mode. They are set on each table, since a DBA may change the defaults.
pub const INCREMENTAL: [(&str, &str); 4] = [
    ("INCREMENTAL", "TRUE"),
    ("PUBLISH", "TRUE"),
    ("ESTIMATE_PERCENT", "DBMS_STATS.AUTO_SAMPLE_SIZE"),
    ("GRANULARITY", "AUTO"),
];

const LOCKED: &str = "SELECT COUNT(*) FROM all_tab_statistics \
    WHERE owner = {owner} AND table_name = {table} AND object_type = 'TABLE' AND stattype_locked IS NOT NULL";

/// Judges the table's value of each of the `INCREMENTAL` preferences.
fn judge_preferences(values: &[String]) -> Statistics {
    let mut wrong = Vec::new();
    for ((name, needed), value) in INCREMENTAL.into_iter().zip(values) {
        let value = value.to_uppercase();
        // The sample size may be shown without its package, or as that constant's value.
        let is_automatic = name == "ESTIMATE_PERCENT" && ["AUTO_SAMPLE_SIZE", "0"].contains(&value.as_str());
        if value != needed && !is_automatic {
            wrong.push(format!("{name} is {value}"));
        }
    }
    if wrong.is_empty() { Statistics::Free } else { Statistics::NotIncremental(wrong) }
}

impl Oracle {
    /// The state's partitioning must have been read already.
    pub(super) fn read_statistics(
        &self,
        session: &mut Session,
        table: &str,
        state: &TableState,
    ) -> Result<Statistics> {
        if session.integer(&self.about(table, LOCKED, &[Bigint]))? > Some(0) {
            return Ok(Statistics::Locked);
        }
        if state.date_key().is_none() {
            return Ok(Statistics::Free);
        }
        self.read_preferences(session, table)
    }

    pub(super) fn read_preferences(&self, session: &mut Session, table: &str) -> Result<Statistics> {
        let Some(owner) = &self.owner else { return Ok(Statistics::Free) };
        let calls =
            INCREMENTAL.map(|(name, _)| format!("DBMS_STATS.GET_PREFS('{name}', {{schema}}, {{table}})"));
        let query = self.lookup(
            &format!("SELECT {} FROM dual", calls.join(", ")),
            &[("schema", &quoted(owner)), ("table", &self.name(table))],
            &[LongText; INCREMENTAL.len()],
        );
        Ok(judge_preferences(&session.collect(&query, cells::<{ INCREMENTAL.len() }>)?.concat()))
    }

    /// The owner and the table, as the first two arguments of a call.
    pub(super) fn subject(&self, table: &str) -> Sql {
        let owner = self.owner.as_ref().map_or("USER".into(), |owner| text(&quoted(owner)));
        format!("{owner}, {}", text(&self.name(table)))
    }

    fn preferences(&self, table: &str, level: &str, histograms: Sql) -> Vec<Sql> {
        let fixed = INCREMENTAL.into_iter().chain([("INCREMENTAL_LEVEL", level)]);
        let all = fixed.map(|(name, value)| (name, text(value))).chain([("METHOD_OPT", histograms)]);
        all.map(|(name, value)| {
            format!("DBMS_STATS.SET_TABLE_PREFS({}, '{name}', {value})", self.subject(table))
        })
        .collect()
    }

    fn gather(&self, table: &str, arguments: &str) -> Sql {
        let degree = if self.physical.parallel > 1 {
            format!(", degree => {}", self.physical.parallel)
        } else {
            Sql::new()
        };
        format!("DBMS_STATS.GATHER_TABLE_STATS({}, {arguments}{degree})", self.subject(table))
    }

    /// Histograms are pinned, or each new use of a column would have old partitions read again.
    pub(super) fn first_statistics(&self, table: &str) -> Sql {
        let preferences = self.preferences(table, "PARTITION", text("FOR ALL COLUMNS SIZE 1"));
        block(preferences.into_iter().chain([self.gather(table, "cascade => TRUE")]))
    }

    /// Gathers a stage's statistics with a synopsis and with the table's own histograms, so that the partition need not
    /// be read again.
    pub(super) fn stage_statistics(&self, swap: Swap) -> Sql {
        let histograms = format!("DBMS_STATS.GET_PREFS('METHOD_OPT', {})", self.subject(swap.table));
        let preferences = self.preferences(swap.stage, "TABLE", histograms);
        block(preferences.into_iter().chain([self.gather(swap.stage, "cascade => TRUE")]))
    }

    /// Leaves out the indexes, whose table-wide figures would be sampled from all history.
    pub(super) fn table_statistics(&self, table: &str) -> Sql {
        self.gather(table, "cascade => FALSE")
    }

    /// The call that gathers table-wide statistics. None unless the server merges them from the synopses.
    pub(super) fn merged_statistics(&self, table: &str, state: &TableState) -> Option<Sql> {
        (state.statistics == Statistics::Free).then(|| self.table_statistics(table))
    }

    pub(super) fn all_statistics(&self, table: &str) -> Sql {
        block([self.gather(table, "cascade => TRUE")])
    }

    pub(super) fn dimension_statistics(
        &self,
        dimension: &Table,
        state: &TableState,
        partitions: &[String],
    ) -> Option<Sql> {
        let table = &dimension.name;
        if dimension.layout.is_none() {
            return Some(self.all_statistics(table));
        }
        // A wide partition is left to the table's own gathering, which reads it only once a tenth of it is new.
        let wide = state.wide_partitions(dimension).unwrap_or_default();
        let staleness = (!wide.is_empty()).then(|| {
            let value = text("USE_STALE_PERCENT,ALLOW_MIXED_FORMAT");
            format!("DBMS_STATS.SET_TABLE_PREFS({}, 'INCREMENTAL_STALENESS', {value})", self.subject(table))
        });
        let narrow = partitions.iter().filter(|name| wide.iter().all(|partition| partition.name != **name));
        let touched = narrow.map(|partition| {
            let partition = text(&self.name(partition));
            self.gather(
                table,
                &format!("partname => {partition}, granularity => 'PARTITION', cascade => TRUE"),
            )
        });
        let calls: Vec<_> =
            staleness.into_iter().chain(touched).chain(self.merged_statistics(table, state)).collect();
        (!calls.is_empty()).then(|| block(calls))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_preference_can_rule_out_incremental_statistics() {
        let judge = |values: [&str; 4]| judge_preferences(&values.map(String::from));
        assert_eq!(judge(["TRUE", "true", "0", "AUTO"]), Statistics::Free);
        assert_eq!(
            judge(["FALSE", "TRUE", "10", "AUTO"]),
            Statistics::NotIncremental(vec!["INCREMENTAL is FALSE".into(), "ESTIMATE_PERCENT is 10".into()])
        );
    }
}
