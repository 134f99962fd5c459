//! Constraints, global indexes, statistics and materialized views that make an exchange fail or read history.

use crate::db::health::{Curable, Hazard, Holds, Subject};
use crate::db::oracle::Oracle;
use crate::db::oracle::sql::{block, quoted, text};
use crate::db::oracle::statistics::INCREMENTAL;
use crate::db::state::cells;
use crate::db::{Dialect, Session, Sql, Statistics};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};

/// The table's keys, and the foreign keys to it. The foreign keys come first, as they keep a key from being disabled.
const ENABLED_KEYS: &str = "SELECT c.owner, c.table_name, c.constraint_name, c.constraint_type \
    FROM all_constraints c \
    LEFT JOIN all_constraints r ON r.owner = c.r_owner AND r.constraint_name = c.r_constraint_name \
    WHERE c.status = 'ENABLED' AND (c.owner = {owner} AND c.table_name = {table} AND c.constraint_type IN ('P', 'U') \
    OR r.owner = {owner} AND r.table_name = {table}) \
    ORDER BY DECODE(c.constraint_type, 'R', 0, 1), 1, 2, 3";
const VIEWS: &str = "SELECT DISTINCT v.owner, v.mview_name, v.refresh_method, d.detailobj_pct FROM all_mviews v \
    JOIN all_mview_detail_relations d ON d.owner = v.owner AND d.mview_name = v.mview_name \
    WHERE d.detailobj_owner = {owner} AND d.detailobj_name = {table} AND v.refresh_method <> 'NEVER' ORDER BY 1, 2";
const FIXED_ROWS: &str = "SELECT COUNT(*) FROM all_tables \
    WHERE owner = {owner} AND table_name = {table} AND row_movement = 'DISABLED'";

impl Oracle {
    pub(super) fn hazards_of(
        &self,
        session: &mut Session,
        subject: &Subject,
        is_repartitioned: bool,
    ) -> Result<Vec<Curable<Hazard>>> {
        let table = &subject.name;
        let mut found = Vec::new();
        let is_partitioned = subject.state.date_key().is_some() && !is_repartitioned;
        if subject.state.statistics == Statistics::Locked {
            let unlock = format!("DBMS_STATS.UNLOCK_TABLE_STATS({})", self.subject(table));
            found.push((Hazard::LockedStatistics, vec![block([unlock])]));
        }
        if is_partitioned && let Statistics::NotIncremental(wrong) = self.read_preferences(session, table)? {
            found.push((Hazard::WholeTableStatistics(wrong), vec![self.go_incremental(table)]));
        }
        if subject.holds != Holds::Facts {
            if is_partitioned && session.integer(&self.about(table, FIXED_ROWS, &[Bigint]))? > Some(0) {
                found.push((Hazard::NoRowMovement, vec![self.enable_row_movement(table)]));
            }
        } else if !subject.state.is_view {
            found.extend(self.enabled_keys(session, table)?);
            for index in subject.state.indexes.iter().filter(|index| index.global && is_partitioned) {
                let is_widened = index.is_unique_without(&subject.date.name);
                let sql = self.remake_as_local(subject, index).into();
                found.push((Hazard::GlobalIndex { name: index.name.clone(), is_widened }, sql));
            }
            found.extend(self.complete_refreshes(session, table)?);
        }
        Ok(found)
    }

    pub(super) fn enable_row_movement(&self, table: &str) -> Sql {
        format!("ALTER TABLE {} ENABLE ROW MOVEMENT", self.table(table))
    }

    fn enabled_keys(&self, session: &mut Session, table: &str) -> Result<Vec<Curable<Hazard>>> {
        let rows = session.collect(&self.about(table, ENABLED_KEYS, &[LongText; 4]), cells)?;
        let with_cure = |[schema, owner, name, kind]: [String; 4]| {
            let alter = format!("ALTER TABLE {}.{}", quoted(&schema), quoted(&owner));
            let constraint = quoted(&name);
            // RELY is left to the user: a foreign key can have it only if its parent's key does.
            let keep = if ["P", "U"].contains(&kind.as_str()) { " KEEP INDEX" } else { "" };
            (
                Hazard::EnabledConstraint { name, owner },
                vec![format!("{alter} DISABLE CONSTRAINT {constraint}{keep}")],
            )
        };
        Ok(rows.into_iter().map(with_cure).collect())
    }

    /// The table keeps its histograms. This first gather reads all of it, to make the synopses.
    pub(super) fn go_incremental(&self, table: &str) -> Sql {
        let set = INCREMENTAL.map(|(name, value)| {
            format!("DBMS_STATS.SET_TABLE_PREFS({}, '{name}', {})", self.subject(table), text(value))
        });
        block(set.into_iter().chain([self.table_statistics(table)]))
    }

    /// A view's log does not see an exchange, so without partition tracking only a complete refresh is left.
    fn complete_refreshes(&self, session: &mut Session, table: &str) -> Result<Vec<Curable<Hazard>>> {
        let views = session.collect(&self.about(table, VIEWS, &[LongText; 4]), cells)?;
        let complete = views.into_iter().filter_map(|[owner, view, method, tracking]| {
            let is_tracked = tracking == "Y";
            let is_asked_for = method == "COMPLETE";
            let alter = format!("ALTER MATERIALIZED VIEW {}.{} REFRESH FORCE", quoted(&owner), quoted(&view));
            let sql = Vec::from_iter(is_asked_for.then_some(alter));
            (is_asked_for || !is_tracked).then_some((Hazard::CompleteRefresh { view, is_tracked }, sql))
        });
        Ok(complete.collect())
    }
}
