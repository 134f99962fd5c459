//! Rows as the text of LOAD DATA, or of INSERT statements.

use std::fmt::Write;

use chrono::Datelike;

use crate::db::mysql::Mysql;
use crate::db::{Dialect, Sql, Table};
use crate::model::{ColumnType, Rows, Value};

/// The rows in LOAD DATA's default format.
pub fn for_load_data(rows: &Rows) -> String {
    let mut text = String::with_capacity(rows.size());
    // A column often has one date for many rows, and writing that takes longer than copying it.
    let mut last_day = (Value::Null, String::new());
    for row in rows.iter() {
        for value in row {
            if !matches!(value, Value::Date(_)) {
                write_field(value, &mut text);
                continue;
            }
            if last_day.0 != value {
                last_day.0 = value;
                last_day.1.clear();
                write_field(value, &mut last_day.1);
            }
            text.push_str(&last_day.1);
        }
        text.pop();
        text.push('\n');
    }
    text
}

/// Writes a value and a tab.
fn write_field(value: Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("\\N"),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
        Value::Text(text) if !text.contains(['\\', '\t', '\n', '\0']) => out.push_str(text),
        Value::Text(text) => text.chars().for_each(|letter| match letter {
            '\\' => out.push_str("\\\\"),
            '\t' => out.push_str("\\t"),
            '\n' => out.push_str("\\n"),
            '\0' => out.push_str("\\0"),
            _ => out.push(letter),
        }),
        other => write!(out, "{other}").expect("writing to a String cannot fail"),
    }
    out.push('\t');
}

/// Statements that start with `head`. Each ends with the row that takes it past `length` bytes.
pub fn inserts<'a>(
    server: Mysql,
    head: &'a str,
    table: &'a Table,
    rows: &'a Rows,
    length: usize,
) -> impl Iterator<Item = Sql> + 'a {
    let mut rows = rows.iter();
    std::iter::from_fn(move || {
        let mut sql = head.to_owned();
        for row in rows.by_ref() {
            sql.push('(');
            for (value, column) in row.zip(&table.columns) {
                write_literal(server, value, column.kind, &mut sql);
                sql.push(',');
            }
            sql.pop();
            sql.push_str("),");
            if sql.len() > length {
                break;
            }
        }
        sql.pop();
        (sql.len() > head.len()).then_some(sql)
    })
}

fn write_literal(server: Mysql, value: Value, kind: ColumnType, out: &mut String) {
    match value {
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
        // The server reads a day more quickly from YYYYMMDD than from text. With fewer digits it would guess the century.
        Value::Date(day) if kind == ColumnType::Date && day.year() >= 1000 => {
            let number = day.year().unsigned_abs() * 10_000 + day.month() * 100 + day.day();
            out.push_str(itoa::Buffer::new().format(number));
        }
        Value::Decimal { .. } => write!(out, "{value}").expect("writing to a String cannot fail"),
        _ => out.push_str(&server.literal(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::Role;
    use crate::model::Column;

    #[test]
    fn rows_are_dealt_out_whole_and_only_a_day_of_four_digits_becomes_a_number() {
        let columns = vec![Column::new("d", ColumnType::Date), Column::new("t", ColumnType::LongText)];
        let table = Table::new("t", Role::Stage, columns);
        let day = |text: &str| Value::Date(text.parse().unwrap());
        let mut rows = Rows::default();
        rows.push([day("2024-03-04"), day("2024-03-04")]);
        rows.push([day("0999-12-31"), "it's".into()]);
        rows.push([Value::Null, Value::Null]);
        assert_eq!(
            Vec::from_iter(inserts(Mysql::default(), "I ", &table, &rows, 30)),
            ["I (20240304,'2024-03-04'),('0999-12-31','it''s')", "I (NULL,NULL)"]
        );
    }
}
