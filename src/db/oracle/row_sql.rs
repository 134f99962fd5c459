//! How Oracle lands a query's rows, types them and checks them.

use super::Oracle;
use super::columns::own_type;
use super::sql::{quoted, text};
use crate::db::{Dialect, Holds, Join, ResultColumn, RowSql, Sql};
use crate::error::Error;
use crate::model::Column;

impl RowSql for Oracle {
    fn result_name(&self, name: &str) -> Sql {
        quoted(name)
    }

    fn create_landing(&self, table: &str, own: &[Column], cells: &[ResultColumn]) -> Sql {
        let mut lines = vec![format!("{} NUMBER(19)", self.name(Join::ROW))];
        lines.extend(
            own.iter().map(|column| format!("{} {}", self.name(&column.name), own_type(column.kind))),
        );
        for ResultColumn { name, holds } in cells {
            let kind = match *holds {
                Holds::Number { .. } => "NUMBER".into(),
                Holds::Double => "BINARY_DOUBLE".into(),
                Holds::Day | Holds::Moment { decimals: 0 } => "DATE".into(),
                Holds::Moment { decimals } => format!("TIMESTAMP({decimals})"),
                Holds::Text { length } => format!("VARCHAR2({length} CHAR)"),
                Holds::Null | Holds::Other(_) => "VARCHAR2(1)".into(),
            };
            lines.push(format!("{} {kind}", quoted(name)));
        }
        // A little room is left for the marks of rows that `order_by` supersedes.
        let logging = if self.physical.nologging { " NOLOGGING" } else { "" };
        // With a degree of its own, each check of the rows reads them in parallel.
        let parallel = match self.physical.parallel {
            1 => Sql::new(),
            degree => format!(" PARALLEL {degree}"),
        };
        format!(
            "CREATE TABLE {} (\n  {}\n) PCTFREE 5{}{logging}{parallel}",
            self.table(table),
            lines.join(",\n  "),
            self.own_tablespace()
        )
    }

    fn land(&self, table: &str, columns: &str, values: &str, from: &str) -> Vec<Sql> {
        let (insert, number) = (self.insert_all(), self.name(Join::ROW));
        vec![format!(
            "{insert} {} ({number}, {columns})\nSELECT ROWNUM, {values}\nFROM {from}",
            self.table(table)
        )]
    }

    fn delete_landed(&self, table: &str, condition: &str) -> Sql {
        format!("DELETE FROM {} i WHERE {condition}", self.table(table))
    }

    fn insert_all(&self) -> Sql {
        match self.physical.parallel {
            1 => "INSERT /*+ APPEND */ INTO".into(),
            degree => format!("INSERT /*+ APPEND ENABLE_PARALLEL_DML PARALLEL({degree}) */ INTO"),
        }
    }

    /// Oracle's queries fail where MySQL's warn.
    fn is_bad_value(&self, _error: &Error) -> bool {
        false
    }

    /// The cells are hashed first, since together they may be longer than a text can be.
    fn row_hash(&self, cells: &[(Sql, Holds)]) -> Sql {
        let hash = |(cell, holds): &(Sql, Holds)| match holds {
            Holds::Moment { .. } => {
                format!("ORA_HASH(TO_CHAR(CAST({cell} AS TIMESTAMP(9)), 'SYYYYMMDDHH24MISSFF9'))")
            }
            _ => format!("ORA_HASH({cell})"),
        };
        format!("ORA_HASH({} || ',')", cells.iter().map(hash).collect::<Vec<_>>().join(" || ',' || "))
    }

    fn differ(&self, one: &str, other: &str) -> Sql {
        format!("DECODE({one}, {other}, 0, 1) = 1")
    }

    /// `$` may match before a last line break too, which none of the patterns allows.
    fn matches(&self, value: &str, pattern: &str) -> Sql {
        let whole = text(&format!("^({pattern})$"));
        format!("(REGEXP_LIKE({value}, {whole}, 'cn') AND SUBSTR({value}, -1) <> CHR(10))")
    }

    fn characters(&self, text: &str) -> Sql {
        format!("LENGTH({text})")
    }

    fn bytes(&self, text: &str) -> Sql {
        format!("LENGTHB({text})")
    }

    fn null_if_empty(&self, text: &str) -> Sql {
        text.to_owned()
    }

    fn concat(&self, texts: &[Sql]) -> Sql {
        format!("({})", texts.join(" || "))
    }

    fn plain_text(&self, value: &str, holds: Holds) -> Sql {
        match holds {
            // The shortest form of a number may have an exponent, but only beyond 64 characters.
            Holds::Number { .. } => format!("TO_CHAR({value}, 'TM9')"),
            Holds::Day => format!("TO_CHAR({value}, 'YYYY-MM-DD')"),
            Holds::Moment { .. } => {
                format!("TO_CHAR({}, 'YYYY-MM-DD HH24:MI:SS.FF6')", self.timestamp(value))
            }
            Holds::Double | Holds::Text { .. } | Holds::Null | Holds::Other(_) => value.to_owned(),
        }
    }

    fn truncated(&self, number: &str, decimals: u8) -> Sql {
        format!("TRUNC({number}, {decimals})")
    }

    fn number(&self, text: &str, _decimals: u8) -> Sql {
        format!("TO_NUMBER({text})")
    }

    fn day(&self, text: &str) -> Sql {
        format!("TO_DATE({text}, 'YYYYMMDD')")
    }

    /// The parts of the time that a text leaves out are zero.
    fn moment(&self, text: &str) -> Sql {
        format!("TO_TIMESTAMP({text}, 'YYYY-MM-DD HH24:MI:SS.FF')")
    }

    fn without_time(&self, moment: &str) -> Sql {
        format!("TRUNC({moment})")
    }

    fn timestamp(&self, moment: &str) -> Sql {
        format!("CAST({moment} AS TIMESTAMP(6))")
    }

    fn day_number(&self, day: &str) -> Sql {
        format!("TO_NUMBER(TO_CHAR({day}, 'YYYYMMDD'))")
    }

    fn days_between(&self, first: &str, last: &str) -> Sql {
        format!("({last} - {first})")
    }

    /// Oracle's calendar is the Julian one before 1582.
    fn is_odd_day(&self, moment: &str) -> Sql {
        format!("{moment} < DATE '1600-01-01'")
    }

    /// A cast to fewer decimals would round, and so fail at the end of the calendar.
    fn is_finer(&self, moment: &str, decimals: u8) -> Sql {
        let zeros = "0".repeat(9_usize.saturating_sub(decimals.into()));
        format!("TO_CHAR(CAST({moment} AS TIMESTAMP(9)), 'FF9') NOT LIKE '%{zeros}'")
    }
}
