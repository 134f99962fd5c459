//! How MySQL lands a query's rows, types them and checks them.

use super::Mysql;
use super::product::Product;
use crate::db::{Dialect, Holds, Join, ResultColumn, RowSql, Sql};
use crate::error::{Error, Symptom};
use crate::model::{Column, ColumnType};

/// In strict mode, an INSERT fails with these where a SELECT warns of a cut text, a bad conversion or a division by zero.
const BAD_VALUES: [u32; 13] = [1260, 1264, 1265, 1292, 1301, 1365, 1366, 1367, 1406, 1411, 1441, 1916, 1918];
/// A row takes 65,535 bytes at most, and a character up to four.
const CHARACTERS_IN_A_ROW: u32 = 12_000;
/// GROUP BY looks no further into a text than `max_sort_length`.
const LONGEST_SORTED: u32 = 1000;

/// The server takes only as much of it as a dimension needs, and goes to disk beyond it.
const JOIN_BUFFER_BYTES: u32 = 128 << 20;

impl RowSql for Mysql {
    fn result_name(&self, name: &str) -> Sql {
        self.name(name)
    }

    fn create_landing(&self, table: &str, own: &[Column], cells: &[ResultColumn]) -> Sql {
        let mut lines = vec![format!("{} BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY", self.name(Join::ROW))];
        lines.extend(own.iter().map(|column| self.column(column)));
        let mut room = CHARACTERS_IN_A_ROW;
        for ResultColumn { name, holds } in cells {
            let kind = match *holds {
                Holds::Number { digits: Some((..=19, 0)) } => "BIGINT".into(),
                Holds::Number { digits } => {
                    let (whole, decimals) = digits.unwrap_or((35, 30));
                    format!("DECIMAL({},{decimals})", (whole + decimals + 1).min(65))
                }
                Holds::Double => "DOUBLE".into(),
                Holds::Day => "DATE".into(),
                // A conversion to other decimals would fail on a day that the calendar lacks.
                Holds::Moment { decimals } => format!("DATETIME({decimals})"),
                Holds::Text { length } if length <= room.min(LONGEST_SORTED) => {
                    room -= length;
                    format!("VARCHAR({length})")
                }
                Holds::Text { .. } | Holds::Null | Holds::Other(_) => "LONGTEXT".into(),
            };
            lines.push(format!("{} {kind}", self.name(name)));
        }
        format!("CREATE TABLE {} (\n  {}\n) {}", self.table(table), lines.join(",\n  "), self.own_options())
    }

    fn land(&self, table: &str, columns: &str, values: &str, from: &str) -> Vec<Sql> {
        vec![
            "SET SESSION auto_increment_increment = 1, auto_increment_offset = 1".into(),
            format!("INSERT INTO {} ({columns})\nSELECT {values}\nFROM {from}", self.table(table)),
        ]
    }

    /// MariaDB takes an alias only in the form for several tables.
    fn delete_landed(&self, table: &str, condition: &str) -> Sql {
        format!("DELETE i FROM {} i WHERE {condition}", self.table(table))
    }

    fn insert_all(&self) -> Sql {
        "INSERT INTO".into()
    }

    fn is_bad_value(&self, error: &Error) -> bool {
        error.shows(Symptom::Warning) || error.code.is_some_and(|code| BAD_VALUES.contains(&code))
    }

    fn row_hash(&self, cells: &[(Sql, Holds)]) -> Sql {
        let texts: Vec<_> =
            cells.iter().map(|(cell, holds)| format!("QUOTE({})", self.plain_text(cell, *holds))).collect();
        format!("CAST(CONV(LEFT(SHA2(CONCAT({}), 256), 15), 16, 10) AS UNSIGNED)", texts.join(", "))
    }

    /// Sorting is many times quicker than a temporary table that outgrows memory.
    fn many_groups(&self) -> &'static str {
        "SQL_BIG_RESULT "
    }

    /// MySQL would take an index wherever there is one, though a hash join needs a third less time.
    fn joining_whole(&self, aliases: &[String]) -> Sql {
        if self.product != Product::Mysql || self.is_before_hash_joins || aliases.is_empty() {
            return Sql::new();
        }
        let hints: Sql = aliases.iter().map(|alias| format!("NO_INDEX({alias}) ")).collect();
        format!("/*+ {hints}SET_VAR(join_buffer_size = {JOIN_BUFFER_BYTES}) */ ")
    }

    fn groupable(&self, value: Sql, kind: ColumnType) -> Sql {
        match Holds::of(kind) {
            Holds::Text { length } if length > LONGEST_SORTED => format!("SHA2({value}, 256)"),
            _ => value,
        }
    }

    fn differ(&self, one: &str, other: &str) -> Sql {
        format!("NOT ({one} <=> {other})")
    }

    /// `$` would match before a last line break too.
    fn matches(&self, text: &str, pattern: &str) -> Sql {
        format!("({text} REGEXP {})", self.literal(format!("(?s)^({pattern})\\z").as_str().into()))
    }

    fn characters(&self, text: &str) -> Sql {
        format!("CHAR_LENGTH({text})")
    }

    fn bytes(&self, text: &str) -> Sql {
        format!("LENGTH({text})")
    }

    fn null_if_empty(&self, text: &str) -> Sql {
        format!("NULLIF({text}, '')")
    }

    fn concat(&self, texts: &[Sql]) -> Sql {
        self.null_if_empty(&format!("CONCAT_WS('', {})", texts.join(", ")))
    }

    fn plain_text(&self, value: &str, holds: Holds) -> Sql {
        let value = if let Holds::Moment { .. } = holds { self.timestamp(value) } else { value.to_owned() };
        self.exact_text(format!("CONVERT({value} USING utf8mb4)"))
    }

    fn truncated(&self, number: &str, decimals: u8) -> Sql {
        format!("TRUNCATE({number}, {decimals})")
    }

    fn number(&self, text: &str, decimals: u8) -> Sql {
        format!("CAST({text} AS DECIMAL(38,{decimals}))")
    }

    fn day(&self, text: &str) -> Sql {
        format!("CAST({text} AS DATE)")
    }

    /// MySQL would take a bare NULLIF for an integer here.
    fn moment(&self, text: &str) -> Sql {
        self.timestamp(&format!("CONCAT({text})"))
    }

    fn without_time(&self, moment: &str) -> Sql {
        format!("DATE({moment})")
    }

    fn timestamp(&self, moment: &str) -> Sql {
        format!("CAST({moment} AS DATETIME(6))")
    }

    fn day_number(&self, day: &str) -> Sql {
        format!("({day} + 0)")
    }

    fn days_between(&self, first: &str, last: &str) -> Sql {
        format!("DATEDIFF({last}, {first})")
    }

    /// A column can hold zeros for its parts, or the 30th of February. LAST_DAY would warn of the former.
    fn is_odd_day(&self, moment: &str) -> Sql {
        format!(
            "IF(YEAR({moment}) < 1600 OR MONTH({moment}) = 0 OR DAY({moment}) = 0, TRUE, DAY({moment}) > 28 AND DAY({moment}) > DAY(LAST_DAY(DATE_FORMAT({moment}, '%Y-%m-01'))))"
        )
    }

    fn is_finer(&self, moment: &str, decimals: u8) -> Sql {
        format!("MOD(MICROSECOND({moment}), {}) <> 0", 10_u32.pow(6_u32.saturating_sub(decimals.into())))
    }
}
