//! Aggregates as partitioned materialized views, refreshed by partition change tracking.

use super::Oracle;
use super::errors::VIEW_NOT_FLAT;
use super::sql::{block, text};
use crate::db::{Dialect, Segment, Sql, Table, Views};
use crate::model::{Column, ColumnType};

impl Views for Oracle {
    fn obstacle(&self, date: &Column) -> Option<String> {
        (date.kind == ColumnType::Timestamp).then(|| {
            format!(
                "cannot be a materialized view: it groups by the day of `{}` and not by that partition key itself, so \
                 each refresh would read all history; use a date column, or exchanged aggregates",
                date.name
            )
        })
    }

    /// EXPLAIN_MVIEW has the last word on whether the view could be refreshed one partition at a time.
    fn check(&self, query: &str) -> Sql {
        format!(
            "DECLARE
  findings SYS.ExplainMVArrayType := SYS.ExplainMVArrayType();
  reasons VARCHAR2(2000);
BEGIN
  DBMS_MVIEW.EXPLAIN_MVIEW(mv => {}, msg_array => findings);
  FOR i IN 1 .. findings.COUNT LOOP
    IF findings(i).capability_name = 'REFRESH_FAST_PCT' AND findings(i).possible IN ('T', 'Y') THEN
      RETURN;
    ELSIF findings(i).capability_name IN ('PCT', 'PCT_TABLE', 'REFRESH_FAST_PCT') AND findings(i).msgtxt IS NOT NULL THEN
      reasons := SUBSTRB(reasons || ': ' || findings(i).msgtxt, 1, 1800);
    END IF;
  END LOOP;
  RAISE_APPLICATION_ERROR(-{VIEW_NOT_FLAT}, 'each refresh of this view would read all history' || reasons);
END;",
            text(query)
        )
    }

    /// The view has no log, which would not see an exchange, and no index for refreshing from a log.
    fn create(&self, view: &Table, query: &str) -> Vec<Sql> {
        let partitioning = view.layout.iter().map(|layout| self.partitioning(view, layout));
        let create = format!(
            "CREATE MATERIALIZED VIEW {}{}{}\nBUILD IMMEDIATE USING NO INDEX REFRESH FORCE ON DEMAND ENABLE QUERY REWRITE AS\n{query}",
            self.table(&view.name),
            self.dense_storage(&Segment::default(), ""),
            partitioning.collect::<Sql>()
        );
        vec![create, self.first_statistics(&view.name)]
    }

    fn drop(&self, view: &str) -> Sql {
        format!("DROP MATERIALIZED VIEW {}", self.table(view))
    }

    /// With any method but 'P', losing partition tracking would give a slow night instead of an error.
    fn refresh(&self, view: &str) -> Sql {
        let view = text(&self.table(view));
        let atomic = if self.is_atomic() { "TRUE" } else { "FALSE" };
        block([format!("DBMS_MVIEW.REFRESH(list => {view}, method => 'P', atomic_refresh => {atomic})")])
    }

    fn is_atomic(&self) -> bool {
        self.physical.atomic_refresh
    }
}
