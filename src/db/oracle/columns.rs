//! A table's columns, and what each of the server's types holds.

use super::Oracle;
use super::sql::quoted;
use crate::db::state::{cells, plain_constant};
use crate::db::{Fill, FoundColumn, Session, Sql, TableDdl, TableState};
use crate::error::Result;
use crate::model::ColumnType::{
    self, Bigint, Bool, Date, DayNumber, Decimal, Double, Int, LongText, Timestamp, Varchar,
};
use crate::model::{ColumnLimits, Value};

/// A FLOAT with this many bits gives every double back.
const BITS_FOR_DOUBLE: i64 = 57;
/// The type that a NUMBER without a size is taken for.
const ROOMY: ColumnType = Decimal { precision: 38, scale: 10 };

/// The type that flatload's own DDL gives.
pub fn own_type(kind: ColumnType) -> Sql {
    match kind {
        Bool => "NUMBER(1)".into(),
        DayNumber => "NUMBER(8)".into(),
        Int => "NUMBER(10)".into(),
        Bigint => "NUMBER(19)".into(),
        Decimal { precision, scale: 0 } => format!("NUMBER({precision})"),
        Decimal { precision, scale } => format!("NUMBER({precision},{scale})"),
        Varchar(length) => format!("VARCHAR2({length} CHAR)"),
        Double => "BINARY_DOUBLE".into(),
        Date => "DATE".into(),
        Timestamp => "TIMESTAMP(6)".into(),
        LongText => "CLOB".into(),
    }
}

/// Whether flatload's NUMBER for the type has fewer digits than the column, before the point or after it.
pub fn loses_digits(found: &FoundColumn, kind: ColumnType) -> bool {
    let digits = |stored: &str| {
        let size = stored.strip_prefix("NUMBER(")?.strip_suffix(')')?;
        let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
        let scale: i32 = scale.parse().ok()?;
        Some([precision.parse::<i32>().ok()? - scale, scale])
    };
    match (digits(&found.stored), digits(&own_type(kind))) {
        (Some(before), Some(after)) => after[0] < before[0] || after[1] < before[1],
        _ => false,
    }
}

impl Oracle {
    /// Invisible columns are included, but not those that the server adds for itself.
    pub(super) fn columns(&self, session: &mut Session, table: &str) -> Result<Vec<FoundColumn>> {
        let sql = "SELECT column_name, nullable, virtual_column, identity_column, data_type, char_used, \
                   char_length, data_precision, data_scale, data_length, data_default FROM all_tab_cols \
                   WHERE owner = {owner} AND table_name = {table} AND user_generated = 'YES' ORDER BY internal_column_id";
        let types = [[LongText; 6].as_slice(), &[Bigint; 4], &[LongText]].concat();
        session.collect(&self.about(table, sql, &types), |row| {
            let default =
                row[10].as_text().map(str::trim).filter(|default| !default.eq_ignore_ascii_case("NULL"));
            let fill = match (default.map(str::to_owned), row[2].as_text(), row[3].as_text()) {
                (_, _, Some("YES")) => Fill::Counter,
                (Some(expression), Some("YES"), _) => Fill::Generated(expression),
                (default, ..) => default.map_or(Fill::Nothing, Fill::Default),
            };
            let constant = if let Fill::Default(sql) = &fill { plain_constant(sql) } else { None };
            let name = row[0].as_text()?.to_owned();
            let nullable = row[1].as_text()? == "Y";
            Some(FoundColumn { name, nullable, fill, constant, ..of_type(&row[4..])? })
        })
    }

    /// A stage's identity column would count by itself, so its twin is a plain column.
    pub(super) fn read_ddl(&self, session: &mut Session, table: &str, state: &mut TableState) -> Result<()> {
        if let Some(FoundColumn { name, .. }) = state.counter() {
            let sql = "SELECT generation_type, sequence_name FROM all_tab_identity_cols \
                       WHERE owner = {owner} AND table_name = {table}";
            let obstacle = format!(
                "has the column {name} GENERATED ALWAYS, so no row can be given its number; make it BY DEFAULT"
            );
            let identity = session.collect(&self.about(table, sql, &[LongText; 2]), cells)?.pop();
            if let Some([generation, sequence]) = identity {
                if generation == "ALWAYS" {
                    state.load_obstacles.push(obstacle);
                }
                state.counter_sequence = Some(sequence);
            }
        }
        let is_plain = |column: &FoundColumn| column.fill == Fill::Nothing && !column.own_kinds.is_empty();
        let definition = |FoundColumn { name, stored, nullable, fill, .. }: &FoundColumn| {
            let fill = match fill {
                Fill::Generated(expression) => format!(" GENERATED ALWAYS AS ({expression}) VIRTUAL"),
                Fill::Default(default) => format!(" DEFAULT {default}\n"),
                Fill::Nothing | Fill::Counter => Sql::new(),
            };
            (
                name.clone(),
                format!("{} {stored}{fill}{}", quoted(name), if *nullable { "" } else { " NOT NULL" }),
            )
        };
        if !state.columns.iter().all(is_plain) {
            let columns = state.columns.iter().map(definition).collect();
            let counter = state.counter().map(|column| column.name.clone());
            state.ddl = Some(TableDdl { columns, counter, ..TableDdl::default() });
        }
        Ok(())
    }
}

/// Reads what a column holds from its type's name, the unit of its length, that length, the precision, the scale, and
/// the length in bytes.
fn of_type(row: &[Value]) -> Option<FoundColumn> {
    let name = row[0].as_text()?;
    let is_in_bytes = row[1].as_text() == Some("B");
    let [length, precision, scale, bytes] = [2, 3, 4, 5].map(|at| row[at].as_int());
    let mut stored = name.to_owned();
    let mut room = ColumnLimits::default();
    let kinds = match (name, precision, scale) {
        ("NUMBER", None, None) => vec![ROOMY],
        ("NUMBER", _, Some(scale)) => {
            let precision = precision.unwrap_or(38);
            stored = if scale == 0 {
                format!("NUMBER({precision})")
            } else {
                format!("NUMBER({precision},{scale})")
            };
            let exact = format!("decimal({precision},{scale})").parse().ok();
            let whole = match precision {
                _ if scale != 0 => Vec::new(),
                1 => vec![Bool, Int],
                ..8 => vec![Int],
                8..=10 => vec![Int, DayNumber],
                _ => vec![Bigint, DayNumber],
            };
            let limit = 10_i128.checked_pow(precision.try_into().ok()?);
            // NUMBER(10) holds every int, and NUMBER(19) every bigint.
            if scale == 0 && ![10, 19].contains(&precision) {
                room.range = limit.map(|limit| 1 - limit..=limit - 1);
            }
            whole.into_iter().chain(exact).collect()
        }
        ("FLOAT", Some(bits), _) => {
            stored = format!("FLOAT({bits})");
            Vec::from_iter((bits >= BITS_FOR_DOUBLE).then_some(Double))
        }
        ("BINARY_DOUBLE" | "BINARY_FLOAT", ..) => {
            room.is_single_precision = name == "BINARY_FLOAT";
            vec![Double]
        }
        ("VARCHAR2" | "CHAR" | "NVARCHAR2" | "NCHAR", ..) => {
            let unit = if name.starts_with('N') {
                ""
            } else if is_in_bytes {
                " BYTE"
            } else {
                " CHAR"
            };
            stored = format!("{name}({}{unit})", length?);
            room.is_padded = !name.contains("VAR");
            if is_in_bytes {
                room.bytes = length?.try_into().ok();
            }
            vec![Varchar(length?.try_into().ok()?)]
        }
        ("CLOB" | "NCLOB", ..) => vec![LongText],
        ("DATE", ..) => {
            room.decimals = Some(0);
            vec![Date, Timestamp]
        }
        ("RAW" | "UROWID", ..) => {
            stored = format!("{name}({})", bytes?);
            Vec::new()
        }
        (_, _, Some(decimals)) if name == format!("TIMESTAMP({decimals})") => {
            room.decimals = decimals.try_into().ok().filter(|decimals| *decimals < 6);
            vec![Timestamp]
        }
        _ => Vec::new(),
    };
    let reading = match room {
        ColumnLimits { is_padded: true, .. } => Some("RTRIM({})"),
        ColumnLimits { is_single_precision: true, .. } => Some("TO_BINARY_DOUBLE({})"),
        _ => None,
    };
    let is_any_number = name == "NUMBER" && scale.is_none();
    let is_national = matches!(name, "NVARCHAR2" | "NCHAR");
    let own_kinds = kinds.iter().copied().filter(|kind| own_type(*kind) == stored).collect();
    Some(FoundColumn {
        stored,
        kinds,
        own_kinds,
        is_any_number,
        is_national,
        room,
        reading,
        ..FoundColumn::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_national_column_is_not_compared_with_letters_that_a_literal_may_lose() {
        let compares = |name: &str, text: &str| {
            let row = [name.into(), "C".into(), Value::Int(9), Value::Null, Value::Null, Value::Int(18)];
            crate::db::fit::can_compare(&of_type(&row).unwrap(), text.into())
        };
        assert!(compares("VARCHAR2", "Łódź") && compares("NVARCHAR2", "Lodz"));
        assert!(!compares("NVARCHAR2", "Łódź"));
    }

    #[test]
    fn a_number_may_lose_no_digit_on_either_side_of_its_point() {
        for (stored, kind, loses) in [
            ("NUMBER(12,2)", "decimal(13,3)", false),
            ("NUMBER(38,2)", "decimal(38,3)", true),
            ("NUMBER(12,2)", "decimal(20,1)", true),
            ("NUMBER(19)", "int", true),
            ("NUMBER(9)", "int", false),
            ("VARCHAR2(9 CHAR)", "varchar(8)", false),
        ] {
            let found = FoundColumn { stored: stored.into(), ..FoundColumn::default() };
            assert_eq!(loses_digits(&found, kind.parse().unwrap()), loses, "{stored} to {kind}");
        }
    }
}
