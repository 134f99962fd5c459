//! A table's columns, and what each of the server's types holds.

use chrono::NaiveDate;

use super::{Mysql, Product};
use crate::db::state::plain_constant;
use crate::db::{Dialect, Fill, FoundColumn, Session};
use crate::error::Result;
use crate::model::ColumnLimits;
use crate::model::ColumnType::{
    self, Bigint, Bool, DayNumber, Decimal, Double, Int, LongText, Timestamp, Varchar,
};

/// The first and the last day that a TIMESTAMP holds, less a day at each end for the time zone.
const INSTANTS: [NaiveDate; 2] = [
    NaiveDate::from_ymd_opt(1970, 1, 2).expect("a real date"),
    NaiveDate::from_ymd_opt(2038, 1, 18).expect("a real date"),
];

impl Mysql {
    pub(super) fn columns(self, session: &mut Session, table: &str) -> Result<Vec<FoundColumn>> {
        let wanted = "COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLLATION_NAME, EXTRA, COLUMN_DEFAULT, GENERATION_EXPRESSION";
        let query = self.about(table, wanted, "COLUMNS", "ORDER BY ORDINAL_POSITION", &[LongText; 7]);
        session.collect(&query, |row| {
            let extra = row[4].as_text().unwrap_or_default().to_lowercase();
            // MariaDB shows a default as SQL, and MySQL as a value.
            let default =
                row[5].as_text().filter(|default| self.product == Product::Mysql || *default != "NULL");
            let fill = match (row[6].as_text().filter(|expression| !expression.is_empty()), default) {
                (Some(expression), _) => Fill::Generated(expression.to_owned()),
                _ if extra.contains("auto_increment") => Fill::Counter,
                (_, default) => default.map_or(Fill::Nothing, |default| Fill::Default(default.to_owned())),
            };
            let constant = match &fill {
                Fill::Default(sql) if self.product != Product::Mysql => plain_constant(sql),
                Fill::Default(value) if !extra.contains("default_generated") && !fill.varies() => {
                    Some(value.clone())
                }
                _ => None,
            };
            Some(FoundColumn {
                name: row[0].as_text()?.to_owned(),
                nullable: row[2].as_text()? == "YES",
                collation: row[3]
                    .as_text()
                    .filter(|collation| {
                        *collation != self.collation() || self.capabilities().ignores_last_spaces
                    })
                    .map(str::to_owned),
                fill,
                constant,
                ..of_type(row[1].as_text()?)
            })
        })
    }
}

/// Whether flatload's own DDL gives just this column.
pub fn is_plain(column: &FoundColumn, collation: &str) -> bool {
    !column.own_kinds.is_empty()
        && column.fill == Fill::Nothing
        && column.collation.as_ref().is_none_or(|found| found == collation)
}

/// Whether the catalogue shows this for a column that flatload has made.
fn is_own_type(kind: ColumnType, stored: &str) -> bool {
    match kind {
        Int | DayNumber => ["int", "int(11)"].contains(&stored),
        Bigint => ["bigint", "bigint(20)"].contains(&stored),
        Bool => stored == "tinyint(1)",
        Timestamp => stored == "datetime(6)",
        LongText => stored == "longtext",
        _ => stored == kind.to_string(),
    }
}

/// Reads what a column holds from its COLUMN_TYPE.
fn of_type(stored: &str) -> FoundColumn {
    let (name, rest) = stored.split_at(stored.find(['(', ' ']).unwrap_or(stored.len()));
    let (inside, attributes) =
        rest.strip_prefix('(').and_then(|rest| rest.rsplit_once(')')).unwrap_or(("", rest));
    let sizes: Vec<u32> = inside.split(',').filter_map(|size| size.parse().ok()).collect();
    let mut room = ColumnLimits { is_unsigned: attributes.contains("unsigned"), ..ColumnLimits::default() };
    let bits = [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)];
    let text_bytes = [("tinytext", 0xFF), ("text", 0xFFFF), ("mediumtext", 0xFF_FFFF)];
    let kinds = match (name, sizes.as_slice()) {
        _ if let Some(&(_, bits)) = bits.iter().find(|(integer, _)| *integer == name) => {
            let half = 1_i128 << (bits - 1);
            if room.is_unsigned {
                room.range = Some(0..=2 * half - 1);
            } else if bits < 32 {
                room.range = Some(-half..=half - 1);
            }
            match (bits, room.is_unsigned) {
                (8, _) if sizes == [1] => vec![Bool, Int],
                (8, _) => vec![Int, Bool],
                (..32, _) => vec![Int],
                (32, false) => vec![Int, DayNumber],
                (32, true) | (_, false) => vec![Bigint, DayNumber],
                (_, true) => vec![Bigint, Decimal { precision: 20, scale: 0 }, DayNumber],
            }
        }
        ("year", _) => {
            room.range = Some(1901..=2155);
            vec![Int]
        }
        ("decimal", [precision, scale]) => {
            let decimal = format!("decimal({precision},{scale})").parse().ok();
            decimal.into_iter().chain((*precision >= 8 && *scale == 0).then_some(DayNumber)).collect()
        }
        ("float" | "double", _) => {
            room.is_single_precision = name == "float";
            if let [digits, decimals] = sizes[..] {
                let limit = 10_i128.checked_pow(digits.saturating_sub(decimals));
                room.range = limit.map(|limit| 1 - limit..=limit - 1);
                room.decimals = decimals.try_into().ok();
            }
            vec![Double]
        }
        ("varchar" | "char", [length]) => {
            room.is_padded = name == "char";
            vec![format!("varchar({length})").parse().unwrap_or(LongText)]
        }
        ("enum", _) => {
            let choices = choices(inside);
            let longest = choices.iter().map(|choice| choice.chars().count()).fold(1, usize::max);
            room.choices = Some(choices);
            vec![Varchar(longest as u32)]
        }
        ("tinytext" | "text" | "mediumtext" | "longtext", _) => {
            room.bytes = text_bytes.iter().find(|(text, _)| *text == name).map(|(_, bytes)| *bytes);
            vec![LongText]
        }
        ("date", _) => vec![ColumnType::Date],
        ("datetime" | "timestamp", _) => {
            room.decimals =
                Some(sizes.first().map_or(0, |decimals| *decimals as u8)).filter(|decimals| *decimals < 6);
            room.moments = (name == "timestamp").then(|| INSTANTS[0].into()..=INSTANTS[1].into());
            vec![Timestamp]
        }
        _ => Vec::new(),
    };
    // A FLOAT is printed with only six digits.
    let reading = room.is_single_precision.then_some("{} + 0E0");
    let own_kinds = kinds.iter().copied().filter(|kind| is_own_type(*kind, stored)).collect();
    FoundColumn { stored: stored.to_owned(), kinds, own_kinds, room, reading, ..FoundColumn::default() }
}

/// Reads an ENUM's choices from its list of quoted texts.
fn choices(list: &str) -> Vec<String> {
    let mut choices = Vec::new();
    let mut letters = list.chars().peekable();
    while letters.any(|letter| letter == '\'') {
        let mut choice = String::new();
        while let Some(letter) = letters.next() {
            choice.push(match letter {
                '\'' if letters.next_if_eq(&'\'').is_none() => break,
                '\\' => match letters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('0') => '\0',
                    other => other.unwrap_or('\\'),
                },
                other => other,
            });
        }
        choices.push(choice);
    }
    choices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_enum_s_choices_may_hold_what_parts_them() {
        let column = of_type(r"enum('a,b','it''s (so)','back\\slash','',' unsigned')");
        assert_eq!(column.room.choices.unwrap(), ["a,b", "it's (so)", r"back\slash", "", " unsigned"]);
        assert_eq!((column.kinds, column.room.is_unsigned), (vec![Varchar(10)], false));
    }
}
